"""LLMInferenceService: bare PodSpecs, which KServe lays over those of its presets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from msgspec.structs import replace

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.injection import PodInjection
from kubeply.core.fields import Path
from kubeply.core.nodes import ABSENT, Node, with_field
from kubeply.kube.counting import Counting, PodSet, count_of
from kubeply.kube.kinds import Pod, PodLayout, Presence, Role
from kubeply.kube.manifest import Manifest
from kubeply.kube.pod_fields import PodFields, same_names
from kubeply.kube.rollouts import Rollout
from kubeply.kube.schema import manifest_type, named_type
from kubeply.kube.syncing import CONDITIONS, Health
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of
from kubeply.language.workloads import Workload
from kubeply.operators.kserve.fields import GROUP

SERVICE, PRESET = "LLMInferenceService", "LLMInferenceServiceConfig"
_SCHEDULER = ("spec", "router", "scheduler")


def _role(name: str, holder: tuple[str, ...], key: str, presence: Presence, *, shares: bool = True) -> Role:
    fields = PodFields({(key,): ("spec",), **same_names(("labels", "annotations"), inside=("metadata",))})
    return Role(name, holder, (key,), "main", presence=presence, fields=fields, is_partial=True, shares_holder=shares)


def _layout(main: Presence) -> PodLayout:
    # A `worker` alone changes what KServe makes, so only the object or its Task brings one into being.
    layout = PodLayout(
        _role("main", ("spec",), "template", main),
        _role("worker", ("spec",), "worker", Presence.ON_REQUEST),
        _role("prefill", ("spec", "prefill"), "template", Presence.ON_REQUEST, shares=False),
        _role("prefill-worker", ("spec", "prefill"), "worker", Presence.ON_REQUEST),
        replace(
            _role("scheduler", _SCHEDULER, "template", Presence.ALWAYS, shares=False),
            reserved=frozenset([*named_type("Container").fields, "wrapper"]),
            is_possible=lambda service: service.at(*_SCHEDULER).is_set,
        ),
    )
    layout.has_placeholders = True  # KServe reads the whole spec as a Go template
    return layout


def _pod_sets(service: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    whole, unknown = _over_presets(service, neighbours)
    is_stopped = service.metadata["annotations"][f"{GROUP}/stop"].text.lower() == "true"
    for pod in service.kind.pods_in(whole):
        counted_at = pod.holder["scaling"]["maxReplicas"] or pod.holder["replicas"]
        most = count_of(counted_at, 1)
        least = count_of(pod.holder["scaling"]["minReplicas"], 1) if "scaling" in pod.holder else most
        each = _pods_in_a_replica(pod)
        gang = each if most and "worker" in pod.holder else 0
        yield PodSet(pod, least * each, most * each, is_stopped, gang, unknown, is_partial=True, counted_at=counted_at)


def _pods_in_a_replica(pod: Pod) -> int:
    """With a `worker`, a replica is one leader and the rest of a LeaderWorkerSet's group."""
    if pod.role == "scheduler":
        return int("ref" not in pod.holder["pool"])
    if not pod.role.endswith("worker"):
        return 1
    parallelism = pod.holder["parallelism"]
    if parallelism["data"] or parallelism["dataLocal"]:
        return max(count_of(parallelism["data"], 1) // max(count_of(parallelism["dataLocal"], 1), 1), 1) - 1
    return max(count_of(parallelism["pipeline"], 1), 1) - 1


def _over_presets(service: Manifest, neighbours: Sequence[Node]) -> tuple[Node, str]:
    """The service over its `baseRefs`; and why its size cannot be known, if one of them is out of sight."""
    specs = []
    for name in (reference["name"].text for reference in service.spec["baseRefs"]):
        named = (each for each in neighbours if (each["kind"].text, each["metadata"]["name"].text) == (PRESET, name))
        if (preset := next(named, ABSENT)) is ABSENT:
            return service.node, f"it builds on the {PRESET} `{name}`, which no synced task or inventory holds"
        specs.append(preset["spec"])
    if not specs:
        return service.node, ""
    place = place_of(manifest_type(service.api_version, SERVICE, service.target)).child("spec")
    spec = reduce(lambda lower, higher: merge(lower, higher, place)[0], [*specs, service.spec])
    return with_field(service.node, ["spec"], spec), ""


def _replaces_pods(old: Node, new: Node, paths: Sequence[Path]) -> bool:
    edited = (path[1 + (path[1:2] == ("prefill",)) :] for path in paths if path[0] == "spec")
    return any(path[:1] not in (("replicas",), ("scaling",)) and path[:2] != ("router", "route") for path in edited)


_HEALTH = Health(
    CONDITIONS
    + """\
if is("Ready") then return health("Healthy", conditions.Ready.message, "Ready") end
return health("Progressing", conditions.Ready and conditions.Ready.message, "Not ready yet")
"""
)
# Its presets bring the image, the command, `/dev/shm` and the probes.
_INJECTION = PodInjection(is_partial=True, mounts_shared_memory=True)
KINDS = [
    Workload(
        GROUP,
        SERVICE,
        _layout(Presence.ALWAYS),
        ("kserve",),
        is_batch=False,
        counting=Counting(_pod_sets),
        health=_HEALTH,
        immutable=None,
        rollout=Rollout(_replaces_pods),
        traits=[_INJECTION, NameLabels(("app.kubernetes.io/name",))],
    ),
    # None of a preset's pods runs until a service names it.
    Workload(
        GROUP,
        PRESET,
        _layout(Presence.ON_REQUEST),
        ("kserve",),
        is_batch=False,
        counting=Counting(lambda preset, neighbours: ()),
        health=None,
        immutable=None,
        rollout=None,
        traits=[_INJECTION],
    ),
]
