"""What the Spark operator refuses or passes over, each at the line to change."""

import pytest

from support.flat import SCHEDULED, SPARK, linted
from support.workloads import DELETE, said

VOLUME, MOUNT = [{"name": "v", "emptyDir": {}}], [{"name": "v", "mountPath": "/v"}]
SCRATCH = [{"name": "spark-local-dir-a", "mountPath": "/v"}]
INGRESS = {"servicePort": 80, "servicePortName": "a", "ingressURLFormat": "a.example.com"}
MOUNTING = {"name": "own", "image": "a:1", "volumeMounts": MOUNT}
OWN_VOLUME = {"spec": {"containers": [MOUNTING], "volumes": VOLUME}}


def made_claim(name):
    prefix = "spark.kubernetes.executor.volumes.persistentVolumeClaim.v"
    options = {"claimName": name, "storageClass": "fast", "sizeLimit": "1Gi"}
    return {f"{prefix}.mount.path": "/v"} | {f"{prefix}.options.{key}": value for key, value in options.items()}


ROWS = [
    ({}, ""),
    ({"metadata name": "1st"}, "error workload-name name"),
    ({"spec image": DELETE, "spec driver image": "a:1"}, "error missing-field executor"),
    ({"spec driver memory": "512m", "spec executor memory": "4G"}, ""),
    ({"spec executor memory": "4Gi"}, "error spark-memory memory"),
    ({"spec executor memoryOverhead": "1.5g"}, "error spark-memory memoryOverhead"),
    ({"spec sparkConf": {"spark.driver.memory": "2Gi"}}, "error spark-memory spark.driver.memory"),
    ({"spec executor memory": "4"}, "warning spark-memory memory"),
    ({"spec memoryOverheadFactor": "10%"}, "error spark-memory memoryOverheadFactor"),
    ({"spec driver cores": 2, "spec driver coreLimit": "1"}, "error request-over-limit cores"),
    ({"spec driver cores": 2, "spec driver coreLimit": "1", "spec driver coreRequest": "1"}, ""),
    ({"spec driver coreRequest": "half"}, "error wrong-type coreRequest"),
    ({"spec executor memory": "2g", "spec executor memoryLimit": "2g"}, "error request-over-limit memory"),
    ({"spec nodeSelector": {"a": "b"}, "spec driver nodeSelector": {"c": "d"}}, "error spark-refused nodeSelector"),
    ({"spec driver labels": {"a": "b c"}}, "error invalid-label a"),
    ({"spec imagePullPolicy": "always"}, "error invalid-value imagePullPolicy"),
    ({"spec volumes": VOLUME, "spec executor volumeMounts": MOUNT}, ""),
    ({"spec executor volumeMounts": MOUNT}, "warning missing-volume name"),
    ({"spec executor volumeMounts": SCRATCH}, "error missing-volume name"),
    ({"spec volumes": VOLUME}, "warning spark-ignored name"),
    (
        {"spec volumes": VOLUME, "spec driver sidecars": [{"name": "a", "image": "a:1", "volumeMounts": MOUNT}]},
        "error missing-volume name",
    ),
    (
        {
            "spec volumes": [{"name": "spark-local-dir-a", "configMap": {"name": "a"}}],
            "spec driver volumeMounts": SCRATCH,
        },
        "error spark-refused -",
    ),
    ({"spec executor gpu": {"name": "nvidia.com/gpu", "quantity": 0}}, "warning spark-ignored quantity"),
    ({"spec executor gpu": {"name": "", "quantity": 1}}, "warning spark-ignored name"),
    ({"spec sparkConf": {"spark.master": "local"}}, "error spark-refused spark.master"),
    ({"spec sparkConf": {"spark.kubernetes.namespace": "data"}}, ""),
    ({"spec sparkConf": {"spark.kubernetes.namespace": "other"}}, "error spark-refused spark.kubernetes.namespace"),
    ({"spec sparkVersion": "2.4.8", "spec driver template": {"spec": {}}}, "error spark-refused template"),
    ({"spec driver template": {"spec": {"hostPid": True}}}, "error unknown-field hostPid"),
    ({"spec driver template": {"spec": {"containers": [{"name": "spark-kubernetes-driver"}]}}}, ""),
    (
        {"spec driverIngressOptions": [INGRESS, INGRESS | {"ingressURLFormat": "b"}]},
        "error spark-refused servicePort",
    ),
    ({"spec dynamicAllocation": {"maxExecutors": 5}}, "warning spark-ignored dynamicAllocation"),
    (
        {"spec dynamicAllocation": {"enabled": True, "minExecutors": 5, "maxExecutors": 2}},
        "error spark-refused maxExecutors",
    ),
    ({"spec executor memoryLimit": "8G"}, "error spark-memory memoryLimit"),
    ({"spec executor memoryLimit": "8GB"}, "error spark-memory memoryLimit"),
    ({"spec executor memoryLimit": "8Gi", "spec driver memoryLimit": "1.5g"}, ""),
    ({"spec executor labels spark-exec-id": "1"}, "error spark-refused spark-exec-id"),
    ({"spec driver labels spark-exec-id": "1"}, ""),
    ({"metadata labels spark-version": "4"}, "error spark-refused spark-version"),
    ({"metadata labels spark-version": "3", "spec sparkVersion": "3.1.1"}, ""),
    ({"spec driver template metadata labels spark-role": "a"}, ""),
    ({"spec executor labels run": "{{APP_ID}}-{{EXECUTOR_ID}}"}, ""),
    ({"spec sparkConf": {"spark.kubernetes.driver.label.run": "{{APP_ID}}"}}, ""),
    ({"spec executor labels run": "{{APP_ID}}", "spec sparkVersion": "3.5.5"}, "error invalid-label run"),
    ({"spec sparkConf": made_claim("OnDemand"), "spec executor initContainers": [MOUNTING]}, ""),
    ({"spec sparkConf": made_claim("data-SPARK_EXECUTOR_ID"), "spec executor initContainers": [MOUNTING]}, ""),
    ({"spec sparkConf": made_claim("OnDemand"), "spec driver initContainers": [MOUNTING]}, "error missing-volume name"),
    ({"spec volumes": VOLUME, "spec executor volumeMounts": MOUNT, "spec driver template": OWN_VOLUME}, ""),
    ({"spec restartPolicy": {"type": "OnFailure"}}, "warning spark-ignored type"),
    ({"spec batchScheduler": "yunikorn", "spec driver schedulerName": "other"}, "warning spark-ignored schedulerName"),
]
SCHEDULED_ROWS = [
    ({"spec schedule": "CRON_TZ=Europe/Paris 0 3 * * *"}, ""),
    ({"spec timeZone": "Local"}, ""),
    ({"spec schedule": "every night"}, "error invalid-schedule schedule"),
    ({"spec timeZone": "Mars/Olympus"}, "error invalid-schedule timeZone"),
    ({"spec concurrencyPolicy": "forbid"}, "error invalid-value concurrencyPolicy"),
    ({"metadata name": "a" * 43}, ""),
    ({"metadata name": "a" * 44}, "warning workload-name name"),
    ({"metadata name": "a" * 55}, "error workload-name name"),
    ({"spec template executor memory": "4Gi"}, "error spark-memory memory"),
]


