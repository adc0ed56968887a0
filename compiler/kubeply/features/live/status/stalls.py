"""Why a live pod does not run, and why a workload has none."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from kubeply.core.nodes import ABSENT, Node
from kubeply.features.live.status.blaming import amount_of, spoken_of
from kubeply.features.live.status.model import NOT_RUNNING, Fault
from kubeply.features.live.status.owners import Owned, live_pods_of, time_of
from kubeply.features.live.steering import is_queued
from kubeply.kube.counting import pod_sets
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest

_PULLING = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError")
_STARTING = ("", "ContainerCreating", "PodInitializing", "CrashLoopBackOff")
_UNSTARTABLE = ("StartError", "ContainerCannotRun")
_MOUNTING = ("FailedMount", "FailedAttachVolume", "FailedMapVolume")
_QUEUE_KINDS = ("Workload", "PodGroup")
# Conditions that are False while all is well.
_ALARMS = "Suspend|Fail|Degraded|Restart|Evicted|Stopped|Progress|Complete|Succeeded|Finished|Error|Stalled|Paused"
_HOLDS = {("QuotaReserved", "False"), ("Admitted", "False"), ("Evicted", "True"), ("Unschedulable", "True")}


def _words(holder: Node) -> str:
    """A condition's, an event's or a container state's."""
    return ": ".join(filter(None, dict.fromkeys((holder["reason"].text, holder["message"].text))))


def _spoken(what: str, said: str, pods: Sequence[Pod | None], fallback: Node = ABSENT, help: str = "") -> Fault:
    # Where the words name a role or its pod, they are about that one.
    named = [pod for pod in pods if pod and pod.role and re.search(rf"\b{re.escape(pod.group or pod.role)}\b", said)]
    nodes = [*(node for pod in named or pods for node in spoken_of(said, pod)), *filter(None, [fallback])]
    at, *others = dict.fromkeys(nodes or [ABSENT])
    return Fault(
        NOT_RUNNING, what, at, said, help, tuple(("the cause may also be the value", each) for each in others[:3])
    )


def pod_faults(live: Node, pod: Pod | None, written: Callable[[str], Node], events: Sequence[Node]) -> list[Fault]:
    """`written` gives the container that was written for a live one's name."""
    status, phase = live["status"], live["status"]["phase"].text
    if phase == "Succeeded":
        return []
    if phase == "Failed" and status["reason"]:
        what = "were evicted" if status["reason"].text == "Evicted" else "were stopped by their node"
        deadline = pod.spec["activeDeadlineSeconds"] if pod and "Deadline" in status["reason"].text else ABSENT
        return [_spoken(what, _words(status), [pod], deadline)]
    states = [*status["initContainerStatuses"], *status["containerStatuses"]]
    faults = [fault for each in states if (fault := _of_container(each, pod, written(each["name"].text), events))]
    if faults:
        return faults
    if phase in ("Pending", ""):
        return [_of_pending(live, pod, events)]
    if phase in ("Failed", "Unknown"):
        return [
            Fault(
                NOT_RUNNING,
                "have failed" if phase == "Failed" else "are on a node that cannot be reached",
                ABSENT,
                _words(status),
            )
        ]
    return []


