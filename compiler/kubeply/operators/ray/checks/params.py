"""`rayStartParams`, which KubeRay pastes unquoted into a shell as the flags of `ray start`."""

from __future__ import annotations

import json
from collections.abc import Iterator

from kubeply.checks.common import whole_number
from kubeply.core.diagnostics import Code, Finding, describe, nearest, suggest
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.core.quantity import parse_quantity
from kubeply.kube.kinds import Pod
from kubeply.kube.resources import gpu_count
from kubeply.operators.ray.checks.model import RAY_IGNORED_FIELD, Ray, ray_check
from kubeply.operators.ray.checks.shell import shown, surprises

RAY_START_PARAMS = Code(
    "ray-start-params",
    trigger="A key or value of `rayStartParams` is one that `ray start` refuses, or that the shell would break up.",
    effect="Ray exits as it starts, and the pod restarts for ever.",
    fix="Write the flag's name without dashes in front, sizes in bytes, and JSON inside single quotes.",
    versions="KubeRay, all",
)

_PORTS = (
    "port",
    "dashboard-port",
    "ray-client-server-port",
    "metrics-export-port",
    "dashboard-agent-listen-port",
    "dashboard-agent-grpc-port",
    "runtime-env-agent-port",
    "node-manager-port",
    "object-manager-port",
)
_SIZES = ("memory", "object-store-memory", "system-reserved-memory")
_INTEGERS = frozenset([*_PORTS, *_SIZES, "num-cpus", "num-gpus", "min-worker-port", "max-worker-port"])
_OTHERS = (
    "address autoscaling-config block cgroup-path dashboard-grpc-port dashboard-host disable-usage-stats "
    "enable-object-reconstruction enable-resource-isolation gcs-server-port head include-dashboard include-log-monitor "
    "labels labels-file log-color log-style no-monitor no-redirect-output node-ip-address node-name "
    "object-spilling-directory plasma-directory plasma-store-socket-name proxy-server-url ray-debugger-external "
    "raylet-socket-name redis-max-memory redis-password redis-shard-ports redis-username resources storage "
    "system-config system-reserved-cpu temp-dir tracing-startup-hook verbose worker-port-list"
)
_FLAGS = _INTEGERS.union(_OTHERS.split())
_HEAD_ONLY = ("port", "redis-shard-ports", "include-dashboard")
_SMALLEST_STORE = 75 * 2**20


@ray_check()
def start_params(ray: Ray) -> Iterator[Finding]:
    for pod in ray.pods:
        if params := pod.holder["rayStartParams"]:
            yield from _faults(params, pod.role == "head")
            yield from _against_resources(ray, pod, params)


def resources_fault(text: str) -> str:
    """Why Ray would refuse this JSON as custom resources, if it would."""
    try:
        resources = json.loads(text)
    except (ValueError, RecursionError):
        return "is not JSON"
    if not isinstance(resources, dict) or not all(isinstance(amount, int | float) for amount in resources.values()):
        return "must map names to numbers"
    return next(
        (f"cannot hold `{name}`, which has its own setting" for name in ("CPU", "GPU") if name in resources), ""
    )


@memoize
def _faults(params: Node, is_head: bool) -> tuple[Finding, ...]:
    faults = [fault for key, value in params.fields.items() if (fault := _fault(key, value, is_head))]
    return (*faults, *_port_clashes(params, is_head))


def _fault(key: str, value: Node, is_head: bool) -> Finding | None:
    text = value.text
    if key not in _FLAGS and (guess := nearest(key, _FLAGS)):
        # Newer releases of Ray have more flags, so only another spelling of a known one is sure to be wrong.
        is_certain = key.lower().replace("_", "").replace("-", "") == guess.replace("-", "")
        if is_certain or abs(len(key) - len(guess)) <= 2:
            report = RAY_START_PARAMS.error if is_certain else RAY_START_PARAMS.warning
            return report(value, f"`ray start` has no flag `--{key}`", help=suggest(guess))
    if key == "block" and text.lower() == "false":
        return RAY_IGNORED_FIELD.warning(value, "KubeRay always turns `block` on", help="remove it")
    if key in _HEAD_ONLY and not is_head:
        return RAY_START_PARAMS.error(
            value, f"`ray start` refuses `{key}` on a worker", help="set it on the head alone"
        )
    if value.value is None or (key in _INTEGERS and "$" in text):
        return None
    if key in _INTEGERS:
        return _integer_fault(key, value)
    return _shell_fault(key, value)


