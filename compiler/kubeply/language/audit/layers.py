"""Names in a layer that match nothing, and vars that nothing reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from kubeply.checks import load_every_check
from kubeply.checks.structure import unknown_fields
from kubeply.core import codes
from kubeply.core.diagnostics import CODES, Finding, describe, did_you_mean, nearest, suggest
from kubeply.core.nodes import Node, without
from kubeply.core.reads import Read, note, remember, unrecorded
from kubeply.kube.catalogue import Catalogue
from kubeply.kube.schema import NEWEST_KUBERNETES, known_kinds, named_type
from kubeply.kube.target import NEWEST
from kubeply.language.applied import last_folder
from kubeply.language.argocd import argocd_faults
from kubeply.language.audit.assertions import assertion_faults
from kubeply.language.audit.dollars import missing_dollars
from kubeply.language.audit.idle import forgotten_type, idle_edits, void_namespace
from kubeply.language.audit.images import idle_entries, starless_names, written_images
from kubeply.language.audit.lists import replaced_lists
from kubeply.language.audit.losing import overrides_that_lose
from kubeply.language.audit.overridden import overridden_vars
from kubeply.language.audit.resources import resource_faults
from kubeply.language.audit.roles import role_faults, unknown_roles
from kubeply.language.audit.rule_fields import rule_faults
from kubeply.language.audit.rule_names import Names
from kubeply.language.audit.targeted import names_one_task, override_faults, overrides_naming, workload_of
from kubeply.language.audit.variables import ProjectMentions, mentions_in, role_var_faults, unmentioned, unused
from kubeply.language.documents.layers import NAME, NAME_HELP, Layer, Section
from kubeply.language.evaluate.basics import Mention
from kubeply.language.evaluate.templates import Templates
from kubeply.language.evaluate.variables import layer_mentions, leaves
from kubeply.language.plan import Plan
from kubeply.language.project_index import ProjectIndex, Task
from kubeply.language.role_vars import role_vars
from kubeply.language.rules.subjects import Outcome

_SHARED = ("Cluster", "Profile", "PodTemplate")


class Audit:
    def __init__(self, project_index: ProjectIndex, templates: Templates) -> None:
        self.project_index = project_index
        self.catalogue = project_index.catalogue
        self.templates = templates
        self._faults: dict[Layer, tuple[list[Finding], set[Read]]] = {}
        self._shared_faults: dict[Layer, list[Finding]] = {}

    def layer(self, layer: Layer) -> list[Finding]:
        """The faults that a layer has whichever task it reaches."""
        if layer.kind not in _SHARED:
            return remember(self._faults, layer, lambda: self._layer(layer))
        # It is asked for its faults again, and not for all that they rest on, which any new task would change.
        note("faults", layer.kind, layer.name, layer.origin.source.name)
        if layer not in self._shared_faults:
            self._shared_faults[layer] = unrecorded(lambda: self._layer(layer))
        return self._shared_faults[layer]

    def _layer(self, layer: Layer) -> list[Finding]:
        faults = [fault for section in layer.sections for fault in self._section(layer, section)]
        faults += overrides_that_lose(layer, self.project_index) if len(layer.sections) > 1 else ()
        dollars = [fault for section in layer.sections for fault in missing_dollars(section)]
        return faults + self._unless_allowed(layer, dollars) if dollars else faults

    def plan(self, plan: Plan) -> list[Finding]:
        """The faults in the layers of one task on one cluster."""
        faults: list[Finding] = []
        for layer in plan.layers:
            if layer.sections:
                faults += self.layer(layer.whole)
        faults += plan.findings
        faults += idle_edits(plan)
        for applied in plan.applied:
            faults += applied.patches.findings
            if applied.patches.images.fields:
                faults += starless_names(applied.patches.images)
        if plan.variables.is_set:
            faults += self.variables(plan)
        if (folder := last_folder(plan.applied)).is_set:
            is_name = NAME.fullmatch(folder.text)
            if not is_name or folder.text.endswith(".yaml"):
                help = "drop the `.yaml`, which could clash with a task's file" if is_name else NAME_HELP
                faults.append(codes.INVALID_VALUE.error(folder, f"{describe(folder)} cannot be a `folder`", help=help))
        if (
            not plan.base.workload.is_set
            and plan.task.name not in self.project_index.extended
            and not plan.base.objects
        ):
            bodies = (section.body for layer in plan.layers for section in layer.sections)
            if not any(key in body for body in bodies for key in ("objects", "configMaps", "pod", "container")):
                help = "add a `type`, a `from` or `objects`"
                faults.append(codes.MISSING_FIELD.warning(plan.task.origin, "this task produces no objects", help=help))
            else:
                faults += forgotten_type(plan)
        return faults

    def clusters_of(self, task: Task) -> Iterator[Finding]:
        if (patterns := task.tags or task.clusters) and not task.layer.is_broken:
            what, names = (
                ("tag", self.project_index.tags) if task.tags else ("cluster", frozenset(self.project_index.clusters))
            )
            faults = list(self._unless_lost(patterns.unmatched(what, names)))
            if (
                not faults
                and self.project_index.clusters
                and not any(map(task.runs_on, self.project_index.clusters.values()))
            ):
                faults = [
                    codes.INVALID_VALUE.error(
                        patterns.entries[0],
                        "this matches no cluster, so the task runs nowhere",
                        help="name a cluster, or remove this to run on all",
                    )
                ]
            yield from faults

    def _unless_lost(self, faults: Iterable[Finding]) -> Iterator[Finding]:
        for fault in faults:
            if not (isinstance(fault.at, Node) and self.project_index.documents.may_be_lost(fault.at.text.strip("!*"))):
                yield fault

    def _section(self, layer: Layer, section: Section) -> Iterator[Finding]:
        if when := section.when:
            named = (
                ("cluster", when.cluster, self.project_index.clusters),
                ("task", when.task, self.project_index.tasks),
                ("tag", when.tag, self.project_index.tags),
            )
            for what, patterns, names in named:
                yield from self._unless_lost(patterns.unmatched(what, names)) if patterns else ()
            yield from unknown_roles(when.role, self.catalogue) if when.role else ()
            yield from self._types(when.type.entries) if when.type and not layer.library else ()
            for entry in when.resource.entries if when.resource else ():
                yield from resource_faults(entry.text.removeprefix("!"), entry)
        yield from argocd_faults(layer, section)
        for name, role in section.body["roles"].fields.items():
            if name != "$patch" and not layer.is_own and not self.catalogue.has_role(name):
                help = did_you_mean(name, self.catalogue.role_names(), or_list="the roles are")
                yield codes.UNKNOWN_REFERENCE.error(role, f"no type has a role `{name}`", help=help)
        for code in section.allow:
            yield from allow_faults(code, self.catalogue)
        for rule in section.rules:
            yield from (rule_faults if rule.path else assertion_faults)(
                rule, section, self.project_index, self.templates
            )

    def _types(self, entries: Iterable[Node]) -> Iterator[Finding]:
        """Any kind at all may turn up in `from` or `objects`, so only a near miss is taken for a slip."""
        for entry in entries:
            name = entry.text.removeprefix("!")
            if name not in self.templates.paths and not set(name) & set("*?[") and name not in known_kinds():
                known = {*self.templates.paths, *(kind.name for kind in self.catalogue.kinds())}
                guess = None if name in known else nearest(name, known)
                if guess and abs(len(guess) - len(name)) <= 1 and guess[0].lower() == name[0].lower():
                    yield codes.UNKNOWN_REFERENCE.error(entry, f"there is no type `{name}`", help=suggest(guess))

    @cached_property
    def knows_every_field(self) -> bool:
        """False where a cluster is newer than kubeply's schema, or a layer accepts unknown fields."""
        versions = (cluster.target.kubernetes for cluster in self.project_index.clusters.values())
        sections = (
            section
            for layer in self.project_index.documents.layers(codes.UNKNOWN_FIELD.name)
            for section in layer.sections
        )
        is_allowed = any(code.text == codes.UNKNOWN_FIELD.name for section in sections for code in section.allow)
        return not is_allowed and all(each == NEWEST or each[:2] <= NEWEST_KUBERNETES[:2] for each in versions)

    def unreached(self, layer: Layer) -> Iterator[Finding]:
        """Misspelt fields, found without a task so that a profile is sound before anything uses it."""
        if not self.knows_every_field:
            return
        pod, container = named_type("PodSpec"), named_type("Container")
        for section in layer.sections:
            roles = list(section.body["roles"].fields.values())
            for part in (section.body, *roles, *(group for role in roles for group in role["groups"].fields.values())):
                yield from unknown_fields(without(part["pod"], frozenset(["metadata"])), pod)
                yield from unknown_fields(part["container"], container)

    def in_project(self, layer: Layer) -> list[Finding]:
        """Slips that only the whole project can show, in one of its own layers."""
        documents, faults = self.project_index.documents, list[Finding]()
        if layer.library or documents.lost or documents.unread:
            return faults
        if layer.kind != "Task":
            faults += self._mentions.unused_in(layer)
        faults += self._names.misspelt_in(layer)
        return self._unless_allowed(layer, faults)

    @cached_property
    def _mentions(self) -> ProjectMentions:
        return ProjectMentions(self.project_index, self.templates)

    @cached_property
    def _names(self) -> Names:
        return Names(self.project_index.documents.layers())

    def _unless_allowed(self, layer: Layer, faults: list[Finding]) -> list[Finding]:
        """A fault of a shared layer belongs to no task, so the layer itself or any Cluster may accept it."""
        allowed = {code.text for section in layer.sections for code in section.allow} if faults else ()
        clusters = self.project_index.clusters.values()
        return [
            each for each in faults if each.code not in allowed and not any(each.code in c.allowed for c in clusters)
        ]

    def outcome(self, outcome: Outcome) -> list[Finding]:
        """What one task's layers say to no effect, which shows only once its objects are finished."""
        plan = outcome.plan
        own = [step for step in plan.applied if step.layer.is_own]
        faults = list(role_faults(plan, workload_of(outcome), own))
        if plan.task.file.is_set:
            faults += void_namespace(plan, outcome.objects, own)
        for finished in outcome.objects:
            faults += replaced_lists(finished)
        for _, section in overrides_naming(plan):
            faults += override_faults(section, outcome) if names_one_task(section) else ()
        for section in plan.sections_of(plan.task.launch) if plan.task.launch and not plan.scope.findings else ():
            faults += overridden_vars(section, outcome) if section.vars.fields else ()
        for step in own:
            if step.layer.is_launch and step.patches.images:
                idle = idle_entries(step.patches.images, written_images(outcome.ruled), plan)
                faults += (finding._replace(severity="error") for finding in idle)
        return faults

    def variables(self, plan: Plan) -> Iterator[Finding]:
        """Vars set for this one task that nothing reads; and faults in those of the Task that nothing needed."""
        owners = [layer for layer in plan.layers if layer is plan.task.layer or layer.is_launch]
        stated = [(layer, section) for layer in owners for section in layer.sections if section.vars.fields]
        stated += ((layer, each) for layer, each in overrides_naming(plan) if each.vars.fields and names_one_task(each))
        mentions = mentions_in(plan) if stated else frozenset()
        for layer, section in stated:
            idle = unmentioned(leaves(section.vars), mentions)
            if idle and not layer.is_launch:
                # Another cluster, or a Task that extends this one, may be what reads the var.
                is_base = layer.kind == "Task" and layer.name in self.project_index.extended
                idle = [] if is_base else unmentioned(idle, self._platform_mentions)
            if not plan.scope.findings:  # a misspelling is one fault, not two
                yield from unused(idle, mentions, is_error=layer.is_launch)
            for path, node in leaves(section.vars) if section.when is None else ():
                if plan.variables.at(*path) is node:
                    plan.scope.var(node, ".".join(("vars", *path)))
        if roles := role_vars(plan):
            yield from role_var_faults(roles)

    @cached_property
    def _platform_mentions(self) -> frozenset[Mention]:
        index = self.project_index
        layers = [each for cluster in index.clusters.values() for each in cluster.layers]
        return frozenset().union(
            *map(layer_mentions, (*layers, *index.overlay_layers, *index.documents.defaults.values()))
        )


def allow_faults(code: Node, catalogue: Catalogue) -> Iterator[Finding]:
    if code.text not in CODES:
        load_every_check(catalogue)
    if code.text not in CODES:
        yield codes.UNKNOWN_REFERENCE.error(
            code, f"there is no code `{code.text}`", help=did_you_mean(code.text, CODES)
        )
    elif not CODES[code.text].allowable:
        yield codes.MISPLACED.warning(code, f"`allow` cannot accept `{code.text}`", help="remove it from the list")
