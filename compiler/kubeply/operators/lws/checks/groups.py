"""A LeaderWorkerSet's name, the size of its groups, and their rollout."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import name_faults
from kubeply.checks.registry import check
from kubeply.checks.requirements import CONFLICTING_FIELDS, NOT_NEGATIVE, POSITIVE, required
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.kube.counting import LARGEST_COUNT, count_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.lws.pods import group_size, rollout_limits

LWS_SIZE = Code(
    "lws-size",
    trigger="`subGroupSize` does not fit `size`; or (a warning) `size` is 1 although the leader has its own template.",
    effect="The webhook would refuse the first. With the second no worker runs, since `size` counts the leader too.",
    fix="Set `size` to the number of pods in a group, the leader included, and make `subGroupSize` divide it.",
    versions="LeaderWorkerSet, all",
)
LWS_ROLLOUT = Code(
    "lws-rollout",
    trigger="`maxUnavailable` or `maxSurge` is negative or no percentage up to 100, or both come to 0.",
    effect="The webhook would refuse the LeaderWorkerSet.",
    fix="Write a number or a percentage, and let one of the two come to at least 1.",
    versions="LeaderWorkerSet, all",
)

_SUBGROUP_TOPOLOGY = "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology"
_HASH = 10


@check(kinds=["LeaderWorkerSet"])
def name_fits(lws: Manifest) -> Iterator[Finding]:
    groups = count_of(lws.spec["replicas"], 1)
    suffix = f"-{max(groups + rollout_limits(lws, groups)[1] - 1, 0)}" if group_size(lws) > 1 else ""
    why = f"its pods get the label `NAME{suffix}-HASH`, whose limit is 63 characters, of which the hash takes {_HASH}"
    return name_faults(lws, 63 - len(suffix) - 1 - _HASH, why)


@check(kinds=["LeaderWorkerSet"])
def sizes_agree(lws: Manifest) -> Iterator[Finding]:
    group, size = lws.spec["leaderWorkerTemplate"], group_size(lws)
    yield from POSITIVE(group["size"], "size")
    if size * count_of(lws.spec["replicas"], 1) > LARGEST_COUNT:
        message = f"`replicas` times `size` may be at most {LARGEST_COUNT:,}"
        yield codes.INVALID_VALUE.error(group["size"], message, help="lower one")
    if size == 1 and group["leaderTemplate"] and group["size"].value in (None, 1):
        message = "each group has only its leader, so the workers' template is never used"
        help = "`size` counts the leader: set `spec.leaderWorkerTemplate.size` to the workers plus 1"
        yield LWS_SIZE.warning(group["size"] or group["leaderTemplate"], message, help=help)
    policy = group["subGroupPolicy"]
    if not policy.is_set and (topology := lws.metadata["annotations"][_SUBGROUP_TOPOLOGY]).is_set:
        help = "set `spec.leaderWorkerTemplate.subGroupPolicy.subGroupSize`, or remove it"
        yield CONFLICTING_FIELDS.error(topology, "this annotation needs subgroups, and there are none", help=help)
    yield from required(policy, "subGroupSize")
    yield from POSITIVE(policy["subGroupSize"], "subGroupSize")
    if size and (part := count_of(policy["subGroupSize"], 0)):
        wholes = [size - 1] if policy["subGroupPolicyType"].text == "LeaderExcluded" else [size, size - 1]
        if part > size or all(whole % part for whole in wholes):
            message = f"a group of {size} pods cannot be split into subgroups of {part}"
            help = f"use a number up to {size} that divides {' or '.join(map(str, wholes))}"
            yield LWS_SIZE.error(policy["subGroupSize"], message, help=help, also=[("`size` is", group["size"])])


@check(kinds=["LeaderWorkerSet"])
def rollout_can_move(lws: Manifest) -> Iterator[Finding]:
    limits, groups = lws.spec["rolloutStrategy"]["rollingUpdateConfiguration"], count_of(lws.spec["replicas"], 1)
    faults = [
        fault._replace(code=LWS_ROLLOUT.name)
        for key, node in limits.fields.items()
        for fault in NOT_NEGATIVE(node, key)
    ]
    for key in ("maxUnavailable", "maxSurge"):
        if type(limits[key].value) is str and not re.fullmatch("0*([0-9]{1,2}|100)%", limits[key].text):
            message = f"`{key}` must be a number or a percentage up to 100, not {describe(limits[key])}"
            faults.append(LWS_ROLLOUT.error(limits[key], message, help="write one like `1` or `25%`"))
    yield from faults
    if groups and not faults and rollout_limits(lws, groups) == (0, 0):
        message = "`maxUnavailable` and `maxSurge` both come to 0, so no update could start"
        note = f"a percentage of {groups} groups is rounded down" if "%" in limits["maxUnavailable"].text else ""
        yield LWS_ROLLOUT.error(limits["maxUnavailable"], message, note=note, help="set one of them to 1")
