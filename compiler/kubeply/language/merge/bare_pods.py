"""Roles that hold a bare PodSpec. Layers style an implied template, whose `spec` is written back."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq, with_field, without
from kubeply.kube.kinds import Kind, Role
from kubeply.kube.target import Target
from kubeply.language.evaluate.patches import discards, says_something
from kubeply.language.merge.flattening import Flattening

CANNOT_CARRY = Code(
    "cannot-carry",
    trigger="`pod` or `container` sets a field that a kind with no pod template of its own has no place for.",
    effect="The setting would be dropped without a word.",
    fix="Remove it for this task with `null`, or keep its layer from this kind with `when.type`.",
)


@memoize
def with_implied_pod(holder: Node, role: Role) -> Node:
    spec, pod_spec = holder, role.pod_spec or ()
    for key in pod_spec:
        spec = spec if spec is not holder and discards(spec) and key not in spec.fields else spec[key]
    if not pod_spec:
        spec = without(holder, frozenset(holder.fields.keys() - role.pod_keys)) or ABSENT
    if not says_something(spec):
        return holder
    return with_field(holder, role.template, Map({"spec": spec}, spec.origin))


@memoize
def bare_pods(kind: Kind) -> Flattening | None:
    if not (bare := [role for role in kind.roles if role.pod_spec is not None]):
        return None

    @memoize
    def lift(patch: Node) -> Node:
        return _in_holders(patch, bare, with_implied_pod)

    def lower(manifest: Node, target: Target, findings: list[Finding]) -> tuple[Node, Node]:
        judged = _in_holders(manifest, bare, lambda holder, role: _written_back(holder, role, findings))
        return _in_holders(judged, bare, lambda holder, role: with_field(holder, role.template, ABSENT)), judged

    return Flattening(lift, lower)


def _in_holders(node: Node, roles: Sequence[Role], change: Callable[[Node, Role], Node]) -> Node:
    for role in roles:
        found = node.at(*role.holder)
        if role.group_key and found.items:
            node = with_field(node, role.holder, Seq([change(item, role) for item in found], found.origin))
        elif found.fields and not role.group_key:
            node = with_field(node, role.holder, change(found, role))
    return node


def _written_back(holder: Node, role: Role, findings: list[Finding]) -> Node:
    template = holder.at(*role.template)
    if not template.is_set:
        return holder
    for key, node in template["metadata"].fields.items():
        message = f"the role `{role.name}` holds a bare PodSpec, which has no place for `pod.metadata.{key}`"
        help = f"set `roles.{role.name}.pod.metadata: null` in this task, or keep the layer from it with `when.type`"
        findings.append(CANNOT_CARRY.error(node, message, help=help))
    if role.pod_spec:
        return with_field(holder, role.pod_spec, template["spec"])
    others = without(holder, role.pod_keys)
    return Map({**others.fields, **template["spec"].fields}, holder.origin)
