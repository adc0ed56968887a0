"""What a launch costs: a sweep as it grows, and a second launch in a process that has made one."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import contest
import fleet
from profiles import write_project
from report import Bar, print_tables

SWEEP, FACTOR = 100, 10
TASK = """apiVersion: kubeply/v1
kind: Task
metadata: {name: launched, namespace: launches}
type: Job
manual: true
params: {seed: {type: integer, default: 0}}
container: {image: "images.example.org/launched:1", volumeMounts: [{name: config, mountPath: /config}]}
pod: {volumes: [{name: config, configMap: {name: config}}]}
configMaps: {config: {data: {train.yaml: {seed: "${{ vars.seed }}", epochs: 3}}}}
objects: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: shared}}]
"""


def _sweep(folder, size):
    def verify(outputs):
        items = json.loads(outputs[0].read_text())["items"]
        jobs = [each["metadata"]["name"] for each in items if each["kind"] == "Job"]
        if jobs != [f"launched-a-{number}" for number in range(size)] or len(items) != 2 * size + 1:
            raise fleet.WrongOutput(f"a sweep of {size} gave {len(jobs)} Jobs among {len(items)} objects")

    command = [sys.executable, "-m", "kubeply", "render", "launched", "--cluster", fleet.CLUSTERS[0], "--run", "a"]
    command += ["--matrix", f"seed={list(range(size))}", "--format", "json"]
    return contest.Entrant(f"kubeply, a sweep of {size:,}", folder, [command], verify)


def _launches(folder):
    """In a new process. The first includes importing kubeply and reading the project."""
    done = subprocess.run([sys.executable, __file__, "--launches"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise fleet.WrongOutput(done.stderr)
    return json.loads(done.stdout)


def _time_launches():
    marks = [time.process_time()]
    from kubeply import Project

    project = Project(".")
    marks.append(time.process_time())
    for seed in (1, 2):
        launch = project.render(["launched"], cluster=fleet.CLUSTERS[0], vars={"seed": seed}, run=f"r{seed}")
        if f"seed: {seed}\n" not in launch.manifests[1]["data"]["train.yaml"]:
            sys.exit(f"launch {seed} lacks its seed")
        marks.append(time.process_time())
    print(json.dumps({"loading": marks[1] - marks[0], "first": marks[2] - marks[1], "second": marks[3] - marks[2]}))


def launch_part(scratch, count, runs):
    """In a project of `count` other tasks."""
    write_project(scratch, fleet.make_tasks(count))
    (scratch / "profiles/launched.yaml").write_text(TASK)
    small, large = _sweep(scratch, SWEEP), _sweep(scratch, SWEEP * FACTOR)
    costs = contest.race([small, large], runs)
    times = [_launches(scratch) for _ in range(runs)]
    growth = contest.ratios(costs[large.label], costs[small.label])
    second = "a second launch in one process against the first"
    return costs, [
        Bar(f"a sweep of {SWEEP * FACTOR:,} against {SWEEP:,}", growth, 12),
        Bar(f"{second}, CPU time", [each["second"] / (each["loading"] + each["first"]) for each in times], 0.1),
        Bar(f"{second}, without loading the project", [each["second"] / each["first"] for each in times], 0.1),
    ]


if __name__ == "__main__":
    if sys.argv[1:] == ["--launches"]:
        _time_launches()
    else:
        with tempfile.TemporaryDirectory(prefix="kubeply-bench-") as folder:
            print_tables(*launch_part(Path(folder), 100, 3))
