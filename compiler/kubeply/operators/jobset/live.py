"""A JobSet's live pods."""

from kubeply.kube.live_pods import LivePods, by_label

LIVE_PODS = LivePods(
    by_label("jobset.sigs.k8s.io/replicatedjob-name"),
    makes=lambda job_set: ["batch/Job"] if job_set.kind.group == "jobset.x-k8s.io" else [],
    rewrites=lambda job_set, pod, path: path == ("spec", "subdomain"),
)
