"""Reads the settings of one of Flyte's plugins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, Seq, walk
from kubeply.kube.schema import Type
from kubeply.language.finish.scalars import typed
from kubeply.language.importing.losses import IMPORT_DIFFERS, NOT_IMPORTED


class Settings:
    """One plugin's settings, whose keys Flyte reads in any letter case. What nobody takes is reported."""

    def __init__(self, path: str, sections: Sequence[Node], findings: list[Finding]) -> None:
        self.path = path
        self.findings = findings
        self.left: dict[str, tuple[str, Node]] = {}
        for section in sections:
            for key, node in section.fields.items():
                if node.is_set:
                    self.left[key.lower()] = key, _overlaid(self.left.get(key.lower(), (key, ABSENT))[1], node)

    def peek(self, key: str) -> Node:
        return self.left.get(key.lower(), (key, ABSENT))[1]

    def take(self, key: str) -> Node:
        node = self.left.pop(key.lower(), (key, ABSENT))[1]
        for each in walk(node):
            if "{{" in each.text.replace("${{", ""):
                message = "Helm would have filled in this template, and here it stays as it is"
                self.findings.append(IMPORT_DIFFERS.warning(each, message, help="write the value out in the Profile"))
        return node

    def fitting(self, key: str, nodes: Iterable[Node], wanted: type[Node]) -> list[Node]:
        """Those of a setting's values that have the form that Flyte reads."""
        stated = [node for node in nodes if node.is_set]
        for node in (node for node in stated if type(node) is not wanted):
            message = f"`{self.path}.{key}` cannot hold {describe(node)}, so this is left out"
            self.findings.append(NOT_IMPORTED.warning(node, message))
        return [node for node in stated if type(node) is wanted]

    def scalar(self, key: str) -> Node:
        return next(iter(self.fitting(key, [self.take(key)], Scalar)), ABSENT)

    def several(self, key: str, wanted: type[Node]) -> list[Node]:
        node = self.take(key)
        return self.fitting(key, node.items if type(node) is Seq else [node], wanted)

    def pairs(self, key: str) -> dict[str, Node]:
        """Flyte takes a mapping, or a list of mappings, which keeps the case of their keys."""
        return {name: value for part in self.several(key, Map) for name, value in part.fields.items()}

    def texts(self, key: str) -> dict[str, str]:
        return {name: value.text for name, value in self.pairs(key).items() if self.fitting(key, [value], Scalar)}

    def inner(self, key: str) -> Settings:
        return Settings(f"{self.path}.{key}", self.several(key, Map), self.findings)

    def warn_of(self, differences: Mapping[str, tuple[str, str]]) -> None:
        """For each key in lower case, what Flyte does with the setting and a Profile does not, and the help."""
        for folded, (key, node) in self.left.items():
            if folded in differences and (node or node.value is False):
                how, help = differences[folded]
                self.findings.append(IMPORT_DIFFERS.warning(node, f"Flyte's `{key}` {how}", help=help))

    def report_the_rest(self, instead: Mapping[str, str]) -> None:
        """`instead` has the help for some keys, which are in lower case."""
        for folded, (key, node) in self.left.items():
            message = f"`{self.path}.{key}` has no counterpart in a Profile"
            self.findings.append(NOT_IMPORTED.warning(node, message, help=instead.get(folded, "")))


def _overlaid(lower: Node, higher: Node) -> Node:
    if not (lower.fields and higher.fields):
        return higher
    return Map(
        {**lower.fields, **{key: _overlaid(lower[key], each) for key, each in higher.fields.items()}}, higher.origin
    )


def put(body: dict[str, Any], path: Sequence[str], value: Any) -> None:
    if value in (None, "", [], {}):
        return
    for key in path[:-1]:
        if not isinstance(body.get(key), dict):
            body[key] = {}
        body = body[key]
    body[path[-1]] = value


def as_type(node: Node, type_: Type) -> Any:
    return typed(node, type_)[0].plain()
