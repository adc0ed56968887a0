"""Faults in the kinds that are not workloads. Each is one change to an object of `valid_objects.yaml`."""

import copy
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

VALID = {
    f"{each['kind']}/{each['metadata']['name']}": each
    for each in YAML(typ="safe").load_all(Path(__file__).with_name("valid_objects.yaml"))
}
GONE = object()
VALUE, NAME, MISSING = "invalid-value", "invalid-name", "missing-field"
CLASH, TWICE = "conflicting-fields", "duplicate-item"


class Change(NamedTuple):
    original: str
    path: str
    value: object
    code: str = ""
    says: str = ""
    at: str = ""  # the last key of the reported field, where that is not the changed one

    @property
    def data(self):
        data = parent = copy.deepcopy(VALID[self.original])
        *steps, key = [int(step) if step.isdigit() else step for step in self.path.split()]
        for step in steps:
            parent = parent[step]
        if self.value is GONE:
            del parent[key]
        else:
            parent[key] = self.value
        return data


ROUTE = "spec rules 0 http paths 0"
EGRESS = "spec egress 0"
DEVICES = "spec spec devices"
SELECTOR = f"{DEVICES} requests 0 exactly selectors 0 cel expression"
SCHEMA = "spec versions 0 schema openAPIV3Schema"

