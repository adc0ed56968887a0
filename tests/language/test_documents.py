"""Which files and documents make a project, and what each may hold."""

import pytest

from support.layering import (
    cases,
    cluster,
    document,
    judged,
    manifest,
    pod_template,
    profile,
    refused,
    render,
    task,
    write,
)

POD = manifest("v1", "Pod", "plain", "spec: {containers: [{name: c}]}")


def built(workspace, *documents):
    judged(write(workspace, *documents), "build")
    golden = workspace.root / "golden"
    return sorted(str(path.relative_to(golden)) for path in golden.rglob("*.yaml"))


def test_yaml_files_are_read_at_any_depth_except_below_a_dot_or_underscore(workspace):
    files = {"profiles/a/b/c.yml": task(name="deep"), "profiles/a_b/c_.d.yaml": task(name="inner")}
    ignored = ("_a.yaml", ".a.yaml", "_a/b.yaml", "a/.b/c.yaml", "a.json", "a.yaml.bak")
    files |= {f"profiles/{name}": "not: [yaml" for name in ignored}
    assert built(workspace, files) == ["test/deep.yaml", "test/inner.yaml"]


def test_a_project_needs_a_cluster(workspace):
    workspace.write("profiles/p.yaml", task())
    run = workspace.run("build")
    assert run.status == 1
    assert "Cluster" in run.stderr


@pytest.mark.parametrize("name", ["Job", "-a", "_a", ".a", "a/b", "a b", "é", "''", '"a\\n"', "'${{ 1 }}'"])
@pytest.mark.parametrize("kind", ["Cluster", "Profile", "Task"])
def test_a_bad_name_is_refused(workspace, kind, name):
    refused(workspace, cluster(), f"apiVersion: kubeply/v1\nkind: {kind}\nmetadata: {{name: {name}}} # !\n")


def test_names_keep_their_spelling_and_may_repeat_across_kinds(workspace):
    own = task("uses: [1.10]", "clusters: [1.10]", name="1.10")
    assert built(workspace, cluster(name="1.10"), profile("1.10"), own) == ["1.10/1.10.yaml"]


def marked(text, code):
    """The document, with a fault expected at its name."""
    return text.replace("}\n", f"}} # !{code}\n", 1)


def plain(text):
    return {"profiles/_m.yaml": text}


