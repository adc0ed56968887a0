"""A TrainJob beside its runtime, and the other objects that it names."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import Reference, World, cluster_check, references
from kubeply.checks.cluster.names import MISSING_OBJECT
from kubeply.checks.common import command_words
from kubeply.checks.kubernetes.dependents import made_pod_faults
from kubeply.core.diagnostics import Code, Finding, did_you_mean
from kubeply.core.nodes import Node
from kubeply.kube.dependents import appended, with_claims, with_spec
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators
from kubeply.operators.trainer.checks.job import TRAINJOB_ENV, runtime_of
from kubeply.operators.trainer.checks.runtime import address_faults, has_several_nodes
from kubeply.operators.trainer.counting import drops_resources, made_pod, size_of
from kubeply.operators.trainer.overrides import overrides_in
from kubeply.operators.trainer.runtimes import (
    GROUP,
    NODE,
    POLICIES,
    RUNTIME_KINDS,
    STOCK,
    jobs_of,
    pod_of,
    runtime_named_by,
    step_of,
)

TRAINJOB_RUNTIME = Code(
    "trainjob-runtime",
    trigger="A TrainJob names a job or container that its runtime lacks, or replaces what that runtime's pods need.",
    effect="Trainer's webhook refuses the job, or its pods run without their SSH server, their GPUs or its settings.",
    fix="Change the TrainJob or the runtime, as the message says.",
    versions="Trainer, all",
)

# The variables that each policy reserves, and the first release that refuses them.
_RESERVED = {
    "torch": ("PET_NNODES PET_NPROC_PER_NODE PET_NODE_RANK PET_MASTER_ADDR PET_MASTER_PORT", (2, 0)),
    "xgboost": ("DMLC_TRACKER_URI DMLC_TRACKER_PORT DMLC_TASK_ID DMLC_NUM_WORKER", (2, 2)),
    "mpi": (
        "OMPI_MCA_orte_default_hostfile OMPI_MCA_plm_rsh_args OMPI_MCA_orte_keep_fqdn_hostnames "
        "OMPI_MCA_orte_set_default_slots",
        (2, 3),
    ),
}
# Those that each policy adds, unless the pod has one of that name.
_VOLUMES = {
    "mpi": ("mpi-ssh-auth", "mpi-hostfile"),
    "flux": ("flux-install", "flux-curve", "shared-memory", "spack-install"),
}
_POLICY_OF = {name: (policy, since) for policy, (names, since) in _RESERVED.items() for name in names.split()}


@references(["TrainJob"])
def named_objects(job: Manifest) -> Iterator[Reference]:
    if wanted := runtime_named_by(job.node):
        at = job.spec["runtimeRef"]["name"]
        yield Reference(f"{GROUP}/{wanted.kind}", at, wanted.namespace or None, "Trainer's webhook refuses the job")
    for part in job.spec["initializer"].fields.values():
        yield Reference("Secret", part["secretRef"]["name"], job.namespace, "the initializer is never created")


@cluster_check(["TrainJob"])
def suits_runtime(job: Manifest, world: World) -> Iterator[Finding]:
    wanted, runtime = runtime_named_by(job.node), runtime_of(job, world)
    yield from _variables(job, runtime)
    if jobs_of(runtime):
        refusals = list(_overrides(job, runtime))
        yield from refusals or made_pod_faults(job, _made_pods(job, runtime))
        yield from _initializers(job, runtime)
        yield from _trainer(job, runtime, world.is_deployed(runtime))
    elif wanted and not runtime and wanted.name not in STOCK:
        yield from _of_other_kind(job, wanted.kind, world)


def _made_pods(job: Manifest, runtime: Node) -> Iterator[tuple[Pod, Node]]:
    policy = runtime["spec"]["mlPolicy"]
    added = [{"name": name, "emptyDir": {}} for key in policy.fields for name in _VOLUMES.get(key, ())]
    for each in jobs_of(runtime):
        pod = made_pod(job, runtime, each)
        for claims in runtime.at("spec", "template", "spec", "volumeClaimPolicies"):
            pod = with_claims(pod, claims["templates"])
        volumes = [volume for volume in added if not pod.spec["volumes"].named(str(volume["name"]))]
        yield with_spec(pod, appended(pod.spec, volumes=volumes)), pod_of(each)


def _of_other_kind(job: Manifest, kind: str, world: World) -> Iterator[Finding]:
    name, (other,) = job.spec["runtimeRef"]["name"], set(RUNTIME_KINDS) - {kind}
    twin = world.get(f"{GROUP}/{other}", name.text, job.namespace if other == "TrainingRuntime" else None)
    is_reported = world.is_complete(f"{GROUP}/{kind}", job.namespace if kind == "TrainingRuntime" else None)
    if twin and not is_reported and world.is_whole():
        message = f"`runtimeRef` names a {kind}, but `{name.text}` is a {other}"
        yield MISSING_OBJECT.warning(name, message, help=f"add `kind: {other}`", also=[("it is", twin["kind"])])


def _variables(job: Manifest, runtime: Node) -> Iterator[Finding]:
    """Of a runtime that is out of sight only the name is known, which may show its policy but rules out none."""
    name = job.spec["runtimeRef"]["name"].text
    for variable in job.spec["trainer"]["env"]:
        policy, since = _POLICY_OF.get(variable["name"].text, ("", ()))
        if not policy or job.target.version("trainer") < since:
            continue
        if runtime or name in STOCK:
            its = (
                runtime["spec"]["mlPolicy"].fields
                if runtime
                else [each for each in POLICIES if each in name] or ["mpi"]
            )
            if policy not in its:
                continue
        is_certain = runtime or policy != "xgboost" or policy in name
        yield (TRAINJOB_ENV.error if is_certain else TRAINJOB_ENV.warning)(
            variable,
            f"Trainer sets `{variable['name'].text}` itself, and refuses it in `env`",
            note="" if is_certain else "it does so on a runtime whose `mlPolicy` is `xgboost`",
            help="remove it; `numNodes` and `numProcPerNode` set the counts",
        )


def _refused(at: Node, what: str, help: str, runtime: Node) -> Finding:
    also = [("the runtime is", runtime["metadata"]["name"])]
    return TRAINJOB_RUNTIME.error(at, f"Trainer refuses {what}", help=help, also=also)


def _overrides(job: Manifest, runtime: Node) -> Iterator[Finding]:
    jobs = jobs_of(runtime)
    for name, template in overrides_in(job.spec):
        if not (target := jobs.named(name.text)):
            help = did_you_mean(name.text, [each["name"].text for each in jobs], or_list="it has")
            yield _refused(name, f"an override of the job `{name.text}`, which the runtime lacks", help, runtime)
            continue
        held = [each["name"].text for each in containers_of(pod_of(target)["spec"])]
        for container in containers_of(template["spec"]):
            if (its := container["name"].text) not in held:
                what = f"an override of the container `{its}`, which the runtime's job `{name.text}` lacks"
                yield _refused(container, what, did_you_mean(its, held, or_list="it has"), runtime)


def _initializers(job: Manifest, runtime: Node) -> Iterator[Finding]:
    for key in ("dataset", "model"):
        name, at = f"{key}-initializer", job.spec["initializer"][key]
        if not at.is_set:
            continue
        if not pod_of(its := jobs_of(runtime).named(name))["spec"]["containers"].named(name):
            what = f"`initializer.{key}` on a runtime with no job and container named `{name}`"
            yield _refused(at, what, "add them to the runtime, or remove this", runtime)
            continue
        mounts = made_pod(job, runtime, its).spec["containers"].named(name)["volumeMounts"]
        if job.target.version("trainer") >= (2, 3) and not mounts.named("initializer"):
            what = f"`initializer.{key}` unless the container `{name}` mounts a volume named `initializer`"
            yield _refused(at, what, "mount one in the runtime, or in `runtimePatches`", runtime)


def _trainer(job: Manifest, runtime: Node, is_checked: bool) -> Iterator[Finding]:
    """A runtime that the project deploys is checked by itself too."""
    trainer, jobs, policy = job.spec["trainer"], jobs_of(runtime), runtime["spec"]["mlPolicy"]
    labelled = [each for each in jobs if step_of(each).text == "trainer"]
    if trainer and not labelled and not is_checked:
        message = "the runtime labels no job as the trainer, so `trainer` reaches no pod"
        yield TRAINJOB_RUNTIME.warning(trainer, message, help="label one there", also=[("its jobs are", jobs)])
    if (size := trainer["resourcesPerNode"]) and labelled and drops_resources(job, runtime):
        message = "from Trainer 2.3, `resourcesPerNode` reaches no pod of a runtime that has no `mlPolicy`"
        also = [("the runtime is", runtime["metadata"]["name"])]
        yield TRAINJOB_RUNTIME.warning(size, message, help="give the runtime `mlPolicy: {numNodes: 1}`", also=also)
    if not (is_checked and has_several_nodes(runtime)) and any(size_of(job, runtime, each)[0] > 1 for each in jobs):
        at = trainer["numNodes"] or job.spec["runtimeRef"]["name"]
        for finding in address_faults(runtime):
            yield TRAINJOB_RUNTIME.warning(at, finding.message, help=finding.help, also=[("that is", finding.at)])
    needs_both = policy["mpi"]["runLauncherAsNode"] and (trainer["numNodes"].integer or 1) > 1
    if needs_both and not (jobs.named("launcher") and jobs.named(NODE)):
        what = "several nodes on an MPI runtime that lacks the job `launcher` or `node`"
        yield _refused(trainer["numNodes"], what, "add that job to the runtime", runtime)
    for each in labelled:
        main = pod_of(each)["spec"]["containers"].named(NODE)
        if main and "image" not in main and "image" not in trainer:
            message = "neither this TrainJob nor its runtime gives the trainer an `image`"
            at = trainer if trainer.is_set else job.spec
            yield TRAINJOB_RUNTIME.error(at, message, help="set `spec.trainer.image`", lacks=["image"])
        command = trainer["command"] or trainer["args"]
        is_worker = "mpi" in policy and each["name"].text == NODE and jobs.named("launcher")
        if is_worker and command and "ssh" not in " ".join(command_words(trainer)):
            yield TRAINJOB_RUNTIME.warning(
                command,
                "the runtime labels its MPI workers as the trainer, so this replaces the SSH server that they run",
                help="in the runtime, leave that label on `launcher` alone",
                also=[("the label is", step_of(each))],
            )
        size, devices = trainer["resourcesPerNode"], accelerators(main["resources"])
        stated = {*size["limits"].fields, *size["requests"].fields}
        if (
            size
            and devices
            and stated.isdisjoint(devices)
            and not accelerators(size)
            and job.target.version("trainer") < (2, 3)
        ):
            name, amount = next(iter(devices.items()))
            message = f"before Trainer 2.3 this replaces the runtime's resources whole, and so drops its `{name}`"
            yield TRAINJOB_RUNTIME.warning(size, message, help="state that here too", also=[("it is", amount)])
