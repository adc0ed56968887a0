"""`import --env`: several environments' manifests as Clusters, one set of Tasks, and an overlay for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.nodes import COMMAND_LINE, Node
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.environments.conventions import Environment, find_conventions
from kubeply.features.importing.environments.families import Family, families, wished_names
from kubeply.features.importing.environments.writer import EnvironmentWriter
from kubeply.features.importing.style import layer_text
from kubeply.features.importing.trial import compiler_with
from kubeply.language.documents.layers import NAME, NAME_HELP


def cluster_name_faults(names: Sequence[str], destination: Destination) -> Iterator[Finding]:
    for name in names:
        if not NAME.fullmatch(name):
            yield codes.INVALID_VALUE.error(COMMAND_LINE, f"`{name}` cannot be a Cluster's name", help=NAME_HELP)
        elif existing := destination.documents.clusters.get(name):
            help = "choose another name, or remove that Cluster first"
            yield codes.DUPLICATE_NAME.error(existing.origin, f"there is already a Cluster named `{name}`", help=help)


def tasks_that_follow(names: Sequence[str], destination: Destination) -> list[str]:
    """The project's own tasks that will run on a new Cluster too."""
    bare = "---\n".join(layer_text("Cluster", name, {}) for name in names)
    project_index = compiler_with(
        destination.root, {destination.free_path("profiles", "new"): bare.encode()}
    ).project_index
    return [
        name
        for name, task in project_index.tasks.items()
        if any(task.runs_on(project_index.clusters[each]) for each in names)
    ]


def environment_files(
    manifests: Mapping[str, Sequence[Node]], destination: Destination, findings: list[Finding]
) -> tuple[dict[str, str], list[Family]]:
    environments = [Environment(name, own) for name, own in manifests.items()]
    find_conventions(environments, destination.kinds)
    found = families(environments, destination.kinds, findings)
    writer = EnvironmentWriter(environments, destination)
    if losses := writer.losses(found):
        findings += losses
        return {}, []
    for each in found:
        each.name = destination.claim_task_name(wished_names(each, environments))
    settled = writer.settle(found)
    return writer.files(settled), settled


def environment_remarks(
    manifests: Mapping[str, Sequence[Node]],
    written: Sequence[Family],
    followers: Sequence[str],
    destination: Destination,
) -> Iterator[str]:
    yield from (each.parted for each in written if each.parted)
    if followers:
        yield f"the new Clusters also get {listing(followers, 4)}; to prevent that, give those tasks `clusters`"
    if operators := destination.kinds.operators_needed(each for own in manifests.values() for each in own):
        yield f"the Clusters list the newest {listing(operators)}; `kubeply pull CLUSTER` finds the real versions"
