"""Manifests become layers that give the same manifests."""

import json
import random
import subprocess

import pytest

import kubeply
from support import needs
from support.importing import deployment, in_order, job, layers, manifest, ray_cluster, save, template, unhashed
from support.workspace import load_yaml


def round_trip(workspace, *manifests):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n@versions\n")
    run = workspace.run("import", save(workspace, *manifests))
    assert run.status == 0, run.stderr
    assert in_order(workspace.run("render").manifests) == in_order(manifests)
    return layers(workspace)


def test_what_the_type_gives_is_left_unsaid(workspace):
    assert round_trip(workspace, job(namespace="ml")) == {
        "once": {"metadata": {"namespace": "ml"}, "type": "Job", "container": {"image": "app:1"}}
    }


def test_what_the_type_would_add_is_switched_off(workspace):
    pod = manifest("v1", "Pod", "idle", **template("main"))
    assert round_trip(workspace, pod)["idle"] == {"type": "Pod", "conveniences": False, "container": {"image": "app:1"}}


def test_what_roles_and_groups_share_is_lifted(workspace):
    a, b, c = ({"name": name, "value": "1"} for name in "ABC")
    cluster = ray_cluster({"env": [a]}, small={"env": [a, b]}, tall={"env": [a, b, c]})
    groups = {"small": {"replicas": 1}, "tall": {"replicas": 1, "container": {"env": [c]}}}
    assert round_trip(workspace, cluster)["ray"] == {
        "type": "RayCluster",
        "container": {"image": "app:1", "env": [a]},
        "roles": {"worker": {"container": {"env": [b]}, "groups": groups}},
    }


def test_groups_keep_their_order(workspace):
    task = round_trip(workspace, ray_cluster({}, zebra={}, ant={}))["ray"]
    assert task["spec"] == {"workerGroupSpecs": [{"groupName": "zebra"}, {"groupName": "ant"}]}


def test_a_heads_accelerator_stays_with_the_head(workspace):
    gpu = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}
    round_trip(workspace, ray_cluster(gpu, worker=gpu))
    assert "ray-head-accelerator" not in workspace.run("render").stderr


def test_a_helper_keeps_its_own_size(workspace):
    size = {"resources": {"limits": {"cpu": "2"}}}
    submitter = template("ray-job-submitter", **size)
    submitter["spec"]["restartPolicy"] = "Never"
    spec = {"entrypoint": "python a.py", "shutdownAfterJobFinishes": True, "submitterPodTemplate": submitter}
    spec["rayClusterSpec"] = ray_cluster(size, worker=size)["spec"]
    task = round_trip(workspace, manifest("ray.io/v1", "RayJob", "train", spec=spec))["train"]
    assert task["container"] == {"image": "app:1", "resources": {"limits": {"cpu": 2}}}
    assert task["roles"]["submitter"]["container"] == {"resources": {"limits": {"cpu": 2}}}
    assert task["spec"] == {"entrypoint": "python a.py"}


def test_what_tasks_share_becomes_a_profile(workspace):
    pod = {"nodeSelector": {"pool": "ml"}}
    written = round_trip(workspace, *(job(f"train-{size}", {"args": [size]}, pod) for size in ("s", "xl")))
    assert written == {
        "train": {"container": {"image": "app:1"}, "pod": pod},
        "train-s": {"type": "Job", "uses": ["train"], "container": {"args": ["s"]}},
        "train-xl": {"type": "Job", "uses": ["train"], "container": {"args": ["xl"]}},
    }


def test_companions_go_with_their_workloads(workspace):
    def service(name, app):
        return manifest("v1", "Service", name, spec={"selector": {"app": app}, "ports": [{"port": 80}]})

    ingress = {"defaultBackend": {"service": {"name": "front", "port": {"number": 80}}}}
    written = round_trip(
        workspace,
        deployment("web", {"envFrom": [{"configMapRef": {"name": "settings"}}]}, labels={"tier": "front"}),
        deployment("db", namespace="data"),
        service("front", "web"),
        service("back", "db"),
        manifest("networking.k8s.io/v1", "Ingress", "door", spec=ingress),
        manifest("v1", "ConfigMap", "settings", data={"A": "1"}),
        manifest("v1", "Namespace", "elsewhere"),
    )
    held = {name: {each["metadata"]["name"] for each in task["objects"]} for name, task in written.items()}
    assert held == {"web": {"web", "front", "door", "settings"}, "db": {"db", "back"}, "elsewhere": {"elsewhere"}}


TWICE = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
SIDECAR_NAMED_DEFAULT = {"containers": [{"name": "main", "image": "a:1"}, {"name": "default", "image": "b:1"}]}


@pytest.mark.parametrize(
    ("original", "reason"),
    [
        (deployment("once") | {"kind": "DaemonSet"}, "there is no type `DaemonSet`"),
        (job() | {"metadata": {"generateName": "once-"}}, "a `type` cannot use `generateName`"),
        (job(container={"env": TWICE}), "this list has two items whose `name` is `A`"),
        (job(pod=SIDECAR_NAMED_DEFAULT), "a `type` would change `Job/once spec.template.spec.containers`"),
        (manifest("example.com/v1", "Job", "once", spec={"template": template("x")}), "there is no type `Job`"),
        (manifest("example.com/v1", "Patch", "once", spec={"$patch": "delete"}), "a `type` would change"),
    ],
)
def test_from_is_the_last_resort(workspace, original, reason):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    assert reason in workspace.run("import", save(workspace, original)).stdout
    (workspace.root / "in.yaml").unlink()
    assert layers(workspace)["once"]["from"] == "_manifests/once.yaml"
    assert workspace.run("render").manifests == [original]


