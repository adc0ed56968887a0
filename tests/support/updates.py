"""Updates to objects, each marked as one that an API server refuses or accepts."""

import json

LABELS = {"app": "a", "tier": "b"}
POD = {
    "containers": [{"name": "main", "image": "app:1"}],
    "initContainers": [{"name": "init", "image": "app:1"}],
    "volumes": [{"name": name, "emptyDir": {}} for name in "uv"],
    "tolerations": [{"key": "a", "operator": "Exists"}],
}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}}
APP = {"selector": {"matchLabels": {"app": "a"}}, "template": {"metadata": {"labels": LABELS}, "spec": POD}}
ROLE = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
RUN = {"template": {"metadata": {"labels": LABELS}, "spec": POD | {"restartPolicy": "Never"}}}
INDEXED = {"spec.completionMode": "Indexed", "spec.completions": 2, "spec.parallelism": 2}
ON_EXIT = {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [3]}}]}
KUEUE = "kueue.x-k8s.io/multikueue"
TEMPLATE = "spec.template.spec"


def with_fields(manifest, fields):
    """A copy with each dotted field set, or removed by None."""
    manifest = json.loads(json.dumps(manifest))
    for field, value in json.loads(json.dumps(fields)).items():
        *keys, last = (int(key) if key.isdigit() else key for key in field.split("."))
        holder = manifest
        for key in keys:
            holder = holder[key] if isinstance(key, int) else holder.setdefault(key, {})
        holder[last] = value
        if value is None:
            del holder[last]
    return manifest


def refused(field, value, given=None, **also):
    return True, given or {}, {field: value, **also}


def accepted(field, value, given=None, **also):
    return False, given or {}, {field: value, **also}


SELECTS = [refused("spec.selector.matchLabels.tier", "b"), accepted(f"{TEMPLATE}.containers.0.image", "app:2")]
BINDS = [refused("roleRef.name", "edit"), accepted("subjects", [{"kind": "User", "name": "u"}])]

