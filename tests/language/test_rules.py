"""Locks hold by every route, and raise no false alarm."""

import pytest

from support.layering import (
    cases,
    cluster,
    error_codes,
    manifest,
    pod_template,
    profile,
    refused,
    render,
    task,
    write,
)
from support.ruled_tasks import NATIVE_GROUP, NEW_GROUP, SIDECAR, TASKS, VERSIONS, companion


def override(target, spec):
    return f"spec.podTemplateOverrides=[{{targetJobs: [{target}], spec: {spec}}}]"


# type, locked field, what the Cluster says, the settings that break the lock, and those that do not
LOCKS = {
    "account": (
        "Job", "pod.serviceAccountName", "pod: {serviceAccountName: a}",
        [
            "pod.serviceAccountName=null", "pod.serviceAccount=b", "spec.template.spec.serviceAccountName=b",
            companion("serviceAccountName: b, "),
            "overrides=[{when: {task: job}, pod: {serviceAccountName: b}}]",
        ],
        ["pod.serviceAccountName=a", "pod.serviceAccount=a", companion(), SIDECAR, "workloadName=other"],
    ),
    "no account": ("Job", "pod.serviceAccountName", "", ["pod.serviceAccount=b"], ["pod.serviceAccountName=null"]),
    "typed": (
        "Job", "container.resources", "container: {resources: {limits: {cpu: 1, memory: 1Gi}}}",
        ["container.resources.requests.cpu=1", "container.resources={$patch: replace}"],
        ["container.resources.limits={cpu: 1000m, memory: 1024Mi}", SIDECAR],
    ),
    "boolean": ("Job", "pod.hostPID", "pod: {hostPID: false}", ["pod.hostPID=yes"], ["pod.hostPID=Off"]),
    "text": (
        "Job", "pod.nodeSelector.v", "pod: {nodeSelector: {v: 1.10}}",
        ["pod.nodeSelector.v=1.1"], ["pod.nodeSelector.v='1.10'", "pod.nodeSelector.w=a"],
    ),
    "var": (
        "Job", "pod.hostname",
        "vars: {a: '${{ vars.b }}', b: p, c: q}\npod: {hostname: '${{ vars.a }}', subdomain: '${{ vars.c }}'}",
        ["vars.a=z", "vars.b=z"], ["vars.c=z", "vars.b=p"],
    ),
    "a var left to the task": (
        "Job", "pod.hostname", "pod: {hostname: \"${{ vars.a | default('p') }}\"}", ["pod.hostname=z"], ["vars.a=z"],
    ),
    "the workload's name": (
        "Job", "pod.hostname", "pod: {hostname: '${{ workload.name }}'}", ["pod.hostname=z"], ["workloadName=z"],
    ),
    "if": (
        "Job", "pod.hostPID",
        "vars: {debug: false}\noverrides: [{when: {if: '${{ vars.debug }}'}, pod: {hostPID: true}}]",
        ["vars.debug=true"], ["vars.debug=false"],
    ),
    "an if that decides something else": (
        "Job", "pod.hostPID",
        "vars: {debug: false}\noverrides: [{when: {if: '${{ vars.debug }}'}, pod: {hostname: h}}]",
        ["pod.hostPID=true"], ["vars.debug=true"],
    ),
    "a var itself": (
        "Job", "vars.a", "vars: {a: p, b: q}\npod: {hostname: '${{ vars.a }}${{ vars.b }}'}",
        ["vars.a=z"], ["vars.b=z", "vars.a=p"],
    ),
    "resource": (
        "Job", "pod.nodeSelector", "overrides: [{when: {resource: nvidia.com/gpu}, pod: {nodeSelector: {p: gpu}}}]",
        ["pod.nodeSelector.p=gpu"], ['container.resources.limits["nvidia.com/gpu"]=1'],
    ),
    "namespace": ("Job", "metadata.namespace", "", ["metadata.namespace=z"], ["metadata.labels.a=b"]),
    "by namespace": (
        "Job", "pod.hostname", "overrides: [{when: {namespace: z}, pod: {hostname: h}}]",
        ["pod.hostname=h"], ["metadata.namespace=z"],
    ),
    "every container": (
        "Job", "'pod.containers[*].securityContext.privileged'", "",
        [
            "container.securityContext.privileged=true",
            "pod.containers=[{name: s, image: s, securityContext: {privileged: true}}]",
            "pod.initContainers=[{name: s, image: s, securityContext: {privileged: true}}]",
            "pod.containers=[{name: default, securityContext: {privileged: true}}]",
            companion(container="securityContext: {privileged: true}, "),
        ],
        [SIDECAR, "pod.initContainers=[{name: s, image: s}]", companion()],
    ),
    "defaults reach added sidecars": (
        "Job", "'pod.containers[*].imagePullPolicy'", "pod: {containers: [{name: default, imagePullPolicy: Always}]}",
        ["pod.containers=[{name: s, image: s, imagePullPolicy: Never}]"], [SIDECAR, companion()],
    ),
    "a named sidecar": (
        "Job", "'pod.containers[name=logs]'", "pod: {containers: [{name: logs, image: l}]}",
        [
            "pod.containers=[{name: logs, $patch: delete}]", "pod.containers=[{name: logs, image: z}]",
            "pod.containers=[{name: default, workingDir: /z}]",
        ],
        [SIDECAR, "container.image=z"],
    ),
    "the list of containers": ("Job", "pod.initContainers", "", ["pod.initContainers=[{name: s, image: s}]"], []),
    "the items that were there": (
        "Job", "'container.env[*]'", "container: {env: [{name: A, value: a}]}",
        ["container.env[name=A].value=z", "container.env=[{name: A, $patch: delete}]"],
        ["container.env[name=B].value=z", SIDECAR],
    ),
    "the tolerations that were there": (
        "Job", "'pod.tolerations[*]'", "pod: {tolerations: [{key: a}]}",
        ["pod.tolerations=[{$patch: replace}, {key: b}]"],
        ["pod.tolerations=[{key: b}]", "pod.tolerations=[{$patch: replace}, {key: b}, {key: a}]"],
    ),
    "an absent list": ("Job", "pod.tolerations", "", ["pod.tolerations=[{key: a}]"], ["pod.tolerations=[]"]),
    "a whole list": (
        "Job", "container.env", "container: {env: [{name: A, value: a}]}",
        ["container.env[name=B].value=z"], ["container.env[name=A].value=a"],
    ),
    "a choice": (
        "Job", "'container.env[name=A].value'", "container: {env: [{name: A, value: a}]}",
        ["container.env[name=A].valueFrom.fieldRef.fieldPath=metadata.name"], [],
    ),
    "an index": (
        "Job", "'container.args[0]'", "container: {args: [a, b]}", ["container.args=[b]"], ["container.args=[a, c]"],
    ),
    "wrapper": ("Job", "wrapper", "wrapper: [op]", ["wrapper=null"], ["container.command=[z]", "wrapper=[op]"]),
    "labels": (
        "Deployment", "metadata.labels.team", "overrides: [{when: {task: '*'}, metadata: {labels: {team: a}}}]",
        [
            "metadata.labels.team=z",
            "objects=[{apiVersion: apps/v1, kind: Deployment, metadata: {name: job, labels: {team: z}}}]",
            "objects=[{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {team: z}}}]",
        ],
        ["metadata.labels.other=z", "objects=[{apiVersion: v1, kind: Secret, metadata: {name: s}}]"],
    ),
    "a convenience": ("Job", "pod.restartPolicy", "", ["pod.restartPolicy=OnFailure"], ["pod.restartPolicy=Never"]),
    "pod labels": ("Deployment", "pod.metadata.labels", "", ["pod.metadata.labels.a=b"], ["workloadName=z"]),
    "a config map's volume": (
        "Job", "pod.volumes", "configMaps: {c: {data: {a: b}}}\npod: {volumes: [{name: c, configMap: {name: c}}]}",
        ["pod.volumes=[{name: c, emptyDir: {}}]"], ["workloadName=z"],
    ),
    "folder": ("Job", "folder", "folder: a", ["folder=b"], ["folder=a"]),
    "spec": (
        "Job", "spec.backoffLimit", "spec: {backoffLimit: 1}",
        ["spec.backoffLimit=2", "objects=[{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: "
         "{backoffLimit: 2}}]"],
        ["spec.backoffLimit='1'"],
    ),
    "every group": (
        "RayJob", "roles.worker.pod.hostname", "roles: {worker: {pod: {hostname: h}}}",
        ["roles.worker.groups.a.pod.hostname=z", "roles.worker.groups.b={replicas: 1, pod: {hostname: z}}",
         "pod.hostname=z"],
        [NEW_GROUP, "roles.head.pod.hostname=z", "roles.worker.groups.a.replicas=3", NATIVE_GROUP],
    ),
    "every pod": (
        "RayJob", "pod.serviceAccountName", "pod: {serviceAccountName: a}",
        ["roles.submitter.pod.serviceAccountName=z",
         "spec.rayClusterSpec.headGroupSpec.template.spec.serviceAccount=z"],
        [NEW_GROUP, NATIVE_GROUP, "spec.submissionMode=HTTPMode"],
    ),
    "helpers": (
        "RayJob", "container.resources.limits.cpu", "container: {resources: {limits: {cpu: 4}}}",
        ["roles.submitter.container.resources.limits.cpu=4"], [NEW_GROUP, "container.resources.limits.memory=9Gi"],
    ),
    "a role's own field": (
        "RayJob", "roles.worker.maxReplicas", "roles: {worker: {maxReplicas: 5}}",
        ["roles.worker.groups.a.maxReplicas=6"], [NEW_GROUP],
    ),
    "a Ray wrapper": ("RayJob", "wrapper", "wrapper: [op]", ["roles.worker.groups.a.wrapper=null"], [NEW_GROUP]),
    "embedded": (
        "RayJob", "spec.runtimeEnvYAML.env_vars.A", "spec: {runtimeEnvYAML: 'env_vars: {A: \"1\"}'}",
        ["spec.runtimeEnvYAML.env_vars.A=2", "spec.runtimeEnvYAML='env_vars: {A: z}'", "spec.runtimeEnvYAML=null"],
        ["spec.runtimeEnvYAML.env_vars.B=2", "spec.runtimeEnvYAML.env_vars.A=1"],
    ),
    "a whole embedded document": (
        "RayJob", "spec.runtimeEnvYAML", "spec: {runtimeEnvYAML: 'pip:  [a]'}",
        ["spec.runtimeEnvYAML.pip=[b]"], ["spec.runtimeEnvYAML.pip=[a]"],
    ),
    "shutdown": (
        "RayJob", "spec.shutdownAfterJobFinishes", "",
        ["spec.shutdownAfterJobFinishes=false"],
        ["spec.shutdownAfterJobFinishes=true", "spec.shutdownAfterJobFinishes=null"],
    ),
    "a role that the task counts": (
        "PyTorchJob", "pod.hostname", "pod: {hostname: h}",
        ["roles.worker={replicas: 1, pod: {hostname: z}}"], ["roles.worker.replicas=2"],
    ),
    "a TrainJob's pod": (
        "TrainJob", "pod.serviceAccountName", "pod: {serviceAccountName: a}",
        [
            "pod.serviceAccountName=z", override("{name: node}", "{serviceAccountName: z}"),
            override("{name: node}, {name: other}", "{serviceAccountName: z}"),
        ],
        ["pod.nodeSelector.a=b", override("{name: node}", "{nodeSelector: {a: b}}")],
    ),
    "a TrainJob's container": ("TrainJob", "container.image", "", ["spec.trainer.image=z"], ["container.args=[a]"]),
    "a TrainJob's trainer": ("TrainJob", "spec.trainer.image", "", ["container.image=z"], ["container.args=[a]"]),
}  # fmt: skip


