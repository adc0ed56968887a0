"""Turns what an API server says of an object into findings at the object's own values."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.structure.apis import API_VERSION, OPERATOR_MISSING
from kubeply.checks.structure.keys import PRUNED_FIELD
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.catalogue import Catalogue

SERVER_REFUSAL = Code(
    "server-refusal",
    trigger="In `verify`, the live API server or one of its admission policies refuses an object.",
    effect="The same would happen on applying or syncing it.",
    fix="Change what the server names. For an immutable field of a job that exists, set a new `workloadName`.",
    allowable=False,
)

_PROBLEMS = "Invalid value|Required value|Forbidden|Unsupported value|Duplicate value|Not found|Too long|Too many"
_CAUSE = rf"(?:^\[?|, |\n\* )((?:[\w./<>-]|\[[^\]\n]*\])+): (?=(?:{_PROBLEMS}))"
_LONGEST_REASON = 400
_PULL = "remove it; `kubeply pull` lets `build` find such errors"


def unknown_fields(said: str) -> list[str]:
    """The paths in a refusal of strict decoding, or of a server-side apply."""
    _, is_strict, listed = said.rpartition("strict decoding error: ")
    if is_strict:
        return re.findall(r'unknown field "((?:[^"\\]|\\.)*)"', listed)
    return re.findall(r"\s\.(\S+): field not declared in schema", said)


def is_about_immutability(said: str) -> bool:
    return bool(re.search("is immutable|may not change fields|updates to .* are forbidden", said))


def findings_of(said: str, manifest: Node, stored: Node, catalogue: Catalogue, destination: Node) -> Iterator[Finding]:
    """`stored` is the object that the cluster holds, where that is known. `destination` is the default namespace."""
    if paths := unknown_fields(said):
        for path in paths:
            message = f"the live cluster has no field `{path.rpartition('.')[2]}` here, and would refuse or drop it"
            yield PRUNED_FIELD.error(node_at(manifest, path)[0], message, help=_PULL)
    elif "no matches for kind" in said:
        code = OPERATOR_MISSING if catalogue.kind_of(manifest).operators else API_VERSION
        message = f"the live cluster does not serve `{manifest['kind'].text}` at `{manifest['apiVersion'].text}`"
        yield code.error(manifest["kind"], message, help="install its CRD, or check that this is the right context")
    elif len(causes := re.split(_CAUSE, listed := said.partition(" is invalid: ")[2])) > 1:
        if listed.startswith("["):
            causes[-1] = causes[-1].removesuffix("]")
        for path, reason in zip(causes[1::2], causes[2::2], strict=True):
            yield _cause(path, reason.strip(), manifest, stored)
    else:
        reason = re.sub(r"^Error from server[^:]*: |^The .*? is invalid: ", "", said)
        reason = re.sub(r'^\S+ "[^"]*" is (?:forbidden|invalid): ', "", reason)
        is_namespace = re.match(r'namespaces "[^"]*" not found', reason)
        at = (manifest["metadata"]["namespace"] or destination) if is_namespace else ABSENT
        named = re.search(r"\b(spec\.(?:[\w.]|\[[^\]]*\])+)", reason)
        node = at or (node_at(manifest, named[1])[0] if named else manifest["metadata"]["name"] or manifest)
        yield SERVER_REFUSAL.error(node, f"the API server refuses this: {_brief(reason)}")


def _cause(path: str, reason: str, manifest: Node, stored: Node) -> Finding:
    node, rest = node_at(manifest, path)
    # The server prints a whole mapping in Go's own spelling, which helps nobody.
    reason = re.sub(r"(?s)^(Invalid value): (?:[{\[&]|map\[|[\w.]+\{).*[}\]]: ", r"\1: ", reason)
    help = ""
    if is_about_immutability(reason):
        help = (
            "the object exists, and cannot be changed in this way; give it a new name, "
            "with `workloadName` for a workload"
        )
        reason = reason.partition("\n")[0]
        held, unheld = node_at(stored, path)
        node = node if rest or unheld else next(_changes(node, held), node)
    subject = "this object" if path == "<nil>" else f"`{path if rest or help else path.rpartition('.')[2]}`"
    if path.endswith("]") and not rest:
        subject = f"`{path}`"
    reason = reason[:1].lower() + reason[1:]
    return SERVER_REFUSAL.error(node, f"the API server refuses {subject}: {_brief(reason)}", help=help)


def _changes(node: Node, held: Node) -> Iterator[Node]:
    """The values that the stored object lacks or has otherwise. It has defaults too, so the rest says nothing."""
    for key, child in node.fields.items():
        yield from _changes(child, held[key])
    for index, item in enumerate(node.items):
        yield from _changes(item, held.items[index] if index < len(held.items) else ABSENT)
    if node.value != held.value and (node or held):
        yield node


def _brief(reason: str) -> str:
    text, half = " ".join(reason.split()), _LONGEST_REASON // 2
    return text if len(text) <= _LONGEST_REASON else f"{text[:half]} ... {text[-half:]}"


def node_at(node: Node, path: str) -> tuple[Node, str]:
    """The deepest value on a path as the server writes it, and the rest of the path. Keys may hold dots."""
    rest = f".{path}"
    while rest:
        steps = {form.format(key): child for key, child in node.fields.items() for form in (".{}", "[{}]")}
        for index, item in enumerate(node.items):
            steps[f"[{index}]"] = steps[f'[name="{item["name"].text}"]'] = item
        fitting = (step for step in steps if rest.startswith(step) and rest[len(step) :][:1] in ("", ".", "["))
        if not (step := max(fitting, key=len, default="")):
            break
        node, rest = steps[step], rest[len(step) :]
    return node, rest
