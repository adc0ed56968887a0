"""`--run`, `--matrix`, `--layer` and `--from`, and the same from Python."""

import enum
import json
import random
import shutil
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

import kubeply
from support.layering import cases
from support.workspace import load_yaml

RUN, TASK, MATRIX = "kubeply.dev/run", "kubeply.dev/task", "kubeply.dev/matrix"
PROJECT = """
    @Cluster test
    @versions
    overlays: [top]
    pod: {priorityClassName: batch}
    rules:
      - {field: pod.priorityClassName, locked: true}
      - {field: container.resources.limits.cpu, max: 8}
    ---
    @Profile top
    container: {workingDir: /overlay}
    ---
    @Task fit
    type: Job
    manual: true
    params: {rate: {type: number, default: 0.1, max: 1}}
    vars: {model: small}
    container: {image: "a:1", args: ["${{ vars.model }}", "${{ vars.rate }}"], volumeMounts: [{name: c, mountPath: /c}]}
    pod: {volumes: [{name: c, configMap: {name: c}}]}
    configMaps: {c: {data: {t.yaml: {learning_rate: 1, beta1: 2, top_k: 3, optim: {decay: 4}}}}}
    objects:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: shared}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${{ workload.name }}-own"}}
"""
JOB = """
    apiVersion: batch/v1
    kind: Job
    metadata: {name: made}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: c, image: "a:1", args: ["${{ left.alone }}"]}]
"""


@pytest.fixture
def project(workspace):
    return workspace.layers(PROJECT)


def of_kind(manifests, kind="Job"):
    return [each for each in manifests if each["kind"] == kind]


def names(manifests, kind="Job"):
    return [each["metadata"]["name"] for each in of_kind(manifests, kind)]


def main(job):
    return job["spec"]["template"]["spec"]["containers"][0]


def raised(call, *arguments, **options):
    with pytest.raises(kubeply.KubeplyError) as error:
        call(*arguments, **options)
    (diagnostic,) = error.value.diagnostics
    return diagnostic


def test_a_run_labels_what_it_renames_and_nothing_else(project):
    manifests = project.run("render", "fit", "--run", "007", "--strict").manifests
    labelled = {each["metadata"]["name"]: each["metadata"].get("labels") for each in manifests}
    (config,) = names(manifests, "ConfigMap")
    labels = {RUN: "007", TASK: "fit"}
    assert labelled == {"fit-007": labels, "fit-007-own": labels, config: labels, "shared": None}
    assert of_kind(manifests)[0]["spec"]["template"]["metadata"]["labels"] == labels


def test_a_run_is_added_to_the_name_that_set_gives(project):
    assert names(project.run("render", "fit", "--run", "a", "--set", "workloadName=other").manifests) == ["other-a"]


@pytest.mark.parametrize("key", ["patches", "objects"])
def test_a_patch_by_name_is_not_lost_to_a_run(project, key):
    patch = "  - {apiVersion: %s, kind: %s, metadata: {name: %s, annotations: {a: b}}} # PATCH\n"
    project.write("mine.yaml", f"{key}:\n" + patch % ("batch/v1", "Job", "fit"))
    (job,) = of_kind(project.run("render", "fit", "--run=a", "--layer=mine.yaml", "--strict").manifests)
    assert (job["metadata"]["name"], job["metadata"]["annotations"]) == ("fit-a", {"a": "b"})
    project.write("mine.yaml", f"{key}:\n" + patch % ("v1", "ServiceAccount", "fit-own"))
    assert project.run("render", "fit", "--layer=mine.yaml", "--strict").status == 0
    assert ("unknown-reference", project.place("PATCH")) in project.run("render", "--run=a", "--layer=mine.yaml").faults


