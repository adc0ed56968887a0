"""Runs a pod's main process under its wrappers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node, Seq
from kubeply.kube.kinds import Kind
from kubeply.kube.target import Target
from kubeply.language.merge.pods import DraftPod


class Wrapping(Struct, frozen=True):
    """The trait of a kind whose operator writes the command. `wrap` gives False for a pod that is wrapped as usual."""

    wrap: Callable[[DraftPod, Sequence[Node], Target, list[Finding]], bool]


def apply_wrappers(pod: DraftPod, kind: Kind, target: Target, findings: list[Finding]) -> None:
    words = [word for wrapper in pod.wrappers for word in wrapper.items]
    origin = pod.wrappers[-1].origin
    if (own := kind.trait(Wrapping)) and own.wrap(pod, words, target, findings):
        return
    if (command := pod.main["command"]).items:
        pod.set_on_main("command", Seq([*words, *command.items], command.origin))
    elif not command.text:
        findings.append(
            codes.WRAPPER.error(
                origin,
                f"this wrapper has nothing to run: the {pod.site.role.name or 'main'} container has no `command`",
                note="a `command` hides the image's own entrypoint, so kubeply cannot wrap that",
                help="set `container.command`, or remove the wrapper there with `wrapper: null`",
            )
        )
