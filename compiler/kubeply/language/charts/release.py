"""One task's chart on one cluster: its values, and the objects that Helm makes of them."""

from __future__ import annotations

import base64
import json
import math
import re
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.fields import Path, follow
from kubeply.core.generated import Generated, InGenerated
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Seq, Source, walk, with_field
from kubeply.kube.target import Target
from kubeply.language.applied import Applied
from kubeply.language.charts.altering import as_json
from kubeply.language.charts.capabilities import api_versions, kubernetes_version
from kubeply.language.charts.codes import CHART
from kubeply.language.charts.documents import Document, documents_of, objects_of
from kubeply.language.charts.expected import Expected
from kubeply.language.charts.helm import HelmError, Output, Release, find_helm, render
from kubeply.language.charts.package import Chart, chart_at, chart_in_archive
from kubeply.language.charts.settings import Settings, chart_steps, merged_keys
from kubeply.language.charts.tracing import cause_of
from kubeply.language.charts.values import as_helm_takes, given_values, merged_values, with_defaults
from kubeply.language.charts.vendored import vendored_archive
from kubeply.language.documents.conditions import When
from kubeply.language.documents.files import Files
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.operands import Fault, within_limits
from kubeply.language.evaluate.patches import directive
from kubeply.language.merge.nulls import without_typed_nulls
from kubeply.syntax.shared import parse_shared

_LONGEST_MESSAGE = 2000
_MOST_TRIES = 40


class Rendered(NamedTuple):
    manifests: tuple[Node, ...]
    findings: tuple[Finding, ...]
    output: Output


