"""Turns `roles` into a workflow's own terms: a template for each step, and the DAG that runs them."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import ABSENT, Map, Node, node_of, with_field, without
from kubeply.language.evaluate.patches import Styling, discards, removes
from kubeply.language.merge.drafts import CONVENIENCE, Draft
from kubeply.language.merge.pods import Step
from kubeply.language.merge.sites import object_place
from kubeply.language.merge.strategies import merge
from kubeply.operators.workflows.templates import (
    POD_TYPES,
    Template,
    calls_in,
    dependencies_of,
    spec_of,
    spec_path,
    templates_of,
)

ENTRYPOINT = "main"
# Any layer that gives a role one of these brings the step into being.
MADE_BY = ("depends", "task")
_LAUNCH_KEYS = frozenset(["task", "vars"])
# Those of a role's fields that belong to its entry in the DAG, and not to its template.
ENTRY_KEYS = _LAUNCH_KEYS | {
    *("arguments", "continueOn", "dependencies", "depends", "hooks", "onExit", "templateRef", "when"),
    *("withItems", "withParam", "withSequence"),
}


def merged_natives(draft: Draft, steps: Sequence[Step]) -> Node:
    node = ABSENT
    for step in steps:
        if step.native is not None:
            node = merge(node, step.native, object_place(draft.type, step.applied.merge_rules))[0]
    return with_field(node, ["kind"], draft.identity["kind"])


def _stylings(step: Step) -> Iterator[tuple[str, Styling]]:
    when = step.applied.when
    for name, styling in step.applied.patches.roles.items() if step.native is None and not step.is_companion else ():
        if not (when and when.role) or when.role.matches(name):
            yield name, styling


def entries_of(draft: Draft) -> dict[str, Node]:
    """What the layers say of each role's entry in the DAG, with its `task` and `vars`. A removed role has none."""
    place = object_place(draft.type, ()).follow((*spec_path(draft.kind.name), "templates", None, "dag", "tasks", None))
    entries: dict[str, Node] = {}
    for step in draft.steps:
        if step.native is None and not step.is_companion and discards(step.applied.patches.body["roles"]):
            entries.clear()
        for name, styling in _stylings(step):
            below = entries.pop(name, ABSENT)
            if not removes(styling.node):
                own = without(styling.native, frozenset(styling.native.fields.keys() - ENTRY_KEYS))
                entries[name] = Map(
                    merge(ABSENT if discards(styling.node) else below, own, place)[0].fields, styling.node.origin
                )
    return entries


