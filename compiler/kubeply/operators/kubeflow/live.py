"""The live pods of a Kubeflow job."""

from __future__ import annotations

from kubeply.core.fields import Path
from kubeply.kube.kinds import Pod
from kubeply.kube.live_pods import LivePods, by_label
from kubeply.kube.manifest import Manifest


def _rewrites(job: Manifest, pod: Pod, path: Path) -> bool:
    """The role's own `restartPolicy` always wins, and an MPI worker with no command is made to sleep."""
    if job.kind.name != "MPIJob":
        return path == ("spec", "restartPolicy")
    is_idle = pod.role == "worker" and not pod.main["command"] and job.api_version == "kubeflow.org/v1"
    return path[1:] in (("restartPolicy",), ("hostname",), ("subdomain",)) or (is_idle and path[3:] == ("args",))


LIVE_PODS = LivePods(
    by_label("training.kubeflow.org/replica-type", "training.kubeflow.org/job-role"),
    makes=lambda job: ["batch/Job"] if (job.kind.group, job.kind.name) == ("kubeflow.org", "MPIJob") else [],
    rewrites=_rewrites,
)
