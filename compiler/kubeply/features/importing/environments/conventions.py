"""What an environment does to all its objects alike: its namespace, labels, image tags and names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubeply.core.images import full_form, parse_image
from kubeply.core.nodes import ABSENT, Node, node_of, walk, with_field, without
from kubeply.features.importing.generators import hashed_name
from kubeply.features.importing.kinds import Kinds
from kubeply.features.importing.lifting import common, common_start
from kubeply.features.importing.style import escaped
from kubeply.features.importing.trial import replaced
from kubeply.kube.kinds import containers_of
from kubeply.kube.objects import ObjectId
from kubeply.language.importing import Data

# Kustomize puts no prefix or suffix on these.
_NEVER_RENAMED = ("Namespace", "CustomResourceDefinition", "APIService")


@dataclass(eq=False)
class Environment:
    name: str
    manifests: Sequence[Node]
    namespace: str = ""  # of most of its objects
    is_namespace_the_default: bool = False  # so that the Cluster can give it
    labels: dict[str, str] = field(default_factory=dict)  # the overlay gives these to every object
    images: dict[str, Data] = field(default_factory=dict)  # the overlay's
    untagged: dict[Node, Node] = field(default_factory=dict)  # each `image` whose tag the overlay gives, without it
    prefix: str = ""
    suffix: str = ""
    vars: Data = field(default_factory=dict)
    expressions: dict[str, list[str]] = field(default_factory=dict)  # for a text, those that give it here

    def stem(self, manifest: Node) -> str:
        """The name that an object has in every environment."""
        name, kind = manifest["metadata"]["name"].text, manifest["kind"].text
        if kind in _NEVER_RENAMED:
            return "namespace" if (kind, name) == ("Namespace", self.namespace) else name
        name = hashed[0] if (hashed := hashed_name(manifest)) else name
        return name.removeprefix(self.prefix).removesuffix(self.suffix) or manifest["metadata"]["generateName"].text

    def identity(self, manifest: Node) -> Hashable:
        return ObjectId.of(manifest)._replace(namespace="", name=self.stem(manifest))

    def stripped(self, manifest: Node, kinds: Kinds) -> Node:
        """Less what the Cluster and the overlay give to every task."""
        metadata = manifest["metadata"]
        if (
            self.is_namespace_the_default
            and metadata["namespace"].text == self.namespace
            and kinds.is_namespaced(manifest)
        ):
            metadata = without(metadata, frozenset(["namespace"]))
        if self.labels:
            metadata = with_field(metadata, ["labels"], without(metadata["labels"], frozenset(self.labels)) or ABSENT)
        return with_field(replaced(manifest, self.untagged), ["metadata"], metadata)

    def define(self, var: str, value: str) -> str:
        self.vars[var] = escaped(value)
        return f"${{{{ vars.{var} }}}}"


def find_conventions(environments: Sequence[Environment], kinds: Kinds, has_overlays: bool) -> None:
    """Only an overlay's `images` lies above the Task that names the image."""
    for each in environments:
        spaces = [
            manifest["metadata"]["namespace"].text for manifest in each.manifests if kinds.is_namespaced(manifest)
        ]
        each.namespace = next((name for name, _ in Counter(spaces).most_common() if name), "")
        each.is_namespace_the_default = bool(each.namespace) and all(spaces)
    _vary(environments, "namespace", [each.namespace for each in environments])
    _find_labels(environments, kinds)
    if has_overlays:
        _find_tags(environments, kinds)
    _find_affixes(environments)
    _find_names(environments)


def _vary(environments: Sequence[Environment], wish: str, values: Sequence[str]) -> None:
    """Gives a name to what has these values, one in each environment."""
    if not all(values) or len(set(values)) == 1:
        return
    is_the_clusters = list(values) == [each.name for each in environments]
    var = _var_name(wish, environments)
    for each, value in zip(environments, values, strict=True):
        each.expressions.setdefault(value, []).append(
            "${{ cluster.name }}" if is_the_clusters else each.define(var, value)
        )


def _var_name(wish: str, environments: Sequence[Environment]) -> str:
    name = re.sub("^(?=[0-9])|[^0-9A-Za-z]+", "_", wish)
    while name in ("prefix", "suffix") or any(name in each.vars for each in environments):
        name += "_"
    return name


def _find_labels(environments: Sequence[Environment], kinds: Kinds) -> None:
    """Those that every environment has alike belong to the tasks."""
    # An overlay's labels also reach the objects that a workflow's steps create.
    reached = ([each for outer in one.manifests for each in kinds.with_created(outer)] for one in environments)
    everywhere = [common([each["metadata"]["labels"].plain() or {} for each in objects]) for objects in reached]
    alike = common(everywhere)
    for each, labels in zip(environments, everywhere, strict=True):
        each.labels = {key: value for key, value in labels.items() if key not in alike}
    for key in environments[0].labels:
        _vary(environments, key.rpartition("/")[2], [each.labels.get(key, "") for each in environments])


