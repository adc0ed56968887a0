"""JobSet: a group of Jobs that start, fail and finish together."""

from __future__ import annotations

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.registry import Checks
from kubeply.kube.catalogue import Operator
from kubeply.kube.counting import Counting
from kubeply.kube.kinds import ANY_NAME, PodLayout, Presence, Role
from kubeply.kube.live_pods import Observed
from kubeply.kube.syncing import job_health
from kubeply.language.finish.conveniences import Conveniences
from kubeply.language.importing import Importing
from kubeply.language.workloads import Workload
from kubeply.operators.jobset.conveniences import add_conveniences
from kubeply.operators.jobset.pods import HABITS, pod_sets
from kubeply.operators.jobset.updates import IMMUTABLE

_REPLICATED_JOB = Role(
    ANY_NAME,
    ("spec", "replicatedJobs"),
    ("template", "spec", "template"),
    "main",
    ("replicas", "job.parallelism"),
    presence=Presence.HELD,
    name_key="name",
    waits_for=lambda job: [other["name"].text for other in job["dependsOn"]],
    shorthand=("job", ("template", "spec")),
)
_LABELS = NameLabels(("jobset.sigs.k8s.io/jobset-name",))
_JOB_SET = Workload(
    "jobset.x-k8s.io",
    "JobSet",
    PodLayout(_REPLICATED_JOB),
    ("jobset",),
    is_batch=True,
    counting=Counting(pod_sets),
    health=job_health("Completed"),
    immutable=IMMUTABLE,
    rollout=None,
    traits=[_LABELS, HABITS, Conveniences(add_conveniences)],
)

OPERATOR = Operator(
    [_JOB_SET],
    traits=[Checks(f"{__name__}.checks"), Observed(f"{__name__}.live"), Importing(f"{__name__}.importing")],
)
