"""`explain`, `list`, `params` and `rules`."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubeply.cli.launching import with_launch
from kubeply.cli.options import Cluster, Diagnostics, DiagnosticsFormat, Directory, Tasks, complete_task
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import Painter
from kubeply.driver.report import collate, has_errors

if TYPE_CHECKING:
    from kubeply.features.explaining import Answer

_VERDICT_COLOURS = {"wins": "green", "merged": "green", "wraps": "green", "removes": "red", "no effect": "yellow"}
_WIDEST_VALUE = 100
_WIDEST_MANIFEST_LINE = 64


class Format(StrEnum):
    text = "text"
    json = "json"


@with_launch
def explain_command(
    task: Annotated[
        str | None, typer.Argument(metavar="TASK", help="A name or a glob.", autocompletion=complete_task)
    ] = None,
    field: Annotated[str | None, typer.Argument(metavar="[FIELD]", help="As in a layer: container.image.")] = None,
    directory: Directory = None,
    cluster: Cluster = None,
    launch: Any = None,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Show who set a field or, with none, where every value came from."""
    if "manifests" in launch and field is None:
        task, field = None, task
    elif task is None:
        raise typer.BadParameter("name a task, or give manifests with --from", param_hint="TASK")
    with Reporter(diagnostics) as reporter:
        explanations = reporter.project(directory).explain(task, field, cluster=cluster, **launch)
        reporter.add(collate(each for explanation in explanations for each in explanation.diagnostics))
    paint = Painter(sys.stdout)
    blocks = []
    for explanation in explanations:
        where = f"{explanation.cluster}/{explanation.task}"
        blocks += ["\n".join(_answer(answer, where, paint)) for answer in explanation.answers]
        if explanation.lines:
            width = min(max(len(line) for line, _ in explanation.lines), _WIDEST_MANIFEST_LINE)
            lines = [
                f"{paint(line.ljust(width))}  {paint('# ' + origin, 'cyan')}" if origin else paint(line)
                for line, origin in explanation.lines
            ]
            blocks.append("\n".join([paint(f"# {where}", bold=True), *lines]))
    print(("\n\n" if field else "\n---\n").join(blocks))
    # The story of a value is most wanted when a check refuses it, so it is told even then.
    raise typer.Exit(int(has_errors(reporter.diagnostics)))


def _answer(answer: "Answer", where: str, paint: Painter) -> Iterator[str]:
    first, *rest = answer.value.split("\n")
    is_short = not rest and not first.startswith("- ") and ": " not in first.strip('"')
    value = f" = {paint(first, 'green', bold=True)}" if is_short and first else " =" if first else " is not set"
    yield paint(answer.field, bold=True) + value
    yield from (f"    {paint(line, 'green')}" for line in (first, *rest) if not is_short)
    yield paint(f"  in {where}{': ' if answer.subjects else ''}{_subjects(answer.subjects)}", dim=True)
    rows = [(writer.layer, writer.place) for writer in answer.writers]
    layer_width, place_width = (max(map(len, column)) for column in zip(("", ""), *rows, strict=True))
    for writer in answer.writers:
        is_lost = writer.verdict == "overridden"
        verdict = paint(writer.verdict.ljust(10), _VERDICT_COLOURS.get(writer.verdict), dim=is_lost)
        said = writer.value if len(writer.value) <= _WIDEST_VALUE else writer.value[: _WIDEST_VALUE - 3] + "..."
        place = paint(writer.place.ljust(place_width), "cyan")
        yield f"  {verdict}  {paint(writer.layer.ljust(layer_width))}  {place}  {paint(said, dim=is_lost)}"
        if writer.condition:
            yield f"{' ' * 16}{paint('when ' + writer.condition, dim=True)}"
        for name, text, its_place, overridden in writer.variables:
            yield f"{' ' * 16}{paint(f'{name} = {text[:_WIDEST_VALUE]}')}  {paint(its_place, 'cyan')}"
            for lower, lower_place in reversed(overridden):
                yield " " * 18 + paint(f"over {lower[:_WIDEST_VALUE]}  {lower_place}", dim=True)
    if answer.writers:
        yield f"  {paint('layers:', 'cyan')} {paint(answer.merge_rule)}"
    yield from (f"  {paint('rule:', 'cyan')} {paint(rule)}" for rule in answer.rules)


