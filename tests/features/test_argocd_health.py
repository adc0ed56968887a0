import pytest

import kubeply
from support.argocd import health

PREFIX = "resource.customizations.health."
KUBEFLOW = ["PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "JAXJob"]


def conditions(*written):
    """Each is TYPE, TYPE=STATUS or TYPE=STATUS/REASON."""
    items = []
    for text in written:
        kind, _, rest = text.partition("=")
        status, _, reason = rest.partition("/")
        item = {"type": kind, "status": status or "True", "reason": reason or kind, "message": f"about {kind}"}
        items.append(item | {"lastTransitionTime": "2026-01-01T00:00:00Z"})
    return {"conditions": items}


def job(stage, state=""):
    return {"jobDeploymentStatus": stage, "jobStatus": state}


def serving(cluster, state):
    return {cluster: {"applicationStatuses": {"good": {"status": "RUNNING"}, "model": {"status": state}}}}


TRAINING = [
    (conditions("Created"), "Progressing"),
    (conditions("Created", "Running"), "Progressing"),
    (conditions("Created", "Running=False", "Restarting"), "Progressing"),
    (conditions("Created", "Suspended"), "Suspended"),
    (conditions("Created", "Suspended=False", "Running"), "Progressing"),
    (conditions("Created", "Running=False", "Succeeded"), "Healthy"),
    (conditions("Created", "Failed", "Running=False"), "Degraded"),
]
# By the release whose CRD must hold the status, and by kind.
CASES = {
    "kuberay-1.7.0": {
        "RayJob": [
            (job("Initializing"), "Progressing"),
            (job("Running", "RUNNING"), "Progressing"),
            (job("Retrying", "FAILED"), "Progressing"),
            (job("Suspended"), "Suspended"),
            (job("Complete", "SUCCEEDED"), "Healthy"),
            (job("Complete", "STOPPED"), "Degraded"),
            (job("Failed", "FAILED"), "Degraded"),
            (job("Failed", "RUNNING") | {"reason": "DeadlineExceeded"}, "Degraded"),
            (job("ValidationFailed"), "Degraded"),
        ],
        "RayCluster": [
            (conditions("HeadPodReady=False", "RayClusterProvisioned=False"), "Progressing"),
            (conditions("HeadPodReady", "RayClusterProvisioned=False"), "Progressing"),
            ({"state": "ready"} | conditions("HeadPodReady", "RayClusterProvisioned"), "Healthy"),
            ({"state": "ready"} | conditions("HeadPodReady=False", "RayClusterProvisioned"), "Degraded"),
            ({"state": "ready"} | conditions("HeadPodReady", "ReplicaFailure"), "Degraded"),
            ({"state": "suspended"} | conditions("HeadPodReady=False", "RayClusterSuspended"), "Suspended"),
            ({"state": "suspended"} | conditions("HeadPodReady=False", "RayClusterSuspended=False"), "Progressing"),
        ],
        "RayService": [
            (conditions("Ready=False/Initializing"), "Progressing"),
            (conditions("Ready", "UpgradeInProgress=False") | serving("activeServiceStatus", "RUNNING"), "Healthy"),
            (conditions("Ready", "UpgradeInProgress"), "Progressing"),
            (conditions("Ready=False/ZeroServeEndpoints"), "Degraded"),
            (conditions("Ready=False/InitializingTimeout"), "Degraded"),
            (conditions("Ready=False/ValidationFailed"), "Degraded"),
            (conditions("Ready=False/SuspendComplete", "Suspended"), "Suspended"),
            (conditions("Ready") | serving("activeServiceStatus", "UNHEALTHY"), "Degraded"),
            (conditions("Ready", "UpgradeInProgress") | serving("pendingServiceStatus", "DEPLOY_FAILED"), "Degraded"),
        ],
    },
    "kuberay-1.0.0": {
        "RayJob": [
            (job("WaitForDashboard"), "Progressing"),
            (job("Running", "SUCCEEDED"), "Healthy"),
            (job("Running", "FAILED"), "Degraded"),
            (job("Complete", "FAILED"), "Degraded"),
            (job("FailedJobDeploy"), "Degraded"),
            (job("Suspended", "STOPPED"), "Suspended"),
        ],
        "RayCluster": [({"state": "ready"}, "Healthy"), ({"state": "failed", "reason": "quota"}, "Degraded")],
        "RayService": [
            ({"serviceStatus": "WaitForServeDeploymentReady"}, "Progressing"),
            ({"serviceStatus": "Running"}, "Healthy"),
            ({"serviceStatus": "FailedToUpdateService"}, "Degraded"),
        ],
    },
    "training-operator-1.9.4": dict.fromkeys(KUBEFLOW, TRAINING),
    "mpi-operator-0.8.0": {"MPIJob": TRAINING},
    "trainer-2.2.1": {
        "TrainJob": [
            (conditions("Suspended"), "Suspended"),
            (conditions("Suspended=False/Resumed"), "Progressing"),
            (conditions("Complete"), "Healthy"),
            (conditions("Suspended", "Failed"), "Degraded"),
        ]
    },
}


@pytest.mark.parametrize(("release", "kind"), [(release, kind) for release in CASES for kind in CASES[release]])
def test_each_status(release, kind):
    for status, wanted in CASES[release][kind]:
        assert health(kind, {"status": status})[0] == wanted, status


@pytest.mark.parametrize("key", [key for key in kubeply.health_checks() if "CustomResource" not in key])
@pytest.mark.parametrize("manifest", [{}, {"status": {"conditions": []}}])
def test_a_new_object_is_progressing(key, manifest):
    assert health(key.removeprefix(PREFIX), manifest)[0] == "Progressing"


@pytest.mark.parametrize(
    ("status", "wanted"),
    [
        ({"active": 1} | conditions("Suspended=False/JobResumed"), "Progressing"),
        (conditions("Suspended"), "Suspended"),
        (conditions("Suspended=False/JobResumed", "Complete"), "Healthy"),
        (conditions("Failed"), "Degraded"),
    ],
)
def test_a_job_is_healthy_only_once_it_is_complete(status, wanted):
    assert health("batch_Job", {"status": status})[0] == wanted


def test_a_crd_is_degraded_only_by_a_fault():
    installing = conditions("NamesAccepted", "Established=False/Installing")
    assert health("CustomResourceDefinition", {"status": installing})[0] == "Healthy"
    assert health("CustomResourceDefinition", {"status": conditions("NamesAccepted=False")})[0] == "Degraded"


def resource(kind, state=None, sync="Synced", **rest):
    group = {"Deployment": "apps", "Job": "batch", "RayJob": "ray.io"}[kind]
    return {"group": group, "kind": kind, "name": "a", "status": sync, **rest} | (
        {"health": {"status": state}} if state else {}
    )


@pytest.mark.parametrize(
    ("sync", "overall", "resources", "wanted"),
    [
        ("Synced", "Healthy", [], "Healthy"),
        ("OutOfSync", "Healthy", [], "Progressing"),
        ("Unknown", "Healthy", [resource("Job")], "Progressing"),
        ("Synced", "Progressing", [resource("Deployment")], "Progressing"),
        ("Synced", "Degraded", [resource("Deployment")], "Degraded"),
        ("Synced", "Suspended", [resource("RayJob")], "Healthy"),
        ("Synced", "Degraded", [resource("Job", "Degraded"), resource("Deployment", "Healthy")], "Healthy"),
        (
            "Synced",
            "Progressing",
            [resource("Job", "Progressing"), resource("Deployment", "Progressing")],
            "Progressing",
        ),
        ("OutOfSync", "Missing", [resource("Job", sync="OutOfSync")], "Healthy"),
        ("OutOfSync", "Healthy", [resource("Deployment", sync="OutOfSync", requiresPruning=True)], "Healthy"),
        ("OutOfSync", "Missing", [resource(kind, sync="OutOfSync") for kind in ("Job", "Deployment")], "Progressing"),
    ],
)
def test_a_root_waits_for_an_application_but_not_for_its_jobs(sync, overall, resources, wanted):
    status = {"sync": {"status": sync}, "health": {"status": overall}, "operationState": {"phase": "Succeeded"}}
    assert health("Application", {"status": status | {"resources": resources}})[0] == wanted


def test_a_root_waits_for_a_job_to_be_made():
    status = {"sync": {"status": "OutOfSync"}, "resources": [resource("Job", sync="OutOfSync")]}
    assert health("Application", {"status": status}) == ("Progressing", "Job/a is not synced")


def test_a_failure_says_why():
    assert health("RayJob", {"status": job("Failed", "FAILED") | {"message": "exit 1"}}) == ("Degraded", "exit 1")
    assert health("TFJob", {"status": conditions("Failed", "Running=False")}) == ("Degraded", "about Failed")
    assert health("RayService", {"status": serving("activeServiceStatus", "UNHEALTHY")})[1] == "model is UNHEALTHY"


def test_the_command_prints_them_for_argocd_cm(workspace):
    (patch,) = workspace.run("argocd", "health").manifests
    assert (patch["metadata"], patch["data"]) == ({"name": "argocd-cm"}, kubeply.health_checks())
    kinds = ["ray.io_RayJob", "ray.io_RayCluster", "ray.io_RayService", "trainer.kubeflow.org_TrainJob"]
    assert {PREFIX + kind for kind in kinds + [f"kubeflow.org_{kind}" for kind in KUBEFLOW]} <= patch["data"].keys()


def least(schema):
    """The smallest value that a CRD's schema takes."""
    if schema["type"] == "object":
        return {key: least(schema["properties"][key]) for key in schema.get("required", ())}
    return {"array": [], "string": "a"}[schema["type"]]


@pytest.mark.parametrize("release", CASES)
def test_each_status_as_a_real_server_stores_it(release, apiserver, shared):
    apiserver.use_crds(shared / "data/crds" / release)
    _, listed = apiserver.request("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
    crds = {crd["spec"]["names"]["kind"]: crd["spec"] for crd in listed["items"]}
    for kind, cases in CASES[release].items():
        crd, version = crds[kind], crds[kind]["versions"][0]
        api_version = f"{crd['group']}/{version['name']}"
        path = f"/apis/{api_version}/namespaces/default/{crd['names']['plural']}"
        spec = least(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
        manifest = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}
        code, stored = apiserver.request("POST", path, manifest)
        assert code == 201, stored
        assert health(kind, stored)[0] == "Progressing"
        for status, wanted in cases:
            code, stored = apiserver.request(
                "PUT", f"{path}/a/status?fieldValidation=Strict", stored | {"status": status}
            )
            assert code == 200, stored
            assert stored["status"].items() >= status.items()
            assert health(kind, {"status": stored["status"]})[0] == wanted, status
