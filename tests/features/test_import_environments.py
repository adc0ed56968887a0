"""`import --env`: each cluster renders its own input, and what environments share is written once."""

import copy
import json
import random
from pathlib import Path

import pytest

import kubeply
from support.importing import deployment, in_order, job, layers, manifest, save, unhashed
from support.workspace import load_yaml

GOLDEN = Path(__file__).parents[2] / "golden"


def imported(workspace, **environments):
    """The run, once each cluster is known to render its input, but for the names of hashed ConfigMaps."""
    files = {name: save(workspace, *manifests, name=f"{name}.yaml") for name, manifests in environments.items()}
    run = workspace.run("import", *(f"--env={name}={file}" for name, file in files.items()))
    assert run.status == 0, run.stderr
    for name, manifests in environments.items():
        assert unhashed(workspace.run("render", "--cluster", name).manifests) == unhashed(manifests), name
    return run


def overlay(workspace, name):
    return load_yaml((workspace.root / f"profiles/clusters/{name}.yaml").read_text())[1]


def written(workspace):
    return "".join(path.read_text() for path in workspace.root.glob("profiles/**/*.yaml"))


def service(name, selector, **metadata):
    return manifest("v1", "Service", name, metadata, spec={"selector": selector, "ports": [{"port": 80}]})


def web(namespace, tag="1", replicas=1, env=(), name="web"):
    container = {"name": "web", "image": f"web:{tag}", "command": ["serve"]}
    container |= {"env": [{"name": key, "value": "x"} for key in env]} if env else {}
    made = deployment("web", container, namespace=namespace)
    made["metadata"]["name"], made["spec"]["replicas"] = name, replicas
    return made


def test_the_task_has_what_is_shared_and_each_overlay_the_rest(workspace):
    seed = job("seed", namespace="dev")
    imported(workspace, dev=[web("dev", "2", env="AB"), seed], prod=[web("prod", replicas=3, env="A")])
    tasks = layers(workspace)
    assert tasks["web"]["container"] == {
        "name": "web",
        "image": "web",
        "command": ["serve"],
        "env": [{"name": "A", "value": "x"}],
    }
    assert (tasks["seed"]["clusters"], "clusters" in tasks["web"]) == (["dev"], False)
    assert overlay(workspace, "prod")["images"] == {"web": {"tag": "1"}}
    assert overlay(workspace, "prod")["overrides"] == [{"when": {"task": "web"}, "spec": {"replicas": 3}}]
    assert workspace.run("pin", "--from", "dev", "--cluster", "prod", "--strict").stdout.startswith("prod: web 1 → 2")


def test_kustomizes_prefixes_labels_and_hashes_leave_one_task(workspace):
    def built(name, hash):
        app = web(name, name=f"{name}-web")
        app["spec"]["selector"]["matchLabels"]["stage"] = app["spec"]["template"]["metadata"]["labels"]["stage"] = hash[
            :2
        ]
        app["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": f"{name}-cfg-{hash}"}}]
        settings = manifest(
            "v1", "ConfigMap", f"{name}-cfg-{hash}", {"namespace": name}, data={"A": "shared", "B": name * 2}
        )
        objects = [app, settings, service(f"{name}-web", {"app": "web", "stage": hash[:2]}, namespace=name)]
        objects.append(manifest("v1", "Namespace", name))
        for each in objects:
            each["metadata"]["labels"] = {"stage": hash[:2]}
        return objects

    run = imported(workspace, dev=built("dev", "tc297ff5cf"), prod=built("prod", "bd2fcfgt6k"))
    assert "imported 1 task" in run.stdout
    assert [written(workspace).count(text) for text in ("serve", "shared", "kind: Service", "Namespace")] == [1] * 4
    assert overlay(workspace, "dev")["vars"] == {"stage": "tc", "prefix": "dev-"}
    assert (layers(workspace)["web"]["configMaps"], run.faults) == ({"cfg": {"data": {"A": "shared"}}}, [])


def test_names_that_only_look_alike_stay_apart(workspace):
    imported(workspace, dev=[job("model-a")], prod=[job("model-b")])
    assert {name: task.get("clusters") for name, task in layers(workspace).items() if "type" in task} == {
        "model-a": ["dev"],
        "model-b": ["prod"],
    }


