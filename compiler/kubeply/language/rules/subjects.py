"""What a FIELD stands for in a finished task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from kubeply.core.diagnostics import CompileError
from kubeply.core.fields import Match, Path, Segment, child, follow, item_segments, show_field
from kubeply.core.images import full_form
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Origin, Scalar, Seq, node_of
from kubeply.kube.embedded import EMBEDDINGS, Written
from kubeply.kube.kinds import Pod
from kubeply.kube.objects import label
from kubeply.kube.schema import ANY, Type, is_namespaced
from kubeply.language.applied import Applied, last_folder, selected_patches
from kubeply.language.argocd import argocd_of
from kubeply.language.documents.layers import Layer
from kubeply.language.evaluate.expressions import Scope
from kubeply.language.finish import Finished
from kubeply.language.finish.config_data import config_maps_value
from kubeply.language.finish.structured import format_of
from kubeply.language.merge.history import Write, height_of_line, place_at, writes_to
from kubeply.language.merge.images import merged_entries
from kubeply.language.merge.pods import DraftPod
from kubeply.language.merge.sites import POD_ROOTS, Site, as_styling, holder_path, narrowed, template_paths
from kubeply.language.merge.table import Place, place_of
from kubeply.language.plan import Plan

# Fields that are the task's, and stand in no manifest.
TASK_ROOTS = ("vars", "workloadName", "folder", "configMaps", "images", "patches", "allow", "argocd", "chart")


class Outcome(Struct, frozen=True):
    """One task on one cluster, finished."""

    plan: Plan
    objects: Sequence[Finished]
    renames: Mapping[str, str]  # of its ConfigMaps
    is_partial: bool = False  # `objects` holds only a companion, for the rules whose conditions it alone meets
    created: Sequence[Finished] = ()  # the objects that its steps create, which its own hold as text
    launched: Sequence[Outcome] = ()  # the Tasks that its steps launch

    @property
    def running(self) -> list[Finished]:
        """Every object that it brings to the cluster, now or when its steps run."""
        return [*self.ruled, *(each for launched in self.launched for each in launched.running)]

    @property
    def ruled(self) -> Sequence[Finished]:
        """The objects that its layers and rules reach. A launched Task's have met that Task's own."""
        if not (self.created or self.launched):
            return self.objects
        return [*(each for each in self.objects if not each.draft.is_launched), *self.created]


class Subject(NamedTuple):
    """One place that a field names. `path` may still hold `[*]`."""

    finished: Finished
    pod: DraftPod | None
    path: Path
    is_in_template: bool = False  # `path` starts at the pod's template, and not at the manifest

    @property
    def root(self) -> Node:
        return self.root_in(self.finished)

    def root_in(self, finished: Finished) -> Node:
        """Where `path` starts, in this object or in a lock's baseline of it. A pod is read as the checks read it."""
        if not (self.pod and self.is_in_template):
            return finished.manifest
        found = _finished_pod(finished, self.pod.site)
        return found.template if found else ABSENT

    def field(self, path: Path) -> str:
        """A path from `root`, as a message names it."""
        name = label(self.finished.manifest)
        if not (self.pod and self.is_in_template):
            return f"{name} {show_field(path)}"
        site = self.pod.site
        if site.role.fields is None:
            return f"{name} {show_field((*site.template, *path))}"
        return " ".join(filter(None, (name, str(site), show_field(as_styling(path, self.pod.main["name"].text)))))

    def writes(self, path: Path) -> list[Write]:
        return writes_to(self.finished.draft, path, self.pod if self.is_in_template else None)

    def place(self, path: Path, applied: Applied | None = None) -> Place:
        return place_at(self.finished.draft, path, applied, self.pod if self.is_in_template else None)


def _finished_pod(finished: Finished, site: Site) -> Pod | None:
    return finished.draft.kind.layout.pod_of(finished.manifest, site.role, site.group, site.template)


def _has_place(path: Path, finished: Finished, site: Site) -> bool:
    """A lone container has no pod round it, and a main container that is the operator's may not be stated at all."""
    if path[1:2] != ("containers",):
        return not (site.role.fields and site.role.fields.is_lone_container)
    if "image" in site.role.reserved and path[2:3] == (Match("name", site.main),):
        return bool((found := _finished_pod(finished, site)) and found.main.is_set)
    return True


