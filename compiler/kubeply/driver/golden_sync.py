"""What `build` and `check` do with a compilation: bring `golden/` up to date, or say how it is not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING

from kubeply.core.diagnostics import Code, CompileError, Finding
from kubeply.core.nodes import Origin, Source
from kubeply.core.workers import paused_collector
from kubeply.driver.duplicates import clashes_with_golden
from kubeply.driver.golden import GOLDEN, Extent, Golden, departed, drift
from kubeply.driver.report import diagnosed, refusals
from kubeply.driver.results import Build, Compilation
from kubeply.syntax.writing import lock_directory

if TYPE_CHECKING:
    from kubeply.driver.cache.builds import LastBuild
    from kubeply.driver.compiler import Compiler

UNTRACKED = Code(
    "untracked-file",
    trigger="With `--tracked`, git does not know a golden file, or one in `profiles/`, `templates/` or `vendor/`.",
    effect="The commit would lack the file, so its `golden/` would not be what its sources compile to.",
    fix="Add the file with `git add`. A source file that is no part of the project can be listed in `.gitignore`.",
    allowable=False,
)


def update_golden(
    compiler: Compiler,
    compilation: Compilation,
    tasks: Sequence[str],
    cluster: str | None,
    tracked: bool = False,
    last: LastBuild | None = None,
    earlier: Golden | None = None,
) -> Build:
    with refusals(compilation.diagnostics), paused_collector(), lock_directory(compiler.root):
        golden = Golden(compiler.root, earlier)
        compilation, extent = for_files(compiler, compilation, _extent(compiler, tasks, cluster), golden)
        files = compilation.files
        changes = golden.changes(files, extent, partial(compiler.with_yaml, cluster=cluster))
        warnings = compiler.judge([*compilation.diagnostics, *diagnosed(golden.strays(files, extent))])
        golden.apply(changes)
        if tracked and (faults := list(untracked(compiler.root, compilation))):
            raise CompileError(*faults)
        if last:
            last.keep(compiler, replace(compilation, diagnostics=warnings), golden, golden.others(files))
        return Build(
            compilation.renderings,
            warnings,
            applications=compilation.applications,
            unchecked=compilation.unchecked,
            written=tuple(change.path for change in changes if change.new is not None),
            removed=tuple(change.path for change in changes if change.new is None),
            departed=tuple(departed(changes, files)),
        )


def check_golden(
    compiler: Compiler,
    compilation: Compilation,
    tasks: Sequence[str],
    cluster: str | None,
    tracked: bool = False,
    last: LastBuild | None = None,
    earlier: Golden | None = None,
) -> Compilation:
    with refusals(compilation.diagnostics), paused_collector(), lock_directory(compiler.root):
        golden = Golden(compiler.root, earlier)
        compilation, extent = for_files(compiler, compilation, _extent(compiler, tasks, cluster), golden)
        files = compilation.files
        changes = golden.changes(files, extent, partial(compiler.with_yaml, cluster=cluster))
        findings = [*map(drift, changes), *golden.strays(files, extent)]
        findings += untracked(compiler.root, compilation) if tracked else ()
        compilation = replace(compilation, diagnostics=compiler.judge([*compilation.diagnostics, *diagnosed(findings)]))
        if last:
            last.keep(compiler, compilation, golden, golden.others(files))
    return compilation


def for_files(
    compiler: Compiler, compilation: Compilation, extent: Extent, golden: Golden
) -> tuple[Compilation, Extent]:
    """Adds what counts only once it is written to `golden/`. The diagnostics are still to be judged."""
    if any(each.argocd.is_set for each in compiler.project_index.clusters.values()):
        from kubeply.driver.applications import for_golden

        compilation, extent = for_golden(compiler, compilation, extent, golden.files)
    faults = [fault for each in compilation.renderings for fault in each.golden_faults]
    faults += diagnosed(clashes_with_golden(compiler.pipeline, compilation.renderings, golden, extent))
    return replace(compilation, diagnostics=(*compilation.diagnostics, *faults)), extent


def _extent(compiler: Compiler, tasks: Sequence[str], cluster: str | None) -> Extent:
    patterns = [tasks] if isinstance(tasks, str) else tasks
    names = (name for pattern in patterns for name in compiler.project_index.tasks if fnmatchcase(name, pattern))
    return Extent(frozenset(names) if patterns else None, cluster)


def untracked(root: str, compilation: Compilation) -> Iterator[Finding]:
    from kubeply.driver.git import untracked_files

    golden = {each.path for each in compilation.files} & {*untracked_files(root, GOLDEN, with_ignored=True)}
    sources = (path for path in untracked_files(root, "profiles", "templates", "vendor") if "/." not in path)
    for path in (*sorted(golden), *sources):
        message = "git does not track this file, so the commit would lack it"
        yield UNTRACKED.error(Origin(Source(path)), message, help="add it with `git add`")
