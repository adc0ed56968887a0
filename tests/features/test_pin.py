"""`kubeply pin`."""

import pytest

import kubeply

DIGEST = "sha256:" + "a" * 64
PROJECT = """
    @Cluster dev
    overlays: [dev-settings]
    ---
    @Cluster prod
    overlays: [prod-settings]
    images: {docker.io/*: {name: mirror.example.com/*}}
    ---
    @Task web
    type: Deployment
    container: {image: "acme/web:1"}
    pod: {initContainers: [{name: wait, image: "busybox:1.36"}]}
"""
OVERLAY = """
    # Ask before you edit this.
    @Profile prod-settings
    images:
      docker.io/acme/web:   {tag: '1'}   # the release
    pod: {priorityClassName: high}
"""


@pytest.fixture
def project(workspace):
    workspace.layers(PROJECT)
    workspace.write("profiles/dev.yaml", "@Profile dev-settings\n")
    workspace.write("profiles/prod.yaml", OVERLAY)
    assert workspace.run("build").status == 0
    return workspace


def files_in(workspace):
    return {path: path.read_bytes() for path in workspace.root.rglob("*") if path.is_file()}


def image(workspace, cluster):
    (deployment,) = workspace.run("render", "web", "--cluster", cluster).manifests
    return deployment["spec"]["template"]["spec"]["containers"][0]["image"]


def refused(workspace, *arguments):
    before = files_in(workspace)
    run = workspace.run("pin", *arguments)
    assert run.status == 1, run.stdout
    assert files_in(workspace) == before
    return run


@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_only_the_tag_changes(project, line_end, encoding):
    path = project.root / "profiles/prod.yaml"
    text = path.read_text().replace("\n", line_end)
    path.write_bytes(text.encode(encoding))
    run = project.run("pin", "acme/web:2.10", "--cluster", "prod")
    assert run.stdout == "prod: acme/web 1 → 2.10\nwrote profiles/prod.yaml\ngolden/: 1 file written\n"
    assert path.read_bytes().decode(encoding).replace('"', "'") == text.replace("'1'", "'2.10'").replace('"', "'")
    assert (image(project, "prod"), project.run("check").status) == ("mirror.example.com/acme/web:2.10", 0)


def test_a_tag_that_runs_already_is_success(project):
    before = files_in(project)
    assert "runs 1 already" in project.run("pin", "acme/web:1", "--cluster", "prod").stdout
    assert project.run("pin", "--from", "dev", "--cluster", "prod").status == 0
    assert files_in(project) == before


def test_digests_are_promoted_and_dropped(project):
    project.run("pin", f"acme/web:2@{DIGEST}", "--cluster", "dev")
    api = kubeply.Project(project.root)
    pinned = api.pin(cluster="prod", from_cluster="dev")
    assert (pinned.images, pinned.changed) == ({"acme/web": f"2@{DIGEST}", "busybox": "1.36"}, {"acme/web": ("1",)})
    assert pinned.written == ("profiles/prod.yaml", "golden/prod/web.yaml")
    assert image(project, "prod") == f"mirror.example.com/acme/web:2@{DIGEST}"
    api.pin(["acme/web:3"], cluster="prod")
    api.pin(["acme/web"], cluster="dev", from_cluster="prod")
    assert image(project, "dev") == "acme/web:3"
    api.check()


