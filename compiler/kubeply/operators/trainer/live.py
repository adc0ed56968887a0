"""A TrainJob's live pods, which are those of the JobSet that Trainer makes."""

from __future__ import annotations

from kubeply.core.fields import Match, Path
from kubeply.kube.kinds import Pod
from kubeply.kube.live_pods import LivePods, by_label
from kubeply.kube.manifest import Manifest


def _rewrites(job: Manifest, pod: Pod, path: Path) -> bool:
    """Trainer sets torchrun's variables, and turns torchtune's command into a recipe."""
    if any(isinstance(step, Match) and step.text.startswith("PET_") for step in path):
        return True
    return path[3:] in (("command",), ("args",)) and pod.main["command"].first.text == "tune"


LIVE_PODS = LivePods(
    by_label("jobset.sigs.k8s.io/replicatedjob-name"),
    makes=lambda job: ["jobset.x-k8s.io/JobSet", "batch/Job"] if job.kind.group == "trainer.kubeflow.org" else [],
    rewrites=_rewrites,
)
