"""How layers give a chart its values, and how rules and `explain` reach into them."""

import json
import random
import subprocess

import pytest

from support.charts import ECHO, TASK, config_map, seen_by_helm, with_values, write_chart
from support.workspace import load_yaml

pytestmark = pytest.mark.usefixtures("helm")


def values(workspace, layers, *arguments, defaults=""):
    return seen_by_helm(write_chart(workspace, defaults=defaults, echo=ECHO).layers(layers).run("render", *arguments))


def test_each_layers_files_lie_below_its_values_and_above_lower_layers(workspace):
    workspace.write("profiles/_low.yaml", "{a: low-file, b: low-file, c: low-file, d: low-file, list: [1, 2]}")
    workspace.write("profiles/high.yaml", "{c: high-file, d: high-file, list: [3]}")
    layers = """
        @Profile low
        chart: {valueFiles: _low.yaml, values: {b: low, c: low}}
        ---
        @Task shop
        uses: [low]
        vars: {size: 4}
        chart: {path: ../chart, valueFiles: [high.yaml], values: {d: "${{ vars.size }}"}}
    """
    seen = values(workspace, layers, "--strict", "--set", "chart.values.e.f=true")
    assert seen == {"a": "low-file", "b": "low", "c": "high-file", "d": 4, "list": [3], "e": {"f": True}}


@pytest.mark.parametrize(
    ("higher", "wanted"),
    [
        ("values: {m: {a: null}}", {"m": {"b": 2}, "f": 1}),
        ("values: {m: {a: {$patch: delete}}}", {"m": {"a": "default", "b": 2}, "f": 1}),
        ("values: {m: {$patch: replace, c: 3}}", {"m": {"a": "default", "c": 3}, "f": 1}),
        ("values: {$patch: replace, n: 1}", {"m": {"a": "default"}, "n": 1}),
        ("valueFiles: null", {"m": {"a": "low", "b": 2}}),
    ],
)
def test_removing(workspace, higher, wanted):
    workspace.write("profiles/_f.yaml", "f: 1")
    low = "@Profile low\nchart: {valueFiles: [_f.yaml], values: {m: {a: low, b: 2}}}\n---\n"
    assert values(workspace, f"{low}{TASK}  {higher}\nuses: [low]\n", defaults="m: {a: default}") == wanted


def test_a_merge_rule_joins_lists(workspace):
    layers = """
        @Profile low
        rules: [{field: chart.values.args, merge: append}]
        chart: {values: {args: [a]}}
        ---
        @Task shop
        uses: [low]
        chart: {path: ../chart, values: {args: [b]}}
    """
    assert values(workspace, layers) == {"args": ["a", "b"]}


def test_a_scalar_is_text_where_the_chart_has_text(workspace):
    types = {"schema": {"$ref": "#/$defs/text"}, "either": {"type": ["string", "integer"]}}
    workspace.write(
        "chart/values.schema.json", json.dumps({"properties": types, "$defs": {"text": {"type": "string"}}})
    )
    write_chart(workspace, "chart/charts/db", "db", defaults="{tag: '', global: {zone: ''}}", none="")
    given = "{tag: 1.10, schema: no, either: 2, other: 1.10, ids: [007], db: {tag: 0x10}, global: {zone: 1e3}}"
    seen = values(workspace, with_values(given), defaults="{tag: '', either: 25%, ids: [a]}")
    assert [seen[key] for key in ("tag", "schema", "either", "other", "ids")] == ["1.10", "no", 2, 1.1, ["007"]]
    assert seen["db"] == {"tag": "0x10", "global": {"zone": "1e3"}}


SCALARS = [
    "1.10",
    "007",
    "no",
    "~",
    "",
    "'1'",
    "1e3",
    "0x1F",
    "2026-01-02",
    "a b",
    '"${{ x }}"',
    "1_000",
    "é",
    "[]",
    "{}",
]
KEYS = ["a", "b", "on", "'off'", "010", "$patch", "1.50", "a.b"]


