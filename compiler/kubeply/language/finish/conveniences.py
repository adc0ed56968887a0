"""What a typed workload gets without asking, by its kind. Plain manifests, and `conveniences: false`, get none."""

from __future__ import annotations

import re
from collections.abc import Callable

from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.fields import follow
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, shared, with_field
from kubeply.core.quantity import parse_quantity
from kubeply.language.merge.objects import CONVENIENCE, Draft
from kubeply.language.merge.pods import DraftPod

RAY_HEAD_ACCELERATOR = Code(
    "ray-head-accelerator",
    trigger="A Ray head that has workers gets an accelerator from anything but its own role.",
    effect="The head holds a GPU for as long as the cluster lives, and it is usually idle.",
    fix="Move the accelerator under `roles.worker`, or under `roles.head` too if the head is meant to have one.",
    versions="KubeRay, all",
)

_NEVER = node_of("Never", CONVENIENCE)
_TRUE = node_of(True, CONVENIENCE)
_EMPTY = node_of({}, CONVENIENCE)
_SUBMITTER_SIZE = node_of(
    {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}, CONVENIENCE
)
# Each of Ray's ports: its name, its number, and the start parameter that moves it.
_RAY_PORTS = (
    ("gcs-server", 6379, "port"),
    ("dashboard", 8265, "dashboard-port"),
    ("client", 10001, "ray-client-server-port"),
    ("serve", 8000, ""),
)
_DECIDES_SHUTDOWN = ("shutdownAfterJobFinishes", "clusterSelector", "deletionPolicy", "deletionStrategy")
_NAME_LABEL = "app.kubernetes.io/name"


def add_conveniences(draft: Draft, name: Node, findings: list[Finding]) -> None:
    kind = draft.kind
    if kind.group == "ray.io" and draft.is_workload:
        _head_accelerators(draft, findings)
        _ray(draft)
    elif draft.has_conveniences and (convenience := _BY_KIND.get((kind.group, kind.name))):
        convenience(draft, name)
    elif draft.is_typed and kind.roles and kind.roles[0].counts and not draft.pods:
        counts = (step.applied.patches.roles.get(role.name) for step in reversed(draft.steps) for role in kind.roles)
        zero = next((count for styling in counts if styling and (count := styling.native["replicas"]).is_set), ABSENT)
        help = "give one a count, as in `roles: {worker: {replicas: 2}}`"
        findings.append(codes.REPLICAS_ZERO.error(zero, "no role of this job has any replicas", help=help))


@shared
def _defaulted(node: Node, path: tuple[str, ...], value: Node) -> Node:
    parent = node.at(*path[:-1])
    return node if path[-1] in parent or (parent.is_set and type(parent) is not Map) else with_field(node, path, value)


def _runs_once(draft: Draft, name: Node) -> None:
    for pod in draft.pods:
        pod.rest = _defaulted(pod.rest, ("spec", "restartPolicy"), _NEVER)


def _selects_its_pods(draft: Draft, name: Node) -> None:
    """A selector that a layer states is kept, and its labels go on the pods."""
    (pod,) = draft.pods
    name = pod.rest.at("metadata", "labels", _NAME_LABEL) or name
    draft.node = _defaulted(
        draft.node, ("spec", "selector"), node_of({"matchLabels": {_NAME_LABEL: name}}, CONVENIENCE)
    )
    for key, value in draft.node.at("spec", "selector", "matchLabels").fields.items():
        pod.rest = _defaulted(pod.rest, ("metadata", "labels", key), value)


_BY_KIND: dict[tuple[str, str], Callable[[Draft, Node], None]] = {
    ("", "Pod"): _runs_once,
    ("batch", "Job"): _runs_once,
    ("batch", "CronJob"): _runs_once,
    ("apps", "Deployment"): _selects_its_pods,
    ("apps", "StatefulSet"): _selects_its_pods,
}


def _ray(draft: Draft) -> None:
    head = next((pod for pod in draft.pods if pod.site.role.name == "head"), None)
    for pod in draft.pods:
        role = pod.site.role
        # A pod that layers add to plain manifests is as much kubeply's making as a typed one.
        if not draft.has_conveniences and (draft.is_typed or follow(draft.identity, pod.site.holder).is_set):
            continue
        if role.name == "submitter":
            _submitter(pod, head)
        else:
            pod.holder = _defaulted(pod.holder, ("rayStartParams",), _EMPTY)
    if not draft.has_conveniences:
        return
    if head and head.main["ports"].items:
        head.set_on_main("ports", _with_ray_ports(head.main["ports"], head.holder["rayStartParams"]))
    if draft.kind.name == "RayJob" and draft.node["spec"].fields.keys().isdisjoint(_DECIDES_SHUTDOWN):
        draft.node = _defaulted(draft.node, ("spec", "shutdownAfterJobFinishes"), _TRUE)


def _submitter(pod: DraftPod, head: DraftPod | None) -> None:
    pod.rest = _defaulted(pod.rest, ("spec", "restartPolicy"), _NEVER)
    if head and "image" not in pod.main:
        pod.set_on_main("image", head.main["image"])
    if not any("resources" in edit.node.fields for edit in pod.main_edits):
        pod.set_on_main("resources", _SUBMITTER_SIZE)


@shared
def _with_ray_ports(ports: Node, parameters: Node) -> Node:
    """KubeRay's head Service has only the declared ports, once there are any."""
    taken = {port[key].text for port in ports.items for key in ("name", "containerPort")}
    items = list(ports.items)
    for name, usual, parameter in _RAY_PORTS:
        number = parameters[parameter].text if re.fullmatch("[1-9][0-9]{0,4}", parameters[parameter].text) else usual
        if name not in taken and str(number) not in taken:
            items.append(node_of({"name": name, "containerPort": int(number)}, CONVENIENCE))
    return Seq(items, ports.origin)


def _head_accelerators(draft: Draft, findings: list[Finding]) -> None:
    roles = [pod.site.role.name for pod in draft.pods]
    if "head" not in roles or "worker" not in roles:
        return
    head = draft.pods[roles.index("head")]
    for name, amount in _accelerators(head.main["resources"]).items():
        own = (edit.node["resources"] for edit in head.main_edits if edit.is_specific)
        if not any(name in _accelerators(resources) for resources in own):
            help = "move it under `roles.worker.container`; if the head needs one too, ask under `roles.head`"
            findings.append(RAY_HEAD_ACCELERATOR.warning(amount, f"the Ray head also gets this `{name}`", help=help))


@shared
def _accelerators(resources: Node) -> dict[str, Node]:
    amounts = {**resources["requests"].fields, **resources["limits"].fields}
    return {
        name: amount
        for name, amount in amounts.items()
        if re.search("gpu|/tpu|/mig-|neuron|gaudi|npu", name) and parse_quantity(amount.text)
    }
