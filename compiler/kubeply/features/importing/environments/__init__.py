"""`import --env`: several environments' manifests as Clusters, one set of Tasks, and an overlay for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.nodes import COMMAND_LINE, Node
from kubeply.features.importing.config_maps import regenerate
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.environments.conventions import Environment, find_conventions
from kubeply.features.importing.environments.families import Family, families, wished_names
from kubeply.features.importing.environments.releases import release_families
from kubeply.features.importing.environments.writer import EnvironmentWriter
from kubeply.features.importing.releases import Release
from kubeply.features.importing.style import layer_text
from kubeply.features.importing.trial import compiler_with
from kubeply.language.documents.layers import NAME, NAME_HELP


def cluster_name_faults(names: Sequence[str], destination: Destination) -> Iterator[Finding]:
    for name in names:
        if not NAME.fullmatch(name):
            yield codes.INVALID_VALUE.error(COMMAND_LINE, f"`{name}` cannot be a Cluster's name", help=NAME_HELP)
        elif (existing := destination.documents.clusters.get(name)) and name not in destination.project_index.clusters:
            help = "run `kubeply check`, and correct what it reports"
            yield codes.INVALID_VALUE.error(existing.origin, f"the Cluster `{name}` cannot be read", help=help)


def tasks_that_follow(names: Sequence[str], destination: Destination) -> dict[str, list[str]]:
    """For each of these Clusters, new or not, the project's own tasks that will run on it."""
    bare = "---\n".join(layer_text("Cluster", name, {}) for name in names if name not in destination.documents.clusters)
    index = compiler_with(destination.root, {destination.free_path("profiles", "new"): bare.encode()}).project_index
    return {each: [name for name, task in index.tasks.items() if task.runs_on(index.clusters[each])] for each in names}


def environment_files(
    manifests: Mapping[str, Sequence[Node]],
    releases: Mapping[str, Sequence[Release]],
    destination: Destination,
    findings: list[Finding],
) -> tuple[dict[str, str], list[Family], list[Node]]:
    """The files, their tasks, and the ConfigMaps that became `configMaps`."""
    environments = [Environment(name, own) for name, own in manifests.items()]
    # An overlay reaches every task of its Cluster, so it holds conventions only where these tasks are all of them.
    has_overlays = not destination.folder and destination.documents.clusters.keys().isdisjoint(manifests)
    has_overlays = has_overlays and not any(releases.values())
    if with_objects := [each for each in environments if each.manifests]:
        find_conventions(with_objects, destination.kinds, has_overlays)
    found = families(environments, destination.kinds, findings)
    regenerated = []
    for each in environments:
        regenerated += regenerate([one.members[each] for one in found if each in one.members], destination, each.stem)
    left = ({each: member for each, member in one.members.items() if member.manifests} for one in found)
    found = [Family.of(members) for members in left if members]
    if not has_overlays and (destination.folder or found):
        destination.claim_own_profile(
            destination.folder or f"{wished_names(found[0], environments, '')[0]}-environments"
        )
    writer = EnvironmentWriter(environments, destination, has_overlays)
    if losses := writer.losses(found):
        findings += losses
        return {}, [], []
    for family in found:
        family.name = destination.claim_task_name(wished_names(family, environments, destination.folder))
    settled = writer.settle(found)
    settled += release_families(
        {each: releases[each.name] for each in environments}, destination, bool(found), findings
    )
    return writer.files(settled), settled, regenerated


def environment_remarks(
    manifests: Mapping[str, Sequence[Node]],
    written: Sequence[Family],
    followers: Mapping[str, Sequence[str]],
    destination: Destination,
) -> Iterator[str]:
    yield from (each.parted for each in written if each.parted)
    new = [name for name in manifests if name not in destination.documents.clusters]
    if tasks := dict.fromkeys(task for name in new for task in followers[name]):
        yield f"the new Clusters also get {listing(tasks, 4)}; to prevent that, give those tasks `clusters`"
    if operators := destination.kinds.operators_needed(each for name in new for each in manifests[name]):
        yield f"the Clusters list the newest {listing(operators)}; `kubeply pull CLUSTER` finds the real versions"
