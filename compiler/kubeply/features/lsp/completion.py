"""What may be typed at the cursor."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kubeply.core.diagnostics import CODES, CompileError
from kubeply.core.nodes import node_of
from kubeply.driver.compiler import Compiler
from kubeply.features.lsp.context import layers_in_sight, plans_on
from kubeply.features.lsp.text import Document, Keys, Token
from kubeply.kube.kinds import UNDESCRIBED, Kind, group_of
from kubeply.kube.schema import ANY, Type, known_kinds, manifest_type, named_type
from kubeply.kube.schema.catalog import every_api
from kubeply.kube.schema.shapes import release_of
from kubeply.kube.target import Target
from kubeply.language.documents import models
from kubeply.language.documents.conditions import Patterns
from kubeply.language.documents.layers import IDENTITY, KINDS, MODELS
from kubeply.language.documents.rule_syntax import RuleModel
from kubeply.language.evaluate.basics import NAMES
from kubeply.language.evaluate.functions import FILTERS
from kubeply.language.params import params_of
from kubeply.language.rules.assertion_names import assertion_names

_STYLING = ("pod", "container", "wrapper", "uses")


class Choice(NamedTuple):
    text: str
    is_key: bool = False
    detail: str = ""


def choices(compiler: Compiler, sound: Compiler, file: str, document: Document, token: Token) -> list[Choice]:
    """`sound` is the project as it was when the file could last be read."""
    completer = _Completer(compiler, sound, file, document)
    if not token.path and not token.is_key and "${{" in token.text:
        return list(completer.in_expression(token.text))
    values = [] if token.is_key else list(completer.values(token.path))
    # An item that has no colon yet may be a value, or the first key of a mapping.
    may_be_key = token.is_key or (not values and bool(token.path) and isinstance(token.path[-1], int))
    stated = {each.path for each in document.tokens if each.is_key and each.start != token.start}
    keys = (key for key in (completer.keys(token.path) if may_be_key else ()) if (*token.path, key.text) not in stated)
    return list({choice.text: choice for choice in (*values, *keys)}.values())


def _of_model(model: type[models.Model]) -> list[Choice]:
    return [Choice(field.alias or name, True, field.description or "") for name, field in model.model_fields.items()]


def _keys(names: Iterable[str]) -> list[Choice]:
    return [Choice(name, True) for name in sorted(names)]


def _values(names: Iterable[str]) -> list[Choice]:
    return [Choice(name) for name in sorted(names)]


class _Completer:
    def __init__(self, compiler: Compiler, sound: Compiler, file: str, document: Document) -> None:
        self.compiler, self.sound, self.file, self.document = compiler, sound, file, document
        self.project_index = compiler.project_index if compiler.project_index.clusters else sound.project_index
        self.sections = [section for layer in layers_in_sight(compiler, file, document) for section in layer.sections]
        self.params = params_of([declaration for section in self.sections for declaration in section.params])
        chosen = Patterns(node_of(document.names("clusters") or ["*"]))
        clusters = self.project_index.clusters.values()
        own = [
            each for each in clusters if document.kind == "Cluster" and each.name == document.text("metadata", "name")
        ]
        self.targets = [
            each.target for each in own or [each for each in clusters if chosen.matches(each.name)] or clusters
        ]
        self.targets = self.targets or [Target(catalogue=self.project_index.catalogue)]

    def variables(self, is_key: bool) -> Iterator[Choice]:
        yield from (Choice(name, is_key) for section in self.sections for name in section.vars.fields)
        for path in (token.path for token in self.document.tokens if token.is_key and not is_key):
            if len(path) > 1 and path[-2] in ("vars", "params", "matrix") and len(path) in (2, 4):
                yield Choice(str(path[-1]))
        yield from (Choice(name, is_key, f"{param.takes}. {param.doc}".strip()) for name, param in self.params.items())

    def in_expression(self, typed: str) -> Iterable[Choice]:
        found = self._in_any_expression(typed)
        if not re.search(r"\bassert:\s*[\"']?\$\{\{(?:(?!\}\}).)*$", typed) or re.search(r"\|\s*\w*$", typed):
            return found
        owner = re.search(r"([\w.]+)\.\w*$", typed)
        names = assertion_names(owner[1].split(".") if owner else (), self._workload(())[1].child("spec"))
        return [*found, *(Choice(name, detail=detail) for name, detail in names.items())]

    def _in_any_expression(self, typed: str) -> Iterable[Choice]:
        if owner := re.search(r"([\w.]+)\.\w*$", typed):
            root, *path = owner[1].split(".")
            if root == "vars" and not path:
                return {choice.text: choice for choice in self.variables(is_key=False)}.values()
            facts = [section.vars for section in self.sections] if root == "vars" else []
            facts += (cluster.facts for cluster in self.project_index.clusters.values() if root == "cluster")
            own = [each.path[-1] for each in self.document.tokens if each.is_key and each.path[:-1] == (root, *path)]
            names = {*map(str, own), *(key for node in facts for key in node.at(*path).fields)}
            return _values(["name"] if root in ("task", "workload") and not path else names)
        return _values(FILTERS if re.search(r"\|\s*\w*$", typed) else NAMES)

    def keys(self, whole: Keys) -> Iterable[Choice]:
        kind = self.document.kind
        start = whole[:2] if whole[:1] == ("overrides",) else ()
        match path := whole[len(start) :]:
            case _ if kind and kind not in MODELS and kind not in KINDS:
                return self._fields(self._object_type(()), path)
            case () if start:
                return [*_of_model(models.OverrideModel), *_keys(models.BODY_KEYS)]
            case ():
                own = _of_model(MODELS.get(kind) or (models.LibraryModel if kind == "Library" else models.Model))
                return [
                    *_keys(IDENTITY),
                    *own,
                    *_keys(models.BODY_KEYS if kind in ("Cluster", "Profile", "Task") else ()),
                ]
            case ("when",):
                return _of_model(models.WhenModel)
            case ("rules", int()):
                return _of_model(RuleModel)
            case ("params", str()):
                return _of_model(models.ParamModel)
            case ("chart",):
                return _of_model(models.ChartModel)
            case ("argocd",):
                return _of_model(models.ArgoCDModel)
            case ("vars" | "params" | "matrix",):
                return self.variables(is_key=True)
            case ("metadata",):
                return _keys(["name", "namespace", "labels", "annotations"])
            case ("operators",):
                return _keys(self.project_index.catalogue.operator_names)
            case ("images", str()):
                return _keys(["name", "tag", "digest"])
            case ("configMaps", str()):
                return _keys(["files", "data"])
            case ("roles",):
                return _keys(self._roles(start))
            case ("roles", str(name)) | ("roles", str(name), "groups", str()):
                role = self._workload(start)[0].role(name)
                groups = ["groups"] if len(path) == 2 and (role is None or role.group_key) else []
                return [*_keys([*_STYLING, *groups]), *self._fields(*self._typed(start, path))]
            case ("pod",) | ("roles", *_, "pod"):
                return [Choice("metadata", True), *self._fields(*self._typed(start, path))]
        return self._fields(*self._typed(start, path))

    def values(self, whole: Keys) -> Iterable[Choice]:
        documents, project_index = self.project_index.documents, self.project_index
        start = whole[:2] if whole[:1] == ("overrides",) else ()
        path = whole[len(start) :]
        match path[:-1] if path and isinstance(path[-1], int) else path:
            case ("kind",):
                return _values(KINDS)
            case ("apiVersion",):
                return _values([models.API_VERSION])
            case ("uses" | "overlays",) | ("roles", *_, "uses"):
                return _values(documents.profiles.keys() | self.sound.project_index.documents.profiles.keys())
            case ("extends",):
                return _values(documents.clusters if self.document.kind == "Cluster" else documents.tasks)
            case ("type",) | ("when", "type"):
                return _values(self.compiler.pipeline.templates.paths)
            case ("clusters",) | ("when", "cluster"):
                return _values(project_index.clusters)
            case ("clusters" | "when", "tag"):
                return _values(project_index.tags)
            case ("when", "task"):
                return _values(project_index.tasks)
            case ("when", "role"):
                return _values(self._roles(start))
            case ("allow",):
                return _values(name for name, code in CODES.items() if code.allowable)
            case ("vars", str(name)) if name in self.params:
                param = self.params[name]
                return _values(param.choices or (["true", "false"] if param.type == "boolean" else []))
        type_ = _below(*self._typed(start, path))
        return _values(["true", "false"] if type_.form == "boolean" else map(str, type_.limits.get("enum", ())))

    def _roles(self, start: Keys) -> Iterable[str]:
        kind = self._workload(start)[0]
        return kind.role_names if kind.name else self.project_index.catalogue.role_names()

    def _workload(self, start: Keys) -> tuple[Kind, Type]:
        """Its kind has no name where the document does not say which it is."""
        catalogue, document = self.project_index.catalogue, self.document
        name = [*document.names(*start, "when", "type"), document.text("type")][0]
        for plans in plans_on(self.sound, self.file, document, 1) if document.kind == "Task" else ():
            with suppress(CompileError):
                plan = self.sound.pipeline.plan(plans[0].task, plans[0].cluster)
                if (workload := plan.base.workload).is_set and name in ("", plan.task.type.text):
                    return catalogue.kind_of(workload), self._type_of(
                        workload["apiVersion"].text, workload["kind"].text
                    )
        kind = next((kind for kind in catalogue.kinds() if name and kind.type_name == name), None)
        versions = (
            api.api_version
            for api in every_api()
            if kind and (group_of(api.api_version), api.kind) == (kind.group, kind.name)
        )
        return (kind, self._type_of(next(versions, ""), kind.name)) if kind else (Kind("", "", UNDESCRIBED), ANY)

    def _type_of(self, api_version: str, kind: str) -> Type:
        with suppress(CompileError):
            return manifest_type(api_version, kind, self.targets[0])
        return ANY

    def _object_type(self, start: Keys) -> Type:
        kind = self.document.text(*start, "kind")
        return self._type_of(self.document.text(*start, "apiVersion") or known_kinds().get(kind, ""), kind)

    def _typed(self, start: Keys, path: Keys) -> tuple[Type, Keys]:
        """The schema type in which a path of a layer's body lies, and the way there."""
        match path:
            case ("pod", "metadata", *rest) | ("template", "metadata", *rest):
                return named_type("ObjectMeta"), tuple(rest)
            case ("pod", *rest) | ("template", "spec", *rest):
                return named_type("PodSpec"), tuple(rest)
            case ("container", *rest):
                return named_type("Container"), tuple(rest)
            case ("objects" | "patches", int(), *rest):
                return self._object_type((*start, *path[:2])), tuple(rest)
            case ("spec", *_):
                return self._workload(start)[1], path
            case ("roles", str(name), *rest):
                inner = tuple(rest[2:] if rest[:1] == ["groups"] else rest)
                if inner[:1] in (("pod",), ("container",)):
                    return self._typed(start, inner)
                kind, type_ = self._workload(start)
                if (role := kind.role(name)) and rest != ["groups"]:
                    holder = _below(type_, role.holder)
                    return holder.values or ANY if holder.form == "list" else holder, inner
        return ANY, ()

    def _fields(self, root: Type, path: Keys) -> Iterator[Choice]:
        type_ = _below(root, path)
        for key, child in sorted(type_.fields.items()):
            lacking = [each.name for each in self.targets if not _has(type_, key, each)]
            if len(lacking) < len(self.targets) and key != "status":
                yield Choice(
                    key, True, (child.name or child.form) + f", but not on {', '.join(lacking)}" * bool(lacking)
                )


def _below(type_: Type, path: Iterable[str | int]) -> Type:
    for step in path:
        type_ = type_.child(step) if isinstance(step, str) else type_.values or ANY
    return type_


def _has(type_: Type, key: str, target: Target) -> bool:
    return not type_.owner or type_.field_at(key, release_of(type_.owner, target).known) is not None