def test_the_projects_own_template_is_what_is_tried(workspace):
    own = "{apiVersion: batch/v1, kind: Job, spec: {backoffLimit: 0, template: {spec: {containers: [{name: main}]}}}}"
    workspace.write("templates/Job.yaml.j2", own)
    assert "from" in round_trip(workspace, job())["once"]


@pytest.mark.parametrize("seed", range(8))
def test_any_text_stays_that_text(workspace, seed):
    pieces = [
        "${{ x }}",
        "$${{",
        "$",
        "{{",
        "no",
        "1.10",
        "007",
        "~",
        "a: b",
        " #",
        ",",
        "]",
        "\n",
        " ",
        "\t",
        "'",
        '"',
    ]
    pieces += ["- ", "?", "*a", "&b", "!c", "%", "é", "\u2028", "\x00", "\\", "---", "1e3", "<<", ""]
    choose = random.Random(seed)
    texts = ["".join(choose.choices(pieces, k=choose.randint(1, 3))) for _ in range(60)]
    env = [{"name": f"V{number}", "value": text} for number, text in enumerate(texts)]
    free = {text: [text] for text in texts if "${{" not in text}
    other = manifest("example.com/v1", "Note", "note", spec=free, lists=[[texts[:2]], [[text] for text in texts]])
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    original = [job(container={"env": env, "command": ["run", *texts[:3]], "args": texts}), other]
    imported = kubeply.import_files([workspace.root / save(workspace, *original)], workspace.root)
    assert imported.tasks == {"once": "Job"}
    assert kubeply.Project(workspace.root).render().manifests == original


def test_scalars_keep_their_meaning(workspace):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    text = """
        apiVersion: v1
        kind: Pod
        metadata: {name: p, labels: {version: 1.10}}
        spec:
          volumes: [{name: v, secret: {secretName: s, defaultMode: 0400}}]
          containers: [{name: c, image: "a:1", tty: yes, env: [{name: A, value: no}], resources: {limits: {cpu: 0.5}}}]
    """
    assert workspace.run("import", workspace.write("in.yaml", text)).status == 0
    (pod,) = workspace.run("render").manifests
    (main,) = pod["spec"]["containers"]
    assert (pod["metadata"]["labels"], pod["spec"]["volumes"][0]["secret"]["defaultMode"]) == ({"version": "1.10"}, 256)
    assert (main["tty"], main["env"][0]["value"], main["resources"]) == (True, "no", {"limits": {"cpu": "500m"}})


@pytest.mark.parametrize(
    "wrap",
    [
        lambda items: {"apiVersion": "v1", "kind": "List", "items": items},
        lambda items: {
            "apiVersion": "batch/v1",
            "kind": "JobList",
            "items": [{key: each[key] for key in ("metadata", "spec")} for each in items],
        },
        lambda items: items,
    ],
)
def test_lists_are_read_from_stdin(workspace, wrap):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    assert workspace.run("import", "-", input=json.dumps(wrap([job("a"), job("b")]))).status == 0
    assert workspace.run("render").manifests == [job("a"), job("b")]


def test_the_output_of_helm(workspace):
    helm = needs.program("helm")
    subprocess.run([helm, "create", "shop"], cwd=workspace.root, check=True, capture_output=True)
    command = [helm, "template", "shop", "shop", "--set", "ingress.enabled=true,autoscaling.enabled=true"]
    text = subprocess.run(command, cwd=workspace.root, check=True, capture_output=True, text=True).stdout
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    assert workspace.run("import", "-", input=text).stdout.endswith("imported 2 tasks, 2 of them typed\n")
    assert in_order(workspace.run("render").manifests) == in_order(load_yaml(text))


def test_the_output_of_kustomize(workspace):
    save(workspace, deployment("web", {"envFrom": [{"configMapRef": {"name": "env"}}]}), deployment("db"))
    generator = "configMapGenerator: [{name: env, literals: [A=1]}]"
    workspace.write("kustomization.yaml", f"resources: [in.yaml]\nnamespace: shop\nnamePrefix: x-\n{generator}\n")
    command = [needs.program("kustomize"), "build"]
    text = subprocess.run(command, cwd=workspace.root, check=True, capture_output=True, text=True).stdout
    workspace.write("profiles/cluster.yaml", "@Cluster test\n")
    assert "kustomize build" in workspace.run("import", "kustomization.yaml").stderr
    assert workspace.run("import", "-", input=text).stdout.endswith("imported 2 tasks, 2 of them typed\n")
    assert unhashed(workspace.run("render").manifests) == unhashed(load_yaml(text))


def significant_lines(text):
    return sum(bool(line.strip()) and not line.lstrip().startswith("#") for line in text.split("\n"))


def test_the_operators_samples_become_short_typed_tasks(shared, tmp_path):
    """The figures in docs/importing.md. Run with `-s` to see them."""
    samples = sorted(shared.glob("data/samples/*/*.yaml"))
    typed = before = after = 0
    for number, sample in enumerate(samples):
        operator, _, version = sample.parent.name.rpartition("-")
        root = tmp_path / str(number)
        (root / "profiles").mkdir(parents=True)
        cluster = manifest("kubeply/v1", "Cluster", "test", operators={operator: version})
        (root / "profiles/cluster.yaml").write_text(json.dumps(cluster))
        imported = kubeply.import_files([sample], root)
        typed += all(imported.tasks.values())
        before += significant_lines(sample.read_text())
        after += sum(significant_lines((root / path).read_text()) for path in imported.written)
    print(f"{typed} of {len(samples)} typed; {after} lines of {before}, {after / before:.0%}")
    assert len(samples) == 82
    assert typed >= 80
    assert after / before <= 0.55
