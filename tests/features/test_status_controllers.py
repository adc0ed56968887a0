"""`status` and `diff --live` beside Kubernetes' real scheduler, admission and controllers, on loopback."""

import json
from pathlib import Path

import pytest

from support import needs
from support.controllers import PROGRAMS, apply, items, record_event, running_cluster, set_status, start_pods, until
from support.inventories import thing
from support.workspace import Workspace

EXAMPLE = Path(__file__).parents[2]
CLUSTER = "apiVersion: kubeply/v1\nkind: Cluster\nmetadata: {name: prod, namespace: NAMESPACE}\n---\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    for program in PROGRAMS:
        needs.program(program)
    with running_cluster(tmp_path_factory.mktemp("cluster")) as server:
        add_node(server, "plain", {})
        yield server


def add_node(server, name, labels):
    room = {"cpu": "1000", "memory": "4Ti", "pods": "200", "nvidia.com/gpu": "64", "ephemeral-storage": "9Ti"}
    node = {
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **labels}},
        "status": {"allocatable": room},
    }
    assert server.request("POST", "/api/v1/nodes", node)[0] in (201, 409)


def bounded(server, namespace):
    """With a LimitRange that fills in what a container leaves out, and a quota."""
    limits = {"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}, "max": {"cpu": "600", "memory": "500Gi"}}
    apply(
        server,
        thing("v1", "Namespace", namespace),
        thing("v1", "LimitRange", "bounds", namespace, spec={"limits": [limits]}),
        thing("v1", "ResourceQuota", "share", namespace, spec={"hard": {"requests.cpu": "500", "pods": "99"}}),
    )
    until(lambda: items(server, namespace, "serviceaccounts"))
    until(lambda: all("used" in each["status"] for each in items(server, namespace, "resourcequotas")))


@pytest.mark.parametrize(
    ("cluster", "tasks"), [("dev", ["sweep-*"]), ("prod", ["ranker-api", "vector-index", "feature-cache"])]
)
def test_the_examples_workloads_show_no_difference(server, cluster, tasks):
    example, choice = Workspace(EXAMPLE), [*tasks, "--cluster", cluster]
    objects = example.run("render", *choice).manifests
    workloads = [each for each in objects if each["kind"] in ("Job", "Deployment", "StatefulSet")]
    assert {each["kind"] for each in workloads} == ({"Job"} if cluster == "dev" else {"Deployment", "StatefulSet"})
    for number, each in enumerate(workloads):
        namespace, pod = each["metadata"]["namespace"], each["spec"]["template"]["spec"]
        bounded(server, namespace)
        apply(server, thing("v1", "ServiceAccount", pod.get("serviceAccountName", "default"), namespace))
        if name := pod.get("priorityClassName"):
            apply(server, thing("scheduling.k8s.io/v1", "PriorityClass", name, value=1))
        for zone in "abc":
            add_node(
                server,
                f"{cluster}-{number}{zone}",
                {"topology.kubernetes.io/zone": zone, **pod.get("nodeSelector", {})},
            )
        for claim in (
            volume["persistentVolumeClaim"] for volume in pod.get("volumes", ()) if "persistentVolumeClaim" in volume
        ):
            bind(server, namespace, claim["claimName"])
        for claim in each["spec"].get("volumeClaimTemplates", ()):
            for index in range(each["spec"]["replicas"]):
                bind(server, namespace, f"{claim['metadata']['name']}-{each['metadata']['name']}-{index}")
    served = server.kubectl("api-versions").stdout.split()
    assert [each["kind"] for each in objects if each["apiVersion"] not in served] == []
    apply(server, *objects)
    for each in workloads:
        if each["spec"].get("suspend"):  # as its queue would
            server.kubectl(
                "-n",
                each["metadata"]["namespace"],
                "patch",
                "job",
                each["metadata"]["name"],
                "-p",
                '{"spec": {"suspend": false}}',
            )

    def settled():
        for namespace in {each["metadata"]["namespace"] for each in workloads}:
            start_pods(server, namespace)
        run = example.run("status", *choice, "--format", "json", env=server.env)
        data = json.loads(run.stdout)
        assert {each["code"] for each in data["diagnostics"]} <= {"not-running", "no-pods"}
        return not data["diagnostics"] and data

    assert [each["state"] for each in until(settled)["workloads"]] == ["running"] * len(workloads)
    run = example.run("diff", "--live", "--exit-code", *choice, env=server.env)
    assert (run.status, run.stdout) == (0, "No changes against the live cluster of the context local\n")


def bind(server, namespace, name):
    """As a provisioner would."""
    size = {"accessModes": ["ReadWriteMany"]}
    volume = thing(
        "v1", "PersistentVolume", name, spec={**size, "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/v"}}
    )
    claim = thing(
        "v1",
        "PersistentVolumeClaim",
        name,
        namespace,
        spec={**size, "volumeName": name, "resources": {"requests": {"storage": "1Gi"}}},
    )
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    apply(server, volume, claim)


def waiting(reason, message):
    return lambda server, pod: set_status(
        server, pod, "Pending", state={"waiting": {"reason": reason, "message": message}}
    )


