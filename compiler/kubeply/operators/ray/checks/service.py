"""A RayService's applications and upgrades."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import not_one_of
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.core.nodes import Map, Node, Seq
from kubeply.operators.ray.checks.model import RAY_IGNORED_FIELD, Ray, below, gated, ray_check, refused, too_many_gpus
from kubeply.operators.ray.checks.runtime_env import embedded, misspelt_keys, runtime_env_faults

RAY_SERVE_CONFIG = Code(
    "ray-serve-config",
    trigger="`serveConfigV2` is not YAML, or has a key, a value or a repeated name or route that Ray Serve refuses.",
    effect="To Kubernetes it is only a string, so the cluster starts and the applications are never deployed.",
    fix="Correct the line that the message names. Serve's keys are in snake case, such as `num_replicas`.",
    versions="KubeRay, all",
)

_INCREMENTAL = "NewClusterWithIncrementalUpgrade"
_TIMEOUT = "ray.io/initializing-timeout"
_TOP_KEYS = "applications grpc_options http_options logging_config proxy_location target_capacity tracing_config"
_APPLICATION_KEYS = "args autoscaling_policy deployments import_path logging_config name route_prefix runtime_env"
_DEPLOYMENT_KEYS = (
    "autoscaling_config graceful_shutdown_timeout_s graceful_shutdown_wait_loop_s health_check_period_s "
    "health_check_timeout_s logging_config max_concurrent_queries max_ongoing_requests max_queued_requests "
    "max_replicas_per_node name num_replicas placement_group_bundles placement_group_strategy ray_actor_options "
    "request_router_config route_prefix user_config"
)
_ACTOR_KEYS = "accelerator_type label_selector memory num_cpus num_gpus object_store_memory resources runtime_env"


@ray_check(["RayService"])
def retired_thresholds(service: Ray) -> Iterator[Finding]:
    for key in ("serviceUnhealthySecondThreshold", "deploymentUnhealthySecondThreshold"):
        if key in service.spec and service.version >= (1, 1):
            message = f"from 1.1 KubeRay does not read `{key}`, and replaces no cluster for being unhealthy"
            yield RAY_IGNORED_FIELD.warning(service.spec[key], message, help="remove it")


@ray_check(["RayService"])
def serve_config(service: Ray) -> Iterator[Finding]:
    text = service.spec["serveConfigV2"]
    if not text.text:
        return
    config, faults = embedded(text, "serveConfigV2", RAY_SERVE_CONFIG)
    yield from faults
    if not config.is_set:
        return
    yield from (slips := list(_keys(config, _TOP_KEYS)))
    applications = config["applications"]
    if type(applications) is not Seq and not slips:
        message = "`serveConfigV2` needs a list of `applications`"
        yield RAY_SERVE_CONFIG.error(text, message, help="write `applications: [{name: ..., import_path: ...}]`")
    yield from _repeated(applications, "name", "default")
    yield from _repeated(applications, "route_prefix", "/")
    for application in applications:
        yield from _application(application)
        yield from _repeated(application["deployments"], "name", "")
        for deployment in application["deployments"]:
            yield from _deployment(service, deployment)
    port = config["http_options"]["port"]
    declared = service.head.main["ports"].named("serve") or service.spec.at("serveService", "spec", "ports")
    served = declared["containerPort"].integer or declared.named("serve")["port"].integer or 8000
    if port.integer and port.integer != served:
        message = f"`http_options` in `serveConfigV2` moves Serve to {port.integer}, but its Service goes to {served}"
        help = f"declare `{{name: serve, containerPort: {port.integer}}}` on the head and the workers"
        yield RAY_SERVE_CONFIG.warning(port, message, help=help)


def _keys(mapping: Node, known: str) -> Iterator[Finding]:
    return misspelt_keys(mapping, known.split(), RAY_SERVE_CONFIG, "`serveConfigV2`")


def _repeated(items: Node, key: str, default: str) -> Iterator[Finding]:
    seen: dict[str, Node] = {}
    for item in items:
        value = item[key].text if key in item.fields else default
        if value and (first := seen.setdefault(value, item)) is not item:
            # What an omitted route means depends on the version of Ray.
            is_certain = key == "name" or (key in item and key in first)
            yield (RAY_SERVE_CONFIG.error if is_certain else RAY_SERVE_CONFIG.warning)(
                item[key] or item,
                f"two items in `serveConfigV2` have the `{key}` `{value}`",
                help=f"give each its own `{key}`",
                also=[("the first is", first[key] or first)],
            )


def _application(application: Node) -> Iterator[Finding]:
    yield from (slips := list(_keys(application, _APPLICATION_KEYS)))
    path, route = application["import_path"], application["route_prefix"]
    help = "write `import_path: MODULE:ATTRIBUTE`"
    if not path.text and not slips:
        yield RAY_SERVE_CONFIG.error(application, "this application in `serveConfigV2` has no `import_path`", help=help)
    elif path.text and not re.fullmatch(r"[^:]+:[^:]+|[^:.][^:]*\.[^:.]+", path.text[:1000]):
        yield RAY_SERVE_CONFIG.error(path, "this `import_path` in `serveConfigV2` names no attribute", help=help)
    if route.text not in ("", "/") and not re.fullmatch(r"/[^{}]*[^/{}]", route.text):
        message = f"Serve refuses the `route_prefix` {describe(route)} in `serveConfigV2`"
        yield RAY_SERVE_CONFIG.error(route, message, help="start it with `/`, and use no wildcard or final `/`")
    yield from runtime_env_faults(application["runtime_env"], can_upload=False)


def _deployment(service: Ray, deployment: Node) -> Iterator[Finding]:
    yield from _keys(deployment, _DEPLOYMENT_KEYS)
    if type(deployment) is Map and "name" not in deployment:
        yield RAY_SERVE_CONFIG.error(deployment, "this deployment in `serveConfigV2` has no `name`", help="add it")
    count, scaling, actor = (deployment[key] for key in ("num_replicas", "autoscaling_config", "ray_actor_options"))
    if count.integer is not None and scaling:
        message = "Serve refuses a fixed `num_replicas` beside `autoscaling_config` in `serveConfigV2`"
        yield RAY_SERVE_CONFIG.error(count, message, help="write `auto`, or remove it", also=[("scaling is", scaling)])
    low, high = scaling["min_replicas"].integer, scaling["max_replicas"].integer
    if low is not None and high is not None and low > high:
        message = "`min_replicas` is above `max_replicas` in `serveConfigV2`"
        yield RAY_SERVE_CONFIG.error(scaling["min_replicas"], message, help="lower it")
    yield from _keys(actor, _ACTOR_KEYS)
    yield from runtime_env_faults(actor["runtime_env"], can_upload=False)
    yield from too_many_gpus(service, actor["num_gpus"], "num_gpus")


@ray_check(["RayService"])
def upgrades(service: Ray) -> Iterator[Finding]:
    if service.version < (1, 3):
        return
    strategy = service.spec["upgradeStrategy"]
    if name := service.head.holder.at("headService", "metadata", "name"):
        yield refused(name, "a `name` on the `headService` of a RayService", "remove it; each cluster needs its own")
    yield from not_one_of(strategy, "type", ["NewCluster", "None"] + [_INCREMENTAL] * (service.version >= (1, 5)))
    if service.version < (1, 5):
        return
    yield from below(service.spec, "rayClusterDeletionDelaySeconds", 0)
    timeout = service.annotation(_TIMEOUT)
    is_duration = re.fullmatch(r"\+?(?:[0-9]+|(?:[0-9.]++(?:ns|us|µs|ms|s|m|h))+)", timeout.text)
    if timeout.text and not (is_duration and re.search("[1-9]", timeout.text)):
        yield refused(
            timeout, f"a `{_TIMEOUT}` that is not a positive duration", "write seconds, or a form such as `5m`"
        )
    if strategy["type"].text == _INCREMENTAL:
        yield from _incremental(service, strategy)


def _incremental(service: Ray, strategy: Node) -> Iterator[Finding]:
    if service.version < (1, 7):
        finding = gated(strategy["type"], "an incremental upgrade", "RayServiceIncrementalUpgrade")
        yield finding._replace(note="without the gate, KubeRay starts no new cluster for an upgrade at all")
    if not service.autoscaling:
        yield refused(strategy["type"], "an incremental upgrade without `enableInTreeAutoscaling`", "turn it on")
    options = strategy["clusterUpgradeOptions"]
    if not options.is_set:
        what = "an incremental upgrade without `clusterUpgradeOptions`"
        yield refused(strategy, what, "add them", lacks=["clusterUpgradeOptions"])
        return
    if options["gatewayClassName"].value == "":
        yield refused(options["gatewayClassName"], "an empty `gatewayClassName`", "name the Gateway's class")
    yield from below(options, "intervalSeconds", 1)
    for key in ("maxSurgePercent", "stepSizePercent"):
        if not 0 <= (options[key].integer or 0) <= 100:
            yield refused(options[key], f"a `{key}` outside 0 to 100", "write a percentage")
    step, surge = options["stepSizePercent"], options["maxSurgePercent"]
    if service.version >= (1, 7) and surge.integer is not None and (step.integer or 0) > surge.integer:
        yield refused(step, "a `stepSizePercent` above `maxSurgePercent`", "lower it", surge)
