"""One `--set` as a layer."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.fields import BadField, Match, Path, parse_leading_field, show_field
from kubeply.core.nodes import Map, Node, Null, Origin, Source, node_of
from kubeply.language.documents import models
from kubeply.language.documents.layers import Layer, misplaced_expressions, read_sections
from kubeply.language.documents.rule_syntax import Rule, read_rule
from kubeply.language.documents.validation import validate
from kubeply.syntax import parse_documents

_KEYED_ALREADY = (("pod", "containers"), ("pod", "initContainers"), ("pod", "volumes"), ("container", "env"))


class Launch(list[Layer]):
    """The settings of a command whose output is launched, so that no param's `example` may stand in for a value."""


def read_setting(text: str, number: int, findings: list[Finding]) -> Layer | None:
    """`--set FIELD=VALUE`. Diagnostics show it as line `number` of a file called `--set`."""
    source = Source("--set", "\n" * (number - 1) + text)
    origin = Origin(source, number)
    try:
        path, rest = parse_leading_field(text)
        if not rest.startswith("="):
            raise BadField(f"`{text}` is not of the form FIELD=VALUE")
        if any(segment is None or isinstance(segment, int) for segment in path):
            raise BadField("`--set` names a list's item by a key, as in `env[name=REGION]`, and not by `*` or an index")
    except BadField as error:
        findings.append(codes.INVALID_VALUE.error(origin, str(error)))
        return None
    known = len(findings)
    node = _nested(path, _setting_value(rest[1:], origin, len(text) - len(rest) + 1, findings), origin)
    model = validate(models.ProfileModel, node, findings, models.BODY_KEYS)
    findings += misplaced_expressions(node)
    sections = read_sections(node, findings)
    if not model or len(findings) > known:
        return None
    layer = Layer("--set", text, node, sections, model)
    layer.own_merge_rules = tuple(_keys_named_by(path, origin))
    return layer


def _keys_named_by(path: Path, origin: Origin) -> Iterator[Rule]:
    """A path that names an item by a key says that the list merges by it, even where no schema does."""
    for index, segment in enumerate(path):
        if isinstance(segment, Match) and index > 1 and path[:index] not in _KEYED_ALREADY:
            stated = node_of({"field": show_field(path[:index]), "mergeKey": segment.key}, origin)
            yield from filter(None, [read_rule(stated, [])])


def _setting_value(text: str, origin: Origin, offset: int, findings: list[Finding]) -> Node:
    def locate(line: int, column: int) -> Origin:
        return Origin(origin.source, origin.line, offset + column) if line == 1 else origin

    try:
        documents = parse_documents(Source("--set", text), findings, locate)
    except CompileError as refusal:
        findings += refusal.findings
        return Null(origin, is_blank=True)
    if len(documents) > 1:
        findings.append(codes.YAML_SYNTAX.error(origin, "this value holds several documents", help="put it in quotes"))
    if documents:
        return documents[0].moved(origin)
    return Null(origin) if text.strip().lower() in ("null", "~") else node_of(text.strip(), origin)


def _nested(path: Path, value: Node, origin: Origin) -> Node:
    for segment in reversed(path):
        if isinstance(segment, Match):
            fields = {"$patch": "delete"} if type(value) is Null else value.fields
            is_item = type(value) in (Null, Map)
            value = node_of([{segment.key: segment.text, **fields} if is_item else value], origin)
        else:
            value = node_of({segment: value}, origin)
    return value
