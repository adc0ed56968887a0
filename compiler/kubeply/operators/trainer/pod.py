"""A TrainJob holds no pod. Layers style an implied one, which then goes to `spec.trainer` and an override field."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kubeply.core.diagnostics import Code, Finding, listing
from kubeply.core.memory import shared
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field, without
from kubeply.core.versions import Version, show_version
from kubeply.kube.schema import named_type
from kubeply.kube.target import Target
from kubeply.language.evaluate.patches import discards
from kubeply.language.merge.objects import CONVENIENCE
from kubeply.language.merge.sites import IMPLIED_POD
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of

TRAINJOB_CANNOT_CARRY = Code(
    "trainjob-cannot-carry",
    trigger="A layer gives a TrainJob's pod something that neither `spec.trainer` nor its override field can hold.",
    effect="The setting would be lost.",
    fix="Put it in the TrainingRuntime, and keep it from TrainJobs with `when: {type: '!TrainJob'}`.",
    versions="Trainer 2.0 to 2.3",
)

_NODE = "node"
_MANAGER = "kubeply.dev/compiler"
_IN_TRAINER = {"image": "image", "command": "command", "args": "args", "env": "env", "resources": "resourcesPerNode"}
# What the override field can carry, each with the first Trainer version that can.
_IN_POD: dict[str, Version] = {
    **dict.fromkeys(("serviceAccountName", "nodeSelector", "tolerations", "volumes", "schedulingGates"), (2, 0)),
    **dict.fromkeys(("affinity", "imagePullSecrets"), (2, 1)),
    "securityContext": (2, 2),
    "terminationGracePeriodSeconds": (2, 3),
}
_IN_METADATA: dict[str, Version] = {"labels": (2, 1), "annotations": (2, 1)}
_IN_CONTAINER: dict[str, Version] = {"name": (2, 0), "env": (2, 0), "volumeMounts": (2, 0), "securityContext": (2, 2)}
_OVERRIDE_FIELDS = ("podSpecOverrides", "podTemplateOverrides", "runtimePatches")
# Keeps the place, among other entries, of the one that became the implied pod.
_ITS_PLACE = node_of({"manager": _MANAGER, IMPLIED_POD: True}, CONVENIENCE)


class _Override(NamedTuple):
    """An entry of an override field, as it bears on the trainer's pod."""

    template: Node
    is_only_that: bool  # it says nothing else, so that it can be rebuilt from the pod


def _read_override(field: str, entry: Node) -> _Override:
    if field == "runtimePatches":
        job = entry.at("trainingRuntimeSpec", "template", "spec", "replicatedJobs").named(_NODE)
        template = job.at("template", "spec", "template")
        return _Override(template, template.is_set and _written(field, template).plain() == entry.plain())
    targets = [target["name"].text for target in entry["targetJobs"].items]
    rest = without(entry, frozenset(["targetJobs"]))
    template = rest if field == "podTemplateOverrides" else Map({"spec": rest}, rest.origin)
    return _Override(template if _NODE in targets else ABSENT, targets == [_NODE] and bool(rest))


def _written(field: str, template: Node) -> Node:
    if field == "runtimePatches":
        job = {"name": _NODE, "template": {"spec": {"template": template}}}
        runtime = {"template": {"spec": {"replicatedJobs": [job]}}}
        return node_of({"manager": _MANAGER, "trainingRuntimeSpec": runtime}, CONVENIENCE)
    body = template if field == "podTemplateOverrides" else template["spec"]
    return node_of({"targetJobs": [{"name": _NODE}], **body.fields}, CONVENIENCE)


