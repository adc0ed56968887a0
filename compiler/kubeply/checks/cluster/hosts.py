"""The host names that a StatefulSet or an indexed Job gives its pods: `NAME-0.SERVICE`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.cluster.addresses import address_faults, may_hold_an_address
from kubeply.checks.cluster.index import pod_labels
from kubeply.checks.cluster.registry import Reference, cluster_check, references
from kubeply.checks.cluster.world import World
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.counting import count_of, scaled
from kubeply.kube.kinds import containers_of
from kubeply.kube.labels import labels_of
from kubeply.kube.manifest import Manifest

POD_HOST = Code(
    "pod-host",
    trigger="A variable or argument names a pod of a StatefulSet or Job by a host name that it will not have, or a "
    "StatefulSet's Service does not select its pods.",
    effect="The name never resolves.",
    fix="Write `NAME-0.SERVICE`, where SERVICE is the `serviceName` or `subdomain`: a headless Service of the pods.",
)

_NUMBERED = re.compile(r"-\d+\.[a-z]")
_HOST = r"(?<![\w.$)}-])([a-z][-a-z0-9]{0,62})-(\d{1,9})\.([a-z][-a-z0-9]{0,62})(?:\.([-a-z0-9]+))?(?![-\w$({])"
_IS_A_FILE = ("yaml", "yml", "json", "txt", "log", "sh", "py", "conf", "cfg", "pem", "crt", "key", "bin", "pt")


@references(["StatefulSet"])
def governing_service(manifest: Manifest) -> Iterator[Reference]:
    effect = "its pods get no host names"
    yield Reference("Service", manifest.spec["serviceName"], manifest.namespace, effect, is_fatal=False)


@cluster_check(["StatefulSet"])
def service_selects_its_pods(manifest: Manifest, world: World) -> Iterator[Finding]:
    name = manifest.spec["serviceName"]
    selector = world.get("Service", name.text, manifest.namespace)["spec"]["selector"]
    for pod in manifest.pods:
        own = pod_labels(manifest, pod)
        if key := next((key for key, value in labels_of(selector).items() if own.get(key, value) != value), ""):
            yield POD_HOST.warning(
                name,
                f"the Service `{name.text}` does not select these pods, so they get no host names",
                help=f"it asks for `{key}: {selector[key].text}`; name a Service that selects them",
                also=[("its selector is", selector)],
            )


@cluster_check()
def hosts_resolve(manifest: Manifest, world: World) -> Iterator[Finding]:
    for pod in manifest.pods:
        for container in containers_of(pod.spec):
            for key in ("env", "command", "args"):
                for node in _with_hosts(container.fields[key]) if key in container.fields else ():
                    for match in re.finditer(_HOST, node.text):
                        yield from _host_faults(node, match, manifest.namespace, world)
                    yield from address_faults(node, manifest.namespace, world)


@memoize
def _with_hosts(items: Node) -> list[Node]:
    """The words, or the variables' values, that may name a host."""
    nodes = [item.fields.get("value", item) for item in items.items]
    return [node for node in nodes if ("." in node.text or "://" in node.text) and _may_name_a_host(node.text)]


@memoize
def _may_name_a_host(text: str) -> bool:
    return bool(_NUMBERED.search(text)) or may_hold_an_address(text)


def _host_faults(node: Node, match: re.Match[str], namespace: str, world: World) -> Iterator[Finding]:
    name, number, subdomain, its_namespace = match.groups()
    if subdomain in _IS_A_FILE or its_namespace not in (None, namespace):
        return
    found = world.get("apps/StatefulSet", name, namespace)
    if not found:
        if subdomain != namespace and world.get("Service", subdomain, namespace):
            yield from _job_host_faults(node, match, world.get("batch/Job", name, namespace))
        return
    spec, host = found["spec"], f"{name}-{number}.{subdomain}"
    service, first = spec["serviceName"].text, count_of(spec["ordinals"]["start"], 0)
    also = [("the StatefulSet is", found["metadata"]["name"])]
    if subdomain == service:
        owner = world.manifest(found)
        _, most = scaled(owner, count_of(spec["replicas"], 1), world.neighbours(owner))
        if most and not first <= int(number) < first + most:
            message = f"`{host}` never resolves: the pods of `{name}` are numbered from {first} to {first + most - 1}"
            yield POD_HOST.warning(node, message, help="correct the number, or raise `replicas`", also=also)
    elif subdomain != namespace and not world.get("Service", f"{name}-{number}"):  # a Service for the one pod
        help = f"write `{name}-{number}.{service}`" if service else "set its `serviceName` to a headless Service"
        message = f"`{host}` never resolves: a StatefulSet's pods are known only under its `serviceName`"
        yield POD_HOST.warning(node, message, help=help, also=also)


def _job_host_faults(node: Node, match: re.Match[str], job: Node) -> Iterator[Finding]:
    name, number, subdomain, _ = match.groups()
    spec = job["spec"]
    if not job or spec["template"]["spec"]["hostname"]:
        return
    if spec["completionMode"].text != "Indexed":
        why, help = "only an indexed Job numbers its pods", "set the Job's `completionMode: Indexed`"
    elif spec["template"]["spec"]["subdomain"].text != subdomain:
        why, help = "a Job's pods are known only under their `subdomain`", f"set the pod's `subdomain: {subdomain}`"
    else:
        return
    message = f"`{name}-{number}.{subdomain}` never resolves: {why}"
    yield POD_HOST.warning(node, message, help=help, also=[("the Job is", job["metadata"]["name"])])
