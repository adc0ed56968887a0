"""The manifests that a Task's `from` names, and which of them is its workload."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, did_you_mean, listing
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.objects import ObjectId, label
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.files import Files
from kubeply.language.documents.layers import document_kind
from kubeply.language.evaluate.patches import has_pods


def plain_manifests(references: Node, files: Files, findings: list[Finding]) -> tuple[Node, ...]:
    by_file: dict[str, list[Node]] = {}
    for reference in entries(references):
        found = {
            name: [node for node in manifests if document_kind(node) in (None, "PodTemplate")]
            for name, manifests in files.manifests_named_by(reference, findings).items()
        }
        if not any(found.values()):
            help = "to build on another Task, use `extends`"
            raise CompileError(
                codes.INVALID_VALUE.error(reference, f"`{reference.text}` holds no manifests", help=help)
            )
        by_file |= found
    manifests = tuple(manifest for found in by_file.values() for manifest in found)
    first: dict[ObjectId, Node] = {}
    for manifest in manifests if len(by_file) > 1 else ():
        other = first.setdefault(identity := ObjectId.of(manifest), manifest)
        if identity.name and other.origin.source is not manifest.origin.source:
            message, also = f"`{label(manifest)}` is in two of the files of `from`", [("the other is", other.origin)]
            help = "keep one; to change an object, use `patches` or `objects`"
            raise CompileError(codes.DUPLICATE_NAME.error(manifest.origin, message, help=help, also=also))
    return manifests


def plain_workload(manifests: Sequence[Node], file: Node, kind: Node, catalogue: Catalogue, needs_one: bool) -> Node:
    """The object with pods; among several, the one of the Task's `type`."""
    named = "`, `".join(each.text for each in entries(file))
    found = [manifest for manifest in manifests if has_pods(manifest, catalogue)]
    if kind.is_set:
        kinds = {catalogue.kind_of(manifest).type_name for manifest in manifests}
        found = [manifest for manifest in manifests if catalogue.kind_of(manifest).type_name == kind.text]
        if not found:
            help = did_you_mean(kind.text, kinds, or_list="it has")
            raise CompileError(codes.UNKNOWN_REFERENCE.error(kind, f"`{named}` has no `{kind.text}`", help=help))
    if len(found) > 1 and not needs_one and not kind.is_set:
        return ABSENT
    if len(found) > 1:
        message = f"`{named}` has several workloads: {listing(map(label, found))}"
        help = (
            "move all but one to files of their own" if kind.is_set else "add `type: KIND` to say which is this task's"
        )
        note = "`pod`, `container`, `patches` and `images` reach them all, but `spec`, `roles` and the like need one"
        raise CompileError(codes.MISSING_FIELD.error(file, message, help=help, note=note))
    return found[0] if found else ABSENT
