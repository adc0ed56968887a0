"""How the work of compiling one task grows with its size. It is measured in-process, where start-up cannot hide it."""

import cProfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from typing import NamedTuple

import fleet
from files import write_yaml
from profiles import document, write_project

IMAGE = "images.example.org/growth:1"


def _env(size, value):
    return fleet.variables(**{f"SETTING_{number}": f"{value}-{number}" for number in range(size)})


def _with_env(size):
    return [{"container": {"env": _env(size, value)}} for value in ("lower", "higher")]


def _with_containers(size):
    def layer(value):
        sidecars = [{"name": f"side-{number}", "image": IMAGE, "env": _env(1, value)} for number in range(size)]
        return {"pod": {"containers": sidecars}}

    return [layer("lower"), layer("higher")]


def _with_layers(size):
    return [{"container": {"env": [item, *fleet.variables(LAST=item["value"])]}} for item in _env(size, "higher")]


def _with_locking_layers(size):
    return [
        {"container": {"env": [item]}, "rules": [{"field": f"container.env[name={item['name']}]", "locked": True}]}
        for item in _env(size, "higher")
    ]


class Shape(NamedTuple):
    """`layers(size)` must leave `size` variables in the pod whose values start with `higher`."""

    noun: str
    size: int
    layers: Callable


class Work(NamedTuple):
    cpu_seconds: float
    calls: int


SHAPES = [
    Shape("env vars", 100, _with_env),
    Shape("containers", 20, _with_containers),
    Shape("layers", 20, _with_layers),
    Shape("layers with a lock each", 20, _with_locking_layers),
]


def write_task(root, layers):
    write_project(root, [])
    names = [f"layer-{number}" for number in range(len(layers))]
    for name, layer in zip(names, layers, strict=True):
        write_yaml(root / f"profiles/{name}.yaml", document("Profile", name, **layer))
    task = document("Task", "grown", type="Deployment", uses=names, container={"image": IMAGE})
    write_yaml(root / "profiles/grown.yaml", task)
    return root


def measure(scratch, shape, sizes, runs):
    """The work at each size. Each figure comes from a new process, so that none finds another's results in memory."""
    warm_up = write_task(scratch / "warm-up", shape.layers(2))
    roots = {size: write_task(scratch / str(size), shape.layers(size)) for size in sizes}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:

        def each_size(meter):
            return [pool.submit(_compile, meter, warm_up, root, size).result() for size, root in roots.items()]

        seconds = map(median, zip(*(each_size(_cpu_seconds) for _ in range(runs)), strict=True))
        return [Work(*figures) for figures in zip(seconds, each_size(_calls), strict=True)]


def _compile(meter, warm_up, root, size):
    from kubeply import Project

    def compile(folder):
        return Project(folder, strict=True, jobs=1).compile(cluster=fleet.CLUSTERS[0])

    compile(warm_up)  # loads modules, templates and schemas
    amount, compilation = meter(lambda: compile(root))
    (manifest,) = compilation.manifests
    env = [item for container in manifest["spec"]["template"]["spec"]["containers"] for item in container["env"]]
    merged = sum(item["name"].startswith("SETTING_") and item["value"].startswith("higher") for item in env)
    if merged != size:
        raise fleet.WrongOutput(f"{root}: {merged} merged values, not {size}")
    return amount


def _cpu_seconds(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def _calls(work):
    with cProfile.Profile() as profile:
        result = work()
    return sum(entry.callcount for entry in profile.getstats()), result
