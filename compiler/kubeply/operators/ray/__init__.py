"""KubeRay."""

from __future__ import annotations

from collections.abc import Callable

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.registry import Checks
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Operator
from kubeply.kube.counting import Counting
from kubeply.kube.embedded import Embeddings
from kubeply.kube.kinds import SIZE_KEYS, Discovery, Kind, PodLayout, Presence, Role, always
from kubeply.kube.live_pods import Observed
from kubeply.kube.pod_fields import LooseContainer
from kubeply.kube.rollouts import Rollout
from kubeply.kube.syncing import Health, Rewriting
from kubeply.language.finish.conveniences import Conveniences
from kubeply.language.finish.wrappers import Wrapping
from kubeply.language.importing import Importing
from kubeply.language.merge.differences import Comparing
from kubeply.language.merge.updates import Frozen, Immutable, by_crd
from kubeply.language.workloads import Workload
from kubeply.operators.ray import syncing
from kubeply.operators.ray.conveniences import add_conveniences
from kubeply.operators.ray.dependents import dependents, made_pods
from kubeply.operators.ray.embedded import EMBEDDINGS
from kubeply.operators.ray.pods import AUTOSCALER, COLLECTOR, HABITS, pod_sets, scheduled_pod_sets
from kubeply.operators.ray.rewriting import dropped_values, is_written_back
from kubeply.operators.ray.services import SERVICES, replaces_cluster
from kubeply.operators.ray.wrappers import wrap_ray_start


def _has_own_cluster(manifest: Node) -> bool:
    return not manifest["spec"]["clusterSelector"]


def _submits_by_job(manifest: Node) -> bool:
    return manifest["spec"]["submissionMode"].text in ("", "K8sJobMode")


def _nodes(*cluster: str, is_possible: Callable[[Node], bool] = always) -> tuple[Role, Role]:
    counts = ("replicas", "minReplicas", "maxReplicas")
    groups = (*cluster, "workerGroupSpecs")
    return (
        Role(
            "head", (*cluster, "headGroupSpec"), ("template",), "ray-head", main_is_first=True, is_possible=is_possible
        ),
        Role(
            "worker",
            groups,
            ("template",),
            "ray-worker",
            counts,
            "groupName",
            Presence.COUNTED,
            main_is_first=True,
            is_possible=is_possible,
        ),
    )


def _frozen(cluster: str, *others: Frozen) -> Immutable:
    backend = by_crd("kuberay", (1, 7), f"{cluster}.gcsFaultToleranceOptions.backend")
    return Immutable([*by_crd("kuberay", (1, 3), f"{cluster}.managedBy"), *backend, *others])


def _added_containers(*cluster: str) -> list[LooseContainer]:
    collector = (*cluster, "historyServerOptions", "collectorOptions")
    return [
        LooseContainer((*cluster, "autoscalerOptions"), AUTOSCALER, ("head",)),
        LooseContainer(collector, COLLECTOR, ("head", "worker")),
    ]


_COUNTING = Counting(pod_sets, without_surge="set `upgradeStrategy.type: None`, and replace the cluster by hand")
_COMPARING = Comparing(unordered=frozenset(["workerGroupSpecs", "applications", "deployments"]))
_SYNCING = syncing.DRIFT, Rewriting(is_written_back, dropped_values)


def _kind(
    name: str, roles: tuple[Role, ...], immutable: Immutable, health: Health, rollout: Rollout | None, *traits: object
) -> Workload:
    common = (
        SERVICES,
        _COMPARING,
        *_SYNCING,
        HABITS._replace(made_pods=made_pods, dependents=dependents),
        Conveniences(add_conveniences),
        Wrapping(wrap_ray_start),
    )
    layout = PodLayout(*roles, containers=_added_containers(*roles[0].holder[:-1]))
    return Workload(
        "ray.io",
        name,
        layout,
        ("kuberay",),
        is_batch=name == "RayJob",
        counting=_COUNTING,
        health=health,
        immutable=immutable,
        rollout=rollout,
        traits=(*common, *traits),
    )


_SUBMITTER = Role(
    "submitter",
    ("spec", "submitterPodTemplate"),
    (),
    "ray-job-submitter",
    reserved=SIZE_KEYS | {"wrapper"},
    is_possible=_submits_by_job,
    presence=Presence.BY_DEFAULT,
    main_is_first=True,
)

# It has no roles, so layers reach all its pods alike. Those are checked as the pods of the RayJob that it makes.
_CRON_JOB = Kind(
    "ray.io",
    "RayCronJob",
    Discovery(containers=_added_containers("spec", "jobTemplate", "rayClusterSpec")),
    traits=[
        Counting(scheduled_pod_sets),
        HABITS._replace(is_partial=True),
        _COMPARING,
    ],
)

OPERATOR = Operator(
    [
        _kind(
            "RayCluster",
            _nodes("spec"),
            _frozen("spec"),
            syncing.CLUSTER_HEALTH,
            Rollout(replaces_cluster),
            NameLabels(("ray.io/cluster",)),
        ),
        _kind(
            "RayService",
            _nodes("spec", "rayClusterConfig"),
            _frozen("spec.rayClusterConfig", *by_crd("kuberay", (1, 6), "spec.managedBy")),
            syncing.SERVICE_HEALTH,
            Rollout(replaces_cluster),
        ),
        _kind(
            "RayJob",
            (*_nodes("spec", "rayClusterSpec", is_possible=_has_own_cluster), _SUBMITTER),
            _frozen("spec.rayClusterSpec", *by_crd("kuberay", (1, 3), "spec.managedBy")),
            syncing.JOB_HEALTH,
            None,
        ),
        _CRON_JOB,
    ],
    traits=[
        Checks(f"{__name__}.checks"),
        Observed(f"{__name__}.live"),
        Importing(f"{__name__}.importing"),
        Embeddings(EMBEDDINGS),
    ],
)
