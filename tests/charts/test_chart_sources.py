"""Which chart a task has, what Helm is given, and what it may reach."""

import io
import json
import subprocess
import tarfile

import pytest

from kubeply.language.charts import helm as runner
from support.charts import DEPLOYMENT, TASK, config_map, fake_helm, with_values, write_chart
from support.workspace import load_yaml

PRINTS = "echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}'\n"


@pytest.mark.parametrize(
    ("chart", "code"),
    [
        ("{values: {a: 1}}", "missing-field"),
        ("{name: a, version: 1.0.0}", "missing-field"),
        ("{repo: 'https://example.com', name: a}", "missing-field"),
        ("{repo: 'https://example.com', name: a, version: ^1.0.0}", "invalid-value"),
        ("{repo: 'https://example.com', name: a, version: 1.0}", "invalid-value"),
        ("{repo: --post-renderer=x, name: a, version: 1.0.0}", "invalid-value"),
        ("{repo: 'https://example.com', name: ../a, version: 1.0.0}", "invalid-value"),
        ("{repo: 'https://example.com', name: a, version: 1.0.0}", "chart"),
        ("{path: ../chart, name: a}", "misplaced"),
        ("{path: ../chart, version: 1.0.0}", "misplaced"),
        ("{path: ../chart, releaseName: --debug}", "invalid-value"),
        ("{path: ../chart, apiVersions: ['a,b']}", "invalid-value"),
        ("{path: ../chart, valuesFiles: [a]}", "unknown-field"),
        ("{path: ../chart, values: [a]}", "wrong-type"),
        ("{path: ../chart, values: {a: .inf}}", "wrong-type"),
        ("{path: ../chart, values: {a: '${{ vars.no }}'}}", "expression"),
        ("{path: ../chart, valueFiles: [none.yaml]}", "unknown-reference"),
        ("{path: ../chart/templates}", "unknown-reference"),
        ("{path: ../chart/values.yaml}", "chart"),
        ("{path: ../..}", "file-access"),
        ("../chart", "wrong-type"),
    ],
)
def test_faults_in_the_key(workspace, monkeypatch, chart, code):
    fake_helm(workspace, monkeypatch, PRINTS)
    run = write_chart(workspace).layers(f"@Task shop\nchart: {chart} # here\n").run("render")
    assert run.faults == [(code, workspace.place("here"))]


def test_only_a_chart_needs_helm(workspace, monkeypatch):
    monkeypatch.setenv("PATH", str(workspace.root))
    plain = "@Cluster c\nchart: {values: {a: 1}}\n---\n@Task t\ntype: Pod\ncontainer: {image: 'a:1'}\n"
    assert workspace.layers(plain).run("build", "--strict").status == 0
    run = write_chart(workspace).layers(f"{plain}---\n{TASK}").run("build")
    assert run.faults == [("chart", workspace.place("task"))] and "install Helm" in run.stderr


def test_helm_gets_a_bare_environment_and_no_value_as_an_argument(workspace, monkeypatch):
    monkeypatch.setenv("HELM_NAMESPACE", "leaked")
    log = workspace.root / "log"
    fake_helm(workspace, monkeypatch, f'(env; echo "$@"; ls -A "$HOME") >> {log}\n{PRINTS}')
    assert write_chart(workspace).layers(with_values("image: {tag: sesame}")).run("render").status == 0
    assert "leaked" not in log.read_text() and "sesame" not in log.read_text()
    assert "--namespace=default --kube-version=1.34" in log.read_text()


def test_clusters_that_give_the_same_input_share_a_rendering(workspace, monkeypatch):
    log = workspace.root / "log"
    fake_helm(workspace, monkeypatch, f"echo >> {log}\n{PRINTS}")
    clusters = "".join(f"@Cluster c{n}\nvars: {{n: {n // 4}}}\n---\n" for n in range(5))
    run = write_chart(workspace).layers(clusters + with_values("replicas: ${{ vars.n }}")).run("build", "--strict")
    assert (run.stdout, len(log.read_text())) == ("golden/: 5 written\n", 2 * 2)


@pytest.mark.parametrize(
    ("script", "said"), [("sleep 60", "within 0.3 seconds"), ("yes", "1 MiB"), ("yes >&2", "1 MiB")]
)
def test_a_helm_that_does_not_end_is_stopped(workspace, monkeypatch, script, said):
    fake_helm(workspace, monkeypatch, script)
    runner.find_helm()
    monkeypatch.setattr(runner, "SECONDS", 0.3 if "sleep" in script else 30)
    monkeypatch.setattr(runner, "MOST_BYTES", 1 << 20)
    run = write_chart(workspace).layers(TASK).run("render")
    assert run.faults == [("chart", workspace.place("task"))] and said in run.stderr


def test_an_archive_that_unpacks_to_too_much_is_refused(workspace, monkeypatch):
    fake_helm(workspace, monkeypatch, PRINTS)
    with tarfile.open(workspace.root / "big.tgz", "w:gz") as archive:
        for number in range(20_001):
            archive.addfile(tarfile.TarInfo(f"big/{number}"), io.BytesIO())
    assert "20,000 files" in workspace.layers("@Task t\nchart: {path: ../big.tgz}\n").run("render").stderr


