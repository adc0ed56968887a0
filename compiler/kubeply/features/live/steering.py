"""Written values that are a controller's to change: a count under an autoscaler, and `suspend` in a queue."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core.fields import Path, follow, path_to
from kubeply.core.nodes import Node, Seq, with_field
from kubeply.kube.counting import pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

_SUSPENDS = (("spec", "suspend"), ("spec", "runPolicy", "suspend"))


def is_queued(manifest: Node) -> bool:
    return any(key.endswith("/queue-name") for key in manifest["metadata"]["labels"].fields)


def without_steering(live: Node, written: Node, target: Target, scalers: Sequence[Node]) -> Node:
    """The live object, with each such value as it was written."""
    for keys in _SUSPENDS if is_queued(written) else ():
        if written.at(*keys).is_set:
            live = with_field(live, keys, written.at(*keys))
    for pods in pod_sets(Manifest(written, target), scalers):
        holder = pods.pod.holder if pods.pod.role and "replicas" in pods.pod.holder else written["spec"]
        if pods.least != pods.most and "replicas" in holder and (path := path_to(written, holder)) is not None:
            count = follow(live, (*path, "replicas")).integer
            if (
                count is not None
                and count <= pods.most
                and follow(live, path)["groupName"].text == holder["groupName"].text
            ):
                live = _with_value(live, (*path, "replicas"), holder["replicas"])
    return live


def _with_value(node: Node, path: Path, value: Node) -> Node:
    if not path:
        return value
    step, inner = path[0], _with_value(follow(node, path[:1]), path[1:], value)
    if isinstance(step, str):
        return with_field(node, [step], inner)
    return Seq([inner if index == step else item for index, item in enumerate(node.items)], node.origin)