def out_of_memory(server, pod):
    last = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "THE END OF ITS LOG"}}
    set_status(server, pod, state={"waiting": {"reason": "CrashLoopBackOff"}}, lastState=last, restartCount=3)


def probed(server, pod):
    set_status(server, pod, lastState={"terminated": {"exitCode": 137, "reason": "Error"}}, restartCount=1)
    record_event(server, pod, "Unhealthy", "Liveness probe failed: HTTP probe failed with statuscode: 500")
    record_event(server, pod, "Killing", "Container main failed liveness probe, will be restarted", "Normal")


def unmounted(server, pod):
    waiting("ContainerCreating", "")(server, pod)
    record_event(server, pod, "FailedMount", 'MountVolume.SetUp failed for volume "keys" : secret "tls" not found')


def edited(server, pod):
    server.kubectl("-n", pod["metadata"]["namespace"], "set", "image", f"pod/{pod['metadata']['name']}", "main=app:9")
    set_status(server, pod)


VOLUME = "container:\n  volumeMounts: [{name: keys, mountPath: /k}]\npod:\n  volumes:\n    - name: keys\n      "
KEY = "container:\n  env:\n    - name: A\n      valueFrom:\n        configMapKeyRef:\n          name: c\n"
KEY += "          key: lost # HERE"
LIMITS = "container:\n  resources:\n    limits:\n      ephemeral-storage: 1Gi\n      "
# The workload's type, its Profile, what the cluster says, and what a kubelet or a person does to each pod.
FAULTS = {
    "quota": ("Job", LIMITS + "cpu: 550 # HERE", "exceeded quota", None),
    "range": ("Deployment", LIMITS + "memory: 600Gi # HERE", "maximum memory", None),
    "account": ("StatefulSet", "pod:\n  serviceAccountName: lost # HERE", 'serviceaccount "lost" not found', None),
    "priority": ("Job", "pod:\n  priorityClassName: lost # HERE", "no PriorityClass", None),
    "selector": ("Deployment", "pod:\n  nodeSelector:\n    pool: lost # HERE", "node affinity/selector", None),
    "devices": ("Job", LIMITS + "nvidia.com/gpu: 80 # HERE", "Insufficient nvidia", None),
    "claim": (
        "StatefulSet",
        VOLUME + "persistentVolumeClaim:\n        claimName: lost # HERE",
        '"lost" not found',
        None,
    ),
    "image": (
        "Deployment",
        'container:\n  image: "app:lost" # HERE',
        "manifest unknown",
        waiting("ErrImagePull", "manifest unknown"),
    ),
    "key": ("Job", KEY, "key lost", waiting("CreateContainerConfigError", "couldn't find key lost in ConfigMap a/c")),
    "memory": ("Deployment", LIMITS + "memory: 64Mi # HERE", "OOMKilled", out_of_memory),
    "probe": ("StatefulSet", "container:\n  livenessProbe: # HERE\n    httpGet: {port: 80}", "statuscode: 500", probed),
    "mount": ("Deployment", VOLUME + "secret:\n        secretName: tls # HERE", "FailedMount", unmounted),
    "edit": ("Job", 'container:\n  image: "app:2" # HERE', "app:9", edited),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_at_its_line(server, workspace, name):
    type, profile, words, act = FAULTS[name]
    bounded(server, name)
    replicas = "spec: {replicas: 3}\n" * (type == "Deployment")
    base = '@Profile base\ncontainer: {image: "app:1"}\n---\n'
    layers = f"{base}@Profile shared\n{profile}\n---\n@Task app\ntype: {type}\nuses: [base, shared]\n{replicas}"
    workspace.layers(CLUSTER.replace("NAMESPACE", name) + layers)
    apply(server, *workspace.run("render").manifests)

    def placed():
        pods = [pod for pod in items(server, name, "pods") if pod["spec"].get("nodeName")]
        return len(pods) == (3 if replicas else 1) and pods

    for pod in until(placed) if act else ():
        act(server, pod)
    run = until(lambda: words in (run := workspace.run("status", env=server.env)).stderr and run)
    assert (run.status, run.faults) == (
        1,
        [("pod-differs" if name == "edit" else "not-running", workspace.place("HERE"))],
    )
    assert "THE END OF ITS LOG" not in run.stderr
    assert not (act and replicas) or "3 pods of `Deployment/app`" in run.stderr
    assert workspace.run("diff", "--live", "--exit-code", env=server.env).status == 0


def test_a_fault_that_is_mended_leaves_events_but_is_not_reported(server, workspace):
    bounded(server, "mended")
    task = '@Task app\ntype: Job\npod: {serviceAccountName: late}\ncontainer: {image: "app:1"}\n'
    apply(server, *workspace.layers(CLUSTER.replace("NAMESPACE", "mended") + task).run("render").manifests)
    until(lambda: "cannot create its pods" in workspace.run("status", env=server.env).stderr)
    apply(server, thing("v1", "ServiceAccount", "late", "mended"))
    (pod,) = until(lambda: [each for each in start_pods(server, "mended") if each["status"]["phase"] == "Running"])
    record_event(server, pod, "FailedMount", "it took a while")
    well = "prod, through the context local: all is well; 1 workload (1 running), 1 pod\n"
    assert workspace.run("status", env=server.env) == (0, well, "")
