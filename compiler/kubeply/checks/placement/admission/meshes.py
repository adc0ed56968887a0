"""The containers that Istio and Linkerd inject, as they do by default. A mesh may be set up otherwise."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from kubeply.checks.common import command_words
from kubeply.checks.placement.codes import MESH_SIDECAR
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node, Seq, node_of, with_field
from kubeply.core.versions import Version
from kubeply.kube.counting import PodSet
from kubeply.kube.kinds import Pod, containers_of

_ISTIO = "sidecar.istio.io/inject"
_LINKERD = "linkerd.io/inject"
_STOPS_THE_PROXY = r"quitquitquit|scuttle|linkerd-await|envoy-preflight|:4191/shutdown"
_HARDENED = {"allowPrivilegeEscalation": False, "runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}}


class Mesh(NamedTuple):
    name: str
    proxy: str  # the names of the containers that it adds
    setup: str
    plugin: str  # the DaemonSet whose presence makes `setup` needless
    opt_out: str
    native_keys: tuple[str, ...]  # annotations that make the proxy a native sidecar
    native_since: str  # where that is the default
    size_keys: dict[tuple[str, str], tuple[str, str]]  # by side and resource: an annotation, and its default


_MESHES = {
    _ISTIO: Mesh(
        "Istio",
        "istio-proxy",
        "istio-init",
        "istio-cni-node",
        f'the label `{_ISTIO}: "false"`',
        ("sidecar.istio.io/nativeSidecar",),
        "from Istio 1.27, on Kubernetes 1.33 or later,",
        {
            ("requests", "cpu"): ("sidecar.istio.io/proxyCPU", "100m"),
            ("requests", "memory"): ("sidecar.istio.io/proxyMemory", "128Mi"),
            ("limits", "cpu"): ("sidecar.istio.io/proxyCPULimit", "2"),
            ("limits", "memory"): ("sidecar.istio.io/proxyMemoryLimit", "1Gi"),
        },
    ),
    _LINKERD: Mesh(
        "Linkerd",
        "linkerd-proxy",
        "linkerd-init",
        "linkerd-cni",
        f"the annotation `{_LINKERD}: disabled`",
        tuple(f"config.{stage}linkerd.io/proxy-enable-native-sidecar" for stage in ("beta.", "alpha.", "")),
        "from Linkerd 2.20",
        {
            (f"{side}s", name): (f"config.linkerd.io/proxy-{name}-{side}", "")
            for side in ("request", "limit")
            for name in ("cpu", "memory")
        },
    ),
}


class Injection(NamedTuple):
    mesh: Mesh
    cause: Node  # the label or annotation that asks for it
    is_inherited: bool  # that is the Namespace's
    annotations: dict[str, Node]  # those that the mesh reads


def injection_into(pod: Pod, namespace: Node) -> Injection | None:
    own, its = pod.template["metadata"], namespace["metadata"]
    if pod.spec["hostNetwork"] or not (its or own):
        return None
    found = None
    mode = its["labels"]["istio-injection"]
    inherited = mode if mode.text == "enabled" else ABSENT if mode.is_set else its["labels"]["istio.io/rev"]
    asked = own["labels"][_ISTIO] if own["labels"][_ISTIO].text == "true" and mode.text != "disabled" else ABSENT
    choice = own["labels"][_ISTIO].text or own["annotations"][_ISTIO].text
    if (asked or inherited) and choice.lower() not in ("false", "no", "off", "n"):
        found = Injection(_MESHES[_ISTIO], asked or inherited, not choice, dict(own["annotations"].fields))
    elif (cause := own["annotations"][_LINKERD] or its["annotations"][_LINKERD]).text in ("enabled", "ingress"):
        annotations = {**its["annotations"].fields, **own["annotations"].fields}
        found = Injection(_MESHES[_LINKERD], cause, _LINKERD not in own["annotations"], annotations)
    return None if found and any(each["name"].text == found.mesh.proxy for each in containers_of(pod.spec)) else found


def injected(pods: PodSet, injection: Injection, has_daemon: Callable[[str], bool]) -> PodSet:
    """The pods with the mesh's containers, which stand at the pod's own line."""
    mesh, spec = injection.mesh, pods.pod.spec
    stated = {place: injection.annotations.get(key, ABSENT).text for place, (key, _) in mesh.size_keys.items()}
    amounts = stated if any(stated.values()) else {place: text for place, (_, text) in mesh.size_keys.items()}
    resources: dict[str, dict[str, str]] = {}
    for (side, name), text in amounts.items():
        if text:
            resources.setdefault(side, {})[name] = text
    seccomp = {"seccompProfile": {"type": "RuntimeDefault"}}
    added = {"containers": (mesh.proxy, _HARDENED | seccomp)}
    if not has_daemon(mesh.plugin):
        added["initContainers"] = (
            mesh.setup,
            _HARDENED | seccomp | {"capabilities": {"drop": ["ALL"], "add": ["NET_ADMIN"]}},
        )
    for key, (name, context) in added.items():
        container = node_of({"name": name, "resources": resources, "securityContext": context}, spec.origin)
        spec = with_field(spec, [key], Seq([*spec[key].items, container], spec.origin))
    pod = replace(pods.pod, spec=spec)
    return pods._replace(pod=pod, added={**pods.added, mesh.proxy: "", mesh.setup: ""})


def _is_native(injection: Injection, kubernetes: Version) -> bool:
    """A mesh's version shows only in the name of an Istio revision, which by custom is such as `1-27-0`."""
    for key in injection.mesh.native_keys:
        if stated := injection.annotations.get(key, ABSENT).text:
            return stated == "true"
    revision = re.fullmatch(r"(?:[a-z]+-)?v?1-([0-9]{1,3})(?:-[0-9]+)?", injection.cause.text)
    return revision is not None and int(revision[1]) >= 27 and kubernetes >= (1, 33)


def sidecar_faults(pod: Pod, injection: Injection, kubernetes: Version) -> Iterator[Finding]:
    """For a pod that a job waits for. One that asks for the proxy itself is taken to know what it does."""
    mesh = injection.mesh
    is_native = _is_native(injection, kubernetes)
    words = " ".join(word for container in pod.spec["containers"] for word in command_words(container))
    if injection.is_inherited and not is_native and not re.search(_STOPS_THE_PROXY, words):
        yield MESH_SIDECAR.warning(
            pod.template["metadata"] or pod.template or pod.holder,
            f"{mesh.name} will add a proxy to this job's pods, and a proxy that never exits keeps a job from ending",
            note=f"{mesh.native_since} it is by default a native sidecar, which does exit: `allow` this code there",
            help=f'give the pods {mesh.opt_out}, or the annotation `{mesh.native_keys[0]}: "true"`',
            also=[("the namespace asks for it", injection.cause)],
            role=pod.role,
        )
