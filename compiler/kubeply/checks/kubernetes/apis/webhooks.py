"""How the API server reaches a webhook, for admission or for conversion."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.kubernetes.apis.rules import DISTINCT, LETTER_LABEL, all_of, mapping, one_among
from kubeply.checks.requirements import FILLED, MAX_INT32, PORT_NUMBER, SUBDOMAIN, Form, each, filled
from kubeply.core.codes import INVALID_VALUE
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node

_URL = Form(
    INVALID_VALUE,
    r"(?i:https)://[^/?#@\s]+(?:/[^?#]*)?\??#?",
    MAX_INT32,
    "write `https://host/path`, with no user, query or fragment",
)
_PATH = Form(
    INVALID_VALUE,
    rf"/|(?:/(?![^/]{{254}}){SUBDOMAIN.pattern})+/?",
    MAX_INT32,
    "start it with `/`, and use lower-case letters, digits and inner `-` and `.` in each part",
)


def _has_known_version(versions: Node, key: str) -> Iterator[Finding]:
    if versions.items and not any(version.text in ("v1", "v1beta1") for version in versions):
        yield INVALID_VALUE.error(versions, f"`{key}` has no version that the API server supports", help="add `v1`")


SERVICE = mapping(name=FILLED, namespace=FILLED, port=PORT_NUMBER, path=_PATH)
CLIENT = mapping(one_among("service", "url", is_given=lambda node: node.is_set), url=filled(_URL), service=SERVICE)
REVIEW_VERSIONS = filled(all_of(each(filled(LETTER_LABEL)), DISTINCT, _has_known_version))
