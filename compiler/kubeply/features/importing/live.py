"""Takes from a live object what the API server and the controllers added to it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node, Seq, node_of, with_field, without
from kubeply.features.importing.kinds import Kinds
from kubeply.features.importing.server_defaults import without_defaults
from kubeply.kube.objects import label
from kubeply.language.importing.losses import NOT_IMPORTED
from kubeply.operators.argocd.syncing import TRACKING_ID

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SIGNS_OF_LIFE = ("uid", "resourceVersion", "creationTimestamp", "managedFields", "selfLink")
_SERVER_METADATA = frozenset(
    (*_SIGNS_OF_LIFE, "generation", "deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences", "finalizers")
)
_JOB_LABELS = r"(batch\.kubernetes\.io/)?(controller-uid|job-name|job-completion-index)"
_SERVER_LABELS = {
    "Job": _JOB_LABELS,
    "Namespace": r"kubernetes\.io/metadata\.name",
    "Pod": (
        rf"{_JOB_LABELS}|pod-template-(hash|generation)|controller-revision-hash"
        r"|statefulset\.kubernetes\.io/pod-name|apps\.kubernetes\.io/pod-index|topology\.kubernetes\.io/(region|zone)"
    ),
}
_SERVER_ANNOTATIONS = (
    r"kubectl\.kubernetes\.io/(last-applied-configuration|restartedAt)|deployment\.kubernetes\.io/.*"
    r"|deprecated\.daemonset\.template\.generation|pv\.kubernetes\.io/.*|kubernetes\.io/(psp|limit-ranger)"
    r"|batch\.kubernetes\.io/(job-tracking|job-completion-index|cronjob-scheduled-timestamp)"
    r"|volume\.(beta\.)?kubernetes\.io/(storage-provisioner|selected-node)|cni\.projectcalico\.org/(pod|container).*"
    rf"|k8s\.v1\.cni\.cncf\.io/networks?-status|{re.escape(TRACKING_ID)}"
)
_TOKEN_VOLUME = r"(kube-api-access|default-token)-[a-z0-9]{5}"
_ADMITTED_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for state in ("not-ready", "unreachable")
]


def is_live(manifest: Node) -> bool:
    return any(key in manifest["metadata"] for key in _SIGNS_OF_LIFE) or "phase" in manifest["status"]


def without_generated(manifests: Sequence[Node], findings: list[Finding]) -> list[Node]:
    """Leaves out the objects that would come back by themselves, such as the pods of a Deployment that is here."""
    present = {(each["kind"].text, each["metadata"]["name"].text) for each in manifests}
    kept = []
    for manifest in manifests:
        owners = manifest["metadata"]["ownerReferences"] if is_live(manifest) else ABSENT
        names = [(owner["kind"].text, owner["name"].text) for owner in owners]
        if makers := [name for name in names if name in present]:
            message = f"`{label(manifest)}` is left out, since `{'/'.join(makers[0])}` makes it"
            findings.append(NOT_IMPORTED.warning(owners, message))
        elif is_live(manifest) and _is_the_clusters_own(manifest):
            findings.append(
                NOT_IMPORTED.warning(manifest, f"`{label(manifest)}` is left out, since the cluster makes it")
            )
        else:
            kept.append(manifest)
            if names:
                message = f"`{label(manifest)}` is imported without its owner, `{'/'.join(names[0])}`"
                findings.append(NOT_IMPORTED.warning(owners, message, help="the owner may be the thing to import"))
    return kept


def _is_the_clusters_own(manifest: Node) -> bool:
    metadata, kind = manifest["metadata"], manifest["kind"].text
    return (
        kind in ("Event", "Node", "Lease")
        or label(manifest) == "ConfigMap/kube-root-ca.crt"
        or (label(manifest), metadata["namespace"].text) == ("Service/kubernetes", "default")
        or (kind == "Endpoints" and "endpoints.kubernetes.io/last-change-trigger-time" in metadata["annotations"])
    )


def without_server_fields(manifest: Node, kinds: Kinds, findings: list[Finding]) -> Node:
    """An object that is not live loses only its `status`, and the copy of itself that kubectl keeps."""
    annotations = manifest["metadata"]["annotations"]
    was_live, applied = is_live(manifest), _last_applied(annotations[_LAST_APPLIED])
    manifest = without(manifest, frozenset(["status"]))
    if not was_live:
        return _dropping(manifest, ("metadata", "annotations"), lambda key: key == _LAST_APPLIED)
    metadata = manifest["metadata"]
    gone = _SERVER_METADATA.union(["generateName"] if "name" in metadata else [])
    gone -= {"finalizers"} & applied["metadata"].fields.keys()
    manifest = with_field(manifest, ["metadata"], without(metadata, gone))
    kind = kinds.of(manifest)
    if mend := _BY_KIND.get((kind.group, kind.name)):
        manifest = mend(manifest, applied, findings)
    if kind.name in _SERVER_LABELS:
        manifest = _dropping(manifest, ("metadata", "labels"), re.compile(_SERVER_LABELS[kind.name]).fullmatch)
    for path in (("metadata",), ("spec", "template", "metadata")):
        manifest = _dropping(manifest, (*path, "annotations"), re.compile(_SERVER_ANNOTATIONS).fullmatch)
    if kind.group == "apps" and manifest.at("spec", "template", "spec", "restartPolicy").text == "Always":
        manifest = with_field(manifest, ("spec", "template", "spec", "restartPolicy"), ABSENT)
    return without_defaults(
        manifest, kinds.schema_of(manifest), applied, kinds.server_defaults if "." in kind.group else None
    )


def _last_applied(annotation: Node) -> Node:
    try:
        return node_of(json.loads(annotation.text))
    except (ValueError, RecursionError):
        return ABSENT


def _dropping(node: Node, path: tuple[str, ...], is_unwanted: Callable[[str], object]) -> Node:
    """Less some keys of the mapping at `path`, and less that mapping if they were all it had."""
    found = node.at(*path)
    rest = without(found, frozenset(filter(is_unwanted, found.fields)))
    return node if rest is found else with_field(node, path, rest or ABSENT)


def _filtered(node: Node, key: str, is_unwanted: Callable[[Node], object]) -> Node:
    kept = [item for item in node[key].items if not is_unwanted(item)]
    if len(kept) == len(node[key].items):
        return node
    return with_field(node, [key], Seq(kept, node[key].origin) if kept else ABSENT)


def _pod(manifest: Node, applied: Node, findings: list[Finding]) -> Node:
    def is_token(item: Node) -> object:
        return re.fullmatch(_TOKEN_VOLUME, item["name"].text)

    added = {"nodeName", "priority", "preemptionPolicy", "overhead", "ephemeralContainers"}
    if manifest["spec"]["serviceAccountName"].text == "default":
        added |= {"serviceAccountName", "serviceAccount"}
    spec = without(manifest["spec"], frozenset(added - applied["spec"].fields.keys()))
    spec = _filtered(spec, "volumes", is_token)
    spec = _filtered(spec, "tolerations", lambda toleration: toleration.plain() in _ADMITTED_TOLERATIONS)
    for key in ("containers", "initContainers"):
        if containers := [_filtered(container, "volumeMounts", is_token) for container in spec[key]]:
            spec = with_field(spec, [key], Seq(containers, spec[key].origin))
    return with_field(manifest, ["spec"], spec)


def _job(manifest: Node, applied: Node, findings: list[Finding]) -> Node:
    if manifest["spec"]["manualSelector"]:
        return manifest
    manifest = _dropping(manifest, ("spec", "template", "metadata", "labels"), re.compile(_JOB_LABELS).fullmatch)
    return _dropping(manifest, ("spec",), lambda key: key == "selector")


def _service(manifest: Node, applied: Node, findings: list[Finding]) -> Node:
    spec, sent = manifest["spec"], applied["spec"]
    added = {"clusterIPs", "ipFamilies", "healthCheckNodePort"} | (
        {"clusterIP"} if spec["clusterIP"].text != "None" else set()
    )
    spec = without(spec, frozenset(added - sent.fields.keys()))
    chosen = {port["nodePort"].value for port in sent["ports"]}
    ports = []
    for port in spec["ports"]:
        if "nodePort" in port and port["nodePort"].value not in chosen:
            help = "if clients rely on this number, put it back"
            findings.append(NOT_IMPORTED.warning(port["nodePort"], "the server may have chosen this port", help=help))
            port = without(port, frozenset(["nodePort"]))
        ports.append(port)
    return with_field(manifest, ["spec"], with_field(spec, ["ports"], Seq(ports, spec.origin)) if ports else spec)


def _claim(manifest: Node, applied: Node, findings: list[Finding]) -> Node:
    was_bound = "pv.kubernetes.io/bound-by-controller" in manifest["metadata"]["annotations"]
    return _dropping(manifest, ("spec",), lambda key: key == "volumeName" and was_bound)


def _service_account(manifest: Node, applied: Node, findings: list[Finding]) -> Node:
    return _filtered(manifest, "secrets", lambda secret: re.fullmatch(r".*-token-[a-z0-9]{5}", secret["name"].text))


_BY_KIND: dict[tuple[str, str], Callable[[Node, Node, list[Finding]], Node]] = {
    ("", "Pod"): _pod,
    ("", "Service"): _service,
    ("", "PersistentVolumeClaim"): _claim,
    ("", "ServiceAccount"): _service_account,
    ("batch", "Job"): _job,
}
