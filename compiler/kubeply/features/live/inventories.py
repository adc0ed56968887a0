"""What `pull --inventory` saves: the objects that say what can run, without what changes from day to day."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from kubeply.checks.placement.namespaces import NODE_POOL
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import COMMAND_LINE, Node, node_of
from kubeply.driver.compiler import Compiler
from kubeply.features.live.kubectl import Forbidden, Kubectl
from kubeply.features.live.pools import pools_of
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.inventory import Inventoried
from kubeply.kube.objects import ObjectId
from kubeply.language.project_index import Cluster

NOT_PULLED = Code(
    "not-pulled",
    trigger="In `pull --inventory`, you may not list one of the kinds that it saves.",
    effect="What an earlier pull saved of that kind is kept. With none, what depends on the kind is not checked.",
    fix="Ask for the right to `list` it across the cluster, or write those objects into the inventory by hand.",
    allowable=False,
)

NODES = "nodes"
# Never Secrets or ConfigMaps: an inventory is committed.
_BUILT_IN = (
    NODES,
    "namespaces",
    "resourcequotas",
    "limitranges",
    "serviceaccounts",
    "persistentvolumeclaims",
    "priorityclasses.scheduling.k8s.io",
    "runtimeclasses.node.k8s.io",
    "storageclasses.storage.k8s.io",
    "ingressclasses.networking.k8s.io",
    "deviceclasses.resource.k8s.io",
)
# The annotations that checks read. Others may hold anything, a copy of the whole object included.
_KEPT_ANNOTATIONS = ("is-default-class", "linkerd.io/", "scheduler.alpha.kubernetes.io/", "kubeply.dev/")
# A class's `parameters` and an account's `secrets` may name credentials, and no check reads them.
_DROPPED = ("metadata", "status", "secrets", "parameters")


def resources_to_pull(catalogue: Catalogue, crds: Collection[str] | None) -> list[str]:
    """`crds` names those that the cluster has, if that is known."""
    group, _, kind = NODE_POOL.partition("/")
    custom = [f"{kind.lower()}s.{group}"]
    for entry in catalogue.entries:
        if inventoried := catalogue.operator(entry).trait(Inventoried):
            custom += inventoried.resources
    return [*_BUILT_IN, *(name for name in custom if crds is None or name in crds)]


def list_all(kubectl: Kubectl, resources: Sequence[str], findings: list[Finding]) -> dict[str, list[Node]]:
    """The objects of each resource that may be listed. Raises if none may."""
    listed: dict[str, list[Node]] = {}
    denial = None
    for resource in resources:
        try:
            listed[resource] = [node_of(item) for item in kubectl.items(resource)]
        except Forbidden as refusal:
            denial = refusal
            findings.append(skipped(resource))
    if denial and not any(listed.values()):
        raise denial
    return listed


def skipped(resource: str) -> Finding:
    message = f"you may not list `{resource}`, so they were not pulled"
    return NOT_PULLED.warning(COMMAND_LINE, message, help="ask for the right to `list` them across the cluster")


def saved_forms(
    listed: Mapping[str, Sequence[Node]], pools_before: Sequence[Node], deployed: Collection[ObjectId]
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    for resource, objects in listed.items():
        if resource == NODES:
            yield resource, pools_of(objects, pools_before)
        else:
            kept = (each for each in objects if ObjectId.of(each) not in deployed and not _is_a_pods(each))
            yield resource, [_lasting(each) for each in sorted(kept, key=ObjectId.of)]


def deployed_on(compiler: Compiler, cluster: Cluster) -> set[ObjectId]:
    """The objects of its synced tasks, as far as those compile. One with no namespace goes where Argo CD sends it."""
    deployed = set()
    fallback = cluster.argocd["destination"]["namespace"].text or "default"
    for task in compiler.project_index.tasks.values() if cluster.layers else ():
        if task.runs_on(cluster) and not task.is_manual and (outcome := compiler.pipeline.outcome(task, cluster)):
            for identity in (ObjectId.of(each.manifest) for each in outcome.objects):
                deployed |= {identity, identity._replace(namespace=identity.namespace or fallback)}
    return deployed


def _is_a_pods(manifest: Node) -> bool:
    """Such as an ephemeral volume's claim, which comes and goes with its pod."""
    return any(owner["kind"].text == "Pod" for owner in manifest["metadata"]["ownerReferences"])


def _lasting(manifest: Node) -> dict[str, Any]:
    metadata = manifest["metadata"]
    annotations = metadata["annotations"].fields.items()
    kept = {key: metadata[key].plain() for key in ("name", "namespace", "labels")}
    kept["annotations"] = {
        key: value.text for key, value in annotations if any(part in key for part in _KEPT_ANNOTATIONS)
    }
    saved = {key: manifest[key].plain() for key in ("apiVersion", "kind")}
    saved["metadata"] = {key: value for key, value in kept.items() if value}
    saved |= {key: value.plain() for key, value in manifest.fields.items() if key not in _DROPPED}
    if saved["kind"] == "Namespace":
        saved.pop("spec", None)
    if state := manifest["status"]["state"].text:  # a queue that was closed says so only here
        saved["status"] = {"state": state}
    return saved
