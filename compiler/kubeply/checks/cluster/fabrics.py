"""The fast networks between GPU nodes: one that a job chooses and is not given, and devices mounted from the host."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from kubeply.checks.cluster.listening import command_line
from kubeply.checks.cluster.registry import cluster_check
from kubeply.checks.cluster.world import Objects, World
from kubeply.checks.injection import injection_of
from kubeply.checks.kubernetes.host_devices import FABRIC_RESOURCE
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.counting import PodSet, pod_sets
from kubeply.kube.kinds import Pod
from kubeply.kube.labels import labels_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators, is_accelerator, is_extended, requests_of, stays_running, thousandths

MISSING_FABRIC = Code(
    "missing-fabric",
    trigger="A job of several pods chooses EFA, InfiniBand or GPUDirect, or runs only on nodes that have one, and "
    "a pod does not ask for its devices.",
    effect="NCCL silently falls back to TCP, at a fraction of the speed, or fails to start.",
    fix="Ask for the device in each GPU pod's `resources.limits`, or add what the message names.",
)

_EFA = "vpc.amazonaws.com/efa"
_INTERFACES = "networking.gke.io/interfaces"


class _Fabric(Struct, frozen=True):
    name: str
    chosen_by: str  # a pattern for `NAME=VALUE`
    lacks: Callable[[Pod], str]  # what to add to the pod, if anything
    unless: str = "$^"


def _asked(pod: Pod) -> list[str]:
    return _devices_in(pod.main["resources"])


@memoize
def _devices_in(resources: Node) -> list[str]:
    """What a container asks of device plugins, other than accelerators."""
    stated = resources["limits"].fields.keys() | resources["requests"].fields.keys()
    others = {name for name in stated if "/" in name and is_extended(name) and not is_accelerator(name)}
    return [name for name, amount in requests_of(resources).items() if amount and name in others] if others else []


def _has_claims(pod: Pod) -> bool:
    """Any may be of network devices, but for that of an NVLink domain."""
    return any(not re.search("compute.?domain|imex", str(each.plain())) for each in pod.spec["resourceClaims"])


def _has_devices_anyway(pod: Pod) -> bool:
    paths = (volume["hostPath"]["path"].text.rstrip("/") for volume in pod.spec["volumes"])
    has_hosts = any(path == "/dev" or path.startswith("/dev/infiniband") for path in paths)
    return has_hosts or bool(pod.main["securityContext"]["privileged"]) or _has_claims(pod)


def _has_networks(pod: Pod) -> bool:
    return any(key in pod.template["metadata"]["annotations"] for key in (_INTERFACES, "k8s.v1.cni.cncf.io/networks"))


def _lacks_efa(pod: Pod) -> str:
    return "" if _EFA in _asked(pod) or _has_devices_anyway(pod) else f"add `{_EFA}` to `resources.limits`"


def _lacks_rdma(pod: Pod) -> str:
    if _asked(pod) or _has_devices_anyway(pod) or _has_networks(pod) or pod.main["env"].named("NVIDIA_MOFED"):
        return ""
    return "add the nodes' RDMA resource, such as `rdma/ib`, to `resources.limits`"


def _lacks_interfaces(pod: Pod) -> str:
    has_them = pod.spec["hostNetwork"] or _has_claims(pod) or _has_networks(pod) or _asked(pod)
    return "" if has_them else f"list the GPUs' networks in the pod's annotation `{_INTERFACES}`"


def _lacks_daemon(pod: Pod) -> str:
    # A mirror may give the daemon's image any name, so any second container is taken for it.
    is_alone = sum(stays_running(pod.spec)) == 1
    return "add the receive daemon, `tcpgpudmarxd`, as a sidecar" if is_alone else _lacks_interfaces(pod)


_FABRICS = (
    _Fabric("EFA", r"FI_PROVIDER=efa|FI_EFA_USE_DEVICE_RDMA=1|NCCL_NET=(?:OFI|AWS)", _lacks_efa, r"FI_PROVIDER=[ts]"),
    _Fabric("GPUDirect-TCPX", r"NCCL_(?:GPUDIRECTTCPX|FASTRAK)_\w+=|NCCL_NET=(?:GPUDirectTCPX|FasTrak)", _lacks_daemon),
    _Fabric("GPUDirect RDMA", r"NCCL_NET=gIB", _lacks_interfaces),
    _Fabric(
        "InfiniBand",
        r"NCCL_NET=IB|NCCL_IB_HCA=[^\s^]|NCCL_IB_DISABLE=0|UCX_NET_DEVICES=mlx",
        _lacks_rdma,
        r"NCCL_IB_DISABLE=1",
    ),
)
_TUNING = "NCCL_IB_", "UCX_"
_OVER_TCP = r"NCCL_NET=Socket|NCCL_IB_DISABLE=1|FI_PROVIDER=(?:tcp|sockets)|\bgloo\b"


@cluster_check()
def fabric_is_requested(manifest: Manifest, world: World) -> Iterator[Finding]:
    if not manifest.pods or not _may_span_nodes(manifest):
        return
    settings = [each for pod in manifest.pods for each in _settings(pod.main)]
    offered = world.recall(_fabric_nodes, None)
    if not (settings or offered or any(map(_asked, manifest.pods))):
        return
    sets = pod_sets(manifest, world.neighbours(manifest))
    with_gpus = [each for each in sets if each.most and accelerators(each.pod.main["resources"])]
    # In a job with no GPUs, such as one of plain MPI, the role with many pods does the work.
    working = with_gpus or [each for each in sets if each.most > 1]
    if any(each.is_partial and not settings for each in sets) or _most_together(manifest, working) < 2:
        return
    said = " ".join(text for text, _ in settings)
    is_collective = injection_of(manifest.kind).is_distributed(manifest) or "." not in manifest.kind.group
    # Tuning that a Cluster gives to every pod does not say that this job counts on the fabric.
    of_cluster = manifest.target.origin.source
    settings = [
        (text, at)
        for text, at in settings
        if not text.startswith(_TUNING) or (is_collective and at.origin.source is not of_cluster)
    ]
    for fabric in _FABRICS:
        chosen = next(((found[0], at) for text, at in settings if (found := re.match(fabric.chosen_by, text))), None)
        if chosen and not re.search(f"{fabric.unless}|NCCL_NET=Socket", said):
            for pod in (each.pod for each in working if not each.is_partial or fabric.lacks is _lacks_efa):
                if help := fabric.lacks(pod):
                    message = f"the job is set up for {fabric.name}, but this pod has no access to it"
                    yield _missing(pod, message, help, (f"`{chosen[0].partition('=')[0]}` is set", chosen[1]))
            return
    if is_collective and not re.search(_OVER_TCP, said + "".join(command_line(pod.main) for pod in manifest.pods)):
        yield from _left_unused([each.pod for each in with_gpus if not each.is_partial], offered)


def _may_span_nodes(manifest: Manifest) -> bool:
    return "." in manifest.kind.group or manifest.kind.name in ("Job", "CronJob", "StatefulSet")


def _most_together(manifest: Manifest, sets: Sequence[PodSet]) -> float:
    """Replicas of a server and the pods of a sweep work apart, and so need no fabric."""
    if "." in manifest.kind.group:
        return sum(each.most if manifest.kind.is_batch or each.pod.group else each.gang for each in sets)
    meets = r"(?i)master.addr|rdzv|nnodes|num.machines|dist.init.addr|coordinator"
    return sum(each.most for each in sets if re.search(meets, str(each.pod.main.plain())))


def _settings(container: Node) -> list[tuple[str, Node]]:
    fields = container.fields
    return _settings_in(fields.get("env", ABSENT), fields.get("command", ABSENT), fields.get("args", ABSENT))


@memoize
def _settings_in(env: Node, command: Node, args: Node) -> list[tuple[str, Node]]:
    """NCCL's and its transports', from `env`, a script's `export` or `mpirun -x`."""
    names = "NCCL_", "FI_", "UCX_"
    variables = [each for each in env.items if each.fields.get("name", ABSENT).text.startswith(names)]
    found = [(f"{each['name'].text}={each['value'].text}", each) for each in variables]
    for word in (*command.items, *args.items):
        if "=" in word.text and "_" in word.text:
            code = re.sub(r"(?m)^\s*#.*|[\"']", "", word.text)
            found += ((each, word) for each in re.findall(r"\b(?:NCCL|FI|UCX)_\w+=\S*", code))
    return found


