"""Each row changes a sound manifest, and gives all that `lint` then says under one version of KubeRay."""

import pytest

import kubeply
from support.workloads import (
    DELETE,
    GPU,
    RAY_CLUSTER,
    RAY_JOB,
    RAY_SERVICE,
    changed,
    container,
    diagnostics,
    ray_group,
    said,
    template,
)

HEAD = "spec headGroupSpec"
GROUP = "spec workerGroupSpecs 0"
HEAD_MAIN = f"{HEAD} template spec containers 0"
MAIN = f"{GROUP} template spec containers 0"
PARAMS = f"{GROUP} rayStartParams"
JOB_HEAD = "spec rayClusterSpec headGroupSpec"
SUBMITTER = {"spec submitterPodTemplate": template("submitter", restartPolicy="Never")}
SUBMITTER_MAIN = "spec submitterPodTemplate spec containers 0"
SHUTDOWN = "spec shutdownAfterJobFinishes"
SELECTED = {"spec rayClusterSpec": DELETE, "spec clusterSelector": {"ray.io/cluster": "big"}}
AUTOSCALED = {"spec enableInTreeAutoscaling": True}
OVERWRITE = {f"{GROUP} template metadata annotations ray.io/overwrite-container-cmd": "true"}
WRAPPED = {
    f"{MAIN} command": ["op", "run", "--", "/bin/bash", "-c", "--"],
    f"{MAIN} args": ['ulimit -n 65536; eval "exec $KUBERAY_GEN_RAY_START_CMD"'],
    f"{PARAMS} resources": """'{"a": 1}'""",
}
UNCOUNTED = {f"{GROUP} replicas": 0, f"{GROUP} minReplicas": 0}
SUBMIT = 'ray job submit --submission-id "$RAY_JOB_SUBMISSION_ID" '
REFUSED = "error ray-invalid-spec"


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def ports(**numbers):
    return [{"name": name, "containerPort": number} for name, number in numbers.items()]


def rule(policy, seconds):
    return {"policy": policy, "condition": {"jobStatus": "FAILED", "ttlSeconds": seconds}}


def rules(*items):
    return {SHUTDOWN: DELETE, "spec deletionStrategy deletionRules": list(items)}


@pytest.mark.parametrize("version", ["1.0.0", "1.1.1", "1.2.2", "1.3.2", "1.4.2", "1.5.2", "1.6.2", "1.7.0"])
@pytest.mark.parametrize("base", [RAY_CLUSTER, RAY_JOB, RAY_SERVICE], ids=lambda base: base["kind"])
def test_sound_manifests_draw_nothing(base, version):
    assert said(base, {}, {"kuberay": version}) == ""


