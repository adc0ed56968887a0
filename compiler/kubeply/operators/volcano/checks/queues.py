"""Volcano's queues: whether a workload's is there, takes jobs, and has room for its gang."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kubeply.checks.cluster import Reference, World, references
from kubeply.checks.cluster.names import reference_faults
from kubeply.checks.placement.admission.sizes import added_up
from kubeply.checks.placement.codes import QUEUE_NEVER_ADMITS
from kubeply.checks.placement.judging.wording import show_pair
from kubeply.checks.placement.queueing import Allowance, Queued, Queueing
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.inventory import Inventoried
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import thousandths

if TYPE_CHECKING:
    from kubeply.checks.placement.admission.requests import AdmissionRequest

_QUEUE = "scheduling.volcano.sh/Queue"
_JOBS = "batch.volcano.sh"
_ALWAYS_THERE = ("default", "root")
_WAITS = "its pods stay Pending"


@references([f"{_JOBS}/Job", "scheduling.volcano.sh/PodGroup", _QUEUE])
def queue_is_named(manifest: Manifest) -> Iterator[Reference]:
    name = manifest.spec["parent" if manifest.kind.name == "Queue" else "queue"]
    effect = _WAITS if manifest.kind.name == "PodGroup" else "Volcano's webhook refuses it"
    yield Reference(_QUEUE, name, None, effect, is_optional=name.text in _ALWAYS_THERE)


def _named_by_others(manifest: Manifest) -> Node:
    """Where a workload of another operator, or of Kubernetes, names the queue of the PodGroup that is made for it."""
    spec = manifest.spec
    if spec["batchScheduler"].text == "volcano":
        return spec["batchSchedulerOptions"]["queue"]
    if label := manifest.metadata["labels"]["volcano.sh/queue-name"]:
        return label
    for pod in manifest.pods:
        if pod.spec["schedulerName"].text == "volcano":
            annotation = pod.template["metadata"]["annotations"]["scheduling.volcano.sh/queue-name"]
            return spec["runPolicy"]["schedulingPolicy"]["queue"] or annotation
    # Kubeflow's operators may be set up for Volcano, or for another scheduler that has queues of its own.
    return spec["runPolicy"]["schedulingPolicy"]["queue"]


def _admit(manifest: Manifest, requests_to_admit: Sequence[AdmissionRequest], world: World) -> Queued | None:
    is_job = manifest.kind.group == _JOBS
    named = manifest.spec["queue"] if is_job else _named_by_others(manifest)
    if not is_job and not (named.text and world.all(_QUEUE)):
        return None
    name, at = named.text or "default", named or manifest.name
    findings: list[Finding] = []
    if not is_job and name not in _ALWAYS_THERE:
        findings += reference_faults(Reference(_QUEUE, named, None, _WAITS, is_fatal=False), world)
    queue = world.get(_QUEUE, name)
    if closure := _closure(name, queue, world):
        report = QUEUE_NEVER_ADMITS.error if is_job else QUEUE_NEVER_ADMITS.warning
        note = "Volcano's webhook refuses the job" if is_job else _WAITS
        also = [("that is set", closure[1])]
        findings.append(report(at, f"the Queue `{name}` {closure[0]}", note=note, help="use another queue", also=also))
    counts = [each.pods.gang for each in requests_to_admit]
    totals = [added_up((each.sizes.requests, count) for each, count in zip(requests_to_admit, counts, strict=True))]
    totals += (each.sizes.requests for each in requests_to_admit)  # one pod that is over the cap never runs either
    allowances = []
    for resource in dict.fromkeys(resource for total in totals for resource in total):
        needed, cap = max(total.get(resource, 0) for total in totals), _capability(queue, resource, world)
        if cap.is_set:
            allowances.append(Allowance(resource, needed, thousandths(cap.text)))
            if needed > thousandths(cap.text):
                findings.append(_too_large(name, allowances[-1], cap, requests_to_admit))
    return Queued(f"Volcano Queue {name}", findings, allowances, is_in_sight=bool(queue))


def _closure(name: str, queue: Node, world: World) -> tuple[str, Node] | None:
    if name == "root":
        return "is the top of the hierarchy, and takes no jobs", ABSENT
    if (state := queue["status"]["state"]).text in ("Closed", "Closing"):
        return "is closed", state
    for other in world.all(_QUEUE):
        if (parent := other["spec"]["parent"]).text == name:
            return f"has the child `{other['metadata']['name'].text}`, and only a queue with none takes jobs", parent
    return None


def _capability(queue: Node, resource: str, world: World) -> Node:
    """The lowest on the queue or above it. Of CPU or memory, 0 is no cap."""
    lineage: list[Node] = []
    while queue and queue not in lineage:
        lineage.append(queue)
        queue = world.get(_QUEUE, queue["spec"]["parent"].text)
    # The scheduler keeps the root's at what the cluster has today.
    caps = (each["spec"]["capability"][resource] for each in lineage if each["metadata"]["name"].text != "root")
    stated = (cap for cap in caps if cap.text and (thousandths(cap.text) or resource not in ("cpu", "memory")))
    return min(stated, key=lambda cap: thousandths(cap.text), default=ABSENT)


def _too_large(name: str, short: Allowance, cap: Node, requests_to_admit: Sequence[AdmissionRequest]) -> Finding:
    incoming = max(
        reversed(requests_to_admit), key=lambda each: each.sizes.requests.get(short.resource, 0) * (each.pods.gang or 1)
    )
    is_many = incoming.pods.gang > 1 and incoming.counted_at.is_set
    needed, most = show_pair(short.resource, short.needed, short.most)
    return QUEUE_NEVER_ADMITS.warning(
        incoming.counted_at if is_many else incoming.place_of("requests", short.resource),
        f"this workload needs {needed} of `{short.resource}` at once, and the Queue `{name}` allows {most}",
        help="use fewer or smaller pods, or another queue",
        also=[("its `capability` is set", cap)],
        role=incoming.pod.role,
    )


INVENTORIED = Inventoried(["queues.scheduling.volcano.sh"])
QUEUEING = Queueing(_QUEUE, _admit)
