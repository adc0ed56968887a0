"""What KServe refuses, or accepts and never serves, each at the line to change."""

import pytest

from support.flat import SERVICE, linted, project
from support.workloads import DELETE, changed, said

MODEL, WORKERS = "spec predictor model", "spec predictor workerSpec"
MODE, SCALER = (f"metadata annotations serving.kserve.io/{key}" for key in ("deploymentMode", "autoscalerClass"))
OWN = {"name": "kserve-container", "image": "a:1"}
SPANNING = {SCALER: "none", f"{MODEL} storageUri": "pvc://models/a", WORKERS: {"tensorParallelSize": 2}}
CANARY = {
    "trafficPercent": 60,
    "predictor": {"name": "next", "model": {"name": "kserve-container", "modelFormat": {"name": "sklearn"}}},
}
ROLLING = {MODE: "Standard", "spec canary": [CANARY]}
KEDA = {MODE: "Standard", SCALER: "keda"}
PROXY = {"name": "proxy", "image": "p:1"}
ON_GPU = {
    f"{MODEL} modelFormat name": "tensorflow",
    f"{MODEL} image": "a:7",
    f"{MODEL} resources limits nvidia.com/gpu": 1,
}
METRICS = "spec predictor autoScaling metrics"


def custom(**fields):
    return {"spec predictor": {"containers": [OWN | fields]}}


