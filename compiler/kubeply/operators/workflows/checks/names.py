"""The names of a workflow's parts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from kubeply.core.diagnostics import Finding, describe
from kubeply.core.nodes import Map, Node
from kubeply.operators.workflows.checks.codes import NAME

_FIELD_NAME = re.compile(r"[a-zA-Z0-9][-a-zA-Z0-9]{0,127}")
_VALUE_NAME = re.compile(r"[-a-zA-Z0-9_]+")


def name_faults(items: Iterable[Node], what: str) -> Iterator[Finding]:
    is_value = what in ("parameter", "artifact")
    seen: dict[str, Node] = {}
    for item in (item for item in items if type(item) is Map):
        name = item["name"]
        if not name.text:
            if what in ("template", "step"):  # the schema asks for the others'
                yield NAME.error(item, f"this {what} has no `name`", help="add one", lacks=["name"])
        elif (first := seen.get(name.text)) is not None:
            message = f"there is already a {what} called {describe(name)}".replace(" a artifact", " an artifact")
            yield NAME.error(name, message, help="rename or remove one", also=[("the first", first)])
        elif not (_VALUE_NAME if is_value else _FIELD_NAME).fullmatch(name.text):
            rule = "letters, digits, `-` and `_`" if is_value else "up to 128 letters, digits and `-`, and no `-` first"
            yield NAME.error(
                name, f"Argo does not allow {describe(name)} as the name of this {what}", help=f"use {rule}"
            )
        seen.setdefault(name.text, name)


def value_name_faults(holder: Node) -> Iterator[Finding]:
    """Of `inputs`, `outputs` or `arguments`."""
    yield from name_faults(holder["parameters"], "parameter")
    yield from name_faults(holder["artifacts"], "artifact")
