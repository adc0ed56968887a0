"""The pods of a JobSet: how many, and what its controller adds to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.injection import PodInjection
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field
from kubeply.kube.counting import Exclusive, PodSet, count_of, job_size
from kubeply.kube.dependents import HEADLESS_SERVICE, Dependent, appended, in_one_domain, with_claims, with_spec
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators

_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_INDEXED, _ON_FAILURE = node_of("Indexed"), node_of("OnFailure")
_STRATEGY = "alpha.jobset.sigs.k8s.io/node-selector"
_TOLERATION = {"key": "alpha.jobset.sigs.k8s.io/no-schedule", "operator": "Exists", "effect": "NoSchedule"}


def job_spec(pod: Pod) -> Node:
    return pod.holder["template"]["spec"]


def is_indexed(spec: Node) -> bool:
    return spec["completionMode"].text in ("", "Indexed")


def has_host_names(job_set: Manifest) -> bool:
    return job_set.spec["network"]["enableDNSHostnames"].value is not False


def size_of(pod: Pod) -> int:
    return count_of(pod.holder["replicas"], 1) * job_size(job_spec(pod))


def pod_sets(job_set: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    late: set[str] = set()  # those that start only once another has finished
    for pod in job_set.pods:
        if any(other["status"].text == "Complete" or other["name"].text in late for other in pod.holder["dependsOn"]):
            late.add(pod.role)
        size, parallelism = size_of(pod), job_spec(pod)["parallelism"]
        key, has_own_nodes = _annotation(job_set, pod, _EXCLUSIVE), _annotation(job_set, pod, _STRATEGY).is_set
        yield PodSet(
            _as_made(job_set, pod),
            size,
            size,
            bool(job_set.spec["suspend"]),
            gang=0 if pod.role in late else size,
            counted_at=parallelism if count_of(parallelism, 1) > 1 else pod.holder["replicas"],
            exclusive=Exclusive(key, job_size(job_spec(pod))) if key.text and not has_own_nodes else None,
        )


def _annotation(job_set: Manifest, pod: Pod, key: str) -> Node:
    return pod.holder.at("template", "metadata", "annotations", key) or job_set.metadata["annotations"][key]


def _as_made(job_set: Manifest, pod: Pod) -> Pod:
    strategy = _annotation(job_set, pod, _STRATEGY)
    if not (strategy.is_set and _annotation(job_set, pod, _EXCLUSIVE).is_set):
        return pod
    return with_spec(pod, appended(pod.spec, tolerations=[node_of(_TOLERATION, strategy.origin)]))


def _made_pods(job_set: Manifest) -> Iterator[Pod]:
    for pod in job_set.pods:
        made = with_claims(pod, claim_templates(job_set))
        if not _annotation(job_set, pod, _STRATEGY).is_set:
            made = in_one_domain(made, _annotation(job_set, pod, _EXCLUSIVE))
        if made is not pod:
            yield made


def _dependents(job_set: Manifest) -> Iterator[Dependent]:
    for pod in job_set.pods:
        count, template = pod.holder["replicas"], pod.holder["template"]
        if type(written := job_spec(pod)) is Map:
            spec = written = _with_defaults(written)
        else:
            spec = Map({}, template.origin) if type(template) is Map else ABSENT
        yield Dependent("Job", ABSENT, spec, written, count=count_of(count, 1), counted_at=count, role=pod.role)
    if has_host_names(job_set):
        yield HEADLESS_SERVICE
    for claim in claim_templates(job_set):
        yield Dependent("PersistentVolumeClaim", ABSENT, claim["spec"] or Map({}, claim.origin))


def _with_defaults(spec: Node) -> Node:
    """The webhook's, and the `completions` whose lack has a check of its own."""
    if "completionMode" not in spec:
        spec = with_field(spec, ["completionMode"], _INDEXED)
    if "completions" not in spec and is_indexed(spec):
        spec = with_field(spec, ["completions"], spec["parallelism"])
    if type(pod := spec["template"]["spec"]) is Map and not pod["restartPolicy"]:
        spec = with_field(spec, ("template", "spec", "restartPolicy"), _ON_FAILURE)
    return spec


def claim_templates(job_set: Manifest) -> Node:
    policies = job_set.spec["volumeClaimPolicies"]
    return policies and Seq([claim for policy in policies for claim in policy["templates"]], policies.origin)


def _is_distributed(job_set: Manifest) -> bool:
    return sum(size_of(pod) for pod in job_set.pods if accelerators(pod.main["resources"])) > 1


def _decides_success(job_set: Manifest, pod: Pod) -> bool:
    policy = job_set.spec["successPolicy"]
    targets = [name.text for name in policy["targetReplicatedJobs"]] or [other.role for other in job_set.pods]
    return pod.role in targets and (policy["operator"].text != "Any" or len(targets) == 1)


HABITS = PodInjection(
    claim_templates=claim_templates,
    is_distributed=_is_distributed,
    decides_success=_decides_success,
    resolves_peers=lambda job_set, pod: has_host_names(job_set),
    made_pods=_made_pods,
    dependents=_dependents,
)
