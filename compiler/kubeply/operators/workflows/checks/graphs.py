"""The tasks of a DAG and the containers of a set, which wait for one another, and what any step may state."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from kubeply.core.diagnostics import Finding, describe, did_you_mean
from kubeply.core.nodes import ABSENT, Map, Node
from kubeply.operators.workflows.checks.arguments import argument_faults
from kubeply.operators.workflows.checks.codes import DEPENDENCY, FIELD, NAME
from kubeply.operators.workflows.checks.names import name_faults
from kubeply.operators.workflows.templates import dependencies_of

LOOPS = ("withItems", "withParam", "withSequence")
_OF_LOOPS = ("AnySucceeded", "AllFailed")
_RESULTS = ("Succeeded", "Failed", "Errored", "Skipped", "Omitted", "Daemoned", *_OF_LOOPS)
_RESULT = re.compile(r"([a-zA-Z0-9][-a-zA-Z0-9]*)\.([A-Za-z]+)")


def graph_faults(listed: Node, what: str, target: Node = ABSENT) -> Iterator[Finding]:
    yield from name_faults(listed, what)
    named = {each["name"].text: each for each in listed}
    waits = {name: [each for each in dependencies_of(item) if each in named] for name, item in named.items()}
    for item in listed:
        for name, at in _waited_for(item):
            if name not in named and "{{" not in at.text:
                help = did_you_mean(name, named.keys() - {item["name"].text}, or_list="choose from")
                yield DEPENDENCY.error(at, f"there is no {what} `{name}` to wait for", help=help)
    for name in () if "{{" in target.text else (name for name in target.text.split() if name not in named):
        yield DEPENDENCY.error(
            target, f"there is no task `{name}`", help=did_you_mean(name, named, or_list="choose from")
        )
    try:
        TopologicalSorter(waits).prepare()
    except CycleError as error:
        ring = error.args[1][::-1]
        places = [dict(_waited_for(named[name]))[other] for name, other in pairwise(ring)]
        message = f"these {what}s wait for one another: {' -> '.join(ring)}"
        also = [("also in the cycle", place) for place in places[1:5]]
        yield DEPENDENCY.error(places[0], message, help="remove one of the dependencies", also=also)
    if what == "task":
        yield from _conditions(listed, named)


def _waited_for(item: Node) -> Iterator[tuple[str, Node]]:
    listed = {each.text: each for each in item["dependencies"]}
    return ((name, listed.get(name, item["depends"])) for name in dict.fromkeys(dependencies_of(item)))


def _conditions(tasks: Node, named: Mapping[str, Node]) -> Iterator[Finding]:
    first = next((task["depends"] for task in tasks if task["depends"]), ABSENT)
    for task in tasks:
        if (first or task["dependencies"]) and (name := task["name"]).text[:1].isdecimal():
            yield NAME.error(
                name, "in a DAG with dependencies, a task's name cannot start with a digit", help="rename it"
            )
        for key, help in (
            ("dependencies", "join them with `&&` in `depends`"),
            ("continueOn", "wait for `NAME.Failed`"),
        ):
            if first and task[key]:
                message = f"a DAG that uses `depends` cannot also use `{key}`"
                yield DEPENDENCY.error(task[key], message, help=help, also=[("`depends` is used", first)])
        for other, result in () if "{{" in (at := task["depends"]).text else _RESULT.findall(at.text):
            if result not in _RESULTS:
                help = did_you_mean(result, _RESULTS, or_list="choose from")
                yield DEPENDENCY.error(at, f"`{result}` is not a result of a task", help=help)
            elif result in _OF_LOOPS and other in named and not any(named[other][key] for key in LOOPS):
                message = f"`{result}` is for loops, and `{other}` is not one"
                yield DEPENDENCY.error(at, message, help="use `Succeeded` or `Failed`")


def ancestors_of(tasks: Node) -> Mapping[str, int]:
    """For each task, a bit for each that ends before it starts: bit N is the Nth task. Empty if they form a ring."""
    bits = {task["name"].text: 1 << index for index, task in enumerate(tasks)}
    waits = {task["name"].text: [name for name in dependencies_of(task) if name in bits] for task in tasks}
    found = dict.fromkeys(bits, 0)
    try:
        for name in TopologicalSorter(waits).static_order():
            for other in waits[name]:
                found[name] |= found[other] | bits[other]
    except CycleError:
        return {}
    return found


def step_faults(step: Node) -> Iterator[Finding]:
    """Of a DAG's task too."""
    yield from argument_faults(step["arguments"], needs_values=True)
    yield from hook_faults(step)
    if (loops := [key for key in LOOPS if step[key]])[1:]:
        yield FIELD.error(step[loops[1]], f"this step also has `{loops[0]}`", help="keep one loop")
    if "count" in step["withSequence"] and "end" in step["withSequence"]:
        yield FIELD.error(step["withSequence"]["end"], "this sequence also has `count`", help="remove one")
    if step["template"] and step["templateRef"]:
        yield FIELD.error(step["templateRef"], "this step also has `template`", help="remove one")
    elif type(step) is Map and not (step["template"] or "templateRef" in step or "inline" in step):
        help = "add `template`, `templateRef` or `inline`"
        yield FIELD.error(step, f"{describe(step['name'])} has nothing to run", help=help, lacks=["template"])
    reference = step["templateRef"]
    for key in (key for key in ("name", "template") if reference.is_set and not reference[key]):
        yield FIELD.error(reference, f"`templateRef` has no `{key}`", help="add it", lacks=[key])


def hook_faults(holder: Node) -> Iterator[Finding]:
    for name, hook in holder["hooks"].fields.items():
        if name != "exit" and not hook["expression"]:
            help = "add `expression`; only the hook called `exit` goes without"
            yield FIELD.error(hook, f"nothing says when the hook `{name}` runs", help=help, lacks=["expression"])
