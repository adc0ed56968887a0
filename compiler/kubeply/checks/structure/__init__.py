"""Holds a manifest to the schema of its cluster's versions, and runs the value checks on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from kubeply.checks.registry import VALUE_CHECKS
from kubeply.checks.requirements import DUPLICATE_ITEM
from kubeply.checks.structure import crd_codes as crd_codes  # `allow` must know them before any CRD is met
from kubeply.checks.structure.apis import check_identity, check_served, still_encrypted
from kubeply.checks.structure.keys import link_key, pruned_field, stray_key
from kubeply.checks.structure.scalars import check_list_size, check_scalar, wrong_type
from kubeply.checks.versions import hedged
from kubeply.core import codes
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.fields import Path
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Null, Seq, walk
from kubeply.core.versions import Version
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.definitions import Definitions
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.kube.schema.shapes import Shape, loose_shape, object_shape
from kubeply.kube.target import Target

_LEFT_OUT = (codes.MISSING_FIELD.name, "missing-volume", "unknown-port")
# Their `template.spec` looks like a pod's, but has other fields and needs no container names.
_GROUPS_WITH_POD_LOOKALIKES = ("serving.knative.dev",)


def check_structure(
    manifest: Manifest, others: Callable[[Manifest], Sequence[Finding]] = lambda _: ()
) -> list[Finding]:
    """`others` gives the findings of the checks to come, which a CRD's list keys are not to repeat."""
    node = manifest.node
    api_version, kind = manifest.api_version, manifest.kind.name
    findings = [] if api_version and kind and manifest.name.text else check_identity(node)
    if not api_version or not kind:
        return findings
    if ("sops" in node.fields or kind == "Secret") and (encrypted := still_encrypted(manifest)):
        return [encrypted]
    target = _versions_of(manifest.target)
    shape = object_shape(api_version, kind, target)
    findings += check_served(manifest)
    findings += _check(node, shape, target)
    if not shape.type.name and manifest.kind.group not in _GROUPS_WITH_POD_LOOKALIKES:
        template = named_type("PodTemplateSpec")
        for pod in manifest.pods:
            if pod.path and pod.template.is_set and _type_at(shape.type, pod.path).name != template.name:
                findings += _check(pod.template, loose_shape(template, shape), target)
    if shape.crd and any(each.code == DUPLICATE_ITEM.name for each in findings):
        last = {each.at: each for each in (*findings, *others(manifest)) if _is_repeat(each)}
        findings = [each for each in findings if not _is_repeat(each) or last[each.at] is each]
    return _less_left_out(findings, manifest, has_schema=bool(shape.type.name)) if findings else findings


def is_left_out(finding: Finding) -> bool:
    """Whether it speaks of something that a pod lacks, and that a preset or a runtime could supply."""
    return finding.code in _LEFT_OUT and finding.lacks != ("name",)


def _less_left_out(findings: list[Finding], manifest: Manifest, has_schema: bool) -> list[Finding]:
    """What the object's own schema requires stays required, even of a partial pod."""
    inside = {node for pod in manifest.pods if manifest.kind.is_partial(pod) for node in walk(pod.template)}
    return [each for each in findings if each.at not in inside or not is_left_out(each) or (has_schema and each.lacks)]


def check_built_pod(manifest: Manifest, pod: Pod) -> list[Finding]:
    """A pod that an operator builds from fields that stand elsewhere, less what has been said of those fields."""
    target = _versions_of(manifest.target)
    if not (findings := _check(pod.template, object_shape("v1", "PodTemplate", target).field("template"), target)):
        return []
    said = {(finding.code, finding.at) for finding in check_structure(manifest)}
    return [finding for finding in findings if (finding.code, finding.at) not in said]


def _is_repeat(finding: Finding) -> bool:
    return finding.code == DUPLICATE_ITEM.name and finding.severity == "error"


def check_as(node: Node, type_name: str, manifest: Manifest) -> Sequence[Finding]:
    """A part of the manifest that its CRD leaves open, as one of Kubernetes' own types."""
    target = _versions_of(manifest.target)
    holder = object_shape(manifest.api_version, manifest.kind.name, target)
    return _check(node, loose_shape(named_type(type_name), holder), target)


def _type_at(type: Type, path: Path) -> Type:
    for segment in path:
        type = type.child(segment) if isinstance(segment, str) else type.values or ANY
    return type


@memoize
def _versions_of(target: Target) -> Target:
    """One nameless Target for all clusters that run the same versions, so that they share results."""
    operators = tuple(sorted(target.operators.items()))
    stated = target.kubernetes, operators, target.crds, target.has_argocd, target.assumes_operators
    return _target(*stated, target.catalogue)


@memoize
def _target(
    kubernetes: Version,
    operators: Sequence[tuple[str, Version]],
    crds: Definitions,
    argocd: bool,
    assumes: bool,
    catalogue: Catalogue,
) -> Target:
    return Target(
        kubernetes=kubernetes,
        operators=dict(operators),
        crds=crds,
        has_argocd=argocd,
        assumes_operators=assumes,
        catalogue=catalogue,
    )


