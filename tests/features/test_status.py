"""`status` on operators' kinds, against a real API server on loopback. The tests write what an operator would."""

import json
import shutil

import pytest

from kubeply import Project
from support import needs
from support.apiserver import PROGRAMS, running_apiserver
from support.controllers import record_event, set_status, until

OPERATORS = (
    "{kuberay: 1.4.2, training-operator: 1.9.4, trainer: 2.1.0, jobset: 0.12.0, lws: 0.10.0, volcano: 1.15.1, "
    "spark-operator: 2.5.2, kserve: 0.20.0, kueue: 0.19.2}"
)
CUSTOM = {
    "RayJob": "ray.io/v1",
    "RayCluster": "ray.io/v1",
    "PyTorchJob": "kubeflow.org/v1",
    "TrainJob": "trainer.kubeflow.org/v1alpha1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "LeaderWorkerSet": "leaderworkerset.x-k8s.io/v1",
    "Job": "batch.volcano.sh/v1alpha1",
    "SparkApplication": "sparkoperator.k8s.io/v1beta2",
    "InferenceService": "serving.kserve.io/v1beta1",
    "LLMInferenceService": "serving.kserve.io/v1alpha2",
    "Workload": "kueue.x-k8s.io/v1beta2",
    "Crew": "acme.example.com/v1",
    "Shift": "acme.example.com/v1",
}
ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    for program in PROGRAMS:
        needs.program(program)
    folder = tmp_path_factory.mktemp("status")
    for kind, api_version in CUSTOM.items():
        (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
        versions = [{"name": version, "served": True, "storage": True, "schema": ANYTHING}]
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
        metadata = {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        (folder / f"{kind}.json").write_text(json.dumps({**head, "metadata": metadata, "spec": spec}))
    with running_apiserver(folder) as server:
        server.use_crds(*folder.glob("*.json"))
        yield server


class Live:
    def __init__(self, server, workspace):
        self.server, self.workspace = server, workspace
        self.namespace = workspace.root.name.lower().replace("_", "-")[-40:].strip("-")

    def write(self, text):
        head = f"apiVersion: kubeply/v1\nkind: Cluster\nmetadata: {{name: prod, namespace: {self.namespace}}}\n"
        self.workspace.layers(f"{head}operators: {OPERATORS}\n---\n{text}")

    def deploy(self, text, *arguments, **fields):
        """Gives the live workload."""
        self.write(text)
        manifests = self.workspace.run("render", *arguments).manifests
        workload, *others = sorted(manifests, key=lambda each: each["kind"] == "Secret")
        for each in others:
            self.create(each)
        return self.create(workload | fields)

    def create(self, manifest, owner=None):
        root = "/api" if manifest["apiVersion"] == "v1" else "/apis"
        if owner:
            reference = {key: owner[key] for key in ("apiVersion", "kind")}
            reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
            manifest["metadata"]["ownerReferences"] = [reference]
        path = f"{root}/{manifest['apiVersion']}/namespaces/{self.namespace}/{manifest['kind'].lower()}s"
        code, made = self.server.request("POST", path, manifest)
        assert code == 201, made
        return made

    def between(self, kind, owner, **fields):
        return self.create(
            {"apiVersion": CUSTOM[kind], "kind": kind, "metadata": {"generateName": "made-"}, **fields}, owner
        )

    def pod(self, owner, main="main", labels=None, name="p", spec=None, **container):
        containers = [{"name": main, "image": "app:1", **container}, {"name": "injected", "image": "mesh:1"}]
        metadata = {"generateName": f"{name}-", "labels": labels or {}}
        body = {"containers": containers, "restartPolicy": "Never", **(spec or {})}
        pod = self.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": body}, owner)
        set_status(self.server, pod)
        return pod

    def status(self, *arguments, **env):
        return self.workspace.run("status", *arguments, env=self.server.env | env)


@pytest.fixture
def live(server, workspace):
    return Live(server, workspace)


def roles(first, second, count=", replicas: 2", head=""):
    return (
        f"container: {{image: 'app:1'}}\nroles:\n"
        f"  {first}: {{container: {{env: [{{name: PART, value: first}}]}}{head}}}\n"
        f"  {second}: {{container: {{env: [{{name: PART, value: second}}]}}{count}}} # SECOND\n"
    )


CREW = """\
---
apiVersion: kubeply/v1
kind: WorkloadKind
metadata: {name: crew}
for: {group: acme.example.com, kind: Crew}
roles:
  chief: {at: spec.chief, template: template, main: main}
  hand: {at: spec.hand, template: template, count: replicas, main: main}
"""
CREW_OBJECT = "{apiVersion: acme.example.com/v1, kind: Crew, metadata: {name: t}, spec: {chief: {}, hand: {}}}"
SPARK = (
    "spec: {type: Python, sparkVersion: 4.0.0, mainApplicationFile: 'local:///a.py'}\npod: {serviceAccountName: s}\n"
)
# The task, the kind between it and its pods, the label that has the role, and each role's label and main container.
KINDS = {
    "ray": (
        "type: RayJob\nspec: {entrypoint: python a.py, submissionMode: HTTPMode}\n" + roles("head", "worker"),
        "RayCluster",
        "ray.io/node-type",
        [("head", "ray-head"), ("worker", "ray-worker")],
    ),
    "kubeflow": (
        "type: PyTorchJob\n" + roles("master", "worker"),
        None,
        "training.kubeflow.org/replica-type",
        [("master", "pytorch"), ("worker", "pytorch")],
    ),
    "jobset": (
        "type: JobSet\n" + roles("lead", "crew", head=", replicas: 1"),
        "Shift",
        "jobset.sigs.k8s.io/replicatedjob-name",
        [("lead", "main"), ("crew", "main")],
    ),
    "lws": (
        "type: LeaderWorkerSet\nspec: {leaderWorkerTemplate: {size: 2}}\n" + roles("leader", "worker", ""),
        "Shift",
        "leaderworkerset.sigs.k8s.io/worker-index",
        [("0", "main"), ("1", "main")],
    ),
    "volcano": (
        "type: VolcanoJob\n" + roles("ps", "trainer", head=", replicas: 1"),
        None,
        "volcano.sh/task-spec",
        [("ps", "main"), ("trainer", "main")],
    ),
    "spark": (
        f"type: SparkApplication\n{SPARK}" + roles("driver", "executor", ", instances: 2"),
        None,
        "spark-role",
        [("driver", "spark-kubernetes-driver"), ("executor", "spark-kubernetes-executor")],
    ),
    "kserve": (
        "type: InferenceService\n" + roles("predictor", "transformer", ""),
        "Shift",
        "component",
        [("predictor", "kserve-container"), ("transformer", "kserve-container")],
    ),
    "llm": (
        "type: LLMInferenceService\nspec: {model: {uri: 'hf://a/b'}}\n" + roles("main", "prefill", ""),
        "Shift",
        "app.kubernetes.io/component",
        [("llminferenceservice-workload", "main"), ("llminferenceservice-workload-prefill", "main")],
    ),
    "described": (
        "from: _crew.yaml\n" + roles("chief", "hand") + CREW,
        "Shift",
        "acme.example.com/duty",
        [("chief", "main"), ("hand", "main")],
    ),
}


@pytest.mark.parametrize("name", KINDS)
def test_a_pod_is_held_to_its_own_role_even_when_it_looks_like_another(live, name):
    task, between, key, marks = KINDS[name]
    live.workspace.write("profiles/_crew.yaml", CREW_OBJECT)
    workload = live.deploy(f"@Task t\n{task}")
    owner = live.between(between, workload) if between else workload

    def pod(number, value):
        labels = {key: marks[number][0]}
        labels |= {"sparkoperator.k8s.io/app-name": "t", "serving.kserve.io/inferenceservice": "t"}
        env = [{"name": "ADDED", "value": "1"}, {"name": "PART", "value": value}]
        return live.pod(owner, marks[number][1], labels, env=env, spec={"serviceAccountName": "s"})

    pod(0, "first"), pod(1, "second")
    live.pod(None, labels={key: marks[1][0]})  # with the same labels, but nobody's
    run = live.status()
    assert run == (0, "prod, through the context local: all is well; 1 workload (1 running), 2 pods\n", "")
    pod(1, "first"), pod(1, "first")
    run = live.status()
    assert (run.status, run.faults) == (1, [("pod-differs", live.workspace.place("SECOND"))])
    assert "error[pod-differs]: 2 `" in run.stderr
    assert "have another `container.env[name=PART].value`" in run.stderr


def test_a_train_job_is_held_to_what_it_states_and_not_to_its_runtime(live):
    task = "@Task t\ntype: TrainJob\nspec: {runtimeRef: {name: torch-distributed}}\ncontainer:\n  image: 'app:1'\n"
    job_set = live.between("JobSet", live.deploy(f"{task}  resources: {{limits: {{cpu: 0.5}}}} # SIZE\n"))
    labels = {"jobset.sigs.k8s.io/replicatedjob-name": "node"}
    live.pod(job_set, "node", labels, command=["torchrun"], resources={"limits": {"cpu": "500m"}})
    live.pod(job_set, "dataset", {"jobset.sigs.k8s.io/replicatedjob-name": "dataset-initializer"}, image="init:1")
    assert live.status().status == 0
    live.pod(job_set, "node", labels, resources={"limits": {"cpu": "2"}})
    assert live.status().faults == [("pod-differs", live.workspace.place("SIZE"))]


RAY = """@Task t
type: RayCluster
container: {image: 'app:1'}
roles:
  head: {container: {command: [echo, hello]}}
  worker:
    groups:
      small: {replicas: 1, container: {resources: {limits: {memory: 1Gi}}}}
      large: {replicas: 1, container: {resources: {limits: {memory: 9Gi}}}} # LARGE
allow: [ray-start-command]
"""


def test_a_group_has_its_own_line_and_what_kuberay_rewrites_is_no_fault(live):
    cluster = live.deploy(RAY)
    live.pod(cluster, "ray-head", {"ray.io/node-type": "head"}, command=["/bin/bash"], args=["echo hello && ray start"])
    labels = {"ray.io/node-type": "worker", "ray.io/group": "large"}
    worker = live.pod(cluster, "ray-worker", labels, resources={"limits": {"memory": "9216Mi"}})
    assert live.status().status == 0
    set_status(live.server, worker, "Failed", state={"terminated": {"exitCode": 137, "reason": "OOMKilled"}})
    run = live.status()
    assert run.faults == [("not-running", live.workspace.place("LARGE"))]
    assert "1 `large` pod of `RayCluster/t` was killed for memory" in run.stderr


JOB = """@Task t
type: Job
container:
  image: 'app:1'
  resources:
    limits:
      nvidia.com/gpu: 8 # GPUS
"""
QUEUED = "patches: [{kind: Job, metadata: {labels: {kueue.x-k8s.io/queue-name: team}}}] # QUEUE\n"


@pytest.mark.parametrize(
    ("message", "label"),
    [
        (
            "couldn't assign flavors to pod set main: insufficient unused quota for nvidia.com/gpu in flavor a, 8 more",
            "GPUS",
        ),
        ("LocalQueue team doesn't exist", "QUEUE"),
    ],
)
def test_a_queues_reason_is_quoted(live, message, label):
    condition = {"type": "QuotaReserved", "status": "False", "reason": "Pending", "message": message}
    live.between("Workload", live.deploy(JOB + QUEUED), status={"conditions": [condition]})
    run = live.status()
    assert run.faults == [("not-running", live.workspace.place(label))]
    assert f"the cluster says: Pending: {message}" in run.stderr


def test_an_operators_reason_is_quoted_and_a_finished_job_is_well(live):
    task = "@Task t\ntype: RayJob\ncontainer: {image: 'app:1'}\n"
    task += "spec:\n  entrypoint: a\n  activeDeadlineSeconds: 600 # TIME\n"
    job = live.deploy(task, status={"jobDeploymentStatus": "Failed", "reason": "DeadlineExceeded"})
    assert live.status().faults == [("not-running", live.workspace.place("TIME"))]
    path = f"/apis/ray.io/v1/namespaces/{live.namespace}/rayjobs/{job['metadata']['name']}"
    live.server.request("PATCH", path, {"status": {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}})
    assert "all is well; 1 workload (1 finished)" in live.status().stdout


def test_no_pods_and_no_reason_is_a_warning(live):
    live.deploy(JOB)
    run = live.status()
    assert (run.status, [code for code, _ in run.faults], "all is well" in run.stdout) == (0, ["no-pods"], False)
    assert live.status("--strict").status == 1


def test_a_launch_is_found_by_its_options_and_a_manual_task_only_by_name(live):
    task = "@Task t\nmanual: true\ntype: Job\nparams: {data: {}}\n"
    task += "container: {image: 'app:1', args: ['${{ vars.data }}']}\n"
    launch = "t", "--run", "7", "--set", "vars.data=a"
    live.pod(live.deploy(task, *launch), args=["a"], labels={"kubeply.dev/run": "7", "kubeply.dev/task": "t"})
    assert live.status(*launch).status == 0
    assert live.workspace.run("verify", *launch, env=live.server.env).status == 0
    assert live.status(*launch[:-1], "vars.data=b").faults[0][0] == "pod-differs"
    assert live.status("t", "--run", "8", *launch[3:]).faults[0][0] == "not-applied"
    live.workspace.write(
        "profiles/c.yaml", "@Task c\nobjects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]\n"
    )
    assert [each["message"] for each in json.loads(live.status("--format", "json").stdout)["diagnostics"]] == [
        f"`ConfigMap/c` is not on the cluster, in the namespace `{live.namespace}`"
    ]


SECRET = """@Task t
type: Job
vars: {password: open-sesame}
container: {image: 'app:1', env: [{name: PASSWORD, value: '${{ vars.password }}'}]}
objects: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: '${{ vars.password }}'}}]
"""


def test_it_only_lists_never_asks_for_a_secret_and_quotes_text_as_text(live, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "kubectl").write_text(f'#!/bin/sh\necho "$@" >> {folder}/calls\nexec {shutil.which("kubectl")} "$@"\n')
    (folder / "kubectl").chmod(0o755)
    job, counts = live.deploy(SECRET), []
    for _ in range(2):
        for _ in range(5):
            pod = live.pod(job, env=[{"name": "PASSWORD", "value": "shut-sesame"}], spec={"nodeName": "n"})
            set_status(live.server, pod, "Pending", state={"waiting": {"reason": "ContainerCreating"}})
            record_event(live.server, pod, "FailedMount", "no open-sesame\n::error::\x1b[2J")
        (folder / "calls").write_text("")
        run = live.status(PATH=f"{folder}:/usr/bin:/bin")
        calls = (folder / "calls").read_text().lower().splitlines()
        counts.append(len(calls))
    assert counts[0] == counts[1]
    assert all((" get " in call and "secret" not in call) or call == "config current-context" for call in calls)
    assert sorted(code for code, _ in run.faults) == ["not-running", "pod-differs"]
    assert "10 pods of `Job/t` cannot mount a volume" in run.stderr
    assert "no (hidden) ::error::\\x1b[2J" in run.stderr
    assert "sesame" not in run.stderr + live.status("--format", "json").stdout


def test_verify_quotes_no_secret(live):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
    check = {"expression": "object.metadata.name != 'weak'", "messageExpression": "'too weak: ' + object.data.key"}
    live.server.request("POST", "/api/v1/namespaces", {"metadata": {"name": live.namespace}})
    root, name = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic", {"name": "weak"}
    live.server.request(
        "POST",
        f"{root}ies",
        {"metadata": name, "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}},
    )
    binding = {"policyName": "weak", "validationActions": ["Deny"]}
    live.server.request("POST", f"{root}ybindings", {"metadata": name, "spec": binding})
    live.write(
        "@Task t\nobjects:\n- apiVersion: v1\n  kind: Secret\n  metadata: {name: weak}\n  stringData: {key: sesame}\n"
    )
    run = until(lambda: (run := live.workspace.run("verify", env=live.server.env)).status and run)
    assert "too weak: (hidden)" in run.stderr


def test_in_python_faults_are_returned(live, monkeypatch):
    live.write(JOB)
    for name, value in live.server.env.items():
        monkeypatch.setenv(name, value)
    status = Project(live.workspace.root).status()
    assert (status.is_well, status.context, [each.code for each in status.diagnostics]) == (
        False,
        "local",
        ["not-applied"],
    )
    assert [(each.task, each.state) for each in status.workloads] == [("t", "absent")]
