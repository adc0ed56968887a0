"""The body of a typed Task that should give these manifests. Whether it does is for the trial to say."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from kubeply.core.nodes import Node, node_of, with_field, without
from kubeply.features.importing.bundles import Bundle
from kubeply.features.importing.kinds import Kinds
from kubeply.features.importing.lifting import common, remainder
from kubeply.features.importing.style import escaped
from kubeply.kube.kinds import Kind, Pod, Presence, Role
from kubeply.language.importing import Data, Typing, pruned

_FIRST_IN_CONTAINER = ("name", "image", "command", "args")


def task_body(bundle: Bundle, kinds: Kinds, has_conveniences: bool) -> Data:
    """With no workload, the task is just its `objects`."""
    workload = bundle.workload
    body = _objects(workload, bundle.companions, list(bundle.generated.values()), kinds)
    if workload.is_set:
        kind = kinds.of(workload)
        typing = kinds.typing(kind)
        workload = typing.without_conveniences(workload) if has_conveniences else workload
        if typing.flat_body:
            parts = typing.flat_body(workload)
        elif (kind.layout.is_mapped and not kind.document.is_set) or not kind.roles:
            parts = {"spec": workload["spec"].plain()}
        else:
            parts = _pods(workload, kinds, has_conveniences) | {"spec": _spec(workload, kind, typing)}
        body |= {"type": kinds.type_of(kind), **{key: part for key, part in parts.items() if part}}
        if not has_conveniences:
            body["conveniences"] = False
        if (own_name := workload["metadata"]["name"].text) != bundle.name:
            body["workloadName"] = own_name
    return dict(escaped(body)) | config_maps_body(bundle, body.get("metadata", {}).get("labels", {}))


def config_maps_body(bundle: Bundle, labels: Data) -> Data:
    """Its `configMaps`, and patches for what those have beyond the task's `labels`."""
    config_maps = {key: {"data": each["data"].plain() or {}} for key, each in bundle.generated.items()}
    rests = (
        remainder(_fields(each["metadata"], "namespace"), {"labels": labels}) for each in bundle.generated.values()
    )
    patches = [{"kind": "ConfigMap", "metadata": {"name": rest["name"]} | rest} for rest in rests if len(rest) > 1]
    return {key: escaped(value) for key, value in (("configMaps", config_maps), ("patches", patches)) if value}


def _fields(node: Node, *left_out: str) -> Data:
    return {key: child.plain() for key, child in node.fields.items() if key not in left_out}


def _objects(workload: Node, companions: Sequence[Node], generated: Sequence[Node], kinds: Kinds) -> Data:
    """A Task's `labels` and `namespace` reach all its objects, so only what they all have can go there."""
    everything = [each for each in (workload, *companions, *generated) if each.is_set]
    metadata: Data = {}
    if workload.is_set or len(everything) > 1:
        spaces = [each["metadata"]["namespace"].text for each in everything if kinds.is_namespaced(each)]
        if spaces and all(spaces) and (workload.is_set or len(set(spaces)) == 1):
            metadata["namespace"] = spaces[0]
        if labels := common([_fields(each["metadata"]["labels"]) for each in everything]):
            metadata["labels"] = labels

    def own_metadata(manifest: Node) -> Data:
        own = _fields(manifest["metadata"])
        is_given = kinds.is_namespaced(manifest) and own.get("namespace") == metadata.get("namespace")
        return remainder(own, {key: value for key, value in metadata.items() if key == "labels" or is_given})

    objects = [_identity(each, own_metadata(each)) | _fields(each, "metadata") for each in companions]
    if workload.is_set:
        rest = own_metadata(workload)
        if "annotations" in rest:
            metadata["annotations"] = rest.pop("annotations")
        if len(rest) > 1:
            objects.insert(0, _identity(workload, rest))
    return {key: value for key, value in (("metadata", metadata), ("objects", objects)) if value}


def _identity(manifest: Node, metadata: Data) -> Data:
    name = {"name": metadata["name"]} if "name" in metadata else {}
    return {"apiVersion": manifest["apiVersion"].text, "kind": manifest["kind"].text, "metadata": name | metadata}


def _spec(workload: Node, kind: Kind, typing: Typing) -> Data:
    """The workload's own `spec`, less what `pod`, `container` and `roles` say."""
    if kind.name == "Pod":
        return {}
    pods = kind.pods_in(workload)
    for role in kind.roles:
        own = [pod for pod in pods if role.name_key or pod.role == role.name]
        names = [pod.group or pod.role for pod in own]
        is_counted = all(any(role.counts_in(pod.holder)) for pod in own) or not role.name_key
        is_in_order = names == sorted(names) and all(
            other < pod.role for pod in own for other in role.waits_for(pod.holder)
        )
        if role.list_key and (not (is_in_order and is_counted) or typing.lists_its_roles(workload)):
            # What `roles` makes needs a count and goes by name, unless `spec` has given it a place.
            workload = with_field(workload, role.holder, node_of([{role.list_key: name} for name in names]))
        elif names:
            workload = pruned(workload, role.holder or role.template)
    return _fields(workload["spec"])