@pytest.mark.parametrize(("type", "field", "lower", "breaking", "harmless"), cases(LOCKS))
def test_a_lock(workspace, type, field, lower, breaking, harmless):
    write(workspace, cluster(lower, f"rules: [{{field: {field}, locked: true}}]", versions=VERSIONS), TASKS[type])
    assert error_codes(workspace) == []
    expected = dict.fromkeys(breaking, ("locked",)) | dict.fromkeys(harmless, ())
    assert {setting: tuple(error_codes(workspace, setting)) for setting in expected} == expected


def test_a_lock_on_the_command_sees_through_a_wrapper(workspace):
    lock = cluster("container: {command: [run]}", "rules: [{field: container.command, locked: true}]")
    refused(workspace, lock, task("wrapper: [env] # !locked"))


def test_a_lock_keeps_what_lower_layers_gave_and_names_both_places(workspace):
    lock = profile("lock", "rules: [{field: pod.hostname, locked: true, why: DNS knows it.}] # RULE")
    low = cluster("pod: {hostname: a}"), profile("before", "pod: {hostname: b}")
    assert render(workspace, *low, lock, task("uses: [before, lock]"))["pod.hostname"] == "b"
    text = refused(workspace, lock, profile("after", "pod: {hostname: b} # !locked"), task("uses: [lock, after]"))
    assert "DNS knows it." in text
    assert workspace.place("RULE") in text


