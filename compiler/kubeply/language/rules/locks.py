"""Locks: the same pods are merged again without the higher layers, and the two results compared."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, Refusal, describe
from kubeply.core.fields import Match, Path, follow, item_segments, show_field
from kubeply.core.memory import shared
from kubeply.core.nodes import ABSENT, Map, Node, Null, Origin, Scalar, Seq, vars_behind
from kubeply.core.quantity import parse_quantity
from kubeply.kube.objects import label
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.expressions import mentions_of
from kubeply.language.evaluate.patches import Patches, discards
from kubeply.language.evaluate.variables import leaves, merge_vars
from kubeply.language.finish import Finished, finish
from kubeply.language.merge.edits import HOLDER, Action
from kubeply.language.merge.history import wrapper_writes, writes_to
from kubeply.language.merge.pods import edits_for
from kubeply.language.merge.sites import STAND_INS, narrowed
from kubeply.language.merge.task import Stack, merge_again
from kubeply.language.plan import default_namespace
from kubeply.language.rules.constraints import ACCOUNT, ACCOUNT_ALIAS
from kubeply.language.rules.subjects import (
    TASK_ROOTS,
    Outcome,
    Subject,
    expand,
    holds_quantities,
    is_chosen,
    opened,
    subjects_of,
    task_value,
    var_at,
    wrapped_pods,
    wrapper_of,
)

# Stands among the keys that a section mentions when it may change any field at all.
_EVERYTHING = "*"
# Fields that can change with no mention of their own key, since finishing derives them from others.
_DERIVED = frozenset(["containers", "initContainers", "metadata", "name", "ports"])
# Other keys by which a field can be set.
_RELATED = {
    "command": ("wrapper",),
    "args": ("wrapper",),
    "resources": ("resourcesPerNode",),
    ACCOUNT: (ACCOUNT_ALIAS,),
}
_SAME_WHEN_EMPTY = ("resources", "requests", "limits", "nodeSelector", "labels", "annotations", "securityContext")


class Locks:
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.plan = outcome.plan
        self._ranks = {layer: rank for rank, layer in enumerate(self.plan.layers)}
        self._stacks: dict[Layer, Stack] = {}
        self._baselines: dict[tuple[Layer, int], Finished] = {}

    def check(self, layer: Layer, rule: Rule) -> Iterator[Finding]:
        if self._is_untouched(layer, rule):
            return
        root = str(rule.path[0])
        if root in TASK_ROOTS:
            yield from self._task_field(layer, rule, root)
            return
        if "wrapper" in rule.path:
            yield from self._wrappers(layer, rule)
        for subject in subjects_of(rule.path, self.outcome):
            yield from self._subject(layer, rule, subject)
        if root == "roles":
            yield from self._deleted_roles(layer, rule)
        if root == "objects":
            yield from self._deleted_objects(layer, rule)

    def _is_untouched(self, layer: Layer, rule: Rule) -> bool:
        """The usual case, told cheaply: no higher layer sets a var that matters or so much as names the field's key."""
        keys, rank = _telltale_keys(rule), self._ranks[layer]
        if (
            not keys
            or not self.plan.task.has_conveniences
            or self._shadowed(layer)
            or (self.plan.applied and self.plan.applied[-1].merge_rules)
        ):
            return False
        # Companions are styled by other sections than the workload, since `when.type` sees their own kind.
        if len(self.outcome.objects) > 1 and self._ranks[self.plan.platform[-1]] > rank:
            return False
        for applied in reversed(self.plan.applied):
            if self._ranks[applied.layer] <= rank:
                break
            if not keys.isdisjoint(_keys_in(applied.patches)):
                return False
        return True

    def _shadowed(self, layer: Layer) -> dict[str, Node]:
        """The vars of this layer and those below to which a higher layer gives another value."""
        final = self.plan.variables
        if final is ABSENT:
            return {}
        own = self.plan.merged_vars(self.plan.layers[: self.plan.layers.index(layer) + 1])[0]
        return {name: node for name, node in own.fields.items() if final[name] is not node}

    def _stack(self, layer: Layer) -> Stack:
        """This layer and those below, evaluated with their own vars wherever they define them."""
        if layer not in self._stacks:
            plan = self.plan
            layers = plan.layers[: plan.layers.index(layer) + 1]
            self._stacks[layer] = Stack(layers, plan.scope, [step for step in plan.applied if step.layer in layers])
            if shadowed := self._shadowed(layer):
                final, own = plan.variables, Map(shadowed, plan.variables.origin)
                # The second try keeps what higher layers added inside a mapping, for expressions that need it.
                for variables in (Map({**final.fields, **shadowed}, final.origin), merge_vars(final, own)):
                    scope = plan.scope_for(variables)
                    try:
                        self._stacks[layer] = Stack(layers, scope, plan.apply(layers, scope, plan.type)[0])
                    except Refusal:
                        continue
                    if not scope.findings:
                        break
        return self._stacks[layer]

    def _baseline(self, layer: Layer, finished: Finished) -> Finished:
        key = layer, id(finished)
        if key not in self._baselines:
            stack = self._stack(layer)
            draft = merge_again(self.plan, stack, finished.draft)
            self._baselines[key] = finish(draft, self.plan, default_namespace(stack.applied), self.outcome.renames, [])
        return self._baselines[key]

    def _subject(self, layer: Layer, rule: Rule, subject: Subject) -> Iterator[Finding]:
        final, baseline = subject.finished.judged, self._baseline(layer, subject.finished).judged
        for path in _compared_paths(subject.path, final, baseline):
            was, now = (expand(root, path)[-1].node for root in (baseline, final))
            if path[-1:] == (ACCOUNT,):
                alias = (*path[:-1], ACCOUNT_ALIAS)
                was, old_name = was or follow(baseline, alias), follow(final, alias)
                if old_name and (not now or (old_name.text != was.text and old_name is not follow(baseline, alias))):
                    path, now = alias, old_name
            if subject.path[-1:] == (None,) and isinstance(path[-1], int):
                # An item with no name is the same item wherever it stands in the list.
                now = next((item for item in follow(final, path[:-1]).items if not _difference(was, item, path)), now)
            if difference := _difference(was, now, path):
                path, was, now = difference
                writes = [
                    write
                    for write in writes_to(subject.finished.draft, path)
                    if self._is_above(write.applied.layer, layer)
                ]
                culprit = writes[-1].node.origin if writes else None
                if culprit and now.origin.source is culprit.source and now.origin.line > culprit.line:
                    culprit = now.origin  # a later item with the same key
                yield self._broken(layer, rule, was, now, culprit, f"{label(final)} {show_field(path)}")

    def _wrappers(self, layer: Layer, rule: Rule) -> Iterator[Finding]:
        for finished, pod in wrapped_pods(rule.path, self.outcome):
            was = wrapper_of(self._baseline(layer, finished).draft.pods[finished.draft.pods.index(pod)])
            if difference := _difference(was, wrapper_of(pod), ()):
                writes = [
                    write for write in wrapper_writes(finished.draft, pod) if self._is_above(write.applied.layer, layer)
                ]
                yield self._broken(layer, rule, *difference[1:], writes[-1].node.origin if writes else None, rule.field)

    def _task_field(self, layer: Layer, rule: Rule, root: str) -> Iterator[Finding]:
        plan, stack = self.plan, self._stack(layer)
        variables, name = plan.merged_vars(stack.layers)
        final = task_value(root, plan, plan.scope, plan.applied)
        baseline = task_value(root, plan, stack.scope, stack.applied)
        if root == "workloadName" and plan.stated_name.is_set:
            baseline = stack.scope.var(name, "workload.name")
        elif root == "allow":
            own = plan.apply(stack.layers, plan.scope, plan.type)[2]
            baseline = Seq(own, final.origin) or ABSENT
        for path, was, _ in expand(variables if root == "vars" else baseline, rule.path[1:]):
            now = follow(final, path)
            if root == "vars":
                was, now = var_at(stack.scope, path) if was.is_set else was, var_at(plan.scope, path)
            if difference := _difference(was, now, path):
                yield self._broken(layer, rule, *difference[1:], None, rule.field)

    def _deleted_roles(self, layer: Layer, rule: Rule) -> Iterator[Finding]:
        """A locked count must not be got round by a count of 0, which leaves no role to compare."""
        for final in (each.draft for each in self.outcome.objects if each.draft.is_workload):
            for pod in merge_again(self.plan, self._stack(layer), final, same_pods=False).pods:
                role, field = pod.site.role, narrowed(rule.path, pod.site) or ()
                left = [each.site.group for each in final.pods if each.site.role.name == role.name]
                is_gone = pod.site.group not in left if "groups" in rule.path else not left
                was = follow(pod.holder, field[1:]) if field[:1] == ("roles",) and role.counts else ABSENT
                if is_gone and was.is_set and role.is_possible(final.node):
                    edits = edits_for(final.steps, pod.site, final.type, None, [])
                    above = [
                        edit for step, found in edits if self._is_above(step.applied.layer, layer) for edit in found
                    ]
                    causes = [edit.node for edit in above if edit.track == HOLDER or edit.action is Action.CLEAR_ALL]
                    culprit = (causes[-1].fields.get(role.counts[0], causes[-1])).origin if causes else None
                    yield self._broken(layer, rule, was, ABSENT, culprit, rule.field)

    def _deleted_objects(self, layer: Layer, rule: Rule) -> Iterator[Finding]:
        remaining = {label(finished.manifest) for finished in self.outcome.objects}
        for applied in self._stack(layer).applied:
            for manifest in applied.patches.objects:
                if not discards(manifest) and label(manifest) not in remaining and is_chosen(manifest, rule.path[1:2]):
                    yield self._broken(layer, rule, manifest, ABSENT, None, label(manifest))

    def _is_above(self, other: Layer, layer: Layer) -> bool:
        return self._ranks[other] > self._ranks[layer]

    def _broken(self, layer: Layer, rule: Rule, was: Node, now: Node, culprit: Origin | None, field: str) -> Finding:
        culprit = culprit or self._changed_var(layer, was, now) or now.origin
        if culprit.source.is_shipped and not self.plan.task.has_conveniences:
            culprit = self.plan.task.conveniences.origin
        change = f"it to {describe(now)}" if now.is_set else "it"
        verb = "removes" if not now.is_set else "changes" if was.is_set else "sets"
        also = [("the lock is", rule.node.origin)]
        if was.is_set:
            also.append((f"the locked value, {describe(was)}, is set", was.origin))
        message = f"`{rule.field}` is locked, but this {verb} {change}"
        help = f"remove this, or ask the owner of {layer}"
        return codes.LOCKED.error(culprit, message, note=rule.why, help=help, also=also, field=field)

    def _changed_var(self, layer: Layer, was: Node, now: Node) -> Origin | None:
        """Where a higher layer set a var behind the value or, failing that, behind any `if`."""
        shadowed = self._shadowed(layer)
        final = {path: node for path, node in leaves(self.plan.variables) if path[0] in shadowed}
        changed = {path: node for path, node in final.items() if follow(Map(shadowed, node.origin), path) is not node}
        behind = {name.split(".")[1] for node in (was, now) for name, _ in vars_behind(node.origin)}
        tests = (section.when.test for each in self._stack(layer).layers for section in each.sections if section.when)
        for names in (behind, {mention[0] for test in tests for mention in mentions_of(test) if mention}, shadowed):
            for path, node in changed.items():
                if path[0] in names:
                    return node.origin
        return None


