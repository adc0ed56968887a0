"""Each row changes a sound manifest, and gives all that `lint` then says under one version of KubeRay."""

import pytest

from support.workloads import (
    DELETE,
    GPU,
    RAY_CLUSTER,
    RAY_JOB,
    RAY_SERVICE,
    compiled_codes,
    container,
    ports,
    ray_group,
    said,
)

HEAD = "spec headGroupSpec"
GROUP = "spec workerGroupSpecs 0"
HEAD_MAIN = f"{HEAD} template spec containers 0"
MAIN = f"{GROUP} template spec containers 0"
PARAMS = f"{GROUP} rayStartParams"
AUTOSCALED = {"spec enableInTreeAutoscaling": True}
OVERWRITE = {f"{GROUP} template metadata annotations ray.io/overwrite-container-cmd": "true"}
WRAPPED = {
    f"{MAIN} command": ["op", "run", "--", "/bin/bash", "-c", "--"],
    f"{MAIN} args": ['ulimit -n 65536; eval "exec $KUBERAY_GEN_RAY_START_CMD"'],
    f"{PARAMS} resources": """'{"a": 1}'""",
}
UNCOUNTED = {f"{GROUP} replicas": 0, f"{GROUP} minReplicas": 0}
REFUSED = "error ray-invalid-spec"


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.mark.parametrize("version", ["1.0.0", "1.1.1", "1.2.2", "1.3.2", "1.4.2", "1.5.2", "1.6.2", "1.7.0"])
@pytest.mark.parametrize("base", [RAY_CLUSTER, RAY_JOB, RAY_SERVICE], ids=lambda base: base["kind"])
def test_sound_manifests_draw_nothing(base, version):
    assert said(base, {}, {"kuberay": version}) == ""


CLUSTER_ROWS = [
    ({f"{HEAD} serviceType": "NodePort"}, "1.4", ""),
    ({f"{HEAD} serviceType": "Nodeport"}, "1.4", "error invalid-value serviceType"),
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
    ({f"{HEAD_MAIN} ports": ports(dashboard=8265, http=8080)}, "1.4", "error duplicate-item -"),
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

SERVICE_HEAD = "spec rayClusterConfig headGroupSpec"
SERVICE_ROWS = [
    ({"spec serviceUnhealthySecondThreshold": 900}, "1.0", ""),
    ({"spec serviceUnhealthySecondThreshold": 900}, "1.1", "warning ray-ignored-field serviceUnhealthySecondThreshold"),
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
        f"{REFUSED} upgradeStrategy, warning ray-feature-gate type, {REFUSED} type",
    ),
]


@pytest.mark.parametrize(("changes", "version", "expected"), CLUSTER_ROWS)
def test_ray_cluster(changes, version, expected):
    assert said(RAY_CLUSTER, changes, {"kuberay": version}) == expected


@pytest.mark.parametrize(("changes", "version", "expected"), SERVICE_ROWS)
def test_ray_service(changes, version, expected):
    assert said(RAY_SERVICE, changes, {"kuberay": version}) == expected


@pytest.mark.parametrize(
    ("worker", "expected"),
    [
        ({"replicas": 1, "maxReplicas": 8}, ["ray-never-scales"]),
        ({"replicas": 1, "wrapper": ["op", "run", "--"], "rayStartParams": {"resources": {"a b": 1}}}, []),
    ],
)
def test_compiled_workers(tmp_path, worker, expected):
    size = {"image": "app:1", "resources": {"limits": {"cpu": 2, "memory": "8Gi"}}}
    task = {"type": "RayCluster", "container": size, "roles": {"worker": worker}}
    assert compiled_codes(tmp_path, {"operators": {"kuberay": "1.4.2"}}, task) == expected
