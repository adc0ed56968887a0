"""Volumes, their mounts and persistent volume claims."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.kubernetes.environment import VOLUME_PATHS, field_path
from kubeply.checks.kubernetes.resources import SUSPICIOUS_AMOUNT, amount_of, size_in_bytes
from kubeply.checks.registry import check_value
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    FILLED,
    MAX_INT32,
    PATH_WITHOUT_PARENT,
    RELATIVE_PATH,
    SUBDOMAIN,
    Form,
    between,
    check_fields,
    clash,
    exactly_one,
    filled,
    one_of,
    only_with,
    reference,
    required,
    unique,
)
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node
from kubeply.kube.target import Target

DRIVER_NAME = Form(INVALID_VALUE, f"(?i){SUBDOMAIN.pattern}", 63, SUBDOMAIN.help)
_COMMON_SOURCES = ("emptyDir", "configMap", "secret", "persistentVolumeClaim", "projected", "downwardAPI", "hostPath")
_ABSOLUTE_PATH = Form(INVALID_VALUE, r"(?s)/.*", MAX_INT32, "start it with `/`")
# The kubelet keeps its own files, whose names start with two dots, beside these.
_FILE_PATH = Form(INVALID_VALUE, RELATIVE_PATH.pattern.replace("[^/]", r"(?!\.\.)[^/]"), MAX_INT32, RELATIVE_PATH.help)


def _file_mode(node: Node, key: str) -> Iterator[Finding]:
    mode = node.integer
    if mode is None:
        return
    looks_octal = 0 < mode <= 777 and set(str(mode)) <= set("01234567")
    help = f"write `0{mode}`, or `{int(str(mode), 8)}` in JSON" if looks_octal else "write a mode such as `0644`"
    if not 0 <= mode <= 0o777:
        yield INVALID_VALUE.error(node, f"`{key}` must be from 0 to 0777 in octal, not {mode} in decimal", help=help)
    elif node.text in ("400", "440", "444", "500"):
        yield SUSPICIOUS_AMOUNT.warning(node, f"`{key}: {mode}` is decimal, and gives the mode 0{mode:o}", help=help)


def _medium(node: Node, key: str) -> Iterator[Finding]:
    if node.text and not node.text.startswith("HugePages-"):
        yield from one_of("Memory", "HugePages")(node, key)


def _named_secret(node: Node, key: str) -> Iterator[Finding]:
    yield from required(node, "name")
    yield from SUBDOMAIN(node["name"], "name")


def access_modes(node: Node, key: str) -> Iterator[Finding]:
    modes = {mode.text: mode for mode in node}
    if "" in modes:
        yield from FILLED(modes[""], key)
    elif "ReadWriteOncePod" in modes and len(modes) > 1:
        message = "`ReadWriteOncePod` goes with no other access mode"
        yield CONFLICTING_FIELDS.error(modes["ReadWriteOncePod"], message, help="keep one")


check_fields("Volume", name=filled(DNS_LABEL))
check_fields("EmptyDirVolumeSource", sizeLimit=size_in_bytes, medium=_medium)
check_fields("HostPathVolumeSource", path=filled(PATH_WITHOUT_PARENT))
check_fields("NFSVolumeSource", server=FILLED, path=filled(_ABSOLUTE_PATH))
check_fields("CSIVolumeSource", driver=filled(DRIVER_NAME), nodePublishSecretRef=_named_secret)
check_fields("PersistentVolumeClaimVolumeSource", claimName=filled(reference))
check_fields("SecretVolumeSource", needs=["secretName"], secretName=reference, defaultMode=_file_mode)
check_fields(
    "ConfigMapVolumeSource",
    "ConfigMapProjection",
    "SecretProjection",
    needs=["name"],
    name=reference,
    defaultMode=_file_mode,
)
check_fields("DownwardAPIVolumeSource", "ProjectedVolumeSource", defaultMode=_file_mode)
check_fields("KeyToPath", "DownwardAPIVolumeFile", key=FILLED, path=filled(_FILE_PATH), mode=_file_mode)
check_fields("ServiceAccountTokenProjection", path=filled(_FILE_PATH), expirationSeconds=between(600, 2**32))
check_fields("EphemeralVolumeSource", needs=["volumeClaimTemplate"])
check_fields("PersistentVolumeClaim", needs=["spec"])
check_fields("VolumeDevice", name=FILLED, devicePath=filled(PATH_WITHOUT_PARENT))
check_fields(
    "VolumeMount",
    name=FILLED,
    mountPath=FILLED,
    subPath=RELATIVE_PATH,
    subPathExpr=RELATIVE_PATH,
    recursiveReadOnly=one_of("Disabled", "IfPossible", "Enabled"),
)
check_fields(
    "PersistentVolumeClaimSpec",
    needs=["accessModes"],
    accessModes=access_modes,
    volumeMode=FILLED,
    storageClassName=SUBDOMAIN,
    volumeAttributesClassName=SUBDOMAIN,
)


@check_value("Volume", "VolumeProjection")
def volume_has_one_source(volume: Node, target: Target) -> Iterator[Finding]:
    """With none, a volume is an `emptyDir`."""
    sources = [key for key, child in volume.fields.items() if type(child) is Map]
    if len(sources) > 1:
        yield clash(volume, sources[1], sources[0])
    elif sources and sources[0] not in _COMMON_SOURCES:
        from kubeply.checks.kubernetes.apis.volume_sources import SOURCES  # few pods have one

        if rule := SOURCES.get(sources[0]):
            yield from rule(volume[sources[0]], sources[0])


@check_value("ProjectedVolumeSource")
def projected_files_differ(volume: Node, target: Target) -> Iterator[Finding]:
    parts = ("secret", "configMap", "downwardAPI")
    return unique(
        [item for source in volume["sources"] for key in parts for item in source[key]["items"]], "path", "files"
    )


@check_value("DownwardAPIVolumeFile")
def file_has_one_source(file: Node, target: Target) -> Iterator[Finding]:
    yield from exactly_one(file, ("fieldRef", "resourceFieldRef"), "source")
    yield from field_path(file["fieldRef"]["fieldPath"], VOLUME_PATHS)
    yield from required(file["resourceFieldRef"], "containerName", "in a volume")


@check_value("VolumeMount")
def mount_is_consistent(mount: Node, target: Target) -> Iterator[Finding]:
    if mount["subPath"] and mount["subPathExpr"]:
        yield clash(mount, "subPathExpr", "subPath")
    if mount["recursiveReadOnly"].text in ("Enabled", "IfPossible"):
        if not mount["readOnly"]:
            yield only_with(mount, "recursiveReadOnly", "readOnly: true", mount["readOnly"])
        if mount["mountPropagation"].text not in ("", "None"):
            yield clash(mount, "recursiveReadOnly", "mountPropagation")


@memoize
def mounts_are_consistent(mounts: Node, devices: Node, is_privileged: bool) -> Sequence[Finding]:
    findings = [*unique(mounts, "mountPath", "mounts")]
    findings += [*unique(devices, "devicePath", "devices"), *unique(devices, "name", "devices")]
    for mount in mounts:
        if mount["mountPropagation"].text == "Bidirectional" and not is_privileged:
            message = "`Bidirectional` propagation needs a privileged container"
            help = "use `HostToContainer`, or set `securityContext.privileged`"
            findings.append(CONFLICTING_FIELDS.error(mount["mountPropagation"], message, help=help))
        if device := devices.named(mount["name"].text) or devices.named(mount["mountPath"].text, "devicePath"):
            message = "this volume or path is both a mount and a device"
            findings.append(
                CONFLICTING_FIELDS.error(
                    device,
                    message,
                    help="remove it from `volumeMounts` or from `volumeDevices`",
                    also=[("it is mounted", mount)],
                )
            )
    return findings


@check_value("PersistentVolumeClaimSpec")
def claim_is_complete(claim: Node, target: Target) -> Iterator[Finding]:
    storage = claim.at("resources", "requests", "storage")
    if not storage.is_set:
        yield MISSING_FIELD.error(claim, "this claim has no size", help="set `resources.requests.storage`")
    elif amount_of(storage) == 0:
        yield INVALID_VALUE.error(storage, "`storage` must be above 0")
    yield from size_in_bytes(storage, "storage")
    if "dataSource" in claim or "dataSourceRef" in claim:
        yield from _data_sources_agree(claim)


def _identity(source: Node) -> list[str]:
    return [source[key].text for key in ("apiGroup", "kind", "name")]


def _data_sources_agree(claim: Node) -> Iterator[Finding]:
    old, new = claim["dataSource"], claim["dataSourceRef"]
    source = new if new.is_set else old
    group, kind = source["apiGroup"], source["kind"]
    # Alone, a `dataSource` that is neither of these is dropped unread.
    is_known = (group.text, kind.text) in (("", "PersistentVolumeClaim"), ("snapshot.storage.k8s.io", "VolumeSnapshot"))
    if new.is_set or is_known:
        yield from (*FILLED(source["name"], "name"), *FILLED(kind, "kind"), *SUBDOMAIN(group, "apiGroup"))
        if kind.text and not group.text and not is_known:
            yield from required(source, "apiGroup", "for any kind but `PersistentVolumeClaim`")
    elif kind.text:
        message = "`dataSource` takes only a claim or a VolumeSnapshot, so this is dropped and the volume starts empty"
        yield INVALID_VALUE.warning(old, message, help="correct its `kind` and `apiGroup`, or use `dataSourceRef`")
    if old.is_set and new.is_set and _identity(old) != _identity(new):
        yield clash(claim, "dataSource", "dataSourceRef")._replace(message="`dataSource` differs from `dataSourceRef`")


@check_value("PersistentVolumeClaimTemplate")
def claim_template_is_unnamed(template: Node, target: Target) -> Iterator[Finding]:
    for key in ("name", "generateName", "namespace"):
        if node := template["metadata"][key]:
            message = f"an ephemeral volume's claim takes its `{key}` from the pod"
            yield INVALID_VALUE.error(node, message, help="remove it")
