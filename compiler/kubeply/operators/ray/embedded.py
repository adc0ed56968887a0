"""The documents that Ray objects keep inside strings."""

from __future__ import annotations

import json

from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Scalar
from kubeply.kube.embedded import Embedding
from kubeply.kube.schema.model import ANY, STRING, Type
from kubeply.syntax import parse_embedded
from kubeply.syntax.emit import emit


def _open(**fields: Type) -> Type:
    return Type("mapping", fields=fields, values=ANY)


def _named(item: Type) -> Type:
    return Type("list", values=item, keys=("name",))


@memoize
def _read_shell_word(text: Node) -> Node:
    word = text.text.strip()
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        word = word[1:-1].replace('\\"', '"') if word[0] == '"' else word[1:-1]
    return parse_embedded(Scalar(word, word, text.origin))


def _write_shell_word(document: Node) -> str:
    """KubeRay pastes the value into bash unquoted, and itself parses only the single-quoted form."""
    return "'" + json.dumps(document.plain(), sort_keys=True).replace("'", "\\u0027") + "'"


_STRINGS = Type("list", values=STRING)
_RUNTIME_ENV = _open(env_vars=Type("mapping", values=STRING), working_dir=STRING, py_modules=_STRINGS)
_DEPLOYMENT = _open(name=STRING, ray_actor_options=_open(runtime_env=_RUNTIME_ENV))
_APPLICATION = _open(name=STRING, route_prefix=STRING, runtime_env=_RUNTIME_ENV, deployments=_named(_DEPLOYMENT))

EMBEDDINGS: dict[str, dict[str, Embedding]] = {
    "RayJobSpec": {"runtimeEnvYAML": Embedding(_RUNTIME_ENV, parse_embedded, emit)},
    "RayServiceSpec": {"serveConfigV2": Embedding(_open(applications=_named(_APPLICATION)), parse_embedded, emit)},
    "RayStartParams": {
        "resources": Embedding(Type("mapping", values=Type("number")), _read_shell_word, _write_shell_word)
    },
}
