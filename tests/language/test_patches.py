"""`patches`, `from` with many files, and edits that reach nothing."""

import pytest

JOB = '@Task t\ntype: Job\ncontainer: {image: "a:1"}\n'


def config_map(name, namespace=""):
    return f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}{namespace and ', namespace: ' + namespace}}}}}"


def deployment(name):
    pod = f'{{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: c, image: "{name}:1"}}]}}}}'
    spec = f"{{selector: {{matchLabels: {{app: {name}}}}}, template: {pod}}}"
    return f"{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {spec}}}\n"


def test_a_patch_lies_between_spec_and_objects(workspace):
    workspace.layers(
        JOB
        + "spec: {backoffLimit: 1, parallelism: 1}\npatches: [{kind: Job, spec: {backoffLimit: 2, parallelism: 2}}]\n"
        "objects: [{apiVersion: batch/v1, kind: Job, metadata: {name: t}, spec: {parallelism: 3}}]\n"
    )
    run = workspace.run("render")
    assert (run.manifests[0]["spec"]["backoffLimit"], run.manifests[0]["spec"]["parallelism"]) == (2, 3)
    assert [code for code, _ in run.faults] == ["never-wins"] * 3


def test_a_name_selects_by_glob_and_by_either_name_of_the_workload(workspace):
    workspace.write("profiles/_up.yaml", deployment("first") + f"---\n{config_map('a-1')}\n---\n{config_map('b-1')}\n")
    workspace.layers("""
        @Task t
        from: _up.yaml
        workloadName: final
        patches:
          - {kind: Deployment, metadata: {name: first}, spec: {replicas: 2}}
          - {kind: "Deploy*", metadata: {name: final}, spec: {minReadySeconds: 3}}
          - {apiVersion: v1, kind: "*", metadata: {name: "a-*"}, data: {k: v}}
    """)
    a, b, workload = workspace.run("render", "--strict").manifests
    assert (a["metadata"], a["data"], "data" in b) == ({"name": "a-1"}, {"k": "v"}, False)
    assert (workload["metadata"]["name"], workload["spec"]["replicas"], workload["spec"]["minReadySeconds"]) == (
        "final",
        2,
        3,
    )


def test_a_patch_deletes_what_lies_below_it(workspace):
    workspace.layers(
        f"@Profile p\nobjects: [{config_map('low')}]\n---\n"
        f"@Task t\nuses: [p]\npatches: [{{kind: ConfigMap, $patch: delete}}]\nobjects: [{config_map('high')}]\n"
    )
    assert [each["metadata"]["name"] for each in workspace.run("render", "--strict").manifests] == ["high"]


def test_a_generated_config_map_takes_only_metadata(workspace):
    base = JOB + "configMaps: {cfg: {data: {a: b}}}\npod: {volumes: [{name: v, configMap: {name: cfg}}]}\npatches:\n"
    workspace.layers(base + "  - {kind: ConfigMap, metadata: {name: cfg, labels: {a: b}}}\n")
    assert workspace.run("render", "--strict").manifests[0]["metadata"]["labels"] == {"a": "b"}
    workspace.layers(base + "  - {kind: ConfigMap, data: {a: c}} # here\n")
    assert workspace.run("render").faults == [("misplaced", workspace.place("here"))]


def test_a_patched_namespace_chooses_the_pod_template(workspace):
    workspace.layers(
        JOB + 'patches: [{kind: "*", metadata: {namespace: ml}}]\n---\n'
        "apiVersion: v1\nkind: PodTemplate\nmetadata: {name: default, namespace: ml}\n"
        "template: {spec: {priorityClassName: ml}}\n"
    )
    assert workspace.run("render").manifests[0]["spec"]["template"]["spec"]["priorityClassName"] == "ml"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("patches: [{kind: Service, spec: {}}]", "no-match"),
        ("patches: [{kind: Job, metadata: {name: other}}]", "no-match"),
        ("patches: [{spec: {parallelism: 2}}]", "missing-field"),
        ("patches: [Job]", "wrong-type"),
        ("patches: [{kind: Job, $patch: delete}]", "misplaced"),
        ("overrides: [{when: {namespace: a}, patches: [{kind: Job, metadata: {namespace: b}}]}]", "misplaced"),
    ],
)
def test_a_faulty_patch_in_a_task(workspace, text, code):
    workspace.layers(JOB + text + " # here\n")
    assert workspace.run("render").faults == [(code, workspace.place("here"))]


def test_a_patch_that_matches_nothing_elsewhere(workspace):
    workspace.layers(
        "@Cluster c\npatches:\n  - {kind: Route}\n  - {kind: Service}\n  - {kind: Servcie} # here\n---\n" + JOB
    )
    assert workspace.run("render").faults == [("no-match", workspace.place("here"))]
    assert workspace.run("render", "--set", "patches=[{kind: Service}]").status == 1


