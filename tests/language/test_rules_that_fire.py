"""No cap can be passed from another task, and a rule that could never fire is refused."""

import subprocess

import pytest

from support.layering import cases, cluster, manifest, profile, task, write

CAP = "rules: [{field: total.accelerators, max: 8}]"
MODEL = task("container: {resources: {limits: {nvidia.com/gpu: 1}}}", type="Deployment", name="model")
TARGET = "{apiVersion: apps/v1, kind: Deployment, name: model}"


def holding(api_version, kind, spec, **keys):
    text = f"{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: extra}}, spec: {{{spec}}}}}"
    return task(f"objects: [{text}] # here", name="other", **keys)


@pytest.mark.parametrize("type", ["", "Deployment"])
@pytest.mark.parametrize("count", [8, 9])
@pytest.mark.parametrize(
    ("api_version", "kind", "spec"),
    [
        ("autoscaling/v2", "HorizontalPodAutoscaler", f"scaleTargetRef: {TARGET}, maxReplicas: "),
        ("keda.sh/v1alpha1", "ScaledObject", "scaleTargetRef: {name: model}, maxReplicaCount: "),
        ("argoproj.io/v1alpha1", "Rollout", f"workloadRef: {TARGET}, replicas: "),
    ],
)
def test_what_another_task_scales_or_borrows_is_counted(workspace, api_version, kind, spec, count, type):
    run = write(workspace, cluster(CAP), MODEL, holding(api_version, kind, f"{spec}{count}", type=type)).run("build")
    assert ("constraint" in dict(run.faults), "but is 9" in run.stderr) == (count > 8, count > 8)


def test_the_autoscalers_own_task_is_refused_when_built_or_launched_alone(workspace):
    scaler = holding("autoscaling/v2", "HorizontalPodAutoscaler", f"scaleTargetRef: {TARGET}, maxReplicas: 9")
    write(workspace, cluster(CAP), MODEL, scaler + "manual: true\n")
    assert ("constraint", workspace.place("here")) in workspace.run("render", "other").faults
    write(workspace, cluster(CAP), MODEL, scaler)
    for arguments in (["other"], []):
        assert workspace.run("build", *arguments).faults.count(("constraint", workspace.place("here"))) == 1


def test_a_rollout_of_pods_out_of_sight_cannot_be_counted(workspace):
    run = write(workspace, cluster(CAP), holding("argoproj.io/v1alpha1", "Rollout", f"workloadRef: {TARGET}")).run(
        "build"
    )
    assert ("constraint", workspace.place("here")) in run.faults
    assert "cannot be known" in run.stderr


def test_kedas_default_maximum_is_named(workspace):
    scaler = holding("keda.sh/v1alpha1", "ScaledObject", "scaleTargetRef: {name: model}")
    run = write(workspace, cluster(CAP), MODEL, scaler).run("build")
    assert ("constraint", workspace.place("here")) in run.faults
    assert "100 is the default `maxReplicaCount` of ScaledObject/extra" in run.stderr


def rule(text):
    return f"rules: [{text}] # here"


def asserting(expression):
    return rule(f'{{assert: "${{{{ {expression} }}}}"}}')


def under(when, text):
    return f"overrides: [{{when: {when}, rules: [{text}]}}] # here"


