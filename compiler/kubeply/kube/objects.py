"""Which object a manifest is, and how a message names it."""

from __future__ import annotations

from typing import NamedTuple

from kubeply.core.nodes import Node


class ObjectId(NamedTuple):
    """Which object on a cluster a manifest is."""

    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}" + (f" in {self.namespace}" if self.namespace else "")

    @classmethod
    def of(cls, manifest: Node) -> ObjectId:
        metadata = manifest["metadata"]
        group = manifest["apiVersion"].text.rpartition("/")[0]
        return cls(group, manifest["kind"].text, metadata["namespace"].text, metadata["name"].text)


def label(manifest: Node) -> str:
    """`RayJob/train`."""
    metadata = manifest["metadata"]
    return f"{manifest['kind'].text}/{metadata['name'].text or metadata['generateName'].text}".rstrip("/")
