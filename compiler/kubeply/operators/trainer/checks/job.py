"""What Trainer does with a TrainJob. Its pods come from a runtime, which is not in the manifest."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.cluster import World, cluster_check
from kubeply.checks.common import name_faults, not_one_of, whole_number
from kubeply.checks.registry import check
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.counting import count_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.trainer.counting import size_of
from kubeply.operators.trainer.overrides import overrides_in
from kubeply.operators.trainer.runtimes import GROUP, STOCK, assumed_runtime, jobs_of, runtime_named_by

TRAINJOB_NO_TRAINER = Code(
    "trainjob-no-trainer",
    trigger="A TrainJob on a torch, JAX or XGBoost runtime has no `spec.trainer`.",
    effect="Trainer then sets none of the variables, such as `PET_*`, by which the nodes find each other.",
    fix="Add `trainer`, if only `{}`. A Task with a `type` has one.",
    versions="Trainer 2.0 to 2.3",
)
TRAINJOB_ENV = Code(
    "trainjob-env",
    trigger="A TrainJob sets a variable that Trainer reserves, or sets `env` on its own containers in an override.",
    effect="Trainer's webhook refuses the job.",
    fix="Remove the reserved variable, and put the others in `spec.trainer.env`.",
    versions="Trainer, all; XGBoost's variables from 2.2, and MPI's from 2.3",
)

_VARIABLES = {"torch": "PET_*", "jax": "JAX_*", "xgboost": "DMLC_*"}
_OWN_ENV = {"node": "trainer", "dataset-initializer": "initializer.dataset", "model-initializer": "initializer.model"}


@check(["TrainJob"])
def trainer(job: Manifest) -> Iterator[Finding]:
    settings, version = job.spec["trainer"], job.target.version("trainer")
    if (nodes := settings["numNodes"]).integer is not None and nodes.integer < 1:
        yield codes.REPLICAS_ZERO.error(nodes, "with `numNodes` below 1, nothing is trained", help="raise it")
    if version < (2, 2) and whole_number(settings["numProcPerNode"].text) is None:
        yield from not_one_of(settings, "numProcPerNode", ("auto", "cpu", "gpu"))


@cluster_check(["TrainJob"])
def nodes_find_each_other(job: Manifest, world: World) -> Iterator[Finding]:
    reference, runtime = job.spec["runtimeRef"], runtime_of(job, world)
    if job.spec["trainer"].is_set:
        return
    if runtime:
        policy = runtime["spec"]["mlPolicy"]
        name = next((each for each in _VARIABLES if each in policy), "")
        is_certain = (policy["numNodes"].integer or 1) > 1
    else:
        name, is_certain = "torch" * ("torch" in reference["name"].text), reference["name"].text in STOCK
    if name:
        report = TRAINJOB_NO_TRAINER.error if is_certain else TRAINJOB_NO_TRAINER.warning
        message = f"with no `spec.trainer`, a {name} runtime's nodes get no `{_VARIABLES[name]}` variables"
        yield report(reference, message, help="add `trainer: {}`, or `trainer: {numNodes: N}`")


@cluster_check(["TrainJob"])
def name_fits(job: Manifest, world: World) -> Iterator[Finding]:
    seen = runtime_of(job, world)
    runtime = seen or assumed_runtime(job.node)
    # Trainer refuses an initializer on a runtime that has no job of that name.
    suffixes = [
        f"-{key}-initializer-0-0" for key in ("dataset", "model") if key in job.spec["initializer"] and not seen
    ]
    for each in jobs_of(runtime):
        copies, size = count_of(each["replicas"], 1), size_of(job, runtime, each)[0]
        suffixes.append(f"-{each['name'].text}-{max(copies - 1, 0)}-{max(size - 1, 0)}")
    suffix = max(suffixes, key=len, default="") + "-xxxxx"
    yield from name_faults(job, 63 - len(suffix), f"JobSet needs NAME{suffix} to fit in 63 characters")


def runtime_of(job: Manifest, world: World) -> Node:
    wanted = runtime_named_by(job.node)
    return world.get(f"{GROUP}/{wanted.kind}", wanted.name, wanted.namespace or None) if wanted else ABSENT


@check(["TrainJob"])
def overrides(job: Manifest) -> Iterator[Finding]:
    for override in overrides_in(job.spec):
        for container in override.template["spec"]["containers"]:
            name = container["name"].text
            if container["env"] and name in _OWN_ENV:
                message = f"Trainer refuses `env` for the container `{name}` in an override"
                yield TRAINJOB_ENV.error(container["env"], message, help=f"put it in `spec.{_OWN_ENV[name]}.env`")
    if job.target.version("trainer") >= (2, 2):
        for patch in job.spec["runtimePatches"]:
            if (manager := patch["manager"]).text and not re.fullmatch(r"[a-z0-9][-a-z0-9.]*/\S+", manager.text):
                message = "Trainer refuses a `manager` that is not a domain and a path"
                yield codes.INVALID_VALUE.error(manager, message, help="write one such as `example.com/platform`")
