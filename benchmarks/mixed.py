"""A second fleet: every shipped type, with overlays, params, a layered config file, Services and an inventory.

`mixed.py FOLDER COUNT` writes it as a project.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import fleet
from files import write_text, write_yaml
from inventory import pooled_nodes
from profiles import RULES, document
from workloads import OPERATORS, WORKLOADS, Workload

REGISTRY = "images.example.org"
TEAMS = 7  # shares no factor with the number of types, so every team comes to have every type
PORT = 8080
CONFIG_FILE = {"model": {"layers": 32, "dropout": 0.1}, "optimizer": {"name": "adamw", "warmup": 100}, "epochs": 1}


class Site(NamedTuple):
    """What a cluster's overlay says."""

    stage: str
    epochs: int
    workers: int | None = None  # it beats each task's own
    registry: str = REGISTRY


SITES = dict(
    zip(
        fleet.CLUSTERS,
        [Site("trial", 2, workers=2), Site("staging", 5), Site("production", 20, registry=f"{REGISTRY}/mirror")],
        strict=True,
    )
)


class Task(NamedTuple):
    name: str
    workload: Workload
    team: str
    tag: str
    model: str
    workers: int
    warmup: int
    limits: dict


def make_tasks(count):
    return [_task(number) for number in range(count)]


def _task(number):
    workload = WORKLOADS[number % len(WORKLOADS)]
    gpus = {fleet.GPU: "2"} if workload.may_have_gpu and number % 3 == 0 else {}
    return Task(
        name=f"work-{number}",
        workload=workload,
        team=f"team-{number % TEAMS}",
        tag=f"1.{number}",
        model=f"models/m{number}",
        workers=3 + number % 9,
        warmup=200 + number,
        limits={"cpu": str(3 + number % 13), "memory": f"{12 + number % 47}Gi", **gpus},
    )


def write_project(folder, count):
    profiles = Path(folder) / "profiles"
    write_text(profiles / "_nodes.yaml", pooled_nodes())
    write_yaml(profiles / "_files/train.yaml", CONFIG_FILE)
    write_yaml(profiles / "platform.yaml", _platform())
    write_yaml(profiles / "study.yaml", _study())
    write_yaml(profiles / "served.yaml", _served())
    for name, site in SITES.items():
        write_yaml(profiles / f"clusters/{name}.yaml", _cluster(name, site))
        write_yaml(profiles / f"overlays/{site.stage}.yaml", _overlay(site))
    for team in (f"team-{number}" for number in range(TEAMS)):
        write_yaml(profiles / f"teams/{team}.yaml", _team(team))
    for task in make_tasks(count):
        write_yaml(profiles / f"tasks/{task.name}.yaml", _task_document(task))


def _config(**keys):
    return {"config": {"data": {"train.yaml": keys}}}


def _platform():
    return document(
        "Profile",
        "platform",
        pod=fleet.DEFAULT_POD,
        container=fleet.DEFAULT_CONTAINER,
        overrides=[{"when": {"resource": fleet.GPU}, "pod": fleet.GPU_POD}],
    )


def _cluster(name, site):
    return document(
        "Cluster",
        name,
        kubernetes="1.34",
        operators=OPERATORS,
        inventory=["../_nodes.yaml"],
        uses=["platform"],
        overlays=[site.stage],
        pod=fleet.cluster_layer(name)["pod"],
        container={"env": fleet.variables(RUN_FOLDER=fleet.RUN_FOLDER + "${{ task.name }}")},
        rules=RULES,
    )


def _overlay(site):
    body = {"container": {"env": fleet.variables(STAGE=site.stage)}, "configMaps": _config(epochs=site.epochs)}
    if site.workers:
        body["vars"] = {"workers": site.workers}
    if site.registry != REGISTRY:
        body["images"] = {f"{REGISTRY}/*": {"name": f"{site.registry}/*"}}
    return document("Profile", site.stage, **body)


def _team(name):
    return document("Profile", name, metadata={"name": name, "namespace": name}, vars={"team": name})


def _study():
    config = _config(model={"id": "${{ vars.model }}"})
    config["config"]["files"] = ["_files/train.yaml"]
    return document(
        "Profile",
        "study",
        params={
            "model": {"pattern": r"[\w.-]+/[\w.-]+"},
            "tag": {"doc": "The image's tag."},
            "workers": {"type": "integer", "default": 2, "min": 1, "max": 16},
            "precision": {"oneOf": ["bf16", "fp8"], "default": "bf16"},
        },
        configMaps=config,
        pod={"volumes": [{"name": "config", "configMap": {"name": "config"}}]},
        container={
            "image": REGISTRY + "/${{ vars.team }}/model:${{ vars.tag }}",
            "env": fleet.variables(STAGE="unknown", MODEL="${{ vars.model }}", PRECISION="${{ vars.precision }}"),
            "volumeMounts": [{"name": "config", "mountPath": "/config"}],
        },
    )


def _served():
    spec = {
        "clusterIP": "None",
        "selector": {"app.kubernetes.io/name": "${{ workload.name }}"},
        "ports": [{"name": "http", "port": PORT, "targetPort": "http"}],
    }
    return document(
        "Profile",
        "served",
        container={
            "ports": [{"name": "http", "containerPort": PORT}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        },
        objects=[
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "${{ workload.name }}-api"}, "spec": spec}
        ],
    )


def _task_document(task):
    workload, resources = task.workload, {"limits": task.limits}
    command = {"command": ["python", "-m", "fit", "/config/train.yaml"]} if workload.has_command else {}
    body = {
        "type": workload.type,
        "uses": [task.team, "study", *["served"] * workload.has_service],
        "vars": {"model": task.model, "tag": task.tag, "workers": task.workers},
        "configMaps": _config(optimizer={"warmup": task.warmup}),
        "container": {**command, "resources": fleet.HELPER_RESOURCES if workload.has_helpers else resources},
    }
    if workload.has_helpers:
        body["roles"] = {"worker": {"container": {"resources": resources}}}
    return document("Task", task.name, **_merged(body, workload.body))


def _merged(low, high):
    if not isinstance(low, dict) or not isinstance(high, dict):
        return high
    return low | {key: _merged(low.get(key), value) for key, value in high.items()}


if __name__ == "__main__":
    write_project(sys.argv[1], int(sys.argv[2]))
