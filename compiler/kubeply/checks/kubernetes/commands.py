"""Commands written as if a shell would read them. Kubernetes runs none."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator, Sequence

from kubeply.checks.invocations import SHELLS
from kubeply.checks.kubernetes.environment import UNEXPANDED_VARIABLE
from kubeply.checks.registry import check_value
from kubeply.checks.requirements import quoted
from kubeply.core.diagnostics import Code, Finding
from kubeply.core.nodes import Node
from kubeply.kube.target import Target

COMMAND_WORDS = Code(
    "command-words",
    trigger='A command is split into the wrong words, as in `["python train.py"]`, `["--a=1 --b=2"]` or '
    "`[sh, -c, python, train.py]`; or a line of a script lacks its `\\`.",
    effect="The container would fail to start, or run with its arguments lost or misread.",
    fix="Give each word an item of its own or, after `sh -c`, the whole script one item.",
)

# Programs that are known to hand their arguments to no shell.
_DIRECT = re.compile(r"python[\d.]*|torchrun|vllm|sglang|text-generation-launcher|tritonserver|trtllm-serve|uvicorn")
_SHELL_OPERATORS = frozenset(["&&", "||", "|", ">", ">>", "2>&1"])


def command_is_split_right(command: Node, args: Sequence[Node] = (), env: Sequence[Node] = ()) -> Iterator[Finding]:
    program = command.first.text
    name = program.rpartition("/")[2]
    if " " in program and _is_a_whole_line(program):
        message = f"{quoted(program)} is taken as the name of one program"
        yield COMMAND_WORDS.error(command.first, message, help=_how_to_split(program))
    elif name in SHELLS:
        yield from _script_is_one_word([*command.items[1:], *args])
    elif _DIRECT.fullmatch(name):
        for word in (*command.items[1:], *args):
            if word.text == "-c":  # what follows is code, or for code to read
                return
            if " " in word.text or "$" in word.text or word.text in _SHELL_OPERATORS:
                yield from _argument_needs_no_shell(word, env)


def _is_a_whole_line(program: str) -> bool:
    """As against a path with a space in it."""
    first, _, rest = program.strip().partition(" ")
    if "\\" in first:
        return False
    return "/" not in first or "/bin/" in first or rest.startswith(("-", "/")) or first.endswith((".sh", ".py"))


def _how_to_split(line: str) -> str:
    if len(line) > 80 or any(mark in line for mark in "&|;<>$*'\"\\\n"):
        return "to have a shell read it, write `[sh, -c, SCRIPT]`"
    return f"write `{json.dumps(shlex.split(line), ensure_ascii=False)}`"


def _script_is_one_word(words: Sequence[Node]) -> Iterator[Finding]:
    if not words or not re.fullmatch(r"-[a-z]*c[a-z]*", words[0].text):
        return
    script, *extra = [word for word in words[1:] if word.text != "--"] or [words[0]]
    # A script that mentions no `$1` or `$@` cannot see what follows it. One with options of its own is left alone.
    if extra and not script.text.startswith("-") and not re.search(r"\$\{?[0-9@*#]|getopts|\bfor\b", script.text):
        yield COMMAND_WORDS.warning(
            extra[0],
            f"the shell runs only the one item after `{words[0].text}`, so {quoted(extra[0].text)} is lost",
            help="join the script and its arguments into one item",
        )


def _argument_needs_no_shell(word: Node, env: Sequence[Node]) -> Iterator[Finding]:
    if word.text in _SHELL_OPERATORS:
        message = f"no shell runs here, so `{word.text}` goes to the program as an argument"
        yield COMMAND_WORDS.warning(word, message, help="write `[sh, -c, SCRIPT]`")
    elif joined := flag_with_its_value(word):
        yield joined
    else:
        yield from variables_need_a_shell(word, env)


def flag_with_its_value(word: Node) -> Finding | None:
    if not (option := re.match(r"(--[A-Za-z][-\w.]*) +(--[A-Za-z][-\w.]*|\S)", word.text)):
        return None
    if len(option[2]) > 1:
        message = f"`{option[1]}` and `{option[2]}` reach the program as one argument"
        return COMMAND_WORDS.warning(word, message, help="give each an item of its own")
    message = f"`{option[1]}` and its value reach the program as one argument"
    return COMMAND_WORDS.warning(word, message, help=f"write `{option[1]}=VALUE`, or two items")


def variables_need_a_shell(word: Node, env: Sequence[Node]) -> Iterator[Finding]:
    """For an argument of a program that is known to run no shell. One that holds code or JSON is left alone."""
    if "$" not in word.text or not re.fullmatch(r"[-\w.=:/@,+${}()]+", word.text) or "$$" in word.text:
        return
    for used in re.finditer(r"\$(?:\{(\w+)\}|(\w+))", word.text):
        name = used[1] or used[2]
        is_set = any(variable["name"].text == name for variable in env)
        if is_set or re.fullmatch(r"[A-Z][A-Z0-9_]+", name):
            help = f"write `$({name})`" + ("" if is_set else " if the pod is given that variable, or else use a shell")
            yield UNEXPANDED_VARIABLE.warning(word, f"no shell runs here, so `{used[0]}` stays as text", help=help)
            return


@check_value("ExecAction")
def exec_is_split_right(action: Node, target: Target) -> Iterator[Finding]:
    return command_is_split_right(action["command"])
