"""Judges the tasks of a cluster together, in time that grows only with their number.

Each task is first judged alone, over the base objects, wherever it is compiled. What comes back is a `TaskSummary`:
plain data that says what its checks asked, and under which keys its own objects are found. A `ClusterIndex` then
judges again only the tasks that asked something which another task answers.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from kubeply.checks.cluster import World, check_in_world
from kubeply.checks.cluster.index import Index, Key, Postings, Question
from kubeply.checks.cluster.world import GAP
from kubeply.checks.placeholders import less_placeholders
from kubeply.core.diagnostics import Diagnostic
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.driver.blame import blame
from kubeply.driver.foreign_secrets import without_chart_secrets
from kubeply.driver.report import not_allowed
from kubeply.driver.worlds import manifests_of
from kubeply.kube.manifest import Manifest
from kubeply.language.rules import judge_whole_task
from kubeply.language.rules.subjects import Outcome

_ANYTHING = ((GAP.space, ""),)


class TaskSummary(NamedTuple):
    """One task on one cluster, as far as it can be judged without the others."""

    keys: Collection[Key]  # empty for a manual task, which no other sees
    asked: frozenset[Question] = frozenset()
    diagnostics: Sequence[Diagnostic] = ()


def keys_of(outcome: Outcome | None) -> Collection[Key]:
    manifests = manifests_of(outcome)
    return _ANYTHING if outcome is None or manifests is None else Index(manifests, outcome.plan.cluster.target).keys


def summary_of(outcome: Outcome | None, is_manual: bool, base_objects: World) -> TaskSummary:
    manifests = manifests_of(outcome)
    if outcome is None or manifests is None:
        return TaskSummary(() if is_manual else _ANYTHING)
    index = Index(manifests, outcome.plan.cluster.target)
    world = World(index, base_objects)
    diagnostics = _verdicts(outcome, manifests, world)
    return TaskSummary(() if is_manual else tuple(index.keys), _same(frozenset(world.asked)), diagnostics)


@memoize
def _same(asked: frozenset[Question]) -> frozenset[Question]:
    """Many tasks ask just the same. As one object, that is sent from a worker once, and answered once."""
    return asked


def _verdicts(outcome: Outcome, manifests: Sequence[Manifest], world: World) -> Sequence[Diagnostic]:
    launched_with = {each.manifest for each in outcome.objects if each.draft.is_launched} if outcome.launched else ()
    findings = [each for one in manifests if one.node not in launched_with for each in check_in_world(one, world)]
    findings += judge_whole_task(outcome, world)
    plan, found = outcome.plan, list[Diagnostic]()
    for launched in outcome.launched:
        own = _verdicts(launched, manifests_of(launched) or (), world)
        found += (replace(each, affects=(f"{plan.cluster.name}/{plan.task.name}",)) for each in own)
    if findings:
        findings = not_allowed(
            less_placeholders(findings) if plan.task.callers else findings, {code.text for code in plan.allowed}
        )
        found += (blame(finding, plan.task, plan.cluster, [*outcome.objects, *outcome.created]) for finding in findings)
    return without_chart_secrets(outcome, found)


class ClusterIndex:
    """One cluster's tasks, by name. It is also the store of their objects, which `finish` makes when they are wanted.

    `in_base` names the tasks whose objects `base_objects` holds already.
    """

    def __init__(
        self,
        summaries: Mapping[str, TaskSummary],
        base_objects: World,
        in_base: Collection[str],
        finish: Callable[[str], Outcome | None],
    ) -> None:
        self.summaries = summaries
        self._base_objects = base_objects
        self._keys = {name: each.keys for name, each in sorted(summaries.items()) if name not in in_base}
        self._finish = finish
        self._made: dict[str, tuple[Outcome | None, Sequence[Manifest], Index | None]] = {}
        self._manifests: dict[Node, Manifest] = {}

    def unsettled(self) -> list[str]:
        """The tasks to which another gives an answer that they did not have."""
        sets = {summary.asked for summary in self.summaries.values()}
        questions = set().union(*sets)
        postings = self._postings({question.space for question in questions})
        answerers = {question: found for question in questions if (found := _two(postings.answer(question)))}
        answering = {asked: {name for each in asked for name in answerers.get(each, ())} for asked in sets}
        return [name for name, summary in self.summaries.items() if answering[summary.asked] - {name}]

    def judge(self, name: str) -> Sequence[Diagnostic]:
        """A task's verdicts in the whole cluster, in place of those of its `TaskSummary`."""
        outcome, manifests, index = self._make(name)
        return _verdicts(outcome, manifests, World(index, self.world)) if outcome and index else ()

    @cached_property
    def world(self) -> World:
        return World(self, self._base_objects, has_gaps=GAP.space in self.spaces)

    @property
    def spaces(self) -> Set[str]:
        return self._every_posting.spaces.keys()

    def answer(self, question: Question) -> Iterator[Node]:
        seen = set()
        for name in self._every_posting.answer(question):
            if name not in seen and (index := self._make(name)[2]):
                seen.add(name)
                yield from index.answer(question)

    def manifest(self, node: Node) -> Manifest | None:
        return self._manifests.get(node)

    @cached_property
    def _every_posting(self) -> Postings[str]:
        return self._postings(None)

    def _postings(self, spaces: Collection[str] | None) -> Postings[str]:
        postings: Postings[str] = Postings()
        for name, keys in self._keys.items():
            postings.add(name, keys if spaces is None else [key for key in keys if key[0] in spaces])
        return postings

    def _make(self, name: str) -> tuple[Outcome | None, Sequence[Manifest], Index | None]:
        if name not in self._made:
            outcome = self._finish(name)
            manifests = manifests_of(outcome) or ()
            self._manifests |= {manifest.node: manifest for manifest in manifests}
            self._made[name] = outcome, manifests, Index(manifests, manifests[0].target) if manifests else None
        return self._made[name]


def _two(names: Iterable[str]) -> list[str]:
    """Up to two that differ, which is enough to tell whether any task has an answer from another."""
    names = iter(names)
    first = list(islice(names, 1))
    return first + list(islice((name for name in names if name != first[0]), 1))
