"""One document as a layer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe, did_you_mean, suggest
from kubeply.core.fields import Path
from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq, node_of, walk, with_field, without
from kubeply.language.documents import models
from kubeply.language.documents.conditions import When, entries, read_when
from kubeply.language.documents.files import library_of, qualified
from kubeply.language.documents.params import Declaration, read_params
from kubeply.language.documents.rule_syntax import Rule, read_rule
from kubeply.language.documents.validation import unknown_key, validate

NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,239}")
NAME_HELP = "use lower-case letters, digits, `.`, `_` and `-`, and start with a letter or digit"
MODELS: dict[str, type[models.Model]] = {
    "Cluster": models.ClusterModel,
    "Profile": models.ProfileModel,
    "Task": models.TaskModel,
    "PodTemplate": models.PodTemplateModel,
}
# Those that are no layers come last.
KINDS = (*MODELS, "WorkloadKind", "Library")
IDENTITY = frozenset(["apiVersion", "kind", "metadata"])
_DOCUMENT_KEYS = models.BODY_KEYS | IDENTITY
_PATCH_KEYS = models.BODY_KEYS - {"vars", "workloadName"}
# What may hold an expression inside a key that otherwise takes none.
_EVALUATED = {"when": frozenset(["if"]), "rules": frozenset(["assert"]), "params": frozenset(["default", "example"])}
_PATH_KEYS = ("from", "crds", "inventory")
_NAME_KEY = frozenset(["name"])


class Section:
    """A layer's own body, or one of its overrides."""

    __slots__ = ("allow", "body", "has_expressions", "params", "rules", "vars", "when", "workload_name")

    def __init__(
        self, node: Node, when: When | None = None, rules: Sequence[Rule] = (), params: Sequence[Declaration] = ()
    ) -> None:
        self.when = when
        self.rules = rules
        self.params = params
        self.vars = node["vars"]
        if defaults := {each.name: each.node["default"] for each in params if "default" in each.node.fields}:
            self.vars = Map({**defaults, **self.vars.fields}, (self.vars or node["params"]).origin)
        self.workload_name = node["workloadName"]
        self.allow = entries(node["allow"])
        self.body = Map({key: child for key, child in node.fields.items() if key in _PATCH_KEYS}, node.origin)
        self.has_expressions = "${{" in node.origin.source.text


class Layer:
    """A document, a `--set`, or something else that has a place in a task's stack."""

    def __init__(
        self,
        kind: str,
        name: str,
        node: Node,
        sections: Sequence[Section],
        model: models.Model | None = None,
        is_broken: bool = False,
    ) -> None:
        self.kind = kind  # a document's kind, or `--set`, `matrix`, `type` or `from`
        self.name = name  # `LIBRARY/NAME` for a library's
        self.node = node
        self.head = node  # at least the keys by which a project knows a task: see `outlines.py`
        self.model = model  # its own keys, as pydantic validated them
        self.origin = node["metadata"]["name"].origin if kind in MODELS and name else node.origin
        self.library = library_of(node.origin)
        self.sections = sections
        self.has_chart = self.has_vars = False  # the second counts params and a `workloadName`, which see them
        for section in sections:
            self.has_chart |= "chart" in section.body.fields
            self.has_vars |= bool(section.params) or section.vars is not ABSENT or section.workload_name is not ABSENT
        self.uses = entries(node["uses"])
        self.role_uses = list(_role_uses(node)) if "roles" in node.fields else ()
        self.is_launch = kind.startswith("--") or kind == "vars"  # an option of the command, or Python's `vars`
        self.is_own = kind == "Task" or self.is_launch  # it speaks for one task, and must make sense for it
        self.is_broken = is_broken  # it has a fault that makes what stands on it not worth compiling
        self.own_merge_rules: tuple[Rule, ...] = ()  # unlike `rules`, these hold for this layer alone
        self.part_of: Layer | None = None  # the document, where this is only the part that a role uses, or the rest
        self.parts: dict[Path | None, Layer] = {}
        self.reach = ""  # the role or group to which it is narrowed

    @cached_property
    def file_references(self) -> list[tuple[Node, bool]]:
        """Each path that it holds, with whether it may name a folder."""
        found = [(each, True) for key in _PATH_KEYS if key in self.node.fields for each in entries(self.node[key])]
        for section in self.sections:
            if "chart" not in section.body.fields and "configMaps" not in section.body.fields:
                continue
            chart = section.body["chart"]
            found += ((each, False) for each in entries(chart["valueFiles"]))
            found += ((each, True) for each in entries(chart["path"]))
            for config_map in section.body["configMaps"].fields.values():
                found += ((each, False) for each in entries(config_map["files"]))
        return found

    @property
    def whole(self) -> Layer:
        """Not an attribute, since a layer that held itself would outlive its project."""
        return self.part_of or self

    def __str__(self) -> str:
        return f"{self.kind} {self.name}" + (f" for {self.reach}" if self.reach else "")