# By API version and kind: an object, and updates to it.
BUILT_IN = {
    ("batch/v1", "Job"): (
        {"spec": RUN},
        [
            refused(f"{TEMPLATE}.containers.0.image", "app:2"),
            refused(f"{TEMPLATE}.nodeSelector.pool", "a"),
            refused(f"{TEMPLATE}.volumes", POD["volumes"][::-1]),
            refused("spec.template.metadata.labels.more", "c"),
            refused(f"{TEMPLATE}.containers.0.image", "app:2", {"spec.suspend": True}),
            accepted(f"{TEMPLATE}.nodeSelector.pool", "a", {"spec.suspend": True}),
            accepted("spec.template.metadata.labels.more", "c", {"spec.suspend": True}),
            accepted(f"{TEMPLATE}.tolerations", None, {"spec.suspend": True}),
            accepted(f"{TEMPLATE}.dnsPolicy", "ClusterFirst"),
            accepted(f"{TEMPLATE}.hostNetwork", False),
            accepted(f"{TEMPLATE}.schedulerName", "default-scheduler"),
            accepted(f"{TEMPLATE}.terminationGracePeriodSeconds", 30),
            accepted(
                f"{TEMPLATE}.containers.0.ports.0.protocol",
                "TCP",
                {f"{TEMPLATE}.containers.0.ports": [{"containerPort": 80}]},
            ),
            refused("spec.completions", 3),
            accepted("spec.completions", 1),
            refused("spec.completions", 3, INDEXED),
            accepted("spec.completions", 3, INDEXED, **{"spec.parallelism": 3}),
            refused("spec.completionMode", "Indexed", {"spec.completions": 2}),
            accepted("spec.completionMode", "NonIndexed"),
            refused(
                "spec.selector.matchLabels.tier", "b", {"spec.manualSelector": True, "spec.selector": APP["selector"]}
            ),
            refused("spec.podFailurePolicy", ON_EXIT),
            refused("spec.successPolicy", {"rules": [{"succeededCount": 1}]}, INDEXED),
            refused("spec.backoffLimitPerIndex", 1, INDEXED),
            refused("spec.managedBy", KUEUE),
            accepted("spec.parallelism", 3),
            accepted("spec.backoffLimit", 1),
            accepted("spec.activeDeadlineSeconds", 60),
            accepted("spec.ttlSecondsAfterFinished", 60),
            accepted("metadata.labels.more", "c"),
        ],
    ),
    ("batch/v1", "CronJob"): (
        {"spec": {"schedule": "@daily", "jobTemplate": {"spec": RUN}}},
        [accepted(f"spec.jobTemplate.{TEMPLATE}.containers.0.image", "app:2")],
    ),
    ("apps/v1", "Deployment"): ({"spec": APP}, SELECTS),
    ("apps/v1", "DaemonSet"): ({"spec": APP}, SELECTS),
    ("apps/v1", "ReplicaSet"): ({"spec": APP}, SELECTS),
    ("apps/v1", "StatefulSet"): (
        {"spec": APP | {"serviceName": "a", "volumeClaimTemplates": [{"metadata": {"name": "d"}, "spec": CLAIM}]}},
        [
            *SELECTS,
            refused("spec.serviceName", "b"),
            refused("spec.podManagementPolicy", "Parallel"),
            accepted("spec.podManagementPolicy", "OrderedReady"),
            refused("spec.volumeClaimTemplates.0.spec.resources.requests.storage", "3Gi"),
            accepted("spec.replicas", 3),
            accepted("spec.revisionHistoryLimit", 3),
        ],
    ),
    ("v1", "Pod"): (
        {"spec": POD},
        [
            refused("spec.containers.0.args", ["x"]),
            refused("spec.containers.0.resources.limits.cpu", "1"),
            refused("spec.nodeSelector.pool", "a"),
            accepted("spec.nodeSelector.pool", "a", {"spec.schedulingGates": [{"name": "g"}]}),
            refused("spec.schedulingGates", [{"name": "g"}]),
            accepted("spec.schedulingGates", None, {"spec.schedulingGates": [{"name": "g"}]}),
            accepted("spec.containers.0.image", "app:2"),
            accepted("spec.initContainers.0.image", "app:2"),
            accepted("spec.activeDeadlineSeconds", 60),
            refused("spec.activeDeadlineSeconds", 90, {"spec.activeDeadlineSeconds": 60}),
            refused("spec.tolerations", None),
            accepted("spec.tolerations.0.tolerationSeconds", 9, {"spec.tolerations.0.effect": "NoExecute"}),
            accepted("spec.tolerations", [*POD["tolerations"], {"key": "b", "operator": "Exists"}]),
        ],
    ),
    ("v1", "Service"): (
        {"spec": {"ports": [{"port": 80}]}},
        [
            refused("spec.clusterIP", "None"),
            refused("spec.clusterIP", "10.96.0.78", {"spec.clusterIP": "10.96.0.77"}),
            refused("spec.loadBalancerClass", "b", {"spec.type": "LoadBalancer", "spec.loadBalancerClass": "a"}),
            accepted("spec.type", "NodePort"),
            accepted("spec.ports.0.port", 81),
        ],
    ),
    ("v1", "PersistentVolumeClaim"): (
        {"spec": CLAIM},
        [
            refused("spec.accessModes", ["ReadWriteMany"]),
            refused("spec.selector.matchLabels.a", "b"),
            refused("spec.volumeMode", "Block"),
            accepted("spec.volumeMode", "Filesystem"),
            refused("spec.dataSource", {"kind": "PersistentVolumeClaim", "name": "a"}),
            refused("spec.storageClassName", "b", {"spec.storageClassName": "a"}),
            accepted("spec.storageClassName", "b"),
            refused("spec.volumeName", "b", {"spec.volumeName": "a"}),
            accepted("spec.volumeName", "b"),
            refused("spec.resources.requests.storage", "1Gi", {"spec.storageClassName": "review-growing"}),
            accepted("spec.resources.requests.storage", "3Gi", {"spec.storageClassName": "review-growing"}),
        ],
    ),
    ("v1", "ConfigMap"): (
        {"data": {"a": "b"}},
        [
            accepted("data.a", "c"),
            accepted("immutable", True),
            *(refused(field, "YQ==", {"immutable": True}) for field in ("data.a", "binaryData.b")),
            refused("immutable", False, {"immutable": True}),
        ],
    ),
    ("v1", "Secret"): (
        {"data": {"a": "Yg=="}},
        [
            accepted("data.a", "YQ=="),
            accepted("type", "Opaque"),
            refused("type", "example.com/other"),
            *(refused(field, "YQ==", {"immutable": True}) for field in ("data.a", "stringData.b")),
            refused("immutable", False, {"immutable": True}),
        ],
    ),
    ("v1", "ResourceQuota"): (
        {"spec": {"scopes": ["Terminating"]}},
        [refused("spec.scopes", ["NotTerminating"]), accepted("metadata.labels.a", "b")],
    ),
    ("networking.k8s.io/v1", "IngressClass"): (
        {"spec": {"controller": "example.com/a"}},
        [refused("spec.controller", "example.com/b"), accepted("spec.parameters", {"kind": "A", "name": "a"})],
    ),
    ("node.k8s.io/v1", "RuntimeClass"): (
        {"handler": "a"},
        [refused("handler", "b"), accepted("scheduling.nodeSelector.a", "b")],
    ),
    ("rbac.authorization.k8s.io/v1", "RoleBinding"): ({"roleRef": ROLE}, BINDS),
    ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"): ({"roleRef": ROLE}, BINDS),
    ("scheduling.k8s.io/v1", "PriorityClass"): (
        {"value": 1},
        [
            refused("value", 2),
            refused("preemptionPolicy", "Never"),
            accepted("preemptionPolicy", "PreemptLowerPriority"),
            accepted("description", "a"),
        ],
    ),
    ("storage.k8s.io/v1", "StorageClass"): (
        {"provisioner": "example.com/a"},
        [
            refused("provisioner", "example.com/b"),
            refused("parameters.a", "b"),
            refused("reclaimPolicy", "Retain"),
            accepted("reclaimPolicy", "Delete"),
            refused("volumeBindingMode", "WaitForFirstConsumer"),
            accepted("volumeBindingMode", "Immediate"),
            accepted("allowVolumeExpansion", True),
        ],
    ),
}


