"""Whether the cluster has a runtime for the model and can fetch it, and what the runtime makes of the pod."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.cluster import Reference, World, cluster_check, references
from kubeply.checks.cluster.names import reference_faults
from kubeply.checks.cluster.webhooks import skipped_namespace
from kubeply.checks.embedded import pod_template_manifest
from kubeply.checks.kubernetes.resources import REQUEST_OVER_LIMIT, amount_of
from kubeply.checks.kubernetes.templates import MISSING_VOLUME, pods_are_complete
from kubeply.checks.placement.codes import RESOURCE_QUOTA
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean, nearest, suggest
from kubeply.core.nodes import Node, node_of
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.operators.kserve.checks.components import KINDS
from kubeply.operators.kserve.checks.containers import final_image, layout_faults, runtime_containers
from kubeply.operators.kserve.fields import GROUP, WORKER, components_of, mode_of, model_of, storage_uri
from kubeply.operators.kserve.pods import ADDED_VOLUMES, USUAL_SIZE, has_runtime, role_of
from kubeply.operators.kserve.runtimes import (
    CLUSTER_WIDE,
    NAMESPACED,
    STOCK_FORMATS,
    format_of,
    formats_of,
    on_runtime,
    part_for,
    protocol_of,
    runtime_for,
    speaks,
)

KSERVE_RUNTIME = Code(
    "kserve-runtime",
    trigger="No ServingRuntime serves a model's format, or the one that it names cannot; or (a warning) the service "
    "undoes the runtime's `tolerations` or is given its `args`.",
    effect="The service is accepted and is never ready.",
    fix="Correct `modelFormat` or `runtime`, or add a runtime that lists the format with `autoSelect: true`.",
    versions="KServe, all",
)
KSERVE_STORAGE = Code(
    "kserve-storage",
    trigger="A `storageUri` has a scheme that neither KServe nor any known ClusterStorageContainer can fetch.",
    effect="The service is accepted and is never ready.",
    fix="Use a scheme that the message lists, or `allow` this code if the cluster has a container for it.",
    versions="KServe, all",
)

_STORAGE = f"{GROUP}/ClusterStorageContainer"
_STOCK_SELECTOR = node_of({"matchExpressions": [{"key": "control-plane", "operator": "DoesNotExist"}]})
_SCHEMES = ("file", "gs", "hdfs", "hf", "http", "https", "oci", "oci+native", "pvc", "s3", "webhdfs")


def _uris(service: Manifest) -> Iterator[Node]:
    for _, holder in components_of(service.node):
        yield from (storage_uri(holder), *(each["uri"] for each in holder["storageUris"]))


@references(KINDS)
def native_names(service: Manifest) -> Iterator[Reference]:
    namespace = service.namespace
    for uri in _uris(service):
        if uri.text.startswith("pvc://"):
            claim = node_of(uri.text.removeprefix("pvc://").partition("/")[0], uri.origin)
            yield Reference("PersistentVolumeClaim", claim, namespace, "the pod stays pending")
    for _, holder in components_of(service.node):
        # Either kind will do, so `runtime_serves_the_model` reports on these.
        runtime = model_of(holder)["runtime"]
        yield Reference(NAMESPACED, runtime, namespace, is_optional=True)
        yield Reference(CLUSTER_WIDE, runtime, None, is_optional=True)
        yield Reference(_STORAGE, holder["storageContainerName"], None, "the service is never ready")
        for metric in holder["autoScaling"]["metrics"]:
            name = metric["external"]["authenticationRef"]["authenticationRef"]["name"]
            yield Reference(
                "keda.sh/TriggerAuthentication", name, namespace, "KEDA cannot read the metric", is_fatal=False
            )


@cluster_check(KINDS)
def model_can_be_fetched(service: Manifest, world: World) -> Iterator[Finding]:
    for uri in _uris(service):
        scheme, has_scheme, _ = uri.text.partition("://")
        if not has_scheme or scheme in _SCHEMES:
            continue
        formats = [each for container in world.all(_STORAGE) for each in container["spec"]["supportedUriFormats"]]
        if not any(_may_fetch(each, uri.text) for each in formats):
            report = KSERVE_STORAGE.error if world.is_complete(_STORAGE) else KSERVE_STORAGE.warning
            help = did_you_mean(scheme, _SCHEMES, or_list="use one of")
            yield report(uri, f"KServe cannot fetch from `{scheme}://`", help=help).unlisted()


def _may_fetch(uri_format: Node, uri: str) -> bool:
    """A pattern is taken to match, unless it plainly starts with another scheme."""
    if "prefix" in uri_format:
        return uri.startswith(uri_format["prefix"].text)
    plain = re.match(r"\^?([a-z0-9]+)\??://", uri_format["regex"].text)
    return not plain or uri.partition("://")[0] in (plain[1], plain[1][:-1])


@cluster_check(KINDS)
def runtime_serves_the_model(service: Manifest, world: World) -> Iterator[Finding]:
    if mode_of(service.node) == "ModelMesh":
        return
    namespace = service.namespace
    for pod in service.pods:
        if not has_runtime(pod):
            yield from _default_sizes(pod.spec["containers"].first, "the webhook")
            continue
        predictor = service.spec["predictor"] if role_of(pod) is WORKER else pod.holder
        runtimes = [*world.all(NAMESPACED, namespace), *world.all(CLUSTER_WIDE)]
        named, runtime = model_of(predictor)["runtime"], runtime_for(predictor, runtimes)
        yield from layout_faults(service, pod, runtime) if role_of(pod) is WORKER else final_image(pod, runtime)
        if runtime:
            yield from _unusable(predictor, runtime) if not world.is_deployed(runtime) else ()
            yield from _unsuited(predictor, runtime) if named else ()
            yield from _on_runtime(pod, runtime, service)
        elif named.text:
            # A runtime of either kind may be the one that was meant.
            kind, where = (CLUSTER_WIDE, None) if world.all(CLUSTER_WIDE) else (NAMESPACED, namespace)
            is_certain = where is None
            yield from reference_faults(Reference(kind, named, where, "the service is never ready", is_certain), world)
        else:
            yield from _no_runtime(predictor, runtimes, world.is_complete(CLUSTER_WIDE))
        is_stock = named.text.startswith("kserve-") if named.text else format_of(predictor) in STOCK_FORMATS
        if not runtime and is_stock and "workerSpec" not in predictor:
            yield from _default_sizes(pod.main, "the stock runtime")
            yield from _default_limits(pod, namespace, world)


def _unusable(predictor: Node, runtime: Node) -> Iterator[Finding]:
    """A runtime that the project deploys is checked by itself."""
    for finding in runtime_containers(runtime):
        at = model_of(predictor)["runtime"] or model_of(predictor)
        yield finding._replace(at=at, also=(("its containers are", finding.at),))


def _default_limits(pod: Pod, namespace: str, world: World) -> Iterator[Finding]:
    for quota in (each["spec"] for each in world.all("ResourceQuota", namespace)):
        for name, usual in USUAL_SIZE.items() if not (quota["scopes"] or quota["scopeSelector"]) else ():
            most = amount_of(cap := quota["hard"][f"limits.{name}"])
            if name not in pod.main["resources"]["limits"] and most is not None and most < (amount_of(usual) or 0):
                yield RESOURCE_QUOTA.warning(
                    model_of(pod.holder)["resources"] or model_of(pod.holder),
                    f"the stock runtime gives this a `{name}` limit of {usual.text}, and a quota allows {cap.text}",
                    note="unless that default was changed, the pod is refused",
                    help=f"set `{name}` in both `resources.requests` and `resources.limits`",
                    also=[("the quota is set", cap)],
                )


@cluster_check(KINDS)
def webhook_sees_the_pods(service: Manifest, world: World) -> Iterator[Finding]:
    holders = [holder for _, holder in components_of(service.node)] if mode_of(service.node) != "ModelMesh" else []
    if any(storage_uri(each) or model_of(each)["storage"] for each in holders):
        yield from skipped_namespace(service, world, ("kserve",), "pods", "its pods get no model", _STOCK_SELECTOR)
    elif any(each["logger"] or each["batcher"] for each in holders):
        effect = "its pods get no agent to log or batch requests"
        yield from skipped_namespace(service, world, ("kserve",), "pods", effect, _STOCK_SELECTOR)


def _no_runtime(predictor: Node, runtimes: list[Node], is_complete: bool) -> Iterator[Finding]:
    model, wanted = model_of(predictor), format_of(predictor)
    at = model["modelFormat"]["name"] or model
    seen = {each["name"].text for runtime in runtimes for each in runtime["spec"]["supportedModelFormats"]}
    if wanted and is_complete:
        help = did_you_mean(wanted, seen, or_list="the formats are")
        if wanted in seen:
            help = (
                "name one in `runtime`: none that lists it has `autoSelect` for this version, "
                "protocol and number of nodes"
            )
        yield KSERVE_RUNTIME.error(at, f"the cluster has no runtime for the format `{wanted}`", help=help)
    elif wanted not in {*seen, *STOCK_FORMATS} and (guess := nearest(wanted, {*seen, *STOCK_FORMATS})):
        yield KSERVE_RUNTIME.warning(at, f"no known runtime has the format `{wanted}`", help=suggest(guess))


def _unsuited(predictor: Node, runtime: Node) -> Iterator[Finding]:
    model, spec = model_of(predictor), runtime["spec"]
    at, help = model["runtime"], "name another runtime"
    if spec["disabled"]:
        lack = "is disabled"
    elif format_of(predictor) and not formats_of(runtime, predictor):
        lack = (
            f"does not serve the format `{format_of(predictor)} {model['modelFormat']['version'].text}".rstrip() + "`"
        )
        formats = {each["name"].text for each in spec["supportedModelFormats"]} - {format_of(predictor)}
        at, help = model["modelFormat"]["name"] or at, did_you_mean(format_of(predictor), formats, or_list="it serves")
    elif protocol_of(predictor) and not speaks(runtime, protocol_of(predictor)):
        lack, at = f"does not support the protocol `{protocol_of(predictor)}`", model["protocolVersion"] or at
    elif "workerSpec" in predictor and "workerSpec" not in spec:
        lack = "has no `workerSpec`, so it cannot span several nodes"
    else:
        return
    message = f"the runtime {describe(model['runtime'])} {lack}"
    yield KSERVE_RUNTIME.error(at, message, help=help, also=[("the runtime is", runtime["metadata"]["name"])])


def _on_runtime(pod: Pod, runtime: Node, service: Manifest) -> Iterator[Finding]:
    part, name = part_for(pod, runtime), describe(runtime["metadata"]["name"])
    lower = part["containers"].named(role_of(pod).main)
    yield from _sizes_conflict(pod.main, lower["resources"], f"the runtime {name}", is_certain=True)
    own = pod.spec["tolerations"]
    for lost in part["tolerations"] if own else ():
        if not any(each["key"].text in ("", lost["key"].text) for each in own):
            message = (
                f"these `tolerations` replace those of the runtime {name}, which tolerates {describe(lost['key'])}"
            )
            yield KSERVE_RUNTIME.warning(own, message, help="repeat that one here", also=[("it is", lost)])
    if pod.main["command"] and lower["args"]:
        message = f"this `command` is given the `args` of the runtime {name}, before any of its own"
        help = "to run a command of your own, use a container in place of `model`"
        yield KSERVE_RUNTIME.warning(pod.main["command"], message, help=help, also=[("they are", lower["args"])])
    names = (mount["name"] for container in pod.spec["containers"] for mount in container["volumeMounts"])
    mounts = [name for name in names if name.text not in ADDED_VOLUMES]
    for finding in (
        pods_are_complete(pod_template_manifest(on_runtime(pod, runtime).template, service.target)) if mounts else ()
    ):
        if finding.code == MISSING_VOLUME.name and finding.at in mounts:
            yield finding


def _default_sizes(container: Node, who: str) -> Iterator[Finding]:
    usual = node_of({"requests": USUAL_SIZE, "limits": USUAL_SIZE})
    return _sizes_conflict(container, usual, who, is_certain=False)


def _sizes_conflict(container: Node, given: Node, who: str, *, is_certain: bool) -> Iterator[Finding]:
    """A request or a limit that stands alone meets the other from `given`."""
    report = REQUEST_OVER_LIMIT.error if is_certain else REQUEST_OVER_LIMIT.warning
    own = container["resources"]
    for side, other, word, sign in (("requests", "limits", "limit", 1), ("limits", "requests", "request", -1)):
        for name, amount in own[side].fields.items():
            mine, theirs = amount_of(amount), amount_of(given[other][name])
            if name not in own[other] and mine is not None and theirs is not None and (mine - theirs) * sign > 0:
                yield report(
                    amount,
                    f"with no {word} for `{name}`, {who} gives it one of {given[other][name].text}, "
                    f"so the request is more than the limit",
                    note="the pod is then refused"
                    if is_certain
                    else "unless that default was changed, the pod is refused",
                    help=f"set `resources.{other}.{name}` too",
                    also=[(f"that {word} is", given[other][name])],
                )
