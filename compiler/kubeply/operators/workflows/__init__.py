"""Argo Workflows."""

from __future__ import annotations

from kubeply.checks.cluster.index import NameLabels
from kubeply.checks.injection import PodInjection
from kubeply.checks.registry import Checks
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.catalogue import Operator
from kubeply.kube.counting import Counting
from kubeply.kube.kinds import Pod
from kubeply.kube.live_pods import Observed
from kubeply.kube.manifest import Manifest
from kubeply.kube.rollouts import NEXT_RUN
from kubeply.language.importing import Importing
from kubeply.language.merge.differences import Comparing
from kubeply.language.workloads import Workload
from kubeply.operators.workflows.counting import peak, pod_sets
from kubeply.operators.workflows.created import NESTING
from kubeply.operators.workflows.layout import WorkflowLayout
from kubeply.operators.workflows.pods import ARGOS_CONTAINERS, MAIN, document_in, own_patch
from kubeply.operators.workflows.templates import GROUP, KINDS, spec_of, type_of

_ARGOS_VOLUMES = ("var-run-argo", "tmp-dir-argo", "input-artifacts", "argo-staging")


def _amended(workflow: Manifest, pod: Pod, finding: Finding) -> Finding | None:
    spec, at = spec_of(workflow.node), finding.at
    if finding.code == "missing-volume" and workflow.kind.name.endswith("Template"):
        note = "only a workflow that calls this template and has such a volume can run it"
        return finding._replace(severity="warning", note=note) if spec["entrypoint"] else None
    if finding.code != "missing-field" or not isinstance(at, Node):
        return finding
    is_argos = type_of(pod.holder) in ("resource", "data")
    is_patched = any(
        text and not document_in(text).is_set for text in (spec["podSpecPatch"], own_patch(spec, pod.holder))
    )
    name = at["name"].text
    is_supplied = name in ARGOS_CONTAINERS or is_patched or (is_argos and (name == MAIN or at is pod.spec))
    return None if is_supplied else finding


_INJECTION = PodInjection(
    added_volumes=_ARGOS_VOLUMES,
    claim_templates=lambda workflow: spec_of(workflow.node)["volumeClaimTemplates"],
    decides_success=lambda workflow, pod: False,  # Argo stops a step's sidecars itself
    amend=_amended,
)
_COMPARING = Comparing(unordered=frozenset(["templates", "tasks"]))
_LABELS = {"Workflow": "workflows.argoproj.io/workflow"}


def _kind(name: str) -> Workload:
    return Workload(
        GROUP,
        name,
        WorkflowLayout(name),
        ("argo-workflows",),
        is_batch=True,
        counting=Counting(pod_sets, peak=peak),
        health=None,
        immutable=None,
        rollout=None if name == "Workflow" else NEXT_RUN,
        traits=[_INJECTION, NESTING, _COMPARING, *([NameLabels((_LABELS[name],))] if name in _LABELS else [])],
    )


OPERATOR = Operator(
    [_kind(name) for name in KINDS],
    traits=[Checks(f"{__name__}.checks"), Observed(f"{__name__}.live"), Importing(f"{__name__}.importing")],
)