@pytest.mark.parametrize(
    ("base", "changes", "expected"), [*((SPARK, *row) for row in ROWS), *((SCHEDULED, *row) for row in SCHEDULED_ROWS)]
)
def test_each_fault(base, changes, expected):
    assert said(base, changes, {"spark-operator": "2.5.2"}) == expected


def test_older_releases_let_spark_conf_name_the_image():
    changes = {"spec image": DELETE, "spec sparkConf": {"spark.kubernetes.container.image": "a:1"}}
    assert said(SPARK, changes, {"spark-operator": "2.5.1"}) == ""
    assert said(SPARK, {"spec suspend": True}, {"spark-operator": "2.3.0"}) == "error pruned-field suspend"


def rbac(kind, **body):
    metadata = {"name": "driver", "namespace": "data"}
    return {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata, **body}


@pytest.mark.parametrize(
    ("resources", "verbs", "expected"),
    [
        (["pods", "configmaps"], ["*"], ""),
        (["pods", "configmaps"], ["get", "list"], "warning missing-rights serviceAccount"),
        (["pods"], ["*"], "warning missing-rights serviceAccount"),
    ],
)
def test_the_driver_must_be_able_to_make_pods(workspace, resources, verbs, expected):
    role = rbac("Role", rules=[{"apiGroups": [""], "resources": resources, "verbs": verbs}])
    binding = rbac(
        "RoleBinding",
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "driver"},
        subjects=[{"kind": "ServiceAccount", "name": "driver", "namespace": "data"}],
    )
    assert linted(workspace, SPARK, {}, role, binding) == expected


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"spec hadoopConfigMap": "absent"}, "hadoopConfigMap"),
        ({"spec driver configMaps": [{"name": "absent", "path": "/a"}]}, "name"),
        ({"spec executor secrets": [{"name": "absent", "path": "/a", "secretType": "Generic"}]}, "name"),
        ({"spec driver envSecretKeyRefs": {"A": {"name": "absent", "key": "a"}}}, "name"),
    ],
)
def test_native_fields_name_objects(workspace, changes, key):
    held = [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": "other", "namespace": "data"}}
        for kind in ("ConfigMap", "Secret")
    ]
    assert linted(workspace, SPARK, changes, inventory=held) == f"warning missing-object {key}"
