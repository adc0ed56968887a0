"""The check stage: pure functions from finished objects and a cluster's versions to findings."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from kubeply.checks import structure
from kubeply.checks.placeholders import less_placeholders
from kubeply.checks.registry import Checks
from kubeply.checks.versions import for_version
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize, memoize_briefly
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Catalogue, Operator
from kubeply.kube.kinds import Kind
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

_KUBERNETES = Checks(f"{__name__}.kubernetes")
# Those that see the whole cluster.
ACROSS_OBJECTS = Checks(f"{__name__}.cluster"), Checks(f"{__name__}.placement.workloads")


def check_manifest(manifest: Manifest) -> list[Finding]:
    return check_structure(manifest) + check_behaviour(manifest)


def check_structure(manifest: Manifest) -> list[Finding]:
    """Against the schema, with the checks on single values."""
    checks_for(manifest.kind, manifest.target, frozenset(), "object")  # loading them declares those too
    findings = structure.check_structure(manifest, check_behaviour)
    # A placeholder is text, which the API server refuses where a number must be.
    return less_placeholders(findings, ["wrong-type"]) if manifest.kind.layout.has_placeholders else findings


def check_behaviour(manifest: Manifest) -> list[Finding]:
    """The checks on the object as a whole."""
    findings: list[Finding] = []
    for check in checks_for(manifest.kind, manifest.target, marks_of(manifest), "object"):
        findings += check(manifest)
    return less_placeholders(findings) if manifest.kind.layout.has_placeholders else findings


@memoize_briefly
def marks_of(manifest: Manifest) -> frozenset[str]:
    """The domains of its labels and annotations, and of its pods'."""
    marks = _marks(manifest.metadata)
    for pod in manifest.pods:
        if "metadata" in pod.template.fields:
            marks |= _marks(pod.template["metadata"])
    if "jobTemplate" in manifest.spec.fields:
        marks |= _marks(manifest.spec["jobTemplate"]["metadata"])
    return marks


def _marks(metadata: Node) -> frozenset[str]:
    return _domains(metadata["labels"], metadata["annotations"])


@memoize
def _domains(*mappings: Node) -> frozenset[str]:
    return frozenset(key.partition("/")[0] for mapping in mappings for key in mapping.fields if "/" in key)


@memoize
def checks_for(kind: Kind, target: Target, marks: frozenset[str], scope: str) -> list[Callable[..., Iterable[Finding]]]:
    """Kubernetes' own, and those of each operator that serves the kind, or acts on others and is in use here."""
    declared = [for_version(each, target) for each in _KUBERNETES.declared if each.is_for(kind, is_own_group=False)]
    for entry in target.catalogue.entries:
        is_own = kind.group in entry.groups
        acts_on_it = entry.marks and (any(map(target.runs, entry.names)) or not marks.isdisjoint(entry.marks))
        if (is_own or acts_on_it) and (checks := target.catalogue.operator(entry).trait(Checks)):
            owners = [name for name in entry.names if name in kind.operators] or entry.names
            declared += (for_version(each, target, owners) for each in checks.declared if each.is_for(kind, is_own))
    return [each.run for each in declared if each.scope == scope]


def load_checks(operators: Iterable[Operator]) -> None:
    """Those that any object meets, and these operators'."""
    for checks in filter(None, (_KUBERNETES, *ACROSS_OBJECTS, *(operator.trait(Checks) for operator in operators))):
        checks.declared  # noqa: B018 (reading it imports them)


def load_every_check(catalogue: Catalogue) -> None:
    """After this, `diagnostics.CODES` holds every check's code."""
    load_checks(catalogue.operators())
