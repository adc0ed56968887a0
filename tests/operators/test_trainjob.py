"""A TrainJob has no pod, so `pod` and `container` go wherever the cluster's Trainer version takes them."""

import json
from itertools import pairwise

import pytest

from support.layering import cluster, error_codes, manifest, refused, render, task, write

RUNTIME = "spec: {runtimeRef: {name: torch}}"
FIELDS = {
    "2.0.1": "podSpecOverrides",
    "2.1.0": "podTemplateOverrides",
    "2.2.1": "runtimePatches",
    "2.3.0": "runtimePatches",
}
TERM = {"weight": 1, "preference": {"matchExpressions": [{"key": "a", "operator": "Exists"}]}}
# What a pod can carry from each version on
CARRIED = {
    "2.0.1": {
        "serviceAccountName": "runner",
        "nodeSelector": {"a": "b"},
        "tolerations": [{"key": "a"}],
        "volumes": [{"name": "v", "emptyDir": {}}],
        "schedulingGates": [{"name": "g"}],
    },
    "2.1.0": {
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [TERM]}},
        "imagePullSecrets": [{"name": "s"}],
    },
    "2.2.1": {"securityContext": {"runAsUser": 5}},
    "2.3.0": {"terminationGracePeriodSeconds": 5},
}
MOUNTS = [{"name": "v", "mountPath": "/v"}]


def site(version, *lines):
    return cluster(*lines, versions=f"operators: {{trainer: {version}}}")


def job(*lines):
    return task(*lines, type="TrainJob")