def switched(is_refused, field, old, new):
    return is_refused, {field: old}, {field: new}


def ray(version):
    head = {"headGroupSpec": {"rayStartParams": {}, "template": {"spec": {"containers": POD["containers"]}}}}
    kinds = {}
    for kind, cluster, own in [
        ("RayCluster", "spec", {}),
        ("RayJob", "spec.rayClusterSpec", {"spec.entrypoint": "true"}),
        ("RayService", "spec.rayClusterConfig", {}),
    ]:
        updates = [accepted(f"{cluster}.headGroupSpec.template.spec.containers.0.image", "app:2")]
        managed = [cluster] * (version >= "1.3") + ["spec"] * (version >= {"RayJob": "1.3"}.get(kind, "1.6"))
        for owner in dict.fromkeys(managed):
            updates += [switched(True, f"{owner}.managedBy", "ray.io/kuberay-operator", KUEUE)]
            updates += [accepted(f"{owner}.managedBy", KUEUE)]
        if version >= "1.7":
            options = f"{cluster}.gcsFaultToleranceOptions"
            updates += [switched(True, options, {"backend": "redis", "redisAddress": "r:1"}, {"backend": "rocksdb"})]
        kinds["ray.io/v1", kind] = with_fields({}, {cluster: head, **own}), updates
    return kinds


