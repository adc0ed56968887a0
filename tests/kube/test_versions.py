"""What depends on the versions of Kubernetes and of the operators."""

import json
import re
from pathlib import Path

import pytest

import kubeply
from kubeply.checks.structure import check_structure
from kubeply.core.nodes import Origin, Source, node_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target

CODES = {"api-version", "invalid-value", "operator-missing", "pruned-field", "unknown-field", "unknown-version"}
CODES |= {"missing-field", "wrong-type"}
MAIN = {"name": "pytorch", "image": "app:1"}
SIDECAR = {"initContainers": [{"name": "side", "image": "side:1", "restartPolicy": "Always"}]}


def manifest(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}


def pod(**spec):
    return manifest("v1", "Pod", containers=[MAIN], **spec)


def torch(metadata=None, **spec):
    template = {"metadata": metadata or {}, "spec": {"containers": [MAIN], **spec}}
    return manifest("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs={"Master": {"template": template}})


def ray_job(**spec):
    return manifest("ray.io/v1", "RayJob", entrypoint="python a.py", clusterSelector={"a": "b"}, **spec)


def train_job(**spec):
    return manifest("trainer.kubeflow.org/v1alpha1", "TrainJob", runtimeRef={"name": "torch"}, **spec)


def lint(*manifests, kubernetes=None, **operators):
    text = "\n---\n".join(json.dumps(each, indent=1) for each in manifests)
    operators = {name.replace("_", "-"): version for name, version in operators.items()}
    found = kubeply.lint(text, kubernetes=kubernetes, operators=operators)
    return [f"{each.severity}[{each.code}]: {each.message} | {each.help}" for each in found if each.code in CODES]


@pytest.mark.parametrize(
    ("subject", "versions", "code", "words"),
    [
        (pod(**SIDECAR), {"kubernetes": "1.27"}, "pruned-field", "the first version to keep it is 1.29"),
        (pod(**SIDECAR), {"kubernetes": "1.28.9"}, "pruned-field", "`SidecarContainers` is off by default before 1.29"),
        (pod(hostUsers=False), {"kubernetes": "1.30"}, "pruned-field", "UserNamespacesSupport"),
        (pod(workloadRef={"name": "a", "podGroup": "b"}), {}, "pruned-field", "no known version keeps it by default"),
        (torch(**SIDECAR), {"training_operator": "1.7.0"}, "pruned-field", "first version to keep it is 1.8.0"),
        (torch(**SIDECAR), {"training_operator": "1.9.4", "kubernetes": "1.28"}, "pruned-field", "Kubernetes 1.28"),
        (torch(resources={}), {"training_operator": "1.9.3"}, "pruned-field", "1.9.4"),
        (torch({"generateName": "a"}), {}, "pruned-field", "`generateName`"),
        (ray_job(submitterConfig={}), {"kuberay": "1.1.1"}, "pruned-field", "upgrade to KubeRay 1.2.0"),
        (ray_job(deletionPolicy="DeleteSelf"), {"kuberay": "1.5.0"}, "pruned-field", "removed in 1.5.0"),
        (train_job(podSpecOverrides=[]), {"trainer": "2.1.0"}, "pruned-field", "podTemplateOverrides"),
        (train_job(trainer={"numProcPerNode": "auto"}), {"trainer": "2.2.0"}, "wrong-type", "a whole number"),
        (pod(novelty=1), {"kubernetes": "1.37.5"}, "unknown-field", "`novelty`"),
        (ray_job(novelty=1), {"kuberay": "1.7.9"}, "unknown-field", "`novelty`"),
        (manifest("batch/v1beta1", "CronJob"), {}, "api-version", "removed in 1.25 | write `apiVersion: batch/v1`"),
        (manifest("extensions/v1beta1", "Ingress"), {}, "api-version", "networking.k8s.io/v1`"),
        (manifest("apps/v1beta2", "Deployment"), {}, "api-version", "write `apiVersion: apps/v1`"),
        (manifest("v1", "Deployment"), {}, "api-version", "write `apiVersion: apps/v1`"),
        (manifest("apps/v1", "deployment"), {}, "api-version", "did you mean `Deployment`?"),
        (manifest("ray.io/v1", "Rayjob"), {}, "api-version", "did you mean `RayJob`?"),
        (manifest("ray.ai/v1", "RayJob"), {}, "api-version", "ray.io/v1"),
        (manifest("kubeflow.org/v1", "PytorchJob"), {}, "api-version", "did you mean `PyTorchJob`?"),
        (manifest("kubeflow.org/v1beta1", "TFJob"), {}, "api-version", "kubeflow.org/v1`"),
        (manifest("resource.k8s.io/v1", "ResourceClaim"), {"kubernetes": "1.33"}, "api-version", "came with 1.34"),
        (manifest("resource.k8s.io/v1beta1", "ResourceClaim"), {"kubernetes": "1.33"}, "api-version", "by default"),
        (
            manifest("kubeflow.org/v1", "JAXJob", jaxReplicaSpecs={}),
            {"training_operator": "1.8"},
            "operator-missing",
            "1.9",
        ),
    ],
)
def test_what_a_version_lacks_is_refused(subject, versions, code, words):
    (found,) = lint(subject, **versions)
    assert found.startswith(f"error[{code}]")
    assert words in found


@pytest.mark.parametrize(
    ("subject", "versions"),
    [
        (pod(**SIDECAR), {"kubernetes": "1.29"}),
        (pod(hostUsers=True), {"kubernetes": "1.30"}),
        (torch(**SIDECAR), {"training_operator": "v1.8.0-rc.0"}),
        (torch(resources={}), {"training_operator": "1.9"}),
        (torch(resources={}), {"training_operator": "1.9.7"}),
        (ray_job(submitterConfig={}), {"kuberay": "1.2.9"}),
        (train_job(trainer={"numProcPerNode": "auto"}), {"trainer": "2.1.0"}),
        (manifest("kubeflow.org/v1", "Notebook", anything=1), {}),
        (manifest("argoproj.io/v1alpha1", "ApplicationSet", anything=1), {}),
        (manifest("batch.example.com/v1alpha1", "Job", anything=1), {}),
        (manifest("scheduling.x-k8s.io/v1alpha1", "PodGroup", minMember=1), {}),
    ],
)
def test_what_a_version_has_passes(subject, versions):
    assert lint(subject, **versions) == []


def test_a_newer_version_warns_once_and_refuses_no_new_field():
    (found,) = lint(pod(novelty=1, dnsPolicy="Novel"), manifest("apps/v9", "Novelty"), kubernetes="1.60")
    assert found.startswith("warning[unknown-version]: Kubernetes 1.60 is newer")
    (found,) = lint(ray_job(novelty=1), ray_job(), kuberay="3.0.0")
    assert found.startswith("warning[unknown-version]: KubeRay 3.0.0 is newer")


def test_an_older_version_is_named_and_still_lacks_what_the_oldest_known_one_does():
    warning, error = sorted(lint(pod(**SIDECAR), kubernetes="1.19"), reverse=True)
    assert warning.startswith("warning[unknown-version]: Kubernetes 1.19 is older")
    assert error.startswith("error[pruned-field]: Kubernetes 1.19 drops")
    assert lint(pod(), kubernetes="1.25") == []


def test_a_newer_version_still_has_what_can_be_judged_judged():
    def codes(subject, **versions):
        return sorted(found.partition(":")[0] for found in lint(subject, **versions) if "unknown-version" not in found)

    assert codes(pod(hostNetwork="yes", nodeSelecter={}), kubernetes="1.60") == [
        "error[wrong-type]",
        "warning[unknown-field]",
    ]
    assert codes(torch(novelty=1), kubernetes="1.60", training_operator="1.9.4") == ["error[unknown-field]"]
    assert codes(torch(novelty=1), kubernetes="1.34", training_operator="3.0") == ["error[unknown-field]"]
    assert codes(torch(novelty=1), kubernetes="1.60", training_operator="3.0") == []


def test_the_warning_is_at_the_line_that_states_the_version():
    origin = Origin(Source("cluster.yaml"), 4)
    target = Target(kubernetes=(1, 60), version_origins={"kubernetes": origin})
    findings = check_structure(Manifest(node_of(pod()), target))
    assert [finding.at for finding in findings if finding.code == "unknown-version"] == [origin]


@pytest.mark.parametrize(
    ("api_version", "installed", "missing"),
    [
        ("kubeflow.org/v1", "training-operator", None),
        ("kubeflow.org/v1", "mpi-operator", "training-operator"),
        ("kubeflow.org/v2beta1", "mpi-operator", None),
        ("kubeflow.org/v2beta1", "training-operator", "mpi-operator"),
    ],
)
def test_each_mpi_job_needs_its_own_operator(api_version, installed, missing):
    target = Target(operators={installed: (1, 9) if installed == "training-operator" else (0, 6)})
    findings = check_structure(Manifest(node_of(manifest(api_version, "MPIJob", mpiReplicaSpecs={})), target))
    assert [(each.code, missing in each.message) for each in findings] == [("operator-missing", True)] * bool(missing)


def test_the_example_in_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "versions.md").read_text()
    blocks = dict(re.findall(r"```(yaml|text)\n(.*?)```", page, re.DOTALL)[1::-1])
    found = kubeply.lint(blocks["yaml"], name="job.yaml", operators={"training-operator": "1.7.0"})
    assert [str(each) for each in found if each.code in CODES] == blocks["text"].splitlines()


def test_an_operators_own_lists_and_rules_allow_for_a_version_that_is_not_known():
    def severities(policy, version):
        job = torch()
        job["spec"]["runPolicy"] = {"cleanPodPolicy": policy}
        found = lint(job, training_operator=version)
        return [each.partition("[")[0] for each in found if "cleanPodPolicy" in each]

    assert severities("Failed", "1.9.4") == severities("Runing", "1.9.4") == ["error"]
    assert severities("Failed", "3.0") == []
    assert severities("Runing", "3.0") == severities("Failed", "1.4") == ["warning"]