def _roles_and_groups(body: Node) -> Iterator[tuple[tuple[str, ...], Node]]:
    """By name, each role before its groups."""
    for name, role in sorted(body["roles"].fields.items()):
        yield ("roles", name), role
        for key, group in sorted(role["groups"].fields.items()) if "groups" in role.fields else ():
            yield ("roles", name, "groups", key), group


def _role_uses(body: Node) -> Iterator[tuple[tuple[str, ...], Node]]:
    using = ((path, styling) for path, styling in _roles_and_groups(body) if "uses" in styling.fields)
    return ((path, name) for path, styling in using for name in entries(styling["uses"]))


def document_kind(node: Node) -> str | None:
    kind = node["kind"].text
    is_ours = kind in KINDS and node["apiVersion"].text == ("v1" if kind == "PodTemplate" else models.API_VERSION)
    return kind if is_ours else None


def not_a_document(node: Node) -> Finding:
    """Why a YAML document under `profiles/` is none of kubeply's kinds."""
    kind, api_version = node["kind"], node["apiVersion"]
    for key, child in node.fields.items():
        if key not in IDENTITY and key.lower() in ("kind", "apiversion"):
            return unknown_key(key, child, IDENTITY)
    if api_version.text.lower().startswith("kubeply") or (kind.text in MODELS and "/" not in api_version.text):
        if kind.text not in KINDS:
            help = did_you_mean(kind.text, KINDS, or_list="the kinds are")
            return codes.INVALID_VALUE.error(kind or node, f"`kind` cannot be {describe(kind)}", help=help)
        wanted = "v1" if kind.text == "PodTemplate" else models.API_VERSION
        message = f"a {kind.text}'s `apiVersion` cannot be {describe(api_version)}"
        return codes.INVALID_VALUE.error(api_version or node, message, help=f"write `apiVersion: {wanted}`")
    if kind.text.lower().strip(".,;") == "podtemplate":
        return codes.INVALID_VALUE.error(kind, f"`kind` cannot be `{kind.text}`", help=suggest("PodTemplate"))
    message = f"this {kind.text or 'document'} is not a Cluster, Profile, Task or PodTemplate, and no document names it"
    help = "name this file in a Task's `from`, or start its name with `_` to have it ignored"
    return codes.MISPLACED.error(kind or node, message, help=help)


def read_document(kind: str, node: Node, findings: list[Finding]) -> Layer:
    known = len(findings)
    findings += name_faults(kind, node)
    others = IDENTITY if kind == "PodTemplate" else _DOCUMENT_KEYS
    if kind == "Task" and type(node["clusters"]) is Map:
        validate(models.TaggedModel, node["clusters"], findings)
        others |= {"clusters"}
    model = validate(MODELS[kind], node, findings, others)
    for key in ("clusters", "matrix") if kind == "Task" else ():
        # Elsewhere such a key says nothing, but here that would send the task to every cluster.
        if isinstance(empty := node[key], Null) and empty.is_blank:
            findings.append(codes.INVALID_VALUE.error(empty, f"`{key}` is empty", help="give it a value, or remove it"))
    if kind == "PodTemplate":
        sections = [Section(_pod_template_body(node, findings))]
    else:
        if misplaced := list(misplaced_expressions(node)):
            places = {finding.at for finding in misplaced}
            findings[known:] = [finding for finding in findings[known:] if finding.at not in places] + misplaced
        sections = read_sections(with_field(node, ["metadata"], without(node["metadata"], _NAME_KEY)), findings)
    is_broken = model is None or any(finding.code != codes.UNKNOWN_FIELD.name for finding in findings[known:])
    return Layer(kind, qualified(node["metadata"]["name"]), node, sections, model, is_broken)


def name_faults(kind: str, node: Node) -> Iterator[Finding]:
    name = node["metadata"]["name"]
    if not name.is_set:
        for key, child in (node["metadata"].fields or node.fields).items():
            if key.lower() in ("name", "metadata") and key not in ("name", "metadata"):
                yield unknown_key(key, child, ["name", "metadata"])
        place = node["metadata"] if "metadata" in node.fields else node
        yield codes.MISSING_FIELD.error(place, f"this {kind} has no name", help="add `metadata: {name: ...}`")
    elif "${{" in name.text:
        if kind != "Task":
            yield codes.MISPLACED.error(
                name, "only the name of a Task with a `matrix` may hold an expression", help="write the name itself"
            )
    elif not NAME.fullmatch(name.text):
        yield codes.INVALID_VALUE.error(name, f"{describe(name)} cannot be a {kind}'s name", help=NAME_HELP)
    elif name.text == "default" and kind == "Profile":
        help = "rename it and list it in `uses`, or make it a PodTemplate"
        yield codes.INVALID_VALUE.error(name, "the name `default` is kept for PodTemplates", help=help)