def _integer_fault(key: str, value: Node) -> Finding | None:
    number = whole_number(value.text.strip("'\"").replace("_", ""))
    if number is None:
        amount = parse_quantity(value.text) if key in _SIZES else None
        help = f"write it in bytes: `{int(amount)}`" if amount else "write a whole number"
        return RAY_START_PARAMS.error(
            value, f"`ray start` takes `{key}` as a whole number, not {describe(value)}", help=help
        )
    if key == "object-store-memory" and number < _SMALLEST_STORE:
        message = "`object-store-memory` is in bytes, and Ray needs at least 75 MiB"
        return RAY_START_PARAMS.error(value, message, help=f"write {_SMALLEST_STORE} or more")
    return None


def _shell_fault(key: str, value: Node) -> Finding | None:
    text = value.text.strip()
    is_json = key in ("resources", "system-config")
    help = """write it inside single quotes of its own, as in `"'{\\"a\\": 1}'"`""" if is_json else "quote it for bash"
    for sort, found in surprises(f"={text}"):
        if sort == "expansion":
            return None
        message = f"the shell that runs `ray start` would act on {shown(found)} in `{key}`"
        return RAY_START_PARAMS.error(value, message, help=help)
    if not is_json and " " not in text:
        return None
    import shlex  # few values need it

    try:
        words = shlex.split(text)
    except ValueError:
        words = []
    if is_json and text.startswith("{") and text != "{}":
        return RAY_START_PARAMS.error(value, f"the shell would strip the quotes from the JSON in `{key}`", help=help)
    if len(words) > 1 and not words[1].startswith("-"):
        return RAY_START_PARAMS.error(value, f"the shell would split `{key}` at its space", help=help)
    if key == "resources" and words and (fault := resources_fault(words[0])):
        return RAY_START_PARAMS.error(value, f"as Ray gets it from the shell, `resources` {fault}", help=help)
    return None


def _port_clashes(params: Node, is_head: bool) -> Iterator[Finding]:
    defaults = {"metrics-export-port": 8080, "dashboard-agent-listen-port": 52365}
    if is_head:
        defaults |= {"port": 6379, "dashboard-port": 8265, "ray-client-server-port": 10001}
    taken = {number: key for key, number in defaults.items() if key not in params}
    low = whole_number(params["min-worker-port"].text or "10002") or 0
    high = whole_number(params["max-worker-port"].text or "19999") or 0
    for key in _PORTS:
        number = whole_number(params[key].text)
        if not number or (not is_head and key in _PORTS[:3]):
            continue
        if number in taken:
            message = f"`{key}` takes port {number}, which is also Ray's `{taken[number]}`"
            yield RAY_START_PARAMS.error(params[key], message, help="choose another")
        elif low and low <= number <= high and "worker-port-list" not in params:
            message = f"`{key}` lies in the range that Ray keeps for its worker processes, {low} to {high}"
            yield RAY_START_PARAMS.error(params[key], message, help="choose a port outside it")
        taken[number] = key


def _against_resources(ray: Ray, pod: Pod, params: Node) -> Iterator[Finding]:
    resources = pod.main["resources"]
    store, limit = params["object-store-memory"], resources["limits"]["memory"]
    if store and 0 < (parse_quantity(limit.text) or 0) <= (whole_number(store.text) or 0):
        message = "`object-store-memory` leaves nothing of the container's memory limit"
        help = "keep it to about a third of the limit"
        yield RAY_START_PARAMS.error(store, message, help=help, also=[("the limit is", limit)])
    custom = params["resources"]
    if custom.text.startswith('"') and ray.version >= (1, 3) and "num-gpus" not in params and gpu_count(resources):
        message = "KubeRay cannot read `resources` in double quotes, and then leaves out `--num-gpus`"
        yield RAY_START_PARAMS.error(custom, message, help="put the JSON in single quotes, or set `num-gpus`")