FAULTS = {
    "two profiles": [profile("a"), marked(profile("a"), "duplicate-name")],
    "a profile and a PodTemplate": [profile("a"), marked(pod_template("{}", "a"), "duplicate-name")],
    "two clusters": [cluster(), marked(cluster(), "duplicate-name")],
    "two defaults": [pod_template("{}"), marked(pod_template("{}"), "duplicate-name")],
    "a Profile called default": [marked(profile("default"), "")],
    "a matrix and a task": [
        task("matrix: {a: [1]}", name="'j${{ vars.a }}'"), marked(task(name="j1"), "duplicate-name"),
    ],
    "a matrix with one name": [marked(task("matrix: {a: [1, 2]}", "pod: {hostname: 'h${{ vars.a }}'}"), "")],
    "a matrix with a bad name": [marked(task("matrix: {a: [A]}", name="'j${{ vars.a }}'"), "")],
    "an empty matrix entry": [task("matrix: {a: []} # !", name="'j${{ vars.a }}'")],
    "no clusters": [task("clusters: [] # !")],
    "clusters with nothing after it": [task("clusters: # !")],
    "an unknown cluster": [task("clusters: [test, tset] # !unknown-reference")],
    "an unknown type": [task(type="Jbo # !unknown-reference")],
    "an unknown parent": [task("extends: absent # !unknown-reference")],
    "a parent of another kind": [profile("a"), task("extends: a # !unknown-reference")],
    "using a task": [task(name="a"), task("uses: [a] # !unknown-reference")],
    "extending itself": [task("extends: job # !cycle")],
    "using itself": [profile("a", "uses: [a] # !cycle"), task("uses: [a]")],
    "an unused profile's unknown name": [profile("a", "uses: [absent] # !unknown-reference")],
    "an unknown key": [task("containers: {} # !unknown-field")],
    "another kind's key": [profile("a", "type: Job # !"), task("kubernetes: '1.34' # !")],
    "an unknown metadata key": [task(name="a, label: {}").replace("}}\n", "}} # !unknown-field\n")],
    "an unknown operator": [cluster(versions="operators: {kubray: 1.4.2} # !")],
    "a version that is none": [cluster(versions="kubernetes: latest # !")],
    "an unknown code": [task("allow: [ray-tll] # !unknown-reference")],
    "a bad folder": [task("folder: a/b # !", name="a"), task("folder: .. # !", name="b")],
    "a missing file": [task("from: absent.yaml # !", type=None)],
    "a missing CRD file": [cluster("crds: [absent/*.yaml] # !"), task()],
    "a file outside": [task("from: ../../a.yaml # !file-access", type=None)],
    "an empty file": [task("from: _m.yaml # !", type=None), plain("")],
    "a type that the file lacks": [task("from: _m.yaml", type="Job # !"), plain(POD)],
    "an object with no name": [task("objects: [{apiVersion: v1, kind: Secret}] # !missing-field")],
    "generateName when synced": [task("objects: [{apiVersion: v1, kind: Secret, metadata: {generateName: a-}}] # !")],
    "one object from two tasks": [
        profile("p", "objects: [{apiVersion: v1, kind: Secret, metadata: {name: s}}] # !duplicate-name"),
        task("uses: [p]", name="a"), task("uses: [p]", name="b"),
    ],
    "one workload from two tasks": [task(name="a"), task("workloadName: a # !duplicate-name", name="b")],
    **{
        f"{key} with no workload": [task(f"{key}: {value} # !", type=None)]
        for key, value in {
            "pod": "{hostname: a}", "container": "{image: a}", "roles": "{worker: {replicas: 1}}", "spec": "{a: b}",
            "wrapper": "[env]",
        }.items()
    },
    **{
        f"an expression in {name}": [task("vars: {a: test}", "pod: {hostname: '${{ vars.a }}'}", f"{line} # !")]
        for name, line in {
            "uses": "uses: ['${{ vars.a }}']", "clusters": "clusters: ['${{ vars.a }}']",
            "allow": "allow: ['${{ vars.a }}']", "manual": "manual: ${{ true }}",
            "when": "overrides: [{when: {namespace: '${{ vars.a }}'}, pod: {}}]",
        }.items()
    },
}  # fmt: skip


@pytest.mark.parametrize("documents", cases(FAULTS))
def test_a_faulty_document_is_refused_at_its_line(workspace, documents):
    refused(workspace, *documents)


@pytest.mark.parametrize(
    "text", [POD, "a: b", "[a]", "text", "apiVersion: kubeply/v2\nkind: Task", document("Tsak", "a")]
)
def test_anything_but_the_four_kinds_is_an_error(workspace, text):
    run = write(workspace, {"profiles/stray.yaml": text}).run("build")
    assert run.status == 1
    assert [place.split(":")[0] for _, place in run.faults] == ["profiles/stray.yaml"]


def test_a_path_is_relative_to_the_file_that_holds_it(workspace):
    files = {
        "profiles/team/parent.yaml": task("from: ../../plain/pod.yaml", "uses: [code]", "manual: true", type=None),
        "profiles/code/profile.yaml": profile("code", "configMaps: {c: {files: [settings.yaml]}}"),
        "profiles/code/settings.yaml": "named: so not a document\n",
        "plain/pod.yaml": POD,
    }
    out = render(workspace, files, task("extends: job", name="child", type=None), arguments=["child"])
    assert out["ConfigMap.data"] == {"settings.yaml": "named: so not a document\n"}


def test_a_link_is_followed_only_inside_the_project(workspace):
    project = type(workspace)(workspace.root / "project")
    write(project, task("from: _link.yaml", type=None), {"inside.yaml": POD})
    link = project.root / "profiles/_link.yaml"
    link.symlink_to("../inside.yaml")
    assert project.run("render").manifests[0]["metadata"]["name"] == "plain"
    link.unlink()
    link.symlink_to(workspace.write("project-outside.yaml", POD))
    assert [code for code, _ in project.run("render").faults] == ["file-access"]


