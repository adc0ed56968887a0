"""Moves each component's pod between its own fields and an implied pod."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from kubeply.core.diagnostics import Finding
from kubeply.core.fields import Path, child
from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq, node_of, with_field, without
from kubeply.kube.kinds import Kind, Role
from kubeply.kube.schema import Type, named_type
from kubeply.language.evaluate.patches import discards, removes
from kubeply.language.merge.bare_pods import CANNOT_CARRY
from kubeply.language.merge.objects import Draft
from kubeply.language.merge.pods import DraftPod
from kubeply.language.merge.sites import IMPLIED_POD
from kubeply.language.merge.spread_fields import (
    as_written,
    beside_main,
    gathered,
    place_in,
    scattered,
    styled_as,
    uncarried,
)
from kubeply.language.merge.spreading import Below
from kubeply.operators.kserve.fields import CANARY, IN_MAIN, IN_POD, MAIN, PREDICTOR, WORKER, inlined_key, inlined_keys

_OF_POD, _OF_MAIN = frozenset(IN_POD), frozenset(IN_MAIN)


def lift(patch: Node, kind: Kind, below: Below) -> Node:
    canaries = patch["spec"]["canary"]
    if discards(canaries) or (type(canaries) is Seq and not (canaries and all(map(removes, canaries)))):
        predictors = [each["predictor"] for each in canaries if type(each["predictor"]) is Map and not removes(each)]
        patch = with_field(
            patch, CANARY.holder, Seq([_lifted(each, CANARY, None) for each in predictors], canaries.origin)
        )
    for role in kind.roles:
        if role is not CANARY and type(holder := patch.at(*role.holder)) is Map and not removes(holder):
            patch = with_field(patch, role.holder, _lifted(holder, role, partial(below, role)))
    return patch


def _lifted(holder: Node, role: Role, below: Callable[[], DraftPod] | None) -> Node:
    """`below` is None for a canary, which replaces any lower one whole."""
    key = next((key for key in inlined_keys(role) if type(holder[key]) is Map and not removes(holder[key])), "")
    containers, main = holder["containers"], ABSENT
    template, rest = gathered(holder, IN_POD), without(holder, _OF_POD)
    if key:
        main = gathered(holder[key], IN_MAIN, node_of({"name": MAIN}, holder[key].origin))
        rest = with_field(rest, [key], without(holder[key], _OF_MAIN))
    if (
        below
        and (cause := next((holder[each] for each in inlined_keys(role) if discards(holder[each])), None)) is not None
    ):
        main = _without_lower_model(main, cause, below())
    if below and not main.is_set and discards(containers) and inlined_key(below().holder, role):
        main = node_of({"name": MAIN}, containers.origin)
    if key and containers.named(MAIN):
        containers = ABSENT  # two main containers, which stay as they were written for the checks to refuse
    elif containers.items or discards(containers):
        rest = without(rest, frozenset(["containers"]))
    else:
        containers = ABSENT
    if main.is_set and (own := containers.named(MAIN)):
        containers = Seq(
            [Map({**main.fields, **each.fields}, own.origin) if each is own else each for each in containers],
            containers.origin,
        )
    elif main.is_set:
        containers = beside_main(main, containers, below) if below else Seq([main, *containers.items], main.origin)
    return with_field(rest, [IMPLIED_POD], with_field(template, ("spec", "containers"), containers))


def _without_lower_model(main: Node, cause: Node, lower: DraftPod) -> Node:
    """Discarding `model` discards what was written in it, and leaves what `container` said."""
    if not inlined_key(lower.holder, lower.site.role):
        return main
    main = main or node_of({"name": MAIN}, cause.origin)
    is_native = {key: edit.is_native for edit in lower.main_edits for key in edit.node.fields if key in IN_MAIN}
    for key in filter(is_native.get, is_native):
        marker, own = {"$patch": "replace"}, main[key]
        if type(own) is Seq:
            own = node_of([marker, *own.items], own.origin)
        elif type(own) is Map:
            own = node_of({**marker, **own.fields}, own.origin)
        elif not own.is_set:
            own = node_of([marker], cause.origin) if lower.main[key].items else Null(cause.origin)
        main = with_field(main, [key], own)
    return main


def outline(draft: Draft) -> Node:
    """Which pods have a `model`, since those that have none get the webhook's default sizes."""
    found = ABSENT
    for pod in draft.pods:
        if pod.site.role is not CANARY and (key := inlined_key(pod.holder, pod.site.role)):
            held = {key: {}, IMPLIED_POD: {"spec": {"containers": [{"name": MAIN}]}}}
            found = with_field(found, pod.site.role.holder, node_of(held, pod.holder[key].origin))
    return found


