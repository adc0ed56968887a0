"""How a Spark application holds its two pods."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product

from kubeply.core.fields import Match, Path
from kubeply.core.nodes import ABSENT, Node, Seq, with_field
from kubeply.kube.kinds import Pod
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.layouts import Lowering
from kubeply.language.merge.lifting import Below, Lifted, LiftingFieldMap
from kubeply.language.merge.pods import DraftPod
from kubeply.operators.spark import lifting, lowering, pods
from kubeply.operators.spark.fields import IN_BOTH, is_heeded

_CONF_IMAGES = [f"spark.kubernetes.{role}container.image" for role in ("", "driver.", "executor.")]


class SparkLayout(LiftingFieldMap):
    def pods_in(self, manifest: Node) -> Iterator[Pod]:
        return iter(pods.pods_in(manifest))

    def lift_patch(self, patch: Node, below: Below) -> Lifted:
        return lifting.lift(patch, self.roles, below)

    def lift_general(self, patch: Node) -> Lifted:
        return lifting.lift_general(patch, self.roles)

    def outline(self, draft: Draft) -> Lifted:
        """The language decides the overhead."""
        path = (*self.roles[0].holder[:-1], "type")
        return Lifted(with_field(ABSENT, path, draft.node.at(*path)))

    def lower(self, draft: Draft, context: Lowering) -> None:
        lowering.lower(draft, context.renames, context.findings)

    def locate(self, pod: DraftPod, path: Path) -> Path | None:
        *application, role = pod.site.holder
        if path[: len(application)] != tuple(application):
            return None
        rest, main = path[len(application) :], pod.main["name"].text
        if rest[:2] == (role, "sidecars") and rest[2:]:
            return ("spec", "containers", *rest[2:])
        if rest == (role, "gpu", "quantity") and is_heeded(gpu := pod.holder["gpu"]):
            return ("spec", "containers", Match("name", main), "resources", "limits", gpu["name"].text)
        return super().locate(pod, path) or IN_BOTH.locate(rest, main)

    def change_containers(self, draft: Draft, change: Callable[[Node], Node]) -> None:
        """Those of a role's own `template`, and the images that `sparkConf` gives."""
        for pod, key in product(draft.pods, ("containers", "initContainers")):
            if (containers := pod.holder.at(*(path := ("template", "spec", key)))).items:
                pod.holder = with_field(pod.holder, path, Seq(list(map(change, containers)), containers.origin))
        for setting in _CONF_IMAGES:
            if (image := draft.node.at(*(conf := (*self.roles[0].holder[:-1], "sparkConf", setting)))).text:
                draft.node = with_field(draft.node, conf, change(with_field(ABSENT, ["image"], image))["image"])
