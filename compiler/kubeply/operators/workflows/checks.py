"""The account that a workflow's pods run as."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import World, cluster_check
from kubeply.checks.cluster.rights import Right, rights_faults
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest

# The container that Argo adds to each pod reports the step's result with these, from 3.4.
_NEEDS = [Right("argoproj.io", "workflowtaskresults", ("create", "patch"))]


@cluster_check([f"argoproj.io/{kind}" for kind in ("Workflow", "WorkflowTemplate", "CronWorkflow")])
def steps_may_report(manifest: Manifest, world: World) -> Iterator[Finding]:
    spec = manifest.spec["workflowSpec"] or manifest.spec
    account = spec["serviceAccountName"]  # with none, the controller's defaults may give one
    holders = (spec, spec["templateDefaults"], *spec["templates"])
    if account.text and not any(holder["executor"] for holder in holders):
        yield from rights_faults(world, account, account.text, manifest.namespace, _NEEDS, "each step")
