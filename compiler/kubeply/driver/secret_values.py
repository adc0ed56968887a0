"""Which values reach a Secret: its own data, and the vars that go into it, in whichever layer they are set.

It is read from the layers as they are written, so it is known even where a task cannot be compiled.
"""

from __future__ import annotations

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize, memoize_briefly
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Scalar, Seq, Source, walk
from kubeply.driver.secrets import HIDDEN, TELLING, data_of
from kubeply.kube.embedded import Written
from kubeply.language.documents.conditions import entries
from kubeply.language.documents.files import qualified
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.loading import Documents
from kubeply.language.evaluate.basics import Mention
from kubeply.language.evaluate.expressions import mentions_of
from kubeply.language.evaluate.templates import Templates
from kubeply.language.lineage import lineage_of, own_key
from kubeply.language.plan import Plan
from kubeply.language.rules.subjects import Outcome

_DATA_KEYS = ("data", "stringData")
_IN_TEXT = r"""vars((?:\.\w+|\[["'][^"']+["']\])+)"""


class Secrets:
    """Values to hide. `below` holds those of the whole project."""

    def __init__(self, below: Secrets | None = None) -> None:
        self.below = below
        self.places: set[tuple[Source, int, int]] = set()
        self.columns: dict[str, int] = {}  # by FILE:LINE, where the first value starts
        self.texts: set[str] = set()
        self.vars: set[Mention] = set()
        self._added: set[tuple[Layer, frozenset[Mention]]] = set()

    def __bool__(self) -> bool:
        return bool(self.places or self.vars or self.below)

    def add(self, value: Node) -> None:
        """With the vars behind it, if it has been evaluated."""
        pending = [value]
        for each in pending:
            for node in (node for node in walk(each) if node.is_set and not node.origin.source.is_shipped):
                origin = node.origin
                self.places.add((origin.source, origin.line, origin.column))
                self.columns[str(origin)] = min(origin.column, self.columns.get(str(origin), origin.column))
                if "${{" not in node.text.replace("$${{", ""):
                    self.texts.add(node.text.replace("$${{", "${{"))
                for name, var in (use for use in origin.via if use[0].startswith("vars") and use[1] not in pending):
                    self.vars.add(tuple(name.split(".")[1:]))
                    pending.append(var)

    def add_vars(self, layers: Iterable[Layer], paths: frozenset[Mention]) -> None:
        self.vars |= paths
        for layer in (layer for layer in layers if (layer, paths) not in self._added):
            self._added.add((layer, paths))
            for value in _definitions(layer, paths):
                self.add(value)

    def holds(self, node: Node) -> bool:
        """Whether the value is one of them, or was made from one."""
        origin = node.origin
        if self._has_place(origin) or any(self.holds(part) for _, var in origin.via for part in walk(var)):
            return True
        return isinstance(origin, Written) and any(map(self.holds, walk(origin.document)))

    def _has_place(self, origin: Origin) -> bool:
        place = origin.source, origin.line, origin.column
        return place in self.places or (self.below is not None and place in self.below.places)

    def hiding(self, node: Node, made_at: Origin | None = None) -> Node:
        """The value as it may be shown. `made_at` is an expression around it that read a secret."""
        if not self or not node.is_set:
            return node
        if type(node) is Scalar:
            is_secret = self.holds(node) or (made_at is not None and made_at.same_place(node.origin))
            return Scalar(HIDDEN, HIDDEN, node.origin) if is_secret else node
        made_at = node.origin if node.origin.via and self.holds(node) else made_at
        if type(node) is Seq:
            return Seq([self.hiding(item, made_at) for item in node.items], node.origin)
        return Map({key: self.hiding(child, made_at) for key, child in node.fields.items()}, node.origin)

    def column(self, place: str) -> int | None:
        """Where on this FILE:LINE the first of them starts, if any does."""
        column = self.columns.get(place)
        return self.below.column(place) if column is None and self.below else column