@shared
def lift_pod(patch: Node) -> Node:
    """Moves what a native patch says of the trainer's pod to the implied one, where it meets the other layers."""
    spec, trainer = patch["spec"], patch["spec"]["trainer"]
    template = ABSENT
    for field in _OVERRIDE_FIELDS:
        own = next((entry for entry in spec[field].items if _read_override(field, entry).is_only_that), None)
        if own and not template.is_set:
            template = _read_override(field, own).template
            entries = [_ITS_PLACE if entry is own else entry for entry in spec[field].items]
            patch = with_field(patch, ("spec", field), Seq(entries, spec[field].origin) if entries[1:] else ABSENT)
    main = {key: trainer[field] for key, field in _IN_TRAINER.items() if field in trainer.fields}
    for node in filter(discards, (spec, trainer)):
        main["$patch"] = node_of("replace", node.origin)
    if main:
        containers = template["spec"]["containers"]
        joined = node_of({"name": _NODE, **containers.named(_NODE).fields, **main}, trainer.origin)
        others = [container for container in containers.items if container["name"].text != _NODE]
        template = with_field(template, ("spec", "containers"), Seq([joined, *others], trainer.origin))
        patch = with_field(patch, ("spec", "trainer"), without(trainer, frozenset(_IN_TRAINER.values())))
    return with_field(patch, [IMPLIED_POD], template)


def lower_pod(manifest: Node, target: Target, findings: list[Finding]) -> tuple[Node, Node]:
    """The manifest with its implied pod written out; and with that pod in it, as other overrides leave it."""
    version = target.version("trainer")
    implied = manifest[IMPLIED_POD]
    manifest = with_field(manifest, [IMPLIED_POD], ABSENT)
    spec = implied["spec"]
    main = spec["containers"].named(_NODE)
    for key, field in _IN_TRAINER.items():
        if key in main:
            manifest = with_field(manifest, ("spec", "trainer", field), main[key])
    others = [container for container in spec["containers"].items if container is not main]
    rest = without(main, frozenset(_IN_TRAINER))
    containers = [rest, *others] if len(rest.fields) > 1 else others
    spec = with_field(spec, ["containers"], Seq(containers, spec["containers"].origin) if containers else ABSENT)
    template = with_field(implied, ["spec"], spec if spec.fields else ABSENT)
    faults = list(_uncarried(template, version))
    findings += faults
    field = _OVERRIDE_FIELDS[0 if version < (2, 1) else 1 if version < (2, 2) else 2]
    own = [_written(field, template)] if template.fields and not faults else []
    for each in _OVERRIDE_FIELDS:
        stated = manifest["spec"][each]
        entries = [entry for entry in stated.items if IMPLIED_POD not in entry]
        for entry in entries:
            if (extra := _read_override(each, entry).template).is_set:
                implied = merge(implied, extra, place_of(named_type("PodTemplateSpec")))[0]
        if each == field:
            index = next((index for index, entry in enumerate(stated.items) if IMPLIED_POD in entry), 0)
            entries[index:index] = own
        if entries != list(stated.items):
            origin = stated.origin if stated.is_set else template.origin
            manifest = with_field(manifest, ("spec", each), Seq(entries, origin) if entries else ABSENT)
    return manifest, with_field(manifest, [IMPLIED_POD], implied)


def _uncarried(template: Node, version: Version) -> Iterator[Finding]:
    spec = template["spec"]
    yield from _refused(template["metadata"], _IN_METADATA, "pod.metadata", version)
    yield from _refused(without(spec, frozenset(["containers", "initContainers"])), _IN_POD, "pod", version)
    for container in (*spec["containers"].items, *spec["initContainers"].items):
        if "image" in container:
            message = f"a TrainJob cannot add the container `{container['name'].text}`, or change its image"
            yield TRAINJOB_CANNOT_CARRY.error(container, message, help="put it in the TrainingRuntime")
        else:
            yield from _refused(container, _IN_CONTAINER, "container", version)


def _refused(node: Node, carried: dict[str, Version], part: str, version: Version) -> Iterator[Finding]:
    for key, child in node.fields.items():
        if key not in carried or version < carried[key]:
            possible = listing(name for name, since in carried.items() if version >= since and name != "name")
            note = f"Trainer {show_version(carried[key])} is the first that can" if key in carried else ""
            yield TRAINJOB_CANNOT_CARRY.error(
                child,
                f"a TrainJob cannot carry `{part}.{key}`",
                note=note or (possible and f"its overrides can carry {possible}"),
                help="put it in the TrainingRuntime, or keep it from TrainJobs with `when: {type: '!TrainJob'}`",
            )
