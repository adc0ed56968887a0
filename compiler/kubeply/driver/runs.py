"""Names and labels the launches of a run or a sweep, in one more layer on each."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, listing
from kubeply.core.nodes import Node, Origin, Source, node_of
from kubeply.driver.secret_values import secrets_of_plan
from kubeply.kube.objects import label
from kubeply.language.applied import default_namespace
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.evaluate.patches import has_pods, removes
from kubeply.language.finish.structured import json_line
from kubeply.language.launch import Request, Trial
from kubeply.language.plan import Plan
from kubeply.language.project_index import Cluster, Task
from kubeply.language.selection import Selection

RUN, TASK, MATRIX = "kubeply.dev/run", "kubeply.dev/task", "kubeply.dev/matrix"
_WORKLOAD = -1
Planner = Callable[[Task], Plan | None]


class _Unnamed(NamedTuple):
    """What one launch would be called without its suffix."""

    task: Task
    trial: Trial
    kind: str = ""  # of its workload, if it has one
    namespace: str = ""
    name: str = ""  # empty where it cannot be planned, which compiling will report
    is_generated: bool = False  # the name is a `generateName`
    companions: frozenset[tuple[str, str]] = frozenset()
    others: tuple[str, ...] = ()  # where it has no one workload, those that `from` or a chart names for good
    reach: Sequence[tuple[Node, frozenset[int]]] = ()

    @property
    def identity(self) -> tuple[Cluster | None, str, str, str]:
        return self.task.only_on, self.kind, self.namespace, self.name


def with_runs(selection: Selection, request: Request, plan_of: Planner, findings: list[Finding]) -> Selection:
    """A manual copy of each task for each cluster and trial, since a name may depend on both."""
    launches = []
    for task in selection.tasks:
        for cluster in selection.clusters_for(task):
            for number, trial in enumerate(request.trials):
                own = copy(task)
                own.launch, own.only_on, own.is_manual = trial.layers, cluster, True
                own.key = f"{task.name}[{number if trial.values else request.run.text}]"
                launches.append(_unnamed(own, trial, plan_of(own)))
    sharing = Counter(each.identity for each in launches if each.trial.values and not each.is_generated)
    taken: Counter[object] = Counter()
    for each in (each for each in launches if each.name):
        suffix = f"-{request.run.text}" if request.run else ""
        if request.run and (scheduled := re.sub("Cron|^Scheduled", "", each.kind)) != each.kind:
            message = f"this makes a second {each.kind} with the same schedule, and starts no run now"
            help = f"launch a manual Task of the type `{scheduled}` with the same layers"
            findings.append(codes.MISPLACED.warning(request.run, message, help=help))
        is_numbered = sharing[each.identity] > 1
        if is_numbered:
            suffix += f"-{taken[each.identity]}"
            taken[each.identity] += 1
        try:
            _add_layer(each, suffix, request.run, is_numbered or each.is_generated, plan_of)
        except CompileError as refusal:
            findings += refusal.findings
            each.task.launch = each.trial.layers
    return selection._replace(tasks=[each.task for each in launches])


def _unnamed(task: Task, trial: Trial, plan: Plan | None) -> _Unnamed:
    if plan is None:
        return _Unnamed(task, trial)
    metadata = plan.base.workload["metadata"]
    own = "" if plan.stated_name.is_set else metadata["name"].text or metadata["generateName"].text
    return _Unnamed(
        task,
        trial,
        plan.base.workload["kind"].text,
        (metadata["namespace"] or default_namespace(plan.applied)).text,
        own or plan.workload_name.text,
        bool(own) and "name" not in metadata,
        frozenset(_companions(plan)),
        tuple(label(each) for each in plan.base.objects if has_pods(each, plan.catalogue) and not plan.base.workload),
        _reach(plan),
    )


def _companions(plan: Plan) -> Iterator[tuple[str, str]]:
    for patch in (patch for step in plan.applied for patch in step.patches.objects):
        if not removes(patch) and not plan.is_workload(patch) and (name := patch["metadata"]["name"].text):
            yield patch["kind"].text, name


def _reach(plan: Plan) -> list[tuple[Node, frozenset[int]]]:
    """Each item of `patches` and `objects`, with the numbers of the items of `objects` that it merges with."""
    objects = [patch for step in plan.applied for patch in step.patches.objects]
    same: defaultdict[str, set[int]] = defaultdict(set)
    for number, patch in enumerate(objects):
        same[label(patch)].add(number)
    found = [(patch, frozenset([_WORKLOAD] if plan.is_workload(patch) else same[label(patch)])) for patch in objects]
    for selector in (each for step in plan.applied for each in step.patches.selectors):
        chosen = {n for n, patch in enumerate(objects) if selector.selects(patch, [patch["metadata"]["name"].text])}
        is_of_workload = selector.selects(plan.base.workload, plan.workload_names)
        found.append((selector.node, frozenset(chosen | {_WORKLOAD} if is_of_workload else chosen)))
    return found


def _lost_patches(
    before: Sequence[tuple[Node, frozenset[int]]], after: Sequence[tuple[Node, frozenset[int]]], origin: Origin
) -> Iterator[Finding]:
    """Those that spell out a name which the run changes, and so would be left out in silence."""
    for (old, reached), (new, reaches) in zip(before, after, strict=False) if len(before) == len(after) else ():
        if not reached <= reaches and label(old) == label(new):
            message = f"`{origin.source.name}` renames `{label(old)}`, so this would no longer reach it"
            help = "make this name from `${{ workload.name }}` too"
            yield codes.UNKNOWN_REFERENCE.error(old["metadata"]["name"].origin, message, help=help)


def _add_layer(launch: _Unnamed, suffix: str, run: Node, is_annotated: bool, plan_of: Planner) -> None:
    """Raises `CompileError`."""
    task, kind = launch.task, "--run" if run else "--matrix"
    below = task.launch
    origin = Origin(Source(kind, run.text or next(each.name for each in below if each.kind == kind)))

    def put(body: dict[str, Any]) -> None:
        node = node_of(body, origin)
        task.launch = (*below, Layer("--run", run.text or "of a matrix", node, [Section(node)]))

    if suffix and launch.others:
        raise _no_workload(task, launch.others, origin)
    body: dict[str, Any] = {} if launch.is_generated or not suffix else {"workloadName": launch.name + suffix}
    put(body)
    task.former_name = launch.name
    if not (plan := plan_of(task)):
        return
    if lost := list(_lost_patches(launch.reach, _reach(plan), origin)):
        raise CompileError(*lost)
    renamed = sorted({*_companions(plan)} - launch.companions)
    renamed += dict.fromkeys(("ConfigMap", name) for step in plan.applied for name in _generated(step.patches.body))
    if suffix and not launch.kind:
        _refuse_unless_renamed(plan, renamed, origin)
    labels = {RUN: run.text, TASK: task.name} if run else {}
    own: dict[str, Any] = {"labels": labels} if labels else {}
    if launch.is_generated and run:
        own["generateName"] = f"{launch.name.removesuffix('-')}{suffix}-"
    if launch.trial.values and is_annotated:
        own["annotations"] = {MATRIX: _values(launch.trial, plan)}
    patches = (
        [{"kind": launch.kind, "metadata": {"name": plan.workload_name.text, **own}}] if own and launch.kind else []
    )
    if labels:
        patches += ({"kind": kind, "metadata": {"name": name, "labels": labels}} for kind, name in renamed)
        if has_pods(plan.base.workload, plan.catalogue):
            body["pod"] = {"metadata": {"labels": labels}}
    if patches:
        body["patches"] = patches
    put(body)


def _generated(body: Node) -> Iterator[str]:
    return (name for name, node in body["configMaps"].fields.items() if node.fields and not removes(node))


def _refuse_unless_renamed(plan: Plan, renamed: Sequence[tuple[str, str]], origin: Origin) -> None:
    """For a task with no one workload, whose objects may still be named after `workload.name`."""
    manifests = (patch for step in plan.applied for patch in step.patches.objects if has_pods(patch, plan.catalogue))
    kept = [label(each) for each in manifests if (each["kind"].text, each["metadata"]["name"].text) not in renamed]
    if kept or not renamed:
        raise _no_workload(plan.task, kept, origin)


def _no_workload(task: Task, several: Sequence[str], origin: Origin) -> CompileError:
    has = f"has several workloads: {listing(dict.fromkeys(several))}" if several else "has no workload"
    message = f"`{origin.source.name}` names each launch by its workload, and `{task.name}` {has}"
    help = "launch each separately" if task.manifests else "add `type: KIND` to the Task" if several else ""
    return CompileError(codes.MISSING_FIELD.error(origin, message, help=help))


def _values(trial: Trial, plan: Plan) -> str:
    """As JSON. Anyone who may list workloads can read it, so it holds no Secret's value."""
    secrets = secrets_of_plan(plan)

    def shown(path: tuple[str, ...]) -> str:
        return json_line(secrets.hiding(plan.scope.var(plan.variables.at(*path), ".".join(("vars", *path)))))

    text = ", ".join(f"{json.dumps('.'.join(path), ensure_ascii=False)}: {shown(path)}" for path in trial.values)
    return "{" + text + "}"