def _secrets_of_project(documents: Documents, templates: Templates) -> Secrets:
    found = Secrets()
    if any(map(_stated_data, documents.layers("Secret", "stringData"))) or templates.any_mentions("Secret"):
        _add_layers(found, documents, templates)
    for text in documents.lost:
        found.vars |= _mentioned_in_text(text)
    while more := {each for text in documents.lost for each in _sources_in_text(text, found.vars)} - found.vars:
        found.vars |= more
    return found


secrets_of_project = memoize(_secrets_of_project, 2)  # an editor makes new `Documents` at each keystroke


def _add_layers(found: Secrets, documents: Documents, templates: Templates) -> None:
    platform = _with_bases(documents, [*documents.clusters.values(), *documents.defaults.values()])
    for layer in documents.layers():
        for value in _stated_data(layer):
            found.add(value)
        stack = [*platform, *_with_bases(documents, [layer])]
        named = _mentioned(stack)
        if layer.kind == "Task" and templates.is_own(type := own_key(lineage_of(layer, documents.tasks), "type")):
            with suppress(CompileError):
                named |= _mentioned_in_text(templates.find(type).source.text)
        if named:
            found.add_vars(stack, _with_sources(named, stack))


def secrets_of_launch(documents: Documents, templates: Templates, launch: Iterable[Layer]) -> Secrets:
    """With those of the project. A launch's var counts if one of that name reaches a Secret in any task."""
    project = secrets_of_project(documents, templates)
    if not (launch := list(launch)):
        return project
    found = Secrets(project)
    for value in (value for layer in launch for value in _stated_data(layer)):
        found.add(value)
    if own := _mentioned(launch):
        found.add_vars(documents.layers(), _with_sources(own, [*documents.layers(), *launch]))
    found.add_vars(launch, _with_sources(frozenset(project.vars | found.vars), launch))
    return found


def secrets_in(outcome: Outcome) -> Secrets:
    """All that one task may not show."""
    return secrets_of_plan(outcome.plan, tuple(each.manifest for each in outcome.running))


@memoize_briefly
def secrets_of_plan(plan: Plan, manifests: tuple[Node, ...] = ()) -> Secrets:
    """The plan may have gone only as far as its vars."""
    found = Secrets(secrets_of_project(plan.documents, plan.templates))
    steps = [step.patches for step in getattr(plan, "applied", ())]
    patches = [each for step in steps for each in (*step.objects, *(patch.node for patch in step.selectors))]
    stated = [value for layer in plan.layers for value in _stated_data(layer)]
    for value in (*stated, *(value for each in (*patches, *manifests) for value in _data_in(each))):
        found.add(value)
    if chart := plan.chart:
        texts = {text for each in (*patches, *manifests) for text in _texts_of(each)}
        for path in _paths_to(chart.values, texts):
            for given in chart.given:
                found.add(_at(given.node, path))
    named = _mentioned(plan.layers) | found.vars
    if plan.task.type.is_set and plan.templates.is_own(plan.task.type):
        with suppress(CompileError):
            named |= _mentioned_in_text(plan.templates.find(plan.task.type).source.text)
    found.add_vars(plan.layers, _with_sources(named, plan.layers))
    return found


def _texts_of(manifest: Node) -> Iterator[str]:
    for text in (node.text for value in _data_in(manifest) for node in walk(value) if node.text):
        yield text
        with suppress(ValueError):
            yield b64decode(text).decode()


def _paths_to(values: Node, texts: set[str], path: Mention = ()) -> Iterator[Mention]:
    """The values that Helm put into a Secret, which only their text tells."""
    for key, child in values.fields.items():
        if child.fields:
            yield from _paths_to(child, texts, (*path, key))
            continue
        own = [node.text for node in walk(child) if node.text]
        if any(each in texts or (len(each) >= TELLING and any(each in text for text in texts)) for each in own):
            yield (*path, key)


