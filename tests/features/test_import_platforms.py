"""Flyte's settings and PodTemplates, and Ray's launcher format."""

import copy
import json
import random
import re

import pytest

from support.workspace import load_yaml

TASKS = """
    @Task job
    type: Job
    uses: [flyte]
    container: {image: "app:1"}
    pod: {initContainers: [{name: fetch, image: "fetch:1"}]}
    ---
    @Task ray
    type: RayJob
    uses: [flyte]
    container: {image: "app:1"}
    spec: {entrypoint: python a.py}
    roles:
      worker: {replicas: 1, container: {resources: {limits: {nvidia.com/gpu: 1}}}}
"""
PLUGINS = """
k8s:
  default-labels: {team: ml}
  default-env-vars: [{VERSION: 1.10}, {TEXT: "${{ x }}"}]
  default-env-from-secrets: [tokens]
  default-tolerations: [{key: ml, value: true}]
  scheduler-name: batch
  image-pull-policy: Always
  add-tolerations-for-extended-resources: [nvidia.com/gpu]
  interruptible-tolerations: [{key: spot, operator: Exists}]
  interruptible-node-selector-requirement: {key: spot, operator: Exists}
  non-interruptible-node-selector-requirement: {key: spot, operator: DoesNotExist}
ray:
  ttlSecondsAfterFinished: 60
  serviceType: ClusterIP
  includeDashboard: true
  serviceAccount: ray
  defaults: {workerNode: {startParameters: {num-cpus: 2}}}
"""
LAUNCHER = """
    cluster_name: My_Sweep
    max_workers: 4 # SUM
    upscaling_speed: 1.0
    idle_timeout_minutes: 0.5
    provider:
      type: kubernetes
      namespace: research
      autoscaler_service_account: {metadata: {name: autoscaler}} # ACCOUNT
    head_node_type: head
    available_node_types:
      head:
        resources: {CPU: 0}
        node_config: &pod
          metadata: {generateName: x-, labels: {team: ml}}
          spec:
            serviceAccountName: autoscaler
            containers:
              - name: node
                image: ray:1
                command: [bash, -c, "trap : TERM INT; sleep infinity & wait;"]
                ports: [{containerPort: 6379}, {containerPort: 8265}]
      gpu_worker: {min_workers: 1, max_workers: 9, resources: {GPU: 1, licence: 2}, node_config: *pod}
      cpu_worker: {max_workers: 1, node_config: *pod}
    file_mounts: {}
    setup_commands: [pip install x] # SETUP
    head_start_ray_commands:
      - ray stop
      - ulimit -n 65536; ray start --head --autoscaling-config=~/a.yaml --dashboard-host 0.0.0.0 &> /tmp/log
    worker_start_ray_commands:
      - A=1 ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 # PREFIX
"""


def plugins():
    return load_yaml(PLUGINS.replace("1.10", '"1.10"'))[0]


def pod_of(workspace, *settings):
    (job,) = workspace.run("render", "job", *settings).manifests
    return job["spec"]["template"]["spec"]


def test_flytes_settings_reach_the_pods_that_flyte_gave_them(workspace):
    workspace.layers(TASKS).write("flyte.yaml", "plugins:" + PLUGINS.replace("\n", "\n  "))
    run = workspace.run("import", "flyte.yaml")
    assert run.stdout == "wrote profiles/flyte.yaml\n"
    assert re.findall(r"warning\[(.+)\]: Flyte's `(.+?)`", run.stderr) == [
        ("import-differs", key)
        for key in (
            *("default-env-vars", "default-env-from-secrets", "interruptible-node-selector-requirement"),
            *("non-interruptible-node-selector-requirement", "serviceAccount", "startParameters"),
        )
    ]
    assert len(run.faults) == 6
    pod = pod_of(workspace)
    environment = {
        "env": [{"name": "VERSION", "value": "1.10"}, {"name": "TEXT", "value": "${{ x }}"}],
        "envFrom": [{"secretRef": {"name": "tokens", "optional": True}}],
    }
    assert pod["containers"] == [{"name": "main", "image": "app:1", "imagePullPolicy": "Always", **environment}]
    assert pod["initContainers"] == [{"name": "fetch", "image": "fetch:1", **environment}]
    assert (pod["schedulerName"], pod["tolerations"]) == ("batch", [{"key": "ml", "value": "true"}])
    assert "DoesNotExist" in str(pod["affinity"])
    assert "serviceAccountName" not in pod
    spot = pod_of(workspace, "--set", "vars.interruptible=true")
    assert [each["key"] for each in spot["tolerations"]] == ["ml", "spot"]
    assert "'Exists" in str(spot["affinity"]) and "DoesNotExist" not in str(spot["affinity"])
    (ray,) = workspace.run("render", "ray").manifests
    head, (worker,) = (ray["spec"]["rayClusterSpec"][key] for key in ("headGroupSpec", "workerGroupSpecs"))
    assert (ray["metadata"]["labels"], ray["spec"]["ttlSecondsAfterFinished"]) == ({"team": "ml"}, 60)
    assert (head["serviceType"], head["rayStartParams"]) == ("ClusterIP", {"include-dashboard": "true"})
    assert (worker["rayStartParams"], worker["template"]["spec"]["serviceAccountName"]) == ({"num-cpus": "2"}, "ray")
    assert [len(group["template"]["spec"]["tolerations"]) for group in (head, worker)] == [1, 2]


