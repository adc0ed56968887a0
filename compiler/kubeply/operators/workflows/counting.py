"""How many of a workflow's pods can run at once. Steps that wait for one another are not added up."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from kubeply.core.nodes import ABSENT, Node, walk
from kubeply.kube.counting import PodSet, at_once
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.workflows.antichains import heaviest_antichain
from kubeply.operators.workflows.created import created_by
from kubeply.operators.workflows.pods import document_in, own_patch
from kubeply.operators.workflows.templates import POD_TYPES, calls_in, dependencies_of, spec_of, templates_of, type_of

# How many times each template runs at once. It may be infinitely many.
Runs = Mapping[Node, float]
_NOTHING: Runs = {}


class Count(NamedTuple):
    """Of one run of a template."""

    until_end: Runs = _NOTHING  # at its heaviest moment
    left_running: Runs = _NOTHING  # daemons, and objects that it does not wait for
    in_all: Runs = _NOTHING  # over its whole time

    @property
    def at_once(self) -> Runs:
        return _sum([(self.until_end, 1), (self.left_running, 1)])


def pod_sets(workflow: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    """One run of each step, which is what must fit. `peak` says how many run together."""
    for pod in workflow.pods:
        is_argos = type_of(pod.holder) in ("resource", "data")
        yield PodSet(pod, 0, 1, is_partial=is_argos or bool(_unread_patch(workflow, pod)))


def peak(workflow: Manifest, neighbours: Sequence[Node], size: Callable[[PodSet], float]) -> list[PodSet]:
    """The pods of the moment at which they add up to the most."""
    return _Peak(workflow, neighbours, size).pod_sets()


def _unread_patch(workflow: Manifest, pod: Pod) -> Node:
    spec = spec_of(workflow.node)
    texts = (spec["podSpecPatch"], own_patch(spec, pod.holder))
    return next((text for text in texts if text and not document_in(text).is_set), ABSENT)


def _left_to_argo(pod: Pod) -> Node:
    """An amount that Argo fills in."""
    amounts = (each for holder in (pod.spec, *containers_of(pod.spec)) for each in walk(holder["resources"]))
    return next((each for each in amounts if "{{" in each.text), ABSENT)


def _sum(parts: Iterable[tuple[Runs, float]]) -> Runs:
    total = Counter[Node]()
    for runs, times in parts:
        for template, count in runs.items() if times else ():
            total[template] += count * times  # type: ignore[assignment]
    return total


class _Peak:
    def __init__(self, workflow: Manifest, neighbours: Sequence[Node], size: Callable[[PodSet], float]) -> None:
        self.workflow = workflow
        self.neighbours = neighbours
        self.size = size
        self.sets: dict[Node, list[PodSet]] = {}  # of one run of each template
        self.sizes: dict[Node, float] = {}
        self.unknown: list[PodSet] = []
        self.loops: dict[Node, Node] = {}  # by template, the loop that multiplies it
        self._known: dict[Node, Count] = {}
        self._open: dict[Node, bool] = {}  # the templates being counted, with whether each calls itself
        self._named: dict[Manifest, dict[str, Node]] = {}
        self._pods: dict[Node, Pod] = {}
        self._referred: dict[Node, Manifest] = {}

    def pod_sets(self) -> list[PodSet]:
        own = spec_of(self.workflow.node)
        reference = own["workflowTemplateRef"]
        owner = self._referred_to(reference) if reference else self.workflow
        if owner is None:
            return self.unknown
        spec = spec_of(owner.node)
        entrypoint = (own["entrypoint"] or spec["entrypoint"]).text
        starts = [entrypoint] if entrypoint else list(self._templates(owner))
        counts = [self._call(owner, own if own["onExit"] else spec, name) for name in starts]
        runs = self._heaviest(count.at_once for count in counts)
        if cap := (own["parallelism"] or spec["parallelism"]).integer:
            left = _sum((count.left_running, 1) for count in counts)  # what a step only creates is no pod of Argo's
            steps = [({each: 1}, times) for count in counts for each, times in count.in_all.items()]
            runs = _sum([(self._capped(self._heaviest(count.until_end for count in counts), cap, steps), 1), (left, 1)])
        found = []
        for template, count in runs.items():
            loop = self.loops.get(template, ABSENT)
            for each in self.sets[template]:
                why = "a loop of unknown length, with no `parallelism`" if loop else "itself, with no `parallelism`"
                endless = f"the step `{each.pod.role}` is run by {why}" if count == math.inf and self.size(each) else ""
                most = each.most * count if each.most else 0
                found.append(
                    each._replace(
                        least=0, most=most, unknown=each.unknown or endless, counted_at=loop or each.counted_at
                    )
                )
        counted = {each.pod for each in found}
        unknown = (
            each._replace(most=0)
            for sets in self.sets.values()
            for each in sets
            if (each.unknown or each.left_to_operator) and each.pod not in counted
        )
        return [*found, *unknown, *self.unknown]

    def _call(self, owner: Manifest, holder: Node, name: str) -> Count:
        return self._with_hooks(owner, holder, self._template(owner, self._templates(owner).get(name, ABSENT)))

    def _weight(self, runs: Runs) -> float:
        return sum(self.sizes[template] * count for template, count in runs.items() if self.sizes[template] and count)

    def _heaviest(self, choices: Iterable[Runs]) -> Runs:
        return max(choices, key=lambda runs: (self._weight(runs), len(runs)), default=_NOTHING)

    def _templates(self, owner: Manifest) -> dict[str, Node]:
        if owner not in self._named:
            self._named[owner] = {each.name: each.node for each in templates_of(owner.node) if not each.within}
            self._pods |= {pod.holder: pod for pod in owner.pods}
        return self._named[owner]

    def _referred_to(self, reference: Node) -> Manifest | None:
        kind = "ClusterWorkflowTemplate" if reference["clusterScope"] else "WorkflowTemplate"
        name = reference["name"].text
        for node in (self.workflow.node, *self.neighbours):
            if (node["kind"].text, node["metadata"]["name"].text) == (kind, name):
                return self._referred.setdefault(node, Manifest(node, self.workflow.target))
        why = f"it runs the {kind} `{name}`, which no synced task or inventory holds"
        nowhere = Pod("", "", (), ABSENT, ABSENT, ABSENT, ABSENT)
        self.unknown.append(PodSet(nowhere, 0, 0, unknown=why, counted_at=reference["name"]))
        return None

    def _template(self, owner: Manifest, template: Node) -> Count:
        if template in self._open:
            self._open[template] = True
            return self._known.get(template, Count())
        if template not in self._known:
            self._open[template] = False
            first = self._known[template] = self._counted(owner, template)
            # It calls itself. If one more round would add to it, nothing bounds it.
            if self._open[template]:
                grows = self._weight(self._again(owner, template).at_once) > self._weight(first.at_once)
                endless = _sum([(first.in_all, math.inf)])
                self._known[template] = Count(endless if grows else first.until_end, first.left_running, endless)
            del self._open[template]
        return self._known[template]

    def _again(self, owner: Manifest, template: Node) -> Count:
        known = self._known
        self._known = {each: counted for each, counted in known.items() if each in self._open or each in self.sets}
        try:
            return self._counted(owner, template)
        finally:
            self._known = known

    def _counted(self, owner: Manifest, template: Node) -> Count:
        if type_of(template) in POD_TYPES and template in self._pods:
            return self._step(owner, template)
        calls = [(path, call, self._of_call(owner, call), self._times(call)) for path, call in calls_in(template)]
        for _, call, counted, times in calls:
            if times != 1:
                self.loops |= dict.fromkeys(
                    counted.at_once, call["withItems"] or call["withParam"] or call["withSequence"]
                )
        left = _sum((counted.left_running, times) for _, _, counted, times in calls)
        each = [_sum([(counted.until_end, times)]) for _, _, counted, times in calls]
        if "dag" in template:
            numbers = {call["name"].text: number for number, (_, call, _, _) in enumerate(calls)}
            waits = [[numbers[name] for name in dependencies_of(call) if name in numbers] for _, call, _, _ in calls]
            together = [heaviest_antichain(list(map(self._weight, each)), waits)]
        else:
            groups = dict.fromkeys(path[1] for path, _, _, _ in calls)
            together = [[number for number, (path, *_) in enumerate(calls) if path[1] == group] for group in groups]
        runs = self._heaviest(_sum((each[number], 1) for number in numbers) for numbers in together)
        if cap := template["parallelism"].integer:
            runs = self._capped(runs, cap, [(counted.until_end, times) for _, _, counted, times in calls])
        return Count(runs, left, _sum((counted.in_all, times) for _, _, counted, times in calls))

    def _step(self, owner: Manifest, template: Node) -> Count:
        pod = self._pods[template]
        self._note(template, [PodSet(pod, 0, 1, left_to_operator=_unread_patch(owner, pod) or _left_to_argo(pod))])
        resource, runs = template["resource"], {template: 1}
        if not resource.is_set:
            return Count(left_running=runs) if template["daemon"] else Count(runs, in_all=runs)
        created, sets = created_by(owner, template), list[PodSet]()
        for each in at_once(created, self.neighbours, self.size) if created else ():
            named = replace(each.pod, role=pod.role, group=" ".join(filter(None, (each.pod.role, each.pod.group))))
            left = _left_to_argo(each.pod) or (each.counted_at if "{{" in each.counted_at.text else ABSENT)
            sets.append(each._replace(pod=named, is_suspended=False, left_to_operator=left))
        if not created and resource["action"].text in ("create", "apply", "replace"):
            self.sets[template][0] = PodSet(
                pod, 0, 1, left_to_operator=resource["manifest"] or resource["manifestFrom"]
            )
        if resource["successCondition"] or resource["failureCondition"]:
            self._note(template, [*self.sets[template], *sets])
            return Count(runs, in_all=runs)
        self._note(resource, sets)
        return Count(runs, {resource: 1}, runs)

    def _note(self, template: Node, sets: list[PodSet]) -> None:
        self.sets[template] = sets
        self.sizes[template] = sum(size * each.most for each in sets if each.most and (size := self.size(each)))

    def _of_call(self, owner: Manifest, call: Node) -> Count:
        return self._with_hooks(owner, call, self._called(owner, call))

    def _called(self, owner: Manifest, call: Node) -> Count:
        reference = call["templateRef"]
        if (other := self._referred_to(reference) if reference else owner) is None:
            return Count()
        named = self._templates(other).get((reference or call)["template"].text, ABSENT)
        return self._template(other, call["inline"] or named)

    def _with_hooks(self, owner: Manifest, holder: Node, counted: Count) -> Count:
        """An exit handler runs afterwards. Any other hook may run beside it."""
        if not (holder["hooks"] or holder["onExit"]):
            return counted
        hooks = {name: self._called(owner, hook) for name, hook in holder["hooks"].fields.items()}
        hooks["onExit"] = self._template(owner, self._templates(owner).get(holder["onExit"].text, ABSENT))
        in_all = _sum((each.in_all, 1) for each in (counted, *hooks.values()))
        exits = [hooks.pop(name, Count()).at_once for name in ("exit", "onExit")]
        beside = _sum([(counted.until_end, 1), *((each.at_once, 1) for each in hooks.values())])
        return Count(self._heaviest([beside, *exits]), counted.left_running, in_all)

    def _times(self, call: Node) -> float:
        if "withItems" in call:
            return len(call["withItems"].items)
        if sequence := call["withSequence"]:
            count, start, end = (sequence[key].text for key in ("count", "start", "end"))
            with suppress(ValueError):
                return max(int(count), 0) if count else abs(int(end) - int(start or 0)) + 1
            return math.inf
        if call["withParam"]:
            with suppress(ValueError, TypeError):
                return len(json.loads(call["withParam"].text))
            return math.inf
        return 1

    def _capped(self, runs: Runs, cap: int, parts: Sequence[tuple[Runs, float]]) -> Runs:
        """The lesser of two bounds: by the order of the steps, and the heaviest parts that `parallelism` lets run."""
        room, taken = float(cap), []
        for part, times in sorted(parts, key=lambda each: -self._weight(each[0])):
            taken.append((part, min(times, room)))
            room -= min(times, room)
        return min(runs, _sum(taken), key=self._weight)