ROWS = [
    ({}, ""),
    ({"metadata name": "a.b"}, "error workload-name name"),
    ({"metadata name": "a" * 54}, "error workload-name name"),
    ({"metadata name": "a" * 50}, "warning workload-name name"),
    ({MODEL: DELETE}, "error kserve-refused predictor"),
    ({"spec predictor sklearn": {}}, "error kserve-refused sklearn"),
    ({"spec predictor containers": [OWN]}, "error kserve-refused name"),
    ({"spec predictor containers": [{"name": "transformer-container"}]}, ""),
    ({"spec predictor containers": [{"name": "proxy"}]}, "error missing-field -"),
    ({f"{MODEL} name": "a"}, "error kserve-refused name"),
    ({f"{MODEL} modelFormat": DELETE}, "error missing-field model"),
    ({f"{MODEL} modelFormat name": "vllm"}, "warning kserve-runtime name"),
    ({f"{MODEL} modelFormat name": "our-own"}, ""),
    ({f"{MODEL} storageUri": "gcs://a"}, "warning kserve-storage storageUri"),
    ({f"{MODEL} env": [{"name": "PYTHONPATH", "value": "/a"}]}, "error kserve-refused name"),
    ({f"{MODEL} imagePullPolicy": "always"}, "error invalid-value imagePullPolicy"),
    ({f"{MODEL} readinessProbe": {"httpGet": {"path": "/"}}}, ""),
    ({f"{MODEL} volumeMounts": [{"name": "devshm", "mountPath": "/a"}]}, ""),
    ({f"{MODEL} resources": {"requests": {"cpu": "2"}}}, "warning request-over-limit cpu"),
    ({f"{MODEL} resources": {"requests": {"cpu": "2"}}, f"{MODEL} runtime": "our-own"}, ""),
    (custom(resources={"requests": {"memory": "4Gi"}}), "warning request-over-limit memory"),
    (custom(resources={"limits": {"cpu": "500m"}}), "warning request-over-limit cpu"),
    (custom(resources={"limits": {"nvidia.com/gpu": 2}}), "warning shared-memory nvidia.com/gpu"),
    (custom(volumeMounts=[{"name": "v", "mountPath": "/v"}]), "error missing-volume name"),
    (custom(env=[{"name": "PROTOCOL", "value": "grpc"}]), "error kserve-refused value"),
    ({"spec transformer": {"containers": [{"name": "a"}]}}, "error missing-field -"),
    ({"spec predictor minReplicas": 3, "spec predictor maxReplicas": 2}, "error kserve-refused minReplicas"),
    ({"spec predictor minReplicas": 3, "spec predictor maxReplicas": 0}, ""),
    ({"spec predictor minReplicas": 0}, ""),
    ({"spec predictor minReplicas": 0, MODE: "RawDeployment"}, "warning kserve-ignored minReplicas"),
    ({"spec predictor minReplicas": 0, **KEDA}, ""),
    ({"spec predictor canaryTrafficPercent": 5, MODE: "Standard"}, "warning kserve-ignored canaryTrafficPercent"),
    ({SCALER: "kpa"}, "error kserve-refused serving.kserve.io/autoscalerClass"),
    ({MODE: "Knative", "spec predictor scaleMetric": "cpu"}, "error kserve-refused scaleMetric"),
    ({MODE: "Knative", "spec predictor deploymentStrategy": {}}, "error kserve-refused deploymentStrategy"),
    ({MODE: "Standard", SCALER: "hpa", "spec predictor scaleMetric": "rps"}, "error kserve-refused scaleMetric"),
    ({MODE: "Standard", SCALER: "hpa", "spec predictor scaleTarget": 200}, "error kserve-refused scaleTarget"),
    ({**KEDA, "spec predictor scaleMetric": "cpu"}, "error kserve-refused scaleMetric"),
    (
        {**KEDA, METRICS: [{"type": "External", "external": {"metric": {"query": "a"}, "target": {"type": "Value"}}}]},
        "error kserve-refused target",
    ),
    ({"spec predictor logger": {"url": "http://a"}}, "error kserve-refused logger"),
    ({"spec predictor storageUris": [{"uri": "s3://b"}]}, "error kserve-refused storageUris"),
    (
        {f"{MODEL} storageUri": DELETE, "spec predictor storageUris": [{"uri": "s3://b", "mountPath": "/a/../b"}]},
        "error kserve-refused mountPath",
    ),
    (SPANNING, ""),
    ({**SPANNING, f"{MODEL} storageUri": "s3://a"}, "error kserve-refused storageUri"),
    ({**SPANNING, SCALER: "hpa"}, "error kserve-refused serving.kserve.io/autoscalerClass"),
    ({**SPANNING, f"{WORKERS} containers": [{"name": "a"}, OWN]}, "error kserve-refused -"),
    ({**SPANNING, f"{WORKERS} tensorParallelSize": 0}, "error kserve-refused tensorParallelSize"),
    ({**SPANNING, f"{MODEL} env": [{"name": "TENSOR_PARALLEL_SIZE", "value": "2"}]}, "error kserve-refused name"),
    ({**SPANNING, f"{MODEL} resources limits rdma/ib": 1}, "error kserve-refused rdma/ib"),
    ({**SPANNING, f"{MODEL} resources limits nvidia.com/gpu": 2}, "warning kserve-ignored nvidia.com/gpu"),
    ({**SPANNING, f"{MODEL} resources limits nvidia.com/gpu": 1}, ""),
    ({**SPANNING, f"{MODEL} resources": {"limits": {"nvidia.com/gpu": 2}, "requests": {"nvidia.com/gpu": 2}}}, ""),
    ({"spec predictor": {"containers": [OWN, PROXY]}}, ""),
    ({"spec predictor": {"containers": [PROXY]}}, ""),
    ({"spec predictor": {"containers": [PROXY, OWN]}}, "error kserve-container name"),
    ({"spec predictor": {"containers": [PROXY, PROXY | {"name": "b"}]}}, "error kserve-container name"),
    ({"spec transformer containers": [PROXY, PROXY | {"name": "b"}]}, ""),
    ({"spec transformer containers": [PROXY, OWN]}, "error kserve-container name"),
    (
        {f"{MODEL} args": ["--name={{.Name}}", "{{- .Labels.team }}", "{{index .Annotations `a/b`}}", "{{`{{`}} a }}"]},
        "",
    ),
    ({f"{MODEL} args": ['{"a": {"b": 1}}']}, ""),
    ({f"{MODEL} workingDir": "/{{.Nmae}}"}, "error kserve-template workingDir"),
    ({f"{MODEL} workingDir": "/{{.Name"}, "error kserve-template workingDir"),
    ({f"{MODEL} workingDir": '/{{index .Labels "a"}}'}, "error kserve-template workingDir"),
    ({f"{MODEL} env": [{"name": "A", "value": "{{ bos_token }}"}]}, "error kserve-template value"),
    (custom(args=["{{ bos_token }}"]), ""),
    (ON_GPU, "warning kserve-ignored image"),
    ({**ON_GPU, f"{MODEL} runtimeVersion": "7"}, ""),
    ({**ON_GPU, f"{MODEL} runtimeVersion": "8"}, "warning kserve-ignored image"),
    ({**ON_GPU, f"{MODEL} runtime": "our-own"}, ""),
    ({**ON_GPU, f"{MODEL} image": "tensorflow/serving:2.18.0"}, ""),
    ({**ON_GPU, f"{MODEL} image": "a@sha256:" + "0" * 64}, ""),
    ({**ON_GPU, f"{MODEL} modelFormat name": "vLLM"}, ""),
    ({f"{MODEL} modelFormat name": "vLLM", f"{MODEL} image": "a:7"}, "warning kserve-ignored image"),
    (ROLLING, ""),
    ({**ROLLING, MODE: "Knative"}, "error kserve-refused canary"),
    ({**ROLLING, "spec canary 0 predictor maxReplicas": 2}, "error kserve-refused maxReplicas"),
    ({**ROLLING, "spec canary 1": CANARY}, "error kserve-refused trafficPercent, error kserve-refused name"),
]


@pytest.mark.parametrize(("changes", "expected"), ROWS)
def test_each_fault(changes, expected):
    assert said(SERVICE, changes, {"kserve": "0.20.0"}) == expected


def test_canaries_came_with_0_20():
    assert said(SERVICE, ROLLING, {"kserve": "0.19.0"}) == "error pruned-field canary"


