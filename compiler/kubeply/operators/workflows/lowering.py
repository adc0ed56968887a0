"""Writes a step's merged pod to its template, and to its own `podSpecPatch` what the template cannot make so."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, Seq, with_field
from kubeply.kube.embedded import Written
from kubeply.language.finish.scalars import typed
from kubeply.language.merge.edits import POD
from kubeply.language.merge.layouts import CANNOT_CARRY, UNREACHED
from kubeply.language.merge.orderings import spelling
from kubeply.language.merge.pods import DraftPod
from kubeply.operators.workflows.patching import patch_between
from kubeply.operators.workflows.pods import (
    DOCUMENT,
    IN_TEMPLATE,
    MAIN,
    POD_SPEC,
    document_in,
    from_callers,
    own_patch,
    pod_of,
)
from kubeply.operators.workflows.templates import Template, spec_of


def lowered(workflow: Node, step: Template, pod: DraftPod, findings: list[Finding]) -> Node:
    """The step's template. What no layer changed stays as it was written."""
    spec, written, merged = spec_of(workflow), pod_of(workflow, step), _merged_pod(pod, step)
    styled = {key for edit in pod.tracks.get(POD, ()) if not edit.is_native for key in edit.node["spec"].fields}
    for key, values in from_callers(workflow, step).items():
        if values[1:] and key in styled and not step.node[key]:
            message = f"`pod.{key}` cannot reach the step `{step.name}`, whose callers each hand it a different one"
            help = f"move `{key}` from the callers to the step's own template"
            findings.append(UNREACHED.warning(merged["spec"][key] or step.node, message, help=help))
            merged, styled = with_field(merged, ("spec", key), written["spec"][key]), styled - {key}
    template = _with_pod_fields(step.node, written["spec"], merged["spec"], styled, spec)
    template = _with_metadata(template, written["metadata"], merged["metadata"], spec["podMetadata"], findings)
    template = _with_containers(template, step.type, written["spec"], merged["spec"], pod.main["name"])
    step = step._replace(node=template)
    made = pod_of(workflow, step)["spec"]
    # Argo adds the workflow's own volumes as they are mounted, so those need no patch.
    volumes = [*merged["spec"]["volumes"], *(each for each in made["volumes"] if each in spec["volumes"].items)]
    by_name = {each["name"].text: each for each in reversed(volumes)}
    wanted = with_field(merged["spec"], ["volumes"], Seq([*reversed(by_name.values())], made.origin) or ABSENT)
    if not (change := patch_between(made, wanted, POD_SPEC)).is_set:
        return template
    if (text := own_patch(spec, template)) and not document_in(text).is_set:
        message = (
            f"the step `{step.name}` needs this in its `podSpecPatch`, which is not valid YAML until Argo fills it in"
        )
        help = "put each `{{...}}` of that patch in quotes, so that kubeply can add to it"
        findings.append(CANNOT_CARRY.error(_first_value(change), message, help=help, also=[("the patch is", text)]))
        return template
    patch = patch_between(pod_of(workflow, step, has_own_patch=False)["spec"], wanted, POD_SPEC)
    patch, faults = typed(patch if patch.is_set else Map({}, change.origin), POD_SPEC)
    findings += faults
    return with_field(template, ["podSpecPatch"], as_text(patch))


def as_text(document: Node) -> Node:
    """Its values keep their own lines, for the checks and the rules that read the text again."""
    text = DOCUMENT.write(document)
    return Scalar(text, text, Written.of(document, DOCUMENT))


def _first_value(patch: Node) -> Node:
    inner = [*(child for key, child in patch.fields.items() if key != "name"), *patch.items]
    return _first_value(inner[0]) if inner else patch


