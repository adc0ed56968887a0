"""What a JobSet says of its replicated jobs as a whole: their order, success, failure, coordinator and claims."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubeply.checks.registry import check
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    INVALID_NAME,
    SUBDOMAIN,
    SUBDOMAIN_PATTERN,
    Form,
    one_of,
    required,
    unique,
)
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean
from kubeply.core.nodes import Node
from kubeply.kube.counting import LARGEST_COUNT, count_of
from kubeply.kube.kinds import containers_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.jobset.pods import claim_templates, is_indexed, job_spec

JOBSET_ROLE = Code(
    "jobset-role",
    trigger="A JobSet's policy, `coordinator` or `dependsOn` names a replicated job or a pod that it cannot.",
    effect="The webhook would refuse the JobSet.",
    fix="Correct the name or the index. A replicated job may depend only on those before it.",
    versions="JobSet, all",
)
JOBSET_GATE = Code(
    "jobset-gate",
    trigger="A JobSet uses `InPlaceRestart` or `RestartJob`, each of which needs an alpha feature gate.",
    effect="The webhook refuses the JobSet unless the controller has that gate on.",
    fix="Restart the whole JobSet instead. If the gate is on, `allow` this code in the Cluster.",
    versions="JobSet, the releases that have them",
)
JOBSET_CLAIM = Code(
    "jobset-claim",
    trigger="A template in `volumeClaimPolicies` is mounted by no container, is also in `volumes`, or is misnamed.",
    effect="The webhook would refuse the JobSet.",
    fix="Mount it by its name, and leave the volume to the controller.",
    versions="JobSet, the releases that have `volumeClaimPolicies`",
)

_RULE_NAME = Form(
    INVALID_NAME,
    "[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?",
    128,
    "use letters, digits and `_` (no `-`), and start with a letter",
)
_MANAGER = Form(codes.INVALID_VALUE, f"{SUBDOMAIN_PATTERN}/.+", 63, "write one like `example.com/controller`")
_REASON = one_of(
    "BackoffLimitExceeded", "DeadlineExceeded", "FailedIndexes", "MaxFailedIndexesExceeded", "PodFailurePolicy"
)
_MOST_RESTARTED_ALONE = 1024


def _unknown(names: Iterable[Node], job_set: Manifest) -> Iterator[Finding]:
    roles = [pod.role for pod in job_set.pods]
    for name in names:
        if name.text and name.text not in roles:
            help = did_you_mean(name.text, roles, or_list="use one of")
            yield JOBSET_ROLE.error(name, f"this JobSet has no replicated job {describe(name)}", help=help)


def _name_length(job_set: Manifest) -> int:
    return len(job_set.name.text) or len(job_set.metadata["generateName"].text) + 5


@check(kinds=["JobSet"])
def jobs_can_start(job_set: Manifest) -> Iterator[Finding]:
    order = job_set.spec["startupPolicy"]["startupPolicyOrder"]
    later = {pod.role for pod in job_set.pods}
    for pod in job_set.pods:
        waits = pod.holder["dependsOn"]
        yield from _unknown((other["name"] for other in waits), job_set)
        yield from unique(waits, "name", "dependencies")
        for name in (other["name"] for other in waits if other["name"].text in later):
            what = "itself" if name.text == pod.role else f"{describe(name)}, which comes after it"
            help = "a replicated job may wait only for those before it: list that one first, or break the cycle"
            yield JOBSET_ROLE.error(name, f"`{pod.role}` cannot depend on {what}", help=help)
        if waits and order.text == "InOrder":
            message = "`dependsOn` cannot be used with `startupPolicyOrder: InOrder`"
            yield CONFLICTING_FIELDS.error(waits, message, help="remove `startupPolicy`", also=[("that is set", order)])
        later.discard(pod.role)
    if "managedBy" in job_set.spec:
        yield from _MANAGER(job_set.spec["managedBy"], "managedBy")


@check(kinds=["JobSet"])
def policies_hold(job_set: Manifest) -> Iterator[Finding]:
    yield from _unknown(job_set.spec["successPolicy"]["targetReplicatedJobs"], job_set)
    policy = job_set.spec["failurePolicy"]
    yield from unique([rule for rule in policy["rules"] if rule["name"]], "name", "rules")
    for rule in policy["rules"]:
        yield from _unknown(rule["targetReplicatedJobs"], job_set)
        yield from _RULE_NAME(rule["name"], "name") if rule["name"] else ()
        for reason in rule["onJobFailureReasons"]:
            yield from _REASON(reason, "onJobFailureReasons")
        if rule["action"].text in ("RestartJob", "RestartJobAndIgnoreMaxRestarts"):
            yield _gated(rule["action"], "RestartJob", "RestartJobSet")
            for count in (pod.holder["replicas"] for pod in job_set.pods):
                if count_of(count, 1) > _MOST_RESTARTED_ALONE:
                    message = f"with `RestartJob`, `replicas` may be at most {_MOST_RESTARTED_ALONE}"
                    yield CONFLICTING_FIELDS.error(count, message, also=[("the action is", rule["action"])])
    if (strategy := policy["restartStrategy"]).text == "InPlaceRestart":
        yield _gated(strategy, "InPlaceRestart", "Recreate")
        yield from _restarts_in_place(job_set, strategy)


def _gated(value: Node, gate: str, instead: str) -> Finding:
    message = f"{describe(value)} needs JobSet's feature gate `{gate}`, which is off by default"
    return JOBSET_GATE.warning(value, message, help=f"use `{instead}`; or, if the gate is on, `allow` this code")


def _restarts_in_place(job_set: Manifest, strategy: Node) -> Iterator[Finding]:
    for pod in job_set.pods:
        spec = job_spec(pod)
        size = count_of(spec["parallelism"], 1)
        needed = {
            "backoffLimit": LARGEST_COUNT,
            "podReplacementPolicy": "Failed",
            "parallelism": size,
            "completions": size,
        }
        for key, value in needed.items():
            if spec[key].value != value:
                message = f"`InPlaceRestart` needs `{key}: {value}` in the Job of `{pod.role}`"
                yield CONFLICTING_FIELDS.error(spec.fields.get(key, strategy), message, help="set that")


@check(kinds=["JobSet"])
def coordinator_exists(job_set: Manifest) -> Iterator[Finding]:
    coordinator = job_set.spec["coordinator"]
    name = coordinator["replicatedJob"]
    yield from _unknown([name], job_set)
    if (pod := next((pod for pod in job_set.pods if name.text and pod.role == name.text), None)) is None:
        return
    spec = job_spec(pod)
    if not is_indexed(spec) or "completions" not in spec:
        message = "the coordinator's Job must be indexed, and have `completions`"
        yield JOBSET_ROLE.error(
            name, message, help=f"give the Job of `{pod.role}` `parallelism: 1` and `completions: 1`"
        )
        return
    address = f"-{pod.role}"
    for key, count in (("jobIndex", pod.holder["replicas"]), ("podIndex", spec["completions"])):
        index, size = coordinator[key].integer or 0, count_of(count, 1)
        address += f"-{index}"
        if not 0 <= index < size:
            message = f"`{key}` is {index}, but `{pod.role}` has {size}, counted from 0"
            yield JOBSET_ROLE.error(coordinator[key] or name, message, help="lower it", also=[("the count is", count)])
    own = _name_length(job_set)
    if (length := own + len(address) + 1 + (len(job_set.spec["network"]["subdomain"].text) or own)) > 63:
        message = f"the coordinator's address, `NAME{address}.SUBDOMAIN`, has {length} characters, and a label holds 63"
        yield JOBSET_ROLE.error(name, message, help="set a short `spec.network.subdomain`, or shorten the name")


@check(kinds=["JobSet"])
def claims_are_mounted(job_set: Manifest) -> Iterator[Finding]:
    claims = [claim["metadata"] for claim in claim_templates(job_set)]
    if not claims:
        return
    yield from unique(claims, "name", "claim templates")
    containers = (container for pod in job_set.pods for container in containers_of(pod.spec))
    mounted = {mount["name"].text for container in containers for mount in container["volumeMounts"]}
    for claim in claim_templates(job_set):
        yield from required(claim, "metadata") or required(claim["metadata"], "name")
        if namespace := claim["metadata"]["namespace"]:
            yield JOBSET_CLAIM.error(namespace, "a claim takes the JobSet's own namespace", help="remove it")
        if not (name := claim["metadata"]["name"]).text:
            continue
        yield from SUBDOMAIN(name, "name")
        if len(name.text) + 1 + _name_length(job_set) > 63:
            message = "the claim is named after this and the JobSet, which together pass 63 characters"
            yield JOBSET_CLAIM.error(name, message, help="shorten one")
        if name.text not in mounted:
            help = f"add `{{name: {name.text}, mountPath: PATH}}` to a container's `volumeMounts`"
            yield JOBSET_CLAIM.error(name, f"no container mounts the claim {describe(name)}", help=help)
        for volume in filter(None, (pod.spec["volumes"].named(name.text) for pod in job_set.pods)):
            message = f"the controller adds the volume {describe(name)} itself"
            yield JOBSET_CLAIM.error(volume["name"], message, help="remove this volume", also=[("its claim is", name)])
