"""The one writer of YAML. Ordinary nodes give canonical text, whose bytes depend on the values alone.

Any other style is a tree that holds `RawYaml`, `InOrder` or `Anchored` nodes, as `styles` makes them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.limits import MAX_BYTES, MAX_DEPTH, MAX_NODES
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Seq, measure
from kubeply.core.scalars import BOOLEANS, NULLS, read_bare

_LEADING_KEYS = {key: rank for rank, key in enumerate(("apiVersion", "kind", "metadata", "name", "groupName"))}
# Control characters, and those that some reader takes for a line break or a byte-order mark.
_UNPRINTABLE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff"
_PLAIN = re.compile(r"(?![eE][-+]?[0-9])[A-Za-z/][A-Za-z0-9_./-]*(?::[A-Za-z0-9_./-]+)?")
# What a chat or a word processor puts into text, which is quoted so that it is seen to be meant.
_PASTED = (
    "[\u00a0\u00ad\u2000-\u2014\u2018-\u2022\u202a-\u202f\u205f-\u2069\u2212\u3000\uff01-\uff5e]|<http|<mailto:|][(]"
)
_NEEDS_QUOTES = re.compile(
    rf"""[\t\n{_UNPRINTABLE}]|:\s|\s#|[\s:]\Z|\A(?:[\s?:,\[\]{{}}#&*!|>'"%@`]|-(?:\s|\Z)|---|\.\.\.|[=<]+\Z)|{_PASTED}"""
)
# Numbers, times and dates of YAML 1.1 and 1.2, taken broadly.
_LOOKS_TYPED = re.compile(
    r"[-+]?(?:[0-9_]*(?::[0-9_]+)*(?:\.[0-9_.]*)?(?:[eE][-+]?[0-9]+)?|0[xXoObB][-+]?[0-9a-fA-F_]*|\.(?i:inf|nan))"
    r"|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt\s].*)?"
)
_UNFIT_FOR_BLOCK = re.compile(rf"[{_UNPRINTABLE}]|[ \t](?:\n|\Z)|\A\n*[ \t]|\A\n*\Z")
_ESCAPED = re.compile(rf'["\\\t\n{_UNPRINTABLE}]')
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
# A key that is longer must be introduced by `?`.
_LONGEST_SIMPLE_KEY = 1000
_LARGE = 100_000  # characters


class RawYaml(Node):
    """A value whose `text` is YAML already, and is written as it is."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


class InOrder(Map):
    """A mapping whose keys are written in the order given. Those in `bare` get no quotes, whatever they look like."""

    bare: frozenset[str] = frozenset()


class Anchored(Node):
    """A mapping or list, not empty, that a later `RawYaml("*NAME")` stands for."""

    __slots__ = ("body", "name", "origin")

    def __init__(self, name: str, body: Node) -> None:
        self.origin = body.origin
        self.name = name
        self.body = body


def emit_documents(documents: Iterable[Node]) -> str:
    """A stream of them. Raises `CompileError` past the limits on a task's size."""
    texts, size, values = [], 0, 0
    for document in documents:
        is_definition = document["kind"].text == "CustomResourceDefinition" and document["spec"].fields
        texts.append(text := _definition(document) if is_definition else emit(document))
        size += len(text)
        if size > MAX_NODES and (size > MAX_BYTES or (values := values + measure(document)[0]) > MAX_NODES):
            raise _too_large(document)
    return _joined(tuple(texts)) if size > _LARGE else "---\n".join(texts)


@memoize
def _joined(texts: tuple[str, ...]) -> str:
    """Clusters that get the same megabytes hold them once."""
    return "---\n".join(texts)


def _definition(document: Node) -> str:
    rest = emit(Map({**document.fields, "spec": RawYaml("\0")}, document.origin))
    return _with_spec(rest, document["spec"])


@memoize
def _with_spec(rest: str, spec: Node) -> str:
    """A CRD is large and deep, so to remember the text of each level would take twenty times its size."""
    small: dict[tuple[Node, str], str] = {}

    def written(node: Node, indent: str) -> str:
        text = small.get((node, indent)) or _write(node, indent, written)
        if len(text) < _LARGE // 10:
            small[node, indent] = text
        return text

    try:
        return rest.replace(" \0", written(spec, "  "))
    finally:
        small.clear()  # `written` holds itself, and the collector may be paused


