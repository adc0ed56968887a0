"""A Flux HelmRelease, with the repository and the ConfigMaps that it names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node, walk
from kubeply.features.importing.releases.model import Release, Unconvertible, merged, published, values_in, with_setting
from kubeply.kube.objects import ObjectId
from kubeply.language.importing import Data
from kubeply.language.importing.losses import IMPORT_DIFFERS, NOT_IMPORTED

Objects = Mapping[ObjectId, Node]
_LONGEST_RELEASE = 53
_LOST = {
    "dependsOn": "give the task a `folder` and a later `argocd.wave`",
    "suspend": "the task is synced; mark it `manual: true` to hold it back",
    "kubeConfig": "choose the task's clusters with `clusters`",
    "commonMetadata": "set the task's `metadata.labels`",
}


def flux_release(release: Node, objects: Objects, findings: list[Finding]) -> Release:
    spec, metadata = release["spec"], release["metadata"]
    if spec["postRenderers"]:
        raise Unconvertible(spec["postRenderers"], "it has `postRenderers`", "remove them, and write them as `patches`")
    stated = spec["chart"]["spec"]
    for file in (*stated["valuesFiles"], stated["valuesFile"]):
        if file.text not in ("", "values.yaml"):
            raise Unconvertible(file, "it takes values from a file inside the chart", "copy them into `values`")
    chart = _chart(release, objects)
    if values := _values(release, objects):
        chart["values"] = values
    findings += (
        NOT_IMPORTED.warning(spec[key], f"`{key}` is not imported", help=help)
        for key, help in _LOST.items()
        if spec[key]
    )
    if (skipped := spec["install"]["crds"]).text == "Skip" or (skipped := spec["install"]["skipCRDs"]):
        findings.append(
            NOT_IMPORTED.warning(skipped, "the chart's CRDs are deployed", help="remove them with `patches`")
        )
    for node in [each for each in walk(spec["values"]) if re.search(r"(?<!\$)\$\{\w+(:?[=-].*)?\}", each.text)][:1]:
        message = "if Flux filled in such variables, here they stay as they are"
        findings.append(IMPORT_DIFFERS.warning(node, message, help="give each a var, as in `${{ vars.domain }}`"))
    target = spec["targetNamespace"].text
    name = spec["releaseName"].text or "-".join(filter(None, (target, metadata["name"].text)))
    if len(name) > _LONGEST_RELEASE:
        raise Unconvertible(metadata["name"], "Flux shortens its release's name", "state the `releaseName` that runs")
    return Release(release, name, target or metadata["namespace"].text, chart)


def _source(release: Node) -> Node:
    return release["spec"]["chartRef"] or release.at("spec", "chart", "spec", "sourceRef")


def _find(release: Node, reference: Node, objects: Objects) -> Node:
    """A namespace that Kustomize has yet to give matches any."""
    kind, name = reference["kind"].text, reference["name"].text
    group = "" if kind in ("ConfigMap", "Secret") else "source.toolkit.fluxcd.io"
    namespace = reference["namespace"].text or release["metadata"]["namespace"].text
    named = [each for identity, each in objects.items() if identity[:2] == (group, kind) and identity.name == name]
    return objects.get(ObjectId(group, kind, namespace, name)) or next(
        (each for each in named if not (namespace and each["metadata"]["namespace"].text)), ABSENT
    )


def named_by(manifest: Node, objects: Objects) -> Iterator[Node]:
    """The repositories and the ConfigMaps of values that one of Flux's objects names."""
    if ObjectId.of(manifest).group.endswith(".toolkit.fluxcd.io"):
        references = (_source(manifest), manifest["spec"]["sourceRef"], *manifest["spec"]["valuesFrom"])
        yield from filter(None, (_find(manifest, each, objects) for each in references if each))


def _chart(release: Node, objects: Objects) -> Data:
    reference, stated = _source(release), release.at("spec", "chart", "spec")
    kind = reference["kind"].text
    if kind not in ("HelmRepository", "OCIRepository"):
        raise Unconvertible(reference, f"its chart comes from a {kind}" if kind else "it names no chart")
    if not (source := _find(release, reference, objects)["spec"]):
        help = "import the two together"
        raise Unconvertible(reference, f"the {kind} `{reference['name'].text}` is not in the input", help)
    url = source["url"]
    if kind == "HelmRepository":
        return published(url, url.text, stated["chart"].text, stated["version"])
    if source["ref"]["digest"]:
        raise Unconvertible(source["ref"]["digest"], "it names its chart by a digest", "name its `tag`")
    repository, _, name = url.text.rstrip("/").rpartition("/")
    return published(url, repository, name, source["ref"]["semver"] or source["ref"]["tag"])


def _values(release: Node, objects: Objects) -> Data:
    """Flux puts `values` over `valuesFrom`, but a `targetPath` over both."""
    values: Data = {}
    targeted = []
    for reference in release["spec"]["valuesFrom"]:
        kind, name = reference["kind"].text, reference["name"].text
        if kind != "ConfigMap":
            help = "have the chart read that Secret by itself, and import it again"
            raise Unconvertible(reference, f"it takes values from the {kind} `{name}`", help)
        text = _find(release, reference, objects)["data"][reference["valuesKey"].text or "values.yaml"]
        if not text.is_set:
            raise Unconvertible(reference, f"the values of the ConfigMap `{name}` are not in the input", "import both")
        if reference["targetPath"]:
            targeted.append((reference["targetPath"], text.text))
        else:
            values = merged(values, values_in(text))
    values = merged(values, release["spec"]["values"].plain() if release["spec"]["values"].fields else {})
    for path, text_of_value in targeted:
        is_quoted = len(text_of_value) > 1 and text_of_value[0] == text_of_value[-1] and text_of_value[0] in "'\""
        values = with_setting(values, path, text_of_value[1:-1] if is_quoted else text_of_value, is_quoted)
    return values
