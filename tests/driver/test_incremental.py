"""The engine under `build --watch` and `lsp` agrees with a build from cold, and compiles only what an edit reaches."""

import os
import queue
import random
import signal
import subprocess
import sys
import threading

import pytest

import kubeply
from kubeply.core.workers import in_step
from kubeply.driver.incremental import Engine

JOB = 'type: Job\ncontainer: {image: "a:1"}\n'
POD = "{containers: [{name: node, image: 'a:1'}]}"
RUNTIME = (
    "@Task runtime\nobjects:\n  - apiVersion: trainer.kubeflow.org/v1alpha1\n    kind: ClusterTrainingRuntime\n"
    "    metadata: {name: own}\n    spec: {template: {spec: {replicatedJobs: [{name: %s, template: {metadata: "
    "{labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}, spec: {template: {spec: " + POD + "}}}}]}}}\n"
)
ACCOUNT = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}"
NODE = "{apiVersion: v1, kind: Node, metadata: {name: n, labels: {pool: %s}}, status: {allocatable: {pods: 9}}}\n"
SERVICE = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{port: 1}], selector: {app: %s}}}"
# Each file's versions. The first of each makes a project with no fault.
VERSIONS = {
    "profiles/dev.yaml": [
        "@Cluster dev\noperators: {trainer: 2.1.0}\nvars: {tag: 1}\n",
        "@Cluster dev\noperators: {trainer: 2.1.0}\nvars: {tag: 2}\ninventory: _held/*.yaml\ntags: [small]\n",
        "@Cluster dev\noverlays: [pins]\nvars: {tag: 1}\nfolder: x${{ vars.n }}\n",
        "@Cluster dev\nvars: {tag: 1}\noverrides: [{when: {task: a}, container: {image: 'z:1'}}]\n",
        "@Cluster dev\nvars: [\n",
    ],
    "profiles/prod.yaml": [
        "@Cluster prod\nextends: dev\noverlays: [pins]\n",
        "@Cluster prod\noperators: {jobset: 0.12.0}\nvars: {tag: 3}\nallow: [unused-var]\n",
    ],
    "profiles/pins.yaml": ["@Profile pins\nimages: {a: {tag: 2}}\n", "@Profile pins\nimages: {q: {tag: 2}}\n", ""],
    "profiles/gpu.yaml": [
        "@Profile gpu\npod: {nodeSelector: {pool: gpu}}\n",
        "\n\n@Profile gpu\npod: {serviceAccountName: runer}\nrules: [{field: container.image, locked: true}]\n",
        "@Profile gpus\nroles: {loader: {container: {image: 'b:1'}}}\n",
    ],
    "profiles/default.yaml": [
        "@Profile spare\n",
        "@Profile gpu\nspec: {parallelism: 2}\n",
        "apiVersion: v1\nkind: PodTemplate\nmetadata: {name: default}\ntemplate: {spec: {priorityClassName: a}}\n",
    ],
    "profiles/a.yaml": [
        "@Task a\nuses: [gpu]\n" + JOB,
        "@Task a\nvars: {n: 1}\npod: {metadata: {labels: {app: a}}, serviceAccountName: runner}\n" + JOB,
        "@Task a\nclusters: {tag: small}\n" + JOB,
        "@Task renamed\n" + JOB,
        "@Task a\ntype: Job\n  container: {}\n",
    ],
    "profiles/b.yaml": [
        "@Task b\ntype: Own\n",
        "@Task b\nextends: a\noverrides: [{when: {task: renamed}, folder: y}]\n",
        "@Task b\ntype: JobSet\nroles: {loader: {replicas: 1}}\ncontainer: {image: 'a:1'}\n",
        "@Task b\nworkloadName: a\n" + JOB,
    ],
    "profiles/c.yaml": [
        "@Task c\nconfigMaps: {k: {files: [_data/*.txt]}}\n" + JOB,
        "@Task c\nfrom: _up\n",
        f"@Task c\nobjects: [{SERVICE % 'a'}]\n" + JOB,
        f"@Task c\nobjects: [{SERVICE % 'a-1'}]\n" + JOB,
    ],
    "profiles/ground.yaml": [f"@Task ground\nobjects: [{ACCOUNT % name}]\n" for name in ("runner", "runner-2")],
    "profiles/train.yaml": [
        "@Task train\ntype: TrainJob\nspec: {runtimeRef: {name: own}}\npod: {serviceAccountName: runner}\n"
        "container: {image: 'a:1'}\n"
    ],
    "profiles/runtime.yaml": [RUNTIME % "node", RUNTIME % "launcher"],
    "profiles/_data/1.txt": ["one", "uno"],
    "profiles/_data/2.txt": ["two"],
    "profiles/_up/1.yaml": [ACCOUNT % "up", "{apiVersion: v1, kind: Pod, metadata: {name: up}, spec: " + POD + "}"],
    "profiles/_up/2.yaml": [ACCOUNT % "runer", "{"],
    "profiles/_held/nodes.yaml": [NODE % "gpu", NODE % "cpu"],
    "profiles/_held/accounts.yaml": [ACCOUNT % "other"],
    "templates/Own.yaml.j2": [
        "apiVersion: v1\nkind: Pod\nspec: {containers: [{name: c, image: 'o:{{ vars.%s }}'}]}\n" % name  # noqa: UP031
        for name in ("tag", "n")
    ],
}


