"""Kinds that hold no pod template. Layers style an implied pod, which is written out once it is merged."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.target import Target


class Flattening(NamedTuple):
    """A kind's trait. Its one implied pod stands under `IMPLIED_POD`. A kind with roles has `Spreading` instead."""

    # Moves what a patch on the whole object says of its pods to the implied ones, where it meets the other layers.
    lift: Callable[[Node], Node]
    # Gives the manifest with its implied pods written out, and the same with them still in it, for rules to judge.
    lower: Callable[[Node, Target, list[Finding]], tuple[Node, Node]]
