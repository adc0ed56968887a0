"""Steps from roles, policy on any workflow's steps, and steps that launch Tasks."""

import itertools
import json
import random

import pytest

from kubeply import Project
from support.layering import cluster, judged, profile, refused, task, write
from support.workflows import argo_refusal
from support.workspace import load_yaml

VERSIONS = "operators: {argo-workflows: 4.1.2, kuberay: 1.4.2, trainer: 2.1.0}"
TOLERATION = {"key": "ml", "operator": "Exists"}
POLICY = (f"pod: {{tolerations: [{json.dumps(TOLERATION)}]}}", 'images: {"*": {name: mirror.example.com/*}}')
MIRRORED = "mirror.example.com/docker.io/library/a:1"
TUNE = task("manual: true", "params: {model: {example: tiny}}", 'container: {args: ["${{ vars.model }}"]}', name="tune")


def platform(*lines):
    return cluster(*lines, versions=VERSIONS)


def pipeline(*lines, type="WorkflowTemplate"):
    return task(*lines, type=type, name="flow")


def written(*templates, **spec):
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTemplate", "metadata": {"name": "flow"}}
    return {"profiles/_w.yaml": json.dumps(head | {"spec": {"templates": templates, **spec}})}


FROM = task("from: _w.yaml", type=None, name="flow")
BARE = "apiVersion: kubeply/v1\nkind: Cluster\nmetadata: {name: test}\n" + VERSIONS + "\n"


def templates(workspace, *documents):
    flow = judged(write(workspace, *documents), "render", "flow").manifests[-1]
    return {each["name"]: each for each in flow["spec"]["templates"]}


def test_steps_run_after_those_that_they_depend_on_and_then_by_name(workspace):
    roles = "roles: {a: {depends: z}, z: {when: 'true == true'}, b: {retryStrategy: {limit: 2}}}"
    found = templates(workspace, platform(), pipeline(roles))
    assert found["main"]["dag"]["tasks"] == [
        {"name": "b", "template": "b"},
        {"name": "z", "template": "z", "when": "true == true"},
        {"name": "a", "template": "a", "depends": "z"},
    ]
    assert found["b"] == {"name": "b", "container": {"image": "app:1"}, "retryStrategy": {"limit": 2}}


def test_a_profile_styles_a_step_without_making_it(workspace):
    shared = profile("p", "roles: {a: {container: {args: [x]}}, b: {container: {args: [y]}}, c: {depends: a}}")
    other = task("uses: [p]", "roles: {a: {}, b: {}}", type="Workflow")
    found = templates(workspace, platform(), shared, other, pipeline("uses: [p]", "roles: {a: {}}"))
    assert list(found) == ["main", "a", "c"]
    assert found["a"]["container"]["args"] == ["x"]


def test_a_step_cannot_be_called_main(workspace):
    refused(workspace, platform(), pipeline("roles:", "  main: {} # !invalid-value"))


def test_policy_reaches_every_sort_of_step(workspace):
    inline = {"name": "i", "inline": {"script": {"image": "a:1", "source": "x"}}}
    files = written(
        {"name": "steps", "steps": [[inline]]},
        {"name": "set", "containerSet": {"containers": [{"name": "x", "image": "a:1"}]}},
        {"name": "plain", "container": {}, "sidecars": [{"name": "s", "image": "a:1"}]},
        templateDefaults={"container": {"image": "a:1"}},
        tolerations=[{"key": "spot", "operator": "Exists"}],
    )
    found = templates(workspace, BARE + "\n".join([*POLICY, ""]), FROM, files)
    step = found["steps"]["steps"][0][0]["inline"]
    containers = step["script"], found["set"]["containerSet"]["containers"][0], found["plain"]["sidecars"][0]
    assert [each["image"] for each in containers] == [MIRRORED] * 3
    spec = workspace.run("render").manifests[0]["spec"]
    assert spec["templateDefaults"]["container"]["image"] == MIRRORED
    for each in (step, found["set"], found["plain"]):
        assert [toleration["key"] for toleration in each["tolerations"]] == ["ml", "spot"]


def test_what_a_template_cannot_hold_goes_to_its_patch(workspace):
    found = templates(workspace, platform("pod: {runtimeClassName: nvidia}"), pipeline("roles: {a: {}}"))
    assert load_yaml(found["a"]["podSpecPatch"]) == [{"runtimeClassName": "nvidia"}]


def test_a_patch_does_not_go_round_a_lock(workspace):
    lock = ("pod: {serviceAccountName: a}", "rules: [{field: pod.serviceAccountName, locked: true}]")
    refused(
        workspace,
        platform(*lock),
        pipeline("roles: {a: {}}", "spec:", "  podSpecPatch: 'serviceAccountName: b' # !locked"),
    )


