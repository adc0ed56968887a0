"""What an edit does to Argo CD's Applications, and to the objects that move between them."""

from __future__ import annotations

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kubeply.core.fields import Match, Path, show_field
from kubeply.core.nodes import ABSENT, Node, Source, node_of
from kubeply.driver.golden import GOLDEN, slot_of
from kubeply.driver.results import Rendering
from kubeply.features.review.baseline import Baseline
from kubeply.features.review.causes import Causes, as_json
from kubeply.features.review.dangers import Danger
from kubeply.features.review.naming import Names
from kubeply.features.review.objects import Comparison, Sighting, reached_by, whole_object
from kubeply.kube.schema import ANY
from kubeply.language.merge.differences import differences
from kubeply.language.merge.table import place_of
from kubeply.language.project_index import ProjectIndex
from kubeply.operators.argocd.syncing import NEVER_PRUNED
from kubeply.syntax import parse_documents

_ORPHANED = Danger(
    "orphaned",
    "these Applications leave `golden/`, but the root Application never prunes, "
    "so each stays with all that it deployed",
    "delete each by hand; `argocd app delete` takes its objects with it, unless you add `--cascade=false`",
)
_MOVED = Danger(
    "moved",
    "these move to another Application, and the old one will delete them if it prunes first",
    "sync the new Application first",
)
_MOVED_AND_PRUNED = Danger(
    "moved",
    "these move out of an Application that prunes by itself, which may delete them before the new one has them",
    f"first merge the annotation `{NEVER_PRUNED}` on them, and move them afterwards",
)


def compare_applications(
    baseline: Baseline, causes: Causes, files: Sequence[Rendering], cluster: str | None, tasks: Sequence[Comparison]
) -> Iterator[Comparison]:
    """An Application's change reaches each task of its folder."""
    members: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for each in tasks:
        for slot in (each.slot, slot_of(each.old_path) if each.old_path else each.slot):
            members[slot.folder][slot.task] = None
    texts = {each.path: each.text for each in files}
    for path in sorted({*texts, *(path for path in baseline.applications if cluster in (None, slot_of(path).cluster))}):
        if baseline.content(path) == texts.get(path, "").encode(errors="replace"):
            continue
        old = _former(baseline, path)
        new = parse_documents(Source(path, texts[path]), [])[0] if path in texts else ABSENT
        if not (old or new):
            continue
        found = Comparison(slot_of(path), path)
        its_tasks = members[_folder_of(new or old)] or [found.slot.task]
        reached = [reached_by(found.slot._replace(task=task), new or old) for task in its_tasks]
        found.sightings += ((each, one) for each in _sightings(old, new, causes) for one in reached)
        found.dangers += ((_ORPHANED, one) for one in reached if not new)
        yield found


def _former(baseline: Baseline, path: str) -> Node:
    return next(iter(baseline.manifests(path) or ()), ABSENT) if path in baseline.applications else ABSENT


def _folder_of(application: Node) -> str:
    """Its source less the project's own place in the repository. No folder's name has a slash."""
    parts = application.at("spec", "source", "path").text.split("/")
    start = next((index for index in (-3, -2) if parts[index:][:1] == [GOLDEN] and len(parts) >= -index), 0)
    return posixpath.join(*parts[start:])


def _sightings(old: Node, new: Node, causes: Causes) -> Iterator[Sighting]:
    if not (old and new):
        yield whole_object("created" if new else "deleted", new or old, None)
        return
    for action, path, was, now, _ in differences(old, new, place_of(ANY)):
        field = _as_written(path)
        exact = field or ("objects", Match("name", new["metadata"]["name"].text), *path)
        names = Names(*map(show_field, (exact, exact, *[field or ("objects", None, *path)] * 2)))
        yield Sighting(action, names, as_json(was), as_json(now), causes.of_setting(field or path, was, now))


def _as_written(path: Path) -> Path:
    if path[:2] == ("metadata", "annotations") and str(path[-1]).endswith("/sync-wave"):
        return "argocd", "wave"
    if path[:2] == ("spec", "source"):
        return ("argocd", "repo" if path[2] == "repoURL" else path[2]) if path[2:] else ()
    return ("argocd", *path[1:]) if path[1:] else ()


def note_moves(comparisons: Sequence[Comparison], project_index: ProjectIndex, baseline: Baseline) -> None:
    """Whether the old folder prunes is what its Application said, or else what its tasks or its Cluster now do."""
    if not any(each.moved for each in comparisons):
        return
    settings = {each.slot.folder: node_of(json.loads(each.delivery.settings)) for each in comparisons if each.delivery}
    settings |= {_folder_of(old := _former(baseline, path)): old["spec"] for path in baseline.applications}
    for each in comparisons:
        for folder, reached in each.moved:
            policy = (settings.get(folder) or project_index.clusters[reached.cluster].argocd)["syncPolicy"]
            each.dangers.append((_MOVED_AND_PRUNED if policy["automated"]["prune"] else _MOVED, reached))
