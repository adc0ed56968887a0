"""What the API server would refuse of the pods, Services and Jobs that an operator makes.

The workload itself is accepted, and the refusal shows only in the operator's log. Only what the operator changes is
judged here, since the rest has been judged where it was written.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from kubeply.checks.embedded import operator_faults
from kubeply.checks.injection import PodInjection, injection_of
from kubeply.checks.kubernetes.metadata import name_suits_kind
from kubeply.checks.kubernetes.templates import MISSING_VOLUME
from kubeply.checks.registry import VALUE_CHECKS, Checks, ManifestCheck, check
from kubeply.checks.structure import check_as, check_structure
from kubeply.checks.versions import hedged
from kubeply.core.codes import MISSING_FIELD
from kubeply.core.diagnostics import Finding, describe, did_you_mean
from kubeply.core.fields import follow, show_field
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, NOWHERE, Map, Node, Origin, node_of, walk
from kubeply.kube.dependents import Dependent
from kubeply.kube.kinds import Kind, Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema import ANY, Type, named_type
from kubeply.kube.schema.shapes import release_of
from kubeply.kube.target import Target

_KUBERNETES = Checks(__name__.rpartition(".")[0])
# A finding, the kind of the object that would be refused, and the role that it is made for.
_Fault = tuple[Finding, str, str]


@check(lambda kind: bool(injection_of(kind).made_pods or injection_of(kind).dependents))
def dependents_are_valid(manifest: Manifest) -> list[Finding]:
    injection, target = injection_of(manifest.kind), manifest.target
    faults = [(finding, "", role) for finding, role in _without_pods(manifest, injection)]
    for pod in injection.made_pods(manifest) if injection.made_pods else ():
        written = next((each.template for each in manifest.pods if each.path == pod.path), ABSENT)
        faults += ((finding, "pod", pod.role) for finding in _pod_faults(manifest, injection, pod, written))
    for each in injection.dependents(manifest) if injection.dependents else ():
        if each.spec.is_set or each.name.is_set:
            found = _object_faults(each.kind, each.name, each.spec, each.written, each.metadata, target)
            faults += [(finding, each.kind, each.role) for finding in found]
    return _reported(manifest, faults) if faults else []


def _without_pods(manifest: Manifest, injection: PodInjection) -> Iterator[tuple[Finding, str]]:
    """A CRD leaves each of these optional."""
    if not manifest.spec.is_set and not manifest.kind.free_role:  # where roles take any name, none may be needed
        message = f"this {manifest.kind.name} has no `spec`, so it gets no pods"
        yield MISSING_FIELD.error(manifest.node["kind"], message, help="add `spec`"), ""
    for pod in manifest.pods:
        if pod.spec.is_set or not pod.path or injection.is_partial:
            continue
        path = (*pod.path, "spec")
        while path and not follow(manifest.node, path[:-1]).is_set:
            path = path[:-1]
        if type(at := follow(manifest.node, path[:-1])) is Map:
            help = f"set `{show_field((*pod.path, 'spec', 'containers')[len(path) - 1 :])}`"
            yield MISSING_FIELD.error(at, f"`{pod.role}` has no pod", help=help), pod.role


def made_pod_faults(manifest: Manifest, pods: Iterable[tuple[Pod, Node]]) -> list[Finding]:
    """For pods that are made from another object too, such as a runtime. Each comes with that object's template."""
    found = ((finding, pod) for pod, written in pods for finding in _pod_faults(manifest, PodInjection(), pod, written))
    return _reported(manifest, [(finding, "pod", pod.role) for finding, pod in found])


def _pod_faults(manifest: Manifest, injection: PodInjection, pod: Pod, written: Node) -> Iterator[Finding]:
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
    declared = _KUBERNETES.declared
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


def _reported(manifest: Manifest, faults: Sequence[_Fault]) -> list[Finding]:
    findings: Iterable[Finding] = _news(manifest, faults) if faults else ()
    stated = [name for name in manifest.kind.operators if faults and name in manifest.target.operators]
    return list(hedged(findings, release_of(stated[0], manifest.target)) if stated else findings)


def _news(manifest: Manifest, faults: Sequence[_Fault]) -> Iterator[Finding]:
    """Each at the user's own value, unless another check objects to that value already."""
    earlier = [*check_structure(manifest), *operator_faults(manifest)]
    for each in _KUBERNETES.declared:
        if each.scope == "object" and each.run is not dependents_are_valid and each.is_for(manifest.kind, False):
            earlier += each.run(manifest)
    said = {_origin_of(finding.at) for finding in earlier}
    nodes = list(walk(manifest.node))
    own, by_origin = set(nodes), {node.origin: node for node in reversed(nodes) if not node.origin.source.is_shipped}
    for finding, kind, role in faults:
        places = [finding.at, *(place for _, place in finding.also)]
        written = [place for place in places if _origin_of(place) in by_origin]
        if not written or not said.isdisjoint(map(_origin_of, written)):
            continue
        at = next((place for place in written if place in own), written[0])
        said.add(_origin_of(at))
        note = f"the {manifest.kind.name} is accepted, but not this {kind} that its operator makes"
        added = (origin for origin in map(_origin_of, places) if origin.source.is_shipped and origin is not NOWHERE)
        if other := next(added, None):
            note = (
                f"this conflicts with {other.source.name} in the {kind} that the operator makes, which is then refused"
            )
        elif at is not finding.at or len(written) < len(places):
            note = f"the operator makes a {kind} from this and from values of its own, and that {kind} is refused"
        yield finding._replace(
            at=at if at in own else by_origin[_origin_of(at)],
            note="; ".join(filter(None, (finding.note, kind and note))),
            help=finding.help or ("change or remove this one" if finding.also else ""),
            also=tuple(each for each in finding.also if each[1] is not at),
            role=role,
        )


def _origin_of(place: Node | Origin) -> Origin:
    return place.origin if isinstance(place, Node) else place
