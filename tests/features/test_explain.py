"""`explain`: each layer's value with its place, which won, by which rule, and the vars behind it."""

import pytest

import kubeply
from support.layering import cases, cluster, manifest, profile, task, write
from support.workspace import load_yaml

PROJECT = {
    "profiles/cluster.yaml": """
        apiVersion: kubeply/v1
        kind: Cluster
        metadata: {name: prod, namespace: ml}
        @versions
        wrapper: [op, run, --]
        pod:
          serviceAccountName: runner
          priorityClassName: low
          tolerations: [{key: shared, operator: Exists}]
        overrides:
          - when: {resource: nvidia.com/gpu}
            pod:
              tolerations: [{key: nvidia.com/gpu, operator: Exists}]
        rules:
          - {field: pod.serviceAccountName, locked: true, why: Buckets trust this account.}
          - {field: container.resources.limits.memory, max: 1Ti}
    """,
    "profiles/sized.yaml": """
        @Profile sized
        vars:
          gpus: 1
          memory: ${{ vars.gpus * 16 }}Gi
        container:
          image: train:1.0
          env: [{name: REGION, value: eu}, {name: DEBUG, value: 1}]
          resources:
            limits: {cpu: 2, memory: 8Gi}
        roles:
          worker:
            container:
              resources:
                limits:
                  memory: ${{ vars.memory }}
                  nvidia.com/gpu: ${{ vars.gpus }}
    """,
    "profiles/train.yaml": """
        @Task train
        type: RayJob
        uses: [sized]
        vars: {gpus: 4}
        pod: {priorityClassName: null}
        container:
          image: train:1.4
          env: [{name: DEBUG, $patch: delete}, {name: SEED, value: 7}]
        spec:
          entrypoint: python train.py
          runtimeEnvYAML: {pip: [torch]}
        roles:
          worker: {replicas: 2}
    """,
}


@pytest.fixture
def platform(workspace):
    for name, text in PROJECT.items():
        workspace.write(name, text)
    return workspace


@pytest.mark.parametrize(
    "field",
    [
        "container.image",
        "container.resources.limits.memory",
        "container.env",
        "container.env[name=DEBUG]",
        "pod.priorityClassName",
        "pod.serviceAccountName",
        "pod.hostname",
        "roles.worker.pod.tolerations",
        "spec.shutdownAfterJobFinishes",
        "vars.memory",
        "wrapper",
    ],
)
def test_a_fields_story(platform, snapshot, field):
    run = platform.run("explain", "train", field)
    assert run.status == 0, run.stderr
    assert run.stdout == snapshot


def test_with_no_field_the_manifest_has_each_values_origin(platform, snapshot):
    shown = platform.run("explain", "train").stdout
    assert load_yaml(shown) == platform.run("render").manifests
    assert shown == snapshot


def test_text_of_several_lines_is_not_spoilt_by_origins(workspace):
    write(workspace, task('container: {args: ["a # b\\n\\n  c\\n", " d\\ne"]}', "pod: {nodeSelector: {}}"))
    assert load_yaml(workspace.run("explain", "job").stdout) == workspace.run("render").manifests


def plain(*lines):
    return {"profiles/_m.yaml": manifest("v1", "Pod", "p", "spec:", "  containers:", "  - name: c", *lines)}


