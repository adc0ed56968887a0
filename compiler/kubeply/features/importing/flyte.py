"""Flyte's `plugins.k8s` and `plugins.ray` settings, as the body of a Profile."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from kubeply.core.diagnostics import Finding, Refusal, describe
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, Seq, node_of, walk
from kubeply.features.importing.losses import IMPORT_DIFFERS, NOT_IMPORTED
from kubeply.features.importing.style import Data, escaped
from kubeply.kube.schema import Type, named_type
from kubeply.language.finish.scalars import typed
from kubeply.syntax import parse_embedded

PROFILE = "flyte"
_PLUGINS = ("k8s", "ray")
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
_USED_WHOLE = ("default-affinity", "default-pod-security-context", "default-pod-dns-config", "default-security-context")
_INSTEAD = {
    "co-pilot": "it moves Flyte's own inputs and outputs; a sidecar of yours goes in `pod.initContainers`",
    "default-env-vars-from-env": "its values are in Flyte's own environment; write them under `container.env`",
    "gpu-resource-name": "ask for the resource by its own name",
    "gpu-device-node-label": "choose a device with `pod.nodeSelector`",
    "gpu-partition-size-node-label": "choose a partition with `pod.nodeSelector`",
    "logssidecar": "add it under `roles.head.pod.containers`, with a volume that it shares with `/tmp/ray`",
    "ipaddress": "Ray finds the pod's address by itself",
    "nodeipaddress": "Ray finds the pod's address by itself",
}


def plugin_sections(node: Node) -> list[Node]:
    """Each `plugins` mapping, however deep in Helm values, and in strings that hold YAML."""
    if type(node) is Scalar:
        with suppress(Refusal):
            if "plugins" in node.text and (inner := parse_embedded(node)).fields:
                return plugin_sections(inner)
        return []
    plugins = node["plugins"]
    if any(type(plugins[name]) is Map for name in _PLUGINS):
        return [plugins]
    if any(key.startswith("default-") or key == "resource-tolerations" for key in node["k8s"].fields):
        return [node]
    # Flyte reads a ConfigMap's files in the order of their names.
    return [section for key in sorted(node.fields) for section in plugin_sections(node[key])]


def other_pod_settings(document: Node) -> Iterator[Finding]:
    """What else in Flyte's configuration shapes a task's pods."""
    for node in walk(document):
        if sizes := node["task_resources"]:
            help = "write its defaults under `container.resources`, and its limits as `rules` with `max`"
            yield NOT_IMPORTED.warning(sizes, "`task_resources` is no plugin's setting, and is not imported", help=help)


class _Settings:
    """One plugin's settings, whose keys Flyte reads in any letter case. What nobody takes is reported."""

    def __init__(self, path: str, sections: Sequence[Node], findings: list[Finding]) -> None:
        self.path = path
        self.findings = findings
        self.left: dict[str, tuple[str, Node]] = {}
        for section in sections:
            for key, node in section.fields.items():
                if node.is_set:
                    self.left[key.lower()] = key, _overlaid(self.left.get(key.lower(), (key, ABSENT))[1], node)

    def take(self, key: str) -> Node:
        node = self.left.pop(key.lower(), (key, ABSENT))[1]
        for each in walk(node):
            if "{{" in each.text.replace("${{", ""):
                message = "Helm would have filled in this template, and here it stays as it is"
                self.findings.append(IMPORT_DIFFERS.warning(each, message, help="write the value out in the Profile"))
        return node

    def fitting(self, key: str, nodes: Iterable[Node], wanted: type[Node]) -> list[Node]:
        """Those of a setting's values that have the form that Flyte reads."""
        stated = [node for node in nodes if node.is_set]
        for node in (node for node in stated if type(node) is not wanted):
            message = f"`{self.path}.{key}` cannot hold {describe(node)}, so this is left out"
            self.findings.append(NOT_IMPORTED.warning(node, message))
        return [node for node in stated if type(node) is wanted]

    def scalar(self, key: str) -> Node:
        return next(iter(self.fitting(key, [self.take(key)], Scalar)), ABSENT)

    def several(self, key: str, wanted: type[Node]) -> list[Node]:
        node = self.take(key)
        return self.fitting(key, node.items if type(node) is Seq else [node], wanted)

    def pairs(self, key: str) -> dict[str, Node]:
        """Flyte takes a mapping, or a list of mappings, which keeps the case of their keys."""
        return {name: value for part in self.several(key, Map) for name, value in part.fields.items()}

    def texts(self, key: str) -> dict[str, str]:
        return {name: value.text for name, value in self.pairs(key).items() if self.fitting(key, [value], Scalar)}

    def inner(self, key: str) -> _Settings:
        return _Settings(f"{self.path}.{key}", self.several(key, Map), self.findings)

    def report_the_rest(self) -> None:
        for folded, (key, node) in self.left.items():
            message = f"`{self.path}.{key}` has no counterpart in a Profile"
            self.findings.append(NOT_IMPORTED.warning(node, message, help=_INSTEAD.get(folded, "")))


