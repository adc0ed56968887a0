"""The schema's types, and the faults of form that are the same on every cluster."""

import json
import random

import pytest

import kubeply
from kubeply.checks.registry import VALUE_CHECKS
from kubeply.checks.structure import unknown_fields
from kubeply.core.nodes import node_of
from kubeply.kube.schema import (
    ANY,
    NEWEST_KUBERNETES,
    is_namespaced,
    known_kinds,
    manifest_type,
    named_type,
    newest_release,
)
from kubeply.kube.schema.catalog import every_api
from kubeply.kube.target import Target

CODES = {"invalid-value", "missing-field", "null-list", "unknown-field", "wrong-type"}
TARGET = Target()
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n    - name: a\n      image: a:1\n"
RAY = """\
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: a, annotations: null}
spec:
  headGroupSpec:
    template:
      metadata: {creationTimestamp: null}
      spec:
        containers:
          - name: a
            image: a:1
"""


def lint(text):
    return [each for each in kubeply.lint(text) if each.code in CODES]


def test_operators_embed_the_built_in_types():
    for api_version in ("ray.io/v1", "ray.io/v1alpha1"):
        cluster = manifest_type(api_version, "RayJob", TARGET).child("spec").child("rayClusterSpec")
        groups, head = cluster.child("workerGroupSpecs"), cluster.child("headGroupSpec")
        assert (cluster.name, groups.keys, groups.values.name) == ("RayClusterSpec", ("groupName",), "WorkerGroupSpec")
        assert groups.values.child("template") is head.child("template") is named_type("PodTemplateSpec")
        assert head.child("rayStartParams").name == "RayStartParams"
        assert head.child("headService") is manifest_type("v1", "Service", TARGET)
    trainer = manifest_type("trainer.kubeflow.org/v1alpha1", "TrainJob", TARGET).child("spec").child("trainer")
    assert trainer.child("env").values is named_type("EnvVar")
    assert trainer.child("numProcPerNode").form == "int-or-string"


@pytest.mark.parametrize(
    ("name", "field", "keys"),
    [
        ("Container", "ports", ("containerPort", "protocol")),
        ("ServiceSpec", "ports", ("port", "protocol")),
        ("Container", "volumeMounts", ("mountPath",)),
        ("PodSpec", "topologySpreadConstraints", ("topologyKey", "whenUnsatisfiable")),
        ("PodSpec", "imagePullSecrets", ("name",)),
        ("PodSpec", "tolerations", ()),
    ],
)
def test_list_keys(name, field, keys):
    assert named_type(name).child(field).keys == keys


def test_facts_of_kinds():
    assert named_type("ObjectMeta").child("finalizers").is_set
    assert not named_type("Container").child("args").is_set
    assert named_type("ResourceRequirements").child("limits").child("cpu").form == "quantity"
    assert [known_kinds()[kind] for kind in ("CronJob", "Event", "HorizontalPodAutoscaler", "RayJob")] == [
        "batch/v1",
        "v1",
        "autoscaling/v2",
        "ray.io/v1",
    ]
    assert not is_namespaced("kueue.x-k8s.io/v1beta1", "ClusterQueue", TARGET)
    assert is_namespaced("example.com/v1", "Node", TARGET)
    unknown = manifest_type("example.com/v1", "Widget", TARGET)
    assert (unknown.child("metadata"), unknown.values) == (named_type("ObjectMeta"), ANY)
    assert (newest_release("kuberay"), newest_release("kueue"), NEWEST_KUBERNETES) == ((1, 7, 0), None, (1, 37))


@pytest.mark.parametrize(
    ("line", "code", "help"),
    [
        ("imagePullPolcy: Always", "unknown-field", "did you mean `imagePullPolicy`?"),
        ("WorkingDir: /", "unknown-field", "did you mean `workingDir`?"),
        ("limits: {cpu: 1}", "unknown-field", "it belongs under `resources`"),
        ("nodeSelector: {a: b}", "unknown-field", "it belongs one level up: indent it less"),
        ("resources: {limits: {<http://a.com/gpu|a.com/gpu>: 1}}", "unknown-field", "write `a.com/gpu`"),
        ('"[tty](http://tty)": true', "unknown-field", "write `tty`"),
        ("imagePullPolicy: always", "invalid-value", "did you mean `Always`?"),
        ("workingDir: 1.10", "wrong-type", 'quote it: `"1.10"`'),
        ("args: [no]", "wrong-type", 'quote it: `"no"`'),
        ('tty: "true"', "wrong-type", "remove the quotes"),
        ('ports: [{containerPort: "80"}]', "wrong-type", "remove the quotes"),
        ("ports: [{containerPort: .inf}]", "wrong-type", ""),
        ("ports: [{containerPort: 2147483648}]", "wrong-type", "the maximum is 2147483647"),
        ("resources: {limits: {memory: 8GB}}", "wrong-type", "did you mean `8Gi`?"),
        ("env: {name: A}", "wrong-type", "start each item with `- `"),
        ("resources: [limits: {}]", "wrong-type", "remove the `- ` before its keys"),
        ("env: [{value: a}]", "missing-field", "add `name`"),
        ("env: [{Name: A}]", "unknown-field", "did you mean `name`?"),
    ],
)
def test_a_fault_is_reported_at_its_line_with_its_fix(line, code, help):
    assert (code, 8, help) in [(each.code, each.line, each.help) for each in lint(f"{POD}      {line}\n")]


