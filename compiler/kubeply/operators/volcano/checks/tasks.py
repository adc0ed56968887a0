"""A VolcanoJob's tasks: their counts, names and order, and whether they can finish."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from kubeply.checks.common import name_faults
from kubeply.checks.kubernetes.pods import RESTART_POLICY
from kubeply.checks.registry import check
from kubeply.checks.requirements import CONFLICTING_FIELDS, clash, required, unique
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean
from kubeply.core.nodes import Map, Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.counting import count_of
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.volcano.pods import JOBS, ends_with, replicas_of, service_plugin, task_names

VOLCANO_COUNT = Code(
    "volcano-count",
    trigger="`minAvailable`, `minSuccess` or a partition does not fit `replicas`; "
    "or (a warning) a task has no `replicas`.",
    effect="The webhook would refuse the job. A task with no `replicas` is accepted, and has no pods.",
    fix="Give each task `replicas`, and keep `minAvailable` within them.",
    versions="Volcano, all",
)
VOLCANO_ORDER = Code(
    "volcano-order",
    trigger="A task's `dependsOn` names no task, or tasks depend on each other in a cycle.",
    effect="The webhook would refuse the job.",
    fix="Correct the name, or break the cycle.",
    versions="Volcano, all",
)
VOLCANO_IGNORED = Code(
    "volcano-ignored",
    trigger="A pod names another scheduler than its VolcanoJob does, or `maxRetry` is 0.",
    effect="That pod is scheduled apart from the gang. The webhook reads 0 as unset, and retries three times.",
    fix="Remove the pod's `schedulerName`. For the fewest retries, write `maxRetry: 1`.",
    versions="Volcano, all",
)


@check(kinds=JOBS)
def counts_agree(job: Manifest) -> Iterator[Finding]:
    tasks = job.spec["tasks"]
    yield from required(job.node, "spec") if not job.spec.is_set else required(job.spec, "tasks")
    for task, name in zip(tasks, task_names(job), strict=True):
        if type(task) is Map and "replicas" not in task:
            message = f"the task `{name}` has no `replicas`, so it has no pods"
            yield VOLCANO_COUNT.warning(task, message, help="add `replicas: 1`", lacks=["replicas"])
        yield from _at_most(task["minAvailable"], replicas_of(task), f"the task `{name}`")
        yield from _partitions(task)
    total = sum(map(replicas_of, tasks))
    yield from _at_most(job.spec["minAvailable"], total, "the job")
    if total and count_of(job.spec["minSuccess"], 0) > total:
        message = f"`minSuccess` is above the job's {total} pods, so it can only fail"
        yield VOLCANO_COUNT.error(job.spec["minSuccess"], message, help=f"lower it to {total} or less")
    for holder in (job.spec, *(task["partitionPolicy"] for task in tasks)):
        if "highestTierAllowed" in (topology := holder["networkTopology"]) and topology["highestTierName"]:
            yield clash(topology, "highestTierName", "highestTierAllowed")
    if (retries := job.spec["maxRetry"]).integer == 0:
        yield VOLCANO_IGNORED.warning(retries, "the webhook turns `maxRetry: 0` into 3", help="write `maxRetry: 1`")


def _at_most(least: Node, pods: int, what: str) -> Iterator[Finding]:
    if count_of(least, 0) > pods:
        message = f"`minAvailable` is {least.integer}, but {what} has {pods} {'pod' if pods == 1 else 'pods'}"
        yield VOLCANO_COUNT.error(least, message, help="lower it, or raise `replicas`")


def _partitions(task: Node) -> Iterator[Finding]:
    policy = task["partitionPolicy"]
    size = count_of(policy["partitionSize"], 0)
    for key, parts in (("replicas", "totalPartitions"), ("minAvailable", "minPartitions")):
        if (whole := size * count_of(policy[parts], 0)) and task[key].integer not in (None, whole):
            message = f"`{key}` must be `{parts}` times `partitionSize`, which is {whole}"
            yield VOLCANO_COUNT.error(task[key], message, help="make them agree", also=[("the policy is", policy)])


@check(kinds=JOBS)
def names_fit(job: Manifest) -> Iterator[Finding]:
    """The webhook tests each pod's name with its task's place in the list. Its own index counts only in a host name."""
    tasks, names, has_service = job.spec["tasks"], task_names(job), bool(service_plugin(job))
    yield from unique([task for task in tasks if task["name"]], "name", "tasks")
    suffixes = []
    for index, task in enumerate(tasks):
        is_host = has_service and not task.at("template", "spec", "hostname")
        suffixes.append(f"-{names[index]}-{max(replicas_of(task) - 1, index) if is_host else index}")
    longest = max(suffixes, key=len, default="")
    why = f"the longest pod name is `NAME{longest}`, and the limit is 63"
    yield from name_faults(job, 63 - len(longest), why, any_form=not has_service)


@check(kinds=JOBS)
def tasks_can_start(job: Manifest) -> Iterator[Finding]:
    waits = {name: task["dependsOn"]["name"] for name, task in zip(task_names(job), job.spec["tasks"], strict=True)}
    for name in (name for names in waits.values() for name in names if name.text not in waits):
        help = did_you_mean(name.text, waits, or_list="use one of")
        yield VOLCANO_ORDER.error(name, f"this job has no task {describe(name)}", help=help)
    try:
        TopologicalSorter({task: [name.text for name in names] for task, names in waits.items()}).prepare()
    except CycleError as error:
        ring = error.args[1][::-1]
        message = f"these tasks wait for each other: {' → '.join(ring)}"
        yield VOLCANO_ORDER.error(waits[ring[0]], message, help="remove one `dependsOn`")


@check(kinds=JOBS)
def pods_can_run(job: Manifest) -> Iterator[Finding]:
    scheduler = job.spec["schedulerName"].text or "volcano"
    for pod in job.pods:
        if (own := pod.spec["schedulerName"]).text not in ("", scheduler):
            message = f"this pod goes to {describe(own)} and its job to `{scheduler}`, so it is outside the gang"
            yield VOLCANO_IGNORED.warning(own, message, help="remove it, or set `spec.schedulerName`", role=pod.role)
        if (policy := pod.holder["topologyPolicy"]).text not in ("", "none"):
            yield from _whole_cpus(pod, policy)


def _whole_cpus(pod: Pod, policy: Node) -> Iterator[Finding]:
    for container in containers_of(pod.spec):
        cpu = (container["resources"]["requests"] or container["resources"]["limits"])["cpu"]
        if not (amount := parse_quantity(cpu.text)) or amount % 1:
            message = f"with a `topologyPolicy`, {describe(container['name'])} must ask for a whole number of CPUs"
            yield CONFLICTING_FIELDS.error(cpu or policy, message, help="set its `resources.requests.cpu` to 1 or more")


@check(kinds=JOBS)
def job_can_complete(job: Manifest) -> Iterator[Finding]:
    """A pod that says `Always` is taken to mean it."""
    ending = [pod for pod in job.pods if pod.spec["restartPolicy"].text in ("Never", "OnFailure")]
    if any(ends_with(job, pod.holder) or job.spec["minSuccess"] for pod in ending):
        return
    for pod in job.pods:
        if type(pod.spec) is Map and replicas_of(pod.holder) and not pod.spec["restartPolicy"]:
            message = "with no `restartPolicy` this pod restarts when it ends, so the job never completes"
            help = "set `restartPolicy: Never` or `OnFailure`; or `Always`, if it is meant to keep running"
            yield RESTART_POLICY.warning(pod.spec, message, help=help, role=pod.role, lacks=["restartPolicy"])
