"""Names the likely cause of a syntax error, where the parser only names its symptom."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from kubeply import codes
from kubeply.diagnostics import Finding
from kubeply.nodes import Node, Origin, Source

_UNQUOTED_EXPRESSION = re.compile(r"""^[^"'#]*(?:"[^"]*"[^"'#]*|'[^']*'[^"'#]*)*?(\$\{\{)""")


def explain_syntax_error(error: Exception, source: Source, locate: Callable[[int, int], Origin]) -> Finding:
    line, column = _position(error, source)
    written = source.line(line)
    problem = str(getattr(error, "problem", None) or getattr(error, "reason", None) or error)
    if "\t" in written[:column]:
        where = locate(line, written.index("\t") + 1)
        return codes.YAML_SYNTAX.error(where, "YAML does not allow a tab here", help="indent with spaces")
    if match := _UNQUOTED_EXPRESSION.match(written[:1000]):
        message = "YAML reads part of this expression as its own syntax"
        help = 'add quotes round the whole value: `["${{ vars.x }}"]`'
        return codes.YAML_SYNTAX.error(locate(line, match.start(1) + 1), message, help=help)
    start = getattr(error, "context_mark", None)
    also = []
    if start and start.line + 1 != line and (context := getattr(error, "context", None)):
        also.append((f"{context} that starts", locate(start.line + 1, start.column + 1)))
    help = "check the indentation, and put quotes round text that holds `: ` or starts with punctuation"
    return codes.YAML_SYNTAX.error(locate(line, column), f"this is not valid YAML: {problem}", help=help, also=also)


def _position(error: Exception, source: Source) -> tuple[int, int]:
    if mark := getattr(error, "problem_mark", None):
        return mark.line + 1, mark.column + 1
    before = source.text[: getattr(error, "position", 0)]
    return before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1


def suspicious(source: Source, documents: Sequence[Node]) -> Iterable[Finding]:
    """What parses, but was probably not typed as it reads."""
    return ()
