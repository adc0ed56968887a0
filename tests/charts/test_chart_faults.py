"""What Helm lets pass in silence, and where a fault in its output is shown."""

import json

import pytest

from support.charts import DEPLOYMENT, TASK, config_map, with_values, write_chart

pytestmark = pytest.mark.usefixtures("helm")

ENTRIES = """\
{{ range .Values.servers }}{{ if .enabled }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .host }}}}
{{ end }}{{ end }}
"""
HASHED = DEPLOYMENT.replace(
    "      labels:", "      annotations: {sum: {{ toJson .Values | sha256sum | quote }}}\n      labels:"
)


@pytest.mark.parametrize(
    ("given", "guess"),
    [
        ("replica: 2 # here", "replicas"),
        ("ReplicaS: 2 # here", "replicas"),
        ("colour: red # here", ""),
        ("image:\n  tga: x # here", "tag"),
        ("image:\n  pullPolicy: Always # here", ""),
        ("metrics:\n  prot: 1 # here", "port"),
        ("port: 1 # here", ""),
        ("imgae: # here\n  tag: x", "image"),
        ("podLabels: {team: a}\nresources: {limits: {cpu: 1}}\nextra: [] # here", ""),
    ],
)
def test_a_key_that_nothing_reads(workspace, given, guess):
    run = write_chart(workspace).layers(with_values(given)).run("render")
    assert run.faults == [("unused-value", workspace.place("here"))]
    assert not guess or f"did you mean `{guess}`" in run.stderr


@pytest.mark.parametrize(
    "given",
    [
        "metrics: {port: 1, labels: {team: a}}",
        "podLabels: {replicas: a, podLabel: b}",
        "global: {}",
        "shared: &shared {team: a}\npodLabels: *shared",
    ],
)
def test_a_key_that_is_read_or_would_be(workspace, given):
    assert write_chart(workspace).layers(with_values(given)).run("render", "--strict").status == 0


def test_entries_with_any_name_and_keys_inside_lists(workspace):
    write_chart(workspace, defaults="servers: {}", entries=ENTRIES)
    given = "servers:\n  first: {enabled: true, host: a}\n  second: {enabled: false, host: b}"
    assert workspace.layers(with_values(given)).run("render").faults == []
    given = "servers:\n  - {enabled: true, host: a}\n  - enabled: true\n    host: b\n    wieght: 2 # here"
    write_chart(workspace, defaults="servers: []", entries=ENTRIES)
    assert workspace.layers(with_values(given)).run("render").faults == [("unused-value", workspace.place("here"))]


def test_a_value_that_another_value_reads(workspace):
    write_chart(workspace, defaults="text: ''", c=config_map(text="tpl .Values.text ."))
    run = workspace.layers(with_values("{text: '{{ if false }}{{ .Values.mine }}{{ end }}', mine: a}")).run("render")
    assert run.faults == []


def test_a_hash_of_all_values_reads_none(workspace):
    run = write_chart(workspace, api=HASHED).layers(with_values("replicsa: 2 # here")).run("render")
    assert run.faults == [("unused-value", workspace.place("here"))]


def test_subcharts_take_their_own_keys(workspace):
    write_chart(workspace)
    write_chart(workspace, "chart/charts/db", "db", defaults="size: 1", c=config_map(size=".Values.size"))
    uses = [{"name": "db", "version": "1.0.0", "alias": "store", "condition": "store.enabled", "tags": ["data"]}]
    workspace.write(
        "chart/Chart.yaml", json.dumps({"apiVersion": "v2", "name": "api", "version": "1.0.0", "dependencies": uses})
    )
    workspace.write(
        "profiles/_v.yaml",
        "tags: {data: true}\nstore:\n  enabled: true\n  size: 2\n  sizes: 3 # a\ndb: {size: 4} # b\n",
    )
    run = workspace.layers(TASK + "  valueFiles: [_v.yaml]\n").run("render")
    assert run.faults == [("unused-value", workspace.place(label)) for label in "ab"]


@pytest.mark.parametrize(
    "given",
    [
        "replicas: -1 # here\nmetrics: {port: -1}",
        "image:\n  repository: acme/other\n  tag: 'a b' # here",
        "resources:\n  requests: {memory: 1Gi}\n  limits:\n    memory: 16GB # here",
        "resources:\n  limts: # here\n    cpu: 1",
        "podLabels:\n  team: a\n  'a b': c # here",
        "podLabels: {size: '70000'}\nmetrics:\n  enabled: true\n  port: 70000 # here",
    ],
)
def test_a_fault_is_shown_at_the_value_that_gave_it(workspace, given):
    run = write_chart(workspace).layers(with_values(given)).run("render")
    assert (run.status, {place for _, place in run.faults}) == (1, {workspace.place("here")})
    assert "api/templates/" in run.stderr


