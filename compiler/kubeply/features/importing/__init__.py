"""`import`: existing configuration turned into layers."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Diagnostic, Finding, KubeplyError
from kubeply.core.nodes import COMMAND_LINE, Node, Origin, Source
from kubeply.driver.report import collate, diagnosed, has_errors
from kubeply.features.importing.bundles import Bundle, bundle
from kubeply.features.importing.config_maps import regenerate, renaming_remarks
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.environments import (
    cluster_name_faults,
    environment_files,
    environment_remarks,
    tasks_that_follow,
)
from kubeply.features.importing.flyte import PROFILE, flyte_profile
from kubeply.features.importing.generators import stale_hash, unhashed_name
from kubeply.features.importing.inputs import Inputs, PathName, read_files, settled
from kubeply.features.importing.layout import folder_profile, task_files
from kubeply.features.importing.pod_templates import pod_template_files
from kubeply.features.importing.preview import remarks
from kubeply.features.importing.releases.tasks import (
    clusters_of,
    release_body,
    release_clash,
    release_remarks,
    task_name,
)
from kubeply.features.importing.style import layer_text
from kubeply.features.importing.tasks import TaskWriter
from kubeply.language.importing.losses import IMPORT_DIFFERS, NOT_IMPORTED

__all__ = ["Imported", "import_environments", "import_files"]


@dataclass(frozen=True)
class Imported:
    root: str
    written: tuple[str, ...]  # the new files, from the project's root
    tasks: Mapping[str, str | None]  # each new task with its type, or None if it has `from`, `chart` or only `objects`
    diagnostics: tuple[Diagnostic, ...]  # warnings of what was left out or now means something else
    remarks: tuple[str, ...]  # why a task has no type, and what the project's own layers will add


def import_files(
    files: Iterable[str | os.PathLike[str]],
    root: str | os.PathLike[str] | None = None,
    *,
    with_secrets: bool = False,
    folder: str | None = None,
) -> Imported:
    """Writes new layers for manifests, PodTemplates, Flyte's settings and Ray launcher files. `-` is stdin.

    `root` is by default the nearest project, or else the current folder. Secrets that hold data are left out unless
    `with_secrets`. The tasks go in `folder`, and so in an Application of their own.
    On any error it raises `KubeplyError`, and writes nothing.
    """
    findings: list[Finding] = []
    destination = Destination(root, folder)
    paths = _listed(files)
    inputs = read_files(paths, Inputs(destination.root, destination.kinds, with_secrets), findings)
    if not (
        findings or inputs.manifests or inputs.releases or inputs.pod_templates or inputs.plugins or inputs.foreign
    ):
        findings += _nothing_in(paths, inputs) if paths else ()
    texts = pod_template_files(inputs.pod_templates, destination, findings)
    texts |= _flyte_file(inputs, destination, findings)
    bundles, regenerated = _bundles(inputs, destination, findings)
    _judged(findings, inputs.with_secrets)
    texts |= TaskWriter(bundles, destination).files(findings)
    for release in inputs.releases:
        name = destination.claim_task_name([task_name(release), f"{task_name(release)}-{release.namespace}"])
        is_alone = len(inputs.releases) == 1 and not bundles
        body = release_body(release, name, destination, is_alone, findings) | clusters_of(release, destination)
        bundles.append(Bundle(name=name, body=body))
        texts |= folder_profile(destination) | task_files(destination, bundles[-1], body, ())
    imported = _written(destination, texts, bundles, regenerated, findings, inputs.with_secrets)
    return replace(imported, remarks=(*imported.remarks, *release_remarks(inputs.releases)))


def import_environments(
    environments: Mapping[str, PathName | Iterable[PathName]],
    root: PathName | None = None,
    *,
    with_secrets: bool = False,
    folder: str | None = None,
) -> Imported:
    """Writes the Tasks that several environments share, and a Cluster and an overlay for each that has none.

    `environments` gives each Cluster's name with its manifests: files, folders or pipes. Each cluster renders its
    own input. The other arguments, the result and the errors are those of `import_files`.
    """
    destination = Destination(root, folder)
    findings = list(cluster_name_faults(list(environments), destination))
    hidden: set[str] = set()
    manifests, releases = {}, {}
    for name, files in environments.items():
        paths, known = _listed(files), len(findings)
        inputs = read_files(
            paths, Inputs(destination.root, destination.kinds, with_secrets, is_environment=True), findings
        )
        manifests[name], releases[name] = inputs.manifests, inputs.releases
        hidden |= inputs.with_secrets
        if not (inputs.manifests or inputs.releases) and all(each.severity != "error" for each in findings[known:]):
            findings += _nothing_in(paths, inputs)
    # What one base gave to every environment is said once.
    warnings = {each.message: each for each in reversed(findings) if each.severity == "warning"}
    findings = [each for each in findings if each.severity == "error" or warnings[each.message] is each]
    _judged(findings, hidden)
    followers = tasks_that_follow(list(manifests), destination)
    for name, own in manifests.items():
        findings += filter(None, (destination.clash(each, followers[name], name) for each in own))
        findings += (fault for each in releases[name] for fault in release_clash(each, destination, followers[name]))
    _judged(findings, hidden)
    texts, families, regenerated = (
        environment_files(manifests, releases, destination, findings) if manifests else ({}, [], [])
    )
    imported = _written(destination, texts, families, regenerated, findings, hidden)
    notes = [*imported.remarks, *environment_remarks(manifests, families, followers, destination)]
    notes += release_remarks([each for own in releases.values() for each in own])
    return replace(imported, remarks=tuple(notes))


def _listed(files: PathName | Iterable[PathName]) -> list[PathName]:
    return [files] if isinstance(files, str | os.PathLike) else list(files)


def _nothing_in(paths: Sequence[PathName], inputs: Inputs) -> list[Finding]:
    place = Origin(Source(os.fspath(paths[0]))) if paths else COMMAND_LINE
    return [NOT_IMPORTED.error(place, "this holds nothing to import", help=inputs.readable)]


def _written(
    destination: Destination,
    texts: dict[str, str],
    bundles: Sequence[Bundle],
    regenerated: Sequence[Node],
    findings: list[Finding],
    hidden: set[str],
) -> Imported:
    mended = {stale_hash(each).message for each in regenerated}
    findings = [each for each in findings if each.message not in mended]
    diagnostics = _judged(findings, hidden)
    try:
        destination.write(texts)
    except CompileError as refusal:
        _judged([*findings, *refusal.findings], hidden)
    tasks = {each.name: (each.body or {}).get("type") for each in bundles}
    notes = (*renaming_remarks(regenerated), *remarks(destination.root, destination.kinds, bundles))
    return Imported(destination.root, tuple(texts), tasks, diagnostics, notes)


def _judged(findings: Iterable[Finding], hidden: set[str]) -> tuple[Diagnostic, ...]:
    """No line of the `hidden` files is shown."""
    diagnostics = collate(
        replace(each, source_line="") if each.file in hidden else each for each in diagnosed(findings)
    )
    if has_errors(diagnostics):
        raise KubeplyError(diagnostics)
    return diagnostics


def _flyte_file(inputs: Inputs, destination: Destination, findings: list[Finding]) -> dict[str, str]:
    if not inputs.plugins:
        return {}
    if destination.has_profile(PROFILE):
        message = f"the project already has a Profile or PodTemplate named `{PROFILE}`"
        findings.append(codes.DUPLICATE_NAME.error(inputs.plugins[0], message, help="rename it, or remove it"))
    body = flyte_profile(inputs.plugins, inputs.flyte_plugins, destination.has_profile, findings)
    path = destination.free_path("profiles", PROFILE)
    destination.claim_profile(PROFILE, path)
    return {path: layer_text("Profile", PROFILE, body)}


def _bundles(inputs: Inputs, destination: Destination, findings: list[Finding]) -> tuple[list[Bundle], list[Node]]:
    """The tasks, and the ConfigMaps that became `configMaps`."""
    for foreign, document in inputs.foreign:
        try:
            inputs.manifests.append(settled(foreign.manifest(document, findings), inputs.kinds, findings))
        except CompileError as refusal:
            findings += refusal.findings
    for source in {each.origin.source for each in (*inputs.manifests, *inputs.plugins)}:
        if destination.holds(source):
            first = next(each for each in (*inputs.manifests, *inputs.plugins) if each.origin.source is source)
            message = "this file is still under `profiles/`, but is not a layer"
            findings.append(IMPORT_DIFFERS.warning(first, message, help="remove it, now that it is imported"))
    findings += filter(None, map(destination.clash, inputs.manifests))
    findings += (fault for each in inputs.releases for fault in release_clash(each, destination))
    bundles = bundle(inputs.manifests, inputs.kinds, findings)
    regenerated = regenerate(bundles, destination, unhashed_name)
    bundles = [each for each in bundles if each.manifests]
    for each in bundles:
        each.name = destination.claim_task_name(each.names)
    if destination.folder:
        destination.claim_own_profile(destination.folder)
    return bundles, regenerated
