"""`verify` and `pull`."""

from typing import Annotated, Any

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