def _fabric_nodes(_: None, world: World) -> Objects | None:
    """All the Nodes, if any has a fabric."""
    nodes = world.all("Node")
    return nodes if any(_offers(node["status"]["allocatable"]) for node in nodes) else None


@memoize
def _offers(allocatable: Node) -> str:
    amounts = allocatable.fields.items()
    return next((name for name, each in amounts if re.search(FABRIC_RESOURCE, name) and thousandths(each.text)), "")


def _left_unused(pods: Sequence[Pod], nodes: Objects | None) -> Iterator[Finding]:
    asked = [(name, pod) for pod in pods for name in _asked(pod) if re.search(FABRIC_RESOURCE, name)]
    for pod in filter(_lacks_rdma, pods):
        if asked:
            name, other = asked[0]
            at = other.main["resources"]["limits"][name] or other.main["resources"]
            message = f"another pod of the job asks for `{name}`, and this one does not"
            yield _missing(pod, message, f"add `{name}` to `resources.limits`", ("it is asked for", at))
        elif nodes and (
            offer := _offered(nodes, next(iter(accelerators(pod.main["resources"]))), pod.spec["nodeSelector"])
        ):
            name, at = offer
            message = f"every node that this pod can run on has `{name}`, and it asks for none"
            yield _missing(pod, message, f"add `{name}` to `resources.limits`", ("a node has it", at))


@memoize
def _offered(nodes: Objects, gpu: str, selector: Node) -> tuple[str, Node] | None:
    wanted: Mapping[str, str] = labels_of(selector)
    suited = (each for each in nodes if wanted.items() <= labels_of(each["metadata"]["labels"]).items())
    amounts = [each["status"]["allocatable"] for each in suited if gpu in each["status"]["allocatable"]]
    names = set(map(_offers, amounts))
    return (name, amounts[0][name]) if len(names) == 1 and (name := names.pop()) else None


def _missing(pod: Pod, message: str, help: str, cause: tuple[str, Node]) -> Finding:
    at = next(iter(accelerators(pod.main["resources"]).values()), pod.main["resources"] or pod.main)
    note = "it reaches the other pods over TCP, if at all"
    return MISSING_FABRIC.warning(at, message, help=help, note=note, also=[cause], role=pod.role)
