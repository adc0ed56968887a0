import subprocess

import pytest

import kubeply
from support import needs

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


def lua_value(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{lua_value(key)}]={lua_value(child)}" for key, child in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(lua_value, value)) + "}"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
    return "nil" if value is None else str(value).lower()


def health(kind, manifest, library="pairs=pairs"):
    """Runs a script with no globals but `obj` and `library`, and with no methods on strings."""
    (script,) = (text for key, text in kubeply.health_checks().items() if key.endswith(f"_{kind}"))
    program = f"""
        local check = assert(loadstring({lua_value(script)}))
        setfenv(check, {{obj={lua_value(manifest)}, {library}}})
        getmetatable("").__index = nil
        local result = check()
        io.write(result.status, "|", result.message)
    """
    return tuple(subprocess.check_output([needs.program("lua5.1"), "-"], input=program, text=True).split("|", 1))


@pytest.mark.parametrize(("release", "kind"), [(release, kind) for release in CASES for kind in CASES[release]])
def test_each_status(release, kind):
    for status, wanted in CASES[release][kind]:
        assert health(kind, {"status": status})[0] == wanted, status
        if "applicationStatuses" not in str(status):
            assert health(kind, {"status": status}, library="")[0] == wanted, status


@pytest.mark.parametrize("key", kubeply.health_checks())
@pytest.mark.parametrize("manifest", [{}, {"status": {}}, {"status": {"conditions": []}}])
def test_a_new_object_is_progressing(key, manifest):
    assert health(key.rpartition("_")[2], manifest, library="")[0] == "Progressing"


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
            assert health(kind, stored)[0] == wanted, status
