"""Installed outside the checkout, kubeply has its templates and schemas with it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.layering import ENTRYPOINT, task, write
from support.needs import program
from support.workspace import Workspace

CHECKOUT = Path(__file__).resolve().parents[1]

pytestmark = pytest.mark.skipif(
    not os.environ.get("KUBEPLY_REQUIRE"), reason="slow, and needs the package index: set KUBEPLY_REQUIRE=1 to run it"
)


def run(*command, folder):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(python, folder):
    run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", CHECKOUT, folder=folder)
    (built,) = (folder / "dist").glob("kubeply-*.whl")
    return built


def git_url(python, folder):
    commit = run(program("git"), "rev-parse", "HEAD", folder=CHECKOUT).strip()
    return f"git+{CHECKOUT.as_uri()}@{commit}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_kubeply_builds_a_project(tmp_path, source):
    run(sys.executable, "-m", "venv", "environment", folder=tmp_path)
    python = tmp_path / "environment/bin/python"
    run(python, "-m", "pip", "install", source(python, tmp_path), folder=tmp_path)
    location = run(python, "-c", "import kubeply; print(kubeply.__file__)", folder=tmp_path)
    assert Path(location.strip()).resolve().is_relative_to(tmp_path.resolve())

    container = "container: {resources: {limits: {cpu: 0.5}}}"
    tasks = task(container), task(container, ENTRYPOINT, name="ray", type="RayJob")
    project = write(Workspace(tmp_path / "project"), *tasks)
    run(python.with_name("kubeply"), "build", folder=project.root)
    assert "name: ray-head" in (project.root / "golden/test/ray.yaml").read_text()
    assert "cpu: 500m" in (project.root / "golden/test/job.yaml").read_text()
    assert project.run("check").status == 0
