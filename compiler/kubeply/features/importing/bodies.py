"""The body of a typed Task that should give these manifests. Whether it does is for the trial to say."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from kubeply.core.diagnostics import Refusal
from kubeply.core.nodes import ABSENT, Node, node_of, with_field, without
from kubeply.features.importing.kinds import SHIPPED
from kubeply.features.importing.lifting import common, remainder
from kubeply.features.importing.style import Data, escaped
from kubeply.kube.embedded import EMBEDDINGS
from kubeply.kube.kinds import Kind, Pod, Role
from kubeply.kube.schema import is_namespaced
from kubeply.kube.target import Target

_ANY_CLUSTER = Target()
_NAME_LABEL = "app.kubernetes.io/name"
_IN_TRAINER = {"image": "image", "command": "command", "args": "args", "env": "env", "resourcesPerNode": "resources"}
_FIRST_IN_CONTAINER = ("name", "image", "command", "args")


def task_body(name: str, workload: Node, companions: Sequence[Node], has_conveniences: bool) -> Data:
    """With no workload, the task is just its `objects`."""
    body = _objects(workload, companions)
    if workload.is_set:
        kind = SHIPPED.kind_of(workload)
        workload = _without_conveniences(workload, kind) if has_conveniences else workload
        body |= {"type": kind.name, **_pods(workload, kind, has_conveniences), **_spec(workload, kind)}
        if not has_conveniences:
            body["conveniences"] = False
        if (own_name := workload["metadata"]["name"].text) != name:
            body["workloadName"] = own_name
    return dict(escaped(body))


def _fields(node: Node, *left_out: str) -> Data:
    return {key: child.plain() for key, child in node.fields.items() if key not in left_out}


def _objects(workload: Node, companions: Sequence[Node]) -> Data:
    """A Task's `labels` and `namespace` reach all its objects, so only what they all have can go there."""
    everything = [each for each in (workload, *companions) if each.is_set]
    metadata: Data = {}
    if workload.is_set or len(everything) > 1:
        spaces = [each["metadata"]["namespace"].text for each in everything if _is_namespaced(each)]
        if spaces and all(spaces) and (workload.is_set or len(set(spaces)) == 1):
            metadata["namespace"] = spaces[0]
        if labels := common([_fields(each["metadata"]["labels"]) for each in everything]):
            metadata["labels"] = labels

    def own_metadata(manifest: Node) -> Data:
        own = _fields(manifest["metadata"])
        is_given = _is_namespaced(manifest) and own.get("namespace") == metadata.get("namespace")
        return remainder(own, {key: value for key, value in metadata.items() if key == "labels" or is_given})

    objects = [_identity(each, own_metadata(each)) | _fields(each, "metadata") for each in companions]
    if workload.is_set:
        rest = own_metadata(workload)
        if "annotations" in rest:
            metadata["annotations"] = rest.pop("annotations")
        if len(rest) > 1:
            objects.insert(0, _identity(workload, rest))
    return {key: value for key, value in (("metadata", metadata), ("objects", objects)) if value}


def _is_namespaced(manifest: Node) -> bool:
    return is_namespaced(manifest["apiVersion"].text, manifest["kind"].text, _ANY_CLUSTER)


def _identity(manifest: Node, metadata: Data) -> Data:
    name = {"name": metadata["name"]} if "name" in metadata else {}
    return {"apiVersion": manifest["apiVersion"].text, "kind": manifest["kind"].text, "metadata": name | metadata}


def _pruned(node: Node, path: Sequence[str]) -> Node:
    """Less the value at `path`, and the mappings round it that held nothing else."""
    if path[0] not in node:
        return node
    inner = _pruned(node[path[0]], path[1:]) if path[1:] else ABSENT
    return with_field(node, path[:1], inner if inner or inner is node[path[0]] else ABSENT)


def _without_conveniences(workload: Node, kind: Kind) -> Node:
    spec = workload["spec"]
    if kind.name in ("Pod", "Job", "CronJob"):
        path = (*kind.roles[0].template, "spec", "restartPolicy")
        return _pruned(workload, path) if workload.at(*path).text == "Never" else workload
    if kind.name in ("Deployment", "StatefulSet"):
        for key, value in spec["selector"]["matchLabels"].fields.items():
            if spec.at("template", "metadata", "labels", key).text == value.text:
                workload = _pruned(workload, ("spec", "template", "metadata", "labels", key))
        if spec["selector"].plain() == {"matchLabels": {_NAME_LABEL: workload["metadata"]["name"].text}}:
            return _pruned(workload, ("spec", "selector"))
    is_undecided = spec.fields.keys().isdisjoint(("clusterSelector", "deletionPolicy", "deletionStrategy"))
    if kind.name == "RayJob" and is_undecided and spec["shutdownAfterJobFinishes"].value is True:
        return _pruned(workload, ("spec", "shutdownAfterJobFinishes"))
    return workload