def _of_container(state: Node, pod: Pod | None, container: Node, events: Sequence[Node]) -> Fault | None:
    name, waiting, ended = state["name"].text, state["state"]["waiting"], state["state"]["terminated"]
    reason = waiting["reason"].text
    own = [
        each for each in events if re.search(rf"^$|\{{{re.escape(name)}\}}", each["involvedObject"]["fieldPath"].text)
    ]
    if reason in _PULLING or reason == "RegistryUnavailable":
        # While it backs off, only an event still says why.
        cause = next((each for each in own if each["message"].text.startswith("Failed to pull image")), ABSENT)
        said = f"{reason}: {cause['message'].text}" if cause and reason == "ImagePullBackOff" else _words(waiting)
        secrets = pod.spec["imagePullSecrets"] if pod and re.search("(?i)auth|denied|40[13]", said) else ABSENT
        also = (("its credentials are named", secrets),) if secrets else ()
        return Fault(NOT_RUNNING, "cannot pull the image", container["image"], said, also=also)
    if reason not in _STARTING:
        what = "cannot find a key" if "find key" in waiting["message"].text else "cannot start"
        return _spoken(what, _words(waiting), [pod])
    if ended and not ended["exitCode"] and ended["reason"].text != "OOMKilled":
        return None
    death = ended or state["lastState"]["terminated"]
    how = f"{death['reason'].text or 'Error'}, with exit code {death['exitCode'].text or 0}, in the container {name}"
    how += f" at {death['finishedAt'].text}" if death["finishedAt"] else ""
    how += f"; restarts: {state['restartCount'].text}" if state["restartCount"] else ""
    if death["reason"].text == "OOMKilled":
        limit = amount_of(container, "memory", "limits")
        is_limit = limit.is_set and limit is container["resources"]["limits"]["memory"]
        help = (
            "raise this limit, or make it use less"
            if is_limit
            else "no memory limit is written: a LimitRange gave one, or the node ran out"
        )
        return Fault(NOT_RUNNING, "were killed for memory", limit or container["resources"], how, help)
    for probe in ("liveness", "startup"):
        failed = next((each for each in own if each["message"].text.startswith(f"{probe.title()} probe")), ABSENT)
        killed = next(
            (each for each in own if f"Container {name} failed {probe} probe" in each["message"].text), ABSENT
        )
        # One failure of a probe kills nothing, and its signal is what ends a container.
        if killed or (failed and death["exitCode"].integer in (0, 137, 143) and container[f"{probe}Probe"]):
            help = "give it longer, or find why it does not answer"
            return Fault(
                NOT_RUNNING,
                f"were killed by the {probe} probe",
                container[f"{probe}Probe"],
                _words(failed or killed),
                help,
            )
    program = container["command"] or container["args"] or container["image"]
    if death["reason"].text in _UNSTARTABLE and not state["state"]["running"]:
        return Fault(NOT_RUNNING, "cannot start", program, _words(death))
    # Any other message of an ended container may be the end of its log.
    if ended or reason == "CrashLoopBackOff":
        said = how if ended else f"CrashLoopBackOff: {how}" if death else reason
        return Fault(
            NOT_RUNNING, "have failed" if ended else "keep exiting", program, said, "`kubectl logs` may say why"
        )
    unready = next((each for each in own if each["message"].text.startswith("Readiness probe")), ABSENT)
    if unready and state["state"]["running"].is_set and not state["ready"]:
        return Fault(NOT_RUNNING, "fail the readiness probe", container["readinessProbe"], _words(unready))
    return None


def _of_pending(live: Node, pod: Pod | None, events: Sequence[Node]) -> Fault:
    warnings = [each for each in events if each["type"].text != "Normal"]
    if not live["spec"]["nodeName"]:
        condition = live["status"]["conditions"].named("PodScheduled", "type")
        if condition["reason"].text == "SchedulingGated":
            return _spoken("are Pending behind a scheduling gate", _words(condition), [pod])
        if said := _words(condition) or next(map(_words, warnings), ""):
            return _spoken("are Pending, with no node to run on", said, [pod])
        scheduler = pod.spec["schedulerName"] if pod else ABSENT
        return Fault(NOT_RUNNING, "are Pending, and no scheduler has answered", scheduler, help="check that it runs")
    # Of a mount that never ends, the event that names its cause comes before those that only time out.
    mounts = sorted(
        (each for each in warnings if each["reason"].text in _MOUNTING), key=lambda each: "timed out" in _words(each)
    )
    if mounts:
        return _spoken("cannot mount a volume", _words(mounts[0]), [pod])
    if said := next((_words(each) for each in warnings if each["reason"].text != "FailedScheduling"), ""):
        return _spoken("cannot start", said, [pod])
    node = pod.spec["nodeName"] if pod else ABSENT
    return Fault(
        NOT_RUNNING, "are Pending on a node, and have not started yet", node, help="wait, or check that node's kubelet"
    )


def creation_faults(tree: Sequence[Node], owned: Owned, pods: Sequence[Pod], is_short: bool) -> Iterator[Fault]:
    """A condition is always current, but an event outlives its cause."""
    for live in tree:
        if live["kind"].text == "Pod" or live["spec"]["replicas"].integer == 0:
            continue
        condition = live["status"]["conditions"].named("ReplicaFailure", "type")
        said = _words(condition) if condition["status"].text == "True" else ""
        events = [each for each in owned.events(live) if "Create" in each["reason"].text] if is_short else []
        failed = next((each for each in events if each["reason"].text.startswith("Failed")), ABSENT)
        if not said and failed and time_of(failed) == time_of(events[0]):
            said = _words(failed)
        if said:
            yield _spoken("cannot create its pods", said, pods)


