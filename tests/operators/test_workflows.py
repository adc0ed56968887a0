"""Argo's validation of a workflow."""

import re

import pytest

import kubeply
from support.objects import obj, said
from support.workflows import argo_refusal


@pytest.mark.parametrize(("resource", "is_wrong"), [("workflowtaskresults", False), ("workflows", True)])
def test_a_workflow_s_steps_must_be_able_to_report(resource, is_wrong):
    spec = {
        "serviceAccountName": "steps",
        "entrypoint": "a",
        "templates": [{"name": "a", "container": {"image": "a:1"}}],
    }
    workflow = obj("Workflow", "w", "ml", spec=spec) | {"apiVersion": "argoproj.io/v1alpha1"}
    role = obj("Role", "r", "ml", rules=[{"apiGroups": ["argoproj.io"], "resources": [resource], "verbs": ["*"]}])
    subjects = [{"kind": "ServiceAccount", "name": "steps", "namespace": "ml"}]
    binding = obj("RoleBinding", "r", "ml", roleRef={"kind": "Role", "name": "r"}, subjects=subjects)
    assert said(workflow, role, binding) == ['warning missing-rights: "serviceAccountName": "steps"'] * is_wrong


HEAD = "apiVersion: argoproj.io/v1alpha1\nkind: {}\nmetadata: {{name: {}}}\nspec:\n"
RUN = "- {name: run, container: {image: 'a:1'}}"
GIVES = "- {name: gives, container: {image: 'a:1'}, outputs: {parameters: [{name: loss, valueFrom: {path: /l}}]}}"
TAKES = "- {name: takes, container: {image: 'a:1'}, inputs: {parameters: [{name: rate}]}}"


def workflow(*templates, spec="entrypoint: main", kind="Workflow", name="w"):
    lines = [*spec.split("\n"), "templates:", *(line for each in templates for line in each.split("\n"))]
    return HEAD.format(kind, name) + "".join(f"  {line}\n" for line in lines)


def dag(*tasks):
    return "- name: main\n  dag:\n    tasks:\n" + "\n".join(f"    - {task}" for task in tasks)


def steps(*calls):
    return "- name: main\n  steps:\n" + "\n".join(f"  - - {call}" for call in calls)


def main(fields, comment=""):
    return f"- {{name: main, {fields}}}{comment}"


def passing(value, name="rate"):
    return f"template: takes, arguments: {{parameters: [{{name: {name}, value: '{value}'}}]}}"


def saying(text, more=""):
    return f"container: {{image: 'a:1', args: ['{text}']}}{more}"