# field, and documents whose lines marked LOW and HIGH both write it
STORIES = {
    "spec over container": (
        "container.tty",
        [
            task(
                "container: {tty: true} # LOW", "spec: {template: {spec: {containers: [{name: main, tty: no}]}}} # HIGH"
            )
        ],
    ),
    "from": (
        "container.tty",
        [cluster("container: {tty: true} # LOW"), plain("    tty: no # HIGH"), task("from: _m.yaml", type=None)],
    ),
    "a default under a sidecar": (
        "pod.containers[name=s].tty",
        [
            cluster("pod: {containers: [{name: s, image: s, tty: no}]} # HIGH"),
            task("pod: {containers: [{name: default, tty: yes}]} # LOW"),
        ],
    ),
    "an index": ("container.args[0]", [cluster("container: {args: [a]} # LOW"), task("container: {args: [b]} # HIGH")]),
    "a quoted key": (
        'pod.nodeSelector["a.b/c"]',
        [cluster("pod: {nodeSelector: {a.b/c: p}} # LOW"), task("pod: {nodeSelector: {a.b/c: q}} # HIGH")],
    ),
    "a count": (
        "roles.worker.replicas",
        [cluster("roles: {worker: {replicas: 1}} # LOW"), task("roles: {worker: {replicas: 2}} # HIGH", type="JAXJob")],
    ),
    "a group": (
        "roles.worker.groups.g.replicas",
        [task("roles:", " worker:", "  groups: {g: {replicas: 2}} # HIGH", "  replicas: 1 # LOW", type="RayCluster")],
    ),
    "a var": (
        "vars.a",
        [cluster("vars: {a: p} # LOW"), task("vars: {a: q} # HIGH", "pod: {hostname: '${{ vars.a }}'}")],
    ),
    "a name": ("workloadName", [cluster("workloadName: p # LOW"), task("workloadName: q # HIGH")]),
    "a folder": ("folder", [cluster("folder: p # LOW"), task("folder: q # HIGH")]),
    "a label": (
        "metadata.labels.a",
        [
            task(
                "overrides:",
                "- {when: {task: job}, metadata: {labels: {a: p}}} # LOW",
                "- {when: {task: job}, metadata: {labels: {a: q}}} # HIGH",
            )
        ],
    ),
    "a namespace": (
        "metadata.namespace",
        [
            task(
                "overrides:",
                "- {when: {task: job}, metadata: {namespace: p}} # LOW",
                "- {when: {task: job}, metadata: {namespace: q}} # HIGH",
            )
        ],
    ),
    "a config map": (
        "configMaps.c.data.a",
        [cluster("configMaps: {c: {data: {a: p}}} # LOW"), task("configMaps: {c: {data: {a: q}}} # HIGH")],
    ),
    "an embedded document": (
        "spec.runtimeEnvYAML.env_vars.A",
        [
            cluster("spec: {runtimeEnvYAML: 'env_vars: {A: p}'} # LOW"),
            task("spec: {entrypoint: a, runtimeEnvYAML: {env_vars: {A: q}}} # HIGH", type="RayJob"),
        ],
    ),
    "a TrainJob": (
        "container.args",
        [
            cluster("container: {args: [a]} # LOW", versions="operators: {trainer: 2.1.0}"),
            task("spec: {runtimeRef: {name: r}, trainer: {args: [b]}} # HIGH", type="TrainJob"),
        ],
    ),
    "a choice": (
        "container.env[name=A].value",
        [
            cluster("container: {env: [{name: A, value: a}]} # LOW"),
            task("container: {env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]} # HIGH"),
        ],
    ),
    "a replaced parent": (
        "pod.nodeSelector.a",
        [cluster("pod: {nodeSelector: {a: p}} # LOW"), task("pod: {nodeSelector: {$patch: replace, b: q}} # HIGH")],
    ),
}


@pytest.mark.parametrize(("field", "documents"), cases(STORIES))
def test_the_loser_and_the_winner_are_named_by_every_route(workspace, field, documents):
    (explanation,) = kubeply.Project(write(workspace, *documents).root).explain("job", field)
    (answer,) = explanation.answers
    assert [(writer.place, writer.verdict == "overridden") for writer in answer.writers] == [
        (workspace.place("LOW"), True),
        (workspace.place("HIGH"), False),
    ]


def test_a_merge_rule_and_a_setting_are_named(workspace):
    low = profile("p", "container: {args: [a]}", "rules: [{field: container.args, merge: append}] # RULE")
    shown = write(workspace, low, task("uses: [p]")).run("explain", "job", "container.args", "--set=container.args=[b]")
    assert [part for part in ("append", workspace.place("RULE"), "--set") if part not in shown.stdout] == []


@pytest.mark.parametrize(
    ("field", "meant"),
    [
        ("container.imag", "image"),
        ("contaner.image", "container"),
        ("roles.wroker.replicas", "worker"),
        ("vars.gpu", "gpus"),
    ],
)
def test_a_misspelt_field_gets_the_nearest(platform, field, meant):
    run = platform.run("explain", "train", field)
    assert (run.status, run.stdout) == (1, "")
    assert f"did you mean `{meant}`" in run.stderr
