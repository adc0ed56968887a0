"""How a job's pods are scheduled, restarted and cleaned up."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.common import not_one_of, of_role
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.resources import accelerators
from kubeply.operators.kubeflow.checks.model import Job, Replica, job_check
from kubeply.operators.kubeflow.checks.roles import KUBEFLOW_ROLE

KUBEFLOW_RESTART = Code(
    "kubeflow-restart",
    trigger="A pod's `restartPolicy` differs from its role's, the role that ends the job restarts `Always`, or an MPI "
    "launcher restarts on `ExitCode`.",
    effect="The operator overwrites the pod's policy with the role's, or the job never finishes.",
    fix="Set `restartPolicy` on the role, beside `replicas`, to `Never` or `OnFailure`.",
    versions="training-operator and mpi-operator, all",
)
KUBEFLOW_RETRIES = Code(
    "kubeflow-retries",
    trigger="A role with GPUs restarts with no `backoffLimit` or deadline; or there is a limit, and no role restarts.",
    effect="A broken job crash-loops on its GPUs for ever, or the retries that were asked for never happen.",
    fix="Use `restartPolicy: OnFailure` together with `runPolicy.backoffLimit`.",
    versions="training-operator, all",
)
KUBEFLOW_CLEANUP = Code(
    "kubeflow-cleanup",
    trigger="A job has parameter servers or MPI workers, and a `cleanPodPolicy` of `None`, which is the default.",
    effect="Those pods never exit, so they keep their nodes after the job has ended.",
    fix="Set `runPolicy.cleanPodPolicy: Running`.",
    versions="training-operator (TFJob's default changed in 1.6) and mpi-operator",
)
KUBEFLOW_ENV = Code(
    "kubeflow-env",
    trigger="A container sets a variable that the operator sets too, such as `TF_CONFIG`, `RANK` or `MASTER_ADDR`.",
    effect="The operator's value comes later in the list, and wins.",
    fix="Remove the variable.",
    versions="training-operator, all",
)
KUBEFLOW_GANG_SCHEDULING = Code(
    "kubeflow-gang-scheduling",
    trigger="`minAvailable` exceeds the job's pods, or a pod under a `schedulingPolicy` names another scheduler.",
    effect="The job waits for ever, or its pods start one by one outside the gang.",
    fix="Lower `minAvailable`, or remove `schedulerName`.",
    versions="training-operator and mpi-operator, all",
)

_POLICIES = ("Never", "OnFailure", "ExitCode", "Always")
_TORCH_VARIABLES = frozenset(["MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE", "PET_NODE_RANK"])
_TF_VARIABLES = frozenset(["TF_CONFIG"])


def _policy(job: Job, replica: Replica) -> str:
    retries = job.kind in ("PyTorchJob", "PaddleJob") or (job.is_mpi_operator and replica.role == "Launcher")
    return replica.node["restartPolicy"].text or ("OnFailure" if retries else "Never")


def _decides_the_end(job: Job, replica: Replica) -> bool:
    leaders = ("Master", "Chief", "Launcher")
    return replica.role in leaders or (replica.role == "Worker" and job.roles.keys().isdisjoint(leaders))


@job_check()
def restart_policies(job: Job) -> Iterator[Finding]:
    choices = _POLICIES[:2] if job.is_mpi_operator else _POLICIES
    for replica in job.replicas:
        policy, stated = _policy(job, replica), replica.node["restartPolicy"]
        if policy not in choices:
            yield from not_one_of(replica.node, "restartPolicy", choices)
            continue
        if policy == "Always" and _decides_the_end(job, replica):
            message = f"with `restartPolicy: Always` on `{replica.key}`, the job never finishes"
            yield KUBEFLOW_RESTART.error(stated, message, help="write `OnFailure` or `Never`")
        elif policy == "ExitCode" and replica.role == "Launcher":
            message = "training-operator never makes an MPI launcher again, so with `ExitCode` a failed job just hangs"
            yield KUBEFLOW_RESTART.warning(stated, message, help="write `OnFailure`, or `Never`")
        of_pod = replica.pod["restartPolicy"]
        if of_pod.text and of_pod.text != (policy if policy != "ExitCode" else "Never"):
            yield KUBEFLOW_RESTART.error(
                of_pod,
                f"the operator overwrites this `restartPolicy` with its role's, which is `{policy}`",
                help="set it on the role instead, beside `replicas`",
                also=[("the role's is", stated)] if stated else [],
                role=replica.name,
            )


@job_check()
def retries(job: Job) -> Iterator[Finding]:
    limit = job.run_policy["backoffLimit"]
    if job.is_mpi_operator:
        return
    if limit.is_set:
        if limit and job.replicas and all(_policy(job, replica) == "Never" for replica in job.replicas):
            message = "`backoffLimit` counts restarts, and every role's `restartPolicy` is `Never`"
            yield KUBEFLOW_RETRIES.warning(limit, message, help="use `OnFailure`, or remove the limit")
    elif not job.run_policy["activeDeadlineSeconds"]:
        for replica in job.replicas:
            if _policy(job, replica) == "OnFailure" and accelerators(replica.main["resources"]):
                yield KUBEFLOW_RETRIES.warning(
                    replica.node["restartPolicy"] or job.run_policy or job.spec,
                    "its pods restart on failure with no `backoffLimit`, so a broken job keeps its GPUs for ever",
                    help="set `spec.runPolicy.backoffLimit`",
                    lacks=["backoffLimit", "runPolicy"],
                )
                return


@job_check()
def policy_values(job: Job) -> Iterator[Finding]:
    policy = job.run_policy
    if "cleanPodPolicy" in policy:
        yield from not_one_of(policy, "cleanPodPolicy", ("All", "Running", "None"))
    if "managedBy" in policy:
        own = "kubeflow.org/mpi-operator" if job.is_mpi_operator else "kubeflow.org/training-operator"
        yield from not_one_of(policy, "managedBy", (own, "kueue.x-k8s.io/multikueue"))
    if job.kind == "TFJob":
        yield from not_one_of(job.spec, "successPolicy", ("AllWorkers",))
    for key, value in policy.fields.items():
        if (value.integer or 0) < 0:
            yield codes.INVALID_VALUE.error(value, f"`{key}` is negative", help="write 0 or more")


@job_check(["TFJob", "MPIJob"])
def cleanup(job: Job) -> Iterator[Finding]:
    lingering = job.roles.get("PS" if job.kind == "TFJob" else "Worker")
    policy = job.run_policy["cleanPodPolicy"] or job.spec["cleanPodPolicy"]
    default = "Running" if job.kind == "TFJob" and job.version < (1, 6) else "None"
    is_deleted = "ttlSecondsAfterFinished" in job.run_policy
    if lingering and lingering.size and (policy.text or default) == "None" and not is_deleted:
        yield KUBEFLOW_CLEANUP.warning(
            policy or lingering.node["replicas"] or lingering.node,
            f"`{lingering.key}` pods never exit, and a `cleanPodPolicy` of `None` leaves them running after the job",
            help="set `spec.runPolicy.cleanPodPolicy: Running`",
        )


@job_check(["TFJob"])
def success_policy(job: Job) -> Iterator[Finding]:
    policy = job.spec["successPolicy"]
    if policy.text == "AllWorkers" and (chief := job.roles.get("Chief") or job.roles.get("Master")):
        message = f"`successPolicy` has no effect, since the job ends with its `{chief.key}`"
        yield KUBEFLOW_ROLE.warning(policy, message, help="remove one of them", also=[("that is", chief.node)])


@job_check(["PyTorchJob", "TFJob"])
def operator_variables(job: Job) -> Iterator[Finding]:
    if job.total == 1 if job.kind == "TFJob" else "Master" not in job.roles:
        return
    names = _TF_VARIABLES if job.kind == "TFJob" else _TORCH_VARIABLES
    for replica in job.replicas:
        yield from of_role(replica.name, _overwritten(replica.main["env"], names))


@memoize
def _overwritten(env: Node, names: frozenset[str]) -> tuple[Finding, ...]:
    return tuple(
        KUBEFLOW_ENV.warning(item, f"the operator sets `{name}` too, later in `env`, and wins", help="remove it")
        for item in env.items
        if (name := item["name"].text) in names
    )


@job_check()
def gang_scheduling(job: Job) -> Iterator[Finding]:
    policy = job.run_policy["schedulingPolicy"]
    if not policy:
        return
    least = policy["minAvailable"]
    if job.replicas and (least.integer or 0) > job.total:
        message = f"`minAvailable` is {least.integer}, but the job has only {job.total} pods, so none is ever scheduled"
        yield KUBEFLOW_GANG_SCHEDULING.error(least, message, help="lower it, or remove it to wait for all")
    schedulers = [name for replica in job.replicas if (name := replica.pod["schedulerName"]).text]
    for scheduler in schedulers:
        # Only Volcano has queues. Otherwise the gang's scheduler is not in the manifest.
        is_foreign = scheduler.text != "volcano" if policy["queue"] else scheduler.text != schedulers[0].text
        if is_foreign:
            message = (
                f"the operator keeps the `schedulerName` {describe(scheduler)}, "
                "so this pod is scheduled outside the gang"
            )
            yield KUBEFLOW_GANG_SCHEDULING.warning(scheduler, message, help="remove it", also=[("the gang is", policy)])
