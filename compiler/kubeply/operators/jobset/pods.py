"""The pods of a JobSet: how many, and what its controller adds to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.injection import PodInjection
from kubeply.core.nodes import Node, Seq, node_of, with_field
from kubeply.kube.counting import PodSet, count_of, job_size
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators

_STRATEGY = "alpha.jobset.sigs.k8s.io/node-selector"
_TOLERATION = {"key": "alpha.jobset.sigs.k8s.io/no-schedule", "operator": "Exists", "effect": "NoSchedule"}


def job_spec(pod: Pod) -> Node:
    return pod.holder["template"]["spec"]


def size_of(pod: Pod) -> int:
    return count_of(pod.holder["replicas"], 1) * job_size(job_spec(pod))


def pod_sets(job_set: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    late: set[str] = set()  # those that start only once another has finished
    for pod in job_set.pods:
        if any(other["status"].text == "Complete" or other["name"].text in late for other in pod.holder["dependsOn"]):
            late.add(pod.role)
        size, parallelism = size_of(pod), job_spec(pod)["parallelism"]
        yield PodSet(
            _as_made(job_set, pod),
            size,
            size,
            bool(job_set.spec["suspend"]),
            gang=0 if pod.role in late else size,
            counted_at=parallelism if count_of(parallelism, 1) > 1 else pod.holder["replicas"],
        )


def _as_made(job_set: Manifest, pod: Pod) -> Pod:
    strategy = job_set.metadata["annotations"][_STRATEGY] or pod.holder.at(
        "template", "metadata", "annotations", _STRATEGY
    )
    if not strategy.is_set:
        return pod
    tolerations = Seq([*pod.spec["tolerations"], node_of(_TOLERATION, strategy.origin)], strategy.origin)
    spec = with_field(pod.spec, ["tolerations"], tolerations)
    return pod._replace(spec=spec, template=with_field(pod.template, ["spec"], spec))


def claim_templates(job_set: Manifest) -> Node:
    policies = job_set.spec["volumeClaimPolicies"]
    return policies and Seq([claim for policy in policies for claim in policy["templates"]], policies.origin)


def _is_distributed(job_set: Manifest) -> bool:
    return sum(size_of(pod) for pod in job_set.pods if accelerators(pod.main["resources"])) > 1


def _decides_success(job_set: Manifest, pod: Pod) -> bool:
    policy = job_set.spec["successPolicy"]
    targets = [name.text for name in policy["targetReplicatedJobs"]] or [other.role for other in job_set.pods]
    return pod.role in targets and (policy["operator"].text != "Any" or len(targets) == 1)


HABITS = PodInjection(claim_templates=claim_templates, is_distributed=_is_distributed, decides_success=_decides_success)
