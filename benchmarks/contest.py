"""Times commands from cold and in turns, and counts a time only if the output is right."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

import fleet
from files import read_manifests
from fleet import WrongOutput

KUBEPLY = [sys.executable, "-m", "kubeply"]
STOPWATCH = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py"))]


class Entrant(NamedTuple):
    label: str
    folder: Path
    commands: list
    verify: Callable  # is given the files that hold what each command printed


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def build(label, folder, tasks, every=1):
    """All files are counted, and those of every `every`th task are read."""

    def verify(_):
        count, sample = sum(1 for _ in folder.glob("golden/*/*")), tasks[::every]
        if count != len(tasks) * len(fleet.CLUSTERS):
            raise WrongOutput(f"{count} files, not {len(tasks) * len(fleet.CLUSTERS)}")
        paths = (folder / f"golden/{cluster}/{task.name}.yaml" for cluster in fleet.CLUSTERS for task in sample)
        fleet.verify(read_manifests(paths), sample)

    return Entrant(label, folder, [[*KUBEPLY, "build", "--strict"]], verify)


def render(label, folder, task):
    cluster = fleet.CLUSTERS[0]

    def verify(outputs):
        if len(manifests := read_manifests(outputs)) != 1:
            raise WrongOutput(f"{len(manifests)} manifests, not 1")
        fleet.verify_one(manifests[0], task, cluster)

    return Entrant(label, folder, [[*KUBEPLY, "render", task.name, "--cluster", cluster, "--strict"]], verify)


def explain(label, folder, task):
    def verify(outputs):
        for wanted in (task.image, f"profiles/tasks/{task.name}.yaml", "profiles/default.yaml"):
            if wanted not in outputs[0].read_text():
                raise WrongOutput(f"no mention of {wanted}")

    return Entrant(label, folder, [[*KUBEPLY, "explain", task.name, "--cluster", fleet.CLUSTERS[0]]], verify)


def peer_build(label, folder, tasks, peer):
    commands = peer.write(folder, tasks)
    return Entrant(label, folder, commands, lambda outputs: fleet.verify(read_manifests(outputs), tasks))


def run_once(entrant, verify):
    shutil.rmtree(entrant.folder / "golden", ignore_errors=True)
    outputs = [entrant.folder / f"printed-{number}.txt" for number in range(len(entrant.commands))]
    costs = []
    try:
        for output, command in zip(outputs, entrant.commands, strict=True):
            done = subprocess.run([*STOPWATCH, output, *command], cwd=entrant.folder, capture_output=True, text=True)
            if done.returncode:
                raise WrongOutput(f"it failed:\n{done.stderr[:3000]}")
            costs.append(map(float, done.stdout.split()))
        if verify:
            entrant.verify(outputs)
    except WrongOutput as error:
        raise WrongOutput(f"{entrant.label}: {error}") from None
    seconds, cpu_seconds, mebibytes = zip(*costs, strict=True)
    return Cost(sum(seconds), sum(cpu_seconds), max(mebibytes))


def race(entrants, runs):
    """Each label's median times and highest peak. Taking turns spreads the machine's moods over all entrants."""
    costs = {entrant.label: [] for entrant in entrants}
    for run in range(runs):
        for entrant in entrants:
            costs[entrant.label].append(run_once(entrant, verify=run == 0))
    columns = {label: zip(*each, strict=True) for label, each in costs.items()}
    return {label: Cost(median(wall), median(cpu), max(peak)) for label, (wall, cpu, peak) in columns.items()}
