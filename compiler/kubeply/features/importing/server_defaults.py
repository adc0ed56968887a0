"""The values that an API server fills in, so that leaving them out changes nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kubeply.core.nodes import ABSENT, Map, Node, Seq
from kubeply.kube.schema import ANY, Type
from kubeply.language.importing import Data

_MODE = {"defaultMode": 0o644}
_HISTORY = {"revisionHistoryLimit": 10}
# By the name of the schema's type.
_BUILT_IN: dict[str, dict[str, Any]] = {
    "Container": {
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "resources": {},
    },
    "ContainerPort": {"protocol": "TCP"},
    "PodSpec": {
        "dnsPolicy": "ClusterFirst",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
        "enableServiceLinks": True,
    },
    "PodTemplateSpec": {"metadata": {}},
    "Probe": {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
    "HTTPGetAction": {"scheme": "HTTP"},
    "GRPCAction": {"service": ""},
    "ObjectFieldSelector": {"apiVersion": "v1"},
    "ResourceFieldSelector": {"divisor": "0"},
    "HostPathVolumeSource": {"type": ""},
    **{f"{source}VolumeSource": _MODE for source in ("ConfigMap", "Secret", "Projected", "DownwardAPI")},
    "JobSpec": {"completionMode": "NonIndexed", "suspend": False, "manualSelector": False},
    "JobTemplateSpec": {"metadata": {}},
    "CronJobSpec": {
        "concurrencyPolicy": "Allow",
        "suspend": False,
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 1,
    },
    "DeploymentSpec": {
        **_HISTORY,
        "progressDeadlineSeconds": 600,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}},
    },
    "StatefulSetSpec": {
        **_HISTORY,
        "podManagementPolicy": "OrderedReady",
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
    },
    "DaemonSetSpec": {
        **_HISTORY,
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
    },
    "ServiceSpec": {
        "type": "ClusterIP",
        "sessionAffinity": "None",
        "internalTrafficPolicy": "Cluster",
        "externalTrafficPolicy": "Cluster",
        "allocateLoadBalancerNodePorts": True,
    },
    "ServicePort": {"protocol": "TCP"},
    "PersistentVolumeClaim": {"status": {"phase": "Pending"}},
    "PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "Namespace": {"spec": {"finalizers": ["kubernetes"]}},
}
# A custom resource gets only its CRD's defaults, and the empty fields that an operator writes back.
_CUSTOM: dict[str, dict[str, Any]] = {
    "Container": {"resources": {}},
    "ContainerPort": {"protocol": "TCP"},
    "PodTemplateSpec": {"metadata": {}},
}


def without_defaults(node: Node, type_: Type, applied: Node, custom: Mapping[str, Data] | None) -> Node:
    """A default stays if `applied`, which is what the user last sent, states it.

    `custom` holds the operators' defaults, and is None for one of Kubernetes' own kinds.
    """
    if type(node) is Seq:
        pairs = zip(node.items, [*applied.items, *[ABSENT] * len(node.items)], strict=False)
        return Seq([without_defaults(item, type_.values or ANY, sent, custom) for item, sent in pairs], node.origin)
    if type(node) is not Map:
        return node
    name = type_.name
    if custom is None:
        defaults = _BUILT_IN.get(name, {}) | _dependent_defaults(node, name)
    else:
        defaults = _CUSTOM.get(name, {}) | custom.get(name, {})
    fields = {}
    for key, child in node.fields.items():
        child = without_defaults(child, type_.child(key), applied[key], custom)
        if child.is_set and (key in applied or key not in defaults or child.plain() != defaults[key]):
            fields[key] = child
    return Map(fields, node.origin)


def _dependent_defaults(node: Node, type_name: str) -> dict[str, Any]:
    match type_name:
        case "Container":
            name, _, digest = node["image"].text.rpartition("/")[2].partition("@")
            is_latest = name.endswith(":latest") or (":" not in name and not digest)
            return {"imagePullPolicy": "Always" if is_latest else "IfNotPresent"}
        case "PodSpec":
            return {"serviceAccount": node["serviceAccountName"].text}
        case "ServicePort":
            return {"targetPort": node["port"].value}
        case "ServiceSpec" if "selector" in node:
            return {"ipFamilyPolicy": "SingleStack"}
        case "JobSpec":
            return _job_defaults(node)
    return {}


def _job_defaults(spec: Node) -> dict[str, Any]:
    defaults: dict[str, Any] = {
        "backoffLimit": 2**31 - 1 if "backoffLimitPerIndex" in spec else 6,
        "podReplacementPolicy": "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed",
    }
    if "completions" in spec:  # without it, `parallelism: 1` means a work queue
        defaults["parallelism"] = 1
    if spec["parallelism"].value == 1 and spec["completionMode"].text != "Indexed":
        defaults["completions"] = 1
    return defaults
