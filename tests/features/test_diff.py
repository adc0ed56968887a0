"""What counts as a change, what it is called, and which line is blamed."""

import json
import random

import pytest

import kubeply
from support.reviews import built, edit, edits, places, reviewed

FLEET = """
    @Cluster dev
    @versions
    ---
    @Cluster prod
    @versions
    ---
    apiVersion: v1
    kind: PodTemplate
    metadata: {name: default}
    template:
      spec:
        containers:
          - name: default
            env:
              - {name: RUN, value: "run-${{ task.name }}"} # RUN
              - {name: LOG_LEVEL, value: info} # LEVEL
              - {name: LAST, value: z}
    ---
    @Profile spot
    pod:
      nodeSelector: {pool: spot} # POOL
      tolerations:
        - {key: spot, operator: Exists}
    ---
    @Task job
    type: Job
    uses: [spot] # USES
    container: {image: "app:1"} # JOB
    pod: {containers: [{name: proxy, image: "proxy:1"}]}
    ---
    @Task ray
    type: RayJob
    vars:
      workers: 2 # VAR
    container: {image: "ray:1", resources: {limits: {cpu: 1, memory: 4Gi}}}
    spec:
      entrypoint: python train.py
      runtimeEnvYAML:
        pip: [torch]
        env_vars:
          SEED: "1" # SEED
    roles:
      worker:
        replicas: ${{ vars.workers }} # COUNT
        container:
          image: ray-gpu:1 # WORKER
    ---
    @Task torch
    type: PyTorchJob
    container:
      image: torch:1
      env:
        - {name: LOG_LEVEL, value: warn} # OWN
"""

SERVER = """
    @Task web
    type: Deployment
    container:
      image: web:1
      env: [{name: A, value: a}, {name: B, value: b}]
      ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]
      resources: {limits: {cpu: 1, memory: 1Gi}}
    pod:
      initContainers: [{name: one, image: "i:1"}, {name: two, image: "i:1"}]
      containers: [{name: x, image: "i:1"}, {name: z, image: "i:1"}]
      volumes: [{name: u, emptyDir: {}}, {name: v, emptyDir: {}}]
      tolerations: [{key: a, operator: Exists}, {key: b, value: c}]
"""


def only_change(workspace, *arguments):
    (change,) = reviewed(workspace, *arguments)["changes"]
    return change


@pytest.mark.parametrize("in_git", [False, True])
def test_one_line_is_one_change_across_kinds_roles_and_clusters(workspace, in_git):
    built(workspace, FLEET, in_git=in_git)
    edit(workspace, "value: info", "value: debug")
    change = only_change(workspace)
    assert change["field"] == "pod.containers[*].env[name=LOG_LEVEL].value"
    assert change["values"] == [{"old": "info", "new": "debug", "tasks": ["job", "ray"]}]
    assert (change["tasks"], change["clusters"]) == (["job", "ray"], ["dev", "prod"])
    assert places(change["causes"]) == [workspace.place("LEVEL")]
    assert only_change(workspace, "ray", "--cluster", "dev")["field"] == "container.env[name=LOG_LEVEL].value"


@pytest.mark.parametrize(
    ("old", "new", "expected", "label"),
    [
        ("ray-gpu:1", "ray-gpu:2", ("changed", "roles.worker.container.image", "ray-gpu:1", "ray-gpu:2"), "WORKER"),
        ("pool: spot", "pool: big", ("changed", "pod.nodeSelector.pool", "spot", "big"), "POOL"),
        ('SEED: "1"', 'SEED: "2"', ("changed", "spec.runtimeEnvYAML.env_vars.SEED", "1", "2"), "SEED"),
        ('"app:1"', '"app:1", args: [x]', ("added", "container.args", None, ["x"]), "JOB"),
        (
            "# USES\n",
            "# USES\noverrides: [{when: {cluster: dev}, pod: {nodeSelector: null}}] # NULL\n",
            ("removed", "pod.nodeSelector.pool", "spot", None),
            "NULL",
        ),
        (
            "value: warn} # OWN",
            "value: warn}\n    - {name: LAST, $patch: delete} # GONE",
            ("removed", "container.env[name=LAST]", {"name": "LAST", "value": "z"}, None),
            "GONE",
        ),
    ],
)
def test_a_change_is_named_as_in_a_layer_at_its_line(workspace, old, new, expected, label):
    built(workspace, FLEET)
    edit(workspace, old, new)
    review = reviewed(workspace)
    assert edits(review) == [expected]
    assert places(review["changes"][0]["causes"]) == [workspace.place(label)]


