"""The pods, Services and Jobs that operators make are judged as Kubernetes' own, at the user's line."""

import pytest

from support.flat import OPERATORS, SCHEDULED, SERVICE, SPARK, linted, rendered
from support.workloads import (
    DELETE,
    MPI_JOB,
    PYTORCH_JOB,
    TF_JOB,
    changed,
    container,
    diagnostics,
    manifest,
    ports,
    said,
    template,
)

MASTER = "spec pytorchReplicaSpecs Master template spec"
TF_WORKER = "spec tfReplicaSpecs Worker template spec"

KUBEFLOW_ROWS = [
    (PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(comm=23456)}, "error duplicate-item -"),
    (PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(**{"pytorchjob-port": 23456})}, ""),
    (PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(**{"pytorchjob-port": 29500, "comm": 23456})}, ""),
    (PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(metrics=2222)}, ""),
    (TF_JOB, {f"{TF_WORKER} containers 0 ports": ports(ssh=2222)}, "error duplicate-item -"),
    # A Service has only TCP ports, whatever the container says.
    (
        TF_JOB,
        {f"{TF_WORKER} containers 0 ports": [*ports(a=53), {"name": "b", "containerPort": 53, "protocol": "UDP"}]},
        "warning duplicate-item containerPort",
    ),
    # What is wrong as it was written is said once.
    (TF_JOB, {f"{TF_WORKER} containers 0 ports": ports(a=70000)}, "error invalid-value containerPort"),
]


@pytest.mark.parametrize(("base", "changes", "expected"), KUBEFLOW_ROWS)
def test_kubeflow(base, changes, expected):
    assert said(base, changes, {"training-operator": "1.9"}) == expected


def test_the_diagnostic_names_the_users_field_and_the_object_that_is_refused():
    job = changed(PYTORCH_JOB, {f"{MASTER} containers 0 ports": ports(comm=23456)})
    (found,) = diagnostics(job, {"training-operator": "1.9"})
    assert "Master.template.spec.containers[0].ports[0]" in found.field
    assert "`pytorchjob-port`, in the Service" in found.notes[0]


LAUNCHER, MPI_WORKER = (f"spec mpiReplicaSpecs {role} template spec" for role in ("Launcher", "Worker"))
WORKER = "spec pytorchReplicaSpecs Worker template spec"
V1 = {"apiVersion": "kubeflow.org/v1"}


def mounting(pod, path, name="own"):
    mounts = [{"name": name, "mountPath": path}]
    return {f"{pod} volumes": [{"name": name, "emptyDir": {}}], f"{pod} containers 0 volumeMounts": mounts}


ADDED_ROWS = [
    (MPI_JOB, mounting(MPI_WORKER, "/root/.ssh"), "error duplicate-item mountPath"),
    (MPI_JOB, mounting(MPI_WORKER, "/root/.ssh") | {"spec sshAuthMountPath": "/home/a/.ssh"}, ""),
    (MPI_JOB, mounting(MPI_WORKER, "/root/.ssh") | V1, ""),
    (MPI_JOB, mounting(LAUNCHER, "/etc/mpi"), "error duplicate-item mountPath"),
    (MPI_JOB, mounting(MPI_WORKER, "/etc/mpi"), ""),
    (MPI_JOB, mounting(MPI_WORKER, "/etc/mpi") | V1, "error duplicate-item mountPath"),
    (MPI_JOB, mounting(LAUNCHER, "/keys", "ssh-auth"), "error duplicate-item name"),
    (MPI_JOB, mounting(MPI_WORKER, "/keys", "ssh-auth") | {f"{MPI_WORKER} volumes": []}, ""),
    (
        MPI_JOB,
        mounting(MPI_WORKER, "/a", "mpi-job-config") | {f"{MPI_WORKER} volumes": []},
        "error missing-volume name",
    ),
    (PYTORCH_JOB, mounting(WORKER, "/a", "ssh-auth") | {f"{WORKER} volumes": []}, "error missing-volume name"),
    (PYTORCH_JOB, {f"{WORKER} initContainers": [container("init-pytorch")]}, "error duplicate-item name"),
    (PYTORCH_JOB, {f"{MASTER} initContainers": [container("init-pytorch")]}, ""),
]

