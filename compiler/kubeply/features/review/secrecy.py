"""Keeps a value that reaches a Secret out of a review, and out of what a cluster is quoted as saying."""

from __future__ import annotations

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from kubeply.core.fields import Path, follow
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, vars_behind, walk
from kubeply.driver.compiler import Compiler
from kubeply.driver.secret_values import secrets_in, secrets_of_project
from kubeply.driver.secrets import HIDDEN
from kubeply.kube.embedded import Written
from kubeply.language.rules.subjects import Outcome

_DATA = ("data", "stringData")
_TELLING = 6  # a shorter text stands in others by chance, so it is hidden only where a var carries it
_TELLING_PART = 8
_IN_TEXT = re.compile(r"""\bkind["']?:\s*["']?Secret\b""")


class SecretValues(Struct):
    """What the Secrets among some manifests hold, as plain data."""

    texts: set[str] = field(default_factory=set)
    former: set[str] = field(default_factory=set)  # texts whose vars are no longer known

    def add(self, manifests: Iterable[Node], are_old: bool = False) -> None:
        """Add the old ones last."""
        for secret in (each for manifest in manifests for each in _secrets_in(manifest)):
            for key in _DATA:
                for value in secret[key].fields.values():
                    texts = {value.text, *(_decoded(value.text) if key == "data" else _encoded(value.text))}
                    self.former |= texts - self.texts if are_old else set()
                    self.texts |= texts | {
                        part.text
                        for name, var in vars_behind(value.origin)
                        if name.startswith("vars")
                        for part in walk(var)
                    }

    def add_project(self, compiler: Compiler) -> None:
        """Those that any layer states, since a task that was not compiled may share one with a task that was."""
        self.texts |= secrets_of_project(compiler.project_index.documents, compiler.pipeline.templates).texts

    def update(self, other: SecretValues) -> None:
        self.texts |= other.texts
        self.former |= other.former

    def masked(self, words: str) -> str:
        """Also where a server has quoted the value, with escapes or cut to a line."""
        forms = {form for text in self.texts for form in _forms(text) if form in words}
        for form in sorted(forms, key=len, reverse=True):
            words = words.replace(form, HIDDEN)
        return words

    def masked_quote(self, words: str) -> str:
        """A cluster's words, in which even a short value is known by its quotes."""
        for text in filter(None, self.texts):
            words = words.replace(f'"{text}"', HIDDEN).replace(f"'{text}'", HIDDEN)
        return self.masked(words)

    def masked_json(self, text: str) -> str:
        return json.dumps(self._masked_data(json.loads(text)), sort_keys=True) if self.texts else text

    def _masked_data(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self._masked_data(value) for key, value in data.items()}
        if isinstance(data, list):
            return list(map(self._masked_data, data))
        text = str(data)
        # It may have been a var that an old Secret held as part of an address.
        if len(text) >= _TELLING_PART and any(text in former for former in self.former):
            return HIDDEN
        return data if (masked := self.masked(text)) == text else masked


@memoize
def _forms(text: str) -> tuple[str, ...]:
    lines = [line.strip() for line in text.split("\n") if len(line.strip()) >= 2 * _TELLING_PART]
    return (text.strip(), json.dumps(text)[1:-1], *lines) if len(text.strip()) >= _TELLING else ()


def _decoded(text: str) -> Iterator[str]:
    with suppress(ValueError):
        yield b64decode(text).decode()


def _encoded(text: str) -> Iterator[str]:
    if len(text) >= _TELLING:
        yield b64encode(text.encode(errors="replace")).decode()


def _is_secret(node: Node) -> bool:
    return node["kind"].text == "Secret" and any(key in node for key in _DATA)


def _secrets_in(manifest: Node) -> list[Node]:
    """A custom resource may hold one, for its controller to make."""
    group = manifest["apiVersion"].text.rpartition("/")[0]
    if "." in group and not group.endswith(".k8s.io"):
        return list(_held_secrets(manifest))
    return [manifest] if _is_secret(manifest) else []


@memoize
def _held_secrets(node: Node) -> tuple[Node, ...]:
    inner = (child for child in node.fields.values() or node.items if child.value is None)
    return (node,) if _is_secret(node) else tuple(secret for child in inner for secret in _held_secrets(child))


def is_secret_field(manifest: Node, path: Path) -> bool:
    """An annotation may hold a copy of the whole Secret."""
    return any(
        (step in _DATA or path[index : index + 2] == ("metadata", "annotations"))
        and follow(manifest, path[:index])["kind"].text == "Secret"
        for index, step in enumerate(path)
    )


@memoize
def holds_a_secret(value: Node) -> bool:
    """As an object, or as the text of a manifest."""
    return any(_is_secret(part) or (_IN_TEXT.search(part.text) and "ata" in part.text) for part in walk(value))


def is_from_a_secret(value: Node, outcome: Outcome) -> bool:
    """Whether a var that also reaches a Secret went into it. Only a compiled value knows its vars."""
    parts = [part for part in walk(value) if part.origin.via or isinstance(part.origin, Written)]
    return bool(parts) and any(map(secrets_in(outcome).holds, parts))
