"""Turns findings into diagnostics: at the user's own line, each once, in a stable order."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from kubeply.core.diagnostics import CODES, CompileError, Diagnostic, Finding, KubeplyError, describe
from kubeply.core.fields import Path, follow, path_to, show_field
from kubeply.core.generated import traced
from kubeply.core.nodes import COMMAND_LINE, NOWHERE, Node, Origin, vars_behind
from kubeply.kube.catalogue import BUILT_IN, Catalogue
from kubeply.kube.objects import label
from kubeply.language.documents.arguments import key_at

# Codes for which a value is wrong, and not its key. Where that value is simply a var's, the var is what must change.
_FAULTS_OF_VALUES = ("wrong-type", "invalid-", "constraint", "replicas-zero")
_FAULTS_OF_PATHS = ("wrong-type", "invalid-", "unknown-field")


def diagnose(
    finding: Finding,
    manifests: Sequence[Node] = (),
    fallback: Origin = NOWHERE,
    affects: str = "",
    catalogue: Catalogue = BUILT_IN,
) -> Diagnostic:
    """`manifests` are searched for the field's name. `fallback` stands in for a value that no user wrote."""
    origin, field = _origin_of(finding.at), finding.field
    if isinstance(finding.at, Node) and not field:
        for manifest in manifests:
            if (path := _path_in(manifest, finding.at, finding.role, catalogue)) is not None:
                field = f"{label(manifest)} {show_field(path)}".rstrip()
                if origin.source.is_shipped and fallback is NOWHERE:
                    origin = follow(manifest, path[:-1]).origin
                break
    if origin.source.is_shipped:
        origin = fallback
    finding, origin = traced(finding, origin)
    others = [(words, _origin_of(place)) for words, place in finding.also]
    if isinstance(finding.at, Node) and finding.code.startswith(_FAULTS_OF_VALUES):
        while len(origin.via) == 1 and finding.at.text and origin.via[0][1].text == finding.at.text:
            ((name, value),) = origin.via
            others.append((f"`{name}` is used", origin))
            origin = value.origin
    notes = [finding.note] if finding.note else []
    notes += [f"{words} at {place}" for words, place in others if not place.source.is_shipped]
    notes += [f"`{name}` is {describe(value)}, set at {value.origin}" for name, value in vars_behind(origin)]
    if origin.source.name == "--set" and finding.code.startswith(_FAULTS_OF_PATHS):
        from kubeply.language.documents.settings import brackets_help

        finding = finding._replace(help=brackets_help(origin.source.line(origin.line)) or finding.help)
    key = key_at(origin)
    if finding.code == "unused-var" and origin.source.name in ("--matrix", "matrix"):
        origin, key = Origin(origin.source, origin.line), "".join(key.partition("]")[:2])  # once, not for each value
    diagnostic = Diagnostic(
        finding.severity,
        finding.code,
        finding.message,
        key or origin.source.name,
        1 if key else origin.line,
        origin.column,
        field,
        "" if key else _without_passwords(origin.source.line(origin.line)),
        tuple(notes),
        str(finding.help),
        (affects,) if affects else (),
        finding.replacement,
    )
    from kubeply.driver.secrets import without_secrets

    return without_secrets(diagnostic, origin, [_origin_of(finding.at), *(place for _, place in others)], manifests)


def _without_passwords(line: str) -> str:
    """Those in an address, such as a chart's repository. The columns stay as they are."""
    return re.sub(r"(?<=://)[^\s/@]*:[^\s/]*@", lambda found: "*" * (len(found[0]) - 1) + "@", line)


def _path_in(manifest: Node, node: Node, role: str, catalogue: Catalogue) -> Path | None:
    """A value that several pods share is named in the pod whose role the finding speaks of."""
    for pod in catalogue.pods_of(manifest) if role else ():
        if (
            pod.role == role
            and pod.template is follow(manifest, pod.path)
            and (rest := path_to(pod.template, node)) is not None
        ):
            return pod.path + rest
    return path_to(manifest, node)


def _origin_of(place: Node | Origin) -> Origin:
    return place.origin if isinstance(place, Node) else place


def not_allowed(findings: Iterable[Finding], allowed: Collection[str]) -> list[Finding]:
    kept = (finding for finding in findings if finding.code not in allowed or not CODES[finding.code].allowable)
    return [finding for finding in kept if not _is_label_of_run(finding)]


def _is_label_of_run(finding: Finding) -> bool:
    """A run labels its pods only where their kind has a place for labels. They go with their workload anyway."""
    return finding.code.endswith(("cannot-carry", "unreached")) and _origin_of(finding.at).source.name == "--run"


def without_echoes(findings: list[Finding], earlier: Sequence[Finding]) -> list[Finding]:
    """The findings, less those about a value that an earlier stage has already objected to."""
    if not findings or not earlier:
        return findings
    refused = {_origin_of(finding.at) for finding in earlier if finding.severity == "error"}
    repeated = {str(_origin_of(finding.at)) for finding in earlier if finding.code == "duplicate-key"}

    def is_echo(finding: Finding, at: Origin) -> bool:
        is_repeat = finding.code == "duplicate-item" and finding.severity == "warning" and str(at) in repeated
        return is_repeat or (at in refused and not at.source.is_shipped)

    return [finding for finding in findings if not is_echo(finding, _origin_of(finding.at))]


def collate(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """Each fault once, however many tasks it reaches, in the order of files and lines."""
    first: dict[tuple[str, int, int, str, str], Diagnostic] = {}
    affected: dict[tuple[str, int, int, str, str], set[str]] = {}
    for diagnostic in sorted(diagnostics, key=lambda diagnostic: diagnostic.affects):
        key = diagnostic.file, diagnostic.line, diagnostic.column, diagnostic.code, diagnostic.message
        first.setdefault(key, diagnostic)
        affected.setdefault(key, set()).update(diagnostic.affects)
    return tuple(replace(first[key], affects=tuple(sorted(affected[key]))) for key in sorted(first))


def has_errors(diagnostics: Iterable[Diagnostic], strict: bool = False) -> bool:
    return any(strict or diagnostic.severity == "error" for diagnostic in diagnostics)


def failure(*findings: Finding) -> KubeplyError:
    """The error to raise for faults that belong to no task."""
    return KubeplyError(collate(diagnose(finding, fallback=_origin_of(finding.at)) for finding in findings))


def diagnosed(findings: Iterable[Finding]) -> list[Diagnostic]:
    return [diagnose(finding, fallback=COMMAND_LINE) for finding in findings]


@contextmanager
def refusals(warnings: Iterable[Diagnostic] = ()) -> Iterator[None]:
    try:
        yield
    except CompileError as refusal:
        raise KubeplyError(collate([*warnings, *diagnosed(refusal.findings)])) from None
