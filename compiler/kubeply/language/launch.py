"""What a launch adds to the tasks that it chooses: layers above the overlays, a sweep, a run's id, or manifests."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple, TypedDict

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe
from kubeply.core.fields import BadField, parse_leading_field
from kubeply.core.limits import MAX_MATRIX_TASKS
from kubeply.core.nodes import ABSENT, COMMAND_LINE, Map, Node, Null, Origin, Seq, Source, node_of, with_field
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.kinds import group_of
from kubeply.language.documents.arguments import read_argument
from kubeply.language.documents.files import Files
from kubeply.language.documents.layers import NAME, Layer, Section, document_kind
from kubeply.language.documents.settings import read_body, read_setting, setting_value
from kubeply.language.evaluate.patches import has_pods, says_something
from kubeply.language.project_index import Task
from kubeply.syntax.manifests import documents_in, objects_in

# It is part of a name, and a label's value.
_RUN = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")


class Launch(TypedDict, total=False):
    """The keywords of `render`, `explain`, `fit`, `verify` and `status`. Each gives layers, and the lowest is first."""

    manifests: Sequence[Any] | None  # in place of tasks: mappings, other libraries' objects, or paths
    layers: Sequence[Any] | None  # layer bodies, or paths
    vars: Mapping[str, Any] | None
    matrix: Mapping[str, Any] | Sequence[str] | None  # each var's values, or texts of the form VAR=[A, B]
    settings: Sequence[str] | None  # texts of the form FIELD=VALUE
    run: str | int | None


class Axis(NamedTuple):
    path: tuple[str, ...]  # of its var
    values: Node


class Trial(NamedTuple):
    """One combination of a matrix or, with no matrix, the only launch."""

    layers: tuple[Layer, ...]
    values: Mapping[tuple[str, ...], Node]  # of the matrix's vars


class Request(NamedTuple):
    """A launch, read."""

    trials: Sequence[Trial] = (Trial((), {}),)
    run: Node = ABSENT
    given: Task | None = None  # the manifests of `--from`

    @property
    def needs_names(self) -> bool:
        return self.run.is_set or bool(self.trials[0].values)


def read_launch(launch: Launch, files: Files, catalogue: Catalogue, findings: list[Finding]) -> Request | None:
    """None if it has an error."""
    if unknown := launch.keys() - Launch.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    faults: list[Finding] = []
    try:
        manifests, run = launch.get("manifests"), launch.get("run")
        given = None if manifests is None else _given_task(_listed(manifests), files, catalogue, faults)
        below = [*_layers(_listed(launch.get("layers")), files, faults), *_vars(launch.get("vars"))]
        axes = _axes(launch.get("matrix"), faults)
        settings = [read_setting(text, n, faults) for n, text in enumerate(_listed(launch.get("settings")), 1)]
        above = [layer for layer in settings if layer]
        faults += _set_twice(axes, [layer for layer in (*below, *above) if layer.kind != "--layer"])
        request = Request(list(_trials(axes, below, above)), ABSENT if run is None else _run_id(str(run)), given)
    except CompileError as refusal:
        faults += refusal.findings
    findings += faults
    return None if any(fault.severity == "error" for fault in faults) else request


def _listed(given: Any) -> list[Any]:
    """One item may stand for a list of one."""
    is_one = isinstance(given, str | Mapping) or not hasattr(given, "__iter__") or hasattr(given, "__fields__")
    return [] if given is None else [given] if is_one else list(given)


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _sources(path: str, files: Files, findings: list[Finding], is_data: bool) -> Iterator[tuple[Source, bool]]:
    """Each with whether it was named, and not met in a folder. Paths inside a layer start from its source's name."""
    from kubeply.syntax.inputs import read_inputs

    for source, is_named in read_inputs([path], findings):
        is_file = os.path.isfile(source.name) and not source.name.startswith("/dev/")
        name = files.inside(os.path.abspath(source.name)) or os.path.abspath(source.name) if is_file else source.name
        yield Source(name, source.text, is_data=is_data), is_named


