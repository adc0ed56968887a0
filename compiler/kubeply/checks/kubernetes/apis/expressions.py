"""CEL in device selectors, webhooks and admission policies, which the API server compiles.

Only its outline is read: brackets, the order of values and operators, and the names of variables. Types are not.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.requirements import MAX_INT32, Rule, quoted
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding, did_you_mean
from kubeply.core.nodes import Node
from kubeply.kube.cel.source import tokens_of

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_DOTS = (".", ".?")
_TYPES = "bool bytes double dyn int list map null_type optional_type string type uint JSONPatch Object"
_LIBRARIES = "base64 cel format google ip jsonpatch kubernetes lists math net optional regex sets strings"
_BUILT_IN = frozenset(f"true false null {_TYPES} {_LIBRARIES}".split())


def expression(*variables: str, is_test: bool = True, most: int = MAX_INT32) -> Rule:
    def rule(node: Node, key: str) -> Iterator[Finding]:
        if type(node.value) is not str:
            return
        if len(node.text) > most:
            yield INVALID_VALUE.error(node, f"this expression has {len(node.text)} characters, and the limit is {most}")
            return
        tokens = tokens_of(node.text)
        if not tokens:
            yield MISSING_FIELD.error(node, f"`{key}` is empty", help="give it a value")
        elif fault := _syntax_fault(tokens):
            yield INVALID_VALUE.error(node, f"this is not valid CEL: {fault}")
        elif name := _unknown_name(tokens, variables):
            help = did_you_mean(name, variables, or_list="quote text, or use")
            yield INVALID_VALUE.error(node, f"this expression has no variable called {quoted(name)}", help=help)
        elif is_test and [sort for sort, _ in tokens] == ["literal"]:
            yield INVALID_VALUE.error(node, "this expression must give `true` or `false`")

    return rule


def _syntax_fault(tokens: Sequence[tuple[str, str]]) -> str:
    awaited: list[str] = []
    wants_value, before = True, ""
    for sort, text in tokens:
        if sort != "mark":
            fits = wants_value and sort != "stray" and (sort == "name" or before not in _DOTS)
            wants_value = False
        elif text in _CLOSERS.values():
            fits = awaited[-1:] == [text] and (not wants_value or before in (*_CLOSERS, ","))
            awaited[-1:], wants_value = [], False
        elif text in _CLOSERS:
            fits, wants_value = before not in _DOTS, True
            awaited.append(_CLOSERS[text])
        else:
            fits = text in ("!", "-", "?", ".") if wants_value else text != "!" and (text != "," or bool(awaited))
            wants_value = True
        if not fits:
            return "a quote is not closed" if text in "'\"" else f"{quoted(text)} is out of place"
        before = text
    if wants_value:
        return f"it ends in `{before}`"
    return f"a `{awaited[-1]}` is missing" if awaited else ""


def _unknown_name(tokens: Sequence[tuple[str, str]], variables: Sequence[str]) -> str:
    texts = ["", *(text for _, text in tokens), ""]
    names = [(texts[index], text, texts[index + 2]) for index, (sort, text) in enumerate(tokens) if sort == "name"]
    # Macros declare theirs as first arguments: `all(key, value, ...)`.
    known = {*variables, *_BUILT_IN, *(name for before, name, after in names if before in ("(", ",") and after == ",")}
    for before, name, after in names:
        is_field = before in _DOTS or (before in ("{", ",", "?") and after == ":")
        if not is_field and after not in ("(", "{") and name not in known:
            return name
    return ""
