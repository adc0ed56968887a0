"""The names that only an `assert` has, for the compiler and for an editor to complete."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kubeply.core.fields import Path
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.language.documents.rule_syntax import PLAIN_TOTALS, TOTAL
from kubeply.language.evaluate.expressions import split_text

OF_OBJECTS = {
    "kind": "The workload's kind.",
    "metadata": "The workload's finished metadata.",
    "spec": "The workload's finished spec.",
}
OF_PODS = {
    "pod": "Each pod's finished PodSpec, with its labels and annotations under `metadata`.",
    "container": "Each pod's main container.",
    "role": "Each pod's role; empty in a kind that has none.",
}
ASSERTION_NAMES = {TOTAL: "What all of the task's pods ask for together.", **OF_OBJECTS, **OF_PODS}


class Reading(NamedTuple):
    """A value that an assertion names, and the text that it is compared with, if any."""

    path: Path
    compared: Sequence[str]


@memoize
def readings_of(assertion: Node) -> list[Reading]:
    """Raises one of `FAULTS` if it does not parse."""
    from kubeply.language.evaluate import sandbox

    sources = (part.source for part in split_text(assertion.text) if not isinstance(part, str))
    with sandbox.parsing():
        return [Reading(*each) for source in sources for each in sandbox.paths_in(sandbox.parse_expression(source))]


def assertion_names(path: Sequence[str], spec: Type = ANY) -> Mapping[str, str]:
    """What may follow a dotted path in an `assert`, each with a few words. `spec` is the type of the workload's."""
    if not path:
        return ASSERTION_NAMES
    if path[0] == TOTAL:
        return {} if path[1:] else {name: "a total" for name in PLAIN_TOTALS if "-" not in name}
    metadata = named_type("ObjectMeta")
    pod = Type("mapping", fields={**named_type("PodSpec").fields, "metadata": metadata})
    type = Type(
        "mapping", fields={"metadata": metadata, "spec": spec, "pod": pod, "container": named_type("Container")}
    )
    for key in path:
        type = type.fields.get(key, ANY)
    return {key: child.name or child.form for key, child in type.fields.items()}
