"""A program's parallelism, against the GPUs that it is given."""

from __future__ import annotations

import re
from collections.abc import Iterator
from math import prod

from msgspec import Struct

from kubeply.checks.cluster.listening import command_line
from kubeply.checks.common import whole_number
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.counting import pod_sets
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators

GPU_PARALLELISM = Code(
    "gpu-parallelism",
    trigger="A model server's parallel sizes need more GPUs than it has, or leave some idle; or `torchrun` starts "
    "more processes in a pod than it has GPUs.",
    effect="The program exits as it starts, or holds GPUs that it never uses.",
    fix="Make the product of the sizes equal the number of GPUs.",
)

_WHOLE_GPUS = ("nvidia.com/gpu", "amd.com/gpu")
_VALUE = r"[= ]+[\"']?([^\s\"']+)"
_SIZES = [
    rf"(?<![\w-])({spellings}){_VALUE}"
    for spellings in (
        r"--tensor[-_]parallel[-_]size|--tp[-_]size|--?tp|--num-shard",
        r"--pipeline[-_]parallel[-_]size|--pp[-_]size|--?pp",
    )
]
_REPLICAS = rf"(?<![\w-])(--data[-_]parallel[-_]size|--dp[-_]size|--?dp){_VALUE}"
# With these, some replicas run elsewhere, or they share the GPUs of the other sizes.
_REPLICAS_ELSEWHERE = r"data[-_]parallel[-_](?!size[= ])|\s-dp[a-z]|dp[-_]attention|--nnodes|--headless"
_PROCESSES = rf"(?<![\w-])(--nproc[-_]per[-_]node){_VALUE}"
# With these, the GPUs of other pods count too.
_ACROSS_PODS = r"--nnodes|backend[= ]+ray|\bray (start|job)|multi-node|--headless|mpirun|torchrun|deepspeed"
# With these, there may be a use for more GPUs than the sizes come to.
_MORE_USES = r"data[-_]parallel|-dp\b|context[-_]parallel|--config|--specul|CUDA_VISIBLE_DEVICES|&\s|\$"


class _Size(Struct, frozen=True):
    flag: str
    number: int


def parallelism_faults(manifest: Manifest, pod: Pod, container: Node) -> Iterator[Finding]:
    asked = accelerators(container["resources"])
    name = next((name for name in _WHOLE_GPUS if name in asked), "")
    line = command_line(container)
    if not name or not (sizes := _sizes(line, container)) or not (own := whole_number(asked[name].text)):
        return
    needed, gpus, whose = prod(size.number for size in sizes), own, "this container has"
    is_alone = "." not in manifest.kind.group and not re.search(_ACROSS_PODS, line)
    if not is_alone:
        sets = pod_sets(manifest)
        if any(each.unknown for each in sets) or not any(each.gang > 1 or len(sets) > 1 for each in sets):
            if re.search(_ACROSS_PODS, line) or not manifest.kind.is_described:
                return
        elif manifest.kind.is_batch or all(each.gang for each in sets):
            gpus = sum(max(each.gang, 1) * _gpus(each.pod, name) for each in sets)
            whose = "the pods that start together have"
        else:
            return
    stated = " with ".join(f"`{size.flag} {size.number}`" for size in sizes)
    word = next(each for key in ("args", "command") for each in container[key] if sizes[0].flag in each.text)
    also = [("the GPUs are asked for", asked[name])]
    if needed > gpus:
        message = f"{stated} needs {needed} GPUs, and {whose} {gpus}"
        help = f"ask for {needed} of `{name}` in all, or lower `{sizes[0].flag}`"
        yield GPU_PARALLELISM.warning(word, message, help=help, also=also, role=pod.role)
    elif needed < own and is_alone and not re.search(_MORE_USES, line):
        message = f"{stated} uses only {needed} of this container's {own} GPUs"
        help = f"ask for {needed} of `{name}`, or raise `{sizes[0].flag}`"
        yield GPU_PARALLELISM.warning(word, message, help=help, also=also, role=pod.role)


def process_faults(pod: Pod, container: Node) -> Iterator[Finding]:
    """Programs that start one process for each GPU of their own container."""
    asked = accelerators(container["resources"])
    name = next((name for name in _WHOLE_GPUS if name in asked), "")
    if not name or not (gpus := whole_number(asked[name].text)):
        return
    line = command_line(container)
    stated = [
        (flag, _number(text, container), word)
        for flag, text in re.findall(_PROCESSES, line)[-1:]
        for word in (*container["command"], *container["args"])
        if flag in word.text and "gloo" not in line  # which lets processes share a GPU
    ]
    if "text-generation" in line + container["image"].text and "--num-shard" not in line:
        shards = container["env"].named("NUM_SHARD")["value"]
        stated.append(("NUM_SHARD", whole_number(shards.text), shards))
    for setting, count, word in stated[:1]:
        if count and count > gpus:
            yield GPU_PARALLELISM.warning(
                word,
                f"`{setting}` starts {count} processes with a GPU each, and this container has {gpus}",
                help=f"ask for {count} of `{name}`, or lower `{setting}`",
                also=[("the GPUs are asked for", asked[name])],
                role=pod.role,
            )


def _gpus(pod: Pod, name: str) -> int:
    amounts = (accelerators(each["resources"]).get(name) for each in pod.spec["containers"])
    return sum(whole_number(amount.text) or 0 for amount in amounts if amount)


def _sizes(line: str, container: Node) -> list[_Size]:
    """Empty unless every size that is given is known."""
    sizes = []
    for pattern in _SIZES if re.search(_REPLICAS_ELSEWHERE, line) else (*_SIZES, _REPLICAS):
        found = re.findall(pattern, line)
        if found and not any(" " in word.text for key in ("command", "args") for word in container[key]):
            found = found[-1:]  # the last of a repeated flag wins, but a script may start several servers
        numbers = {_number(text, container) for _, text in found}
        if len(numbers) > 1 or None in numbers or 0 in numbers:
            return []
        sizes += [_Size(found[0][0], number) for number in numbers if number]
    return sizes


def _number(text: str, container: Node) -> int | None:
    if variable := re.fullmatch(r"\$[({]?(\w+)[)}]?", text):
        text = container["env"].named(variable[1])["value"].text
    return whole_number(text)