def _pod_template_body(node: Node, findings: list[Finding]) -> Node:
    template = node["template"]
    for key, child in template.fields.items():
        if key not in ("metadata", "spec"):
            findings.append(unknown_key(key, child, ["metadata", "spec"]))
        elif child.is_set and type(child) is not Map:
            findings.append(codes.WRONG_TYPE.error(child, f"`{key}` takes a mapping, not {describe(child)}"))
    pod = {key: _without_placeholders(key, child) for key, child in template["spec"].fields.items()}
    if template["metadata"].fields:
        pod["metadata"] = template["metadata"]
    return node_of({"pod": Map(pod, template.origin)} if pod else {}, node.origin)


def _without_placeholders(key: str, node: Node) -> Node:
    """The API server wants an image in every container, so PodTemplates give their stand-in containers a dummy."""
    stand_ins = {"containers": ("default", "primary"), "initContainers": ("default-init",)}.get(key)
    if not stand_ins or type(node) is not Seq:
        return node
    kept = [item for item in node.items if (key, item["name"].text) != ("initContainers", "primary-init")]
    image = frozenset(["image"])
    items = [without(item, image) if item["name"].text in stand_ins else item for item in kept]
    return Seq(items, node.origin)


def misplaced_expressions(node: Node) -> Iterator[Finding]:
    if "${{" not in node.origin.source.text:
        return
    for key, child in node.fields.items():
        if key == "overrides":
            for override in child.items:
                yield from misplaced_expressions(override)
        elif key not in _DOCUMENT_KEYS and not key.startswith("x-"):
            parts = [child] if key not in ("rules", "params") else child.items or child.fields.values() or [child]
            yield from _expressions_in(key, (without(part, _EVALUATED.get(key, frozenset())) for part in parts))
    yield from _expressions_in("uses", (styling["uses"] for _, styling in _roles_and_groups(node)))


def _expressions_in(key: str, nodes: Iterable[Node]) -> Iterator[Finding]:
    for inner in (inner for node in nodes for inner in walk(node) if "${{" in inner.text):
        help = "write the value out; to choose between values, use `overrides`"
        yield codes.MISPLACED.error(inner, f"`{key}` cannot hold an expression", help=help)


def read_sections(node: Node, findings: list[Finding]) -> list[Section]:
    sections = [_section(node, None, findings)]
    for override in node["overrides"].items:
        for key in ("uses", "overrides"):
            if key in override:
                help = "move it to the top of the layer, and put the condition inside what it names"
                findings.append(codes.MISPLACED.error(override[key], f"an override cannot hold `{key}`", help=help))
        body = without(override, frozenset(["uses", "overrides"]))
        if validate(models.OverrideModel, body, findings, models.BODY_KEYS) and (when := read_when(body, findings)):
            sections.append(_section(body, when, findings))
    return sections


def unknown_chart_keys(chart: Node) -> Iterator[Finding]:
    known = [field.alias or name for name, field in models.ChartModel.model_fields.items()]
    for key, child in chart.fields.items():
        if key not in known and key != "$patch":
            finding = unknown_key(key, child, known)
            yield finding if finding.replacement else finding._replace(note="a chart's own keys go under `values`")


def _section(node: Node, when: When | None, findings: list[Finding]) -> Section:
    for path, styling in _roles_and_groups(node) if "roles" in node.fields else ():
        if "uses" not in styling.fields:
            continue
        if "uses" in styling and when:
            help = "move it to the top of the layer, and put the condition inside what it names"
            findings.append(codes.MISPLACED.error(styling["uses"], "an override cannot hold `uses`", help=help))
        elif "uses" in styling:
            validate(models.ProfileModel, Map({"uses": styling["uses"]}, styling.origin), findings)
        node = with_field(node, (*path, "uses"), ABSENT)
    for key in ("rules", "allow", "params"):
        if isinstance(null := node[key], Null) and not null.is_blank:
            findings.append(
                codes.MISPLACED.error(
                    null,
                    f"the `{key}` entries of all layers apply, and a higher layer cannot remove them",
                    help="remove this",
                )
            )
    if "vars" in node and type(node["vars"]) is not Map:
        findings.append(codes.WRONG_TYPE.error(node["vars"], f"`vars` takes a mapping, not {describe(node['vars'])}"))
    if "chart" in node.fields:
        findings += unknown_chart_keys(node["chart"])
    rules = [read_rule(item, findings) for item in node["rules"].items]
    return Section(node, when, [rule for rule in rules if rule], read_params(node["params"], findings))