def test_one_expression_is_one_change_though_each_task_gets_its_own_value(workspace):
    built(workspace, FLEET)
    edit(workspace, "run-$", "id-$")
    change = only_change(workspace)
    assert [each["new"] for each in change["values"]] == ["id-job", "id-ray", "id-torch"]
    assert places(change["causes"]) == [workspace.place("RUN")]


@pytest.mark.parametrize(("in_git", "cause", "via"), [(True, "VAR", "COUNT"), (False, "COUNT", "VAR")])
def test_a_var_and_its_expression_are_both_named(workspace, in_git, cause, via):
    built(workspace, FLEET, in_git=in_git)
    edit(workspace, "workers: 2", "workers: 3")
    change = next(each for each in reviewed(workspace)["changes"] if each["field"] == "roles.worker.replicas")
    assert (places(change["causes"]), places(change["via"])) == ([workspace.place(cause)], [workspace.place(via)])


@pytest.mark.parametrize(
    ("line", "label", "action"),
    [
        ('          - {name: RUN, value: "run-${{ task.name }}"} # RUN\n', "RUN", "removed"),
        ("    - {name: LOG_LEVEL, value: warn} # OWN\n", "OWN", "changed"),
    ],
)
def test_a_deleted_line_is_blamed_among_other_edits(workspace, line, label, action):
    built(workspace, FLEET, in_git=True)
    place = workspace.place(label)
    edit(workspace, line, "")
    edit(workspace, "metadata: {name: torch}", "metadata: {name: torch} # a remark")
    change = only_change(workspace)
    assert (change["action"], places(change["causes"]), change["causes"][0]["note"]) == (action, [place], "deleted")


def test_a_deleted_var_is_blamed_where_a_lower_one_takes_over(workspace):
    layers = """
        @Cluster test
        vars: {registry: example.com}
        container: {image: "${{ vars.registry }}/app:1"} # IMAGE
        ---
        @Task t
        type: Job
        vars:
          registry: mirror.example.com # OWN
    """
    built(workspace, layers, in_git=True)
    place = workspace.place("OWN")
    edit(workspace, "  registry: mirror.example.com # OWN\n", "")
    change = only_change(workspace)
    assert (places(change["causes"]), places(change["via"])) == ([place], [workspace.place("IMAGE")])


def test_dropping_a_profile_blames_the_uses_line(workspace):
    built(workspace, FLEET, in_git=True)
    edit(workspace, "uses: [spot]", "uses: []")
    changes = reviewed(workspace)["changes"]
    assert [(each["action"], each["field"], places(each["causes"])) for each in changes] == [
        ("removed", field, [workspace.place("USES")]) for field in ("pod.nodeSelector.pool", "pod.tolerations")
    ]