CLUSTER_ROWS = [
    # Commands
    ({f"{MAIN} command": ["op", "run", "--"]}, "1.4", "error ray-start-command command"),
    ({f"{MAIN} command": ["bash", "-c", "pip install x"]}, "1.4", "error ray-start-command command"),
    ({f"{MAIN} args": ["sleep infinity"]}, "1.4", "error ray-start-command args"),
    ({f"{MAIN} command": ["ray", "start", "--block"]}, "1.4", "error ray-start-command command"),
    ({f"{MAIN} command": ["nsys", "profile"]}, "1.4", "error ray-start-command command"),
    ({f"{MAIN} command": ["/opt/prepare.sh"]}, "1.4", "warning ray-start-command command"),
    ({f"{MAIN} args": ["pip install x"]}, "1.4", ""),
    ({f"{MAIN} command": ["bash", "-c", "ray start --address a:1 --block"]}, "1.4", ""),
    ({f"{MAIN} command": ["bash", "-c", "ray start --address a:1"]}, "1.4", "error ray-start-command command"),
    ({f"{MAIN} args": ["ray start --block"], f"{PARAMS} num-cpus": "1"}, "1.4", "warning ray-start-command args"),
    (OVERWRITE | WRAPPED, "1.1", ""),
    (OVERWRITE | WRAPPED, "1.0", "error ray-start-command command"),
    (WRAPPED, "1.4", "error ray-start-command command"),
    (OVERWRITE, "1.4", "error ray-start-command ray.io/overwrite-container-cmd"),
    (OVERWRITE | WRAPPED | {f"{MAIN} args": ["$KUBERAY_GEN_RAY_START_CMD"]}, "1.4", "error ray-start-command args"),
    # Containers
    ({MAIN: container("logs"), f"{MAIN[:-1]}1": container("ray-worker")}, "1.4", "error container-order -"),
    ({MAIN: container("logs"), f"{MAIN[:-1]}1": container("a", image="ray:2")}, "1.4", "warning container-order -"),
    ({f"{MAIN[:-1]}1": container("logs")}, "1.4", ""),
    ({f"{HEAD_MAIN[:-1]}1": container("autoscaler")} | AUTOSCALED, "1.4", "error ray-container-name name"),
    ({f"{HEAD_MAIN[:-1]}1": container("autoscaler")}, "1.4", ""),
    ({f"{MAIN} resources": {"requests": {"cpu": "1"}, "limits": {"memory": "1Gi"}}}, "1.3", ""),
    (
        {f"{MAIN} resources": {"requests": {"cpu": "1"}, "limits": {"memory": "1Gi"}}},
        "1.2",
        "warning ray-capacity limits",
    ),
    ({f"{MAIN} resources limits memory": DELETE}, "1.4", "warning ray-capacity limits"),
    ({f"{MAIN} resources limits nvidia.com/mig-1g.5gb": "1"}, "1.3", "warning ray-capacity nvidia.com/mig-1g.5gb"),
    ({f"{MAIN} resources limits nvidia.com/mig-1g.5gb": "1"}, "1.4", ""),
    ({f"{MAIN} resources limits gpu.intel.com/i915": "1", f"{PARAMS} num-gpus": "1"}, "1.4", ""),
    (
        {f"{MAIN} image": "rayproject/ray:2.9.0", f"{HEAD_MAIN} image": "rayproject/ray:2.46.0"},
        "1.4",
        "error ray-version-mismatch image",
    ),
    ({f"{MAIN} image": "rayproject/ray:2.9.0-gpu", f"{HEAD_MAIN} image": "rayproject/ray:2.9.0"}, "1.4", ""),
    ({f"{GROUP} template metadata labels ray.io/group": "other"}, "1.4", "warning ray-ignored-field ray.io/group"),
    (
        {f"{GROUP} template metadata labels volcano.sh/queue-name": "q"},
        "1.4",
        "warning ray-gang-scheduling volcano.sh/queue-name",
    ),
    (
        {"metadata labels volcano.sh/queue-name": "q", f"{GROUP} template spec schedulerName": "other"},
        "1.4",
        "warning ray-gang-scheduling schedulerName",
    ),
    ({f"{MAIN} resources limits cpu": DELETE} | AUTOSCALED, "1.4", "warning ray-capacity limits"),
    ({f"{MAIN} resources requests memory": "1Gi"}, "1.2", "warning ray-object-store memory"),
    ({f"{MAIN} resources requests memory": "4Gi"}, "1.2", ""),
    ({f"{MAIN} resources requests memory": "1Gi"}, "1.3", ""),
    ({f"{HEAD} rayStartParams num-cpus": "0", GROUP: DELETE}, "1.4", "warning ray-unschedulable num-cpus"),
    # Parameters
    ({f"{PARAMS} resources": '{"a": 1}'}, "1.4", "error ray-start-params resources"),
    ({f"{PARAMS} resources": '{"a":1}'}, "1.4", "error ray-start-params resources"),
    ({f"{PARAMS} resources": "'{a: 1}'"}, "1.4", "error ray-start-params resources"),
    ({f"{PARAMS} resources": """'{"GPU": 1}'"""}, "1.4", "error ray-start-params resources"),
    ({f"{PARAMS} resources": r'"{\"a\": 1}"'}, "1.4", ""),
    ({f"{PARAMS} resources": r'"{\"a\": 1}"', f"{MAIN} resources limits": GPU}, "1.2", ""),
    (
        {f"{PARAMS} resources": r'"{\"a\": 1}"', f"{MAIN} resources limits": GPU},
        "1.3",
        "error ray-start-params resources",
    ),
    ({f"{PARAMS} redis-password": "a;b"}, "1.4", "error ray-start-params redis-password"),
    ({f"{PARAMS} redis-password": "a#b", f"{PARAMS} num-cpus": "$CPUS"}, "1.4", ""),
    ({f"{PARAMS} temp-dir": "/a b"}, "1.4", "error ray-start-params temp-dir"),
    ({f"{PARAMS} block": "false"}, "1.4", "warning ray-ignored-field block"),
    ({f"{PARAMS} num_cpus": "1"}, "1.4", "error ray-start-params num_cpus"),
    ({f"{PARAMS} num-cpu": "1"}, "1.4", "warning ray-start-params num-cpu"),
    ({f"{PARAMS} a-future-flag": "1"}, "1.4", ""),
    ({f"{PARAMS} num-cpus": "500m"}, "1.4", "error ray-start-params num-cpus"),
    ({f"{PARAMS} object-store-memory": "2Gi"}, "1.4", "error ray-start-params object-store-memory"),
    ({f"{PARAMS} object-store-memory": "2000"}, "1.4", "error ray-start-params object-store-memory"),
    ({f"{PARAMS} object-store-memory": "9000000000"}, "1.4", "error ray-start-params object-store-memory"),
    ({f"{PARAMS} object-store-memory": "2000000000"}, "1.4", ""),
    ({f"{PARAMS} port": "6379"}, "1.4", "error ray-start-params port"),
    ({f"{PARAMS} node-manager-port": "12345"}, "1.4", "error ray-start-params node-manager-port"),
    ({f"{PARAMS} node-manager-port": "8080"}, "1.4", "error ray-start-params node-manager-port"),
    ({f"{PARAMS} node-manager-port": "9998"}, "1.4", ""),
    ({f"{PARAMS} dashboard-agent-listen-port": "9000"}, "1.5", "warning ray-dashboard dashboard-agent-listen-port"),
    ({f"{PARAMS} dashboard-agent-listen-port": "9000"}, "1.6", ""),
    # Ports
    ({f"{HEAD_MAIN} ports": ports(http=9090)}, "1.4", "warning ray-head-ports ports"),
    ({f"{HEAD_MAIN} ports": ports(dashboard=8265)}, "1.2", ""),
    ({f"{HEAD_MAIN} ports": ports(dashboard=8265)}, "1.1", "error ray-head-ports ports"),
    ({f"{HEAD} rayStartParams port": "6380", f"{HEAD} serviceType": "NodePort"}, "1.4", "error ray-head-ports port"),
    ({f"{HEAD_MAIN} ports": ports(dashboard=8265, http=8080)}, "1.4", "warning ray-head-ports -"),
    ({f"{HEAD_MAIN} ports": ports(dashboard=8265, metrics=8080)}, "1.4", ""),
    # Counts
    (
        {f"{HEAD} template spec automountServiceAccountToken": False} | AUTOSCALED,
        "1.4",
        "warning ray-never-scales automountServiceAccountToken",
    ),
    (
        {f"{HEAD_MAIN} env": env(RAY_enable_autoscaler_v2="1"), f"{GROUP} template spec restartPolicy": "Always"}
        | AUTOSCALED,
        "1.3",
        "warning ray-never-scales restartPolicy",
    ),
    (UNCOUNTED, "1.4", "error ray-never-scales maxReplicas"),
    (UNCOUNTED | AUTOSCALED, "1.4", ""),
    (UNCOUNTED | {"spec workerGroupSpecs 1": ray_group("more")}, "1.4", "warning ray-never-scales maxReplicas"),
    ({f"{GROUP} maxReplicas": 8}, "1.4", ""),
    ({f"{GROUP} maxReplicas": 8, f"{GROUP} replicas": DELETE}, "1.4", "warning ray-never-scales maxReplicas"),
    ({"spec autoscalerOptions idleTimeoutSeconds": 60}, "1.4", "warning ray-never-scales autoscalerOptions"),
    ({f"{GROUP} minReplicas": 3}, "1.0", "error ray-replicas minReplicas"),
    ({f"{GROUP} replicas": 3}, "1.4", "error ray-replicas replicas"),
    ({f"{GROUP} replicas": 1}, "1.4", "warning ray-replicas replicas"),
    ({f"{GROUP} minReplicas": -1}, "1.4", "error ray-replicas minReplicas"),
    ({f"{GROUP} numOfHosts": 0}, "1.4", "error ray-replicas numOfHosts"),
    ({"spec workerGroupSpecs 1": ray_group("cpu")}, "1.4", "error ray-group-name groupName"),
    ({f"{GROUP} groupName": "small_worker"}, "1.4", "error ray-group-name groupName"),
    ({f"{GROUP} groupName": "smallWorker"}, "1.4", ""),
    # The reconciler's rules
    ({"metadata name": "a" * 53}, "1.4", ""),
    ({"metadata name": "a" * 54}, "1.4", "error workload-name name"),
    ({"metadata name": "a" * 54}, "1.3", ""),
    ({"metadata name": "7b"}, "1.4", "error workload-name name"),
    ({f"{GROUP} idleTimeoutSeconds": 5} | AUTOSCALED, "1.5", "warning ray-never-scales idleTimeoutSeconds"),
    ({f"{GROUP} idleTimeoutSeconds": 5} | AUTOSCALED, "1.6", f"{REFUSED} idleTimeoutSeconds"),
    ({f"{GROUP} idleTimeoutSeconds": 5, "spec autoscalerOptions version": "v2"} | AUTOSCALED, "1.6", ""),
    (
        {f"{GROUP} template spec restartPolicy": "Always", "spec autoscalerOptions version": "v2"} | AUTOSCALED,
        "1.4",
        f"{REFUSED} restartPolicy",
    ),
    ({f"{HEAD_MAIN} env": env(RAY_enable_autoscaler_v2="1")}, "1.4", ""),
    ({f"{HEAD_MAIN} env": env(RAY_enable_autoscaler_v2="1")}, "1.5", f"{REFUSED} -"),
    ({f"{GROUP} suspend": True}, "1.5", "warning ray-feature-gate suspend"),
    ({f"{GROUP} suspend": True}, "1.6", ""),
    ({f"{GROUP} suspend": True} | AUTOSCALED, "1.6", f"{REFUSED} suspend"),
    ({f"{GROUP} priority": 1, "spec rayVersion": "2.56.0"}, "1.7", f"{REFUSED} priority"),
    ({f"{HEAD_MAIN} env": env(RAY_REDIS_ADDRESS="r:1")}, "1.2", ""),
    ({f"{HEAD_MAIN} env": env(RAY_REDIS_ADDRESS="r:1")}, "1.3", f"{REFUSED} -"),
    ({f"{HEAD_MAIN} env": env(RAY_REDIS_ADDRESS="r:1"), "metadata annotations ray.io/ft-enabled": "true"}, "1.3", ""),
    (
        {"spec gcsFaultToleranceOptions redisAddress": "r:1", f"{HEAD} rayStartParams redis-password": "x"},
        "1.3",
        f"{REFUSED} redis-password",
    ),
    ({f"{HEAD} rayStartParams redis-username": "x"}, "1.3", f"{REFUSED} redis-username"),
    ({f"{PARAMS} labels": "a=b"}, "1.4", ""),
    ({f"{PARAMS} labels": "a=b"}, "1.5", f"{REFUSED} labels"),
    ({f"{GROUP} labels zone": "a b"}, "1.5", f"{REFUSED} zone"),
    ({f"{GROUP} resources CPU": "1", f"{PARAMS} num-cpus": "1"}, "1.5", f"{REFUSED} num-cpus"),
    ({"spec authOptions mode": "token"}, "1.5.2", f"{REFUSED} mode"),
    ({"spec authOptions mode": "token", "spec rayVersion": "2.52.0"}, "1.5.2", ""),
    (
        {"spec authOptions": {"mode": "token", "enableK8sTokenAuth": True}, "spec rayVersion": "2.52.0"},
        "1.6",
        f"{REFUSED} enableK8sTokenAuth",
    ),
    ({"spec networkPolicy mode": "DenyAll"}, "1.7", "warning ray-feature-gate networkPolicy"),
    ({"spec managedBy": "example.com/me"}, "1.4", "error invalid-value managedBy"),
]

