"""`verify`, `status` and `pull`."""

import json
from collections import Counter
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubeply.cli.launching import with_launch
from kubeply.cli.options import (
    Cluster,
    Diagnostics,
    DiagnosticsFormat,
    Directory,
    Jobs,
    Strict,
    Tasks,
    complete_cluster,
)
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import count, visible

if TYPE_CHECKING:
    from kubeply.features.live.status import Status


class StatusFormat(StrEnum):
    text = "text"
    json = "json"


def _positive(seconds: float) -> float:
    if not seconds > 0:
        raise typer.BadParameter("it must be more than 0")
    return seconds


Context = Annotated[str | None, typer.Option(metavar="NAME", help="kubectl's context. By default, the current one.")]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", callback=_positive, help="How long each call of kubectl may take.")
]


@with_launch
def verify_command(
    tasks: Tasks = None,
    directory: Directory = None,
    cluster: Cluster = None,
    context: Context = None,
    timeout: Timeout = 60,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
    launch: Any = None,
) -> None:
    """Ask a live cluster, in a dry run, whether it would accept the manifests."""
    with Reporter(diagnostics) as reporter:
        project = reporter.project(directory, strict=strict, jobs=jobs)
        compilation = project.verify(tasks or None, cluster=cluster, context=context, timeout=timeout, **launch)
        reporter.add(compilation.diagnostics)
    objects = sum(len(rendering.objects) for rendering in compilation.renderings)
    print(f"the dry run of {count(objects, 'object')} from {count(len(compilation.renderings), 'task')} found no error")


@with_launch
def status_command(
    tasks: Tasks = None,
    directory: Directory = None,
    cluster: Cluster = None,
    context: Context = None,
    timeout: Timeout = 60,
    launch: Any = None,
    format: Annotated[
        StatusFormat, typer.Option(help="JSON has every workload, and the problems found.")
    ] = StatusFormat.text,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
) -> None:
    """Say why what runs on a live cluster is not what was written, and at which line."""
    with Reporter(diagnostics) as reporter:
        project = reporter.project(directory)
        status = project.status(tasks or None, cluster=cluster, context=context, timeout=timeout, **launch)
        reporter.add(status.diagnostics if format is StatusFormat.text else ())
    print(json.dumps(status.data, indent=2) if format is StatusFormat.json else visible(_summary(status)))
    if not status.is_well or (strict and status.diagnostics):
        raise typer.Exit(1)


def _summary(status: "Status") -> str:
    states = Counter(each.state for each in status.workloads)
    words = {"faulty": "with faults", "absent": "not applied", "unknown": "with no pods", "running": "running"}
    words |= {"finished": "finished", "idle": "idle"}
    parts = [f"{states[state]:,} {word}" for state, word in words.items() if states[state]]
    pods = count(sum(sum(each.pods.values()) for each in status.workloads), "pod")
    found = (
        f"{count(len(status.workloads), 'workload')} ({', '.join(parts)}), {pods}"
        if parts
        else count(status.objects, "object")
    )
    verdict = "" if status.diagnostics else "all is well; "
    return f"{status.cluster}, through the context {status.context}: {verdict}{found}"


def pull_command(
    cluster: Annotated[str, typer.Argument(help="The Cluster to bring up to date.", autocompletion=complete_cluster)],
    directory: Directory = None,
    context: Context = None,
    timeout: Timeout = 60,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    inventory: Annotated[
        bool, typer.Option("--inventory", help="Also save its pools, quotas, classes, accounts, claims and queues.")
    ] = False,
) -> None:
    """Save a live cluster's version and CRD schemas into the project."""
    with Reporter(diagnostics) as reporter:
        pulled = reporter.project(directory).pull(cluster, context=context, timeout=timeout, inventory=inventory)
        reporter.add(pulled.diagnostics)
    for verb, paths in (("wrote", pulled.written), ("removed", pulled.removed)):
        for path in paths:
            print(visible(f"{verb} {path}"))
    source = f", from the context {pulled.context}" if pulled.context else ""
    parts = [f"Kubernetes {pulled.kubernetes}", count(len(pulled.crds), "CRD")]
    parts += [count(len(pulled.pools), "pool"), count(pulled.objects, "other object")] if inventory else []
    print(visible(f"{cluster}: {', '.join(parts[:-1])} and {parts[-1]}{source}"))
