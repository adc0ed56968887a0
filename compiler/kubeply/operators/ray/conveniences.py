"""What a typed Ray workload gets without asking."""

from __future__ import annotations

import re

from kubeply.checks.common import whole_number
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.fields import follow
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Seq, node_of
from kubeply.kube.resources import accelerators
from kubeply.language.finish.conveniences import NEVER, defaulted
from kubeply.language.merge.drafts import CONVENIENCE, Draft
from kubeply.language.merge.pods import DraftPod
from kubeply.operators.ray.pods import SUBMITTER_SIZE

RAY_HEAD_ACCELERATOR = Code(
    "ray-head-accelerator",
    trigger="A Ray head that has workers gets an accelerator from anything but its own role.",
    effect="The head holds a GPU for as long as the cluster lives, and it is usually idle.",
    fix="Move the accelerator under `roles.worker`, or under `roles.head` too if the head is meant to have one.",
    versions="KubeRay, all",
)

_KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
_TRUE = node_of(True, CONVENIENCE)
_EMPTY = node_of({}, CONVENIENCE)
_SUBMITTER_SIZE = node_of(SUBMITTER_SIZE, CONVENIENCE)
# Each of Ray's ports: its name, its number, and the start parameter that moves it.
_RAY_PORTS = (
    ("gcs-server", 6379, "port"),
    ("dashboard", 8265, "dashboard-port"),
    ("client", 10001, "ray-client-server-port"),
    ("serve", 8000, ""),
)
_DECIDES_SHUTDOWN = ("shutdownAfterJobFinishes", "clusterSelector", "deletionPolicy", "deletionStrategy")


def add_conveniences(draft: Draft, findings: list[Finding]) -> None:
    _warn_of_head(draft, findings)
    _add_defaults(draft)


def _add_defaults(draft: Draft) -> None:
    head = next((pod for pod in draft.pods if pod.site.role.name == "head"), None)
    for pod in draft.pods:
        role = pod.site.role
        # A pod that layers add to plain manifests is as much kubeply's making as a typed one.
        if not draft.has_conveniences and (draft.is_typed or follow(draft.identity, pod.site.holder).is_set):
            continue
        if role.name == "submitter":
            _submitter(pod, head)
        else:
            pod.holder = defaulted(pod.holder, ("rayStartParams",), _EMPTY)
    if not draft.has_conveniences:
        return
    if draft.node["metadata"]["labels"][_KUEUE_QUEUE]:
        _state_replicas(draft)
    if head and head.main["ports"].items:
        head.set_on_main("ports", _with_ray_ports(head.main["ports"], head.holder["rayStartParams"]))
    if draft.kind.name == "RayJob" and draft.node["spec"].fields.keys().isdisjoint(_DECIDES_SHUTDOWN):
        draft.node = defaulted(draft.node, ("spec", "shutdownAfterJobFinishes"), _TRUE)


def _state_replicas(draft: Draft) -> None:
    """Kueue reserves quota for `replicas`, which is 0 by default, and KubeRay then runs `minReplicas` all the same."""
    for pod in draft.pods:
        if whole_number((fewest := pod.holder["minReplicas"]).text):
            pod.holder = defaulted(pod.holder, ("replicas",), fewest)


def _submitter(pod: DraftPod, head: DraftPod | None) -> None:
    pod.rest = defaulted(pod.rest, ("spec", "restartPolicy"), NEVER)
    if head and "image" not in pod.main:
        pod.set_on_main("image", head.main["image"])
    if not any("resources" in edit.node.fields for edit in pod.main_edits):
        pod.set_on_main("resources", _SUBMITTER_SIZE)


@memoize
def _with_ray_ports(ports: Node, parameters: Node) -> Node:
    """KubeRay's head Service has only the declared ports, once there are any."""
    taken = {port[key].text for port in ports.items for key in ("name", "containerPort")}
    items = list(ports.items)
    for name, usual, parameter in _RAY_PORTS:
        number = parameters[parameter].text if re.fullmatch("[1-9][0-9]{0,4}", parameters[parameter].text) else usual
        if name not in taken and str(number) not in taken:
            items.append(node_of({"name": name, "containerPort": int(number)}, CONVENIENCE))
    return Seq(items, ports.origin)


def _warn_of_head(draft: Draft, findings: list[Finding]) -> None:
    roles = [pod.site.role.name for pod in draft.pods]
    if "head" not in roles or "worker" not in roles:
        return
    head = draft.pods[roles.index("head")]
    for name, amount in accelerators(head.main["resources"]).items():
        own = (edit.node["resources"] for edit in head.main_edits if edit.is_specific)
        if not any(name in accelerators(resources) for resources in own):
            help = "move it under `roles.worker.container`; if the head needs one too, ask under `roles.head`"
            findings.append(
                RAY_HEAD_ACCELERATOR.warning(amount, f"the Ray head also gets this `{name}`", help=help, role="head")
            )