def test_it_is_followed_to_a_var(workspace):
    layers = with_values("resources: {limits: {memory: '${{ vars.memory }}'}}") + "vars:\n  memory: 16GB # here\n"
    assert write_chart(workspace).layers(layers).run("render").faults == [("wrong-type", workspace.place("here"))]


def test_the_charts_own_faults_are_shown_at_the_task_with_their_templates(workspace):
    service = "{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {ports: [{port: 70000}]}}"
    write_chart(workspace, defaults="size: 1", a=service % "a", b=service % "b")
    run = workspace.layers(with_values("size: 70000")).run("render")
    assert [place for _, place in run.faults] == [workspace.place("task")] * 2
    assert "api/templates/a.yaml" in run.stderr and "api/templates/b.yaml" in run.stderr


@pytest.mark.parametrize("pipeline", ["randAlphaNum 12", "now | date `2006-01-02`", "now | unixEpoch"])
def test_output_that_varies(workspace, pipeline):
    write_chart(workspace, c=config_map(fixed="1", varies=f"{pipeline} | printf `sesame%s`"))
    run = workspace.layers(TASK).run("render")
    assert run.faults == [("unstable-chart", workspace.place("task"))]
    assert "`ConfigMap/c`" in run.stderr and "`data.varies`" in run.stderr and "sesame" not in run.stderr + run.stdout


@pytest.mark.parametrize(
    ("patch", "status"),
    [("data: {varies: mine}", 0), ("data: {varies: null}", 0), ("$patch: delete", 0), ("data: {fixed: mine}", 1)],
)
def test_a_higher_layer_mends_it(workspace, patch, status):
    write_chart(workspace, c=config_map(fixed="1", varies="uuidv4"), d=config_map("d", a="1"))
    layers = f"{TASK}patches: [{{kind: ConfigMap, metadata: {{name: c}}, {patch}}}]\n"
    assert workspace.layers(layers).run("render", "--strict").status == status


def test_a_random_name_is_not_shown(workspace):
    write_chart(workspace, c=config_map("sesame{{ randNumeric 9 }}", a="1"))
    run = workspace.layers(TASK).run("render")
    assert [code for code, _ in run.faults] == ["unstable-chart"] and "sesame" not in run.stderr


@pytest.mark.parametrize(
    ("hook", "cluster", "task", "is_refused"),
    [
        ("pre-delete", "", "", True),
        ("post-rollback, post-delete", "", "", True),
        ("pre-install,pre-delete", "", "", False),
        ("pre-delete", "argocd: {destination: {name: c}}", "", False),
        ("pre-delete", "argocd: {destination: {name: c}}", "manual: true", True),
        ("pre-delete", "", "patches: [{kind: ConfigMap, metadata: {name: sweep}, $patch: delete}]", False),
    ],
)
def test_hooks_that_kubectl_would_run_at_once(workspace, hook, cluster, task, is_refused):
    sweep = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "sweep", "annotations": {"helm.sh/hook": hook}},
    }
    write_chart(workspace, sweep=json.dumps(sweep), c=config_map(a="1"))
    run = workspace.layers(f"@Cluster c\n{cluster}\n---\n{TASK}{task}\n").run("render")
    assert run.faults == [("helm-hook", workspace.place("task"))] * is_refused


@pytest.mark.parametrize("secret", ["hunter2", 'two "words"\\', "line one\nline two"])
def test_helms_message_is_kept_without_the_values_that_it_quotes(workspace, secret):
    failing = '{{ fail (printf "a bad token: %s, or %q" .Values.token .Values.token) }}'
    workspace.write("profiles/_v.yaml", json.dumps({"token": secret, "short": "a", "same": "api"}))
    run = write_chart(workspace, c=failing).layers(TASK + "  valueFiles: [_v.yaml]\n").run("render")
    assert run.faults == [("chart", workspace.place("task"))]
    assert 'a bad token: (hidden), or "(hidden)"' in run.stderr and "api/templates/c.yaml" in run.stderr


def test_nor_does_the_line_that_is_shown_repeat_them(workspace):
    write_chart(workspace, c="{{ fail .Values.token }}").layers(
        "@Task t\nchart: {path: ../chart, values: {token: sesame}}\n"
    )
    run = workspace.run("render")
    assert run.faults == [("chart", "profiles/p.yaml:4")] and "sesame" not in run.stderr


def test_a_value_that_the_schema_refuses_is_named(workspace):
    workspace.write("chart/values.schema.json", '{"properties": {"replicas": {"type": "integer"}}}')
    run = write_chart(workspace).layers(with_values("replicas: many # here")).run("render")
    assert run.faults == [("chart", workspace.place("task"))]
    assert workspace.place("here") in run.stderr
