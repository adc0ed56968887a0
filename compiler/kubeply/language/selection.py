"""Which tasks, on which clusters, a command is about."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from fnmatch import fnmatchcase
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, did_you_mean, listing
from kubeply.core.nodes import COMMAND_LINE
from kubeply.language.documents.layers import Layer
from kubeply.language.project_index import Cluster, ProjectIndex, Task


class Selection(NamedTuple):
    tasks: list[Task]
    clusters: list[Cluster]
    is_whole: bool

    def launching(self) -> Selection:
        """For output that is to be applied."""
        tasks = [copy(task) for task in self.tasks]
        for task in tasks:
            task.is_launched = True
        return self._replace(tasks=tasks)

    def under(self, launch: Sequence[Layer]) -> Selection:
        tasks = [copy(task) for task in self.tasks]
        for task in tasks:
            task.launch = launch
        return self._replace(tasks=tasks)

    def clusters_for(self, task: Task) -> list[Cluster]:
        return [cluster for cluster in self.clusters if task.runs_on(cluster) and not cluster.is_broken]

    def several_clusters(self) -> list[Finding]:
        """Manifests for two clusters cannot share one stream, since each is applied to one."""
        names = sorted({cluster.name for task in self.tasks for cluster in self.clusters_for(task)})
        if len(names) < 2:
            return []
        help = f"add `--cluster NAME`, with one of {listing(names)}"
        return [codes.MISSING_FIELD.error(COMMAND_LINE, "the chosen tasks run on several clusters", help=help)]


def select(
    project_index: ProjectIndex, patterns: Sequence[str], cluster: str | None, findings: list[Finding]
) -> Selection:
    clusters = list(project_index.clusters.values())
    if cluster is not None:
        clusters = [each for each in clusters if each.name == cluster]
        if not clusters:
            findings += _nothing_named(project_index, "cluster", cluster, list(project_index.clusters))
    tasks = {} if patterns else project_index.tasks
    for pattern in patterns:
        is_glob = not set(pattern).isdisjoint("*?[")
        names = [name for name in project_index.tasks if fnmatchcase(name, pattern)] if is_glob else [pattern]
        matched = {name: project_index.tasks[name] for name in names if name in project_index.tasks}
        if not matched:
            findings += _nothing_named(project_index, "task", pattern, list(project_index.tasks))
        elif cluster and clusters and not any(task.runs_on(clusters[0]) for task in matched.values()):
            task = next(iter(matched.values()))
            help = f"it runs on {listing(name for name, each in project_index.clusters.items() if task.runs_on(each))}"
            findings.append(
                codes.UNKNOWN_REFERENCE.error(task.origin, f"`{pattern}` does not run on `{cluster}`", help=help)
            )
        tasks |= matched
    return Selection([tasks[name] for name in sorted(tasks)], clusters, not patterns and cluster is None)


def _nothing_named(project_index: ProjectIndex, what: str, pattern: str, names: list[str]) -> list[Finding]:
    if project_index.findings or project_index.documents.may_be_lost(pattern.strip("*")):
        return []  # the fault that hid it is reported already
    help = did_you_mean(pattern, names, or_list=f"the {what}s are")
    return [codes.UNKNOWN_REFERENCE.error(COMMAND_LINE, f"no {what} matches `{pattern}`", help=help)]
