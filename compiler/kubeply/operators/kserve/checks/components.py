"""What the webhook asks of an InferenceService's name, components and storage."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Set

from kubeply.checks.common import WORKLOAD_NAME, name_faults
from kubeply.checks.registry import check
from kubeply.core import codes
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Role, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema import manifest_type
from kubeply.operators.kserve.fields import (
    MAIN,
    OLD_MODELS,
    PREDICTOR,
    components_of,
    inlined_key,
    inlined_keys,
    mode_of,
    model_of,
    service_suffix,
    storage_uri,
)

KSERVE_REFUSED = Code(
    "kserve-refused",
    trigger="An InferenceService has settings that KServe's webhook refuses.",
    effect="The object cannot be applied.",
    fix="Make the change that the message gives.",
    versions="KServe, all",
)
KSERVE_IGNORED = Code(
    "kserve-ignored",
    trigger="An InferenceService has a setting that KServe ignores or rewrites.",
    effect="The service does not do what it says. Under Argo CD, what is rewritten never comes into sync.",
    fix="Make the change that the message gives.",
    versions="KServe, all",
)

KINDS = ["InferenceService"]


@check(KINDS)
def name_fits(service: Manifest) -> Iterator[Finding]:
    suffix = max((service_suffix(*each) for each in components_of(service.node)), key=len, default="")
    if faults := list(name_faults(service, 63 - len(suffix), f"KServe names a Service `NAME{suffix}`")):
        yield from faults
    elif len(host := f"{service.name.text}{suffix}-{service.metadata['namespace'].text}".rstrip("-")) > 63:
        yield WORKLOAD_NAME.warning(
            service.name,
            f"the host name `{host}` has {len(host)} characters, and the limit is 63",
            note="KServe makes it so unless its `domainTemplate` was changed, and the service is then never ready",
            help="shorten the name; in a Task, `workloadName` sets it",
        )


@check(KINDS)
def components_are_accepted(service: Manifest) -> Iterator[Finding]:
    spec_type = manifest_type(service.api_version, service.kind.name, service.target).child("spec")
    for role, holder in components_of(service.node):
        known = spec_type.child(role.name).fields.keys()
        yield from _one_implementation(role, holder, known)
        yield from _storage_uris(holder)
        yield from _logger(holder["logger"])
        model = holder[inlined_key(holder, role)]
        if role is PREDICTOR and model["name"]:
            yield KSERVE_REFUSED.error(model["name"], "a model cannot have a `name`", help="remove it")
        if model is holder["model"] and model.is_set and role is PREDICTOR and "modelFormat" not in model:
            help = "add `modelFormat: {name: ...}`, by which KServe chooses a runtime"
            yield codes.MISSING_FIELD.error(
                model, "this `model` has no `modelFormat`", help=help, lacks=["modelFormat"]
            )
        if model["confidential"]["enabled"] and not model["storageUri"]:
            yield KSERVE_REFUSED.error(model["confidential"], "a confidential model needs a `storageUri`")
    predictor = service.spec["predictor"]
    if uri := predictor["containers"].named("transformer-container")["env"].named("STORAGE_URI"):
        yield KSERVE_REFUSED.error(
            uri, "`transformer-container` cannot have a `STORAGE_URI`", help="give it to the model"
        )
    protocol = predictor["containers"].first["env"].named("PROTOCOL")["value"]
    if protocol.is_set and protocol.text not in ("v1", "v2") and not model_of(predictor).is_set:
        yield KSERVE_REFUSED.error(
            protocol, f"`PROTOCOL` cannot be {describe(protocol)}", help="write `v1` or `v2`"
        ).unlisted()


def _one_implementation(role: Role, holder: Node, known: Set[str]) -> Iterator[Finding]:
    found = [(f"`{key}`", holder[key]) for key in inlined_keys(role) if key in holder]
    containers = holder["containers"]
    if own := containers.named(MAIN) if role.name == "predictor" and found else containers.first:
        found.append((f"the container {describe(own['name'])}", own["name"] or own))
    # A key that the CRD lacks, such as `alibi`, was meant for one, and the schema check reports it.
    if not found and holder.fields.keys() <= known:
        ways = "a `model`, or a container with an image" if role.name == "predictor" else "a container with an image"
        yield KSERVE_REFUSED.error(holder, f"the {role.name} has nothing to run", help=f"give it {ways}")
    for words, node in found[1:]:
        message = f"the {role.name} has both {found[0][0]} and {words}, and may have only one"
        yield KSERVE_REFUSED.error(node, message, help="remove one", also=[("the other is", found[0][1])])


def _storage_uris(holder: Node) -> Iterator[Finding]:
    uris = holder["storageUris"]
    if uris and (single := storage_uri(holder)).is_set:
        message = "`storageUris` cannot be used with a `storageUri`"
        yield KSERVE_REFUSED.error(uris, message, help="move that one into this list", also=[("it is", single)])
    folders = []
    for each in uris:
        path = each["mountPath"].text or "/mnt/models"
        if not path.startswith("/"):
            continue  # which the CRD refuses
        if path == "/" or ".." in path:
            message = "a `mountPath` must lie below `/`, with no `..` in it"
            yield KSERVE_REFUSED.error(each["mountPath"], message)
        elif not each["uri"].text.startswith("pvc://"):
            folders.append(path)
    if folders[1:] and posixpath.commonpath(folders) == "/":
        yield KSERVE_REFUSED.error(
            uris, "these downloads have no folder in common", help="put them under one, such as `/mnt`"
        )


def _logger(logger: Node) -> Iterator[Finding]:
    if logger.is_set and not logger["mode"]:
        help = "set it to `all`, `request` or `response`"
        yield KSERVE_REFUSED.error(logger, "this `logger` has no `mode`", help=help, lacks=["mode"])
    for key in ("path", "parameters", "key") if logger["storage"].is_set else ():
        if key not in logger["storage"]:
            yield KSERVE_REFUSED.error(logger["storage"], f"a logger's `storage` needs `{key}`", lacks=[key])


@check(KINDS)
def variables_are_allowed(service: Manifest) -> Iterator[Finding]:
    for pod in service.pods if service.target.version("kserve") >= (0, 18) else ():
        for container in containers_of(pod.spec):
            if variable := container["env"].named("PYTHONPATH"):
                help = "set it in the image, or in the ServingRuntime's command"
                yield KSERVE_REFUSED.error(variable["name"], "KServe does not allow `PYTHONPATH` in `env`", help=help)


@check(KINDS)
def nothing_is_rewritten(service: Manifest) -> Iterator[Finding]:
    """Argo CD compares what it applied with what the webhook stored."""
    if not service.target.has_argocd or service.is_manual or mode_of(service.node) == "ModelMesh":
        return
    note = "Argo CD then shows the service as out of sync for ever"
    for role, holder in components_of(service.node):
        key, containers = inlined_key(holder, role), holder["containers"]
        if role is PREDICTOR and key in OLD_MODELS:
            help = f"write `model` in its place, and give that `modelFormat: {{name: {key}}}`"
            yield KSERVE_IGNORED.warning(holder[key], f"the webhook rewrites `{key}` to `model`", note=note, help=help)
        is_renamed = not key and (role.name != "predictor" or (role is PREDICTOR and len(containers.items) == 1))
        if is_renamed and (name := containers.first["name"]).text not in ("", MAIN):
            message = f"the webhook renames this container to `{MAIN}`"
            yield KSERVE_IGNORED.warning(name, message, note=note, help="give it that name")
