"""Which roles a job has, how many pods each gets, and what they are called."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.common import misplaced_main, name_faults
from kubeply.core.codes import REPLICAS_ZERO
from kubeply.core.diagnostics import Code, Finding, did_you_mean
from kubeply.core.nodes import Map
from kubeply.operators.kubeflow.checks.model import Job, Replica, job_check, role_keys

KUBEFLOW_ROLE = Code(
    "kubeflow-role",
    trigger="A Kubeflow job has a role that its kind lacks, lacks one that it needs, or has two masters.",
    effect="The job is refused, or gets no pods, or never ends. A TFJob silently runs a misspelt role.",
    fix="Use the kind's own roles, exactly as the message writes them, with one master, chief or launcher.",
    versions="training-operator and mpi-operator, all",
)
KUBEFLOW_CONTAINER = Code(
    "kubeflow-container",
    trigger="A role has no container of the kind's own name: `pytorch`, `tensorflow`, `xgboost`, `paddle` or `jax`.",
    effect="The job is refused or, up to training-operator 1.7, accepted and given no pods.",
    fix="Give the training container that name. A Task with a `type` does so automatically.",
    versions="training-operator, all",
)
KUBEFLOW_PORT = Code(
    "kubeflow-port",
    trigger="The training container has a port with no name.",
    effect="Each pod's Service gets it beside the operator's own port. Kubernetes refuses that, "
    "so the pods cannot connect.",
    fix="Give the port a `name`.",
    versions="training-operator, all kinds but MPIJob",
)

_SINGLE = frozenset(["Master", "Chief", "Launcher"])
_STATED_MASTER_SINCE = {"PyTorchJob": (1, 9), "XGBoostJob": (1, 8)}
_NEEDED = {"XGBoostJob": ("Master",), "MPIJob": ("Launcher",), "TFJob": ("Worker", "Chief", "Master")}


@job_check()
def roles(job: Job) -> Iterator[Finding]:
    if not job.replicas:
        if type(job.specs) is Map:
            message = "this job has no role with `replicas` above 0"
            yield REPLICAS_ZERO.error(job.specs, message, help="give at least one role a count")
        return
    for replica in job.replicas:
        if replica.role != replica.key:
            yield from _key(job, replica)
        if replica.size != 1 or "replicas" not in replica.node:
            yield from _count(job, replica)
    needed = _NEEDED.get(job.kind)
    if needed and "" not in job.roles and job.roles.keys().isdisjoint(needed):
        outcome = "nothing decides that it has ended" if job.kind == "TFJob" else "the operator refuses it"
        message = f"this {job.kind} has no `{needed[0]}`, so {outcome}"
        yield KUBEFLOW_ROLE.error(job.specs, message, help=f"add a `{needed[0]}` with `replicas: 1`", lacks=needed)
    if "Chief" in job.roles and "Master" in job.roles:
        also = [("the chief is", job.roles["Chief"].node)]
        message = "a TFJob cannot have both `Chief` and `Master`"
        yield KUBEFLOW_ROLE.error(job.roles["Master"].node, message, help="remove one", also=also)


def _key(job: Job, replica: Replica) -> Iterator[Finding]:
    if not replica.role:
        help = did_you_mean(replica.key, role_keys(job.kind).values(), or_list="its roles are")
        yield KUBEFLOW_ROLE.error(replica.node, f"a {job.kind} has no role `{replica.key}`", help=help).unlisted()
    # The controllers mend the case of a key, but the webhooks and mpi-operator compare it as written.
    elif job.is_mpi_operator or (job.version >= (1, 8) and job.kind not in ("TFJob", "MPIJob")):
        message = f"the operator refuses the role `{replica.key}` in this letter case"
        yield KUBEFLOW_ROLE.error(replica.node, message, help=f"write `{replica.role}`")


def _count(job: Job, replica: Replica) -> Iterator[Finding]:
    count, since = replica.node["replicas"], _STATED_MASTER_SINCE.get(job.kind)
    if replica.size <= 0:
        # training-operator runs an MPI launcher on its own.
        is_harmless = job.kind == "MPIJob" and not job.is_mpi_operator and replica.role == "Worker" and not replica.size
        stated = f"has `replicas: {replica.size}`" if count.is_set else "has no `replicas`, which here means 0"
        yield (REPLICAS_ZERO.warning if is_harmless else REPLICAS_ZERO.error)(
            count if count.is_set else replica.node,
            f"`{replica.key}` {stated}, so {_without_pods(job, replica)}",
            help="raise the count, or remove the role",
            lacks=["replicas"],
        )
    elif replica.role in _SINGLE and replica.size > 1 and job.kind != "PaddleJob":
        message = f"`{replica.key}` must have `replicas: 1`"
        yield KUBEFLOW_ROLE.error(count, message, help="write 1, and add to `Worker` instead")
    elif replica.role == "Master" and not count.is_set and since and job.version >= since:
        yield KUBEFLOW_ROLE.error(replica.node, "`Master` must state `replicas: 1`", help="add it", lacks=["replicas"])


def _without_pods(job: Job, replica: Replica) -> str:
    is_refused = job.is_mpi_operator or (job.kind == "PyTorchJob" and job.version >= (1, 9))
    if is_refused or (replica.role in _SINGLE and job.kind not in ("TFJob", "PaddleJob")):
        return "the operator refuses the job"
    if replica.role in _SINGLE or (replica.role == "Worker" and _SINGLE.isdisjoint(job.roles)):
        return "the job is marked as succeeded at once, with no training"
    return "the operator still counts it as part of the job, with no pods"


@job_check()
def containers(job: Job) -> Iterator[Finding]:
    name = job.manifest.kind.roles[0].main
    for replica in job.replicas:
        listed = replica.pod["containers"]
        if job.kind == "MPIJob":
            if replica.main is not listed.first:
                yield misplaced_main(listed.first, replica.main, "the MPI set-up")._replace(role=replica.name)
        elif listed.items and replica.main["name"].text != name:
            yield KUBEFLOW_CONTAINER.error(
                listed.first["name"] or listed,
                f"none of these `containers` has the `name` `{name}`, by which the operator finds the training",
                help=f"name the training container `{name}`",
                role=replica.name,
            )
        else:
            for port in replica.main["ports"].items:
                if port.fields and not port["name"]:
                    message = "with no `name` on this item of `ports`, the pod's Service cannot be created"
                    yield KUBEFLOW_PORT.warning(port, message, help="give it one", role=replica.name, lacks=["name"])


@job_check()
def name(job: Job) -> Iterator[Finding]:
    suffixes = [f"-{replica.key.lower()}-{max(replica.size, 1) - 1}" for replica in job.replicas]
    if job.kind == "MPIJob":
        suffixes = [suffix for suffix in suffixes if suffix != "-launcher-0"] + ["-launcher"]
    longest = max(suffixes, key=len, default="")
    why = f"its pods have names such as NAME{longest}, of at most 63 characters"
    # training-operator does not test the form of an MPIJob's name.
    yield from name_faults(
        job.manifest, 63 - len(longest), why, any_form=job.kind == "MPIJob" and not job.is_mpi_operator
    )
