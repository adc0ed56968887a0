"""Commands whose work must not grow faster than their input. Each gives a large case's CPU time over a plain one's."""

import os
import shutil
import subprocess
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from contest import KUBEPLY
from files import write_text, write_yaml
from fleet import WrongOutput
from profiles import document

JOB = {"type": "Job", "container": {"image": "images.example.org/job:1"}}


class Command(NamedTuple):
    arguments: list
    status: int
    said: str  # what it must print, so that a command that gave up early earns no time
    times: int = 1
    writes: str = ""  # a folder that must be gone before it runs again


class Case(NamedTuple):
    what: str
    prepare: Callable  # given a folder and a size, it writes the input and returns the commands
    plain: int
    large: int
    most: float


def _project(folder, cluster=(), **task):
    write_yaml(folder / "profiles/cluster.yaml", document("Cluster", "lab", **dict(cluster)))
    write_yaml(folder / "profiles/job.yaml", document("Task", "job", **JOB, **task))


def _faulty_objects(folder, faults, count=4000):
    def service(number):
        spec = f"{{{'selecter' if number < faults else 'selector'}: {{app: a}}, ports: [{{port: 80}}]}}"
        metadata = f"  name: s{number}\n  annotations:\n    about: {'words ' * 30}"
        return f"---\napiVersion: v1\nkind: Service\nmetadata:\n{metadata}\nspec: {spec}\n"

    write_text(folder / "services.yaml", "".join(map(service, range(count))))
    arguments = ["lint", "services.yaml"]
    return [Command(arguments, 1, "did you mean `selector`", faults) if faults else Command(arguments, 0, "checked")]


def _edited_text(folder, lines):
    _project(folder, configMaps={"words": {"files": ["_words.txt"]}})
    write_text(folder / "profiles/_words.txt", "".join(f"word {number}\n" for number in range(lines)))
    cpu_seconds(folder, [Command(["build"], 0, "1 written")])
    edited = (f"{'term' if number % 2 else 'word'} {number}\n" for number in range(lines))
    write_text(folder / "profiles/_words.txt", "".join(edited))
    return [Command(["diff"], 0, f"and {lines - 6:,} more changed lines"), Command(["check"], 1, "stale-golden")]


def _unused_crds(folder, count):
    fields = "".join(f"              field{number}:\n                type: string\n" for number in range(4000))
    for number in range(count):
        write_text(
            folder / f"profiles/_crds/lab/widgets.g{number}.example.org.yaml",
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"
            f"metadata:\n  name: widgets.g{number}.example.org\n"
            f"spec:\n  group: g{number}.example.org\n  names: {{kind: Widget, plural: widgets}}\n  scope: Namespaced\n"
            "  versions:\n    - name: v1\n      served: true\n      storage: true\n"
            f"      schema:\n        openAPIV3Schema:\n          type: object\n          properties:\n{fields}",
        )
    _project(folder, {"crds": ["_crds/lab/*.yaml"]} if count else {})
    return [Command(["render"], 0, "kind: Job")]


def _misspelt_names(folder, count):
    _project(folder)
    for number in range(count):
        write_yaml(folder / f"profiles/team-{number}.yaml", document("Profile", f"team-{number}"))
        task = document("Task", f"task-{number}", uses=[f"taem-{number}"], **JOB)
        write_yaml(folder / f"profiles/task-{number}.yaml", task)
    return [Command(["build"], 1, "did you mean `team-", count)]


def _steps(folder, count):
    """Each waits for two before it, under a cap, so that the total must be worked out."""
    operators, rules = {"argo-workflows": "4.1.2"}, [{"field": "total.cpu", "max": 1000}]
    write_yaml(folder / "profiles/cluster.yaml", document("Cluster", "lab", operators=operators, rules=rules))
    roles = {f"s{n}": {"container": {"resources": {"limits": {"cpu": 1 + n % 5}}}} for n in range(count)}
    for number in range(5, count):
        roles[f"s{number}"]["depends"] = f"s{number - 5} && s{number // 2}"
    write_yaml(folder / "profiles/flow.yaml", document("Task", "flow", **JOB | {"type": "Workflow"}, roles=roles))
    return [Command(["render"], 0, "template: s", count)]


def _applications(folder, count):
    """In one file, so that `import` must work out which Service goes with which Deployment."""
    objects = []
    for name in (f"app-{number}" for number in range(count)):
        pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": f"{name}:1"}]}}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": pod}
        objects.append({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
        spec = {"selector": {"app": name}, "ports": [{"port": 80}]}
        objects.append({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    write_yaml(folder / "all.yaml", {"apiVersion": "v1", "kind": "List", "items": objects})
    return [Command(["import", "all.yaml"], 0, "profiles/", writes="profiles")]


CASES = [
    Case("`import` of 2,000 applications in one file, against 200", _applications, 200, 2000, 12),
    Case("`render` of a workflow of 199 steps, the most that Argo takes, against 20", _steps, 20, 199, 12),
    Case("`lint` of 4,000 objects with a fault in each, against none", _faulty_objects, 0, 4000, 3),
    Case("`diff` and `check` of a text of 8,000 lines, against 800", _edited_text, 800, 8000, 5),
    Case("`render` beside 30 large CRDs that it does not use, against none", _unused_crds, 0, 30, 2),
    Case("`build` with 600 misspelt names, against 60", _misspelt_names, 60, 600, 10),
]


def cpu_seconds(folder, commands):
    before = os.times()
    for arguments, status, said, times, writes in commands:
        if writes:
            shutil.rmtree(folder / writes, ignore_errors=True)
        done = subprocess.run([*KUBEPLY, *arguments], cwd=folder, capture_output=True, text=True)
        if done.returncode != status or (done.stdout + done.stderr).count(said) < times:
            raise WrongOutput(f"`{arguments[0]}` gave {done.returncode}, or did not say {said!r}:\n{done.stderr[:999]}")
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def ratio(scratch, case, runs):
    sides = [(folder := scratch / str(size), case.prepare(folder, size)) for size in (case.plain, case.large)]
    plain, large = map(median, zip(*([cpu_seconds(*side) for side in sides] for _ in range(runs)), strict=True))
    return large / plain