def test_a_second_cluster_changes_only_if_it_is_named(project):
    project.write("profiles/more.yaml", "@Cluster prod-eu\nextends: prod\n---\n@Cluster unbuilt\n")
    assert "add `--cluster prod-eu`" in refused(project, "acme/web:2", "--cluster", "prod").stderr
    assert "share no overlay" in refused(project, "acme/web:2", "--cluster", "prod", "--cluster", "dev").stderr
    assert kubeply.Project(project.root).pin(["acme/web:2"], cluster=["prod", "prod-eu"]).other_clusters == ("prod-eu",)
    assert project.run("pin", "acme/web:4", "--cluster", "prod-eu", "--cluster", "prod").status == 0
    assert image(project, "prod-eu").endswith(":4")
    assert "has no overlay of its own" in refused(project, "acme/web:3", "--cluster", "prod-eu").stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["acme/wbe:2"], "did you mean `acme/web`?"),
        (["mirror.example.com/acme/web:2"], "before `images` renames it: `acme/web`"),
        (["acme/web"], "has no tag or digest"),
        (["acme/web:"], "is not an image reference"),
        (["acme/web:a b"], "is not an image reference"),
        (["acme/web:${{x}}"], "is not an image reference"),
        (["acme/web@sha256:abc"], "is not an image reference"),
        (["acme/web:2", "docker.io/acme/web:3"], "are one image"),
        (["acme/web:2", "--from", "dev"], "`--from` gives the tag"),
        (["--from", "dve"], "no cluster matches `dve`"),
    ],
)
def test_bad_arguments_write_nothing(project, arguments, said):
    assert said in refused(project, *arguments, "--cluster", "prod").stderr


def test_a_result_that_does_not_compile_is_not_written(project):
    project.layers(PROJECT + "    rules: [{field: container.image, pattern: '.*:[0-9]+'}]\n")
    assert [code for code, _ in refused(project, "acme/web:next", "--cluster", "dev").faults] == ["constraint"]


def test_a_layer_that_beats_the_pin_is_shown(project):
    project.write(
        "profiles/dev.yaml",
        "@Profile dev-settings\noverrides:\n- when: {task: web}\n  images:\n    acme/web: {tag: x} # BEATS",
    )
    assert refused(project, "acme/web:2", "--cluster", "dev").faults == [("cannot-pin", project.place("BEATS"))]


def test_two_tags_of_one_image_cannot_be_promoted(project):
    project.write("profiles/old.yaml", "@Task old\ntype: Job\ncontainer: {image: 'busybox:1.20'}\n")
    assert (
        "runs both `busybox:1.20` in `old` and `busybox:1.36`"
        in refused(project, "--from", "dev", "--cluster", "prod").stderr
    )
    assert project.run("pin", "acme/web", "--from", "dev", "--cluster", "prod").status == 0


UNTRIED = {
    "a task": "@Task old\nclusters: [prod]\ntype: Job\ncontainer: {image: 'acme/web:0'} # UNTRIED\n",
    "a task with the same tag": "@Task old\nclusters: [prod]\ntype: Job\ncontainer: {image: 'acme/web:1'} # UNTRIED\n",
    "a container": "@Task two\ntype: Job\ncontainer: {image: 'acme/web:1'}\noverrides:\n- when: {cluster: prod}\n"
    "  pod: {initContainers: [{name: old, image: 'acme/web:0'}]}\n",
}


@pytest.mark.parametrize("name", UNTRIED)
def test_promotion_does_not_move_what_the_other_cluster_has_not_tried(project, name):
    project.write("profiles/prod.yaml", "@Profile prod-settings\n")
    project.write("profiles/old.yaml", UNTRIED[name])
    project.run("build")
    before = files_in(project)
    assert (project.run("pin", "--from", "dev", "--cluster", "prod").status, files_in(project)) == (0, before)
    project.run("pin", "acme/web:2", "--cluster", "dev")
    assert "which `dev` does not run" in refused(project, "--from", "dev", "--cluster", "prod").stderr
    assert project.run("pin", "acme/web", "--from", "dev", "--cluster", "prod").status == 0


def test_pin_keeps_a_secret_out_of_golden_as_build_does(project):
    project.write("profiles/_s.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}")
    project.write("profiles/s.yaml", "@Task s\nfrom: _s.yaml\n")
    assert [code for code, _ in refused(project, "acme/web:2", "--cluster", "dev").faults] == ["secret-in-git"]


def test_an_alias_is_not_edited_through(project):
    project.write("profiles/dev.yaml", "@Profile dev-settings\nimages: {acme/web: &v {tag: '1'}, busybox: *v}\n")
    assert "cannot be edited" in refused(project, "acme/web:2", "--cluster", "dev").stderr


def test_a_golden_file_that_cannot_be_written_undoes_the_edit(project):
    project.write("golden/prod/web.yaml", "mine\n")
    assert "is in the way" in refused(project, "acme/web:2", "--cluster", "prod").stderr
