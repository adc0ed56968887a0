"""`build`, `check` and `render`."""

import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubeply.cli.launching import with_launch
from kubeply.cli.options import Cluster, Diagnostics, DiagnosticsFormat, Directory, Jobs, Strict, Tasks
from kubeply.cli.reporting import Reporter
from kubeply.cli.terminal import count, visible

Tracked = Annotated[bool, typer.Option("--tracked", help="Fail if git does not track a golden file or a source.")]

if TYPE_CHECKING:
    from kubeply.driver.results import Build


class ManifestFormat(StrEnum):
    yaml = "yaml"
    json = "json"


def build_command(
    tasks: Tasks = None,
    directory: Directory = None,
    cluster: Cluster = None,
    tracked: Tracked = False,
    watch: Annotated[bool, typer.Option("--watch", help="Build again after each save, until Ctrl-C.")] = False,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
) -> None:
    """Compile, check, and write golden/."""
    if watch:
        from kubeply.cli.editing import build_on_each_save

        build_on_each_save(tasks or (), directory, cluster, tracked, strict, diagnostics, _show_build)
        return
    with Reporter(diagnostics) as reporter:
        build = reporter.project(directory, strict=strict, jobs=jobs).build(
            tasks or None, cluster=cluster, tracked=tracked, with_yaml=False
        )
        reporter.add(build.diagnostics)
    _show_build(build)


def _show_build(build: "Build") -> None:
    for its_cluster, identity in build.departed:
        print(f"leaves {its_cluster}: {identity} (Argo CD will mark it for pruning)")
    counts = {"written": len(build.written), "unchanged": len(build.files) - len(build.written)}
    counts["removed"] = len(build.removed)
    print("golden/: " + (", ".join(f"{number:,} {what}" for what, number in counts.items() if number) or "no tasks"))
    _show_unchecked(build.unchecked)


def _show_unchecked(kinds: Sequence[str]) -> None:
    if kinds:
        fix = "list its CRD under the Cluster's `crds`, or run `kubeply pull CLUSTER`"
        print(visible(f"no schema for {', '.join(kinds)}: to have a kind's fields checked, {fix}"))


def check_command(
    tasks: Tasks = None,
    directory: Directory = None,
    cluster: Cluster = None,
    tracked: Tracked = False,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
) -> None:
    """Compile and check; fail if golden/ is out of date."""
    with Reporter(diagnostics) as reporter:
        compilation = reporter.project(directory, strict=strict, jobs=jobs).check(
            tasks or None, cluster=cluster, tracked=tracked, with_yaml=False
        )
        reporter.add(compilation.diagnostics)
    print(f"golden/ is up to date: {count(len(compilation.files), 'file')}")
    _show_unchecked(compilation.unchecked)


@with_launch
def render_command(
    tasks: Tasks = None,
    directory: Directory = None,
    cluster: Cluster = None,
    launch: Any = None,
    format: Annotated[ManifestFormat, typer.Option(help="JSON is one v1 List.")] = ManifestFormat.yaml,
    strict: Strict = False,
    diagnostics: Diagnostics = DiagnosticsFormat.text,
    jobs: Jobs = None,
) -> None:
    """Print manifests, ready for `kubectl apply -f -`."""
    with Reporter(diagnostics) as reporter:
        project = reporter.project(directory, strict=strict, jobs=jobs)
        compilation = project.render(tasks or None, cluster=cluster, **launch)
        reporter.add(compilation.diagnostics)
    if format is ManifestFormat.json:
        print(json.dumps({"apiVersion": "v1", "kind": "List", "items": compilation.manifests}, indent=2))
    else:
        sys.stdout.write(compilation.yaml)
