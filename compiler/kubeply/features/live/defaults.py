"""What an API server fills in and leaves out, so that neither is taken for a difference. A test holds it to one."""

from __future__ import annotations

from kubeply.core.fields import Path
from kubeply.core.nodes import Node, Seq
from kubeply.core.quantity import parse_quantity

_CONSTANT: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("allocateLoadBalancerNodePorts", "enableServiceLinks", "attachRequired"), (True,)),
    **dict.fromkeys(("manualSelector", "suspend", "podInfoOnMount", "requiresRepublish"), (False,)),
    **dict.fromkeys(("seLinuxMount", "storageCapacity", "readOnly"), (False,)),
    **dict.fromkeys(("completions", "parallelism", "replicas", "minReplicas", "successThreshold"), (1,)),
    **dict.fromkeys(("failedJobsHistoryLimit", "count"), (1,)),
    **dict.fromkeys(("failureThreshold", "successfulJobsHistoryLimit"), (3,)),
    **dict.fromkeys(("periodSeconds", "revisionHistoryLimit"), (10,)),
    **dict.fromkeys(("internalTrafficPolicy", "externalTrafficPolicy"), ("Cluster",)),
    **dict.fromkeys(("maxSurge", "maxUnavailable"), ("25%", 0, 1)),
    **dict.fromkeys(("whenDeleted", "whenScaled", "persistentVolumeReclaimPolicy"), ("Retain",)),
    **dict.fromkeys(("sessionAffinity", "strategy"), ("None",)),
    "allocationMode": ("ExactCount",),
    "apiGroup": ("rbac.authorization.k8s.io", ""),
    "apiVersion": ("v1",),
    "backoffLimit": (6, 2**31 - 1),
    "completionMode": ("NonIndexed",),
    "concurrencyPolicy": ("Allow",),
    "defaultMode": (420,),
    "divisor": ("0",),
    "dnsPolicy": ("ClusterFirst",),
    "expirationSeconds": (3600,),
    "failurePolicy": ("Fail",),
    "fsGroupPolicy": ("ReadWriteOnceWithFSType",),
    "kind": ("PersistentVolumeClaim",),
    "matchPolicy": ("Equivalent",),
    "partition": (0,),
    "path": ("/",),
    "podManagementPolicy": ("OrderedReady",),
    "podReplacementPolicy": ("TerminatingOrFailed", "Failed"),
    "port": (443,),
    "preemptionPolicy": ("PreemptLowerPriority",),
    "progressDeadlineSeconds": (600,),
    "protocol": ("TCP",),
    "reclaimPolicy": ("Delete",),
    "reinvocationPolicy": ("Never",),
    "schedulerName": ("default-scheduler",),
    "scheme": ("HTTP",),
    "scope": ("*", "Cluster"),
    "selectPolicy": ("Max",),
    "terminationGracePeriodSeconds": (30,),
    "terminationMessagePath": ("/dev/termination-log",),
    "terminationMessagePolicy": ("File",),
    "timeoutSeconds": (1, 10, 10800),
    "type": ("RollingUpdate", "ClusterIP", "Opaque", ""),
    "volumeBindingMode": ("Immediate",),
    "volumeMode": ("Filesystem",),
}
# Defaults that depend on the rest of the object, by the ends of their paths.
_DERIVED = (
    *(".imagePullPolicy", ".targetPort", ".serviceAccount", ".policyTypes", ".volumeLifecycleModes"),
    *(".names.listKind", ".names.singular", ".behavior.scaleUp", ".behavior.scaleDown", ".spec.metrics"),
    *(".volumeClaimTemplates.status", ".spec.restartPolicy", ".limits.default", ".limits.defaultRequest"),
    *(".limitResponse.queuing", ".lendablePercent", ".nominalConcurrencyShares", ".matchingPrecedence", ".spec.exempt"),
    *(".iscsiInterface", ".azureDisk.cachingMode", ".azureDisk.fsType", ".azureDisk.kind", ".rbd.pool", ".rbd.user"),
    *(".rbd.keyring", ".scaleIO.storageMode", ".scaleIO.fsType"),
    *(".grpc.service", ".onPodConditions.status", ".ports.name", ".labels.kubernetes.io/metadata.name"),
)
# Go leaves these out when they are false or 0. Any other such value is a pointer's, and so means something.
_OMITTED = frozenset(
    "hostNetwork hostPID hostIPC stdin stdinOnce tty readOnly hostPort nodePort initialDelaySeconds "  # noqa: SIM905
    "minReadySeconds paused publishNotReadyAddresses globalDefault unschedulable preserveUnknownFields deprecated "
    "nullable uniqueItems exclusiveMinimum exclusiveMaximum timeoutSeconds periodSeconds successThreshold "
    "failureThreshold targetPort healthCheckNodePort".split()
)
_MEANT_WHEN_EMPTY = ("storageClassName", "ingressClassName")
_OF_STRINGS = ("labels", "annotations", "nodeSelector", "data", "stringData", "matchLabels")
_AMOUNTS = ("limits", "requests", "hard", "overhead", "capacity")


def is_default(key: str, value: Node) -> bool:
    return value.value in _CONSTANT.get(key, ())


def is_derived(keys: Path) -> bool:
    dotted = "".join(f".{key}" for key in keys if isinstance(key, str)) + "."
    return any(f"{ending}." in dotted for ending in _DERIVED)


def is_of_strings(key: object) -> bool:
    """A mapping whose keys are the user's own, and so have no defaults."""
    return key in _OF_STRINGS or key in _AMOUNTS


def says_nothing(keys: Path, value: Node) -> bool:
    """The server keeps no trace of this value, and may put a default in its place."""
    if not value.is_set or value:
        return not value.is_set
    if type(value) is Seq:
        return True
    if value.value is None:
        return is_of_strings(keys[-1]) or keys[-1] in ("metadata", "status", "binaryData")
    if len(keys) > 1 and is_of_strings(keys[-2]):
        return False
    if value.value == "":
        return keys[-1] not in _MEANT_WHEN_EMPTY
    return keys[-1] in _OMITTED or str(keys[-1]).startswith("x-kubernetes-")


def is_same_scalar(keys: Path, written: Node, live: Node, is_quantity: bool) -> bool:
    """A server or an operator may respell a quantity, and Go's types may make text of a number."""
    if written.value == live.value or (live.value is not None and written.text == live.text):
        return True
    if is_quantity or keys[-1] == "sizeLimit" or (len(keys) > 1 and keys[-2] in _AMOUNTS):
        return (amount := parse_quantity(written.text)) is not None and amount == parse_quantity(live.text)
    return False
