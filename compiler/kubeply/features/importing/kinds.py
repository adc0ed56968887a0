"""What `import` knows of each kind: its pods, its type, and what its operator says of importing it."""

from __future__ import annotations

from collections.abc import Iterable

from kubeply.core.nodes import Node
from kubeply.core.versions import show_version
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.kinds import BUILT_IN_KINDS, Kind, Pod
from kubeply.kube.schema import Type, is_namespaced, manifest_type, newest_release
from kubeply.kube.schema.catalog import api_for
from kubeply.kube.target import NEWEST, Target
from kubeply.language.evaluate.templates import Templates
from kubeply.language.importing import Importer, Importing, Typing, pruned
from kubeply.language.nesting import Nesting
from kubeply.operators import shipped_catalogue

_NAME_LABEL = "app.kubernetes.io/name"


class Kinds:
    """All that kubeply ships, whichever of them the project lists, and those that the project describes."""

    def __init__(self, own: Catalogue, templates: Templates) -> None:
        self._own = own
        self._templates = templates
        self._shipped = shipped_catalogue()
        self.target = Target(catalogue=self._shipped)
        self._typings = dict(_BUILT_IN)
        self.importers: list[Importer] = []
        for operator in self._shipped.operators():
            if trait := operator.trait(Importing):
                self.importers.append(importer := trait.load())
                self._typings |= {
                    kind: importer.kinds[kind.name] for kind in operator.kinds if kind.name in importer.kinds
                }
        self.operator_names = self._shipped.operator_names
        self.divisible = self._shipped.role_names().union(*(each.divisible for each in self.importers))
        self.personal = frozenset[str]().union(*(each.personal for each in self.importers))
        self.server_defaults = {name: each for one in self.importers for name, each in one.server_defaults.items()}

    def of(self, manifest: Node) -> Kind:
        kind = self._own.kind_of(manifest)
        return kind if kind.is_described else self._shipped.kind_of(manifest)

    def pods_of(self, manifest: Node) -> tuple[Pod, ...]:
        return self.of(manifest).pods_in(manifest)

    def with_created(self, manifest: Node) -> list[Node]:
        """An object and, if it is a workflow, those that its steps create."""
        nesting = self.of(manifest).trait(Nesting)
        return [manifest, *(each.document for each in (nesting.created(manifest) if nesting else ()))]

    def schema_of(self, manifest: Node) -> Type:
        return manifest_type(manifest["apiVersion"].text, manifest["kind"].text, self.target)

    def is_namespaced(self, manifest: Node) -> bool:
        return is_namespaced(manifest["apiVersion"].text, manifest["kind"].text, self.target)

    def why_untyped(self, workload: Node) -> str:
        """What rules out a type before any is tried."""
        if not workload.is_set:
            return ""
        kind = self.of(workload)
        if not self.type_of(kind):
            return f"there is no type `{kind.name}`"
        return "" if "name" in workload["metadata"] else "a Task with a `type` cannot use `generateName`"

    def typing(self, kind: Kind) -> Typing:
        return self._typings.get(kind, Typing())

    def type_of(self, kind: Kind) -> str | None:
        return kind.type_name if kind.is_described and kind.type_name in self._templates.paths else None

    def made_by(self, type_name: str) -> Kind | None:
        return next((kind for kind in self._shipped.kinds() if kind.type_name == type_name), None)

    def operators_needed(self, manifests: Iterable[Node]) -> dict[str, str]:
        """Each with its newest known version."""
        needed = set()
        for manifest in (each for outer in manifests for each in self.with_created(outer)):
            api = api_for(manifest["apiVersion"].text, manifest["kind"].text, self.target)
            if operators := self.of(manifest).operators:
                needed.add(api.owner if api and api.owner in operators else operators[-1])
            elif api and api.owner in self.operator_names and api.owner != "argo-cd":  # which may run elsewhere
                needed.add(api.owner)
        return {name: show_version(newest_release(name) or NEWEST) for name in sorted(needed)}


def _runs_once(kind: Kind) -> Typing:
    path = (*kind.roles[0].template, "spec", "restartPolicy")
    return Typing(lambda workload: pruned(workload, path) if workload.at(*path).text == "Never" else workload)


def _without_selection(workload: Node) -> Node:
    spec = workload["spec"]
    for key, value in spec["selector"]["matchLabels"].fields.items():
        if spec.at("template", "metadata", "labels", key).text == value.text:
            workload = pruned(workload, ("spec", "template", "metadata", "labels", key))
    is_usual = spec["selector"].plain() == {"matchLabels": {_NAME_LABEL: workload["metadata"]["name"].text}}
    return pruned(workload, ("spec", "selector")) if is_usual else workload


_BUILT_IN = {
    **{kind: _runs_once(kind) for kind in BUILT_IN_KINDS if kind.name in ("Pod", "Job", "CronJob")},
    **{kind: Typing(_without_selection) for kind in BUILT_IN_KINDS if kind.name in ("Deployment", "StatefulSet")},
}