def _data_in(node: Node) -> Iterator[Node]:
    """The values of every Secret in it, such as one that an operator's object holds."""
    for each in walk(node):
        kind = each["kind"].text
        if kind == "Secret" and "apiVersion" in each and "metadata" in each:
            yield from (value for _, value in data_of(each))
        elif kind and fnmatchcase("Secret", kind):
            yield from (each[key] for key in _DATA_KEYS if key in each and (kind == "Secret" or key == "stringData"))


@memoize
def _stated_data(layer: Layer) -> Sequence[Node]:
    return list(_data_in(layer.node)) if layer.sections and _may_hold_secret(layer.node.origin.source) else ()


@memoize
def _may_hold_secret(source: Source) -> bool:
    return "Secret" in source.text or "stringData" in source.text


def _mentioned(layers: Iterable[Layer]) -> frozenset[Mention]:
    return frozenset().union(*map(_mentioned_by, layers))


@memoize
def _mentioned_by(layer: Layer, paths: frozenset[Mention] | None = None) -> frozenset[Mention]:
    """In its Secrets, or else in the values that it gives these vars."""
    return frozenset().union(*map(mentions_of, _stated_data(layer) if paths is None else _definitions(layer, paths)))


def _mentioned_in_text(text: str) -> frozenset[Mention]:
    """For a template, or a file that cannot be read: the vars that are named below a Secret's data key."""
    found: set[Mention] = set()
    for piece in re.split("(?m)^---", text):
        if re.search(r"(?i)kind\W+secret\b", piece) and (key := re.search(r"(?i)\b(?:string)?data\W*:", piece)):
            rest = re.split(r"(?m)^metadata:", piece[key.start() :])[0]
            found |= _named_in(rest)
    return frozenset(found)


def _sources_in_text(text: str, paths: Iterable[Mention]) -> Iterator[Mention]:
    for key in {key for path in paths for key in path[-1:]}:
        for line in re.findall(rf"(?<![\w.-]){re.escape(key)}\W?:.*", text, re.IGNORECASE):
            yield from _named_in(line)


def _named_in(text: str) -> set[Mention]:
    return {tuple(re.findall(r"[\w-]+", path)) for path in re.findall(_IN_TEXT, text)}


def _with_sources(paths: frozenset[Mention], layers: Sequence[Layer]) -> frozenset[Mention]:
    """These vars, and those from which any of the layers makes them."""
    while more := frozenset().union(*(_mentioned_by(layer, paths) for layer in layers)) - paths:
        paths |= more
    return paths


@memoize
def _definitions(layer: Layer, paths: frozenset[Mention]) -> Sequence[Node]:
    found: list[Node] = []
    for path in paths:
        roots = [section.vars for section in layer.sections]
        roots += (Map({each.name: each.node["example"]}, layer.origin) for one in layer.sections for each in one.params)
        axes = layer.node["matrix"].fields.items()
        roots += (Map({key: item}, layer.origin) for key, values in axes for item in values.items)
        found += (value for root in roots if (value := _at(root, path)).is_set)
    return found


def _at(node: Node, path: Mention) -> Node:
    """Or the expression or list in which the path ends."""
    for key in path:
        if type(node) is not Map:
            break
        node = node.fields.get(key, ABSENT)
    return node


def _with_bases(documents: Documents, tops: Sequence[Layer]) -> list[Layer]:
    """All that these stand on or list as overlays, in no order, and whatever is wrong with the links."""
    found = dict.fromkeys(tops)
    pending = list(tops)
    for layer in pending:
        names = (*layer.uses, *(name for _, name in layer.role_uses), *entries(layer.node["overlays"]))
        linked = [documents.profiles.get(qualified(name)) for name in names]
        linked += [documents.tasks.get(qualified(layer.node["extends"]))] if layer.kind == "Task" else []
        for each in linked:
            if each and each not in found:
                found[each] = None
                pending.append(each)
    return pending