def _pod_subjects(field: Path, finished: Finished, pod: DraftPod) -> Iterator[Subject]:
    site, main = pod.site, pod.main["name"].text
    if (inner := holder_path(field, site)) is None:
        for path in template_paths(field if main == site.main else _renamed(field, pod), site, main):
            if _has_place(path, finished, site):
                yield Subject(finished, pod, path, is_in_template=True)
    elif has_field(finished.draft.type, (*site.holder, *inner)):
        holder = site.holder
        if site.role.unnamed and (found := _finished_pod(finished, site)):
            holder = found.path[: len(holder)]  # by index, since the manifest may leave the name to the webhook
        yield Subject(finished, pod, (*holder, *inner))


def subjects_of(field: Path, outcome: Outcome) -> Iterator[Subject]:
    root = field[0]
    for finished in outcome.ruled:
        draft, manifest = finished.draft, finished.manifest
        if root in POD_ROOTS:
            for pod in draft.pods:
                yield from _pod_subjects(field, finished, pod)
        elif root == "objects":
            # Which object is the workload is a task's own choice, and so must not take it out of a rule that names it.
            is_named = not draft.pods or (len(field) > 2 and isinstance(field[1], Match))
            if (is_named or not draft.is_workload) and is_chosen(manifest, field[1:2]):
                yield Subject(finished, None, field[2:])
        elif field[:2] == ("metadata", "namespace"):
            if is_namespaced(manifest["apiVersion"].text, draft.kind.name, outcome.plan.cluster.target):
                yield Subject(finished, None, field)
        elif field[:2] == ("metadata", "labels") or (draft.is_workload and has_field(draft.type, field)):
            yield Subject(finished, None, field)


def _renamed(field: Path, pod: DraftPod) -> Path:
    """A field that names the main container by its first name follows it to its last."""
    first = Match("name", pod.site.main)
    if first not in field or any(container["name"].text == first.text for container in pod.containers):
        return field
    index = field.index(first)
    return (
        (*field[:index], Match("name", "primary"), *field[index + 1 :]) if field[index - 1] == "containers" else field
    )


def loose_subjects(field: Path, outcome: Outcome) -> Iterator[Subject]:
    """`pod.containers[*]` also takes in the containers that an object describes outside its pods."""
    if field[0] not in ("pod", "roles") or "containers" not in field:
        return
    for finished in outcome.ruled:
        for place in finished.draft.kind.layout.loose_containers(finished.manifest):
            sites = (pod.site for pod in finished.draft.pods if pod.site.role.name in place.roles)
            inner = field if field[0] == "pod" else next(filter(None, (narrowed(field, site) for site in sites)), ())
            item = inner[2] if inner[:2] == ("pod", "containers") and inner[2:] else ""
            if item is None or (isinstance(item, Match) and item.selects(node_of({"name": place.name}))):
                yield Subject(finished, None, (*place.path, *inner[3:]))


def is_chosen(manifest: Node, selector: Path) -> bool:
    """`objects[*]`, `objects[kind=Service]` or `objects[name=api]`."""
    both = Seq([manifest, manifest["metadata"]], manifest.origin)
    return selector in ((), (None,)) or (not isinstance(selector[0], int) and child(both, selector[0]).is_set)


def wrapped_pods(field: Path, outcome: Outcome) -> Iterator[tuple[Finished, DraftPod]]:
    """The pods whose `wrapper` a field names."""
    for finished in outcome.ruled:
        for pod in finished.draft.pods if finished.draft.is_workload else ():
            if (narrowed(field, pod.site) or ())[:1] == ("wrapper",):
                yield finished, pod


def wrapper_of(pod: DraftPod) -> Node:
    words = [word for wrapper in pod.wrappers for word in wrapper.items]
    return Seq(words, pod.wrappers[-1].origin) if words else ABSENT


def in_task(field: Path) -> Path:
    """A field under one of `TASK_ROOTS`, as `task_value` spells it."""
    if field[0] == "images" and field[1:] and isinstance(field[1], str):
        return ("images", full_form(field[1]), *field[2:])
    return field


def task_value(root: str, plan: Plan, scope: Scope, applied: Sequence[Applied], has_files: bool = False) -> Node:
    """The value of one of `TASK_ROOTS`. Vars are left unevaluated until a path has chosen among them."""
    if root == "vars":
        return scope.variables
    if root == "workloadName":
        return scope.var(scope.workload_name, "workload.name")
    if root == "configMaps":
        return config_maps_value(applied, plan.documents.files, has_files)
    if root == "chart":  # `has_files` brings in the chart's own defaults
        return plan.chart.value(applied, has_files) if plan.chart else ABSENT
    if root == "images":
        return entries.merged if (entries := merged_entries(applied, plan.layers)) else ABSENT
    if root == "argocd":
        return argocd_of(applied)
    if root == "patches":
        patches = [selector.node for some in selected_patches(applied).values() for selector in some]
        return Seq(patches, patches[-1].origin) if patches else ABSENT
    return last_folder(applied) if root == "folder" else Seq(plan.allowed, plan.task.origin) or ABSENT


