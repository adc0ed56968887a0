"""How an MPIJob's launcher reaches its workers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import command_node, command_words, not_one_of
from kubeply.checks.requirements import NOT_NEGATIVE
from kubeply.core.diagnostics import Code, Finding
from kubeply.kube.resources import accelerators
from kubeply.operators.kubeflow.checks.model import Job, job_check

MPI_WORKER_COMMAND = Code(
    "mpi-worker-command",
    trigger="An MPI worker has a `command` or `args` that does not start `sshd` (`v2beta1`) or keep it alive (`v1`).",
    effect="The operator adds its own only to a worker with none, so the launcher cannot connect.",
    fix="Give the training command to the launcher alone, or end the worker's with `/usr/sbin/sshd -De`.",
    versions="mpi-operator and training-operator, all",
)
MPI_SSH = Code(
    "mpi-ssh",
    trigger="An MPI pod does not run as root, and `sshAuthMountPath` is left at `/root/.ssh`.",
    effect="The user cannot read the keys, and the launcher cannot log in to its workers.",
    fix="Set `sshAuthMountPath` to the `.ssh` folder in that user's home.",
    versions="mpi-operator, all",
)
MPI_SLOTS = Code(
    "mpi-slots",
    trigger="`mpirun` asks for more processes than the workers have slots, or a launcher that runs none has a GPU.",
    effect="Open MPI refuses to start, or the GPU idles for the whole run.",
    fix="Set `slotsPerWorker` to the processes of one worker, and give GPUs to the workers alone.",
    versions="mpi-operator and training-operator, all",
)
MPI_LAUNCHER_ACCOUNT = Code(
    "mpi-launcher-account",
    trigger="The launcher of a `v1` MPIJob mounts no token, or names an account that the operator overwrites.",
    effect="It cannot `kubectl exec` into its workers, or runs without the identity that it was given.",
    fix="Let the launcher mount its token. Its own `serviceAccountName` needs training-operator 1.8.",
    versions="training-operator, all",
)


@job_check(["MPIJob"])
def launcher_account(job: Job) -> Iterator[Finding]:
    """The account needs no rights of its own: the operator binds it to a Role that lets it reach the workers."""
    launcher = job.roles.get("Launcher")
    if job.is_mpi_operator or not launcher:
        return
    if "Worker" in job.roles and (token := launcher.pod["automountServiceAccountToken"]).value is False:
        message = "without `automountServiceAccountToken`, the launcher cannot `kubectl exec` into its workers"
        yield MPI_LAUNCHER_ACCOUNT.warning(token, message, help="set it to true for the launcher", role="launcher")
    if (account := launcher.pod["serviceAccountName"]) and job.version < (1, 8):
        message = "before 1.8 training-operator overwrites the launcher's `serviceAccountName`"
        yield MPI_LAUNCHER_ACCOUNT.warning(account, message, help="upgrade it, or remove this", role="launcher")


@job_check(["MPIJob"])
def worker_command(job: Job) -> Iterator[Finding]:
    worker = job.roles.get("Worker")
    if not worker or not (command := command_node(worker.main)):
        return
    text = " ".join(command_words(worker.main))
    # What a script does cannot be seen from here.
    report = MPI_WORKER_COMMAND.warning if re.search(r"\.sh\b|entrypoint", text) else MPI_WORKER_COMMAND.error
    key = "command" if worker.main["command"] else "args"
    if job.is_mpi_operator:
        if "ssh" not in text:
            message = f"with `{key}` on a worker the operator starts no `sshd`, so the launcher cannot connect"
            yield report(command, message, help="remove it, or end it with `/usr/sbin/sshd, -De`", role="worker")
    elif key == "args":
        message = "the operator overwrites the `args` of a worker that has no `command`"
        yield MPI_WORKER_COMMAND.warning(command, message, help="give them to the launcher alone", role="worker")
    elif not re.search(r"\b(?:sleep|sshd?|tail|wait|while)\b", text):
        message = "this `command` replaces the one that keeps the worker waiting for the launcher"
        yield report(command, message, help="remove it, or end it with `sleep, infinity`", role="worker")


@job_check(["MPIJob"])
def ssh_keys(job: Job) -> Iterator[Finding]:
    if not job.is_mpi_operator:
        return
    if job.version >= (0, 5):
        yield from not_one_of(job.spec, "launcherCreationPolicy", ("AtStartup", "WaitForWorkersReady"))
    if "Worker" in job.roles and job.spec["sshAuthMountPath"].text in ("", "/root/.ssh"):
        for replica in job.replicas:
            own, of_pod = replica.main["securityContext"], replica.pod["securityContext"]
            if user := own["runAsUser"] if "runAsUser" in own else of_pod["runAsUser"]:
                message = "this user cannot read the SSH keys while `sshAuthMountPath` is `/root/.ssh`"
                yield MPI_SSH.warning(
                    user, message, help="set `spec.sshAuthMountPath` to `/home/USER/.ssh`", role=replica.name
                )


@job_check(["MPIJob"])
def slots(job: Job) -> Iterator[Finding]:
    yield from NOT_NEGATIVE(job.spec["slotsPerWorker"], "slotsPerWorker") if job.is_mpi_operator else ()
    launcher, worker = job.roles.get("Launcher"), job.roles.get("Worker")
    if not launcher or not worker or worker.size < 1:
        return
    launcher_works = bool(job.spec["runLauncherAsWorker"])
    if job.is_mpi_operator and not launcher_works:
        for name, amount in accelerators(launcher.main["resources"]).items():
            message = f"the launcher would hold `{name}` idle for the whole run"
            yield MPI_SLOTS.warning(
                amount, message, help="remove it, or set `runLauncherAsWorker: true`", role="launcher"
            )
    text = " ".join(command_words(launcher.main))
    wanted = re.search(r"\bmpi(?:run|exec) (?:\S+ ){0,40}?--?np? ([0-9]{1,9})\b", text)
    is_open_mpi = job.spec["mpiImplementation"].text in ("", "OpenMPI")
    if wanted and is_open_mpi and not re.search(r"(?i:oversubscribe)| -H | --?host", text):
        per_worker = job.spec["slotsPerWorker"]
        available = (per_worker.integer or 1) * (worker.size + launcher_works)
        if int(wanted[1]) > available:
            yield MPI_SLOTS.warning(
                command_node(launcher.main),
                f"`mpirun` asks for {wanted[1]} processes, but `slotsPerWorker` times the workers is {available}",
                help="raise `spec.slotsPerWorker` or the workers' `replicas`",
                also=[("`slotsPerWorker` is", per_worker)] if per_worker else [],
                role="launcher",
            )
