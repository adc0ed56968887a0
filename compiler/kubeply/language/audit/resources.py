"""A resource's name that no pod could ask for, in a rule or a condition."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, did_you_mean, suggest
from kubeply.core.nodes import Node
from kubeply.language.merge.idle import is_slip

_NATIVE = ("cpu", "memory", "ephemeral-storage", "storage")
# Those that device plugins are known to offer, the likeliest first. Any other name with a domain may be real too.
KNOWN_RESOURCES = (
    *_NATIVE,
    "nvidia.com/gpu",
    "nvidia.com/gpumem",
    "nvidia.com/gpucores",
    "nvidia.com/pgpu",
    "nvidia.com/vgpu",
    "amd.com/gpu",
    "google.com/tpu",
    "aws.amazon.com/neuron",
    "aws.amazon.com/neuroncore",
    "aws.amazon.com/neurondevice",
    "habana.ai/gaudi",
    "gpu.intel.com/i915",
    "vpc.amazonaws.com/efa",
)


def resource_faults(name: str, where: Node) -> Iterator[Finding]:
    if name in KNOWN_RESOURCES or name.startswith("hugepages-") or re.search(r"[*?\[]", name):
        return
    guess = next((known for known in KNOWN_RESOURCES if is_slip(name, known) or _core(name) == _core(known)), None)
    if guess or "/" not in name:
        guess = guess or next((known for known in KNOWN_RESOURCES if known.endswith(f"/{name.rstrip('s')}")), None)
        help = suggest(guess) or did_you_mean(name, _NATIVE) or "write it with its domain, as in `nvidia.com/gpu`"
        yield codes.UNKNOWN_FIELD.error(where, f"there is no resource `{name}`, so this would never apply", help=help)


def _core(name: str) -> tuple[str, str]:
    """The vendor and the device, which `nvidia.io/gpu` shares with `nvidia.com/gpu`."""
    domain, _, device = name.lower().rpartition("/")
    return domain.rpartition(".")[0] or domain, device
