"""What each `{{...}}` may name where it stands. Argo does not judge expressions, `{{=...}}`, and nor does this."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping

from kubeply.checks.cluster import World, cluster_check
from kubeply.core.diagnostics import Finding, did_you_mean, nearest, suggest
from kubeply.core.nodes import Node, walk, without
from kubeply.kube.manifest import Manifest
from kubeply.operators.workflows.checks.calls import called_by, calls_of
from kubeply.operators.workflows.checks.codes import DEPENDENCY, VARIABLE
from kubeply.operators.workflows.checks.graphs import ancestors_of
from kubeply.operators.workflows.pods import MAIN
from kubeply.operators.workflows.templates import KINDS, POD_TYPES, spec_of, templates_of, type_of

# Names, as keys. One that ends in `.*` stands for all that start so.
Scope = ChainMap[str, None]
_TAG = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_ROOTS = ("item", "steps", "inputs", "outputs", "pod", "workflow", "tasks")
# Argo lets pass whatever starts with one of these.
_UNJUDGED = (
    *("outputs.", "tasks.name", "steps.name"),
    *("workflow.creationTimestamp", "workflow.scheduledTime", "workflow.duration"),
    *("workflow.labels.workflows.argoproj.io/", "workflow.annotations.workflows.argoproj.io/"),
)
_OF_WORKFLOW = (
    *("name", "namespace", "mainEntrypoint", "serviceAccountName", "uid", "status", "failures"),
    *("labels", "labels.json", "annotations", "annotations.json"),
)
# A template may be run by a workflow that has more of these.
_OF_CALLER = (
    "workflow.labels.",
    "workflow.annotations.",
    "workflow.outputs.",
    "workflow.priority",
    "workflow.parameters",
)
_NOT_JUDGED_HERE = frozenset(["inline"])


@cluster_check(KINDS)
def variables_exist(workflow: Manifest, world: World) -> Iterator[Finding]:
    scope = Scope(dict.fromkeys(_of_workflow(workflow, world)))
    for each in (each for each in templates_of(workflow.node) if not each.within):
        for finding in _in_template(workflow, each.node, scope, world):
            is_callers = workflow.kind.name.endswith("Template") and finding.message.startswith(_CALLERS_TAGS)
            yield finding._replace(severity="warning") if is_callers else finding


_CALLERS_TAGS = tuple("`{{" + start for start in _OF_CALLER)


def _of_workflow(workflow: Manifest, world: World) -> Iterator[str]:
    spec = spec_of(workflow.node)
    names = [*_OF_WORKFLOW, *["priority"] * ("priority" in spec)]
    parameters = [f"parameters.{each['name'].text}" for each in spec["arguments"]["parameters"]]
    parameters += ["parameters.*"] * workflow.kind.name.endswith("Template")
    names += [*parameters, "parameters", "parameters.json"] if parameters else []
    for holder in (workflow.metadata, spec["workflowMetadata"], workflow.spec["workflowMetadata"]):
        for key, part in (("labels", "labels"), ("labelsFrom", "labels"), ("annotations", "annotations")):
            names += (f"{part}.{name}" for name in holder[key].fields)
    # What another workflow's template calls in turn is not followed.
    called = [called_by(workflow, call, world) for call in calls_of(workflow.node) if "templateRef" in call]
    names += ["outputs.*"] * any(type_of(each) in ("", "dag", "steps") for each in called)
    for template in (*(each.node for each in templates_of(workflow.node)), *called):
        for key in ("parameters", "artifacts"):
            shared = (each["globalName"].text for each in template["outputs"][key] if each["globalName"])
            names += (f"outputs.{key}.{'*' if '{{' in name else name}" for name in shared)
    return (f"workflow.{name}" for name in names)


def _in_template(workflow: Manifest, template: Node, outer: Scope, world: World) -> Iterator[Finding]:
    scope, type_ = outer.new_child(dict.fromkeys(_inputs_of(template))), type_of(template)
    if type_ not in ("dag", "steps"):
        yield from _unresolved(template, scope)
        return
    calls = _of_tasks if type_ == "dag" else _of_steps
    for call, own, faults in calls(workflow, template, scope, world):
        yield from faults
        yield from _unresolved(without(call, _NOT_JUDGED_HERE), own)
        if call["inline"]:
            yield from _in_template(workflow, call["inline"], own, world)
    yield from _unresolved(template["outputs"], scope)
    yield from _unresolved(template["dag"]["target"], scope)


Calls = Iterator[tuple[Node, Scope, Iterable[Finding]]]


def _of_steps(workflow: Manifest, template: Node, scope: Scope, world: World) -> Calls:
    """Each step, with what it may name. `scope` grows by what each gives to those after it."""
    for group in template["steps"]:
        for step in group:
            scope |= dict.fromkeys([f"steps.{step['name'].text}.status", *_items_of(step)])
        for step in group:
            gives = dict.fromkeys(_outputs_of("steps", step, called_by(workflow, step, world)))
            yield step, scope.new_child(gives) if step["hooks"] or step["onExit"] else scope, ()
            scope |= gives


def _of_tasks(workflow: Manifest, template: Node, scope: Scope, world: World) -> Calls:
    tasks = template["dag"]["tasks"]
    for task in tasks:
        scope |= dict.fromkeys(_outputs_of("tasks", task, called_by(workflow, task, world)))
    ancestors, places = ancestors_of(tasks), {task["name"].text: index for index, task in enumerate(tasks)}
    for task in tasks:
        before = ancestors.get(task["name"].text, -1)
        yield task, scope.new_child(dict.fromkeys(_items_of(task))), _read_too_soon(task, before, places)


def _read_too_soon(task: Node, before: int, places: Mapping[str, int]) -> Iterator[Finding]:
    """Argo refuses this where an argument starts with the reference. Elsewhere the task fails when it is due."""
    arguments = task["arguments"]
    refused = [*(each["value"] for each in arguments["parameters"]), *(each["from"] for each in arguments["artifacts"])]
    for node, tag in _tags_in(without(task, frozenset(["hooks"]))):
        root, name, *rest = [*tag.split("."), ""]
        if root == "tasks" and rest and name in places and not before >> places[name] & 1:
            is_refused = rest[0] == "status" or (node in refused and node.text.startswith(f"{{{{tasks.{name}."))
            report = DEPENDENCY.error if is_refused else DEPENDENCY.warning
            message = f"`{task['name'].text}` reads `{name}`, and does not wait for it"
            yield report(
                node, message, help=f"add `{name}` to its `{'dependencies' if task['dependencies'] else 'depends'}`"
            )


def _inputs_of(template: Node) -> Iterator[str]:
    inputs = template["inputs"]
    yield from ["pod.name"] * (type_of(template) in POD_TYPES)
    yield from ["inputs.parameters"] * bool(inputs["parameters"])
    yield from (f"inputs.parameters.{each['name'].text}" for each in inputs["parameters"])
    for each in inputs["artifacts"]:
        yield from (f"inputs.artifacts.{each['name'].text}{end}" for end in ["", *[".path"] * ("path" in each)])


def _items_of(step: Node) -> Iterator[str]:
    yield from ["item.*"] * bool(step["withParam"])
    for item in step["withItems"]:
        yield from (f"item.{key}" for key in (*item.fields, *(f"[{index}]" for index in range(len(item.items)))))


def _outputs_of(root: str, step: Node, template: Node) -> Iterator[str]:
    names, type_ = ["id", "startedAt", "finishedAt", "hostNodeName", "status"], type_of(template)
    is_loop = bool(step["withItems"] or step["withParam"])
    has_main = bool(template["containerSet"]["containers"].named(MAIN))
    if type_ in ("container", "script", "data", "http", "plugin") or has_main or (is_loop and type_ == "containerSet"):
        names += ["outputs.result", "exitCode"]
    names += ["ip"] * bool(template["daemon"]) + ["outputs.parameters"] * is_loop + ["*"] * (not type_)
    for key in ("parameters", "artifacts"):
        names += (f"outputs.{key}.{each['name'].text}" for each in template["outputs"][key])
    return (f"{root}.{step['name'].text}.{name}" for name in names)


def _tags_in(holder: Node) -> Iterator[tuple[Node, str]]:
    for node in walk(holder):
        if "{{" in node.text:
            yield from ((node, tag) for tag in dict.fromkeys(tag.strip() for tag in _TAG.findall(node.text)))


def _is_in(tag: str, scope: Scope) -> bool:
    words = tag.split(".")
    return tag in scope or any(".".join([*words[:end], "*"]) in scope for end in range(1, min(len(words), 4)))


def _unresolved(holder: Node, scope: Scope) -> Iterator[Finding]:
    for node, tag in _tags_in(holder):
        root, dot, rest = tag.partition(".")
        if not dot or tag.startswith(_UNJUDGED) or _is_in(tag, scope):
            continue
        if root in _ROOTS:
            known = [name for name in scope if name.startswith(f"{root}.") and not name.endswith("*")]
            help = suggest(_meant(tag, known)) or _ways(tag, known)
            yield VARIABLE.error(node, f"`{{{{{tag}}}}}` names nothing that exists here", help=help)
        elif root.isalpha() and (meant := nearest(root, _ROOTS)) and _is_in(f"{meant}.{rest}", scope):
            message = f"Argo has no `{root}`, and leaves `{{{{{tag}}}}}` as it is"
            yield VARIABLE.warning(node, message, help=suggest(f"{meant}.{rest}"))


def _meant(tag: str, known: list[str]) -> str | None:
    """The tag with its first unknown word corrected. Whole names are too much alike to compare."""
    words, names = tag.split("."), [name.split(".") for name in known]
    for index, word in enumerate(words):
        choices = {name[index] for name in names if name[index:] and name[:index] == words[:index]}
        if word not in choices:
            guess = nearest(word, choices)
            return guess and ".".join([*words[:index], guess, *words[index + 1 :]])
    return None


def _ways(tag: str, known: list[str]) -> str:
    start, _, last = tag.rpartition(".")
    siblings = [name.removeprefix(f"{start}.") for name in known if name.startswith(f"{start}.")]
    ways = {
        "inputs": f"declare it under this template's `{'.'.join(tag.split('.')[:2])}`",
        "workflow": "add it to the workflow's `arguments.parameters`" * start.endswith("parameters"),
        "item": "only a step with `withItems` or `withParam` has items; pass this on as an argument" * (not known),
    }
    listed = did_you_mean("", siblings, or_list=f"`{start}` has") if siblings and last else ""
    return ways.get(tag.partition(".")[0]) or listed or "a step reads only the steps before it, and their `outputs`"
