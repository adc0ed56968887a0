"""The Python API, which the command line is a shell over."""

import gc
import os
import pickle

import pytest

import kubeply
from support.layering import cluster, task, write


@pytest.fixture
def project(workspace):
    tasks = task("vars: {spare: a}"), task("clusters: [b]", "manual: true", name="try")
    return kubeply.Project(write(workspace, cluster(name="b"), cluster(name="a"), *tasks).root)


@pytest.mark.parametrize("name", kubeply.__all__)
def test_every_public_name_is_there_and_documented(name):
    assert getattr(kubeply, name).__doc__


def test_compiling_gives_renderings_and_warnings_and_touches_nothing(workspace, project):
    compilation = project.compile()
    assert (project.clusters, project.tasks) == (["a", "b"], ["job", "try"])
    assert [(each.path, each.is_manual) for each in compilation.renderings] == [
        ("golden/a/job.yaml", False),
        ("golden/b/job.yaml", False),
        ("golden/_manual/b/try.yaml", True),
    ]
    assert compilation.renderings[0].objects == (kubeply.ObjectId("batch", "Job", "", "job"),)
    assert [(each.code, each.affects) for each in compilation.diagnostics] == [("unused-var", ("a/job", "b/job"))]
    assert os.listdir(workspace.root) == ["profiles"]


def test_it_gives_the_bytes_that_the_command_line_does(workspace, project):
    rendered = project.render(["job"], cluster="a", settings=["pod.hostname=h"])
    assert rendered.yaml == workspace.run("render", "job", "--cluster=a", "--set=pod.hostname=h").stdout
    workspace.run("build")
    assert all((workspace.root / each.path).read_text() == each.text for each in project.check().renderings)


def test_one_call_leaves_nothing_behind_for_the_next(project):
    first = project.compile()
    project.compile(settings=["pod.hostname=h"]).manifests[0].clear()
    with pytest.raises(kubeply.KubeplyError):
        project.compile(settings=["pod.hostnme=h"])
    assert project.compile() == first


def test_a_build_says_what_it_did(workspace, project):
    assert len(project.build().written) == 3
    assert project.build().written == ()
    build = kubeply.Project(write(workspace, cluster(name="a"), task()).root).build()
    assert build.removed == ("golden/_manual/b/try.yaml", "golden/b/job.yaml")
    assert build.departed == (("b", kubeply.ObjectId("batch", "Job", "", "job")),)


def test_a_new_project_sees_changed_files(workspace):
    for number in "12":
        files = {
            "profiles/_f": number,
            "templates/W.yaml.j2": f"{{apiVersion: a.example.com/v1, kind: W, spec: {number}}}",
        }
        write(workspace, files, task("configMaps: {c: {files: [_f]}}", type="W"))
        config_map, widget = kubeply.Project(workspace.root).compile().manifests
        assert (config_map["data"], widget["spec"]) == ({"_f": number}, int(number))


def test_errors_are_raised_as_plain_data(workspace):
    write(workspace, task("uses: [absent] # HERE"))
    with pytest.raises(kubeply.KubeplyError) as raised:
        kubeply.Project(workspace.root).build()
    (diagnostic,) = pickle.loads(pickle.dumps(raised.value)).diagnostics
    assert (diagnostic.code, f"{diagnostic.file}:{diagnostic.line}") == ("unknown-reference", workspace.place("HERE"))
    assert str(raised.value) == workspace.run("build").stderr.split("\n")[0]


def test_a_strict_project_raises_on_a_warning(project):
    with pytest.raises(kubeply.KubeplyError, match="unused-var"):
        kubeply.Project(project.root, strict=True).compile()


def test_progress_is_told_to_the_end(project):
    told = []
    kubeply.Project(project.root, on_progress=lambda *counts: told.append(counts)).compile()
    assert told[-1] == (2, 2)


def test_one_name_is_not_taken_for_its_letters(project):
    assert [each.task for each in project.compile("try").renderings] == ["try"]


def test_the_garbage_collector_is_left_running(project):
    project.build()
    assert gc.isenabled()