def _overlaid(lower: Node, higher: Node) -> Node:
    if not (lower.fields and higher.fields):
        return higher
    return Map(
        {**lower.fields, **{key: _overlaid(lower[key], each) for key, each in higher.fields.items()}}, higher.origin
    )


def _put(body: Data, path: Sequence[str], value: Any) -> None:
    if value in (None, "", [], {}):
        return
    for key in path[:-1]:
        if not isinstance(body.get(key), dict):
            body[key] = {}
        body = body[key]
    body[path[-1]] = value


def _as(node: Node, type_: Type) -> Any:
    return typed(node, type_)[0].plain()


def _pod_field(node: Node, key: str) -> Any:
    return _as(node, named_type("PodSpec").child(key))


def flyte_profile(sections: Sequence[Node], has_template: Callable[[str], bool], findings: list[Finding]) -> Data:
    k8s, ray = (_Settings(f"plugins.{name}", [each[name] for each in sections], findings) for name in _PLUGINS)
    for name, node in (field for section in sections for field in section.fields.items()):
        if name not in _PLUGINS and node:
            findings.append(NOT_IMPORTED.warning(node, f"`plugins.{name}` has no counterpart in a Profile"))
    _warn_of_differences(k8s)
    body = _pod_defaults(k8s) | _default_template(k8s, has_template)
    overrides = [*_by_resource(k8s), *_plain_tasks(k8s), *_ray_jobs(ray)]
    interruptible = _interruptible(k8s)
    body = dict(escaped(body))
    _put(body, ["overrides"], escaped(overrides) + interruptible)
    if interruptible:
        body["vars"] = {"interruptible": False}
    k8s.report_the_rest()
    ray.report_the_rest()
    return body


def _warn_of_differences(k8s: _Settings) -> None:
    for key, (_, node) in k8s.left.items():
        if key in _USED_WHOLE:
            message = f"Flyte uses `{key}` only where a task has none, and here the two are merged"
            k8s.findings.append(
                IMPORT_DIFFERS.warning(node, message, help="a task can discard it with `$patch: replace`")
            )
        elif key in ("default-cpus", "default-memory"):
            message = f"Flyte's `{key}` gives way to a task's limit, and here it stays the request"
            k8s.findings.append(
                IMPORT_DIFFERS.warning(node, message, help="give tasks `requests` beside their `limits`")
            )


def _pod_defaults(k8s: _Settings) -> Data:
    body: Data = {}
    for key in ("labels", "annotations"):
        values = k8s.texts(f"default-{key}")
        _put(body, ("metadata", key), values)
        _put(body, ("pod", "metadata", key), values)
    _put(body, ("pod", "nodeSelector"), k8s.texts("default-node-selector"))
    for key, field in _POD_FIELDS.items():
        _put(body, ("pod", field), _pod_field(k8s.take(key), field))
    for key, resource in (("default-cpus", "cpu"), ("default-memory", "memory")):
        _put(body, ("container", "resources", "requests", resource), k8s.scalar(key).text)
    security = _as(k8s.take("default-security-context"), named_type("SecurityContext"))
    _put(body, ("container", "securityContext"), security)
    environment: Data = {}
    _put(
        environment, ["env"], [{"name": name, "value": value} for name, value in k8s.texts("default-env-vars").items()]
    )
    sources = [
        {reference: {"name": name.text, "optional": True}}
        for key, reference in (("configmaps", "configMapRef"), ("secrets", "secretRef"))
        for name in k8s.several(f"default-env-from-{key}", Scalar)
    ]
    _put(environment, ["envFrom"], sources)
    if environment:
        _put(body, ("pod", "containers"), [{"name": "default", **environment}])
        _put(body, ("pod", "initContainers"), [{"name": "default-init", **environment}])
    return body


