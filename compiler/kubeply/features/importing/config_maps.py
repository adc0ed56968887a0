"""Turns a ConfigMap that was named after its content back into `configMaps`, so that its name follows edits again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kubeply.core.diagnostics import listing
from kubeply.core.nodes import Node, node_of, walk, with_field
from kubeply.features.importing.bodies import config_maps_body
from kubeply.features.importing.bundles import Bundle
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.generators import hashed_name
from kubeply.features.importing.lifting import common_start
from kubeply.features.importing.style import documents_text, layer_text
from kubeply.features.importing.trial import Trial, replaced
from kubeply.kube.objects import label


def regenerate(bundles: Sequence[Bundle], destination: Destination, stem: Callable[[Node], str]) -> list[Node]:
    """Moves each such ConfigMap to the `generated` of every task that reads it, and gives those that moved.

    `stem` gives an object's name without a hash. A bundle may be left empty.
    """
    hashed = [
        each
        for bundle in bundles
        for each in bundle.companions
        if each["kind"].text == "ConfigMap" and hashed_name(each)
    ]
    if not hashed:
        return []
    texts = {each: "\n".join(node.text for node in walk(each)) for bundle in bundles for each in bundle.manifests}
    trial = Trial(destination.documents.files)
    clusters = "---\n".join(
        layer_text("Cluster", f"bare-{number}", each) for number, each in enumerate(destination.versions(texts))
    )
    as_read = {each: each.workload for each in bundles}
    moved = []
    for config_map in hashed:
        name, namespace = config_map["metadata"]["name"].text, config_map["metadata"]["namespace"].text
        mentions = [
            each
            for each, text in texts.items()
            if name in text and each is not config_map and each["metadata"]["namespace"].text in (namespace, "")
        ]
        readers = [each for each in bundles if as_read[each] in mentions]
        # Only the references in a task's own pods follow the name.
        if not readers or len(readers) < len(mentions):
            continue
        if not all(_only_refers(each.workload, name) for each in readers):
            continue
        key = _key(config_map, readers, stem)
        tried = {_with_generated(each, config_map, key): each for each in readers}
        if all(_is_faithful(each, trial, clusters) for each in tried):
            for bundle in bundles:
                bundle.companions[:] = [each for each in bundle.companions if each is not config_map]
            for new, bundle in tried.items():
                bundle.workload, bundle.generated = new.workload, new.generated
                bundle.pods = destination.kinds.pods_of(bundle.workload)
            moved.append(config_map)
    return moved


def _key(config_map: Node, readers: Sequence[Bundle], stem: Callable[[Node], str]) -> str:
    """Its name, less the words that it shares with its workloads', which kubeply puts in front again."""
    words = stem(config_map).split("-")
    shared = common_start([words[:-1], *(stem(each.workload).split("-") for each in readers)])
    taken = {name for each in readers for name in _config_maps_named(each.workload)}
    keys = ("-".join(words[len(shared) :]), stem(config_map))
    return next((each for each in keys if each not in taken), config_map["metadata"]["name"].text)


def _with_generated(bundle: Bundle, config_map: Node, key: str) -> Bundle:
    """The workload alone, with the ConfigMap under the key by which its pods are to name it."""
    name = config_map["metadata"]["name"]
    references = {each: node_of(key, each.origin) for each in walk(bundle.workload) if each.text == name.text}
    generated = bundle.generated | {key: with_field(config_map, ("metadata", "name"), node_of(key, name.origin))}
    return replace(
        bundle, name="tried", workload=replaced(bundle.workload, references), companions=[], generated=generated
    )


def _config_maps_named(workload: Node) -> Iterator[str]:
    for node in walk(workload):
        yield from (child["name"].text for key, child in node.fields.items() if key.startswith("configMap"))


def _only_refers(workload: Node, name: str) -> bool:
    """Whether each mention of a name is a reference, and none is an argument or a variable's value."""
    stated = sum(each.text.count(name) for each in walk(workload))
    return stated == sum(each == name for each in _config_maps_named(workload))


def _is_faithful(bundle: Bundle, trial: Trial, clusters: str) -> bool:
    files = {
        "profiles/bare.clusters.yaml": clusters,
        "profiles/_copy.yaml": documents_text([bundle.workload.plain()]),
        "profiles/tried.yaml": layer_text("Task", bundle.name, {"from": "_copy.yaml"} | config_maps_body(bundle, {})),
    }
    return not trial.run(files, [bundle])[bundle].mismatches


def renaming_remarks(moved: Sequence[Node]) -> Iterator[str]:
    if names := dict.fromkeys(map(label, moved)):
        yield f"`configMaps` renames {listing(names, 4)}, so the first sync replaces the pods that read the data"
