"""A live object as the manifest that would have made it: less all that the server and controllers filled in."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubeply.core.fields import Match, Path, item_segments
from kubeply.core.nodes import ABSENT, NOWHERE, Map, Node, Seq, node_of, with_field, without
from kubeply.features.live.defaults import is_default, is_derived, is_of_strings, is_same_scalar, says_nothing
from kubeply.features.live.managers import Owner, last_applied, of_field, of_item, owners_of
from kubeply.kube.schema import ANY, Type
from kubeply.operators.argocd import syncing

_OF_METADATA = ("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
# What the tools that apply an object add to it.
_BOOKKEEPING = (
    "kubectl.kubernetes.io/last-",
    "kubectl.kubernetes.io/restartedAt",
    *syncing.BOOKKEEPING,
    "kubernetes.io/change-cause",
)
_TRACKING_LABEL = ("metadata", "labels", "app.kubernetes.io/instance")


class _Place(NamedTuple):
    """One place in the live object, with what stands there in the manifest and in what was last applied."""

    live: Node
    written: Node
    applied: Node
    owners: Sequence[Owner]
    type: Type
    keys: Path  # with None for each item


def as_applied(live: Node, written: Node, type: Type) -> Node:
    applied, kind = last_applied(live), written["kind"].text
    group = written["apiVersion"].text.rpartition("/")[0]
    is_built_in = "." not in group or (group.endswith(".k8s.io") and not group.startswith(("gateway.", "snapshot.")))
    metadata = {key: value for key, value in live["metadata"].fields.items() if key in _OF_METADATA}
    # A manifest's status is either ignored or its controller's to change.
    body = with_field(with_field(live, ["status"], written["status"]), ["metadata"], Map(metadata, NOWHERE))
    body = with_field(body, ("metadata", "namespace"), written["metadata"]["namespace"])
    is_secret = (group, kind) == ("", "Secret")
    if is_secret:
        applied = with_field(applied, ["data"], node_of({**applied["data"].fields, **applied["stringData"].fields}))
        written_data = node_of({**written["data"].fields, **written["stringData"].fields})
        stated, written = written, with_field(without(written, frozenset(["stringData"])), ["data"], written_data)
    found = _Projection(kind, is_built_in, last_applied(live).is_set).of(
        _Place(body, written, applied, owners_of(live), type, ())
    )
    if kind == "CustomResourceDefinition":
        found = with_field(found, ("status", "storedVersions"), live["status"]["storedVersions"])
    return _with_string_data(found, stated) if is_secret else found


def _with_string_data(live: Node, written: Node) -> Node:
    """The server moves `stringData` into `data`."""
    data, texts = dict(live["data"].fields), {}
    for key in written["stringData"].fields.keys() & data.keys():
        texts[key] = b64decode(data.pop(key).text).decode(errors="replace")
        data |= {key: written["data"][key]} if key in written["data"] else {}
    for key, values in (("data", data), ("stringData", texts)):
        live = with_field(live, [key], node_of(values) if values or written[key].is_set else ABSENT)
    return live


class _Projection:
    def __init__(self, kind: str, is_built_in: bool, has_record: bool) -> None:
        self.has_record = has_record
        self.kind = kind
        self.is_built_in = is_built_in

    def of(self, place: _Place) -> Node:
        live, written, _, _, its_type, keys = place
        if keys and says_nothing(keys, written):
            extra = self._unwritten(place) if live.is_set and not says_nothing(keys, live) else ABSENT
            return extra if extra.is_set else written
        if not live.is_set:
            return written if self._was_dropped(place) else ABSENT
        if type(live) is not type(written):
            return live
        if type(live) is Map:
            return self._mapping(place)
        if type(live) is Seq:
            return self._list(place)
        return written if is_same_scalar(keys, written, live, its_type.form == "quantity") else live

    def _was_dropped(self, place: _Place) -> bool:
        """An operator that writes its object back leaves out zeros, and a mapping goes with its last field."""
        written, keys = place.written, place.keys
        if written.fields:
            inner = (self._below(place, key) for key in written.fields)
            return all(says_nothing(each.keys, each.written) or self._was_dropped(each) for each in inner)
        is_users_key = len(keys) > 1 and is_of_strings(keys[-2])
        # Where the last manifest is on record and lacks the zero, that is new.
        return not (written or self.is_built_in or is_users_key) and (place.applied.is_set or not self.has_record)

    def _below(self, place: _Place, key: str) -> _Place:
        live, written, applied, owners, its_type, keys = place
        owners = of_field(owners, key, str(keys[-1]) if keys else "")
        return _Place(live[key], written[key], applied[key], owners, its_type.child(key), (*keys, key))

    def _mapping(self, place: _Place) -> Node:
        fields = {key: self.of(self._below(place, key)) for key in {**place.written.fields, **place.live.fields}}
        return Map({key: value for key, value in fields.items() if value is not ABSENT}, NOWHERE)

    def _list(self, place: _Place) -> Node:
        live, written, applied, owners, its_type, keys = place
        if type(written.first or live.first) is not Map and not its_type.is_set and keys[-1] != "finalizers":
            return live
        partners, applieds = partners_of(live, written, its_type), partners_of(live, applied, its_type)
        items = []
        for item, partner, its_applied in zip(live.items, partners, applieds, strict=True):
            inner = _Place(item, partner, its_applied, of_item(owners, item), its_type.values or ANY, (*keys, None))
            if partner.is_set:
                items.append(self.of(inner) if partner else item)
            elif self._is_someones(inner):
                items.append(self._unwritten(inner) or item)
        return Seq(items, NOWHERE)

    def _unwritten(self, place: _Place) -> Node:
        """As much of a value that the manifest lacks as a person or an earlier manifest put there."""
        live, keys = place.live, place.keys
        if str(keys[-1]).startswith(_BOOKKEEPING) or (keys == _TRACKING_LABEL and self._is_tracked(place)):
            return ABSENT
        if live.fields:
            return self._mapping(place._replace(written=ABSENT)) or ABSENT
        if type(live.first) is Map:
            return self._list(place._replace(written=ABSENT)) or ABSENT
        return live if self._is_someones(place) else ABSENT

    def _is_tracked(self, place: _Place) -> bool:
        return any(owner.name == "argocd-controller" for owner in place.owners)

    def _is_someones(self, place: _Place) -> bool:
        live, _, applied, owners, _, keys = place
        if applied or (applied.is_set and applied.value == live.value):
            return True
        if live.value is None and not live:  # the server gives empty mappings of its own
            return False
        is_users_key = keys[-1] is None or (len(keys) > 1 and is_of_strings(keys[-2]))
        for owner in owners:
            if not (owner.is_editor or (owner.is_sender and not owner.has_last_applied)):
                continue
            if owner.is_exact and owner.is_apply:
                return True
            if not is_users_key and is_default(str(keys[-1]), live):
                continue
            if owner.is_exact and owner.is_editor and keys[-1] not in ("serviceAccount", "targetPort"):
                return True
            # It may be a default that this manager came to own: only those of Kubernetes' own types are known.
            is_known = self.is_built_in or is_users_key or "containers" in keys
            if is_known and not is_derived(keys) and not self._is_copied(keys):
                return True
        return False

    def _is_copied(self, keys: Path) -> bool:
        """What the server copies from elsewhere in the object, or admission adds to a Pod."""
        if self.kind == "Pod":
            return not {"requests", "tolerations", "nodeSelector", "hostPort"}.isdisjoint(keys)
        is_from_template = keys[:2] in (("metadata", "labels"), ("spec", "selector"))
        return is_from_template and self.kind in ("Job", "ReplicationController")


def partners_of(live: Node, other: Node, its_type: Type) -> list[Node]:
    """For each live item, the same item of the other list, if it has one."""
    if not other.items or not live.items:
        return [ABSENT] * len(live.items)
    keys = its_type.keys or next(((each.key,) for each in item_segments(other)[:1] if isinstance(each, Match)), ())
    left = dict(enumerate(other.items))
    found = [ABSENT] * len(live.items)

    def pair(is_partner: Callable[[Node, Node], bool]) -> None:
        for index, item in enumerate(live.items):
            if found[index] is ABSENT and (at := next((at for at in left if is_partner(left[at], item)), -1)) >= 0:
                found[index] = left.pop(at)

    if keys and type(other.first) is Map:
        pair(lambda stated, item: all(stated[key].text in ("", item[key].text) for key in keys))
    else:
        pair(lambda stated, item: stated.plain() == item.plain())
        pair(is_within)
        # An item that was edited stands where it stood.
        for index in [at for at in left if at < len(found) and found[at] is ABSENT and type(other.first) is Map]:
            found[index] = left.pop(index)
    return found


def is_within(stated: Node, live: Node) -> bool:
    """Whether the live value is the stated one, with defaults."""
    if type(stated) is Map:
        pairs = ((key, value) for key, value in stated.fields.items() if not says_nothing((key,), value))
        return all(is_within(value, live[key]) for key, value in pairs)
    if type(stated) is Seq:
        return len(stated.items) == len(live.items) and all(map(is_within, stated.items, live.items))
    return stated.text == live.text