TASK = task(
    "vars: {spot: true}",
    "container:",
    "  args: ['${{ vars.spot }}']",
    "  env: [{name: HUB_TOKEN, value: a}]",
    "  resources: {limits: {example.com/fpga: 1}}",
    "pod: {nodeSelector: {capacity: spot}}",
    "configMaps: {c: {data: {t.yaml: {epochs: 3}}}}",
    name="job, namespace: research",
)
NEVER = {
    "a resource": (rule("{field: 'total[\"nvidia.com/gpus\"]', max: 1}"), "nvidia.com/gpu"),
    "its domain": (rule("{field: 'container.resources.limits[\"nvidia.io/gpu\"]', max: 1}"), "nvidia.com/gpu"),
    "no domain": (rule("{field: container.resources.requests.gpu, max: 1}"), "nvidia.com/gpu"),
    "memory": (rule("{field: container.resources.limits.memroy, max: 1}"), "memory"),
    "the project's own resource": (rule("{field: 'total[\"example.com/fgpa\"]', max: 0}"), "example.com/fpga"),
    "a condition's resource": (
        "overrides: [{when: {resource: amd.com/gpus}, pod: {hostIPC: true}}] # here",
        "amd.com/gpu",
    ),
    "a namespace": (under("{namespace: reserach}", "{field: total.pods, max: 0}"), "research"),
    "a var": (rule("{field: vars.sopt, oneOf: [false]}"), "spot"),
    "a variable": (rule("{field: 'container.env[name=HUB_TOKNE]', forbidden: true}"), "HUB_TOKEN"),
    "a config file's key": (rule("{field: 'configMaps.c.data[\"t.yaml\"].epoch', max: 1}"), "epochs"),
    "a kind": (rule("{field: 'objects[kind=Servce].spec.type', oneOf: [ClusterIP]}"), "Service"),
    "a kind's field": (rule("{field: 'objects[kind=Service].spec.tpye', oneOf: [ClusterIP]}"), "type"),
    "another type's field": (under("{type: Job}", "{field: spec.replicas, max: 1}"), ""),
    "another type's role": (under("{type: PyTorchJob}", "{field: roles.head.container.image, pattern: a}"), ""),
    "a name": (asserting("var.spot | default(false) == false"), "vars"),
    "a name that is tested": (asserting("pods.hostNetwork is undefined"), "pod"),
    "a var under default": (asserting("not vars.sopt | default(false)"), "spot"),
    "a pod's field": (asserting("pod.hostNetwrok is undefined"), "hostNetwork"),
    "a container's field": (asserting("container.securityContext.priviledged is undefined"), "privileged"),
    "a field of metadata": (asserting("metadata.lables.team is undefined"), "labels"),
    "a field of spec": (asserting("spec.paralelism | default(1) < 9"), "parallelism"),
    "a selector's key": (asserting("pod.nodeSelector.capacty | default('') != 'spot'"), "capacity"),
    "a total": (asserting("total.accelerator | default(0) < 9"), "accelerators"),
    "a fact": (asserting("cluster.nmae | default('') != 'x'"), "name"),
    "a role": (asserting("role not in ['head', 'wroker']"), "worker"),
    "a kind's name": (asserting("kind != 'Deploymnet'"), "Deployment"),
    "under a condition that no task meets": (under("{type: CronJob}", "{assert: '${{ var.a is undefined }}'}"), "vars"),
}


@pytest.mark.parametrize(("line", "meant"), cases(NEVER))
def test_a_rule_that_could_never_fire(workspace, line, meant):
    run = write(workspace, cluster(line), TASK).run("build", "--strict")
    assert (run.status, [place for _, place in run.faults]) == (1, [workspace.place("here")])
    assert not meant or f"did you mean `{meant}`?" in run.stderr


@pytest.mark.parametrize(
    "line",
    [
        rule("{field: 'total[\"example.com/asic\"]', max: 1}, {field: 'total[\"nvidia.com/gpumem\"]', max: 1}"),
        rule("{field: 'container.env[name=OTHER]', forbidden: true}, {field: vars.zone, oneOf: [a]}"),
        rule("{field: 'objects[kind=Service].spec.traffic', forbidden: true}"),
        asserting("vars.ways | default(1) == 1 and metadata.labels.team is undefined and role != 'worker'"),
        rule("{field: vars.sopt, forbidden: true}") + "\nallow: [idle-rule]",
    ],
)
def test_a_rule_for_what_is_to_come(workspace, line):
    run = write(workspace, cluster(line), TASK).run("build", "--strict")
    assert (run.status, run.faults) == (0, [])


@pytest.mark.parametrize("expression", ["rate | default(1)", "cluster.tags | default(1)"])
def test_default_does_not_hide_a_name_that_cannot_exist(workspace, expression):
    run = write(workspace, task(f"container: {{args: ['${{{{ {expression} }}}}']}} # here")).run("build")
    assert run.faults == [("expression", workspace.place("here"))]
    template = {"templates/Own.yaml.j2": manifest("v1", "ConfigMap", "c", f"data: {{a: '{{{{ {expression} }}}}'}}")}
    assert write(workspace, task(type="Own"), template).run("build").faults == [
        ("expression", "templates/Own.yaml.j2:4")
    ]


@pytest.mark.parametrize(("base", "is_capped"), [("prod", True), ("prod-test", False)])
def test_a_librarys_condition_follows_extends(workspace, base, is_capped):
    policy = profile(
        "policy", "overrides: [{when: {cluster: prod, task: train}, rules: [{field: total.pods, max: 1}]}]"
    )
    own = "@Cluster prod\nuses: [policy]\n---\n@Cluster prod-test\nextends: prod\n---\n"
    workspace.write("up/profiles/p.yaml", own + policy + "---\n@Task train\ntype: Job\ncontainer: {image: 'a:1'}\n")
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"):
        subprocess.run(["git", *command.split()], cwd=workspace.root / "up", check=True)
    workspace.layers(f"""
        apiVersion: kubeply/v1
        kind: Library
        metadata: {{name: lib}}
        git: ../up
        ---
        @Cluster europe
        extends: lib/{base}
        ---
        @Task mine
        extends: lib/train
        spec: {{parallelism: 2}}
    """)
    assert workspace.run("vendor").status == 0
    assert [code for code, _ in workspace.run("build").faults] == ["constraint"] * is_capped
