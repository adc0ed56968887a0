"""Finds what several layer bodies share, in a form that merges back into each of them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from kubeply.language.importing import Data

# Mappings that still read well when split over two layers. Half a probe, or half of `resources`, does not.
_DIVISIBLE = {
    *("container", "pod", "spec", "roles", "metadata", "labels", "annotations"),
    *("nodeSelector", "securityContext"),
}
# Lists to which a higher layer adds. Its items go last, so only a common start can be lifted.
_GROWING = frozenset(
    "containers initContainers env envFrom ports volumes volumeMounts tolerations imagePullSecrets".split()  # noqa: SIM905
)


def common(bodies: Sequence[Data], divisible: Collection[str] = ()) -> Data:
    """`divisible` names more mappings of which a part may be lifted."""
    found: Data = {}
    for key, first in bodies[0].items():
        if not all(key in body for body in bodies):
            continue
        values = [body[key] for body in bodies]
        if all(value == first for value in values):
            found[key] = first
        elif (key in _DIVISIBLE or key in divisible) and all(isinstance(value, dict) for value in values):
            found |= {key: part} if (part := common(values, divisible)) else {}
        elif key in _GROWING and all(isinstance(value, list) for value in values):
            found |= {key: start} if (start := common_start(values)) else {}
    return found


def common_start(lists: Sequence[list[Any]]) -> list[Any]:
    start = []
    for first, *others in zip(*lists, strict=False):
        if any(other != first for other in others):
            break
        start.append(first)
    return start


def remainder(body: Data, lifted: Data) -> Data:
    """What a body must still say, once `lifted` lies below it."""
    rest: Data = {}
    for key, value in body.items():
        if key not in lifted:
            rest[key] = value
        elif value != lifted[key]:
            rest[key] = remainder(value, lifted[key]) if isinstance(value, dict) else value[len(lifted[key]) :]
    return rest


def leaves(data: Any) -> int:
    if isinstance(data, dict | list):
        return sum(map(leaves, data.values() if isinstance(data, dict) else data))
    return 1