@pytest.mark.parametrize("source", ["up", "up/**/*.y*ml", "[up/a.yaml, up/more]"])
def test_many_files_with_many_workloads(workspace, source):
    workspace.write("profiles/up/a.yaml", deployment("a"))
    workspace.write("profiles/up/more/b.yml", deployment("b"))
    task = f"@Task t\nfrom: {source} # here\nimages: {{b: {{tag: 2}}}}\n"
    task += "patches: [{kind: Deployment, spec: {replicas: 4}}]\n"
    a, b = (each["spec"] for each in workspace.layers(task).run("render", "--strict").manifests)
    assert (a["replicas"], b["replicas"], b["template"]["spec"]["containers"][0]["image"]) == (4, 4, "b:2")
    workspace.layers(task + "spec: {replicas: 2}\n")
    assert workspace.run("render").faults == [("missing-field", workspace.place("here"))]


def test_one_object_in_two_files(workspace):
    workspace.write("profiles/_up/a.yaml", config_map("c") + "\n")
    workspace.write("profiles/_up/b.yaml", config_map("c") + " # here\n")
    assert workspace.layers("@Task t\nfrom: _up\n").run("render").faults == [
        ("duplicate-name", workspace.place("here"))
    ]


@pytest.mark.parametrize(("stated", "warns"), [("upstream", True), ("team", False), ("", False)])
def test_a_namespace_that_from_makes_void(workspace, stated, warns):
    workspace.write("profiles/_up.yaml", config_map("c", stated) + "\n")
    workspace.layers(
        "apiVersion: kubeply/v1\nkind: Task\nmetadata: {name: t, namespace: team} # here\nfrom: _up.yaml\n"
    )
    run = workspace.run("render")
    assert run.faults == [("no-match", workspace.place("here"))] * warns
    assert ("patches" in run.stderr) == warns


def test_a_workload_name_with_no_workload(workspace):
    task = f"@Task t\nobjects: [{config_map('c')}]\nworkloadName: w # here\n"
    assert workspace.layers(task).run("render").faults == [("no-match", workspace.place("here"))]
    assert workspace.layers(task + "configMaps: {a: {data: {b: c}}}\n").run("render").faults == []


def test_objects_that_state_different_namespaces(workspace):
    workspace.layers(
        f"@Profile p\nobjects: [{config_map('c', 'a')}]\n---\n"
        f"@Task t\nuses: [p]\nobjects: [{config_map('c', 'b')}] # here\n"
    )
    run = workspace.run("render")
    assert run.faults == [("namespace-moved", workspace.place("here"))]
    assert [each["metadata"]["namespace"] for each in run.manifests] == ["b"]


@pytest.mark.parametrize("when", ["namespace: secure", "type: Pod"])
def test_a_rule_under_a_condition_reaches_the_companions_that_meet_it(workspace, when):
    workspace.layers(
        f"@Cluster c\noverrides: [{{when: {{{when}}}, rules: [{{field: pod.hostNetwork, forbidden: true}}]}}]\n---\n"
        + JOB
        + "pod: {hostNetwork: true}\nobjects:\n  - {apiVersion: v1, kind: Pod, metadata: {name: z, namespace: secure},"
        ' spec: {hostNetwork: true, containers: [{name: x, image: "a:1"}]}} # here\n'
    )
    assert workspace.run("render").faults == [("constraint", workspace.place("here"))]


@pytest.mark.parametrize(("selector", "keys"), [("kind=Thing", ["a", "b"]), ("name=x", ["a", "b"]), ("name=y", ["b"])])
def test_a_merge_rule_under_a_selector(workspace, selector, keys):
    thing = "objects: [{apiVersion: a.example.com/v1, kind: Thing, metadata: {name: x}, spec: {data: [{key: %s}]}}]\n"
    rule = f'rules: [{{field: "objects[{selector}].spec.data", mergeKey: key}}]\n'
    workspace.layers("@Profile p\n" + rule + thing % "a" + "---\n@Task t\nuses: [p]\n" + thing % "b")
    assert [item["key"] for item in workspace.run("render").manifests[0]["spec"]["data"]] == keys


def test_set_on_one_item_of_a_var_keeps_the_others(workspace):
    workspace.layers(
        "@Task t\ntype: Pod\nvars: {env: [{name: A, value: a}, {name: B, value: b}]}\n"
        'container: {image: "a:1", env: "${{ vars.env }}"}\n'
    )
    (pod,) = workspace.run("render", "--set", "vars.env[name=B].value=c").manifests
    assert [each["value"] for each in pod["spec"]["containers"][0]["env"]] == ["a", "c"]


@pytest.mark.parametrize(
    ("text", "warns"), [("", True), ("\n---\n", True), ("# notes\n", True), ("# kind: Task\n", False)]
)
def test_an_emptied_file(workspace, text, warns):
    workspace.layers(JOB).write("profiles/gone.yaml", text)
    assert workspace.run("build").faults == [("empty-file", "profiles/gone.yaml:1")] * warns
    workspace.write("profiles/cluster.yaml", "@Cluster test\nallow: [empty-file]\n")
    assert workspace.run("build").faults == []