JOB_SET = manifest(
    "jobset.x-k8s.io/v1alpha2",
    "JobSet",
    {"replicatedJobs": [{"name": "a", "template": {"spec": {"template": template("a")}}}]},
)
LWS = manifest(
    "leaderworkerset.x-k8s.io/v1",
    "LeaderWorkerSet",
    {"leaderWorkerTemplate": {"size": 2, "workerTemplate": template("a")}},
)
VOLCANO = manifest(
    "batch.volcano.sh/v1alpha1",
    "Job",
    {
        "tasks": [
            {"name": name, "replicas": 1, "template": template("a", restartPolicy="Never")}
            for name in ("master", "worker")
        ]
    },
)
GROUP, TASK = "spec leaderWorkerTemplate", "spec tasks 1 template spec"
STORAGE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
EXCLUSIVE = "metadata annotations alpha.jobset.sigs.k8s.io/exclusive-topology"
ON_HOST = {f"{TASK} hostNetwork": True, f"{TASK} containers 1": container("logs"), "spec minSuccess": 1}


def claims(name="data", **spec):
    return {f"{GROUP} volumeClaimTemplates": [{"metadata": {"name": name}, "spec": STORAGE | spec}]}


ADDED_ROWS += [
    (JOB_SET, {"spec replicatedJobs 0 template": {}}, "error missing-field template"),
    (JOB_SET, {"spec replicatedJobs 0 template spec template": {}}, "error missing-field template"),
    (JOB_SET, {EXCLUSIVE: "example.com/rack"}, ""),
    (JOB_SET, {EXCLUSIVE: "rack: a"}, "error invalid-label alpha.jobset.sigs.k8s.io/exclusive-topology"),
    (LWS, {f"{GROUP} persistentVolumeClaimRetentionPolicy whenScaled": "Keep"}, "error invalid-value whenScaled"),
    (LWS, {f"{GROUP} persistentVolumeClaimRetentionPolicy whenScaled": "Delete"}, ""),
    (LWS, claims(), ""),
    (LWS, claims("a.b"), "error invalid-name name"),
    (LWS, claims() | {f"{GROUP} volumeClaimTemplates 0 spec accessModes": DELETE}, "error missing-field spec"),
    (LWS, claims(dataSource={"kind": "PersistentVolumeClaim", "name": "a"}), "warning lws-ignored dataSource"),
    (VOLCANO, {"spec plugins mpi": []} | mounting(TASK, "/root/.ssh"), "error duplicate-item mountPath"),
    (VOLCANO, {"spec plugins ssh": ["--ssh-key-file-path=/home/a/.ssh"]} | mounting(TASK, "/root/.ssh"), ""),
    (VOLCANO, {"spec plugins tensorflow": []} | mounting(TASK, "/etc/volcano"), "error duplicate-item mountPath"),
    (VOLCANO, {"spec plugins env": []} | mounting(TASK, "/etc/volcano"), ""),
    (VOLCANO, {"spec plugins pytorch": []} | ON_HOST, "error duplicate-item pytorch"),
    (VOLCANO, {"spec plugins svc": []} | ON_HOST, ""),
    (VOLCANO, {"spec volumes": [{"mountPath": "/a", "volumeClaim": STORAGE}], "metadata name": "a" * 50}, ""),
    (
        VOLCANO,
        {"spec volumes": [{"mountPath": "/a", "volumeClaim": STORAGE}], "metadata name": "a" * 51},
        "error invalid-name name",
    ),
    *((base, {"spec": DELETE}, "error missing-field kind") for base in (PYTORCH_JOB, MPI_JOB, LWS)),
    (VOLCANO, {"spec": DELETE}, "error missing-field -"),
    (JOB_SET, {"spec": DELETE}, ""),
    (PYTORCH_JOB, {"spec pytorchReplicaSpecs Worker template": DELETE}, "error missing-field Worker"),
    (VOLCANO, {"spec tasks 0 template": {}}, "error missing-field template"),
    (LWS, {f"{GROUP} volumeClaimTemplates": [{"spec": STORAGE}]}, "error missing-field -"),
    (VOLCANO, {"spec plugins ray": []}, "error volcano-plugin ray"),
    (VOLCANO, {"spec plugins ray": ["--head=master", "--headContainer=a"]}, "warning volcano-plugin name"),
    (VOLCANO, {"spec plugins ray": ["--head=master", "--headContainer=a", "--workerContainer=a"]}, ""),
    (VOLCANO, {"spec plugins pytorch": [], "spec tasks 1 name": "node"}, "warning volcano-plugin name"),
    (VOLCANO, {"spec plugins pytorch": ["--worker=node"], "spec tasks 1 name": "node"}, ""),
]


