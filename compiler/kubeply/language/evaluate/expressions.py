"""Finds the `${{ ... }}` in values, and evaluates them in a task's scope."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from kubeply.core import codes
from kubeply.core.diagnostics import Finding
from kubeply.core.limits import MAX_BYTES
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Null, Origin, Scalar, Seq, VarUse, node_of
from kubeply.core.scalars import read_bare
from kubeply.language.evaluate.basics import FAULTS, NAMES, Mention, as_fault, not_defined
from kubeply.language.evaluate.markers import Interpolation, Piece
from kubeply.language.evaluate.operands import (
    RUNNING,
    Evaluation,
    Fault,
    Fields,
    text_of,
    to_node,
    too_large,
    within_limits,
)

_OPENING = re.compile(r"\$?\$\{\{")
_TOKEN = re.compile(r"""[{}]|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?""", re.DOTALL)
_DOTTED_NAME = re.compile(rf"\s*((?:{'|'.join(NAMES)})(?:\.[A-Za-z_]\w*)+)\s*", re.ASCII)
# What all of one task's expressions may produce. Overridden values count, so it is more than a task may hold.
_MOST_CHARACTERS = 8 * MAX_BYTES


class Expression:
    def __init__(self, source: str) -> None:
        # Most expressions only name a value, and need no compiling.
        dotted = _DOTTED_NAME.fullmatch(source)
        self.path = dotted[1].split(".") if dotted else []
        self.is_json = source.rstrip().endswith("tojson") and not dotted  # so meant to be read as YAML
        self.source = source
        self.names = frozenset(self.path[:1])
        if dotted:
            self.mentions = frozenset([tuple(self.path[1:])] if self.path[0] == "vars" else [])
        else:
            self.mentions = self._compiled[0]

    @cached_property
    def _compiled(self) -> tuple[frozenset[Mention], Callable[[Mapping[str, Any]], Any]]:
        from kubeply.language.evaluate import sandbox

        with sandbox.parsing():
            tree = sandbox.parse_expression(self.source)
            mentions, self.names = frozenset(sandbox.mentions_in(tree)), frozenset(sandbox.free_names(tree))
            return mentions, partial(sandbox.run_expression, sandbox.compile_tree(tree, sandbox.Guards()))

    def __call__(self, scope: Scope) -> Any:
        if self.path:
            value: Any = scope.name(self.path[0])
            for key in self.path[1:]:
                if type(value) is not Fields or key not in value.node.fields:
                    break  # the sandbox words the fault
                value = value[key]
            else:
                return value
        names = scope.names
        if not self.names <= names.keys():  # under `default`, it would otherwise pass
            raise not_defined(min(self.names - names.keys()), names)
        return self._compiled[1](names)


@memoize
def split_text(text: str) -> list[str | Expression]:
    parts: list[str | Expression] = []
    position = 0
    while opening := _OPENING.search(text, position):
        parts.append(text[position : opening.start()])
        if opening[0].startswith("$$"):
            parts.append("${{")
            position = opening.end()
        else:
            position = _closing(text, opening.end())
            parts.append(_expression(text[opening.end() : position - 2]))
    return [part for part in (*parts, text[position:]) if part]


@memoize
def _expression(source: str) -> Expression:
    return Expression(source)


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] == "}" and depth == 0 and text.startswith("}}", token.start()):
            return token.start() + 2
        depth = max(0, depth + {"{": 1, "}": -1}.get(token[0], 0))
    raise Fault("this `${{` is never closed", "close it with `}}`, or write `$${{` for the text itself")


@memoize
def _dynamic_children(node: Node) -> Sequence[tuple[Any, Node, bool]]:
    """The children that hold an expression, or are wrongly named by one: each one's key or index, and which it is."""
    children: Any = node.fields.items() or enumerate(node.items)
    found = ((key, child, is_dynamic(child)) for key, child in children)
    return [entry for entry in found if entry[2] or "${{" in str(entry[0])]


def is_dynamic(node: Node) -> bool:
    return "${{" in node.text if type(node) is Scalar else bool(_dynamic_children(node))


@memoize
def mentions_of(node: Node) -> frozenset[Mention]:
    """The vars that the expressions in a node name."""
    if not is_dynamic(node):
        return frozenset()
    if type(node) is not Scalar:
        return frozenset().union(*map(mentions_of, node.fields.values() or node.items))
    try:
        return frozenset().union(*(part.mentions for part in split_text(node.text) if not isinstance(part, str)))
    except FAULTS:
        return frozenset([()])  # an expression that does not parse may have meant any var


def names_in(node: Node) -> frozenset[str]:
    """The first names, such as `vars`, in a scalar's expressions."""
    try:
        return frozenset().union(*(part.names for part in split_text(node.text) if not isinstance(part, str)))
    except FAULTS:
        return frozenset()


# Equal results are made the same node, so that all that follows is shared between the tasks that have them.
@memoize
def _scalar(written: Node, text: str, kind: type, value: Any, via: tuple[VarUse, ...]) -> Node:
    return Scalar(text, value, _origin(written, via))


@memoize
def _interpolated(written: Node, text: str, pieces: tuple[Piece, ...], via: tuple[VarUse, ...]) -> Node:
    origin = written.origin
    return Scalar(text, text, Interpolation(origin.source, origin.line, origin.column, via, pieces))


@memoize
def _rebuilt(written: Node, *results: Node) -> Node:
    children: Any = {**written.fields} or list(written.items)
    for index, (key, _, _) in enumerate(_dynamic_children(written)):
        children[key] = results[index]
    return Map(children, written.origin) if written.fields else Seq(children, written.origin)


@memoize
def _moved(result: Node, written: Node, via: tuple[VarUse, ...]) -> Node:
    return result.moved(_origin(written, via))