def spread(draft: Draft, renames: Mapping[str, str], findings: list[Finding]) -> None:
    for pod in draft.pods:
        role = pod.site.role
        holder_type = draft.type
        for key in PREDICTOR.holder if role is CANARY else role.holder:
            holder_type = holder_type.child(key)
        pod.holder = _holder(pod, holder_type, findings)
        if role is CANARY:
            draft.node = _with_canary(draft.node, pod)


def _holder(pod: DraftPod, holder_type: Type, findings: list[Finding]) -> Node:
    holder, template = pod.holder, pod.template()
    if pod.site.role is WORKER:
        template = without(template, frozenset(["metadata"]))  # a worker has its predictor's
    table = {key: path for key, path in IN_POD.items() if key in holder_type.fields or holder_type.values}
    paths = [*table.values(), ("spec", "containers")]
    findings += uncarried(template, paths, named_type("PodTemplateSpec"), partial(_refusal, "pod"))
    fields = {**holder.fields, **scattered(template, table)}
    containers = list(pod.containers)
    if not pod.main_edits and len(pod.main.fields) <= 1 and len(containers) == 1:
        containers = []  # no layer gave it one
    if key := inlined_key(holder, pod.site.role):
        is_there = ("containers", MAIN) in pod.tracks and pod.site.main == MAIN
        main = containers.pop(pod.main_index) if is_there else ABSENT
        inlined_type = holder_type.child(key)
        table = {name: path for name, path in IN_MAIN.items() if name in inlined_type.fields or not inlined_type.fields}
        styled = without(main, frozenset(["name"])) if main["name"].text == MAIN else main
        findings += uncarried(styled, list(table.values()), named_type("Container"), partial(_refusal, "container"))
        fields[key] = Map({**holder[key].fields, **scattered(main, table)}, holder[key].origin)
    if containers:
        fields["containers"] = Seq([*holder["containers"].items, *containers], containers[0].origin)
    return Map(fields, holder.origin)


def _refusal(root: str, path: Path, node: Node) -> Finding:
    help = "keep this from KServe with `when: {type: '!InferenceService'}`"
    return CANNOT_CARRY.error(node, f"an InferenceService cannot carry `{as_written(path, root)}`", help=help)


def _with_canary(manifest: Node, pod: DraftPod) -> Node:
    """A canary inherits each field that it leaves out from the predictor, so it is given only those that it states."""
    canaries = manifest["spec"]["canary"]
    items = []
    for canary in canaries:
        written = canary["predictor"]
        if written["name"].text == pod.site.group:
            stated = {key: pod.holder[key] for key in written.fields if key in pod.holder}
            if key := inlined_key(written, CANARY):
                stated[key] = without(
                    pod.holder[key], frozenset(pod.holder[key].fields.keys() - written[key].fields.keys())
                )
            canary = with_field(canary, ["predictor"], Map(stated, written.origin))
        items.append(canary)
    return with_field(manifest, ("spec", "canary"), Seq(items, canaries.origin) if items else canaries)


def as_styling(role: Role, rest: Path) -> Path | None:
    return styled_as(rest[1:], {}, IN_MAIN) if rest and rest[0] in inlined_keys(role) else styled_as(rest, IN_POD, {})


def locate(draft: Draft, path: Path) -> Path | None:
    for pod in reversed(draft.pods):  # a worker's fields lie among the predictor's
        holder = pod.site.holder
        if path[: len(holder)] == holder:
            rest = path[len(holder) :]
            if rest[:1] == ("containers",):
                return (*pod.site.template, "spec", *rest)
            if rest and rest[0] in inlined_keys(pod.site.role) and child(pod.holder, rest[0]).is_set:
                return place_in(pod, rest[1:], {}, IN_MAIN)
            return place_in(pod, rest, IN_POD, {})
    return None