@pytest.fixture
def project(workspace):
    for name, versions in VERSIONS.items():
        workspace.write(name, versions[0])
    return workspace


def outcome(build):
    try:
        return build()
    except kubeply.KubeplyError as error:
        return error.diagnostics


@pytest.mark.parametrize("seed", range(int(os.environ.get("KUBEPLY_EDIT_SEEDS", "6"))))
def test_after_any_edits_it_equals_a_build_from_cold(project, seed):
    rng, engine, built = random.Random(seed), Engine(str(project.root)), 0
    for step in range(40):
        spoilt = [name for name, texts in VERSIONS.items() if not (project.root / name).exists()]
        name = rng.choice(spoilt if spoilt and rng.random() < 0.6 else list(VERSIONS))
        path, moved, action = project.root / name, project.root / name.replace(".", "-moved.", 1), rng.random()
        if action < 0.1:
            path.unlink(missing_ok=True)
        elif action < 0.2 and path.exists():
            path.replace(moved)
        else:
            moved.unlink(missing_ok=True)
            project.write(name, VERSIONS[name][0] if action < 0.5 else rng.choice(VERSIONS[name]))
        engine.refresh(disk=True)
        if rng.random() < 0.15:
            outcome(lambda: next(iter(engine.build()), None))  # a build that a newer edit cuts short
            continue
        result = outcome(lambda: in_step([engine.build()])[0])
        assert result == outcome(lambda: kubeply.Project(project.root, cache=False).compile()), (step, name)
        assert result == outcome(lambda: kubeply.Project(project.root).compile()), (step, name)
        built += 1
    assert built > 20


@pytest.mark.parametrize(
    ("name", "text", "compiled"),
    [
        ("profiles/a.yaml", "@Task a\n" + JOB, ["a"]),
        ("profiles/gpu.yaml", "@Profile gpu\n", ["a"]),
        ("profiles/default.yaml", "@Profile another\n", []),
        ("profiles/_data/3.txt", "three", ["c"]),
        ("templates/Own.yaml.j2", VERSIONS["templates/Own.yaml.j2"][0] + "# a note\n", ["b"]),
        ("profiles/new.yaml", "@Task new\n" + JOB, ["c", "new"]),
    ],
)
def test_only_what_an_edit_reaches_is_compiled(project, name, text, compiled):
    engine = Engine(str(project.root), cache=False)
    assert not in_step([engine.build()])[0].diagnostics
    project.write(name, text)
    assert engine.refresh(disk=True)
    in_step([engine.build()])
    assert engine.compiled == compiled
    assert not engine.refresh(disk=True)


def test_watch_builds_on_each_save_and_outlives_a_fault(workspace):
    workspace.layers("@Task a\n" + JOB)
    command, lines = [sys.executable, "-m", "kubeply", "build", "--watch"], queue.Queue()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A shell that runs the tests in the background has them ignore Ctrl-C.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)

    def said_until(wanted):
        said = ""
        while wanted not in said or not said.endswith("Ctrl-C\n"):
            said += lines.get(timeout=60)
        return said

    with subprocess.Popen(command, cwd=workspace.root, **pipes) as process:
        reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        reader.start()
        try:
            golden = workspace.root / "golden/test/a.yaml"
            said_until("1 written")
            workspace.write("profiles/p.yaml", "@Task a\n" + JOB.replace("a:1", "a 2"))
            assert "left as it was" in said_until("error[invalid-image]")
            assert "a:1" in golden.read_text()
            workspace.write("profiles/p.yaml", "@Task a\n" + JOB.replace("a:1", "a:2"))
            said_until("1 written")
            assert "a:2" in golden.read_text()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
            reader.join()
    assert lines.empty()
