"""How a step can tell that a job has ended.

Argo reads each condition as a label selector whose keys are paths in the object. It first fails the step if any one
term of the failure holds, and then passes it if every term of the success does. A path reaches a list's items only by
index, so a condition is looked for at each place where it can stand.
"""

from __future__ import annotations

from typing import NamedTuple

from kubeply.kube.manifest import Manifest

_QUEUE = "kueue.x-k8s.io/queue-name"


class Ending(NamedTuple):
    success: str
    failure: str


def _phase(path: str, done: str, *failed: str) -> Ending:
    return Ending(f"status.{path} == {done}", f"status.{path} in ({','.join(failed)})")


def _among_conditions(places: int, *types: str) -> str:
    return ",".join(f"status.conditions.{index}.type in ({','.join(types)})" for index in range(places))


# By group and kind, or by group alone.
_ENDINGS = {
    ("", "Pod"): _phase("phase", "Succeeded", "Failed"),
    # Only a Job that succeeds gets a completion time. `Suspended` may stand before its other conditions.
    ("batch", "Job"): Ending("status.completionTime", _among_conditions(3, "Failed", "FailureTarget")),
    # These get a completion time either way, in the update that adds `Failed` after their other conditions.
    ("kubeflow.org", ""): Ending("status.completionTime", _among_conditions(5, "Failed")),
    ("trainer.kubeflow.org", "TrainJob"): Ending(
        "status.conditions.0.type == Complete", _among_conditions(1, "Failed")
    ),
    ("jobset.x-k8s.io", "JobSet"): _phase("terminalState", "Completed", "Failed"),
    ("batch.volcano.sh", "Job"): _phase("state.phase", "Completed", "Failed", "Aborted", "Terminated"),
    ("sparkoperator.k8s.io", "SparkApplication"): _phase("applicationState.state", "COMPLETED", "FAILED"),
    ("argoproj.io", "Workflow"): _phase("phase", "Succeeded", "Failed", "Error"),
    ("ray.io", "RayJob"): _phase("jobStatus", "SUCCEEDED", "FAILED", "STOPPED"),
}


def ending_of(job: Manifest) -> Ending | str:
    """Or why it cannot be stated."""
    kind, spec = job.kind, job.spec
    ending = _ENDINGS.get((kind.group, kind.name)) or (kind.is_batch and _ENDINGS.get((kind.group, "")))
    if not ending or kind.document.is_set:
        return f"kubeply does not know which status marks the end of a {kind.name}"
    if kind.name == "TrainJob" and (spec["suspend"] or _QUEUE in job.metadata["labels"]):
        return "a TrainJob that is queued or suspended has no fixed position in `status.conditions` for its result"
    if "Always" in (spec["restartPolicy"]["type"].text, spec["restartPolicy"].text) or (
        kind.name == "Pod" and "restartPolicy" not in spec
    ):
        return f"this {kind.name} is always restarted"
    if kind.name == "RayJob":
        # With `backoffLimit`, a job that has failed may be tried again.
        stopped = "status.jobStatus == STOPPED" if spec["backoffLimit"] else ending.failure
        return ending._replace(failure=f"status.jobDeploymentStatus in (Failed,ValidationFailed),{stopped}")
    return ending
