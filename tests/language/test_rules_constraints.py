"""Constraints on final values, and rules that cannot work."""

import pytest

from support.layering import cases, cluster, error_codes, refused, render, task, write
from support.ruled_tasks import NATIVE_GROUP, TASKS, VERSIONS, companion

MEMORY, CPU = "container.resources.limits.memory", "container.resources.limits.cpu"
# type, rule, the settings that break it, and those that do not
CONSTRAINTS = {
    "max": ("Job", f"{MEMORY}, max: 1Gi", [f"{MEMORY}=1025Mi", f"{MEMORY}=2e9"], [f"{MEMORY}=1024Mi", f"{MEMORY}=1G"]),
    "min": ("Job", f"{CPU}, min: 0.5", [f"{CPU}=499m"], [f"{CPU}=500m", f"{CPU}=null"]),
    "zero": ("Job", "spec.backoffLimit, max: 0", ["spec.backoffLimit=1"], ["spec.backoffLimit=0"]),
    "pattern": ("Job", "pod.hostname, pattern: a|b", ["pod.hostname=ab", "pod.hostname=ca"], ["pod.hostname=b"]),
    "a nested repeat": (
        "Job", "container.image, pattern: '([a-z]+/?)+:[0-9]+'", [f"container.image={'a' * 99}:latest"],
        [f"container.image={'a' * 99}:1"],
    ),
    "a look-ahead": (
        "Job", "container.image, pattern: '(?!.*:latest$).+'", ["container.image=a:latest"], ["container.image=a:1"],
    ),
    "flags": ("Job", "pod.hostname, pattern: '(?i)A'", ["pod.hostname=b"], ["pod.hostname=a"]),
    "escaped brackets": (
        "Job", r"container.workingDir, pattern: '\<a\>'", ["container.workingDir=a"], ["container.workingDir=<a>"],
    ),
    "a range up to the hyphen": (
        "Job", "container.workingDir, pattern: 'a[+--]b'", ["container.workingDir=a.b"], ["container.workingDir=a,b"],
    ),
    "a doubled ampersand": (
        "Job", "container.workingDir, pattern: '[a&&b]'", ["container.workingDir=c"], ["container.workingDir=a"],
    ),
    "a possessive repeat": ("Job", "pod.hostname, pattern: 'a++[ab]'", ["pod.hostname=aa"], ["pod.hostname=ab"]),
    "a final line break": ("Job", "container.workingDir, pattern: /a", ['container.workingDir="/a\\n"'], []),
    "oneOf quantities": ("Job", f"{CPU}, oneOf: [0.5, 1]", [f"{CPU}=2"], [f"{CPU}=500m", f"{CPU}=1000m"]),
    "oneOf booleans": ("Job", "pod.hostPID, oneOf: [false]", ["pod.hostPID=true"], ["pod.hostPID=no"]),
    "oneOf text": ("Job", "pod.nodeSelector.v, oneOf: [1.10]", ["pod.nodeSelector.v=1.1"], ["pod.nodeSelector.v=1.10"]),
    "alias": ("Job", "pod.serviceAccountName, oneOf: [a]", ["pod.serviceAccount=z"], ["pod.serviceAccount=a"]),
    "forbidden": (
        "Job", "pod.nodeName, forbidden: true", ["pod.nodeName=a", companion("nodeName: a, ")], ["pod.nodeName=null"],
    ),
    "forbidden item": (
        "Job", "'container.env[name=KEY]', forbidden: true", ["container.env[name=KEY].value=a"],
        ["container.env[name=KEYS].value=a"],
    ),
    "required in each item": (
        "Job", "'container.ports[*].name', required: true",
        ["container.ports=[{containerPort: 1, name: a}, {containerPort: 2}]"],
        ["container.ports=[{containerPort: 1, name: a}]", "pod.hostname=h"],
    ),
    "each item": ("Job", "'container.args[*]', pattern: '[a-c]'", ["container.args=[a, z]"], ["container.args=[b]"]),
    "a var": ("Job", "vars.n, max: 4", ["vars.n=5"], ["vars.n=4"]),
    "the name": ("Job", "workloadName, pattern: 'job.*'", ["workloadName=z"], ["workloadName=job-2"]),
    "groups": (
        "RayJob", "roles.worker.replicas, max: 4",
        ["roles.worker.groups.b.replicas=5", NATIVE_GROUP.replace("replicas: 1", "replicas: 5")], [NATIVE_GROUP],
    ),
    "required in a role that is not there": (
        "PyTorchJob", "roles.worker.pod.hostname, required: true", ["roles.worker.replicas=1"],
        ["roles.worker.replicas=0"],
    ),
    "a role that the type lacks": ("Job", "roles.head.pod.hostname, required: true", [], ["pod.subdomain=a"]),
    "embedded": (
        "RayJob", "spec.runtimeEnvYAML.pip, forbidden: true", ["spec.runtimeEnvYAML='pip: [a]'"],
        ["spec.runtimeEnvYAML='env_vars: {pip: a}'"],
    ),
    "TrainJob": (
        "TrainJob", f"{CPU}, max: 4", [f"{CPU}=5", "spec.trainer.resourcesPerNode.limits.cpu=5"], [f"{CPU}=4"],
    ),
}  # fmt: skip