@pytest.mark.parametrize(
    ("clusters", "chosen"),
    [
        ("", ["dev", "prod-eu", "prod-us"]),
        ("clusters: [prod-*]", ["prod-eu", "prod-us"]),
        ("clusters: [dev, '*-eu', 'd?v']", ["dev", "prod-eu"]),
    ],
)
def test_a_task_goes_to_its_clusters(workspace, clusters, chosen):
    sites = [cluster(name=name) for name in ("dev", "prod-eu", "prod-us")]
    assert built(workspace, *sites, task(clusters)) == [f"{name}/job.yaml" for name in chosen]


def test_a_manual_task_is_never_synced_and_may_share_objects(workspace):
    secret = "objects: [{apiVersion: v1, kind: Secret, metadata: {generateName: a-}}]"
    manual = task("manual: true", "workloadName: job", secret, name="again")
    assert built(workspace, task("folder: team"), manual) == ["_manual/test/again.yaml", "test/team/job.yaml"]


def test_one_name_in_two_namespaces_is_two_objects(workspace):
    tasks = [task("workloadName: same", name=f"{name}, namespace: {name}") for name in "ab"]
    assert built(workspace, *tasks) == ["test/a.yaml", "test/b.yaml"]


def test_extending_a_task_takes_its_own_keys(workspace):
    parent = task("clusters: [b]", "manual: true", type="Pod")
    children = task("extends: job", name="same", type=None), task("extends: job", "manual: false", name="other")
    assert built(workspace, cluster(name="a"), cluster(name="b"), parent, *children) == [
        "_manual/b/job.yaml",
        "_manual/b/same.yaml",
        "b/other.yaml",
    ]
    assert [each["kind"] for each in workspace.run("render").manifests] == ["Pod", "Job", "Pod"]


def test_extending_a_cluster_takes_its_versions_key_by_key(workspace):
    child = document("Cluster", "child", "extends: test", "operators: {kuberay: 1.5.2}")
    shown = "${{ cluster.name }} ${{ cluster.kubernetes }} ${{ cluster.operators.kuberay }}"
    own = task(f"container: {{args: ['{shown}', '${{{{ cluster.operators | length }}}}']}}")
    out = render(workspace, cluster(), child, own, arguments=["--cluster=child"])
    assert out["main.args"] == ["child 1.34 1.5.2", "2"]


def test_a_matrix_sets_vars_above_the_tasks_own_and_keeps_those_of_its_names(workspace):
    lines = ("vars: {v: own, tail: '${{ vars.v }}!'}", "matrix: {v: [1.10, no]}")
    own = task(*lines, "container: {args: ['${{ vars.tail }}']}", name="'j-${{ vars.v }}'")
    assert built(workspace, own) == ["test/j-1.10.yaml", "test/j-no.yaml"]
    assert render(workspace, own, arguments=["j-1.10"])["main.args"] == ["1.10!"]
    assert workspace.run("render", "j-no", "--set", "vars.v=z").faults == [("misplaced", "--set:1")]


def test_a_matrix_may_hold_mappings_and_extend_a_task(workspace):
    parent = task("vars: {m: {name: base, size: 1}}", "container: {args: ['${{ vars.m.size }}']}")
    sweep = task("extends: job", "matrix: {m: [{name: a}, {name: b, size: 2}]}", name="'j-${{ vars.m.name }}'")
    out = render(workspace, parent, sweep)
    assert out[tuple(f"{name}.spec.template.spec.main.args" for name in ("j-a", "j-b"))] == [["1"], ["2"]]


@pytest.mark.parametrize("version", ["1.30", "v1.30.2", "1.30.0-rc.1", "v1.30.4-eks-a737599", "1.30.5+k3s1"])
def test_versions_as_clusters_report_them(workspace, version):
    site = cluster(versions=f"kubernetes: {version}")
    assert render(workspace, site, task("spec: {podReplacementPolicy: Failed}")).kinds == ["Job"]


def test_extension_keys_are_ignored(workspace):
    own = task("x-a: {b: '${{ broken', $patch: what}", "overrides: [{when: {task: job}, x-b: 1, pod: {hostname: h}}]")
    assert render(workspace, own)["pod.hostname"] == "h"


def test_a_manual_task_keeps_its_folder(workspace):
    assert built(workspace, task("folder: team", "manual: true")) == ["_manual/test/team/job.yaml"]
