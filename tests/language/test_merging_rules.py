"""Merging inside embedded documents, and as rules and CRDs direct."""

import json

import pytest

from support.layering import ENTRYPOINT, cases, cluster, manifest, profile, render, task
from support.workspace import load_yaml


def embedded(workspace, type, key, lower, higher):
    entrypoint = "entrypoint: python a.py, " * (type == "RayJob")
    own = task("uses: [low]", f"spec: {{{entrypoint}{key}: {higher}}}", type=type)
    return render(workspace, profile("low", f"spec: {{{key}: {lower}}}"), own)[f"{type}.spec.{key}"]


@pytest.mark.parametrize(
    ("lower", "higher", "result"),
    [
        ('"env_vars: {A: a}"', '"env_vars: {B: b}"', {"env_vars": {"A": "a", "B": "b"}}),
        ('"env_vars: {A: a, B: b}"', "{env_vars: {A: null}}", {"env_vars": {"B": "b"}}),
        ("{pip: [a]}", "{pip: [b]}", {"pip": ["b"]}),
        ('"pip: [a]"', "{$patch: replace, working_dir: 's3://b/c.zip'}", {"working_dir": "s3://b/c.zip"}),
        ("{env_vars: {A: 1.10, B: no}}", "{env_vars: {C: true}}", {"env_vars": {"A": "1.10", "B": "no", "C": "true"}}),
        (
            "{config: {setup_timeout_seconds: 5}}",
            "{config: {eager_install: false}}",
            {"config": {"setup_timeout_seconds": 5, "eager_install": False}},
        ),
    ],
)
def test_a_runtime_env_merges_as_a_mapping(workspace, lower, higher, result):
    assert load_yaml(embedded(workspace, "RayJob", "runtimeEnvYAML", lower, higher)) == [result]


def test_a_string_that_nothing_merges_with_stays_as_written(workspace):
    text = embedded(workspace, "RayJob", "runtimeEnvYAML", '"pip:   [b, a] # why\\n"', "")
    assert text == "pip:   [b, a] # why\n"


def test_serve_applications_and_deployments_merge_by_name(workspace):
    lower = '"applications: [{name: a, import_path: a.app, deployments: [{name: d, num_replicas: 1}, {name: e}]}]"'
    higher = "{applications: [{name: a, runtime_env: {env_vars: {N: 1}}, deployments: [{name: d, num_replicas: 2}]}]}"
    application = {"name": "a", "import_path": "a.app", "runtime_env": {"env_vars": {"N": "1"}}}
    application["deployments"] = [{"name": "d", "num_replicas": 2}, {"name": "e"}]
    assert load_yaml(embedded(workspace, "RayService", "serveConfigV2", lower, higher)) == [
        {"applications": [application]}
    ]


@pytest.mark.parametrize("lower", ["{a: 1}", """'''{"a": 1}'''""", r"""'"{\"a\": 1}"'"""])
def test_ray_resources_merge_and_are_quoted_for_the_shell(workspace, lower):
    low = profile("low", f"roles: {{head: {{rayStartParams: {{resources: {lower}}}}}}}")
    own = task("uses: [low]", ENTRYPOINT, "roles: {head: {rayStartParams: {resources: {b: 0.5}}}}", type="RayJob")
    text = render(workspace, low, own)["RayJob.spec.rayClusterSpec.headGroupSpec.rayStartParams.resources"]
    assert text.replace(" ", "") == """'{"a":1,"b":0.5}'"""


@pytest.mark.parametrize(
    ("rule_in_cluster", "rule_in_profile", "result"),
    [
        ("append", None, "a b b c c d"),
        ("union", None, "a b c d"),
        (None, "append", "b c c d"),
        ("append", "replace", "c d"),
        ("replace", "union", "b c d"),
    ],
)
def test_the_highest_merge_rule_below_a_layer_holds(workspace, rule_in_cluster, rule_in_profile, result):
    def body(arguments, how):
        return f"container: {{args: [{arguments}]}}", f"rules: [{{field: container.args, merge: {how}}}]" * bool(how)

    layers = cluster(*body("a, b", rule_in_cluster)), profile("low", *body("b, c", rule_in_profile))
    assert render(workspace, *layers, task("uses: [low]", *body("c, d", None)))["main.args"] == result.split()


