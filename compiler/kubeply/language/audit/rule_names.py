"""Names in rules that no schema can vouch for: one that nothing has, and that just misses another, is a slip."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from kubeply.checks.cluster.misses import Misses
from kubeply.core.diagnostics import Code, Finding, suggest
from kubeply.core.fields import Glob, Match, Path
from kubeply.core.nodes import Node
from kubeply.language.audit.resources import KNOWN_RESOURCES
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.documents.rule_syntax import TOTAL, Rule
from kubeply.language.evaluate.basics import FAULTS
from kubeply.language.evaluate.expressions import mentions_of
from kubeply.language.merge.idle import is_slip
from kubeply.language.plan import Plan
from kubeply.language.rules.assertion_names import readings_of
from kubeply.language.rules.subjects import expand, task_value

IDLE_RULE = Code(
    "idle-rule",
    trigger="A rule or a condition has a name that is nowhere in the project, but is nearly the same as one that is.",
    effect="It matches nothing, so the policy is not enforced.",
    fix="Correct the name. If it is right, `allow` this code in the same layer.",
)
# The mappings whose keys people choose. Only layers can fill the first few, so there a miss is certain.
_OF_LAYERS = ("vars", "groups", "images")
_CHOSEN = (*_OF_LAYERS, "labels", "annotations", "nodeSelector", "limits", "namespace")
_POOLED = {"requests": "limits", TOTAL: "limits", "params": "vars", "matrix": "vars"}
_NO_NAMES = frozenset(["rules", "when"])


class _Name(NamedTuple):
    pool: str  # the key that it stands under; for a list's item, with the item's key
    text: str
    where: Node


class Names:
    """What a project's layers call things, by pool. Each pool is gathered when it is first asked for."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        self._pools: dict[str, tuple[set[str], Misses]] = {}

    def misspelt_in(self, layer: Layer) -> Iterator[Finding]:
        for pool, text, where in (name for section in layer.sections for name in _names_in(section)):
            if text in _pool_of(pool, [layer]):
                continue
            if pool not in self._pools:
                names = _pool_of(pool, self._layers)
                self._pools[pool] = names, Misses(names)
            names, misses = self._pools[pool]
            if text not in names and (guess := next((each for each in misses.of(text) if is_slip(text, each)), None)):
                report = IDLE_RULE.error if pool in _OF_LAYERS else IDLE_RULE.warning
                message = f"nothing in the project is named `{text}`, so this never applies"
                yield report(where, message, help=suggest(guess))


def _pool_of(pool: str, layers: Sequence[Layer]) -> set[str]:
    names: set[str] = set()
    for layer in layers:
        _collect(layer.node, "", pool, names)
        for section in layer.sections if pool == "vars" else ():
            names.update(mention[0] for mention in mentions_of(section.body) if mention)
    return names


def _names_in(section: Section) -> Iterator[_Name]:
    when = section.when
    for pool, patterns in [("namespace", when.namespace), ("limits", when.resource)] if when else ():
        for entry in patterns.entries if patterns else ():
            if entry.text.removeprefix("!") not in KNOWN_RESOURCES:
                yield _Name(pool, entry.text.removeprefix("!"), entry)
    for rule in section.rules:
        where = rule.assertion or rule.node["field"]
        for path in _paths_of(rule):
            for parent, step in pairwise(path):
                pool = _POOLED.get(str(parent), str(parent))
                if type(step) is Match:
                    yield _Name(f"{pool} {step.key}", step.text, where)
                elif isinstance(step, str) and pool in _CHOSEN and step not in (*KNOWN_RESOURCES, "*"):
                    yield from () if pool == "limits" and "/" not in step else [_Name(pool, step, where)]


def _paths_of(rule: Rule) -> Iterable[Path]:
    with suppress(*FAULTS):
        return [rule.path] if rule.path else [reading.path for reading in readings_of(rule.assertion)]
    return ()


def _collect(node: Node, key: str, pool: str, names: set[str]) -> None:
    if _POOLED.get(key, key) == pool:
        names.update(node.fields or [node.text])
    list_key, _, item_key = pool.partition(" ")
    for item in node.items:
        if key == list_key and item_key:
            names.add(item[item_key].text or item["metadata"][item_key].text)
        _collect(item, "", pool, names)
    for its_key, child in node.fields.items():
        if its_key not in _NO_NAMES:
            _collect(child, its_key, pool, names)


def config_rule_views(plan: Plan) -> Iterator[tuple[Node, list[Finding]]]:
    """For each rule on `configMaps`: no finding if this task has the field, and one if it just misses it."""
    for _, rule in plan.rules:
        if rule.path[:1] == ("configMaps",) and not any(isinstance(step, Glob) for step in rule.path):
            value, where = task_value("configMaps", plan, plan.scope, plan.applied, has_files=True), rule.node["field"]
            for size, step in enumerate(rule.path[1:], 1):
                if not any(found.node.is_set for found in expand(value, rule.path[1 : size + 1], "configMaps")):
                    beside = (str(each.path[-1]) for each in expand(value, (*rule.path[1:size], None), "configMaps"))
                    if guess := next((key for key in beside if is_slip(str(step), key)), None):
                        message = f"no task's `configMaps` have `{step}` there, so this never applies"
                        yield where, [IDLE_RULE.error(where, message, help=suggest(guess))]
                    break
            else:
                yield where, []