def kubeflow(version, api_version="kubeflow.org/v1"):
    kinds = {}
    for kind, specs, main, *roles in [
        ("MPIJob", "mpi", "mpi", "Launcher", "Worker"),
        ("PyTorchJob", "pytorch", "pytorch", "Master"),
        ("TFJob", "tf", "tensorflow", "Worker"),
        ("XGBoostJob", "xgb", "xgboost", "Master"),
        ("JAXJob", "jax", "jax", "Worker"),
    ][: 1 if "beta" in api_version else 5 if version >= "1.9" else 4]:
        role = {"replicas": 1, "template": {"spec": {"containers": [{"name": main, "image": "app:1"}]}}}
        queue = "spec.runPolicy.schedulingPolicy.queue"
        kinds[api_version, kind] = (
            {"spec": {f"{specs}ReplicaSpecs": dict.fromkeys(roles, role)}},
            [
                switched(version >= "1.8", queue, "a", "b"),
                accepted(queue, "a"),
                accepted("spec.runPolicy.backoffLimit", 1),
            ],
        )
    return kinds


def trainer(version):
    is_strict = version >= "2.2"
    updates = [
        refused("spec.runtimeRef.name", "b"),
        switched(True, "spec.managedBy", "trainer.kubeflow.org/trainjob-controller", KUEUE),
        switched(is_strict, "spec.trainer.image", "app:1", "app:2"),
        switched(is_strict, "spec.initializer.model.storageUri", "hf://a/b", "hf://a/c"),
        accepted("spec.trainer.image", "app:1"),
        accepted("spec.suspend", True),
    ]
    if is_strict:
        updates.append(switched(True, "spec.activeDeadlineSeconds", 60, 90))
        for field, old, new in [
            ("serviceAccountName", "a", "b"),
            ("imagePullSecrets", [{"name": "a"}], [{"name": "b"}]),
            ("securityContext", {"runAsUser": 1}, {"runAsUser": 2}),
            ("volumes", POD["volumes"][:1], POD["volumes"]),
            ("nodeSelector", {"a": "b"}, {"a": "c"}),
            *(
                (key, *([{"name": "side", "env": [{"name": name}]}] for name in "AB"))
                for key in ("containers", "initContainers")
            ),
        ]:
            jobs = (
                [{"name": "other", "template": {"spec": {"template": {"spec": {field: each}}}}}] for each in (old, new)
            )
            patches = (
                [{"manager": "example.com/a", "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": each}}}}]
                for each in jobs
            )
            updates.append(switched(field != "nodeSelector", "spec.runtimePatches", *patches))
    return {("trainer.kubeflow.org/v1alpha1", "TrainJob"): ({"spec": {"runtimeRef": {"name": "a"}}}, updates)}


def job_set():
    claims = {"templates": [{"metadata": {"name": "a"}, "spec": CLAIM}]}
    mounts = "spec.replicatedJobs.0.template.spec.template.spec.containers.0.volumeMounts"
    mounted = {"spec.volumeClaimPolicies": [claims], mounts: [{"name": "a", "mountPath": "/a"}]}
    updates = [
        switched(True, "spec.network.subdomain", "a", "b"),
        switched(True, "spec.successPolicy.operator", "All", "Any"),
        switched(True, "spec.startupPolicy.startupPolicyOrder", "AnyOrder", "InOrder"),
        switched(True, "spec.failurePolicy.maxRestarts", 1, 2),
        refused("spec.volumeClaimPolicies", [claims | {"retentionPolicy": {"whenDeleted": "Retain"}}], mounted),
        switched(False, "spec.suspend", False, True),
    ]
    jobs = [{"name": "a", "template": {"spec": RUN}}]
    return {("jobset.x-k8s.io/v1alpha2", "JobSet"): ({"spec": {"replicatedJobs": jobs}}, updates)}


RELEASES = {
    "jobset-0.12.0": job_set(),
    "kubernetes-1.34": BUILT_IN,
    **{f"kuberay-{version}": ray(version) for version in ("1.2.2", "1.3.2", "1.6.2", "1.7.0")},
    **{f"training-operator-{version}": kubeflow(version) for version in ("1.7.0", "1.8.1", "1.9.4")},
    "mpi-operator-0.8.0": kubeflow("0.8.0", "kubeflow.org/v2beta1"),
    **{f"trainer-{version}": trainer(version) for version in ("2.0.1", "2.1.0", "2.2.1")},
}
