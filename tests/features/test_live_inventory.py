"""`pull --inventory`, against a server of this process's own on loopback."""

import json

import pytest

from support import needs
from support.apiserver import PROGRAMS, running_apiserver
from support.inventories import GPU, HOST, node, thing
from support.workspace import load_yaml

FOLDER = "profiles/_inventory/prod"
LAYERS = """
    @Cluster prod
    ---
    @Task quota
    objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: ours, namespace: ml}, spec: {hard: {pods: "9"}}}]
    ---
    apiVersion: kubeply/v1
    kind: Task
    metadata: {name: train, namespace: ml}
    type: Job
    container: {image: "a:1", resources: {limits: {nvidia.com/gpu: 1}}}
    pod: {nodeSelector: {example.com/instance-id: i-77}}
"""
QUEUES = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "queues.scheduling.volcano.sh"},
    "spec": {
        "group": "scheduling.volcano.sh",
        "scope": "Cluster",
        "names": {"kind": "Queue", "plural": "queues"},
        "versions": [
            {
                "name": "v1beta1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


def gpu_node(number):
    labels = {
        "cloud.google.com/gke-nodepool": "l4",
        "example.com/instance-id": f"i-{number}",
        "example.com/self": f"g{number}",
    }
    return node(f"g{number}", gpus=1, labels=labels, taints=[GPU])


def create(server, *objects):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    done = server.kubectl("apply", "-f-", input=listed)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    for program in PROGRAMS:
        needs.program(program)
    folder = tmp_path_factory.mktemp("inventory")
    (folder / "crd.json").write_text(json.dumps(QUEUES))
    with running_apiserver(folder) as server:
        server.use_crds(folder / "crd.json")
        create(
            server,
            thing("v1", "Namespace", "ml"),
            *(thing("v1", "ResourceQuota", name, "ml", spec={"hard": {"pods": "9"}}) for name in ("ours", "theirs")),
            thing("v1", "Secret", "token", "ml", stringData={"key": "value"}),
            thing("scheduling.volcano.sh/v1beta1", "Queue", "team", spec={"weight": 1}),
            node("cpu-1"),
            *map(gpu_node, range(2)),
        )
        yield server


def saved(workspace):
    return {path.stem: load_yaml(path.read_text()) for path in (workspace.root / FOLDER).glob("*")}


def sizes(workspace):
    pools = (pool["metadata"] for pool in saved(workspace)["nodes"])
    return {pool["name"]: pool["annotations"]["kubeply.dev/max-nodes"] for pool in pools}


def as_user(server, workspace, user):
    config = json.loads(server.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = user
    return server.env | {"KUBECONFIG": str(workspace.write("kubeconfig", json.dumps(config)))}


def test_nodes_fold_into_pools_that_only_grow(server, workspace):
    def pull():
        run = workspace.run("pull", "prod", "--inventory", env=server.env)
        assert (run.status, run.stderr) == (0, "")
        return [line for line in run.stdout.split("\n") if line.startswith(("wrote", "removed"))]

    workspace.layers(LAYERS)
    assert "wrote profiles/p.yaml" in pull()
    assert 'inventory: ["_inventory/prod/*.yaml"]' in (workspace.root / "profiles/p.yaml").read_text()
    files = saved(workspace)
    assert sizes(workspace) == {"cpu-1": "1", "l4": "2"}
    assert files["nodes"][1]["metadata"]["labels"] == {"cloud.google.com/gke-nodepool": "l4"}
    assert HOST in files["nodes"][1]["metadata"]["annotations"]["kubeply.dev/per-node-labels"]
    assert files["nodes"][1]["spec"] == {"taints": [{"key": GPU, "effect": "NoSchedule"}]}
    assert files["resourcequotas"] == [thing("v1", "ResourceQuota", "theirs", "ml", spec={"hard": {"pods": "9"}})]
    assert files["queues.scheduling.volcano.sh"][0]["spec"] == {"weight": 1}
    assert not {"secrets", "configmaps"} & files.keys()
    assert workspace.run("build", "--strict").stderr == ""
    assert "yes  l4 " in workspace.run("fit", "train").stdout

    server.kubectl("delete", "node", "g0", "g1").check_returncode()
    assert pull() == []
    create(server, *map(gpu_node, range(2, 5)))
    assert pull() == [f"wrote {FOLDER}/nodes.yaml"]
    assert sizes(workspace) == {"cpu-1": "1", "l4": "3"}

    # Its owners' comments and pools stay just as they wrote them.
    path = workspace.root / FOLDER / "nodes.yaml"
    spare = "---\n# at zero by night\n" + json.dumps(node("spare", gpus=8))
    edited = path.read_text().replace("kind: Node\n", "kind: Node  # reserved until May\n") + spare
    path.write_text(edited)
    assert pull() == []
    create(server, gpu_node(5), node("big", gpus=4))
    assert pull() == [f"wrote {FOLDER}/nodes.yaml"]
    assert path.read_text().startswith(edited.replace('max-nodes: "3"', 'max-nodes: "4"') + "\n---\n")
    assert [pool["metadata"]["name"] for pool in saved(workspace)["nodes"]] == ["cpu-1", "l4", "spare", "big"]


def test_a_kind_that_may_not_be_listed_is_skipped_and_with_no_rights_nothing_changes(server, workspace):
    workspace.layers(LAYERS)
    run = workspace.run("pull", "prod", "--inventory", env=as_user(server, workspace, "viewer"))
    assert (run.status, [code for code, _ in run.faults]) == (1, ["cluster-access"])
    assert [path.name for path in (workspace.root / "profiles").iterdir()] == ["p.yaml"]

    rbac = "rbac.authorization.k8s.io"
    create(
        server,
        thing(
            f"{rbac}/v1", "ClusterRole", "nodes", rules=[{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]
        ),
        thing(
            f"{rbac}/v1",
            "ClusterRoleBinding",
            "nodes",
            roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": "nodes"},
            subjects=[{"kind": "User", "name": "viewer"}],
        ),
    )
    path = f"{FOLDER}/limitranges.yaml"
    earlier = f"# Pulled by kubeply as {path} from the live cluster. Do not edit.\n"
    workspace.write(path, earlier)
    run = workspace.run("pull", "prod", "--inventory", env=as_user(server, workspace, "viewer"))
    assert (run.status, {code for code, _ in run.faults}) == (0, {"not-pulled"})
    assert "you may not list `resourcequotas`" in run.stderr
    assert saved(workspace).keys() == {"nodes", "limitranges"}
    assert (workspace.root / path).read_text() == earlier
