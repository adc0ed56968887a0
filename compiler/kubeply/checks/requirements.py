"""Rules on single fields, from which the validation of Kubernetes and of operators is put together.

A rule passes over a value of the wrong type and, as Kubernetes does, takes an empty string for an unset one.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from kubeply.checks.registry import check_value
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean, listing
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Seq
from kubeply.kube.addresses import address_of, range_of
from kubeply.kube.target import Target

INVALID_NAME = Code(
    "invalid-name",
    trigger="The name of an object, container, volume, port, variable or key is too long or has the wrong characters.",
    effect="The API server would refuse the object, or the pods made from it. A volume would not mount.",
    fix="Rename it in the form that the message gives.",
)
INVALID_LABEL = Code(
    "invalid-label",
    trigger="A label's key or value, or an annotation's key, is too long or has the wrong characters.",
    effect="The API server would refuse the object, or the pods that an operator makes from it.",
    fix="Shorten it, or change those characters. Free text belongs in an annotation's value.",
)
DUPLICATE_ITEM = Code(
    "duplicate-item",
    trigger="Two containers, volumes, mounts, ports or variables have the same name, path or number.",
    effect="The API server would refuse the object or, where this is a warning, one would hide the other.",
    fix="Rename or remove one.",
)
CONFLICTING_FIELDS = Code(
    "conflicting-fields",
    trigger="Two settings exclude each other, such as `value` and `valueFrom`, or one needs another that is not set.",
    effect="The API server would refuse the object, or the pods that an operator makes from it.",
    fix="Remove one of the two, or add what the message names.",
)
TOO_LARGE = Code(
    "too-large",
    trigger="Annotations exceed 256 KiB in all, or a ConfigMap's or Secret's data exceeds 1 MiB.",
    effect="The API server would refuse the object.",
    fix="Move the content to an image, a volume or a bucket.",
)

MAX_INT32 = 2**31 - 1

# Takes a value and the name of its field.
Rule = Callable[[Node, str], Iterable[Finding]]


class Form:
    """The rule that text matches a pattern, and is not too long."""

    def __init__(self, code: Code, pattern: str, most: int, help: str) -> None:
        self.code = code
        self.pattern = pattern
        self.most = most
        self.help = help

    @cached_property
    def _match(self) -> Callable[[str], object]:
        return re.compile(self.pattern).fullmatch

    @memoize
    def accepts(self, text: str) -> bool:
        return len(text) <= self.most and self._match(text) is not None

    def __call__(self, node: Node, key: str) -> Sequence[Finding]:
        if type(node.value) is not str or not node.text or self.accepts(node.text):
            return ()
        return (self.refuse(node, node.text, f"item of `{key}`" if key.endswith("s") else f"`{key}`"),)

    def refuse(self, at: Node, text: str, what: str) -> Finding:
        if len(text) > self.most:
            message = f"this {what} has {len(text)} characters, and the limit is {self.most}"
            return self.code.error(at, message, help="shorten it")
        return self.code.error(at, f"{quoted(text)} is not a valid {what}", help=self.help)


def quoted(text: str) -> str:
    text = text.replace("\n", "\\n")
    return f"`{text if len(text) <= 80 else text[:77] + '...'}`" if text else "an empty string"


_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
SUBDOMAIN_PATTERN = rf"{_LABEL}(?:\.{_LABEL})*"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_ENDS = "with a letter or digit at each end"

DNS_LABEL = Form(INVALID_NAME, _LABEL, 63, f"use lower-case letters, digits and `-`, {_ENDS}")
SUBDOMAIN = Form(INVALID_NAME, SUBDOMAIN_PATTERN, 253, f"use lower-case letters, digits, `-` and `.`, {_ENDS}")
LABEL_VALUE = Form(INVALID_LABEL, f"(?:{_WORD})?", 63, f"use letters, digits, `-`, `_` and `.`, {_ENDS}")
LABEL_KEY = Form(
    INVALID_LABEL,
    rf"(?:(?=[^/]{{1,253}}/){SUBDOMAIN_PATTERN}/)?{_WORD}",
    317,
    f"use up to 63 letters, digits, `-`, `_` and `.`, {_ENDS}, perhaps after a prefix such as `example.com/`",
)
DATA_KEY = Form(INVALID_NAME, r"(?!\.\.|\.$)[-._a-zA-Z0-9]+", 253, "use letters, digits, `-`, `_` and `.`")
PATH_SEGMENT = Form(INVALID_NAME, r"(?!\.\.?\Z)[^/%]+", 10_000, "leave out `/` and `%`")
PORT_NAME = Form(
    INVALID_NAME,
    r"(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*",
    15,
    "use lower-case letters, digits and single inner `-`, with at least one letter",
)
_NO_PARENT = r"(?s)(?!(?:.*/)?\.\.(?:/|\Z))"
PATH_WITHOUT_PARENT = Form(INVALID_VALUE, _NO_PARENT + ".*", MAX_INT32, "write the path without `..`")
RELATIVE_PATH = Form(INVALID_VALUE, _NO_PARENT + "[^/].*", MAX_INT32, "write a path with no leading `/` and no `..`")


def between(least: int, most: int | None = None) -> Rule:
    def rule(node: Node, key: str) -> Sequence[Finding]:
        number = node.integer
        if number is None or (least <= number and (most is None or number <= most)):
            return ()
        bounds = f"at least {least}" if most is None else f"from {least} to {most}"
        return (INVALID_VALUE.error(node, f"`{key}` must be {bounds}, not {number}"),)

    return rule


NOT_NEGATIVE = between(0)
POSITIVE = between(1)
PORT_NUMBER = between(1, 65535)


def unless_zero(inner: Rule) -> Rule:
    return lambda node, key: inner(node, key) if node else ()


def port_or_name(node: Node, key: str) -> Iterable[Finding]:
    if type(node.value) is str and node.text.isdecimal():
        return (INVALID_VALUE.error(node, "a quoted port is read as a port's name", help="remove the quotes"),)
    return (*PORT_NUMBER(node, key), *filled(PORT_NAME)(node, key))


def one_of(*choices: str) -> Rule:
    """For the enumerations that no schema declares."""

    def rule(node: Node, key: str) -> Sequence[Finding]:
        if type(node.value) is not str or node.text in choices:
            return ()
        help = did_you_mean(node.text, choices, or_list="use one of")
        return (INVALID_VALUE.error(node, f"`{key}` cannot be {describe(node)}", help=help).unlisted(),)

    return rule


def filled(inner: Rule | None = None) -> Rule:
    """For text or a list that may not be empty."""

    def rule(node: Node, key: str) -> Iterable[Finding]:
        if node.value == "" or (type(node) is Seq and not node.items):
            return (MISSING_FIELD.error(node, f"`{key}` is empty", help="give it a value"),)
        return inner(node, key) if inner else ()

    return rule


FILLED = filled()


def each(inner: Rule, most: int = MAX_INT32) -> Rule:
    def rule(node: Node, key: str) -> Iterator[Finding]:
        if len(node.items) > most:
            yield INVALID_VALUE.error(node, f"`{key}` has {len(node.items)} items, and the limit is {most}")
        for item in node.items:
            yield from inner(item, key)

    return rule


def reference(node: Node, key: str) -> Iterator[Finding]:
    """For the name of another object, where the API server takes any text."""
    for finding in SUBDOMAIN(node, key):
        yield finding._replace(severity="warning", note="no object can have this name, so the pod would not find it")


def ip_address(node: Node, key: str) -> Iterator[Finding]:
    if type(node.value) is str and not address_of(node.text, lenient=True):
        yield INVALID_VALUE.error(node, f"{describe(node)} is not an IP address", help="write one like `10.0.0.1`")


def address_range(node: Node, key: str) -> Iterator[Finding]:
    if type(node.value) is str and not range_of(node.text, lenient=True):
        yield INVALID_VALUE.error(node, f"{describe(node)} is not an address range", help="write one like `10.0.0.0/8`")


def check_fields(*type_names: str, needs: Sequence[str] = (), **rules: Rule) -> None:
    """Holds these types' fields to rules. `needs` names what Kubernetes requires though its schema does not say so."""

    @check_value(*type_names)
    def fields_follow_rules(node: Node, target: Target) -> list[Finding]:
        findings = field_faults(node, rules)
        for key in needs:
            findings += required(node, key)
        return findings