@pytest.mark.parametrize(("base", "changes", "expected"), ADDED_ROWS)
def test_what_is_added_must_agree_with_what_was_written(base, changes, expected):
    assert said(base, changes, {}) == expected


MODEL, OWN = "spec predictor model", {"name": "kserve-container", "image": "a:1"}
EXPORTER = {"exposeDriverMetrics": True, "exposeExecutorMetrics": False, "prometheus": {"jmxExporterJar": "/a.jar"}}
VOLUMES = [{"name": "v", "emptyDir": {}}]
INGRESS = {"servicePort": 4040, "servicePortName": "ui", "ingressURLFormat": "a.example.com"}


def spark_ports(**numbers):
    return [port | {"protocol": "TCP"} for port in ports(**numbers)]


def model_mount(path):
    return {"spec predictor volumes": VOLUMES, f"{MODEL} volumeMounts": [{"name": "v", "mountPath": path}]}


FLAT_ROWS = [
    (SPARK, {"spec driver configMaps": [{"name": "log4j.properties", "path": "/a"}]}, "error invalid-name name"),
    (SPARK, {"spec driver configMaps": [{"name": "logging", "path": "/a"}]}, ""),
    (
        SPARK,
        {"spec executor secrets": [{"name": "a.b", "path": "/a", "secretType": "Generic"}]},
        "error invalid-name name",
    ),
    (SPARK, {"spec driver ports": spark_ports(**{"spark-ui": 4040})}, "error duplicate-item name"),
    (SPARK, {"spec executor ports": spark_ports(**{"spark-ui": 4040})}, ""),
    (SPARK, {"spec monitoring": EXPORTER, "metadata name": "a" * 49}, ""),
    (SPARK, {"spec monitoring": EXPORTER, "metadata name": "a" * 50}, "error invalid-name name"),
    (
        SPARK,
        {"spec monitoring": EXPORTER, "spec driver ports": spark_ports(**{"jmx-exporter": 8090})},
        "error duplicate-item name",
    ),
    (SPARK, {"spec sparkUIOptions": {"serviceType": "Nodeport"}}, "error invalid-value serviceType"),
    (SPARK, {"spec sparkUIOptions": {"serviceType": "NodePort", "servicePortName": "ui"}}, ""),
    (SPARK, {"spec driver serviceLabels": {"team": "a b"}}, "error invalid-label team"),
    (SPARK, {"spec driverIngressOptions": [INGRESS], "metadata name": "a" * 51}, ""),
    (SPARK, {"spec driverIngressOptions": [INGRESS], "metadata name": "a" * 52}, "error invalid-name name"),
    (SCHEDULED, {"spec template monitoring": EXPORTER, "metadata name": "a" * 41}, "error invalid-name name"),
    (
        SPARK,
        {
            "spec volumes": VOLUMES,
            "spec driver volumeMounts": [{"name": "v", "mountPath": "/v"}],
            "spec driver template spec volumes": VOLUMES,
        },
        "error duplicate-item name",
    ),
    (SERVICE, model_mount("/mnt/models"), "error duplicate-item mountPath"),
    (SERVICE, model_mount("/mnt/models") | {f"{MODEL} storageUri": DELETE}, ""),
    (SERVICE, model_mount("/mnt/cache"), ""),
    (SERVICE, {"spec predictor restartPolicy": "Never"}, "error restart-policy restartPolicy"),
    (SERVICE, {"spec predictor": {"containers": [OWN | {"ports": ports(http=8080, metrics=9090)}]}}, ""),
    (
        SERVICE,
        {"spec predictor": {"containers": [OWN | {"ports": ports(http=8080, admin=80)}]}},
        "error duplicate-item containerPort",
    ),
    (
        SERVICE,
        {"spec predictor": {"containers": [OWN | {"ports": [{"containerPort": 8080}, *ports(a=9)]}]}},
        "error conflicting-fields -",
    ),
    (SERVICE, {"spec": DELETE}, "error missing-field kind"),
]


