"""Quotas and LimitRanges on what is not a pod: claims, Services, and counts of objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kubeply.checks.injection import injection_of
from kubeply.checks.placement.admission.limit_ranges import broken_bounds, items_of
from kubeply.checks.placement.codes import LIMIT_RANGE, RESOURCE_QUOTA, ROLLOUT_HAS_NO_ROOM
from kubeply.checks.placement.judging.wording import show_pair
from kubeply.checks.placement.namespaces import NamespaceState
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.counting import count_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import thousandths

_ONE = 1000
_COUNTED_BY_NAME = ("Service", "Secret", "ConfigMap", "ReplicationController")
# A key of a quota's `hard`, how much of it is taken in thousandths, and the value to change.
Use = tuple[str, int, Node]


def object_faults(manifest: Manifest, setting: NamespaceState) -> Iterator[Finding]:
    uses = [(use, 1) for use in _own_uses(manifest)]
    claims = [*_claims(manifest), *_ephemeral_claims(manifest)]
    dependents = injection_of(manifest.kind).dependents
    for each in dependents(manifest) if dependents else ():
        made, cause = Manifest(each.node, manifest.target), each.counted_at or manifest.node["kind"]
        uses += (((key, amount, _written(at, cause)), each.count) for key, amount, at in _own_uses(made))
        claims += ((claim, count * each.count) for claim, count in _claims(made))
    uses += ((use, count) for claim, count in claims for use in _claim_uses(claim))
    for title, item in items_of(setting.ranges, "PersistentVolumeClaim") if claims else ():
        for claim, _ in claims:
            if (size := claim["resources"]["requests"]["storage"]).text:
                asked = {"storage": thousandths(size.text)}
                for _, name, bound, *_ in broken_bounds(item, {"requests": asked, "limits": asked}, "", title):
                    side = "below the minimum" if bound is item["min"][name] else "above the maximum"
                    message = f"this claim's {size.text} is {side} that {title} allows, {bound.text}"
                    yield LIMIT_RANGE.error(size, message, help="change its size", also=[("the bound is set", bound)])
    for quota in setting.quotas:
        if not quota["spec"]["scopes"] and not quota["spec"]["scopeSelector"]:
            yield from _over_quota(manifest, uses, quota)


def _written(at: Node, cause: Node) -> Node:
    return cause if at.origin.source.is_shipped else at


def _over_quota(manifest: Manifest, uses: list[tuple[Use, int]], quota: Node) -> Iterator[Finding]:
    by_key: defaultdict[str, list[tuple[int, int, Node]]] = defaultdict(list)
    for (key, amount, at), count in uses:
        if count and parse_quantity(quota["spec"]["hard"][key].text) is not None:
            by_key[key].append((amount, count, at))
    for key, shares in by_key.items():
        cap, total = quota["spec"]["hard"][key], sum(amount * count for amount, count, _ in shares)
        if total <= (allowed := thousandths(cap.text)):
            continue
        amount, _, at = max(shares, key=lambda share: (share[0] > allowed, share[0] * share[1]))
        count = sum(count for _, count, _ in shares)
        is_alone = amount > allowed
        needed, most = show_pair(key, amount if is_alone else total, allowed)
        subject = (
            "this takes" if is_alone else f"the {count:,} objects that are made for this {manifest.kind.name} take"
        )
        message = f"{subject} {needed} of `{key}`, and the quota `{quota['metadata']['name'].text}` allows {most}"
        report = RESOURCE_QUOTA.error if is_alone or manifest.kind.is_batch else ROLLOUT_HAS_NO_ROOM.warning
        yield report(at, message, help="ask for less, or raise the quota", also=[("the quota is set", cap)])


def _own_uses(manifest: Manifest) -> Iterator[Use]:
    kind, spec = manifest.kind, manifest.spec
    # A plural that is spelt otherwise matches no key, and goes unjudged.
    plural = kind.plural
    if kind.group or kind.name not in ("Pod", "PersistentVolumeClaim"):
        yield f"count/{plural}.{kind.group}".rstrip("."), _ONE, manifest.node["kind"]
    if not kind.group and kind.name in _COUNTED_BY_NAME:
        yield plural, _ONE, manifest.node["kind"]
    if (kind.group, kind.name) == ("", "Service") and (sort := spec["type"]).text in ("NodePort", "LoadBalancer"):
        ports = spec["ports"].items
        if sort.text == "LoadBalancer":
            yield "services.loadbalancers", _ONE, sort
            if spec["allocateLoadBalancerNodePorts"].value is False:
                ports = [port for port in ports if port["nodePort"]]
        yield "services.nodeports", _ONE * len(ports), sort


def _claims(manifest: Manifest) -> Iterator[tuple[Node, int]]:
    """The spec of each claim that the object is or makes, with how many there will be."""
    identity = manifest.kind.group, manifest.kind.name
    if identity == ("", "PersistentVolumeClaim"):
        yield manifest.spec, 1
    elif identity == ("apps", "StatefulSet") and (count := count_of(manifest.spec["replicas"], 1)):
        yield from ((template["spec"], count) for template in manifest.spec["volumeClaimTemplates"])


def _ephemeral_claims(manifest: Manifest) -> Iterator[tuple[Node, int]]:
    for pod in manifest.pods:
        for volume in pod.spec["volumes"].items:
            if claim := volume.at("ephemeral", "volumeClaimTemplate", "spec"):
                yield claim, 1


def _claim_uses(claim: Node) -> Iterator[Use]:
    size, storage_class = claim["resources"]["requests"]["storage"], claim["storageClassName"]
    yield "count/persistentvolumeclaims", _ONE, claim
    for prefix in dict.fromkeys(("", storage_class.text and f"{storage_class.text}.storageclass.storage.k8s.io/")):
        yield f"{prefix}persistentvolumeclaims", _ONE, storage_class if prefix else claim
        yield f"{prefix}requests.storage", thousandths(size.text), size