@pytest.mark.parametrize("run", ["", "A", "a b", "a-", "a.b", "${{ 1 }}", "a" * 64])
def test_an_id_must_fit_a_name(project, run):
    assert project.run("render", "fit", "--run", run).faults == [("invalid-value", "--run:1")]


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    root = tmp_path_factory.mktemp("platform")
    shutil.copytree(Path(__file__).parents[2] / "profiles", root / "profiles")
    return kubeply.Project(root, jobs=1)


def test_every_type_of_the_example_can_be_a_run(platform):
    entries = {each.type: each for each in platform.entries() if each.type and not each.is_manual}
    for entry in entries.values():
        before = platform.render([entry.task], cluster=entry.cluster)
        after = platform.render([entry.task], cluster=entry.cluster, run="r1")
        old = {(each["kind"], each["metadata"]["name"]) for each in before.manifests}
        assert any(each["metadata"]["name"].endswith("-r1") for each in after.manifests), entry
        for each in after.manifests:
            is_new = (each["kind"], each["metadata"]["name"]) not in old
            assert (RUN in each["metadata"].get("labels", {})) == is_new, (entry, each["kind"])
    assert len(entries) > 12


@pytest.mark.parametrize("kind", ["Job", "CronJob", "RayJob", "PyTorchJob", "StatefulSet", "RayService", "JobSet"])
def test_a_name_that_grows_too_long_is_refused_at_the_run(platform, kind):
    entry = next(each for each in platform.entries() if each.type == kind and not each.is_manual)
    with pytest.raises(kubeply.KubeplyError) as error:
        platform.render([entry.task], cluster=entry.cluster, run="a" * 60)
    assert "--run" in {each.file for each in error.value.diagnostics if each.severity == "error"}


def test_a_sweep_is_numbered_in_order_and_shares_what_is_equal(project):
    arguments = "--matrix", "model=[b, a, 1.10]", "--matrix", "rate=[1e-5, 0.5, 0.25, 1]"
    manifests = project.run("render", "fit", "--strict", *arguments).manifests
    jobs = of_kind(manifests)
    assert names(jobs) == [f"fit-{number}" for number in range(12)]
    assert [main(job)["args"] for job in jobs[3:5]] == [["b", "1"], ["a", "1e-5"]]
    assert jobs[8]["metadata"] == {"name": "fit-8", "annotations": {MATRIX: '{"model": 1.10, "rate": 1e-5}'}}
    assert names(manifests, "ServiceAccount").count("shared") == 1


def test_only_names_that_clash_are_numbered(project):
    named = "render", "fit", "--run", "a", "--set", "workloadName=${{ vars.model }}", "--matrix", "model=[x, y]"
    manifests = project.run(*named).manifests
    assert names(manifests) == ["x-a", "y-a"]
    assert not any("annotations" in each["metadata"] for each in manifests)
    assert names(project.run(*named, "--matrix", "rate=[0, 1]").manifests) == ["x-a-0", "x-a-1", "y-a-0", "y-a-1"]


def test_a_shared_object_that_differs_is_refused(project):
    setting = 'objects=[{apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {a: "${{ vars.model }}"}}]'
    run = project.run("render", "fit", "--matrix", "model=[x, y, z]", "--set", setting)
    assert (run.faults, run.stdout) == ([("duplicate-name", "--set:1")], "")


