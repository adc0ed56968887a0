"""Locks: a field must be the same in the finished task as in its baseline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile, zip_longest

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import Match, Path, follow, spelt_out
from kubeply.core.images import full_form, parse_image
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Seq, node_of, vars_behind
from kubeply.core.quantity import parse_quantity
from kubeply.kube.embedded import VERBATIM, Written
from kubeply.kube.objects import ObjectId, label
from kubeply.kube.schema import ANY
from kubeply.language.documents.layers import Layer
from kubeply.language.documents.rule_syntax import Rule
from kubeply.language.evaluate.expressions import mentions_of
from kubeply.language.evaluate.variables import leaves
from kubeply.language.finish.structured import FileText
from kubeply.language.merge.differences import BY_MEANING, SHUFFLED, Difference, differences, is_void
from kubeply.language.merge.edits import HOLDER, Action
from kubeply.language.merge.history import Write, wrapper_writes
from kubeply.language.merge.images import Rewritten, as_written, images_of
from kubeply.language.merge.pods import edits_for
from kubeply.language.merge.sites import DEFAULT_CONTAINER_NAMES, narrowed
from kubeply.language.merge.table import Place, place_of
from kubeply.language.rules.baselines import Baselines
from kubeply.language.rules.fallback_fields import (
    ACCOUNT,
    ACCOUNT_ALIAS,
    SIDESTEPPED,
    Part,
    may_have_stand_ins,
    overridden,
    stand_ins,
)
from kubeply.language.rules.subjects import (
    TASK_ROOTS,
    Outcome,
    Subject,
    expand,
    holds_quantities,
    in_task,
    is_chosen,
    loose_subjects,
    subjects_of,
    task_value,
    var_at,
    wrapped_pods,
    wrapper_of,
)
from kubeply.language.task_objects import companions_of, merge_again

_REORDERED = (SHUFFLED, "reordered")


class Lock:
    """One rule's lock, in one task."""

    def __init__(self, baselines: Baselines, layer: Layer, rule: Rule) -> None:
        self.baselines = baselines
        self.outcome: Outcome = baselines.outcome
        self.plan = baselines.plan
        self.layer = layer
        self.rule = rule
        self.stack = baselines.stack(layer)

    def faults(self) -> Iterator[Finding]:
        path = self.rule.path
        if path[0] in TASK_ROOTS:
            yield from self._task_field(in_task(path))
            yield from self._pinned_images(in_task(path)) if path[0] == "images" else ()
            return
        if path in (("metadata",), ("metadata", "name")):
            yield from self._task_field(("workloadName",))
        if "wrapper" in path:
            yield from self._wrappers()
        for subject in self._each(subjects_of(path, self.outcome)):
            yield from list(self._subject(subject)) or self._main_container(subject)
            yield from self._stand_ins(subject) if may_have_stand_ins(path) else ()
        for subject in self._each(loose_subjects(path, self.outcome)):
            yield from self._loose_container(subject)
        if path[0] == "roles":
            yield from self._deleted_roles()
        if path[0] == "objects" and not self.outcome.is_partial:
            yield from self._deleted_objects()

    def _each(self, subjects: Iterator[Subject]) -> Iterator[Subject]:
        """A glob takes in the items that were there, and those that higher layers add."""
        for subject in subjects:
            baseline = subject.root_in(self.baselines.of(self.layer, subject.finished))
            for path in spelt_out(subject.path, subject.root, baseline):
                yield subject._replace(path=path)

    def _subject(self, subject: Subject) -> Iterator[Finding]:
        finished = subject.finished
        old = self.baselines.of(self.layer, finished)
        final, baseline = subject.root, subject.root_in(old)
        for path in _compared_paths(subject.path, final, baseline):
            was, now = (expand(root, path)[-1].node for root in (baseline, final))
            place = subject.place(path)
            if (pod := subject.pod) and _in_main(narrowed(self.rule.path, pod.site)) is not None:
                # Where a sidecar has taken the main container's place, the baseline has both under its name.
                main = ("spec", "containers", Match("name", pod.main["name"].text))
                if path[: len(main)] == main and len(expand(baseline, main)) > 1:
                    was = expand(old.draft.pods[finished.draft.pods.index(pod)].main, path[len(main) :])[-1].node
            if path[-1:] == (ACCOUNT,):
                alias = (*path[:-1], ACCOUNT_ALIAS)
                was, old_name = was or follow(baseline, alias), follow(final, alias)
                if old_name and (not now or (old_name.text != was.text and old_name is not follow(baseline, alias))):
                    path, now = alias, old_name
            if subject.path[-1:] == (None,) and isinstance(path[-1], int):
                # An item with no name is the same item wherever it stands in the list.
                items = follow(final, path[:-1]).items
                now = next((item for item in items if not _change(was, item, path, place)), now)
            if change := _change(was, now, path, place):
                yield self._in_object(subject, change)

    def _main_container(self, subject: Subject) -> Iterator[Finding]:
        """The baseline's main container is given its successor's name and place, so a change of those is told apart."""
        finished, pod = subject.finished, subject.pod
        field = narrowed(self.rule.path, pod.site) if pod else None
        covers_name = field in (("pod",), ("pod", "containers")) or _in_main(field) in ((), ("name",))
        if not pod or not (covers_name or (_in_main(field) is not None and not finished.draft.is_workload)):
            return
        for old in self.baselines.of(self.layer, finished, same_pods=False).draft.pods:
            if old.site.slot == pod.site.slot and old.main["name"].text != pod.main["name"].text:
                inner = ("name",) if covers_name else _in_main(field) or ()
                path = ("spec", "containers", Match("name", pod.main["name"].text), *inner)
                was, now = follow(old.main, inner), follow(pod.main, inner)
                if was.is_set and (change := _change(was, now, path, subject.place(path))):
                    yield self._in_object(subject, change)

    def _stand_ins(self, subject: Subject) -> Iterator[Finding]:
        finished = subject.finished
        final, baseline = subject.root, subject.root_in(self.baselines.of(self.layer, finished))
        for part, path, now in stand_ins(final, subject.path):
            was = follow(baseline, path)
            if part is Part.OVERRIDE and not was.is_set:
                was = follow(baseline, overridden(path))
            if not (change := _change(was, now, path, subject.place(path))):
                continue
            broken = self._in_object(subject, change)
            if part in (Part.SPELLING, Part.SOURCE) or path[-1] == ACCOUNT:
                yield broken
            elif was.is_set or part is Part.OVERRIDE or "securityContext" in path:
                message = f"`{self.rule.field}` is locked, but this field takes effect in its place"
                yield broken._replace(severity="warning", code=SIDESTEPPED.name, message=message)

    def _loose_container(self, subject: Subject) -> Iterator[Finding]:
        """It may also state what the lock gives the containers of the pods."""
        finished, path = subject.finished, subject.path
        baseline = self.baselines.of(self.layer, finished)
        rest = self.rule.path[self.rule.path.index("containers") + 2 :]
        for each in _compared_paths(path, finished.manifest, baseline.manifest):
            was, now = (expand(root, each)[-1].node for root in (baseline.manifest, finished.manifest))
            place, inner = subject.place(each), each[len(path) - len(rest) :]
            others = [] if was.is_set else [follow(pod.main, inner) for pod in baseline.draft.pods]
            if (change := _change(was, now, each, place)) and all(_change(old, now, each, place) for old in others):
                yield self._in_object(subject, change)

    def _wrappers(self) -> Iterator[Finding]:
        for finished, pod in wrapped_pods(self.rule.path, self.outcome):
            was = wrapper_of(self.baselines.of(self.layer, finished).draft.pods[finished.draft.pods.index(pod)])
            if change := _change(was, wrapper_of(pod), (), place_of(ANY)):
                yield self._broken(change, self._last_above(wrapper_writes(finished.draft, pod)), self.rule.field)

    def _task_field(self, field: Path) -> Iterator[Finding]:
        plan, stack, root = self.plan, self.stack, str(field[0])
        variables, name = plan.merged_vars(stack.layers)
        final = task_value(root, plan, plan.scope, plan.applied, has_files=True)
        baseline = task_value(root, plan, stack.scope, stack.applied, has_files=True)
        below = variables if root == "vars" else baseline
        paths = [found.path for path in spelt_out(field[1:], below, final) for found in expand(below, path)]
        if root == "workloadName" and plan.stated_name.is_set:
            first = plan.base.workload["metadata"]["name"] if plan.task.file.is_set else ABSENT
            baseline = stack.scope.var(name, "workload.name") or first or node_of(plan.task.name, plan.task.origin)
        elif root == "allow":
            baseline = Seq(plan.apply(stack.layers, plan.scope, plan.type)[2], final.origin) or ABSENT
        elif root == "configMaps":
            paths += [each for path in paths if path[1:] == ("files",) for each in _from_files(baseline, path[0])]
        for path in paths:
            if root == "vars":
                was = var_at(stack.scope, path) if follow(variables, path).is_set else ABSENT
                now = var_at(plan.scope, path)
            else:
                was, now = (expand(value, path, root)[-1].node for value in (baseline, final))
            is_in_file = root == "chart" or (root == "configMaps" and len(path) > 3)
            if change := _change(was, now, path, place_of(VERBATIM if is_in_file else ANY)):
                culprit = self._remover(root, change.path) if not change.new.is_set else None
                yield self._broken(change, culprit, self.rule.field)

    def _remover(self, root: str, path: Path) -> Origin | None:
        """The deepest that the highest layer which speaks of a task's field goes towards it."""
        for applied in reversed(self.plan.applied):
            if self._is_above(applied.layer) and (node := applied.patches.body[root]) is not ABSENT:
                steps = (follow(node, path[:depth]) for depth in range(len(path), -1, -1))
                return next(step for step in steps if step is not ABSENT).origin
        return None

    def _pinned_images(self, field: Path) -> Iterator[Finding]:
        """An entry's tag yields to a higher layer that states its own, but not when the entry is locked."""
        entries = task_value("images", self.plan, self.stack.scope, self.stack.applied)
        for finished in self.outcome.ruled:
            for image in images_of(finished.draft):
                written = as_written(image)
                key = full_form(parse_image(written.text).repository)
                for part in ("tag", "digest") if field[1:2] in ((), (None,), (key,)) else ():
                    was, now = entries[key][part], getattr(parse_image(image.text), part)
                    is_changed = was.is_set and field[2:] in ((), (part,)) and was.text != now
                    if is_changed and not (isinstance(image.origin, Rewritten) and image.origin.by[-1].text == now):
                        change = Difference("changed", (), was, node_of(now, written.origin) if now else ABSENT)
                        yield self._broken(change, written.origin, label(finished.manifest))

    def _deleted_roles(self) -> Iterator[Finding]:
        """A locked count must not be got round by a count of 0, which leaves no role to compare."""
        for final in (each.draft for each in self.outcome.objects if each.draft.is_workload):
            for pod in merge_again(self.plan, self.stack, final, same_pods=False).pods:
                role, field = pod.site.role, narrowed(self.rule.path, pod.site) or ()
                left = [each.site.group for each in final.pods if each.site.role.name == role.name]
                is_gone = pod.site.group not in left if "groups" in self.rule.path else not left
                was = follow(pod.holder, field[1:]) if field[:1] == ("roles",) else ABSENT
                if is_gone and was.is_set and (role.counts or role.is_held) and role.is_possible(final.node):
                    edits = edits_for(final.steps, pod.site, final.type, None, [])
                    above = [edit for step, found in edits if self._is_above(step.applied.layer) for edit in found]
                    causes = [edit.node for edit in above if edit.track == HOLDER or edit.action is Action.CLEAR_ALL]
                    counts = [count for cause in causes[-1:] for count in role.counts_in(cause)]
                    culprit = (counts or causes)[-1].origin if causes else None
                    yield self._broken(Difference("removed", (), was, ABSENT), culprit, self.rule.field)

    def _deleted_objects(self) -> Iterator[Finding]:
        """An object that is deleted, or that the rule's selector no longer chooses, leaves nothing to compare."""
        selector = self.rule.path[1:2]
        remaining = Counter(
            _identity(each.manifest) for each in self.outcome.objects if is_chosen(each.manifest, selector)
        )
        for manifest in companions_of(self.plan, self.stack):
            remaining[_identity(manifest)] -= is_chosen(manifest, selector)
            if remaining[_identity(manifest)] < 0:
                culprit = self._remover("objects", ()) or self._remover("patches", ())
                yield self._broken(Difference("removed", (), manifest, ABSENT), culprit, label(manifest))

    def _is_above(self, other: Layer) -> bool:
        return self.baselines.ranks[other] > self.baselines.ranks[self.layer]

    def _last_above(self, writes: list[Write]) -> Origin | None:
        return next((write.node.origin for write in reversed(writes) if self._is_above(write.applied.layer)), None)

    def _in_object(self, subject: Subject, change: Difference) -> Finding:
        now = change.new
        culprit = self._last_above(subject.writes(change.path))
        if isinstance(now.origin, Rewritten) or (
            culprit and now.origin.source is culprit.source and now.origin.line > culprit.line
        ):
            culprit = now.origin  # an entry of `images`, or a later item with the same key
        for name, hashed in self.outcome.renames.items():
            if now.text == hashed and not culprit:
                culprit = self._remover("configMaps", (name,))
        return self._broken(change, culprit, subject.field(change.path))

    def _broken(self, change: Difference, culprit: Origin | None, field: str) -> Finding:
        rule, was, now = self.rule, change.old, change.new
        culprit = culprit or self._changed_var(was, now) or now.origin
        if culprit.source.is_shipped and not self.plan.task.has_conveniences:
            culprit = self.plan.task.conveniences.origin
        verb = "removes" if not now.is_set else "changes" if was.is_set else "sets"
        deed = f"{verb} it to {describe(now)}" if now.is_set else f"{verb} it"
        also = [("the lock is", rule.node.origin)]
        if change.action in _REORDERED:
            deed = "changes the order of its items"
        elif was.is_set:
            also.append((f"the locked value, {describe(was)}, is set", was.origin))
        message = f"`{rule.field}` is locked, but this {deed}"
        help = f"remove this, or ask the owner of {self.layer}"
        return codes.LOCKED.error(culprit, message, note=rule.why, help=help, also=also, field=field)

    def _changed_var(self, was: Node, now: Node) -> Origin | None:
        """Where a higher layer set a var behind the value or, failing that, behind any `if`."""
        shadowed = self.baselines.shadowed(self.layer)
        final = {path: node for path, node in leaves(self.plan.variables) if path[0] in shadowed}
        changed = {path: node for path, node in final.items() if follow(Map(shadowed, node.origin), path) is not node}
        behind = {name.split(".")[1] for node in (was, now) for name, _ in vars_behind(node.origin)}
        tests = (section.when.test for each in self.stack.layers for section in each.sections if section.when)
        for names in (behind, {mention[0] for test in tests for mention in mentions_of(test) if mention}, shadowed):
            for path, node in changed.items():
                if path[0] in names:
                    return node.origin
        return None