class TaskChart:
    """Raises `CompileError`."""

    def __init__(self, settings: Settings, namespace: str, target: Target, files: Files) -> None:
        node = settings.node
        self.settings = settings
        self.target = target
        self.files = files
        if "path" in node:
            self.chart = chart_at(node["path"], files)
        else:
            self.chart = chart_in_archive(vendored_archive(node, files), node["name"], files)
        try:
            helm = find_helm()
        except HelmError as error:
            raise CompileError(_failure(error, ABSENT, settings.stated)) from None
        self.findings: list[Finding] = []
        self.given = given_values(settings.steps, files, helm.release[0], self.findings)
        self.values = merged_values(self.given, self.chart, self.findings)
        if any(finding.severity == "error" for finding in self.findings):
            raise CompileError(*self.findings)
        apis = tuple(sorted(api_versions(target).union(each.text for each in node["apiVersions"])))
        name, kubernetes = node["releaseName"].text, kubernetes_version(target)
        self.release = Release(self.chart, _json(self.values), name, namespace or "default", kubernetes, apis, helm)

    def __str__(self) -> str:
        return f"{self.chart.top.name} {self.chart.top.metadata['version'].text}"

    @cached_property
    def rendered(self) -> Rendered:
        return _rendered(self.release, self.values, self.settings.stated)

    @property
    def manifests(self) -> tuple[Node, ...]:
        """The large CRDs, whose source keeps no text, have lost their nulls already."""
        objects = self.rendered.manifests
        return tuple(without_typed_nulls(each, self.target) if each.origin.source.text else each for each in objects)

    def with_values_of(self, applied: Sequence[Applied]) -> TaskChart:
        """The same chart, given only what these sections give it, and those other values that it cannot do without."""
        lower = self.value(applied, has_defaults=False)["values"]
        values, pending = self.values, [list(_differing(self.values, lower, ()))]
        for _ in range(_MOST_TRIES):
            if not pending or not (paths := pending.pop(0)):
                break
            fewer = reduce(lambda node, path: with_field(node, path, lower.at(*path)), paths, values)
            if not isinstance(_output(self.release._replace(values=_json(fewer))), HelmError):
                values = fewer
            elif paths[1:]:
                pending += (paths[: len(paths) // 2], paths[len(paths) // 2 :])
            elif inner := list(_differing(values.at(*paths[0]), lower.at(*paths[0]), paths[0])):
                pending.append(inner)
        other = copy(self)
        vars(other).pop("rendered", None)
        other.values, other.release = values, self.release._replace(values=_json(values))
        return other

    def value(self, applied: Sequence[Applied], has_defaults: bool) -> Node:
        """`chart` as these sections leave it, for rules and `explain`."""
        steps = chart_steps(applied)
        values = merged_values(given_values(steps, self.files, self.release.helm.release[0], []), self.chart, [])
        if has_defaults:
            values = with_defaults(values, _defaults(self.chart, self.settings.stated))
        keys = {"releaseName": self.settings.node["releaseName"]} if has_defaults and self._is_named_after_task else {}
        return with_field(Map(keys | {**merged_keys(steps).fields}, self.settings.stated), ["values"], values)

    @property
    def _is_named_after_task(self) -> bool:
        return "releaseName" not in merged_keys(self.settings.steps)

    def assignments(self, path: Path, base: Layer) -> Iterator[tuple[Layer, When | None, Node, bool]]:
        """What the chart, as `base`, and each layer and file said of a value, and whether that removes it."""
        if path and (default := follow(_defaults(self.chart, self.settings.stated), path)).is_set:
            yield base, None, default, False
        for step, given, _ in self.given:
            nodes = [follow(given, path[:depth]) for depth in range(len(path) + 1)]
            if nodes[-1] is not ABSENT:
                yield step.layer, step.when, nodes[-1], not nodes[-1].is_set or directive(nodes[-1]) == "delete"
            elif cuts := [each for each in nodes if each is not ABSENT and (directive(each) or not _is_tree(each))]:
                yield step.layer, step.when, cuts[0], True


def _differing(final: Node, lower: Node, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The keys of a mapping whose values are not the lower ones."""
    for key in {**lower.fields, **final.fields} if type(final) is Map else ():
        if (key in final.fields) != (key in lower.fields) or repr(final[key].plain()) != repr(lower[key].plain()):
            yield (*path, key)


def _is_tree(node: Node) -> bool:
    return node.is_set and node.value is None


@memoize
def _defaults(chart: Chart, stated: Origin) -> Node:
    """With origins that lead to this task."""
    sources: dict[str, Generated] = {}

    def moved(node: Node) -> Node:
        name = node.origin.source.name if isinstance(node.origin.source, Generated) else f"{chart.top.name}/Chart.yaml"
        source = sources.get(name) or sources.setdefault(name, Generated(name, "", stated))
        origin = Origin(source, node.origin.line, node.origin.column)
        if node.fields:
            return Map({key: moved(child) for key, child in node.fields.items()}, origin)
        return Seq(list(map(moved, node.items)), origin) if node.items else node.moved(origin)

    return moved(Expected.of(chart.top).default())


@memoize
def _json(values: Node) -> str:
    try:
        within_limits(values)
    except Fault as fault:
        raise CompileError(codes.LIMIT.error(values, str(fault))) from None
    for node in walk(values):
        if isinstance(node.value, float) and not math.isfinite(node.value):
            message = f"YAML reads `{node.text}` as a number that Helm cannot take"
            raise CompileError(codes.WRONG_TYPE.error(node, message, help="put it in quotes"))
    return as_json(values.plain())


@memoize
def _output(release: Release) -> Output | HelmError:
    """A failure is kept too, so that each cluster need not wait for it."""
    try:
        return render(release)
    except HelmError as error:
        return error
    except OSError as error:
        return HelmError(f"the chart cannot be copied for Helm: {error.strerror}")


@memoize
def _rendered(release: Release, values: Node, stated: Origin) -> Rendered:
    if isinstance(output := _output(release), HelmError):
        raise CompileError(_failure(output, values, stated))
    manifests: list[Node] = []
    findings: list[Finding] = []
    documents = list(documents_of(output.text))
    large = _definitions(tuple(each for each in documents if each.is_definition), stated)
    for document in documents:
        if shared := large.get(document):
            manifests.append(shared)
        else:
            source = Generated(document.template, document.text, stated, partial(cause_of, release, values, document))
            manifests += objects_of(source, findings)
    return Rendered(tuple(manifests), tuple(map(as_helm_takes, findings)), output)


@memoize
def _definitions(documents: tuple[Document, ...], stated: Origin) -> dict[Document, Node]:
    """CRDs run to megabytes, most of it the same schemas again and again, and seldom change with the values."""
    parts: dict[Any, Node] = {}
    found = {}
    for document in documents:
        origin = InGenerated(Generated(document.template, "", stated))
        if node := parse_shared(document.text, origin, parts):
            found[document] = node
    parts.clear()  # the reader holds it in a cycle, and the collector may be paused
    return found


def _failure(error: HelmError, values: Node, stated: Origin) -> Finding:
    said = " ".join(_hidden(error.said, values).split())
    said = said if len(said) <= _LONGEST_MESSAGE else f"{said[:_LONGEST_MESSAGE]}..."
    # How each version of Helm names a value that the schema refuses.
    paths = (re.split("[/.]", "".join(found)) for found in re.findall(r"(?m)^\s*- (?:at '/(.+?)'|(\S+)): ", error.said))
    refused = ((".".join(path), values.at(*path)) for path in paths)
    also = [(f"`{name}` is set", node.origin) for name, node in refused if node is not ABSENT]
    help = error.help
    if "missing in charts/ directory" in said:
        help = "run `helm dependency build` in the chart's folder, and commit its `charts/`"
    # The line that is shown may hold the values too.
    line = _hidden(stated.source.line(stated.line), values) if said != " ".join(error.said.split()) else ""
    at = (
        Origin(Source(stated.source.name, "\n" * (stated.line - 1) + line), stated.line, stated.column)
        if line
        else stated
    )
    return CHART.error(at, f"{error}: {said}" if said else str(error), help=help, also=also)


def _hidden(said: str, values: Node) -> str:
    """A value may be a password. One of a letter or two is hidden only in quotes, lest the message be lost."""
    texts = {node.text for node in walk(values) if type(node.value) is str and node.text.strip()}
    texts |= {line.strip() for text in texts for line in text.split("\n") if len(line.strip()) > 2}
    texts |= {
        spelt
        for text in texts
        for spelt in (
            json.dumps(text, ensure_ascii=False)[1:-1],
            repr(text)[1:-1],
            base64.b64encode(text.encode()).decode(),
        )
    }
    forms = []
    for text in sorted((text for text in texts if text in said), key=lambda text: (-len(text), text)):
        before, after = (
            ("(?<=[\"'])", "(?=[\"'])") if len(text) < 3 else (r"(?<!\w)", r"(?!\w)") if len(text) < 8 else ("", "")
        )
        forms.append(before + re.escape(text) + after)
    if not forms:
        return said
    template = r"(?P<template>(?<![\w./-])[\w./-]+/templates/[\w./-]+)"
    return re.sub("|".join((template, *forms)), lambda found: found["template"] or "(hidden)", said)
