"""`fit`."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubeply.cli.launching import with_launch
from kubeply.cli.options import Cluster, Diagnostics, DiagnosticsFormat, Directory, Tasks
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import Painter, count
from kubeply.driver.report import has_errors

if TYPE_CHECKING:
    from kubeply.features.fitting import Fit, PoolFit, QuotaFit, RoleFit, WorkloadFit

_HEADLINES = {
    "fits": ("can run", "green"),
    "doubtful": ("may never run", "yellow"),
    "never": ("cannot run", "red"),
    "unknown": ("is not fully judged", "yellow"),
}
Row = tuple[bool, str, str]  # whether it will do, what it is, and how far or why not


class FitFormat(StrEnum):
    text = "text"
    json = "json"


@with_launch
def fit_command(
    tasks: Tasks = None,
    directory: Directory = None,
    cluster: Cluster = None,
    launch: Any = None,
    format: Annotated[FitFormat, typer.Option(help="How to write the answer.")] = FitFormat.text,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Show which pools can take each pod and why the others cannot, with its quota and queue."""
    with Reporter(diagnostics) as reporter:
        fits = reporter.project(directory).fit(tasks or None, cluster=cluster, **launch)
        reporter.add(dict.fromkeys(each for fit in fits for each in fit.diagnostics))
    if format is FitFormat.json:
        records = [
            {"cluster": fit.cluster, "task": fit.task, "workloads": [*map(asdict, fit.workloads)]} for fit in fits
        ]
        print(json.dumps(records, indent=2))
    else:
        paint = Painter(sys.stdout)
        blocks = ["\n".join(_workload(fit, each, paint)) for fit in fits for each in fit.workloads]
        blocks += (paint(_no_pods(fit), bold=True) for fit in fits if not fit.workloads and (tasks or not blocks))
        print("\n\n".join(blocks) or "There is no task here.")
    # The answer is most wanted when a check refuses the task, so it is given even then.
    raise typer.Exit(int(has_errors(reporter.diagnostics)))


def _no_pods(fit: "Fit") -> str:
    why = "cannot be judged until its errors are fixed" if has_errors(fit.diagnostics) else "makes no pods"
    return f"{fit.cluster}/{fit.task} {why}"


def _workload(fit: "Fit", workload: "WorkloadFit", paint: Painter) -> Iterator[str]:
    words, colour = _HEADLINES[workload.verdict]
    where = f" in {workload.namespace}" if workload.namespace else ""
    title = paint(f"{fit.cluster}/{fit.task}: {workload.name}{where}", bold=True)
    yield f"{title} {paint(words, colour, bold=True)}"
    yield from (f"  {paint('because ' + reason.replace('`', ''), colour)}" for reason in workload.reasons)
    together = sum(role.together for role in workload.roles)
    for role in workload.roles:
        yield f"  {paint(role.name, 'cyan', bold=True)}{': ' if role.name else ''}{paint(_demand(role))}"
        yield from _table([_pool(pool) for pool in role.pools], paint)
        if role.held_back and role.room is not None:
            yield paint(f"    at most {role.room:,} at once: {role.held_back.replace('`', '')}")
    if together > 1:
        yield f"  {paint('gang', 'cyan', bold=True)}: {count(together, 'pod')} must start together"
    for noun, quotas in (("quota", workload.quotas), ("queue", workload.queues)):
        for quota in quotas:
            unseen = "" if quota.is_known else " (not in the inventory, so not judged)"
            yield f"  {paint(noun, 'cyan', bold=True)}: {paint(quota.name + unseen)}"
            yield from _table(_limits(quota), paint)


def _demand(role: "RoleFit") -> str:
    if role.most is None:
        pods = f"{role.least:,} or more pods"
    else:
        pods = f"{role.least:,} to " * (role.least != role.most) + count(role.most, "pod")
    requests = ", ".join(f"{name} {amount}" for name, amount in role.requests.items())
    return f"{pods}, {'' if role.most == 1 else 'each '}requesting {requests or 'nothing'}"


def _pool(pool: "PoolFit") -> Row:
    if pool.reason:
        return False, pool.name, pool.reason.replace("`", "")
    room = "room for any number" if pool.room is None else f"room for {pool.room:,}"
    if pool.per_node is None or pool.nodes is None:
        return True, pool.name, room + ", on nodes made to fit" * (pool.nodes is None)
    return (
        True,
        pool.name,
        f"{room}: {pool.per_node:,} per node, on {'up to ' * pool.can_grow}{count(pool.nodes, 'node')}",
    )


def _limits(quota: "QuotaFit") -> list[Row]:
    return [(each.fits, each.resource, f"needs {each.needed} of {each.allowed}") for each in quota.limits]


def _table(rows: Sequence[Row], paint: Painter) -> Iterator[str]:
    width = max((len(name) for _, name, _ in rows), default=0)
    for will_do, name, words in rows:
        mark = paint("yes", "green", bold=True) if will_do else paint("no ", "red", bold=True)
        yield f"    {mark}  {paint(name.ljust(width))}  {paint(words)}"
