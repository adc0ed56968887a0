"""`explain` names the layer behind a wrapper, an entry of `images`, a patch, an overlay and a param."""

from kubeply import Project
from support.layering import ENTRYPOINT, cluster, manifest, profile, task, write


def story(workspace, field):
    (explanation,) = Project(workspace.root).explain("job", field)
    return [(writer.verdict, writer.layer) for writer in explanation.answers[0].writers]


def test_a_wrapper(workspace):
    write(workspace, cluster("wrapper: [op, run]"), task("wrapper: [nice]", "container: {command: [a]}"))
    assert story(workspace, "container.command") == [
        ("wraps", "Cluster test"),
        ("wraps", "Task job"),
        ("wins", "Task job"),
    ]


def test_a_wrapper_round_a_command_that_the_operator_writes(workspace):
    write(workspace, cluster("wrapper: [op, run]"), task(ENTRYPOINT, type="RayJob"))
    stories = [story(workspace, f"roles.head.container.{key}") for key in ("command", "args")]
    assert [("wraps", "Cluster test")] in stories


def test_a_namespace_that_has_no_effect(workspace):
    plain = {"profiles/_c.yaml": manifest("v1", "ConfigMap", "c, namespace: theirs")}
    write(workspace, task("from: _c.yaml", type=None, name="job, namespace: mine"), plain)
    assert story(workspace, "metadata.namespace") == [("wins", "from _c.yaml"), ("no effect", "Task job")]


def test_images(workspace):
    platform = cluster("overlays: [top]", "images: {app: {tag: '0'}, docker.io/*: {name: mirror.example.com/*}}")
    write(workspace, platform, profile("top", "images: {app: {tag: '3'}}"), task("container: {image: 'app:2'}"))
    assert story(workspace, "container.image") == [
        ("overridden", "Profile image"),
        ("overridden", "Cluster test"),
        ("merged", "Cluster test"),
        ("merged", "Task job"),
        ("merged", "Profile top"),
    ]
    assert story(workspace, "images.app.tag") == [("overridden", "Cluster test"), ("wins", "Profile top")]


def test_a_patch_in_an_overlay(workspace):
    top = profile("top", "patches: [{kind: Job, spec: {backoffLimit: 2}}]")
    write(workspace, cluster("overlays: [top]"), top, task("spec: {backoffLimit: 1}"))
    assert story(workspace, "spec.backoffLimit") == [("overridden", "Task job"), ("wins", "Profile top")]


def test_a_param(workspace):
    size = "params: {n: {type: integer, default: 1, max: 4, doc: How many}}", "spec: {parallelism: '${{ vars.n }}'}"
    write(workspace, cluster(*size), task("vars: {n: 2}"))
    assert story(workspace, "params.n") == [("overridden", "Cluster test"), ("wins", "Task job")]
    assert "How many" in workspace.run("explain", "job", "vars.n").stdout
