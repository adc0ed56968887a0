"""What each template must have, and may not, for its type."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.registry import check
from kubeply.core.diagnostics import CompileError, Finding, describe, did_you_mean, listing
from kubeply.core.nodes import Map, Node
from kubeply.kube.manifest import Manifest
from kubeply.operators.workflows.checks.codes import FIELD, NAME
from kubeply.operators.workflows.checks.graphs import graph_faults, step_faults
from kubeply.operators.workflows.checks.names import name_faults, value_name_faults
from kubeply.operators.workflows.pods import ARGOS_CONTAINERS, DOCUMENT, MAIN
from kubeply.operators.workflows.templates import KINDS, TYPES, spec_of, templates_of, type_of

_CALLERS = ("dag", "steps")
_WITHOUT_FILES = (*_CALLERS, "suspend")
_ACTIONS = ("get", "create", "apply", "delete", "replace", "patch")
_SOURCES = ("path", "jqFilter", "jsonPath", "parameter", "expression", "supplied")
# Where each type of template can take an output parameter from.
_SOURCES_OF = {
    **dict.fromkeys(("container", "script", "containerSet"), ("path",)),
    **dict.fromkeys(_CALLERS, ("parameter", "expression")),
    "resource": ("jqFilter", "jsonPath"),
}


@check(KINDS)
def templates_are_well_formed(workflow: Manifest) -> Iterator[Finding]:
    yield from name_faults(spec_of(workflow.node)["templates"], "template")
    for template in (each.node for each in templates_of(workflow.node)):
        types = [key for key in TYPES if key in template]
        if not types:
            help = f"add one of {listing(TYPES)}"
            yield FIELD.error(template, "this template has nothing to run", help=help, lacks=TYPES)
        elif types[1:]:
            message = f"a template has one type, and this also has `{types[0]}`"
            yield FIELD.error(template[types[1]], message, help="move one to a template of its own")
        else:
            yield from _misplaced(template)
            yield from _inputs_and_outputs(template)
            yield from _metrics(template["metrics"])
            if of_type := _BY_TYPE.get(types[0]):
                yield from of_type(template)


def _misplaced(template: Node) -> Iterator[Finding]:
    type_ = type_of(template)
    idle = ["activeDeadlineSeconds"] if type_ in _CALLERS else ["parallelism"]
    for key in (key for key in idle + ["timeout", "pendingTimeout"] * (type_ in _WITHOUT_FILES) if key in template):
        help = "move it to the DAG or steps" if key == "parallelism" else "move it to the steps, or to the workflow"
        yield FIELD.error(template[key], f"a `{type_}` template cannot have `{key}`", help=help)
    if (timeout := template["timeout"]).text.isdecimal():
        yield FIELD.error(timeout, "`timeout` needs a unit", help=f"write `{timeout.text}s`")
    for name in (each["name"] for each in (*template["sidecars"], *template["containerSet"]["containers"])):
        if name.text in ARGOS_CONTAINERS[1:]:
            yield NAME.error(name, f"Argo has a container of its own called {describe(name)}", help="rename this one")


def _inputs_and_outputs(template: Node) -> Iterator[Finding]:
    type_ = type_of(template)
    for side in (template["inputs"], template["outputs"]):
        yield from value_name_faults(side)
        for artifact in (each for each in side["artifacts"] if type(each) is Map):
            if type_ in _WITHOUT_FILES and artifact["path"]:
                yield FIELD.error(artifact["path"], f"a `{type_}` template has no files", help="remove `path`")
            elif type_ not in _WITHOUT_FILES and not artifact["path"]:
                message = f"the artifact {describe(artifact['name'])} has no `path`"
                yield FIELD.error(artifact, message, help="say where it is in the container", lacks=["path"])
    taken = {each["mountPath"].text for each in template["container"]["volumeMounts"]}
    for artifact in (each for each in template["inputs"]["artifacts"] if type(each) is Map):
        if artifact["from"]:
            yield FIELD.error(
                artifact["from"], "an input cannot have `from`", help="move it to the caller's `arguments`"
            )
        if (path := artifact["path"]) and type_ == "container" and path.text in taken:
            yield FIELD.error(
                path, f"something else is already mounted at {describe(path)}", help="choose another path"
            )
        taken.add(path.text)
    for parameter in (each for each in template["outputs"]["parameters"] if type(each) is Map):
        yield from _output(parameter, type_)


def _output(parameter: Node, type_: str) -> Iterator[Finding]:
    source, allowed = parameter["valueFrom"], _SOURCES_OF.get(type_, _SOURCES)
    stated = [key for key in _SOURCES if source[key] or type(source[key]) is Map]
    if "value" in parameter:
        if source.is_set:
            yield FIELD.error(source, "this output also has a `value`", help="remove one")
    elif stated[1:]:
        yield FIELD.error(source[stated[1]], f"this output also comes from `{stated[0]}`", help="remove one")
    elif not stated or stated[0] not in allowed:
        message = f"the output {describe(parameter['name'])} has no value that a `{type_}` template can give"
        help = "add " + " or ".join(f"`valueFrom.{key}`" for key in allowed[:2])
        yield FIELD.error(source if source.is_set else parameter, message, help=help, lacks=["valueFrom"])


def _metrics(metrics: Node) -> Iterator[Finding]:
    for metric in metrics["prometheus"]:
        if "{{" not in (name := metric["name"]).text and not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name.text):
            yield NAME.error(name or metric, "this metric needs a valid name", help="use letters, digits and `_`")
        if not metric["help"]:
            yield FIELD.error(metric, "this metric has no `help`", help="say what it measures", lacks=["help"])
        for holder in (metric[key] for key in ("gauge", "counter", "histogram") if key in metric):
            if not holder["value"].text:
                yield FIELD.error(holder, "this metric has no `value`", help="add one", lacks=["value"])


def _resource(template: Node) -> Iterator[Finding]:
    resource = template["resource"]
    action, text, source = resource["action"], resource["manifest"], resource["manifestFrom"]
    if action.text and action.text not in _ACTIONS and "{{" not in action.text:
        help = did_you_mean(action.text, _ACTIONS, or_list="choose from")
        yield FIELD.error(action, f"{describe(action)} is not an action", help=help)
    if action.text in ("get", "delete"):
        return
    if text and source:
        yield FIELD.error(source, "this step also has a `manifest`", help="remove one")
    elif not (text or source):
        yield FIELD.error(resource, "this step has no object", help="add `manifest`", lacks=["manifest"])
    inputs = [each["name"].text for each in template["inputs"]["artifacts"]]
    if (name := source["artifact"]["name"]) and name.text not in inputs:
        help = did_you_mean(name.text, inputs) or "add it to `inputs.artifacts`"
        yield FIELD.error(name, f"this template has no input artifact {describe(name)}", help=help)
    if text.text and "{{" not in text.text and "\n---" not in text.text:
        try:
            DOCUMENT.document_of(text)
        except CompileError as error:
            yield from (each._replace(code=FIELD.name) for each in error.findings if each.code == "yaml-syntax")


def _container_set(template: Node) -> Iterator[Finding]:
    containers = template["containerSet"]["containers"]
    yield from graph_faults(containers, "container")
    has_files = template["inputs"]["artifacts"] or template["outputs"]["artifacts"] or template["outputs"]["parameters"]
    if containers and has_files and not containers.named(MAIN):
        help = "call the one that reads and writes them `main`"
        yield FIELD.error(containers, "inputs and outputs belong to the container `main`, and there is none", help=help)


def _dag(template: Node) -> Iterator[Finding]:
    dag = template["dag"]
    if not dag["tasks"]:
        yield FIELD.error(dag, "this DAG has no tasks", help="add one under `tasks`", lacks=["tasks"])
    yield from graph_faults(dag["tasks"], "task", dag["target"])
    for task in dag["tasks"]:
        yield from step_faults(task)


def _steps(template: Node) -> Iterator[Finding]:
    steps = [step for group in template["steps"] for step in group]
    yield from name_faults((step for step in steps if "{{" not in step["name"].text), "step")
    for step in steps:
        yield from step_faults(step)


_BY_TYPE = {"resource": _resource, "containerSet": _container_set, "dag": _dag, "steps": _steps}
