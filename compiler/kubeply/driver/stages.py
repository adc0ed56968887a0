"""The stages that one task on one cluster goes through, in their order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from kubeply.checks import check_behaviour, check_structure
from kubeply.checks.placeholders import less_placeholders
from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Diagnostic, Finding
from kubeply.core.nodes import Node, with_field
from kubeply.driver.golden import golden_header, golden_path
from kubeply.driver.report import not_allowed, without_echoes
from kubeply.driver.results import Rendering
from kubeply.driver.worlds import manifest_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import ObjectId
from kubeply.language.applied import default_namespace, last_folder
from kubeply.language.argocd import synced_target
from kubeply.language.audit.deletions import without_useful_deletions
from kubeply.language.audit.reach import unreached
from kubeply.language.documents.files import Files
from kubeply.language.finish import Finished, finish
from kubeply.language.finish.config_maps import generate_config_maps
from kubeply.language.merge.drafts import Draft
from kubeply.language.merge.objects import shape_object
from kubeply.language.nesting import Nesting
from kubeply.language.plan import Plan
from kubeply.language.project_index import Cluster, Task
from kubeply.language.rules import enforce_rules
from kubeply.language.rules.subjects import Outcome
from kubeply.language.task_objects import drafts_of, fill_drafts, merge_generated
from kubeply.syntax.emit import emit_documents

if TYPE_CHECKING:
    from kubeply.driver.pipeline import Pipeline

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


class Work:
    """One task on one cluster, on its way through the stages. Each stage fills in its own part."""

    plan: Plan
    drafts: list[Draft]
    manifests: list[Manifest]

    def __init__(self, pipeline: Pipeline, task: Task, cluster: Cluster) -> None:
        self.pipeline = pipeline
        self.task = task
        self.cluster = cluster
        self.outcome: Outcome | None = None
        self.rendering: Rendering | None = None
        self.layer_faults: list[Finding] = []
        self.launch_faults: list[Diagnostic] = []  # of the Tasks that its steps launch
        self.is_whole = True  # no expression failed, so no value is missing for that reason
        self.findings: list[Finding] = []  # of the stages that make the objects
        self.verdicts: list[Finding] = []  # of the checks, which may only echo those

    def reportable(self) -> list[Finding]:
        """What the user is to hear of."""
        found = self.findings + self.verdicts
        found = less_placeholders(found) if self.task.callers else found
        found = found if self.is_whole else [finding for finding in found if finding.code in _INDEPENDENT]
        found = [*self.layer_faults, *found, *self.plan.scope.findings]
        if not found:
            return found
        return not_allowed(without_useful_deletions(found, self.plan), {code.text for code in self.plan.allowed})


def plan_layers(work: Work) -> None:
    work.plan = work.pipeline.plan_layers(work.task, work.cluster)


def evaluate_layers(work: Work) -> None:
    work.plan.settle_overrides()


def audit_layers(work: Work) -> None:
    work.layer_faults += work.pipeline.audit.plan(work.plan)
    work.is_whole = not work.plan.scope.findings


def sort_patches(work: Work) -> None:
    work.drafts = drafts_of(work.plan, work.findings)


def shape_objects(work: Work) -> None:
    for draft in work.drafts:
        shape_object(draft, work.findings)


def merge_pods(work: Work) -> None:
    fill_drafts(work.plan, work.drafts, work.findings)


def finish_objects(work: Work) -> None:
    work.outcome = _finished(work.plan, work.drafts, work.pipeline.documents.files, work.findings)
    if any(draft.kind.trait(Nesting) for draft in work.drafts):
        work.outcome = _with_steps(work, work.outcome)


def audit_objects(work: Work) -> None:
    work.findings += work.pipeline.audit.outcome(work.outcome) if work.outcome else ()


def write_yaml(work: Work) -> None:
    work.rendering = _rendered(work.outcome) if work.outcome else None


def find_pods(work: Work) -> None:
    target = synced_target(work.cluster.target, work.plan.applied)
    # Of a job with no role left, `replicas-zero` has said all there is to say.
    work.manifests = [
        manifest_of(node, target, work.task.is_manual)
        for draft, node in (work.outcome.objects if work.outcome else ())
        if not draft.is_launched
        if draft.pods or not (draft.is_typed and draft.kind.roles and draft.kind.roles[0].counts)
    ]


def check_schemas(work: Work) -> None:
    for manifest in work.manifests:
        work.verdicts += without_echoes(check_structure(manifest), work.findings)


def check_objects(work: Work) -> None:
    for manifest in work.manifests:
        findings = check_behaviour(manifest)
        if not manifest.is_manual and not manifest.name.is_set and "generateName" in manifest.metadata:
            message = "an object with only `generateName` cannot be applied or synced"
            help = "give it a `name`, or mark the task `manual: true`"
            findings.append(codes.MISSING_FIELD.error(manifest.metadata["generateName"], message, help=help))
        work.verdicts += without_echoes(findings, work.findings)
    if work.outcome and work.plan.chart:
        from kubeply.driver.chart_checks import chart_faults

        work.verdicts += chart_faults(work.outcome)


def judge_rules(work: Work) -> None:
    if work.outcome:
        work.verdicts += unreached(work.outcome, work.manifests)
    if work.outcome and work.plan.rules:
        work.verdicts += enforce_rules(work.outcome)
    for finished in work.outcome.ruled if work.outcome else ():
        if work.outcome and not finished.draft.is_workload and (plan := work.plan.as_companion(finished.manifest)):
            work.verdicts += enforce_rules(
                replace(work.outcome, plan=plan, objects=[finished], created=(), is_partial=True)
            )


def deliver(work: Work) -> None:
    if work.outcome and work.rendering and work.cluster.target.has_argocd:
        from kubeply.driver.deliveries import with_delivery

        work.rendering = with_delivery(work.outcome, work.rendering, work.manifests, work.verdicts)


# Writing comes before judging because it meters the task, and nothing should walk one that is too large.
STAGES = (
    plan_layers,
    evaluate_layers,
    audit_layers,
    sort_patches,
    shape_objects,
    merge_pods,
    finish_objects,
    audit_objects,
    write_yaml,
    find_pods,
    check_schemas,
    check_objects,
    judge_rules,
    deliver,
)
MERGING = STAGES.index(write_yaml) + 1  # how many of them make the objects and meter them
MAKING = plan_layers, evaluate_layers, sort_patches, shape_objects, merge_pods, finish_objects


def _finished(plan: Plan, drafts: list[Draft], files: Files, findings: list[Finding]) -> Outcome:
    generated = generate_config_maps(plan, files, findings)
    drafts += [merge_generated(plan, manifest, name, findings) for name, manifest in generated.items()]
    renames = {name: manifest["metadata"]["name"].text for name, manifest in generated.items()}
    namespace = default_namespace(plan.applied)
    objects = [finish(draft, plan, namespace, renames, findings) for draft in drafts]
    if generated and drafts[0].is_workload and (own := objects[0].manifest["metadata"]["namespace"]).is_set:
        # A pod can mount only the ConfigMaps of its own namespace.
        for index in range(len(objects) - len(generated), len(objects)):
            manifest = with_field(objects[index].manifest, ("metadata", "namespace"), own)
            objects[index] = Finished(drafts[index], manifest)
    return Outcome(plan, sorted(objects, key=_order) if len(objects) > 1 else objects, renames)


def _with_steps(work: Work, outcome: Outcome) -> Outcome:
    from kubeply.driver.steps import Steps, unknown_task

    def find(name: Node) -> Task:
        if task := work.pipeline.dependencies.task(name.text):
            return task
        raise CompileError(unknown_task(name, work.pipeline.dependencies.manual_tasks()))

    def compile(task: Task) -> tuple[Outcome | None, list[Diagnostic]]:
        compiled = work.pipeline.compile(task, work.cluster)
        return compiled.outcome, compiled.diagnostics

    outcome = Steps(find, compile, work.findings, work.launch_faults).nested(outcome)
    return replace(outcome, objects=sorted(outcome.objects, key=_order))


def _order(finished: Finished) -> tuple[int, ObjectId]:
    identity = ObjectId.of(finished.manifest)
    if identity.kind in _APPLIED_FIRST:
        return _APPLIED_FIRST.index(identity.kind), identity
    return len(_APPLIED_FIRST) + (not finished.draft.is_workload), identity


def _rendered(outcome: Outcome) -> Rendering | None:
    plan, manifests = outcome.plan, [finished.manifest for finished in outcome.objects]
    task, cluster = plan.task, plan.cluster
    if not manifests:
        return None
    path = golden_path(cluster.name, last_folder(plan.applied).text, task.name, task.is_manual)
    header = golden_header(path, task.origin.source.name)
    objects = tuple(map(ObjectId.of, manifests))
    return Rendering.of(cluster.name, task.name, path, header, emit_documents(manifests), objects, task.is_manual)
