"""How messages and `fit` spell amounts and name pods."""

from __future__ import annotations

import math
from fractions import Fraction

from kubeply.core.quantity import format_quantity
from kubeply.kube.kinds import Pod

_UNITS = (("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


def show_amount(resource: str, thousandths: float) -> str:
    """Bytes are in one unit where that will do, so that two amounts can be compared at a glance."""
    if math.isinf(thousandths):
        return "any amount"
    if resource.endswith(("memory", "storage")) or "hugepages-" in resource:
        for unit, size in _UNITS:
            if thousandths >= size * 1000:
                return f"{thousandths / 1000 / size:.2f}".rstrip("0").rstrip(".") + unit
    return exact_amount(resource, int(thousandths)) if thousandths % 1000 else str(int(thousandths) // 1000)


def exact_amount(resource: str, thousandths: int) -> str:
    is_bytes = resource.endswith(("memory", "storage")) or "hugepages-" in resource
    if not is_bytes and thousandths % 1000 == 0:
        return str(thousandths // 1000)
    return format_quantity(Fraction(thousandths, 1000), binary=is_bytes)


def show_pair(resource: str, one: float, other: float) -> tuple[str, str]:
    """Two amounts, exactly if rounding would make them look alike."""
    shown = show_amount(resource, one), show_amount(resource, other)
    if shown[0] == shown[1] and one != other:
        return exact_amount(resource, int(one)), exact_amount(resource, int(other))
    return shown


def role_name(pod: Pod) -> str:
    """`worker`, `worker/gpu`, or nothing in a kind with one sort of pod."""
    return "/".join(dict.fromkeys(filter(None, (pod.role, pod.group))))


def the_pod(pod: Pod) -> str:
    return f"the `{role_name(pod)}` pod" if role_name(pod) else "this pod"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
