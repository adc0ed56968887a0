"""What a build of the mixed fleet must write."""

import contest
import fleet
import mixed
from files import parse_yaml, read_manifests
from fleet import WrongOutput


def build(label, folder, count, every=1):
    """Writes the project. All files of its build are counted, and those of every `every`th task are read."""
    mixed.write_project(folder, count)
    tasks = mixed.make_tasks(count)

    def verify(_):
        contest.verify_count(folder, tasks)
        for cluster in fleet.CLUSTERS:
            for task in tasks[::every]:
                _verify_task(read_manifests([folder / f"golden/{cluster}/{task.name}.yaml"]), task, cluster)

    return contest.Entrant(label, folder, [contest.BUILD], verify)


def _verify_task(objects, task, cluster):
    def require(what, found, wanted):
        if found != wanted:
            raise WrongOutput(f"{cluster}/{task.name}: {what} is {found!r}, not {wanted!r}")

    site, shape = mixed.SITES[cluster], task.workload
    kinds = ["ConfigMap", shape.kind, *["Service"] * shape.has_service]
    require("the list of kinds", [each["kind"] for each in objects], kinds)
    require("the namespace", {each["metadata"].get("namespace") for each in objects}, {task.team})
    config, workload, *services = objects
    require("the name", workload["metadata"]["name"], task.name)
    require(shape.size_at, _at(workload["spec"], shape.size_at), site.workers or task.workers)
    require("the image", set(_under(workload, "image")), {f"{site.registry}/{task.team}/model:{task.tag}"})
    require("the site", {each.get("example.org/site") for each in _under(workload, "nodeSelector")}, {cluster})
    require("the volume", {each["name"] for each in _under(workload, "configMap")}, {config["metadata"]["name"]})
    require("the GPUs' toleration", any(_under(workload, "tolerations")), fleet.GPU in task.limits)
    require("the config file", parse_yaml(config["data"]["train.yaml"]), _config_file(task, site))
    env = {"STAGE": site.stage, "MODEL": task.model, "PRECISION": "bf16", "RUN_FOLDER": fleet.RUN_FOLDER + task.name}
    variables = [item for each in _under(workload, "env") for item in each]
    for name, value in env.items():
        require(name, {item.get("value") for item in variables if item["name"] == name}, {value})
    for service in services:
        require("the selector", service["spec"]["selector"], _at(workload, "spec.template.metadata.labels"))


def _config_file(task, site):
    return {
        "model": mixed.CONFIG_FILE["model"] | {"id": task.model},
        "optimizer": mixed.CONFIG_FILE["optimizer"] | {"warmup": task.warmup},
        "epochs": site.epochs,
    }


def _children(value):
    return enumerate(value) if isinstance(value, list) else value.items() if isinstance(value, dict) else ()


def _at(value, path):
    for step in path.split("."):
        value = next((child for key, child in _children(value) if str(key) == step), None)
    return value


def _under(value, wanted):
    """The value of each key of this name, at any depth."""
    for key, child in _children(value):
        yield from [child] if key == wanted else _under(child, wanted)
