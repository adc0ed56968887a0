"""Who wrote each field of a live object, as its `managedFields` say."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from kubeply.core.fields import Path, child
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Seq, node_of

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Tools that send a whole object, and so come to own the defaults that the server gives it too.
_SENDERS = frozenset(
    {"kubectl", "kubectl-create", "kubectl-replace", "kubectl-client-side-apply", "kubectl-last-applied"}
    | {"argocd-controller", "helm", "kustomize-controller", "helm-controller", "OpenAPI-Generator"}
)
# Tools with which a person edits one: kubectl's other commands, Argo CD's pages, k9s, Lens and the dashboards.
_EDITORS = ("kubectl-", "argocd-server", "k9s", "node-fetch", "Mozilla", "dashboard", "headlamp")
_ATOMIC = ("elector", "Ref")  # the endings of the mappings that are owned whole


class Owner(NamedTuple):
    """One manager, and what it owns at and below some place."""

    name: str
    time: str
    is_apply: bool  # on the server, so it owns just what it sent
    has_last_applied: bool  # so that annotation says what it sent
    fields: Node
    is_exact: bool = True  # False inside a list or mapping that is owned whole

    @property
    def is_sender(self) -> bool:
        return self.name in _SENDERS

    @property
    def is_editor(self) -> bool:
        return self.name.startswith(_EDITORS) and not self.is_sender


def owners_of(live: Node) -> list[Owner]:
    return [
        Owner(
            entry["manager"].text,
            entry["time"].text,
            entry["operation"].text == "Apply",
            entry["fieldsV1"].at("f:metadata", "f:annotations", f"f:{LAST_APPLIED}").is_set,
            entry["fieldsV1"],
        )
        for entry in live["metadata"]["managedFields"]
        if entry["subresource"].text != "status"
    ]


def last_applied(live: Node) -> Node:
    with suppress(ValueError):
        return node_of(json.loads(live["metadata"]["annotations"][LAST_APPLIED].text))
    return ABSENT


def of_field(owners: Sequence[Owner], key: str, holder_key: str) -> list[Owner]:
    found = []
    for owner in owners:
        if not owner.is_exact or (not owner.fields and holder_key.endswith(_ATOMIC)):
            found.append(owner._replace(is_exact=False))
        elif (inner := owner.fields[f"f:{key}"]).is_set:
            found.append(owner._replace(fields=inner))
    return found


def of_item(owners: Sequence[Owner], item: Node) -> list[Owner]:
    found = []
    for owner in owners:
        if not owner.is_exact or not owner.fields:
            found.append(owner._replace(is_exact=False))
        else:
            found += (owner._replace(fields=inner) for key, inner in owner.fields.fields.items() if _names(key, item))
    return found


@memoize
def _parsed(key: str) -> Node:
    with suppress(ValueError):
        return node_of(json.loads(key[2:]))
    return ABSENT


def _names(key: str, item: Node) -> bool:
    """`k:{"name":"main"}` names an item by its keys, and `v:"text"` by its value."""
    if key.startswith("v:"):
        return _parsed(key).value == item.value
    return key.startswith("k:") and all(item[name].value == each.value for name, each in _parsed(key).fields.items())


def manager_at(live: Node, path: Path) -> str:
    """The last to write there. Nobody is recorded as having removed a field."""
    if path[:1] == ("stringData",):
        path = ("data", *path[1:])
    owners, key = owners_of(live), ""
    for step in path:
        if step is None or (type(live) is Seq and not child(live, step).is_set and not isinstance(step, str)):
            return _latest(owners) if step is None else ""
        if live.value is not None:  # the rest is inside a document that a string holds
            break
        live = child(live, step)
        owners = of_field(owners, step, key) if isinstance(step, str) else of_item(owners, live)
        key = step if isinstance(step, str) else ""
    return _latest(owners) if live.is_set else ""


def _latest(owners: Sequence[Owner]) -> str:
    """Times count in seconds, and within one an edit follows what it edits."""
    return max(owners, key=lambda owner: (owner.time, not owner.is_sender)).name if owners else ""
