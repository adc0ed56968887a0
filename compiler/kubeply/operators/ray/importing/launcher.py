"""Ray's old cluster-launcher format, as the manifest of a RayCluster that autoscales."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError, Finding, describe, did_you_mean
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field, without
from kubeply.language.importing import Data
from kubeply.language.importing.losses import IMPORT_DIFFERS, NOT_IMPORTED

_CARRIED = (
    *("cluster_name", "provider", "min_workers", "max_workers", "idle_timeout_minutes", "upscaling_speed"),
    *("head_node_type", "available_node_types", "head_node", "worker_nodes"),
    *("head_start_ray_commands", "worker_start_ray_commands"),
)
_CARRIED_IN_NODE_TYPE = ("min_workers", "max_workers", "resources", "node_config")
_RESOURCE_FLAGS = {
    "CPU": "num-cpus",
    "GPU": "num-gpus",
    "memory": "memory",
    "object_store_memory": "object-store-memory",
}
_KUBERAYS_OWN_FLAGS = ("head", "address", "redis-address", "autoscaling-config", "block", "no-monitor")
_RAY_PORTS = {"gcs-server": 6379, "dashboard": 8265, "client": 10001, "serve": 8000}
_DEFAULT_MAX_WORKERS = 2


def is_launcher(document: Node) -> bool:
    return "kind" not in document and "type" in document["provider"] and "cluster_name" in document


def ray_cluster(launcher: Node, findings: list[Finding]) -> Node:
    """Raises `CompileError` for a file that describes no pods."""
    provider = launcher["provider"]
    if provider["type"].text != "kubernetes":
        message = f"the provider {describe(provider['type'])} starts machines, and only `kubernetes` has pods to import"
        raise CompileError(
            NOT_IMPORTED.error(provider["type"], message, help="write a Task with `type: RayCluster` by hand")
        )
    findings += _left_out(launcher, _CARRIED, "")
    findings += _left_out(provider, ("type", "namespace", "use_internal_ips"), "provider.")
    head, workers = _node_types(launcher)
    for name, node_type in launcher["available_node_types"].fields.items():
        findings += _left_out(node_type, _CARRIED_IN_NODE_TYPE, f"available_node_types.{name}.")
    spec: Data = {"enableInTreeAutoscaling": True}
    if options := _autoscaler_options(launcher, findings):
        spec["autoscalerOptions"] = options
    spec["headGroupSpec"] = _group(launcher, head, "head", findings)
    most = _count(launcher["max_workers"], _DEFAULT_MAX_WORKERS)
    groups: list[Data] = []
    for name in sorted(workers, key=_dns_name):
        least = _count(workers[name]["min_workers"], 0)
        counts = {"replicas": least, "minReplicas": least, "maxReplicas": _count(workers[name]["max_workers"], most)}
        if "max_workers" in launcher:
            counts["maxReplicas"] = min(counts["maxReplicas"], most)
        groups.append({"groupName": _dns_name(name), **counts, **_group(launcher, workers[name], "worker", findings)})
    if "max_workers" in launcher and sum(group["maxReplicas"] for group in groups) > most:
        message = "KubeRay limits each group and not their sum, so the cluster can now grow past this"
        findings.append(
            IMPORT_DIFFERS.warning(launcher["max_workers"], message, help="lower the groups' `maxReplicas`")
        )
    if groups:
        spec["workerGroupSpecs"] = groups
    metadata = {"name": _dns_name(launcher["cluster_name"].text), "namespace": provider["namespace"]}
    return node_of(
        {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec}, launcher.origin
    )


def _dns_name(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-") or "ray"


def _count(node: Node, default: int) -> int:
    if node.is_set and not re.fullmatch("[0-9]{1,9}", node.text):
        raise CompileError(codes.WRONG_TYPE.error(node, f"expected a number of workers, not {describe(node)}"))
    return int(node.text) if node.is_set else default


def _left_out(node: Node, carried: tuple[str, ...], prefix: str) -> Iterator[Finding]:
    for key, child in node.fields.items():
        if key not in carried and child:
            help = "KubeRay makes the Service and the autoscaler's account" if prefix == "provider." else ""
            if key.endswith("_commands"):
                help = "build what these install into the image"
            elif key == "file_mounts":
                help = "put the files in the image, or in `configMaps`"
            yield NOT_IMPORTED.warning(child, f"`{prefix}{key}` has no counterpart in a RayCluster", help=help)


def _node_types(launcher: Node) -> tuple[Node, dict[str, Node]]:
    """The head's, and those of which there may be workers."""
    types, head_name = launcher["available_node_types"], launcher["head_node_type"]
    if not types.fields:  # the first form of the format, with one sort of worker
        head = node_of({"node_config": launcher["head_node"]}, launcher.origin)
        worker = {"node_config": launcher["worker_nodes"], "min_workers": launcher["min_workers"]}
        return head, {"worker": node_of(worker, launcher.origin)} if launcher["worker_nodes"] else {}
    if head_name.text not in types:
        help = did_you_mean(head_name.text, types.fields, or_list="set it to one of")
        message = "`head_node_type` names none of the `available_node_types`"
        raise CompileError(codes.UNKNOWN_REFERENCE.error(head_name if head_name.is_set else types, message, help=help))
    workers = {name: each for name, each in types.fields.items() if name != head_name.text or each["max_workers"]}
    return types[head_name.text], workers


