"""What can be told from an expression's text, and the rewriting of calls that the library cannot be taught."""

from __future__ import annotations

import re

_RAW = r"""[bB]?[rR][bB]?(?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")"""
_COOKED = r"""[bB]?(?:'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_TOKEN = re.compile(rf"{_RAW}|{_COOKED}|//[^\n]*|\w+|\s+|.", re.DOTALL)
_RESERVED = "true false null in as break const continue else for function if import let loop package namespace return"
_KEYWORDS = frozenset([*_RESERVED.split(), "var", "void", "while"])
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}

# A method's new name, and what follows its call. A function written in Python can neither share a name with one of
# the library's nor return an optional, so it gives a list of one value or none.
_REWRITTEN = {
    "indexOf": ("firstPlaceOf", ""),
    "lastIndexOf": ("lastPlaceOf", ""),
    "named": ("named", "[?0]"),
    "validate": ("validate", "[?0]"),
}


def spellings(field: str) -> set[str]:
    """The names by which a rule can reach a field."""
    if field in _KEYWORDS:
        return {field, f"__{field}__"}
    return {re.sub(r"__|[-./]", lambda found: _ESCAPES[found[0]], field)}


def skeleton(expression: str) -> str:
    """With its strings emptied, and without comments, so that a search finds only code."""
    tokens = (token for token in _TOKEN.findall(expression) if not token.startswith("//"))
    return "".join('""' if token[-1] in "'\"" else token for token in tokens)


def for_library(expression: str) -> str:
    tokens: list[str] = _TOKEN.findall(expression)
    code = [index for index, token in enumerate(tokens) if not token.isspace() and not token.startswith("//")]
    endings = []  # for each open bracket
    for place, index in enumerate(code):
        if tokens[index] == "(":
            ending = ""
            if place > 1 and tokens[code[place - 2]] == "." and tokens[name := code[place - 1]] in _REWRITTEN:
                tokens[name], ending = _REWRITTEN[tokens[name]]
            endings.append(ending)
        elif tokens[index] == ")" and endings:
            tokens[index] += endings.pop()
    return "".join(tokens)