def _layers(items: Sequence[Any], files: Files, findings: list[Finding]) -> Iterator[Layer]:
    for number, item in enumerate(items):
        if not _is_path(item):
            bodies = [read_argument(f"layers[{number}]", item)]
        elif os.path.isdir(item):
            raise CompileError(
                codes.FILE_ACCESS.error(Origin(Source(str(item))), "a layer must be a file, not a folder")
            )
        else:
            bodies = []
            for source, _ in _sources(item, files, findings, is_data=False):
                if not (bodies := documents_in(source, findings)):
                    findings.append(
                        codes.INVALID_VALUE.error(
                            Origin(source), "this layer is empty", help="give it keys, such as `vars`, or leave it out"
                        )
                    )
        for body in bodies:
            if "kind" in body:
                help = "leave out `apiVersion`, `kind` and the name" if document_kind(body) else "pass it to `--from`"
                message = (
                    "a layer given at launch holds only keys such as `vars` and `pod`, "
                    f"and not a whole {body['kind'].text}"
                )
                findings.append(codes.MISPLACED.error(body["kind"], message, help=help))
            elif layer := read_body("--layer", body.origin.source.name, body, findings):
                yield layer


def _vars(values: Mapping[str, Any] | None) -> list[Layer]:
    if values is None:
        return []
    node = read_argument("vars", values, is_literal=True)
    if type(node) is not Map:
        raise CompileError(codes.WRONG_TYPE.error(node, f"`vars` takes a mapping, not {describe(node)}"))
    return [_of_vars("vars", "from Python", node)] if node.fields else []


def _of_vars(kind: str, name: str, variables: Node) -> Layer:
    body = Map({"vars": variables}, variables.origin)
    return Layer(kind, name, body, [Section(body)])


def _axes(matrix: Mapping[str, Any] | Sequence[str] | None, findings: list[Finding]) -> list[Axis]:
    if isinstance(matrix, Mapping):
        node = read_argument("matrix", matrix, is_literal=True)
        axes = [_axis(key, values) for key, values in node.fields.items()]
    else:
        texts = [str(text).replace("\n", " ") for text in _listed(matrix)]
        source = Source("--matrix", "\n".join(texts))
        axes = [_written_axis(text, Origin(source, number), findings) for number, text in enumerate(texts, 1)]
    for number, (path, values) in enumerate(axes):
        name = ".".join(path)
        if not values.items and not (isinstance(values, Null) and values.is_blank):  # a syntax error leaves a blank
            help = "" if isinstance(matrix, Mapping) else f"write `--matrix '{name}=[A, B]'`"
            message = f"the matrix takes a list of one or more values for `{name}`"
            findings.append(codes.INVALID_VALUE.error(values.origin, message, help=help))
        elif any(path[: len(other.path)] == other.path[: len(path)] for other in axes[:number]):
            message = f"the matrix has `{name}` twice"
            findings.append(codes.DUPLICATE_KEY.error(values.origin, message, help="join the two lists"))
    if (count := prod(len(axis.values.items) for axis in axes)) > MAX_MATRIX_TASKS:
        message = f"this matrix makes {count:,} launches; the limit is {MAX_MATRIX_TASKS:,}"
        raise CompileError(
            codes.LIMIT.error(axes[-1].values.origin, message, help="use fewer values, or launch it in parts")
        )
    return axes


def _written_axis(text: str, origin: Origin, findings: list[Finding]) -> Axis:
    name, equals, values = text.partition("=")
    if not equals:
        raise CompileError(
            codes.INVALID_VALUE.error(
                origin, f"`{text}` is not of the form VAR=[A, B]", help="write it as in `--matrix 'size=[1, 2]'`"
            )
        )
    return _axis(name.strip(), setting_value(values, origin, len(name) + 1, findings))


def _axis(name: str, values: Node) -> Axis:
    try:
        path, rest = parse_leading_field(name.removeprefix("vars."))
    except BadField:
        path, rest = (), name
    if rest or not path or not all(isinstance(segment, str) for segment in path):
        raise CompileError(
            codes.INVALID_VALUE.error(
                values.origin,
                f"`{name}` is not the name of a var",
                help="write the var's name, as in `--matrix 'size=[1, 2]'`",
            )
        )
    return Axis(tuple(map(str, path)), values)


def _set_twice(axes: Sequence[Axis], layers: Sequence[Layer]) -> Iterator[Finding]:
    for path, values in axes:
        for node in (layer.sections[0].vars.at(*path) for layer in layers):
            if says_something(node) and not node.fields:
                message = f"`vars.{'.'.join(path)}` is set here and in the matrix, so one of them would do nothing"
                yield codes.MISPLACED.error(node.origin, message, also=[("the matrix is", values)], help="remove one")


