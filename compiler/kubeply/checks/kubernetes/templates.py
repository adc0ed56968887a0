"""What a pod must have by the time it runs. This depends on its kind, since controllers fill some of it in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.injection import PodInjection, injection_of
from kubeply.checks.kubernetes.commands import command_is_split_right
from kubeply.checks.registry import check
from kubeply.checks.requirements import CONFLICTING_FIELDS
from kubeply.checks.structure import check_built_pod, is_left_out, may_be_filled_in
from kubeply.core.codes import MISSING_FIELD
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean, nearest
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, node_of
from kubeply.kube.kinds import PROBES, Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.catalog import holds_partial_pods

MISSING_VOLUME = Code(
    "missing-volume",
    trigger="A container mounts a volume that its pod does not have.",
    effect="The API server would refuse the pod. Under an operator, the job is accepted and no pod appears.",
    fix="Add the volume, or correct the mount's `name`.",
    versions="all; a warning on KubeRay 1.0 and 1.1, which drop the mount",
)
UNKNOWN_PORT = Code(
    "unknown-port",
    trigger="A probe or hook names a port that its container does not declare.",
    effect="The API server accepts the pod, and the probe or hook never reaches the container.",
    fix="Use the port's number, or give a port that name.",
)

_HANDLER_KEYS = PROBES | {"lifecycle"}


@check()
def pods_are_complete(manifest: Manifest) -> list[Finding]:
    findings: list[Finding] = []
    kind, injection = manifest.kind, injection_of(manifest.kind)
    if not manifest.pods or (not kind.is_described and (injection.is_partial or holds_partial_pods(kind.group))):
        return findings
    for pod in manifest.pods:
        if pod.path[-1:] == ("podTemplate",) and not kind.is_described:
            continue  # by custom, a patch on a pod that an operator makes
        faults = _pod_faults(manifest, pod, injection)
        if kind.layout.is_mapped and not kind.document.is_set and pod.template.is_set:
            faults += check_built_pod(manifest, pod)
        for fault in faults:
            if not (kind.is_partial(pod) and is_left_out(fault)) and (left := injection.amend(manifest, pod, fault)):
                findings.append(left)
    return findings if kind.is_described else list(map(may_be_filled_in, findings))


def _pod_faults(manifest: Manifest, pod: Pod, injection: PodInjection) -> list[Finding]:
    findings: list[Finding] = []
    claims = injection.claim_templates(manifest)
    volumes = pod.spec["volumes"]
    for container in containers_of(pod.spec):
        fields = container.fields
        if container["image"].value in (None, ""):
            findings += _lacks_image(container)
        if "volumeMounts" in fields:
            dangling = _mounts_find_volumes(fields["volumeMounts"], volumes, claims, injection.added_volumes)
            if dangling and (note := injection.drops_mounts(manifest, pod)):
                dangling = [finding._replace(severity="warning", note=note) for finding in dangling]
            findings += dangling
        if "volumeDevices" in fields:
            findings += _devices_find_claims(fields["volumeDevices"], volumes, claims)
        if "command" in fields and not injection.joins_command(pod, container):
            env = [*container["env"].items, *(node_of({"name": name}) for name in injection.added_variables)]
            findings += command_is_split_right(fields["command"], container["args"].items, env)
        if not _HANDLER_KEYS.isdisjoint(fields):
            findings += _named_ports_exist(container, injection.added_ports)
    return findings


def _lacks_image(container: Node) -> Iterator[Finding]:
    image = container["image"]
    is_misspelt = nearest("image", container.fields.keys() - {"image"})  # which the schema check reports
    if type(container) is Map and (not image.is_set or image.value == "") and not is_misspelt:
        message = f"the container {describe(container['name'])} has no `image`"
        if not container["name"]:
            message = "this container has no `image`"
        yield MISSING_FIELD.error(container if image is ABSENT else image, message, help="set `image`", lacks=["image"])


@memoize
def _mounts_find_volumes(mounts: Node, volumes: Node, claims: Node, added: tuple[str, ...]) -> Sequence[Finding]:
    names = {volume["name"].text for volume in volumes} | {claim["metadata"]["name"].text for claim in claims}
    return [
        MISSING_VOLUME.error(
            name,
            f"the pod has no volume called {describe(name)}",
            help=did_you_mean(name.text, names) or "add it to the pod's `volumes`, or remove this",
        )
        for name in (mount["name"] for mount in mounts)
        if name.text and name.text not in names and name.text not in added
    ]


def _devices_find_claims(devices: Node, volumes: Node, claims: Node) -> Iterator[Finding]:
    yield from _mounts_find_volumes(devices, volumes, claims, ())
    for device in devices:
        volume = volumes.named(device["name"].text)
        if volume and "persistentVolumeClaim" not in volume and "ephemeral" not in volume:
            message = "only a volume from a claim can be a block device"
            yield CONFLICTING_FIELDS.error(
                device["name"],
                message,
                help="move it to `volumeMounts`, or use a `persistentVolumeClaim`",
                also=[("the volume is", volume)],
            )


def _named_ports_exist(container: Node, added: tuple[str, ...]) -> Iterator[Finding]:
    names = [port["name"].text for port in container["ports"] if port["name"]]
    handlers = [child for key, child in container.fields.items() if key in PROBES]
    for handler in (*handlers, *container["lifecycle"].fields.values()):
        for port in (handler["httpGet"]["port"], handler["tcpSocket"]["port"]):
            is_name = type(port.value) is str and port.text and not port.text.isdecimal()
            if is_name and port.text not in names and port.text not in added:
                help = did_you_mean(port.text, names) or "use the port's number, or name it in `ports`"
                yield UNKNOWN_PORT.error(port, f"the container has no port called {describe(port)}", help=help)