def emit(node: Node) -> str:
    """One document."""
    return _written(node, "")[1:] + "\n"


@memoize
def ordered_keys(keys: tuple[str, ...]) -> list[str]:
    """Identifying keys first, the rest sorted."""
    return sorted(keys, key=lambda key: (_LEADING_KEYS.get(key, len(_LEADING_KEYS)), key))


def _write(node: Node, indent: str, inner: Callable[[Node, str], str] | None = None) -> str:
    """What follows a key's colon: a space and a value, or lines at this indentation, each after a line break."""
    if not (node.fields or node.items):
        return f" {_inline(node, indent)}"
    if len(indent) > 2 * MAX_DEPTH:
        raise _too_large(node)
    text, deeper, inner = "", indent + "  ", inner or _written
    if fields := node.fields:
        for key, lead in _key_lines(tuple(fields), indent, node.bare if type(node) is InOrder else None):
            child = fields[key]
            if type(value := child.value) is str and "\n" not in value:
                text += f"{lead} {quote(value)}"
                continue
            text += lead + inner(child, deeper)
            if len(text) > MAX_BYTES:
                raise _too_large(node)
        return text
    dash, own_line = f"\n{indent}-", f"\n{indent} "
    for item in node.items:
        text += dash + inner(item, deeper).removeprefix(own_line)  # a mapping or list starts beside the dash
        if len(text) > MAX_BYTES:
            raise _too_large(node)
    return text


_written = memoize(_write)


def _too_large(at: Node) -> CompileError:
    message = "this expands to more than a million values, 16 MiB or a nesting of 100"
    return CompileError(codes.LIMIT.error(at, message, help="split the task"))


@memoize
def _key_lines(keys: tuple[str, ...], indent: str, bare: frozenset[str] | None) -> list[tuple[str, str]]:
    """`bare` is None for a mapping that is not `InOrder`."""
    in_order = ordered_keys(keys) if bare is None else keys
    spelt = ((key, key if bare and key in bare else quote(key)) for key in in_order)
    return [
        (key, f"\n{indent}{text}:" if len(text.encode()) < _LONGEST_SIMPLE_KEY else f"\n{indent}? {text}\n{indent}:")
        for key, text in spelt
    ]


def _inline(node: Node, indent: str) -> str:
    value = node.value
    if type(value) is str:
        return _literal_block(value, indent) if "\n" in value else quote(value)
    if type(node) is Anchored:
        return f"&{node.name}{_written(node.body, indent)}"
    if type(node) is RawYaml:
        return node.text
    if value is None:
        return "{}" if isinstance(node, Map) else "[]" if type(node) is Seq else "null"
    if type(value) is float:
        return _float(value)
    return str(value).lower()


def _float(value: float) -> str:
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    digits, _, exponent = repr(value).partition("e")
    if digits.lstrip("-") in ("inf", "nan"):
        return digits.replace("inf", ".inf").replace("nan", ".nan")
    # YAML 1.1 takes `1e-05`, which has no point, for text.
    return f"{digits}{'' if '.' in digits else '.0'}e{exponent}" if exponent else digits


def _literal_block(text: str, indent: str) -> str:
    if _UNFIT_FOR_BLOCK.search(text):
        return quote(text)
    chomping = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    lines = text.removesuffix("\n").split("\n")
    return f"|{chomping}\n" + "\n".join(line and (indent or "  ") + line for line in lines)


@memoize
def quote(text: str) -> str:
    """Text on one line, in quotes wherever kubectl or a YAML 1.1 or 1.2 reader would take it for something else."""
    is_word = text in NULLS or text in BOOLEANS
    if not is_word and _PLAIN.fullmatch(text):
        return text
    if is_word or _NEEDS_QUOTES.search(text) or _LOOKS_TYPED.fullmatch(text) or read_bare(text) is not text:
        return '"' + _ESCAPED.sub(lambda match: _ESCAPES.get(match[0]) or f"\\u{ord(match[0]):04X}", text) + '"'
    return text
