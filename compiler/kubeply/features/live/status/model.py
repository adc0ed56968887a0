"""What `status` gives back, which is plain data, and a fault on its way there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from kubeply.core.diagnostics import Code, Diagnostic
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.objects import ObjectId

NOT_APPLIED = Code(
    "not-applied",
    trigger="In `status`, an object of a chosen task is not on the cluster.",
    effect="It does not run, and what needs it cannot.",
    fix="Sync or apply it, or name the right context with `--context`.",
    allowable=False,
)
POD_DIFFERS = Code(
    "pod-differs",
    trigger="In `status`, a live pod lacks a value that was written for its role, or has another.",
    effect="What runs is not what was written.",
    fix="Sync it. If the object has the value, find the operator or webhook that changes it.",
)
NOT_RUNNING = Code(
    "not-running",
    trigger="In `status`, a pod is Pending, cannot start, was killed or could not be created, "
    "or a queue or a scheduling gate holds a workload back.",
    effect="The workload is down, or short of pods.",
    fix="Change the value that is named, or what the cluster's own message points to.",
    allowable=False,
)
NO_PODS = Code(
    "no-pods",
    trigger="In `status`, a workload that should have pods has none, and the cluster gives no reason.",
    effect="Nothing of it runs.",
    fix="Wait, if it was only just applied. Otherwise check that its controller runs, and watches this namespace.",
)


class Fault(NamedTuple):
    """`what` follows its subject, and agrees with a plural one: `were killed for memory`."""

    code: Code
    what: str
    at: Node
    said: str = ""  # the cluster's own words
    help: str = ""
    also: tuple[tuple[str, Node], ...] = ()
    note: str = ""
    pod: str = ""  # the live pod's name, unless it is about the whole object
    role: str = ""
    found: Node = ABSENT  # what the pod has in the place of `at`


class Workload(NamedTuple):
    task: str
    object: ObjectId
    state: str  # `running`, `finished`, `idle`, `faulty`, `absent`, or `unknown` where it has no pods and no reason
    pods: dict[str, int]  # how many are in each phase


@dataclass(frozen=True)
class Status:
    context: str
    cluster: str
    workloads: tuple[Workload, ...]
    objects: int  # how many were looked for, workloads among them
    diagnostics: tuple[Diagnostic, ...]  # the faults

    @property
    def is_well(self) -> bool:
        return not any(each.severity == "error" for each in self.diagnostics)

    @property
    def data(self) -> dict[str, Any]:
        """The whole status as JSON data."""
        keys = "severity", "code", "message", "file", "line", "column", "field", "help"
        return {
            "context": self.context,
            "cluster": self.cluster,
            "well": self.is_well,
            "workloads": [
                {"task": each.task, **each.object._asdict(), "state": each.state, "pods": each.pods}
                for each in self.workloads
            ],
            "diagnostics": [
                {key: getattr(each, key) for key in keys} | {"notes": list(each.notes), "affects": list(each.affects)}
                for each in self.diagnostics
            ],
        }
