"""PriorityClasses and RuntimeClasses."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.apis.rules import distinct_by, mapping
from kubeply.checks.kubernetes.metadata import labels
from kubeply.checks.kubernetes.resources import resources_are_consistent
from kubeply.checks.registry import check
from kubeply.checks.requirements import DNS_LABEL, FILLED, INVALID_NAME, filled
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import node_of
from kubeply.kube.manifest import Manifest

_HIGHEST = 10**9
_SYSTEM_CLASSES = {"system-cluster-critical": 2 * _HIGHEST, "system-node-critical": 2 * _HIGHEST + 1000}


@check(kinds=["scheduling.k8s.io/PriorityClass"])
def priority_is_below_the_systems(priority: Manifest) -> Iterator[Finding]:
    name, value = priority.name, priority.node["value"]
    yield from FILLED(priority.node["preemptionPolicy"], "preemptionPolicy")
    if name.text.startswith("system-"):
        if name.text not in _SYSTEM_CLASSES or value.integer != _SYSTEM_CLASSES[name.text]:
            yield INVALID_NAME.error(name, "names that start with `system-` are Kubernetes' own", help="rename it")
    elif (value.integer or 0) > _HIGHEST:
        yield INVALID_VALUE.error(value, f"`value` may be at most {_HIGHEST}", note="higher ones are Kubernetes' own")


_TOLERATIONS = distinct_by(lambda each: tuple(each[key].text for key in ("key", "operator", "value", "effect")))
_RUNTIME = mapping(handler=filled(DNS_LABEL), scheduling=mapping(nodeSelector=labels, tolerations=_TOLERATIONS))


@check(kinds=["node.k8s.io/RuntimeClass"])
def runtime_names_a_handler(runtime: Manifest) -> Iterator[Finding]:
    yield from _RUNTIME(runtime.node, "")
    yield from resources_are_consistent(node_of({"limits": runtime.node["overhead"]["podFixed"]}), runtime.target)
