"""Kubernetes' strategic merge patch, which is how Argo applies `podSpecPatch` and `templateDefaults`.

Unlike the merge of layers, it replaces every list that has no key.
"""

from __future__ import annotations

from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq, node_of
from kubeply.kube.schema import ANY, Type
from kubeply.language.merge.orderings import spelling


def patched(base: Node, patch: Node, type_: Type) -> Node:
    word = patch["$patch"].text
    if patch is ABSENT:
        return base
    if type(patch) is Null or word == "delete":
        return ABSENT
    if type(patch) is Map:
        fields = {} if word == "replace" else dict(base.fields)
        for key, child in patch.fields.items():
            fields[key] = ABSENT if key.startswith("$") else patched(fields.get(key, ABSENT), child, type_.child(key))
        kept = {key: child for key, child in fields.items() if child is not ABSENT}
        return Map(kept, (base if base.is_set else patch).origin)
    if type(patch) is not Seq or not type_.keys:
        return patch
    name, marks = type_.keys[0], [item for item in patch.items if item.fields.keys() == {"$patch"}]
    items = {} if marks else {item[name].text or id(item): item for item in base.items}
    for item in (item for item in patch.items if item not in marks):
        own = item[name].text or id(item)
        items[own] = patched(items.get(own, ABSENT), item, type_.values or ANY)
    return Seq([item for item in items.values() if item is not ABSENT], (base if base.is_set else patch).origin)


def patch_between(old: Node, new: Node, type_: Type) -> Node:
    """The least patch that makes `new` of `old`. `ABSENT` where they differ at most in the order of keyed items."""
    if old is new or not (old.is_set or new.is_set):
        return ABSENT
    if not new.is_set:
        return Null(old.origin) if old or old.text else ABSENT
    if type(old) is Map and type(new) is Map:
        keys = {**old.fields, **new.fields}
        fields = {
            key: part for key in keys if (part := patch_between(old[key], new[key], type_.child(key))) is not ABSENT
        }
        return Map(fields, new.origin) if fields else ABSENT
    if type(old) is not Seq or type(new) is not Seq or not type_.keys:
        return ABSENT if spelling(old) == spelling(new) or not (old.is_set or new or new.text) else new
    name = type_.keys[0]
    lower = {item[name].text: item for item in old.items}
    items = [
        node_of({name: item[name], **part.fields}, item.origin)
        for item in new.items
        if (part := patch_between(lower.get(item[name].text, ABSENT), item, type_.values or ANY)).is_set
    ]
    gone = lower.keys() - {item[name].text for item in new.items}
    items += (node_of({name: lower[each][name], "$patch": "delete"}, new.origin) for each in sorted(gone))
    return Seq(items, new.origin) if items else ABSENT
