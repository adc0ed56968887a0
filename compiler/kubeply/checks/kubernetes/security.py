"""Security contexts."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.registry import check_value
from kubeply.checks.requirements import (
    CONFLICTING_FIELDS,
    FILLED,
    INVALID_NAME,
    MAX_INT32,
    RELATIVE_PATH,
    Form,
    between,
    check_fields,
    each,
    filled,
    one_of,
    only_with,
    required,
    unique,
)
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.target import Target

RUNS_AS_ROOT = Code(
    "runs-as-root",
    trigger="A container has both `runAsNonRoot: true` and `runAsUser: 0`, its own or its pod's.",
    effect="The API server accepts the pod, and the kubelet never starts the container.",
    fix="Use another user, or set `runAsNonRoot: false` on that container.",
)

_ID = between(0, MAX_INT32)
_SYSCTL_PART = r"[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_SYSCTL = Form(INVALID_NAME, rf"{_SYSCTL_PART}(?:[./]{_SYSCTL_PART})*", 253, "write one like `net.core.somaxconn`")
_SYSCTLS_OF_HOST = {"hostNetwork": ("net.",), "hostIPC": ("kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue.")}
_LINUX_ONLY = (
    *("appArmorProfile", "seLinuxOptions", "seccompProfile", "fsGroup", "fsGroupChangePolicy", "sysctls"),
    *("runAsUser", "runAsGroup", "supplementalGroups", "supplementalGroupsPolicy", "seLinuxChangePolicy"),
    *("capabilities", "readOnlyRootFilesystem", "privileged", "allowPrivilegeEscalation", "procMount"),
)

check_fields("SecurityContext", runAsUser=_ID, runAsGroup=_ID)
check_fields(
    "PodSecurityContext",
    runAsUser=_ID,
    runAsGroup=_ID,
    fsGroup=_ID,
    supplementalGroups=each(_ID),
    seLinuxChangePolicy=one_of("Recursive", "MountOption"),
    sysctls=lambda sysctls, key: unique(sysctls, "name", "sysctls"),
)
check_fields("Sysctl", name=filled(_SYSCTL))
check_fields("SeccompProfile", type=FILLED, localhostProfile=RELATIVE_PATH)
check_fields("AppArmorProfile", type=FILLED)


@check_value("SeccompProfile", "AppArmorProfile")
def local_profile_is_named(profile: Node, target: Target) -> Iterator[Finding]:
    if profile["type"].text == "Localhost":
        yield from required(profile, "localhostProfile", "with `type: Localhost`")
    elif "localhostProfile" in profile:
        yield only_with(profile, "localhostProfile", "type: Localhost", profile["type"])


@check_value("SecurityContext")
def escalation_is_consistent(context: Node, target: Target) -> Iterator[Finding]:
    escalation = context["allowPrivilegeEscalation"]
    if escalation.value is False:
        admin = [name for name in context["capabilities"]["add"] if name.text == "CAP_SYS_ADMIN"]
        for grant in filter(None, [context["privileged"], *admin]):
            yield CONFLICTING_FIELDS.error(
                grant,
                "this grants what `allowPrivilegeEscalation: false` forbids",
                help="remove one of them",
                also=[("that is set", escalation)],
            )


def contexts_agree(pod: Node, container: Node) -> Iterator[Finding]:
    """A container's security context, taken with its pod's."""
    own, inherited = container["securityContext"], pod["securityContext"]
    user, non_root = (own[key] if key in own else inherited[key] for key in ("runAsUser", "runAsNonRoot"))
    if user.integer == 0 and non_root.value is True:
        yield RUNS_AS_ROOT.error(
            user,
            "user 0 is root, which `runAsNonRoot: true` keeps from starting",
            help="use another user, or set `runAsNonRoot: false` on this container",
            also=[("`runAsNonRoot` is set", non_root)],
        )
    if own["procMount"].text == "Unmasked" and pod["hostUsers"].value is not False:
        yield only_with(own, "procMount", "hostUsers: false", pod["hostUsers"])
    system = pod["os"]["name"]
    for key in {"linux": ("windowsOptions",), "windows": _LINUX_ONLY}.get(system.text, ()):
        for context in (own, inherited):
            if key in context:
                message = f"`{key}` cannot be set in a {system.text} pod"
                yield CONFLICTING_FIELDS.error(context[key], message, help="remove it", also=[("`os` is set", system)])


def sysctls_stay_in_pod(pod: Node) -> Iterator[Finding]:
    for sysctl in pod["securityContext"]["sysctls"]:
        for key, prefixes in _SYSCTLS_OF_HOST.items():
            if pod[key].value is True and sysctl["name"].text.replace("/", ".").startswith(prefixes):
                message = f"with `{key}`, this sysctl would change the node"
                yield CONFLICTING_FIELDS.error(sysctl, message, help="remove it", also=[(f"`{key}` is set", pod[key])])
