"""What a live cluster holds, asked for by kind and namespace, and so in calls that do not grow with its objects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import ABSENT, Node, node_of
from kubeply.features.live.kubectl import Forbidden, Kubectl
from kubeply.kube.schema import is_namespaced
from kubeply.language.rules.subjects import Outcome

_AT_ONCE = 4


class Query(NamedTuple):
    api_version: str  # `GROUP/` for whichever version the cluster prefers
    kind: str
    namespace: str  # empty for the context's own, and for a kind that has none

    @property
    def key(self) -> tuple[str, str, str]:
        return self.api_version.rpartition("/")[0], self.kind, self.namespace


def query_for(manifest: Node, outcome: Outcome) -> Query:
    """An object with no namespace goes where Argo CD sends it, or else where kubectl does."""
    api_version, kind, plan = manifest["apiVersion"].text, manifest["kind"].text, outcome.plan
    if not is_namespaced(api_version, kind, plan.cluster.target):
        return Query(api_version, kind, "")
    is_synced = plan.cluster.target.has_argocd and not plan.task.is_manual
    fallback = (plan.cluster.argocd["destination"]["namespace"].text or "default") if is_synced else ""
    return Query(api_version, kind, manifest["metadata"]["namespace"].text or fallback)


class Listing:
    def __init__(self, kubectl: Kubectl, with_managers: bool = False) -> None:
        self.kubectl = kubectl
        self.with_managers = with_managers
        self.unserved: set[Query] = set()
        self.denied: dict[Query, Forbidden] = {}  # of these nothing is known
        self._objects: dict[Query, dict[str, Node]] = {}
        self._asked: set[tuple[str, str, str]] = set()
        kubectl.server_version()  # so that a cluster which is out of reach is waited for once

    def fetch(self, queries: Iterable[Query]) -> None:
        if pending := [query for query in dict.fromkeys(queries) if query not in self._objects]:
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                try:
                    self._objects |= zip(pending, pool.map(self._list, pending), strict=True)
                except (CompileError, KeyboardInterrupt):
                    pool.shutdown(cancel_futures=True)
                    raise
            self._asked.update(query.key for query in pending)

    def has_asked(self, query: Query) -> bool:
        """In any version."""
        return query.key in self._asked

    def _list(self, query: Query) -> dict[str, Node]:
        try:
            items = self.kubectl.listed(*query, self.with_managers)
        except Forbidden as denial:
            self.denied[query], items = denial, []
        if items is None:
            self.unserved.add(query)
        return {node["metadata"]["name"].text: node for node in map(node_of, items or ())}

    def all(self, query: Query) -> Sequence[Node]:
        return list(self._objects[query].values())

    def get(self, query: Query, name: str) -> Node:
        return self._objects[query].get(name, ABSENT)

    def everything(self) -> Iterable[tuple[Query, Node]]:
        return ((query, node) for query, objects in self._objects.items() for node in objects.values())