JOB = """# kept
apiVersion: batch/v1
kind: Job
metadata: {generateName: j-}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "a:1"}]}}}
"""


@pytest.mark.parametrize(
    ("action", "policy", "is_changed"), [("create", POLICY, True), ("create", (), False), ("delete", POLICY, False)]
)
def test_a_manifest_is_rewritten_only_where_a_layer_changes_what_is_created(workspace, action, policy, is_changed):
    files = written({"name": "a", "resource": {"action": action, "manifest": JOB}})
    text = templates(workspace, BARE + "\n".join([*policy, ""]), FROM, files)["a"]["resource"]["manifest"]
    if is_changed:
        pod = load_yaml(text)[0]["spec"]["template"]["spec"]
        assert (pod["tolerations"], pod["containers"][0]["image"]) == ([TOLERATION], MIRRORED)
    else:
        assert text == JOB


def test_a_count_that_is_written_as_text_stays_so(workspace):
    step = {"name": "a", "container": {"image": "a:1"}, "retryStrategy": {"limit": "2"}}
    assert templates(workspace, BARE, FROM, written(step))["a"] == step


def test_a_workflow_from_a_file_needs_a_name_of_either_sort(workspace):
    spec = "spec: {entrypoint: a, templates: [{name: a, container: {image: 'a:1'}}]}"
    text = f"apiVersion: argoproj.io/v1alpha1 # !missing-field\nkind: Workflow\n{spec}\n"
    refused(workspace, BARE, FROM, {"profiles/_w.yaml": text})
    assert workspace.run("render", "--set", "workloadName=once").manifests[0]["metadata"] == {"name": "once"}


def test_an_image_that_argo_fills_in_is_left_and_told(workspace):
    step = {"name": "a", "container": {"image": "{{workflow.parameters.image}}"}}
    run = write(workspace, BARE + POLICY[1] + "\n", FROM, written(step)).run("render")
    assert run.manifests[0]["spec"]["templates"] == [step]
    assert [code for code, _ in run.faults] == ["unreached"]


def test_a_step_launches_a_task_with_its_own_layers(workspace):
    flow = pipeline(
        "container: {env: [{name: A, value: a}]}",
        "pod: {nodeSelector: {a: b}}",
        "roles: {s: {task: tune, vars: {model: big}}}",
    )
    step = templates(workspace, platform(*POLICY), TUNE, flow)["s"]
    (job,) = load_yaml(step["resource"]["manifest"])
    pod = job["spec"]["template"]["spec"]
    assert job["metadata"] == {"generateName": "flow-s-"}
    assert (pod["tolerations"], "nodeSelector" in pod) == ([TOLERATION], False)
    assert (pod["containers"][0]["args"], "env" in pod["containers"][0]) == (["big"], False)
    assert (step["nodeSelector"], "container" in step) == ({"a": "b"}, False)


def test_an_edit_to_the_task_reaches_the_pipeline_in_a_build_of_what_changed(workspace):
    flow = pipeline("roles: {s: {task: tune, vars: {model: big}}}")
    project = Project(write(workspace, platform(), flow, {"profiles/tune.yaml": TUNE}).root)
    project.build()
    workspace.write("profiles/tune.yaml", TUNE + "spec: {backoffLimit: 7}\n")
    assert workspace.run("check").status == 1
    assert workspace.run("build", "flow").status == 0
    assert "backoffLimit: 7" in (workspace.root / "golden/test/flow.yaml").read_text()


@pytest.mark.parametrize(
    ("launched", "step"),
    [
        (TUNE, "{task: tun} # !unknown-reference"),
        (task(name="tune"), "{task: tune} # !invalid-value"),
        (task("manual: true", type="Deployment", name="tune"), "{task: tune} # !invalid-value"),
        (
            task("manual: true", "spec: {suspend: true, runtimeRef: {name: r}}", type="TrainJob", name="tune"),
            "{task: tune} # !invalid-value",
        ),
        (task("manual: true", name="tune"), "{task: tune, container: {args: [a]}} # !misplaced"),
    ],
    ids=["unknown", "synced", "endless", "suspended", "styled"],
)
def test_what_cannot_be_launched(workspace, launched, step):
    refused(workspace, platform(), launched, pipeline("roles:", f"  s: {step}"))


def test_a_ring_of_launches_is_an_error(workspace):
    ring = task("manual: true", "roles: {s: {task: flow}}", type="Workflow", name="flow")
    run = write(workspace, platform(), ring).run("render", "flow")
    assert (run.status, [code for code, _ in run.faults]) == (1, ["cycle"])


