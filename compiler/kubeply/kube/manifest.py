"""A finished object, as checks and counts are given it."""

from __future__ import annotations

from kubeply.core.nodes import Node
from kubeply.kube.target import Target


class Manifest:
    """One object, with its scalars typed, as it will be sent to a cluster."""

    __slots__ = ("api_version", "is_manual", "kind", "metadata", "name", "namespace", "node", "pods", "spec", "target")

    def __init__(self, node: Node, target: Target, *, is_manual: bool = False) -> None:
        self.node = node
        self.target = target
        self.is_manual = is_manual  # launched by hand, never synced
        self.api_version = node["apiVersion"].text
        self.kind = target.catalogue.kind_of(node)
        self.metadata = node["metadata"]
        self.name = self.metadata["name"]
        self.namespace = self.metadata["namespace"].text  # empty if it has none, which equals no named one
        self.spec = node["spec"]
        self.pods = self.kind.pods_in(node)