def layer_at(origin: Origin, layers: Sequence[Layer]) -> Layer:
    """The one whose document holds a line."""
    return layers[height_of_line(origin, layers)]


def highest(origins: Iterable[Origin], layers: Sequence[Layer]) -> Origin | None:
    """The first of those that the highest layer wrote."""
    written = (origin for origin in origins if not origin.source.is_shipped)
    return max(written, key=lambda origin: height_of_line(origin, layers), default=None)


def var_at(scope: Scope, path: Path) -> Node:
    node = scope.variables
    for depth, segment in enumerate(path):
        if type(node) is Scalar:
            return follow(scope.var(node, "vars"), path[depth:])
        node = child(node, segment)
    return scope.var(node, "vars")


@memoize
def has_field(type: Type, path: Path) -> bool:
    return first_unknown(place_of(type), path) is None


def first_unknown(place: Place, path: Path) -> tuple[Place, int] | None:
    """The place at which a path leaves the schema, and the index of the segment that does."""
    for index, segment in enumerate(path):
        form, fields, values = place.type.form, place.type.fields, place.type.values
        if place.type is ANY or form == "any":
            return None
        if isinstance(segment, str):
            fits = form == "mapping" and (segment in fields or values is not None)
        else:
            fits = form == "list" or (segment is None and form == "mapping" and values is not None)
        place_of_item = place.below(segment)
        if isinstance(segment, tuple) and fits:
            fits = first_unknown(place_of_item, (segment[0],)) is None
        if not fits:
            return place, index
        place = place_of_item
    return None


class Found(NamedTuple):
    path: Path
    node: Node
    parent: Node  # the nearest value above it that exists


def expand(root: Node, path: Path, under: str = "") -> list[Found]:
    """Each value at a path, with `[*]` spelt out. It looks inside documents that are kept in strings.

    `under` is the one of `TASK_ROOTS` whose value `root` is, if any.
    """
    found = [Found((), root, root)]
    for segment in path:
        reached = []
        for trail, node, parent in found:
            parent = node if node.is_set else parent
            node = opened(node, trail, under) if type(node) is Scalar else node
            if segment is not None:
                reached.append(Found((*trail, segment), child(node, segment), parent))
                reached += [Found((*trail, segment), item, parent) for item in _repeats(node, segment)]
            else:
                children = node.fields.items() or zip(item_segments(node), node.items, strict=True)
                reached += [Found((*trail, step), inner, parent) for step, inner in children]
        found = reached
    return found


def values_at(node: Node, path: Path) -> list[Node]:
    """What `expand` would find, without the cost of naming it."""
    for index, segment in enumerate(path):
        if type(node) is Scalar:
            node = opened(node, path[:index])
        if type(segment) is str:
            node = node.fields.get(segment, ABSENT)
        elif segment is None:
            found = []
            for inner in node.fields.values() or node.items:
                found += values_at(inner, path[index + 1 :])
            return found
        elif repeats := _repeats(node, segment):
            return [found for item in (child(node, segment), *repeats) for found in values_at(item, path[index + 1 :])]
        else:
            node = child(node, segment)
    return [node]


def _repeats(items: Node, segment: Segment) -> list[Node]:
    """The items after the first that `[name=A]` matches. Of two variables with one name, the kubelet takes the last."""
    if not isinstance(segment, Match) or len(items.items) < 2:
        return []
    return [item for item in items.items if item[segment.key].text == segment.text][1:]


def opened(text: Node, path: Path, under: str = "") -> Node:
    """The document inside a string, if its field is one that holds a document."""
    if isinstance(text.origin, Written):
        return text.origin.document
    key = str(path[-1]) if path else ""
    found = [format_of(key)] if under == "configMaps" and len(path) == 3 else []
    for embedding in filter(None, (*found, *(embeddings.get(key) for embeddings in EMBEDDINGS.values()))):
        with suppress(CompileError):
            return embedding.read(text)
    return text


def holds_quantities(path: Path) -> bool:
    """Whether the value at a path is a quantity, which is compared by amount and not by spelling."""
    return path[-1:] == ("sizeLimit",) or path[-2:-1] in (("requests",), ("limits",), ("overhead",), ("hard",))
