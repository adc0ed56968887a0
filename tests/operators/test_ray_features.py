"""KubeRay's gated features, its own submitter, its cron jobs, and the objects round a Ray cluster."""

import json

import pytest

import kubeply
from support.workloads import DELETE, MPI_JOB, RAY_CLUSTER, RAY_JOB, RAY_SERVICE, changed, diagnostics, manifest, said

HEAD = "spec headGroupSpec template spec"
CRON_JOB = manifest("ray.io/v1", "RayCronJob", {"schedule": "0 3 * * *", "jobTemplate": RAY_JOB["spec"]})
ROCKSDB = {"spec gcsFaultToleranceOptions backend": "rocksdb"}
TLS = {"spec tlsOptions enabled": True}


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def collector(**values):
    return {"spec historyServerOptions collectorOptions": {"image": "collector:1", "env": env(**values)}}


def mounted(name, path):
    mounts = [{"name": name, "mountPath": path}]
    return {f"{HEAD} volumes": [{"name": name, "emptyDir": {}}], f"{HEAD} containers 0 volumeMounts": mounts}


@pytest.mark.parametrize(
    ("changes", "refusals"),
    [
        (collector(STORAGE_BACKEND="s3", S3_REGION="eu"), []),
        (collector(S3_REGION="eu"), ["no `STORAGE_BACKEND`"]),
        (collector(STORAGE_BACKEND="s3"), ["S3_REGION"]),
        (collector(STORAGE_BACKEND="GCS"), ["GCS_BUCKET"]),
        (collector(STORAGE_BACKEND="aliyunoss", OSS_BUCKET="b"), ["OSS_ENDPOINT", "OSS_REGION"]),
        (collector(STORAGE_BACKEND="azureblob", AZURE_STORAGE_ACCOUNT_URL="u"), []),
        (
            collector(
                STORAGE_BACKEND="azureblob", AZURE_STORAGE_ACCOUNT_URL="u", AZURE_STORAGE_AUTH_MODE="connection_string"
            ),
            ["AZURE_STORAGE_CONNECTION_STRING"],
        ),
        (collector(STORAGE_BACKEND="local", RAY_ROLE="Head"), ["RAY_ROLE"]),
        ({"spec networkPolicy mode": "DenyAll"}, []),
        ({"spec networkPolicy mode": "DenyAll", "spec workerGroupSpecs 0 groupName": "Big"}, ["DNS label"]),
        (ROCKSDB | mounted("data", "/data"), []),
        (ROCKSDB | mounted("data", "/data/gcs"), ["/data/gcs"]),
        (ROCKSDB | mounted("gcs-storage", "/data"), ["a mount named", "a volume named"]),
        (ROCKSDB | {f"{HEAD} containers 0 env": env(RAY_gcs_storage_path="/x")}, ["RAY_gcs_storage_path"]),
        (TLS | mounted("certs", "/certs"), []),
        (TLS | mounted("certs", "/etc/ray/tls"), ["/etc/ray/tls"]),
        (
            TLS
            | {
                "spec enableInTreeAutoscaling": True,
                "spec autoscalerOptions volumeMounts": [{"name": "ray-tls", "mountPath": "/t"}],
            },
            ["ray-tls"],
        ),
    ],
)
def test_what_a_gated_feature_reserves(changes, refusals):
    found = diagnostics(changed(RAY_CLUSTER, changes), {"kuberay": "1.7"})
    assert [each.code for each in found if each.severity == "warning"] == ["ray-feature-gate"]
    errors = [each.message for each in found if each.severity == "error"]
    assert len(errors) == len(refusals)
    assert all(words in message for words, message in zip(refusals, errors, strict=True))


def submitter(*command, **fields):
    container = {"name": "submit", "image": "submitter:1", "command": list(command), **fields}
    return {"spec submitterPodTemplate spec": {"restartPolicy": "Never", "containers": [container]}}


LIGHT = submitter("/submitter", args=["--", "python", "a.py"]) | {"spec entrypoint": DELETE}
INCREMENTAL = {
    "spec rayClusterConfig enableInTreeAutoscaling": True,
    "spec upgradeStrategy type": "NewClusterWithIncrementalUpgrade",
    "spec upgradeStrategy clusterUpgradeOptions": {"gatewayClassName": "a", "stepSizePercent": 5, "intervalSeconds": 9},
}
OPEN_FILES = {f"{HEAD} containers 0 env": env(RAY_START_ULIMIT_OPEN_FILES="9")}
GATE = "warning ray-feature-gate kind"


@pytest.mark.parametrize(
    ("base", "changes", "version", "expected"),
    [
        (RAY_JOB, LIGHT, "1.7", ""),
        (RAY_JOB, LIGHT | {"spec runtimeEnvYAML": "pip: [a]"}, "1.7", "warning ray-ignored-field runtimeEnvYAML"),
        (RAY_JOB, submitter("/submitter"), "1.7", "error ray-submitter-command command"),
        (RAY_JOB, submitter("python", "/app/submit_job.py"), "1.7", "warning ray-submitter-command command"),
        (RAY_JOB, submitter("python", "train.py", "--submit"), "1.7", "error ray-submitter-command command"),
        (RAY_SERVICE, INCREMENTAL, "1.6", "warning ray-feature-gate type"),
        (RAY_SERVICE, INCREMENTAL, "1.7", ""),
        (RAY_CLUSTER, OPEN_FILES, "1.6", "warning ray-ignored-field -"),
        (RAY_CLUSTER, OPEN_FILES, "1.7", ""),
        (CRON_JOB, {}, "1.6", GATE),
        (CRON_JOB, {"spec schedule": "nightly"}, "1.6", f"{GATE}, error invalid-schedule schedule"),
        (CRON_JOB, {"spec schedule": "TZ=UTC 0 3 * * *"}, "1.6", GATE),
        (CRON_JOB, {"spec schedule": "TZ=UTC 0 3 * * *"}, "1.7", f"{GATE}, error ray-invalid-spec schedule"),
        (CRON_JOB, {"spec jobTemplate entrypoint": "a && b"}, "1.7", f"{GATE}, error ray-entrypoint entrypoint"),
    ],
)
def test_by_version(base, changes, version, expected):
    assert said(base, changes, {"kuberay": version}) == expected