LOCK = "rules: [{field: pod.hostname, locked: true}]"
BROKEN_AT = {
    "a var": [cluster("vars: {a: p}", "pod: {hostname: '${{ vars.a }}'}", LOCK), task("vars: {a: z} # !locked")],
    "a matrix": [
        cluster("vars: {a: p}", "pod: {hostname: '${{ vars.a }}'}", LOCK),
        task("matrix: {a: [p, z]} # !locked", name="'job-${{ vars.a }}'"),
    ],
    "conveniences switched off": [
        cluster("rules: [{field: spec.shutdownAfterJobFinishes, locked: true}]"),
        task("spec: {entrypoint: a}", "conveniences: false # !locked", type="RayJob"),
    ],
    "a removal": [cluster("pod: {hostname: a}", LOCK), task("pod:", "  hostname: null # !locked")],
    "the default PodTemplate": [cluster(LOCK), pod_template("{hostname: z} # !locked"), task()],
    "a task that extends": [task(LOCK), task("extends: job", "pod: {hostname: z} # !locked", name="child")],
    "once for many tasks": [
        cluster(LOCK),
        profile("p", "pod: {hostname: z} # !locked"),
        task("uses: [p]", name="a"),
        task("uses: [p]", "roles: {worker: {replicas: 1}}", name="b", type="PyTorchJob"),
    ],
    "a rule in an override": [
        cluster(f"overrides: [{{when: {{task: a}}, {LOCK}}}]"),
        task("pod: {hostname: z} # !locked", name="a"),
        task("pod: {hostname: z}", name="b"),
    ],
    "an unknown kind": [
        cluster(LOCK),
        task("from: _w.yaml", type=None),
        {
            "profiles/_w.yaml": manifest(
                "example.com/v1",
                "Flow",
                "w",
                "spec:\n steps:\n - template: {spec: {containers: [{name: a}]}}",
                " - template: {spec: {hostname: z, containers: [{name: a}]}} # !locked",
            )
        },
    ],
}


