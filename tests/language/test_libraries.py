"""What a vendored library's documents mean."""

import subprocess

import pytest

DEFAULT = "apiVersion: v1\nkind: PodTemplate\nmetadata: {name: default}\ntemplate: {spec: %s}\n"
LIBRARY = (
    "@Cluster prod\nuses: [policy]\noverlays: [last]\n---\n"
    "@Profile policy\npod: {serviceAccountName: theirs}\n"
    "overrides:\n  - {when: {task: nowhere, tag: none}, folder: x}\n  - {when: {type: Tune}, folder: tuned}\n---\n"
    "@Profile last\npod: {schedulerName: last}\nimages: {unused: {tag: 1}}\n---\n"
    '@Task base\ntype: Tune\nclusters: [prod, elsewhere]\n---\n@Task job\ntype: Job\ncontainer: {image: "j:1"}\n---\n'
    + DEFAULT
    % "{priorityClassName: theirs, subdomain: theirs}"
)
DECLARED = "apiVersion: kubeply/v1\nkind: Library\nmetadata: {name: %s}\ngit: %s\n"
POD = "apiVersion: v1\nkind: Pod\nspec: {containers: [{name: c, image: '%s'}]}\n"


@pytest.fixture
def vendored(workspace):
    def vendor(text=LIBRARY):
        workspace.write("upstream/profiles/all.yaml", text)
        workspace.write("upstream/templates/Tune.yaml.j2", POD % "tune:1")
        for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"):
            subprocess.run(["git", *command.split()], cwd=workspace.root / "upstream", check=True)
        workspace.write("profiles/library.yaml", DECLARED % ("lib", (workspace.root / "upstream").as_uri()))
        workspace.layers("@Cluster prod\nextends: lib/prod\n---\n@Cluster dev\n")
        workspace.run("vendor")
        return workspace

    return vendor


def test_its_bare_names_are_its_own_and_it_builds_nothing_by_itself(vendored):
    project = vendored()
    assert project.run("build", "--strict").stdout == "golden/: no tasks\n"
    project.write(
        "profiles/own.yaml", "@Profile policy\npod: {serviceAccountName: ours}\n---\n@Task t\nextends: lib/base\n"
    )
    project.write("templates/Tune.yaml.j2", POD % "ours:1")
    spec = project.run("render", "--strict").manifests[0]["spec"]
    assert (spec["serviceAccountName"], spec["schedulerName"], spec["containers"][0]["image"]) == (
        "theirs",
        "last",
        "tune:1",
    )
    assert project.run("build").status == 0
    assert (project.root / "golden/prod/tuned/t.yaml").exists()


def test_its_shipped_types_are_not_the_projects(vendored):
    project = vendored()
    project.write("templates/Job.yaml.j2", POD % "ours:1")
    project.write("profiles/own.yaml", "@Task t\nextends: lib/job\n")
    assert project.run("render", "--cluster", "dev").manifests[0]["kind"] == "Job"


def test_its_default_lies_below_the_projects_on_its_own_clusters(vendored):
    project = vendored()
    project.write("profiles/own.yaml", DEFAULT % "{priorityClassName: ours}" + "---\n@Task t\ntype: lib/Tune\n")
    prod, dev = (project.run("render", "--cluster", name).manifests[0]["spec"] for name in ("prod", "dev"))
    assert (prod["priorityClassName"], prod["subdomain"]) == ("ours", "theirs")
    assert (dev["priorityClassName"], "subdomain" in dev) == ("ours", False)


def test_a_library_that_it_needs_must_be_declared(vendored):
    run = vendored(LIBRARY + "---\n" + DECLARED % ("other", "file:///nowhere")).run("build")
    assert [code for code, _ in run.faults] == ["library"]
    assert "needs `other`" in run.stderr


@pytest.mark.parametrize(
    ("name", "change", "is_fault"),
    [
        ("vendor/lib/profiles/all.yaml", lambda old: old.replace(b"\n", b"\r\n"), False),
        ("vendor/lib/profiles/all.yaml", lambda old: old + b"# edited\n", True),
        ("vendor/lib/profiles/new.yaml", lambda old: b"# added\n", True),
        ("profiles/library.yaml", lambda old: old + b"ref: v2\n", True),
    ],
)
def test_the_copy_must_be_as_it_was_vendored(vendored, name, change, is_fault):
    project = vendored()
    path = project.root / name
    path.write_bytes(change(path.read_bytes() if path.exists() else b""))
    run = project.run("build")
    assert [code for code, _ in run.faults] == ["library"] * is_fault
    assert ("kubeply vendor" in run.stderr) == is_fault