def field_faults(node: Node, rules: Mapping[str, Rule]) -> list[Finding]:
    """Holds one mapping's fields to a table of rules."""
    return [finding for key, child in node.fields.items() if key in rules for finding in rules[key](child, key)]


def required(node: Node, key: str, why: str = "") -> Iterable[Finding]:
    if type(node) is Map and not node[key].is_set:
        return (MISSING_FIELD.error(node, f"`{key}` is required{why and ' '}{why}", help=f"set `{key}`"),)
    return FILLED(node[key], key)


def exactly_one(node: Node, keys: Sequence[str], what: str) -> Iterator[Finding]:
    chosen = [key for key, child in node.fields.items() if key in keys and child.is_set]
    if len(chosen) > 1:
        yield clash(node, chosen[1], chosen[0])
    # Another mapping here is the choice misspelt, which the schema check reports.
    elif not chosen and type(node) is Map and not any(child.fields for child in node.fields.values()):
        yield MISSING_FIELD.error(node, f"this has no {what}", help=f"set one of {listing(keys)}")


def clash(node: Node, key: str, other: str) -> Finding:
    return CONFLICTING_FIELDS.error(
        node[key],
        f"`{key}` and `{other}` cannot both be set",
        help="remove one of them",
        also=[(f"`{other}` is set", node[other])],
    )


def only_with(node: Node, key: str, setting: str, other: Node) -> Finding:
    """`key` is set without the `setting` that it needs. `other` is what stands in that setting's place."""
    return CONFLICTING_FIELDS.error(
        node[key],
        f"`{key}` needs `{setting}`",
        help=f"set that, or remove `{key}`",
        also=[(f"it is {describe(other)}", other)] if other.is_set else [],
    )


def unique(items: Iterable[Node], key: str, what: str) -> Iterator[Finding]:
    first: dict[str, Node] = {}
    for item in items:
        node = item[key]
        if node.text in first:
            message = f"two {what} have the `{key}` {describe(node)}"
            yield DUPLICATE_ITEM.error(
                node, message, help="change or remove one", also=[("the first is", first[node.text])]
            )
        elif node.text:
            first[node.text] = node
