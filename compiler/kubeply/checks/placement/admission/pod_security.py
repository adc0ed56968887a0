"""The Pod Security Standards, as the level and version on a Namespace enforce them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.admission.sizes import in_order
from kubeply.checks.placement.codes import POD_SECURITY
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.nodes import Node
from kubeply.core.versions import Version, parse_version
from kubeply.kube.kinds import PROBES

_ENFORCE = "pod-security.kubernetes.io/enforce"
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
_BASELINE_CAPABILITIES = frozenset(
    [
        "AUDIT_WRITE",
        "CHOWN",
        "DAC_OVERRIDE",
        "FOWNER",
        "FSETID",
        "KILL",
        "MKNOD",
        "NET_BIND_SERVICE",
        "SETFCAP",
        "SETGID",
        "SETPCAP",
        "SETUID",
        "SYS_CHROOT",
    ]
)
_RESTRICTED_VOLUMES = frozenset(
    [
        "name",
        "configMap",
        "csi",
        "downwardAPI",
        "emptyDir",
        "ephemeral",
        "image",
        "persistentVolumeClaim",
        "projected",
        "secret",
    ]
)
# Each with the first minor version of the standard that allows it.
_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    **{
        f"net.ipv4.{name}": since
        for since, names in {
            0: "ip_local_port_range tcp_syncookies ping_group_range ip_unprivileged_port_start",
            27: "ip_local_reserved_ports",
            29: "tcp_keepalive_time tcp_fin_timeout tcp_keepalive_intvl tcp_keepalive_probes",
            32: "tcp_rmem tcp_wmem",
            37: "tcp_slow_start_after_idle tcp_notsent_lowat",
        }.items()
        for name in names.split()
    },
}
_SELINUX_TYPES = {"": 0, "container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
_PROFILES = ("", "RuntimeDefault", "Localhost")
_NEVER = 10**9
# A value that the level forbids, and words for it.
Breach = tuple[Node, str]


class Standard(NamedTuple):
    level: Node  # the label's value
    minor: int

    @property
    def is_restricted(self) -> bool:
        return self.level.text == "restricted"


def enforced_in(namespace: Node, kubernetes: Version) -> Standard | None:
    labels = namespace["metadata"]["labels"]
    if labels[_ENFORCE].text not in ("baseline", "restricted"):
        return None
    version = min(kubernetes, parse_version(labels[f"{_ENFORCE}-version"].text) or kubernetes)
    return Standard(labels[_ENFORCE], version[1] if version[0] == 1 else _NEVER - 1)


def pod_security_faults(incoming: AdmissionRequest, standard: Standard) -> Iterator[Finding]:
    spec, level = incoming.spec, f"the namespace's `{standard.level.text}` level"
    also = [("the level is set", standard.level)]

    def forbidden(at: Node, what: str) -> Finding:
        help = "remove it, or use a namespace that allows it"
        return POD_SECURITY.error(at, f"{level} forbids {what}", help=help, also=also, role=incoming.pod.role)

    for breach in _in_pod(incoming.pod.template["metadata"], spec, standard):
        yield forbidden(*breach)
    for container in in_order(spec):
        for breach in _in_container(container, spec, standard):
            yield incoming.about_container(forbidden(*breach), container)
        if standard.is_restricted and not incoming.pods.is_partial and (lacks := _lacks(container, spec, standard)):
            context = container["securityContext"]
            finding = POD_SECURITY.error(
                context if context.is_set else container,
                f"the container `{container['name'].text}` lacks {listing(lacks)}, which {level} requires",
                help=f"set `securityContext: {{{', '.join(lacks.values())}}}`",
                also=also,
                lacks=lacks if context.is_set else ["securityContext"],
            )
            yield incoming.about_container(finding, container)


def _in_pod(metadata: Node, spec: Node, standard: Standard) -> Iterator[Breach]:
    for key in ("hostNetwork", "hostPID", "hostIPC"):
        if spec[key].value is True:
            yield spec[key], f"`{key}`"
    for volume in spec["volumes"].items:
        for sort, source in volume.fields.items():
            if source.is_set and (sort == "hostPath" or (standard.is_restricted and sort not in _RESTRICTED_VOLUMES)):
                yield source, f"`{sort}` volumes"
    for key, value in metadata["annotations"].fields.items():
        if key.startswith(_APP_ARMOR) and not (
            value.text in ("", "runtime/default") or value.text[:10] == "localhost/"
        ):
            yield value, f"the AppArmor profile `{value.text}`"
    for sysctl in spec["securityContext"]["sysctls"]:
        if _SYSCTLS.get(sysctl["name"].text, _NEVER) > standard.minor:
            yield sysctl, f"the sysctl `{sysctl['name'].text}`"
    yield from _in_context(spec["securityContext"], spec, standard)


def _in_container(container: Node, spec: Node, standard: Standard) -> Iterator[Breach]:
    for port in container["ports"].items:
        if port["hostPort"]:
            yield port["hostPort"], "a `hostPort`"
    if standard.minor >= 34:
        for handler in (*(container[key] for key in sorted(PROBES)), *container["lifecycle"].fields.values()):
            if host := handler["httpGet"]["host"] or handler["tcpSocket"]["host"]:
                yield host, "a `host` in a probe or a hook"
    if not (context := container["securityContext"]):
        return
    if context["privileged"].value is True:
        yield context["privileged"], "a privileged container"
    is_narrow = standard.is_restricted and standard.minor >= 22
    for added in context["capabilities"]["add"]:
        if added.text not in (("NET_BIND_SERVICE",) if is_narrow else _BASELINE_CAPABILITIES):
            yield added, f"the capability `{added.text}`"
    if context["procMount"].text not in ("", "Default") and (standard.is_restricted or not _is_apart(spec, standard)):
        yield context["procMount"], "a `procMount` other than `Default`"
    if standard.is_restricted and standard.minor >= 8 and context["allowPrivilegeEscalation"].value is True:
        yield context["allowPrivilegeEscalation"], "`allowPrivilegeEscalation`"
    yield from _in_context(context, spec, standard)


def _in_context(context: Node, spec: Node, standard: Standard) -> Iterator[Breach]:
    """What a pod's `securityContext` and a container's have in common."""
    if not context:
        return
    if (host_process := context["windowsOptions"]["hostProcess"]).value is True:
        yield host_process, "`hostProcess`"
    for key, since in (("appArmorProfile", 0), ("seccompProfile", 19)):
        if standard.minor >= since and (sort := context[key]["type"]).text not in _PROFILES:
            yield sort, f"the `{key}` `{sort.text}`"
    options = context["seLinuxOptions"]
    if _SELINUX_TYPES.get(options["type"].text, _NEVER) > standard.minor:
        yield options["type"], f"the SELinux type `{options['type'].text}`"
    yield from ((options[key], f"an SELinux `{key}`") for key in ("user", "role") if options[key].text)
    if standard.is_restricted and not _is_apart(spec, standard):
        if context["runAsNonRoot"].value is False:
            yield context["runAsNonRoot"], "`runAsNonRoot: false`"
        if standard.minor >= 23 and context["runAsUser"].integer == 0:
            yield context["runAsUser"], "`runAsUser: 0`"


def _is_apart(spec: Node, standard: Standard) -> bool:
    """Whether its root is not the node's, as the standard allows for."""
    return standard.minor >= 35 and spec["hostUsers"].value is False


def _lacks(container: Node, spec: Node, standard: Standard) -> dict[str, str]:
    """The fields that `restricted` requires and the container has not, each as it should be written."""
    own, of_pod = container["securityContext"], spec["securityContext"]
    lacks = {}
    if "runAsNonRoot" not in own and "runAsNonRoot" not in of_pod and not _is_apart(spec, standard):
        lacks["runAsNonRoot"] = "runAsNonRoot: true"
    if standard.minor >= 25 and spec["os"]["name"].text == "windows":
        return lacks
    if standard.minor >= 8 and "allowPrivilegeEscalation" not in own:
        lacks["allowPrivilegeEscalation"] = "allowPrivilegeEscalation: false"
    if standard.minor >= 19 and "seccompProfile" not in own and "seccompProfile" not in of_pod:
        lacks["seccompProfile"] = "seccompProfile: {type: RuntimeDefault}"
    if standard.minor >= 22 and not any(each.text == "ALL" for each in own["capabilities"]["drop"]):
        lacks["capabilities.drop"] = "capabilities: {drop: [ALL]}"
    return lacks
