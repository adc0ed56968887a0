"""A TrainJob holds no pod. Layers style a template, which then goes to `spec.trainer` and an override field."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import cast

from kubeply.core.diagnostics import Code, Finding, listing
from kubeply.core.fields import Path
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Origin, Seq, node_of, walk, with_field, without
from kubeply.core.versions import Version, show_version
from kubeply.kube.kinds import Pod, Role, containers_of
from kubeply.kube.pod_fields import PodFields, gathered, scattered
from kubeply.kube.schema import named_type
from kubeply.language.evaluate.patches import discards
from kubeply.language.merge.drafts import CONVENIENCE, Draft
from kubeply.language.merge.layouts import Lowering
from kubeply.language.merge.lifting import Below, Lifted, LiftingFieldMap
from kubeply.language.merge.pods import DraftPod
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of
from kubeply.operators.trainer.overrides import (
    MANAGER,
    OVERRIDE_FIELDS,
    joined_patches,
    override_field,
    overrides_in,
    read_entry,
    write_entries,
)
from kubeply.operators.trainer.runtimes import NODE, assumed_runtime, pod_of, runtime_named_by, training_jobs

TRAINJOB_CANNOT_CARRY = Code(
    "trainjob-cannot-carry",
    trigger="A layer gives a TrainJob's pod something that neither `spec.trainer` nor its override field can hold.",
    effect="The setting would be lost.",
    fix="Put it in the TrainingRuntime, and exclude TrainJobs with `when: {type: '!TrainJob'}`.",
    versions="Trainer 2.0 to 2.3",
)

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
_FIELDS = PodFields(
    of_main={("spec", "trainer", field): (key,) for key, field in _IN_TRAINER.items()},
)
TRAINER = Role("", (), (), NODE, fields=_FIELDS, is_partial=True)
# The slot of what a native entry gave the job `node` alone, which a runtime's other jobs do not get.
_FOR_NODE = TRAINER, NODE
# Keeps the place, among other entries, of the one that was lifted.
_PLACEHOLDER = node_of({"manager": MANAGER}, CONVENIENCE)
# How many steps lead from a TrainJob to the pod in each of its override fields, and what that pod then lacks.
_STEPS: dict[object, tuple[int, Path]] = {
    "podSpecOverrides": (3, ("spec",)),
    "podTemplateOverrides": (3, ()),
    "runtimePatches": (11, ()),
}


class TrainJobLayout(LiftingFieldMap):
    def pods_in(self, manifest: Node) -> Iterator[Pod]:
        """All that the job says of its runtime's pods, but for the initializers'."""
        spec, template = manifest["spec"], ABSENT
        for job, override in overrides_in(spec):
            if override.fields and "initializer" not in job.text:
                template = merge(template, override, place_of(named_type("PodTemplateSpec")))[0]
        containers = template["spec"]["containers"]
        own = containers.named(NODE)
        main = gathered(manifest, _FIELDS.of_main, own or node_of({"name": NODE}, (spec["trainer"] or spec).origin))
        if own["env"].items and spec["trainer"]["env"].items:
            main = with_field(main, ["env"], Seq([*own["env"], *main["env"]], main["env"].origin))
        items = [main, *(each for each in containers if each is not own)]
        template = with_field(template, ("spec", "containers"), Seq(items, main.origin))
        yield Pod("", "", (), spec, template, template["spec"], main)

    def lift_patch(self, patch: Node, below: Below) -> Lifted:
        return _lifted(patch)

    def lower(self, draft: Draft, context: Lowering) -> None:
        job = with_field(draft.node, ("metadata", "namespace"), node_of(context.namespace))
        runtime = context.find(wanted) if (wanted := runtime_named_by(job)) else ABSENT
        jobs = training_jobs(runtime) or training_jobs(assumed_runtime(job))
        for_node = {each.origin for step in draft.steps for each in walk(step.pods.get(_FOR_NODE, ABSENT)) if each}
        version = context.target.version("trainer")
        draft.node = _lowered(draft.node, draft.pods[0].template(), jobs, for_node, version, context.findings)

    def locate(self, pod: DraftPod, path: Path) -> Path | None:
        if path[1:] and path[1] in _STEPS and "targetJobs" not in path:
            steps, lacking = _STEPS[path[1]]
            return (*lacking, *path[steps:]) if path[steps:] else None
        return super().locate(pod, path)


def _only_for_node(field: str, entry: Node) -> Node:
    """The template of an entry that says nothing else, so that it can be rebuilt from the pod."""
    overrides = read_entry(field, entry)
    if [each.job.text for each in overrides] != [NODE] or not (template := overrides[0].template).is_set:
        return ABSENT
    if field == "runtimePatches":
        return template if write_entries(field, {NODE: template})[0].plain() == entry.plain() else ABSENT
    return template if len(entry.fields) > 1 else ABSENT


@memoize
def _lifted(patch: Node) -> Lifted:
    """Moves what a native patch says of the trainer's pod to a template, where it meets the other layers."""
    spec, trainer = patch["spec"], patch["spec"]["trainer"]
    template = for_node = ABSENT
    for field in OVERRIDE_FIELDS:
        own = next((entry for entry in spec[field].items if _only_for_node(field, entry).is_set), None)
        if own and not template.is_set:
            template = for_node = _only_for_node(field, own)
            entries = [_PLACEHOLDER if entry is own else entry for entry in spec[field].items]
            patch = with_field(patch, ("spec", field), Seq(entries, spec[field].origin) if entries[1:] else ABSENT)
    main = {key: trainer[field] for key, field in _IN_TRAINER.items() if field in trainer.fields}
    for node in filter(discards, (spec, trainer)):
        main["$patch"] = node_of("replace", node.origin)
    if main:
        containers = template["spec"]["containers"]
        joined = node_of({"name": NODE, **containers.named(NODE).fields, **main}, trainer.origin)
        others = [container for container in containers.items if container["name"].text != NODE]
        template = with_field(template, ("spec", "containers"), Seq([joined, *others], trainer.origin))
        patch = with_field(patch, ("spec", "trainer"), without(trainer, frozenset(_IN_TRAINER.values())))
    return Lifted(patch, {(TRAINER, ""): template, _FOR_NODE: for_node})