REFUSED = {
    "a limit": (["--matrix", "model=[a]", "--matrix", "rate=[1, 2]"], "param", "--matrix:2"),
    "a slip": (["--matrix", "mdoel=[a, b]"], "unused-var", "--matrix:1"),
    "no list": (["--matrix", "model=a,b"], "invalid-value", "--matrix:1"),
    "an empty list": (["--matrix", "model=[]"], "invalid-value", "--matrix:1"),
    "no YAML": (["--matrix", "model=[a"], "yaml-syntax", "--matrix:1"),
    "a var twice": (["--matrix", "model=[a]", "--matrix", "model=[b]"], "duplicate-key", "--matrix:2"),
    "a var that --set beats": (["--matrix", "model=[a, b]", "--set", "vars.model=c"], "misplaced", "--set:1"),
    "too many": ([f"--matrix={name}={list(range(30))}" for name in "abc"], "limit", "--matrix:3"),
    "a lock": (["--layer", "locked.yaml"], "locked", "locked.yaml:2"),
    "a constraint": (["--layer", "large.yaml"], "constraint", "large.yaml:1"),
    "a document": (["--layer", "job.yaml"], "misplaced", "job.yaml:2"),
    "an empty layer": (["--layer", "empty.yaml"], "invalid-value", "empty.yaml:1"),
    "a missing layer": (["--layer", "none.yaml"], "file-access", "none.yaml:1"),
    "a folder": (["--layer", "profiles"], "file-access", "profiles:1"),
}


@pytest.mark.parametrize("command", ["render", "explain", "fit"])
@pytest.mark.parametrize(("arguments", "code", "place"), cases(REFUSED))
def test_a_fault_is_shown_at_its_own_place(project, command, arguments, code, place):
    project.write("locked.yaml", "pod:\n  priorityClassName: urgent\n")
    project.write("large.yaml", "container: {resources: {limits: {cpu: 9}}}\n")
    project.write("empty.yaml", "# nothing\n")
    project.write("job.yaml", JOB)
    run = project.run(command, "fit", *arguments)
    assert (run.status, run.faults) == (1, [(code, place)]), run.stderr


