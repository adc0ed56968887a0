"""The published charts that a project's tasks use, and how `vendor/_charts/` must change to hold just those."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding
from kubeply.core.nodes import Node
from kubeply.driver.pipeline import Pipeline
from kubeply.features.vendoring.git import FETCH_FAILED
from kubeply.features.vendoring.helm import pull
from kubeply.features.vendoring.ownership import EDITED
from kubeply.features.vendoring.results import Changes, Vendored
from kubeply.language.chart_planning import chart_settings
from kubeply.language.charts.vendored import FOLDER, Published, archive_digest, recorded_charts
from kubeply.language.documents.files import Files
from kubeply.language.documents.loading import Documents
from kubeply.language.documents.vendored import RECORD
from kubeply.language.project_index import ProjectIndex
from kubeply.operators import OPERATORS


class InUse(NamedTuple):
    published: dict[Published, Node]  # each with the settings of the first task that has it
    paths: set[str]
    is_complete: bool  # or else a fault may hide a task that uses another


def charts_in_use(documents: Documents) -> InUse:
    """Needs no Helm. Raises `CompileError` for a fault in a task's `chart`; any other is for `build` to report."""
    published: dict[Published, Node] = {}
    paths = set()
    faults: list[Finding] = []
    is_complete = not any(each.severity == "error" for each in documents.findings)
    if not any(layer.has_chart for layer in documents.layers()):
        return InUse({}, set(), is_complete)
    index = ProjectIndex(documents, OPERATORS)
    pipeline = Pipeline(index)
    is_complete &= not index.findings and not any(each.is_broken for each in index.clusters.values())
    pairs = ((task, each) for task in index.tasks.values() for each in index.clusters.values() if task.runs_on(each))
    for task, cluster in pairs:
        try:
            plan = pipeline.plan_vars(task, cluster)
        except CompileError:
            is_complete = False
            continue
        with suppress(CompileError):
            plan.settle_params(is_launch=False)
        try:
            settings = chart_settings(plan)[0] if plan.speaks_of_chart else None
        except CompileError as refusal:
            faults += refusal.findings
            continue
        if settings and "path" in settings.node:
            with suppress(CompileError):
                paths.add(documents.files.file_or_folder(settings.node["path"]))
        elif settings:
            published.setdefault(Published.of(settings.node), settings.node)
    if faults:
        raise CompileError(*faults)
    return InUse(published, paths, is_complete)


def vendor_charts(in_use: InUse, files: Files, names: Collection[str], update: bool, timeout: float) -> Changes:
    """With `names`, only those are pulled, and none is removed. Raises `CompileError`."""
    changes, old = Changes([], {}, []), recorded_charts(files)
    record = dict(old)
    for chart, settings in sorted(in_use.published.items(), key=lambda pair: pair[0].archive):
        if names and chart.name not in names:
            continue
        name, present = f"{FOLDER}/{chart.archive}", archive_digest(files, chart.archive)
        digest = previous = old.get(chart.archive, {}).get("digest")
        edits: tuple[str, ...] = ()
        if update or present != previous:
            archive = pull(settings, timeout)
            digest = sha256(archive).hexdigest()
            if previous not in (None, digest) and not update:
                message = f"the repository's `{chart.name}` {chart.version} is no longer the one that was vendored"
                help = f"restore `{name}` from git, or run `kubeply vendor --update {chart.name}` to take the new one"
                raise CompileError(FETCH_FAILED.error(settings["version"], message, help=help))
            if present != digest:
                if previous is None and files.is_taken(name):
                    message = f"`{name}` is in the way: `vendor` has no record of writing it"
                    raise CompileError(codes.FILE_ACCESS.error(settings["name"], message, help="move it"))
                edits = _keep_edit(files, chart.archive, present, previous, changes)
                changes.written[name] = archive
        record[chart.archive] = {**chart._asdict(), "digest": digest}
        is_changed = present != digest or previous != digest
        changes.results.append(Vendored(chart.name, chart.version, str(digest), previous, is_changed, edits, name))
    used = {chart.archive for chart in in_use.published}
    for unused in sorted(old.keys() - used) if in_use.is_complete and not names else ():
        if (name := f"{FOLDER}/{unused}") not in in_use.paths:
            was, present = record.pop(unused), archive_digest(files, unused)
            edits = _keep_edit(files, unused, present, was.get("digest"), changes)
            changes.removed.extend([name] if present else [])
            about = str(was.get("name")), str(was.get("version"))
            changes.results.append(Vendored(*about, "", was.get("digest"), True, edits, name))
    if record != old:
        changes.written[f"{FOLDER}/{RECORD}"] = f"{json.dumps({'charts': record}, indent=2, sort_keys=True)}\n".encode()
    return changes


def _keep_edit(files: Files, archive: str, present: str, recorded: object, changes: Changes) -> tuple[str, ...]:
    if present in ("", recorded):
        return ()
    name = f"{EDITED}/_charts-{present[:8]}/{archive}"
    if not files.is_taken(name):
        changes.written[name] = files.content(f"{FOLDER}/{archive}")
    return (name,)
