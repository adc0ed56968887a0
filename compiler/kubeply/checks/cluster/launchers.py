"""How many nodes `torchrun` and its like are told to wait for, against the pods that run them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeply.checks.cluster.listening import command_line
from kubeply.checks.cluster.registry import cluster_check
from kubeply.checks.cluster.world import World
from kubeply.checks.common import whole_number
from kubeply.checks.invocations import Word, invocations, option
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Node
from kubeply.kube.counting import PodSet, pod_sets
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators

NODE_COUNT = Code(
    "node-count",
    trigger="`torchrun`, `accelerate`, vLLM or SGLang is given another number of nodes than the pods that run it, or "
    "`--standalone` or one fixed rank in several pods.",
    effect="The pods wait for nodes that never come, or some are shut out, or each trains alone.",
    fix="Make `--nnodes` equal the number of pods, and give each pod its own rank.",
)

_TORCH = r"torchrun|torch\.distributed\.(?:run|launch)"
_LAUNCHER = rf"{_TORCH}|accelerate|(?:vllm|sglang)(?:\.[\w.]+)?"
_SIGNS = "torchrun", "torch.distributed", "--nnodes", "machines"
# Pods that each take a share of a sweep read their number, and have no address to meet at.
_OWN_NUMBER = r"(?i)completion.index|job.index|task.index"
_MEETING = r"(?i)master.addr|rdzv.endpoint|main.process.ip"


class _Launch(NamedTuple):
    at: Word
    stated: str  # the setting, as a message shows it
    least: int
    most: int
    rank: Word | None  # the flag, if it gives a fixed one


@cluster_check()
def nodes_match_pods(manifest: Manifest, world: World) -> Iterator[Finding]:
    if not any(_may_launch(command_line(pod.main)) for pod in manifest.pods) or not manifest.kind.is_described:
        return
    sets = [each for each in pod_sets(manifest, world.neighbours(manifest)) if each.most]
    launches = [_launch_of(each.pod.main) for each in sets]
    running = [(each, launch) for each, launch in zip(sets, launches, strict=True) if launch]
    # Another pod may join by a script that cannot be read, or by a count that its operator gives it.
    others = (each for each, launch in zip(sets, launches, strict=True) if not launch)
    if not running or any(each.unknown and not each.counted_at for each in sets) or any(map(_may_join, others)):
        return
    is_built_in = "." not in manifest.kind.group
    if is_built_in and not _meets_itself(manifest, running[0][0].pod.main):
        return
    fewest = sum(each.gang or each.least or int(each.most) for each, _ in running)
    most = sum(each.most for each, _ in running) if manifest.kind.is_batch else fewest
    for each, launch in running:
        if not _are_separate(manifest, running, launch):
            yield from _faults(each, launch, fewest, most)


@memoize
def _may_launch(line: str) -> bool:
    return any(sign in line for sign in _SIGNS)


def _may_join(pods: PodSet) -> bool:
    main = pods.pod.main
    return bool(accelerators(main["resources"])) or _may_launch(command_line(main)) or ".sh" in command_line(main)


def _text_of(container: Node) -> str:
    settings = (f"{each['name'].text}={each['value'].text or each['valueFrom'].plain()}" for each in container["env"])
    return " ".join([command_line(container), *settings])


def _meets_itself(manifest: Manifest, container: Node) -> bool:
    """A Job's or StatefulSet's pods may meet those of another object, unless the address is of its own first pod."""
    return bool(manifest.name.text) and f"{manifest.name.text}-0" in _text_of(container)


def _are_separate(manifest: Manifest, running: Sequence[tuple[PodSet, _Launch]], launch: _Launch) -> bool:
    """Whether the pods make up several runs: one for each role, for each Job of a set, or for each pod of a sweep."""
    if launch.most == 1:
        texts = " ".join(_text_of(each.pod.main) for each, _ in running)
        return bool(re.search(_OWN_NUMBER, texts)) and not re.search(_MEETING, texts)
    return all(
        its.most == each.gang or (manifest.kind.is_batch and its.most == each.counted_at.integer != each.most)
        for each, its in running
    ) and (len(running) > 1 or running[0][0].gang != launch.most)


def _faults(pods: PodSet, launch: _Launch, fewest: int, most: float) -> Iterator[Finding]:
    also = [("the number of pods is set", pods.counted_at)] if pods.counted_at else []
    help = f"make it {fewest}, or change the number of pods"
    if launch.least > most:
        message = f"{launch.stated} waits for {launch.least} nodes, and only {most:.0f} will run it"
    elif launch.most == 1 < fewest:
        message = f"with {launch.stated}, each of the {fewest} pods runs alone"
        help = f"write `--nnodes={fewest}` with a rendezvous address, or leave both to an operator that sets them"
    elif launch.most < fewest:
        message = f"{launch.stated} allows at most {launch.most} nodes, and {fewest} pods run it"
    elif launch.rank and launch.most > 1 and (alike := pods.gang or pods.least) > 1:
        message = f"all {alike} of these pods get the same rank"
        yield NODE_COUNT.warning(launch.rank.at, message, help="take it from the pod's index", role=pods.pod.role)
        return
    else:
        return
    yield NODE_COUNT.warning(launch.at.at, message, help=help, also=also, role=pods.pod.role)


def _launch_of(container: Node) -> _Launch | None:
    """None unless all that the container launches agree, as the branches of a script need not."""
    found = []
    for words, _ in invocations(container):
        names = [word.text.rpartition("/")[2] for word in words]
        start = next((index for index, name in enumerate(names) if re.fullmatch(_LAUNCHER, name)), None)
        if start is not None and names[0] not in ("echo", "which", "pip", "pip3", "mpirun", "mpiexec", "srun"):
            end = next((index for index in range(start, len(names)) if names[index].endswith(".py")), len(names))
            found.append(_read(words[start:end], container, bool(re.fullmatch(_TORCH, names[start]))))
    is_agreed = len({each and (each.least, each.most) for each in found}) == 1
    if not is_agreed or not found[0]:
        return None
    return found[0] if len(found) == 1 else found[0]._replace(rank=None)


def _read(words: Sequence[Word], container: Node, is_torch: bool) -> _Launch | None:
    if is_torch and (alone := next((word for word in words if word.text == "--standalone"), None)):
        return _Launch(alone, "`--standalone`", 1, 1, None)
    nodes = option(words, "nnodes") or option(words, "num-machines")
    if not nodes and is_torch and (variable := container["env"].named("PET_NNODES")["value"]):
        nodes = Word("PET_NNODES", variable), variable.text
    if not nodes:
        return None
    value = _expanded(nodes[1], container)
    least, most = (whole_number(part) for part in (value.partition(":")[0], value.rpartition(":")[2]))
    if not least or not most:
        return None
    rank = option(words, "node-rank") or option(words, "machine-rank")
    # A rendezvous that is not static hands out the ranks itself.
    is_static = (option(words, "rdzv-backend") or ("", "static"))[1] == "static"
    fixed = rank[0] if rank and is_static and rank[1].isdecimal() else None
    return _Launch(nodes[0], f"`{nodes[0].text.partition('=')[0]}={value}`", least, most, fixed)


def _expanded(text: str, container: Node) -> str:
    variable = re.fullmatch(r"\$[({]?(\w+)[)}]?", text)
    if not variable or re.search(rf"\b{variable[1]}=", command_line(container)):
        return text
    return container["env"].named(variable[1])["value"].text
