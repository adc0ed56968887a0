"""How many pods an InferenceService makes, and what KServe adds to them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from kubeply.checks.common import is_true
from kubeply.core.nodes import Node, Seq, node_of, with_field
from kubeply.kube.counting import PodSet, count_of
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators, thousandths
from kubeply.operators.kserve.fields import AUTOSCALER, CANARY, GROUP, PREDICTOR, WORKER, mode_of, storage_uri
from kubeply.operators.kserve.pods import USUAL_SIZE, has_runtime, role_of, with_containers, with_defaults
from kubeply.operators.kserve.runtimes import on_runtime, runtime_for

# What KServe's own settings give the containers that it adds, unless an administrator changed them.
_HELPER = {"requests": {"cpu": "100m", "memory": "100Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
_PROXY = {"requests": {"cpu": "25m"}}
_GPUS = ("nvidia.com/gpu", "amd.com/gpu", "intel.com/gpu", "habana.ai/gaudi")
_MOUNTED = ("pvc://", "oci://", "oci+native://", "file://")  # nothing downloads these


def pod_sets(service: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    mode, predictor = mode_of(service.node), service.spec["predictor"]
    if mode == "ModelMesh":
        return  # the model is loaded into pods that are there already
    runtimes = [each for each in neighbours if each["kind"].text.endswith("ServingRuntime")]
    is_stopped = is_true(service.metadata["annotations"][f"{GROUP}/stop"])
    sets = []
    for pod in service.pods:
        runtime = runtime_for(predictor if role_of(pod) is WORKER else pod.holder, runtimes)
        is_partial = has_runtime(pod) and not runtime
        built = _sized(pod) if is_partial else on_runtime(pod, runtime) if has_runtime(pod) else with_defaults(pod)
        built, added = _with_helpers(built, mode)
        least, most = _replicas(service, pod)
        counted_at = pod.holder["minReplicas"]
        sets.append(PodSet(built, least, most, is_stopped, is_partial=is_partial, added=added, counted_at=counted_at))
    if sets[1:] and role_of(sets[1].pod) is WORKER:
        sets[:2] = _over_nodes(sets[0], sets[1], runtime_for(predictor, runtimes))
    yield from sets


def _sized(pod: Pod) -> Pod:
    """Where the runtime is out of sight, it is taken to ask for what the stock ones do."""
    main, containers = pod.main, list(pod.spec["containers"].items)
    for name, amount in USUAL_SIZE.items():
        if not any(name in main["resources"][side] for side in ("requests", "limits")):
            main = with_field(main, ("resources", "requests", name), amount.moved(pod.main.origin))
    return _with_main(pod, main) if pod.main in containers else pod


def _with_main(pod: Pod, main: Node) -> Pod:
    containers = list(pod.spec["containers"].items)
    index = containers.index(pod.main)
    containers[index] = main
    return with_containers(pod, containers, index)


def _with_helpers(pod: Pod, mode: str) -> tuple[Pod, dict[str, str]]:
    holder, spec = pod.holder, pod.spec
    uris = [storage_uri(holder), *(each["uri"] for each in holder["storageUris"])]
    download = next((uri for uri in uris if "://" in uri.text and not uri.text.startswith(_MOUNTED)), None)
    causes = {
        "agent": (holder["logger"] or holder["batcher"], _HELPER),
        "queue-proxy": (mode == "Knative" and holder, _PROXY),
    }
    helpers = {name: node_of({"name": name, "resources": size}, at.origin) for name, (at, size) in causes.items() if at}
    containers = [*spec["containers"].items, *helpers.values()]
    if download and role_of(pod) is not WORKER:
        helpers["storage-initializer"] = first = node_of(
            {"name": "storage-initializer", "resources": _HELPER}, download.origin
        )
        spec = with_field(spec, ["initContainers"], Seq([*spec["initContainers"].items, first], download.origin))
    return with_containers(pod, containers, containers.index(pod.main), spec), dict.fromkeys(helpers, "")


def _canary_replicas(canary: Node, predictor: Node) -> int:
    share = count_of(predictor["minReplicas"], 1) * count_of(canary["trafficPercent"], 0) / 100
    return count_of(canary["predictor"]["minReplicas"], math.ceil(share))


def _replicas(service: Manifest, pod: Pod) -> tuple[int, float]:
    holder, role, canaries = pod.holder, role_of(pod), service.spec["canary"].items
    if role is CANARY:
        count = _canary_replicas(canaries[int(str(pod.path[2]))], service.spec["predictor"])
        return count, count
    least, cap = count_of(holder["minReplicas"], 1), count_of(holder["maxReplicas"], 0)
    if role is PREDICTOR and canaries and "minReplicas" in holder:
        least = max(least - sum(_canary_replicas(canary, holder) for canary in canaries), 1)
    scaler = service.metadata["annotations"][AUTOSCALER].text
    if scaler in ("none", "external"):
        return least, max(least, cap) if scaler == "external" else least
    if mode_of(service.node) == "Standard" or scaler or canaries:
        least = least if scaler == "keda" else max(least, 1)
        return least, max(least, cap)
    # Knative, which is KServe's default, sets no cap of its own.
    return least, max(least, cap) if cap else math.inf


def gpus_of(container: Node, side: str = "") -> tuple[str, int]:
    """The controller sizes a model's pods by one `side`, `requests`, and by only the devices that it knows."""
    resources = container["resources"]
    asked = (
        {name: resources[side][name] for name in _GPUS if name in resources[side]} if side else accelerators(resources)
    )
    return next(((name, thousandths(node.text) // 1000) for name, node in asked.items()), ("", 0))


def layout(total: int, on_head: int, on_worker: int) -> tuple[int, int, int]:
    """How many workers share a model's GPUs with the head, and how many GPUs the head and each of them gets."""
    if on_worker:
        workers = 0 if on_head >= total else math.ceil(total / on_worker) - 1
        return workers, total if not workers else on_head or total - on_worker * workers, on_worker
    return max(total - (on_head or 1), 0), on_head or 1, 1


def parallelism(workers: Node, runtime: Node) -> tuple[int, int]:
    stated = [
        workers[key] or runtime["spec"]["workerSpec"][key] for key in ("tensorParallelSize", "pipelineParallelSize")
    ]
    return max(count_of(stated[0], 1), 1), max(count_of(stated[1], 1), 1)


def uses_ray(runtime: Node) -> bool:
    return runtime["spec"]["annotations"]["multinode/executor-backend"].text != "mp"


def _over_nodes(head: PodSet, worker: PodSet, runtime: Node) -> tuple[PodSet, PodSet]:
    """The controller works out the number of workers, and sets each pod's GPUs, from the parallelism."""
    holder = worker.pod.holder
    tensor, pipeline = parallelism(holder, runtime)
    mains = head.pod.main, worker.pod.main
    head_device, worker_device = (gpus_of(main)[0] for main in mains)
    count, on_head, on_worker = layout(tensor * pipeline, *(gpus_of(main, "requests")[1] for main in mains))
    if not uses_ray(runtime):
        count, on_head, on_worker = pipeline - 1, tensor, tensor
    at = holder["pipelineParallelSize"] or holder["tensorParallelSize"] or holder
    device = head_device or worker_device or "nvidia.com/gpu"
    return (
        head._replace(pod=_with_gpus(head.pod, device, on_head, at), gang=1),
        worker._replace(
            pod=_with_gpus(worker.pod, worker_device or device, on_worker, at),
            least=count,
            most=count,
            gang=count,
            counted_at=at,
        ),
    )


def _with_gpus(pod: Pod, device: str, count: int, cause: Node) -> Pod:
    if gpus_of(pod.main) == (device, count):
        return pod
    main = pod.main
    for side in ("requests", "limits"):
        main = with_field(main, ("resources", side, device), node_of(str(count), cause.origin))
    return _with_main(pod, main)
