"""`lint`, `from` and `import` find the same objects in a file or a folder."""

import json

import pytest

from support.layering import task, write


def config_map(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "\U0001f600"}}


BOTH = [config_map("a"), config_map("b")]
FILES = {
    "a json stream": "".join(map(json.dumps, BOTH)),
    "json with tabs": json.dumps({"apiVersion": "v1", "kind": "List", "items": BOTH}, indent="\t"),
    "a typed list": "apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}, {metadata: {name: b}}]\n",
    "a list in a list": f"kind: List\nitems: [{{kind: List, items: {json.dumps(BOTH)}}}]\n",
}


@pytest.mark.parametrize("name", FILES)
def test_a_file(workspace, name):
    write(workspace, task("from: _m.json", type=None), {"profiles/_m.json": FILES[name]})
    assert [each["metadata"]["name"] for each in workspace.run("render").manifests] == ["a", "b"]
    run = workspace.run("lint", "profiles/_m.json")
    assert (run.status, "2 objects" in run.stdout + run.stderr) == (0, True)
    (workspace.root / "new").mkdir()
    assert workspace.run("import", "-C", "new", "profiles/_m.json").status == 0


def test_a_folder(workspace):
    files = {
        "z.json": json.dumps(BOTH[0]),
        "deep/b.YML": json.dumps(BOTH[1]),
        ".hidden/c.yaml": json.dumps(config_map("c")),
        "kustomization.yaml": "resources: [z.json]\n",
        "values.yaml": "replicas: 1\n",
    }
    write(workspace, task("from: _m", type=None), {f"profiles/_m/{name}": text for name, text in files.items()})
    run = workspace.run("render")
    assert [each["metadata"]["name"] for each in run.manifests] == ["a", "b"]
    assert (
        run.faults
        == workspace.run("lint", "profiles/_m").faults
        == [("not-a-manifest", "profiles/_m/kustomization.yaml:1")]
    )
