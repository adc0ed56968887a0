"""Moves each component's pod between its own fields and a pod template."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce

from msgspec.structs import replace

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import Match, Path, show_field
from kubeply.core.nodes import ABSENT, Map, Node, Null, Seq, node_of, with_field, without
from kubeply.kube.kinds import Pod, Role
from kubeply.kube.pod_fields import gathered, scattered
from kubeply.kube.schema import Type, named_type
from kubeply.language.evaluate.patches import discards, removes
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.layouts import CANNOT_CARRY, Lowering, uncarried
from kubeply.language.merge.lifting import Below, Lifted, LiftingFieldMap, beside_main
from kubeply.language.merge.pods import DraftPod
from kubeply.language.merge.sites import Slot
from kubeply.operators.kserve.fields import CANARY, IN_MAIN, IN_POD, MAIN, PREDICTOR, WORKER, inlined_key, inlined_keys
from kubeply.operators.kserve.pods import pods_in, role_of, with_defaults

_OF_POD, _OF_MAIN = (frozenset(key for (key,) in table) for table in (IN_POD, IN_MAIN))


class ServiceLayout(LiftingFieldMap):
    def pods_in(self, manifest: Node) -> Iterator[Pod]:
        return iter(pods_in(manifest))

    def pod_of(self, manifest: Node, role: Role, group: str, path: Path) -> Pod | None:
        pods = pods_in(manifest)
        same = (pod for pod in pods if role_of(pod) is role and group in ("", pod.group))
        # Below the layer that adds a canary, a lock finds only the predictor that it will inherit from.
        pod = next(same, None) or next((pod for pod in pods if role is CANARY), None)
        return pod and with_defaults(pod)

    def lift_patch(self, patch: Node, below: Below) -> Lifted:
        pods: dict[Slot, Node] = {}
        for role in self.roles:
            if type(holder := patch.at(*role.holder)) is Map and not removes(holder):
                rest, pods[role, ""] = _lifted(holder, role, partial(below, role))
                patch = with_field(patch, role.holder, rest)
        return Lifted(patch, pods)

    def lift(self, draft: Draft, like: Draft | None) -> None:
        """The list of canaries is replaced whole, so each is lifted from the last patch that has it."""
        super().lift(draft, like)
        draft.steps, seen = list(draft.steps), set()
        for index, step in reversed(list(enumerate(draft.steps))):
            for path, predictor in _canaries(step.native or ABSENT):
                if path not in seen:
                    seen.add(path)
                    pod = draft.first_pods[CANARY, path] = _lifted(predictor, CANARY, None)[1]
                    draft.steps[index] = step = replace(step, pods={**step.pods, (CANARY, path): pod})

    def nested_pods(self, draft: Draft) -> Iterator[tuple[Role, str, Path]]:
        return ((CANARY, predictor["name"].text, path) for path, predictor in _canaries(draft.node))

    def outline(self, draft: Draft) -> Lifted:
        """Which pods have a `model`, since those that have none get the webhook's default sizes."""
        rest, pods = ABSENT, dict[Slot, Node]()
        for pod in draft.pods:
            if pod.site.role is not CANARY and (key := inlined_key(pod.holder, pod.site.role)):
                rest = with_field(rest, pod.site.role.holder, node_of({key: {}}, pod.holder[key].origin))
                pods[pod.site.slot] = node_of({"spec": {"containers": [{"name": MAIN}]}}, pod.holder[key].origin)
        return Lifted(rest, pods)

    def lower(self, draft: Draft, context: Lowering) -> None:
        for pod in draft.pods:
            role = pod.site.role
            holder_type = reduce(Type.child, role.holder or PREDICTOR.holder, draft.type)
            if role is CANARY:
                draft.node = _with_canary(draft.node, pod, holder_type, context.findings)
            elif pod.holder.is_set and type(pod.holder) is not Map:
                message = f"`{role.holder[-1]}` takes a mapping, not {describe(pod.holder)}"
                context.findings.append(codes.WRONG_TYPE.error(pod.holder, message))
            else:
                pod.holder = _holder(pod, holder_type, context.findings)

    def locate(self, pod: DraftPod, path: Path) -> Path | None:
        holder = pod.site.holder
        if pod.site.role is CANARY or path[: len(holder)] != holder or not (rest := path[len(holder) :]):
            return None
        return ("spec", *rest) if rest[0] == "containers" else super().locate(pod, path)