def _identity(manifest: Node) -> tuple[str, str]:
    return ObjectId.of(manifest).group, label(manifest)


def _from_files(config_maps: Node, name: object) -> Iterator[Path]:
    """A lock on `files` holds what they hold, which a mapping or another folder's file of that name would change."""
    for key, text in config_maps[str(name)]["data"].fields.items():
        if isinstance(text.origin, FileText | Written):
            yield str(name), "data", key


def _in_main(field: Path | None) -> Path | None:
    """The rest of a field that takes in the main container, whatever that is called."""
    match field:
        case ("container", *rest) | ("pod", "containers", None | Match("name", "primary"), *rest):
            return tuple(rest)
    return None


def _compared_paths(path: Path, final: Node, baseline: Node) -> list[Path]:
    """`containers[*]` takes in every container at the end; any other `[*]`, the items that were there."""
    if None not in path:
        return [path]
    split = path.index(None) + 1
    is_containers = split > 1 and path[split - 2] in DEFAULT_CONTAINER_NAMES
    starts = [found.path for found in expand(final if is_containers else baseline, path[:split])]
    return [whole for start in starts for whole in _compared_paths(start + path[split:], final, baseline)]


def _change(was: Node, now: Node, path: Path, place: Place) -> Difference | None:
    """The first difference, with the whole path to it as far as a layer can name that."""
    key = path[-1] if path and isinstance(path[-1], str) else ""
    for found in differences(was, now, place, BY_MEANING, key):
        whole, old, new = (*path, *found.path), found.old, found.new
        is_same_amount = holds_quantities(whole) and old.text and parse_quantity(old.text) == parse_quantity(new.text)
        if not is_void(whole, old, new) and not (is_same_amount and parse_quantity(old.text) is not None):
            named = tuple(takewhile(lambda step: isinstance(step, str | Match), found.path))
            if found.action not in _REORDERED and Seq in (type(old), type(new)) and not (old.fields or new.fields):
                pairs = zip_longest(old.items, new.items, fillvalue=ABSENT)
                old, new = next((pair for pair in pairs if differences(*pair, place_of(ANY))), (old, new))
            return Difference(found.action, (*path, *named), old, new)
    return None
