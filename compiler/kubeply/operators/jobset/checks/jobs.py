"""Each replicated job: its Job, which the webhook does not look at, and the names that it is given."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import World, cluster_check
from kubeply.checks.cluster.webhooks import skipped_namespace
from kubeply.checks.common import name_faults
from kubeply.checks.registry import check
from kubeply.checks.requirements import DNS_LABEL, NOT_NEGATIVE, Form, unique
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.core.nodes import Map, Node
from kubeply.kube.counting import LARGEST_COUNT, count_of
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.operators.jobset.pods import has_host_names, is_indexed, job_spec

JOBSET_COMPLETIONS = Code(
    "jobset-completions",
    trigger="A JobSet's indexed Job has `parallelism` without `completions`, or (a warning) above it.",
    effect="The JobSet is accepted. Without `completions` no Job appears; with too few, fewer pods run.",
    fix="Set `completions` to the same number. A Task with a `type` does so automatically.",
    versions="JobSet, all",
)
JOBSET_IGNORED = Code(
    "jobset-ignored",
    trigger="A replicated job sets its Job's name or `suspend`, or its pods' `subdomain`.",
    effect="The controller overwrites the value.",
    fix="Remove it, and set the JobSet's own `suspend` or `network.subdomain`.",
    versions="JobSet, all",
)
JOBSET_NAME = Code(
    "jobset-name",
    trigger="The name of a replicated job, of its group or of the subdomain has the wrong characters, or is too long.",
    effect="The CRD takes any text, but the webhook would refuse the JobSet, or no Job could be made.",
    fix="Rename it in the form that the message gives.",
    versions="JobSet, all",
)

_ROLE_NAME = Form(JOBSET_NAME, DNS_LABEL.pattern, DNS_LABEL.most, DNS_LABEL.help)
_SERVICE_NAME = Form(
    JOBSET_NAME, "[a-z]([-a-z0-9]*[a-z0-9])?", 63, "use lower-case letters, digits and `-`, and start with a letter"
)


def subdomain_of(job_set: Manifest) -> str:
    return job_set.spec["network"]["subdomain"].text or job_set.name.text


@check(kinds=["JobSet"])
def jobs_can_run(job_set: Manifest) -> Iterator[Finding]:
    yield from unique(job_set.spec["replicatedJobs"], "name", "replicated jobs")
    for pod in job_set.pods:
        spec = job_spec(pod)
        yield from NOT_NEGATIVE(pod.holder["replicas"], "replicas")
        if count_of(pod.holder["replicas"], 1) * count_of(spec["parallelism"], 1) > LARGEST_COUNT:
            message = f"`replicas` times `parallelism` may be at most {LARGEST_COUNT:,}"
            yield codes.INVALID_VALUE.error(pod.holder["replicas"], message, help="lower one")
        if type(spec) is Map:
            yield from _completions(pod, spec)
            yield from _overwritten(job_set, pod)


def _completions(pod: Pod, spec: Node) -> Iterator[Finding]:
    parallelism, completions = spec["parallelism"], spec["completions"]
    if parallelism.integer is None:
        return
    help = f"set `completions: {parallelism.integer}` beside it"
    if not completions.is_set and is_indexed(spec):
        message = f"`{pod.role}` has `parallelism` but no `completions`, so its Jobs will be refused"
        note = "a JobSet's Jobs are indexed unless they say otherwise, and an indexed Job needs `completions`"
        yield JOBSET_COMPLETIONS.error(parallelism, message, note=note, help=help, role=pod.role)
    elif completions.integer is not None and 0 <= completions.integer < parallelism.integer:
        message = f"`completions` limits each Job of `{pod.role}` to {completions.integer} of these pods"
        also = [("`completions` is", completions)]
        yield JOBSET_COMPLETIONS.warning(parallelism, message, help=help, also=also, role=pod.role)


def _overwritten(job_set: Manifest, pod: Pod) -> Iterator[Finding]:
    if name := pod.holder.at("template", "metadata", "name"):
        yield JOBSET_IGNORED.warning(name, "the controller names each Job itself", help="remove it")
    if (suspend := job_spec(pod)["suspend"]) and not job_set.spec["suspend"]:
        message = "the controller gives each Job the JobSet's own `suspend`, so this one starts at once"
        yield JOBSET_IGNORED.warning(suspend, message, help="set `spec.suspend` instead")
    if (own := pod.spec["subdomain"]) and has_host_names(job_set) and own.text != subdomain_of(job_set):
        message = f"the controller overwrites the subdomain {describe(own)} with the JobSet's"
        yield JOBSET_IGNORED.warning(own, message, help="set `spec.network.subdomain` instead", role=pod.role)


@check(kinds=["JobSet"])
def names_fit(job_set: Manifest) -> Iterator[Finding]:
    suffixes = []
    for pod in job_set.pods:
        yield from _ROLE_NAME(pod.holder["name"], "name")
        if "groupName" in pod.holder:
            yield from _SERVICE_NAME(pod.holder["groupName"], "groupName")
        suffix, spec = f"-{pod.role}-{max(count_of(pod.holder['replicas'], 1) - 1, 0)}", job_spec(pod)
        if is_indexed(spec) and spec["completions"].integer is not None:
            suffix += f"-{max(count_of(spec['completions'], 1) - 1, 0)}-xxxxx"
        suffixes.append(suffix)
    longest = max(suffixes, key=len, default="")
    what = "pods" if longest.endswith("-xxxxx") else "Jobs"
    yield from name_faults(
        job_set, 63 - len(longest), f"the longest name of its {what} is `NAME{longest}`, and the limit is 63"
    )
    if subdomain := job_set.spec["network"]["subdomain"]:
        yield from _SERVICE_NAME(subdomain, "subdomain")


@cluster_check(["JobSet"])
def webhook_sees_it(job_set: Manifest, world: World) -> Iterator[Finding]:
    effect = "its Jobs are not indexed, and get no host names or `restartPolicy`, unless they say so"
    return skipped_namespace(job_set, world, ("jobset",), "jobsets", effect)
