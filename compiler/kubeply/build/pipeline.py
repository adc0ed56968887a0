"""One task on one cluster, through every stage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeply.build.blame import blame
from kubeply.build.golden import golden_header, golden_path
from kubeply.build.report import has_errors, not_allowed, without_echoes
from kubeply.build.results import ObjectId, Rendering
from kubeply.checks import check_behaviour, check_structure
from kubeply.checks.registry import Manifest
from kubeply.core import codes
from kubeply.core.diagnostics import Diagnostic, Finding, Refusal, describe
from kubeply.core.nodes import with_field
from kubeply.core.workers import Staged, in_step
from kubeply.language.audit.layers import Audit
from kubeply.language.audit.roles import role_faults
from kubeply.language.documents.layers import NAME, NAME_HELP, Layer
from kubeply.language.evaluate.templates import Templates
from kubeply.language.finish import Finished, finish
from kubeply.language.finish.config_maps import generate_config_maps
from kubeply.language.merge.objects import Draft
from kubeply.language.merge.task import merge_generated, merge_task
from kubeply.language.plan import Plan, default_namespace
from kubeply.language.roster import Cluster, Roster, Task
from kubeply.language.rules import enforce_rules
from kubeply.language.rules.subjects import Outcome, last_folder
from kubeply.language.stack import stack_layers
from kubeply.operators.trainer.pod import lift_pod
from kubeply.syntax.emit import emit_documents

# What a workload needs comes before it, so that one `kubectl apply` is enough.
_APPLIED_FIRST = [
    "Namespace",
    "CustomResourceDefinition",
    "PriorityClass",
    "ResourceQuota",
    "LimitRange",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
]
# Faults that cannot come from a value that an earlier fault left out.
_INDEPENDENT = (codes.UNKNOWN_FIELD.name, codes.WRONG_TYPE.name, codes.DUPLICATE_KEY.name, codes.EXPRESSION.name)


class Compiled(NamedTuple):
    outcome: Outcome | None  # None if it could not be merged
    rendering: Rendering | None  # None if it has errors, or no objects
    diagnostics: list[Diagnostic]


class Pipeline:
    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.library = roster.library
        self.templates = Templates(self.library.files)
        self.audit = Audit(roster, self.templates)

    def plan(self, task: Task, cluster: Cluster, settings: Sequence[Layer] = ()) -> Plan:
        above = stack_layers(self.library, [*task.tops, *settings], cluster.layers)
        return Plan(task, cluster, above, self.library, self.templates)

    def compile(self, task: Task, cluster: Cluster, settings: Sequence[Layer] = ()) -> Compiled:
        return in_step([self.stages(task, cluster, settings)])[0]

    def stages(self, task: Task, cluster: Cluster, settings: Sequence[Layer] = ()) -> Staged[Compiled]:
        findings: list[Finding] = []
        later: list[Finding] = []
        outcome = rendering = None
        try:
            plan = self.plan(task, cluster, settings)
            findings += self._plan_faults(plan)
            is_whole = not plan.scope.findings
            yield
            drafts = merge_task(plan, lift_pod, later)
            later += role_faults(plan, drafts[0] if plan.base.workload.is_set else None)
            yield
            outcome = self._finished(plan, drafts, later)
            yield
            # Emitting comes before judging because it meters the task, and nothing should walk one that is too large.
            rendering = _rendered(outcome)
            yield
            later += without_echoes((yield from _checked(outcome)), later)
            later += enforce_rules(outcome) if plan.rules else ()
            yield
            findings += later if is_whole else (finding for finding in later if finding.code in _INDEPENDENT)
            findings += plan.scope.findings
            if findings:
                findings = not_allowed(findings, {code.text for code in plan.allowed})
        except Refusal as refusal:
            outcome = None
            findings += refusal.findings
            if not task.layer.is_broken:
                findings += self.audit.layer(task.layer)
                findings += self.audit.unreached(task.layer)
        except RecursionError:
            findings.append(codes.LIMIT.error(task.origin, "this task is nested too deeply"))
        if not findings:
            return Compiled(outcome, rendering, [])
        diagnostics = [blame(finding, task, cluster, list(outcome.objects) if outcome else []) for finding in findings]
        return Compiled(outcome, None if has_errors(diagnostics) else rendering, diagnostics)

    def _plan_faults(self, plan: Plan) -> Iterator[Finding]:
        for faults in filter(None, map(self.audit.layer, plan.layers)):
            yield from faults
        for applied in plan.applied:
            yield from applied.patches.findings
        if plan.variables.is_set:
            yield from self.audit.variables(plan)
        if (folder := last_folder(plan.applied)).is_set:
            is_name = NAME.fullmatch(folder.text)
            if not is_name or folder.text.endswith(".yaml"):
                help = "drop the `.yaml`, which could clash with a task's file" if is_name else NAME_HELP
                yield codes.INVALID_VALUE.error(folder, f"{describe(folder)} cannot be a `folder`", help=help)
        if not plan.base.workload.is_set and plan.task.name not in self.roster.extended and not plan.base.objects:
            bodies = (section.body for layer in plan.layers for section in layer.sections)
            if not any(key in body for body in bodies for key in ("objects", "configMaps", "pod", "container")):
                help = "add a `type`, a `from` or `objects`"
                yield codes.MISSING_FIELD.warning(plan.task.origin, "this task yields nothing", help=help)

    def _finished(self, plan: Plan, drafts: list[Draft], findings: list[Finding]) -> Outcome:
        generated = generate_config_maps(plan, self.library.files, findings)
        drafts += [merge_generated(plan, manifest) for manifest in generated.values()]
        renames = {name: manifest["metadata"]["name"].text for name, manifest in generated.items()}
        namespace = default_namespace(plan.applied)
        objects = [finish(draft, plan, namespace, renames, findings) for draft in drafts]
        if generated and drafts[0].is_workload and (own := objects[0].manifest["metadata"]["namespace"]).is_set:
            # A pod can mount only the ConfigMaps of its own namespace.
            for index in range(len(objects) - len(generated), len(objects)):
                manifest = with_field(objects[index].manifest, ("metadata", "namespace"), own)
                objects[index] = Finished(drafts[index], manifest, manifest)
        return Outcome(plan, sorted(objects, key=_order) if len(objects) > 1 else objects, renames)


def _order(finished: Finished) -> tuple[int, ObjectId]:
    identity = ObjectId.of(finished.manifest)
    if identity.kind in _APPLIED_FIRST:
        return _APPLIED_FIRST.index(identity.kind), identity
    return len(_APPLIED_FIRST) + (not finished.draft.is_workload), identity


def _checked(outcome: Outcome) -> Staged[list[Finding]]:
    task, target = outcome.plan.task, outcome.plan.cluster.target
    # Of a job with no role left, `replicas-zero` has said all there is to say.
    manifests = [
        Manifest(node, target, is_manual=task.is_manual)
        for draft, node, _ in outcome.objects
        if draft.pods or not (draft.is_typed and draft.kind.roles and draft.kind.roles[0].counts)
    ]
    findings = []
    for manifest in manifests:
        findings += check_structure(manifest)
    yield
    for manifest in manifests:
        findings += check_behaviour(manifest)
        if not task.is_manual and not manifest.name.is_set and "generateName" in manifest.metadata:
            message = "an object with only `generateName` cannot be applied or synced"
            help = "give it a `name`, or mark the task `manual: true`"
            findings.append(codes.MISSING_FIELD.error(manifest.metadata["generateName"], message, help=help))
    yield
    return findings


def _rendered(outcome: Outcome) -> Rendering | None:
    plan, manifests = outcome.plan, [finished.manifest for finished in outcome.objects]
    task, cluster = plan.task, plan.cluster
    if not manifests:
        return None
    path = golden_path(cluster.name, last_folder(plan.applied).text, task.name, task.is_manual)
    header = golden_header(path, task.origin.source.name)
    objects = tuple(map(ObjectId.of, manifests))
    return Rendering(cluster.name, task.name, path, header, emit_documents(manifests), objects, task.is_manual)