def total(workspace, roles, **spec):
    write(workspace, platform(), pipeline(f"roles: {json.dumps(roles)}", f"spec: {json.dumps(spec)}"))
    return Project(workspace.root).explain("flow", "total.cpu")[0].answers[0].value


def asking(cpu, **more):
    return {"container": {"resources": {"limits": {"cpu": cpu}}}, **more}


@pytest.mark.parametrize("seed", range(25))
def test_a_total_is_that_of_the_heaviest_steps_that_can_run_together(workspace, seed):
    rng, before, roles, sizes = random.Random(seed), {}, {}, {}
    for name in "abcdefg"[: rng.randint(1, 7)]:
        direct, times, cpu = [each for each in before if rng.random() < 0.3], rng.choice([1, 1, 3]), rng.randint(1, 9)
        before[name], sizes[name] = set(direct).union(*map(before.get, direct)), cpu * times
        roles[name] = asking(cpu, withItems=list(range(times))) | ({"depends": " && ".join(direct)} if direct else {})
    subsets = (each for size in range(8) for each in itertools.combinations(roles, size))
    most = max(sum(map(sizes.get, each)) for each in subsets if not any(before[name] & set(each) for name in each))
    assert total(workspace, roles) == str(most)


def test_parallelism_bounds_a_loop_of_unknown_length(workspace):
    roles = {"a": asking(4, withParam="{{workflow.parameters.list}}")}
    assert total(workspace, roles, parallelism=3) == "12"
    run = write(
        workspace, platform("rules: [{field: total.cpu, max: 99}]"), pipeline(f"roles: {json.dumps(roles)}")
    ).run("build")
    assert (run.status, "unknown length" in run.stderr) == (1, True)


@pytest.mark.parametrize(("type", "risks"), [("Workflow", ["no-rerun"]), ("WorkflowTemplate", [])])
def test_diff_says_that_only_a_workflow_will_not_run_again(workspace, type, risks):
    write(workspace, platform(), pipeline("roles: {a: {}}", type=type)).run("build")
    shown = write(workspace, platform(), pipeline("roles: {a: {container: {args: [x]}}}", type=type)).run("diff").stdout
    assert "args" in shown
    assert [code for code in ("no-rerun", "restart", "immutable") if code in shown] == risks


def test_import_makes_roles_of_the_steps(workspace, tmp_path_factory):
    roles = {"a": {"container": {"image": "a:1"}}, "b": {"depends": "a", "container": {"image": "b:1"}}}
    text = write(workspace, BARE, pipeline(f"roles: {json.dumps(roles)}")).run("render").stdout
    fresh = type(workspace)(tmp_path_factory.mktemp("imported"))
    fresh.write("in.yaml", text)
    assert fresh.run("import", "in.yaml").status == 0
    documents = [each for path in (fresh.root / "profiles").rglob("*.yaml") for each in load_yaml(path.read_text())]
    (found,) = (each for each in documents if each["kind"] == "Task")
    assert (found["type"], found["roles"]) == ("WorkflowTemplate", roles)
    fresh.write("profiles/cluster.yaml", BARE)
    assert fresh.run("render").manifests == load_yaml(text)


def test_fit_judges_each_step_and_the_job_that_one_launches(request):
    (fit,) = Project(request.config.rootpath).fit(["nightly-vlm"])
    assert {each.name: [role.name for role in each.roles] for each in fit.workloads} == {
        "CronWorkflow/nightly-vlm": ["prepare", "evaluate"],
        "PyTorchJob/nightly-vlm-train": ["master", "worker"],
    }


def test_argo_accepts_the_example_s_workflows(request, tmp_path):
    manifests = Project(request.config.rootpath).compile(cluster="prod").manifests
    workflows = [each for each in manifests if "Workflow" in each["kind"]]
    assert len(workflows) == 3
    assert argo_refusal("".join(f"---\n{json.dumps(each)}\n" for each in workflows), tmp_path) == ""


def test_a_role_joins_a_workflow_from_a_file_whatever_lies_below(workspace):
    files = written(
        {"name": "main", "dag": {"tasks": [{"name": "a", "template": "a"}]}},
        {"name": "a", "container": {"image": "a:1"}},
        entrypoint="main",
    )
    found = templates(workspace, platform(POLICY[0]), FROM + "roles: {b: {depends: a}}\n", files)
    assert found["main"]["dag"]["tasks"][1] == {"name": "b", "template": "b", "depends": "a"}
    assert found["b"]["tolerations"] == [TOLERATION]
