"""`status`: why what runs is not what was written, at the line that is to blame."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Diagnostic, KubeplyError, listing
from kubeply.core.nodes import ABSENT, COMMAND_LINE, Node, walk
from kubeply.core.workers import paused_collector
from kubeply.driver.blame import blame
from kubeply.driver.compiler import Compiler
from kubeply.driver.report import collate, diagnosed, refusals
from kubeply.driver.secret_values import secrets_in
from kubeply.driver.secrets import HIDDEN
from kubeply.features.live.kubectl import Kubectl
from kubeply.features.live.listing import Listing, Query, query_for
from kubeply.features.live.status.model import NO_PODS, NOT_APPLIED, Fault, Status, Workload
from kubeply.features.live.status.owners import Owned
from kubeply.features.live.status.workloads import Inspection
from kubeply.features.review.dangers import is_hook
from kubeply.features.review.objects import identity_of
from kubeply.features.review.secrecy import SecretValues
from kubeply.features.review.wording import counted, flow
from kubeply.kube.counting import PodSet, pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label
from kubeply.language.launch import Launch
from kubeply.language.rules.subjects import Outcome

__all__ = ["Status", "Workload", "status"]

_LONGEST_QUOTE = 500
_SINGULAR = {"are": "is", "were": "was", "have": "has", "lack": "lacks", "keep": "keeps", "fail": "fails"}


class _Written(NamedTuple):
    outcome: Outcome
    manifest: Manifest
    query: Query
    sets: Sequence[PodSet]

    @property
    def task(self) -> str:
        return self.outcome.plan.task.key

    @property
    def affects(self) -> str:
        return f"{self.outcome.plan.cluster.name}/{self.task}"


_Found = tuple[_Written, Fault, int]  # with the number of the workload's pods


def status(
    compiler: Compiler,
    tasks: Sequence[str] | None,
    cluster: str | None,
    context: str | None,
    timeout: float,
    launch: Launch,
) -> Status:
    with refusals(), paused_collector():
        outcomes = _outcomes(compiler, tasks, cluster, launch)
        objects = list(
            {(each.query.key, identity_of(each.manifest.node)): each for each in _written(compiler, outcomes)}.values()
        )
        kubectl = Kubectl(context, timeout)
        kubectl.secrets.add_project(compiler)
        kubectl.secrets.add(each.manifest for outcome in outcomes for each in outcome.objects)
        listed = Listing(kubectl)
        workloads, faults, denied = _inspect(objects, listed)
        diagnostics = compiler.without_secrets(collate(_reported(faults, kubectl.secrets)))
    if denied:
        denials = diagnosed(finding for query in denied for finding in listed.denied[query].findings)
        raise KubeplyError([*diagnostics, *collate(denials)])
    workloads.sort(key=lambda each: (each.task, each.object))
    return Status(kubectl.shown_context, outcomes[0].plan.cluster.name, tuple(workloads), len(objects), diagnostics)


def _inspect(objects: Sequence[_Written], listed: Listing) -> tuple[list[Workload], list[_Found], set[Query]]:
    """With what was needed and could not be listed."""
    listed.fetch(each.query for each in objects)
    known = [(each, _live(each, listed)) for each in objects if each.query not in listed.denied]
    running = [(each, Manifest(live, each.manifest.target)) for each, live in known if live and each.sets]
    absent = [each for each, live in known if not live and not _comes_and_goes(each)]
    owned = Owned(listed, [live for _, live in running])
    faults, denied = list(_absences(absent, listed)), set(owned.needed)
    workloads = [Workload(each.task, identity_of(each.manifest.node), "absent", {}) for each in absent if each.sets]
    for each, live in running:
        inspection = Inspection(each.manifest, each.sets, live, owned)
        own = inspection.faults()
        # An owner that may not be listed could be all that stands between a workload and its missing pods.
        if inspection.is_short and (hiding := {query for query in listed.denied if query.namespace == live.namespace}):
            own, denied = [fault for fault in own if fault.code is not NO_PODS], denied | hiding
        faults += ((each, fault, len(inspection.pods)) for fault in own)
        workloads.append(Workload(each.task, identity_of(live.node), inspection.state(own), inspection.phases))
    return workloads, faults, denied


def _outcomes(compiler: Compiler, tasks: Sequence[str] | None, cluster: str | None, launch: Launch) -> list[Outcome]:
    """A check that fails is no obstacle: what it refuses may be running all the same."""
    selection, findings = compiler.launch(tasks, cluster, launch)
    compiler.judge(diagnosed(findings), strict=False)
    if not tasks and not launch.get("manifests"):
        synced = {name for name, task in compiler.project_index.tasks.items() if not task.is_manual}
        selection = selection._replace(tasks=[task for task in selection.tasks if task.name in synced])
    outcomes = []
    for task in selection.tasks:
        for each in selection.clusters_for(task):
            outcome = compiler.pipeline.outcome(task, each)
            if outcome is None or outcome.plan.scope.findings:
                compiler.judge(compiler.pipeline.compile(task, each).diagnostics, strict=False)
            outcomes += [outcome] if outcome and outcome.objects else []
    if not outcomes:
        message, help = "there is nothing to look for: only manual tasks, if any, have objects", "name a manual task"
        raise CompileError(codes.MISSING_FIELD.error(COMMAND_LINE, message, help=help))
    return outcomes


def _written(compiler: Compiler, outcomes: Sequence[Outcome]) -> Iterator[_Written]:
    for outcome in outcomes:
        nodes, cluster = [each.manifest for each in outcome.objects], outcome.plan.cluster
        world = compiler.pipeline.worlds.of(cluster, nodes)
        for manifest in (Manifest(node, cluster.target) for node in nodes):
            if (manifest.kind.group, manifest.kind.name.lower()) != ("", "secret"):
                is_pattern = manifest.kind.name.endswith(("Template", "Runtime"))  # it runs nothing by itself
                sets = [] if is_pattern else pod_sets(manifest, world.neighbours(manifest))
                yield _Written(outcome, manifest, query_for(manifest.node, outcome), sets)


def _live(written: _Written, listed: Listing) -> Node:
    """With only a `generateName`, the latest that was made with it and has the written labels."""
    metadata = written.manifest.metadata
    if metadata["name"]:
        return listed.get(written.query, metadata["name"].text)
    labels = metadata["labels"].fields.items()
    made = (
        each
        for each in listed.all(written.query)
        if each["metadata"]["generateName"].text == metadata["generateName"].text
        and all(each["metadata"]["labels"][key].text == value.text for key, value in labels)
    )
    return max(made, key=lambda each: each["metadata"]["creationTimestamp"].text, default=ABSENT)


def _comes_and_goes(written: _Written) -> bool:
    return not written.outcome.plan.task.is_manual and is_hook(written.manifest.node, written.manifest.target)


def _absences(absent: Sequence[_Written], listed: Listing) -> Iterator[_Found]:
    """Once for each task."""
    by_task: defaultdict[str, list[_Written]] = defaultdict(list)
    for each in absent:
        by_task[each.affects].append(each)
    for its in by_task.values():
        first, *others = sorted(its, key=lambda each: not each.sets)
        manifest, namespace = first.manifest, first.query.namespace
        what = "is not on the cluster" + (f", in the namespace `{namespace}`" if namespace else "")
        help = "apply it" if first.outcome.plan.task.is_manual else "sync or apply it"
        help += f", or check that the context `{listed.kubectl.shown_context}` is the right one"
        if first.query in listed.unserved:
            help = f"the cluster does not serve `{manifest.kind.name}` at `{manifest.api_version}`: install its CRD"
        elif "ttlSecondsAfterFinished" in manifest.spec or "ttlSecondsAfterFinished" in manifest.spec["runPolicy"]:
            help += "; it may also have finished, and been deleted after its TTL"
        note = f"nor {'are' if others[1:] else 'is'} {listing((label(each.manifest.node) for each in others), 4)}"
        yield first, Fault(NOT_APPLIED, what, ABSENT, help=help, note=note if others else ""), 0


def _reported(faults: Sequence[_Found], secrets: SecretValues) -> Iterator[Diagnostic]:
    """Like pods stand once, with their count, even those of several tasks that one shared line fails."""
    alike: defaultdict[object, list[_Found]] = defaultdict(list)
    for written, fault, total in faults:
        if fault.code.allowable and any(code.text == fault.code.name for code in written.outcome.plan.allowed):
            continue
        origin = fault.at.origin
        place = id(written) if origin.source.is_shipped else (origin.source, origin.line, origin.column)
        alike[place, fault.what, fault.at.text, "" if fault.pod else id(written)].append((written, fault, total))
    for group in alike.values():
        written, fault, _ = group[0]
        outcome, manifest = written.outcome, written.manifest
        notes = [fault.note] if fault.note else []
        if fault.found.is_set:
            hides = secrets_in(outcome).holds
            shown = HIDDEN if any(map(hides, walk(fault.at))) else _quoted(flow(fault.found.plain()), secrets)
            notes.append(f"`{fault.pod}` has {shown}")
        elif fault.said:
            notes.append(f"the cluster says{f' of `{fault.pod}`' if fault.pod else ''}: {_quoted(fault.said, secrets)}")
        make = fault.code.warning if fault.code is NO_PODS else fault.code.error
        at = fault.at if fault.at.is_set else manifest.name or manifest.node
        finding = make(at, _message(group), help=fault.help, also=fault.also)
        diagnostic = blame(finding, outcome.plan.task, outcome.plan.cluster, list(outcome.objects))
        affects = tuple(sorted({each.affects for each, _, _ in group}))
        field = diagnostic.field if fault.at.is_set else ""
        yield replace(diagnostic, notes=(*notes, *diagnostic.notes), affects=affects, field=field)


def _message(group: Sequence[_Found]) -> str:
    written, fault, _ = group[0]
    name = f"`{label(written.manifest.node)}`"
    if not fault.pod:
        return f"{name} {fault.what}"
    totals = {id(each): total for each, _, total in group}
    count, total = len({(id(each), one.pod) for each, one, _ in group}), sum(totals.values())
    roles = {one.role for _, one, _ in group}
    owner = name if len(totals) == 1 else f"{name} and {counted(len(totals) - 1, 'other workload')}"
    if len(roles) == 1 and fault.role:
        subject = f"{counted(count, f'`{fault.role}` pod')} of {owner}"
    elif written.manifest.kind.name == "Pod" and total == 1:
        subject = name
    else:
        subject = (
            f"{counted(count, 'pod')} of {owner}" if count == total else f"{count:,} of the {total:,} pods of {owner}"
        )
    verb, _, rest = fault.what.partition(" ")
    return f"{subject} {_SINGULAR.get(verb, verb) if count == 1 else verb} {rest}"


def _quoted(words: str, secrets: SecretValues) -> str:
    text, half = " ".join(secrets.masked_quote(words).split()), _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]} ... {text[-half:]}"
