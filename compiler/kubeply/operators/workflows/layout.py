"""How a workflow holds its pods: each in a template, with fields at two levels and in a patch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.fields import Path, follow
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Seq, node_of, walk, with_field
from kubeply.kube.kinds import ANY_NAME, Pod, Presence, Role
from kubeply.kube.pod_fields import PodFields, same_names
from kubeply.kube.schema import named_type
from kubeply.language.merge.drafts import Draft, placed
from kubeply.language.merge.layouts import FieldMap, Lowering
from kubeply.language.merge.pods import DraftPod, Step
from kubeply.language.merge.sites import Slot
from kubeply.operators.workflows.lowering import lowered
from kubeply.operators.workflows.pods import IN_TEMPLATE, MAIN, document_in, pod_of
from kubeply.operators.workflows.roles import MADE_BY, Roles, merged_natives
from kubeply.operators.workflows.templates import POD_TYPES, Template, spec_path, templates_of

_CONTAINER_KEYS = [key for key in named_type("Container").fields if key != "name"]
_FIELDS = PodFields(
    {**same_names((*IN_TEMPLATE, "initContainers"), inside=("spec",)), ("metadata",): ("metadata",)},
    same_names(_CONTAINER_KEYS, ("container",)) | same_names(_CONTAINER_KEYS, ("script",)),
)
_OF_ARGOS_CONTAINER = frozenset([*_CONTAINER_KEYS, "name", "wrapper"])
# The lists to which layers add, so that each item has a height of its own.
_ADDING = frozenset("containers initContainers env envFrom volumeMounts volumes tolerations imagePullSecrets".split())  # noqa: SIM905


class WorkflowLayout(FieldMap):
    has_placeholders = True

    def __init__(self, kind: str) -> None:
        holder = (*spec_path(kind), "templates")
        step = Role(ANY_NAME, holder, (), MAIN, presence=Presence.NESTED, fields=_FIELDS, name_key="name")
        super().__init__(replace(step, made_by=MADE_BY))
        self.takes_task_name = kind != "Workflow"  # under a fixed name, it could run only once

    def _role_of(self, step: Template) -> Role:
        role = replace(self.roles[0], name=step.name)
        return (
            replace(role, reserved=_OF_ARGOS_CONTAINER, is_partial=True) if step.type in ("resource", "data") else role
        )

    def pods_in(self, manifest: Node) -> Iterator[Pod]:
        for step in _steps_of(manifest):
            pod = pod_of(manifest, step)
            main = pod["spec"]["containers"].named(MAIN) if step.type != "containerSet" else self.roles[0].main_of(pod)
            yield Pod(step.name, step.within, step.path, step.node, pod, pod["spec"], main)

    def lift(self, draft: Draft, like: Draft | None) -> None:
        """Argo's own rules decide which native value a step gets. That value then lies at the height of its layer."""
        roles = Roles(draft)
        steps = list(roles.steps)
        if like:
            steps.append(Step(like.steps[0].applied, _outline(merged_natives(draft, steps), like)))
        workflow = merged_natives(draft, steps)
        if not like and (faults := [*roles.faults, *_misplaced_styling(roles, workflow)]):
            raise CompileError(*faults)
        natives = [index for index, step in enumerate(steps) if step.native is not None]
        heights = {origin: index for index in natives[1:] for origin in _origins_in(steps[index].native or ABSENT)}
        pods: defaultdict[int, dict[Slot, Node]] = defaultdict(dict)
        for step in _steps_of(workflow):
            slot = self._role_of(step), step.path
            pod = draft.first_pods[slot] = pod_of(workflow, step)
            for index, part in _by_height(pod, heights, natives[0]).items():
                pods[index][slot] = part
        draft.steps = [replace(step, pods=pods[index]) if index in pods else step for index, step in enumerate(steps)]

    def nested_pods(self, draft: Draft) -> Iterator[tuple[Role, str, Path]]:
        return ((self._role_of(step), step.within, step.path) for step in _steps_of(_whole(draft)))

    def lower(self, draft: Draft, context: Lowering) -> None:
        workflow = _whole(draft)
        steps = {step.path: step for step in _steps_of(workflow)}
        for pod in (pod for pod in draft.pods if pod.site.holder in steps):
            step = steps[pod.site.holder]
            if (template := lowered(workflow, step, pod, context.findings)) is not step.node:
                draft.node = placed(draft.node, step.path, template)

    def locate(self, pod: DraftPod, path: Path) -> Path | None:
        rest = path[len(pod.site.holder) :]
        if path[: len(pod.site.holder)] != pod.site.holder:
            return None
        for native, inner in (
            (("sidecars",), ("containers",)),
            (("containerSet", "containers"), ("containers",)),
            (("podSpecPatch",), ()),
        ):
            if rest[: len(native)] == native and rest[len(native) :]:
                return ("spec", *inner, *rest[len(native) :])
        return super().locate(pod, path)

    def change_containers(self, draft: Draft, change: Callable[[Node], Node]) -> None:
        """Those that the workflow has for all its steps."""
        start = spec_path(draft.kind.name)
        spec = draft.node.at(*start)
        paths: list[Path] = [("templateDefaults", key) for key in ("container", "script")]
        for key in ("sidecars", "initContainers"):
            paths += (("templateDefaults", key, index) for index in range(len(spec["templateDefaults"][key].items)))
        paths += (
            ("executorPlugins", i, "spec", "sidecar", "container") for i in range(len(spec["executorPlugins"].items))
        )
        for path in paths:
            if type(container := follow(spec, path)) is Map and (changed := change(container)) is not container:
                draft.node = placed(draft.node, (*start, *path), changed)


