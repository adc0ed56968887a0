"""Flags that do not reach a program as they were meant to, in any kind and inside a shell's script too."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kubeply.checks.injection import injection_of
from kubeply.checks.invocations import SHELLS, Invocation, Word, invocations
from kubeply.checks.kubernetes.commands import COMMAND_WORDS, flag_with_its_value
from kubeply.checks.registry import check
from kubeply.checks.requirements import quoted
from kubeply.core.diagnostics import Code, Finding, suggest
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.kinds import containers_of
from kubeply.kube.manifest import Manifest

FLAG_DASHES = Code(
    "flag-dashes",
    trigger="A long flag of vLLM, SGLang, `torchrun` or the like has one dash, or any flag has three, "
    "or an en or em dash.",
    effect="The program exits as it starts, or reads the flag as a row of short ones.",
    fix="Start the flag with `--`.",
)

# Programs whose long flags all have two dashes. Go's take either, and some of Python's declare one.
_STRICT = r"vllm|sglang|torchrun|accelerate|deepspeed|text-generation-launcher|tritonserver|trtllm-serve|uvicorn|ray"
_STRICT += r"|(?:vllm|sglang|dynamo|torch\.distributed)\.[\w.]+"
_STRICT_IMAGE = r"/vllm-openai|/text-generation-inference"
# Flags that give a model server away, whatever starts it.
_SERVER_FLAG = r"-(?:max.model.len|(?:tensor|pipeline|data).parallel.size|gpu.memory.utilization|served.model.name"
_SERVER_FLAG += r"|trust.remote.code|max.num.seqs|enforce.eager|mem.fraction.static|nproc.per.node)"
# Its value is other flags.
_PASSES_FLAGS = (
    r"(?i)-\S*(?:args?|arguments|opts?|options?|flags|params|cmd|command|script|exec|entrypoint|extra)|-[cex]"
)
# No word is worth a look without one of these. Words are set apart by NUL.
_SUSPECT = re.compile(r"\s[\"']?-|[\0\"'](?:-[a-z]{2}|---)|[\u2010-\u2015\u2212]|\0--[-\w.]+\s|\d--")


@check()
def flags_reach_the_program(manifest: Manifest) -> Iterator[Finding]:
    for pod in manifest.pods:
        for container in containers_of(pod.spec):
            command, args = container.fields.get("command", ABSENT), container.fields.get("args", ABSENT)
            if _is_suspect(command, args):
                is_joined = injection_of(manifest.kind).joins_command(pod, container)
                yield from _faults(container, is_joined)


@memoize
def _is_suspect(command: Node, args: Node) -> bool:
    return bool(_SUSPECT.search("".join([f"\0{word.text}" for word in (*command.items, *args.items)])))


def _faults(container: Node, is_joined: bool) -> Iterator[Finding]:
    found = invocations(container)
    is_server = not container["command"] and bool(re.search(_STRICT_IMAGE, container["image"].text))
    for invocation in found:
        words = invocation.words
        names = [word.text.rpartition("/")[2] for word in words]
        if invocation.in_shell and names[0] in ("echo", "printf", "find", "grep", "pip", "pip3"):
            continue
        start = 0 if is_server else next((n for n, name in enumerate(names) if re.fullmatch(_STRICT, name)), None)
        # What follows a launcher's script is that script's.
        end = next((n for n, name in enumerate(names) if n > (start or 0) and name.endswith(".py")), len(names))
        strict = range(0) if start is None else range(start, len(names) if is_server else end)
        python = next((n for n, name in enumerate(names) if re.fullmatch(r"python[\d.]*", name)), start)
        is_python = python is not None
        yield from _dashes(words, strict, None if python is None else _odd_one_out(words[python:]))
        if not is_joined and (is_python or not invocation.in_shell):
            is_program = bool(container["command"]) and names[0] not in SHELLS and not names[0].endswith(".sh")
            yield from _run_together(invocation, is_python or is_program)
    if not any(each.words[0].text == "case" for each in found):
        yield from _cut_off(found)


def _odd_one_out(words: Sequence[Word]) -> Word | None:
    """Any Python program may declare a long flag with one dash, but hardly just one among several with two."""
    single = [word for word in words if re.match(r"-[a-z]{2}", word.text)]
    is_odd = len(single) == 1 and sum(word.text.startswith("--") for word in words) >= 2
    return single[0] if is_odd and re.match(r"-[a-z]+[-_][a-z]", single[0].text) else None


def _dashes(words: Sequence[Word], strict: range, odd: Word | None) -> Iterator[Finding]:
    for index, word in enumerate(words):
        found = re.fullmatch(r"(-|---|[-\u2010-\u2015\u2212]{1,2})([a-z]{2}[-\w]*)(?:=.*)?", word.text)
        if not found or found[1] == "--" or (index and re.fullmatch(_PASSES_FLAGS, words[index - 1].text)):
            continue
        dashes, name = found.groups()
        is_wrong = (index in strict and len(name) > 3) or word is odd or re.fullmatch(_SERVER_FLAG, f"-{name}")
        if dashes != "-" or is_wrong:
            has = {"-": "one dash", "---": "three dashes"}.get(dashes, "an en or em dash")
            message = f"`{dashes}{name}` has {has}, and a long flag takes two plain ones"
            yield FLAG_DASHES.warning(word.at, message, help=suggest(f"--{name}"))


def _run_together(invocation: Invocation, is_direct: bool) -> Iterator[Finding]:
    """An image's own entrypoint, or a script, may split its arguments again; unless `is_direct`, less is said."""
    for before, word in pairwise([Word("", ABSENT), *invocation.words]):
        text = word.text
        flag = re.match(r"\s*(--[A-Za-z][-\w.]*)", text)
        if not flag or re.fullmatch(_PASSES_FLAGS, flag[1]) or re.fullmatch(_PASSES_FLAGS, before.text):
            continue
        second = re.match(
            r"""(?:=(?!-)[^\s"'{]*|\s+[^\s"'{]+)?\s+(--[A-Za-z][-\w.]*)|=\d+(--[a-z][-\w]+)""", text[flag.end() :]
        )
        if text[0].isspace() and invocation.in_shell:
            message = f"`\\` is not at the end of a line, so `{flag[1]}` reaches the program with a space before it"
            yield COMMAND_WORDS.warning(word.at, message, help="write the script under `|`, or drop the `\\`")
        elif is_direct and not invocation.in_shell and (joined := flag_with_its_value(word.item)):
            yield joined
        elif second:
            message = f"`{flag[1]}` and `{second[1] or second[2]}` reach the program as one argument"
            help = (
                "write them as separate words, not inside one pair of quotes"
                if invocation.in_shell
                else "give each an item of its own"
            )
            yield COMMAND_WORDS.warning(word.at, message, help=help)
        elif is_direct and text != flag[1] == text.strip():
            yield COMMAND_WORDS.warning(word.at, f"`{flag[1]}` has a space beside it", help="remove the space")


def _cut_off(found: Sequence[Invocation]) -> Iterator[Finding]:
    for before, invocation in pairwise(found):
        first = invocation.words[0]
        if re.match(r"--[A-Za-z]", first.text) and not before.words[0].text.startswith("--"):
            yield COMMAND_WORDS.warning(
                first.at,
                f"the command ends before {quoted(first.text)}, which the shell takes for a program",
                help="end the line above with `\\`, with no space or comment after it",
            )
