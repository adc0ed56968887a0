"""A step's pod, as Argo will make it from the template, the workflow and their patches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kubeply.core.diagnostics import CompileError
from kubeply.core.memory import memoize, memoize_briefly
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field, without
from kubeply.kube.embedded import Embedding
from kubeply.kube.kinds import containers_of
from kubeply.kube.schema import named_type
from kubeply.language.merge.drafts import CONVENIENCE
from kubeply.operators.workflows.patching import patched
from kubeply.operators.workflows.templates import Template, calls_in, spec_of, templates_of
from kubeply.syntax import parse_embedded
from kubeply.syntax.emit import emit

MAIN = "main"
ARGOS_CONTAINERS = ("init", "wait", "supervisor")
POD_SPEC = named_type("PodSpec")
# A manifest or a patch, which Argo keeps as text.
DOCUMENT = Embedding(POD_SPEC, memoize(parse_embedded), emit)
# A step that has none of its own takes these from the DAG or steps that call it, before the workflow's.
FROM_CALLER = ("nodeSelector", "affinity", "tolerations")
_IN_BOTH = (*FROM_CALLER, "securityContext", "schedulerName", "serviceAccountName", "automountServiceAccountToken")
# The pod's fields that a template has under the same name.
IN_TEMPLATE = (*_IN_BOTH, "priorityClassName", "activeDeadlineSeconds", "hostAliases", "volumes")
_OF_TEMPLATE = {**{key: key for key in (*IN_TEMPLATE, "resourceClaims")}, "resources": "podResources"}
_OF_WORKFLOW = {
    **{key: key for key in (*_IN_BOTH, "imagePullSecrets", "hostNetwork", "dnsPolicy", "dnsConfig", "resourceClaims")},
    "priorityClassName": "podPriorityClassName",
    "resources": "podResources",
}
_NEVER = node_of("Never", CONVENIENCE)
_CONTAINER_KEYS = frozenset(named_type("Container").fields)


def document_in(text: Node) -> Node:
    """`ABSENT` for text that is no mapping until Argo has put its values in."""
    try:
        document = DOCUMENT.document_of(text) if text.text else ABSENT
    except CompileError:
        return ABSENT
    return document if type(document) is Map else ABSENT


def own_patch(spec: Node, template: Node) -> Node:
    return template["podSpecPatch"] or spec["templateDefaults"]["podSpecPatch"]


def pod_of(workflow: Node, step: Template, *, has_own_patch: bool = True) -> Node:
    """Less the containers that Argo adds, and the claims of `volumeClaimTemplates`."""
    spec, template = spec_of(workflow), step.node
    pod = _own_pod(template, step.type)
    if defaults := spec["templateDefaults"]:
        below = _own_pod(defaults, step.type)
        own = {each["key"].text for each in pod["spec"]["tolerations"]}
        kept = [each for each in below["spec"]["tolerations"] if each["key"].text not in own]  # these merge by key
        pod = _before(patched(below, pod, named_type("PodTemplateSpec")), "tolerations", kept if own else ())
    inherited = {key: spec[native] for key, native in _OF_WORKFLOW.items() if native in spec}
    inherited |= {key: found[0] for key, found in from_callers(workflow, step).items() if len(found) == 1}
    stated = {key: node for key, node in pod["spec"].fields.items() if node or node.text or key not in inherited}
    pod = with_field(pod, ["spec"], Map({"restartPolicy": _NEVER, **inherited, **stated}, template.origin))
    mounted = {mount["name"].text for each in containers_of(pod["spec"]) for mount in each["volumeMounts"]}
    mounted -= {volume["name"].text for volume in pod["spec"]["volumes"]}
    pod = _before(pod, "volumes", [volume for volume in spec["volumes"] if volume["name"].text in mounted])
    pod = _before(pod, "hostAliases", spec["hostAliases"].items)
    pod = with_field(pod, ["metadata"], patched(spec["podMetadata"], pod["metadata"], named_type("ObjectMeta")))
    for text in (spec["podSpecPatch"], own_patch(spec, template) if has_own_patch else ABSENT):
        pod = with_field(pod, ["spec"], patched(pod["spec"], document_in(text), POD_SPEC))
    return pod


def _before(pod: Node, key: str, items: Sequence[Node]) -> Node:
    return with_field(pod, ("spec", key), Seq([*items, *pod["spec"][key]], items[0].origin)) if items else pod


def _own_pod(template: Node, type_: str) -> Node:
    fields = {key: template[native] for key, native in _OF_TEMPLATE.items() if native in template}
    if "{{" in template["activeDeadlineSeconds"].text:
        del fields["activeDeadlineSeconds"]
    for key, containers in (
        ("containers", _containers(template, type_)),
        ("initContainers", template["initContainers"]),
    ):
        if items := [without(each, frozenset(each.fields.keys() - _CONTAINER_KEYS)) for each in containers]:
            fields[key] = Seq(items, items[0].origin)
    return with_field(node_of({"spec": fields}, template.origin), ["metadata"], template["metadata"] or ABSENT)


def _containers(template: Node, type_: str) -> Iterator[Node]:
    own = template[type_]
    if type_ in ("container", "script") and type(own) is Map:
        yield Map({**own.fields, "name": node_of(MAIN, own.origin)}, own.origin)
    for container in own["containers"] if type_ == "containerSet" else ():
        mounts = [*own["volumeMounts"], *container["volumeMounts"]]
        yield with_field(container, ["volumeMounts"], Seq(mounts, mounts[0].origin)) if mounts else container
    yield from template["sidecars"]


def from_callers(workflow: Node, step: Template) -> Mapping[str, Sequence[Node]]:
    """For each field that some caller hands down, the different values that the step gets."""
    spec, found = spec_of(workflow), {}
    callers = _callers(workflow).get(step.node, ())
    for key in (key for key in FROM_CALLER if any(caller[key] for caller in callers)):
        values = (caller[key] or spec[key] for caller in callers)
        found[key] = list({str(value.plain()): value for value in values}.values())
    return found


@memoize_briefly
def _callers(workflow: Node) -> Mapping[Node, list[Node]]:
    templates = templates_of(workflow)
    named = {each.name: each.node for each in templates if not each.within}
    callers = defaultdict(list)
    for template in templates:
        for _, call in calls_in(template.node):
            callers[call["inline"] or named.get(call["template"].text, ABSENT)].append(template.node)
    return callers
