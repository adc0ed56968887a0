"""The kinds whose fields nothing has checked, since there is no schema for them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize
from kubeply.driver.cluster_index import TaskSummary
from kubeply.driver.pipeline import Pipeline
from kubeply.kube.schema.catalog import api_for
from kubeply.kube.schema.crds import crd_type
from kubeply.kube.target import Target
from kubeply.language.rules.subjects import Outcome


def kinds_without_schema(outcome: Outcome | None) -> Iterator[tuple[str, str]]:
    """Each as its cluster and GROUP/Kind."""
    for finished in outcome.objects if outcome else ():
        api_version, kind = finished.manifest["apiVersion"].text, finished.manifest["kind"].text
        if outcome and not _has_schema(api_version, kind, outcome.plan.cluster.target):
            yield outcome.plan.cluster.name, f"{api_version.rpartition('/')[0]}/{kind}"


@memoize
def _has_schema(api_version: str, kind: str, target: Target) -> bool:
    try:
        return bool((api := api_for(api_version, kind, target)) and api.type_id) or bool(
            crd_type(api_version, kind, target)
        )
    except CompileError:  # which the schema check reports
        return True


def unchecked_kinds(
    pipeline: Pipeline, kinds: Collection[tuple[str, str]], summaries: Iterable[Mapping[str, TaskSummary]]
) -> tuple[str, ...]:
    """Those whose CRD is not in a task or an inventory either, as kubectl names them."""
    if not kinds:
        return ()
    from kubeply.checks.cluster.definitions import crd_in, definition_key

    wanted = {(cluster, definition_key(kind)) for cluster, kind in kinds}
    spaces = frozenset(space for _, (space, _) in wanted)
    deployed = wanted.intersection(
        (cluster, key) for each in summaries for cluster, summary in each.items() for key in summary.keys.within(spaces)
    )
    found = set()
    for cluster, kind in kinds:
        world = pipeline.worlds.base_objects(pipeline.project_index.clusters[cluster])
        if (cluster, definition_key(kind)) not in deployed and not crd_in(world, kind).is_set:
            found.add(".".join(filter(None, reversed(kind.split("/", 1)))))
    return tuple(sorted(found))