def test_a_kind_without_a_type_shares_one_copy(workspace):
    def agent(namespace, **more):
        return deployment("agent", {"command": ["watch"]}, more, namespace=namespace) | {"kind": "DaemonSet"}

    run = imported(workspace, dev=[agent("dev")], prod=[agent("prod", priorityClassName="high")])
    assert written(workspace).count("watch") == 1
    assert "there is no type `DaemonSet`" in run.stdout


def test_workloads_with_nothing_to_share_are_parted(workspace):
    def named(image):
        made = job(container={"image": image})
        return made | {"metadata": {"generateName": "once-"}}

    files = [save(workspace, named(f"{name}:1"), name=f"{name}.yaml") for name in "ab"]
    run = workspace.run("import", "--env", f"a={files[0]}", f"b={files[1]}")
    assert "`once-a` is a task of its own" in run.stdout
    assert workspace.run("render", "once-b", "--cluster", "b").manifests == [named("b:1")]


def test_one_name_in_two_namespaces_and_objects_without_one(workspace):
    def objects(name):
        return [web(name), web("tools", name), job(), manifest("v1", "ConfigMap", "c", {"namespace": "tools"})]

    imported(workspace, dev=objects("dev"), prod=objects("prod"))


def test_a_second_namespace_that_most_share(workspace):
    def objects(name, second):
        return [
            web(name),
            service("web", {"app": "web"}, namespace=name),
            service("metrics", {"a": "b"}, namespace=second),
        ]

    run = imported(workspace, dev=objects("dev", "ops"), qa=objects("qa", "ops"), prod=objects("prod", "prod-ops"))
    assert run.stdout.endswith("web.yaml\nimported 1 task, 1 of them typed\n")


def test_a_folder_and_a_project_that_has_clusters(workspace):
    workspace.layers("@Task mine\ntype: Job\ncontainer: {image: 'a:1'}\n")
    (workspace.root / "in").mkdir()
    save(workspace, web("dev"), name="in/web.yaml")
    workspace.write("in/kustomization.yaml", "resources: [web.yaml]\n")
    result = kubeply.import_environments({"dev": workspace.root / "in"}, workspace.root)
    assert result.tasks == {"web": "Deployment"}
    assert any("also get `mine`" in remark for remark in result.remarks)
    assert [each["kind"] for each in workspace.run("render", "--cluster", "test").manifests] == ["Job"]


@pytest.mark.parametrize(
    ("argument", "status", "said"),
    [
        ("../up=in.yaml", 1, "cannot be a Cluster's name"),
        ("dev=absent.yaml", 1, "absent.yaml"),
        ("dev=empty", 1, "holds nothing to import"),
        ("dev=overlay", 1, "<(kustomize build DIR)"),
        ("dev=mine.yaml", 1, "the task `mine` already deploys"),
        ("in.yaml", 2, "CLUSTER=PATH"),
    ],
)
def test_one_bad_environment_means_that_nothing_is_written(workspace, argument, status, said):
    workspace.layers("@Task mine\ntype: Job\ncontainer: {image: 'a:1'}\n")
    workspace.write("overlay/kustomization.yaml", "resources: [../base]\n")
    workspace.write("empty/notes.txt", "")
    save(workspace, job("mine"), name="mine.yaml")
    before = written(workspace)
    run = workspace.run("import", "--env", f"good={save(workspace, job())}", "--env", argument)
    assert (run.status, written(workspace)) == (status, before)
    assert said in run.stderr


def test_what_a_step_creates_keeps_its_labels_and_has_its_operator(workspace):
    pod = {"spec": {"containers": [{"name": "pytorch", "image": "app:1"}]}}
    roles = {"pytorchReplicaSpecs": {"Master": {"replicas": 1, "template": pod}}}
    created = json.dumps(manifest("kubeflow.org/v1", "PyTorchJob", "train", spec=roles))
    spec = {
        "entrypoint": "train",
        "templates": [{"name": "train", "resource": {"action": "create", "manifest": created}}],
    }
    workflows = {
        name: [manifest("argoproj.io/v1alpha1", "Workflow", "nightly", {"labels": {"stage": name}}, spec=spec)]
        for name in ("dev", "prod")
    }
    imported(workspace, **workflows)