def config_map(found):
    files = {"100-inline.yaml": {"plugins": found}, "001-base.yaml": {"plugins": {"k8s": {"scheduler-name": "low"}}}}
    data = {name: json.dumps(content) for name, content in files.items()}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "flyte"}, "data": data}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda found: found,
        lambda found: {"flyte-binary": {"configuration": {"inline": {"plugins": found}}}},
        lambda found: {"configmap": {name: {"plugins": {name: found[name]}} for name in found}},
        config_map,
    ],
)
def test_flytes_settings_are_found_wherever_they_are(workspace, wrap):
    profiles = []
    for folder, document in {"bare": {"plugins": plugins()}, "wrapped": wrap(plugins())}.items():
        assert workspace.run("import", "-C", folder, "-", input=json.dumps(document)).status == 0
        profiles.append(load_yaml((workspace.root / folder / "profiles/flyte.yaml").read_text()))
    assert profiles[0] == profiles[1]


def test_what_flyte_says_and_a_profile_cannot_is_listed(workspace):
    text = """
        task_resources: {defaults: {cpu: 1}} # A
        plugins:
          spark: {a: b} # B
          k8s:
            co-pilot: {name: x} # C
            default-node-selector: [words] # D
            default-pod-template-name: absent # E
            default-cpus: 100m # F
            default-env-vars: [{URL: "http://{{ .Release.Name }}"}] # G
          ray:
            shutdownAfterJobFinishes: false
            ttlSecondsAfterFinished: 60 # H
    """
    workspace.write("in.yaml", text)
    codes = {label: "import-differs" if label in "FG" else "not-imported" for label in "ABCDEFGH"}
    # A template in `default-env-vars` is one difference, and that a task now beats them is another.
    assert workspace.run("import", "in.yaml").faults == [
        (codes[label], workspace.place(label)) for label in "ABCDEFGGH"
    ]
    assert workspace.run("import", "in.yaml").status == 1  # the name is taken now


TEMPLATE = """
    apiVersion: v1
    kind: PodTemplate
    metadata: {name: base, namespace: ml}
    template:
      spec:
        schedulerName: low # a comment that is kept
        containers:
          - name: default
            image: placeholder
            command: [op, run, --] # PREFIX
            env: [{name: A, value: a}] # LIST
          - {name: logs, image: "logs:1"} # SIDECAR
"""


def test_a_pod_template_is_used_as_it_is_below_flytes_settings(workspace):
    original = workspace.layers(TASKS).write("template.yaml", TEMPLATE)
    workspace.write("flyte.yaml", "plugins: {k8s: {default-pod-template-name: base, scheduler-name: high}}")
    expected = [("import-differs", workspace.place(label)) for label in ("PREFIX", "LIST", "SIDECAR")]
    assert workspace.run("import", "flyte.yaml", "template.yaml").faults == expected
    assert (workspace.root / "profiles/base.yaml").read_text() == original.read_text()
    pod = pod_of(workspace)
    assert (pod["schedulerName"], [each["name"] for each in pod["containers"]]) == ("high", ["main", "logs"])
    assert "error[duplicate-name]" in workspace.run("import", "template.yaml").stderr


def test_a_pod_template_in_the_project_is_only_looked_over(workspace):
    workspace.write("profiles/base.yaml", TEMPLATE)
    run = workspace.run("import", "profiles/base.yaml")
    assert (run.stdout, len(run.faults)) == ("nothing to write\n", 3)


def test_default_pod_templates_of_several_namespaces(workspace):
    workspace.layers("@Task job\ntype: Job\ncontainer: {image: a}\n")
    head = "apiVersion: v1\nkind: PodTemplate\nmetadata: {name: default, namespace: SPACE}\n"
    one = head + "template: {spec: {containers: [{name: default, env: [{name: A, value: '${{ SPACE }}'}]}]}}\n"
    run = workspace.run("import", "-", input="---\n".join(one.replace("SPACE", space) for space in "ab"))
    assert "Flyte uses only one PodTemplate" in run.stderr
    pod = pod_of(workspace, "--set", "metadata.namespace=b")
    assert pod["containers"][0]["env"] == [{"name": "A", "value": "${{ b }}"}]


