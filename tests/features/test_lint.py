import json
import random

import pytest

import kubeply

JOB = """\
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: app:1
"""
BAD_JOB = JOB + "          imagePulPolicy: Always # SLIP\n"
RAY_JOB = """\
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: train}
spec:
  entrypoint: python train.py
  shutdownAfterJobFinishes: true
  clusterSelector: {ray.io/cluster: shared}
  managedBy: ray.io/kuberay-operator # NEW
"""
WIDGET_CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}
"""
WIDGET = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {size: big} # BIG\n"


def config_map(name="a", **fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **fields}


def codes(text, **options):
    return [(each.code, each.line) for each in kubeply.lint(text, **options)]


def test_a_good_file_passes_with_no_project(workspace):
    workspace.write("job.yaml", JOB)
    assert workspace.run("lint", "job.yaml") == (0, "checked 1 object in 1 file\n", "")


def test_a_fault_is_at_its_line_and_stdout_stays_empty(workspace):
    workspace.write("deep/er/job.yaml", BAD_JOB)
    workspace.write(".hidden/job.yaml", JOB + "junk: 1\n")
    run = workspace.run("lint", ".", "deep/er/job.yaml")
    assert (run.status, run.stdout, run.faults) == (1, "", [("unknown-field", workspace.place("SLIP"))])


def test_standard_input_names_the_helm_template(workspace):
    run = workspace.spawn("lint", "-", input="---\n# Source: chart/templates/job.yaml\n" + BAD_JOB)
    assert run.faults == [("unknown-field", "<stdin>:13")]
    assert "Helm made this from chart/templates/job.yaml" in run.stderr


def test_a_pipe_can_be_named(workspace):
    assert workspace.spawn("lint", "/dev/stdin", input=JOB).stdout == "checked 1 object in 1 file\n"


@pytest.mark.parametrize("text", ["", "# nothing\n---\n", '{"apiVersion": "v1", "kind": "List", "items": []}'])
def test_nothing_to_lint_is_an_error(workspace, text):
    run = workspace.run("lint", "-", input=text)
    assert (run.status, run.faults) == (1, [("missing-field", "<stdin>:1")])


def test_many_files_give_what_each_would_alone(workspace):
    """They are enough for other processes to parse them."""
    filler = "".join(f"  key-{number}: {'x' * 80}\n" for number in range(200))
    endings = {3: "  key-0: again\n", 7: "  a: [\n", 11: "immutible: true\n", 13: "  port: 80\n"}
    for number in range(24):
        head = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: m{number}}}\ndata:\n"
        workspace.write(f"many/{number:02}.yaml", head + filler + endings.get(number, ""))
    alone = [fault for number in endings for fault in workspace.run("lint", f"many/{number:02}.yaml").faults]
    assert len(alone) == 4
    assert workspace.spawn("lint", "many").faults == alone


def test_a_missing_file_does_not_hide_the_others_faults(workspace):
    workspace.write("job.yaml", BAD_JOB)
    run = workspace.run("lint", "gone.yaml", "job.yaml")
    assert run.faults == [("file-access", "gone.yaml:1"), ("unknown-field", workspace.place("SLIP"))]


def test_json_with_tabs_and_surrogate_pairs():
    items = [config_map(data={"face": "\U0001f600"}), config_map("b", data={"face": "\U0001f600", "size": 1})]
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent="\t")
    (fault,) = kubeply.lint(text)
    assert "\\ud83d\\ude00" in text
    assert (fault.code, fault.source_line[fault.column - 1 :]) == ("wrong-type", '"size": 1')


def test_json_objects_one_after_another():
    assert codes(f"{json.dumps(config_map())}\n{json.dumps(config_map('b', dta={}))}\n") == [("unknown-field", 2)]


def test_json_with_a_key_twice_or_nested_too_deeply():
    assert codes(json.dumps(config_map())[:-1] + ',\n"kind": "Secret"}') == [("duplicate-key", 2)]
    assert codes("[" * 200 + "]" * 200) == [("limit", 1)]
    assert codes("[" * 100_000) == [("limit", 1)]


def test_json_is_read_as_the_standard_library_reads_it():
    from kubeply.core.nodes import Source
    from kubeply.syntax.json import parse_json

    chance = random.Random(3)

    def text():
        return "".join(chance.choices('ab"\\/,:[]{} \t\n#\x7f\x85\u2028\U0001f600', k=chance.randrange(6)))

    def value(depth):
        leaves = [text(), None, True, False, chance.randrange(-99, 99), chance.random(), 1e-7, "no", "1"]
        if depth > 3 or chance.random() < 0.4:
            return chance.choice(leaves)
        children = [value(depth + 1) for _ in range(chance.randrange(4))]
        return chance.choice([children, {text(): child for child in children}])

    for _ in range(300):
        data = {"top": value(0)}
        written = json.dumps(data, indent=chance.choice([None, "\t", 2]), ensure_ascii=chance.random() < 0.5)
        assert [node.plain() for node in parse_json(Source("x", written), [])] == [data]


def test_the_items_of_a_typed_list_take_its_kind():
    listed = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "a"}, "data": {"a": 1}}]}
    assert codes(json.dumps(listed)) == [("wrong-type", 1)]
    assert codes("apiVersion: v1\nkind: List\nitems: {a: b}\n") == [("wrong-type", 3)]


def test_scalars_are_read_as_kubectl_reads_them():
    assert codes(JOB + "          env: [{name: A, value: no}]\n") == [("wrong-type", 11)]


def test_the_same_object_twice_in_one_input(workspace):
    (fault,) = kubeply.lint(f"{JOB}---\n{JOB.replace('app:1', 'app:2')}")
    assert (fault.severity, fault.code, fault.line) == ("error", "duplicate-name", 14)
    assert fault.notes == ("the first is at <text>:3",)
    assert [each.severity for each in kubeply.lint(f"{JOB}---\n{JOB}")] == ["warning"]
    assert codes(f"{JOB}---\n{JOB.replace('name: train', 'name: train, namespace: other')}") == []
    workspace.write("dev/job.yaml", JOB)
    workspace.write("prod/job.yaml", JOB)
    assert workspace.run("lint", ".", "--strict").stdout == "checked 2 objects in 2 files\n"


def test_versions_come_from_flags(workspace):
    workspace.write("ray.yaml", RAY_JOB.replace("  shutdownAfterJobFinishes: true\n", ""))
    assert workspace.run("lint", "ray.yaml").status == 0
    run = workspace.run("lint", "ray.yaml", "--operator", "kuberay=1.2.2")
    assert ("pruned-field", workspace.place("NEW")) in run.faults
    assert workspace.run("lint", "ray.yaml", "--kubernetes", "1.99").faults == [("unknown-version", "--kubernetes:1")]


def test_versions_and_allowed_codes_come_from_a_cluster(workspace):
    text = "@Cluster old\noperators: {kuberay: 1.2.2}\n---\n@Cluster lax\nextends: old\nallow: [pruned-field]\n"
    workspace.write("project/profiles/p.yaml", text)
    workspace.write("ray.yaml", RAY_JOB.replace("  shutdownAfterJobFinishes: true\n", ""))

    def found(*arguments):
        return [code for code, _ in workspace.run("lint", "ray.yaml", "-C", "project", "--cluster", *arguments).faults]

    assert found("old") == ["pruned-field"]
    assert found("lax") == found("old", "--operator", "kuberay=1.4.2") == []
    assert found("olde") == ["unknown-reference"]


def test_crds_make_any_kind_exact(workspace):
    workspace.write("widget.yaml", WIDGET)
    workspace.write("crds/widget.yaml", WIDGET_CRD)
    assert workspace.run("lint", "widget.yaml").status == 0
    assert workspace.run("lint", "widget.yaml", "--crds", "crds").faults == [("wrong-type", workspace.place("BIG"))]
    assert workspace.run("lint", "widget.yaml", "--crds", "widget.yaml").faults == [("invalid-value", "widget.yaml:1")]
    assert codes(f"{WIDGET}---\n{WIDGET_CRD}") == [("wrong-type", 4)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--allow", "ray-tl"], "did you mean `ray-ttl`?"),
        (["--allow", "yaml-syntax"], "cannot be allowed"),
        (["--operator", "kuberay"], "NAME=VERSION"),
        (["--operator", "kube-ray=1.4.2"], "did you mean `kuberay`?"),
        (["--kubernetes", "latest"], "is not a version"),
    ],
)
def test_wrong_usage(workspace, arguments, words):
    run = workspace.run("lint", "-", *arguments, input=JOB)
    assert (run.status, run.stdout) == (2, "")
    assert words in run.stderr


def test_allow_strict_and_formats(workspace):
    assert workspace.run("lint", "-", "--allow", "unknown-field", "--strict", input=BAD_JOB).status == 0
    twice = f"{JOB}---\n{JOB}"
    assert [workspace.run("lint", "-", *flags, input=twice).status for flags in ([], ["--strict"])] == [0, 1]
    (record,) = json.loads(workspace.run("lint", "-", "--diagnostics", "json", input=BAD_JOB).stderr)
    assert (record["code"], record["line"]) == ("unknown-field", 11)
    workspace.write("job.yaml", BAD_JOB)
    assert workspace.run("lint", ".", "--diagnostics", "github").stderr.startswith("::error file=job.yaml,line=11,")


def test_what_is_no_manifest_in_a_folder_gets_one_warning_for_each_sort(workspace):
    workspace.layers("@Task a\ntype: Job\n")
    workspace.write("profiles/default.yaml", "apiVersion: v1\nkind: PodTemplate\nmetadata: {name: default}\nx: 1\n")
    workspace.write("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n")
    workspace.write("chart/values.yaml", "image: app\n")
    workspace.write("chart/templates/job.yaml", "{{- if .Values.on }}\n" + JOB + "{{- end }}\n")
    workspace.write("kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n")
    workspace.write("job.yaml", JOB)
    run = workspace.run("lint", ".")
    assert [code for code, _ in run.faults] == ["not-a-manifest"] * 3
    assert run.stdout == "checked 1 object in 1 file\n"
    assert "this file and 2 more hold kubeply's own layers" in run.stderr
    assert workspace.run("lint", ".", "--strict", "--allow", "not-a-manifest").status == 0
    assert workspace.run("lint", "profiles").status == 1


def test_a_broken_manifest_in_a_folder_is_not_passed_over(workspace):
    workspace.write("a.yaml", JOB.replace("kind: Job\n", ""))
    workspace.write("b.yaml", JOB + "  ]\n")
    assert [code for code, _ in workspace.run("lint", ".").faults] == ["missing-field", "yaml-syntax"]


def test_layers_that_are_named_get_one_error(workspace):
    workspace.layers("@Task a\ntype: Job\n---\n@Task b\ntype: Job\n")
    run = workspace.run("lint", "profiles/p.yaml")
    assert (run.status, run.faults) == (1, [("not-a-manifest", "profiles/p.yaml:1")])
