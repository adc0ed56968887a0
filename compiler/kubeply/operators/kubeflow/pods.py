"""The pods of a Kubeflow job: how many, and what the operator adds to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.habits import PodHabits
from kubeply.core.nodes import Node
from kubeply.kube.counting import PodSet, count_of
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators

_LEADERS = ("master", "chief", "launcher")


def pod_sets(job: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    for pod in job.pods:
        least = most = count_of(pod.holder["replicas"], 1)
        if pod.role == "worker":
            most = count_of(job.spec["elasticPolicy"]["maxReplicas"], most)
            least = count_of(job.spec["elasticPolicy"]["minReplicas"], most)
        yield PodSet(pod, least, most, bool(job.spec["runPolicy"]["suspend"]), gang=least)


def _is_distributed(job: Manifest) -> bool:
    return sum(pod.holder["replicas"].integer or 1 for pod in job.pods if accelerators(pod.main["resources"])) > 1


def _decides_success(job: Manifest, pod: Pod) -> bool:
    return pod.role in _LEADERS or (pod.role == "worker" and not any(other.role in _LEADERS for other in job.pods))


HABITS = PodHabits(
    added_volumes=("ssh-auth", "mpi-job-config", "mpi-job-kubectl"),
    added_ports=("pytorchjob-port", "tfjob-port", "xgboostjob-port", "jaxjob-port", "master"),
    is_distributed=_is_distributed,
    decides_success=_decides_success,
)
