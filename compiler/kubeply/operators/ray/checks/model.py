"""The parts of a Ray object that every check reads, and the codes that several report."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps

from kubeply.checks.common import of_role, whole_number
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import gpu_count
from kubeply.operators.ray.pods import cluster_of

RAY_INVALID_SPEC = Code(
    "ray-invalid-spec",
    trigger="A Ray object breaks a rule that KubeRay tests only once the API server has accepted it.",
    effect="`kubectl apply` succeeds, an event records the refusal, and nothing runs.",
    fix="Change or remove the field that the message names.",
    versions="KubeRay, each rule from the release that brought it",
)
RAY_IGNORED_FIELD = Code(
    "ray-ignored-field",
    trigger="A field has no effect beside another, such as `submitterPodTemplate` in `HTTPMode`.",
    effect="KubeRay silently ignores it.",
    fix="Remove the field, or the one that disables it.",
    versions="KubeRay, all",
)
RAY_FEATURE_GATE = Code(
    "ray-feature-gate",
    trigger="A field or a kind needs a feature gate that the cluster's KubeRay has off by default.",
    effect="Unless the gate was turned on, KubeRay refuses the object, or ignores it or that field.",
    fix="Turn the gate on in the operator, and add this code to the Cluster's `allow`; or remove the field.",
    versions="KubeRay 1.3 and later",
)
RAY_UNSCHEDULABLE = Code(
    "ray-unschedulable",
    trigger="An entrypoint or a Serve deployment reserves more GPUs than any one Ray pod has, or no pod has CPUs.",
    effect="Ray waits for ever for a node that fits.",
    fix="Reserve less, or add a worker group that has enough.",
    versions="KubeRay, all",
)

_NO_POD = Pod("head", "", (), ABSENT, ABSENT, ABSENT, ABSENT)


class Ray:
    """A RayCluster, RayJob or RayService. What it lacks is `ABSENT`, its head's parts included."""

    __slots__ = ("cluster", "head", "kind", "manifest", "pods", "spec", "submitter", "version", "workers")

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.kind = manifest.kind.name
        self.spec = manifest.spec
        self.version = manifest.target.version("kuberay")
        self.cluster = cluster_of(manifest)
        self.head = self.submitter = _NO_POD
        self.workers: list[Pod] = []
        for pod in manifest.pods:
            if pod.role == "worker":
                self.workers.append(pod)
            elif pod.role == "head":
                self.head = pod
            else:
                self.submitter = pod
        self.pods = self.workers if self.head is _NO_POD else [self.head, *self.workers]  # those that run Ray

    @property
    def autoscaling(self) -> Node:
        return self.cluster["enableInTreeAutoscaling"]

    @property
    def mode(self) -> str:
        return self.spec["submissionMode"].text or "K8sJobMode"

    def annotation(self, name: str) -> Node:
        return self.manifest.metadata["annotations"][name]


RayCheck = Callable[[Ray], Iterable[Finding]]
_ray_of = memoize(Ray, 1)  # one manifest's checks run back to back


def ray_check(
    kinds: Sequence[str] = ("RayCluster", "RayJob", "RayService"), role: str = ""
) -> Callable[[RayCheck], RayCheck]:
    """`role` is the pod that the findings speak of, unless they name another."""

    def register(function: RayCheck) -> RayCheck:
        def run(manifest: Manifest) -> Iterable[Finding]:
            findings = function(_ray_of(manifest))
            return of_role(role, findings) if role else findings

        check(kinds)(wraps(function)(run))
        return function

    return register


def refused(
    at: Node, what: str, help: str, other: Node = ABSENT, *, role: str = "", lacks: Iterable[str] = ()
) -> Finding:
    """`other` is the second side of a clash."""
    also = [("it clashes with the value", other)] if other.is_set else []
    return RAY_INVALID_SPEC.error(at, f"KubeRay refuses {what}", help=help, also=also, role=role, lacks=lacks)


def below(holder: Node, key: str, least: int) -> Iterator[Finding]:
    number = holder[key].integer
    if number is not None and number < least:
        yield refused(holder[key], f"`{key}` below {least}", f"write {least} or more, or remove it")


def gated(at: Node, what: str, gate: str) -> Finding:
    message = f"{what} needs KubeRay's `{gate}` feature gate, which is off by default in this version"
    return RAY_FEATURE_GATE.warning(at, message, help="where the gate is on, add `ray-feature-gate` to `allow`")


def too_many_gpus(ray: Ray, wanted: Node, key: str) -> Iterator[Finding]:
    if not ray.pods or not isinstance(wanted.value, int | float):
        return
    most = 0
    for pod in ray.pods:
        stated = pod.holder["rayStartParams"]["num-gpus"]
        count = whole_number(stated.text) if stated.is_set else gpu_count(pod.main["resources"])
        if count is None or pod.holder["resources"] or pod.spec["resourceClaims"]:
            return
        most = max(most, count)
    if wanted.value > most:
        message = f"`{key}` reserves more GPUs than any Ray pod has, which is {most}"
        yield RAY_UNSCHEDULABLE.warning(wanted, message, help="lower it, or give a worker group that many GPUs")