JOB_ROWS = [
    # The submitter
    (SUBMITTER, "1.4", ""),
    (SUBMITTER | {f"{SUBMITTER_MAIN} command": ["op", "run", "--"]}, "1.4", "error ray-submitter-command command"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} command": ["sh", "-c", SUBMIT]}, "1.1", ""),
    (SUBMITTER | {f"{SUBMITTER_MAIN} command": ["sh", "-c", SUBMIT]}, "1.0", "error ray-submitter-command command"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} command": ["sh", "-c", SUBMIT + "--no-wait"]}, "1.4", ""),
    (
        SUBMITTER | {f"{SUBMITTER_MAIN} command": ["sh", "-c", SUBMIT + "--no-wait"]},
        "1.5",
        "error ray-submitter-command command",
    ),
    (SUBMITTER | {f"{SUBMITTER_MAIN} args": ["-v"]}, "1.2", "error ray-submitter-command args"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} args": ["-v"]}, "1.3", "warning ray-submitter-command args"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} resources limits": GPU}, "1.4", "error ray-submitter-accelerator nvidia.com/gpu"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} resources limits nvidia.com/gpu": "0"}, "1.4", ""),
    ({"spec submitterPodTemplate": template("submitter")}, "1.4", "error ray-submitter-restart spec"),
    (
        {f"{JOB_HEAD} template spec imagePullSecrets": [{"name": "registry"}]},
        "1.4",
        "warning ray-default-submitter imagePullSecrets",
    ),
    ({f"{JOB_HEAD} template spec imagePullSecrets": [{"name": "a"}], "spec submissionMode": "HTTPMode"}, "1.4", ""),
    # The entrypoint
    *(
        ({"spec entrypoint": text}, "1.3", "error ray-entrypoint entrypoint")
        for text in ("cd /a && python a.py", "a; b", "a | b", "a > log", "a # why", "a\nb", "a 'b", "")
    ),
    *(
        ({"spec entrypoint": text}, "1.3", "")
        for text in ("bash -c 'cd /a && b $C'", 'python -c "a; b(1)"', "a \\\n b\n", "a b#c", r"a \; \$B")
    ),
    ({"spec entrypoint": "a && b"}, "1.2", ""),
    ({"spec entrypoint": "a && b", "spec submissionMode": "HTTPMode"}, "1.4", ""),
    ({"spec entrypoint": 'a "$HOME"'}, "1.4", "warning ray-submitter-expansion entrypoint"),
    ({"spec entrypoint": "a $(b $(c))"}, "1.4", "warning ray-submitter-expansion entrypoint"),
    ({"spec entrypoint": DELETE}, "1.4", "error ray-entrypoint spec"),
    ({"spec entrypoint": DELETE, "spec submissionMode": "InteractiveMode"}, "1.4", ""),
    ({"spec entrypointResources": "a=1"}, "1.4", "error ray-entrypoint entrypointResources"),
    ({"spec entrypointNumGpus": 1}, "1.4", "warning ray-unschedulable entrypointNumGpus"),
    ({"spec entrypointNumGpus": 1, f"{JOB_HEAD} rayStartParams num-gpus": "1"}, "1.4", ""),
    *(
        ({"spec runtimeEnvYAML": text}, "1.4", "error ray-runtime-env runtimeEnvYAML")
        for text in (
            "pip: [unclosed",
            "- pip",
            "env_vars: {SEED: 7}",
            "env_vars: [{name: A}]",
            "envVars: {A: b}",
            "{pip: [a], conda: b}",
            "working_dir: s3://bucket/folder",
        )
    ),
    ({"spec runtimeEnvYAML": "{env_vars: {SEED: '7'}, working_dir: /app, a_plugin: 1}"}, "1.4", ""),
    ({"spec runtimeEnvYAML": "env_vars: {PATH: '/a:${PATH}'}"}, "1.2", ""),
    (
        {"spec runtimeEnvYAML": "env_vars: {PATH: '/a:${PATH}'}"},
        "1.3",
        "warning ray-submitter-expansion runtimeEnvYAML",
    ),
    ({"spec metadata owner": "me"}, "1.6", f"{REFUSED} metadata"),
    ({"spec metadata owner": "me"}, "1.7", ""),
    ({"spec metadata owner": "me", "spec rayClusterSpec rayVersion": "2.46.0"}, "1.6", ""),
    # Modes and clusters
    ({"spec submissionMode": "HttpMode"}, "1.4", "error invalid-value submissionMode"),
    ({"spec submissionMode": "SidecarMode"}, "1.4", f"{REFUSED} submissionMode"),
    ({"spec submissionMode": "SidecarMode"}, "1.5", ""),
    ({"spec submissionMode": "SidecarMode"} | SUBMITTER, "1.5", f"{REFUSED} submitterPodTemplate"),
    ({"spec submissionMode": "HTTPMode"} | SUBMITTER, "1.4", "warning ray-ignored-field submitterPodTemplate"),
    (
        {"spec submissionMode": "InteractiveMode", "spec entrypoint": DELETE, "spec backoffLimit": 1},
        "1.4",
        f"{REFUSED} backoffLimit",
    ),
    ({"spec rayClusterSpec": DELETE}, "1.4", f"{REFUSED} spec"),
    (SELECTED, "1.4", ""),
    (SELECTED | {"spec clusterSelector": {"app": "big"}}, "1.4", f"{REFUSED} clusterSelector"),
    (SELECTED | {"spec suspend": True}, "1.4", f"{REFUSED} suspend"),
    (SELECTED | {"spec backoffLimit": 1}, "1.5", ""),
    (SELECTED | {"spec backoffLimit": 1}, "1.6", f"{REFUSED} backoffLimit"),
    ({"spec activeDeadlineSeconds": 0}, "1.4", f"{REFUSED} activeDeadlineSeconds"),
    ({"metadata name": "a" * 47}, "1.4", ""),
    ({"metadata name": "a" * 48}, "1.4", "error workload-name name"),
    ({"metadata name": "a" * 48}, "1.3", "warning workload-name name"),
    ({"metadata": {"generateName": "a" * 42 + "-"}}, "1.4", "error workload-name generateName"),
    ({f"{JOB_HEAD} template spec containers 0 ports": ports(http=9090)}, "1.4", "error ray-head-ports ports"),
    ({f"{JOB_HEAD} rayStartParams dashboard-port": "9000"}, "1.6", "error ray-head-ports dashboard-port"),
    ({f"{JOB_HEAD} rayStartParams dashboard-host": "127.0.0.1"}, "1.4", "error ray-dashboard dashboard-host"),
    ({f"{JOB_HEAD} rayStartParams include-dashboard": "false"}, "1.4", "error ray-dashboard include-dashboard"),
    # Clean-up
    ({SHUTDOWN: DELETE}, "1.4", "warning ray-no-shutdown spec"),
    ({SHUTDOWN: False, "spec ttlSecondsAfterFinished": 60}, "1.0", "error ray-ttl ttlSecondsAfterFinished"),
    ({"spec ttlSecondsAfterFinished": 60}, "1.4", ""),
    ({"spec ttlSecondsAfterFinished": -1}, "1.4", "error ray-ttl ttlSecondsAfterFinished"),
    (SELECTED | {"spec ttlSecondsAfterFinished": 60}, "1.4", "warning ray-ttl ttlSecondsAfterFinished"),
    ({SHUTDOWN: DELETE, "spec suspend": True}, "1.1", f"{REFUSED} suspend"),
    ({SHUTDOWN: DELETE, "spec deletionPolicy": "DeleteCluster"}, "1.4", "warning ray-feature-gate deletionPolicy"),
    (rules(rule("DeleteWorkers", 0), rule("DeleteCluster", 9)), "1.5", "warning ray-feature-gate deletionStrategy"),
    (rules(rule("DeleteWorkers", 0), rule("DeleteCluster", 9)), "1.6", ""),
    (rules(rule("DeleteWorkers", 9), rule("DeleteCluster", 0)), "1.6", f"{REFUSED} ttlSeconds"),
    (rules(rule("DeleteSelf", 0), rule("DeleteSelf", 9)), "1.6", f"{REFUSED} -"),
    (rules(rule("DeleteSelf", 0)) | {SHUTDOWN: True}, "1.6", f"{REFUSED} shutdownAfterJobFinishes"),
    (rules(rule("DeleteCluster", 0)) | SELECTED, "1.6", f"{REFUSED} policy"),
    (
        rules(rule("DeleteWorkers", 0)) | {"spec rayClusterSpec enableInTreeAutoscaling": True},
        "1.6",
        f"{REFUSED} policy",
    ),
    ({"spec deletionStrategy onSuccess policy": "DeleteSelf"}, "1.6", f"{REFUSED} deletionStrategy"),
]

