"""The check stage on its own, for manifests from anywhere."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from kubeply.checks import check_manifest
from kubeply.checks.registry import Manifest
from kubeply.diagnostics import Diagnostic, Finding, Refusal
from kubeply.kinds import manifests_in
from kubeply.nodes import Source
from kubeply.read import parse_documents
from kubeply.report import collate, diagnose, not_allowed
from kubeply.target import NEWEST, Target
from kubeply.versions import Version, parse_version


def lint_sources(sources: Iterable[Source], target: Target, allow: Collection[str] = ()) -> tuple[Diagnostic, ...]:
    diagnostics = []
    for source in sources:
        faults: list[Finding] = []
        try:
            documents = parse_documents(source, faults)
        except Refusal as refusal:
            faults, documents = list(refusal.findings), []
        diagnostics += [diagnose(fault) for fault in faults]
        for node in manifests_in(documents):
            findings = not_allowed(check_manifest(Manifest(node, target)), allow)
            diagnostics += [diagnose(finding, [node], node.origin) for finding in findings]
    return collate(diagnostics)


def lint(
    text: str,
    *,
    name: str = "<text>",
    kubernetes: str | None = None,
    operators: Mapping[str, str] | None = None,
    allow: Collection[str] = (),
) -> tuple[Diagnostic, ...]:
    """Checks YAML or JSON manifests. Versions that are not given are the newest known."""
    target = Target(
        kubernetes=_version(kubernetes) if kubernetes else NEWEST,
        operators={operator: _version(version) for operator, version in (operators or {}).items()},
        has_argocd="argo-cd" in (operators or {}),
        assumes_operators=True,
    )
    return lint_sources([Source(name, text, is_data=True)], target, allow)


def _version(text: str) -> Version:
    if (version := parse_version(text)) is None:
        raise ValueError(f"`{text}` is not a version, such as 1.34 or 1.4.2")
    return version
