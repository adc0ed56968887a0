"""Containers that an operator adds to a pod."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from kubeply.core.nodes import Node, Seq, with_field
from kubeply.kube.kinds import Pod


def with_containers(pod: Pod, containers: Sequence[Node] = (), init_containers: Sequence[Node] = ()) -> Pod:
    """The pod once an operator has added these after its own."""
    if not (containers or init_containers):
        return pod
    spec = pod.spec
    for key, added in (("containers", containers), ("initContainers", init_containers)):
        if added:
            spec = with_field(spec, [key], Seq([*spec[key].items, *added], (spec[key] or spec).origin))
    return replace(pod, template=with_field(pod.template, ["spec"], spec), spec=spec)
