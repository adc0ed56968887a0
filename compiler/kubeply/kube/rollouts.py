"""Which edits make a controller replace the pods of a service that is running."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubeply.core.fields import Path
from kubeply.core.nodes import Node
from kubeply.kube.counting import count_of
from kubeply.kube.kinds import Kind


class Rollout(NamedTuple):
    """A kind's trait. It is given the old object, the new one, and the paths at which they differ."""

    restarts: Callable[[Node, Node, Sequence[Path]], bool]
    message: str = ""  # what happens, where that is more than a restart


NEXT_RUN = Rollout(lambda old, new, paths: False)  # the edits of a schedule or a template wait for its next run


def restarts(kind: Kind, old: Node, new: Node, paths: Sequence[Path]) -> bool:
    rollout = kind.trait(Rollout) or _BUILT_IN.get((kind.group, kind.name))
    return rollout is not None and rollout.restarts(old, new, paths)


def any_under(paths: Sequence[Path], *prefix: str) -> bool:
    return any(path[: len(prefix)] == prefix for path in paths)


def _rolls_its_template(old: Node, new: Node, paths: Sequence[Path]) -> bool:
    spec, strategy = new["spec"], new["spec"]["updateStrategy"]
    staying = min(count_of(old["spec"]["replicas"], 1), count_of(spec["replicas"], 1))
    # A StatefulSet updates only the pods from its partition upward.
    is_held = spec["paused"] or strategy["type"].text == "OnDelete"
    rolls = not is_held and staying > count_of(strategy["rollingUpdate"]["partition"], 0)
    return rolls and any_under(paths, "spec", "template")


def _changes_an_image(old: Node, new: Node, paths: Sequence[Path]) -> bool:
    is_service = new["spec"]["restartPolicy"].text in ("", "Always")
    return is_service and any(path[:2] == ("spec", "containers") and path[3:] == ("image",) for path in paths)


_BUILT_IN = {
    **{("apps", name): Rollout(_rolls_its_template) for name in ("Deployment", "StatefulSet", "DaemonSet")},
    ("", "Pod"): Rollout(_changes_an_image),
}
