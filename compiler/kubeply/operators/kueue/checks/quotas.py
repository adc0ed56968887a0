"""ClusterQueues and Cohorts: what Kueue's webhook refuses, and quota that no node stands behind."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import World, cluster_check
from kubeply.checks.placement.codes import QUEUE_NEVER_ADMITS
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.manifest import Manifest
from kubeply.operators.kueue.codes import refused
from kubeply.operators.kueue.cohorts import cohort_of, cycle_above, quotas_of
from kubeply.operators.kueue.queueing import CLUSTER_QUEUE, COHORT, FLAVOR, admission_checks


@check([CLUSTER_QUEUE, COHORT])
def resource_groups(queue: Manifest) -> Iterator[Finding]:
    groups = queue.spec["resourceGroups"]
    flavors = [flavor["name"] for group in groups for flavor in group["flavors"]]
    for what, names in (("resource", [name for g in groups for name in g["coveredResources"]]), ("flavor", flavors)):
        first: dict[str, Node] = {}
        for name in names:
            if name.text and first.setdefault(name.text, name) is not name:
                yield refused(name, f"the {what} `{name.text}` twice in `resourceGroups`", "keep it in one group")
    for group in groups:
        covered = [name.text for name in group["coveredResources"]]
        for flavor in group["flavors"]:
            listed = flavor["resources"]
            if covered and listed.items and [each["name"].text for each in listed] != covered:
                astray = (
                    each["name"] for each, name in zip(listed, covered, strict=False) if each["name"].text != name
                )
                what = "a flavor whose `resources` are not the `coveredResources`, in that order"
                yield refused(next(astray, listed) or listed, what, f"list {', '.join(f'`{n}`' for n in covered)}")
            for quota in listed:
                yield from _limits(queue, quota)


def _limits(queue: Manifest, quota: Node) -> Iterator[Finding]:
    amounts = {key: parse_quantity(quota[key].text) for key in ("nominalQuota", "borrowingLimit", "lendingLimit")}
    for key, amount in amounts.items():
        if amount is not None and amount < 0:
            yield refused(quota[key], f"a negative `{key}`", "write 0 or more")
        elif amount is not None and key != "nominalQuota" and not cohort_of(queue.node):
            yield refused(quota[key], f"a `{key}` with no cohort to share with", "name one, or remove this")
    own, lent = amounts["nominalQuota"], amounts["lendingLimit"]
    if queue.kind.name == "ClusterQueue" and own is not None and lent is not None and lent > own:
        yield refused(quota["lendingLimit"], "a `lendingLimit` above the `nominalQuota`", "lower it")


@cluster_check([COHORT])
def cohort_has_a_root(cohort: Manifest, world: World) -> Iterator[Finding]:
    if cohort.node in cycle_above(cohort.node, world):
        yield QUEUE_NEVER_ADMITS.error(
            cohort.spec["parentName"] or cohort.spec["parent"],
            "this Cohort is its own ancestor, so every ClusterQueue under it is inactive",
            help="leave one Cohort of the cycle without a parent",
        )


@cluster_check([CLUSTER_QUEUE, COHORT])
def nodes_hold_the_quota(queue: Manifest, world: World) -> Iterator[Finding]:
    """An admission check may make the nodes, or send the work elsewhere. A topology has Kueue look at them itself."""
    if admission_checks(queue.node) or not world.is_complete("Node"):
        return
    from kubeply.checks.placement.capacity import overcommitted  # only a cluster that shows its nodes pays for it

    others = [each for kind in (CLUSTER_QUEUE, COHORT) for each in world.all(kind) if not admission_checks(each)]
    for (name, resource), quota in quotas_of(queue.node).items():
        flavor = world.get(FLAVOR, name)
        if flavor and not flavor["spec"]["topologyName"]:
            shares = (quotas_of(each).get((name, resource), ABSENT) for each in others if each is not queue.node)
            rest = [each["nominalQuota"] for each in shares]
            yield from overcommitted(resource, quota["nominalQuota"], rest, world, flavor["spec"]["nodeLabels"])