def _pods(workload: Node, kinds: Kinds, has_conveniences: bool) -> Data:
    kind = kinds.of(workload)
    typing = kinds.typing(kind)
    roles = {role.name: role for role in kind.roles}
    if free := kind.free_role:
        roles = {pod.role: replace(free, name=pod.role) for pod in kind.pods_in(workload)}
    pods = [(roles[pod.role], pod) for pod in kind.pods_in(workload)]
    styles = [_style(pod, role) for role, pod in pods]
    if not pods or not (kind.role_names or kind.free_role):
        return styles[0] if styles else {}
    lifted = _lifted([role for role, _ in pods], styles, typing)
    members: dict[Role, dict[str, Data]] = {}
    for (role, pod), style in zip(pods, styles, strict=True):
        taken = {key: value for key, value in lifted.get("container", {}).items() if key not in role.reserved}
        own = remainder(style, {"pod": lifted.get("pod", {}), "container": taken})
        native = typing.role_fields(_native(workload, pod, role, has_conveniences), pod, has_conveniences)
        members.setdefault(role, {})[pod.group] = native | own
    written = {
        role.name: _grouped(role, groups, kinds) if role.group_key else groups[""] for role, groups in members.items()
    }
    unnamed_is_absent = [Presence.ON_REQUEST] if has_conveniences else [Presence.ON_REQUEST, Presence.BY_DEFAULT]
    needs_naming = {role.name for role in members if role.presence in unnamed_is_absent}
    written = {name: own for name, own in written.items() if own or name in needs_naming}
    return lifted | ({"roles": written} if written else {})


def _style(pod: Pod, role: Role) -> Data:
    """One pod as `container` and `pod`."""
    main = _container(pod.main)
    if main.get("name") == role.main:
        del main["name"]
    own = {"metadata": pod.template["metadata"].plain()} if pod.path and "metadata" in pod.template else {}
    own |= _fields(pod.spec, "containers")
    if sidecars := [_container(each) for each in pod.spec["containers"] if each is not pod.main]:
        own["containers"] = sidecars
    return {key: value for key, value in (("container", main), ("pod", own)) if value}


def _container(node: Node) -> Data:
    for key in ("requests", "limits"):
        for name, amount in node["resources"][key].fields.items():
            if amount.text.isdecimal() and len(amount.text) < 10:  # `cpu: 2` needs no quotes
                node = with_field(node, ("resources", key, name), node_of(int(amount.text)))
    return {key: node[key].plain() for key in _FIRST_IN_CONTAINER if key in node} | _fields(node)


def _lifted(roles: Sequence[Role], styles: Sequence[Data], typing: Typing) -> Data:
    """What all pods share. A helper has no say in the fields that it does not inherit."""
    containers = [style.get("container", {}) for style in styles]
    container: Data = {}
    for key in containers[0] | containers[-1]:
        heirs = [each for role, each in zip(roles, containers, strict=True) if key not in role.reserved]
        if len(heirs) > 1 or len(heirs) == len(styles):
            container |= common([{key: each[key]} if key in each else {} for each in heirs])
    if len(styles) > 1:
        container = {key: value for key, value in container.items() if not typing.stays_with_roles(key, value)}
    pod = common([style.get("pod", {}) for style in styles])
    return {key: value for key, value in (("container", container), ("pod", pod)) if value}


def _native(workload: Node, pod: Pod, role: Role, has_conveniences: bool) -> Data:
    """A role's own fields, such as `replicas`."""
    rest = without(pod.template, frozenset(["metadata", "spec"]))
    if not role.template:
        return _fields(rest)
    holder = with_field(pod.holder, role.template, rest) if rest else pruned(pod.holder, role.template)
    if role.shorthand and (inner := holder.at(*role.shorthand[1])):
        holder = with_field(pruned(holder, role.shorthand[1]), role.shorthand[:1], inner)
    native = _fields(holder, role.list_key)
    if has_conveniences and role.has_one_by_default(workload) and native.get("replicas") == 1:
        del native["replicas"]
    return {key: native[key] for key in role.counts if key in native} | native


def _grouped(role: Role, groups: dict[str, Data], kinds: Kinds) -> Data:
    if list(groups) == [role.name]:
        return groups[role.name]
    if len(groups) == 1:
        return {"groups": groups}
    lifted = common(
        [{key: value for key, value in own.items() if key not in role.counts} for own in groups.values()],
        kinds.divisible,
    )
    return lifted | {"groups": {name: remainder(own, lifted) for name, own in groups.items()}}
