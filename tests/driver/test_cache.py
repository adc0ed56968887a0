"""The cache never changes a result."""

import json
import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256

import pytest

import kubeply
from kubeply.core.workers import in_step
from kubeply.driver.incremental import Engine
from support.charts import DEFAULTS, DEPLOYMENT, config_map, fake_helm, write_chart
from support.edits import JOB, VERSIONS
from support.needs import program
from support.workspace import Workspace, expand

CRD = (
    "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n"
    "spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, "
    "served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, "
    "properties: {size: {type: integer, maximum: %d}}}}}}}]}\n"
)
WIDGET = "@Task widget\nobjects: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: %d}}]\n"
WEB = (
    "@Task web\ntype: Deployment\nuses: [lib/base]\ncontainer:\n  image: a:1\n  resources: {limits: {cpu: %d}}\n"
    "  env: [{name: A, valueFrom: {configMapKeyRef: {name: %s, key: model}}}]\n"
)
SETTINGS = "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {%s}}]\n"
SECRET = "objects: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: '${{ vars.word }}'}}]\n"
DEV = (
    "@Cluster dev\noperators: {trainer: 2.1.0, argo-workflows: 4.1.2}\ncrds: [_crds/*.yaml]\ninventory: _held/*.yaml\n"
)
LIBRARY = {"git": "https://git.example.com/lib.git", "ref": "v1"}
BASE = "vendor/lib/profiles/base.yaml"
FILES = VERSIONS | {
    "profiles/dev.yaml": [
        DEV + "vars: {tag: 1}\n",
        DEV + "vars: {tag: 2}\ntags: [small]\nrules: [{field: total.cpu, max: 3}]\n",
        DEV + "vars: {tag: 1}\nargocd: {project: p, repo: https://example.com/a, destination: {name: in-cluster}}\n",
    ],
    "profiles/_crds/widgets.yaml": [CRD % 5, CRD % 2],
    "profiles/widget.yaml": [WIDGET % 1, WIDGET % 4],
    "profiles/web.yaml": [WEB % (1, "settings"), WEB % (2, "settings"), WEB % (1, "setings")],
    "profiles/owner.yaml": [
        *(f"@Task owner\n{JOB}{SETTINGS % data}" for data in ("model: a", "model: b", "modal: a")),
        f"@Task owner\n{SETTINGS % 'model: c'}",
    ],
    "profiles/tune.yaml": [f"@Task tune\nmanual: true\n{JOB}{more}" for more in ("", "uses: [gpu]", "extends: a")],
    "profiles/flow.yaml": [f"@Task flow\ntype: WorkflowTemplate\nroles: {{{each}: {{task: tune}}}}\n" for each in "st"],
    "profiles/secret.yaml": [f"@Task secret\nvars: {{word: {word}}}\n{SECRET}" for word in ("sesame", "sesame, b: 1")],
    BASE: ["@Profile base\n", "@Profile base\npod: {priorityClassName: b}\n"],
}
CHART = {
    "profiles/shop.yaml": [
        f"@Task shop\nchart: {{path: ../chart, valueFiles: [_v.yaml]{more}}}\n"
        for more in ("", ", values: {replica: 1}")
    ],
    "profiles/_v.yaml": ["replicas: 2", "replicas: 3"],
    "chart/values.yaml": [DEFAULTS, DEFAULTS.replace("acme", "other")],
    "chart/templates/api.yaml": [DEPLOYMENT, DEPLOYMENT.replace("2.0", "2.1")],
    "chart/templates/more.yaml": [config_map(a="1"), config_map(a="2")],
}
COMMANDS = [
    *[["build"], ["check"], ["diff"]] * 3,
    ["build", "--strict"],
    ["build", "web"],
    ["check", "--cluster", "dev"],
    ["diff", "owner"],
    ["diff", "--cluster", "dev"],
    ["build", "--cluster", "dev"],
    ["render", "--cluster", "dev"],
    ["fit", "web"],
    ["render", "web", "--cluster", "dev"],
    ["render", "tune", "--cluster", "dev", "--set", "container.image=z:9"],
    ["explain", "web", "--cluster", "dev"],
    ["list"],
]


