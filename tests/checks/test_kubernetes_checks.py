"""Kubernetes' own rules, through `lint`. `test_differential.py` holds the same cases to a real API server."""

import json
import random

import pytest
from ruamel.yaml import YAML

import kubeply
from support.kubernetes_faults import CLEAN, FAULTS, MOUNT, SIDECAR, env, manifest, pod, pod_spec, service
from support.mutations import scrambled, valid_workloads


def found(text, *codes, **versions):
    """The severity and code of each diagnostic or, where codes are given, of those with one of them."""
    diagnostics = kubeply.lint(text, **versions)
    return [f"{each.severity}[{each.code}]" for each in diagnostics if not codes or each.code in codes]


def custom(api_version, kind, spec):
    return f"{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: x}}, spec: {{{spec}}}}}"


def ray_cluster(**pod):
    return custom(
        "ray.io/v1", "RayCluster", f"headGroupSpec: {{rayStartParams: {{}}, template: {{{pod_spec(**pod)}}}}}"
    )


def torch_job(**others_by_role):
    roles = [f"{role}: {{template: {{{pod_spec(others=others)}}}}}" for role, others in others_by_role.items()]
    return custom("kubeflow.org/v1", "PyTorchJob", f"pytorchReplicaSpecs: {{{', '.join(roles)}}}")


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault.code}: {fault.at}")
def test_a_fault_is_reported_once_at_the_value_to_change(fault):
    [diagnostic] = kubeply.lint(fault.manifest, kubernetes="1.34")
    assert (diagnostic.severity, diagnostic.code) == (fault.severity, fault.code)
    assert fault.manifest[diagnostic.column - 1 :][: len(fault.at)] == fault.at
    assert fault.says in " ".join([diagnostic.message, diagnostic.help, *diagnostic.notes])


@pytest.mark.parametrize("text", [*CLEAN, *map(json.dumps, valid_workloads())], ids=lambda text: "clean")
def test_a_valid_object_draws_nothing(text):
    assert kubeply.lint(text, kubernetes="1.34") == ()


@pytest.mark.parametrize(
    ("text", "code", "last_to_refuse", "first_to_accept"),
    [
        (env("{name: 1ST, value: a}"), "invalid-name", "1.31", "1.32"),
        (pod("lifecycle: {preStop: {sleep: {seconds: 0}}}"), "invalid-value", "1.32", "1.33"),
        (pod("restartPolicy: Always"), "restart-policy", "1.34", "1.35"),
        (service("ports: [{port: 80}]", name="7b"), "invalid-name", "1.35", "1.36"),
    ],
)
def test_a_rule_ends_with_the_version_that_lifts_it(text, code, last_to_refuse, first_to_accept):
    assert found(text, kubernetes=last_to_refuse) == [f"error[{code}]"]
    assert found(text, kubernetes=first_to_accept) == []


def test_a_claim_may_ask_for_storage_on_an_old_cluster():
    claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
    assert found(manifest("PersistentVolumeClaim", claim), kubernetes="1.25") == []


def test_pods_inside_custom_resources_are_checked():
    resources = "resources: {requests: {cpu: 2}, limits: {cpu: 1}}"
    notebook = custom("example.com/v1", "Notebook", f"template: {{{pod_spec(resources, image='')}}}")
    assert found(ray_cluster(container=resources), "request-over-limit") == ["error[request-over-limit]"]
    assert sorted(found(notebook)) == ["error[request-over-limit]", "warning[missing-field]"]


def test_a_dangling_mount_is_a_warning_where_kuberay_drops_it():
    text = ray_cluster(container=MOUNT)
    assert found(text, "missing-volume", operators={"kuberay": "1.1.1"}) == ["warning[missing-volume]"]
    assert found(text, "missing-volume", operators={"kuberay": "1.2.2"}) == ["error[missing-volume]"]


def test_what_an_operator_fills_in_is_not_missed():
    shares_memory = "{name: side, image: side, volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]}"
    patch = f"podTemplate: {{spec: {{containers: [{{name: search, {MOUNT}}}]}}}}"
    assert found(ray_cluster(others=shares_memory), "missing-volume") == []
    assert found(ray_cluster(container="command: [echo 1]"), "command-words") == []
    assert found(custom("example.com/v1", "Search", patch)) == []


def test_a_sidecar_matters_only_in_the_role_that_decides_success():
    assert found(torch_job(Master=SIDECAR, Worker=""), "endless-sidecar") == ["warning[endless-sidecar]"]
    assert found(torch_job(Worker=SIDECAR), "endless-sidecar") == ["warning[endless-sidecar]"]
    assert found(torch_job(Master="", Worker=SIDECAR), "endless-sidecar") == []
    assert found(ray_cluster(others=SIDECAR), "endless-sidecar") == []


def test_garbage_gets_diagnostics_and_never_an_exception():
    rng = random.Random(0)
    small = [text for text in (*CLEAN, *(fault.manifest for fault in FAULTS)) if len(text) < 1000]
    originals = [*valid_workloads() * 30, *map(YAML(typ="safe", pure=True).load, small)]
    refused = 0
    for original in originals:
        diagnostics = kubeply.lint(json.dumps(scrambled(original, rng, changes=rng.randint(1, 8))))
        assert all(diagnostic.message and diagnostic.line == 1 for diagnostic in diagnostics)
        refused += any(diagnostic.severity == "error" for diagnostic in diagnostics)
    assert refused > len(originals) / 2