def test_a_misspelt_required_key_is_one_fault():
    text = "apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: a}\nspec: {schedul: '@daily', jobTemplate: {}}\n"
    assert [each.code for each in lint(text) if "schedul" in each.message] == ["unknown-field"]


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("[a]", "wrong-type", "must be a mapping"),
        ("kind: ConfigMap\nmetadata: {name: a}", "missing-field", "`apiVersion`"),
        ("apiVersion: v1\nKind: ConfigMap\nmetadata: {name: a}", "missing-field", "`kind`"),
        ("apiVersion: v1\nkind: ConfigMap", "missing-field", "no name"),
    ],
)
def test_what_is_no_object(text, code, words):
    assert [(each.code, words in each.message) for each in lint(text)] == [(code, True)]


def test_a_null_list_warns_only_in_a_custom_resource():
    assert lint(f"{POD}      env:\n") == lint(RAY) == []
    (found,) = lint(f"{RAY}            env:\n")
    assert (found.severity, found.code, found.line, "`env`" in found.message) == ("warning", "null-list", 12, True)


def test_a_live_object_raises_no_alarm():
    metadata = "{name: a, uid: u, generation: 2, managedFields: [{manager: m, fieldsV1: {'f:spec': {}}}]}"
    for text in (POD, RAY):
        live = text.replace("{name: a}", metadata).replace("{name: a, annotations: null}", metadata)
        assert lint(live + "status: {anything: [1]}\n") == []


def test_pods_of_unknown_kinds_are_checked(monkeypatch):
    seen = []
    monkeypatch.setitem(VALUE_CHECKS, "Toleration", [lambda node, target: seen.append(node["key"].text) or ()])
    pod = "{containers: [{name: a, image: a, tyy: true}], tolerations: [{key: gpu}]}"
    text = (
        f"apiVersion: a.b/v1\nkind: Set\nmetadata: {{name: a}}\nspec: {{x: 1, jobs: [{{template: {{spec: {pod}}}}}]}}"
    )
    assert [each.code for each in lint(text)] == ["unknown-field"]
    assert seen == ["gpu"]


def test_a_patch_is_judged_by_its_keys_alone():
    patch = {
        "$patch": "replace",
        "gone": None,
        "volumes": "${{ vars.volumes }}",
        "hostUsers": "${{ vars.x }}",
        "containers": [{"$patch": "delete"}, {"imag": "a", "resources": {"limits": {"anything": 1}}}],
    }
    assert [each.help for each in unknown_fields(node_of(patch), named_type("PodSpec"))] == ["did you mean `image`?"]


def arbitrary(type, chance, depth=0):
    if depth > 6 or chance.random() < 0.1:
        return chance.choice([None, "", "x", 0, -1, 1.5, 2**70, True, [], {}, [None], {"": 1}, {"<": 1}])
    if type.form == "list":
        return [arbitrary(type.values, chance, depth + 1)]
    if type.form == "mapping":
        keys = chance.sample(sorted(type.fields), min(len(type.fields), 3)) or ["key"]
        return {key: arbitrary(type.child(key), chance, depth + 1) for key in keys}
    return chance.choice(["x", 1, True])


def test_every_kind_loads_and_any_value_gets_an_answer():
    chance = random.Random(1)
    for api in every_api():
        spec = arbitrary(manifest_type(api.api_version, api.kind, TARGET).child("spec"), chance)
        body = {"apiVersion": api.api_version, "kind": api.kind, "metadata": {"name": "a", "labls": {}}, "spec": spec}
        assert "did you mean `labels`?" in [each.help for each in lint(json.dumps(body))], body