SERVICE_HEAD = "spec rayClusterConfig headGroupSpec"
SERVICE_ROWS = [
    *(
        ({"spec serveConfigV2": text}, "1.4", "error ray-serve-config serveConfigV2")
        for text in (
            "applications: [",
            "import_path: a.app",
            "applications: [{name: a}]",
            "applications: [{importPath: a.app}]",
            "applications: [{import_path: app}]",
            "applications: [{import_path: a.app, route_prefix: a}]",
            "applications: [{import_path: a.b, route_prefix: /a}, {import_path: a.c, route_prefix: /b}]",
            "applications: [{import_path: a.app, deployments: [{name: d, numReplicas: 2}]}]",
            "applications: [{import_path: a.b, deployments: [{name: d, num_replicas: 2, autoscaling_config: {a: 1}}]}]",
        )
    ),
    (
        {"spec serveConfigV2": "applications: [{import_path: a.b, runtime_env: {working_dir: .}}]"},
        "1.4",
        "error ray-runtime-env serveConfigV2",
    ),
    (
        {"spec serveConfigV2": "{http_options: {port: 9000}, applications: [{import_path: 'a:b'}]}"},
        "1.4",
        "warning ray-serve-config serveConfigV2",
    ),
    ({f"{SERVICE_HEAD} template spec containers 0 ports": ports(dashboard=8265)}, "1.4", "error ray-head-ports ports"),
    ({f"{SERVICE_HEAD} template spec containers 0 ports": ports(dashboard=8265, serve=8000)}, "1.4", ""),
    ({f"{SERVICE_HEAD} headService metadata name": "head"}, "1.2", ""),
    ({f"{SERVICE_HEAD} headService metadata name": "head"}, "1.3", f"{REFUSED} name"),
    ({"spec upgradeStrategy type": "Rolling"}, "1.4", "error invalid-value type"),
    ({"spec rayClusterDeletionDelaySeconds": 5, "metadata annotations ray.io/initializing-timeout": "1h5m"}, "1.5", ""),
    ({"metadata annotations ray.io/initializing-timeout": "soon"}, "1.5", f"{REFUSED} ray.io/initializing-timeout"),
    (
        {"spec upgradeStrategy type": "NewClusterWithIncrementalUpgrade"},
        "1.5",
        f"{REFUSED} upgradeStrategy, {REFUSED} type",
    ),
]


