"""The ports that training-operator copies to each pod's Service."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.registry import check
from kubeply.checks.requirements import DUPLICATE_ITEM
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest
from kubeply.operators.kubeflow.pods import twin_ports


@check(lambda kind: kind.group == "kubeflow.org" and kind.is_described and kind.name != "MPIJob")
def ports_differ_by_more_than_protocol(job: Manifest) -> Iterator[Finding]:
    """The pod itself is valid, and is made before its Service."""
    for pod in job.pods:
        for port in twin_ports(pod.main["ports"]):
            yield DUPLICATE_ITEM.warning(
                port["containerPort"],
                "the operator leaves each port's protocol out of the pod's Service, which then has this number twice",
                note="the API server refuses that Service, so other pods cannot find this one",
                help="remove this entry; a container need not declare a port to use it",
                role=pod.role,
            )
