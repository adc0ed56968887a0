"""The updates that a cluster refuses. Each rule but the webhooks' is held to a real API server by a test."""

from __future__ import annotations

import re

from kubeply.core.fields import Path, follow, parse_field, show_field
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.target import Target
from kubeply.language.merge.differences import SHUFFLED, Difference
from kubeply.language.merge.updates import Frozen, Immutable, Update, set_in_both

# What the server fills in, so that writing it out, or no longer doing so, changes nothing.
_DEFAULTS: dict[object, object] = {
    "completionMode": "NonIndexed",
    "dnsPolicy": "ClusterFirst",
    "hostNetwork": False,
    "podManagementPolicy": "OrderedReady",
    "preemptionPolicy": "PreemptLowerPriority",
    "protocol": "TCP",
    "reclaimPolicy": "Delete",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "type": "Opaque",
    "volumeBindingMode": "Immediate",
    "volumeMode": "Filesystem",
}


def _was_set(update: Update) -> bool:
    return follow(update.old, update.field).is_set


def _is_sealed(update: Update) -> bool:
    return update.old["immutable"].value is True


def _job_template(update: Update) -> bool:
    """Until a suspended Job first starts, where its pods will go may change."""
    inner = update.difference.path[2:]
    places = (("nodeSelector",), ("tolerations",), ("schedulingGates",))
    is_placement = inner[:1] == ("metadata",) or inner[1:2] in places or inner[1:3] == ("affinity", "nodeAffinity")
    return not (update.old["spec"]["suspend"] and is_placement)


def _job_completions(update: Update) -> bool:
    spec = update.new["spec"]
    if spec["completionMode"].text == "Indexed":
        return spec["completions"].value != (spec["parallelism"].value if "parallelism" in spec else 1)
    was, now = (each["completions"].value or ("parallelism" not in each) for each in (update.old["spec"], spec))
    return was != now


def _pod_spec(update: Update) -> bool:
    action, path, old, new, _ = update.difference
    if path[1:2] == ("tolerations",):
        return path[-1] != "tolerationSeconds" and (action == "removed" or len(path) > 3)
    if path[1:2] == ("activeDeadlineSeconds",):
        return old.is_set and (not new.is_set or (new.integer or 0) > (old.integer or 0))
    if path[1:2] == ("schedulingGates",):
        return action == "added"
    if update.old["spec"]["schedulingGates"] and path[1:2] in (("nodeSelector",), ("affinity",)):
        return False
    return not (path[1:2] in (("containers",), ("initContainers",)) and path[3:] == ("image",))


def _cluster_ip(update: Update) -> bool:
    was, now = update.difference.old, update.difference.new
    is_external = "ExternalName" in (update.old["spec"]["type"].text, update.new["spec"]["type"].text)
    return bool(now) and (bool(was) or now.text == "None") and not is_external


def _shrinks(update: Update) -> bool:
    was, now = (parse_quantity(each.text) or 0 for each in (update.difference.old, update.difference.new))
    return now < was


def _all(*fields: str) -> list[Frozen]:
    return [Frozen(field) for field in fields]


_SELECTOR = _all("spec.selector")

# Kubernetes' own, by API group and kind. An operator's are a trait of its kinds.
FROZEN: dict[tuple[str, str], list[Frozen]] = {
    ("", "ConfigMap"): [Frozen(field, _is_sealed) for field in ("data", "binaryData", "immutable")],
    ("", "Secret"): [Frozen("type"), *(Frozen(field, _is_sealed) for field in ("data", "stringData", "immutable"))],
    ("", "Pod"): [Frozen("spec", _pod_spec)],
    ("", "Service"): [Frozen("spec.clusterIP", _cluster_ip), Frozen("spec.loadBalancerClass", set_in_both)],
    ("", "PersistentVolumeClaim"): [
        *_all("spec.accessModes", "spec.selector", "spec.volumeMode", "spec.dataSource"),
        Frozen("spec.storageClassName", _was_set),
        Frozen("spec.volumeName", _was_set),
        Frozen("spec.resources.requests.storage", _shrinks),
    ],
    ("", "ResourceQuota"): _all("spec.scopes"),
    ("apps", "DaemonSet"): _SELECTOR,
    ("apps", "Deployment"): _SELECTOR,
    ("apps", "ReplicaSet"): _SELECTOR,
    ("apps", "StatefulSet"): _SELECTOR
    + _all("spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"),
    ("batch", "Job"): [
        Frozen("spec.template", _job_template),
        Frozen("spec.completions", _job_completions),
        *_SELECTOR,
        *_all("spec.completionMode", "spec.podFailurePolicy", "spec.successPolicy"),
        *_all("spec.backoffLimitPerIndex", "spec.managedBy"),
    ],
    ("networking.k8s.io", "IngressClass"): _all("spec.controller"),
    ("node.k8s.io", "RuntimeClass"): _all("handler"),
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"): _all("roleRef"),
    ("rbac.authorization.k8s.io", "RoleBinding"): _all("roleRef"),
    ("scheduling.k8s.io", "PriorityClass"): _all("value", "preemptionPolicy"),
    ("storage.k8s.io", "StorageClass"): _all("provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"),
}


@memoize
def _rules_on(group: str, kind: str, path: Path, target: Target) -> list[tuple[Frozen, Path]]:
    found = []
    own = target.catalogue.kind(group, kind).trait(Immutable)
    for rule in own.fields if own else FROZEN.get((group, kind), ()):
        field = parse_field(rule.field)
        is_in_force = rule.since is None or target.version(rule.since[0]) >= rule.since[1]
        steps = zip(field, path, strict=False)
        if is_in_force and len(path) >= len(field) and all(wanted in (None, step) for wanted, step in steps):
            found.append((rule, path[: len(field)]))
    return found


def refusal_of(old: Node, new: Node, difference: Difference, target: Target) -> str:
    """Why the cluster will not take this difference, if it will not."""
    api_version, kind, path = new["apiVersion"].text, new["kind"].text, difference.path
    for rule, field in _rules_on(api_version.rpartition("/")[0], kind, path, target):
        stated = [each.value for each in (difference.old, difference.new) if each.is_set]
        is_default = path[-1] in _DEFAULTS and stated == [_DEFAULTS[path[-1]]]
        if rule.api_version in ("", api_version) and not is_default and rule.holds(Update(old, new, difference, field)):
            wording = _wording(kind, rule, path[:2] if rule.field == "spec" else ())
            return wording + (", though only a list's order changes" if difference.action == SHUFFLED else "")
    return ""


@memoize
def _wording(kind: str, rule: Frozen, narrower: Path) -> str:
    field = rule.shown or f"`{show_field(narrower) or rule.field}`"
    owner = f"{'an' if re.match('[AEIO]|[FHLMNRSX][A-Z]', kind) else 'a'} {kind}'s"
    if rule.is_by_webhook:
        return f"the operator's webhook, where it runs, refuses a change to {owner} {field}"
    if rule.holds is _shrinks:
        return f"{owner} {field} cannot shrink, so the API server will refuse the update"
    return f"{owner} {field} is immutable, so the API server will refuse the update"
