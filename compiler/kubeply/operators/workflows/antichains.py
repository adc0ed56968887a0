"""The heaviest set of a DAG's tasks of which none waits for another, directly or not."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Sequence

_SOURCE, _SINK = -1, -2


def heaviest_antichain(weights: Sequence[float], waits: Sequence[Sequence[int]]) -> list[int]:
    """By Dilworth's theorem it is what a minimum cut leaves, in a network with two nodes for each task.

    Flow leaves a task at node `2 * task`, runs down the DAG through `2 * task + 1`, and may end at any task below.
    """
    if math.inf in weights:
        return [task for task, weight in enumerate(weights) if weight == math.inf]
    room: defaultdict[int, dict[int, float]] = defaultdict(dict)

    def join(start: int, end: int, capacity: float) -> None:
        room[start][end] = capacity
        room[end].setdefault(start, 0)

    for task, weight in enumerate(weights):
        join(_SOURCE, 2 * task, weight)
        join(2 * task + 1, _SINK, weight)
        join(2 * task + 1, 2 * task, math.inf)
        for other in (other for other in waits[task] if other != task):
            join(2 * other, 2 * task + 1, math.inf)
    while _SINK in (came_from := _search(room)):
        for last in (node for node in room[_SINK] if node in came_from):
            _augment(room, came_from, last)
    return [task for task in range(len(weights)) if 2 * task in came_from and 2 * task + 1 not in came_from]


def _search(room: dict[int, dict[int, float]]) -> dict[int, int]:
    came_from, pending = {_SOURCE: _SOURCE}, deque([_SOURCE])
    while pending:
        for end, capacity in room[start := pending.popleft()].items():
            if capacity and end not in came_from:
                came_from[end] = start
                pending += [end] * (end != _SINK)
    return came_from


def _augment(room: dict[int, dict[int, float]], came_from: dict[int, int], last: int) -> None:
    edges = [(last, _SINK)]
    while (end := edges[-1][0]) != _SOURCE:
        edges.append((came_from[end], end))
    flow = min(room[start][end] for start, end in edges)
    for start, end in edges:
        room[start][end] -= flow
        room[end][start] += flow