def test_layers_lie_between_the_overlays_and_set(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "one.yaml"
    outside.write_text("container: {workingDir: /one}\n")
    project.write("mine/two.json", '{"container": {"workingDir": "/two"}}')
    arguments = "--set", "container.workingDir=/set", "--layer", outside, "--layer", "mine/two.json"
    said = project.run("explain", "fit", "container.workingDir", *arguments).stdout
    assert [line.split()[-1] for line in said.split("\n")[2:6]] == ["/overlay", "/one", "/two", "/set"]
    assert f"{outside}:1" in said


def test_a_layer_finds_files_beside_itself(project):
    project.write("mine/extra.txt", "text")
    project.write("mine/l.yaml", "configMaps: {c: {files: [extra.txt]}}\n")
    (config,) = of_kind(project.run("render", "fit", "--layer", "mine/l.yaml").manifests, "ConfigMap")
    assert config["data"]["extra.txt"] == "text"


def test_other_manifests_get_the_clusters_layers(project):
    text = project.write("job.yaml", JOB).read_text()
    (job,) = project.run("render", "--from", "-", "--run", "a", "--strict", input=text).manifests
    assert job["metadata"] == {"name": "made-a", "labels": {RUN: "a", TASK: "made"}}
    assert (main(job)["workingDir"], main(job)["args"]) == ("/overlay", ["${{ left.alone }}"])
    assert "= batch" in project.run("explain", "--from", "job.yaml", "pod.priorityClassName").stdout
    assert json.loads(project.run("fit", "--from", "job.yaml", "--format", "json").stdout)[0]["task"] == "made"
    project.write("job.yaml", JOB + "          priorityClassName: urgent # MINE\n")
    assert project.run("render", "--from", "job.yaml").faults == [("locked", project.place("MINE"))]


def test_a_generated_name_stays_generated(project):
    project.write("job.yaml", JOB.replace("name: made", "generateName: made-"))
    setting = "container.workingDir=/${{ vars.n }}"
    jobs = project.run("render", "--from=job.yaml", "--run=a", "--matrix=n=[1, 1]", "--set", setting).manifests
    wanted = {"generateName": "made-a-", "labels": {RUN: "a", TASK: "made"}, "annotations": {MATRIX: '{"n": 1}'}}
    assert [job["metadata"] for job in jobs] == [wanted, wanted]


def test_several_workloads_get_the_layers_but_are_no_run(project):
    project.write("out/a.yaml", JOB)
    project.write("out/b.yaml", JOB.replace("made", "other"))
    assert [main(job)["workingDir"] for job in project.run("render", "--from", "out").manifests] == ["/overlay"] * 2
    assert project.run("render", "--from", "out", "--run", "a").faults == [("missing-field", "--run:1")]


def test_manifests_stand_in_place_of_a_task(project):
    project.write("job.yaml", JOB)
    assert project.run("render", "fit", "--from", "job.yaml").faults == [("misplaced", "kubeply:1")]


def test_a_tool_that_printed_nothing_is_an_error(project):
    assert project.run("render", "--from", "-", input="").faults == [("invalid-value", "kubeply:1")]


def test_a_launch_leaves_the_project_as_it_was(project):
    api = kubeply.Project(project.root)
    before = api.compile().yaml
    api.render(["fit"], run="a", matrix={"rate": [0, 1]}, layers=[{"container": {"image": "b:2"}}])
    assert api.compile().yaml == before


def test_processes_do_not_show_in_a_sweep(project):
    arguments = "render", "fit", "--run=a", f"--matrix=model={list(range(150))}"
    assert project.spawn(*arguments, "-j2").stdout == project.run(*arguments, "-j1").stdout != ""


def test_any_text_from_python_is_data(project):
    rng, api = random.Random(0), kubeply.Project(project.root)
    parts = [
        "${{",
        "}}",
        "$",
        "$${{",
        " vars.rate ",
        "#",
        ": ",
        "\n",
        "'",
        '"',
        "1.10",
        "no",
        "[",
        "*",
        "é",
        "\\",
        "{{",
    ]
    texts = ["".join(rng.choices(parts, k=rng.randint(1, 5))) for _ in range(60)]
    jobs = of_kind(api.render(["fit"], matrix={"model": texts}).manifests)
    assert [main(job)["args"][0] for job in jobs] == texts
    assert [json.loads(job["metadata"]["annotations"][MATRIX])["model"] for job in jobs] == texts
    assert main(of_kind(api.render(["fit"], vars={"model": texts[0]}).manifests)[0])["args"][0] == texts[0]


class Size(enum.Enum):
    LARGE = "large"


class Optimizer(BaseModel):
    weight_decay: float = Field(0.5, alias="weightDecay")
    unset: int | None = None


def test_python_values_keep_their_types(project):
    given = {"a": 1e-8, "b": False, "c": None, "d": ("1", 2), "e": Path("/x"), "f": Size.LARGE, "g": Optimizer()}
    given |= {"h": {0: "no"}, "i": float("inf"), "j": {"$patch": "delete"}}
    layer = {"configMaps": {"c": {"data": {"t.yaml": {"given": "${{ vars.given }}"}}}}}
    manifests = kubeply.Project(project.root).render(["fit"], vars={"given": given}, layers=[layer]).manifests
    wanted = given | {"d": ["1", 2], "e": "/x", "f": "large", "g": {"weightDecay": 0.5}}
    assert load_yaml(of_kind(manifests, "ConfigMap")[0]["data"]["t.yaml"])[0]["given"] == wanted


def test_a_matrix_takes_any_ordered_values(project):
    matrix = {"model": (name for name in "ab"), "rate": {0: "a"}.keys()}
    jobs = of_kind(kubeply.Project(project.root).render(["fit"], matrix=matrix, run=7).manifests)
    assert [(job["metadata"]["name"], main(job)["args"]) for job in jobs] == [
        ("fit-7-0", ["a", "0"]),
        ("fit-7-1", ["b", "0"]),
    ]


RING = []
RING.append(RING)
FROM_PYTHON = {
    "a limit": ({"vars": {"rate": 2}}, "param", 'vars["rate"]'),
    "a slip": ({"vars": {"mdoel": "a"}}, "unused-var", 'vars["mdoel"]'),
    "an item": ({"matrix": {"rate": [1, 2]}}, "param", 'matrix["rate"][1]'),
    "no list": ({"matrix": {"model": "ab"}}, "invalid-value", 'matrix["model"]'),
    "a set": ({"matrix": {"model": {"a", "b"}}}, "wrong-type", 'matrix["model"]'),
    "an object": ({"vars": {"model": [object()]}}, "wrong-type", 'vars["model"][0]'),
    "a ring": ({"vars": {"model": RING}}, "limit", "vars"),
    "in both": ({"vars": {"rate": 1}, "matrix": {"rate": [0]}}, "misplaced", 'vars["rate"]'),
    "a field": ({"layers": [{}, {"pod": {"hostNetwerk": True}}]}, "unknown-field", 'layers[1]["pod"]["hostNetwerk"]'),
}


@pytest.mark.parametrize(("launch", "code", "key"), cases(FROM_PYTHON))
def test_a_fault_names_the_argument_and_its_key(project, launch, code, key):
    diagnostic = raised(kubeply.Project(project.root).render, ["fit"], **launch)
    assert (diagnostic.code, diagnostic.file) == (code, key)


@pytest.mark.parametrize("method", ["compile", "render", "build", "check", "fit", "entries", "diff", "verify"])
def test_an_empty_choice_is_not_all(project, method):
    assert "`tasks` is empty" in raised(getattr(kubeply.Project(project.root), method), []).message
    assert not (project.root / "golden").exists()


def test_no_manifests_and_unknown_keywords_are_errors(project):
    api = kubeply.Project(project.root)
    assert "no manifests" in raised(api.render, manifests=[]).message
    with pytest.raises(TypeError, match="'var'"):
        api.render(var={"rate": 1})


FILE = 'configMaps.c.data["t.yaml"]'
SLIPS = {
    "a letter": (f"{FILE}.learning_rat=2", "`learning_rate`"),
    "a dash": (f"{FILE}.learning-rate=2", "`learning_rate`"),
    "a mapping": (f"{FILE}.optmi.decay=2", "`optim`"),
    "the wrong depth": (f"{FILE}.decay=2", "`optim.decay`"),
    "the file": ('configMaps.c.data["t.yml"].beta1=2', "`t.yaml`"),
    "the next number": (f"{FILE}.beta2=2", None),
    "another letter": (f"{FILE}.top_p=2", None),
    "a new key": (f"{FILE}.seed=2", None),
}


@pytest.mark.parametrize(("setting", "meant"), cases(SLIPS))
def test_a_slip_in_a_config_files_key_is_reported(project, setting, meant):
    run = project.run("render", "fit", "--set", setting)
    assert run.faults == [("config-key", "--set:1")] * bool(meant)
    assert not meant or f"did you mean {meant}?" in run.stderr


HELPS = {
    "container.resources.limits.nvidia.com/gpu=2": """'container.resources.limits["nvidia.com/gpu"]=...'""",
    "metadata.labels.app.kubernetes.io/name=a": """'metadata.labels["app.kubernetes.io/name"]=...'""",
    "pod.nodeSelector.my.pool=a": """'pod.nodeSelector["my.pool"]=...'""",
    "images.ghcr.io/acme/web.tag=2": """'images["ghcr.io/acme/web"].tag=...'""",
    "configMaps.c.data.t.yaml.beta1=2": """'configMaps.c.data["t.yaml"].beta1=...'""",
    "image=a:2": "'container.image=...'",
    "nodeSelector.pool=a": "'pod.nodeSelector.pool=...'",
    "labels.team=a": "'metadata.labels.team=...'",
    "rate=1": "`vars.rate`",
    "contaner.image=a:2": "did you mean `container`?",
}


@pytest.mark.parametrize("setting", HELPS)
def test_the_help_for_a_set_is_what_to_type(project, setting):
    run = project.run("render", "fit", "--set", setting)
    assert run.status == 1
    assert HELPS[setting] in run.stderr