def _canaries(manifest: Node) -> Iterator[tuple[Path, Node]]:
    """Each one's predictor, under a path that goes by its name, which is all that tells them apart."""
    for canary in manifest["spec"]["canary"]:
        if type(predictor := canary["predictor"]) is Map and predictor["name"].text and not removes(canary):
            yield ("spec", "canary", Match("name", predictor["name"].text), "predictor"), predictor


def _lifted(holder: Node, role: Role, below: Callable[[], DraftPod] | None) -> tuple[Node, Node]:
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
    return rest, with_field(template, ("spec", "containers"), containers)


def _without_lower_model(main: Node, cause: Node, lower: DraftPod) -> Node:
    """Discarding `model` discards what was written in it, and leaves what `container` said."""
    if not inlined_key(lower.holder, lower.site.role):
        return main
    main = main or node_of({"name": MAIN}, cause.origin)
    is_native = {key: edit.is_native for edit in lower.main_edits for key in edit.node.fields if key in _OF_MAIN}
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


def _holder(pod: DraftPod, holder_type: Type, findings: list[Finding]) -> Node:
    holder, template = pod.holder, pod.template()
    if pod.site.role is WORKER:
        template = without(template, frozenset(["metadata"]))  # a worker has its predictor's
    table = {keys: path for keys, path in IN_POD.items() if keys[0] in holder_type.fields or holder_type.values}
    paths = [*table.values(), ("spec", "containers")]
    findings += uncarried(template, paths, named_type("PodTemplateSpec"), partial(_refusal, "pod"))
    fields = dict(scattered(template, table, holder).fields)
    containers = list(pod.containers)
    if not pod.main_edits and len(pod.main.fields) <= 1 and len(containers) == 1:
        containers = []  # no layer gave it one
    if key := inlined_key(holder, pod.site.role):
        is_there = ("containers", MAIN) in pod.tracks and pod.site.main == MAIN
        main = containers.pop(pod.main_index) if is_there else ABSENT
        inlined_type = holder_type.child(key)
        table = {
            keys: path for keys, path in IN_MAIN.items() if keys[0] in inlined_type.fields or not inlined_type.fields
        }
        styled = without(main, frozenset(["name"])) if main["name"].text == MAIN else main
        findings += uncarried(styled, list(table.values()), named_type("Container"), partial(_refusal, "container"))
        fields[key] = scattered(main, table, holder[key])
    elif pod.site.role in (PREDICTOR, CANARY) and containers[1:] and len(pod.first) == 1:
        # KServe takes a lone container whatever its name, but one beside a layer's sidecars only as this, and first.
        main = containers.pop(pod.main_index)
        containers.insert(0, with_field(main, ["name"], node_of(MAIN, main["name"].origin)))
    if containers:
        fields["containers"] = Seq([*holder["containers"].items, *containers], containers[0].origin)
    return Map(fields, holder.origin)


def _refusal(root: str, path: Path, node: Node) -> Finding:
    help = "exclude KServe with `when: {type: '!InferenceService'}`"
    field = show_field((root, *path[path[:1] == ("spec",) :]))
    return CANNOT_CARRY.error(node, f"an InferenceService has no field for `{field}`", help=help)


def _with_canary(manifest: Node, pod: DraftPod, holder_type: Type, findings: list[Finding]) -> Node:
    """A canary inherits each field that it leaves out from the predictor, so it is given only those that it states."""
    canaries = manifest["spec"]["canary"]
    items = []
    for canary in canaries:
        written = canary["predictor"]
        if written["name"].text == pod.site.group:
            pod.holder = _lifted(written, CANARY, None)[0]
            pod.holder = _holder(pod, holder_type, findings)
            stated = {key: pod.holder[key] for key in written.fields if key in pod.holder}
            if key := inlined_key(written, CANARY):
                stated[key] = without(
                    pod.holder[key], frozenset(pod.holder[key].fields.keys() - written[key].fields.keys())
                )
            canary = with_field(canary, ["predictor"], Map(stated, written.origin))
        items.append(canary)
    return with_field(manifest, ("spec", "canary"), Seq(items, canaries.origin) if items else canaries)