def _origin(written: Node, via: tuple[VarUse, ...]) -> Origin:
    origin = written.origin
    return Origin(origin.source, origin.line, origin.column, via) if via else origin


@memoize
def _task_facts(name: str) -> Fields:
    return Fields(node_of({"name": name} if name else {}), "task")


class AlreadyReported(Exception):
    """Ends an expression that read a var whose own fault is in the findings."""


class Scope:
    """What one task's expressions see. Each fault joins `findings`, and its value then says nothing."""

    def __init__(self, variables: Node, cluster: Node, task_name: str, workload_name: Node) -> None:
        self.variables = variables
        self.cluster = cluster
        self.task_name = task_name
        self.workload_name = workload_name
        self.findings: list[Finding] = []
        self.readers: Mapping[Node, Callable[[Node], Node]] = {}  # each gives a param's result its type
        self._others: Mapping[str, Any] = {}
        self._characters = 0
        self._resolved: dict[Node, Node] = {}
        self._resolving: dict[Node, str] = {}

    def name(self, root: str) -> Fields:
        if root == "vars":
            return Fields(self.variables, root, self._read)
        if root == "cluster":
            return Fields(self.cluster, root)
        if root == "task":
            return _task_facts(self.task_name)
        return Fields(Map({"name": self.workload_name}, self.workload_name.origin), root, self._read)

    @property
    def names(self) -> dict[str, Any]:
        return {root: self.name(root) for root in NAMES} | {**self._others}

    def with_names(self, others: Mapping[str, Any]) -> Scope:
        """A scope in which these operands are defined too. It has `findings` of its own."""
        scope = Scope(self.variables, self.cluster, self.task_name, self.workload_name)
        scope.readers, scope._others = self.readers, others
        return scope

    def evaluate(self, node: Node) -> Node:
        return self._evaluate(node, tolerant=True) if is_dynamic(node) else node

    def _evaluate(self, node: Node, tolerant: bool) -> Node:
        """A layer goes on past a fault, to find the others. A var with a fault anywhere has no value."""
        if type(node) is not Scalar:
            results = []
            for key, child, is_dynamic_child in _dynamic_children(node):
                if type(key) is str and "${{" in key:
                    help = "build the mapping in one expression: `${{ {vars.key: 'value'} }}`"
                    self.findings.append(codes.MISPLACED.error(child, "a key cannot hold an expression", help=help))
                results.append(self._evaluate(child, tolerant) if is_dynamic_child else child)
            return _rebuilt(node, *results)
        try:
            result = self._text(node)
            return self.readers[node](result) if node in self.readers else result
        except AlreadyReported:
            if tolerant:
                return Null(node.origin, is_blank=True)
            raise

    def _text(self, node: Node) -> Node:
        if self._characters > _MOST_CHARACTERS:
            raise AlreadyReported
        evaluation = Evaluation(node.origin)
        token = RUNNING.set(evaluation)
        pieces: tuple[Piece, ...] = ()
        try:
            parts = split_text(node.text)
            if len(parts) == 1 and isinstance(parts[0], Expression):
                value = parts[0](self)
            else:
                pieces = tuple(part if isinstance(part, str) else self._piece(part) for part in parts)
                texts = [piece if isinstance(piece, str) else piece[0] for piece in pieces]
                evaluation.spend(sum(map(len, texts)))
                value = "".join(texts)
            result = to_node(value, node.origin)
            self._characters += len(result.text)
            if len(result.text) > MAX_BYTES or self._characters > _MOST_CHARACTERS:
                raise too_large()
        except FAULTS as error:
            self.report(as_fault(error), node.origin, evaluation.reads)
            raise AlreadyReported from None
        finally:
            RUNNING.reset(token)
        via = tuple(dict.fromkeys(evaluation.reads)) if evaluation.reads else ()
        if pieces:
            return _interpolated(node, result.text, pieces, via)
        if type(result) is Scalar:
            return _scalar(node, result.text, type(result.value), result.value, via)
        return _moved(result, node, via)

    def _piece(self, expression: Expression) -> Piece:
        value = expression(self)
        text = text_of(value)
        return text if expression.is_json else (text, text if type(value) is str else read_bare(text))

    def report(self, fault: Fault, origin: Origin, reads: Sequence[VarUse]) -> None:
        where = Origin(origin.source, origin.line, origin.column, tuple(dict.fromkeys(reads)))
        self.findings.append(fault.code.error(where, str(fault), help=fault.help))

    def _read(self, node: Node, name: str) -> Node:
        """A var's value, noted as one that the running expression depends on."""
        value = self._resolve(node, name) if is_dynamic(node) else node
        if name != "workload.name" or value.origin.via:
            RUNNING.get().reads.append((name, value))
        return value

    def _resolve(self, node: Node, name: str) -> Node:
        if node in self._resolving:
            ring = list(self._resolving.values())[list(self._resolving).index(node) :]
            raise Fault(f"these refer to each other in a cycle: {' -> '.join([*ring, name])}", code=codes.CYCLE)
        if node not in self._resolved:
            self._resolving[node] = name
            try:
                self._resolved[node] = ABSENT
                self._resolved[node] = within_limits(self._evaluate(node, tolerant=False))
            finally:
                del self._resolving[node]
        if self._resolved[node] is ABSENT:
            raise AlreadyReported
        return self._resolved[node]

    def var(self, node: Node, name: str) -> Node:
        """The value of a node of `variables`, for whoever is not an expression."""
        try:
            return self._resolve(node, name) if is_dynamic(node) else node
        except Fault as fault:
            self.report(fault, node.origin, ())
        except AlreadyReported:
            pass
        return ABSENT
