"""What a typed workload gets without asking, by its kind. Plain manifests, and `conveniences: false`, get none."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, node_of, with_field
from kubeply.language.merge.drafts import CONVENIENCE, Draft

NEVER = node_of("Never", CONVENIENCE)
_NAME_LABEL = "app.kubernetes.io/name"


class Conveniences(Struct, frozen=True):
    """A kind's trait. It is called for every workload, so it must heed `draft.has_conveniences` itself."""

    add: Callable[[Draft, list[Finding]], None]


def add_conveniences(draft: Draft, name: Node, findings: list[Finding]) -> None:
    kind = draft.kind
    if draft.is_workload and (own := kind.trait(Conveniences)):
        own.add(draft, findings)
    elif draft.has_conveniences and (convenience := _BY_KIND.get((kind.group, kind.name))):
        convenience(draft, name)
    if draft.is_typed and kind.roles and kind.roles[0].counts and not draft.pods:
        first = kind.roles[0]
        if not (first.is_held and first.list_key and draft.node.at(*first.holder)):  # a list with faults of its own
            findings.append(_without_roles(draft))


def _without_roles(draft: Draft) -> Finding:
    kind, first = draft.kind, draft.kind.roles[0]
    stylings = (each for step in reversed(draft.steps) for each in step.applied.patches.roles.items())
    counts = [count for name, each in stylings if (role := kind.role(name)) for count in role.counts_in(each.native)]
    zero = next((count for count in counts if count.text == "0"), counts[0] if counts else ABSENT)
    example = f"{first.name if kind.document.is_set else 'worker'}: {{{first.counts[0]}: 2}}"
    help = f"give one a count, as in `roles: {{{example}}}`"
    return codes.REPLICAS_ZERO.error(zero, "no role of this job has any replicas", help=help)


@memoize
def defaulted(node: Node, path: tuple[str, ...], value: Node) -> Node:
    parent = node.at(*path[:-1])
    return node if path[-1] in parent or (parent.is_set and type(parent) is not Map) else with_field(node, path, value)


def _runs_once(draft: Draft, name: Node) -> None:
    for pod in draft.pods:
        pod.rest = defaulted(pod.rest, ("spec", "restartPolicy"), NEVER)


def _selects_its_pods(draft: Draft, name: Node) -> None:
    """A selector that a layer states is kept, and its labels go on the pods."""
    (pod,) = draft.pods
    name = pod.rest.at("metadata", "labels", _NAME_LABEL) or name
    draft.node = defaulted(draft.node, ("spec", "selector"), node_of({"matchLabels": {_NAME_LABEL: name}}, CONVENIENCE))
    for key, value in draft.node.at("spec", "selector", "matchLabels").fields.items():
        pod.rest = defaulted(pod.rest, ("metadata", "labels", key), value)


_BY_KIND: dict[tuple[str, str], Callable[[Draft, Node], None]] = {
    ("", "Pod"): _runs_once,
    ("batch", "Job"): _runs_once,
    ("batch", "CronJob"): _runs_once,
    ("apps", "Deployment"): _selects_its_pods,
    ("apps", "StatefulSet"): _selects_its_pods,
}
