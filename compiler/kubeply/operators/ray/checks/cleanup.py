"""What is deleted when a RayJob ends."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from kubeply.checks.common import not_one_of
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.operators.ray.checks.model import Ray, below, gated, ray_check, refused

RAY_TTL = Code(
    "ray-ttl",
    trigger="A RayJob's `ttlSecondsAfterFinished` is negative, lacks `shutdownAfterJobFinishes`, or has no cluster.",
    effect="The TTL never starts, so nothing is deleted. From KubeRay 1.4 the job does not even run.",
    fix="Set `shutdownAfterJobFinishes: true`, or remove the TTL.",
    versions="KubeRay, all",
)
RAY_NO_SHUTDOWN = Code(
    "ray-no-shutdown",
    trigger="A RayJob has its own cluster, and neither `shutdownAfterJobFinishes` nor a deletion policy.",
    effect="The cluster keeps its nodes and GPUs until someone deletes the RayJob.",
    fix="Set `shutdownAfterJobFinishes: true`, with `ttlSecondsAfterFinished` for time to read the logs.",
    versions="KubeRay, all",
)

_IN_ORDER = ("DeleteWorkers", "DeleteCluster", "DeleteSelf")


@ray_check(["RayJob"])
def shutdown(job: Ray) -> Iterator[Finding]:
    spec = job.spec
    flag, ttl = spec["shutdownAfterJobFinishes"], spec["ttlSecondsAfterFinished"]
    seconds = ttl.integer or 0
    if seconds < 0:
        yield RAY_TTL.error(ttl, "`ttlSecondsAfterFinished` is negative", help="write 0 or more")
    if flag:
        if seconds > 0 and spec["clusterSelector"]:
            message = "`ttlSecondsAfterFinished` deletes nothing, since the cluster is not this job's own"
            yield RAY_TTL.warning(ttl, message, help="remove it", also=[("the selector is", spec["clusterSelector"])])
        return
    help = "set `shutdownAfterJobFinishes: true`"
    if spec["suspend"] and job.version >= (1, 1):
        yield refused(spec["suspend"], "`suspend` without `shutdownAfterJobFinishes`", help, flag)
    elif seconds > 0 and not (job.version[:2] == (1, 3) and spec["deletionPolicy"]):
        outcome = "KubeRay refuses the job" if job.version >= (1, 4) else "it never starts"
        yield RAY_TTL.error(
            ttl,
            f"`ttlSecondsAfterFinished` needs `shutdownAfterJobFinishes`; without it {outcome}",
            help=f"{help}, or remove the TTL",
            also=[("shutdown is turned off", flag)] if flag.is_set else [],
        )
    elif job.cluster and not (spec["clusterSelector"] or spec["deletionPolicy"] or spec["deletionStrategy"]):
        message = "without `shutdownAfterJobFinishes: true`, the cluster keeps running after the job ends"
        yield RAY_NO_SHUTDOWN.warning(
            flag if flag.is_set else spec, message, help=help, lacks=["shutdownAfterJobFinishes"]
        )


@ray_check(["RayJob"])
def deletion(job: Ray) -> Iterator[Finding]:
    policy, strategy = job.spec["deletionPolicy"], job.spec["deletionStrategy"]
    if policy.text and (1, 3) <= job.version < (1, 5):
        yield gated(policy, "`deletionPolicy`", "RayJobDeletionPolicy")
        yield from not_one_of(job.spec, "deletionPolicy", (*_IN_ORDER, "DeleteNone"))
        yield from _policy_faults(job, policy)
    if not strategy.is_set or job.version < (1, 5):
        return
    if job.version < (1, 6):
        yield gated(strategy, "`deletionStrategy`", "RayJobDeletionPolicy")
    rules, outcomes = strategy["deletionRules"], (strategy["onSuccess"], strategy["onFailure"])
    if rules:
        if other := next((outcome for outcome in outcomes if outcome.is_set), None):
            yield refused(rules, "`deletionRules` together with `onSuccess` or `onFailure`", "keep one form", other)
        if flag := job.spec["shutdownAfterJobFinishes"]:
            yield refused(flag, "`shutdownAfterJobFinishes` together with `deletionRules`", "remove it", rules)
        yield from _rule_faults(job, rules)
    elif not all(outcome["policy"] for outcome in outcomes):
        what = "a `deletionStrategy` with neither `deletionRules` nor a `policy` for both `onSuccess` and `onFailure`"
        yield refused(strategy, what, "give both a `policy`", lacks=["deletionRules", "onSuccess", "onFailure"])
    else:
        for outcome in outcomes:
            yield from _policy_faults(job, outcome["policy"])


def _policy_faults(job: Ray, policy: Node) -> Iterator[Finding]:
    selector, flag = job.spec["clusterSelector"], job.spec["shutdownAfterJobFinishes"]
    if selector and policy.text in ("DeleteCluster", "DeleteWorkers"):
        yield refused(policy, f"`{policy.text}` with `clusterSelector`", "use `DeleteSelf` or `DeleteNone`", selector)
    elif job.autoscaling and policy.text == "DeleteWorkers":
        yield refused(policy, "`DeleteWorkers` with `enableInTreeAutoscaling`", "use `DeleteCluster`", job.autoscaling)
    elif flag and policy.text == "DeleteNone":
        yield refused(policy, "`DeleteNone` with `shutdownAfterJobFinishes`", "remove one of them", flag)


def _rule_faults(job: Ray, rules: Node) -> Iterator[Finding]:
    by_status: dict[tuple[str, str], dict[str, Node]] = {}
    for rule in rules:
        condition, policy = rule["condition"], rule["policy"]
        status = condition["jobStatus"].text, condition["jobDeploymentStatus"].text
        yield from _policy_faults(job, policy)
        yield from below(condition, "ttlSeconds", 0)
        if job.version >= (1, 6) and condition.is_set and bool(status[0]) == bool(status[1]):
            what = "a `condition` without just one of `jobStatus` and `jobDeploymentStatus`"
            yield refused(condition, what, "set one", lacks=["jobStatus", "jobDeploymentStatus"])
        elif (first := by_status.setdefault(status, {}).setdefault(policy.text, rule)) is not rule:
            yield refused(rule, "two `deletionRules` with one `policy` and status", "remove one", first)
    for by_policy in by_status.values():
        conditions = [(name, by_policy[name]["condition"]) for name in _IN_ORDER if name in by_policy]
        for (earlier, first), (later, second) in pairwise(conditions):
            if (second["ttlSeconds"].integer or 0) < (first["ttlSeconds"].integer or 0):
                what = f"a `ttlSeconds` for `{later}` below that for `{earlier}`"
                at = second["ttlSeconds"] if second["ttlSeconds"].is_set else second
                yield refused(at, what, "delete workers, then the cluster, then the job", first["ttlSeconds"])
