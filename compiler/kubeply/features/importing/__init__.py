"""`import`: existing configuration turned into layers."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from kubeply.build.compiler import diagnosed
from kubeply.build.report import collate, has_errors
from kubeply.core import codes
from kubeply.core.diagnostics import Diagnostic, Finding, KubeplyError, Refusal
from kubeply.features.importing.bundles import Bundle, bundle
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.flyte import PROFILE, flyte_profile
from kubeply.features.importing.inputs import Inputs, read_inputs, settled
from kubeply.features.importing.outlook import remarks
from kubeply.features.importing.pod_templates import pod_template_files
from kubeply.features.importing.style import layer_text
from kubeply.features.importing.tasks import TaskWriter
from kubeply.features.importing.trial import Trial
from kubeply.language.importing.losses import IMPORT_DIFFERS

__all__ = ["Imported", "import_files"]


@dataclass(frozen=True)
class Imported:
    root: str
    written: tuple[str, ...]  # the new files, from the project's root
    tasks: Mapping[str, str | None]  # each new task with its type, or None if it has `from` or only `objects`
    diagnostics: tuple[Diagnostic, ...]  # warnings of what was left out or now means something else
    remarks: tuple[str, ...]  # why a task has no type, and what the project's own layers will add


def import_files(
    files: Iterable[str | os.PathLike[str]], root: str | os.PathLike[str] | None = None, *, with_secrets: bool = False
) -> Imported:
    """Writes new layers for manifests, PodTemplates, Flyte's settings and Ray launcher files. `-` is stdin.

    `root` is by default the nearest project, or else the current folder. Secrets that hold data are left out unless
    `with_secrets`. On any error it raises `KubeplyError`, and writes nothing.
    """
    findings: list[Finding] = []
    destination = Destination(root)
    kinds = destination.kinds
    inputs = read_inputs([files] if isinstance(files, str | os.PathLike) else files, kinds, with_secrets, findings)
    texts = pod_template_files(inputs.pod_templates, destination, findings)
    texts |= _flyte_file(inputs, destination, findings)
    bundles = _bundles(inputs, destination, findings)
    _judged(findings, inputs)
    trial = Trial(destination.root, destination.versions(inputs.manifests))
    texts |= TaskWriter(bundles, destination, trial).files(findings)
    diagnostics = _judged(findings, inputs)
    try:
        destination.write(texts)
    except Refusal as refusal:
        _judged([*findings, *refusal.findings], inputs)
    tasks = {each.name: (each.body or {}).get("type") for each in bundles}
    return Imported(
        destination.root, tuple(texts), tasks, diagnostics, tuple(remarks(destination.root, kinds, bundles))
    )


def _judged(findings: Iterable[Finding], inputs: Inputs) -> tuple[Diagnostic, ...]:
    diagnostics = collate(
        replace(each, source_line="") if each.file in inputs.with_secrets else each for each in diagnosed(findings)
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


def _bundles(inputs: Inputs, destination: Destination, findings: list[Finding]) -> list[Bundle]:
    for foreign, document in inputs.foreign:
        try:
            inputs.manifests.append(settled(foreign.manifest(document, findings), inputs.kinds, findings))
        except Refusal as refusal:
            findings += refusal.findings
    for source in {each.origin.source for each in (*inputs.manifests, *inputs.plugins)}:
        if destination.holds(source):
            first = next(each for each in (*inputs.manifests, *inputs.plugins) if each.origin.source is source)
            message = "this file is still under `profiles/`, where it is no layer"
            findings.append(IMPORT_DIFFERS.warning(first, message, help="remove it, now that it is imported"))
    findings += filter(None, map(destination.clash, inputs.manifests))
    bundles = bundle(inputs.manifests, inputs.kinds, findings)
    for each in bundles:
        each.name = destination.claim_task_name(each.names)
    return bundles