def _trials(axes: Sequence[Axis], below: Sequence[Layer], above: Sequence[Layer]) -> Iterator[Trial]:
    if not axes:
        yield Trial((*below, *above), {})
        return
    name, start = ", ".join(".".join(axis.path) for axis in axes), Origin(axes[0].values.origin.source)
    for combination in product(*(axis.values.items for axis in axes)):
        values = dict(zip((axis.path for axis in axes), combination, strict=True))
        variables: Node = Map({}, start)
        for path, value in values.items():
            variables = with_field(variables, path, value)
        yield Trial((*below, _of_vars("--matrix", name, variables), *above), values)


def _run_id(text: str) -> Node:
    origin = Origin(Source("--run", text.replace("\n", " ")))
    if not _RUN.fullmatch(text):
        help = "use up to 63 lower-case letters, digits and `-`, with no `-` at either end"
        message = f"{describe(node_of(text))} cannot be a run's id, which becomes part of a name"
        raise CompileError(codes.INVALID_VALUE.error(origin, message, help=help))
    return node_of(text, origin)


def _given_task(items: Sequence[Any], files: Files, catalogue: Catalogue, findings: list[Finding]) -> Task | None:
    """Manifests from anywhere, as a manual task that is named after their workload."""
    known = len(findings)
    manifests = tuple(_manifests(items, files, findings))
    if not manifests:
        if not any(fault.severity == "error" for fault in findings[known:]):
            help = "the tool that should have written them may have failed"
            findings.append(codes.INVALID_VALUE.error(COMMAND_LINE, "there are no manifests to launch", help=help))
        return None
    for manifest in manifests:
        if document_kind(manifest) not in (None, "PodTemplate"):
            message, help = f"a {manifest['kind'].text} is not a manifest", "put it under `profiles/`, or use `--layer`"
            findings.append(codes.MISPLACED.error(manifest["kind"], message, help=help))
        elif "api_version" in manifest.fields:
            message, help = "these keys are Python's, not Kubernetes'", "pass the object itself, not its `to_dict()`"
            findings.append(codes.UNKNOWN_FIELD.error(manifest["api_version"].origin, message, help=help))
    workloads = [each for each in manifests if has_pods(each, catalogue)]
    # A lone custom resource is what is launched, even where nothing says that it has pods.
    custom = [] if workloads else [each for each in manifests if _is_custom(group_of(each["apiVersion"].text))]
    first = (workloads or custom or manifests)[0]
    stated = first["metadata"]["name"] or first["metadata"]["generateName"]
    name = stated.text[:63].rstrip("-._") if NAME.fullmatch(stated.text) else "manifests"
    start = Origin(Source("--from"))
    names = dict.fromkeys(each.origin.source.name for each in manifests)
    body = Map({"from": Seq([node_of(each, start) for each in names], first.origin)}, start)
    layer = Layer("Task", name, body, [Section(body)])
    layer.origin = (stated or first).origin
    task = Task(name, [layer])
    task.manifests, task.is_manual = manifests, True
    if len(custom) == 1 and first["kind"].text:
        task.type = node_of(catalogue.kind_of(first).type_name, first["kind"].origin)
    return task


def _is_custom(group: str) -> bool:
    return "." in group and not group.endswith(".k8s.io")


def _manifests(items: Sequence[Any], files: Files, findings: list[Finding]) -> Iterator[Node]:
    from kubeply.syntax.classify import sift
    from kubeply.syntax.inputs import Input

    for number, item in enumerate(items):
        if not _is_path(item):
            yield from objects_in([read_argument(f"manifests[{number}]", item, is_data=True)], findings)
        elif "\n" in str(item):
            message, help = "this is text, and not a path", "parse it, and pass the mappings"
            findings.append(codes.WRONG_TYPE.error(Origin(Source(f"manifests[{number}]")), message, help=help))
        else:
            for source, is_named in _sources(item, files, findings, is_data=True):
                if is_named:
                    yield from objects_in(documents_in(source, findings), findings)
                else:
                    yield from sift([Input(source, is_named)], findings, in_project=True).get(source.name, ())