WIDGET = "objects: [{{apiVersion: example.com/v1, kind: Widget, metadata: {{name: w}}, spec: {{parts: {}}}}}]"
NATIVE = "spec: {template: {spec: {containers: [{name: main, args: [b]}]}}}"
# rule, lower, higher, path, result
RULED = {
    "a mapping": (
        "pod.nodeSelector, merge: replace", "pod: {nodeSelector: {a: p}}", "pod: {nodeSelector: {b: q}}",
        "pod.nodeSelector", {"b": "q"},
    ),
    "a keyed list": (
        "container.env, merge: replace", "container: {env: [{name: A}]}", "container: {env: [{name: B}]}",
        "main.env.*.name", ["B"],
    ),
    "through spec": ("container.args, merge: append", "container: {args: [a]}", NATIVE, "main.args", ["a", "b"]),
    "through primary": (
        "container.args, merge: append", "container: {args: [a]}", "pod: {containers: [{name: primary, args: [b]}]}",
        "main.args", ["a", "b"],
    ),
    "every container": (
        "'pod.containers[*].args', merge: append", "pod: {containers: [{name: s, image: s, args: [a]}]}",
        "pod: {containers: [{name: s, args: [b]}]}", "pod.containers.1.args", ["a", "b"],
    ),
    "not a sidecar": (
        "container.args, merge: append", "pod: {containers: [{name: s, image: s, args: [a]}]}",
        "pod: {containers: [{name: s, args: [b]}]}", "pod.containers.1.args", ["b"],
    ),
    "a patch beats it": (
        "container.args, merge: append", "container: {args: [a]}", "container: {args: [{$patch: replace}, b]}",
        "main.args", ["b"],
    ),
    "a key": (
        "pod.dnsConfig.options, mergeKey: name", "pod: {dnsConfig: {options: [{name: a, value: p}, {name: b}]}}",
        "pod: {dnsConfig: {options: [{name: a, value: q}]}}", "pod.dnsConfig.options.*.value", ["q", None],
    ),
    "another key": (
        "pod.tolerations, mergeKey: key", "pod: {tolerations: [{key: a, value: p}]}",
        "pod: {tolerations: [{key: a, value: q}]}", "pod.tolerations.*.value", ["q"],
    ),
    "a var": (
        "vars.a, merge: append", "vars: {a: [p]}\ncontainer: {args: '${{ vars.a }}'}", "vars: {a: [q]}",
        "main.args", ["p", "q"],
    ),
}  # fmt: skip


@pytest.mark.parametrize(("rule", "lower", "higher", "path", "result"), cases(RULED))
def test_a_rule_changes_a_merge(workspace, rule, lower, higher, path, result):
    assert render(workspace, cluster(f"rules: [{{field: {rule}}}]", lower), task(higher))[path] == result


@pytest.mark.parametrize(("crds", "result"), [("", ["b"]), ("crds: [_crd.yaml]", ["a", "b"])])
def test_a_clusters_crds_add_merge_keys(workspace, crds, result):
    item = {"type": "object", "properties": {"id": {"type": "string"}}}
    parts = {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": {"parts": parts}}}}
    spec = {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}]
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", f"spec: {spec}")
    layers = cluster(crds, WIDGET.format("[{id: a}]")), task(WIDGET.format("[{id: b}]"), type=None)
    assert render(workspace, {"profiles/_crd.yaml": crd}, *layers)["Widget.spec.parts.*.id"] == result


@pytest.mark.parametrize("text", ["a\nworking_dir: b", "a: b # c"])
def test_a_result_in_an_embedded_document_written_as_a_mapping_stays_one_value(workspace, text):
    lines = ("spec:", "  entrypoint: a", "  runtimeEnvYAML:", "    env_vars:", "      A: ${{ vars.a }}")
    own = task(f"vars: {{a: {json.dumps(text)}}}", *lines, type="RayJob")
    out = render(workspace, cluster("spec: {runtimeEnvYAML: {pip: [a]}}"), own)
    assert load_yaml(out["job.spec.runtimeEnvYAML"]) == [{"env_vars": {"A": text}, "pip": ["a"]}]


@pytest.mark.parametrize("text", ["a\nworking_dir: b", "a: b # c", "[", "no"])
def test_a_result_inside_a_merged_string_stays_one_value(workspace, text):
    site = cluster("spec: {runtimeEnvYAML: {env_vars: {LOW: low}}}")
    job = task(
        f"vars: {{text: {json.dumps(text)}, packages: [a, b], seconds: 5}}",
        "spec:",
        "  entrypoint: python a.py",
        "  runtimeEnvYAML: |",
        "    env_vars:",
        "      A: ${{ vars.text }}",
        "      B: 'x ${{ vars.text }}'",
        "    pip: ${{ vars.packages | tojson }}",
        "    config:",
        "      setup_timeout_seconds: ${{ vars.seconds }}",
        type="RayJob",
    )
    assert load_yaml(render(workspace, site, job)["RayJob.spec.runtimeEnvYAML"]) == [
        {
            "env_vars": {"LOW": "low", "A": text, "B": f"x {text}"},
            "pip": ["a", "b"],
            "config": {"setup_timeout_seconds": 5},
        }
    ]
