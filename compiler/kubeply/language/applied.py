"""The sections that hold for one task on one cluster, and what the highest of them decides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.language.documents.conditions import When
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.patches import Patches, discards, says_something
from kubeply.language.evaluate.selectors import Selector


class Applied(Struct, frozen=True):
    """A section that holds, evaluated. A condition on `role` or `resource` is still to be judged, pod by pod."""

    layer: Layer
    when: When | None
    patches: Patches
    merge_rules: tuple[Rule, ...]  # those of the layers below
    faults: Sequence[Finding] = ()  # of its expressions, which count only if the section reaches a pod
    by_pod: Mapping[tuple[str, ...], Applied] | None = None  # where vars differ by role or group

    def for_pod(self, role: str, group: str) -> Applied:
        """The section as it is evaluated for one pod."""
        found = self.by_pod
        return found.get((role, group)) or found.get((role,)) or found[()] if found else self


def selected_patches(applied: Sequence[Applied]) -> dict[int, Sequence[Selector]]:
    """The items of `patches` that no higher layer discards, by the index of the section that holds them."""
    found: dict[int, Sequence[Selector]] = {}
    for index, step in enumerate(applied):
        if step.patches.selector_list is not ABSENT:
            if discards(step.patches.selector_list):
                found.clear()
            found[index] = step.patches.selectors
    return found


def default_namespace(applied: Sequence[Applied]) -> Node:
    """The namespace of the objects that state none."""
    for step in reversed(applied):
        if (namespace := step.patches.namespace) is not ABSENT and says_something(namespace):
            return namespace if namespace.is_set else ABSENT
    return ABSENT


def last_folder(applied: Sequence[Applied]) -> Node:
    for step in reversed(applied):
        if (folder := step.patches.folder) is not ABSENT and says_something(folder):
            return folder if folder.is_set else ABSENT
    return ABSENT
