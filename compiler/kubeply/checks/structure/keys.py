"""What to say of a key that the cluster would not keep."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, listing, nearest, suggest
from kubeply.core.nodes import Node
from kubeply.core.versions import Version, show_version
from kubeply.kube.schema import Type
from kubeply.kube.schema.catalog import releases, title_of
from kubeply.kube.schema.shapes import Lack, Release
from kubeply.kube.target import NEWEST

PRUNED_FIELD = Code(
    "pruned-field",
    trigger="A field that the cluster's Kubernetes, operator or own CRD does not have, or has behind a feature gate "
    "that is off by default.",
    effect="The API server would drop the field or refuse the object, so the workload would not do what it says.",
    fix="Remove the field, or upgrade to the version that the message names. Allow the code where the gate is on.",
)

_LINK = r"<(?:[a-z]+:[^|<>]+\|([^<>]+)|[a-z]+://([^|<>]+))>|\[([^\[\]]+)\]\([a-z]+:[^()]+\)"
_SUCCESSORS = {
    "deletionPolicy": "write `deletionStrategy`",
    "podSpecOverrides": "write `podTemplateOverrides` for Trainer 2.1, and `runtimePatches` from 2.2",
    "podTemplateOverrides": "write `runtimePatches`",
    "runtimeEnv": "write `runtimeEnvYAML`",
    "serveConfig": "write `serveConfigV2`",
    "source": "write `resourceClaimName` or `resourceClaimTemplateName` in its place",
}


def show_release(owner: str, version: Version) -> str:
    return f"{title_of(owner)} {show_version(version)}"


def show_stated(release: Release) -> str:
    return show_release(release.owner, release.known if release.stated == NEWEST else release.stated)


def link_key(key: str, value: Node) -> Finding | None:
    """Chat programs turn a key such as `nvidia.com/gpu` into a link."""
    match = re.fullmatch(_LINK, key)
    if not match:
        return None
    meant = match[1] or match[2] or match[3]
    message = f"this key is a link; a chat program probably made it from `{meant}`"
    return codes.UNKNOWN_FIELD.error(value, message, help=f"write `{meant}`")


def stray_key(key: str, value: Node, type: Type, parent: Type, *, is_open: bool = False) -> Iterator[Finding]:
    """A key that no known version has. Where the version `is_open`, only a likely slip is worth a word."""
    if link := link_key(key, value):
        yield link
        return
    shown = key if len(key) <= 80 else key[:77] + "..."
    hint = _hint(key, type, parent)
    if not is_open:
        help = hint or (f"the fields here are {listing(sorted(type.fields))}" if type.fields else "remove it")
        yield codes.UNKNOWN_FIELD.error(value, f"there is no field `{shown}` here", help=help)
    elif (guess := nearest(key, type.fields)) and abs(len(guess) - len(key)) <= 1:
        message = f"no version that kubeply knows has a field `{shown}` here"
        yield codes.UNKNOWN_FIELD.warning(value, message, help=suggest(guess))


def _hint(key: str, type: Type, parent: Type) -> str:
    guess = nearest(key, type.fields)
    if not guess or guess.lower() != key.lower():
        if below := _place_of(key, type, 1):
            return f"it belongs under {below}"
        if key in parent.fields:
            return "it belongs one level up: indent it less"
    if guess:
        return suggest(guess)
    if below := _place_of(key, type, 2):
        return f"it belongs under {below}"
    beside = _place_of(key, parent, 1)
    return f"it belongs under {beside}, one level up" if beside else ""


def _place_of(key: str, type: Type, depth: int, path: str = "") -> str:
    """The field, exactly `depth` levels down, that has this key."""
    for name, child in sorted(type.fields.items(), key=lambda field: field[0] not in ("spec", "template", "metadata")):
        is_list = child.form == "list"
        if name in ("managedFields", "ownerReferences"):
            continue
        inner = (is_list and child.values) or child
        if depth == 1 and key in inner.fields:
            return f"an item of `{path}{name}`" if is_list else f"`{path}{name}`"
        if depth > 1 and not is_list and (place := _place_of(key, inner, depth - 1, f"{path}{name}.")):
            return place
    return ""


def pruned_field(key: str, value: Node, lack: Lack) -> Iterator[Finding]:
    release = lack.release
    if release is None:
        yield PRUNED_FIELD.error(value, f"the cluster's CRD has no `{key}` here, so it is dropped", help="remove it")
        return
    later = [version for version in lack.kept_by if version > release.known]
    if lack.by_own_crd:
        message = f"the cluster's CRD has no `{key}` here, so it is dropped"
        first = f"`{key}` came with {show_release(release.owner, lack.kept_by[0])}: " if lack.kept_by else ""
        yield PRUNED_FIELD.error(value, message, help=f"{first}remove it, or install a CRD that has it")
    elif lack.gate:
        if _changes_nothing(key, value):
            return
        message = f"{show_stated(release)} drops `{key}`, since the feature gate `{lack.gate}` is off by default"
        if later:
            message += f" before {show_version(later[0])}"
        yield PRUNED_FIELD.error(value, message, help="remove it or, if the cluster has that gate on, allow this code")
    elif later:
        message = f"{show_stated(release)} drops `{key}` here: the first version to keep it is {show_version(later[0])}"
        yield PRUNED_FIELD.error(
            value, message, help=f"remove it, or upgrade to {show_release(release.owner, later[0])}"
        )
    elif lack.kept_by:
        removal = min(version for version in releases(release.owner) if version > lack.kept_by[-1])
        message = f"{show_stated(release)} drops `{key}` here: it was removed in {show_version(removal)}"
        yield PRUNED_FIELD.error(value, message, help=_SUCCESSORS.get(key, "remove it"))
    else:
        message = f"{show_stated(release)} drops `{key}` here, and no known version keeps it by default"
        yield PRUNED_FIELD.error(value, message, help="remove it")


def _changes_nothing(key: str, value: Node) -> bool:
    """Whether the object means the same without it."""
    return value.value is True if key == "hostUsers" else value.value is None and not value