def _find_tags(environments: Sequence[Environment], kinds: Kinds) -> None:
    """`images` serves for a repository of which each environment runs one version, and not all the same one."""
    versions: dict[str, dict[Environment, set[tuple[str, str]]]] = {}
    for each in environments:
        for node in (node["image"] for manifest in each.manifests for node in walk(manifest) if node["image"].text):
            image = parse_image(node.text)
            versions.setdefault(full_form(image.repository), {}).setdefault(each, set()).add((image.tag, image.digest))
    varied = {
        name
        for name, used in versions.items()
        if all(len(own) == 1 for own in used.values()) and len(set().union(*used.values())) > 1
    }
    for each in environments:
        for node in _images(each.manifests, kinds):
            image = parse_image(node.text)
            version = {key: value for key, value in (("tag", image.tag), ("digest", image.digest)) if value}
            if full_form(image.repository) in varied and version and re.fullmatch(r"[\w./:@-]+", node.text):
                spellings = (key for key in each.images if full_form(key) == full_form(image.repository))
                each.images[next(spellings, image.repository)] = version
                each.untagged[node] = node_of(image.repository, node.origin)


def _images(manifests: Sequence[Node], kinds: Kinds) -> Iterator[Node]:
    pods = (pod for manifest in manifests for pod in kinds.pods_of(manifest))
    return (each["image"] for pod in pods for each in containers_of(pod.spec) if each["image"].text)


def _find_affixes(environments: Sequence[Environment]) -> None:
    """Takes the prefixes and suffixes under which the most objects match."""
    names = [
        {each.stem(manifest) for manifest in each.manifests if manifest["kind"].text not in _NEVER_RENAMED}
        for each in environments
    ]
    prefixes = _prefixes(names)
    suffixes = [each[::-1] for each in _prefixes([{name[::-1] for name in own} for own in names])]

    def is_credible(affixes: Sequence[str]) -> bool:
        """One name alone shows no pattern: `model-a` here and `model-b` there are two workloads."""
        return all(
            not affix
            or len(own) > 1
            or each.name.startswith(affix.strip("-"))
            or affix.strip("-") in each.namespace.split("-")
            for each, own, affix in zip(environments, names, affixes, strict=True)
        )

    def distinct_objects(choice: tuple[Sequence[str], Sequence[str]]) -> int:
        for each, prefix, suffix in zip(environments, *choice, strict=True):
            each.prefix, each.suffix = prefix, suffix
        return len({each.identity(manifest) for each in environments for manifest in each.manifests})

    none = [""] * len(environments)
    choices = [
        (start, end)
        for start in (none, prefixes)
        for end in (none, suffixes)
        if is_credible(start) and is_credible(end)
    ]
    distinct_objects(min(choices, key=distinct_objects))


def _prefixes(names: Sequence[set[str]]) -> list[str]:
    """The words that start all of each set's names, less the last ones if every set has those."""
    starts = [common_start([name.split("-")[:-1] for name in own] or [[]]) for own in names]
    while all(starts) and len({words[-1] for words in starts}) == 1:
        starts = [words[:-1] for words in starts]
    return ["".join(f"{word}-" for word in words) for words in starts]


def _find_names(environments: Sequence[Environment]) -> None:
    has_prefix, has_suffix = any(each.prefix for each in environments), any(each.suffix for each in environments)
    hashes: dict[Hashable, set[str]] = {}
    for each in environments:
        for manifest in each.manifests:
            if hashed := hashed_name(manifest):
                hashes.setdefault(each.identity(manifest), set()).add(hashed[1])
    hash_vars: dict[Hashable, str] = {}
    for each in environments:
        start = each.define("prefix", each.prefix) if has_prefix else ""
        end = each.define("suffix", each.suffix) if has_suffix else ""
        for manifest in (manifest for manifest in each.manifests if manifest["kind"].text not in _NEVER_RENAMED):
            name, identity = start + each.stem(manifest) + end, each.identity(manifest)
            if (hashed := hashed_name(manifest)) and len(hashes[identity]) > 1:
                var = hash_vars.setdefault(identity, _var_name(f"{each.stem(manifest)}_hash", environments))
                name += "-" + (hashed[1] if var in each.vars else each.define(var, hashed[1]))
            elif hashed:
                name += f"-{hashed[1]}"
            each.expressions.setdefault(manifest["metadata"]["name"].text, []).insert(0, name)


def generalised(bodies: Mapping[Environment, Data]) -> dict[Environment, Data]:
    """Puts an expression for each text that differs between the bodies as that expression does."""

    def spellings(data: Any, path: tuple[str, ...], each: Environment) -> Iterator[tuple[tuple[str, ...], str]]:
        if isinstance(data, str):
            yield from ((path, text) for text in (data, *each.expressions.get(data, ())))
        elif isinstance(data, dict):
            yield from (pair for key, child in data.items() for pair in spellings(child, (*path, key), each))
        elif isinstance(data, list):
            yield from (pair for item in data for pair in spellings(item, path, each))

    everywhere = set.intersection(*(set(spellings(body, (), each)) for each, body in bodies.items()))

    def respelt(data: Any, path: tuple[str, ...], each: Environment) -> Any:
        if isinstance(data, dict):
            return {key: respelt(child, (*path, key), each) for key, child in data.items()}
        if isinstance(data, list):
            return [respelt(item, path, each) for item in data]
        return next((pair[1] for pair in spellings(data, path, each) if pair in everywhere), data)

    return {each: respelt(body, (), each) for each, body in bodies.items()}