def queue_faults(manifest: Manifest, tree: Sequence[Node], pods: Sequence[Pod]) -> Iterator[Fault]:
    labels = manifest.metadata["labels"].fields
    queue = next((value for key, value in labels.items() if key.endswith("/queue-name")), manifest.spec["queue"])
    for live in (each for each in tree if each["kind"].text in _QUEUE_KINDS):
        status = live["status"]
        if status["phase"].text in ("Running", "Completed") or status["conditions"].named("Finished", "type"):
            continue
        holds = [each for each in status["conditions"] if (each["type"].text, each["status"].text) in _HOLDS]
        holds += (each for each in status["admissionChecks"] if each["state"].text != "Ready")
        if said := next(filter(None, map(_words, holds)), ""):
            fault = _spoken("is waiting in its queue", said, pods)
            also = (("the queue is named", queue),) if fault.at and queue else ()
            yield fault._replace(at=fault.at or queue, also=(*also, *fault.also))


def operator_faults(
    manifest: Manifest, tree: Sequence[Node], owned: Owned, pods: Sequence[Pod], is_short: bool
) -> Iterator[Fault]:
    """What the workload's controller says, the gravest first. It often only echoes a pod's fault."""
    live, spec = tree[0], manifest.spec
    is_stopped = bool(sets := pod_sets(manifest)) and all(each.is_suspended for each in sets)
    for each in (each for each in tree if each["kind"].text != "Pod" and (each is live or is_short)):
        status, group = each["status"], each["apiVersion"].text.rpartition("/")[0]
        conditions = [
            one for one in status["conditions"] if one["type"].text == "Failed" and one["status"].text == "True"
        ]
        said = next(map(_words, conditions), "") or live_pods_of(group, manifest.target.catalogue).complaint(status)
        said = said or (_words(status) or "Failed" if status["phase"].text in ("Failed", "Error") else "")
        if said:
            keys = {"DeadlineExceeded": "activeDeadlineSeconds", "BackoffLimitExceeded": "backoffLimit"}
            limit = next((spec[key] or spec["runPolicy"][key] for word, key in keys.items() if word in said), ABSENT)
            yield _of_object(
                "has failed, or is blocked" if not conditions else "has failed", said, manifest, pods, limit
            )
    for condition in live["status"]["conditions"] if not is_stopped else ():
        is_grave = condition["reason"].text == "ProgressDeadlineExceeded" or condition["type"].text == "Ready"
        is_telling = is_short and "." in manifest.kind.group and bool(condition["message"])
        is_telling = is_telling and not re.search(_ALARMS, condition["type"].text)
        if (
            condition["status"].text == "False"
            and _words(condition)
            and (is_grave or is_telling)
            and live["kind"].text != "Pod"
        ):
            yield _of_object("is not ready", _words(condition), manifest, pods)
    if is_short and "." in manifest.kind.group:
        warnings = (event for each in tree if each["kind"].text != "Pod" for event in owned.events(each))
        if said := next((_words(each) for each in warnings if each["type"].text == "Warning"), ""):
            yield _of_object("is short of pods", said, manifest, pods)
    if is_suspended(live) and (is_queued(live) or not is_suspended(manifest.node)):
        said = _words(live["status"]["conditions"].named("Suspended", "type"))
        what = (
            "is suspended until its queue admits it"
            if is_queued(live)
            else "is suspended, though its manifest does not say so"
        )
        labels = manifest.metadata["labels"].fields
        yield Fault(
            NOT_RUNNING, what, next((labels[key] for key in labels if key.endswith("/queue-name")), ABSENT), said
        )


def _of_object(what: str, said: str, manifest: Manifest, pods: Sequence[Pod], fallback: Node = ABSENT) -> Fault:
    """An operator may name one of the workload's own fields, or quote its value."""
    words = set(re.findall(r"[\w.:/-]*\w", said))
    spec = manifest.spec.fields
    quoted = (
        each
        for key, each in spec.items()
        if key != key.lower() and key.lower() in {word.lower().rpartition(".")[2] for word in words}
    )
    return _spoken(what, said, pods, fallback or next(quoted, ABSENT))


def is_suspended(workload: Node) -> bool:
    return bool(workload["spec"]["suspend"] or workload["spec"]["runPolicy"]["suspend"])


def has_succeeded(live: Node, manifest: Manifest) -> bool:
    status = live["status"]
    ends = (status["conditions"].named(name, "type") for name in ("Complete", "Completed", "Succeeded"))
    if any(each["status"].text == "True" for each in ends) or status["phase"].text in ("Succeeded", "Completed"):
        return True
    return live_pods_of(live["apiVersion"].text.rpartition("/")[0], manifest.target.catalogue).has_succeeded(status)
