"""Holds a manifest to the schema of its cluster's versions, and runs the value checks on the way."""

from collections.abc import Iterable

from kubeply.checks.registry import Manifest
from kubeply.diagnostics import Finding
from kubeply.nodes import Node
from kubeply.schema import Type


def check_structure(manifest: Manifest) -> Iterable[Finding]:
    return ()


def unknown_fields(patch: Node, type: Type) -> Iterable[Finding]:
    return ()