_FAULTS = {
    "Role/reader": [
        ("rules 0 apiGroups", GONE, MISSING, 'is `""`', "rules[0]"),
        ("rules 0 verbs", [], MISSING, "empty"),
        ("rules 0 nonResourceURLs", ["/a"], VALUE, "use a ClusterRole"),
    ],
    "ClusterRole/team:reader": [
        ("rules 0 resources", ["pods"], CLASH, "two rules", "nonResourceURLs"),
        ("aggregationRule clusterRoleSelectors", [], MISSING, "empty"),
    ],
    "RoleBinding/reader": [
        ("roleRef kind", "role", VALUE, "did you mean `Role`?"),
        ("subjects 0 apiGroup", "v1", VALUE, "rbac.authorization.k8s.io"),
        ("subjects 1 apiGroup", "rbac.authorization.k8s.io", VALUE, "has no `apiGroup`"),
        ("subjects 1 name", "ml:robot", NAME, "lower-case"),
    ],
    "ClusterRoleBinding/reader": [
        ("roleRef kind", "Role", VALUE, "cannot bind a Role"),
        ("subjects 1 namespace", GONE, MISSING, "`namespace` is required", "subjects[1]"),
    ],
    "Ingress/web": [
        ("spec rules 0 host", "10.0.0.1", VALUE, "IP address"),
        ("spec rules 0 host", "app.*.com", NAME, "may start with `*.`"),
        (f"{ROUTE} path", "v1", VALUE, "start it with `/`"),
        (f"{ROUTE} path", "/a/../b", VALUE, "`..`"),
        (f"{ROUTE} backend service port name", "http", CLASH, "`number`"),
        (f"{ROUTE} backend service port", GONE, MISSING, "`port`", "service"),
        ("spec ingressClassName", "traefik", CLASH, "another class", 'ingress.class"]'),
    ],
    "IngressClass/nginx": [
        ("spec controller", "nginx", NAME, "a domain and a path"),
        ("spec parameters scope", GONE, CLASH, "`scope: Namespace`", "namespace"),
    ],
    "NetworkPolicy/fence": [
        (f"{EGRESS} to 0 ipBlock cidr", "10.0.0.0", VALUE, "not an address range"),
        (f"{EGRESS} to 0 ipBlock except", ["10.0.0.0/8"], CLASH, "smaller range", "except[0]"),
        (f"{EGRESS} to 0 podSelector", {}, CLASH, "its own `- `", "ipBlock"),
        (f"{EGRESS} to", [{}], MISSING, "`podSelector`", "to[0]"),
        (f"{EGRESS} ports 0 endPort", 80, CLASH, "below `port`"),
        (f"{EGRESS} ports 0 port", "http", CLASH, "needs a number", "endPort"),
    ],
    "HorizontalPodAutoscaler/web": [
        ("spec minReplicas", 10, CLASH, "above `maxReplicas`"),
        ("spec minReplicas", 0, VALUE, "HPAScaleToZero"),
        ("spec scaleTargetRef apiVersion", "v1", VALUE, "`apps/v1`"),
        ("spec metrics 0 type", "Pods", CLASH, "`type: Resource`", "resource"),
        ("spec metrics 0 resource target averageValue", "1", CLASH, "`averageUtilization`"),
        ("spec metrics 1 containerResource name", "gpu", VALUE, "vendor's domain"),
        ("spec metrics 2 pods target averageValue", "0", VALUE, "above 0"),
        ("spec behavior scaleDown policies 0 periodSeconds", 3600, VALUE, "1 to 1800"),
    ],
    "PodDisruptionBudget/web": [
        ("spec maxUnavailable", 0, CLASH, "`minAvailable`"),
        ("spec minAvailable", "150%", VALUE, "above 100%"),
    ],
    "ReplicationController/old": [("spec selector tier", "b", "selector-mismatch", "which the pods lack")],
    "LimitRange/sizes": [
        ("spec limits 0 default cpu", "8", CLASH, "above its `max`"),
        ("spec limits 0 defaultRequest nvidia.com/gpu", "1", CLASH, "must equal its `max`", 'gpu"]'),
        ("spec limits 0 maxLimitRequestRatio cpu", "41", CLASH, "`max` to `min`, 40"),
        ("spec limits 1 default", {"memory": "1Gi"}, CLASH, "`type: Container`"),
        ("spec limits 1 type", "Container", TWICE, "two limits"),
        ("spec limits 2 min", GONE, MISSING, "`min.storage`", "limits[2]"),
    ],
    "ResourceQuota/team": [
        ("spec hard gpu", "1", VALUE, "`requests.nvidia.com/gpu`"),
        ("spec hard pods", "1.5", VALUE, "whole number"),
        ("spec hard services", "1", CLASH, "cannot count `services`"),
        ("spec scopes", ["Terminating", "NotTerminating"], CLASH, "two quotas", "scopes[1]"),
        ("spec scopeSelector matchExpressions 0 scopeName", "NotBestEffort", CLASH, "`operator: Exists`", "operator"),
    ],
    "PersistentVolume/data": [
        ("spec capacity", GONE, MISSING, "`capacity`", "spec"),
        ("spec nfs", {"server": "a", "path": "/"}, CLASH, "`csi`"),
        ("spec csi nodePublishSecretRef namespace", GONE, MISSING, "`namespace`", "nodePublishSecretRef"),
    ],
    "PersistentVolume/scratch": [
        ("spec nodeAffinity", GONE, MISSING, "`local` volume", "spec"),
        ("spec local", GONE, MISSING, "`csi`", "spec"),
    ],
    "PersistentVolume/san": [("spec iscsi iqn", "disk", VALUE, "iqn.2001")],
    "PersistentVolumeClaim/data": [("spec dataSource name", "friday", CLASH, "differs", "dataSource")],
    "Pod/vendors": [
        ("spec volumes 1 azureDisk kind", "Shared", VALUE, "`https://`", "diskURI"),
        ("spec volumes 2 fc lun", 300, VALUE, "0 to 255"),
    ],
    "StorageClass/fast": [
        ("provisioner", "a/b/c", NAME, "name a driver"),
        ("reclaimPolicy", "Recycle", VALUE, "`Retain`"),
        ("allowedTopologies 0 matchLabelExpressions 0 values", ["a", "a"], TWICE, "twice", "values[1]"),
    ],
    "VolumeAttributesClass/gold": [("parameters", {}, VALUE, "empty")],
    "CSIDriver/disk.example.com": [("spec fsGroupPolicy", "file", VALUE, "`File`")],
    "ResourceClaimTemplate/gpus": [
        (f"{DEVICES} requests 0 exactly allocationMode", "All", CLASH, "ExactCount", "count"),
        (f"{DEVICES} requests 0 exactly", GONE, MISSING, "`firstAvailable`", "requests[0]"),
        (f"{DEVICES} constraints 0 requests", ["gpus"], VALUE, "did you mean `gpu`?", "requests[0]"),
        (f"{DEVICES} constraints 0 matchAttribute", "numa", NAME, "driver's domain"),
        (SELECTOR, "device.driver = 'a'", VALUE, "`=` is out of place"),
        (SELECTOR, "device.driver == 'a' and true", VALUE, "`and` is out of place"),
        (SELECTOR, "device.driver == 'a", VALUE, "quote is not closed"),
        (SELECTOR, "(device.driver == 'a'", VALUE, "`)` is missing"),
        (SELECTOR, "device.driver ==", VALUE, "ends in `==`"),
        (SELECTOR, "devices.driver == 'a'", VALUE, "did you mean `device`?"),
        (SELECTOR, "'true'", VALUE, "`true` or `false`"),
    ],
    "DeviceClass/gpu.example.com": [("spec config 0 opaque parameters", [1], VALUE, "mapping")],
    "MutatingWebhookConfiguration/hooks": [
        ("webhooks 0 name", "example.com", NAME, "three parts"),
        ("webhooks 1 name", "pods.example.com", TWICE, "`webhooks`"),
        ("webhooks 0 timeoutSeconds", 60, VALUE, "1 to 30"),
        ("webhooks 0 sideEffects", "Some", VALUE, "`None"),
        ("webhooks 0 admissionReviewVersions", ["v2"], VALUE, "add `v1`"),
        ("webhooks 0 clientConfig service path", "/mutate_pods", VALUE, "each part"),
        ("webhooks 1 clientConfig url", "http://hooks.example.com", VALUE, "https://"),
        ("webhooks 0 rules 0 operations", ["CREATE", "*"], VALUE, "only item", "operations[1]"),
        ("webhooks 0 rules 0 resources", ["*", "pods"], TWICE, "already covers", "resources[1]"),
        ("webhooks 0 rules 0 resources", ["pods/*", "pods/log"], TWICE, "already covers", "resources[1]"),
    ],
    "ValidatingAdmissionPolicy/sizes": [
        ("spec matchConstraints", GONE, MISSING, "`matchConstraints`", "spec"),
        ("spec validations 0 message", "too\nmany", VALUE, "one line"),
        ("spec validations 0 expression", "self.spec.replicas < 3", VALUE, "no variable called `self`"),
    ],
    "ValidatingAdmissionPolicyBinding/sizes": [
        ("spec validationActions", ["Deny", "Warn"], CLASH, "keep one", "validationActions[1]"),
        ("spec paramRef selector", {}, CLASH, "`name`"),
    ],
    "PriorityClass/high": [
        ("value", 2000000000, VALUE, "at most 1000000000"),
        ("metadata name", "system-high", NAME, "Kubernetes' own"),
    ],
    "RuntimeClass/sandbox": [
        ("handler", "io.runsc", NAME, "lower-case"),
        ("overhead podFixed cpu", "-1", VALUE, "negative"),
    ],
    "Namespace/ml": [("spec finalizers", ["cleanup"], NAME, "domain", "finalizers[0]")],
    "Lease/leader": [("spec leaseDurationSeconds", 0, VALUE, "at least 1")],
    "Service/web": [
        ("spec externalTrafficPolicy", "Cluster", CLASH, "Local", "healthCheckNodePort"),
        ("spec externalIPs", ["127.0.0.1"], VALUE, "loopback", "externalIPs[0]"),
        ("spec ipFamilies", ["IPv4", "IPv4"], TWICE, "twice", "ipFamilies[1]"),
    ],
    "Service/peers": [("spec clusterIP", GONE, CLASH, "must be the `clusterIP`", "clusterIPs[0]")],
    "Secret/token": [("metadata annotations", GONE, MISSING, "service-account.name", "type")],
    "Secret/key": [("stringData ssh-privatekey", "", MISSING, "empty")],
    "Endpoints/db": [("subsets 0 addresses 0 ip", "db.example.com", VALUE, "not an IP address")],
    "EndpointSlice/db": [("addressType", "IPv6", CLASH, "not an IPv6", "addresses[0]")],
    "CustomResourceDefinition/models.example.com": [
        ("metadata name", "model.example.com", NAME, "`models.example.com`"),
        ("spec versions 0 storage", False, CLASH, "exactly one", "versions"),
        (f"{SCHEMA} properties tags items", GONE, MISSING, "`type: array`", "tags"),
        (f"{SCHEMA} properties tags items", {}, MISSING, "no `type`"),
    ],
    "APIService/v1beta1.metrics.example.com": [("spec caBundle", "YQ==", CLASH, "both", "insecureSkipTLSVerify")],
    "FlowSchema/robots": [
        ("spec rules 0 resourceRules 0 namespaces", GONE, MISSING, "clusterScope", "resourceRules[0]")
    ],
    "PriorityLevelConfiguration/robots": [("spec limited limitResponse type", "Reject", CLASH, "Queue", "queuing")],
}
FAULTS = [Change(original, *row) for original, rows in _FAULTS.items() for row in rows]

