"""PodTemplates are layers as they are. What Flyte would have made of them differs, and is warned of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.nodes import Node, Null, node_of, walk, with_field
from kubeply.features.importing.destination import Destination, document_name
from kubeply.features.importing.style import documents_text, escaped
from kubeply.kube.kinds import containers_of
from kubeply.language.importing.losses import IMPORT_DIFFERS, NOT_IMPORTED
from kubeply.syntax import parse_documents

_STAND_INS = ("default", "primary", "default-init", "primary-init")
_KEYED_IN_CONTAINER = ("env", "envFrom", "ports", "volumeMounts")
_KEYED_IN_POD = ("volumes", "tolerations", "imagePullSecrets")


def pod_template_files(templates: Sequence[Node], destination: Destination, findings: list[Finding]) -> dict[str, str]:
    files = {}
    seen: dict[tuple[str, str], Node] = {}
    has_others = len(templates) > 1 or bool(destination.documents.defaults)
    for template in templates:
        findings += _differences(template, has_others)
        if destination.holds(template.origin.source):
            continue
        metadata = template["metadata"]
        name, namespace = metadata["name"].text, metadata["namespace"].text
        key = name, namespace if name == "default" else ""
        if (first := seen.setdefault(key, template)) is not template:
            if first["template"].plain() == template["template"].plain():
                continue
            name = destination.free_profile_name(f"{name}-{namespace}")
        elif namespace in destination.documents.defaults if name == "default" else destination.has_profile(name):
            message = f"the project already has a Profile or PodTemplate named `{name}`"
            findings.append(codes.DUPLICATE_NAME.error(metadata["name"], message, help="rename one, or remove it"))
            continue
        if (name := document_name(name)) != metadata["name"].text:
            message = f"this PodTemplate is renamed `{name}`, since a layer is known by its name alone"
            findings.append(IMPORT_DIFFERS.warning(metadata, message))
            template = with_field(template, ("metadata", "name"), node_of(name))
        path = destination.free_path("profiles", f"{name}-{key[1]}")
        destination.claim_profile(name, path)
        files[path] = _text(template)
    return files


def _text(template: Node) -> str:
    """The file itself, comments and all, if it is this one document and means the same as a layer."""
    source = template.origin.source
    first, *others = parse_documents(source, [])
    has_nulls = any(isinstance(node, Null) and not node.is_blank for node in walk(first))
    if not (others or has_nulls or "${{" in source.text) and first["metadata"].plain() == template["metadata"].plain():
        return source.text
    return documents_text([escaped(template.plain())])


def _differences(template: Node, has_others: bool) -> Iterator[Finding]:
    spec, name = template["template"]["spec"], template["metadata"]["name"]
    for container in containers_of(spec):
        yield from _container_differences(container)
    lists = {key: each[key] for each in containers_of(spec) for key in _KEYED_IN_CONTAINER if each[key]}
    lists |= {key: spec[key] for key in _KEYED_IN_POD if spec[key]}
    if lists:
        message = f"Flyte puts a task's {listing(lists)} after these, and here items with the same key become one"
        yield IMPORT_DIFFERS.warning(next(iter(lists.values())), message, help="this matters only where a key repeats")
    if terms := spec.at("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"):
        message = "in Flyte a node may meet these terms or a task's, and here it must meet both"
        yield IMPORT_DIFFERS.warning(
            terms, message, help="if either set of terms is enough, write both in the task, after `$patch: replace`"
        )
    for key in ("restartPolicy", "serviceAccountName"):
        if key in spec and spec[key].text != "Never":
            yield IMPORT_DIFFERS.warning(
                spec[key],
                f"Flyte sets its own `{key}` over this one, and here it takes effect",
                help="remove it from the PodTemplate unless you want that",
            )
    if name.text == "default":
        message = "a PodTemplate named `default` applies to every task here, even one that uses another template"
        yield IMPORT_DIFFERS.warning(
            name, message, note="Flyte uses only one PodTemplate for a task", help="rename it to make it optional"
        )
    elif has_others:
        message = "Flyte uses this PodTemplate in place of the default one, and here the two are merged"
        yield IMPORT_DIFFERS.warning(name, message, help="look in the default one for what its tasks should not get")


def _container_differences(container: Node) -> Iterator[Finding]:
    name = container["name"]
    if name.text == "primary-init":
        yield NOT_IMPORTED.warning(
            name,
            "`primary-init` configures Flyte's co-pilot, and is ignored here",
            help="remove it, or put a sidecar of your own in `pod.initContainers`",
        )
    elif name.text not in _STAND_INS:
        yield IMPORT_DIFFERS.warning(
            name,
            f"Flyte drops the container `{name.text}` unless the task has one of that name, and here it is added",
            help="remove it, or name it `default` or `primary` if it is meant for the task's own containers",
        )
    if name.text != "primary-init" and container["command"]:
        yield IMPORT_DIFFERS.warning(
            container["command"],
            "Flyte puts this `command` in front of a task's, and here a task's replaces it",
            help="if it is a prefix, move it to `wrapper` in a Profile, which also works for Ray",
        )
    if name.text != "primary-init" and container["args"]:
        message = "Flyte puts these `args` in front of a task's, and here a task's replace them"
        yield IMPORT_DIFFERS.warning(container["args"], message, help="repeat them in each task that sets `args`")