def _whole(draft: Draft) -> Node:
    """A lock's baseline may lie below the layer that says which kind it is."""
    return draft.node if "kind" in draft.node else with_field(draft.node, ["kind"], draft.identity["kind"])


def _steps_of(workflow: Node) -> list[Template]:
    return [each for each in templates_of(workflow) if each.type in POD_TYPES and type(each.node[each.type]) is Map]


def _outline(baseline: Node, like: Draft) -> Node:
    """A bare template for each of the final steps that a lock's baseline lacks."""
    known = {step.path for step in _steps_of(baseline)}
    outline: Node = Map({}, like.identity.origin)
    final = templates_of(_whole(like))
    for step in (step for step in _steps_of(_whole(like)) if step.path not in known):
        names = [{"name": each["name"]} for each in step.node["containerSet"]["containers"]]
        bare = {step.type: {"containers": names} if names else {}}
        if step.within:  # its place is in a list that is replaced whole
            holder = next(each for each in final if step.path[: len(each.path)] == each.path)
            outline = placed(outline, holder.path, _without_pods(holder.node))
        else:
            outline = placed(outline, step.path, node_of({"name": step.node["name"], **bare}, step.node.origin))
    return outline


def _without_pods(node: Node) -> Node:
    """The DAG or steps round inline templates, with only the type of each of those."""
    if type(node) is Seq:
        return Seq(list(map(_without_pods, node.items)), node.origin)
    kept = ("name", "dag", "tasks", "steps", "inline", "containers", *POD_TYPES)
    return (
        Map({key: _without_pods(each) for key, each in node.fields.items() if key in kept}, node.origin)
        if node.fields
        else node
    )


def _misplaced_styling(roles: Roles, workflow: Node) -> Iterator[Finding]:
    types = {each.name: each.type for each in templates_of(workflow)}
    for step in (step for step in roles.draft.steps if step.native is None and step.applied.layer.is_own):
        for name, styling in step.applied.patches.roles.items():
            if (entry := roles.entries.get(name)) is None:
                continue
            if "task" in entry and (node := styling.container or styling.wrapper):
                message = f"the step `{name}` only launches the Task `{entry['task'].text}`, and runs no container"
                yield codes.MISPLACED.error(node, message, help="set it in that Task, and pass what differs as `vars`")
            elif types.get(name) not in POD_TYPES and (node := styling.pod or styling.container or styling.wrapper):
                help = "move this under the name of the template that runs the pod"
                yield codes.MISPLACED.error(node, f"`{name}` has no pod of its own in this workflow", help=help)


def _origins_in(patch: Node) -> Iterator[Origin]:
    for node in walk(patch):
        yield node.origin
        yield from (each.origin for each in walk(document_in(node["podSpecPatch"])))


def _by_height(node: Node, heights: Mapping[Origin, int], lowest: int, key: str = "") -> dict[int, Node]:
    """The parts of a pod that each patch wrote, by the index of its step."""
    parts: defaultdict[int, list[tuple[str, Node]]] = defaultdict(list)
    if node.fields:
        for inner, child in node.fields.items():
            for height, part in _by_height(child, heights, lowest, inner).items():
                parts[height].append((inner, part))
        return {height: Map(dict(fields), node.origin) for height, fields in parts.items()}
    if key not in _ADDING or not node.items:
        return {_height(node, heights, lowest): node}
    for item in node.items:
        if key.endswith("ontainers") and "name" in item:
            pieces = {lowest: ABSENT} | _by_height(item, heights, lowest)
            for height, piece in pieces.items():
                parts[height].append(("", Map({**piece.fields, "name": item["name"]}, item.origin)))
        else:
            parts[_height(item, heights, lowest)].append(("", item))
    return {height: Seq([item for _, item in items], node.origin) for height, items in parts.items()}


def _height(node: Node, heights: Mapping[Origin, int], lowest: int) -> int:
    written = (each.origin for each in walk(node) if not each.origin.source.is_shipped)
    return max((heights.get(origin, lowest) for origin in written), default=lowest)
