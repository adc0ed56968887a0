"""Flyte's `plugins` settings, as the body of a Profile."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import Map, Node, Scalar, node_of, walk
from kubeply.features.importing.style import escaped
from kubeply.kube.schema import named_type
from kubeply.language.importing import Data, FlytePlugin
from kubeply.language.importing.losses import NOT_IMPORTED
from kubeply.language.importing.settings import Settings, as_type, put
from kubeply.syntax import parse_embedded

PROFILE = "flyte"
_REQUIRED_AFFINITY = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
# Settings that are one field of the pod.
_POD_FIELDS = {
    "scheduler-name": "schedulerName",
    "enable-host-networking-pod": "hostNetwork",
    "default-tolerations": "tolerations",
    "default-affinity": "affinity",
    "default-pod-security-context": "securityContext",
    "default-pod-dns-config": "dnsConfig",
}
_OVERLAY = "to make it win, move it to one of the Cluster's `overlays`"
# Each setting that means something else in a Profile: what Flyte does with it, and the help.
_DIFFERENCES = {
    **dict.fromkeys(
        ("default-affinity", "default-pod-security-context", "default-pod-dns-config", "default-security-context"),
        (
            "is used only where a task has none, and here the two are merged",
            "a task can discard it with `$patch: replace`",
        ),
    ),
    **dict.fromkeys(
        ("default-cpus", "default-memory"),
        ("is replaced by a task's limit, and here it stays the request", "give tasks `requests` beside their `limits`"),
    ),
    **dict.fromkeys(
        ("interruptible-node-selector", "enable-host-networking-pod", "default-env-vars"),
        ("overrides what a task says, and here the task wins", _OVERLAY),
    ),
    **dict.fromkeys(
        ("default-env-from-secrets", "default-env-from-configmaps"),
        ("comes after a task's `envFrom` and so overrides it, and here it comes before", _OVERLAY),
    ),
    **dict.fromkeys(
        ("interruptible-node-selector-requirement", "non-interruptible-node-selector-requirement"),
        (
            "applies as well as a task's own, and here a task's `In` replaces an `In` on the same key",
            "add a lock to keep it",
        ),
    ),
}
_INSTEAD = {
    "co-pilot": "it moves Flyte's own inputs and outputs; a sidecar of yours goes in `pod.initContainers`",
    "default-env-vars-from-env": "its values are in Flyte's own environment; write them under `container.env`",
    "gpu-resource-name": "ask for the resource by its own name",
    "gpu-device-node-label": "choose a device with `pod.nodeSelector`",
    "gpu-partition-size-node-label": "choose a partition with `pod.nodeSelector`",
}


def plugin_sections(node: Node, others: Sequence[FlytePlugin]) -> list[Node]:
    """Each `plugins` mapping, however deep in Helm values, and in strings that hold YAML."""
    if type(node) is Scalar:
        with suppress(CompileError):
            if "plugins" in node.text and (inner := parse_embedded(node)).fields:
                return plugin_sections(inner, others)
        return []
    plugins = node["plugins"]
    if any(type(plugins[name]) is Map for name in ("k8s", *(plugin.name for plugin in others))):
        return [plugins]
    if any(key.startswith("default-") or key == "resource-tolerations" for key in node["k8s"].fields):
        return [node]
    # Flyte reads a ConfigMap's files in the order of their names.
    return [section for key in sorted(node.fields) for section in plugin_sections(node[key], others)]


def other_pod_settings(document: Node) -> Iterator[Finding]:
    """What else in Flyte's configuration shapes a task's pods."""
    for node in walk(document):
        if sizes := node["task_resources"]:
            help = "write its defaults under `container.resources`, and its limits as `rules` with `max`"
            yield NOT_IMPORTED.warning(
                sizes, "`task_resources` is not a plugin's setting, and is not imported", help=help
            )


def _pod_field(node: Node, key: str) -> Any:
    return as_type(node, named_type("PodSpec").child(key))


def flyte_profile(
    sections: Sequence[Node],
    others: Sequence[FlytePlugin],
    has_template: Callable[[str], bool],
    findings: list[Finding],
) -> Data:
    names = ["k8s", *(plugin.name for plugin in others)]
    settings = {name: Settings(f"plugins.{name}", [each[name] for each in sections], findings) for name in names}
    k8s = settings["k8s"]
    for name, node in (field for section in sections for field in section.fields.items()):
        if name not in settings and node:
            findings.append(NOT_IMPORTED.warning(node, f"`plugins.{name}` has no counterpart in a Profile"))
    k8s.warn_of(_DIFFERENCES)
    body = _pod_defaults(k8s) | _default_template(k8s, has_template)
    overrides = [*_by_resource(k8s), *_plain_tasks(k8s)]
    overrides += (override for plugin in others for override in plugin.overrides(settings[plugin.name]))
    interruptible = _interruptible(k8s)
    body = dict(escaped(body))
    put(body, ["overrides"], escaped(overrides) + interruptible)
    if interruptible:
        body["vars"] = {"interruptible": False}
    k8s.report_the_rest(_INSTEAD)
    return body


def _pod_defaults(k8s: Settings) -> Data:
    body: Data = {}
    for key in ("labels", "annotations"):
        values = k8s.texts(f"default-{key}")
        put(body, ("metadata", key), values)
        put(body, ("pod", "metadata", key), values)
    put(body, ("pod", "nodeSelector"), k8s.texts("default-node-selector"))
    for key, field in _POD_FIELDS.items():
        put(body, ("pod", field), _pod_field(k8s.take(key), field))
    for key, resource in (("default-cpus", "cpu"), ("default-memory", "memory")):
        put(body, ("container", "resources", "requests", resource), k8s.scalar(key).text)
    security = as_type(k8s.take("default-security-context"), named_type("SecurityContext"))
    put(body, ("container", "securityContext"), security)
    environment: Data = {}
    put(environment, ["env"], [{"name": name, "value": value} for name, value in k8s.texts("default-env-vars").items()])
    sources = [
        {reference: {"name": name.text, "optional": True}}
        for key, reference in (("configmaps", "configMapRef"), ("secrets", "secretRef"))
        for name in k8s.several(f"default-env-from-{key}", Scalar)
    ]
    put(environment, ["envFrom"], sources)
    if environment:
        put(body, ("pod", "containers"), [{"name": "default", **environment}])
        put(body, ("pod", "initContainers"), [{"name": "default-init", **environment}])
    return body


def _default_template(k8s: Settings, has_template: Callable[[str], bool]) -> Data:
    """Flyte's settings beat its default PodTemplate, as a Profile beats what it uses."""
    name = k8s.scalar("default-pod-template-name")
    if name and name.text != "default" and has_template(name.text):
        return {"uses": [name.text]}
    if name and not has_template(name.text):
        help = "import it too" + ("" if name.text == "default" else f", and add `uses: [{name.text}]` to the Profile")
        k8s.findings.append(
            NOT_IMPORTED.warning(name, f"the PodTemplate `{name.text}` is not in the project", help=help)
        )
    return {}


