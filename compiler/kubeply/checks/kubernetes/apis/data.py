"""ConfigMaps and Secrets. No message repeats a Secret's value."""

from __future__ import annotations

import binascii
import json
from collections.abc import Iterator

from kubeply.checks.kubernetes.metadata import byte_count
from kubeply.checks.registry import check
from kubeply.checks.requirements import DATA_KEY, DUPLICATE_ITEM, FILLED, TOO_LARGE
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest

_MAX_SIZE = 1024 * 1024
_ACCOUNT = "kubernetes.io/service-account.name"
_KEYS_BY_TYPE = {
    "kubernetes.io/tls": ("tls.crt", "tls.key"),
    "kubernetes.io/dockerconfigjson": (".dockerconfigjson",),
    "kubernetes.io/dockercfg": (".dockercfg",),
    "kubernetes.io/ssh-auth": ("ssh-privatekey",),
}


def _decoded(text: str) -> bytes | None:
    try:
        return binascii.a2b_base64(text.replace("\n", "").replace("\r", ""), strict_mode=True)
    except ValueError:
        return None


@check(kinds=["ConfigMap", "Secret"])
def data_can_be_stored(manifest: Manifest) -> Iterator[Finding]:
    is_secret = manifest.kind.name == "Secret"
    encoded_key, plain_key = ("data", "stringData") if is_secret else ("binaryData", "data")
    encoded, plain = manifest.node[encoded_key].fields, manifest.node[plain_key].fields
    sizes: dict[str, tuple[int, Node]] = {}
    for key, value in encoded.items():
        sizes[key] = len(_decoded(value.text) or b""), value
    for key, value in plain.items():
        sizes[key] = byte_count(value.text), value
        if key in encoded and not is_secret:
            message = "this key is under `binaryData` too"
            yield DUPLICATE_ITEM.error(value, message, help="remove one", also=[("the other is", encoded[key])])
    for key, (_, value) in sizes.items():
        if not DATA_KEY.accepts(key):
            yield DATA_KEY.refuse(value, key, "key")
    if (total := sum(size for size, _ in sizes.values())) > _MAX_SIZE:
        at = manifest.node[plain_key] or manifest.node[encoded_key]
        message = f"this {manifest.kind.name} holds {total:,} bytes, and the limit is {_MAX_SIZE:,}"
        yield TOO_LARGE.error(at, message, help="move the largest files to an image, a volume or a bucket")


@check(kinds=["Secret"])
def secret_suits_its_type(secret: Manifest) -> Iterator[Finding]:
    purpose, encoded, plain = secret.node["type"], secret.node["data"], secret.node["stringData"]
    if purpose.text == "kubernetes.io/basic-auth" and {"username", "password"}.isdisjoint(
        [*encoded.fields, *plain.fields]
    ):
        yield MISSING_FIELD.error(purpose, "a Secret of this type needs `username` or `password`", help="add one")
    if purpose.text == "kubernetes.io/service-account-token" and not secret.metadata["annotations"][_ACCOUNT]:
        yield MISSING_FIELD.error(purpose, f"a Secret of this type needs the annotation `{_ACCOUNT}`", help="add it")
    for key in _KEYS_BY_TYPE.get(purpose.text, ()):
        if key not in encoded.fields and key not in plain.fields:
            yield MISSING_FIELD.error(purpose, f"a Secret of this type needs the key `{key}`", help="add it")
        elif key == "ssh-privatekey":
            yield from FILLED(plain[key] if key in plain.fields else encoded[key], key)
        elif key.startswith(".docker"):
            content = plain[key].text if key in plain.fields else _decoded(encoded[key].text)
            if content is not None and not _is_json_object(content):
                at = plain[key] if key in plain.fields else encoded[key]
                yield INVALID_VALUE.error(at, f"`{key}` must hold a JSON object")


def _is_json_object(content: str | bytes) -> bool:
    try:
        return isinstance(json.loads(content), dict)
    except (ValueError, RecursionError):
        return False