def _lowered(
    manifest: Node,
    pod: Node,
    jobs: Sequence[Node],
    for_node: Collection[Origin],
    version: Version,
    findings: list[Finding],
) -> Node:
    spec = pod["spec"]
    main = spec["containers"].named(NODE)
    manifest = scattered(main, _FIELDS.of_main, manifest)
    others = [container for container in spec["containers"].items if container is not main]
    rest = without(main, frozenset(_IN_TRAINER))
    containers = [rest, *others] if len(rest.fields) > 1 else others
    spec = with_field(spec, ["containers"], Seq(containers, spec["containers"].origin) if containers else ABSENT)
    template = with_field(pod, ["spec"], spec if spec.fields else ABSENT)
    if faults := list(_uncarried(template, version)):
        findings += faults
        template = _subtract(template, {each.origin for fault in faults for each in walk(cast(Node, fault.at))})
    field = override_field(version)
    own = write_entries(field, _by_job(template, jobs, for_node)) if template.fields else []
    for each in OVERRIDE_FIELDS:
        stated = manifest["spec"][each]
        entries = [entry for entry in stated.items if not _is_placeholder(entry)]
        if each == field:
            index = next((index for index, entry in enumerate(stated.items) if _is_placeholder(entry)), 0)
            # A manager has one patch, and an imported manifest may hold ours already.
            if own and (same := next((entry for entry in entries if entry["manager"].text == MANAGER), None)):
                entries[entries.index(same)] = joined_patches(own[0], same)
            else:
                entries[index:index] = own
        if entries != list(stated.items):
            origin = stated.origin if stated.is_set else template.origin
            manifest = with_field(manifest, ("spec", each), Seq(entries, origin) if entries else ABSENT)
    return manifest


def _is_placeholder(entry: Node) -> bool:
    return len(entry.fields) == 1 and entry["manager"] is _PLACEHOLDER["manager"]


def _by_job(template: Node, jobs: Sequence[Node], for_node: Collection[Origin]) -> dict[str, Node]:
    """Each training job gets the pod, less what a native entry gave `node` alone, and less other jobs' containers."""
    if len(jobs) == 1 and jobs[0]["name"].text == NODE:
        return {NODE: template}
    of_layers = _subtract(template, for_node) if for_node else template
    held = {job["name"].text: {each["name"].text for each in containers_of(pod_of(job)["spec"])} for job in jobs}
    anywhere = set().union(*held.values())
    templates = {
        name: _without_containers(template if name == NODE else of_layers, anywhere - held[name]) for name in held
    }
    if for_node:
        templates.setdefault(NODE, template)
    return {name: each for name, each in templates.items() if each}


def _subtract(node: Node, written: Collection[Origin]) -> Node:
    """Without the values that were written at these places. An item that keeps anything keeps its name."""
    if node.items:
        kept = [(item, rest) for item in node.items if (rest := _subtract(item, written)).is_set]
        items = [item if "name" not in item else with_field(rest, ["name"], item["name"]) for item, rest in kept]
        return Seq(items, node.origin) if items else ABSENT
    if node.fields:
        fields = {key: rest for key, child in node.fields.items() if (rest := _subtract(child, written)).is_set}
        return Map(fields, node.origin) if fields else ABSENT
    return ABSENT if node.origin in written else node


def _without_containers(template: Node, names: Collection[str]) -> Node:
    for key in ("containers", "initContainers"):
        listed = template["spec"][key]
        if len(kept := [each for each in listed if each["name"].text not in names]) < len(listed.items):
            template = with_field(template, ("spec", key), Seq(kept, listed.origin) if kept else ABSENT)
    return template if template["spec"] else without(template, frozenset(["spec"]))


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
                f"a TrainJob has no field for `{part}.{key}`",
                note=note or (possible and f"its overrides can set {possible}"),
                help="put it in the TrainingRuntime, or exclude TrainJobs with `when: {type: '!TrainJob'}`",
            )
