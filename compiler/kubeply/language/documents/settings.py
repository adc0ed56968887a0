"""A `--set`, or a layer body that belongs to no project, as a layer."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.fields import BadField, Match, Path, parse_leading_field, show_field
from kubeply.core.nodes import Map, Node, Null, Origin, Source, node_of
from kubeply.kube.schema import named_type
from kubeply.language.documents import models
from kubeply.language.documents.layers import Layer, misplaced_expressions, read_sections
from kubeply.language.documents.rule_syntax import Rule, read_rule
from kubeply.language.documents.validation import validate
from kubeply.syntax import parse_documents

_KEYED_ALREADY = (("pod", "containers"), ("pod", "initContainers"), ("pod", "volumes"), ("container", "env"))
# Mappings of single values, whose keys often hold dots.
_FLAT = (
    "annotations",
    "hadoopConf",
    "hard",
    "labels",
    "limits",
    "matchLabels",
    "nodeSelector",
    "requests",
    "sparkConf",
)
_END_OF_A_DOMAIN = re.compile(r"\.(?:com|io|org|net|dev|ai|sh|co)/")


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
        if _END_OF_A_DOMAIN.search(re.sub(r"\[[^\]]*\]", "[]", text.removesuffix(rest))):
            raise BadField("each dot in this field starts another key")
    except BadField as error:
        findings.append(codes.INVALID_VALUE.error(origin, str(error), help=brackets_help(text)))
        return None
    faults: list[Finding] = []
    node = _nested(path, setting_value(rest[1:], origin, len(text) - len(rest) + 1, faults), origin)
    layer = read_body("--set", text, node, faults)
    findings += (_about_first_key(fault, path) if fault.at is node[str(path[0])] else fault for fault in faults)
    if not layer or faults:
        return None
    layer.own_merge_rules = tuple(_keys_named_by(path, origin))
    return layer


def read_body(kind: str, name: str, node: Node, findings: list[Finding]) -> Layer | None:
    known = len(findings)
    model = validate(models.ProfileModel, node, findings, models.BODY_KEYS)
    findings += misplaced_expressions(node)
    sections = read_sections(node, findings)
    return Layer(kind, name, node, sections, model) if model and len(findings) == known else None


def _about_first_key(fault: Finding, path: Path) -> Finding:
    """A path has no indentation to check: it lacks its first key."""
    if fault.code != codes.UNKNOWN_FIELD.name or fault.replacement.lower() == str(path[0]).lower():
        return fault
    for part, type_name in (("container", "Container"), ("pod", "PodSpec"), ("metadata", "ObjectMeta")):
        if path[0] in named_type(type_name).fields and path[0] != "name":
            return fault._replace(help=f"it belongs under `{part}`: write `--set '{show_field((part, *path))}=...'`")
    if fault.replacement and path[0] != "replicas":
        return fault
    var, native = (show_field((root, *path)) for root in ("vars", "spec"))
    return fault._replace(help=f"a var is `{var}`, and a field of the workload is `{native}`")


def brackets_help(setting: str) -> str:
    """For a `--set` that was refused, where a key with dots in it seems to have been read as several."""
    try:
        path = parse_leading_field(setting)[0]
    except BadField:
        return ""
    words = [segment if isinstance(segment, str) and "." not in segment else "" for segment in path]
    start = next((index + 1 for index, word in enumerate(words) if word in (*_FLAT, "images")), 0)
    end = next((index + 1 for index, word in enumerate(words) if "/" in word), 0)
    if words[0] == "configMaps" and words[2:3] == ["data"] and not end:
        start, end = 3, 5
    elif start and words[start - 1] != "images":
        end = len(words)
    elif not start:
        start = max(end - 2, 1)
    if len(parts := words[start:end]) < 2 or not all(parts):
        return ""
    field = show_field((*path[:start], ".".join(parts), *path[end:]))
    return f"put a key that has dots in brackets: `--set '{field}=...'`"


def _keys_named_by(path: Path, origin: Origin) -> Iterator[Rule]:
    """A path that names an item by a key says that the list merges by it, even where no schema does."""
    for index, segment in enumerate(path):
        if isinstance(segment, Match) and index > 1 and path[:index] not in _KEYED_ALREADY:
            stated = node_of({"field": show_field(path[:index]), "mergeKey": segment.key}, origin)
            yield from filter(None, [read_rule(stated, [])])


def setting_value(text: str, origin: Origin, offset: int, findings: list[Finding]) -> Node:
    def locate(line: int, column: int) -> Origin:
        return Origin(origin.source, origin.line, offset + column) if line == 1 else origin

    try:
        documents = parse_documents(Source(origin.source.name, text), findings, locate)
    except CompileError as refusal:
        findings += refusal.findings
        return Null(origin, is_blank=True)
    if len(documents) > 1:
        findings.append(codes.YAML_SYNTAX.error(origin, "this value holds several documents", help="put it in quotes"))
    if documents and documents[0].text and re.match(rf"\s*{re.escape(documents[0].text)}[ \t]+#", text):
        help = "put the value in quotes of its own, as in `--set 'vars.note=\"fix #12\"'`"
        findings.append(codes.INVALID_VALUE.error(origin, "YAML would drop all from ` #` on, as a comment", help=help))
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