def _default_template(k8s: _Settings, has_template: Callable[[str], bool]) -> Data:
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


def _by_resource(k8s: _Settings) -> list[Data]:
    stated = k8s.pairs("resource-tolerations")
    tolerations = {
        name: _pod_field(node_of(list(node.items or [node])), "tolerations") for name, node in stated.items() if node
    }
    for name in k8s.several("add-tolerations-for-extended-resources", Scalar):
        toleration = {"key": name.text, "operator": "Exists", "effect": "NoSchedule"}
        if toleration not in tolerations.setdefault(name.text, []):
            tolerations[name.text].append(toleration)
    return [{"when": {"resource": name}, "pod": {"tolerations": each}} for name, each in tolerations.items()]


def _plain_tasks(k8s: _Settings) -> list[Data]:
    policy = k8s.scalar("image-pull-policy").text
    return [{"when": {"type": ["Pod", "Job", "CronJob"]}, "container": {"imagePullPolicy": policy}}] if policy else []


def _interruptible(k8s: _Settings) -> list[Data]:
    """A task says that it is interruptible with a var, since each of the two cases has settings of its own."""
    pods: dict[str, Data] = {"interruptible": {}, "non-interruptible": {}}
    _put(pods["interruptible"], ["tolerations"], _pod_field(k8s.take("interruptible-tolerations"), "tolerations"))
    _put(pods["interruptible"], ["nodeSelector"], k8s.texts("interruptible-node-selector"))
    for case, pod in pods.items():
        if requirement := k8s.take(f"{case}-node-selector-requirement"):
            expression = _as(requirement, named_type("NodeSelectorRequirement"))
            _put(pod, _REQUIRED_AFFINITY, [{"matchExpressions": [expression]}])
    tests = ("${{ vars.interruptible }}", "${{ not vars.interruptible }}")
    return [{"when": {"if": test}, "pod": escaped(pod)} for test, pod in zip(tests, pods.values(), strict=True) if pod]


def _ray_jobs(ray: _Settings) -> list[Data]:
    body: Data = {}
    shutdown, ttl = ray.scalar("shutdownAfterJobFinishes"), ray.scalar("ttlSecondsAfterFinished")
    spec_type = named_type("RayJobSpec")
    shuts_down = _as(shutdown, spec_type.child("shutdownAfterJobFinishes"))
    _put(body, ("spec", "shutdownAfterJobFinishes"), shuts_down)
    if ttl and shuts_down is False:
        ray.findings.append(
            NOT_IMPORTED.warning(ttl, "this TTL never starts while `shutdownAfterJobFinishes` is false")
        )
    else:
        _put(body, ("spec", "ttlSecondsAfterFinished"), _as(ttl, spec_type.child("ttlSecondsAfterFinished")))
    _put(body, ("pod", "serviceAccountName"), ray.scalar("serviceAccount").text)
    _put(body, ("roles", "head", "serviceType"), ray.scalar("serviceType").text)
    _put(body, ("roles", "head", "enableIngress"), ray.scalar("enableIngress").value)
    head = {
        "include-dashboard": ray.scalar("includeDashboard").text.lower(),
        "dashboard-host": ray.scalar("dashboardHost").text,
    }
    statistics = ray.scalar("enableUsageStats")
    defaults = ray.inner("defaults")
    for role in ("head", "worker"):
        node = defaults.inner(f"{role}Node")
        parameters = {key: value for key, value in head.items() if value and role == "head"}
        if statistics.is_set and not statistics:
            parameters["disable-usage-stats"] = "true"
        _put(body, ("roles", role, "rayStartParams"), parameters | node.texts("startParameters"))
        node.report_the_rest()
    defaults.report_the_rest()
    return [{"when": {"type": "RayJob"}, **body}] if body else []