def containers_in(data):
    if isinstance(data, dict):
        yield from ((data, each) for each in data.get("containers", ()) if "image" in each)
    for child in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from containers_in(child)


def varied(manifests, name, chance):
    """As an overlay might leave them."""
    manifests = [copy.deepcopy(each) for each in manifests if chance.random() < 0.9] or copy.deepcopy(manifests)
    prefix, label = chance.choice(["", "", f"{name}-"]), chance.choice([{}, {"stage": name}])
    for each in manifests:
        each["metadata"] |= {
            "name": prefix + each["metadata"]["name"],
            "namespace": chance.choice([name] * 5 + ["ops"]),
        }
        each["metadata"] |= {"labels": each["metadata"].get("labels", {}) | label} if label else {}
        if chance.random() < 0.2:
            each["metadata"]["annotations"] = each["metadata"].get("annotations", {}) | {"note": f"${{{{ {name} }}}}"}
        for pod, container in list(containers_in(each)):
            variable = {"name": chance.choice(["X", "Y"]), "value": chance.choice(["1", "no", name])}
            toleration = {"key": name, "operator": "Exists"}
            edits = [
                (
                    container,
                    "image",
                    container["image"].partition(":")[0].partition("@")[0] + f":{chance.randrange(3)}",
                ),
                (container, "env", [variable, *container.get("env", ())]),
                (container, "env", [*container.get("env", ()), variable]),
                (
                    container,
                    "env",
                    [one for one in container.get("env", ()) if "$(" not in str(container)][::-1] or None,
                ),
                (container, "imagePullPolicy", chance.choice(["Always", "Never", None])),
                (
                    container,
                    "livenessProbe",
                    chance.choice([{"exec": {"command": ["true"]}}, {"tcpSocket": {"port": 1}}]),
                ),
                (pod, "tolerations", chance.choice([[], [toleration, *pod.get("tolerations", ())]])),
                (pod, "nodeSelector", chance.choice([{}, {"pool": name}, None])),
                (pod, "containers", [*pod["containers"], {"name": f"log-{len(pod['containers'])}", "image": "log:1"}]),
            ]
            for holder, key, value in chance.sample(edits, chance.randrange(3)):
                holder[key] = value
                if value is None:
                    del holder[key]
    return manifests


def holds_for_variations(workspace, originals, seed):
    chance = random.Random(seed)
    originals = list({(each["kind"], each["metadata"]["name"]): each for each in originals}.values())
    names = ["dev", "staging", "prod"][: chance.choice([2, 3])]
    environments = {name: varied(originals, name, chance) for name in names}
    files = {name: workspace.root / save(workspace, *own, name=f"{name}.yaml") for name, own in environments.items()}
    result = kubeply.import_environments(files, workspace.root)
    project = kubeply.Project(workspace.root)
    for name, manifests in environments.items():
        assert in_order(project.render(cluster=name).manifests) == in_order(manifests), name
    assert not [remark for remark in result.remarks if "a task of its own" in remark]


@pytest.mark.parametrize("seed", range(12))
def test_random_variations_of_the_example_platform(workspace, seed):
    files = random.Random(seed).sample(sorted(GOLDEN.glob("prod/**/*.yaml")), 3)
    holds_for_variations(workspace, [each for file in files for each in load_yaml(file.read_text())], seed)


@pytest.mark.parametrize("seed", range(12))
def test_random_variations_of_public_samples(workspace, shared, seed):
    files = random.Random(seed).sample(sorted(shared.glob("data/samples/*/**/*.yaml")), 30)
    for number, file in enumerate(files):
        # Each is taken as kubeply renders it, so that quantities are canonical, and only if it builds.
        folder = workspace.root / f"sample-{number}"
        try:
            kubeply.import_environments({"sample": file}, folder)
            originals = kubeply.Project(folder).render().manifests
        except kubeply.KubeplyError:
            continue
        if originals and all("name" in each["metadata"] and "namespace" not in each["metadata"] for each in originals):
            return holds_for_variations(workspace, originals, seed)
    raise AssertionError("no sample builds")
