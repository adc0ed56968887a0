"""The pods of a VolcanoJob: how many, which must start together, and what its controller adds to them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kubeply.checks.common import whole_number
from kubeply.checks.injection import PodInjection
from kubeply.core.nodes import ABSENT, Map, Node, node_of, with_field
from kubeply.core.quantity import parse_quantity
from kubeply.kube.counting import PodSet, count_of
from kubeply.kube.dependents import HEADLESS_SERVICE, Dependent, appended, mounted, suffixed, with_spec
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators

# With its group: these checks are also loaded for Kubernetes' own Jobs, which Volcano may queue.
JOBS = ["batch.volcano.sh/Job"]
_WITH_SERVICE = ("svc", "tensorflow", "mpi", "pytorch", "ray")
_PORTS = {"mpi": ("mpijob-port", 22), "pytorch": ("pytorchjob-port", 23456)}
_ENDINGS = ("CompleteJob", "TerminateJob", "AbortJob")


def replicas_of(task: Node) -> int:
    return count_of(task["replicas"], 0)


def task_names(job: Manifest) -> list[str]:
    return [task["name"].text or f"default{index}" for index, task in enumerate(job.spec["tasks"])]


def events_of(policy: Node) -> list[Node]:
    return [event for event in (policy["event"], *policy["events"]) if event.text]


def service_plugin(job: Manifest) -> str:
    """`svc`, or a plugin that brings it."""
    return next((name for name in _WITH_SERVICE if name in job.spec["plugins"].fields), "")


def plugin_option(arguments: Node, name: str) -> tuple[Node, str]:
    """The last argument that gives a plugin this option, and its value. Go reads `-a=b`, `--a=b` and `--a b` alike."""
    found = ABSENT, ""
    for index, word in enumerate(arguments):
        if match := re.fullmatch(f"--?{name}(?:=(.*))?", word.text):
            following = "".join(each.text for each in arguments.items[index + 1 : index + 2])
            found = word, following if match[1] is None else match[1]
    return found


def ends_with(job: Manifest, task: Node) -> bool:
    """Whether a policy ends the whole job once this task has completed."""
    policies = (each for each in (*task["policies"], *job.spec["policies"]) if each["action"].text in _ENDINGS)
    return any(event.text in ("TaskCompleted", "*") for policy in policies for event in events_of(policy))


def pod_sets(job: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    for pod, gang in zip(job.pods, _gangs(job), strict=True):
        size = replicas_of(pod.holder)
        yield PodSet(_as_made(job, pod), size, size, gang=gang)


def _least_of(task: Node) -> int:
    partitions = task["partitionPolicy"]
    whole = count_of(partitions["minPartitions"], 0) * count_of(partitions["partitionSize"], 0)
    return min(count_of(task["minAvailable"], whole or replicas_of(task)), replicas_of(task))


def _gangs(job: Manifest) -> list[int]:
    """Where the job's `minAvailable` leaves a choice of pods, the smallest are taken: any of them would do."""
    gangs = [_least_of(pod.holder) for pod in job.pods]
    wanted = count_of(job.spec["minAvailable"], 0) or sum(gangs)
    if wanted < sum(gangs):  # the scheduler then heeds no task's own minimum
        gangs = [0] * len(gangs)
    wanted -= sum(gangs)
    for index, pod in sorted(enumerate(job.pods), key=lambda entry: _weight(entry[1])):
        more = min(wanted, replicas_of(pod.holder) - gangs[index])
        gangs[index] += more
        wanted -= more
    return gangs


def _weight(pod: Pod) -> list[object]:
    resources = pod.main["resources"]
    amounts = (resources["requests"][key] or resources["limits"][key] for key in ("cpu", "memory"))
    devices = sum(parse_quantity(amount.text) or 0 for amount in accelerators(resources).values())
    return [devices, *(parse_quantity(amount.text) or 0 for amount in amounts)]


def _as_made(job: Manifest, pod: Pod) -> Pod:
    spec = pod.spec
    for key in ("schedulerName", "priorityClassName"):
        if job.spec[key] and not spec[key]:
            spec = with_field(spec, [key], job.spec[key])
    return with_spec(pod, spec)


def _made_pods(job: Manifest) -> Iterator[Pod]:
    if not job.spec["plugins"] and not job.spec["volumes"]:
        return
    mounts = list(_mounts(job))
    for pod in job.pods:
        for volume, path in mounts:
            pod = mounted(pod, volume, path, pod.spec["containers"].items)
        for plugin in _PORTS.keys() & job.spec["plugins"].fields.keys():
            pod = _with_port(job, pod, plugin)
        yield pod


def _mounts(job: Manifest) -> Iterator[tuple[Node, Node | str]]:
    """The volumes that every container gets, each named after the job, and their paths."""
    plugins, name = job.spec["plugins"], job.name or node_of("job")
    if service_plugin(job):
        yield suffixed(name, "-svc"), "/etc/volcano"
    if not plugins.fields.keys().isdisjoint(("ssh", "mpi")):
        word, path = plugin_option(plugins["ssh"], "ssh-key-file-path")
        yield suffixed(name, "-ssh"), node_of(path, word.origin) if path else "/root/.ssh"
    for index, volume in enumerate(job.spec["volumes"]):
        if volume["mountPath"]:
            yield suffixed(name, f"-{index:x>12}"), volume["mountPath"]  # twelve random letters


def _with_port(job: Manifest, pod: Pod, plugin: str) -> Pod:
    """Every container that lacks the plugin's port gets it, sidecars too."""
    arguments, (name, number) = job.spec["plugins"][plugin], _PORTS[plugin]
    if (plugin_option(arguments, "master")[1] or "master") not in task_names(job):
        return pod
    word, stated = plugin_option(arguments, "port")
    number = whole_number(stated) or number
    port = [node_of({"name": name, "containerPort": number}, (word if word.is_set else arguments).origin)]
    lacking = (each for each in pod.spec["containers"] if not each["ports"].named(str(number), "containerPort"))
    return with_spec(pod, pod.spec, {each: appended(each, ports=port) for each in lacking})


def _dependents(job: Manifest) -> Iterator[Dependent]:
    if service_plugin(job):
        yield HEADLESS_SERVICE
        yield Dependent("ConfigMap", ABSENT)
    if not job.spec["plugins"].fields.keys().isdisjoint(("ssh", "mpi")):
        yield Dependent("Secret", ABSENT)
    for volume in job.spec["volumes"]:
        if type(claim := volume["volumeClaim"]) is Map and not volume["volumeClaimName"]:
            yield Dependent("PersistentVolumeClaim", ABSENT, claim)


def _is_distributed(job: Manifest) -> bool:
    return sum(replicas_of(pod.holder) for pod in job.pods if accelerators(pod.main["resources"])) > 1


def _decides_success(job: Manifest, pod: Pod) -> bool:
    enders = [other for other in job.pods if ends_with(job, other.holder)]
    return enders == [pod] or not (enders or job.spec["minSuccess"])


HABITS = PodInjection(
    is_distributed=_is_distributed,
    decides_success=_decides_success,
    resolves_peers=lambda job, pod: bool(service_plugin(job) and pod.spec["dnsPolicy"]),
    made_pods=_made_pods,
    dependents=_dependents,
)
