"""A deletion that matches nothing in one pod, on one cluster, may be just right for another."""

from __future__ import annotations

import os
from collections.abc import Iterator

from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node, walk
from kubeply.language.audit.targeted import names_one_task, overrides_naming
from kubeply.language.evaluate.patches import removes
from kubeply.language.merge.idle import NO_EFFECT
from kubeply.language.plan import Plan
from kubeply.language.rules.subjects import layer_at


def without_useful_deletions(findings: list[Finding], plan: Plan) -> list[Finding]:
    """The findings, less the warnings about deletions whose names something else in the project has."""
    return [each for each in findings if each.code != NO_EFFECT.name or not each.lacks or _is_idle(each, plan)]


def _is_idle(finding: Finding, plan: Plan) -> bool:
    """A shared layer may be meant for manifests that no task has yet, so there only a near miss counts."""
    origin = finding.at.origin if isinstance(finding.at, Node) else finding.at
    sections = (section for _, section in overrides_naming(plan) if names_one_task(section))
    is_named = any(node.origin.same_place(origin) for section in sections for node in walk(section.body))
    if not finding.also and not is_named and not layer_at(origin, plan.layers).is_own:
        return False
    documents = plan.documents
    others = documents.shared_layers()
    nodes = [layer.node for layer in (*plan.layers, *others)]
    for step in plan.applied:
        nodes += (step.patches.body, step.patches.workload, *step.patches.objects)
    words = list(map(_words_in, nodes))
    return not all(any(name in some for some in words) for name in finding.lacks)


@memoize
def _words_in(node: Node) -> frozenset[str]:
    return frozenset(() if removes(node) else _words(node))


def _words(node: Node) -> Iterator[str]:
    """The keys, the values and the names of files, but for those in deletions."""
    yield from (node.text, os.path.basename(node.text))
    for key, child in node.fields.items():
        if not removes(child):
            yield key
            yield from _words(child)
    for item in node.items:
        yield from () if removes(item) else _words(item)
