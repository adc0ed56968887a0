"""The Deployment and Service of each component, and the mount that its model is given."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core.nodes import ABSENT, Node, node_of, with_field
from kubeply.kube.dependents import Dependent, mounted
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.operators.kserve.fields import WORKER, mode_of, storage_uri
from kubeply.operators.kserve.pods import has_runtime, role_of


def made_pods(service: Manifest) -> Iterator[Pod]:
    for pod in service.pods if mode_of(service.node) != "ModelMesh" else ():
        mounts, uri = pod.main["volumeMounts"], storage_uri(pod.holder).text
        if not mounts or "://" not in uri or uri.startswith(("oci", "file")) or role_of(pod) is WORKER:
            continue
        volume = "kserve-pvc-source" if uri.startswith("pvc://") else "kserve-provision-location"
        if not (mounts.named(volume) or pod.spec["volumes"].named(volume) or _fetches_its_own(pod)):
            yield mounted(pod, volume, "/mnt/models", [pod.main])


def _fetches_its_own(pod: Pod) -> bool:
    return pod.spec["initContainers"].named("storage-initializer").is_set


def dependents(service: Manifest) -> Iterator[Dependent]:
    """As in the `Standard` mode. Knative makes more of both, and refuses all that these do."""
    for pod in service.pods if mode_of(service.node) != "ModelMesh" else ():
        spec = node_of({"template": pod.template})
        yield Dependent("Deployment", ABSENT, spec, spec, role=pod.role)
        if role_of(pod) is not WORKER:
            yield Dependent("Service", ABSENT, _service_spec(pod), role=pod.role)


def _service_spec(pod: Pod) -> Node:
    """The first port is served as 80. A runtime's ports are merged with the model's, so those are not known here."""
    containers = pod.spec["containers"]
    ports = (containers.named("transformer-container") or containers.first)["ports"]
    if has_runtime(pod) or len(ports.items) < 2:
        return ABSENT
    made: list[Node] = []
    for port in ports:
        stated = {key: port[key] for key in ("name", "protocol") if key in port}
        made.append(with_field(node_of(stated, port.origin), ["port"], port["containerPort"] if made else node_of(80)))
    return node_of({"ports": made})
