"""What the API server would refuse of the pods, Services and Jobs that an operator makes.

The workload itself is accepted, and the refusal shows only in the operator's log. Only what the operator changes is
judged here, since the rest has been judged where it was written.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks import checks_for
from kubeply.checks.injection import PodInjection, injection_of
from kubeply.checks.kubernetes.metadata import name_suits_kind
from kubeply.checks.kubernetes.templates import MISSING_VOLUME
from kubeply.checks.registry import VALUE_CHECKS, Checks, ManifestCheck, check
from kubeply.checks.structure import check_as, check_structure
from kubeply.core.diagnostics import Finding, describe, did_you_mean
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Origin, node_of, walk
from kubeply.kube.dependents import Dependent
from kubeply.kube.kinds import Kind, Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.kube.target import Target


@check(lambda kind: bool(injection_of(kind).made_pods or injection_of(kind).dependents))
def dependents_are_valid(manifest: Manifest) -> list[Finding]:
    injection, target = injection_of(manifest.kind), manifest.target
    faults: list[tuple[Finding, str, str]] = []
    for pod in injection.made_pods(manifest) if injection.made_pods else ():
        faults += ((finding, "pod", pod.role) for finding in _pod_faults(manifest, injection, pod))
    for each in injection.dependents(manifest) if injection.dependents else ():
        found = _object_faults(each.kind, each.name, each.spec, each.written, each.metadata, target)
        faults += ((finding, each.kind, each.role) for finding in found)
    return list(_news(manifest, faults)) if faults else []


def _pod_faults(manifest: Manifest, injection: PodInjection, pod: Pod) -> Iterator[Finding]:
    written = next((each.template for each in manifest.pods if each.path == pod.path), ABSENT)
    for finding in _changes(pod.template, written, named_type("PodTemplateSpec"), manifest.target):
        if finding.severity == "error":
            yield finding
    if injection.is_partial or injection.drops_mounts(manifest, pod):
        return
    volumes = {volume["name"].text for volume in pod.spec["volumes"]}
    volumes.update(claim["metadata"]["name"].text for claim in injection.claim_templates(manifest))
    for container in containers_of(pod.spec):
        for mount in container["volumeMounts"].items:
            if (name := mount["name"]).text and name.text not in volumes:
                help = did_you_mean(name.text, volumes) or "add it to the pod's `volumes`, or remove this"
                yield MISSING_VOLUME.error(name, f"the pod has no volume called {describe(name)}", help=help)


@memoize
def _object_faults(kind: str, name: Node, spec: Node, written: Node, meta: Node, target: Target) -> Sequence[Finding]:
    made = Manifest(Dependent(kind, name, spec, written, meta).node, target)
    findings = [
        *_changes(meta, ABSENT, named_type("ObjectMeta"), target),
        *(_changes(spec, written, named_type(f"{kind}Spec"), target) if spec.is_set else ()),
    ]
    for run in _checks_of(made.kind):
        findings += run(made)
    return [finding for finding in findings if finding.severity == "error"]


@memoize
def _checks_of(kind: Kind) -> list[ManifestCheck]:
    """Kubernetes' own on this kind. Those on every kind's pods have seen them as the owner's."""
    declared = Checks(__name__.rpartition(".")[0]).declared
    return [name_suits_kind, *(each.run for each in declared if each.kinds and each.is_for(kind, is_own_group=False))]


def _changes(made: Node, written: Node, type: Type, target: Target) -> Iterator[Finding]:
    """The checks on single values, for each mapping that is not the one that was written."""
    if made is written or not made.is_set:
        return
    if type.form == "list":
        for item in made.items:
            if item not in written.items:
                yield from _changes(item, written.named(item["name"].text), type.values or ANY, target)
    elif type.name and not written.is_set:
        yield from check_as(made, type.name, _any_object(target))
    elif type.name:
        for run in VALUE_CHECKS.get(type.name, ()):
            yield from run(made, target)
        for key, child in made.fields.items():
            if child is not written[key]:
                yield from _changes(child, written[key], type.child(key), target)


@memoize
def _any_object(target: Target) -> Manifest:
    return Manifest(node_of({"apiVersion": "v1", "kind": "PodTemplate"}), target)


def _news(manifest: Manifest, faults: Sequence[tuple[Finding, str, str]]) -> Iterator[Finding]:
    """Each at the user's own value, unless another check objects to that value already."""
    checks = checks_for(manifest.kind, manifest.target, frozenset(), "object")
    others = [run for run in checks if run is not dependents_are_valid]
    earlier = [*check_structure(manifest), *(finding for run in others for finding in run(manifest))]
    said = {_origin_of(finding.at) for finding in earlier}
    nodes = list(walk(manifest.node))
    own, by_origin = set(nodes), {node.origin: node for node in reversed(nodes)}
    for finding, kind, role in faults:
        places = [finding.at, *(place for _, place in finding.also)]
        written = [place for place in places if not _origin_of(place).source.is_shipped]
        if not written or not said.isdisjoint(map(_origin_of, written)):
            continue
        at = next((place for place in written if place in own), written[0])
        said.add(_origin_of(at))
        note = f"the {manifest.kind.name} is accepted, but not this {kind} that its operator makes"
        if at is not finding.at or len(written) < len(places):
            note = f"the operator makes a {kind} from this and from values of its own, and that {kind} is refused"
        yield finding._replace(
            at=at if at in own else by_origin.get(_origin_of(at), at),
            note=f"{finding.note}; {note}" if finding.note else note,
            also=tuple(each for each in finding.also if each[1] is not at),
            role=role,
        )


def _origin_of(place: Node | Origin) -> Origin:
    return place.origin if isinstance(place, Node) else place