def _by_resource(k8s: Settings) -> list[Data]:
    stated = k8s.pairs("resource-tolerations")
    tolerations = {
        name: _pod_field(node_of(list(node.items or [node])), "tolerations") for name, node in stated.items() if node
    }
    for name in k8s.several("add-tolerations-for-extended-resources", Scalar):
        toleration = {"key": name.text, "operator": "Exists", "effect": "NoSchedule"}
        if toleration not in tolerations.setdefault(name.text, []):
            tolerations[name.text].append(toleration)
    return [{"when": {"resource": name}, "pod": {"tolerations": each}} for name, each in tolerations.items()]


def _plain_tasks(k8s: Settings) -> list[Data]:
    policy = k8s.scalar("image-pull-policy").text
    return [{"when": {"type": ["Pod", "Job", "CronJob"]}, "container": {"imagePullPolicy": policy}}] if policy else []


def _interruptible(k8s: Settings) -> list[Data]:
    """A task says that it is interruptible with a var, since each of the two cases has settings of its own."""
    pods: dict[str, Data] = {"interruptible": {}, "non-interruptible": {}}
    put(pods["interruptible"], ["tolerations"], _pod_field(k8s.take("interruptible-tolerations"), "tolerations"))
    put(pods["interruptible"], ["nodeSelector"], k8s.texts("interruptible-node-selector"))
    for case, pod in pods.items():
        if requirement := k8s.take(f"{case}-node-selector-requirement"):
            expression = as_type(requirement, named_type("NodeSelectorRequirement"))
            put(pod, _REQUIRED_AFFINITY, [{"matchExpressions": [expression]}])
    tests = ("${{ vars.interruptible }}", "${{ not vars.interruptible }}")
    return [{"when": {"if": test}, "pod": escaped(pod)} for test, pod in zip(tests, pods.values(), strict=True) if pod]
