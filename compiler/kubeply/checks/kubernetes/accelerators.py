"""Pods that use accelerators, in a workload of any kind."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.injection import injection_of
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators, gpu_count

SHARED_MEMORY = Code(
    "shared-memory",
    trigger="A pod has several GPUs, or is one of several GPU pods of a job, and has no `/dev/shm` in memory.",
    effect="Containers get 64 MiB there by default, which NCCL and PyTorch's data loaders soon exhaust.",
    fix="Mount an `emptyDir` with `medium: Memory` at `/dev/shm`. KubeRay does so by itself.",
)
ACCELERATOR_TAINT = Code(
    "accelerator-taint",
    trigger="One pod of a workload tolerates an accelerator's taint, "
    "and another asks for that accelerator without the toleration.",
    effect="Unless the cluster adds the toleration, that pod stays Pending and the others wait for it.",
    fix="Add the toleration, for instance in an override with `when: {resource: nvidia.com/gpu}`.",
)


@check()
def accelerator_pods(manifest: Manifest) -> Iterator[Finding]:
    pods = [pod for pod in manifest.pods if accelerators(pod.main["resources"])]
    if not pods:
        return
    if not (injection := injection_of(manifest.kind)).mounts_shared_memory:
        is_distributed = injection.is_distributed(manifest)
        for pod in pods:
            if gpu_count(pod.main["resources"]) >= (1 if is_distributed else 2) and not pod.spec["hostIPC"]:
                yield from _shared_memory(pod)
    if len(manifest.pods) > 1:
        yield from _tolerations(pods, manifest.pods)


def _shared_memory(pod: Pod) -> Iterator[Finding]:
    mounts = pod.main["volumeMounts"]
    mount = mounts.named("/dev/shm", "mountPath") or mounts.named("/dev/shm/", "mountPath")
    if not mount:
        yield SHARED_MEMORY.warning(
            next(iter(accelerators(pod.main["resources"]).values())),
            "these GPUs work together, but `volumeMounts` leaves `/dev/shm` at its default of 64 MiB",
            help="mount a volume with `emptyDir: {medium: Memory}` at `/dev/shm`",
        )
        return
    folder = pod.spec["volumes"].named(mount["name"].text)["emptyDir"]
    if folder.is_set and not folder["medium"]:
        message = "this `emptyDir` puts `/dev/shm` on the node's disk"
        yield SHARED_MEMORY.warning(folder, message, help="add `medium: Memory`", also=[("it is mounted", mount)])


def _tolerations(asking: list[Pod], pods: tuple[Pod, ...]) -> Iterator[Finding]:
    for pod in asking:
        for name, amount in accelerators(pod.main["resources"]).items():
            if any(_tolerates(toleration, name) for toleration in pod.spec["tolerations"].items):
                continue
            if known := next(filter(None, (other.spec["tolerations"].named(name, "key") for other in pods)), None):
                yield ACCELERATOR_TAINT.warning(
                    amount,
                    f"this pod asks for `{name}`, but its `tolerations` lack that taint",
                    help=f"add `{{key: {name}, operator: Exists}}`",
                    also=[("another pod tolerates it", known)],
                )


def _tolerates(toleration: Node, key: str) -> bool:
    return toleration["key"].text in (key, "")
