"""Deals manifests out to tasks: each workload with the companions that belong to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePath
from typing import TypeVar

from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Source, walk
from kubeply.features.importing.kinds import Kinds
from kubeply.kube.kinds import Pod
from kubeply.kube.labels import Requirement, equalities, labels_of, requirements_of
from kubeply.kube.objects import ObjectId, label
from kubeply.language.importing import Data
from kubeply.language.importing.losses import IMPORT_DIFFERS
from kubeply.syntax.inputs import STDIN_NAME

_Key = TypeVar("_Key")
CRD = "CustomResourceDefinition"
# Nobody reads a longer file.
_MOST_LINES = 500


@dataclass(eq=False)
class Bundle:
    """The objects of one task."""

    workload: Node = ABSENT
    pods: Sequence[Pod] = ()  # the workload's
    companions: list[Node] = field(default_factory=list)
    is_manual: bool = False
    is_part: bool = False  # it has one kind of the objects that were too many for one task
    name: str = ""
    body: Data | None = None  # None while only `from` is known to give these objects
    obstacle: str = ""  # why it has no body
    generated: dict[str, Node] = field(default_factory=dict)  # those of `configMaps`, each named by its key

    @property
    def manifests(self) -> list[Node]:
        return [self.workload, *self.companions] if self.workload.is_set else self.companions

    def wanted_on(self, cluster: str) -> list[Node]:
        return [*self.manifests, *self.generated.values()]

    @property
    def contents(self) -> str:
        """A word for what a task with no workload holds."""
        kinds = {each["kind"].text for each in self.companions}
        if len(kinds) > 1 or not (is_long(self.companions) or self.is_part):
            return "objects"
        return "crds" if kinds == {CRD} else kinds.pop().lower()

    @property
    def names(self) -> list[str]:
        """What to call the task, the best first."""
        first = self.manifests[0]
        metadata, kind = first["metadata"], first["kind"].text
        if not self.workload.is_set and len(self.companions) > 1:
            file = first.origin.source.name
            # A pipe is named by its number.
            stem = (
                (metadata["namespace"].text or "shared")
                if file == STDIN_NAME or PurePath(file).stem.isdecimal()
                else PurePath(file).stem
            )
            return [f"{stem}-{self.contents}"]
        name = metadata["name"].text or metadata["generateName"].text
        return [name, f"{name}-{kind}", f"{name}-{metadata['namespace'].text or kind}"]


def bundle(manifests: Sequence[Node], kinds: Kinds, findings: list[Finding]) -> list[Bundle]:
    bundles, companions = [], []
    seen: dict[ObjectId, list[Node]] = {}
    for manifest in manifests:
        identity = ObjectId.of(manifest)
        earlier = seen.setdefault(identity, []) if identity.name else []
        if any(each.plain() == manifest.plain() for each in earlier):
            continue
        if earlier:
            message = f"there is another `{label(manifest)}`, so this one's task is `manual` and is not synced"
            help = "to sync both, give each task its own `clusters`, and remove `manual`"
            findings.append(IMPORT_DIFFERS.warning(manifest, message, help=help, also=[("the first is", earlier[0])]))
        is_manual = bool(earlier) or not identity.name
        earlier.append(manifest)
        kind, pods = kinds.of(manifest), kinds.pods_of(manifest)
        if kind.roles or pods:
            bundles.append(Bundle(manifest, pods, is_manual=is_manual))
        elif is_manual:
            bundles.append(Bundle(companions=[manifest], is_manual=True))
        else:
            companions.append(manifest)
    # What was synced must not end up in a task that never is.
    owners = [each for each in bundles if not each.is_manual]
    crds = [each for each in companions if each["kind"].text == CRD]
    apart = set(crds if is_long(crds) else ())
    rest = {*apart, *_attach(owners, [each for each in companions if each not in apart])}
    loose: dict[Source, list[Node]] = {}
    for companion in (each for each in companions if each in rest):
        loose.setdefault(companion.origin.source, []).append(companion)
    for own in loose.values():
        parts = by_size(own)
        bundles += (Bundle(companions=[own[index] for index in part], is_part=len(parts) > 1) for part in parts)
    return bundles


def is_long(manifests: Iterable[Node]) -> bool:
    return sum(map(_lines, manifests)) > _MOST_LINES


@memoize
def _lines(manifest: Node) -> int:
    return sum(1 + each.text.count("\n") for each in walk(manifest))


def by_size(manifests: Sequence[Node]) -> list[list[int]]:
    """The places of these objects, in one group, or in one more for each kind that is too long to share a task."""
    kinds: dict[str, list[int]] = {}
    for index, manifest in enumerate(manifests):
        kinds.setdefault(manifest["kind"].text, []).append(index)
    apart = [own for own in kinds.values() if is_long(manifests[index] for index in own)]
    rest = sorted(index for own in kinds.values() if own not in apart for index in own)
    return [*apart, rest] if rest else apart


def _attach(owners: Sequence[Bundle], companions: list[Node]) -> list[Node]:
    """Gives each companion to the one task that has to do with it, and returns the others."""
    by_file = _grouped((owner.workload.origin.source, owner) for owner in owners)
    by_label = _grouped((pair, owner) for owner in owners for pod in owner.pods for pair in _labels(pod).items())
    words = {each: _words(each) for each in (*companions, *(owner.workload for owner in owners))}
    names = {each: each["metadata"]["name"].text for each in words}

    def possible(companion: Node, found: Iterable[Bundle]) -> list[Bundle]:
        source = companion.origin.source
        near = (each for each in found if source not in by_file or each.workload.origin.source is source)
        return [each for each in dict.fromkeys(near) if _share_a_namespace(companion, each.workload)]

    def selected(companion: Node) -> list[Bundle]:
        if not (wanted := _requirements(companion["spec"]["selector"])):
            return []
        exact = (each for each in wanted if each.operator == "In" and len(each.values) == 1)
        fewest = min([owners, *(by_label.get((each.key, each.values[0]), []) for each in exact)], key=len)
        return [each for each in possible(companion, fewest) if any(_meets(pod, wanted) for pod in each.pods)]

    # A second round finds the Ingress of a Service, and a third the Role of a RoleBinding.
    for _ in range(3):
        by_name = _grouped((names[each], owner) for owner in owners for each in owner.manifests)
        by_word = _grouped((word, owner) for owner in owners for each in owner.manifests for word in words[each])
        chosen = {}
        for companion in companions:
            near = by_file.get(companion.origin.source, [])
            if len(near) != 1:
                named = (owner for word in words[companion] for owner in by_name.get(word, ()))
                near = selected(companion) or possible(companion, chain(by_word.get(names[companion], ()), named))
            near = [each for each in near if names[each.workload] == names[companion]] or near
            if len(near) == 1:
                chosen[companion] = near[0]
        for companion, owner in chosen.items():
            owner.companions.append(companion)
        companions = [each for each in companions if each not in chosen]
        if not chosen:
            break
    return companions


def _share_a_namespace(one: Node, other: Node) -> bool:
    return len({one["metadata"]["namespace"].text, other["metadata"]["namespace"].text} - {""}) < 2


def _words(manifest: Node) -> set[str]:
    """The names by which an object may refer to others."""
    parts = (part for key, part in manifest.fields.items() if key != "metadata")
    fields = (field for part in parts for node in walk(part) for field in node.fields.items())
    return {child.text for key, child in fields if key == "name" or key.endswith("Name")}


def _grouped(pairs: Iterable[tuple[_Key, Bundle]]) -> dict[_Key, list[Bundle]]:
    found: dict[_Key, list[Bundle]] = {}
    for key, owner in pairs:
        found.setdefault(key, []).append(owner)
    return found


def _requirements(selector: Node) -> Sequence[Requirement]:
    is_label_selector = "matchLabels" in selector.fields or "matchExpressions" in selector.fields
    return requirements_of(selector) if is_label_selector else equalities(selector)


def _labels(pod: Pod) -> Mapping[str, str]:
    return labels_of(pod.template["metadata"]["labels"])


def _meets(pod: Pod, wanted: Sequence[Requirement]) -> bool:
    return all(each.allows(_labels(pod).get(each.key)) for each in wanted)
