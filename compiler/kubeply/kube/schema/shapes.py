"""A Type as one cluster takes it.

A field must get past the CRD that holds it, if there is one, and past the cluster's own API if it is Kubernetes'.
The CRD is the cluster's own where the cluster gave it, and otherwise the one that its operator's release ships.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT
from kubeply.core.versions import Version
from kubeply.kube.schema import manifest_type
from kubeply.kube.schema.catalog import (
    api_for,
    is_filled_in,
    is_newer_than_known,
    is_older_than_known,
    nearest_release,
    pod_api,
    releases,
)
from kubeply.kube.schema.crds import crd_type
from kubeply.kube.schema.model import ANY, Field, Type
from kubeply.kube.schema.tables import KUBERNETES
from kubeply.kube.target import NEWEST, Target

# All that the operators' CRDs keep of any `metadata` but the object's own.
EMBEDDED_METADATA = frozenset(["annotations", "finalizers", "labels", "name", "namespace"])


class Release(Struct, frozen=True):
    """What a cluster runs of Kubernetes or of an operator."""

    owner: str
    stated: Version
    known: Version  # the known release that stands for it
    is_newer: bool  # than any that is known, so it may have fields and values that no table has
    is_older: bool


class Releases(NamedTuple):
    """The releases that decide a value's shape."""

    kubernetes: Release
    operator: Release | None = None
    is_custom: bool = False  # inside a custom resource
    is_undescribed: bool = False  # of a kind whose controller may fill in anything that its CRD does not require


class Lack(Struct, frozen=True):
    """Why a cluster does not keep a field that some version has."""

    release: Release | None  # None for a CRD of no known operator
    kept_by: tuple[Version, ...] = ()  # the known releases that do keep it
    gate: str = ""
    by_own_crd: bool = False


def release_of(owner: str, target: Target) -> Release:
    stated = target.kubernetes if owner == KUBERNETES else target.operators.get(owner, NEWEST)
    known = nearest_release(owner, stated) if releases(owner) else stated
    return Release(owner, stated, known, is_newer_than_known(owner, stated), is_older_than_known(owner, stated))


