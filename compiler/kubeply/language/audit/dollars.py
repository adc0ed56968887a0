"""Text that was meant to be an expression, and lacks its `$` or a pair of its braces."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Source, walk
from kubeply.language.documents.layers import Section

NOT_AN_EXPRESSION = Code(
    "not-an-expression",
    trigger="Text names a var or another of kubeply's values in `{{ }}`, `${ }` or `$( )`, and not in `${{ }}`.",
    effect="The program gets the text itself, and not the value.",
    fix="Write `${{ ... }}`. If the text is for another tool's templates, `allow` this code.",
)
# Only whole names of kubeply's own, since Argo, Airflow and Helm have such braces too.
_NAME = r"(?<![\w.$'\"-])(?:vars\.\w+(?:\.\w+)*|(?:task|workload|cluster)\.name\b|cluster\.(?:kubernetes|operators)\b)"
_SLIP = rf"(?:(?<![$\{{])\{{\{{[^{{}}\n]{{0,200}}?|\$[{{(]\s*)(?P<name>{_NAME})"


def missing_dollars(section: Section) -> Iterator[Finding]:
    if not _may_have_any(section.body.origin.source):
        return
    # An ApplicationSet's own generators give it names such as `cluster.name`.
    theirs = {node for each in section.body["objects"] if each["kind"].text == "ApplicationSet" for node in walk(each)}
    for part in (section.body, section.vars, section.workload_name):
        for node in walk(part):
            if node not in theirs and (slip := re.search(_SLIP, node.text)):
                message = f"this is plain text, so `{slip['name']}` is not filled in"
                yield NOT_AN_EXPRESSION.warning(node, message, help=f"write `${{{{ {slip['name']} }}}}`")


@memoize
def _may_have_any(source: Source) -> bool:
    text = source.text
    return (text.count("{{") > text.count("${{") or text.count("$") > text.count("${{")) and bool(
        re.search(_SLIP, text)
    )