RUNTIME = {
    "apiVersion": "serving.kserve.io/v1alpha1",
    "kind": "ClusterServingRuntime",
    "metadata": {"name": "server"},
    "spec": {
        "supportedModelFormats": [{"name": "sklearn", "autoSelect": True}, {"name": "onnx"}],
        "protocolVersions": ["v1"],
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
        "containers": [OWN | {"args": ["--a"], "resources": {"limits": {"cpu": "4"}}}],
    },
}
CLAIM = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "models", "namespace": "data"}}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({f"{MODEL} resources requests cpu": "4"}, ""),
        ({f"{MODEL} resources requests cpu": "8"}, "error request-over-limit cpu"),
        ({f"{MODEL} modelFormat name": "xgboost"}, "error kserve-runtime name"),
        ({f"{MODEL} modelFormat name": "onnx"}, "error kserve-runtime name"),
        ({f"{MODEL} modelFormat name": "onnx", f"{MODEL} runtime": "server"}, ""),
        ({f"{MODEL} modelFormat name": "xgboost", f"{MODEL} runtime": "server"}, "error kserve-runtime name"),
        ({f"{MODEL} protocolVersion": "v2", f"{MODEL} runtime": "server"}, "error kserve-runtime protocolVersion"),
        ({f"{MODEL} runtime": "absent"}, "error missing-object runtime"),
        ({"spec predictor tolerations": [{"key": "spot", "operator": "Exists"}]}, "warning kserve-runtime tolerations"),
        ({f"{MODEL} command": ["serve"]}, "warning kserve-runtime command"),
        ({f"{MODEL} volumeMounts": [{"name": "v", "mountPath": "/v"}]}, "error missing-volume name"),
        ({f"{MODEL} storageUri": "pvc://models/a/b"}, ""),
        ({f"{MODEL} storageUri": "pvc://weights/a"}, "error missing-object storageUri"),
    ],
)
def test_against_the_clusters_runtimes_and_claims(workspace, changes, expected):
    assert linted(workspace, SERVICE, changes, inventory=[RUNTIME, CLAIM]) == expected


@pytest.mark.parametrize(
    ("name", "expected"), [("churn-predictor", ""), ("churn-transformer", "warning missing-object name")]
)
def test_an_ingress_names_a_components_service(workspace, name, expected):
    backend = {"service": {"name": name, "port": {"number": 80}}}
    ingress = SERVICE | {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "spec": {"defaultBackend": backend}}
    assert linted(workspace, SERVICE, {}, ingress) == expected


def test_a_storage_container_brings_a_scheme(workspace):
    container = RUNTIME | {
        "kind": "ClusterStorageContainer",
        "spec": {"supportedUriFormats": [{"prefix": "mlflow://"}]},
    }
    assert linted(workspace, SERVICE, {f"{MODEL} storageUri": "mlflow://a"}, inventory=[container]) == ""
    found = linted(workspace, SERVICE, {f"{MODEL} storageUri": "ftp://a"}, inventory=[container])
    assert found == "error kserve-storage storageUri"


@pytest.mark.parametrize("predictor", [{"sklearn": {"storageUri": "s3://a"}}, {"containers": [OWN | {"name": "a"}]}])
def test_what_the_webhook_rewrites_never_comes_into_sync(workspace, predictor):
    source = changed(SERVICE, {"spec predictor": predictor})
    assert project(workspace, "", source=source).run("render").faults == []
    run = project(workspace, "", "argocd: {project: a, destination: {name: a}}", source).run("render")
    assert [code for code, _ in run.faults] == ["kserve-ignored"]


def in_namespace(kind, **spec):
    return CLAIM | {"kind": kind, "spec": spec}


def namespace(**labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "data", "labels": labels}}


SMALL = {f"{MODEL} resources": {"limits": {"memory": "1500Mi"}, "requests": {"memory": "1500Mi"}}}
ONNX = {"spec predictor": {"onnx": {"storageUri": "s3://a"}}}
ONLY_V2 = changed(RUNTIME, {"spec protocolVersions": ["v2"], "spec supportedModelFormats 1 autoSelect": True})


@pytest.mark.parametrize(
    ("changes", "other", "expected"),
    [
        (
            {},
            in_namespace("LimitRange", limits=[{"type": "Container", "max": {"memory": "1500Mi"}}]),
            "warning limit-range model",
        ),
        (SMALL, in_namespace("LimitRange", limits=[{"type": "Container", "max": {"memory": "1500Mi"}}]), ""),
        ({}, in_namespace("ResourceQuota", hard={"limits.memory": "1500Mi"}), "warning resource-quota model"),
        ({}, namespace(**{"control-plane": "a"}), "warning webhook-namespace namespace"),
        (custom(), namespace(**{"control-plane": "a"}), ""),
        ({}, namespace(team="a"), ""),
        ({}, changed(RUNTIME, {"spec containers 0 name": "server"}), "error kserve-container model"),
        (ONNX, ONLY_V2, ""),
        ({f"{MODEL} modelFormat name": "onnx"}, ONLY_V2, "error kserve-runtime name"),
    ],
)
def test_against_the_rest_of_the_cluster(workspace, changes, other, expected):
    assert linted(workspace, SERVICE, changes, inventory=[other]) == expected


def test_pythonpath_was_allowed_before_0_18():
    assert "refused" not in said(
        SERVICE, {f"{MODEL} env": [{"name": "PYTHONPATH", "value": "/a"}]}, {"kserve": "0.17.1"}
    )