@pytest.mark.parametrize("documents", cases(BROKEN_AT))
def test_a_broken_lock_is_reported_at_the_line_that_breaks_it(workspace, documents):
    refused(workspace, *documents)


@pytest.mark.parametrize(("demand", "code"), [("locked: true", "locked"), ("oneOf: [a]", "constraint")])
def test_a_second_item_with_the_same_key_is_judged_too(workspace, demand, code):
    rules = f"rules: [{{field: 'container.env[name=A].value', {demand}}}, {{field: container.env, merge: append}}]"
    site = cluster("container: {env: [{name: A, value: a}]}", rules)
    assert error_codes(write(workspace, site, task("container: {env: [{name: A, value: z}]}"))) == [code]
    pod = manifest("v1", "Pod", "p", "spec: {containers: [{name: c, env: [{name: A, value: a}, {name: A, value: z}]}]}")
    write(workspace, site.replace("append", "replace"), task("from: _m.yaml", type=None), {"profiles/_m.yaml": pod})
    assert error_codes(workspace) == [code]


def test_a_layers_own_overrides_are_inside_its_lock(workspace):
    own = cluster("pod: {hostname: a}", LOCK, "overrides: [{when: {task: job}, pod: {hostname: b}}]")
    assert render(workspace, own, task())["pod.hostname"] == "b"


def test_a_task_may_lock_against_the_command_line(workspace):
    write(workspace, task("pod: {hostname: a}", LOCK))
    assert (error_codes(workspace), error_codes(workspace, "pod.hostname=b")) == ([], ["locked"])


@pytest.mark.parametrize("names", [("name: a", "name: b"), ("size: 1", "size: 2")], ids=["named", "unnamed"])
def test_a_lock_reaches_pods_inside_the_lists_of_an_unknown_kind(workspace, names):
    pod = "template: {spec: {containers: [{name: c, image: c}]}}"
    steps = ", ".join(f"{{{name}, {pod}}}" for name in names)
    workspace.write(
        "set.yaml", f"apiVersion: example.com/v1\nkind: Set\nmetadata: {{name: s}}\nspec: {{steps: [{steps}]}}\n"
    )
    workspace.layers("""
        @Cluster test
        pod: {hostname: h}
        rules: [{field: pod.hostname, locked: true}]
        ---
        @Task job
        from: ../set.yaml
        """)
    (manifest,) = workspace.run("render", "--set", "pod.hostname=h").manifests
    assert [step["template"]["spec"]["hostname"] for step in manifest["spec"]["steps"]] == ["h", "h"]
    assert workspace.run("render", "--set", "pod.hostname=other").faults == [("locked", "--set:1")]
