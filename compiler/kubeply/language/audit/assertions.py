"""Holds an assertion's names to what exists, since under `default` a misspelt one would pass for a working one."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, did_you_mean, suggest
from kubeply.core.fields import Path, show_field
from kubeply.core.nodes import Map
from kubeply.language.audit.idle import just_missed
from kubeply.language.audit.rule_fields import rule_faults
from kubeply.language.documents.files import library_of
from kubeply.language.documents.layers import Section
from kubeply.language.documents.parts import moved
from kubeply.language.documents.rule_syntax import PLAIN_TOTALS, TOTAL, Rule, is_total
from kubeply.language.evaluate.basics import FACTS, FAULTS, NAMES, as_fault, not_defined
from kubeply.language.evaluate.templates import Templates
from kubeply.language.merge.idle import is_slip
from kubeply.language.project_index import ProjectIndex
from kubeply.language.rules.assertion_names import ASSERTION_NAMES, readings_of

_KEYS: dict[str, Collection[str]] = {**FACTS, "kind": (), "role": ()}


def assertion_faults(
    rule: Rule, section: Section, project_index: ProjectIndex, templates: Templates
) -> Iterator[Finding]:
    where = rule.assertion
    try:
        readings = readings_of(where)
    except FAULTS as error:
        fault = as_fault(error)
        yield fault.code.error(where.origin, str(fault), help=fault.help)
        return
    for path, compared in readings:
        root, key = str(path[0]), str(path[1]) if path[1:] else None
        if root not in NAMES and root not in ASSERTION_NAMES:
            fault = not_defined(root, [*NAMES, *ASSERTION_NAMES])
            yield fault.code.error(where.origin, str(fault), help=fault.help)
        elif key and (not is_total(key) if root == TOTAL else root in _KEYS and key not in _KEYS[root]):
            help = did_you_mean(key, _KEYS.get(root, PLAIN_TOTALS), or_list="use one of")
            yield codes.EXPRESSION.error(where.origin, f"`{show_field(path[:2])}` is not defined", help=help)
        elif key and root in ASSERTION_NAMES:
            on_field = moved(rule, path)
            on_field.node = Map({"field": where}, where.origin)
            yield from rule_faults(on_field, section, project_index, templates)
        for text in compared:
            if help := _meant(path, text, project_index, bool(library_of(where.origin))):
                yield codes.UNKNOWN_REFERENCE.error(where, f"`{show_field(path)}` is never `{text}`", help=help)


def _meant(path: Path, text: str, project_index: ProjectIndex, is_librarys: bool) -> str:
    """Help for a name that nothing can have. Empty if something may."""
    catalogue = project_index.catalogue
    if path == ("role",) and text and not catalogue.has_role(text) and not is_librarys:
        return did_you_mean(text, catalogue.role_names(), or_list="the roles are")
    if path == ("kind",):
        kinds = frozenset(kind.name for kind in catalogue.kinds())
        return "" if text in kinds else suggest(just_missed(text, kinds))
    names: Collection[str] = ()
    if not is_librarys and path in (("cluster", "name"), ("task", "name")):
        names = project_index.clusters if path[0] == "cluster" else project_index.tasks
    return "" if text in names else suggest(next((name for name in names if is_slip(text, name)), None))
