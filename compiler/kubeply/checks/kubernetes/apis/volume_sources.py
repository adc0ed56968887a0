"""The vendors' volume types, which a pod or a PersistentVolume may name."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.apis.rules import mapping, one_among
from kubeply.checks.requirements import (
    DNS_LABEL,
    FILLED,
    MAX_INT32,
    RELATIVE_PATH,
    Form,
    Rule,
    between,
    filled,
    quoted,
    required,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node

_BYTE = between(0, 255)
_ISCSI_NAME = Form(
    INVALID_VALUE,
    r"(?s)(?=iqn).*iqn\.\d{4}-\d{2}\.[-.A-Za-z0-9]+:[^,;*&$|\s]+|eui.[A-Za-z0-9]{16}|naa.[A-Za-z0-9]{32}",
    1000,
    "write a name such as `iqn.2001-04.com.example:storage`",
)
_NO_SLASH = Form(INVALID_VALUE, "[^/]*", MAX_INT32, "leave out `/`")
_HOSTS_AND_PORTS = Form(
    INVALID_VALUE, r"(?:(?:\[[^\],]*\]|[^:,]*):[^:,]*(?:,(?!\Z)|\Z))+", 1000, "write `host:port`, with commas between"
)


def _chap_has_secret(source: Node, key: str) -> Iterator[Finding]:
    if source["chapAuthDiscovery"] or source["chapAuthSession"]:
        yield from required(source, "secretRef", "for CHAP")


def _targets_have_lun(source: Node, key: str) -> Iterator[Finding]:
    if source["targetWWNs"]:
        yield from required(source, "lun", "with `targetWWNs`")
        yield from _BYTE(source["lun"], "lun")


def _uri_suits_disk(source: Node, key: str) -> Iterator[Finding]:
    uri, kind = source["diskURI"], source["kind"].text or "Shared"
    start = "/subscriptions/" if kind == "Managed" else "https://"
    if uri.text and not uri.text.startswith(start):
        yield INVALID_VALUE.error(uri, f"with `kind: {kind}`, `diskURI` must start with `{start}`")


def _options_are_unreserved(options: Node, key: str) -> Iterator[Finding]:
    for name, node in options.fields.items():
        if f".{name.partition('/')[0].lower()}".endswith((".kubernetes.io", ".k8s.io")):
            yield INVALID_VALUE.error(node, f"Kubernetes keeps the option {quoted(name)} for itself", help="rename it")


SOURCES: dict[str, Rule] = {
    "awsElasticBlockStore": mapping(volumeID=FILLED, partition=_BYTE),
    "azureDisk": mapping(_uri_suits_disk, diskName=FILLED, diskURI=FILLED, cachingMode=FILLED, kind=FILLED),
    "azureFile": mapping(secretName=FILLED, shareName=FILLED, secretNamespace=FILLED),
    "cephfs": mapping(monitors=FILLED),
    "cinder": mapping(volumeID=FILLED, secretRef=mapping(needs=["name"])),
    "fc": mapping(one_among("targetWWNs", "wwids"), _targets_have_lun),
    "flexVolume": mapping(driver=FILLED, options=_options_are_unreserved),
    "flocker": mapping(one_among("datasetName", "datasetUUID"), datasetName=_NO_SLASH),
    "gcePersistentDisk": mapping(pdName=FILLED, partition=_BYTE),
    "gitRepo": mapping(repository=FILLED, directory=RELATIVE_PATH),
    "glusterfs": mapping(endpoints=FILLED, path=FILLED, endpointsNamespace=filled(DNS_LABEL)),
    "iscsi": mapping(
        _chap_has_secret, targetPortal=FILLED, iqn=filled(_ISCSI_NAME), initiatorName=filled(_ISCSI_NAME), lun=_BYTE
    ),
    "photonPersistentDisk": mapping(pdID=FILLED),
    "portworxVolume": mapping(volumeID=FILLED),
    "quobyte": mapping(registry=filled(_HOSTS_AND_PORTS), volume=FILLED),
    "rbd": mapping(monitors=FILLED, image=FILLED),
    "scaleIO": mapping(needs=["volumeName"], gateway=FILLED, system=FILLED),
    "storageos": mapping(
        needs=["volumeName"], volumeName=DNS_LABEL, volumeNamespace=DNS_LABEL, secretRef=mapping(needs=["name"])
    ),
    "vsphereVolume": mapping(volumePath=FILLED),
}
