"""Text that an operator fills in when it runs, such as Argo's `{{inputs.parameters.size}}`, is not judged."""

from __future__ import annotations

from collections.abc import Collection

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node

# These speak of the placeholders themselves.
_ABOUT_THEM = ("workflow-", "unreached", "rule-sidestepped", "expression", "locked", "cannot-carry")


def is_placeholder(node: Node) -> bool:
    return "{{" in node.text


def less_placeholders(findings: list[Finding], kept: Collection[str] = ()) -> list[Finding]:
    def needs_one(finding: Finding) -> bool:
        places = (finding.at, *(place for _, place in finding.also))
        return "{{" in finding.message or any(isinstance(place, Node) and is_placeholder(place) for place in places)

    return [each for each in findings if each.code in kept or each.code.startswith(_ABOUT_THEM) or not needs_one(each)]
