"""PersistentVolumes, and the classes and drivers that make them."""

from __future__ import annotations

import posixpath
from collections.abc import Hashable, Iterable, Iterator

from kubeply.checks.kubernetes.apis.rules import (
    DISTINCT,
    all_of,
    distinct_by,
    keyed,
    mapping,
    needed,
    one_among,
    positive_amount,
)
from kubeply.checks.kubernetes.apis.volume_sources import SOURCES
from kubeply.checks.kubernetes.volumes import DRIVER_NAME, access_modes
from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    DNS_LABEL,
    FILLED,
    INVALID_NAME,
    LABEL_KEY,
    PATH_SEGMENT,
    PATH_WITHOUT_PARENT,
    SUBDOMAIN,
    Form,
    between,
    each,
    filled,
    one_of,
    only_with,
    quoted,
    required,
)
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest

_PROVISIONER = Form(INVALID_NAME, f"(?ai){LABEL_KEY.pattern}", 317, "name a driver, such as `ebs.csi.aws.com`")
_SECRET = mapping(needs=["name", "namespace"], name=SUBDOMAIN, namespace=DNS_LABEL)
_CSI = mapping(
    driver=filled(DRIVER_NAME),
    volumeHandle=FILLED,
    controllerPublishSecretRef=_SECRET,
    controllerExpandSecretRef=_SECRET,
    nodePublishSecretRef=_SECRET,
    nodeExpandSecretRef=_SECRET,
)
_SOURCES = {"csi": _CSI, "nfs": mapping(), "hostPath": mapping(), "local": mapping(path=filled(PATH_WITHOUT_PARENT))}
_SOURCES |= {key: rule for key, rule in SOURCES.items() if key != "gitRepo"}


def _only_storage(capacity: Node, key: str) -> Iterator[Finding]:
    others = [(name, node) for name, node in capacity.fields.items() if name != "storage"]
    for name, node in others:
        yield INVALID_VALUE.error(node, f"a volume's `capacity` cannot hold {quoted(name)}", help="set only `storage`")
    if not others:
        yield from needed(capacity, "storage")
    yield from positive_amount(capacity["storage"], "storage")


def _settings_suit_source(spec: Node, key: str) -> Iterator[Finding]:
    if "local" in spec:
        yield from required(spec, "nodeAffinity", "for a `local` volume")
    if "volumeAttributesClassName" in spec and "csi" not in spec:
        yield only_with(spec, "volumeAttributesClassName", "csi", spec["csi"])
    for source in ("cinder", "storageos"):
        yield from needed(spec[source]["secretRef"], "namespace")
    yield from needed(spec["iscsi"]["secretRef"], "name")
    policy, path = spec["persistentVolumeReclaimPolicy"], spec["hostPath"]["path"].text
    if policy.text == "Recycle" and path and not posixpath.normpath(path).strip("/"):
        yield CONFLICTING_FIELDS.error(policy, "recycling the `hostPath` `/` would wipe the node", help="use `Retain`")


_VOLUME = mapping(
    needs=["spec"],
    spec=mapping(
        one_among(*_SOURCES),
        _settings_suit_source,
        needs=["accessModes", "capacity"],
        accessModes=access_modes,
        capacity=_only_storage,
        nodeAffinity=mapping(needs=["required"]),
        storageClassName=SUBDOMAIN,
        volumeAttributesClassName=filled(SUBDOMAIN),
        volumeMode=FILLED,
        **_SOURCES,
    ),
)


@check(kinds=["PersistentVolume"])
def volume_has_a_size_and_a_source(volume: Manifest) -> Iterable[Finding]:
    return _VOLUME(volume.node, "")


def _parameters(parameters: Node, key: str) -> Iterator[Finding]:
    if "" in parameters.fields:
        yield INVALID_NAME.error(parameters[""], "this parameter has no name", help="name or remove it")
    if len(parameters.fields) > 512:
        yield INVALID_VALUE.error(parameters, f"there are {len(parameters.fields)} parameters, and the limit is 512")


def _not_recycled(policy: Node, key: str) -> Iterable[Finding]:
    return one_of("Delete", "Retain")(policy, key) if policy.text == "Recycle" else ()


def _demands(term: Node) -> Hashable:
    tests = term["matchLabelExpressions"]
    return frozenset((test["key"].text, frozenset(value.text for value in test["values"])) for test in tests)


_LABEL_TESTS = all_of(each(mapping(key=filled(LABEL_KEY), values=filled(DISTINCT))), keyed("key"))
_CLASS = mapping(
    provisioner=filled(_PROVISIONER),
    parameters=_parameters,
    reclaimPolicy=_not_recycled,
    volumeBindingMode=FILLED,
    allowedTopologies=all_of(
        each(mapping(needs=["matchLabelExpressions"], matchLabelExpressions=_LABEL_TESTS)), distinct_by(_demands)
    ),
)


@check(kinds=["storage.k8s.io/StorageClass"])
def storage_class_can_provision(storage_class: Manifest) -> Iterable[Finding]:
    return _CLASS(storage_class.node, "")


_ATTRIBUTES = mapping(needs=["parameters"], driverName=filled(_PROVISIONER), parameters=_parameters)


@check(kinds=["storage.k8s.io/VolumeAttributesClass"])
def attributes_class_has_attributes(attributes: Manifest) -> Iterator[Finding]:
    yield from _ATTRIBUTES(attributes.node, "")
    parameters = attributes.node["parameters"]
    if parameters.is_set and not parameters:
        yield INVALID_VALUE.error(parameters, "`parameters` is empty", help="set at least one")


_DRIVER = mapping(
    fsGroupPolicy=one_of("ReadWriteOnceWithFSType", "File", "None"),
    volumeLifecycleModes=each(one_of("Persistent", "Ephemeral")),
    nodeAllocatableUpdatePeriodSeconds=between(10),
    tokenRequests=all_of(
        each(mapping(expirationSeconds=between(600, 2**32))), distinct_by(lambda token: token["audience"].text)
    ),
)


@check(kinds=["storage.k8s.io/CSIDriver"])
def driver_has_known_settings(driver: Manifest) -> Iterator[Finding]:
    yield from _DRIVER(driver.spec, "spec")
    if PATH_SEGMENT.accepts(driver.name.text):  # or it has been reported
        yield from DRIVER_NAME(driver.name, "name")