def test_a_launcher_file_becomes_a_cluster_that_scales(workspace):
    workspace.layers("").write("in.yaml", LAUNCHER)
    left_out = [("not-imported", workspace.place(label)) for label in ("ACCOUNT", "SETUP", "PREFIX")]
    assert workspace.run("import", "in.yaml").faults == [("import-differs", workspace.place("SUM")), *left_out]
    (task,) = load_yaml((workspace.root / "profiles/tasks/my-sweep.yaml").read_text())
    assert task["metadata"] == {"name": "my-sweep", "namespace": "research"}
    assert (task["container"], task["pod"]) == ({"image": "ray:1"}, {"metadata": {"labels": {"team": "ml"}}})
    options = {"idleTimeoutSeconds": 30, "upscalingMode": "Conservative"}
    assert task["spec"] == {"enableInTreeAutoscaling": True, "autoscalerOptions": options}
    gpu = {"num-gpus": "1", "resources": {"licence": 2}}
    assert task["roles"] == {
        "head": {"rayStartParams": {"dashboard-host": "0.0.0.0", "num-cpus": "0"}},
        "worker": {
            "rayStartParams": {"object-manager-port": "8076"},
            "groups": {
                "cpu-worker": {"replicas": 0, "minReplicas": 0, "maxReplicas": 1},
                "gpu-worker": {"replicas": 1, "minReplicas": 1, "maxReplicas": 4, "rayStartParams": gpu},
            },
        },
    }
    assert workspace.run("build").status == 0


def test_the_launchers_first_form_and_a_head_with_a_port_of_its_own(workspace):
    pod = {"spec": {"containers": [{"name": "node", "image": "ray:1", "ports": [{"containerPort": 8888}]}]}}
    launcher = {"cluster_name": "old", "provider": {"type": "kubernetes"}, "min_workers": 1, "max_workers": 5}
    launcher |= {"head_node": pod, "worker_nodes": pod, "head_start_ray_commands": ["ray start --head --port=7000"]}
    workspace.layers("").run("import", "-", input=json.dumps(launcher))
    spec = workspace.run("render").manifests[0]["spec"]
    assert [(each["groupName"], each["minReplicas"], each["maxReplicas"]) for each in spec["workerGroupSpecs"]] == [
        ("worker", 1, 5)
    ]
    ports = spec["headGroupSpec"]["template"]["spec"]["containers"][0]["ports"]
    assert [each["containerPort"] for each in ports] == [8888, 7000, 8265, 10001, 8000]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("type: kubernetes", "type: aws", "not-imported"),
        ("head_node_type: head", "head_node_type: haed", "unknown-reference"),
        ("max_workers: 9", "max_workers: many", "wrong-type"),
        ("max_workers: 1, node_config: *pod", "max_workers: 1", "missing-field"),
    ],
)
def test_a_launcher_file_that_describes_no_cluster(workspace, old, new, code):
    run = workspace.run("import", workspace.write("in.yaml", LAUNCHER.replace(old, new)))
    assert run.status == 1
    assert f"error[{code}]" in run.stderr
    assert not (workspace.root / "profiles").exists()


def slots(data):
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from slots(data[key])


def originals():
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a", "env": []}]}}
    group = {"groupName": "g", "replicas": 1, "rayStartParams": {"resources": "'{\"a\": 1}'"}, "template": pod}
    specs = {
        "ray.io/v1 RayCluster": {"headGroupSpec": {"template": pod}, "workerGroupSpecs": [group]},
        "apps/v1 Deployment": {"selector": {"matchLabels": {"a": "b"}}, "template": pod},
        "kubeflow.org/v1 MPIJob": {"mpiReplicaSpecs": {role: {"template": pod} for role in ("Launcher", "Worker")}},
        "v1 Service": {"selector": {"a": "b"}, "ports": [{"port": 1, "nodePort": 2}]},
    }
    for head, spec in specs.items():
        metadata = {"name": head.split()[1].lower(), "uid": "1", "labels": {"a": "b"}, "namespace": "n"}
        yield dict(zip(("apiVersion", "kind"), head.split(), strict=True), metadata=metadata, spec=spec)
    yield from ({"plugins": plugins()}, *load_yaml(LAUNCHER), *load_yaml(TEMPLATE))


@pytest.mark.parametrize("seed", range(4))
def test_garbled_input_is_imported_or_refused(workspace, seed):
    choose = random.Random(seed)
    for number in range(15):
        documents = json.loads(json.dumps(choose.sample(list(originals()), 2)))
        for parent, key in choose.sample(list(slots(documents)), 3):
            parent[key] = copy.deepcopy(choose.choice([None, "", "x", -1, True, [], {}, [None], ["x"], {"a": [1]}]))
        run = workspace.run("import", "-C", number, "-", input=json.dumps(documents))
        assert (run.status == 1) == ("error[" in run.stderr)
        assert (workspace.root / str(number)).exists() == ("wrote " in run.stdout)
