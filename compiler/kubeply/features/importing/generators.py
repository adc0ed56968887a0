"""What a manifest meant to the tool that made or deployed it, and no longer means once it is a layer."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kubeply.core.diagnostics import Finding, listing
from kubeply.core.nodes import Node, Origin, Source, walk
from kubeply.features.importing.kinds import Kinds
from kubeply.kube.objects import label
from kubeply.language.importing.losses import IMPORT_DIFFERS
from kubeply.operators.argocd.syncing import NEVER_PRUNED

# Kustomize writes its hash without vowels, 0, 1 or 3. kubeply's is plain hexadecimal. Neither is a date or a word.
_HASHED = re.compile(r"(.+)-((?![0-9]{10})(?:[2456789bcdfghkmt]{10}|(?=.*[0-9])[0-9a-f]{10}))")
_DIGEST = re.compile("[0-9a-f]{32,}")
_IMAGE_POLICY = re.compile(r"#\s*\{\s*\"\$(imagepolicy|kpt-set)\"|#\s*kpt-set:")
_HELM_TEMPLATE = re.compile(r"\{\{-?\s*(\$?\.(Values|Release|Chart)\.|include\s+\")")
_KUSTOMIZE_ONLY = ("kustomize.config.k8s.io/behavior", "kustomize.config.k8s.io/needs-hash")


def hashed_name(manifest: Node) -> tuple[str, str] | None:
    """The stem and the hash of a ConfigMap or Secret that was named after its content."""
    found = _HASHED.fullmatch(manifest["metadata"]["name"].text)
    return (found[1], found[2]) if found and manifest["kind"].text in ("ConfigMap", "Secret") else None


def unhashed_name(manifest: Node) -> str:
    return hashed[0] if (hashed := hashed_name(manifest)) else manifest["metadata"]["name"].text


def stale_hash(manifest: Node) -> Finding:
    is_secret = manifest["kind"].text == "Secret"
    return IMPORT_DIFFERS.warning(
        manifest["metadata"]["name"],
        f"the hash in `{label(manifest)}` no longer follows its data, so an edit will not restart the pods",
        help="rename it with each edit" if is_secret else "move the data to `configMaps`, which hashes it again",
    )


def lost_meanings(manifests: Sequence[Node], kinds: Kinds) -> Iterator[Finding]:
    for manifest in manifests:
        yield from _of_helm(manifest)
        yield from _of_kustomize(manifest)
        yield from _frozen_digests(manifest, kinds)
    yield from _held_by_helm(manifests)
    yield from _kept_by_helm(manifests)
    for source in dict.fromkeys(each.origin.source for each in manifests):
        yield from _markers(source)


def _of_helm(manifest: Node) -> Iterator[Finding]:
    annotations = manifest["metadata"]["annotations"]
    if hook := annotations["helm.sh/hook"]:
        yield IMPORT_DIFFERS.warning(
            hook,
            f"Helm makes `{label(manifest)}` only at `{hook.text}`, and here it is deployed with the other objects",
            note="`kubectl apply` ignores the annotation, and Argo CD follows it only in part",
            help="give it a task of its own with `manual: true`, or remove it",
        )
    if template := next((each for each in walk(manifest) if _HELM_TEMPLATE.search(each.text)), None):
        message = "Helm would have filled in this template, and here it stays as it is"
        yield IMPORT_DIFFERS.warning(template, message, help="import what `helm template` prints")


def _held_by_helm(manifests: Sequence[Node]) -> Iterator[Finding]:
    marks = (each["metadata"]["annotations"]["meta.helm.sh/release-name"] for each in manifests)
    if releases := {mark.text: mark for mark in marks if mark}:
        yield IMPORT_DIFFERS.warning(
            next(iter(releases.values())),
            f"Helm still counts these objects as its own, in {listing(releases, 4)}",
            note="`helm upgrade` would overwrite them, and `helm uninstall` would delete them",
            help="once kubeply deploys them, delete Helm's record of the release, and not the release",
        )


def _kept_by_helm(manifests: Sequence[Node]) -> Iterator[Finding]:
    policies = {label(each): each["metadata"]["annotations"]["helm.sh/resource-policy"] for each in manifests}
    if kept := {name: policy for name, policy in policies.items() if policy}:
        message = f"Helm keeps {listing(kept, 3)} when it leaves the chart, and here it can be pruned"
        help = f"under Argo CD, add the annotation `{NEVER_PRUNED}`"
        yield IMPORT_DIFFERS.warning(next(iter(kept.values())), message, help=help)


def _of_kustomize(manifest: Node) -> Iterator[Finding]:
    metadata = manifest["metadata"]
    if hashed_name(manifest):
        yield stale_hash(manifest)
    annotations = metadata["annotations"]
    if (local := annotations["config.kubernetes.io/local-config"]).text not in ("", "false"):
        message = f"Kustomize leaves `{label(manifest)}` out of what it builds, and here it is deployed"
        yield IMPORT_DIFFERS.warning(local, message, help="remove it from the task")
    directives = [annotations[key] for key in _KUSTOMIZE_ONLY if key in annotations]
    for directive in [*directives, *(each["$patch"] for each in walk(manifest) if "$patch" in each)][:1]:
        message = "Kustomize would have acted on this, and here it is only data"
        yield IMPORT_DIFFERS.warning(directive, message, help="import what `kustomize build` prints")


def _frozen_digests(manifest: Node, kinds: Kinds) -> Iterator[Finding]:
    annotations = (
        each for pod in kinds.pods_of(manifest) for each in pod.template.at("metadata", "annotations").fields.items()
    )
    digests = {
        key: node for key, node in annotations if re.search("(?i)checksum|hash", key) and _DIGEST.fullmatch(node.text)
    }
    if digests:
        message = f"nothing recomputes {listing(digests, 4)}, so an edit of the data will not restart the pods"
        help = "move the data to `configMaps`, whose names follow it, and remove the annotation"
        yield IMPORT_DIFFERS.warning(next(iter(digests.values())), message, help=help)


def _markers(source: Source) -> Iterator[Finding]:
    if found := _IMAGE_POLICY.search(source.text):
        place = Origin(source, source.text.count("\n", 0, found.start()) + 1)
        message = "comments are not imported, so the tool that edits values by this marker will no longer find them"
        yield IMPORT_DIFFERS.warning(place, message, help="for an image, have it run `kubeply pin`")
