"""`diff --live`: the review, with the cluster itself in the place of `golden/`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import COMMAND_LINE, Node, walk, with_field
from kubeply.core.workers import paused_collector
from kubeply.driver.compiler import Compiler
from kubeply.driver.golden import Slot, slot_of
from kubeply.driver.report import refusals
from kubeply.driver.results import Rendering
from kubeply.features.live.kubectl import Kubectl
from kubeply.features.live.listing import Listing, Query, query_for
from kubeply.features.live.managers import manager_at
from kubeply.features.live.projection import as_applied
from kubeply.features.live.steering import without_steering
from kubeply.features.review.baseline import Baseline
from kubeply.features.review.capacity import tally
from kubeply.features.review.causes import Causes
from kubeply.features.review.dangers import is_hook
from kubeply.features.review.model import Review
from kubeply.features.review.objects import Comparison, Former, TaskComparer, identity_of
from kubeply.features.review.readers import note_lagging_readers
from kubeply.features.review.summary import changes_in, risks_in, secrets_in, totals_in, uncounted_in
from kubeply.features.review.wording import counted
from kubeply.kube.objects import ObjectId
from kubeply.kube.schema import manifest_type
from kubeply.language.rules.subjects import Outcome
from kubeply.operators.argocd.syncing import application_of

_UNWANTED = "these are on the cluster and in no task, so a sync that prunes will delete them, running or not"


def review_live(
    compiler: Compiler,
    tasks: Sequence[str] | None,
    cluster: str | None,
    against: str | None,
    context: str | None,
    timeout: float,
) -> Review:
    with refusals(), paused_collector():
        if against is not None:
            message = "`--live` and `--against` each name what to compare with"
            raise CompileError(codes.INVALID_VALUE.error(COMMAND_LINE, message, help="give one of them"))
        selection, findings = compiler.select(tasks, cluster)
        if faults := selection.several_clusters():
            raise CompileError(*findings, *faults)
        compilation = compiler.compile(selection, findings)
        chosen = [each for each in compilation.renderings if tasks or not each.is_manual]
        if not chosen:
            message, help = "there is nothing to compare: only manual tasks, if any, have objects", "name a manual task"
            raise CompileError(codes.MISSING_FIELD.error(COMMAND_LINE, message, help=help))
        kubectl = Kubectl(context, timeout)
        survey = _Survey(compiler, chosen, Listing(kubectl, with_managers=True), is_whole=not tasks)
        found = survey.comparisons()
        note_lagging_readers(found)
        totals = tuple(totals_in(found))
        notes = ["the totals count the chosen tasks only"] if tasks and totals else []
        if manual := len(compilation.renderings) - len(chosen):
            notes.append(f"{counted(manual, 'manual task')} not compared; name one to compare it")
        changes, uncounted = changes_in(found, secrets_in(compiler, found)), uncounted_in(found, totals)
        risks, warnings = risks_in(found), compilation.diagnostics
        return Review(None, risks, totals, changes, tuple(notes), warnings, uncounted, context=kubectl.shown_context)


class _Survey:
    def __init__(self, compiler: Compiler, renderings: Sequence[Rendering], listing: Listing, is_whole: bool) -> None:
        self.cluster = compiler.project_index.clusters[renderings[0].cluster]
        self.target = self.cluster.target
        self.listing = listing
        self.is_whole = is_whole
        self.causes = Causes(compiler.root, None)
        self.outcomes: dict[Slot, Outcome] = {}
        for rendering in renderings:
            outcome = compiler.pipeline.outcome(compiler.project_index.tasks[rendering.task], self.cluster)
            assert outcome is not None
            self.outcomes[slot_of(rendering.path)] = outcome
        manifests = (each.manifest for outcome in self.outcomes.values() for each in outcome.objects)
        self.scalers = [each for each in manifests if "scaleTargetRef" in each["spec"]]
        self.claimed: set[str] = set()  # the uids of the live objects that are accounted for
        self.golden = list(self._golden(Baseline(compiler.root, None))) if is_whole else []

    def _golden(self, baseline: Baseline) -> Iterator[tuple[Slot, Query, Node]]:
        """What the last build gave and the sources no longer do. It counts only where it is still on the cluster."""
        given = {identity_of(each.manifest) for outcome in self.outcomes.values() for each in outcome.objects}
        any_synced = next(iter(self.outcomes.values()))
        for path in baseline.own(baseline.paths):
            if (slot := slot_of(path)).cluster == self.cluster.name and not slot.is_manual:
                lost = (each for each in baseline.manifests(path) or () if identity_of(each) not in given)
                yield from ((slot, query_for(each, any_synced), each) for each in lost)

    def comparisons(self) -> list[Comparison]:
        wanted = [query_for(each.manifest, outcome) for outcome in self.outcomes.values() for each in outcome.objects]
        self.listing.fetch([*wanted, *(query for _, query, _ in self.golden)])
        if self.listing.denied:
            raise CompileError(*(finding for denial in self.listing.denied.values() for finding in denial.findings))
        formers = {slot: dict(self._formers(slot, outcome)) for slot, outcome in self.outcomes.items()}
        applications = {application_of(live) for _, live in self.listing.everything() if self._is_claimed(live)}
        by_task = {slot.task: slot for slot in self.outcomes}
        departed: defaultdict[Slot, list[Former]] = defaultdict(list)
        for slot, query, manifest in self.golden:
            live = self.listing.get(query, manifest["metadata"]["name"].text)
            if live and not self._is_claimed(live):
                former = self._former(by_task.get(slot.task, slot), live, manifest)
                if slot.task in by_task:
                    formers[former.slot][identity_of(manifest)] = former
                else:
                    departed[slot].append(former)
        for _, live in self.listing.everything() if self.is_whole else ():
            if not self._is_claimed(live) and (application := application_of(live)) in applications - {""}:
                slot = Slot(self.cluster.name, f"_apps/{application}", False, "")
                departed[slot].append(self._former(slot, live, live))
        found = [self._of_task(slot, outcome, formers[slot]) for slot, outcome in self.outcomes.items()]
        return found + [self._of_departed(slot, its) for slot, its in departed.items()]

    def _is_claimed(self, live: Node) -> bool:
        return live["metadata"]["uid"].text in self.claimed

    def _former(self, slot: Slot, live: Node, written: Node) -> Former:
        self.claimed.add(live["metadata"]["uid"].text)
        its_type = manifest_type(written["apiVersion"].text, written["kind"].text, self.target)
        old = without_steering(as_applied(live, written, its_type), written, self.target, self.scalers)
        return Former(slot, old, partial(manager_at, live))

    def _formers(self, slot: Slot, outcome: Outcome) -> Iterator[tuple[ObjectId, Former]]:
        mentioned: set[str] = set()
        unmade = []
        for manifest in (each.manifest for each in outcome.objects):
            name = manifest["metadata"]["name"].text
            if live := self.listing.get(query_for(manifest, outcome), name):
                yield identity_of(manifest), self._former(slot, live, manifest)
                mentioned.update(part.text for part in walk(live["spec"]) if outcome.renames)
            elif not name or (is_hook(manifest, self.target) and not slot.is_manual):
                yield identity_of(manifest), Former(slot, manifest)  # it comes and goes, so its absence says nothing
            elif manifest["kind"].text == "ConfigMap" and name in outcome.renames.values():
                unmade.append(manifest)
        for manifest in unmade:
            # Under its old hash, the live workload still names it.
            stem = manifest["metadata"]["name"].text.rpartition("-")[0]
            for name in sorted(name for name in mentioned if name.rpartition("-")[0] == stem):
                if live := self.listing.get(query_for(manifest, outcome), name):
                    renamed = with_field(manifest, ("metadata", "name"), live["metadata"]["name"])
                    yield identity_of(renamed), self._former(slot, live, renamed)

    def _of_task(self, slot: Slot, outcome: Outcome, formers: dict[ObjectId, Former]) -> Comparison:
        found = Comparison(slot)
        found.note_outcome(outcome)
        if not slot.is_manual:
            found.note_uncounted(
                slot, tally(found.old_demand, [each.manifest for each in formers.values()], self.target)
            )
        TaskComparer(found, outcome, self.causes, formers, _UNWANTED).compare()
        return found

    def _of_departed(self, slot: Slot, formers: Sequence[Former]) -> Comparison:
        found, manifests = Comparison(slot), [each.manifest for each in formers]
        found.note_uncounted(slot, tally(found.old_demand, manifests, self.target))
        found.secrets.add(manifests, are_old=True)
        for former in formers:
            found.lose(former, self.target, None, _UNWANTED)
        return found
