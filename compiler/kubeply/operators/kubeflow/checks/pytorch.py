"""How the processes of a PyTorchJob find each other."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import command_words, not_one_of, whole_number
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.resources import gpu_count
from kubeply.operators.kubeflow.checks.model import Job, job_check

PYTORCH_RENDEZVOUS = Code(
    "pytorch-rendezvous",
    trigger="A PyTorchJob has several workers, and neither a master nor an `elasticPolicy`.",
    effect="The workers get no rendezvous address and no ranks, so they hang, crash or each train alone.",
    fix="Add a master, or an `elasticPolicy`.",
    versions="training-operator, all",
)
PYTORCH_ELASTIC = Code(
    "pytorch-elastic",
    trigger="An `elasticPolicy` has no workers, has bounds that their count lies outside, or is used with a master.",
    effect="The rendezvous waits for nodes that never come, or shuts some out.",
    fix="Use workers alone, and keep `minReplicas` <= `replicas` <= `maxReplicas`.",
    versions="training-operator, all",
)
PYTORCH_PROCESSES = Code(
    "pytorch-processes",
    trigger="`nprocPerNode` is set twice, exceeds a pod's GPUs, or is above 1 with no `torchrun` to start that many.",
    effect="The job is refused, or processes share a GPU, or all wait for ranks that never start.",
    fix="Set `spec.nprocPerNode` alone, to the GPUs of one pod, and start the script with `torchrun`.",
    versions="training-operator 1.7 and later",
)

_LAUNCHER = r"torchrun|torch\.distributed|accelerate|deepspeed|launch|\.sh\b"


@job_check(["PyTorchJob"])
def rendezvous(job: Job) -> Iterator[Finding]:
    policy, workers = job.spec["elasticPolicy"], job.roles.get("Worker")
    if policy.is_set:
        yield from _elastic(job, policy)
    elif workers and workers.size > 1 and len(job.roles) == 1:
        env = workers.main["env"]
        has_own = re.search("rdzv|master.addr", " ".join(command_words(workers.main)), re.IGNORECASE)
        if not (has_own or env.named("MASTER_ADDR") or env.named("PET_RDZV_ENDPOINT")):
            yield PYTORCH_RENDEZVOUS.warning(
                workers.node["replicas"],
                "with no `Master` and no `elasticPolicy`, these `replicas` get no `MASTER_ADDR` and no ranks",
                help="add a master with `replicas: 1`, or `spec.elasticPolicy`",
            )


def _elastic(job: Job, policy: Node) -> Iterator[Finding]:
    workers, master = job.roles.get("Worker"), job.roles.get("Master")
    if not workers:
        if master:
            yield PYTORCH_ELASTIC.error(
                policy, "`elasticPolicy` needs a `Worker` role", help="make the master a worker"
            )
        return
    # The operator copies a lone bound to the other.
    bounds = [policy[key] for key in ("minReplicas", "maxReplicas") if key in policy] or [ABSENT]
    least, most = bounds[0], bounds[-1]
    low, high = least.integer, most.integer
    count = workers.node["replicas"] or workers.node
    if low is not None and high is not None:
        if low > high:
            message = "`minReplicas` is above `maxReplicas` in `elasticPolicy`"
            yield PYTORCH_ELASTIC.error(least, message, help="lower it", also=[("`maxReplicas` is", most)])
        elif job.total < low or workers.size > high:
            yield PYTORCH_ELASTIC.error(
                least if job.total < low else most,
                f"`elasticPolicy` takes {low} to {high} nodes, but the workers' `replicas` is {workers.size}",
                note="if only one of `minReplicas` and `maxReplicas` is set, it is used for both"
                if least is most
                else "",
                help="keep `minReplicas` <= `replicas` <= `maxReplicas`",
                also=[("the count is", count)],
            )
    if master and (high is None or workers.size == high):
        yield PYTORCH_ELASTIC.warning(
            policy,
            f"`elasticPolicy` leaves room for the {workers.size} workers alone, so with a `Master` one pod is shut out",
            help="remove the master, and add one worker",
            also=[("the master is", master.node)],
        )


@job_check(["PyTorchJob"])
def processes(job: Job) -> Iterator[Finding]:
    stated = job.spec["nprocPerNode"]
    if not stated.text or job.version < (1, 7):
        return
    if (older := job.spec["elasticPolicy"]["nProcPerNode"]).is_set:
        report = PYTORCH_PROCESSES.error if job.version >= (1, 9) else PYTORCH_PROCESSES.warning
        message = "`elasticPolicy.nProcPerNode` and `spec.nprocPerNode` say the same thing twice"
        yield report(older, message, help="remove this one", also=[("the other is", stated)])
    count = whole_number(stated.text)
    if count is None:
        yield from not_one_of(job.spec, "nprocPerNode", ("auto", "cpu", "gpu", "xpu"))
        return
    for replica in job.replicas if count > 1 else ():
        command = " ".join(command_words(replica.main)) if replica.main["command"] else ""
        if "Master" in job.roles and "python" in command and not re.search(_LAUNCHER, command):
            yield PYTORCH_PROCESSES.warning(
                stated,
                f"`nprocPerNode` makes `WORLD_SIZE` count {count} processes a pod, but the command starts one",
                help="start the script with `torchrun`",
                also=[("the command is", replica.main["command"])],
            )
        elif 0 < (gpus := gpu_count(replica.main["resources"])) < count:
            message = f"`nprocPerNode` starts {count} processes in a pod whose GPU count is {gpus}"
            yield PYTORCH_PROCESSES.warning(stated, message, help="write `gpu`, for one process on each")