def _merged_pod(pod: DraftPod, step: Template) -> Node:
    """With its main container under the name that Argo gives it."""
    template = pod.template()
    containers = template["spec"]["containers"]
    if step.type in ("container", "script"):
        items = [
            with_field(each, ["name"], Scalar(MAIN, MAIN, each.origin)) if each is pod.main else each
            for each in containers
        ]
    else:
        items = [each for each in containers if len(each.fields) > 1 or each["name"].text != MAIN]
    return with_field(template, ("spec", "containers"), Seq(items, containers.origin) or ABSENT)


def _differs(old: Node, new: Node) -> bool:
    return old is not new and (old.is_set or new.is_set) and spelling(old) != spelling(new)


def _less(items: Node, others: Sequence[Node]) -> Node:
    if not others:
        return items
    known = set(map(spelling, others))
    return Seq([item for item in items if spelling(item) not in known], items.origin) or ABSENT


def _with_pod_fields(template: Node, old: Node, new: Node, styled: Collection[str], spec: Node) -> Node:
    """What layers set is written even if the workflow gives the same, since another workflow may call the template."""
    for key in (key for key in IN_TEMPLATE if key in styled or _differs(old[key], new[key])):
        template = with_field(
            template, [key], _less(new[key], spec[key].items if key in ("hostAliases", "volumes") else ())
        )
    return template


def _with_metadata(template: Node, old: Node, new: Node, inherited: Node, findings: list[Finding]) -> Node:
    for part in {**old.fields, **new.fields}:
        if part not in ("labels", "annotations") or (new[part].is_set and type(new[part]) is not Map):
            template = with_field(template, ("metadata", part), new[part])  # for the schema to refuse
        for key in (
            key for key in {**old[part].fields, **new[part].fields} if _differs(old[part][key], new[part][key])
        ):
            template = with_field(template, ("metadata", part, key), new[part][key])
            if key in inherited[part] and key not in new[part]:
                message = f"a step cannot remove an entry of the workflow's `podMetadata.{part}`"
                findings.append(
                    CANNOT_CARRY.error(inherited[part][key], message, help="move it to the steps that need it")
                )
    return template


def _with_containers(template: Node, type_: str, old: Node, new: Node, main_name: Node) -> Node:
    """A container that only a patch or `templateDefaults` knows of is left to the patch."""
    placed = {each["name"].text for each in old["containers"]}
    if type_ in ("container", "script"):
        own = _changed(template[type_], old["containers"].named(MAIN), new["containers"].named(MAIN))
        template = with_field(
            template, [type_], own if main_name.text == MAIN else with_field(own, ["name"], main_name)
        )
    elif type_ == "containerSet":
        listed = _each_changed(template[type_]["containers"], old, new, "containers", template[type_]["volumeMounts"])
        template = _with_list(template, (type_, "containers"), list(listed))
    for key, native, known in (
        ("containers", "sidecars", placed | {MAIN}),
        ("initContainers", "initContainers", {each["name"].text for each in old["initContainers"]}),
    ):
        added = [each for each in new[key] if each["name"].text not in known]
        template = _with_list(template, (native,), [*_each_changed(template[native], old, new, key), *added])
    return template


def _with_list(template: Node, path: tuple[str, ...], items: list[Node]) -> Node:
    listed = template.at(*path)
    if items == list(listed.items):
        return template
    return with_field(template, path, Seq(items, (listed or items[0]).origin) if items else ABSENT)


def _each_changed(natives: Node, old: Node, new: Node, key: str, common_mounts: Node = ABSENT) -> Iterator[Node]:
    for native in natives:
        before, after = (spec[key].named(native["name"].text) for spec in (old, new))
        if after.is_set or not before.is_set:
            before, after = (
                with_field(each, ["volumeMounts"], _less(each["volumeMounts"], common_mounts.items))
                for each in (before, after)
            )
            yield _changed(native, before, after)


def _changed(native: Node, old: Node, new: Node) -> Node:
    for key in (key for key in {**old.fields, **new.fields} if key != "name" and _differs(old[key], new[key])):
        native = with_field(native, [key], new[key])
    return native
