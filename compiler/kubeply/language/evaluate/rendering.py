"""Runs a Jinja2 template so that its printed values stay values, whatever characters they hold.

A template prints a marker in place of each value, and the values go in once the text is parsed. It also prints a
marker at the start of each line, by which every node finds its line in the template.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import nodes

from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.limits import MAX_BYTES, MAX_NODES
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, Origin, Source
from kubeply.language.evaluate import sandbox
from kubeply.language.evaluate.basics import FAULTS, NAMES, as_fault, not_defined
from kubeply.language.evaluate.expressions import AlreadyReported, Scope
from kubeply.language.evaluate.markers import END, LINE, VALUE, filled, marker, noting_quotes
from kubeply.language.evaluate.operands import RUNNING, Evaluation, Fault, to_node, too_large, within_limits
from kubeply.syntax import parse_documents

_LINE_MARKER = re.compile(f"{LINE}([0-9]+){END}")


class _Marks(sandbox.Guards):
    def guarded(self, node: nodes.Node) -> nodes.Node:
        if isinstance(node, nodes.Output):
            node.nodes = [self._marked(child) for child in node.nodes]
        return super().guarded(node)

    def _marked(self, node: nodes.Expr) -> nodes.Expr:
        if not isinstance(node, nodes.TemplateData):
            return sandbox.guard("printed", node, nodes.Name("_printed_values", "load"))
        lines = enumerate(node.data.split("\n"), node.lineno)
        node.data = "\n".join(f"{LINE}{number}{END}{line}" if line.strip() else line for number, line in lines)
        return node


def _printed(value: Any, values: list[Node]) -> str:
    evaluation = RUNNING.get()
    if len(values) >= MAX_NODES:
        raise too_large()
    node = to_node(value, evaluation.origin)
    values.append(node.moved(Origin(evaluation.origin.source, via=tuple(dict.fromkeys(evaluation.reads[-8:])))))
    evaluation.reads.clear()
    return marker(len(values) - 1)


sandbox.ENVIRONMENT.filters["(printed)"] = _printed


class Renderer:
    def __init__(self, source: Source) -> None:
        self.source = source
        try:
            if re.search(f"[{VALUE}-{END}]", source.text):
                raise Fault("this template holds a private-use character that kubeply reserves")
            with sandbox.parsing():
                tree = sandbox.SpellingParser(source.text).parse()
                self.mentions = frozenset(sandbox.mentions_in(tree))
                self._names = {name.name for name in tree.find_all(nodes.Name)}
                strangers = {name: line for name, line in sandbox.free_names(tree).items() if name not in NAMES}
                self._template = sandbox.compile_tree(tree, _Marks())
        except FAULTS as error:
            line = error.line if isinstance(error, sandbox.SyntaxFault) else 1
            fault = as_fault(error)
            raise CompileError(fault.code.error(Origin(source, line), str(fault), help=fault.help)) from None
        for name, line in strangers.items():  # under `default`, it would otherwise pass
            fault = not_defined(name, NAMES)
            raise CompileError(fault.code.error(Origin(source, line), str(fault), help=fault.help))
        self._by_cluster: dict[Node, Sequence[Node]] = {}

    def render(self, scope: Scope) -> Sequence[Node]:
        if not self._names.isdisjoint(("vars", "task", "workload")):
            return self._render(scope)
        if scope.cluster not in self._by_cluster:
            self._by_cluster[scope.cluster] = self._render(scope)
        return self._by_cluster[scope.cluster]

    def _render(self, scope: Scope) -> Sequence[Node]:
        values: list[Node] = []
        evaluation = Evaluation(Origin(self.source))
        token = RUNNING.set(evaluation)
        try:
            chunks, size = [], 0
            for chunk in self._template.generate({**scope.names, "_printed_values": values}):
                chunks.append(chunk)
                size += len(chunk)
                if size > 2 * MAX_BYTES:  # the markers take room too
                    raise too_large()
            return [within_limits(filled(document, values)) for document in _parsed(self.source, "".join(chunks))]
        except FAULTS as error:
            scope.report(as_fault(error), Origin(self.source, _line_of(error)), evaluation.reads)
            raise CompileError from None
        except AlreadyReported:
            raise CompileError from None
        finally:
            RUNNING.reset(token)


def _line_of(error: Exception) -> int:
    """Jinja2 rewrites a traceback so that its template frames carry the template's own lines."""
    line, frame = 1, error.__traceback__
    while frame:
        if frame.tb_frame.f_code.co_filename == "<template>":
            line = frame.tb_lineno
        frame = frame.tb_next
    return line


@memoize
def _parsed(source: Source, marked: str) -> list[Node]:
    lines = [1]
    for line in marked.split("\n"):
        marker = _LINE_MARKER.search(line)
        lines.append(int(marker[1]) if marker else lines[-1])

    def locate(line: int, column: int) -> Origin:
        return Origin(source, lines[min(line, len(lines) - 1)], column)

    faults: list[Finding] = []
    text = noting_quotes(_LINE_MARKER.sub("", marked))
    if len(text) > MAX_BYTES:
        raise too_large()
    documents = parse_documents(Source(source.name, text), faults, locate)
    if faults:
        raise CompileError(*faults)
    return documents
