"""Launches with the real things: an API server, Hera, the Kubernetes client and NumPy."""

import importlib
import json

import pytest

import kubeply
from support.needs import unavailable

PROJECT = """
    @Cluster test, namespace: launches, labels: {team: ml}
    kubernetes: "1.34"
    operators: {argo-workflows: 3.7.0}
    pod: {nodeSelector: {pool: batch}}
    images: {docker.io/*: {name: mirror.example.com/*}}
    rules: [{field: container.image, notPattern: ".*:latest"}]
    ---
    @Task tune
    type: Job
    manual: true
    vars: {rate: 1, size: small}
    container: {image: "acme/tune:1", volumeMounts: [{name: c, mountPath: /c}, {name: d, mountPath: /d}]}
    pod: {volumes: [{name: c, configMap: {name: c}}, {name: d, persistentVolumeClaim: {claimName: data}}]}
    configMaps: {c: {data: {c.yaml: {rate: "${{ vars.rate }}", size: "${{ vars.size }}"}}}}
    objects:
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}
"""
SWEEP = "--matrix", "rate=[1, 2, 3]", "--matrix", "size=[small, large]"


def test_one_run_is_cleaned_up_and_the_others_remain(workspace, apiserver):
    def kubectl(*arguments, input=None):
        done = apiserver.kubectl("--namespace", "launches", *arguments, input=input)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def live(kind):
        items = json.loads(kubectl("get", kind, "-o", "json"))["items"]
        return sorted(each["metadata"]["name"] for each in items if "deletionTimestamp" not in each["metadata"])

    workspace.layers(PROJECT)
    kubectl("create", "namespace", "launches")
    for launch in (["--run", "a"], ["--run", "b"], ["--run", "c", *SWEEP]):
        run = workspace.run("render", "tune", "--strict", *launch)
        assert run.status == 0, run.stderr
        kubectl("apply", "-f", "-", input=run.stdout)
    sweep = [f"tune-c-{number}" for number in range(6)]
    assert (live("jobs"), len(live("configmaps"))) == (["tune-a", "tune-b", *sweep], 8)

    everything = "jobs,configmaps,persistentvolumeclaims"
    kubectl("delete", everything, "--wait=false", "-l", "kubeply.dev/task=tune,kubeply.dev/run=a")
    assert (live("jobs"), len(live("configmaps")), live("pvc")) == (["tune-b", *sweep], 7, ["data"])
    kubectl("delete", everything, "--wait=false", "-l", "kubeply.dev/task=tune,kubeply.dev/run=c")
    assert (live("jobs"), len(live("configmaps")), live("pvc")) == (["tune-b"], 1, ["data"])


def installed(module):
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        return unavailable(f"the Python package {module.partition('.')[0]} is not installed")


@pytest.fixture
def project(workspace):
    return kubeply.Project(workspace.layers(PROJECT).root)


def test_numpys_numbers_are_written_as_they_print(project):
    numpy = installed("numpy")
    launch = project.render(vars={"size": numpy.int64(2)}, matrix={"rate": numpy.array([0.1, 3], dtype="float32")})
    configs = [each["data"]["c.yaml"] for each in launch.manifests if each["kind"] == "ConfigMap"]
    assert configs == ["rate: 0.1\nsize: 2\n", "rate: 3.0\nsize: 2\n"]


def test_a_job_of_the_kubernetes_client_gets_the_clusters_settings(project):
    client = installed("kubernetes.client")

    def job(image):
        port = client.V1ContainerPort(container_port=80)
        size = client.V1ResourceRequirements(limits={"cpu": "1", "memory": "1Gi"})
        main = client.V1Container(name="main", image=image, ports=[port], resources=size, working_dir="/w")
        template = client.V1PodTemplateSpec(spec=client.V1PodSpec(restart_policy="Never", containers=[main]))
        spec = client.V1JobSpec(backoff_limit=0, template=template)
        return client.V1Job(api_version="batch/v1", kind="Job", metadata=client.V1ObjectMeta(name="made"), spec=spec)

    (made,) = project.render(manifests=[job("acme/a:1")], run="a").manifests
    pod = made["spec"]["template"]["spec"]
    assert (made["metadata"]["name"], made["metadata"]["namespace"]) == ("made-a", "launches")
    assert (made["spec"]["backoffLimit"], pod["nodeSelector"]) == (0, {"pool": "batch"})
    assert pod["containers"] == [
        {
            "name": "main",
            "image": "mirror.example.com/acme/a:1",
            "ports": [{"containerPort": 80}],
            "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
            "workingDir": "/w",
        }
    ]
    with pytest.raises(kubeply.KubeplyError, match=r'manifests\[0\].*\["containers"\]\[0\]\["image"\].*constraint'):
        project.render(manifests=[job("acme/a:latest")])


@pytest.mark.parametrize("form", [lambda workflow: workflow, lambda workflow: workflow.build()], ids=["own", "model"])
def test_a_workflow_of_hera_gets_the_clusters_settings(project, form):
    hera = installed("hera.workflows")
    with hera.Workflow(generate_name="made-", entrypoint="steps") as workflow:
        say = hera.Container(
            name="say",
            image="acme/a:1",
            command=["echo", "{{inputs.parameters.word}}"],
            inputs=[hera.Parameter(name="word")],
        )
        with hera.DAG(name="steps"):
            say(name="first", arguments={"word": "a"}) >> say(name="second", arguments={"word": "b"})

    (made,) = project.render(manifests=[form(workflow)], run="a").manifests
    assert made["metadata"] == {
        "generateName": "made-a-",
        "namespace": "launches",
        "labels": {"team": "ml", "kubeply.dev/run": "a", "kubeply.dev/task": "made"},
    }
    (step,) = (each for each in made["spec"]["templates"] if each["name"] == "say")
    assert (step["nodeSelector"], step["metadata"]["labels"]["kubeply.dev/run"]) == ({"pool": "batch"}, "a")
    assert step["container"]["image"] == "mirror.example.com/acme/a:1"
    assert step["container"]["command"] == ["echo", "{{inputs.parameters.word}}"]