@pytest.mark.parametrize(("type", "rule", "breaking", "harmless"), cases(CONSTRAINTS))
def test_a_constraint(workspace, type, rule, breaking, harmless):
    uses_var = "pod: {metadata: {annotations: {n: '${{ vars.n | default(1) }}'}}}"
    write(workspace, cluster(uses_var, f"rules: [{{field: {rule}}}]", versions=VERSIONS), TASKS[type])
    expected = dict.fromkeys(breaking, ("constraint",)) | dict.fromkeys(harmless, ())
    assert {setting: tuple(error_codes(workspace, setting)) for setting in expected} == expected


def test_rules_add_up_and_cannot_be_lifted(workspace):
    own = task("rules: [{field: spec.backoffLimit, min: 2, max: 9}]")
    write(workspace, cluster("rules: [{field: spec.backoffLimit, max: 4}]"), own)
    assert [error_codes(workspace, f"spec.backoffLimit={n}") for n in (1, 3, 5)] == [["constraint"], [], ["constraint"]]
    for lift in ("allow=[constraint]", "rules=[]", "rules=null", "rules=[{$patch: replace}]"):
        assert error_codes(workspace, "spec.backoffLimit=5", lift)


@pytest.mark.parametrize(
    "rule",
    [
        "{locked: true}",
        "{field: pod.hostname}",
        "{field: pod.hostname, lock: true}",
        "{field: pods.hostname, locked: true}",
        "{field: container.imag, locked: true}",
        "{field: 'container.env[name=A].valu', locked: true}",
        "{field: 'container.env[nme=A]', locked: true}",
        "{field: container.env.value, locked: true}",
        "{field: 'container.image[*]', locked: true}",
        "{field: 'container.env[', locked: true}",
        "{field: roles.wroker.replicas, max: 1}",
        "{field: roles.worker.replica, max: 1}",
        "{field: spec.backofLimit, max: 1}",
        "{field: metadata.label.a, required: true}",
        "{field: container.args, merge: prepend}",
        "{field: container.image, pattern: '('}",
        "{field: spec.backoffLimit, max: many}",
        "{field: container.image, oneOf: {a: b}}",
        "{field: container.image, pattern: '${{ vars.a }}'}",
    ],
)
def test_a_rule_that_cannot_work_is_refused(workspace, rule):
    refused(workspace, cluster("rules:", f"- {rule} # !"), task())


def test_a_rule_may_name_a_field_of_another_type(workspace):
    rules = "rules: [{field: spec.entrypoint, pattern: python .*}, {field: spec.schedule, locked: true}]"
    assert render(workspace, cluster(rules), task()).kinds == ["Job"]


def test_a_bound_does_not_ask_to_lower_what_is_no_amount(workspace):
    workspace.layers("""
        @Cluster test
        rules: [{field: container.resources.limits.memory, max: 16Gi}]
        ---
        @Task job
        type: Job
        container: {image: a, resources: {limits: {memory: 256MB}}}
        """)
    said = workspace.run("build").stderr
    assert "`256MB` is not a number or a quantity" in said
    assert "lower it" not in said
