"""What Trainer does with a TrainingRuntime, which holds the template of a JobSet."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.embedded import embedded_manifest, operator_faults
from kubeply.checks.kubernetes.dependents import dependents_are_valid
from kubeply.checks.kubernetes.templates import MISSING_VOLUME
from kubeply.checks.registry import check
from kubeply.core.diagnostics import Code, Finding, did_you_mean
from kubeply.core.nodes import Node, Seq, with_field, without
from kubeply.kube.kinds import containers_of
from kubeply.kube.manifest import Manifest
from kubeply.operators.trainer.runtimes import (
    GROUP,
    NODE,
    POLICIES,
    RUNTIME_KINDS,
    STEP_LABEL,
    jobs_of,
    pod_of,
    step_of,
)

TRAINING_RUNTIME = Code(
    "training-runtime",
    trigger="A runtime labels no job as the trainer, has a labelled job that Trainer refuses, or sets what Trainer "
    "overwrites.",
    effect="The runtime is refused, or a TrainJob's image, command and resources reach no pod.",
    fix=f"Label the training job's `template` with `{STEP_LABEL}: trainer`, and name its container `node`.",
    versions="Trainer, all",
)

_KINDS = [f"{GROUP}/{kind}" for kind in RUNTIME_KINDS]
_CONTAINERS = {"trainer": NODE, "dataset-initializer": "dataset-initializer", "model-initializer": "model-initializer"}


@check(_KINDS)
def steps(runtime: Manifest) -> Iterator[Finding]:
    jobs = jobs_of(runtime.node)
    for job in jobs:
        if (step := step_of(job)).text in _CONTAINERS:
            yield from _labelled(job, step, runtime.spec["mlPolicy"])
    if not jobs.items or any(step_of(job).text == "trainer" for job in jobs):
        return
    message = "no job of this runtime is labelled as the trainer, so a TrainJob's `trainer` reaches no pod"
    help = f"put `{STEP_LABEL}: trainer` in the labels of the job's own `template`"
    strays = (label for job in jobs if (label := pod_of(job).at("metadata", "labels", STEP_LABEL)).text == "trainer")
    slips = (step for job in jobs if (step := step_of(job)).text and step.text not in _CONTAINERS)
    if slip := next(slips, None):
        yield TRAINING_RUNTIME.warning(slip, message, help=did_you_mean(slip.text, _CONTAINERS) or help)
    else:
        yield TRAINING_RUNTIME.warning(next(strays, jobs), message, help=help)


def _labelled(job: Node, step: Node, policy: Node) -> Iterator[Finding]:
    also, wanted = [("the label is", step)], _CONTAINERS[step.text]
    if job["replicas"].integer not in (None, 1):
        help = "remove it; `mlPolicy.numNodes` counts the trainer's pods"
        yield TRAINING_RUNTIME.error(
            job["replicas"], "Trainer refuses a labelled job with `replicas` other than 1", help=help, also=also
        )
    containers = pod_of(job)["spec"]["containers"]
    if containers.items and not containers.named(wanted):
        message = f"Trainer refuses a job labelled `{step.text}` that has no container named `{wanted}`"
        yield TRAINING_RUNTIME.error(containers.first["name"] or containers, message, help="rename it", also=also)
    for key in ("parallelism", "completions") if step.text == "trainer" and policy.is_set else ():
        if (count := job["template"]["spec"][key]).integer not in (None, policy["numNodes"].integer or 1):
            message = f"Trainer overwrites the trainer's `{key}` with the number of nodes"
            yield TRAINING_RUNTIME.warning(count, message, help="set `mlPolicy.numNodes` instead")


@check(_KINDS)
def policy(runtime: Manifest) -> Iterator[Finding]:
    stated = runtime.spec["mlPolicy"]
    if len(chosen := [key for key in POLICIES if key in stated]) > 1:
        message, also = (
            f"`mlPolicy` cannot have both `{chosen[0]}` and `{chosen[1]}`",
            [("the other is", stated[chosen[0]])],
        )
        yield TRAINING_RUNTIME.error(stated[chosen[1]], message, help="keep one", also=also)
    if (elastic := stated["torch"]["elasticPolicy"]).is_set and runtime.target.version("trainer") < (2, 2):
        if "numNodes" in stated:
            message, also = "Trainer refuses `elasticPolicy` beside `numNodes`", [("that is", stated["numNodes"])]
            yield TRAINING_RUNTIME.error(
                elastic, message, help="remove `elasticPolicy`, which nothing reads", also=also
            )
        else:
            yield TRAINING_RUNTIME.warning(elastic, "Trainer does not read `elasticPolicy`", help="set `numNodes`")
    if suspend := runtime.spec["template"]["spec"]["suspend"]:
        message = "Trainer overwrites this `suspend` with the TrainJob's"
        yield TRAINING_RUNTIME.warning(suspend, message, help="set it on the TrainJob")


@check(_KINDS)
def names_are_trainers(runtime: Manifest) -> Iterator[Finding]:
    yield from address_faults(runtime.node) if has_several_nodes(runtime.node) else ()
    for target in runtime.spec.at("mlPolicy", "torch", "envInjection", "targets"):
        held = containers_of(pod_of(jobs_of(runtime.node).named(target["jobName"].text))["spec"])
        for name in target["containerNames"]:
            if name.text and name.text not in (each["name"].text for each in held):
                message = f"the runtime has no job `{target['jobName'].text}` with a container `{name.text}`"
                yield TRAINING_RUNTIME.error(
                    name,
                    message,
                    help="add it to the runtime, or correct the name",
                    note="Trainer refuses every TrainJob that uses it",
                )


def has_several_nodes(runtime: Node) -> bool:
    return (runtime.at("spec", "mlPolicy", "numNodes").integer or 1) > 1


def address_faults(runtime: Node) -> Iterator[Finding]:
    """Trainer tells the nodes to meet at `NAME-node-0-0.NAME`, whatever the runtime calls them."""
    stated, jobs = runtime["spec"]["mlPolicy"], jobs_of(runtime)
    if stated.fields.keys().isdisjoint(("torch", "jax", "xgboost")):
        return
    start = "several nodes are told to connect to `NAME-node-0-0.NAME`, but the runtime"
    for job in jobs if not jobs.named(NODE) else ():
        if step_of(job).text == "trainer" and job["name"].text:
            message = f"{start} calls their job `{job['name'].text}`"
            yield TRAINING_RUNTIME.warning(job["name"], message, help=f"name the runtime's job `{NODE}`")
    network = runtime.at("spec", "template", "spec", "network")
    if network["enableDNSHostnames"].value is False:
        help = "remove `enableDNSHostnames` from the runtime"
        yield TRAINING_RUNTIME.warning(network["enableDNSHostnames"], f"{start} gives them no host names", help=help)
    elif subdomain := network["subdomain"]:
        help = "remove `subdomain` from the runtime"
        yield TRAINING_RUNTIME.warning(subdomain, f"{start} puts them under `{subdomain.text}`", help=help)


@check(_KINDS)
def job_set(runtime: Manifest) -> Iterator[Finding]:
    """A TrainJob completes the pods, so only JobSet's own rules can be judged here."""
    jobs = jobs_of(runtime.node)
    if jobs.items:
        spec = with_field(
            runtime.spec["template"]["spec"], ["replicatedJobs"], Seq([*map(_as_built, jobs)], jobs.origin)
        )
        made = embedded_manifest(runtime, "jobset.x-k8s.io/v1alpha2", "JobSet", spec)
        yield from operator_faults(made)
        yield from (finding for finding in dependents_are_valid(made) if finding.code != MISSING_VOLUME.name)


def _as_built(job: Node) -> Node:
    """Trainer makes each job's `completions` follow its `parallelism`."""
    spec = job["template"]["spec"]
    if not spec.fields:
        return job
    spec = without(spec, frozenset(["completions"]))
    return with_field(job, ("template", "spec"), with_field(spec, ["completions"], spec["parallelism"]))
