"""One object that a cluster would be given twice."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import Origin, Source
from kubeply.driver.golden import Extent, Golden, slot_of
from kubeply.driver.pipeline import Pipeline
from kubeply.driver.results import Rendering
from kubeply.kube.objects import ObjectId
from kubeply.language.project_index import Task
from kubeply.language.selection import Selection
from kubeply.syntax import parse_documents


def clashes(pipeline: Pipeline, selection: Selection, renderings: Sequence[Rendering]) -> Iterator[Finding]:
    """Among the synced tasks or, in a launch, among all. There, equal copies are one object."""
    identities = [(each.cluster, identity) for each in renderings for identity in each.objects]
    if len(set(identities)) == len(identities):
        return
    tasks = {task.key: task for task in selection.tasks}
    is_launch = any(task.is_launched or task.only_on for task in selection.tasks)
    owners: dict[tuple[str, ObjectId], tuple[Rendering, int]] = {}
    told = set()
    for rendering in (each for each in renderings if is_launch or not each.is_manual):
        for number, identity in enumerate(rendering.objects):
            first, its_number = owners.setdefault((rendering.cluster, identity), (rendering, number))
            if (first is rendering and its_number == number) or not identity.name:
                continue
            if is_launch and (identity in told or first.documents[its_number] == rendering.documents[number]):
                continue
            told.add(identity)
            if first is rendering:
                message = f"the task `{first.task}` deploys the object `{identity}` twice"
                help = "merge the two; an object with no namespace gets the task's namespace"
            elif is_launch:
                message = (
                    f"`{first.task}` and `{rendering.task}` both contain the object `{identity}`, "
                    "with different contents"
                )
                help = "give each its own name, such as one made from `${{ workload.name }}`, or make them equal"
            else:
                message = (
                    f"the tasks `{first.task}` and `{rendering.task}` both deploy the object `{identity}` to one "
                    "cluster"
                )
                help = "rename one, or move the object to a task of its own"
            at = _origin_of(pipeline, tasks[rendering.task], rendering.cluster, number)
            other = _origin_of(pipeline, tasks[first.task], first.cluster, its_number)
            also = [] if other.same_place(at) else [("the other is", other)]
            if not also and not is_launch and first is not rendering:
                help = "both get it from this line: put `${{ workload.name }}` in its name, or move it to its own task"
            yield codes.DUPLICATE_NAME.error(at, message, also=also, help=help)


def clashes_with_golden(
    pipeline: Pipeline, renderings: Sequence[Rendering], golden: Golden, extent: Extent
) -> Iterator[Finding]:
    """With the files of other tasks, which a narrowed build leaves as they are."""
    if extent.tasks is None:
        return
    synced = (each for each in renderings if not each.is_manual)
    own = {(each.cluster, identity): (each, number) for each in synced for number, identity in enumerate(each.objects)}
    names, clusters = {identity.name.encode() for _, identity in own}, {cluster for cluster, _ in own}
    slots = {path: slot_of(path) for path in golden.files if not extent.covers(path)}
    paths = (
        path for path, slot in slots.items() if slot.cluster in clusters and not (slot.is_manual or slot.is_application)
    )
    for path, content in golden.own_files(paths):
        if names.isdisjoint(re.findall(rb'\n  name: "?([^"\r\n]*)', content)):
            continue
        with suppress(CompileError):
            for document in parse_documents(Source(path, content.decode(errors="replace")), []):
                if found := own.get((slots[path].cluster, identity := ObjectId.of(document))):
                    rendering, number = found
                    yield codes.DUPLICATE_NAME.error(
                        _origin_of(pipeline, pipeline.project_index.tasks[rendering.task], rendering.cluster, number),
                        f"`{rendering.task}` deploys the object `{identity}`, which is also in `{path}`",
                        also=[("the other is", document["metadata"]["name"].origin)],
                        help="if the object has moved from that task, run `kubeply build` for all tasks; "
                        "otherwise rename one",
                    )


def _origin_of(pipeline: Pipeline, task: Task, cluster: str, number: int) -> Origin:
    outcome = pipeline.outcome(task, pipeline.project_index.clusters[cluster])
    origin = outcome.objects[number].manifest["metadata"]["name"].origin if outcome else task.origin
    return task.origin if origin.source.is_shipped else origin