class Roles:
    """One workflow's roles. `faults` is complete once `steps` has been read."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.faults: list[Finding] = []
        self.written = templates_of(merged_natives(draft, draft.steps))
        self.held = {each.name for each in self.written if not each.within}
        self.inline = {each.name for each in self.written if each.within} - self.held
        # A task of a DAG may have another name than its template.
        self.called = {
            call["name"].text
            for each in self.written
            for _, call in calls_in(each.node)
            if "template" in call and call["template"].text != call["name"].text
        }
        own = {name for step in draft.steps if step.applied.layer.is_own for name, _ in _stylings(step)}
        self.entries = {
            name: entry
            for name, entry in entries_of(draft).items()
            if name in own or name in self.held or any(key in entry for key in MADE_BY)
        }
        self.new = _in_order({n: e for n, e in self.entries.items() if n not in self.held | self.inline | self.called})

    @cached_property
    def steps(self) -> list[Step]:
        """The draft's, with the roles' native fields as patches on the object, each at the height of its layer."""
        steps = []
        for step in self.draft.steps:
            steps.append(step)
            if items := list(self._templates_in(step)):
                steps.append(Step(step.applied, self._patch({"templates": items})))
        first = next((index for index, step in enumerate(steps) if step.native and "kind" in step.native), None)
        if first is None:
            return steps  # a lock's baseline, from below the layer that brings the workflow
        if self.new or self.draft.is_typed:
            is_made = self._writes_entrypoint(merged_natives(self.draft, steps))
            names = [*([ENTRYPOINT] * is_made), *(name for name in self.new if "templateRef" not in self.entries[name])]
            order = [self._named(name) for name in dict.fromkeys(names)]
            steps.insert(first + 1, Step(steps[first].applied, self._patch({"templates": order} if order else {})))
        last = self._completion(merged_natives(self.draft, steps))
        return [*steps, Step(steps[first].applied, self._patch(last))] if last else steps

    def _patch(self, spec: Mapping[str, object]) -> Node:
        return with_field(ABSENT, spec_path(self.draft.kind.name), node_of(spec, CONVENIENCE))

    def _named(self, name: str, **fields: object) -> Node:
        origin = self.entries[name].origin if name in self.entries else CONVENIENCE
        return node_of({"name": name, **fields}, origin)

    def _templates_in(self, step: Step) -> Iterator[Node]:
        for name, styling in _stylings(step):
            own = without(styling.native, ENTRY_KEYS)
            if removes(styling.node):
                yield from [node_of({"name": name, "$patch": "delete"}, styling.node.origin)] * (name in self.held)
            elif (
                name in self.entries
                and (name in self.held or name in self.new)
                and "templateRef" not in self.entries[name]
            ):
                directive = {"$patch": "replace"} if discards(styling.node) else {}
                yield from [node_of({**own.fields, "name": name, **directive}, own.origin)] * bool(own or directive)
            elif name in self.entries and own:
                message = f"`{name}` is not an item of this workflow's `templates`, so this has no template to go to"
                self.faults.append(codes.MISPLACED.error(next(iter(own.fields.values())), message, help="remove it"))

    def _writes_entrypoint(self, workflow: Node) -> bool:
        spec = spec_of(workflow)
        return self.draft.is_typed and "entrypoint" not in spec and "workflowTemplateRef" not in spec

    def _completion(self, workflow: Node) -> dict[str, object]:
        """A type for each template that has none yet, and the entries of the DAG."""
        templates = {each.name: each for each in templates_of(workflow) if not each.within}
        items = [typed for name in self.entries if name in templates and (typed := self._typed(templates[name]))]
        if not self._writes_entrypoint(workflow):
            items += self._into_own_dags(workflow, templates)
            return {"templates": items} if items else {}
        if ENTRYPOINT in self.entries or ENTRYPOINT in self.held:
            at = self.entries[ENTRYPOINT] if ENTRYPOINT in self.entries else templates[ENTRYPOINT].node
            help = "rename it, or state `entrypoint` and write the DAG yourself"
            raise CompileError(codes.INVALID_VALUE.error(at, "kubeply calls the DAG of the steps `main`", help=help))
        aside = _named_in(workflow, *self.entries.values())  # exit handlers, and what another template calls
        run = {name: ABSENT for name, each in templates.items() if each.type in POD_TYPES} | self.entries
        run = {name: entry for name, entry in run.items() if name not in aside or self._entry(name).fields}
        if not run:
            help = "add one, as in `roles: {train: {container: {command: [python, train.py]}}}`"
            self.faults.append(codes.MISSING_FIELD.error(self.draft.identity, "this workflow has no steps", help=help))
        main = self._named(ENTRYPOINT, dag={"tasks": [self._call(name) for name in _in_order(run)]})
        return {"entrypoint": ENTRYPOINT, "templates": [main, *items]}

    def _typed(self, template: Template) -> Node | None:
        name, task = template.name, self.entries[template.name]["task"]
        if not task.is_set:
            if launched := self.entries[name]["vars"]:
                self.faults.append(
                    codes.MISPLACED.error(
                        launched, "only a step with `task` takes `vars`", help="move them to the top of the layer"
                    )
                )
            return None if template.type else self._named(name, container={})
        if template.type not in ("", "resource") or "manifest" in template.node["resource"]:
            message = f"the step `{name}` has both `task` and a `{template.type}` of its own"
            self.faults.append(codes.MISPLACED.error(task, message, help="remove one"))
        resource = {"action": "create", "setOwnerReference": True, **template.node["resource"].fields}
        return self._named(name, resource=node_of(resource, task.origin))

    def _entry(self, name: str) -> Node:
        return without(self.entries.get(name, ABSENT), _LAUNCH_KEYS)

    def _call(self, name: str) -> Node:
        entry = self._entry(name)
        return self._named(name, **({} if "templateRef" in entry else {"template": name}), **entry.fields)

    def _into_own_dags(self, workflow: Node, templates: Mapping[str, Template]) -> Iterator[Node]:
        """Each entry goes to the tasks of its name or its template. A new step joins the entrypoint's DAG."""
        spec, unplaced = spec_of(workflow), {name for name in self.entries if self._entry(name).fields}
        running = _named_in(workflow, *self.entries.values())
        for template in (each for each in templates.values() if each.type == "dag"):
            tasks = []
            for task in template.node["dag"]["tasks"]:
                name = task["name"].text if task["name"].text in self.entries else task["template"].text
                if (entry := self._entry(name)).fields:
                    tasks.append(node_of({"name": task["name"], **entry.fields}, entry.origin))
                    unplaced.discard(name)
            if template.name == spec["entrypoint"].text:
                joining = [name for name in self.new if name in unplaced or name not in running]
                tasks += map(self._call, joining)
                unplaced.difference_update(joining)
            yield from [self._named(template.name, dag={"tasks": tasks})] * bool(tasks)
        for name in sorted(unplaced):
            key, node = next(iter(self._entry(name).fields.items()))
            help = "write it where the step is called, or let kubeply write the entrypoint"
            self.faults.append(
                codes.MISPLACED.error(node, f"no DAG runs `{name}`, so `{key}` would do nothing", help=help)
            )
        is_run = templates.get(spec["entrypoint"].text, Template("", "", (), ABSENT)).type == "dag"
        for name in () if is_run or self.draft.kind.name.endswith("Template") else self.new:
            if name not in unplaced and name not in running:
                help = "call it from the workflow's own steps, or correct its name"
                self.faults.append(
                    codes.UNUSED_ROLE.error(self.entries[name], f"nothing runs the step `{name}`", help=help)
                )


def _named_in(workflow: Node, *entries: Node) -> set[str]:
    """The templates that something in the workflow runs."""
    spec = spec_of(workflow)
    holders = (spec, *entries, *(call for each in templates_of(workflow) for _, call in calls_in(each.node)))
    hooks = (hook for holder in holders for hook in (holder, *holder["hooks"].fields.values()))
    return {hook[key].text for hook in hooks for key in ("template", "onExit", "entrypoint")}


def _in_order(entries: Mapping[str, Node]) -> list[str]:
    """Each after those that it depends on, and then by name. A ring comes last, for the checks to refuse."""
    waits = {name: {each for each in dependencies_of(entry) if each in entries} for name, entry in entries.items()}
    followers = defaultdict(list)
    for name, others in waits.items():
        for other in others:
            followers[other].append(name)
    ready, ordered = sorted(name for name, others in waits.items() if not others), []
    while ready:
        ordered.append(done := heapq.heappop(ready))
        for name in followers[done]:
            waits[name].remove(done)
            if not waits[name]:
                heapq.heappush(ready, name)
    return ordered + sorted(name for name, others in waits.items() if others)
