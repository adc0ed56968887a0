"""A workload's pods as they reach admission."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kubeply.checks.placement.admission.sizes import Defaults, Sizes, sizes_of
from kubeply.checks.placement.codes import RUNTIME_CLASS_CONFLICT
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.counting import PodSet
from kubeply.kube.kinds import Pod
from kubeply.kube.resources import amounts_in


class AdmissionRequest(NamedTuple):
    """A set of like pods, with what their namespace and RuntimeClass give them."""

    pods: PodSet
    sizes: Sizes
    runtime: Node  # its RuntimeClass, if that is in sight

    @classmethod
    def of(cls, pods: PodSet, defaults: Defaults, runtime: Node) -> AdmissionRequest:
        overhead = runtime["overhead"]["podFixed"] or pods.pod.spec["overhead"]
        return cls(pods, sizes_of(pods.pod.spec, defaults, overhead), runtime)

    @property
    def pod(self) -> Pod:
        return self.pods.pod

    @property
    def spec(self) -> Node:
        return self.pods.pod.spec

    @property
    def counted_at(self) -> Node:
        """The value to change for fewer of these pods, if there is one."""
        return self.pods.counted_at if self.pods.counted_at.is_set else self.pod.holder["replicas"]

    def sized_at(self, count: int) -> Node:
        """The value to change for fewer than this many at once."""
        is_gang = self.pods.gang_at.is_set and count == self.pods.gang
        return self.pods.gang_at if is_gang else self.counted_at

    def place_of(self, side: str, name: str) -> Node:
        """The value to change for less of a resource or, if the pod states none, where one would go."""
        found = self.sizes.largest("limits" if side == "limits" else "requests", name)
        return found if found.is_set else self.pod.main["resources"] or self.pod.main or self.spec

    def about_container(self, finding: Finding, container: Node) -> Finding:
        """Says where to make the change, if the container is one that the user does not write."""
        name = container["name"].text
        finding = finding._replace(role=self.pod.role)
        if name not in self.pods.added:
            return finding
        if field := self.pods.added[name]:
            return finding._replace(help=f"the operator adds the container `{name}`: in `{field}`, {finding.help}")
        help = f"the container `{name}` comes from the settings of the operator or mesh: change it there, or opt out"
        return finding._replace(severity="warning", help=help)


def runtime_class_faults(incoming: AdmissionRequest) -> Iterator[Finding]:
    runtime, spec, role = incoming.runtime, incoming.spec, incoming.pod.role
    title = f"the RuntimeClass `{runtime['metadata']['name'].text}`"
    for key, value in runtime["scheduling"]["nodeSelector"].fields.items():
        if (own := spec["nodeSelector"][key]).is_set and own.text != value.text:
            message = f"this pod selects `{key}={own.text}`, but {title} selects `{key}={value.text}`"
            also = [("the class selects it", value)]
            yield RUNTIME_CLASS_CONFLICT.error(own, message, help="remove this one", also=also, role=role)
    if runtime and spec["overhead"] and amounts_in(spec["overhead"]) != amounts_in(runtime["overhead"]["podFixed"]):
        message = f"this `overhead` is not that of {title}"
        yield RUNTIME_CLASS_CONFLICT.error(spec["overhead"], message, help="remove it: the class sets it", role=role)
