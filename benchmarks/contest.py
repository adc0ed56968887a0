"""Times commands in turns, and counts a time only if the output is right."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import fleet
from files import digest, read_manifests
from fleet import WrongOutput

KUBEPLY = [sys.executable, "-m", "kubeply"]
BUILD = [*KUBEPLY, "build", "--strict"]
STOPWATCH = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py"))]
CACHE = ".cache"
OUTPACED = 2.5  # times the best peer


class Entrant(NamedTuple):
    label: str
    folder: Path
    commands: list
    verify: Callable  # is given the files that hold what each command printed
    is_peer: bool = False
    is_pinned: bool = False  # to one core
    runs_once: bool = False  # five runs would take longer than all the rest
    before: Callable | None = None  # readies the folder for a warm run; with none, each run is from cold


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def written(folder):
    return list(folder.glob("golden/*/*"))


def verify_count(folder, tasks):
    if (count := len(written(folder))) != len(tasks) * len(fleet.CLUSTERS):
        raise WrongOutput(f"{count} files, not {len(tasks) * len(fleet.CLUSTERS)}")


def once_for_same_bytes(verify, paths_of=lambda outputs: outputs):
    """Parsing a fleet takes longer than building it, so bytes that have passed are not parsed again."""
    passed = set()

    def verify_if_new(outputs):
        if (found := digest(paths_of(outputs))) not in passed:
            verify(outputs)
            passed.add(found)

    return verify_if_new


def build(label, folder, tasks, every=1):
    """All files are counted, and those of every `every`th task are read."""

    def verify(_):
        verify_count(folder, tasks)
        sample = tasks[::every]
        paths = (folder / f"golden/{cluster}/{task.name}.yaml" for cluster in fleet.CLUSTERS for task in sample)
        fleet.verify(read_manifests(paths), sample)

    return Entrant(label, folder, [BUILD], once_for_same_bytes(verify, lambda _: written(folder)))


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


def bare_start(label, folder):
    def verify(outputs):
        if outputs[0].read_text() != "bare\n":
            raise WrongOutput("it did not run its command")

    return Entrant(label, folder, [[sys.executable, str(Path(__file__).with_name("bare_start.py"))]], verify)


def peer_build(label, folder, tasks, peer):
    verify = once_for_same_bytes(lambda outputs: fleet.verify(read_manifests(outputs), tasks))
    return Entrant(label, folder, peer.write(folder, tasks), verify, is_peer=True)


def _pin():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def run_once(entrant, verify):
    if entrant.before:
        entrant.before()
    else:
        for name in ("golden", CACHE):
            shutil.rmtree(entrant.folder / name, ignore_errors=True)
    outputs = [entrant.folder / f"printed-{number}.txt" for number in range(len(entrant.commands))]
    costs = []
    try:
        for output, command in zip(outputs, entrant.commands, strict=True):
            done = subprocess.run(
                [*STOPWATCH, output, *command],
                cwd=entrant.folder,
                capture_output=True,
                text=True,
                env=os.environ | {"KUBEPLY_CACHE_DIR": str(entrant.folder / CACHE), "KUBEPLY_NO_CACHE": ""},
                preexec_fn=_pin if entrant.is_pinned else None,
            )
            if done.returncode:
                raise WrongOutput(f"it failed:\n{done.stderr[:3000]}")
            costs.append(map(float, done.stdout.split()))
        if verify:
            entrant.verify(outputs)
    except WrongOutput as error:
        raise WrongOutput(f"{entrant.label}: {error}") from None
    seconds, cpu_seconds, mebibytes = zip(*costs, strict=True)
    return Cost(sum(seconds), sum(cpu_seconds), max(mebibytes))


def verify_workers_agree(entrant):
    """A build with one process and a build with two must write the same bytes."""
    digests = set()
    for jobs in (1, 2):
        run_once(entrant._replace(commands=[[*BUILD, f"--jobs={jobs}"]]), verify=False)
        digests.add(digest(written(entrant.folder)))
    if len(digests) > 1:
        raise WrongOutput(f"{entrant.label}: one worker and two wrote different bytes")


def outpaced(first_costs):
    """The peers that are too far behind, in time and in CPU time, for more runs to make one of them the best."""
    return {
        label
        for label, cost in first_costs.items()
        if cost.seconds > OUTPACED * min(each.seconds for each in first_costs.values())
        and cost.cpu_seconds > OUTPACED * min(each.cpu_seconds for each in first_costs.values())
    }


def race(entrants, runs):
    """Each label's cost in each round. Taking turns spreads the machine's moods over all entrants."""
    costs = {entrant.label: [run_once(entrant, verify=True)] for entrant in entrants}
    retired = outpaced({entrant.label: costs[entrant.label][0] for entrant in entrants if entrant.is_peer})
    for _ in range(runs - 1):
        for entrant in entrants:
            if entrant.label not in retired and not entrant.runs_once:
                costs[entrant.label].append(run_once(entrant, verify=False))
    return costs


def ratios(costs, base, measure="seconds", scale=1):
    """One for each round that both ran."""
    return [scale * getattr(cost, measure) / getattr(other, measure) for cost, other in zip(costs, base, strict=False)]
