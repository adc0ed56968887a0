"""CustomResourceDefinitions among a cluster's objects: they check their kinds, and their absence refuses them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks import check_structure
from kubeply.checks.cluster.index import Key, Question, kind_name, mentioned
from kubeply.checks.cluster.pod_references import is_custom
from kubeply.checks.cluster.registry import Reference, cluster_check, references
from kubeply.checks.cluster.world import World
from kubeply.checks.structure.apis import OPERATOR_MISSING
from kubeply.core.diagnostics import CompileError, Finding, did_you_mean
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, node_of
from kubeply.kube.kinds import Kind
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.catalog import every_api, find_api
from kubeply.kube.schema.crds import crds_of
from kubeply.kube.schema.tables import KUBERNETES
from kubeply.kube.target import Target

_CRD = "apiextensions.k8s.io/CustomResourceDefinition"
_DEFINED = "defined kind"


@references([_CRD])
def defined_kind(crd: Manifest) -> Iterator[Reference]:
    yield Reference(_DEFINED, node_of(f"{crd.spec['group'].text}/{_kind_of(crd.node)}"), None, is_optional=True)


def definition_key(kind: str) -> Key:
    """What a task offers if it deploys the CRD of `GROUP/Kind`."""
    return mentioned(_DEFINED, None), kind


def crd_in(world: World, kind: str) -> Node:
    """The CRD of `GROUP/Kind`, unless it is only a name in an inventory."""
    return next((crd for crd in world.referrers(_DEFINED, kind) if crd["spec"]["versions"]), ABSENT)


def _may_have_crd(kind: Kind) -> bool:
    return is_custom(kind) or (kind.group.endswith(".k8s.io") and kind.group not in _built_in_groups())


@memoize
def _built_in_groups() -> set[str]:
    return {api.api_version.rpartition("/")[0] for api in every_api() if api.owner == KUBERNETES}


@cluster_check(_may_have_crd)
def held_to_its_crd(manifest: Manifest, world: World) -> Sequence[Finding]:
    kind = kind_name(manifest.node)
    crd = world.recall(_crd_of, kind)
    if not (crd.is_set or world.is_complete(_CRD)) or _is_stated(manifest):
        return ()
    if not crd.is_set:
        return list(_undefined(manifest, world))
    known = {(each.code, each.at, each.lacks) for each in check_structure(manifest)}
    found = check_structure(Manifest(manifest.node, _with_crd(manifest.target, crd), is_manual=manifest.is_manual))
    return [each for each in found if (each.code, each.at, each.lacks) not in known]


def _crd_of(kind: str, world: World) -> Node:
    return crd_in(world, kind)


def _is_stated(manifest: Manifest) -> bool:
    """The Cluster's own `crds` count for more."""
    try:
        return crds_of(manifest.target).get((manifest.kind.group, manifest.kind.name)) is not None
    except CompileError:  # which the schema check reports
        return True


@memoize
def _with_crd(target: Target, crd: Node) -> Target:
    return target.with_crds([crd])


def _undefined(manifest: Manifest, world: World) -> Iterator[Finding]:
    group, name, target = manifest.kind.group, manifest.kind.name, manifest.target
    api = find_api(manifest.api_version, name)
    # An operator that a Cluster must list has been reported if it is not; Applications go to Argo CD's own cluster.
    if api and (api.owner == "argo-cd" or not target.assumes_operators):
        return
    if any(target.runs(each) for entry in target.catalogue.entries if group in entry.groups for each in entry.names):
        return
    is_aggregated = world.get("apiregistration.k8s.io/APIService", f"{manifest.api_version.rpartition('/')[2]}.{group}")
    space, kind = definition_key(f"{group}/{name}")
    if is_aggregated or world.is_in_doubt(Question(space, (kind,))):
        return
    siblings = [crd for crd in world.all(_CRD) if crd["metadata"]["name"].text.partition(".")[2] == group]
    # A CRD that is only a name does not say its kind.
    if any(_kind_of(crd) in ("", name) for crd in siblings):
        return
    yield OPERATOR_MISSING.error(
        manifest.node["kind"],
        f"the cluster has no CustomResourceDefinition for `{name}` in `{group}`",
        help=did_you_mean(name, map(_kind_of, siblings)) or "install its operator, or add its CRD to the inventory",
        note="the inventory lists some CRDs, so kubeply assumes that it lists them all",
    )


def _kind_of(crd: Node) -> str:
    return crd["spec"]["names"]["kind"].text
