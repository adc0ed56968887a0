"""Finds the Secrets with data in what is imported: the objects themselves, and those inside other objects."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Source, node_of, walk
from kubeply.kube.objects import label
from kubeply.language.importing.losses import SECRET_DATA
from kubeply.syntax.manifests import documents_in

_KIND = re.compile(r"""kind["'\\]*:\s*["'\\]*Secret\b""")
_DATA = re.compile(r"""\b(data|stringData)["'\\]*:""")
# Another controller fills these in, so they give nothing away.
_PLACEHOLDER = re.compile(r"\s*(\{\{[^\"']*\}\}|\$\{[^:=]*\}|\$\(.*\))\s*")


@memoize
def secrets_in(manifest: Node) -> list[Node]:
    """Each one's `kind`, or the text that holds it."""
    if manifest["kind"].text == "Secret":
        return [manifest["kind"]] if manifest["data"] or manifest["stringData"] else []
    return list(_nested(manifest))


def _nested(holder: Node) -> Iterator[Node]:
    for node in walk(holder):
        if node["kind"].text == "Secret":
            values = (each.text for key in ("data", "stringData") for each in walk(node[key]) if each.text)
            if not all(map(_PLACEHOLDER.fullmatch, values)):
                yield node["kind"]
        elif node is not holder and _KIND.search(node.text) and _DATA.search(node.text) and _holds_one(node.text):
            yield node


def _holds_one(text: str) -> bool:
    """A text that is no YAML, such as a template or a script, is taken at its word."""
    try:
        documents = documents_in(Source("", text, is_data=True), [])
    except CompileError:
        return True
    if not all(each.fields or each.items or not each.is_set for each in documents):
        return True
    return next(_nested(node_of(documents)), None) is not None


def may_be_copied(manifest: Node, keeps_secrets: bool, findings: list[Finding]) -> bool:
    if not (found := secrets_in(manifest)):
        return True
    name = manifest["metadata"]["name"].text
    is_itself = manifest["kind"].text == "Secret"
    if keeps_secrets:
        whose = f"the Secret `{name}`" if is_itself else f"a Secret inside `{label(manifest)}`"
        message = f"the data of {whose} is copied into the project"
        help = "anyone who can read the repository can read it, in `profiles/` and in `golden/`"
    elif is_itself:
        message = f"the Secret `{name}` is left out, since its data would end up in git"
        help = "create it on the cluster by other means, or copy it with `--with-secrets`"
    else:
        message = f"`{label(manifest)}` is left out, since the data of a Secret inside it would end up in git"
        help = "take the Secret out of it, or copy it with `--with-secrets`"
    findings.append(SECRET_DATA.warning(found[0].origin, message, help=help))
    return keeps_secrets