def test_the_same_edit_in_many_places_stands_once(workspace):
    built(workspace, "---\n".join(f'@Task t{n}\ntype: Job\ncontainer: {{image: "app:1"}}\n' for n in range(5)))
    edit(workspace, "app:1", "app:2")
    assert len(only_change(workspace)["causes"]) == 5


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("memory: 1Gi", "memory: 1073741824"),
        ("{name: u, emptyDir: {}}, {name: v, emptyDir: {}}", "{name: v, emptyDir: {}}, {name: u, emptyDir: {}}"),
        ('{name: x, image: "i:1"}, {name: z, image: "i:1"}', '{name: z, image: "i:1"}, {name: x, image: "i:1"}'),
        (
            "{containerPort: 53}, {containerPort: 53, protocol: UDP}",
            "{containerPort: 53, protocol: UDP}, {containerPort: 53}",
        ),
        (
            "{key: a, operator: Exists}, {key: b, value: c}",
            "{key: b, value: c, operator: Equal}, {key: a, operator: Exists}",
        ),
    ],
)
def test_another_spelling_is_no_change(workspace, old, new):
    built(workspace, SERVER)
    edit(workspace, old, new)
    run = workspace.run("diff", "--exit-code")
    assert run.status == 0
    # A Deployment tells its templates apart by a hash, which a list's order changes.
    restart = (
        "Risks, but no change of meaning, against golden/ on disk\n\nRisks\n"
        "  restart    the running pods of these will restart, though only a list's order changes\n"
        "             Deployment/web on test\n"
    )
    said = "No changes against golden/ on disk\n" if "memory" in old else restart
    assert run.stdout == f"{said}note: 1 file will be rewritten with no change of meaning\n"


@pytest.mark.parametrize(
    ("first", "second", "field"),
    [
        ("{name: A, value: a}", "{name: B, value: b}", "container.env"),
        ('{name: one, image: "i:1"}', '{name: two, image: "i:1"}', "pod.initContainers"),
    ],
)
def test_an_order_that_matters_is_a_change(workspace, first, second, field):
    built(workspace, SERVER)
    edit(workspace, f"{first}, {second}", f"{second}, {first}")
    assert [each[:2] for each in edits(reviewed(workspace))] == [("reordered", field)]
    assert workspace.run("diff", "--exit-code").status == 1


