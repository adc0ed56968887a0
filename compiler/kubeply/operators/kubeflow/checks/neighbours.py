"""The other objects that a job's own fields name."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import Reference, references
from kubeply.checks.cluster.names import made
from kubeply.kube.manifest import Manifest
from kubeply.operators.kubeflow import OPERATOR


@references([kind.name for kind in OPERATOR.kinds])
def named_by_gang(job: Manifest) -> Iterator[Reference]:
    """The operator reads them only where it was started with a gang scheduler."""
    if policy := job.spec["runPolicy"]["schedulingPolicy"]:
        unranked, waits = "the job gets the default priority", "the job's pods are never scheduled"
        yield Reference("scheduling.k8s.io/PriorityClass", policy["priorityClass"], None, unranked, is_fatal=False)
        if policy["queue"].text != "default":
            yield Reference("scheduling.volcano.sh/Queue", policy["queue"], None, waits, is_fatal=False)


@references(["MPIJob"])
def launcher_account(job: Manifest) -> Iterator[Reference]:
    """training-operator makes the account that a launcher names, where there is none."""
    for pod in job.pods if job.api_version == "kubeflow.org/v1" else ():
        if pod.role == "launcher":
            yield made("ServiceAccount", pod.spec["serviceAccountName"], job.namespace)
