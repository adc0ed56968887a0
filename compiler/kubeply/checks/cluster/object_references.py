"""The objects that others than pods name, and those that a controller will make for an object that is in sight."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.cluster.names import MAKER, made
from kubeply.checks.cluster.pod_references import CLAIM, STORAGE_CLASS, has_namespace, is_custom
from kubeply.checks.cluster.registry import Reference, references
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, node_of
from kubeply.kube.kinds import Kind
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

_UNBOUND = "the claim is never bound"
# Custom resources that make no object that another might name, or whose makings are listed below.
_MAKE_NOTHING = ("monitoring.coreos.com/ServiceMonitor", "monitoring.coreos.com/PodMonitor", "keda.sh/ScaledObject")
_GROUPS_THAT_MAKE_NOTHING = ("gateway.networking.k8s.io", "cert-manager.io", "external-secrets.io", "bitnami.com")


@references()
def own_namespace(manifest: Manifest) -> Sequence[Reference]:
    name = manifest.metadata["namespace"]
    return _namespace(name, manifest.target) if name.text and has_namespace(manifest) else ()


@memoize
def _namespace(name: Node, target: Target) -> list[Reference]:
    is_made = any(option.text == "CreateNamespace=true" for option in target.sync_options)
    return [Reference("Namespace", name, None, "the API server refuses the object", is_optional=is_made)]


@references([CLAIM, "StatefulSet"])
def storage(manifest: Manifest) -> Iterator[Reference]:
    for claim in (manifest.node,) if manifest.kind.name == CLAIM else manifest.spec["volumeClaimTemplates"]:
        spec = claim["spec"]
        yield Reference(STORAGE_CLASS, spec["storageClassName"], None, _UNBOUND, is_optional="volumeName" in spec)
        yield Reference("PersistentVolume", spec["volumeName"], None, _UNBOUND)
        if claim is not manifest.node:  # its claims have this name, and a pod's number
            yield made(CLAIM, node_of(f"{claim['metadata']['name'].text}-{manifest.name.text}"), manifest.namespace)


@references(["PersistentVolume"])
def class_of_volume(manifest: Manifest) -> Iterator[Reference]:
    """A claim and a volume that are made by hand bind by a class's name, with no such class."""
    yield made(STORAGE_CLASS, manifest.spec["storageClassName"], None)


@references(["ServiceAccount"])
def secrets_of_account(manifest: Manifest) -> Iterator[Reference]:
    namespace = manifest.namespace
    for secret in manifest.node["imagePullSecrets"]:
        yield Reference("Secret", secret["name"], namespace, "a private image cannot be pulled", is_fatal=False)
    for secret in manifest.node["secrets"]:
        yield Reference("Secret", secret["name"], namespace, is_optional=True)


@references(["resource.k8s.io/ResourceClaim", "resource.k8s.io/ResourceClaimTemplate"])
def device_classes(manifest: Manifest) -> Iterator[Reference]:
    for request in (manifest.spec["spec"] or manifest.spec)["devices"]["requests"]:
        for choice in (request, request["exactly"], *request["firstAvailable"]):
            yield Reference("resource.k8s.io/DeviceClass", choice["deviceClassName"], None, "its pods stay Pending")


@references(["cert-manager.io/Certificate"])
def certificate(manifest: Manifest) -> Iterator[Reference]:
    issuer, namespace = manifest.spec["issuerRef"], manifest.namespace
    yield made("Secret", manifest.spec["secretName"], namespace)
    if issuer["group"].text in ("", "cert-manager.io"):
        kind = issuer["kind"].text or "Issuer"
        where = namespace if kind == "Issuer" else None
        yield Reference(f"cert-manager.io/{kind}", issuer["name"], where, "it is never issued", is_fatal=False)


@references(["external-secrets.io/ExternalSecret", "bitnami.com/SealedSecret"])
def synced_secret(manifest: Manifest) -> Iterator[Reference]:
    name = manifest.spec["target"]["name"] or manifest.name
    if manifest.spec["target"]["creationPolicy"].text != "None":
        yield made("Secret", name, manifest.namespace)


@references(["secrets-store.csi.x-k8s.io/SecretProviderClass"])
def provided_secrets(manifest: Manifest) -> Iterator[Reference]:
    for secret in manifest.spec["secretObjects"]:
        yield made("Secret", secret["secretName"], manifest.namespace)


def _may_make_others(kind: Kind) -> bool:
    is_known = kind.group in _GROUPS_THAT_MAKE_NOTHING or f"{kind.group}/{kind.name}" in _MAKE_NOTHING
    return is_custom(kind) and not is_known


@references(_may_make_others)
def maker(manifest: Manifest) -> Iterator[Reference]:
    """Operators name what they make after the object that asked for it."""
    yield Reference(MAKER, manifest.name, manifest.namespace, is_optional=True)
