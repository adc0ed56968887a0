"""Names in a layer that match nothing, and vars that nothing reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from kubeply.checks import load_every_check
from kubeply.checks.structure import unknown_fields
from kubeply.core import codes
from kubeply.core.diagnostics import CODES, Finding, did_you_mean, nearest
from kubeply.core.nodes import Node, shared, without
from kubeply.kube.kinds import KINDS, ROLE_NAMES
from kubeply.kube.schema import NEWEST_KUBERNETES, known_kinds, named_type
from kubeply.kube.target import NEWEST
from kubeply.language.audit.rule_fields import rule_faults
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.evaluate.templates import Templates
from kubeply.language.evaluate.variables import layer_mentions, leaves, unmentioned
from kubeply.language.plan import Plan
from kubeply.language.roster import Roster, Task


class Audit:
    def __init__(self, roster: Roster, templates: Templates) -> None:
        self.roster = roster
        self.templates = templates

    @shared
    def layer(self, layer: Layer) -> list[Finding]:
        """The faults that a layer has whichever task it reaches."""
        return [fault for section in layer.sections for fault in self._section(layer, section)]

    def clusters_of(self, task: Task) -> Iterator[Finding]:
        if task.clusters and not task.layer.is_broken:
            faults = list(self._unless_lost(task.clusters.unmatched("cluster", self.roster.clusters)))
            if not faults and self.roster.clusters and not any(map(task.runs_on, self.roster.clusters.values())):
                faults = [codes.INVALID_VALUE.error(task.clusters.entries[0], "this leaves the task no cluster")]
            yield from faults

    def _unless_lost(self, faults: Iterable[Finding]) -> Iterator[Finding]:
        for fault in faults:
            if not (isinstance(fault.at, Node) and self.roster.library.may_be_lost(fault.at.text.strip("!*"))):
                yield fault

    def _section(self, layer: Layer, section: Section) -> Iterator[Finding]:
        if when := section.when:
            named = (("cluster", when.cluster, self.roster.clusters), ("task", when.task, self.roster.tasks))
            for what, patterns, names in named:
                yield from self._unless_lost(patterns.unmatched(what, names)) if patterns else ()
            yield from when.role.unmatched("role", ROLE_NAMES) if when.role else ()
            yield from self._types(when.type.entries) if when.type else ()
        for name, role in section.body["roles"].fields.items():
            if name not in ROLE_NAMES and name != "$patch" and not layer.is_own:
                help = did_you_mean(name, ROLE_NAMES, or_list="the roles are")
                yield codes.UNKNOWN_REFERENCE.error(role, f"no type has a role `{name}`", help=help)
        for code in section.allow:
            yield from allow_faults(code)
        for rule in section.rules:
            yield from rule_faults(rule, section, self.roster, self.templates)

    def _types(self, entries: Iterable[Node]) -> Iterator[Finding]:
        """Any kind at all may turn up in `from` or `objects`, so only a near miss is taken for a slip."""
        for entry in entries:
            name = entry.text.removeprefix("!")
            known = {*self.templates.paths, *(kind for _, kind in KINDS)}
            if name not in known and not set(name) & set("*?[") and name not in known_kinds():
                guess = nearest(name, known)
                if guess and abs(len(guess) - len(name)) <= 1 and guess[0].lower() == name[0].lower():
                    yield codes.UNKNOWN_REFERENCE.error(
                        entry, f"there is no type `{name}`", help=f"did you mean `{guess}`?"
                    )

    @cached_property
    def _knows_every_field(self) -> bool:
        """False where a cluster is newer than kubeply's schema, or a layer accepts unknown fields."""
        versions = (cluster.target.kubernetes for cluster in self.roster.clusters.values())
        sections = (section for layer in self.roster.library.layers() for section in layer.sections)
        is_allowed = any(code.text == codes.UNKNOWN_FIELD.name for section in sections for code in section.allow)
        return not is_allowed and all(each == NEWEST or each[:2] <= NEWEST_KUBERNETES[:2] for each in versions)

    def unreached(self, layer: Layer) -> Iterator[Finding]:
        """Misspelt fields, found without a task so that a profile is sound before anything uses it."""
        if not self._knows_every_field:
            return
        pod, container = named_type("PodSpec"), named_type("Container")
        for section in layer.sections:
            roles = list(section.body["roles"].fields.values())
            for part in (section.body, *roles, *(group for role in roles for group in role["groups"].fields.values())):
                yield from unknown_fields(without(part["pod"], frozenset(["metadata"])), pod)
                yield from unknown_fields(part["container"], container)

    def variables(self, plan: Plan) -> Iterator[Finding]:
        """Vars of the Task or of `--set` that nothing reads; and faults in those of the Task that nothing needed."""
        owners = [layer for layer in plan.layers if layer is plan.task.layer or layer.kind == "--set"]
        if not any(section.vars.fields for layer in owners for section in layer.sections):
            return
        mentions = frozenset().union(*map(layer_mentions, plan.layers), plan.template.mentions if plan.template else ())
        for layer in owners:
            faults = list(unmentioned(layer, mentions))
            if faults and layer.kind == "Task":
                # Another cluster, or a Task that extends this one, may be what reads the var.
                others = [each for cluster in self.roster.clusters.values() for each in cluster.layers]
                others += self.roster.library.defaults.values()
                is_base = layer.name in self.roster.extended
                faults = [] if is_base else list(unmentioned(layer, mentions.union(*map(layer_mentions, others))))
            yield from () if plan.scope.findings else faults  # a misspelling is one fault, not two
            for path, node in leaves(layer.sections[0].vars):
                if plan.variables.at(*path) is node:
                    plan.scope.var(node, ".".join(("vars", *path)))


def allow_faults(code: Node) -> Iterator[Finding]:
    load_every_check()
    if code.text not in CODES:
        yield codes.UNKNOWN_REFERENCE.error(
            code, f"there is no code `{code.text}`", help=did_you_mean(code.text, CODES)
        )
    elif not CODES[code.text].allowable:
        yield codes.MISPLACED.warning(code, f"`allow` cannot accept `{code.text}`", help="remove it from the list")
