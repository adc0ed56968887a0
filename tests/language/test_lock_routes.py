"""Whatever a higher layer does, a locked value comes out unchanged or the build fails."""

import json
import random

import pytest

from kubeply import KubeplyError, Project
from support.layering import cases, cluster, error_codes, manifest, profile, task, write
from support.workspace import load_yaml

PLATFORM = {
    "vars": {"region": "eu"},
    "pod": {
        "serviceAccountName": "runner",
        "nodeSelector": {"pool": "batch"},
        "volumes": [{"name": "ca", "configMap": {"name": "ca"}}],
        "initContainers": [{"name": "first", "image": "init:1"}, {"name": "second", "image": "init:1"}],
    },
    "container": {
        "image": "app:1",
        "securityContext": {"runAsNonRoot": True},
        "env": [{"name": "REGION", "value": "${{ vars.region }}"}, {"name": "MODE", "value": "a"}],
        "resources": {"limits": {"cpu": "2", "memory": "8Gi"}},
    },
}


def named(items, name):
    return [item for item in items or [] if item["name"] == name]


# Each locked field, and how to read it from a pod and its first container.
LOCKED = {
    "container.image": lambda pod, main: main.get("image"),
    "container.securityContext.runAsNonRoot": lambda pod, main: main.get("securityContext", {}).get("runAsNonRoot"),
    "container.securityContext.privileged": lambda pod, main: main.get("securityContext", {}).get("privileged"),
    "container.env[name=REGION]": lambda pod, main: named(main.get("env"), "REGION")[-1:],
    "container.env": lambda pod, main: main.get("env"),
    "container.resources.limits.memory": lambda pod, main: main.get("resources", {}).get("limits", {}).get("memory"),
    "container.name": lambda pod, main: main["name"],
    "pod.serviceAccountName": lambda pod, main: pod.get("serviceAccountName") or pod.get("serviceAccount"),
    "pod.nodeSelector": lambda pod, main: pod.get("nodeSelector"),
    "pod.volumes[name=ca]": lambda pod, main: named(pod.get("volumes"), "ca"),
    "pod.initContainers[0].name": lambda pod, main: [each["name"] for each in pod.get("initContainers", [])][:1],
    "pod.initContainers": lambda pod, main: pod.get("initContainers"),
}
# A type's own lines, the path to its pod, and its main container's name.
WORKLOADS = {
    "Job": ({}, ("spec", "template", "spec"), "main"),
    "Deployment": ({}, ("spec", "template", "spec"), "main"),
    "RayCluster": ({}, ("spec", "headGroupSpec", "template", "spec"), "ray-head"),
    "PyTorchJob": ({}, ("spec", "pytorchReplicaSpecs", "Master", "template", "spec"), "pytorch"),
}
API_VERSIONS = {"Job": "batch/v1", "Deployment": "apps/v1", "RayCluster": "ray.io/v1", "PyTorchJob": "kubeflow.org/v1"}
REPLACE, DELETE = {"$patch": "replace"}, {"$patch": "delete"}
TO_A_CONTAINER = [
    {"image": "app:2"},
    {"image": "app:1"},
    {"workingDir": "/w"},
    {"securityContext": None},
    {"securityContext": {"runAsNonRoot": False}},
    {"securityContext": {"privileged": True}},
    {"securityContext": REPLACE | {"runAsUser": 5}},
    {"env": [{"name": "REGION", "value": "us"}]},
    {"env": [{"name": "REGION", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]},
    {"env": [{"name": "REGION"} | DELETE]},
    {"env": [{"value": "eu"} | DELETE]},
    {"env": [REPLACE, {"name": "MODE", "value": "a"}, {"name": "REGION", "value": "eu"}]},
    {"env": [{"name": "OTHER", "value": "x"}]},
    {"resources": {"limits": {"memory": "16Gi"}}},
    {"resources": {"limits": REPLACE | {"cpu": "2"}}},
    REPLACE | {"image": "app:1"},
]
TO_A_POD = [
    {"serviceAccountName": "admin"},
    {"serviceAccount": "admin"},
    {"serviceAccountName": None},
    {"hostname": "h"},
    {"nodeSelector": {"pool": None}},
    {"nodeSelector": {"zone": "z"}},
    {"volumes": [{"name": "ca", "emptyDir": {}}]},
    {"volumes": [REPLACE]},
    {"volumes": [{"name": "other", "emptyDir": {}}]},
    {"initContainers": [{"name": "first"} | DELETE, {"name": "first", "image": "init:1"}]},
    {"initContainers": [REPLACE, {"name": "second", "image": "init:1"}, {"name": "first", "image": "init:1"}]},
    {"containers": [REPLACE, {"name": "app", "image": "app:1"}]},
    {"containers": [REPLACE, PLATFORM["container"] | {"name": "app"}]},
    {"containers": [{"name": "side", "image": "side:1"}]},
]
TO_A_TASK = [
    {"vars": {"region": "us"}},
    {"container": {"name": "renamed"}},
    {"workloadName": "renamed"},
    {"images": {"app": {"tag": "2"}}},
    {"images": {"init": {"name": "other"}}},
    {"images": {"docker.io/*": {"name": "mirror.example.com/*"}}},
    {"images": {"unused": {"tag": "2"}}},
    {"configMaps": {"ca": {"data": {"a": "b"}}}},
    {"pod": REPLACE, "container": {"image": "app:1"}},
    {"pod": {"containers": [{"name": "primary"} | DELETE, {"name": "app", "image": "app:1"}]}},
]


def an_edit(rng, type):
    """A layer's body that reaches the pod by one of the routes that there are."""
    _, path, main = WORKLOADS[type]
    if rng.random() < 0.25:
        return rng.choice(TO_A_TASK)
    container, pod = rng.choice(TO_A_CONTAINER), rng.choice(TO_A_POD)
    is_of_container = rng.random() < 0.5
    native = {"containers": [{"name": main} | container]} if is_of_container else pod
    plain = {"container": container} if is_of_container else {"pod": pod}
    for key in reversed(path):
        native = {key: native}
    identity = {"apiVersion": API_VERSIONS[type], "kind": type, "metadata": {"name": "${{ workload.name }}"}}
    role = {"RayCluster": "head", "PyTorchJob": "master"}.get(type)
    return rng.choice(
        [
            plain,
            native,
            {"roles": {role: plain}} if role else plain,
            {"pod": {"containers": [{"name": rng.choice(["default", "primary", main])} | container]}},
            {"objects": [identity | native]},
            {"patches": [{"kind": rng.choice([type, "*"])} | native]},
        ]
    )


def as_document(kind, name, body):
    return json.dumps({"apiVersion": "kubeply/v1", "kind": kind, "metadata": {"name": name}} | body)


def locked_value(project, name, type, field, settings=()):
    text = "".join(each.text for each in project.render([name], settings=settings).renderings)
    pod = next(each for each in load_yaml(text) if each["kind"] == type)
    for key in WORKLOADS[type][1]:
        pod = pod[key]
    return LOCKED[field](pod, pod["containers"][0])


@pytest.mark.parametrize("field", LOCKED)
def test_a_locked_value_is_unchanged_or_the_build_fails(workspace, field):
    rng = random.Random(field)
    trials, overrides = [], []
    documents = [as_document("Task", f"plain-{type.lower()}", {"type": type}) for type in WORKLOADS]
    for number in range(70):
        name, type = f"t{number}", rng.choice(list(WORKLOADS))
        body, settings, edits = {"type": type}, [], []
        for height in rng.sample(["uses", "task", "overlay", "set"], rng.choice([1, 1, 2])):
            edits.append(edit := an_edit(rng, type))
            if height == "uses":
                documents.append(as_document("Profile", name, edit))
                body["uses"] = [name]
            elif height == "task":
                body |= edit
            elif height == "overlay":
                overrides.append({"when": {"task": name}} | edit)
            else:
                settings += [f"{key}={json.dumps(value)}" for key, value in edit.items()]
        documents.append(as_document("Task", name, body))
        trials.append((name, type, settings, edits))
    operators = {"kuberay": "1.4.2", "training-operator": "1.9.4"}
    own = {"operators": operators, "overlays": ["top"], "rules": [{"field": field, "locked": True}]}
    documents += [as_document("Cluster", "c", PLATFORM | own), as_document("Profile", "top", {"overrides": overrides})]
    workspace.write("profiles/p.yaml", "\n---\n".join(documents))
    project = Project(workspace.root)
    wanted = {type: locked_value(project, f"plain-{type.lower()}", type, field) for type in WORKLOADS}
    built = stopped = 0
    for name, type, settings, edits in trials:
        try:
            assert locked_value(project, name, type, field, settings) == wanted[type], (type, edits)
            built += 1
        except KubeplyError as error:
            stopped += any(each.code == "locked" for each in error.diagnostics)
    assert built >= 15
    assert stopped >= 1


def expected(breaking, code, harmless):
    return {setting: [code] if setting in breaking else [] for setting in [*breaking, *harmless]}


def lock(field):
    return f"rules: [{{field: '{field}', locked: true}}]"


SAFE = "securityContext: {runAsNonRoot: true}"
SECRET = "apiVersion: v1, kind: Secret, metadata: {name: s}"
POD = "apiVersion: v1, kind: Pod, metadata: {name: z}"
SERVICE = "apiVersion: v1, kind: Service, metadata: {name: s, namespace: a}, spec: {ports: [{port: 80}]}"
# What the Cluster says, the settings that break its rule, and those that do not
ROUTES = {
    "the main container is replaced": (
        [f"container: {{{SAFE}}}", lock("container.securityContext")],
        ["pod.containers=[{$patch: replace}, {name: app, image: a}]"],
        [f"pod.containers=[{{$patch: replace}}, {{name: app, image: a, {SAFE}}}]", "container.name=app"],
    ),
    "every container, when the main one is replaced": (
        [f"container: {{{SAFE}}}", lock("pod.containers[*].securityContext")],
        ["pod.containers=[{$patch: replace}, {name: app, image: a}]"],
        ["container.name=app"],
    ),
    "a sidecar takes the main container's place": (
        [f"container: {{{SAFE}}}", "pod: {containers: [{name: logs, image: l}]}", lock("container.securityContext")],
        ["pod.containers=[{name: main, $patch: delete}]"],
        ["pod.containers=[{name: logs, $patch: delete}]"],
    ),
    "a variable, when a sidecar takes that place": (
        [
            "container: {env: [{name: A, value: a}]}",
            "pod: {containers: [{name: logs, image: l}]}",
            lock("container.env[name=A].value"),
        ],
        ["pod.containers=[{name: main, $patch: delete}]"],
        [],
    ),
    "the main container by its first name": (
        [f"container: {{{SAFE}}}", lock("pod.containers[name=main].securityContext")],
        ["container={name: app, securityContext: null}"],
        ["container.name=app"],
    ),
    "a companion's main container": (
        [
            f"objects: [{{{POD}, spec: {{containers: [{{name: c, image: c, {SAFE}}}]}}}}]",
            lock("container.securityContext"),
        ],
        [
            f"objects=[{{{POD}, spec: {{containers: [{{$patch: replace}}, {{name: d, image: c}}]}}}}]",
            f"objects=[{{{POD}, spec: {{containers: [{{name: main, image: c}}]}}}}]",
        ],
        [f"objects=[{{{POD}, spec: {{containers: [{{name: d, image: c}}]}}}}]"],
    ),
    "the order of sidecars": (
        ["pod: {containers: [{name: a, image: a}, {name: b, image: b}]}", lock("pod.containers")],
        ["pod.containers=[{name: a, $patch: delete}, {name: a, image: a}]", "container.name=app"],
        ["pod.containers=[{name: b, image: b}, {name: a, image: a}]"],
    ),
    "the workload's name": ([lock("metadata.name")], ["workloadName=other"], ["workloadName=job"]),
    "a Secret's other spelling": (
        [f"objects: [{{{SECRET}, data: {{a: YQ==}}}}]", lock("objects[kind=Secret].data.a")],
        [f"objects=[{{{SECRET}, stringData: {{a: b}}}}]", "patches=[{kind: Secret, $patch: delete}]"],
        [f"objects=[{{{SECRET}, stringData: {{b: b}}}}]"],
    ),
    "an object leaves the selector": (
        [f"objects: [{{{SERVICE}}}]", lock("objects[namespace=a].spec")],
        ["patches=[{kind: Service, metadata: {namespace: b}}]"],
        ["patches=[{kind: Service, metadata: {labels: {a: b}}}]"],
    ),
    "the workload under a selector": (
        ["spec: {backoffLimit: 1}", lock("objects[kind=Job].spec.backoffLimit")],
        ["spec.backoffLimit=2"],
        ["spec.parallelism=2"],
    ),
    "an entry of images": (
        ["images: {app: {tag: '2'}}", lock("images.app.tag")],
        ["images={docker.io/library/app: {tag: '3'}}", "images=null", "container.image=app:3"],
        ["container.image=app", "container.image=other:3", "images.app.name=mirror"],
    ),
    "patches": (
        ["patches: [{kind: Job, spec: {backoffLimit: 1}}]", lock("patches")],
        ["patches=[{$patch: replace}]", "patches=[{kind: Job, spec: {parallelism: 2}}]"],
        ["spec.parallelism=2"],
    ),
    "a generated ConfigMap": (
        ["configMaps: {c: {data: {a: b}}}", lock("objects[kind=ConfigMap].data.a")],
        ["configMaps.c.data.a=c"],
        ["configMaps.c.data.b=c"],
    ),
    "an empty list": (
        [lock("pod.topologySpreadConstraints")],
        ["pod.topologySpreadConstraints=[{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule}]"],
        ["pod.topologySpreadConstraints=[]"],
    ),
}
BOUNDS = {
    "a limit for a request": (
        "{field: container.resources.requests.memory, max: 4Gi}",
        ["container.resources.limits.memory=5Gi"],
        ["container.resources={limits: {memory: 5Gi}, requests: {memory: 1Gi}}"],
    ),
    "in any container": (
        "{field: 'pod.containers[*].resources.requests[*]', max: 4}",
        ["pod.initContainers=[{name: i, image: i, resources: {limits: {cpu: 5}}}]"],
        ["container.resources.limits.cpu=4"],
    ),
    "a forbidden device": (
        "{field: 'container.resources.requests[\"nvidia.com/gpu\"]', forbidden: true}",
        ["container.resources.limits={nvidia.com/gpu: 1}"],
        ["container.resources.limits.cpu=1"],
    ),
    "the pod's user for a container's": (
        "{field: container.securityContext.runAsUser, min: 1000}",
        ["pod.securityContext.runAsUser=0"],
        ["pod.securityContext.runAsUser=1000"],
    ),
    "an account under its old name": (
        "{field: pod.serviceAccount, oneOf: [a]}",
        ["pod.serviceAccountName=b"],
        ["pod.serviceAccountName=a"],
    ),
    "a Secret's text for its bytes": (
        "{field: 'objects[kind=Secret].stringData.mode', oneOf: [safe]}",
        [f"objects=[{{{SECRET}, data: {{mode: b3Blbg==}}}}]"],
        [f"objects=[{{{SECRET}, data: {{mode: c2FmZQ==}}}}]"],
    ),
    "notPattern": (
        "{field: 'pod.containers[*].image', notPattern: '.*:latest'}",
        ["container.image=a:latest", "pod.initContainers=[{name: i, image: 'i:latest'}]", "images.app.tag=latest"],
        ["container.image=a:latest-1"],
    ),
}


@pytest.mark.parametrize(("lines", "breaking", "harmless"), cases(ROUTES))
def test_a_lock_holds_by_each_route(workspace, lines, breaking, harmless):
    write(workspace, cluster(*lines), task())
    found = {setting: error_codes(workspace, setting) for setting in ["folder=a", *breaking, *harmless]}
    assert found == {"folder=a": []} | expected(breaking, "locked", harmless)


@pytest.mark.parametrize(("rule", "breaking", "harmless"), cases(BOUNDS))
def test_a_constraint_holds_for_what_stands_in(workspace, rule, breaking, harmless):
    write(workspace, cluster(f"rules: [{rule}]"), task())
    found = {setting: error_codes(workspace, setting) for setting in [*breaking, *harmless]}
    assert found == expected(breaking, "constraint", harmless)


@pytest.mark.parametrize(
    ("line", "rule", "setting"),
    [
        (
            "pod: {securityContext: {runAsUser: 5}}",
            lock("pod.securityContext"),
            "container.securityContext.runAsUser=0",
        ),
        ("", "rules: [{field: pod.securityContext.runAsUser, min: 5}]", "container.securityContext.runAsUser=0"),
        (
            "",
            "rules: [{field: 'container.env[name=A].value', oneOf: [a]}]",
            "container.env[name=A].valueFrom.fieldRef.fieldPath=metadata.name",
        ),
    ],
)
def test_a_field_that_decides_in_a_ruled_one_s_place_draws_a_warning(workspace, line, rule, setting):
    write(workspace, cluster(line, rule), task())
    assert workspace.run("render").faults == []
    assert workspace.run("render", "--set", setting).faults == [("rule-sidestepped", "--set:1")]


def test_a_lock_holds_where_a_list_round_the_pod_is_replaced(workspace):
    part = "parts: [{{name: a, template: {{spec: {{containers: [{{name: c, image: c, {}}}]}}}}}}]"
    acme = manifest("acme.example.com/v1", "AcmeJob", "job", f"spec: {{{part.format(SAFE)}}}")
    guard = profile("guard", lock("container.securityContext"))
    write(workspace, guard, task("from: _a.yaml", "uses: [guard]", type=None), {"profiles/_a.yaml": acme})
    assert error_codes(workspace) == []
    assert error_codes(workspace, f"spec={{{part.format('workingDir: /')}}}") == ["locked"]


def test_rules_and_renames_reach_a_container_outside_a_pod(workspace):
    rules = "rules: [{field: 'pod.containers[*].securityContext.privileged', locked: true}, {}]".replace(
        "{}", "{field: 'pod.containers[*].image', required: true, notPattern: '.*:latest'}"
    )
    options = "spec: {enableInTreeAutoscaling: true, autoscalerOptions: {envFrom: [{configMapRef: {name: c}}]}}"
    write(workspace, cluster(rules), task(options, "configMaps: {c: {data: {a: b}}}", type="RayCluster"))
    config_map, ray = workspace.run("render").manifests
    assert ray["spec"]["autoscalerOptions"]["envFrom"][0]["configMapRef"]["name"] == config_map["metadata"]["name"]
    assert error_codes(workspace, "spec.autoscalerOptions.image=ray:latest") == ["constraint"]
    assert error_codes(workspace, "spec.autoscalerOptions.securityContext.privileged=true") == ["locked"]


MORE = 'kubernetes: "1.34"\noperators: {jobset: 0.12.0, lws: 0.10.0, volcano: 1.15.1, trainer: 2.2.1, %s}'
MORE %= "spark-operator: 2.5.2, kserve: 0.20.0"
# The type and what its Task says, the locked field and what the Cluster says, and settings that break the lock
OF_KINDS = {
    "a JobSet's parallelism": (
        "JobSet",
        "roles: {b: {replicas: 1}}",
        "roles.a.job.parallelism",
        "roles: {a: {job: {parallelism: 2}}}",
        ["roles.a.job.parallelism=3", "roles.a.replicas=0", "spec.replicatedJobs[name=a].template.spec.parallelism=3"],
    ),
    "a VolcanoJob's count": (
        "VolcanoJob",
        "roles: {b: {replicas: 1}}",
        "roles.a.replicas",
        "roles: {a: {replicas: 2}}",
        ["roles.a.replicas=0", "roles.a=null", "spec.tasks[name=a].replicas=3"],
    ),
    "a leader of its own": (
        "LeaderWorkerSet",
        "",
        "container.securityContext",
        f"container: {{{SAFE}}}",
        [
            "roles.leader.container.securityContext=null",
            "roles.leader.pod.containers=[{$patch: replace}, {name: app, image: a}]",
            "roles.worker.pod.containers=[{$patch: replace}, {name: app, image: a}]",
        ],
    ),
    "Spark's native fields": (
        "SparkApplication",
        "spec: {type: Python, sparkVersion: 4.0.0, mainApplicationFile: 'local:///a.py'}",
        "container.image",
        "",
        ["spec.image=b", "spec.executor.image=b", "roles.driver.image=b", "images.app.tag=2"],
    ),
    "KServe's inlined container": (
        "InferenceService",
        "spec: {predictor: {model: {modelFormat: {name: sklearn}, storageUri: 's3://a'}}}",
        "container.securityContext",
        f"container: {{{SAFE}}}",
        ["spec.predictor.model.securityContext.runAsNonRoot=false", "roles.predictor.model.securityContext=null"],
    ),
    "a TrainJob's trainer": (
        "TrainJob",
        "spec: {runtimeRef: {name: torch}}",
        "container.resources",
        "container: {resources: {limits: {cpu: 1}}}",
        [
            "spec.trainer.resourcesPerNode.limits.cpu=2",
            "patches=[{kind: TrainJob, spec: {trainer: {$patch: replace}}}]",
        ],
    ),
}


@pytest.mark.parametrize(("type", "own", "field", "line", "breaking"), cases(OF_KINDS))
def test_a_lock_holds_in_each_sort_of_kind(workspace, type, own, field, line, breaking):
    write(workspace, cluster(line, lock(field), versions=MORE), task(own, type=type))
    assert error_codes(workspace) == []
    assert [setting for setting in breaking if "locked" not in error_codes(workspace, setting)] == []


def test_a_lock_holds_a_companion_against_an_overlay(workspace):
    pod = f"objects: [{{{POD}, spec: {{containers: [{{name: c, image: c}}]}}}}]"
    top = profile("top", "overrides: [{when: {type: Pod}, pod: {hostPID: true}}]")
    write(workspace, cluster("overlays: [top]", lock("pod.hostPID")), top, task(pod))
    assert error_codes(workspace) == ["locked"]


def test_a_lock_holds_the_param_behind_its_value(workspace):
    lines = "params: {user: {default: a}}", "pod: {serviceAccountName: '${{ vars.user }}'}"
    write(workspace, cluster(*lines, lock("pod.serviceAccountName")), task())
    assert error_codes(workspace, "vars.user=a") == []
    assert error_codes(workspace, "vars.user=b") == error_codes(workspace, "params.user.default=b") == ["locked"]


def test_allow_cannot_take_pods_out_of_a_rule_s_sight(workspace):
    pod = "template: {spec: {hostPID: %s, containers: [{name: a, image: a}]}}"
    groups = ", ".join([f"{{groupName: a, replicas: 1, {pod % 'true'}}}"] * 2)
    ray = manifest(
        "ray.io/v1", "RayCluster", "r", f"spec: {{headGroupSpec: {{{pod % 'false'}}}, workerGroupSpecs: [{groups}]}}"
    )
    own = task("from: _r.yaml", "allow: [ray-group-name]", type=None)
    write(workspace, cluster("rules: [{field: pod.hostPID, oneOf: [false]}]"), own, {"profiles/_r.yaml": ray})
    assert error_codes(workspace) == ["constraint"]
