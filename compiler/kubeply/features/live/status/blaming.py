"""From a cluster's words to the values of a written pod that they speak of, the likeliest first."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core.nodes import ABSENT, Node, walk
from kubeply.features.live.refusals import node_at
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.resources import thousandths

_RESOURCE = r"[\w./-]*\w"
# What the scheduler says, and the fields of a pod that it then speaks of.
_PLACEMENT = (
    ("node affinity/selector|flavor .* doesn't match node affinity", ("nodeSelector",)),
    ("node affinity/selector|flavor .* doesn't match node affinity", ("affinity", "nodeAffinity")),
    ("pod anti-affinity", ("affinity", "podAntiAffinity")),
    ("pod affinity", ("affinity", "podAffinity")),
    ("topology spread", ("topologySpreadConstraints",)),
    ("cannot allocate all claims|resourceclaim", ("resourceClaims",)),
    ("untolerated taint", ("tolerations",)),
    ("scheduling gates|SchedulingGated", ("schedulingGates",)),
    ("(?i)service ?account", ("serviceAccountName",)),
    ("PriorityClass", ("priorityClassName",)),
    ("RuntimeClass|runtime handler", ("runtimeClassName",)),
)
_PRIVILEGES = (
    "privileged",
    "hostNetwork",
    "hostPID",
    "hostIPC",
    "hostPath",
    "hostPort",
    "capabilities",
    "runAsUser",
    "runAsNonRoot",
    "allowPrivilegeEscalation",
    "seccompProfile",
)
_NAMING = ("name", "secretName", "claimName")


def spoken_of(said: str, pod: Pod | None) -> list[Node]:
    return list(dict.fromkeys(node for node in _candidates(said, pod) if node.is_set)) if pod else []


def _candidates(said: str, pod: Pod) -> Iterator[Node]:
    if field := re.search(r"is invalid: \[?((?:spec|metadata)\S+): ", said):
        yield node_at(pod.template, field[1].replace("spec.template.", ""))[0]
    yield from _of_names(said, pod)
    yield from _of_resources(said, pod)
    if re.search("PersistentVolumeClaim|volume node affinity|persistent volumes|volume zone", said):
        yield from (each["persistentVolumeClaim"]["claimName"] or each["ephemeral"] for each in pod.spec["volumes"])
    if "free ports" in said:
        yield from (port["hostPort"] for each in containers_of(pod.spec) for port in each["ports"])
    for pattern, keys in _PLACEMENT:
        if re.search(pattern, said):
            node = pod.spec.at(*keys)
            yield next(iter(node.fields.values())) if keys == ("nodeSelector",) and len(node.fields) == 1 else node
    for word in (word for word in _PRIVILEGES if word in said):
        yield from (part[word] for part in walk(pod.spec))


def _of_names(said: str, pod: Pod) -> Iterator[Node]:
    """A key, or a ConfigMap, Secret, claim or volume, that the cluster names."""
    parts = list(walk(pod.spec))[::-1]
    for key in re.findall(r"(?:couldn't find key |non-existent (?:config|secret) key: )([\w.-]+)", said):
        yield from (part["key"] for part in parts if part["key"].text == key and "operator" not in part)
    for kind, name in re.findall(r'(?i)(configmap|secret|persistentvolumeclaim)s? "([^"]+)"', said):
        holders = (held for part in parts for key, held in part.fields.items() if key.lower().startswith(kind.lower()))
        yield from (holder[key] for holder in holders for key in _NAMING if holder[key].text == name)
    for names in re.findall(r'for volume "([^"]+)"|unmounted volumes=\[([^\]]*)\]', said):
        for volume in map(pod.spec["volumes"].named, " ".join(names).split()):
            source = next((each for key, each in volume.fields.items() if key != "name"), ABSENT)
            yield next(filter(None, (source[key] for key in (*_NAMING, "path", "server", "driver"))), volume)


def _of_resources(said: str, pod: Pod) -> Iterator[Node]:
    asked: list[tuple[str, str]] = []
    if quota := re.search(r"exceeded quota: .*?requested: (.*?), used:", said):
        asked += re.findall(rf"(?:(limits|requests)\.)?({_RESOURCE})=", quota[1])
    asked += (
        ("limits", name)
        for name in re.findall(rf"maximum ({_RESOURCE}) usage|({_RESOURCE}) max limit", said)
        for name in name
        if name
    )
    others = rf"(?:Insufficient|minimum|quota for|low on resource:|enough resource:|resource) ({_RESOURCE})"
    # A device is scarcer than the CPUs beside it.
    asked += sorted((("", name) for name in re.findall(others, said)), key=lambda pair: "/" not in pair[1])
    if re.search("ephemeral local storage|local ephemeral storage", said):
        asked.append(("limits", "ephemeral-storage"))
    for side, name in asked:
        amounts = [amount_of(each, name, side or "requests") for each in containers_of(pod.spec)]
        yield max(filter(None, amounts), key=lambda amount: thousandths(amount.text), default=ABSENT)
    if "must specify" in said:
        yield pod.main["resources"]
    for volume in re.findall(r'EmptyDir volume "([^"]+)"', said):
        yield pod.spec["volumes"].named(volume)["emptyDir"]["sizeLimit"]


def amount_of(container: Node, resource: str, side: str) -> Node:
    resources = container["resources"]
    return resources[side][resource] or resources["limits"][resource] or resources["requests"][resource]
