"""Reads the inputs, and tells by its content what each document is."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import Map, Node, Origin, Seq
from kubeply.features.importing.flyte import other_pod_settings, plugin_sections
from kubeply.features.importing.generators import lost_meanings
from kubeply.features.importing.kinds import Kinds
from kubeply.features.importing.live import without_generated, without_server_fields
from kubeply.features.importing.releases import Release, take_releases
from kubeply.features.importing.secrets import may_be_copied
from kubeply.kube.objects import label
from kubeply.kube.schema import Type, named_type
from kubeply.language.finish.scalars import typed
from kubeply.language.importing import FlytePlugin, ForeignFormat
from kubeply.language.importing.losses import NOT_IMPORTED
from kubeply.language.merge.nulls import without_typed_nulls
from kubeply.syntax.inputs import read_inputs
from kubeply.syntax.manifests import documents_in, objects_in

PathName = str | os.PathLike[str]


@dataclass
class Inputs:
    root: str  # the project's
    kinds: Kinds
    keeps_secrets: bool
    is_environment: bool = False  # so each object is a manifest, even one that could be a layer
    manifests: list[Node] = field(default_factory=list)
    releases: list[Release] = field(default_factory=list)
    pod_templates: list[Node] = field(default_factory=list)
    foreign: list[tuple[ForeignFormat, Node]] = field(default_factory=list)
    plugins: list[Node] = field(default_factory=list)  # each of Flyte's `plugins` mappings, lowest first
    with_secrets: set[str] = field(default_factory=set)  # the files whose lines must not be shown

    @property
    def formats(self) -> list[ForeignFormat]:
        return [] if self.is_environment else [each for one in self.kinds.importers for each in one.formats]

    @property
    def flyte_plugins(self) -> list[FlytePlugin]:
        return [each for importer in self.kinds.importers for each in importer.flyte_plugins]

    @property
    def readable(self) -> str:
        if self.is_environment:
            return "`--env` reads manifests, such as `kustomize build` or `helm template` prints"
        *most, last = "manifests", "PodTemplates", "Flyte's `plugins` settings", *(each.name for each in self.formats)
        return f"`import` reads {', '.join(most)} and {last}"


def read_files(paths: Iterable[PathName], inputs: Inputs, findings: list[Finding]) -> Inputs:
    for source, is_named in read_inputs(paths, findings):
        if re.search(r"kind\W+Secret", source.text):
            inputs.with_secrets.add(source.name)
        try:
            documents = documents_in(source, findings)
        except CompileError as refusal:
            findings += refusal.findings
            continue
        listed = (item for each in documents for item in (each.items if type(each) is Seq else [each]))
        strangers = [_sort(document, inputs, findings) for document in objects_in(listed, findings)]
        if is_named and not strangers:
            findings.append(NOT_IMPORTED.error(Origin(source), "this holds nothing to import", help=inputs.readable))
        is_useless = is_named and all(strangers)
        findings += (each._replace(severity="error") if is_useless else each for each in strangers if each)
    kinds = inputs.kinds
    inputs.pod_templates = [
        settled(without_server_fields(each, kinds, findings), kinds, findings) for each in inputs.pod_templates
    ]
    manifests = without_generated(inputs.manifests, findings)
    stated = (without_server_fields(each, kinds, findings) for each in manifests)
    kept = [each for each in stated if may_be_copied(each, inputs.keeps_secrets, findings)]
    inputs.releases, kept = take_releases(kept, inputs.root, findings)
    inputs.manifests = [settled(each, kinds, findings) for each in kept]
    findings += lost_meanings(inputs.manifests, kinds)
    return inputs


def _sort(document: Node, inputs: Inputs, findings: list[Finding]) -> Finding | None:
    """Puts a document among its like, or says why it is of no use."""
    api_version, kind = document["apiVersion"].text, document["kind"].text
    if api_version.startswith("kustomize.config.k8s.io/") or (not kind and {"resources", "bases"} & {*document.fields}):
        how = "--env NAME=<(kustomize build DIR)" if inputs.is_environment else "kustomize build DIR | kubeply import -"
        # An environment's folder without it would be a base or a set of patches, and not the environment.
        report = (
            NOT_IMPORTED.error if inputs.is_environment and not _only_lists_files(document) else NOT_IMPORTED.warning
        )
        return report(document, "a kustomization is not a manifest", help=f"import what it builds: `{how}`")
    if api_version.startswith("kubeply/"):
        return NOT_IMPORTED.warning(document, "this is a kubeply document already", help="move it under `profiles/`")
    if foreign := next((each for each in inputs.formats if each.matches(document)), None):
        inputs.foreign.append((foreign, document))
    elif (
        not inputs.is_environment
        and kind in ("", "ConfigMap")
        and (sections := plugin_sections(document, inputs.flyte_plugins))
    ):
        inputs.plugins += sections
        findings += other_pod_settings(document)
        if kind:
            message = f"only the `plugins` settings of `{label(document)}` are imported, since it configures Flyte"
            findings.append(NOT_IMPORTED.warning(document, message))
    elif not (api_version and kind):
        return NOT_IMPORTED.warning(document, "kubeply cannot import this kind of document", help=inputs.readable)
    elif not (document["metadata"]["name"].text or document["metadata"]["generateName"].text):
        findings.append(codes.MISSING_FIELD.error(document, f"this {kind} has no name", help="add `metadata.name`"))
    elif (api_version, kind) == ("v1", "PodTemplate") and not inputs.is_environment:
        inputs.pod_templates.append(document)
    else:
        inputs.manifests.append(document)
    return None


def _only_lists_files(kustomization: Node) -> bool:
    own = (re.fullmatch(r"(?!.*(\.\.|:)).+\.(ya?ml|json)", each.text) for each in kustomization["resources"])
    return kustomization.fields.keys() <= {"apiVersion", "kind", "metadata", "resources"} and all(own)


def settled(manifest: Node, kinds: Kinds, findings: list[Finding]) -> Node:
    """The manifest as `from` reads it: with nulls only where they are data, and each scalar of its field's type."""

    def as_type(node: Node, type_: Type) -> Node:
        result, faults = typed(node, type_)
        findings.extend(faults)
        return result

    def rebuilt(node: Node) -> Node:
        result = node
        if type(node) is Map:
            result = Map({key: rebuilt(child) for key, child in node.fields.items()}, node.origin)
        elif type(node) is Seq:
            result = Seq([rebuilt(item) for item in node.items], node.origin)
        return as_type(result, named_type("PodTemplateSpec")) if node in templates else result

    manifest = without_typed_nulls(manifest, kinds.target)
    schema = kinds.schema_of(manifest)
    templates = (
        [] if schema.name and kinds.of(manifest).is_described else [pod.template for pod in kinds.pods_of(manifest)]
    )
    return as_type(rebuilt(manifest), schema)