LOSS = "{{tasks.a.outputs.parameters.loss}}"
LIBRARY = workflow(TAKES, GIVES, spec="parallelism: 1", kind="WorkflowTemplate", name="lib") + "---\n"
# Each has one fault, on the line that ends in a comment: its code, and words of its help.
FAULTS = {
    "entrypoint": workflow(RUN, spec="entrypoint: rnu # reference `run`"),
    "exit handler": workflow(RUN, spec="entrypoint: run\nonExit: rum # reference `run`"),
    "step's template": workflow(steps("{name: a, template: runn} # reference `run`"), RUN),
    "templateRef": LIBRARY + workflow(dag("{name: a, templateRef: {name: lib, template: givs}} # reference `gives`")),
    "input of a templateRef": LIBRARY
    + workflow(dag("{name: a, templateRef: {name: lib, template: takes}} # argument pass")),
    "output of a templateRef": LIBRARY
    + workflow(
        dag(
            "{name: a, templateRef: {name: lib, template: gives}}",
            f"{{name: b, depends: a, {passing(LOSS.replace('loss', 'los'))}}} # variable parameters.loss`",
        ),
        TAKES,
    ),
    "dependency": workflow(
        dag("{name: train, template: run}", "{name: b, template: run, depends: trian} # dependency `train`"), RUN
    ),
    "ring": workflow(dag("{name: a, template: run, depends: a} # dependency remove"), RUN),
    "result": workflow(
        dag("{name: a, template: run}", "{name: b, template: run, depends: a.Succeded} # dependency `Succeeded`"), RUN
    ),
    "result of a loop": workflow(
        dag("{name: a, template: run}", "{name: b, template: run, depends: a.AllFailed} # dependency Failed"), RUN
    ),
    "both styles": workflow(
        dag(
            "{name: a, template: run}",
            "{name: b, template: run, depends: a}",
            "{name: c, template: run, dependencies: [a]} # dependency &&",
        ),
        RUN,
    ),
    "read too soon": workflow(
        dag("{name: a, template: gives}", f"{{name: b, {passing(LOSS)}}} # dependency add `a`"), GIVES, TAKES
    ),
    "later step": workflow(
        steps(
            f"{{name: b, {passing(LOSS.replace('tasks', 'steps'))}}} # variable before", "{name: a, template: gives}"
        ),
        GIVES,
        TAKES,
    ),
    "input": workflow(main(saying("{{ inputs.parameters.rate }}"), " # variable declare")),
    "workflow's parameter": workflow(main(saying("{{workflow.parameters.rate}}"), " # variable arguments")),
    "item": workflow(
        steps(f"{{name: a, withItems: [{{size: 1}}], {passing('{{item.sise}}')}}} # variable `item.size`"), TAKES
    ),
    "argument": workflow(steps(f"{{name: a, {passing(1, 'rat')}}} # argument `rate`"), TAKES),
    "entrypoint's input": workflow(TAKES, spec="entrypoint: takes # argument default"),
    "enum": workflow(
        RUN, spec="entrypoint: run\narguments: {parameters: [{name: a, value: bf61, enum: [bf16]}]} # argument bf16"
    ),
    "step's name": workflow(steps("{name: a, template: run}", "{name: a, template: run} # name rename"), RUN),
    "no type": workflow(main("inputs: {}", " # field container")),
    "two types": workflow(main("container: {image: 'a:1'}, suspend: {}", " # field own")),
    "two loops": workflow(steps("{name: a, template: run, withItems: [1], withParam: '[1]'} # field one loop"), RUN),
    "artifact": workflow(main(saying("", ", outputs: {artifacts: [{name: a}]}"), " # field where")),
    "output": workflow(
        main(saying("", ", outputs: {parameters: [{name: a, valueFrom: {jqFilter: .a}}]}"), " # field path")
    ),
    "parallelism": workflow(main(saying("", ", parallelism: 2"), " # field DAG")),
    "no manifest": workflow(main("resource: {action: create}", " # field manifest")),
    "container set": workflow(
        main("containerSet: {containers: [{name: a, image: 'a:1', dependencies: [b]}]}", " # dependency")
    ),
    "hook": workflow(RUN, spec="entrypoint: run\nhooks: {late: {template: run}} # field expression"),
}
SOUND = {
    "outputs": workflow(
        dag(
            "{name: a, template: gives}",
            "{name: m, template: run, depends: a}",
            f"{{name: b, depends: m.Failed, {passing(LOSS)}}}",
        ),
        GIVES,
        TAKES,
        RUN,
    ),
    "expression": workflow(main(saying("{{=inputs.parameters.anything}} {{ .Values.a }} {{pod.name}} {{retries}}"))),
    "any item": workflow(steps(f"{{name: a, withParam: '[]', {passing('{{item.size}}')}}}"), TAKES),
    "caller's parameter": workflow(main(saying("{{workflow.parameters.rate}}")), kind="WorkflowTemplate"),
    "submitter's input": workflow(TAKES, spec="entrypoint: takes", kind="WorkflowTemplate"),
    "templateRef": LIBRARY
    + workflow(
        dag("{name: a, templateRef: {name: lib, template: gives}}", f"{{name: b, depends: a, {passing(LOSS)}}}"), TAKES
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_what_argo_refuses_is_an_error_at_its_line(name):
    ((line, code, help),) = (
        (number, *found.groups())
        for number, text in enumerate(FAULTS[name].split("\n"), 1)
        if (found := re.search(r" # (\w+) ?(.*)$", text))
    )
    (fault,) = kubeply.lint(FAULTS[name])
    assert (fault.severity, fault.code, fault.line) == ("error", f"workflow-{code}", line)
    assert help in fault.help


@pytest.mark.parametrize("name", SOUND)
def test_what_argo_accepts_draws_nothing(name):
    assert not kubeply.lint(SOUND[name])


def test_argo_s_own_linter_agrees(tmp_path):
    refused = {name for name, text in FAULTS.items() if argo_refusal(text, tmp_path)}
    assert refused == set(FAULTS)
    assert {name: argo_refusal(text, tmp_path) for name, text in SOUND.items()} == dict.fromkeys(SOUND, "")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (workflow(RUN, spec="entrypoint: run\nhooks: {exit: {template: rum}}"), "reference"),
        (
            workflow(main(saying("{{input.parameters.a}}", ", inputs: {parameters: [{name: a, default: b}]}"))),
            "variable",
        ),
        (
            workflow(dag("{name: a, template: gives}", f"{{name: b, {passing('x' + LOSS)}}}"), GIVES, TAKES),
            "dependency",
        ),
    ],
)
def test_what_fails_only_when_it_runs_is_a_warning(text, code):
    assert [(each.severity, each.code) for each in kubeply.lint(text)] == [("warning", f"workflow-{code}")]


def test_a_step_s_name_cannot_hold_an_underscore():
    """The CRD of Argo 4 says so too, and that of 3.7 does not."""
    found = kubeply.lint(workflow(steps("{name: a_b, template: run}"), RUN))
    assert [each.line for each in found if each.code == "workflow-name"] == [9]


def test_nothing_is_known_of_a_template_that_is_out_of_sight():
    assert not kubeply.lint(SOUND["templateRef"].removeprefix(LIBRARY))


@pytest.mark.parametrize(
    ("name", "fields", "code"),
    [
        ("w", "schedules: ['0 25 * * *']", "invalid-schedule"),
        ("w", "schedules: ['@daily'], timezone: Mars/Base", "invalid-schedule"),
        ("w" * 53, "schedules: ['@daily']", "workload-name"),
    ],
)
def test_a_cron_workflow_s_own_fields(name, fields, code):
    spec = f"  {{{fields}, workflowSpec: {{entrypoint: run, templates: [{RUN[2:]}]}}}}\n"
    assert [each.code for each in kubeply.lint(HEAD.format("CronWorkflow", name) + spec)] == [code]
