"""KServe."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.injection import PodInjection
from kubeply.checks.registry import Checks
from kubeply.core.fields import Path
from kubeply.core.nodes import Node, node_of
from kubeply.kube.catalogue import Operator
from kubeply.kube.counting import Counting
from kubeply.kube.inventory import Inventoried
from kubeply.kube.live_pods import Observed
from kubeply.kube.manifest import Manifest
from kubeply.kube.rollouts import Rollout
from kubeply.kube.services import MadeServices
from kubeply.kube.syncing import Drift
from kubeply.language.finish.conveniences import Conveniences
from kubeply.language.importing import Importing
from kubeply.language.merge.updates import Frozen, Immutable, Update, set_in_both
from kubeply.language.workloads import Workload
from kubeply.operators.kserve import llm
from kubeply.operators.kserve.conveniences import add_conveniences
from kubeply.operators.kserve.counting import pod_sets
from kubeply.operators.kserve.dependents import dependents, made_pods
from kubeply.operators.kserve.fields import (
    GROUP,
    MODE,
    NAME_LABEL,
    OLD_MODES,
    ROLES,
    components_of,
    mode_of,
    service_suffix,
    storage_uri,
)
from kubeply.operators.kserve.layout import ServiceLayout
from kubeply.operators.kserve.pods import amended

_SCALING = (
    "autoScaling",
    "canaryTrafficPercent",
    "deploymentStrategy",
    "maxReplicas",
    "minReplicas",
    "scaleMetric",
    "scaleMetricType",
    "scaleTarget",
)


def _changes_mode(update: Update) -> bool:
    return set_in_both(update) and mode_of(update.old) != mode_of(update.new)


def _keeps_its_model(update: Update) -> bool:
    return storage_uri(update.old["spec"]["predictor"]).text == storage_uri(update.new["spec"]["predictor"]).text


def _replaces_pods(old: Node, new: Node, paths: Sequence[Path]) -> bool:
    """The object's own labels and annotations reach its pods. So does all of a component but its scaling."""
    of_components = (path[2:] for path in paths if path[0] == "spec" and path[1:2] != ("canary",) and path[2:])
    is_relabelled = any(path[:2] in (("metadata", "labels"), ("metadata", "annotations")) for path in paths)
    return is_relabelled or any(path[0] not in _SCALING for path in of_components)


def _services(service: Manifest) -> list[Node]:
    """Their ports depend on the deployment mode, and are left unjudged."""
    names = [service.name.text + service_suffix(role, holder) for role, holder in components_of(service.node)]
    return [node_of({"metadata": {"name": name}}, service.name.origin) for name in names]


def _respelt_mode(service: Manifest) -> Iterator[dict[str, Any]]:
    """The webhook writes a mode's new name over its old one. The mode cannot change, so ignoring it hides nothing."""
    if service.metadata["annotations"][MODE].text in OLD_MODES:
        pointer = "/metadata/annotations/" + MODE.replace("/", "~1")
        yield {"group": GROUP, "kind": service.kind.name, "name": service.name.text, "jsonPointers": [pointer]}


_IMMUTABLE = Immutable(
    [
        Frozen(f'metadata.annotations["{MODE}"]', _changes_mode, is_by_webhook=True),
        Frozen("spec.predictor.name", _keeps_its_model, ("kserve", (0, 20)), is_by_webhook=True),
    ]
)
# Argo CD ships a health check for this kind.
_SERVICE = Workload(
    GROUP,
    "InferenceService",
    ServiceLayout(*ROLES),
    ("kserve",),
    is_batch=False,
    counting=Counting(pod_sets),
    health=None,
    immutable=_IMMUTABLE,
    rollout=Rollout(_replaces_pods),
    traits=[
        # A runtime may bring the image and `/dev/shm`. Pods that have none are checked for both in `checks/pods.py`.
        PodInjection(
            is_partial=True, mounts_shared_memory=True, amend=amended, made_pods=made_pods, dependents=dependents
        ),
        Conveniences(add_conveniences),
        MadeServices(_services, ("-predictor", "-transformer", "-explainer")),
        NameLabels((NAME_LABEL,)),
        Drift(_respelt_mode),
    ],
)

OPERATOR = Operator(
    [_SERVICE, *llm.KINDS],
    traits=[
        Checks(f"{__name__}.checks"),
        Observed(f"{__name__}.live"),
        Importing(f"{__name__}.importing"),
        Inventoried([f"clusterservingruntimes.{GROUP}", f"servingruntimes.{GROUP}"]),
    ],
)
