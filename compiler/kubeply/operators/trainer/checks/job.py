"""What Trainer does with a TrainJob. Its pods come from a runtime, which is not in the manifest."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import name_faults, not_one_of, whole_number
from kubeply.checks.registry import check
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding
from kubeply.kube.manifest import Manifest
from kubeply.operators.trainer.overrides import overrides_in

TRAINJOB_NO_TRAINER = Code(
    "trainjob-no-trainer",
    trigger="A TrainJob on a torch runtime has no `spec.trainer`.",
    effect="Trainer then sets no `PET_*` variables, so `torchrun` does not find the other nodes.",
    fix="Add `trainer`, if only `{}`. Typed tasks have one.",
    versions="Trainer 2.0 to 2.3",
)
TRAINJOB_ENV = Code(
    "trainjob-env",
    trigger="A TrainJob sets a variable that Trainer reserves, or sets `env` on its own containers in an override.",
    effect="Trainer's webhook refuses the job.",
    fix="Remove the reserved variable, and put the others in `spec.trainer.env`.",
    versions="Trainer, all; XGBoost's variables from 2.2, and MPI's from 2.3",
)

_OWN_ENV = {"node": "trainer", "dataset-initializer": "initializer.dataset", "model-initializer": "initializer.model"}


@check(["TrainJob"])
def trainer(job: Manifest) -> Iterator[Finding]:
    settings, runtime = job.spec["trainer"], job.spec["runtimeRef"]
    version = job.target.version("trainer")
    if not settings.is_set and "torch" in runtime["name"].text:
        message = "with no `spec.trainer`, a torch runtime's nodes get no `PET_*` variables to find each other by"
        yield TRAINJOB_NO_TRAINER.error(runtime, message, help="add `trainer: {}`, or `trainer: {numNodes: N}`")
    if (nodes := settings["numNodes"]).integer is not None and nodes.integer < 1:
        yield codes.REPLICAS_ZERO.error(nodes, "with `numNodes` below 1, nothing is trained", help="raise it")
    if version < (2, 2) and whole_number(settings["numProcPerNode"].text) is None:
        yield from not_one_of(settings, "numProcPerNode", ("auto", "cpu", "gpu"))


@check(["TrainJob"])
def name(job: Manifest) -> Iterator[Finding]:
    suffix = f"-node-0-{max(job.spec['trainer']['numNodes'].integer or 1, 1) - 1}-xxxxx"
    yield from name_faults(job, 63 - len(suffix), f"JobSet needs NAME{suffix} to fit in 63 characters")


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