@memoize
def _check(node: Node, shape: Shape, target: Target) -> Sequence[Finding]:
    if shape.form == "mapping":
        findings = _check_mapping(node, shape, target)
    else:
        findings = _check_list(node, shape, target) if shape.form == "list" else check_scalar(node, shape)
    if not shape.keywords.is_set:
        return findings
    from kubeply.checks.structure.crds import check_beyond_structure

    if shape.keywords["x-kubernetes-embedded-resource"] and "metadata" in node:
        metadata = loose_shape(named_type("ObjectMeta"), shape)
        findings = [*findings, *(each for each in _check(node["metadata"], metadata, target) if each not in findings)]
    return [*findings, *(each for each in check_beyond_structure(node, shape, findings) if each not in findings)]


def _check_mapping(node: Node, shape: Shape, target: Target) -> Sequence[Finding]:
    if type(node) is not Map:
        return (wrong_type(node, shape.form),)
    findings: list[Finding] = []
    fields, kept = node.fields, shape.kept
    for key, child in fields.items():
        if not child.is_set:
            findings += _check_null(key, child, shape)
            continue
        inner = kept.get(key) or _shape_under(key, child, shape, findings)
        if inner is not None and type(child.value) is not inner.plain:
            findings += _check(child, inner, target)
    for key in shape.required:
        if key not in fields or not (fields[key].is_set or shape.takes_null(key)):
            missing = _missing(key, node, shape)
            findings += map(may_be_filled_in, missing) if shape.scope.is_undescribed and not shape.crd else missing
    for check in VALUE_CHECKS.get(shape.name, ()):
        if found := list(check(node, target)):
            if shape.scope.is_undescribed:
                found = list(map(may_be_filled_in, found))
            release = shape.scope.kubernetes if shape.is_native else shape.scope.operator
            findings += hedged(found, release) if release else found
    return findings


def may_be_filled_in(finding: Finding) -> Finding:
    """In a kind that nobody has described, a preset or the controller may supply what a pod lacks."""
    if finding.code not in (codes.MISSING_FIELD.name, "missing-volume"):
        return finding
    return finding._replace(severity="warning", note="kubeply does not know this kind, whose controller may supply it")


def _shape_under(key: str, child: Node, shape: Shape, findings: list[Finding]) -> Shape | None:
    """The shape of a key that this mapping has not been seen to keep. Adds to `findings` if it does not."""
    if key in shape.type.fields:
        if lack := shape.lack(key):
            findings += pruned_field(key, child, lack)
            return None
        inner = shape.kept[key] = shape.field(key)
        return inner
    if key[:1] in "<[" and (link := link_key(key, child)):
        findings.append(link)
    elif shape.values is None:
        findings += stray_key(key, child, shape.type, shape.parent, is_open=shape.is_open)
    return shape.values


def _missing(key: str, node: Node, shape: Shape) -> Iterator[Finding]:
    # A misspelt key is one fault, and has been reported with the right spelling.
    strays = [other for other in node.fields if other not in shape.type.fields] if shape.values is None else []
    hints = (
        finding.replacement for other in strays for finding in stray_key(other, node[other], shape.type, shape.parent)
    )
    if key not in hints:
        inner = shape.field(key).required if key in shape.type.fields else ()
        help = f"add `{key}`" + (f", with {listing(inner)}" if inner else "")
        yield codes.MISSING_FIELD.error(node, f"`{key}` is required here, and is not set", help=help, lacks=[key])


def _check_null(key: str, null: Node, shape: Shape) -> Iterator[Finding]:
    if not shape.scope.is_custom or key not in shape.type.fields or key in shape.required or shape.takes_null(key):
        return
    form = shape.type.fields[key].form
    if form in ("list", "mapping"):
        yield codes.NULL_LIST.warning(
            null,
            f"`{key}` has nothing under it, so it is null where a {form} should be",
            note="a custom resource's schema allows no null: a server-side apply refuses it, "
            "and other ways of applying drop it",
            help=f"remove `{key}`, or write `{key}: {'[]' if form == 'list' else '{}'}`",
        )


def _check_list(node: Node, shape: Shape, target: Target) -> list[Finding]:
    if type(node) is not Seq:
        return [wrong_type(node, shape.form)]
    findings = check_list_size(node, shape)
    inner = shape.values
    if inner is None or inner.form == "any":
        return findings
    for item in node.items:
        if type(item) is Null:
            # Kubernetes' own kinds read a null item as an empty one.
            if (shape.scope.is_custom or inner.required) and not (inner.crd and inner.crd.takes_null):
                findings.append(wrong_type(item, inner.form))
        elif type(item.value) is not inner.plain:
            findings += _check(item, inner, target)
    return findings


def unknown_fields(patch: Node, type: Type, parent: Type = ANY) -> Iterator[Finding]:
    """The keys of a layer's patch that no version has. Any value may still be an expression, so none is judged."""
    if type.form == "list":
        for item in patch.items:
            yield from unknown_fields(item, type.values or ANY, parent)
    elif type.form == "mapping":
        for key, child in patch.fields.items():
            if key in type.fields or type.values:
                yield from unknown_fields(child, type.child(key), type)
            elif child.is_set and key != "$patch":
                yield from stray_key(key, child, type, parent)