@pytest.mark.parametrize(("changes", "version", "expected"), CLUSTER_ROWS)
def test_ray_cluster(changes, version, expected):
    assert said(RAY_CLUSTER, changes, {"kuberay": version}) == expected


@pytest.mark.parametrize(("changes", "version", "expected"), JOB_ROWS)
def test_ray_job(changes, version, expected):
    assert said(RAY_JOB, changes, {"kuberay": version}) == expected


@pytest.mark.parametrize(("changes", "version", "expected"), SERVICE_ROWS)
def test_ray_service(changes, version, expected):
    assert said(RAY_SERVICE, changes, {"kuberay": version}) == expected


def test_a_prefix_in_the_submitter_is_offered_as_a_wrapper():
    job = changed(RAY_JOB, SUBMITTER | {f"{SUBMITTER_MAIN} command": ["/op/bin/op", "run", "--"]})
    (found,) = diagnostics(job, {})
    assert found.help == "remove it, and put `wrapper: [/op/bin/op, run, --]` in a Profile"


def test_a_fault_inside_a_block_of_yaml_is_at_its_own_line():
    text = """\
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: a}
spec:
  entrypoint: python a.py
  clusterSelector: {ray.io/cluster: big}
  runtimeEnvYAML: |
    env_vars:
      NAME: a
      SEED: 7
"""
    (found,) = kubeply.lint(text)
    assert (found.code, found.line, found.column, found.help) == ("ray-runtime-env", 10, 7, 'write `"7"`')
