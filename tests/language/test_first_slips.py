"""What people write on their first day, and must be told of."""

import pytest

from support.layering import profile, task, write

SERVICE = (
    "objects: [{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {selector: {%s: job}, ports: [{port: 80}]}}]"
)


def codes(run):
    assert run.status == 0, run.stderr
    return [code for code, _ in run.faults]


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("spec: {replicas: 2}", ["missing-field"]),
        ("container: {args: [a]}", ["missing-field"]),
        ("container: {image: 'a:1'}", []),
    ],
)
def test_a_forgotten_type(workspace, body, wanted):
    write(workspace, profile("served", body, SERVICE % "app"), task("uses: [served]", type=None))
    assert codes(workspace.run("build")) == wanted


@pytest.mark.parametrize(("key", "wanted"), [("app", ["selects-nothing"]), ("app.kubernetes.io/name", [])])
def test_a_service_that_selects_a_typed_workload_by_app(workspace, key, wanted):
    run = write(workspace, task(SERVICE % key, type="Deployment")).run("build")
    assert codes(run) == wanted
    assert ("did you mean `app.kubernetes.io/name`?" in run.stderr) == bool(wanted)


def test_a_run_of_a_schedule_starts_nothing(workspace):
    run = write(workspace, task("spec: {schedule: '@daily'}", type="CronJob")).run("render", "job", "--run", "now")
    assert codes(run) == ["misplaced"]


def test_crds_may_name_a_folder(workspace):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [version],
    }
    head = (
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n"
    )
    workspace.write("profiles/_crds/widgets.yaml", f"{head}spec: {spec}\n")
    widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {sise: 1}}"
    workspace.layers(f"@Cluster c\ncrds: [_crds]\n---\n@Task t\nobjects: [{widget}] # here\n")
    assert workspace.run("build").faults == [("unknown-field", workspace.place("here"))]


def test_a_setting_does_not_lose_what_follows_a_hash(workspace):
    write(workspace, task("vars: {note: a}", 'container: {args: ["${{ vars.note }}"]}'))
    assert workspace.run("render", "--set", "vars.note=fix #12").faults == [("invalid-value", "--set:1")]
    assert '- "fix #12"' in workspace.run("render", "--set", 'vars.note="fix #12"').stdout


def test_annotations_reach_each_of_several_workloads(workspace):
    pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c, image: 'a:1'}]}}\n---\n"
    files = {"profiles/_m.yaml": pod % "a" + pod % "b" + "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}"}
    write(workspace, task("from: _m.yaml", type=None, name="t, annotations: {a: b}"), files)
    found = [each["metadata"].get("annotations") for each in workspace.run("render").manifests]
    assert found == [None, {"a": "b"}, {"a": "b"}]


def test_one_port_in_two_protocols_of_a_kubeflow_job(workspace):
    ports = "container: {ports: [{name: a, containerPort: 7946}, {name: b, containerPort: 7946, protocol: UDP}]}"
    run = write(workspace, task("roles: {worker: {replicas: 1}}", ports, type="TFJob")).run("build")
    assert codes(run) == ["duplicate-item"]
