"""What `import` knows of each kind: its pods, its type, and what its operator says of importing it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from kubeply.core.diagnostics import Refusal
from kubeply.core.nodes import Node
from kubeply.core.versions import show_version
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.kinds import BUILT_IN_KINDS, Kind, Pod, group_of
from kubeply.kube.schema import newest_release
from kubeply.kube.schema.catalog import api_for
from kubeply.kube.target import NEWEST, Target
from kubeply.language.evaluate.templates import Templates
from kubeply.language.importing import Importer, Importing, Typing, pruned
from kubeply.operators import shipped_catalogue
from kubeply.syntax import read_source

_NAME_LABEL = "app.kubernetes.io/name"


class Kinds:
    """All that kubeply ships, whichever of them the project lists, and those that the project describes."""

    def __init__(self, own: Catalogue, templates: Templates) -> None:
        self._own = own
        self._templates = templates
        self._shipped = shipped_catalogue()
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

    def typing(self, kind: Kind) -> Typing:
        return self._typings.get(kind, Typing())

    def type_of(self, kind: Kind) -> str | None:
        """A type is named after its kind, with a prefix where two groups have a kind of that name."""
        names = (name for name, made in self.types.items() if made == (kind.group, kind.name))
        return min((name for name in names if name.endswith(kind.name)), key=len, default=None)

    @cached_property
    def types(self) -> dict[str, tuple[str, str]]:
        """The group and kind of the first object in each template."""
        found = {}
        for name, path in sorted(self._templates.paths.items()):
            with suppress(Refusal):
                text = read_source(path, name).text
                stated = [re.search(rf"(?m)^{key}: *[\"']?([\w./-]+)", text) for key in ("apiVersion", "kind")]
                if stated[0] and stated[1]:
                    found[name] = group_of(stated[0][1]), stated[1][1]
        return found

    def operators_needed(self, manifests: Iterable[Node]) -> dict[str, str]:
        """Each with its newest known version."""
        needed = set()
        for manifest in manifests:
            if operators := self.of(manifest).operators:
                api = api_for(manifest["apiVersion"].text, manifest["kind"].text, Target())
                needed.add(api.owner if api and api.owner in operators else operators[-1])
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