@pytest.mark.parametrize("seed", range(4))
def test_files_are_read_as_helm_reads_them(workspace, helm, seed):
    dice = random.Random(seed)

    def mapping(indent):
        for key in dice.sample(KEYS, 5):
            is_nested = len(indent) < 4 and dice.random() < 0.4
            yield f"{indent}{key}: {'' if is_nested else dice.choice(SCALARS)}\n"
            yield from mapping(indent + "  ") if is_nested else ()

    names = [workspace.write(f"_{name}.yaml", "".join(mapping(""))) for name in "xy"]
    ours = values(workspace, TASK + "  valueFiles: [../_x.yaml, ../_y.yaml]\n", defaults="{a: '', b: {a: 1}}")
    command = [helm, "template", workspace.root / "chart", *(f"--values={name}" for name in names)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert ours == json.loads(load_yaml(printed)[0]["data"]["values"])


def test_a_file_may_repeat_a_key_as_helm_lets_it(workspace):
    workspace.write("profiles/_v.yaml", "a: 1\na: 2 # here\n")
    run = write_chart(workspace, defaults="", echo=ECHO).layers(TASK + "  valueFiles: _v.yaml\n").run("render")
    assert (seen_by_helm(run), run.faults) == ({"a": 2}, [("duplicate-key", workspace.place("here"))])


def test_conditions_on_the_charts_own_type_and_namespace_hold(workspace):
    layers = """
        @Cluster test
        overrides:
          - {when: {type: Deployment}, chart: {values: {replicas: 3}}}
          - {when: {namespace: web}, chart: {values: {image: {tag: web}}}}
        ---
        apiVersion: kubeply/v1
        kind: Task
        metadata: {name: shop, namespace: web}
        chart: {path: ../chart}
    """
    (deployment,) = write_chart(workspace).layers(layers).run("render", "--strict").manifests
    assert deployment["spec"]["replicas"] == 3
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == "acme/api:web"


@pytest.mark.parametrize(
    ("rule", "given", "code", "label"),
    [
        ("{field: chart.values.replicas, locked: true}", "replicas: 3 # here", "locked", "here"),
        ("{field: chart.values.image.repository, locked: true}", "image: {repository: x} # here", "locked", "here"),
        ("{field: chart.values.replicas, max: 2}", "replicas: 3 # here", "constraint", "here"),
        ("{field: chart.values.metrics.port, max: 1000}", "replicas: 2", "constraint", "task"),
        (
            "{field: chart.values.metrics.enabled, forbidden: true}",
            "metrics: {enabled: no} # here",
            "constraint",
            "here",
        ),
        ("{field: container.image, locked: true}", "image: {tag: mine} # here", "locked", "here"),
        ("{field: container.image, pattern: '.*:2.0'}", "image: {tag: mine} # here", "constraint", "here"),
        ("{field: chart.values.replicas, locked: true}", "replicas: 2", None, None),
        ("{field: chart.values.metrics.enabled, forbidden: true}", "replicas: 2", None, None),
        ("{field: container.image, locked: true}", "replicas: 5", None, None),
    ],
)
def test_rules(workspace, rule, given, code, label):
    policy = f"@Profile policy\nchart: {{values: {{replicas: 2}}}}\nrules: [{rule}]\n---\n"
    run = write_chart(workspace).layers(f"{policy}{with_values(given)}uses: [policy]\n").run("render")
    assert run.faults == ([(code, workspace.place(label))] if code else [])


@pytest.mark.parametrize(("tag", "faults"), [("", []), ("tag: mine", ["locked"])])
def test_a_lock_holds_where_the_chart_requires_a_higher_layers_value(workspace, tag, faults):
    write_chart(write_chart(workspace), needs=config_map(a='required "no owner" .Values.image.owner'))
    policy = "@Profile policy\nrules: [{field: container.image, locked: true}]\n---\n"
    given = with_values(f"replicas: 2\nimage:\n  owner: me\n  {tag}")
    assert [code for code, _ in workspace.layers(f"{policy}{given}uses: [policy]\n").run("render").faults] == faults


def test_a_rule_on_values_passes_over_tasks_with_no_chart(workspace):
    layers = "@Cluster c\nrules: [{field: chart.values.a, required: true}]\nchart: {values: {b: 1}}\n---\n"
    run = workspace.layers(layers + "@Task t\ntype: Pod\ncontainer: {image: 'a:1'}\n").run("render", "--strict")
    assert len(run.manifests) == 1


def test_explain_names_the_default_each_file_and_the_template(workspace):
    workspace.write("profiles/_v.yaml", "replicas: 2 # file\n")
    write_chart(workspace).layers(with_values("replicas: 3 # own") + "  valueFiles: [_v.yaml]\n")
    told = workspace.run("explain", "shop", "chart.values.replicas").stdout
    places = ["api/values.yaml:1", workspace.place("file"), workspace.place("own")]
    assert sorted(places, key=told.index) in (places, places[::-1])
    assert "api/templates/api.yaml" in workspace.run("explain", "shop", "spec.replicas").stdout


def test_what_a_chart_is_told_of_its_cluster(workspace):
    def has(name):
        return f'.Capabilities.APIVersions.Has "{name}"'

    asked = {"ray": "ray.io/v1/RayJob", "crd": "a.example.com/v1/Pool", "more": "b.io/v1", "core": "apps/v1/Deployment"}
    asked |= {"unserved": "a.example.com/v2", "other": "kubeflow.org/v1", "newer": "resource.k8s.io/v1/DeviceClass"}
    facts = {"kube": ".Capabilities.KubeVersion.Minor", "name": ".Release.Name", "namespace": ".Release.Namespace"}
    write_chart(workspace, c=config_map(**facts, **{key: has(name) for key, name in asked.items()}))
    versions = [{"name": "v1", "served": True}, {"name": "v2", "served": False}]
    spec = {"group": "a.example.com", "names": {"kind": "Pool"}, "versions": versions}
    workspace.write("crd.json", json.dumps({"kind": "CustomResourceDefinition", "spec": spec}))
    cluster = "@Cluster c\nkubernetes: '1.31'\noperators: {kuberay: 1.4.2}\ncrds: ../crd.json\n"
    layers = f"{cluster}chart: {{apiVersions: [b.io/v1]}}\n---\n{TASK}  releaseName: mine\n  apiVersions: [c.io/v1]\n"
    data = workspace.layers(layers).run("render").manifests[0]["data"]
    assert [data[key] for key in facts] == ["31", "mine", "default"]
    assert [key for key in asked if data[key] == "true"] == ["ray", "crd", "more", "core"]
