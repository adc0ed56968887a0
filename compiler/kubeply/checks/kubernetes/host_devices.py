"""Devices that are mounted from the host, though only a device plugin can let a container open them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.registry import check
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import is_accelerator, is_extended, requests_of

HOST_DEVICE = Code(
    "host-device",
    trigger="A container that is not privileged mounts the host's `/dev/infiniband`, or GPU devices that it also asks "
    "a device plugin for.",
    effect="It sees devices that it may not open. NCCL and libfabric try them all, and fail or fall back to TCP.",
    fix="Remove the `hostPath`, and ask for the device in `resources.limits`.",
)

FABRIC_RESOURCE = r"(?i)/efa$|rdma|roce|infiniband|mlnx|mellanox|hostdev|/hca|[-_/]ib\b"
# The host's path, and the resources whose plugins provide it.
_PLUGINS = {
    r"/dev/infiniband(?:/.*)?": FABRIC_RESOURCE,
    r"/dev/nvidia(?:\d+|ctl|-uvm)": r"^nvidia\.com/",
    r"/dev/(?:kfd|dri(?:/.*)?)": r"^amd\.com/gpu|^gpu\.intel\.com/",
    r"/dev/neuron\d+": r"/neuron",
}


@check()
def devices_come_from_plugins(manifest: Manifest) -> Iterator[Finding]:
    for pod in manifest.pods:
        for volume, resources in _of_host(pod.spec.fields.get("volumes", ABSENT)):
            for container in pod.spec["containers"]:
                mount = container["volumeMounts"].named(volume["name"].text)
                if mount and not container["securityContext"]["privileged"]:
                    yield from _faults(pod, container, volume["hostPath"]["path"], resources)


@memoize
def _of_host(volumes: Node) -> list[tuple[Node, str]]:
    paths = ((each, path) for each in volumes if (path := each["hostPath"]["path"].text).startswith("/dev/"))
    return [(each, names) for each, path in paths for device, names in _PLUGINS.items() if re.fullmatch(device, path)]


def _faults(pod: Pod, container: Node, path: Node, resources: str) -> Iterator[Finding]:
    asked = [name for name, amount in requests_of(container["resources"]).items() if amount and is_extended(name)]
    if name := next((name for name in asked if re.search(resources, name)), ""):
        yield HOST_DEVICE.warning(
            path,
            f"this mounts the host's devices in the container, but it may open only those that it gets for `{name}`",
            help="remove the volume and its mount; the device plugin adds what the container may use",
            role=pod.role,
        )
    elif resources == FABRIC_RESOURCE and all(map(is_accelerator, asked)) and not pod.spec["resourceClaims"]:
        yield HOST_DEVICE.warning(
            path,
            "a container that is not privileged may not open devices that it only mounts",
            help="ask for the nodes' RDMA or EFA resource in `resources.limits`, in place of this volume",
            role=pod.role,
        )