# These look like faults, and the server takes them.
HARMLESS = [
    Change("RoleBinding/reader", "roleRef apiGroup", ""),
    Change("Ingress/web", "spec rules 0 host", ""),
    Change("Ingress/web", f"{ROUTE} backend service port name", ""),
    Change("NetworkPolicy/fence", f"{EGRESS} to 0 ipBlock cidr", "10.0.0.1/8"),
    Change("HorizontalPodAutoscaler/web", "spec behavior scaleDown policies", GONE),
    Change("HorizontalPodAutoscaler/web", "spec metrics 3 object target averageValue", "1"),
    Change("LimitRange/sizes", "spec limits 0 maxLimitRequestRatio cpu", "40"),
    Change("ResourceQuota/team", "spec hard requests.nvidia.com/gpu", "0.5"),
    Change("MutatingWebhookConfiguration/hooks", "webhooks 0 rules 0 resources", ["pods", "*", "pods/log", "pods/*"]),
    Change("ResourceClaimTemplate/gpus", f"{DEVICES} requests 0 exactly count", 0),
    *(
        Change("ResourceClaimTemplate/gpus", SELECTOR, expression)
        for expression in [
            "true",
            "device.driver.matches(r'^gpu\\.') // a comment, with ' in it\n&& !false",
            "device.capacity['a.com'].memory.compareTo(quantity('4Gi')) >= -0x1",
            "[1u, 2u,].all(number, number < 3u ? .5 < 1e3 : 'a' in {'a': 1, })",
            "device.attributes['a.com'].?model.orValue('''it's''') != \"\\\"\"",
        ]
    ),
]
