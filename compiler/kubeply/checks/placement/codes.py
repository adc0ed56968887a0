"""The codes of pods that would be refused, or would wait for ever."""

from kubeply.core.diagnostics import Code

_NO_POD = "The API server accepts the workload and refuses its pods, so none appears."

UNSCHEDULABLE = Code(
    "unschedulable",
    trigger="No pool of the cluster's inventory can take a pod, because of its selectors, a taint, or its size.",
    effect="The pod stays Pending, however long it waits.",
    fix="Run `kubeply fit` for each pool's reason. If a pool is missing from the inventory, add it.",
)
GANG_DOES_NOT_FIT = Code(
    "gang-does-not-fit",
    trigger="Pods that must start together need more than the pools, or a quota, can hold at once.",
    effect="Some start and hold their nodes, or none does, and the job never gets under way.",
    fix="Use fewer or smaller pods. If a pool can grow further, raise its `kubeply.dev/max-nodes`.",
)
ROLLOUT_HAS_NO_ROOM = Code(
    "rollout-has-no-room",
    trigger="The pools or a quota cannot hold all of a workload's replicas, or the extra pod that its update starts.",
    effect="The rollout never finishes. In an update, the old pods keep running.",
    fix="Let the update stop a pod first, with `maxUnavailable: 1` or `Recreate`, or use fewer replicas.",
)
LIMIT_RANGE = Code(
    "limit-range",
    trigger="A pod or a claim is outside a LimitRange of its namespace, or requests more than the default limit there.",
    effect=_NO_POD,
    fix="State a request and a limit within the range.",
)
RESOURCE_QUOTA = Code(
    "resource-quota",
    trigger="One pod, claim or Service exceeds a ResourceQuota by itself, or a container omits what the quota counts.",
    effect=_NO_POD,
    fix="State the request or limit, ask for less, or raise the quota.",
)
POD_SECURITY = Code(
    "pod-security",
    trigger="A pod breaks the Pod Security level that its Namespace's `enforce` label sets.",
    effect=_NO_POD,
    fix="Change the field that the message names, or use a namespace with a lower level.",
)
RUNTIME_CLASS_CONFLICT = Code(
    "runtime-class-conflict",
    trigger="A pod's `nodeSelector` or `overhead` contradicts that of its RuntimeClass.",
    effect=_NO_POD,
    fix="Remove the pod's own value: the class supplies it.",
)
MESH_SIDECAR = Code(
    "mesh-sidecar",
    trigger="A job's Namespace has Istio or Linkerd inject a proxy, and the job's pods do not opt out.",
    effect="Unless the mesh uses native sidecars, the proxy outlives the work and the job never completes.",
    fix="Opt the pods out of injection, or into a native sidecar, as the message says.",
)
QUEUE_NEVER_ADMITS = Code(
    "queue-never-admits",
    trigger="A workload's queue is stopped or closed to it, has no flavor for its pods, or has too little quota.",
    effect="The workload waits in the queue for ever.",
    fix="Run `kubeply fit` to see the queue's quota. Ask for less, or use another queue.",
    versions="Kueue and Volcano",
)
QUOTA_EXCEEDS_NODES = Code(
    "quota-exceeds-nodes",
    trigger="Queues promise more of a resource than the inventory's nodes hold.",
    effect="Workloads are let out of the queue, and their pods stay Pending. A gang may start in part.",
    fix="Lower the quota to the nodes' `allocatable`. If a pool can grow further, raise its `kubeply.dev/max-nodes`.",
    versions="Kueue and Volcano",
)