LAUNCHER = "spec mpiReplicaSpecs Launcher"


@pytest.mark.parametrize(
    ("changes", "version", "expected"),
    [
        ({f"{LAUNCHER} restartPolicy": "ExitCode"}, "1.9", "warning kubeflow-restart restartPolicy"),
        ({f"{LAUNCHER} restartPolicy": "OnFailure", "spec runPolicy backoffLimit": 3}, "1.9", ""),
        ({"spec runPolicy backoffLimit": 3}, "1.9", "warning kubeflow-retries backoffLimit"),
        (
            {f"{LAUNCHER} template spec serviceAccountName": "a"},
            "1.7",
            "warning mpi-launcher-account serviceAccountName",
        ),
        ({f"{LAUNCHER} template spec serviceAccountName": "a"}, "1.8", ""),
        (
            {f"{LAUNCHER} template spec automountServiceAccountToken": False},
            "1.9",
            "warning mpi-launcher-account automountServiceAccountToken",
        ),
    ],
)
def test_the_launcher_of_a_v1_mpi_job(changes, version, expected):
    assert said(MPI_JOB, changes | {"apiVersion": "kubeflow.org/v1"}, {"training-operator": version}) == expected


@pytest.mark.parametrize(
    ("version", "variables", "limit"),
    [
        ("1.7.0", env(RAY_START_ULIMIT_OPEN_FILES="9"), "${RAY_START_ULIMIT_OPEN_FILES:-65536}"),
        ("1.7.0", env(OTHER="9"), "65536"),
        ("1.6.2", env(RAY_START_ULIMIT_OPEN_FILES="9"), "65536"),
    ],
)
def test_a_wrapper_keeps_the_limit_on_open_files(workspace, version, variables, limit):
    workspace.layers(f"""
        @Cluster prod
        operators: {{kuberay: {version}}}
        ---
        @Task a
        type: RayCluster
        wrapper: [op, run, --]
        container: {{image: "ray:2", env: {json.dumps(variables)}}}
    """)
    (cluster,) = workspace.run("render").manifests
    (script,) = cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["args"]
    assert script.startswith(f"ulimit -n {limit}; eval")


def codes_of(*documents):
    return [each.code for each in kubeply.lint("\n---\n".join(json.dumps(each, indent=1) for each in documents))]


def named(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


@pytest.mark.parametrize(("name", "expected"), [("train", []), ("trian", ["missing-object"])])
def test_a_job_names_its_cluster(name, expected):
    job = changed(RAY_JOB, {"spec rayClusterSpec": DELETE, "spec clusterSelector": {"ray.io/cluster": name}})
    assert codes_of(changed(job, {"metadata name": "other"}), RAY_CLUSTER) == expected


@pytest.mark.parametrize(("key", "expected"), [("password", []), ("pass", ["missing-key"])])
def test_the_redis_password_names_a_key(key, expected):
    password = {"valueFrom": {"secretKeyRef": {"name": "redis", "key": key}}}
    cluster = changed(
        RAY_CLUSTER, {"spec gcsFaultToleranceOptions": {"redisAddress": "r:1", "redisPassword": password}}
    )
    assert codes_of(cluster, named("v1", "Secret", "redis", stringData={"password": "x"})) == expected


def test_only_token_reviews_need_rights_that_kuberay_does_not_grant():
    account = named("v1", "ServiceAccount", "ray")
    own = {f"{HEAD} serviceAccountName": "ray", "spec enableInTreeAutoscaling": True, "spec rayVersion": "2.55.0"}
    assert codes_of(changed(RAY_CLUSTER, own), account) == []
    tokens = {"spec authOptions": {"mode": "token", "enableK8sTokenAuth": True}}
    assert codes_of(changed(RAY_CLUSTER, own | tokens), account) == ["missing-rights"]


@pytest.mark.parametrize(
    ("ray", "service", "port", "expected"),
    [
        (RAY_SERVICE, "train-serve-svc", 8000, []),
        (RAY_SERVICE, "train-serve-svc", 80, ["service-port"]),
        (RAY_SERVICE, "train-serv-svc", 8000, ["missing-object"]),
        (RAY_CLUSTER, "train-head-svc", 8265, []),
        (RAY_CLUSTER, "train-serve-svc", 8000, ["missing-object"]),
        (RAY_CLUSTER, "train-docs", 80, []),
    ],
)
def test_an_ingress_names_a_service_that_kuberay_makes(ray, service, port, expected):
    spec = {"defaultBackend": {"service": {"name": service, "port": {"number": port}}}}
    assert codes_of(ray, named("networking.k8s.io/v1", "Ingress", "web", spec=spec)) == expected
