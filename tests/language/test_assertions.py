"""Assertions on the finished manifests, globs in a rule's item keys, and the manual's ready policies."""

import re
from pathlib import Path

import pytest

from kubeply.language.rules.assertion_names import assertion_names
from support.layering import cases, cluster, error_codes, manifest, task, write
from support.ruled_tasks import TASKS, VERSIONS, companion

MANUAL = Path(__file__).parents[2] / "docs/policy.md"
GPU = "container.resources.limits={nvidia.com/gpu: 1}"
SPOT = "pod.nodeSelector.capacity=spot"
# For each ready policy, by a few of its words: settings that break it, and further ones that mend it.
TRIALS = {
    "cost label": ([GPU], ["metadata.labels={example.com/cost-centre: vision}"]),
    "deadline": ([GPU], ["spec.activeDeadlineSeconds=3600"]),
    "spot": ([SPOT, "pod.priorityClassName=high"], ["pod.priorityClassName=null"]),
    "memory": (
        ["container.resources={requests: {memory: 1Gi}, limits: {memory: 8Gi}}"],
        ["container.resources.requests.memory=4Gi"],
    ),
    "token": (
        ["container.env=[{name: HUB_TOKEN, value: a}]"],
        ["container.env[name=HUB_TOKEN].valueFrom.secretKeyRef={name: a, key: b}"],
    ),
    "registry": (
        ["pod.initContainers=[{name: a, image: 'a:1'}]"],
        ["pod.initContainers[name=a].image=registry.example.com/a:1"],
    ),
    "node's disk": (["pod.volumes=[{name: a, hostPath: {path: /}}]"], ["pod.volumes[name=a].emptyDir={}"]),
}


def ready_policies():
    section = MANUAL.read_text().partition("## Ready policies")[2].partition("\n## ")[0]
    return dict(re.findall(r"(?m)^  # (.+)\n  - (.+)$", section))


@pytest.mark.parametrize(("words", "rule"), ready_policies().items())
def test_a_ready_policy(workspace, words, rule):
    ((breaking, mending),) = (trial for key, trial in TRIALS.items() if key in words)
    write(workspace, cluster(f"rules: [{rule}]"), task("container: {image: 'registry.example.com/app:1'}"))
    assert workspace.run("build", "--strict").status == 0
    assert error_codes(workspace, *breaking) == ["constraint"]
    assert error_codes(workspace, *breaking, *mending) == []


def test_every_trial_has_its_policy():
    assert len(ready_policies()) == len(TRIALS)


def asserting(expression, **keys):
    return cluster(f'rules: [{{assert: "${{{{ {expression} }}}}"}}]', **keys)


@pytest.mark.parametrize("document", cases(TASKS))
def test_it_holds_for_each_pod_of_every_kind(workspace, document):
    rule = "pod.nodeSelector.capacity | default('') != 'spot' and container.image != 'bad:1'"
    write(workspace, asserting(rule, versions=VERSIONS), document)
    assert error_codes(workspace) == []
    for setting in (SPOT, "container.image=bad:1", companion(pod="nodeSelector: {capacity: spot}, ")):
        assert ("constraint", "--set:1") in workspace.run("render", "--set", setting).faults


def test_the_error_names_the_pod_and_the_values(workspace):
    rule = "role == 'worker' or pod.metadata.labels.spot | default('no') == 'no'"
    lines = "roles: {worker: {replicas: 1}}", "pod: {metadata: {labels: {spot: 'yes'}}} # here"
    run = write(workspace, asserting(rule), task(*lines, type="PyTorchJob")).run("build")
    assert run.faults == [("constraint", workspace.place("here"))]
    assert all(text in run.stderr for text in ("PyTorchJob/job master", "`pod.metadata.labels.spot` is `yes`"))


def test_it_sees_conveniences_and_images_and_evaluates_nothing_twice(workspace):
    rule = "pod.restartPolicy == 'Never' and container.image == 'app:2' and container.workingDir is endingwith('}}')"
    lines = "images: {app: {tag: 2}}", "container: {workingDir: '/$${{ nothing }}'}"
    assert error_codes(write(workspace, asserting(rule), task(*lines))) == []


def pod(name, labels):
    return manifest("v1", "Pod", f"{name}, labels: {labels}", "spec: {containers: [{name: c, image: 'c:1'}]}")


def test_each_of_several_workloads_is_judged_and_a_task_with_no_pods_is_not(workspace):
    files = {"profiles/_all.yaml": pod("a", "{team: a}") + "---\n" + pod("b", "{}")}
    podless = task("objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]", type="", name="data")
    run = write(
        workspace, asserting("metadata.labels.team is defined"), task("from: [_all.yaml]", type=""), podless, files
    ).run("build")
    assert (len(run.faults), re.findall(r"field: (\S+)", run.stderr)) == (1, ["Pod/b"])


def test_a_companion_that_meets_the_condition_is_judged(workspace):
    guarded = "overrides: [{when: {type: Pod}, rules: [{assert: '${{ pod.hostPID is undefined }}'}]}]"
    write(workspace, cluster(guarded), task("pod: {hostPID: true}"))
    assert [error_codes(workspace, companion(pod=text)) for text in ("", "hostPID: true, ")] == [[], ["constraint"]]


ENV = "container: {env: [{name: AWS_REGION, value: west}, {name: AWS_MODE, value: a}, {name: OTHER, value: b}]}"
GLOBS = {
    "every match": ("'container.env[name=AWS_*].value', notPattern: bad", "container.env[name=AWS_MODE].value=bad"),
    "in every container": (
        "'pod.containers[*].env[name=*_KEY]', forbidden: true",
        "pod.initContainers=[{name: a, image: a, env: [{name: API_KEY, value: a}]}]",
    ),
    "containers": ("'pod.containers[name=log-?].image', pattern: 'ok:.*'", "pod.containers=[{name: log-a, image: a}]"),
    "a field of each": ("'container.env[name=AWS_*].value', required: true", "container.env=[{name: AWS_KEY}]"),
    "at least one": ("'container.env[name=AWS_*]', required: true", "container.env=[{$patch: replace}]"),
    "a change under a lock": ("'container.env[name=AWS_*]', locked: true", "container.env[name=AWS_MODE].value=b"),
    "an addition under a lock": ("'container.env[name=AWS_*]', locked: true", "container.env[name=AWS_NEW].value=b"),
    "a removal under a lock": ("'container.env[name=AWS_*].value', locked: true", "container.env[name=AWS_MODE]=null"),
    "objects": (
        "'objects[name=*-open].data', forbidden: true",
        "objects=[{apiVersion: v1, kind: ConfigMap, metadata: {name: a-open}, data: {a: b}}]",
    ),
}


@pytest.mark.parametrize(("rule", "breaking"), cases(GLOBS))
def test_a_glob_in_an_items_key(workspace, rule, breaking):
    write(workspace, cluster(ENV, f"rules: [{{field: {rule}}}]"), task())
    assert error_codes(workspace, "container.env[name=OTHER].value=bad") == []
    assert error_codes(workspace, breaking) == ["locked" if "locked" in rule else "constraint"]


def test_the_names_for_an_editor():
    assert {"total", "kind", "role"} <= assertion_names(()).keys()
    assert {"nodeSelector", "metadata"} <= assertion_names(["pod"]).keys()
    assert "limits" in assertion_names(["container", "resources"])
