"""The config management plugin: what it tells Argo CD, and what it prints when Argo CD calls it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, KubeplyError, did_you_mean, listing
from kubeply.core.fields import BadField, parse_field, show_field
from kubeply.core.nodes import Origin, Source
from kubeply.driver.compiler import Compiler
from kubeply.driver.report import diagnosed, failure, refusals
from kubeply.driver.results import Compilation
from kubeply.driver.root import find_root
from kubeply.language.selection import Selection
from kubeply.operators.argocd.application import plugin

VARIABLE = "ARGOCD_APP_PARAMETERS"
_PLACE = Origin(Source("plugin.parameters"))
# Each parameter's form, and what Argo CD shows of it.
_PARAMETERS = {
    "cluster": ("string", "The Cluster to compile for. Needed where the tasks run on several."),
    "tasks": ("array", "Names or globs. By default, every task that is not manual."),
    "vars": ("map", "Vars to set above each task. The values are read as YAML."),
}


class _Parameters(NamedTuple):
    cluster: str | None
    tasks: list[str]
    vars: dict[str, str]


def plugin_config() -> dict[str, Any]:
    """It has no `version`, which Applications would have to name, and no `discover`, which could claim others' apps."""
    announced = [
        {"name": name, "title": name.capitalize(), "tooltip": tooltip, "collectionType": form}
        for name, (form, tooltip) in _PARAMETERS.items()
    ]
    command = ["kubeply", "argocd", "generate"]
    return plugin("kubeply", {"generate": {"command": command}, "parameters": {"static": announced}})


def generate(root: str | None, parameters: str) -> Compilation:
    """The synced manifests that `parameters`, the value of `ARGOCD_APP_PARAMETERS`, select. There is at least one."""
    chosen = _read(parameters)
    # A sidecar sees all of its node's cores, and has the memory for few.
    compiler = Compiler(find_root(root), jobs=1)
    settings = [f"{_field_of(name, compiler)}={value}" for name, value in chosen.vars.items()]
    with refusals():
        selection, findings = compiler.select(chosen.tasks, chosen.cluster, {"settings": settings} if settings else {})
    findings += _only_manual(chosen.tasks, selection)
    selection = selection._replace(tasks=[task for task in selection.tasks if not task.is_manual])
    if selection.several_clusters():
        help = f"set the parameter `cluster` to one of {listing(each.name for each in selection.clusters)}"
        findings.append(codes.MISSING_FIELD.error(_PLACE, "the chosen tasks run on several clusters", help=help))
        compiler.judge(diagnosed(findings))
    compilation = compiler.compile(selection, findings)
    if not compilation.renderings:
        message = "nothing is selected, and Argo CD would take that as an order to prune everything"
        help = "check the parameters `cluster` and `tasks`; manual tasks are never synced"
        raise failure(codes.MISSING_FIELD.error(_PLACE, message, help=help))
    return compilation


def _only_manual(patterns: Sequence[str], selection: Selection) -> Iterator[Finding]:
    for pattern in patterns:
        matched = [task for task in selection.tasks if fnmatchcase(task.name, pattern)]
        if matched and all(task.is_manual for task in matched):
            message = f"`{pattern}` matches only manual tasks, which are never synced"
            yield codes.INVALID_VALUE.error(matched[0].origin, message, help="take it out of the parameter `tasks`")


def _field_of(name: str, compiler: Compiler) -> str:
    """`model.size` is a var inside a var, unless one has that very name. No name can reach outside `vars`."""
    layers = compiler.project_index.documents.layers()
    path: Sequence[Any] = ("vars", name)
    if not any(name in section.vars.fields for layer in layers for section in layer.sections):
        try:
            nested = parse_field(f"vars.{name}")
        except BadField:
            nested = (None,)
        path = nested if all(isinstance(segment, str) for segment in nested) else path
    if "$patch" in path:
        raise _bad("`$patch` cannot be the name of a var")
    return show_field(path)


def _read(text: str) -> _Parameters:
    """Argo CD leaves the variable unset with no `plugin` block, and writes `null` for one with no parameters."""
    try:
        entries = json.loads(text.strip() or "null")
    except (ValueError, RecursionError):
        raise _bad(f"{VARIABLE} is not JSON") from None
    entries = [] if entries is None else entries
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise _bad(f"{VARIABLE} is not a list of parameters")
    values: dict[str, Any] = {}
    for entry in entries:
        name = str(entry.get("name", ""))
        if name not in _PARAMETERS:
            # To pass over a misspelt `tasks` would be to sync every task.
            raise _bad(f"unknown parameter `{name}`", did_you_mean(name, _PARAMETERS, or_list="the parameters are"))
        if name in values:
            raise _bad(f"the parameter `{name}` is given twice", "join the two")
        values[name] = _value(name, entry)
    if values.get("tasks") == []:
        raise _bad("the parameter `tasks` selects nothing", "list some, or remove the parameter to sync all")
    return _Parameters(values.get("cluster") or None, values.get("tasks") or [], values.get("vars") or {})


def _value(name: str, entry: dict[str, Any]) -> Any:
    form = _PARAMETERS[name][0]
    value = entry.get(form)
    leaves = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    is_right = isinstance(value, {"string": str, "array": list, "map": dict}[form]) and all(
        isinstance(leaf, str) for leaf in leaves
    )
    if any(entry[key] for key in entry.keys() - {"name", form}) or not (value is None or is_right):
        example = {"string": "prod", "array": "[train, serve-*]", "map": '{workers: "4"}'}[form]
        raise _bad(f"the parameter `{name}` has the wrong type", f"write `{{name: {name}, {form}: {example}}}`")
    return value


def _bad(message: str, help: str = "") -> KubeplyError:
    return failure(codes.INVALID_VALUE.error(_PLACE, message, help=help))
