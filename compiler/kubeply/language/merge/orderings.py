"""The two lists whose merge is more than matching items: required node affinity, and `env`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq

_REFERENCE = re.compile(r"\$\$|\$\(([^()]+)\)")
_TERM_LISTS = ("matchExpressions", "matchFields")
_MOST_TERMS = 10_000


@memoize
def spelling(node: Node) -> Hashable:
    """Equal for values that differ only in quoting, in key order, or by keys that say nothing."""
    if type(node) is Map:
        return frozenset((key, spelling(child)) for key, child in node.fields.items() if child.is_set)
    if type(node.value) is bool:
        return str(node.value).lower()
    return tuple(map(spelling, node.items)) if type(node) is Seq else node.text


def cross_terms(lower: Sequence[Node], higher: Sequence[Node]) -> list[Node]:
    """Terms are alternatives, so both layers hold only if each term of one is joined with each of the other."""
    if not lower or not higher:
        return list(lower or higher)
    if len(lower) * len(higher) > _MOST_TERMS:
        raise CompileError(
            codes.LIMIT.error(
                higher[0],
                f"combining these affinity terms with the lower layers' would make more than {_MOST_TERMS:,}",
                help="use fewer terms, or start the list with `$patch: replace`",
            )
        )
    is_implied = all(any(_demands(new) <= _demands(old) for new in higher) for old in lower)
    if is_implied and all(any(_demands(new) <= _demands(old) for old in lower) for new in higher):
        return list(lower)
    terms: dict[Hashable, Node] = {}
    for term in (_joined(old, new) for old in lower for new in higher):
        terms.setdefault(_demands(term), term)
    return list(terms.values())


@memoize
def _demands(term: Node) -> frozenset[Hashable]:
    return frozenset((key, _requirement(item)) for key in _TERM_LISTS for item in term[key].items)


def _requirement(item: Node) -> Hashable:
    return item["key"].text, item["operator"].text, frozenset(map(spelling, item["values"].items))


def _joined(lower: Node, higher: Node) -> Node:
    if type(higher) is not Map:
        return higher
    fields = {**lower.fields, **higher.fields}
    for key in _TERM_LISTS:
        if lower[key].items and type(higher[key]) is Seq:
            replacing = {item["key"].text: item for item in higher[key] if item["operator"].text == "In"}
            kept = [replacing.get(old["key"].text, old) if old["operator"].text == "In" else old for old in lower[key]]
            once = {_requirement(item): item for item in (*kept, *higher[key].items)}
            fields[key] = Seq(list(once.values()), higher[key].origin)
    return Map(fields, higher.origin)


def references_first(items: list[Node], lower: Sequence[Node], higher: Sequence[Node]) -> list[Node]:
    """Moves each var ahead of those that use it, unless one list was written with the use first."""
    for item in items:
        if "$(" in item.fields.get("value", ABSENT).text:
            break
    else:
        return items
    index_of = {item["name"].text: index for index, item in reversed(list(enumerate(items)))}
    in_lower, in_higher = ({item["name"].text: rank for rank, item in enumerate(each)} for each in (lower, higher))
    given = {item["name"].text for item in higher if "value" in item}

    def needs(item: Node) -> list[int]:
        user = item["name"].text
        written = in_higher if user in given else in_lower
        used = (name for name in _REFERENCE.findall(item["value"].text) if name and name in index_of)
        return [index_of[name] for name in used if written.get(name, -1) < written.get(user, 0)]

    ordered: dict[int, Node] = {}
    entered: set[int] = set()
    pending = list(reversed(range(len(items))))
    while pending:
        if (index := pending[-1]) in entered:
            ordered.setdefault(pending.pop(), items[index])
        else:
            entered.add(index)
            pending += sorted(set(needs(items[index])) - entered, reverse=True)
    return list(ordered.values())
