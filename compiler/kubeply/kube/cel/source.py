"""What can be told from an expression's text, and the rewriting of calls that the library cannot be taught."""

from __future__ import annotations

import re

_TOKEN = r"""(?xs)
    \s+ | //[^\n]* |
    (?P<literal>
        [bB]?[rR][bB]? (?: '{3}.*?'{3} | "{3}.*?"{3} | '[^'\n]*' | "[^"\n]*" ) |
        [bB]? (?: '{3}(?:\\.|[^\\])*?'{3} | "{3}(?:\\.|[^\\])*?"{3} | '(?:\\.|[^\\'\n])*' | "(?:\\.|[^\\"\n])*" ) |
        0[xX][0-9a-fA-F]+[uU]? | (?:[0-9]*\.)?[0-9]+ (?:[eE][-+]?[0-9]+)? [uU]?
    ) |
    (?P<mark> in\b | && | \|\| | [=!<>]= | \.\? | [-+*/%<>!?:,.()\[\]{}] ) |
    (?P<name> [_a-zA-Z][_a-zA-Z0-9]* | `[^`]+` ) |
    (?P<stray> . )
"""
_RESERVED = "true false null in as break const continue else for function if import let loop package namespace return"
_KEYWORDS = frozenset([*_RESERVED.split(), "var", "void", "while"])
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}

# A call's new name, and what follows it. A function written in Python can neither share a name with one of the
# library's nor return an optional, so it gives a list of one value or none.
_REWRITTEN = {
    ".indexOf": ("firstPlaceOf", ""),
    ".lastIndexOf": ("lastPlaceOf", ""),
    ".named": ("named", "[?0]"),
    ".validate": ("validate", "[?0]"),
    ".getMilliseconds": ("milliseconds", ""),
    "duration": ("cel.bind(v_, dyn", ", type(v_) == string ? duration(goDuration(v_)) : duration(v_))"),
    "string": ("cel.bind(v_, dyn", ", type(v_) == type(duration('0')) ? seconds(v_) : string(v_))"),
}
_WRITTEN_QUANTITY = {"quantity": ("writtenQuantity", "")}


def spellings(field: str) -> set[str]:
    """The names by which a rule can reach a field."""
    if field in _KEYWORDS:
        return {field, f"__{field}__"}
    return {re.sub(r"__|[-./]", lambda found: _ESCAPES[found[0]], field)}


def tokens_of(expression: str) -> list[tuple[str, str]]:
    """Each with its sort: `literal`, `mark`, `name` or `stray`. They end at the first stray one."""
    tokens = []
    for found in re.finditer(_TOKEN, expression):
        if found.lastgroup:
            tokens.append((found.lastgroup, found[0]))
        if found.lastgroup == "stray":
            break
    return tokens


def skeleton(expression: str) -> str:
    """With its strings emptied, and without comments or spaces, so that a search finds only code."""
    return "".join('""' if text[-1] in "'\"" else " in " if text == "in" else text for _, text in tokens_of(expression))


def for_library(expression: str) -> str:
    tokens = [text for _, text in tokens_of(expression)]
    # Marking how a quantity was written would make equal ones differ, so it is done only where it is asked about.
    calls = _REWRITTEN | ({} if {"isInteger", "asInteger"}.isdisjoint(tokens) else _WRITTEN_QUANTITY)
    endings = []  # for each open bracket
    for place, token in enumerate(tokens):
        if token == "(":
            ending = ""
            if (called := "." * (tokens[place - 2] == ".") + tokens[place - 1]) in calls:
                tokens[place - 1], ending = calls[called]
            endings.append(ending)
        elif token == ")" and endings:
            tokens[place] += endings.pop()
    return " ".join(tokens)
