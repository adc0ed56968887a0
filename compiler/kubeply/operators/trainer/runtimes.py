"""The runtime that a TrainJob names, and which of its jobs do the training."""

from __future__ import annotations

from collections.abc import Sequence

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, node_of
from kubeply.kube.objects import ObjectId

GROUP = "trainer.kubeflow.org"
NODE = "node"  # the training container, and the usual job round it
STEP_LABEL = f"{GROUP}/trainjob-ancestor-step"
RUNTIME_KINDS = ("ClusterTrainingRuntime", "TrainingRuntime")
POLICIES = ("torch", "mpi", "jax", "xgboost", "flux")
_STOCK_MPI = ("deepspeed-distributed", "mlx-distributed")
# Trainer ships these, each with one node unless a job asks for more.
STOCK = (*_STOCK_MPI, "torch-distributed", "jax-distributed", "xgboost-distributed")


def runtime_named_by(job: Node) -> ObjectId | None:
    reference = job["spec"]["runtimeRef"]
    kind, name = reference["kind"].text or RUNTIME_KINDS[0], reference["name"].text
    if not name or kind not in RUNTIME_KINDS or reference["apiGroup"].text not in ("", GROUP):
        return None
    return ObjectId(GROUP, kind, job["metadata"]["namespace"].text if kind == "TrainingRuntime" else "", name)


def runtime_among(objects: Sequence[Node], job: Node) -> Node:
    wanted = runtime_named_by(job)
    for each in objects if wanted else ():
        metadata = each["metadata"]
        namespace = metadata["namespace"].text if each["kind"].text == "TrainingRuntime" else ""
        if wanted == (GROUP, each["kind"].text, namespace, metadata["name"].text):
            return each
    return ABSENT


def assumed_runtime(job: Node) -> Node:
    """The outline of a runtime that is out of sight, by its name."""
    return _outline(job.at("spec", "runtimeRef", "name").text in _STOCK_MPI)


@memoize
def _outline(is_mpi: bool) -> Node:
    plain = {"spec": {"template": {"spec": {"containers": [{"name": NODE}]}}}}
    labelled = {"metadata": {"labels": {STEP_LABEL: "trainer"}}, **plain}
    jobs = [{"name": NODE, "template": plain if is_mpi else labelled}]
    jobs += [{"name": "launcher", "template": labelled}] * is_mpi
    policy = {"mpi": {"runLauncherAsNode": True}} if is_mpi else {}
    return node_of({"spec": {"mlPolicy": policy, "template": {"spec": {"replicatedJobs": jobs}}}})


def jobs_of(runtime: Node) -> Node:
    return runtime.at("spec", "template", "spec", "replicatedJobs")


def step_of(job: Node) -> Node:
    return job.at("template", "metadata", "labels", STEP_LABEL)


def pod_of(job: Node) -> Node:
    """The template in a replicated job, or in a patch of one."""
    return job.at("template", "spec", "template")


def training_jobs(runtime: Node) -> list[Node]:
    is_mpi = "mpi" in runtime["spec"]["mlPolicy"]
    return [job for job in jobs_of(runtime) if step_of(job).text == "trainer" or (is_mpi and job["name"].text == NODE)]
