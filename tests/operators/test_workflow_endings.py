"""The conditions by which a step tells that a job has ended, on statuses that a real API server has stored."""

import re

import pytest

from support.layering import cluster, task, write
from support.workspace import load_yaml

VERSIONS = (
    "operators: {argo-workflows: 4.1.2, kuberay: 1.4.2, training-operator: 1.9.4, trainer: 2.1.0, jobset: 0.12.0, "
    "volcano: 1.15.1, spark-operator: 2.5.2}"
)
THEN = "2026-01-01T00:00:00Z"
STARTED, ENDED = {"startTime": THEN}, {"startTime": THEN, "completionTime": THEN}


def conditions(*types):
    fields = {"reason": "Because", "message": "", "lastTransitionTime": THEN}
    return {"conditions": [{"type": each.lstrip("!"), "status": str(each[0] != "!"), **fields} for each in types]}


def kubeflow(roles):
    return (
        f"roles: {roles}",
        "crds/training-operator-1.9.4",
        [conditions("Created"), conditions("Created", "Suspended"), conditions("Created", "Restarting") | STARTED],
        [
            conditions("Created", "!Running", "Succeeded") | ENDED,
            conditions("Created", "!Suspended", "!Running", "Succeeded") | ENDED,
        ],
        [conditions("Created", "Failed") | ENDED, conditions("Created", "!Suspended", "!Running", "Failed") | ENDED],
    )


def by_field(wrap, *states):
    return [[wrap(state) for state in each.split()] for each in states]


SPARK = "spec: {type: Python, mode: cluster, sparkVersion: 4.0.0, mainApplicationFile: 'local:///a.py'}"
# The Task's lines, its CRDs, and statuses of a job that goes on, has succeeded, and has failed.
JOBS = {
    "Job": (
        "",
        "",
        [STARTED | {"failed": 1}, conditions("!Suspended") | STARTED],
        [conditions("!Suspended", "SuccessCriteriaMet", "Complete") | ENDED],
        [
            conditions("FailureTarget", "Failed") | STARTED,
            conditions("!Suspended", "FailureTarget", "Failed") | STARTED,
        ],
    ),
    "PyTorchJob": kubeflow("{worker: {replicas: 1}}"),
    "TFJob": kubeflow("{worker: {replicas: 1}}"),
    "TrainJob": (
        "spec: {runtimeRef: {name: r}}",
        "crds/trainer-2.1.0",
        [{"jobsStatus": []}],
        [conditions("Complete")],
        [conditions("Failed")],
    ),
    "RayJob": (
        "spec: {entrypoint: python a.py}\ncontainer: {resources: {limits: {cpu: 1, memory: 8Gi}}}",
        "crds/kuberay-1.4.2",
        [{"jobDeploymentStatus": "Initializing"}, {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING"}],
        [{"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}],
        [{"jobDeploymentStatus": "Failed"}, {"jobDeploymentStatus": "Complete", "jobStatus": "STOPPED"}],
    ),
    "JobSet": (
        "roles: {a: {replicas: 1}}",
        "kinds/crds/jobset-0.12.0",
        [{"restarts": 1}],
        *by_field(lambda state: {"terminalState": state}, "Completed", "Failed"),
    ),
    "VolcanoJob": (
        "roles: {a: {replicas: 1}}",
        "kinds/crds/volcano-1.15.1",
        *by_field(
            lambda state: {"state": {"phase": state}},
            "Pending Running Restarting",
            "Completed",
            "Failed Aborted Terminated",
        ),
    ),
    "SparkApplication": (
        SPARK,
        "kinds/crds/spark-operator-2.5.2",
        *by_field(
            lambda state: {"applicationState": {"state": state}, "driverInfo": {}},
            "RUNNING FAILING SUBMISSION_FAILED",
            "COMPLETED",
            "FAILED",
        ),
    ),
}


def terms(selector, job):
    """Whether each term holds, as Argo's executor reads them: a label selector whose keys are paths."""
    for path, operator, values in re.findall(r"([\w.]+)(?: (==|in) \(?((?<=\()[^)]+|\w+)\)?)?", selector):
        value = job
        for key in path.split("."):
            value = (dict(enumerate(value)).get(int(key)) if key.isdigit() else value.get(key)) if value else None
        yield value in values.split(",") if operator else value is not None


@pytest.mark.parametrize("type", JOBS)
def test_a_step_ends_as_its_job_does(workspace, apiserver, shared, type):
    lines, crds, *statuses = JOBS[type]
    job = task("manual: true", lines, type=type)
    write(workspace, cluster(versions=VERSIONS), job, task("roles: {s: {task: job}}", type="Workflow", name="flow"))
    step = workspace.run("render", "flow").manifests[-1]["spec"]["templates"][1]["resource"]
    (manifest,) = load_yaml(step["manifest"])
    apiserver.use_crds(*[shared / "data" / crds] * bool(crds))
    address = f"/apis/{manifest['apiVersion']}/namespaces/default/{manifest['kind'].lower()}s"
    for wanted, each in zip(("running", "succeeded", "failed"), statuses, strict=True):
        for status in each:
            code, made = apiserver.request("POST", address, manifest)
            assert code == 201, made
            own = f"{address}/{made['metadata']['name']}"
            if crds.startswith("crds/training"):
                status = status | {"replicaStatuses": {}}
            code, stored = apiserver.request("PATCH", f"{own}/status?fieldValidation=Strict", {"status": status})
            apiserver.request("DELETE", f"{own}?propagationPolicy=Background")
            assert code == 200, stored["message"]
            has_failed, has_succeeded = (
                any(terms(step["failureCondition"], stored)),
                all(terms(step["successCondition"], stored)),
            )
            assert ("failed" if has_failed else "succeeded" if has_succeeded else "running") == wanted, status
