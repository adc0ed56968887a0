"""What Spark asks for on a pod's behalf, and how many executors it starts."""

from __future__ import annotations

import math
import re

from kubeply.checks.common import is_true, whole_number
from kubeply.core.nodes import ABSENT, Node, node_of
from kubeply.core.quantity import format_quantity
from kubeply.operators.spark.fields import is_heeded

MIB = 2**20
_SIZE = re.compile(r"([0-9]{1,18})(b|[kmgtp]b?)?")
_LEAST_OVERHEAD = 384


def jvm_bytes(text: str, unit: str = "m") -> int | None:
    """A size as Spark reads one. Every unit is binary, and `unit` is that of a bare number."""
    match = _SIZE.fullmatch(text.strip().lower())
    return int(match[1]) * int(1024 ** "bkmgtp".index((match[2] or unit)[0])) if match else None


def setting(application: Node, role: str, field: str, key: str) -> Node:
    """A role's field or, failing that, its counterpart in `sparkConf`, where `{}` stands for the role."""
    own = application[role][field]
    return own if own.is_set else application["sparkConf"][key.format(role)]


def resources(application: Node, role: str) -> Node:
    holder, conf = application[role], application["sparkConf"]
    cores = setting(application, role, "coreRequest", "spark.kubernetes.{}.request.cores")
    cores = cores or setting(application, role, "cores", "spark.{}.cores") or node_of(1, holder.origin)
    memory = _memory(application, role)
    limits = {
        "cpu": setting(application, role, "coreLimit", "spark.kubernetes.{}.limit.cores"),
        "memory": _memory_limit(holder["memoryLimit"]) or memory,
    }
    vendor, amount = (conf[f"spark.{role}.resource.gpu.{key}"] for key in ("vendor", "amount"))
    if vendor.text and whole_number(amount.text):
        limits[f"{vendor.text}/gpu"] = amount
    if is_heeded(gpu := holder["gpu"]):
        limits[gpu["name"].text] = gpu["quantity"]
    sides = {"requests": {"cpu": cores, "memory": memory}, "limits": limits}
    stated = {side: {name: _text(node) for name, node in each.items() if node.text} for side, each in sides.items()}
    return node_of(stated, holder.origin)


def _text(node: Node) -> Node:
    return node if type(node.value) is str else node_of(node.text, node.origin)


def _memory(application: Node, role: str) -> Node:
    """The heap with all that Spark adds to it, or `ABSENT` if one of the sizes cannot be read."""
    conf = application["sparkConf"]
    heap = setting(application, role, "memory", "spark.{}.memory")
    overhead = setting(application, role, "memoryOverhead", "spark.{}.memoryOverhead")
    sizes = [jvm_bytes(heap.text or "1g"), jvm_bytes(overhead.text or "0")]
    if role == "executor" and application["type"].text == "Python":
        sizes.append(jvm_bytes(conf["spark.executor.pyspark.memory"].text or "0"))
    if role == "executor" and is_true(conf["spark.memory.offHeap.enabled"]):
        sizes.append(jvm_bytes(conf["spark.memory.offHeap.size"].text or "0", "b"))
    factor = _overhead_factor(application, role)
    least = jvm_bytes(conf[f"spark.{role}.minMemoryOverhead"].text or str(_LEAST_OVERHEAD))
    if None in sizes or factor is None or least is None:
        return ABSENT
    parts = [(size or 0) // MIB for size in sizes]
    total = sum(parts) + (0 if overhead.text else max(int(parts[0] * factor), least // MIB))
    origin = (heap or overhead or application[role]).origin
    return node_of(format_quantity(total * MIB, binary=True), origin)


def overhead_factor_of(application: Node, role: str) -> Node:
    """`sparkConf` is passed after the application's own field, so it wins."""
    conf = application["sparkConf"]
    factors = conf[f"spark.{role}.memoryOverheadFactor"], conf["spark.kubernetes.memoryOverheadFactor"]
    return next((each for each in (*factors, application["memoryOverheadFactor"]) if each.text), ABSENT)


def as_factor(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,6}\.?[0-9]*|\.[0-9]+", text.strip()) else None


def _overhead_factor(application: Node, role: str) -> float | None:
    usual = "0.4" if application["type"].text in ("Python", "R") else "0.1"
    return as_factor(overhead_factor_of(application, role).text or usual)


def _memory_limit(limit: Node) -> Node:
    """The webhook rewrites a JVM's unit, if that is in lower case, and takes anything else for a quantity."""
    if not (size := re.fullmatch(r"(.*[0-9.])([kmgtp])b?", limit.text)):
        return ABSENT if has_capital_unit(limit) else limit
    return node_of(f"{size[1]}{size[2].upper()}i", limit.origin)


def has_capital_unit(limit: Node) -> bool:
    return limit.text != limit.text.lower() and bool(re.search(r"[0-9.][kmgtp]b?$", limit.text.lower()))


def allocation(application: Node, key: str) -> Node:
    """A field of `dynamicAllocation`, which counts only if that is enabled, or else its counterpart in `sparkConf`."""
    own = application["dynamicAllocation"]
    return own[key] if own["enabled"] and key in own else application["sparkConf"][f"spark.dynamicAllocation.{key}"]


def executors(application: Node) -> tuple[int, float, Node]:
    """How many start, the most that there may be, and the value that says so."""
    instances = setting(application, "executor", "instances", "spark.{}.instances")
    if not is_true(allocation(application, "enabled")):
        count = whole_number(instances.text)
        return 1 if count is None else count, 1 if count is None else count, instances
    starts = (instances, allocation(application, "initialExecutors"), allocation(application, "minExecutors"))
    start = max(starts, key=lambda node: whole_number(node.text) or 0)
    least, most = whole_number(start.text) or 0, whole_number(allocation(application, "maxExecutors").text)
    return (least, math.inf, start) if most is None else (min(least, most), most, start)
