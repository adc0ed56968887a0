"""`import`, one application at a time: folders, Clusters that exist, long objects, hashed ConfigMaps and Secrets."""

import json

import pytest

from support.importing import deployment, in_order, job, manifest, save, unhashed
from support.workspace import load_yaml


def run_import(workspace, *options, **environments):
    files = {name: save(workspace, *manifests, name=f"{name}.yaml") for name, manifests in environments.items()}
    run = workspace.run("import", *options, *(f"--env={name}={file}" for name, file in files.items()))
    assert run.status == 0, run.stderr
    return run


def sources(workspace):
    return {str(path.relative_to(workspace.root)): path.read_text() for path in workspace.root.glob("profiles/**/*.*")}


def golden(workspace, folder):
    built = workspace.run("build", "--strict")
    assert built.status == 0, built.stderr
    return [each for path in workspace.root.glob(f"golden/{folder}/*.yaml") for each in load_yaml(path.read_text())]


def application(name, stage, tag, **metadata):
    """Two workloads that have much in common, with a label and an image that every application also has."""
    metadata["labels"] = {"stage": f"{name}-{stage}"}
    container = {"name": "main", "image": f"redis:{tag}", "args": ["a", "b"]}
    return [deployment(f"{stage}-{name}-{part}", container, **metadata) for part in ("cache", "queue")]


def test_each_application_renders_its_own_input_whatever_came_before(workspace):
    inputs = {
        "shop": {
            "dev": application("shop", "dev", 7, namespace="a"),
            "prod": application("shop", "prod", 6, namespace="b"),
        },
        "wiki": {"dev": application("wiki", "dev", 5), "edge": application("wiki", "edge", 4)},
    }
    run_import(workspace, "--folder=shop", **inputs["shop"])
    before = sources(workspace)
    run = run_import(workspace, "--folder=wiki", **inputs["wiki"])
    assert sources(workspace).items() > before.items()
    assert "will add to or change" not in run.stdout
    for folder, environments in inputs.items():
        for cluster in ("dev", "prod", "edge"):
            assert in_order(golden(workspace, f"{cluster}/{folder}")) == in_order(environments.get(cluster, []))
        tasks = [load_yaml(text)[0] for path, text in sources(workspace).items() if f"/tasks/{folder}/" in path]
        assert len(tasks) == 2 and all(name.startswith(folder) for task in tasks for name in task["uses"])
    pinned = workspace.run("pin", "redis:8", "--cluster", "prod")
    assert pinned.status == 0 and "redis:8" in str(golden(workspace, "prod/shop")), pinned.stderr


def test_environments_are_added_to_clusters_that_exist_without_a_folder(workspace):
    workspace.layers(
        "@Cluster dev\n---\n@Cluster prod\nkubernetes: '1.30'\n---\n"
        "@Task mine\ntype: Job\ncontainer: {image: 'redis:1'}\n"
    )
    before, own = sources(workspace), golden(workspace, "prod")
    run_import(workspace, dev=application("shop", "dev", 7), prod=application("shop", "prod", 6))
    assert sources(workspace).items() > before.items()
    assert in_order(golden(workspace, "prod")) == in_order(own + application("shop", "prod", 6))


def test_an_object_clashes_only_on_a_cluster_that_has_it(workspace):
    run_import(workspace, "--folder=a", dev=[job("seed")], prod=[job("other")])
    assert workspace.run("import", "--folder=b", "--env=dev=dev.yaml").faults[0][0] == "duplicate-name"
    assert workspace.run("import", "--folder=b", "--env=prod=dev.yaml").status == 0
    assert golden(workspace, "prod/b") == [job("seed")]


def test_a_taken_name_gets_the_folders(workspace):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    for folder in ("shop", "wiki"):
        run_import(workspace, f"--folder={folder}", save(workspace, deployment("redis", namespace=folder)))
    assert golden(workspace, "test/wiki") == [deployment("redis", namespace="wiki")]
    assert "profiles/tasks/wiki/wiki-redis.yaml" in sources(workspace)


@pytest.mark.parametrize("folder", ["../up", "", "_apps", "A", "a.yaml"])
def test_a_bad_folder_is_refused(workspace, folder):
    run = workspace.run("import", f"--folder={folder}", save(workspace, job()))
    assert (run.status, run.faults, sources(workspace)) == (1, [("invalid-value", "kubeply:1")], {})