def pod_of(out, version):
    """The template in the one override, which must aim at the trainer's job."""
    (entry,) = out["job.spec"][FIELDS[version]]
    if FIELDS[version] == "runtimePatches":
        (node,) = entry["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
        assert node["name"] == "node"
        return node["template"]["spec"]["template"]
    assert entry["targetJobs"] == [{"name": "node"}]
    rest = {key: value for key, value in entry.items() if key != "targetJobs"}
    return {"spec": rest} if version == "2.0.1" else rest


def fullest(workspace, version):
    pod = {key: value for since, fields in CARRIED.items() if since <= version for key, value in fields.items()}
    metadata = {"metadata": {"labels": {"a": "b"}}} if version >= "2.1" else {}
    container = f"container: {{command: [run], args: [1], env: [{{name: A, value: 1}}], volumeMounts: {MOUNTS},"
    own = job(
        "spec: {runtimeRef: {name: torch}, trainer: {numNodes: '2'}}",
        f"{container} resources: {{limits: {{cpu: 0.5}}}}}}",
        "wrapper: [w]",
    )
    out = render(workspace, site(version, f"pod: {json.dumps(pod | metadata)}"), own)
    return out, metadata | {"spec": pod | {"containers": [{"name": "node", "volumeMounts": MOUNTS}]}}


@pytest.mark.parametrize("version", FIELDS)
def test_the_container_goes_to_the_trainer_and_the_rest_to_the_override(workspace, version):
    out, template = fullest(workspace, version)
    assert set(out["job.spec"]) == {"runtimeRef", "trainer", FIELDS[version]}
    assert pod_of(out, version) == template
    assert out["job.spec.trainer"] == {
        "image": "app:1",
        "command": ["w", "run"],
        "args": ["1"],
        "env": [{"name": "A", "value": "1"}],
        "numNodes": 2,
        "resourcesPerNode": {"limits": {"cpu": "500m"}},
    }


@pytest.mark.parametrize("version", ["2.0.1", "2.1.0", "2.2.1"])
def test_the_real_crd_keeps_all_of_it(workspace, apiserver, shared, version):
    (sent,) = fullest(workspace, version)[0].manifests
    apiserver.use_crds(shared / "data/crds" / f"trainer-{version}")
    path = "/apis/trainer.kubeflow.org/v1alpha1/namespaces/default/trainjobs?dryRun=All&fieldValidation=Strict"
    status, answer = apiserver.request("POST", path, sent)
    assert status == 201, answer


@pytest.mark.parametrize("version", FIELDS)
def test_a_bare_job_has_a_trainer_and_no_override(workspace, version):
    out = render(workspace, site(version), job(RUNTIME, "container: {image: null}"))
    assert out["job.spec"] == {"runtimeRef": {"name": "torch"}, "trainer": {}}


@pytest.mark.parametrize(
    ("version", "line"),
    [
        *(
            (version, f"pod: {json.dumps({key: value})}")
            for version, following in pairwise(FIELDS)
            for key, value in CARRIED[following].items()
        ),
        ("2.0.1", "pod: {metadata: {labels: {a: b}}}"),
        ("2.1.0", "container: {securityContext: {runAsUser: 5}}"),
        ("2.3.0", "pod: {priorityClassName: high}"),
        ("2.3.0", "pod: {containers: [{name: logs, image: l}]}"),
        ("2.3.0", "container: {envFrom: [{secretRef: {name: s}}]}"),
        ("2.3.0", "container: {ports: [{containerPort: 1}]}"),
    ],
)
def test_what_a_version_cannot_carry_is_refused_where_it_was_set(workspace, version, line):
    refused(workspace, site(version, f"{line} # !trainjob-cannot-carry"), job(RUNTIME))


def test_spec_and_container_meet_in_layer_order(workspace):
    low = site("2.1.0", "spec: {trainer: {image: native, args: [low], env: [{name: A, value: low}, {name: B}]}}")
    own = job(RUNTIME, "container: {args: [high], env: [{name: A, value: high}]}")
    trainer = render(workspace, low, own)["job.spec.trainer"]
    assert trainer == {"image": "native", "args": ["high"], "env": [{"name": "A", "value": "high"}, {"name": "B"}]}
    trainer = render(workspace, low, own, settings=["spec.trainer.args=null"])["job.spec.trainer"]
    assert "args" not in trainer


@pytest.mark.parametrize("version", FIELDS)
def test_resource_overrides_and_config_maps_reach_it(workspace, version):
    low = site(version, "overrides: [{when: {resource: nvidia.com/gpu}, pod: {nodeSelector: {pool: gpu}}}]")
    own = job(
        "spec: {runtimeRef: {name: torch}, trainer: {resourcesPerNode: {limits: {nvidia.com/gpu: 1}}}}",
        "configMaps: {c: {data: {a: b}}}",
        "pod: {volumes: [{name: v, configMap: {name: c}}]}",
        "container: {env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: a}}}]}",
    )
    out = render(workspace, low, own)
    name = out["ConfigMap.metadata.name"]
    volumes = [{"name": "v", "configMap": {"name": name}}]
    assert pod_of(out, version) == {"spec": {"nodeSelector": {"pool": "gpu"}, "volumes": volumes}}
    assert out["job.spec.trainer.env.0.valueFrom.configMapKeyRef.name"] == name


def test_a_plain_manifest_takes_the_layers_and_keeps_its_other_overrides(workspace):
    other = {"targetJobs": [{"name": "dataset-initializer"}], "spec": {"nodeSelector": {"c": "d"}}}
    own = {"targetJobs": [{"name": "node"}], "spec": {"nodeSelector": {"a": "own"}}}
    spec = {"runtimeRef": {"name": "torch"}, "trainer": {"image": "own"}, "podTemplateOverrides": [other, own]}
    files = {"profiles/_m.yaml": manifest("trainer.kubeflow.org/v1alpha1", "TrainJob", "job", f"spec: {spec}")}
    plain = task("from: _m.yaml", type=None)
    assert render(workspace, files, site("2.1.0"), plain)["job.spec"] == spec
    out = render(workspace, files, site("2.1.0", "pod: {nodeSelector: {a: low, b: low}}"), plain)
    merged = own | {"spec": {"nodeSelector": {"a": "own", "b": "low"}}}
    assert sorted(out["job.spec.podTemplateOverrides"], key=str) == [merged, other]


def test_a_job_needs_a_runtime(workspace):
    assert error_codes(write(workspace, site("2.1.0"), job())) == ["missing-field"]