@pytest.mark.parametrize(("base", "changes", "expected"), FLAT_ROWS)
def test_spark_and_kserve(base, changes, expected):
    assert said(base, changes, {}) == expected


def test_a_later_spark_operator_may_mount_any_config_map():
    dotted = {"spec driver configMaps": [{"name": "a.b", "path": "/a"}]}
    assert "error" not in said(SPARK, dotted, {"spark-operator": "2.9.0"})


@pytest.mark.parametrize(
    ("base", "key", "needed"),
    [
        (PYTORCH_JOB, "services", 4),
        (MPI_JOB, "count/jobs.batch", 1),
        (changed(JOB_SET, {"spec replicatedJobs 0 replicas": 3}), "count/jobs.batch", 3),
        (changed(LWS, claims() | {"spec replicas": 3}), "persistentvolumeclaims", 6),
        (changed(LWS, {"spec replicas": 3}), "count/statefulsets.apps", 4),
        (changed(VOLCANO, {"spec plugins mpi": []}), "secrets", 1),
        (changed(SPARK, {"spec sparkUIOptions serviceType": "NodePort"}), "services.nodeports", 1),
    ],
)
def test_quotas_count_what_is_made(workspace, base, key, needed):
    def against(most):
        metadata = {"name": "q", "namespace": "data"}
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {key: most}}}
        return linted(workspace, base, {"metadata namespace": "data"}, inventory=[quota])

    assert against(needed) == ""
    assert against(needed - 1).split()[1] in ("resource-quota", "rollout-has-no-room")


def test_a_typed_model_over_several_nodes_requests_the_gpus_of_its_limits(workspace):
    task = (
        "type: InferenceService\ncontainer: {resources: {limits: {nvidia.com/gpu: 4}}}\nroles: {predictor: "
        "{model: {modelFormat: {name: huggingface}, storageUri: 'pvc://a'}, workerSpec: {tensorParallelSize: 8}}}"
    )
    metadata = {"name": "t", "annotations": {"serving.kserve.io/autoscalerClass": "none"}}
    workspace.layers(
        f"@Cluster c\n{OPERATORS}\n---\napiVersion: kubeply/v1\nkind: Task\nmetadata: {metadata}\n{task}\n"
    )
    predictor = rendered(workspace)["predictor"]
    for each in (predictor["model"], *predictor["workerSpec"]["containers"]):
        assert each["resources"]["requests"] == each["resources"]["limits"]


@pytest.mark.parametrize(
    ("base", "changes", "operator", "known"),
    [
        (VOLCANO, {"spec plugins quantum": []}, "volcano", "1.15.1"),
        (VOLCANO, {"spec policies": [{"event": "PodFailed", "action": "Hibernate"}]}, "volcano", "1.15.1"),
        (SERVICE, {"metadata annotations serving.kserve.io/autoscalerClass": "forecast"}, "kserve", "0.20.0"),
        (SPARK, {"spec driver memoryLimit": "8G"}, "spark-operator", "2.5.2"),
    ],
)
def test_on_a_newer_operator_no_list_of_values_gives_an_error(base, changes, operator, known):
    assert "error" in said(base, changes, {operator: known})
    assert "error" not in said(base, changes, {operator: "9.0.0"})