def _subjects(subjects: Sequence[str]) -> str:
    """`RayJob/a head` and `RayJob/a worker` as `RayJob/a (head, worker)`."""
    roles: dict[str, list[str]] = {}
    for subject in subjects:
        name, _, role = subject.partition(" ")
        roles.setdefault(name, []).extend([role] if role else [])
    return ", ".join(f"{name} ({', '.join(its_roles)})" if its_roles else name for name, its_roles in roles.items())


def list_command(
    tasks: Tasks = None,
    directory: Directory = None,
    cluster: Cluster = None,
    uses: Annotated[
        str | None, typer.Option(metavar="PROFILE", help="Only the tasks that use it, directly or not.")
    ] = None,
    format: Annotated[
        Format, typer.Option(help="JSON is a list, with one item for each task on each cluster.")
    ] = Format.text,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """List clusters, tasks, and each task's layers, lowest first."""
    with Reporter(diagnostics) as reporter:
        project = reporter.project(directory)
        entries = project.entries(tasks or None, cluster=cluster, uses=uses)
    if format is Format.json:
        print(json.dumps([entry._asdict() for entry in entries], indent=2))
        return
    paint = Painter(sys.stdout)
    by_cluster = {name: list(found) for name, found in groupby(entries, lambda entry: entry.cluster)}
    names = [entry.task + " (manual)" * entry.is_manual for entry in entries]
    width = max(map(len, names), default=0)
    for name in by_cluster if tasks or cluster or uses else project.clusters:
        print(paint(name, bold=True))
        for entry in by_cluster.get(name, ()):
            shown = (entry.task + " (manual)" * entry.is_manual).ljust(width)
            layers = " < ".join(layer.removeprefix("Profile ") for layer in entry.layers)
            print(f"  {paint(shown, 'cyan')}  {paint(layers)}")


def params_command(
    task: Annotated[str, typer.Argument(metavar="TASK", autocompletion=complete_task)],
    directory: Directory = None,
    cluster: Cluster = None,
    format: Annotated[Format, typer.Option(help="JSON is a list, with one item for each param.")] = Format.text,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """List a task's params, with their types, limits and values."""
    with Reporter(diagnostics) as reporter:
        params = reporter.project(directory).params(task, cluster=cluster)
    if format is Format.json:
        print(json.dumps([param._asdict() for param in params], indent=2))
        return
    paint = Painter(sys.stdout)
    if not params:
        print(paint(f"No layer of {task} declares a param."))
    for param in params:
        value = (
            f" is {paint('missing', 'red', bold=True)}"
            if param.is_missing
            else f" = {paint(param.shown, 'green', bold=True)}"
        )
        print(f"{paint(param.name, bold=True)}{value}  {paint(param.place, 'cyan')}")
        takes = param.takes if param.type in param.takes else f"{param.type}: {param.takes}"
        example = "" if param.example is None else f", such as {json.dumps(param.example, ensure_ascii=False)}"
        print(_wrapped([param.doc, takes + example], paint))


def rules_command(
    task: Annotated[
        str | None,
        typer.Argument(metavar="[TASK]", help="Only the rules that apply to it.", autocompletion=complete_task),
    ] = None,
    directory: Directory = None,
    cluster: Cluster = None,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Show the merge rules, locks and constraints in force."""
    from kubeply.features.listing import built_in_rules

    with Reporter(diagnostics) as reporter:
        stated = reporter.project(directory).rules(task, cluster=cluster)
    paint = Painter(sys.stdout)
    print(paint("Rules that layers state" if stated else "No layer states a rule.", bold=True))
    for rule in stated:
        print(f"  {paint(rule.field, 'cyan')}: {paint(', '.join(rule.demands))}")
        condition = f", when {rule.condition}" if rule.condition else ""
        print(_wrapped([rule.why, f"{rule.layer}{condition}, at {rule.place}"], paint))
    print("\n" + paint("How layers merge, unless a rule says otherwise", bold=True))
    for fields, how in built_in_rules():
        print(f"  {paint(how, 'cyan')}")
        print(_wrapped([fields], paint))


def _wrapped(paragraphs: Sequence[str], paint: Painter) -> str:
    width = max(40, min(shutil.get_terminal_size((120, 24)).columns, 120) - 8)
    lines = (
        line
        for text in paragraphs
        for line in textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    )
    return "\n".join(f"      {paint(line)}" for line in lines)
