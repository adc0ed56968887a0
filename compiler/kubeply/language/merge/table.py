"""The one table of how two values combine, by the schema type that they have."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from functools import cached_property

from msgspec import Struct

from kubeply.core.fields import Match, Path, Segment
from kubeply.core.memory import interned
from kubeply.core.nodes import Node
from kubeply.kube.embedded import VERBATIM, Embedding, embedding_of
from kubeply.kube.schema import ANY, Type
from kubeply.language.documents.rule_syntax import Rule


class Strategy(Enum):
    """Each value is the rule in the words that `rules` and `explain` print."""

    HIGHER_WINS = "the higher value wins"
    BY_KEY = "merged key by key"
    BY_ITEM = "merged item by item"
    UNION = "joined, the lower items first and equal items once"
    CROSS = "each term combined with each lower one, so that both layers' terms hold"
    APPEND = "appended"
    REPLACE = "replaced whole"
    DOCUMENT = "merged as a mapping, then written as a string"


# Lists that Kubernetes does not key, by their items' type.
UNKEYED_LISTS = {
    "Toleration": Strategy.UNION,
    "EnvFromSource": Strategy.UNION,
    "PreferredSchedulingTerm": Strategy.UNION,
    "PodAffinityTerm": Strategy.UNION,
    "WeightedPodAffinityTerm": Strategy.UNION,
    "NodeSelectorTerm": Strategy.CROSS,
}
# The fields that make two items of a union equal, where not all of them do.
EQUAL_BY = {"Toleration": ("key", "operator", "value", "effect")}
# What Kubernetes assumes for an identifying field that is left out.
DEFAULTS = {
    "Toleration": {"key": "", "operator": "Equal", "value": "", "effect": ""},
    "ContainerPort": {"protocol": "TCP"},
    "ServicePort": {"protocol": "TCP"},
    "LocalObjectReference": {"name": ""},
    "DeploymentStrategy": {"type": "RollingUpdate"},
    "DaemonSetUpdateStrategy": {"type": "RollingUpdate"},
    "StatefulSetUpdateStrategy": {"type": "RollingUpdate"},
}


class Choice(Struct, frozen=True):
    """Fields of which a mapping holds one: those in `among`, or else all but those in `besides`."""

    among: tuple[str, ...] = ()
    besides: tuple[str, ...] = ()
    of_types: str = ""  # and only those whose type's name ends so

    def keys_in(self, type: Type) -> frozenset[str]:
        keys = (key for key in self.among or type.fields if type.child(key).name.endswith(self.of_types))
        return frozenset(keys).difference(self.besides)


CHOICES = {
    "EnvVar": Choice(among=("value", "valueFrom")),
    "EnvVarSource": Choice(),
    "Volume": Choice(besides=("name",)),
    "VolumeMount": Choice(among=("subPath", "subPathExpr")),
    "Probe": Choice(among=("exec", "httpGet", "tcpSocket", "grpc")),
    "LifecycleHandler": Choice(),
    "PodResourceClaim": Choice(besides=("name",)),
    "PodDisruptionBudgetSpec": Choice(among=("minAvailable", "maxUnavailable")),
    "PersistentVolumeSpec": Choice(of_types="Source"),
    "IngressBackend": Choice(),
    "ServiceBackendPort": Choice(),
    "WebhookClientConfig": Choice(among=("url", "service")),
    "ParamRef": Choice(among=("name", "selector")),
}
# A field, and the twin that would beat it or clash with it. What a higher layer gives the first leaves the second.
TWINS = {
    "Secret": {"data": "stringData"},
    "ConfigMap": {"data": "binaryData", "binaryData": "data"},
    "PodSpec": {"serviceAccount": "serviceAccountName"},
}
# A field whose new value discards the rest of the lower mapping.
DISCRIMINATORS = {
    "DeploymentStrategy": "type",
    "DaemonSetUpdateStrategy": "type",
    "StatefulSetUpdateStrategy": "type",
    "SeccompProfile": "type",
    "AppArmorProfile": "type",
    "VolumeMount": "name",
    "CustomResourceConversion": "strategy",
    "PriorityLevelConfigurationSpec": "type",
    "LimitResponse": "type",
}
# Items that may refer to earlier ones by `$(NAME)`.
ORDERED_BY_REFERENCE = "EnvVar"

# A merge rule, with what is left of its path below a place.
Pending = tuple[tuple[Path, Rule], ...]


class Place:
    """How to merge at one position: the table's entry for its type, unless a rule says otherwise."""

    def __init__(self, type: Type, pending: Pending, embedding: Embedding | None) -> None:
        self.type = type
        self.embedding = embedding
        self.pending = tuple(entry for entry in pending if entry[0])
        self.rule = next((rule for path, rule in reversed(pending) if not path), None)
        self.keys = (self.rule.merge_key,) if self.rule and self.rule.merge_key else type.keys
        self.strategy = self._strategy()
        self.replaces = self.rule is not None and self.strategy is Strategy.REPLACE
        self.defaults: Mapping[str, str] = DEFAULTS.get(type.name, {})
        self.discriminator = DISCRIMINATORS.get(type.name, "")
        choice = CHOICES.get(type.name)
        self.choices = choice.keys_in(type) if choice else frozenset()
        self.twins: Mapping[str, str] = TWINS.get(type.name, {})
        self.has_rivals = bool(self.discriminator or self.choices or self.twins)
        self.keeps_null = type is VERBATIM and not embedding
        self.children: dict[str, Place] = {}

    def _strategy(self) -> Strategy:
        if self.rule:
            return Strategy[self.rule.merge.upper()] if self.rule.merge else Strategy.BY_ITEM
        if self.type.form == "list":
            unkeyed = Strategy.UNION if self.type.is_set else Strategy.REPLACE
            return UNKEYED_LISTS.get((self.type.values or ANY).name, Strategy.BY_ITEM if self.keys else unkeyed)
        if self.embedding:
            return Strategy.DOCUMENT
        return Strategy.BY_KEY if self.type.form == "mapping" else Strategy.HIGHER_WINS

    def child(self, key: str) -> Place:
        if key not in self.children:
            embedding = embedding_of(self.type, key)
            type = embedding.type if embedding else self.type.child(key)
            self.children[key] = place_of(type, self.pending_at(key), embedding)
        return self.children[key]

    def pending_at(self, segment: Segment) -> Pending:
        return tuple((path[1:], rule) for path, rule in self.pending if path[0] in (segment, None))

    def item(self, item: Node) -> Place:
        if not self.pending:
            return self._any_item
        pending = tuple(
            (path[1:], rule)
            for path, rule in self.pending
            if (step := path[0]) is None or (isinstance(step, Match) and step.selects(item))
        )
        return place_of(self.type.values or ANY, pending)

    @cached_property
    def _any_item(self) -> Place:
        return place_of(self.type.values or ANY, ())

    def below(self, segment: Segment) -> Place:
        if isinstance(segment, str):
            return self.child(segment)
        return place_of(self.type.values or ANY, self.pending_at(segment))

    def follow(self, path: Path) -> Place:
        place = self
        for segment in path:
            place = place.below(segment)
        return place


@interned
def place_of(type: Type, pending: Pending = (), embedding: Embedding | None = None) -> Place:
    return Place(type, pending, embedding)
