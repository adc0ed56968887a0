"""The objects that a pod names, and those that a custom resource names in a pod's own terms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from kubeply.checks.cluster.registry import Reference, references
from kubeply.checks.injection import injection_of
from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, NOWHERE, Map, Node
from kubeply.kube.kinds import Kind, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema import is_namespaced
from kubeply.kube.target import Target

CLAIM = "PersistentVolumeClaim"
STORAGE_CLASS = "storage.k8s.io/StorageClass"
_REFUSED = "the API server refuses the pod"
_NEVER_STARTS = "the container never starts"
_PENDING = "the pod stays Pending"
_CLASSES = {"priorityClassName": "scheduling.k8s.io/PriorityClass", "runtimeClassName": "node.k8s.io/RuntimeClass"}
_KEY_SOURCES = {"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"}
_WHOLE_SOURCES = {"secretRef": "Secret", "configMapRef": "ConfigMap"}
_DEVICE_CLAIMS = {"resourceClaimName": "ResourceClaim", "resourceClaimTemplateName": "ResourceClaimTemplate"}
# All that `_of_parts` sees of a pod's own fields.
_NAMING = ("serviceAccountName", "serviceAccount", *_CLASSES, "imagePullSecrets", "resourceClaims", "volumes")


@memoize
def is_custom(kind: Kind) -> bool:
    return "." in kind.group and (not kind.group.endswith(".k8s.io") or kind.group.startswith("gateway."))


def has_namespace(manifest: Manifest) -> bool:
    return _is_namespaced(manifest.api_version, manifest.kind.name, manifest.target)


@memoize
def _is_namespaced(api_version: str, kind: str, target: Target) -> bool:
    try:
        return is_namespaced(api_version, kind, target)
    except CompileError:  # its CRD cannot be read, which the schema check reports
        return True


@references()
def named_by_pods(manifest: Manifest) -> Sequence[Reference]:
    kind, pods, namespace = manifest.kind, manifest.pods, manifest.namespace
    found: list[Reference] = []
    if pods:
        claim_templates = injection_of(kind).claim_templates(manifest)
        for pod in pods:
            found += _of_pod(pod.spec, namespace, claim_templates, pod.role if len(pods) > 1 else "")
    if is_custom(kind):
        outside: list[Reference] = []
        _collect([manifest.spec], namespace, {pod.spec for pod in pods}, outside)
        if outside:
            seen = {each.at for each in found}
            found += (each for each in outside if each.at not in seen)
        if found and not has_namespace(manifest):
            # Its pods run in the namespace of whatever uses it.
            return [replace(each, is_fatal=False) for each in found if each.namespace is None]
    if found and (not kind.is_described or kind.name == "PodTemplate" or injection_of(kind).is_partial):
        # It is a controller's affair what becomes of these, and it may fill in the names.
        return [replace(each, is_fatal=False) for each in found if not _is_pattern(each)]
    return found


def _is_pattern(reference: Reference) -> bool:
    return any("{" in node.text or "$" in node.text for node in (reference.at, *reference.keys))


def _of_pod(spec: Node, namespace: str, claim_templates: Node, role: str) -> list[Reference]:
    """Hardly two pods are the same, but the parts of them that name other objects mostly are."""
    mounts: list[Node] = []
    sources: list[Node] = []
    for container in containers_of(spec):
        fields = container.fields
        mounts += fields.get("volumeMounts", ABSENT), fields.get("volumeDevices", ABSENT)
        sources += _sources_of(container)
    return _of_parts(
        tuple(map(spec.fields.get, _NAMING)), tuple(mounts), tuple(sources), claim_templates, namespace, role
    )


@memoize
def _of_parts(
    values: tuple[Node | None, ...],
    mounts: tuple[Node, ...],
    sources: tuple[Node, ...],
    claim_templates: Node,
    namespace: str,
    role: str,
) -> list[Reference]:
    spec = Map({key: value for key, value in zip(_NAMING, values, strict=True) if value is not None}, NOWHERE)
    found = [*_of_settings(spec, namespace), *_of_volumes(spec["volumes"], namespace, claim_templates, *mounts)]
    for source in sources:
        found += _of_source(source, namespace)
    return [_with_role(each, role) for each in found] if role else found


@memoize
def _with_role(reference: Reference, role: str) -> Reference:
    return replace(reference, role=role)


def _of_settings(spec: Node, namespace: str) -> Iterator[Reference]:
    fields = spec.fields
    if account := spec["serviceAccountName"] or spec["serviceAccount"]:
        yield _account(account, namespace)
    for key, kind in _CLASSES.items():
        if key in fields:
            yield Reference(kind, fields[key], None, _REFUSED)
    if "imagePullSecrets" in fields:
        yield from _pull_secrets(fields["imagePullSecrets"], namespace)
    for claim in spec["resourceClaims"].items:
        for key, kind in _DEVICE_CLAIMS.items():
            yield Reference(f"resource.k8s.io/{kind}", claim[key], namespace, _PENDING)


@memoize
def _account(name: Node, namespace: str) -> Reference:
    return Reference("ServiceAccount", name, namespace, _REFUSED)


@memoize
def _pull_secrets(secrets: Node, namespace: str) -> list[Reference]:
    effect = "a private image cannot be pulled"
    return [Reference("Secret", each["name"], namespace, effect, is_fatal=False) for each in secrets]


def _sources_of(container: Node) -> list[Node]:
    fields = container.fields
    sources = [each.fields["valueFrom"] for each in fields.get("env", ABSENT).items if "valueFrom" in each.fields]
    return [*sources, *fields["envFrom"].items] if "envFrom" in fields else sources


@memoize
def _of_source(source: Node, namespace: str) -> list[Reference]:
    return [
        _data(kind, holder["name"], holder, namespace, [holder["key"]] if key in _KEY_SOURCES else [])
        for key, kind in (_KEY_SOURCES | _WHOLE_SOURCES).items()
        if (holder := source[key])
    ]


def _data(kind: str, name: Node, holder: Node, namespace: str, keys: Sequence[Node]) -> Reference:
    return Reference(kind, name, namespace, _NEVER_STARTS, is_optional=bool(holder["optional"]), keys=tuple(keys))


@memoize
def _of_volumes(volumes: Node, namespace: str, claim_templates: Node, *mounts: Node) -> list[Reference]:
    mounted: dict[str, list[Node]] = {}
    for mount in (mount for each in mounts for mount in each):
        mounted.setdefault(mount["name"].text, []).append(mount)
    replaced = {claim["metadata"]["name"].text for claim in claim_templates}
    # The kubelet passes over a volume that no container mounts, but the scheduler still waits for its claim.
    return [
        _as_mounted(each, volume, mounted[name])
        if name in mounted
        else replace(each, is_optional=each.kind not in (CLAIM, STORAGE_CLASS))
        for volume in volumes
        if (name := volume["name"].text) not in replaced
        for each in _of_volume(volume, namespace)
    ]


def _as_mounted(reference: Reference, volume: Node, mounts: Sequence[Node]) -> Reference:
    if reference.keys or not (volume["configMap"] or volume["secret"]):
        return reference
    return replace(reference, sub_paths=tuple(mount["subPath"] for mount in mounts if mount["subPath"].text))


@memoize
def _of_volume(volume: Node, namespace: str) -> list[Reference]:
    return list(_named_by_volume(volume, namespace))


def _named_by_volume(volume: Node, namespace: str) -> Iterator[Reference]:
    if claim := volume["persistentVolumeClaim"]:
        yield Reference(CLAIM, claim["claimName"], namespace, _PENDING, holder=claim)
    if name := volume.at("ephemeral", "volumeClaimTemplate", "spec", "storageClassName"):
        yield Reference(STORAGE_CLASS, name, None, _PENDING)
    if name := volume.at("csi", "nodePublishSecretRef", "name"):
        yield Reference("Secret", name, namespace, _NEVER_STARTS)
    for source in (volume, *volume["projected"]["sources"]):
        for key, kind in (("configMap", "ConfigMap"), ("secret", "Secret")):
            if holder := source[key]:
                keys = [item["key"] for item in holder["items"]]
                yield _data(kind, holder["secretName"] or holder["name"], holder, namespace, keys)


def _collect(nodes: Iterable[Node], namespace: str, pod_specs: set[Node], found: list[Reference]) -> None:
    """Outside the pods that kubeply can see, a field that is spelt as a pod's is taken to mean the same."""
    for node in nodes:
        if node.value is None and node not in pod_specs:
            if not _TELLING.isdisjoint(node.fields):
                found += _of_lookalike(node, node["namespace"].text or namespace)
            _collect(node.fields.values() or node.items, namespace, pod_specs, found)


def _of_lookalike(node: Node, namespace: str) -> Iterator[Reference]:
    for source in _sources_of(node):
        yield from _of_source(source, namespace)
    yield from _of_settings(node, namespace)
    for volume in node["volumes"]:
        yield from _of_volume(volume, namespace)
    yield from (replace(each, is_optional=True) for each in _of_source(node, namespace))
    yield Reference("Secret", node["secretName"], namespace, is_optional=True)
    yield Reference(STORAGE_CLASS, node["storageClassName"], None, "the claim is never bound")


_TELLING = frozenset(
    [
        *("env", "envFrom", "volumes", "imagePullSecrets", "serviceAccountName", "secretName", "storageClassName"),
        *_CLASSES,
        *_KEY_SOURCES,
        *_WHOLE_SOURCES,
    ]
)
