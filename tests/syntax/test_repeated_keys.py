"""A key that stands twice in one mapping."""

import pytest

HEAD = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"},\n'


@pytest.mark.parametrize("start", ["", "# YAML\n"])
@pytest.mark.parametrize(
    ("data", "faults"),
    [
        ('"data": {"a": "x", "a": "x"}', []),
        ('"data": {"a": "x"}, "data": {"a": "x"}', []),
        ('"data": {"a": "y", "a": "x"}', ["duplicate-key"]),
        ('"data": {"a": 1.10, "a": 1.1}', ["duplicate-key"]),
        ('"data": {"b": "x"}, "data": {"a": "x"}', ["duplicate-key"]),
    ],
)
def test_plain_manifests_may_say_one_thing_twice(workspace, start, data, faults):
    workspace.write("profiles/_c.yaml", f"{start}{HEAD}{data}}}")
    run = workspace.layers("@Task t\nfrom: _c.yaml\n").run("render", "--strict")
    assert [code for code, _ in run.faults] == faults
    assert faults or run.manifests[0]["data"] == {"a": "x"}


def test_a_layer_may_not(workspace):
    run = workspace.layers("@Task t\ntype: Pod\ncontainer: {image: 'a:1', image: 'a:1'}\n").run("render")
    assert [code for code, _ in run.faults] == ["duplicate-key"]
