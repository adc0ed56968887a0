"""Matches objects across environments, and deals them out to tasks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.features.importing.bundles import Bundle, bundle, by_size, is_long
from kubeply.features.importing.environments.conventions import Environment
from kubeply.features.importing.kinds import Kinds
from kubeply.language.importing import Data


class Form(NamedTuple):
    """One way to write a family."""

    body: Data  # of the Task
    rests: dict[str, Data]  # what each environment's overlay adds
    copied: Sequence[Data] = ()  # the manifests that the Task starts `from`


@dataclass(eq=False)
class Family(Bundle):
    """One task in each environment that has it. Its own objects are those of the first."""

    members: dict[Environment, Bundle] = field(default_factory=dict)
    form: Form | None = None
    parted: str = ""  # a remark on why it does not share its Task with other environments

    @classmethod
    def of(cls, members: dict[Environment, Bundle]) -> Family:
        first, is_manual = next(iter(members.values())), any(each.is_manual for each in members.values())
        return cls(first.workload, first.pods, first.companions, is_manual, first.is_part, members=members)

    def wanted_on(self, cluster: str) -> list[Node]:
        return next((member.wanted_on(cluster) for each, member in self.members.items() if each.name == cluster), [])


def families(environments: Sequence[Environment], kinds: Kinds, findings: list[Finding]) -> list[Family]:
    bundles = {each: bundle(each.manifests, kinds, findings) for each in environments}
    keys = _keys(bundles)
    heads: dict[Hashable, dict[Environment, Bundle]] = {}
    companions: dict[Hashable, dict[Environment, Node]] = {}
    owners: dict[Hashable, list[Hashable]] = {}
    for each, own in bundles.items():
        for one in own:
            head, *others = one.manifests
            if one.workload.is_set or one.is_manual:
                alone = Bundle(one.workload, one.pods, [] if one.workload.is_set else [head], one.is_manual)
                heads.setdefault(keys[each, head], {})[each] = alone
            for manifest in others if one.workload.is_set or one.is_manual else one.manifests:
                companions.setdefault(keys[each, manifest], {})[each] = manifest
                owners.setdefault(keys[each, manifest], []).extend([keys[each, head]] if one.workload.is_set else [])
    loose: dict[tuple[Environment, ...], dict[Environment, Bundle]] = {}
    for key, versions in companions.items():
        # A task can hold an object only where it runs.
        members = next((heads[owner] for owner in owners[key] if versions.keys() <= heads[owner].keys()), None)
        members = members or loose.setdefault(tuple(versions), {each: Bundle() for each in versions})
        for each, manifest in versions.items():
            members[each].companions.append(manifest)
    return [
        Family.of(members) for members in (*heads.values(), *(part for own in loose.values() for part in _parts(own)))
    ]


def _parts(members: dict[Environment, Bundle]) -> Iterator[dict[Environment, Bundle]]:
    """Of objects that are too long for one task, those that differ between environments go apart from the rest."""
    first, *others = (each.companions for each in members.values())
    parts: list[list[int]] = []
    for part in by_size(first):
        is_split = is_long(first[index] for index in part)
        varied = {
            index for index in part if is_split and any(each[index].plain() != first[index].plain() for each in others)
        }
        parts += filter(None, ([index for index in part if index not in varied], sorted(varied)))
    for part in parts:
        yield {
            each: Bundle(companions=[member.companions[index] for index in part], is_part=len(parts) > 1)
            for each, member in members.items()
        }


def _keys(bundles: dict[Environment, list[Bundle]]) -> dict[tuple[Environment, Node], Hashable]:
    """What each object is matched by. Its namespace counts only where an environment has its name in several."""
    objects = [(each, manifest) for each, own in bundles.items() for one in own for manifest in one.manifests]
    counts = Counter((each, each.identity(manifest)) for each, manifest in objects)
    repeated = {identity for (_, identity), count in counts.items() if count > 1}
    seen: Counter[Hashable] = Counter()
    keys: dict[tuple[Environment, Node], Hashable] = {}
    for each, manifest in objects:
        identity, namespace = each.identity(manifest), manifest["metadata"]["namespace"].text
        key = identity, namespace if identity in repeated and namespace != each.namespace else ""
        keys[each, manifest] = key, seen[each, key]
        seen[each, key] += 1
    return keys


def wished_names(family: Family, environments: Sequence[Environment], folder: str) -> list[str]:
    first, head = next(iter(family.members)), family.manifests[0]
    if not family.workload.is_set and len(family.companions) > 1:
        is_everywhere = len(family.members) == len(environments)
        return [
            "-".join(
                [*([folder or "shared"] if is_everywhere else (each.name for each in family.members)), family.contents]
            )
        ]
    return [first.stem(head), f"{first.stem(head)}-{head['kind'].text}"]
