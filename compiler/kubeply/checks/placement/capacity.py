"""A queue's quota, against all that the nodes behind it hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.cluster import World
from kubeply.checks.placement.codes import QUOTA_EXCEEDS_NODES
from kubeply.checks.placement.judging.wording import show_pair
from kubeply.checks.placement.namespaces import NODE_POOL
from kubeply.checks.placement.nodes.matching import NodeConstraints, matches
from kubeply.checks.placement.nodes.pools import MAX_NODES, fleet_of
from kubeply.checks.placement.nodes.room import on_one_node
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.labels import equalities
from kubeply.kube.resources import is_accelerator, thousandths

# Kueue wants a quota for all that a pod requests, so a huge one is how people say that it is not to be limited.
_MEANT_AS_NO_LIMIT = 20


def overcommitted(
    resource: str, own: Node, others: Sequence[Node], world: World, selector: Node = ABSENT
) -> Iterator[Finding]:
    """`others` are the quotas of other queues on the same nodes, which are those that `selector` picks."""
    fleet = fleet_of(world.all("Node"), world.all(NODE_POOL))
    if thousandths(own.text) <= 0 or resource not in fleet.resources:  # it may be a name that only the queue knows
        return
    pools = matches(fleet, (NodeConstraints((selector,), (), (), tolerates_all=True),)).suitable
    held = sum(
        pool.has(resource) * (1 if pool.is_unsized else pool.count) for pool in pools if on_one_node(pool, resource)
    )
    shared = [] if thousandths(own.text) > held else [each for each in others if thousandths(each.text) > 0]
    total = sum(thousandths(each.text) for each in (own, *shared))
    if total <= held or (held and total >= held * _MEANT_AS_NO_LIMIT and not is_accelerator(resource)):
        return
    promised, most = show_pair(resource, total, held)
    nodes = f"the nodes with {' and '.join(f'`{each}`' for each in equalities(selector))}" if selector else "the nodes"
    yield QUOTA_EXCEEDS_NODES.warning(
        own,
        f"{'the queues together promise' if shared else 'this promises'} {promised} of `{resource}`, "
        f"and {nodes} hold {most}",
        help=f"lower it; if a pool can grow, say how far in its `{MAX_NODES}`",
        also=[("another queue's quota is set", each) for each in shared[:3]],
    )
