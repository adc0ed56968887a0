"""Gives the layers the objects that a task's steps create, and compiles the Tasks that its steps launch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from kubeply.checks import check_behaviour, check_structure
from kubeply.checks.placeholders import less_placeholders
from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Diagnostic, Finding, describe, did_you_mean
from kubeply.core.fields import follow
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, node_of, with_field
from kubeply.driver.runs import RUN, TASK
from kubeply.kube.embedded import Written
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import ObjectId, label
from kubeply.language.documents.layers import Layer, Section
from kubeply.language.finish import Finished, finish
from kubeply.language.merge.drafts import Draft, placed
from kubeply.language.merge.layouts import layout_of
from kubeply.language.merge.objects import merge_object
from kubeply.language.merge.pods import Step
from kubeply.language.nesting import Launched, Nesting, StepLaunch
from kubeply.language.plan import Plan
from kubeply.language.project_index import Task
from kubeply.language.rules.subjects import Outcome
from kubeply.language.task_objects import merge_created

# Finds a task by its name; compiles one for the same cluster.
FindTask = Callable[[Node], Task]
Compile = Callable[[Task], tuple[Outcome | None, list[Diagnostic]]]
_GENERATED = "-xxxxx"  # what the API server puts after a name that it generates


class Steps(NamedTuple):
    find: FindTask
    compile: Compile
    findings: list[Finding]
    diagnostics: list[Diagnostic]  # of the Tasks that are launched

    def nested(self, outcome: Outcome) -> Outcome:
        """With each step's manifest written, and the companions of launched Tasks among its objects."""
        objects, created, launched = list(outcome.objects), list[Finished](), list[Outcome]()
        for index, (draft, manifest) in enumerate(outcome.objects):
            if nesting := draft.kind.trait(Nesting):
                manifest = self._with_created(outcome, manifest, nesting, created)
                for launch in nesting.launches(draft, manifest):
                    if own := self._launched(outcome.plan, manifest, launch):
                        launched.append(own)
                        manifest = self._with_workload(manifest, nesting, launch, own)
                objects[index] = Finished(draft, manifest)
        objects += self._companions(outcome, launched)
        return structs.replace(outcome, objects=objects, created=created, launched=launched)

    def _with_created(self, outcome: Outcome, manifest: Node, nesting: Nesting, created: list[Finished]) -> Node:
        plan, namespace = outcome.plan, manifest["metadata"]["namespace"]
        for path, document in nesting.created(manifest):
            faults: list[Finding] = []
            draft = merge_created(plan, document, follow(manifest, path).origin, faults)
            made = finish(draft, plan, namespace, outcome.renames, faults).manifest
            if inner := draft.kind.trait(Nesting):
                made = self._with_created(outcome, made, inner, created)
            created.append(Finished(draft, made))
            self.findings.extend(less_placeholders(faults))
            if made.plain() != finish(_bare(draft, document), plan, namespace, {}, []).manifest.plain():
                if "namespace" not in draft.node["metadata"]:
                    made = with_field(made, ("metadata", "namespace"), ABSENT)  # the step's own is the default
                manifest = placed(manifest, path, nesting.as_text(made))
        return manifest

    def _launched(self, plan: Plan, workflow: Node, launch: StepLaunch) -> Outcome | None:
        task, namespace = copy(self.find(launch.task)), workflow["metadata"]["namespace"]
        task.callers = (*plan.task.callers, plan.task.name)
        if fault := next(_unlaunchable(task, launch, plan), None):
            raise CompileError(fault)
        pipeline = (workflow["metadata"]["name"] or workflow["metadata"]["generateName"]).text.rstrip("-")
        fields = {
            "workloadName": f"{pipeline}-{launch.step}".lower(),
            "vars": launch.vars,
            "metadata": {"namespace": namespace} if namespace else ABSENT,
        }
        body = node_of({key: value for key, value in fields.items() if value is not ABSENT}, launch.task.origin)
        layer = Layer("step", f"{launch.step} of {plan.task.name}", body, [Section(body)])
        layer.is_own = task.is_launched = True
        task.launch = [layer]
        outcome, diagnostics = self.compile(task)
        note = f"the step `{launch.step}` launches this Task at {launch.task.origin}"
        affects = (f"{plan.cluster.name}/{plan.task.name}",)
        self.diagnostics.extend(replace(each, notes=(*each.notes, note), affects=affects) for each in diagnostics)
        if outcome is None:
            raise CompileError
        if not any(each.draft.is_workload for each in outcome.objects):
            raise CompileError(
                codes.INVALID_VALUE.error(
                    launch.task,
                    f"the Task `{task.name}` does not have exactly one workload to launch",
                    help="launch a Task that has one workload, or choose among several with its `type`",
                )
            )
        self.findings.extend(_other_namespaces(outcome, namespace, launch))
        return outcome

    def _with_workload(self, workflow: Node, nesting: Nesting, launch: StepLaunch, launched: Outcome) -> Node:
        node = next(each.manifest for each in launched.objects if each.draft.is_workload)
        name, target = node["metadata"]["name"], launched.plan.cluster.target
        longest = node_of(name.text + _GENERATED, launch.task.origin)
        named = Manifest(with_field(node, ("metadata", "name"), longest), target, is_manual=True)
        self.findings.extend(each for each in (*check_structure(named), *check_behaviour(named)) if each.at is longest)
        metadata = {key: value for key, value in node["metadata"].fields.items() if key != "name"}
        node = with_field(node, ["metadata"], node_of({**metadata, "generateName": f"{name.text}-"}, name.origin))
        fields = nesting.launching(follow(workflow, launch.path), launch, Manifest(node, target, is_manual=True))
        text = fields["manifest"]
        if isinstance(text.origin, Written):
            fields = with_field(
                fields, ["manifest"], Scalar(text.text, text.text, Launched.of(node, text.origin.embedding))
            )
        return placed(workflow, launch.path, fields)

    def _companions(self, outcome: Outcome, launched: list[Outcome]) -> Iterator[Finished]:
        """Each once, as the plain manifest that its own Task made of it."""
        known = {ObjectId.of(each.manifest): each.manifest for each in outcome.objects}
        for draft, manifest in (each for own in launched for each in _companions_of(own, outcome)):
            if (first := known.setdefault(ObjectId.of(manifest), manifest)) is manifest:
                steps = [Step(outcome.plan.applied[-1], manifest)]
                adopted = Draft(steps, manifest, draft.kind, draft.type, is_workload=False, is_typed=False)
                adopted.node, adopted.is_launched = manifest, True
                yield Finished(adopted, manifest)
            elif first.plain() != manifest.plain():
                message = f"this pipeline would hold two different objects called `{label(manifest)}`"
                help = "name it after `${{ workload.name }}`, or move it to a task of its own"
                self.findings.append(
                    codes.DUPLICATE_NAME.error(manifest, message, help=help, also=[("the other is", first)])
                )


