"""What one task gives towards its folder's Application: its settings, and the fields that controllers write."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from kubeply.checks import check_manifest
from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Scalar, node_of, without
from kubeply.driver.results import Delivery, Rendering
from kubeply.kube.manifest import Manifest
from kubeply.kube.syncing import Drift
from kubeply.kube.target import Target
from kubeply.language.argocd import CLUSTER_KEYS, argocd_of, misplaced_key, not_a_mapping
from kubeply.language.documents.models import ArgoCDModel
from kubeply.language.documents.validation import validate
from kubeply.language.plan import Plan
from kubeply.language.rules.subjects import Outcome
from kubeply.operators import shipped_catalogue
from kubeply.operators.argocd.application import WAVE, application, option_faults

_AUTOSCALERS = ("HorizontalPodAutoscaler", "ScaledObject")
PROJECT = re.compile("[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")


def with_delivery(
    outcome: Outcome, rendering: Rendering, manifests: Sequence[Manifest], findings: list[Finding]
) -> Rendering:
    """The rendering, with its `delivery` if Argo CD syncs it."""
    plan = outcome.plan
    target = plan.cluster.target
    if rendering.is_manual or not target.has_argocd:
        return rendering
    settings, faults = folder_settings(argocd_of(plan.applied), target)
    findings += (*faults, *_smuggled_keys(plan))
    everywhere = _drifts_of_operators(target)
    ignored = (
        json.dumps(entry)
        for manifest in manifests
        for drift in (manifest.kind.trait(Drift) or _SCALED, *everywhere)
        for entry in drift.entries(manifest)
    )
    crds = (each for each in manifests if (each.kind.group, each.kind.name) == CRD)
    delivery = Delivery(
        rendering.cluster,
        rendering.task,
        rendering.path.rpartition("/")[0],
        rendering.objects,
        _as_json(settings),
        tuple(ignored),
        tuple((crd.spec["group"].text, crd.spec["names"]["kind"].text) for crd in crds),
    )
    return replace(rendering, delivery=delivery)


@memoize
def _as_json(settings: Node) -> str:
    return json.dumps(settings.plain())


def _smuggled_keys(plan: Plan) -> Iterator[Finding]:
    """Keys that are the Cluster's alone, and that an expression gave, so that no audit of the layer saw them."""
    for step in plan.applied:
        if (stated := step.patches.body["argocd"]).fields and step.layer.kind != "Cluster":
            yield from (misplaced_key(key, child) for key, child in stated.fields.items() if key in CLUSTER_KEYS)


@memoize
def folder_settings(argocd: Node, target: Target) -> tuple[Node, Sequence[Finding]]:
    """The keys on which a folder's tasks must agree, each with its type, its default and its line."""
    faults: list[Finding] = []
    if type(argocd) is not Map:
        return Map({}, argocd.origin), [not_a_mapping(argocd)]
    if validate(ArgoCDModel, without(argocd, CLUSTER_KEYS), faults) is None:
        return Map({}, argocd.origin), faults
    labels, annotations = (
        {name: _as_text(value) for name, value in argocd[key].fields.items()} for key in ("labels", "annotations")
    )
    wave, annotated = argocd["wave"], argocd["annotations"][WAVE]
    if wave.is_set and annotated.is_set:
        message = "`wave` and this annotation both give the Application's wave"
        faults.append(codes.INVALID_VALUE.error(annotated, message, help="remove it", also=[("`wave` is", wave)]))
    wave = wave if wave.is_set else annotated
    annotations.pop(WAVE, None)
    is_whole = bool(re.fullmatch("[-+]?[0-9]{1,9}", wave.text))
    if wave.is_set and not is_whole:
        faults.append(codes.WRONG_TYPE.error(wave, f"`wave` takes a whole number, not {describe(wave)}"))
    if argocd["project"].is_set and not PROJECT.fullmatch(argocd["project"].text):
        message = f"{describe(argocd['project'])} cannot be an Argo CD project's name"
        faults.append(
            codes.INVALID_VALUE.error(argocd["project"], message, help="use lower-case letters, digits and `-`")
        )
    settings = node_of(
        {
            "project": _as_text(argocd["project"]) or "default",
            "wave": node_of(int(wave.text) if is_whole else 0, wave.origin),
            "syncPolicy": argocd["syncPolicy"],
            "labels": labels,
            "annotations": annotations,
            "ignoreDifferences": argocd["ignoreDifferences"].items,
        }
    )
    spec: dict[str, Any] = {key: settings[key] for key in ("project", "syncPolicy", "ignoreDifferences")}
    spec["destination"] = {}
    sample = application({"name": "sample", "labels": labels, "annotations": annotations}, spec, target)
    faults += application_faults(sample, target)
    faults += option_faults(settings.at("syncPolicy", "syncOptions").items)
    return settings, faults


def application_faults(manifest: Node, target: Target) -> list[Finding]:
    """It is an object of the cluster that runs Argo CD, of which only Argo CD's version may be known."""
    version = {name: each for name, each in target.operators.items() if name == "argo-cd"}
    host = Target(operators=version, assumes_operators=True, catalogue=shipped_catalogue())
    return check_manifest(Manifest(manifest, host))


def _as_text(node: Node) -> Node:
    return Scalar(node.text, node.text, node.origin) if type(node) is Scalar else node


@memoize
def _drifts_of_operators(target: Target) -> list[Drift]:
    """Those of the cluster's operators that write to others' kinds."""
    catalogue = target.catalogue
    in_use = (catalogue.operator(entry) for entry in catalogue.entries if any(map(target.runs, entry.names)))
    return [drift for operator in in_use if (drift := operator.trait(Drift))]


def _scaled(manifest: Manifest) -> Iterator[dict[str, Any]]:
    if manifest.kind.name in _AUTOSCALERS and (scaled := manifest.spec["scaleTargetRef"]):
        entry = {
            "group": (scaled["apiVersion"].text or "apps/v1").rpartition("/")[0],
            "kind": scaled["kind"].text or "Deployment",
            "namespace": manifest.metadata["namespace"].text,
            "name": scaled["name"].text,
            "jsonPointers": ["/spec/replicas"],
        }
        yield {key: value for key, value in entry.items() if value}


_SCALED = Drift(_scaled)
