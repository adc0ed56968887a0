"""The faults in one layer's `images`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.images import full_form, parse_image
from kubeply.core.nodes import Map, Node
from kubeply.language.documents.validation import unknown_key

_REPOSITORY = r"[a-zA-Z0-9\[][-a-zA-Z0-9._:/\[\]]*\*?|\*"
_FORMS = {
    "name": (_REPOSITORY, "write a repository, such as `mirror.example.com/web`"),
    "tag": (r"[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}", "use letters, digits, `_`, `.` and `-`; a digest goes in `digest`"),
    "digest": (r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}", "write `sha256:` and 64 digits"),
}


def entry_faults(images: Node) -> Iterator[Finding]:
    first: dict[str, Node] = {}
    for key, entry in images.fields.items():
        if key == "$patch":
            continue
        if not _is_repository(key):
            help = "write it with no tag or digest, and with at most one `*`, at its end"
            yield codes.INVALID_VALUE.error(entry.origin, f"`{key}` is not a repository", help=help)
        elif (other := first.setdefault(full_form(key), entry)) is not entry:
            message, also = f"`{full_form(key)}` is here twice", [("the first is", other.origin)]
            yield codes.DUPLICATE_KEY.error(entry.origin, message, help="join the two", also=also)
        elif entry.is_set and type(entry) is not Map:
            message = f"an entry of `images` must be a mapping, not {describe(entry)}"
            yield codes.WRONG_TYPE.error(entry, message, help="write `{tag: ...}`, `{digest: ...}` or `{name: ...}`")
        for field, value in entry.fields.items():
            yield from _field_faults(key, field, value)


def _is_repository(text: str) -> bool:
    return (
        bool(re.fullmatch(_REPOSITORY, text)) and "://" not in text and (text[-1] == "*" or not parse_image(text).tag)
    )


def _field_faults(key: str, field: str, value: Node) -> Iterator[Finding]:
    if field not in _FORMS:
        if field != "$patch":
            finding = unknown_key(field, value, _FORMS)
            kustomize = field.removeprefix("new").lower()
            yield finding._replace(help=f"write `{kustomize}`") if kustomize in _FORMS else finding
    elif value.is_set:
        form, help = _FORMS[field]
        if not re.fullmatch(form, value.text) or (field == "name" and not _is_repository(value.text)):
            yield codes.INVALID_VALUE.error(value, f"`{field}` cannot be {describe(value)}", help=help)
        elif field == "name" and value.text.endswith("*") and not key.endswith("*"):
            message = f"this `*` has nothing to copy, since `{key}` has none"
            yield codes.INVALID_VALUE.error(value, message, help="write the repository out")
