"""The `when` of an override, and the name patterns that it shares with a Task's `clusters`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, did_you_mean
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Scalar
from kubeply.language.documents.files import library_of
from kubeply.language.documents.models import WhenModel
from kubeply.language.documents.validation import validate

if TYPE_CHECKING:
    from kubeply.language.documents.layers import Layer

_POD_KEYS = frozenset(["pod", "container", "wrapper"])
_GLOB = frozenset("*?[")


def entries(node: Node) -> Sequence[Node]:
    """A key that takes a list also takes one name."""
    return [node] if type(node) is Scalar else node.items


class Patterns:
    """Names and globs, of which a leading `!` excludes."""

    def __init__(self, node: Node) -> None:
        self.entries = entries(node)
        self.included = [entry.text for entry in self.entries if not entry.text.startswith("!")]
        self.excluded = [entry.text[1:] for entry in self.entries if entry.text.startswith("!")]
        self.library = library_of(node.origin)
        # All that it can match, where it spells them out.
        is_open = self.library or any(not _GLOB.isdisjoint(pattern) for pattern in self.included)
        self.names = frozenset(() if is_open else self.included)

    def matches_document(self, name: str, kind: str, layers: Sequence[Layer]) -> bool:
        """Inside a library, a Cluster or Task also goes by the name of the library's own that it extends."""
        for layer in reversed(layers) if self.library else ():
            if layer.kind == kind and layer.library == self.library:
                return self.matches_any(frozenset([name, layer.name.removeprefix(f"{self.library}/")]))
        return self.matches(name)

    @memoize
    def matches(self, name: str) -> bool:
        return (not self.included or _any_matches(name, self.included)) and not _any_matches(name, self.excluded)

    @memoize
    def matches_any(self, names: frozenset[str]) -> bool:
        """Whether a set of names has one that is included, and none that is excluded."""
        is_included = not self.included or any(_any_matches(name, self.included) for name in names)
        return is_included and not any(_any_matches(name, self.excluded) for name in names)

    def unmatched(self, what: str, names: Iterable[str]) -> Iterator[Finding]:
        # A library cannot know the names of the projects that use it.
        for entry in (entry for entry in self.entries if not library_of(entry.origin)):
            pattern = entry.text.removeprefix("!")
            if pattern not in names and "${{" not in pattern and not any(fnmatchcase(name, pattern) for name in names):
                help = did_you_mean(pattern, names, or_list=f"the {what}s are")
                yield codes.UNKNOWN_REFERENCE.error(entry, f"no {what} matches `{pattern}`", help=help)


def _any_matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


class When:
    def __init__(self, node: Node) -> None:
        def patterns(key: str) -> Patterns | None:
            return Patterns(node[key]) if key in node else None

        self.node = node
        self.cluster = patterns("cluster")
        self.tag = patterns("tag")
        self.task = patterns("task")
        self.type = patterns("type")
        self.namespace = patterns("namespace")
        self.role = patterns("role")
        self.resource = patterns("resource")
        self.test = node["if"]

    def has_type(self, name: str) -> bool:
        """Inside a library, a bare name is the library's own type too."""
        library = library_of(self.node.origin)
        if self.type and library and name.startswith(f"{library}/"):
            return self.type.matches_any(frozenset([name, name.removeprefix(f"{library}/")]))
        return not self.type or self.type.matches(name)

    def __str__(self) -> str:
        shown = {key: ", ".join(entry.text for entry in entries(child)) for key, child in self.node.fields.items()}
        return " and ".join(f"{key} {text}" for key, text in shown.items())


def read_when(override: Node, findings: list[Finding]) -> When | None:
    """The override's condition, or None if it has a fault."""
    node, known = override["when"], len(findings)
    validate(WhenModel, node, findings)
    if not node and len(findings) == known:
        findings.append(codes.INVALID_VALUE.error(node, "`when` is empty", help="give it a condition"))
    for key, child in node.fields.items():
        if not child.is_set or not all(entry.text.removeprefix("!") for entry in entries(child) if entry.value == ""):
            help = "give it a value; a name that starts with `!` needs quotes"
            findings.append(codes.INVALID_VALUE.error(child, f"`when.{key}` is empty", help=help))
    findings += _settled_earlier(node, override)
    return When(node) if len(findings) == known else None


def _settled_earlier(when: Node, override: Node) -> Iterator[Finding]:
    """A condition cannot guard what must be known before it is judged."""
    written = {key: child for key, child in override.fields.items() if key != "when" and not key.startswith("x-")}
    if test := next((key for key in ("role", "resource") if key in when), None):
        refused = {key: child for key, child in written.items() if key not in _POD_KEYS}
        help = f"`when.{test}` chooses pods, so it may hold only `pod`, `container` and `wrapper`"
    elif test := next((key for key in ("namespace", "if") if key in when), None):
        refused = {key: written[key] for key in ("vars", "params", "workloadName") if key in written}
        if test == "namespace" and "namespace" in override["metadata"].fields:
            refused["metadata.namespace"] = override["metadata"]["namespace"]
        for patch in override["patches"].items if test == "namespace" else ():
            if "namespace" in patch["metadata"].fields:
                refused["metadata.namespace"] = patch["metadata"]["namespace"]
        help = f"it is needed before `when.{test}` can be evaluated; use `cluster`, `task` or `type`, or an expression"
    else:
        return
    for key, child in refused.items():
        yield codes.MISPLACED.error(child, f"`{key}` is not allowed under `when.{test}`", help=help)