def _compared_paths(path: Path, final: Node, baseline: Node) -> list[Path]:
    """`containers[*]` takes in every container at the end; any other `[*]`, the items that were there."""
    if None not in path:
        return [path]
    split = path.index(None) + 1
    is_containers = split > 1 and path[split - 2] in STAND_INS
    starts = [found.path for found in expand(final if is_containers else baseline, path[:split])]
    return [whole for start in starts for whole in _compared_paths(start + path[split:], final, baseline)]


def _difference(was: Node, now: Node, path: Path) -> tuple[Path, Node, Node] | None:
    """The first place at which two values differ in meaning."""
    if was is now:
        return None
    was, now = (opened(node, path) if type(node) is Scalar else node for node in (was, now))
    if type(was) is Scalar or type(now) is Scalar:
        is_same = was.value == now.value and isinstance(was.value, bool) == isinstance(now.value, bool)
        if holds_quantities(path) and was.is_set and now.is_set:
            is_same |= parse_quantity(was.text) == parse_quantity(now.text)
        return None if is_same else (path, was, now)
    for key in sorted({*was.fields, *now.fields}):
        if difference := _difference(was[key], now[key], (*path, key)):
            return difference
    longer = now if len(now.items) >= len(was.items) else was
    pairs = zip_longest(was.items, now.items, fillvalue=ABSENT)
    for segment, (old, new) in zip(item_segments(longer), pairs, strict=True):
        if difference := _difference(old, new, (*path, segment)):
            return difference if isinstance(segment, tuple) else (path, *difference[1:])
    # An empty list is as good as none. So are these mappings, though not one that is a choice, such as `emptyDir`.
    may_be_absent = Seq in (type(was), type(now)) or (path and path[-1] in _SAME_WHEN_EMPTY)
    return None if was.is_set == now.is_set or may_be_absent else (path, was, now)


@shared
def _telltale_keys(rule: Rule) -> frozenset[str]:
    """Keys, one of which a section must hold to change the field. Empty where there is no such shortcut."""
    match rule.path:
        case ("container", "env", Match("name", name), *_) | ("pod", "volumes", Match("name", name), *_):
            return frozenset([_EVERYTHING, name])
        case ("pod", "containers", None, str(key), *_) | ("pod" | "container", str(key), *_) if key not in _DERIVED:
            return frozenset([_EVERYTHING, key, *_RELATED.get(key, ())])
    return frozenset()


@shared
def _keys_in(patches: Patches) -> frozenset[str]:
    """Every key in a section, at any depth, and every item's name."""
    keys: set[str] = set()
    pending = [patches.body, patches.workload, *patches.objects]
    for node in pending:
        if type(node) is Map:
            keys.update(node.fields)
            pending += node.fields.values()
        elif type(node) is Null:
            keys.add(_EVERYTHING)
        else:
            pending += node.items
            for item in node.items:
                keys.add(item["name"].text)
    if "$patch" in keys:
        keys.add(_EVERYTHING)
    return frozenset(keys)
