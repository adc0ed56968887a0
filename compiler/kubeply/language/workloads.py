"""A shipped kind that runs pods, with all that every such kind must say of itself."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kubeply.kube.counting import Counting
from kubeply.kube.kinds import Kind, PodLayout
from kubeply.kube.rollouts import Rollout
from kubeply.kube.syncing import Health
from kubeply.language.merge.updates import Immutable


class Workload(Kind):
    """None of the named arguments has a default, so that a kind cannot lack one by oversight."""

    def __init__(
        self,
        group: str,
        name: str,
        layout: PodLayout,
        operators: Sequence[str],
        *,
        is_batch: bool,
        counting: Counting,
        health: Health | None,  # None where Argo CD's own check serves, or the kind has no status
        immutable: Immutable | None,  # None where a cluster takes any update
        rollout: Rollout | None,  # None where no edit replaces its pods
        type_name: str = "",
        traits: Iterable[object] = (),
    ) -> None:
        stated = (trait for trait in (counting, health, immutable, rollout) if trait is not None)
        super().__init__(
            group, name, layout, operators, is_batch=is_batch, type_name=type_name, traits=(*stated, *traits)
        )
