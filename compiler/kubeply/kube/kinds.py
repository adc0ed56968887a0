"""Where each kind of object keeps its roles and pods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from kubeply.core.fields import Path, item_segments
from kubeply.core.nodes import ABSENT, Map, Node, shared

PROBES = frozenset(["livenessProbe", "readinessProbe", "startupProbe"])
_SIZE = PROBES | {"resources", "ports"}


def _always(manifest: Node) -> bool:
    return True


def _never(manifest: Node) -> bool:
    return False


class Role(NamedTuple):
    """One sort of pod in a kind. A kind without roles has one whose name is empty."""

    name: str
    holder: tuple[str, ...]  # from the object to the role's native fields or, with `group_key`, to a list of those
    template: tuple[str, ...]  # from the holder to the pod's `metadata` and `spec`
    main: str  # the main container's name
    counts: tuple[str, ...] = ()  # native fields that bring the role into being; none where it needs no count
    group_key: str = ""
    reserved: frozenset[str] = frozenset()  # taken only from what names this role
    is_possible: Callable[[Node], bool] = _always  # whether the object's own fields leave a place for the role
    has_one_by_default: Callable[[Node], bool] = _never
    is_optional: bool = False  # the operator makes such a pod by itself where the object has none
    is_legacy: bool = False  # manifests may have it, but layers cannot name it


class Kind(NamedTuple):
    group: str
    name: str
    roles: tuple[Role, ...] = ()
    operators: tuple[str, ...] = ()  # any one of these serves it
    is_batch: bool = False  # it runs to completion
    implied_main: str = ""  # the main container of a pod that the object describes but does not hold

    @property
    def role_names(self) -> list[str]:
        return [role.name for role in self.roles if role.name and not role.is_legacy]


class Pod(NamedTuple):
    """A pod of an object, as it stands there."""

    role: str
    group: str  # a Ray worker group's name
    path: Path  # from the object to `template`
    holder: Node  # the role's native fields, such as `replicas`
    template: Node  # has `metadata` and `spec`
    spec: Node
    main: Node


def _single(group: str, name: str, *template: str, is_batch: bool = False) -> Kind:
    return Kind(group, name, (Role("", (), template, "main"),), is_batch=is_batch)


def _has_own_cluster(manifest: Node) -> bool:
    return not manifest["spec"]["clusterSelector"]


def _submits_by_job(manifest: Node) -> bool:
    return manifest["spec"]["submissionMode"].text in ("", "K8sJobMode")


def _is_not_elastic(manifest: Node) -> bool:
    return "elasticPolicy" not in manifest["spec"]


def _ray(*cluster: str, is_possible: Callable[[Node], bool] = _always) -> tuple[Role, Role]:
    counts = ("replicas", "minReplicas", "maxReplicas")
    groups = (*cluster, "workerGroupSpecs")
    return (
        Role("head", (*cluster, "headGroupSpec"), ("template",), "ray-head", is_possible=is_possible),
        Role("worker", groups, ("template",), "ray-worker", counts, "groupName", is_possible=is_possible),
    )


def _replicas(specs: str, main: str, key: str) -> Role:
    return Role(key.lower(), ("spec", specs, key), ("template",), main, ("replicas",))


def _kubeflow(name: str, specs: str, main: str, *keys: str, **differences: dict[str, Any]) -> Kind:
    roles = tuple(_replicas(specs, main, key)._replace(**differences.get(key, {})) for key in keys)
    operators = ("mpi-operator", "training-operator") if name == "MPIJob" else ("training-operator",)
    return Kind("kubeflow.org", name, roles, operators, is_batch=True)


_SUBMITTER = Role(
    "submitter",
    ("spec", "submitterPodTemplate"),
    (),
    "ray-job-submitter",
    reserved=_SIZE | {"wrapper"},
    is_possible=_submits_by_job,
    is_optional=True,
)

KINDS = {
    (kind.group, kind.name): kind
    for kind in (
        _single("", "Pod"),
        _single("", "PodTemplate", "template"),
        _single("", "ReplicationController", "spec", "template"),
        _single("batch", "Job", "spec", "template", is_batch=True),
        _single("batch", "CronJob", "spec", "jobTemplate", "spec", "template", is_batch=True),
        *(_single("apps", name, "spec", "template") for name in ("Deployment", "StatefulSet", "DaemonSet")),
        _single("apps", "ReplicaSet", "spec", "template"),
        Kind("ray.io", "RayCluster", _ray("spec"), ("kuberay",)),
        Kind("ray.io", "RayService", _ray("spec", "rayClusterConfig"), ("kuberay",)),
        Kind(
            "ray.io",
            "RayJob",
            (*_ray("spec", "rayClusterSpec", is_possible=_has_own_cluster), _SUBMITTER),
            ("kuberay",),
            is_batch=True,
        ),
        _kubeflow(
            "PyTorchJob",
            "pytorchReplicaSpecs",
            "pytorch",
            "Master",
            "Worker",
            Master={"has_one_by_default": _is_not_elastic},
        ),
        _kubeflow(
            "TFJob",
            "tfReplicaSpecs",
            "tensorflow",
            "Chief",
            "Master",
            "PS",
            "Worker",
            "Evaluator",
            Master={"is_legacy": True},
        ),
        _kubeflow(
            "XGBoostJob", "xgbReplicaSpecs", "xgboost", "Master", "Worker", Master={"has_one_by_default": _always}
        ),
        _kubeflow("PaddleJob", "paddleReplicaSpecs", "paddle", "Master", "Worker"),
        _kubeflow("JAXJob", "jaxReplicaSpecs", "jax", "Worker"),
        _kubeflow(
            "MPIJob",
            "mpiReplicaSpecs",
            "mpi",
            "Launcher",
            "Worker",
            Launcher={"has_one_by_default": _always, "reserved": _SIZE},
            Worker={"reserved": frozenset(["command", "args", "wrapper"])},
        ),
        Kind("trainer.kubeflow.org", "TrainJob", (), ("trainer",), is_batch=True, implied_main="node"),
    )
}
ROLE_NAMES = frozenset(name for kind in KINDS.values() for name in kind.role_names)


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


@shared
def kind_of(manifest: Node) -> Kind:
    """The manifest's kind. One that is not in `KINDS` has no roles."""
    key = group_of(manifest["apiVersion"].text), manifest["kind"].text
    return KINDS.get(key) or Kind(*key)