def test_a_new_first_container_is_a_change(workspace):
    def write(*names):
        spec = {"containers": [{"name": name, "image": "i:1"} for name in names]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
        workspace.write("pod.yaml", json.dumps(pod))

    write("a", "b")
    built(workspace, "@Task t\nfrom: ../pod.yaml\n")
    write("b", "a")
    assert edits(reviewed(workspace)) == [("reordered", "pod.containers", ["a", "b"], ["b", "a"])]


def test_embedded_yaml_is_compared_by_meaning(workspace):
    built(workspace, FLEET)
    mapping = '  runtimeEnvYAML:\n    pip: [torch]\n    env_vars:\n      SEED: "1" # SEED\n'
    edit(workspace, mapping, "  runtimeEnvYAML: |\n    env_vars: {SEED: '1'}\n    pip: [torch] # PIP\n")
    assert reviewed(workspace)["changes"] == []
    edit(workspace, "[torch]", "[torch, numpy]")
    change = only_change(workspace)
    assert (change["field"], places(change["causes"])) == ("spec.runtimeEnvYAML.pip", [workspace.place("PIP")])


def test_a_hashed_config_map_is_one_change_with_a_short_line_diff(workspace):
    workspace.write("profiles/run.py", "".join(f"step({n})\n" for n in range(50)))
    layers = """
        @Task "t${{ vars.n }}"
        type: Deployment
        matrix: {n: [1, 2, 3]}
        container: {image: "app:1"}
        pod: {volumes: [{name: code, configMap: {name: code}}]}
        configMaps: {code: {files: [run.py]}}
    """
    built(workspace, layers, in_git=True)
    edit(workspace, "step(20)", "skip(20)", "profiles/run.py")
    change = only_change(workspace)
    assert (change["field"], places(change["causes"])) == ('configMaps.code.data["run.py"]', ["profiles/run.py:21"])
    shown = [line.strip() for line in workspace.run("diff").stdout.split("\n") if "(" in line and "task" not in line]
    assert shown == ["step(19)", "-step(20)", "+skip(20)", "step(21)"]


def test_a_train_job_is_named_as_any_other_kind(workspace):
    layers = """
        @Cluster test
        operators: {trainer: 2.2.1}
        container: {env: [{name: A, value: a}]}
        pod: {nodeSelector: {pool: a}}
        ---
        @Task train
        type: TrainJob
        spec: {runtimeRef: {name: torch}}
        ---
        @Task job
        type: Job
        container: {image: "app:1"}
    """
    built(workspace, layers)
    edit(workspace, ": a}", ": b}")
    assert [(each["field"], each["tasks"]) for each in reviewed(workspace)["changes"]] == [
        ("container.env[name=A].value", ["job", "train"]),
        ("pod.nodeSelector.pool", ["job", "train"]),
    ]


def test_a_golden_file_in_another_style_means_the_same(workspace):
    built(workspace, FLEET)
    for rendering in kubeply.Project(workspace.root).compile().renderings:
        text = rendering.header + "\n---\n".join(json.dumps(each, indent=1) for each in rendering.manifests)
        (workspace.root / rendering.path).write_text(text.replace('"cpu": "1"', '"cpu": "1000m"'), newline="\r\n")
    review = reviewed(workspace)
    assert (review["changes"], review["risks"], review["totals"]) == ([], [], [])
    assert review["notes"] == ["6 files will be rewritten with no change of meaning"]


def test_an_old_file_that_is_not_yaml_is_said_so(workspace):
    built(workspace, SERVER)
    edit(workspace, "kind: Deployment", "<<<<<<< HEAD\nkind: [", "golden/test/web.yaml")
    assert workspace.run("diff").faults == [("yaml-syntax", "golden/test/web.yaml:1")]
    assert only_change(workspace)["action"] == "created"


@pytest.mark.parametrize("seed", range(4))
def test_any_old_value_is_read_back_exactly(workspace, seed):
    choose = random.Random(seed)
    pieces = ["a", "- ", ": ", "\n", "\n\n", "  ", '"', "'", "#", "|", "---", "1", "no", "é", "\t", "{}", "\\", "null"]

    def text():
        return "".join(choose.choices(pieces, k=choose.randint(1, 5)))

    def value(depth):
        if not depth or choose.random() < 0.3:
            return choose.choice([text(), text(), text(), 7, 0.5, True, {}, []])
        items = [value(depth - 1) for _ in range(choose.randint(1, 3))]
        return items if choose.random() < 0.5 else {text(): item for item in items}

    def write(values):
        for name, each in values.items():
            manifest = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": name}, name: each}
            workspace.write(f"{name}.json", json.dumps(manifest))

    values = {f"t{number}": [value(3), "end"] for number in range(40)}
    write(values)
    built(workspace, "---\n".join(f"@Task {name}\nfrom: ../{name}.json\n" for name in values))
    write(dict.fromkeys(values, "gone"))
    assert {change["tasks"][0]: change["values"][0]["old"] for change in reviewed(workspace)["changes"]} == values


def test_workers_give_the_same_review(workspace):
    built(workspace, FLEET, in_git=True)
    edit(workspace, "value: info", "value: debug")
    alone, forked = (workspace.spawn("diff", "--format", "json", "--jobs", jobs).stdout for jobs in (1, 3))
    assert "debug" in alone
    assert alone == forked


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [("type: Job", "type: Jib", "unknown-reference"), ("name: torch}", "name: torch}\nx: 1", "unknown-field")],
)
def test_sources_with_errors_give_no_review(workspace, old, new, code):
    built(workspace, FLEET)
    edit(workspace, old, new)
    run = workspace.run("diff")
    assert (run.status, run.stdout) == (1, "")
    assert code in dict(run.faults)


def test_two_tasks_that_give_one_object_are_refused(workspace):
    task = '@Task {}\ntype: Job\nworkloadName: same\ncontainer: {{image: "app:1"}}\n'
    run = workspace.layers(f"{task.format('a')}---\n{task.format('b')}").run("diff")
    assert (run.status, run.faults[0][0]) == (1, "duplicate-name")