def test_an_archive_gives_what_its_folder_gives(workspace, helm):
    wanted = write_chart(workspace).layers(with_values("image: {tag: 1.10}")).run("render").stdout
    subprocess.run([helm, "package", "chart"], cwd=workspace.root, capture_output=True, check=True)
    assert workspace.run("render", "--set", "chart.path=api-1.0.0.tgz").stdout == wanted != ""


def test_a_chart_may_lie_among_the_layers(workspace, helm):
    write_chart(workspace, "profiles/chart").layers("@Task t\nchart: {path: chart}\n")
    assert workspace.run("build", "--strict").status == 0


def test_its_objects_stand_with_those_of_from(workspace, helm):
    workspace.write("profiles/_more.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: more}}")
    cluster = "@Cluster c\nimages: {acme/api: {name: mirror.example.com/api}}\n---\n"
    layers = f"{cluster}{TASK}from: _more.yaml\ncontainer: {{args: [-v]}}\nspec: {{replicas: 4}}\n"
    more, api = write_chart(workspace).layers(layers).run("render", "--strict").manifests
    assert (more["metadata"]["name"], api["metadata"]["name"], api["spec"]["replicas"]) == ("more", "shop-api", 4)
    assert api["spec"]["template"]["spec"]["containers"] == [
        {"name": "api", "image": "mirror.example.com/api:2.0", "args": ["-v"], "resources": {}}
    ]


def test_type_picks_one_of_its_workloads(workspace, helm):
    agent = DEPLOYMENT.replace("Deployment", "DaemonSet").replace("  replicas: {{ .Values.replicas }}\n", "")
    write_chart(workspace, api=DEPLOYMENT, agent=agent).layers(f"{TASK}type: DaemonSet\npod: {{hostPID: true}}\n")
    pods = {each["kind"]: each["spec"]["template"]["spec"] for each in workspace.run("render").manifests}
    assert {kind: "hostPID" in pod for kind, pod in pods.items()} == {"DaemonSet": True, "Deployment": False}


@pytest.mark.parametrize("removal", ["null", "{path: null}"])
def test_an_override_takes_the_chart_away(workspace, removal):
    layers = (
        f"{TASK}type: Pod\ncontainer: {{image: 'a:1'}}\noverrides: [{{when: {{cluster: test}}, chart: {removal}}}]\n"
    )
    assert [each["kind"] for each in workspace.layers(layers).run("render", "--strict").manifests] == ["Pod"]


CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %ss.example.com, creationTimestamp: null}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: %s, plural: %ss}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties: {a: {type: string, default: "1"}, b: {type: integer, default: 1}, c: %s}
"""


@pytest.mark.parametrize("part", ["{type: string, default: '1'}", "&x {type: string}", "{type: string, type: string}"])
def test_crds_come_out_as_they_would_from_a_file(workspace, helm, part):
    text = "---\n".join(CRD % (name, name.title(), name, part) for name in ("pool", "lake"))
    workspace.write("chart/crds/all.yaml", text)
    write_chart(workspace, none="").layers(f"{TASK}---\n@Task file\nfrom: ../chart/crds/all.yaml\nmanual: true\n")
    assert len(ours := load_yaml(workspace.run("render", "shop").stdout)) == 2
    assert ours == workspace.run("render", "file").manifests


def test_a_fault_in_a_crd_names_its_file(workspace, helm):
    workspace.write("chart/crds/all.yaml", CRD % ("pool", "Pool", "pool", "{type: text}"))
    run = write_chart(workspace, none="").layers(TASK).run("render")
    assert run.faults == [("invalid-value", workspace.place("task"))] and "api/crds/all.yaml" in run.stderr


def test_links_work_inside_the_project_and_nowhere_else(workspace, helm, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "secret"
    outside.write_text("sesame")
    write_chart(workspace, c=config_map(text='.Files.Get "files/note"')).layers(TASK)
    workspace.write("notes/note", "inside")
    (workspace.root / "chart/files").symlink_to("../notes")
    assert workspace.run("render").manifests[0]["data"] == {"text": "inside"}
    (workspace.root / "notes/other").symlink_to(outside)
    assert workspace.run("render").faults == [("file-access", "chart/files/other:1")]
    workspace.write("chart/.helmignore", "files/oth*\n")
    assert workspace.run("render").status == 0
    (workspace.root / "notes/round").symlink_to("../chart")
    assert "leads back to itself" in workspace.run("render").stderr


@pytest.mark.parametrize("folder", ["chart", "chart/charts/db"])
@pytest.mark.parametrize("keyword", ["$ref", "$schema"])
def test_a_schema_is_not_followed_out_of_the_chart(workspace, helm, folder, keyword):
    refusing = workspace.write("refusing.json", "false")
    write_chart(write_chart(workspace), "chart/charts/db", "db", none="")
    workspace.write(f"{folder}/values.schema.json", json.dumps({keyword: refusing.as_uri()}))
    assert workspace.layers(TASK).run("render", "--strict").status == 0
