"""Which ports a container shows that it listens on. It need declare none, so only a contrary sign counts."""

from __future__ import annotations

import re
from collections.abc import Iterable

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, walk
from kubeply.kube.kinds import PROBES

_PORT_FLAG = r"(?<![\w-])--port[= ]+[\"']?(\d{1,5})\b"


def command_line(container: Node) -> str:
    return _joined(container.fields.get("command", ABSENT), container.fields.get("args", ABSENT))


@memoize
def _joined(command: Node, args: Node) -> str:
    return " ".join([word.text for word in (*command.items, *args.items)])


def flagged_ports(container: Node) -> list[str]:
    line = command_line(container)
    return re.findall(_PORT_FLAG, line) if "--port" in line else []


def declared_ports(container: Node) -> list[str]:
    return [port["containerPort"].text for port in container["ports"].items if port["containerPort"]]


def probed_ports(container: Node) -> list[Node]:
    """Those that are given as numbers, of the pod's own address."""
    if PROBES.isdisjoint(container.fields):
        return []
    actions = (container[probe][key] for probe in sorted(PROBES) for key in ("httpGet", "tcpSocket", "grpc"))
    return [action["port"] for action in actions if action["port"].integer and not action["host"]]


def mentions(nodes: Iterable[Node], port: str) -> bool:
    """Whether the number stands anywhere in these, as in an argument, a variable or an annotation."""
    texts = (each.text for node in nodes for each in walk(node) if port in each.text)
    return any(port in re.findall(r"\d+", text) for text in texts)
