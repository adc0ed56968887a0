"""A chart's values: each layer's files and then its `values`, through the merge that config files go through."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, NOWHERE, Map, Node, Null, Scalar, Seq, without
from kubeply.core.scalars import read_bare
from kubeply.kube.embedded import VERBATIM
from kubeply.language.applied import Applied
from kubeply.language.charts.expected import Expected
from kubeply.language.charts.package import Chart
from kubeply.language.charts.settings import listed
from kubeply.language.documents.files import Files
from kubeply.language.evaluate.patches import discards, removes
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of
from kubeply.syntax import decode
from kubeply.syntax.manifests import documents_in

_EMPTY = Map({}, NOWHERE)


class Given(NamedTuple):
    """One document of values."""

    step: Applied
    node: Node
    is_file: bool


def given_values(steps: Sequence[Applied], files: Files, helm: int, findings: list[Finding]) -> list[Given]:
    """Lowest first. `helm` is its major version. Raises `CompileError`."""
    given: list[Given] = []
    for step in steps:
        chart = step.patches.chart
        if discards(values := chart["values"]):
            given = []
        if discards(chart["valueFiles"]):
            given = [each for each in given if not each.is_file]
        for name in (name for path in listed(chart["valueFiles"]) for name in files.named_by(path)):
            documents, faults = _file_of_values(name, files.content(name), helm)
            given += (Given(step, document, is_file=True) for document in documents)
            findings += faults
        if values.is_set and not removes(values):
            given.append(Given(step, without(values, frozenset(["$patch"])) if discards(values) else values, False))
    return given


def merged_values(given: Sequence[Given], chart: Chart, findings: list[Finding]) -> Node:
    values: Node = _EMPTY
    for step, node, is_file in given:
        rules = (rule for rule in step.merge_rules if rule.path[:2] == ("chart", "values"))
        place = place_of(VERBATIM, tuple((rule.path[2:], rule) for rule in rules))
        values, faults = merge(values, node if is_file else _with_text(node, chart), place)
        findings += faults
    return values if type(values) is Map else _EMPTY


@memoize
def _with_text(values: Node, chart: Chart) -> Node:
    return _typed(values, Expected.of(chart.top))


def _typed(node: Node, expected: Expected) -> Node:
    if not expected:
        return node
    if type(node) is Map:
        return Map({key: _typed(child, expected.child(key)) for key, child in node.fields.items()}, node.origin)
    if type(node) is Seq:
        inner = expected.item()
        return Seq([_typed(item, inner) for item in node.items], node.origin)
    is_text = type(node) is Scalar and type(node.value) is not str and expected.wants_text(node)
    return Scalar(node.text, node.text, node.origin) if is_text else node


@memoize
def _file_of_values(name: str, content: bytes, helm: int) -> tuple[list[Node], list[Finding]]:
    faults: list[Finding] = []
    documents = documents_in(decode(content, name, is_data=True), faults)
    faults = list(map(as_helm_takes, faults))
    for document in (each for each in documents if type(each) is not Map):
        faults.append(
            codes.WRONG_TYPE.error(document, f"a file of values must hold a mapping, not {describe(document)}")
        )
    if helm < 4 and documents[1:]:
        message, help = "Helm 3 reads only the first document of a file", "join them, or give each a file"
        faults.append(codes.MISPLACED.warning(documents[1], message, help=help))
        del documents[1:]
    if any(fault.severity == "error" for fault in faults):
        raise CompileError(*faults)
    return list(map(_as_helm_reads, documents)), faults


def as_helm_takes(fault: Finding) -> Finding:
    """What leaves a document readable does not stop Helm or kubectl. Of two equal keys, they take the last."""
    note = "the last one wins" if fault.code == codes.DUPLICATE_KEY.name else fault.note
    return fault._replace(severity="warning", note=note)


def _as_helm_reads(node: Node) -> Node:
    """A key with nothing after it is null, and a bare key such as `on` is read as a value would be."""
    if type(node) is Map:
        return Map({_key(key, child): _as_helm_reads(child) for key, child in node.fields.items()}, node.origin)
    if type(node) is Seq:
        return Seq(list(map(_as_helm_reads, node.items)), node.origin)
    return node if node.is_set else Null(node.origin)


def _key(key: str, value: Node) -> str:
    meaning, origin = read_bare(key), value.origin
    if meaning is key or not origin.source.line(origin.line).startswith(key, origin.column - 1):
        return key
    return f"{meaning:.7g}" if isinstance(meaning, float) else str(meaning).lower()


def with_defaults(values: Node, defaults: Node) -> Node:
    """As the templates see them. To a chart, empty text says that there is no value."""
    if type(defaults) is Map and (type(values) is Map or values is ABSENT):
        keys = {**defaults.fields, **values.fields}
        children = ((key, with_defaults(values[key], defaults[key])) for key in keys)
        origin = (defaults if values is ABSENT else values).origin
        return Map({key: child for key, child in children if child is not ABSENT}, origin)
    return defaults if values is ABSENT and defaults.value != "" else values
