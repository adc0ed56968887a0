"""What Kueue reserves for each sort of pod. It reads the templates, so this is not always what the pods will take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kubeply.checks.cluster import World
from kubeply.checks.common import whole_number
from kubeply.checks.placement.admission.limit_ranges import limit_range_faults
from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.admission.sizes import in_order
from kubeply.checks.placement.codes import QUEUE_NEVER_ADMITS
from kubeply.checks.placement.namespaces import RUNTIME_CLASS
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.core.versions import Version
from kubeply.kube.counting import count_of, pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import amounts_in, peak_of, stays_running, thousandths
from kubeply.operators.kueue.integrations import MIN_PARALLELISM, integration_of
from kubeply.operators.kueue.queueing import queued_metadata

# Of the containers that operators add to a template, those that Kueue counts, and from which release.
_KNOWN_SINCE: dict[str, Version] = {"autoscaler": (0, 19), "ray-job-submitter": (0, 19)}
_LISTS_EMPTY_ROLES = ("ray.io", "jobset.x-k8s.io")


class Demand(NamedTuple):
    """One pod set of a Workload."""

    incoming: AdmissionRequest
    replicas: int
    requests: Mapping[str, int]  # of one pod, in thousandths; one of 0 still needs a flavor
    faults: Sequence[Finding] = ()


def demands_of(manifest: Manifest, requests_to_admit: Sequence[AdmissionRequest], world: World) -> list[Demand]:
    """One for each request, and then one for each role that has no pods."""
    if integration_of(manifest) is None or manifest.kind.name in ("Pod", "Deployment"):  # it sees only finished pods
        return [Demand(each, _count(manifest, each), _with_zeros(each)) for each in requests_to_admit]
    demands = [_of_template(manifest, each) for each in requests_to_admit]
    defaults = requests_to_admit[0].sizes.defaults
    for pods in pod_sets(manifest) if manifest.kind.group in _LISTS_EMPTY_ROLES else ():
        if not pods.most:
            runtime = world.get(RUNTIME_CLASS, pods.pod.spec["runtimeClassName"].text)
            demand = _of_template(manifest, AdmissionRequest.of(pods, defaults, runtime))
            outside = limit_range_faults(demand.incoming, world.all("LimitRange", manifest.namespace))
            note = "Kueue checks a role against the LimitRange even while it has no pods"
            faults = [each._replace(note=note) for each in outside if each.severity == "error"]
            demands.append(demand._replace(faults=[*demand.faults, *faults]))
    return demands


def _count(manifest: Manifest, incoming: AdmissionRequest) -> int:
    """How many of these pods one Workload holds, at the least."""
    kind, pods, holder = manifest.kind, incoming.pods, incoming.pod.holder
    if kind.group == "batch":
        fewest = whole_number(queued_metadata(manifest)["annotations"][MIN_PARALLELISM].text)
        return int(min(fewest or pods.most, pods.most))
    if kind.group == "kubeflow.org":  # an elastic job's too
        return count_of(holder["replicas"], pods.least)
    if kind.group == "leaderworkerset.x-k8s.io":
        return pods.gang
    if kind.group == "ray.io" and incoming.pod.role == "worker":  # whatever its `minReplicas`
        return count_of(holder["replicas"], 0) * count_of(holder["numOfHosts"], 1)
    if kind.group == "ray.io":
        return int(incoming.pod.role == "head" or manifest.target.version("kueue") >= (0, 10))
    return pods.least if (kind.is_batch or kind.name == "StatefulSet") and not pods.unknown else 1


def _with_zeros(incoming: AdmissionRequest) -> Mapping[str, int]:
    return {**dict.fromkeys(incoming.sizes.without_overhead["requests"], 0), **incoming.sizes.requests}


def _of_template(manifest: Manifest, incoming: AdmissionRequest) -> Demand:
    sizes, version = incoming.sizes, manifest.target.version("kueue")
    amounts: list[Mapping[str, int]] = []
    faults: list[Finding] = []
    for container in in_order(incoming.spec):
        name, resources = container["name"].text, container["resources"]
        is_known = incoming.pod.role == "submitter" or (name in _KNOWN_SINCE and version >= _KNOWN_SINCE[name])
        if name in incoming.pods.added and not is_known:
            amounts.append({})
            continue
        # The API server fills a missing request from the limit first, and Kueue from the LimitRange.
        given = {key: node for key, node in sizes.defaults.requests.items() if key not in resources["requests"]}
        filled = {key: thousandths(node.text) for key, node in given.items()}
        amounts.append({**amounts_in(resources["limits"]), **filled, **amounts_in(resources["requests"])})
        faults += (incoming.about_container(each, container) for each in _above_limits(resources["limits"], given))
    requests = peak_of(amounts, stays_running(incoming.spec))
    requests |= {**amounts_in(sizes.own["limits"]), **amounts_in(sizes.own["requests"])}
    for name, amount in amounts_in(sizes.overhead).items():
        requests[name] = requests.get(name, 0) + amount
    return Demand(incoming, _count(manifest, incoming), requests, faults)


def _above_limits(limits: Node, default_requests: Mapping[str, Node]) -> Iterator[Finding]:
    for name, limit in amounts_in(limits).items():
        if (default := default_requests.get(name, ABSENT)).is_set and thousandths(default.text) > limit:
            yield QUEUE_NEVER_ADMITS.error(
                limits[name],
                f"Kueue gives this container the namespace's default `{name}` request, {default.text}, "
                f"and never admits a request above the limit of {limits[name].text}",
                help=f"set `requests.{name}` as well",
                also=[("the default is set", default)],
            )
