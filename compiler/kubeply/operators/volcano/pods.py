"""The pods of a VolcanoJob: how many, which must start together, and what its controller adds to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.injection import PodInjection
from kubeply.core.nodes import Node, with_field
from kubeply.core.quantity import parse_quantity
from kubeply.kube.counting import PodSet, count_of
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators

# With its group: these checks are also loaded for Kubernetes' own Jobs, which Volcano may queue.
JOBS = ["batch.volcano.sh/Job"]
_ENDINGS = ("CompleteJob", "TerminateJob", "AbortJob")


def replicas_of(task: Node) -> int:
    return count_of(task["replicas"], 0)


def task_names(job: Manifest) -> list[str]:
    return [task["name"].text or f"default{index}" for index, task in enumerate(job.spec["tasks"])]


def events_of(policy: Node) -> list[Node]:
    return [event for event in (policy["event"], *policy["events"]) if event.text]


def ends_with(job: Manifest, task: Node) -> bool:
    """Whether a policy ends the whole job once this task has completed."""
    policies = (each for each in (*task["policies"], *job.spec["policies"]) if each["action"].text in _ENDINGS)
    return any(event.text in ("TaskCompleted", "*") for policy in policies for event in events_of(policy))


def pod_sets(job: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    for pod, gang in zip(job.pods, _gangs(job), strict=True):
        size = replicas_of(pod.holder)
        yield PodSet(_as_made(job, pod), size, size, gang=gang)


def _least_of(task: Node) -> int:
    partitions = task["partitionPolicy"]
    whole = count_of(partitions["minPartitions"], 0) * count_of(partitions["partitionSize"], 0)
    return min(count_of(task["minAvailable"], whole or replicas_of(task)), replicas_of(task))


def _gangs(job: Manifest) -> list[int]:
    """Where the job's `minAvailable` leaves a choice of pods, the smallest are taken: any of them would do."""
    gangs = [_least_of(pod.holder) for pod in job.pods]
    wanted = count_of(job.spec["minAvailable"], 0) or sum(gangs)
    if wanted < sum(gangs):  # the scheduler then heeds no task's own minimum
        gangs = [0] * len(gangs)
    wanted -= sum(gangs)
    for index, pod in sorted(enumerate(job.pods), key=lambda entry: _weight(entry[1])):
        more = min(wanted, replicas_of(pod.holder) - gangs[index])
        gangs[index] += more
        wanted -= more
    return gangs


def _weight(pod: Pod) -> list[object]:
    resources = pod.main["resources"]
    amounts = (resources["requests"][key] or resources["limits"][key] for key in ("cpu", "memory"))
    devices = sum(parse_quantity(amount.text) or 0 for amount in accelerators(resources).values())
    return [devices, *(parse_quantity(amount.text) or 0 for amount in amounts)]


def _as_made(job: Manifest, pod: Pod) -> Pod:
    spec = pod.spec
    for key in ("schedulerName", "priorityClassName"):
        if job.spec[key] and not spec[key]:
            spec = with_field(spec, [key], job.spec[key])
    return pod if spec is pod.spec else pod._replace(spec=spec, template=with_field(pod.template, ["spec"], spec))


def _is_distributed(job: Manifest) -> bool:
    return sum(replicas_of(pod.holder) for pod in job.pods if accelerators(pod.main["resources"])) > 1


def _decides_success(job: Manifest, pod: Pod) -> bool:
    enders = [other for other in job.pods if ends_with(job, other.holder)]
    return enders == [pod] or not (enders or job.spec["minSuccess"])


HABITS = PodInjection(is_distributed=_is_distributed, decides_success=_decides_success)