def _autoscaler_options(launcher: Node, findings: list[Finding]) -> Data:
    options: Data = {}
    minutes, speed = launcher["idle_timeout_minutes"], launcher["upscaling_speed"]
    if re.fullmatch(r"[0-9]{1,7}(\.[0-9]*)?", minutes.text):
        options["idleTimeoutSeconds"] = round(float(minutes.text) * 60)
    elif minutes.is_set:
        findings.append(NOT_IMPORTED.warning(minutes, f"{describe(minutes)} is not a number of minutes"))
    if speed.value == 1:
        options["upscalingMode"] = "Conservative"
    elif speed.is_set:
        help = "it scales up without a limit, or with `upscalingMode: Conservative` at a speed of 1"
        findings.append(NOT_IMPORTED.warning(speed, "KubeRay has no such `upscaling_speed`", help=help))
    return options


def _group(launcher: Node, node_type: Node, role: str, findings: list[Finding]) -> Data:
    pod = node_type["node_config"] or launcher["head_node" if role == "head" else "worker_nodes"]
    if type(pod["spec"]["containers"].first) is not Map:
        help = "give it a `node_config` that is a Pod"
        raise CompileError(codes.MISSING_FIELD.error(node_type, f"this {role} node has no container", help=help))
    parameters: Data = _start_parameters(launcher[f"{role}_start_ray_commands"], findings)
    resources = node_type["resources"].fields
    parameters |= {flag: resources[name].text for name, flag in _RESOURCE_FLAGS.items() if name in resources}
    if custom := {name: amount for name, amount in resources.items() if name not in _RESOURCE_FLAGS}:
        parameters["resources"] = custom
    main, *sidecars = pod["spec"]["containers"]
    main = _ray_container(main, role, parameters, findings)
    spec = with_field(pod["spec"], ["containers"], Seq([main, *sidecars], main.origin))
    account = launcher.at("provider", "autoscaler_service_account", "metadata", "name")
    if account and spec["serviceAccountName"].text == account.text:
        spec = without(spec, frozenset(["serviceAccountName"]))  # nothing creates that account any more
    metadata = {key: pod["metadata"][key] for key in ("labels", "annotations") if pod["metadata"][key]}
    return {"rayStartParams": parameters, "template": {"metadata": metadata or ABSENT, "spec": spec}}


def _ray_container(container: Node, role: str, parameters: Data, findings: list[Finding]) -> Node:
    """The launcher kept a container idle and started Ray in it from outside. KubeRay writes the command."""
    words = [*container["command"], *container["args"]]
    if words and not any(re.search(r"\bsleep\b|\btail -f", word.text) for word in words):
        help = "to run Ray under a prefix, use `wrapper`"
        findings.append(NOT_IMPORTED.warning(words[0], "KubeRay writes this container's command", help=help))
    # With no ports, the head's Service gets all of Ray's own. With any, it gets only those declared.
    flags = {"gcs-server": "port", "dashboard": "dashboard-port", "client": "ray-client-server-port"}
    own = {name: parameters.get(flags.get(name, ""), str(number)) for name, number in _RAY_PORTS.items()}
    ports = [port for port in container["ports"] if port["containerPort"].text not in own.values()]
    if role == "head" and (ports or any(own[name] != str(number) for name, number in _RAY_PORTS.items())):
        taken = {port["name"].text for port in ports}
        ports += [
            node_of({"name": name, "containerPort": own[name]}, container.origin) for name in own if name not in taken
        ]
    fields = {
        **container.fields,
        "name": node_of(f"ray-{role}"),
        "ports": Seq(ports, container.origin) if ports else ABSENT,
    }
    return without(Map(fields, container.origin), frozenset(["command", "args"]))


def _start_parameters(commands: Node, findings: list[Finding]) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for command in commands:
        for words in _simple_commands(command.text):
            if words[:2] == ["ray", "start"]:
                parameters |= _flags(words[2:])
            elif words[:2] != ["ray", "stop"] and words[0] != "ulimit":
                message = "of a start command, only the flags of `ray start` are carried over"
                help = "put variables in `container.env`, and the rest in the image or a `wrapper`"
                findings.append(NOT_IMPORTED.warning(command, message, help=help))
    return parameters


def _simple_commands(line: str) -> Iterator[list[str]]:
    """The words of each command in a line of shell, without redirections, and `A=b ray start` as two."""
    lexer = shlex.shlex(line.replace("\\\n", " ").replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        tokens = [line]
    words: list[str] = []
    is_redirected = False
    for token, following in pairwise([*tokens, ";", ""]):
        is_separator = token in (";", ";;", "&&", "||", "|", "&")
        if is_separator or (token, following) == ("ray", "start"):
            yield from [words] if words else []
            words, is_redirected = [], False
        is_redirected |= bool(re.fullmatch("&?[<>]+&?", token))
        if not is_separator and not is_redirected:
            words.append(token)


def _flags(words: list[str]) -> dict[str, str]:
    flags = {}
    for word, following in pairwise([*words, "--"]):
        if word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
            value = value if has_value else "true" if following.startswith("--") else following
            # KubeRay pastes each value into a shell command, so what was quoted is quoted again.
            flags[name] = shlex.quote(value) if re.search(r"[\s\"';&|<>()]", value) else value
    return {name: value for name, value in flags.items() if name not in _KUBERAYS_OWN_FLAGS}