def _spec(workload: Node, kind: Kind) -> Data:
    """The workload's own `spec`, less what `pod`, `container` and `roles` say."""
    if kind.name == "Pod":
        return {}
    pods = SHIPPED.pods_of(workload)
    for role in kind.roles:
        groups = [pod.group for pod in pods if pod.role == role.name]
        if role.group_key and groups != sorted(groups):
            # Groups that `roles` makes go by name, unless `spec` has given them their places.
            workload = with_field(workload, role.holder, node_of([{role.group_key: name} for name in groups]))
        elif groups:
            workload = _pruned(workload, role.holder or role.template)
    for key in _IN_TRAINER if kind.implied_main else ():
        workload = _pruned(workload, ("spec", "trainer", key))
    return {"spec": workload["spec"].plain()} if workload["spec"] else {}


def _pods(workload: Node, kind: Kind, has_conveniences: bool) -> Data:
    if kind.implied_main:
        trainer = workload["spec"]["trainer"]
        container = {key: trainer[field].plain() for field, key in _IN_TRAINER.items() if field in trainer}
        return {"container": container} if container else {}
    roles = {role.name: role for role in kind.roles}
    pods = [(roles[pod.role], pod) for pod in SHIPPED.pods_of(workload)]
    styles = [_style(pod, role) for role, pod in pods]
    if not pods or not kind.role_names:
        return styles[0] if styles else {}
    lifted = _lifted([role for role, _ in pods], styles, kind)
    members: dict[Role, dict[str, Data]] = {}
    for (role, pod), style in zip(pods, styles, strict=True):
        taken = {key: value for key, value in lifted.get("container", {}).items() if key not in role.reserved}
        own = remainder(style, {"pod": lifted.get("pod", {}), "container": taken})
        members.setdefault(role, {})[pod.group] = _native(workload, pod, role, has_conveniences) | own
    written = {role.name: _grouped(role, groups) if role.group_key else groups[""] for role, groups in members.items()}
    # Without conveniences, a role that needs no count is there only if the Task names it.
    written = {name: own for name, own in written.items() if own or (name == "submitter" and not has_conveniences)}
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


def _lifted(roles: Sequence[Role], styles: Sequence[Data], kind: Kind) -> Data:
    """What all pods share. A helper has no say in the fields that it does not inherit."""
    containers = [style.get("container", {}) for style in styles]
    container: Data = {}
    for key in containers[0] | containers[-1]:
        heirs = [each for role, each in zip(roles, containers, strict=True) if key not in role.reserved]
        if len(heirs) > 1 or len(heirs) == len(styles):
            container |= common([{key: each[key]} if key in each else {} for each in heirs])
    if kind.group == "ray.io" and len(styles) > 1 and "/" in str(container.get("resources")):
        del container["resources"]  # a head that is meant to have an accelerator says so under its own role
    pod = common([style.get("pod", {}) for style in styles])
    return {key: value for key, value in (("container", container), ("pod", pod)) if value}


def _native(workload: Node, pod: Pod, role: Role, has_conveniences: bool) -> Data:
    """A role's own fields, such as `replicas`."""
    rest = without(pod.template, frozenset(["metadata", "spec"]))
    if not role.template:
        return _fields(rest)
    native = _fields(pod.holder, role.group_key, *role.template) | ({role.template[0]: rest.plain()} if rest else {})
    if has_conveniences and native.get("rayStartParams") == {}:
        del native["rayStartParams"]
    if has_conveniences and role.has_one_by_default(workload) and native.get("replicas") == 1:
        del native["replicas"]
    if (resources := pod.holder["rayStartParams"]["resources"]).text:
        embedding = EMBEDDINGS["RayStartParams"]["resources"]
        with suppress(Refusal):
            if (document := embedding.read(resources)).fields and embedding.write(document) == resources.text:
                native["rayStartParams"]["resources"] = document.plain()
    return {key: native[key] for key in role.counts if key in native} | native


def _grouped(role: Role, groups: dict[str, Data]) -> Data:
    if list(groups) == [role.name]:
        return groups[role.name]
    if len(groups) == 1:
        return {"groups": groups}
    lifted = common([{key: value for key, value in own.items() if key not in role.counts} for own in groups.values()])
    return lifted | {"groups": {name: remainder(own, lifted) for name, own in groups.items()}}
