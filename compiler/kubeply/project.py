"""A project, and all that can be done with it. The command line is a thin shell over this."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Unpack

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, KubeplyError
from kubeply.core.nodes import COMMAND_LINE, node_of
from kubeply.core.workers import paused_collector
from kubeply.driver.cache.builds import LastBuild
from kubeply.driver.cache.store import open_store
from kubeply.driver.golden_digests import hashing_ahead
from kubeply.driver.opening import open_project
from kubeply.driver.report import collate, diagnosed, failure, refusals
from kubeply.driver.results import Build, Compilation
from kubeply.driver.root import find_root
from kubeply.language.documents.files import Files

if TYPE_CHECKING:
    from kubeply.driver.compiler import Compiler, Progress
    from kubeply.driver.golden import Golden
    from kubeply.features.argocd import Applications
    from kubeply.features.explaining import Explanation
    from kubeply.features.fitting import Fit
    from kubeply.features.listing import Entry, ParamValue, RuleInForce
    from kubeply.features.live import Pulled
    from kubeply.features.live.status import Status
    from kubeply.features.pinning import Pinned
    from kubeply.features.review import Review
    from kubeply.features.vendoring import Vendored
    from kubeply.language.launch import Launch

Tasks = Sequence[str] | None


class Project:
    """A project's files, read once.

    Methods raise `KubeplyError` on any error or, if the project is `strict`, on any warning. `tasks` are names or
    globs; with none given, all. `jobs` is the number of processes, by default one for each core on large builds.
    `on_progress` is told how many tasks are done, and of how many. Without `cache`, none on disk is read or written.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        *,
        strict: bool = False,
        jobs: int | None = None,
        on_progress: Progress | None = None,
        cache: bool = True,
    ) -> None:
        self.root = find_root(root)
        self._strict = strict
        self._jobs = jobs
        self._on_progress = on_progress
        self._store = open_store(cache)
        self._read()

    def _read(self) -> None:
        self._files = Files(self.root)
        self._files.read_layers()
        self._last_build = LastBuild(self._files, self._store) if self._store else None
        vars(self).pop("_compiler", None)

    @cached_property
    def _compiler(self) -> Compiler:
        return open_project(self.root, self._files, self._store, self._strict, self._jobs, self._on_progress)

    def _last(self, tasks: Tasks, cluster: str | None) -> LastBuild | None:
        return self._last_build if tasks is None and cluster is None else None

    @contextmanager
    def _compiled_for_golden(
        self, tasks: Tasks, cluster: str | None, with_yaml: bool
    ) -> Iterator[tuple[Compilation, LastBuild | None, Golden | None]]:
        """For a block that fails unless `golden/` then holds the compilation."""
        names = _chosen(tasks)
        with (
            hashing_ahead(self.root, self._jobs, is_wanted=not names) as golden,
            self._compiler.pipeline.texts.left_to_golden(),
        ):
            compilation = self._compiler.compile(*self._compiler.select(names, cluster), with_yaml)
            yield compilation, self._last(tasks, cluster), golden()

    def _unchanged(self, tasks: Tasks, cluster: str | None, tracked: bool, with_yaml: bool) -> Compilation | None:
        """The last build, if nothing has changed since and it would pass again."""
        with paused_collector():
            found = last.recall(with_yaml) if (last := self._last(tasks, cluster)) else None
        if not found or (found.diagnostics and self._strict):
            return None
        if tracked:
            from kubeply.driver.golden_sync import untracked

            return None if any(untracked(self.root, found)) else found
        return found

    @property
    def clusters(self) -> list[str]:
        return list(self._compiler.project_index.clusters)

    @property
    def tasks(self) -> list[str]:
        return list(self._compiler.project_index.tasks)

    def compile(self, tasks: Tasks = None, *, cluster: str | None = None, settings: Sequence[str] = ()) -> Compilation:
        """Compiles and checks, and touches no file. Each of `settings` is a FIELD=VALUE, as for `--set`."""
        selection, findings = self._compiler.select(_chosen(tasks), cluster, {"settings": settings} if settings else {})
        return self._compiler.compile(selection, findings)

    def render(self, tasks: Tasks = None, *, cluster: str | None = None, **launch: Unpack[Launch]) -> Compilation:
        """A launch, on one cluster, which need not be named if the tasks have only one.

        Its keywords are `vars`, `matrix`, `layers`, `settings`, `run` and, in place of `tasks`, `manifests`.
        """
        return self._compiler.compile(*self._compiler.launch(_chosen(tasks), cluster, launch))

    def build(
        self, tasks: Tasks = None, *, cluster: str | None = None, tracked: bool = False, with_yaml: bool = True
    ) -> Build:
        """Compiles, and brings `golden/` up to date. With any error it writes nothing.

        With `tracked`, it then raises if git does not track a golden file or a source. Unless `with_yaml`, the
        renderings of the tasks that have not changed may lack their YAML, which saves time in a large project.
        """
        if found := self._unchanged(tasks, cluster, tracked, with_yaml):
            return Build(**vars(found), written=(), removed=(), departed=())
        with self._compiled_for_golden(tasks, cluster, with_yaml) as (compilation, last, golden):
            from kubeply.driver.golden_sync import update_golden

            return update_golden(self._compiler, compilation, _chosen(tasks), cluster, tracked, last, golden)

    def check(
        self, tasks: Tasks = None, *, cluster: str | None = None, tracked: bool = False, with_yaml: bool = True
    ) -> Compilation:
        """Compiles, and raises if `golden/` is stale, or has files missing or left over. The rest is as in `build`."""
        if found := self._unchanged(tasks, cluster, tracked, with_yaml):
            return found
        with self._compiled_for_golden(tasks, cluster, with_yaml) as (compilation, last, golden):
            from kubeply.driver.golden_sync import check_golden

            return check_golden(self._compiler, compilation, _chosen(tasks), cluster, tracked, last, golden)

    def explain(
        self, task: str | None = None, field: str | None = None, *, cluster: str | None = None, **launch: Unpack[Launch]
    ) -> list[Explanation]:
        """Who set a field in each task that matches or, with no field, every value. It works despite failed checks."""
        from kubeply.features.explaining import explain

        compiler = self._compiler
        selection, findings = compiler.select(None if task is None else [task], cluster, launch)
        compiler.judge(diagnosed(findings + selection.several_clusters()), strict=False)
        explanations = []
        for compiled in compiler.each(selection):
            diagnostics = compiler.without_secrets(collate(compiled.diagnostics))
            if compiled.outcome is None:
                raise KubeplyError(diagnostics)
            with refusals():
                world_of = partial(compiler.pipeline.worlds.of, compiled.outcome.plan.cluster)
                explanations.append(explain(compiled.outcome, field, diagnostics, world_of))
        return explanations

    def fit(self, tasks: Tasks = None, *, cluster: str | None = None, **launch: Unpack[Launch]) -> list[Fit]:
        """Where each task's pods can run, with their quotas and queues. It works despite failed checks."""
        from kubeply.features.fitting import fit

        return fit(self._compiler, _chosen(tasks), cluster, launch)

    def entries(self, tasks: Tasks = None, *, cluster: str | None = None, uses: str | None = None) -> list[Entry]:
        """Each task on each of its clusters, with its layers in order. With `uses`, those that use that Profile."""
        from kubeply.features.listing import entry_of, stands_on

        plans = self._compiler.plans(_chosen(tasks), cluster)
        if uses is not None:
            documents = self._compiler.project_index.documents
            with refusals():
                documents.find(node_of(uses, COMMAND_LINE), documents.profiles, "Profile or PodTemplate")
        return [entry_of(plan) for plan in plans if uses is None or stands_on(plan, uses)]

    def params(self, task: str, *, cluster: str | None = None) -> list[ParamValue]:
        """What a task's layers declare, each with its value. The cluster must be named only where they differ."""
        from kubeply.features.listing import params_of

        selection, findings = self._compiler.select([task], cluster)
        self._compiler.judge(diagnosed(findings), strict=False)
        pipeline = self._compiler.pipeline
        with refusals():
            pairs = [(each, its) for each in selection.tasks for its in selection.clusters_for(each)]
            found = [params_of(pipeline.plan_vars(*pair), pipeline.outcome(*pair)) for pair in pairs]
            if any(other != found[0] for other in found):
                message, help = f"`{task}` matches tasks whose params differ", "name one task"
                raise CompileError(
                    *selection.several_clusters() or [codes.INVALID_VALUE.error(COMMAND_LINE, message, help=help)]
                )
        return found[0] if found else []

    def rules(self, task: str | None = None, *, cluster: str | None = None) -> list[RuleInForce]:
        """The rules that reach a task or, with none, every rule that the project states."""
        from kubeply.features.listing import rules_in_force

        plans = self._compiler.plans([task] if task else [], cluster)
        return rules_in_force(plans, () if task or cluster else self._compiler.project_index.documents.layers())

    def diff(
        self,
        tasks: Tasks = None,
        *,
        cluster: str | None = None,
        against: str | None = None,
        live: bool = False,
        context: str | None = None,
        timeout: float = 60,
    ) -> Review:
        """What the sources now change, against `golden/` on disk or at a git ref, or against the `live` cluster."""
        if live:
            from kubeply.features.live.drift import review_live

            return review_live(self._compiler, _chosen(tasks), cluster, against, context, timeout)
        with hashing_ahead(self.root, self._jobs, is_wanted=tasks is None and against is None) as golden:
            compiler = self._compiler
            from kubeply.features.review import review

            return review(compiler, _chosen(tasks), cluster, against, golden())

    def compare(self, first: str, second: str, tasks: Tasks = None) -> Review:
        """How two clusters differ, as the changes that would turn the first into the second."""
        from kubeply.features.review.clusters import compare

        return compare(self._compiler, first, second, _chosen(tasks))

    def verify(
        self,
        tasks: Tasks = None,
        *,
        cluster: str | None = None,
        context: str | None = None,
        timeout: float = 60,
        **launch: Unpack[Launch],
    ) -> Compilation:
        """As `render`, and then a server-side dry run through the user's own `kubectl`."""
        from kubeply.features.live import verify

        return verify(self._compiler, _chosen(tasks), cluster, context, timeout, launch)

    def status(
        self,
        tasks: Tasks = None,
        *,
        cluster: str | None = None,
        context: str | None = None,
        timeout: float = 60,
        **launch: Unpack[Launch],
    ) -> Status:
        """Why what runs on the live cluster is not what was written. Those faults are returned, and not raised."""
        from kubeply.features.live.status import status

        return status(self._compiler, _chosen(tasks), cluster, context, timeout, launch)

    def pull(self, cluster: str, *, context: str | None = None, timeout: float = 60, inventory: bool = False) -> Pulled:
        """Saves a live cluster's version and CRD schemas into the project, and its inventory if asked."""
        from kubeply.features.live import pull

        return pull(self._compiler, cluster, context, timeout, inventory)

    def pin(
        self, images: Sequence[str] = (), *, cluster: str | Sequence[str], from_cluster: str | None = None
    ) -> Pinned:
        """Writes each IMAGE:TAG, or the tags that `from_cluster` runs, into the cluster's own overlay, and builds.

        Where several clusters have that overlay, `cluster` must name all that would change.
        """
        from kubeply.features.pinning import pin

        pinned = pin(
            self._compiler,
            images,
            [cluster] if isinstance(cluster, str) else list(dict.fromkeys(cluster)),
            from_cluster,
        )
        self._read()
        return pinned

    def vendor(self, names: Sequence[str] = (), *, update: bool = False, timeout: float = 120) -> list[Vendored]:
        """Copies libraries into `vendor/`, through the user's own `git`. With any error it changes nothing."""
        from kubeply.features.vendoring import vendor

        libraries = vendor(self.root, names, update, timeout)
        self._read()
        return libraries

    def applications(
        self,
        repository: str | None = None,
        *,
        cluster: str | None = None,
        root: bool = False,
        project: str | None = None,
    ) -> Applications:
        """An Argo CD Application for each folder of `golden/` or, with `root`, the one that syncs those."""
        from kubeply.features.argocd import applications

        return applications(self._compiler, repository, cluster, root, project)


def _chosen(tasks: Tasks) -> Sequence[str]:
    """Below the public API, no names mean all. Here they would turn a filter that found nothing into everything."""
    if tasks is None:
        return ()
    if not (names := [tasks] if isinstance(tasks, str) else list(tasks)):
        help = "to choose all, leave `tasks` out or pass `None`"
        raise failure(codes.UNKNOWN_REFERENCE.error(COMMAND_LINE, "`tasks` is empty, so it matches no task", help=help))
    return names