def _companions_of(launched: Outcome, pipeline: Outcome) -> Iterator[Finished]:
    """In a run, those that are named after it get its labels, so that they are deleted with it."""
    labels = next((each.manifest for each in pipeline.objects if each.draft.is_workload), ABSENT)["metadata"]["labels"]
    for draft, manifest in (each for each in launched.objects if not each.draft.is_workload):
        if RUN in labels and launched.plan.workload_name.text in manifest["metadata"]["name"].text:
            for key in (key for key in (RUN, TASK) if key in labels):
                manifest = with_field(manifest, ("metadata", "labels", key), labels[key])
        yield Finished(draft, manifest)


def _bare(draft: Draft, document: Node) -> Draft:
    """The object with no layers, to tell whether they changed it."""
    steps = [Step(structs.replace(draft.steps[0].applied, merge_rules=()), document)]
    bare = Draft(steps, document, draft.kind, draft.type, is_workload=False, is_typed=False)
    layout_of(bare.kind).lift(bare, None)
    merge_object(bare, [])
    return bare


def unknown_task(name: Node, names: list[str]) -> Finding:
    help = did_you_mean(name.text, names) or "name a Task that is `manual`"
    return codes.UNKNOWN_REFERENCE.error(name, f"there is no Task {describe(name)}", help=help)


def _unlaunchable(task: Task, launch: StepLaunch, plan: Plan) -> Iterator[Finding]:
    if task.name in task.callers:
        ring = " -> ".join((*task.callers[task.callers.index(task.name) :], task.name))
        yield codes.CYCLE.error(
            launch.task, f"these Tasks launch each other in a cycle: {ring}", help="remove one of these steps"
        )
    if not task.is_manual:
        help, also = "give it `manual: true`, so that only the step launches it", [("the Task is", task.origin)]
        yield codes.INVALID_VALUE.error(
            launch.task,
            f"the Task `{task.name}` is not `manual`, so it is also deployed on its own",
            help=help,
            also=also,
        )
    if not task.runs_on(plan.cluster):
        message = f"the Task `{task.name}` does not run on `{plan.cluster.name}`"
        yield codes.INVALID_VALUE.error(launch.task, message, help="give both the same `clusters`")
    if launch.vars.is_set and type(launch.vars) is not Map:
        yield codes.WRONG_TYPE.error(launch.vars, f"`vars` takes a mapping, not {describe(launch.vars)}")


def _other_namespaces(launched: Outcome, namespace: Node, launch: StepLaunch) -> Iterator[Finding]:
    """An owner must be in the namespace of what it owns."""
    plan = launched.plan
    stated = [step.patches.namespace for step in plan.applied if step.layer not in (*plan.platform, *plan.task.launch)]
    stated = [node for node in stated if node.text][-1:]
    stated += (each.manifest["metadata"]["namespace"] for each in launched.objects if each.draft.is_workload)
    if other := next((node for node in stated if node.text and node.text != namespace.text), None):
        message = f"the step `{launch.step}` launches this Task in the pipeline's namespace, so it cannot state another"
        also = [("the step is", launch.task)]
        yield codes.INVALID_VALUE.error(other, message, help="remove it, or give the pipeline the same", also=also)
