"""Faults in an inventory that would make the checks misjudge the cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubeply.checks.structure import check_structure
from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Seq
from kubeply.core.quantity import parse_quantity
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

# An inventory comes from a running cluster or is a sketch of one, so it need not be fit to apply.
_MISLEADING = (codes.WRONG_TYPE.name, codes.UNKNOWN_FIELD.name)
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_POOL_SIZE = "kubeply.dev/max-nodes"


def inventory_faults(objects: Iterable[Node], target: Target) -> Iterator[Finding]:
    faults, samples = _sorted_out(tuple(objects))
    yield from faults
    for node in samples:
        try:
            found = check_structure(Manifest(node, target))
        except CompileError as refusal:  # of a file of CRDs
            yield from refusal.findings
        else:
            yield from (each for each in found if each.code in _MISLEADING or _is_bad_amount(each))


@memoize
def _sorted_out(objects: tuple[Node, ...]) -> tuple[list[Finding], list[Node]]:
    """The faults that need no schema, and the objects to hold to theirs. Nodes come by the thousand, in few shapes."""
    faults: list[Finding] = []
    samples: dict[object, Node] = {}
    for node in objects:
        if not (node["apiVersion"].text and node["kind"].text and node["metadata"]["name"].text):
            message = "an object of the inventory needs `apiVersion`, `kind` and `metadata.name`"
            faults.append(codes.MISSING_FIELD.error(node, message, help="add what it lacks, or remove it"))
        elif node["kind"].text == "Node":
            faults += _node_faults(node)
            samples.setdefault(_shape_of(node), node)
        else:
            samples[node] = node
    return faults, list(samples.values())


def _is_bad_amount(finding: Finding) -> bool:
    return finding.code == codes.INVALID_VALUE.name and finding.severity == "error"


def _shape_of(node: Node) -> tuple[object, ...]:
    metadata, status = node["metadata"], node["status"]
    parts = node, metadata, node["spec"], status, *node["spec"]["taints"].items
    forms = type(metadata["labels"]), type(metadata["annotations"]), type(status["allocatable"])
    return *(tuple(part.fields) for part in parts), *forms, type(node["spec"]["taints"]) is Seq


def _node_faults(node: Node) -> Iterator[Finding]:
    size = node["metadata"]["annotations"][_POOL_SIZE]
    if size.is_set and not (size.text.isascii() and size.text.isdigit() and len(size.text) < 10):
        message = f"`{_POOL_SIZE}` takes a whole number, not {describe(size)}"
        yield codes.INVALID_VALUE.error(size, message, help='write the most nodes that the pool may have, as in "8"')
    for name, amount in node["status"]["allocatable"].fields.items():
        if type(amount) is not Map and not _is_amount(amount.text):
            message = f"`{name}` takes an amount, not {describe(amount)}"
            yield codes.INVALID_VALUE.error(amount, message, help="write it as `8`, `7910m` or `58Gi`")
    for taint in node["spec"]["taints"].items:
        if (effect := taint["effect"]).text not in _EFFECTS:
            message = f"a taint's `effect` cannot be {describe(effect)}"
            yield codes.INVALID_VALUE.error(effect or taint, message, help=f"use one of {', '.join(_EFFECTS)}")


@memoize
def _is_amount(text: str) -> bool:
    return parse_quantity(text) is not None
