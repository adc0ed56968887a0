"""`verify`: a server-side dry run, reported at the source lines."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kubeply.checks.cluster.registry import references_of
from kubeply.core import codes
from kubeply.core.diagnostics import Code, CompileError, Diagnostic, Finding
from kubeply.core.nodes import ABSENT, COMMAND_LINE, Node, Source, node_of, with_field
from kubeply.core.versions import Version, show_version
from kubeply.driver.compiler import Compiler
from kubeply.driver.report import diagnose, diagnosed, not_allowed, refusals
from kubeply.driver.results import Compilation, Rendering
from kubeply.features.live.dry_run import Attempt, DryRun, Verb
from kubeply.features.live.kubectl import Kubectl
from kubeply.features.live.refusals import findings_of, is_about_immutability, unknown_fields
from kubeply.features.review.dangers import is_hook
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import ObjectId
from kubeply.kube.schema import NEWEST_KUBERNETES
from kubeply.kube.syncing import syncer_of
from kubeply.kube.target import NEWEST
from kubeply.language.launch import Launch
from kubeply.language.project_index import Cluster
from kubeply.language.selection import Selection
from kubeply.syntax import parse_documents
from kubeply.syntax.emit import emit

VERSION_MISMATCH = Code(
    "version-mismatch",
    trigger="In `verify`, the live cluster runs another minor version of Kubernetes than its Cluster states.",
    effect="`build` checks against the wrong version; or this is the wrong context, and the dry run proves nothing.",
    fix="Run `kubeply pull`, or name the right context with `--context`.",
    allowable=False,
)
SERVER_WARNING = Code(
    "server-warning",
    trigger="In `verify`, the live API server accepts an object but warns, "
    "as of a deprecated API or a Pod Security level.",
    effect="A later version or a stricter policy may refuse it.",
    fix="Do as the server says.",
    allowable=False,
)
UNVERIFIED = Code(
    "unverified",
    trigger="In `verify`, an object needs a CRD, role, runtime or other object that the same manifests would create.",
    effect="A dry run stores nothing, so the server could not check the object.",
    fix="Apply what it needs, and verify again.",
    allowable=False,
)

# How the server says that an object of each kind is missing, where it does not say so in the usual way.
_MISSING = {
    "PriorityClass": r"no PriorityClass with name (\S+) was found",
    "CustomResourceDefinition": r'no matches for kind "([^"]*)"',
}
_NOT_FOUND = r'([A-Za-z]+)[\w.-]* "([^"]*)" not found'


def verify(
    compiler: Compiler,
    tasks: Sequence[str] | None,
    cluster: str | None,
    context: str | None,
    timeout: float,
    launch: Launch | None = None,
) -> Compilation:
    selection, findings = compiler.launch(tasks, cluster, launch or {})
    compilation = compiler.compile(selection, findings)
    with refusals(compilation.diagnostics):
        if not compilation.renderings:
            raise CompileError(
                codes.MISSING_FIELD.error(COMMAND_LINE, "there is nothing to verify: no task has any objects")
            )
        chosen = compiler.project_index.clusters[compilation.renderings[0].cluster]
        kubectl = Kubectl(context, timeout)
        findings = list(_version_mismatch(chosen, kubectl.server_version(), kubectl))
        inquiry = _Inquiry(compiler, selection, chosen, compilation.renderings, DryRun(kubectl))
        diagnostics = [*compilation.diagnostics, *inquiry.diagnostics()]
    for warning in inquiry.dry_run.warnings:
        message = f"the API server warns: {kubectl.secrets.masked_quote(warning)}"
        findings.append(SERVER_WARNING.warning(chosen.layer.origin, message))
    return Compilation(compilation.renderings, compiler.judge(diagnostics + diagnosed(findings)))


def _version_mismatch(cluster: Cluster, live: Version, kubectl: Kubectl) -> Iterator[Finding]:
    is_stated = cluster.target.kubernetes != NEWEST
    assumed = cluster.target.kubernetes[:2] if is_stated else NEWEST_KUBERNETES
    if assumed != live:
        yield VERSION_MISMATCH.warning(
            cluster.target.version_origins["kubernetes"] if is_stated else cluster.layer.origin,
            f"the live cluster runs Kubernetes {show_version(live)}, but this Cluster "
            f"{'states' if is_stated else 'states no version and is checked as'} {show_version(assumed)}",
            note=f"the context is `{kubectl.context}`" if kubectl.context else "",
            help=f"run `kubeply pull {cluster.name}`, or name another context with `--context`",
        )


def _sync_options(rendering: Rendering) -> Sequence[Node]:
    settings = node_of(json.loads(rendering.delivery.settings)) if rendering.delivery else ABSENT
    return settings["syncPolicy"]["syncOptions"].items


class _Inquiry:
    """Asks about every object, and again about those whose first refusal hid the answer."""

    def __init__(
        self,
        compiler: Compiler,
        selection: Selection,
        cluster: Cluster,
        renderings: Sequence[Rendering],
        dry_run: DryRun,
    ) -> None:
        self.compiler = compiler
        self.tasks = {task.key: task for task in selection.tasks}
        self.cluster = cluster
        self.dry_run = dry_run
        self.syncer = syncer_of(cluster.target.catalogue)
        self.destination = cluster.argocd["destination"]["namespace"]
        self.places: list[tuple[Rendering, int]] = []  # by trial number
        self.trials: list[Attempt] = []
        self.stored: dict[int, object] = {}  # the live objects that cannot be changed as asked
        self.created: defaultdict[str, set[str]] = defaultdict(set)  # the kinds, by name
        sent: set[tuple[ObjectId, str]] = set()
        for rendering in renderings:
            for index, manifest in enumerate(parse_documents(Source(rendering.path, rendering.yaml), [])):
                if (key := (ObjectId.of(manifest), emit(manifest))) in sent:  # launches may share an object
                    continue
                sent.add(key)
                dry_run.kubectl.secrets.add([manifest])
                if self.destination.text and not rendering.is_manual and not manifest["metadata"]["namespace"].text:
                    # kubectl takes it off again where the kind has no namespace.
                    manifest = with_field(manifest, ("metadata", "namespace"), self.destination)
                self.trials.append(Attempt(len(self.places), manifest, self._verb(manifest, rendering)))
                self.places.append((rendering, index))
                kind = manifest["kind"].text
                name = manifest["spec"]["names"]["kind"] if kind == "CustomResourceDefinition" else ABSENT
                self.created[(name or manifest["metadata"]["name"]).text].add(kind)

    def _verb(self, manifest: Node, rendering: Rendering) -> Verb:
        if not manifest["metadata"]["name"]:
            return Verb.CREATE
        if rendering.is_manual:
            return Verb.APPLY
        options = self.syncer.options_of(manifest, _sync_options(rendering))
        # A sync deletes these before it makes them anew.
        if is_hook(manifest, self.cluster.target) or {"Replace=true", "Force=true"} <= options:
            return Verb.CREATE
        return Verb.APPLY if options.isdisjoint(("ServerSideApply=true", "Replace=true")) else Verb.APPLY_ON_SERVER

    def diagnostics(self) -> Iterator[Diagnostic]:
        pending = self.trials
        while pending:
            refused, again = self.dry_run.refusals(pending), []
            frozen = [trial for trial in pending if is_about_immutability(refused.get(trial.number, ""))]
            self.stored |= self.dry_run.stored(sorted(frozen, key=lambda trial: trial.number))
            for trial in pending:
                said = refused.get(trial.number, "")
                if not said or (trial.verb is Verb.CREATE and said.endswith("already exists")):
                    continue
                is_moved = trial.manifest is not self.trials[trial.number].manifest
                needed = self._needed(said, trial.manifest, _sync_options(self.places[trial.number][0]))
                if needed == "Namespace" and not is_moved:
                    # The context's own namespace stands in for the one that is yet to be made.
                    moved = with_field(trial.manifest, ("metadata", "namespace"), ABSENT)
                    again.append(trial._replace(manifest=moved, verb=Verb.CREATE))
                    continue
                is_judged = bool(unknown_fields(said)) or (" is invalid" in said and not needed)
                yield from self._report(trial, said, "Namespace" if is_moved and not is_judged else needed)
                if trial.is_strict and "strict decoding error" in said:
                    again.append(trial._replace(is_strict=False))
            pending = again

    def _needed(self, said: str, manifest: Node, options: Sequence[Node]) -> str:
        """The kind of what the server misses, if the same sync would make it."""
        for kind, pattern in _MISSING.items():
            if (match := re.search(pattern, said)) and kind in self.created[match[1]]:
                return kind
        target = self.cluster.target
        for word, name in re.findall(_NOT_FOUND, said):
            if word == "namespaces" and any(option.text == "CreateNamespace=true" for option in options):
                return "Namespace"
            # Of a missing Role, the server may say that there is no binding of that name.
            references = references_of(Manifest(manifest, target))
            named = {each.kind.rpartition("/")[2] for each in references if each.at.text == name}
            for kind in sorted(self.created[name]):
                is_said = word.lower() in (kind.lower(), f"{kind.lower()}s", f"{kind.lower()}es")
                is_its_own = (kind, name) == (manifest["kind"].text, manifest["metadata"]["name"].text)
                if (is_said and not is_its_own) or (kind in named and word.endswith("bindings")):
                    return kind
        return ""

    def _report(self, trial: Attempt, said: str, needed: str) -> Iterator[Diagnostic]:
        rendering, index = self.places[trial.number]
        task = self.tasks[rendering.task]
        # Only a compiled manifest knows its source lines.
        outcome = self.compiler.pipeline.outcome(task, self.cluster)
        assert outcome is not None
        manifest = outcome.objects[index].manifest
        if needed:
            message = f"the server cannot check this until the {needed} that it needs exists"
            help = "apply that first, and verify again"
            findings = [UNVERIFIED.warning(manifest["metadata"]["name"] or manifest, message, help=help)]
        else:
            stored = node_of(self.stored.get(trial.number))
            said = self.dry_run.kubectl.secrets.masked_quote(said)
            refused = findings_of(said, manifest, stored, self.cluster.target.catalogue, self.destination)
            findings = not_allowed(refused, {code.text for code in outcome.plan.allowed})
        for finding in findings:
            yield diagnose(finding, [manifest], task.origin, f"{rendering.cluster}/{rendering.task}")
