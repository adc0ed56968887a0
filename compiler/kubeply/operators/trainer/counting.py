"""The pods that Trainer makes of a TrainJob and its runtime."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.core.nodes import Node, Seq, with_field
from kubeply.kube.counting import PodSet, count_of
from kubeply.kube.kinds import Pod, main_container
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema import named_type
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of
from kubeply.operators.trainer.overrides import overrides_in
from kubeply.operators.trainer.runtimes import (
    NODE,
    STOCK,
    assumed_runtime,
    jobs_of,
    pod_of,
    runtime_among,
    step_of,
    training_jobs,
)


def pod_sets(job: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    seen = runtime_among(neighbours, job.node)
    runtime = seen or assumed_runtime(job.node)
    training = training_jobs(runtime)
    for each in jobs_of(runtime):
        count, counted_at = size_of(job, runtime, each)
        count *= count_of(each["replicas"], 1)
        yield PodSet(
            made_pod(job, runtime, each),
            count,
            count,
            bool(job.spec["suspend"]),
            gang=count * (each in training),
            unknown="" if seen else _unknown(job),
            is_partial=not seen,
            counted_at=counted_at,
        )


def _unknown(job: Manifest) -> str:
    trainer, name = job.spec["trainer"], job.spec["runtimeRef"]["name"].text
    if not trainer["resourcesPerNode"]:
        lacking = "`resourcesPerNode`"
    elif "numNodes" not in trainer and name not in STOCK:
        lacking = "`numNodes`"
    else:
        return ""
    return f"the TrainJob leaves {lacking} to its runtime `{name}`, which no synced task or inventory holds"


def size_of(job: Manifest, runtime: Node, replicated: Node) -> tuple[int, Node]:
    """The pods in each Job of one of the runtime's jobs, with the value that decides it."""
    nodes, policy = job.spec["trainer"]["numNodes"], runtime["spec"]["mlPolicy"]
    own, is_trainer = replicated["template"]["spec"]["parallelism"], step_of(replicated).text == "trainer"
    if is_trainer and policy.is_set:
        own = policy["numNodes"]
    if nodes.integer is None or not (replicated["name"].text == NODE if "mpi" in policy else is_trainer):
        return count_of(own, 1), own
    count = count_of(nodes, 1)
    return max(count - 1, 1) if policy["mpi"]["runLauncherAsNode"] else count, nodes


def drops_resources(job: Manifest, runtime: Node) -> bool:
    return job.target.version("trainer") >= (2, 3) and not runtime["spec"]["mlPolicy"].is_set


def made_pod(job: Manifest, runtime: Node, replicated: Node) -> Pod:
    """The pod of one of the runtime's jobs, under the TrainJob's overrides and its `trainer`."""
    name, template = replicated["name"].text, pod_of(replicated)
    for override in overrides_in(job.spec):
        if override.job.text == name and override.template.fields:
            template = _merged(template, override.template, "PodTemplateSpec")
            if tolerations := override.template["spec"]["tolerations"]:
                template = with_field(template, ("spec", "tolerations"), tolerations)  # this list is replaced
    containers = template["spec"]["containers"]
    if main := containers.named(NODE):
        trained = _trained(main, job, runtime, replicated)
        items = [trained if each is main else each for each in containers]
        template = with_field(template, ("spec", "containers"), Seq(items, containers.origin))
    return Pod(name, "", (), replicated, template, template["spec"], main_container(template["spec"], NODE))


def _trained(main: Node, job: Manifest, runtime: Node, replicated: Node) -> Node:
    trainer, version = job.spec["trainer"], job.target.version("trainer")
    if step_of(replicated).text == "trainer":
        for key in ("image", "command", "args"):
            main = with_field(main, [key], trainer[key]) if key in trainer else main
    elif not (
        version >= (2, 1)
        and replicated["name"].text == NODE
        and runtime.at("spec", "mlPolicy", "mpi", "runLauncherAsNode")
    ):
        return main
    if env := trainer["env"]:
        kept = [each for each in main["env"] if not env.named(each["name"].text)]
        main = with_field(main, ["env"], Seq([*kept, *env], env.origin))
    if (size := trainer["resourcesPerNode"]) and not drops_resources(job, runtime):
        is_merged = version >= (2, 3) and main["resources"]
        main = with_field(
            main, ["resources"], _merged(main["resources"], size, "ResourceRequirements") if is_merged else size
        )
    return main


def _merged(lower: Node, higher: Node, type_name: str) -> Node:
    return merge(lower, higher, place_of(named_type(type_name)))[0]
