"""What a set of manifests is judged against."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from types import MappingProxyType

from kubeply.core.nodes import NOWHERE, Node, Origin
from kubeply.core.versions import Version
from kubeply.kube.catalogue import BUILT_IN, Catalogue
from kubeply.kube.definitions import Definitions

# Compares above every release, so it stands for "the newest known".
NEWEST: Version = (10**6, 0, 0)


class Target:
    """A cluster's versions, and its project's kinds. Targets hash by identity, so that checks can be memoized."""

    def __init__(
        self,
        name: str = "",
        *,
        kubernetes: Version = NEWEST,
        operators: Mapping[str, Version] = MappingProxyType({}),
        crds: Definitions | Sequence[Node] = (),
        has_argocd: bool = False,
        sync_options: Sequence[Node] = (),
        assumes_operators: bool = False,
        catalogue: Catalogue = BUILT_IN,
        origin: Origin = NOWHERE,
        version_origins: Mapping[str, Origin] = MappingProxyType({}),
    ) -> None:
        self.name = name
        self.kubernetes = kubernetes
        self.operators = operators  # those that were stated
        self.crds = Definitions.of(crds)
        self.has_argocd = has_argocd
        self.sync_options = sync_options  # of the Cluster's `argocd.syncPolicy`, which hold for every synced object
        self.assumes_operators = assumes_operators  # `lint` with no cluster takes the newest of any not stated
        self.catalogue = catalogue
        self.origin = origin  # the Cluster document
        self.version_origins = version_origins  # by operator name, or `kubernetes`

    def with_crds(self, crds: Sequence[Node]) -> Target:
        """With CRDs that are applied along with the manifests. Those that were stated still count for more."""
        widened = copy(self)
        widened.crds = Definitions.of(crds) + self.crds
        return widened

    def runs(self, operator: str) -> bool:
        """Whether the cluster is said to have it."""
        return operator in self.operators or (self.has_argocd and operator == "argo-cd")

    def version(self, operator: str) -> Version:
        """The operator's version in three parts, for comparing. One stated as `1.9` is the newest `1.9.x`."""
        return (*self.operators.get(operator, NEWEST), NEWEST[0])[:3]