def main_container(pod_spec: Node, name: str) -> Node:
    """The container of that name, or else the first."""
    containers = pod_spec["containers"]
    if len(containers.items) == 1:
        return containers.items[0]
    return (name and containers.named(name)) or containers.first


@shared
def pods_of(manifest: Node) -> tuple[Pod, ...]:
    kind = kind_of(manifest)
    if (kind.group, kind.name) not in KINDS:
        return tuple(_discovered_pods(manifest, ()))
    pods = []
    for role in kind.roles:
        found = manifest.at(*role.holder)
        holders: Iterable[tuple[int | None, Node]] = enumerate(found.items) if role.group_key else [(None, found)]
        for index, holder in holders:
            if type(holder) is Map:
                template = holder.at(*role.template)
                spec = template["spec"]
                path: Path = (*role.holder, *role.template) if index is None else (*role.holder, index, *role.template)
                group = holder[role.group_key].text
                pods.append(Pod(role.name, group, path, holder, template, spec, main_container(spec, role.main)))
    return tuple(pods)


def _discovered_pods(node: Node, path: Path) -> Iterator[Pod]:
    """In a kind that kubeply does not know, a pod is a `spec` with `containers` under a key that ends in template."""
    for key, child in node.fields.items():
        spec = child["spec"]
        if key.endswith(("template", "Template")) and spec["containers"].items:
            yield Pod("", "", (*path, key), ABSENT, child, spec, spec["containers"].first)
        else:
            yield from _discovered_pods(child, (*path, key))
    if node.items:
        for segment, item in zip(item_segments(node), node.items, strict=True):
            yield from _discovered_pods(item, (*path, segment))


def containers_of(pod_spec: Node) -> list[Node]:
    """Init containers too."""
    return [*pod_spec["containers"].items, *pod_spec["initContainers"].items]


def manifests_in(documents: Iterable[Node]) -> Iterator[Node]:
    """The documents, with each `List` replaced by its items."""
    for document in documents:
        if document["kind"].text.endswith("List") and "items" in document.fields:
            yield from manifests_in(document["items"].items)
        else:
            yield document
