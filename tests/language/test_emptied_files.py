"""A file of `from` that has lost its text."""

import pytest


@pytest.mark.parametrize("source", ["_up", "_up/*.yaml"])
@pytest.mark.parametrize(
    ("text", "is_reported"),
    [("", True), ("\n---\n# a comment\n", True), ("# kind: Service\n", False), ("---\n# Source: c/x.yaml\n", False)],
)
def test_it_is_reported_unless_it_was_meant(workspace, source, text, is_reported):
    workspace.write("profiles/_up/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    workspace.write("profiles/_up/b.yaml", text)
    run = workspace.layers(f"@Task t\nfrom: {source}\n").run("render")
    assert run.faults == [("empty-file", "profiles/_up/b.yaml:1")] * is_reported
    assert len(run.manifests) == 1
