"""Pods on the node's network, which also get the node's resolver unless they ask for the cluster's."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.cluster.registry import cluster_check
from kubeply.checks.cluster.world import World
from kubeply.checks.injection import injection_of
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.counting import PodSet, pod_sets
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.manifest import Manifest

HOST_NETWORK_DNS = Code(
    "host-network-dns",
    trigger="A pod with `hostNetwork` looks up a Service or the other pods of its job, and lacks "
    "`dnsPolicy: ClusterFirstWithHostNet`.",
    effect="It uses the node's resolver, which knows none of the cluster's names, so the job hangs as it starts.",
    fix="Set `dnsPolicy: ClusterFirstWithHostNet`.",
)

_LABEL = r"[a-z][-a-z0-9]{0,62}"
# A name that ends in `.svc`; a pod's own under a Service; or, after a scheme or before a port, a bare one.
_NAME = rf"(?<![-\w.])(?:(?P<full>[-\w.]{{1,200}}\.svc)\b|{_LABEL}-\d+\.(?P<subdomain>{_LABEL})"
_NAME += rf"|(?<=://)(?P<url>{_LABEL})(?![-\w.])|(?<!/)(?P<host>{_LABEL})(?=:\d))"
_MOST_NAMES = 20


@cluster_check()
def names_can_be_resolved(manifest: Manifest, world: World) -> Iterator[Finding]:
    if not any(pod.spec["hostNetwork"] for pod in manifest.pods):
        return
    sets = pod_sets(manifest, world.neighbours(manifest))
    is_job = manifest.kind.is_described and "." in manifest.kind.group and _work_together(sets)
    for pod in [each.pod for each in sets] or manifest.pods:
        spec = pod.spec
        has_node_resolver = spec["dnsPolicy"].text in ("", "ClusterFirst", "Default")
        if not (spec["hostNetwork"] and has_node_resolver) or spec["dnsConfig"]["nameservers"] or spec["hostAliases"]:
            continue
        if is_job and not injection_of(manifest.kind).resolves_peers(manifest, pod):
            continue
        at, name = (None, "") if is_job else next(_cluster_names(manifest, pod, world), (None, ""))
        if is_job or at:
            yield HOST_NETWORK_DNS.warning(
                spec["hostNetwork"],
                "with `hostNetwork`, this pod uses the node's resolver, and cannot look up "
                + (f"`{name}`" if at else "the other pods of its job"),
                help="set `dnsPolicy: ClusterFirstWithHostNet`",
                also=[("the name is used", at)] if at else [],
                role=pod.role,
            )


def _work_together(sets: list[PodSet]) -> bool:
    """Replicas of a server do not, and have no gang. A group that scales from none does."""
    return any(each.gang for each in sets) and sum(each.gang or min(each.most, 1) for each in sets) > 1


def _cluster_names(manifest: Manifest, pod: Pod, world: World) -> Iterator[tuple[Node, str]]:
    own = pod.spec["subdomain"].text, manifest.spec["serviceName"].text
    for container in containers_of(pod.spec):
        for node in (*container["command"], *container["args"], *(each["value"] for each in container["env"])):
            for found in list(re.finditer(_NAME, node.text))[:_MOST_NAMES]:
                service = found["subdomain"] or found["url"] or found["host"]
                if found["full"] or found["subdomain"] in own or world.get("Service", service, manifest.namespace):
                    yield node, found[0]
        for variable in container["env"]:
            name = variable["value"]
            if re.search("ADDR|HOST", variable["name"].text) and world.get("Service", name.text, manifest.namespace):
                yield name, name.text
