"""Each component's pod, as far as the InferenceService itself describes it."""

from __future__ import annotations

from msgspec.structs import replace

from kubeply.core.diagnostics import Finding
from kubeply.core.fields import Path
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Seq, Source, node_of, with_field
from kubeply.kube.kinds import Pod, Role, default_container, main_container
from kubeply.kube.manifest import Manifest
from kubeply.kube.pod_fields import gathered
from kubeply.operators.kserve.fields import (
    CANARY,
    IN_MAIN,
    IN_POD,
    NAME_LABEL,
    PREDICTOR,
    ROLES,
    WORKER,
    inlined_key,
    model_of,
)

DEFAULT = Origin(Source("a default of KServe", is_shipped=True))
# The webhook's own defaults, and those of nearly every stock runtime.
USUAL_SIZE = {"cpu": node_of("1", DEFAULT), "memory": node_of("2Gi", DEFAULT)}
ADDED_VOLUMES = ("kserve-provision-location", "kserve-pvc-source")
WORKERS = "workers"  # the group of a predictor's `workerSpec`


@memoize
def pods_in(manifest: Node) -> list[Pod]:
    holders: list[tuple[Role, str, Path, Node]] = []
    for role in (*ROLES[:2], CANARY, *ROLES[2:]):
        if role is not CANARY:
            holders.append((role, WORKERS if role is WORKER else "", role.holder, manifest.at(*role.holder)))
            continue
        for index, canary in enumerate(manifest["spec"]["canary"]):
            own = canary["predictor"]
            whole = _over(manifest.at(*PREDICTOR.holder), own) if type(own) is Map else own
            holders.append((role, own["name"].text, ("spec", "canary", index, "predictor"), whole))
    return [_pod(manifest, *each) for each in holders if type(each[-1]) is Map]


def role_of(pod: Pod) -> Role:
    return next((role for role in ROLES if role.holder == pod.path), CANARY)


def _over(stable: Node, canary: Node) -> Node:
    """A canary's fields lie over the predictor's: mappings merge, and whatever else is not empty replaces."""
    if type(stable) is not Map or type(canary) is not Map:
        return canary or stable or canary
    return Map({**stable.fields, **{key: _over(stable[key], own) for key, own in canary.fields.items()}}, canary.origin)


def _pod(manifest: Node, role: Role, group: str, path: Path, holder: Node) -> Pod:
    template, containers = gathered(holder, IN_POD), holder["containers"].items
    if key := inlined_key(holder, role):
        main = gathered(holder[key], IN_MAIN, node_of({"name": role.main}, holder[key].origin))
        containers = [main, *(each for each in containers if each["name"].text != role.main)]
    containers = containers or [node_of({"name": role.main}, holder.origin)]
    template = with_field(template, ("spec", "containers"), Seq(containers, holder.origin)).moved(holder.origin)
    template = with_field(template, ["metadata"], _metadata(manifest, role, holder))
    spec = template["spec"]
    return Pod(
        role.name, group, path, holder, template, spec, main_container(spec, role.main, default_container(template))
    )


def _metadata(manifest: Node, role: Role, holder: Node) -> Node:
    """The object's own labels and annotations reach its pods."""
    component, metadata = manifest.at(*PREDICTOR.holder) if role is WORKER else holder, manifest["metadata"]
    parts = {key: {**metadata[key].fields, **component[key].fields} for key in ("labels", "annotations")}
    parts["labels"]["component"] = node_of(role.name, holder.origin)
    if 0 < len(metadata["name"].text) <= 63:
        parts["labels"][NAME_LABEL] = metadata["name"]
    return node_of({key: part for key, part in parts.items() if part}, holder.origin)


def has_runtime(pod: Pod) -> bool:
    """Whether a ServingRuntime supplies the rest of this pod."""
    return pod.role == "predictor" and (role_of(pod) is WORKER or model_of(pod.holder).is_set)


def with_containers(pod: Pod, containers: list[Node], main_index: int, spec: Node = ABSENT) -> Pod:
    spec = with_field(spec or pod.spec, ["containers"], Seq(containers, pod.spec["containers"].origin))
    return replace(pod, template=with_field(pod.template, ["spec"], spec), spec=spec, main=containers[main_index])


def with_defaults(pod: Pod) -> Pod:
    """The webhook gives the first container of a pod with no runtime each request and limit that it lacks."""
    first, *others = pod.spec["containers"].items
    if has_runtime(pod) or type(first) is not Map:
        return pod
    for side in ("requests", "limits"):
        stated = first["resources"][side]
        first = with_field(first, ("resources", side), Map({**USUAL_SIZE, **stated.fields}, (stated or first).origin))
    return with_containers(pod, [first, *others], pod.spec["containers"].items.index(pod.main))


def amended(service: Manifest, pod: Pod, finding: Finding) -> Finding | None:
    return None if _is_made_good(finding, pod) else finding


def _is_made_good(finding: Finding, pod: Pod) -> bool:
    """Whether KServe, Knative or the runtime may supply what the pod lacks."""
    at = finding.at
    if "port" in finding.lacks:
        return True
    if "image" in finding.lacks:
        # A component with no container at all has been refused already.
        is_inlined = at is pod.main and at not in pod.holder["containers"].items
        is_completed = at is pod.main or at is pod.spec["containers"].named("transformer-container")
        return is_inlined or (has_runtime(pod) and is_completed)
    if finding.code == "missing-volume":
        return has_runtime(pod) or (isinstance(at, Node) and at.text in ADDED_VOLUMES)
    return finding.code == "unknown-port" and has_runtime(pod)