class Shape:
    """Shapes hash by identity, and clusters whose versions agree get the same ones."""

    def __init__(self, type: Type, name: str, written: Type | None, scope: Releases, parent: Type, is_native: bool):
        self.type = type
        self.name = name
        self.written = written  # what the cluster's own CRD has here
        self.scope = scope
        self.parent = parent  # the mapping that holds it, for telling where a stray key belongs
        self.is_native = is_native  # part of a Kubernetes type
        self.crd = None if written is ANY else written
        self.keywords = self.crd.keywords if self.crd else ABSENT
        # The Types that a value must satisfy, each with whether its lists of values are known to be whole.
        self.rules: list[tuple[Type, bool]] = [(self.crd, True)] if self.crd else []
        if type is not ANY and (is_native or not self.crd):
            release = scope.kubernetes if is_native else scope.operator
            self.rules.append((type, not (release and release.is_newer)))
        self.form = self.rules[0][0].form if self.rules else "any"
        self.kept: dict[str, Shape] = {}  # the fields met so far that the cluster keeps
        self.required = self._required() if self.form == "mapping" else ()
        # A scalar of this class is right without a closer look.
        is_plain = all(rule.form == self.form and not rule.limits and not rule.format for rule, _ in self.rules)
        self.plain = {"string": str, "boolean": bool}.get(self.form) if is_plain and not self.keywords else None

    @cached_property
    def values(self) -> Shape | None:
        """A list's items, or a mapping's values under keys that are not its fields."""
        if not (self.crd or self.type).values or (self.type.fields and self.is_native and not self.type.values):
            return None
        values, written = self.type.values or ANY, self.crd.values if self.crd else self.written
        return self._child(values, values.name, written, self.parent if self.form == "list" else self.type)

    @property
    def is_open(self) -> bool:
        """Whether it may have fields that kubeply has never heard of."""
        if self.crd and self.crd.values is None:
            return False
        kubernetes, operator = self.scope.kubernetes, self._shipped
        if self.is_native:
            return kubernetes.is_newer and (operator is None or operator.is_newer)
        return operator is not None and operator.is_newer

    @property
    def _shipped(self) -> Release | None:
        """The operator release whose CRD counts here."""
        return self.scope.operator if self.written is None else None

    @property
    def _embedded(self) -> Version | None:
        """The Kubernetes version that this type was copied into the CRD from."""
        operator = self._shipped
        return pod_api(operator.owner, operator.known) if operator and not operator.is_newer else None

    def _own(self, key: str) -> Field | None:
        """The field as the cluster's release of the type's owner has it."""
        release = self.scope.kubernetes if self.is_native else self._shipped
        return self.type.field_at(key, release.known) if release else None

    def _required(self) -> tuple[str, ...]:
        required = dict.fromkeys(self.crd.history if self.crd else ())
        # What an unknown operator does with a part of a pod is its own affair.
        if self.crd and not self.scope.operator:
            return tuple(required)
        embedded = self._embedded if self.is_native else None
        for key in self.type.history:
            own, copied = self._own(key), embedded and self.type.field_at(key, embedded)
            if (own and own.is_required and not own.is_unenforced) or (copied and copied.is_required):
                required[key] = None
        operator = self.scope.operator
        return tuple(key for key in required if not (operator and is_filled_in(operator.owner, self.name, key)))

    def takes_null(self, key: str) -> bool:
        return self.crd is not None and self.crd.child(key).takes_null

    def field(self, key: str) -> Shape:
        """The shape of one of `type.fields`, whether the cluster keeps it or not."""
        union = child = self.type.fields[key]
        if self.parent is ANY and key == "metadata":
            # An object's own metadata is the API server's affair, whatever its CRD says.
            return _shape(child, child.name, None, Releases(self.scope.kubernetes), self.type, True)
        own = self._own(key)
        # The union also holds what a cluster's CRD adds, and the later fields of a type that was renamed.
        has_more = self.written is not None and union.form in ("mapping", "list")
        if own and not has_more and not (self.is_native and own.type.fields.keys() < union.fields.keys()):
            child = own.type
        if self.is_native and union.owner and (embedded := self._embedded) and embedded < self.scope.kubernetes.known:
            copied = self.type.field_at(key, embedded)
            child = copied.type if copied else child
        return self._child(child, union.name, self.written and self.written.child(key), self.type)

    def _child(self, child: Type, name: str, written: Type | None, parent: Type) -> Shape:
        if child is ANY and written:
            child = written
        is_native = child.owner == KUBERNETES if child.owner else self.is_native
        return _shape(child, name, written, self.scope, parent, is_native)

    def lack(self, key: str) -> Lack | None:
        """Why the cluster does not keep one of `type.fields`, if it does not."""
        operator, kubernetes = self.scope.operator, self.scope.kubernetes
        if self.crd and self.crd.values is None and key not in self.crd.fields:
            return Lack(operator, self._kept_by(operator, key) if operator else (), by_own_crd=True)
        if (shipped := self._shipped) and not self._is_shipped_with(shipped.owner, shipped.known, key):
            kept_by = self._kept_by(shipped, key)
            is_too_new = self.is_native and not kept_by and self.name != "ObjectMeta"
            if not (shipped.is_newer and is_too_new):
                return Lack(shipped, kept_by)
        own = self._own(key)
        if self.is_native and (own is None or (own.gate and not kubernetes.is_newer)):
            fields = {version: self.type.field_at(key, version) for version in releases(KUBERNETES)}
            kept_by = tuple(version for version, field in fields.items() if field and not field.gate)
            return Lack(kubernetes, kept_by, own.gate if own else "")
        return None

    def _kept_by(self, operator: Release, key: str) -> tuple[Version, ...]:
        return tuple(each for each in releases(operator.owner) if self._is_shipped_with(operator.owner, each, key))

    def _is_shipped_with(self, operator: str, release: Version, key: str) -> bool:
        if self.name == "ObjectMeta":
            return key in EMBEDDED_METADATA
        version = pod_api(operator, release) if self.is_native else release
        return version is None or self.type.field_at(key, version) is not None


_shape = memoize(Shape)


@memoize
def object_shape(api_version: str, kind: str, target: Target) -> Shape:
    api = api_for(api_version, kind, target)
    is_native = api is not None and api.owner == KUBERNETES
    operator = release_of(api.owner, target) if api and not is_native else None
    is_undescribed = not api and not target.catalogue.kind(api_version.rpartition("/")[0], kind).is_described
    scope = Releases(release_of(KUBERNETES, target), operator, not is_native, is_undescribed)
    union = manifest_type(api_version, kind, target)
    return _shape(union, union.name, crd_type(api_version, kind, target), scope, ANY, is_native)


def loose_shape(type: Type, holder: Shape) -> Shape:
    """A Kubernetes type that stands where no CRD describes it."""
    return _shape(type, type.name, None, holder.scope._replace(operator=None), _NO_PARENT, True)


_NO_PARENT = Type("mapping")
