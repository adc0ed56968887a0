"""`build` and `check` name the kinds that no schema has checked."""

import pytest

THINGS = """@Task things
objects:
  - {apiVersion: a.example.com/v1, kind: Thing, metadata: {name: one}}
  - {apiVersion: a.example.com/v1, kind: Thing, metadata: {name: two}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: known}}
"""
CRD = """{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.a.example.com},
spec: {group: a.example.com, scope: Namespaced, names: {kind: Thing, plural: things},
versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
"""


def test_the_last_line_names_each_kind_once_and_is_no_warning(workspace):
    workspace.layers(THINGS + "  - {apiVersion: b.example.com/v1, kind: Other, metadata: {name: one}}\n")
    for command in ("build", "check"):
        run = workspace.run(command, "--strict")
        assert (run.status, run.stderr) == (0, "")
        assert run.stdout.splitlines()[-1].startswith("no schema for Other.b.example.com, Thing.a.example.com: ")


@pytest.mark.parametrize("holder", ["@Cluster test\ncrds: [_crd.yaml]\n", "@Task crds\nfrom: _crd.yaml\n"])
def test_a_kind_with_a_crd_is_not_named(workspace, holder):
    workspace.write("profiles/_crd.yaml", CRD)
    workspace.layers(f"{THINGS}---\n{holder}")
    for tasks in ([], ["things"]):
        run = workspace.run("build", *tasks)
        assert (run.status, len(run.stdout.splitlines())) == (0, 1), run.stdout + run.stderr