def crd(name, default=0):
    fields = {f"field{number}": {"type": "integer", "default": default} for number in range(120)}
    version = {"name": "v1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "properties": fields}}
    spec = {"group": "acme.example.com", "scope": "Namespaced", "names": {"kind": name.title(), "plural": f"{name}s"}}
    return manifest(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"{name}s.acme.example.com",
        spec=spec | {"versions": [version]},
    )


@pytest.mark.parametrize("default", [0, 1])
def test_long_objects_get_files_of_their_own(workspace, default):
    def operator(default, lines):
        notes = manifest("v1", "ConfigMap", "notes", data={f"k{number}": "v" for number in range(lines)})
        return [deployment("operator"), notes, *(crd(name, default) for name in ("pool", "lane", "gate"))]

    inputs = {"dev": operator(0, 1), "prod": operator(default, 100)}
    run_import(workspace, **inputs)
    assert max(text.count("\n") for text in sources(workspace).values()) < 160
    assert sources(workspace)["profiles/clusters/prod.yaml"].count("\n") < 15
    for cluster, manifests in inputs.items():
        assert in_order(golden(workspace, cluster)) == in_order(manifests)


HASHED = "web-cfg-tc297ff5cf"


def config_map(**fields):
    return manifest("v1", "ConfigMap", HASHED, data={"A": "${{ a }}", "b.yaml": "# b\nz: 1\na: 010\n"}) | fields


def reader(name="web", **container):
    volumes = {"volumes": [{"name": "v", "configMap": {"name": HASHED}}]}
    return deployment(name, {"envFrom": [{"configMapRef": {"name": HASHED}}], **container}, volumes)


@pytest.mark.parametrize(
    "manifests",
    [
        [reader(), config_map()],
        [reader() | {"kind": "DaemonSet"}, config_map()],
        [reader(), config_map(metadata={"name": HASHED, "labels": {"a": "b"}, "annotations": {"c": "d"}})],
        [reader() | {"metadata": {"name": "web", "labels": {"a": "b"}}}, config_map()],
    ],
)
def test_a_hashed_config_map_follows_its_data_again(workspace, manifests):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    run = run_import(workspace, save(workspace, *manifests))
    first = golden(workspace, "test")
    assert (run.faults, unhashed(first)) == ([], unhashed(manifests))
    assert f"renames `ConfigMap/{HASHED}`" in run.stdout
    task = workspace.root / "profiles/tasks/web.yaml"
    task.write_text(task.read_text().replace("z: 1", "z: 2"))
    assert golden(workspace, "test")[1] != first[1]


def test_one_that_two_workloads_read_is_written_once(workspace):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    run_import(workspace, save(workspace, reader(), reader("api"), job(), config_map()))
    assert "".join(sources(workspace).values()).count("a: 010") == 1
    built = golden(workspace, "test")
    mounted = {
        each["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"]
        for each in built
        if each["kind"] == "Deployment"
    }
    assert mounted == {each["metadata"]["name"] for each in built if each["kind"] == "ConfigMap"}


@pytest.mark.parametrize(
    "manifests",
    [
        [reader(args=[f"--watch={HASHED}"]), config_map()],
        [reader(), config_map(immutable=True)],
        [reader(), config_map(binaryData={"c": "AAEC"})],
        [reader(), config_map(), manifest("acme.example.com/v1", "Watch", "w", spec={"source": HASHED})],
    ],
)
def test_one_that_config_maps_cannot_give_keeps_its_name(workspace, manifests):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    run = run_import(workspace, save(workspace, *manifests))
    assert [code for code, _ in run.faults] == ["import-differs"]
    assert in_order(workspace.run("render").manifests) == in_order(manifests)


def test_a_null_that_is_data_is_kept(workspace):
    def thing(size):
        return manifest("acme.example.com/v1", "Thing", "a", spec={"size": size, "values": {"cpu": None}})

    run_import(workspace, dev=[thing(1)], prod=[thing(2)])
    assert (golden(workspace, "dev"), golden(workspace, "prod")) == ([thing(1)], [thing(2)])


def test_a_list_that_one_environment_replaces_draws_no_warning(workspace):
    def flow(*stages):
        return [manifest("acme.example.com/v1", "Flow", "a", spec={"stages": [{"name": each} for each in stages]})]

    run = run_import(workspace, a=flow("x", "y"), b=flow("x", "y"), c=flow("x"))
    assert "imported 1 task" in run.stdout
    assert golden(workspace, "c") == flow("x")


SECRET = manifest("v1", "Secret", "db", stringData={"password": "hunter2-hunter2"})
HOLDERS = [
    SECRET,
    manifest("acme.example.com/v1", "Object", "db", spec={"forProvider": {"manifest": SECRET}}),
    manifest("v1", "ConfigMap", "db", data={"all.json": json.dumps({"kind": "List", "items": [SECRET]})}),
    manifest("v1", "ConfigMap", "db", data={"t": "{{- if a }}\nkind: Secret\ndata:\n  a: hunter2-hunter2\n{{- end }}"}),
    manifest(
        "v1",
        "ConfigMap",
        "db",
        data={"s.sh": "kubectl apply -f - <<E\nkind: Secret\nstringData: {a: hunter2-hunter2}\nE"},
    ),
]


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("form", ["in.yaml", "--env=prod=in.yaml"])
def test_a_secret_reaches_the_project_only_on_request(workspace, holder, form):
    workspace.write("profiles/cluster.yaml", "@Cluster prod\n")
    daemons = deployment("agent") | {"kind": "DaemonSet"}
    (workspace.root / "in.yaml").write_text(f"{json.dumps(daemons)}\n---\n{json.dumps(holder)}")
    run = workspace.run("import", form)
    assert [code for code, _ in run.faults] == ["secret-data"]
    assert "hunter2" not in run.stdout + run.stderr + str(sources(workspace))
    for path in sources(workspace).keys() - {"profiles/cluster.yaml"}:
        (workspace.root / path).unlink()
    run = workspace.run("import", "--with-secrets", form)
    assert "hunter2" not in run.stdout + run.stderr
    assert "allow: [secret-in-git]" in sources(workspace)["profiles/tasks/agent.yaml"]
    assert in_order(golden(workspace, "prod")) == in_order([daemons, holder])


@pytest.mark.parametrize(
    "spec",
    [
        {"target": {"kind": "Secret", "name": "db"}, "data": {"a": "b"}},
        {"manifest": "kind: Secret\nstringData: {password: '{{inputs.parameters.password}}'}"},
        {"manifest": "kind: Secret\nmetadata: {name: a}\n---\nkind: ConfigMap\ndata: {a: b}"},
    ],
)
def test_a_mention_of_a_secret_is_none(workspace, spec):
    assert run_import(workspace, save(workspace, manifest("acme.example.com/v1", "Thing", "a", spec=spec))).faults == []


def test_a_new_cluster_lists_the_operator_of_an_object_without_pods(workspace):
    queue = manifest("scheduling.volcano.sh/v1beta1", "Queue", "a", spec={"weight": 1})
    run_import(workspace, prod=[queue])
    assert golden(workspace, "prod") == [queue]