@pytest.fixture(autouse=True)
def no_time_limit_was_met(monkeypatch):
    """Or this process would store nothing, because of an earlier test."""
    monkeypatch.setattr("kubeply.core.reads._is_repeatable", True)


def record_library(project):
    """As `vendor` would, had the library's file been pulled as it now is."""
    paths = (project.root / "vendor/lib/profiles").iterdir()
    files = {f"profiles/{path.name}": sha256(path.read_bytes()).hexdigest() for path in sorted(paths)}
    record = {
        **LIBRARY,
        "path": "",
        "commit": "0" * 40,
        "digest": sha256(json.dumps(files).encode()).hexdigest(),
        "files": files,
    }
    project.write("vendor/lib/kubeply-vendor.json", json.dumps(record))


def written(workspace, files):
    for name, versions in files.items():
        workspace.write(name, versions[0])
    library = {"apiVersion": "kubeply/v1", "kind": "Library", "metadata": {"name": "lib"}, **LIBRARY}
    workspace.write("profiles/lib.yaml", json.dumps(library))
    record_library(workspace)
    return workspace


def golden(project):
    return {path.relative_to(project.root): path.read_bytes() for path in project.root.glob("golden/**/*.yaml")}


def kill_half_way(project, rng):
    with subprocess.Popen(
        [sys.executable, "-m", "kubeply", *rng.choice([["build"], ["build"], ["check"], ["diff"]])],
        cwd=project.root,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        time.sleep(rng.uniform(0.2, 0.9))
        process.kill()


@pytest.mark.parametrize("has_chart", [False, True])
@pytest.mark.parametrize("seed", range(int(os.environ.get("KUBEPLY_EDIT_SEEDS", "2"))))
def test_after_any_edits_each_command_gives_what_it_would_with_no_cache(
    workspace, tmp_path_factory, cache, seed, has_chart
):
    rng, files = random.Random(seed * 2 + has_chart), FILES | (CHART if has_chart and program("helm") else {})
    project, twin = written(write_chart(workspace), files), Workspace(tmp_path_factory.mktemp("twin").resolve() / "p")
    passed = project.run("build")
    assert passed.status == 0, passed.stderr
    undo, statuses = [], []
    for step in range(30):
        # Mostly the project is sound, since only then is much of it stored.
        if undo and rng.random() < (0.9 if statuses[-1] else 0.15):
            name = undo.pop()
            (project.root / name.replace(".", "-moved.", 1)).unlink(missing_ok=True)
            project.write(name, files[name][0])
        elif rng.random() < 0.85:
            undo.append(name := rng.choice(list(files)))
            path, action = project.root / name, rng.random()
            if action < 0.1:
                path.unlink(missing_ok=True)
            elif action < 0.2 and path.exists():
                path.replace(project.root / name.replace(".", "-moved.", 1))
            else:
                project.write(name, rng.choice(files[name][1:] or files[name]))
        record_library(project)
        if rng.random() < 0.05:
            kill_half_way(project, rng)
        shutil.rmtree(twin.root, ignore_errors=True)
        shutil.copytree(project.root, twin.root)
        command = rng.choice(COMMANDS)
        warm = project.run(*command)
        assert (warm, golden(project)) == (twin.run(*command, "--no-cache"), golden(twin)), (step, undo, command)
        statuses.append(warm.status and "stale-golden" not in warm.stderr)
    assert not any(b"sesame" in path.read_bytes() for path in cache.iterdir())


def compiled(root, **choice):
    """How many tasks must be compiled. The editor's engine tells, and adds nothing to the cache."""
    in_step([(engine := Engine(str(root), **choice)).build()])
    return len(engine.compiled)


@pytest.fixture
def project(workspace):
    """Each task reads the ConfigMap of another, which has no workload."""
    workspace.write("profiles/cluster.yaml", "@Cluster c\n")
    for name in "abcdef":
        reads = f"container: {{image: 'a:1', envFrom: [{{configMapRef: {{name: {name}}}}}]}}\n"
        workspace.write(f"profiles/{name}.yaml", f"@Task {name}\ntype: Job\n{reads}")
        holds = f"objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: b}}}}]\n"
        workspace.write(f"profiles/{name}-settings.yaml", f"@Task {name}-settings\n{holds}")
    assert workspace.spawn("build", "--strict").status == 0
    return workspace


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_only_the_tasks_whose_answers_changed_are_compiled(project, tmp_path_factory):
    clone = shutil.copytree(project.root, tmp_path_factory.mktemp("clone") / "elsewhere")
    assert compiled(clone) == 0
    replace_in(clone / "profiles/c-settings.yaml", "a: b", "a: c")
    assert compiled(clone) == 2


def test_a_build_of_all_clusters_serves_for_one(project):
    project.write("profiles/other.yaml", "@Cluster other\ncontainer: {env: [{name: A, value: '{{ task.name }}'}]}\n")
    project.write("profiles/g.yaml", f"@Task g\n{JOB}overrides: [{{when: {{cluster: c}}, vars: {{unread: 1}}}}]\n")
    assert project.spawn("build").status == 0
    assert [compiled(project.root, cluster=name) for name in ("c", "other")] == [0, 0]
    for command in ([verb, "--cluster", name] for verb in ("render", "check", "diff") for name in ("c", "other")):
        assert project.run(*command) == project.run(*command, "--no-cache")


@pytest.mark.parametrize("is_yaml_kept", [True, False])
def test_a_lost_golden_file_is_written_again_whether_or_not_its_yaml_is_kept(project, cache, is_yaml_kept):
    before = golden(project)
    assert not any(b"kind: Job" in path.read_bytes() for path in cache.iterdir())  # `golden/` has it
    if is_yaml_kept:
        shutil.rmtree(cache)
        assert project.run("render").status == 0
        assert any(b"kind: Job" in path.read_bytes() for path in cache.iterdir())
    (project.root / "golden/c/a.yaml").unlink()
    assert project.run("build").stdout == "golden/: 1 written, 11 unchanged\n"
    assert golden(project) == before
    assert project.run("render") == project.run("render", "--no-cache")


def test_yaml_comes_from_a_golden_file_only_while_that_is_as_it_was_written(project):
    wanted = project.run("render", "--no-cache")
    replace_in(project.root / "golden/c/a.yaml", "a:1", "a:9")
    assert project.run("render") == wanted


def test_a_check_that_fails_leaves_its_yaml_for_the_next_build(project, cache):
    replace_in(project.root / "profiles/a.yaml", "a:1", "a:2")
    assert project.run("check").status == 1
    assert any(b"image: a:2" in path.read_bytes() for path in cache.iterdir())


def test_yaml_that_was_not_asked_for_is_not_taken_for_empty(project):
    build = kubeply.Project(project.root).build(with_yaml=False)
    assert len(build.renderings) == 12
    with pytest.raises(ValueError, match="with_yaml"):
        build.manifests  # noqa: B018
    assert len(kubeply.Project(project.root).build().manifests) == 12


@pytest.mark.parametrize("command", ["check", "diff", "build"])
def test_golden_is_compared_the_same_when_another_process_reads_it(project, command):
    project.write("profiles/many.yaml", f"@Task 'm${{{{ vars.n }}}}'\nmatrix: {{n: {list(range(60))}}}\n{JOB}")
    assert project.spawn("build").status == 0
    replace_in(project.root / "profiles/a.yaml", "a:1", "a:2")
    for name in ("m0", "m31", "m59"):
        replace_in(project.root / f"golden/c/{name}.yaml", "restartPolicy: Never", "restartPolicy: OnFailure")
    twin = Workspace(shutil.copytree(project.root, project.root.with_name(f"{project.root.name}-twin")))
    warm = project.spawn(command, "--jobs", "2")
    assert (warm, golden(project)) == (twin.spawn(command, "--jobs", "1", "--no-cache"), golden(twin))
    assert "4 written" in warm.stdout if command == "build" else "OnFailure" in warm.stdout + warm.stderr


@pytest.mark.parametrize(
    "key", ["conveniences: false", "manual: true", "clusters: [c]", "extends: a", "from: _pod.yaml"]
)
def test_a_task_that_is_known_by_its_outline_compiles_the_same(project, key):
    project.write(
        "profiles/_pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: p}]}}"
    )
    type = "" if key.startswith(("from", "extends")) else "type: Pod\n"
    project.write("profiles/p.yaml", f"@Task p\n{type}{key}\ncontainer: {{image: 'a:1'}}\n")
    assert project.run("list").status == 0
    for command in (["render", "p"], ["explain", "p"]):
        assert project.run(*command) == project.run(*command, "--no-cache")


def test_a_file_that_keeps_its_size_and_time_is_still_noticed(project):
    path = project.root / "profiles/a.yaml"
    before = path.stat()
    replace_in(path, "a:1", "a:2")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.run("build").stdout == "golden/: 1 written, 11 unchanged\n"


@pytest.mark.parametrize("change", ["edit", "delete", "stray"])
def test_golden_is_always_compared_with_the_disk(project, change):
    path = project.root / "golden/c/a.yaml"
    if change == "edit":
        replace_in(path, "a:1", "a:2")
    elif change == "delete":
        path.unlink()
    else:
        shutil.copy(path, path.with_name("copy.yaml"))
    assert project.run("check", "--strict") == project.run("check", "--strict", "--no-cache")
    assert project.run("check", "--strict").status == 1


def test_python_gets_the_same_objects_from_an_unchanged_project(request):
    root = request.config.rootpath
    cold = kubeply.Project(root, cache=False).check()
    assert [kubeply.Project(root).check(), kubeply.Project(root).check(), kubeply.Project(root).compile()] == [cold] * 3


@pytest.mark.parametrize("damage", ["cut", "noise", "entry", "folder"])
def test_damage_is_a_miss(project, cache, damage):
    (path,) = cache.iterdir()
    if damage == "entry":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE entries SET value = CAST(replace(CAST(value AS TEXT), 'a:1', 'a:2') AS BLOB)")
    elif damage == "folder":
        path.unlink()
        path.mkdir()
    else:
        path.write_bytes(path.read_bytes()[:5000] if damage == "cut" else random.Random(0).randbytes(9000))
    assert project.run("render") == project.run("render", "--no-cache")
    assert [project.run(command, "--strict").status for command in ("check", "diff")] == [0, 0]
    assert compiled(project.root) == 12 * (damage == "folder")


def test_it_is_the_user_s_alone(project, cache):
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache, *cache.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize(("flags", "variable"), [(["--no-cache"], ""), ([], "1")])
def test_it_can_be_gone_without(workspace, cache, flags, variable):
    assert workspace.layers(f"@Task a\n{JOB}").run("build", *flags, env={"KUBEPLY_NO_CACHE": variable}).status == 0
    assert not cache.exists()


def test_commands_may_run_at_once(project, cache):
    shutil.rmtree(cache)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: project.spawn("check", "--strict"), range(4)))
    assert runs == [project.run("check", "--strict", "--no-cache")] * 4


def test_a_launch_s_values_are_not_stored(project, cache):
    assert project.spawn("render", "a", "--set", "container.args=[sesame]").status == 0
    assert not any(b"sesame" in path.read_bytes() for path in cache.iterdir())


def test_a_chart_is_rendered_again_only_for_another_helm(workspace, monkeypatch):
    script = (
        f"echo run >> {workspace.root}/runs; echo '{expand('{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}')}'"
    )
    fake_helm(write_chart(workspace).layers("@Task shop\nchart: {path: ../chart}\n"), monkeypatch, script)
    runs = workspace.root / "runs"
    assert workspace.spawn("build").status == 0
    runs.unlink()
    assert [workspace.spawn(command).status for command in ("check", "diff")] == [0, 0]
    assert not runs.exists()
    replace_in(workspace.root / "bin/helm", "v4.0.0", "v4.0.1")
    assert workspace.spawn("check").status == 0
    assert runs.exists()
