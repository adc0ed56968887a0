"""`command` and `args` of heads and workers, which KubeRay joins in front of its own `ray start`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.common import command_node, command_words, is_true, of_role
from kubeply.core.codes import RAY_START_COMMAND
from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod
from kubeply.operators.ray.checks.model import RAY_IGNORED_FIELD, Ray, ray_check
from kubeply.operators.ray.wrappers import OPEN_FILES

_OVERWRITE = "ray.io/overwrite-container-cmd"
_GENERATED = "KUBERAY_GEN_RAY_START_CMD"
_JOINED = "KubeRay joins `command` and `args` without quotes, and runs `ray start` after them"
_SHELL = r"(?:^|[ /])(?:ba|z|da)?sh(?: -\w+)* -[a-z]*c[a-z]*(?: |$)"
_BLOCKS = r"\bsleep +(?:inf|[0-9]{4}|[0-9]+[hd])|\btail +-[fF]|\bwhile +(?:true|:)"
_SCRIPT = r"\.(?:sh|py)\b|entrypoint"
# Steps that end by themselves, which is what KubeRay's joining is meant for.
_SET_UP = (
    r"(?:\S*/)?(?:echo|printf|export|source|\.|cd|set|ulimit|umask|mkdir|cp|mv|ln|rm|chmod|chown|touch|cat|ls|true"
    r"|sleep|pip3?|python3? -m pip|uv pip|conda install|sudo|apt|apt-get|git|curl|wget|tar|unzip|aws|gsutil)(?: |$)"
)


def wrapper_help(words: list[str]) -> str:
    is_prefix = words[-1:] == ["--"] and all(re.fullmatch(r"[-\w./=]+", word) for word in words)
    if is_prefix and not re.search(_SHELL, " ".join(words)):
        return f"remove it, and put `wrapper: [{', '.join(words)}]` in a Profile"
    return "remove it; to run Ray under a prefix, put that in a Profile's `wrapper`"


@ray_check()
def start_commands(ray: Ray) -> Iterator[Finding]:
    for_all = ray.annotation(_OVERWRITE)
    for pod in ray.pods:
        opt_out = for_all if is_true(for_all) else pod.template.at("metadata", "annotations", _OVERWRITE)
        if is_true(opt_out) and ray.version >= (1, 1):
            yield from of_role(pod.role, _own_command(pod, opt_out))
        elif command := command_node(pod.main):
            yield from of_role(pod.role, _joined_command(pod, command))


@ray_check()
def open_files(ray: Ray) -> Iterator[Finding]:
    for pod in ray.pods if ray.version < (1, 7) else ():
        if (variable := pod.main["env"].named(OPEN_FILES)) and OPEN_FILES not in " ".join(command_words(pod.main)):
            message = f"before 1.7 KubeRay does not read `{OPEN_FILES}`, and sets the limit to 65536"
            yield RAY_IGNORED_FIELD.warning(variable, message, help="upgrade KubeRay, or remove it", role=pod.role)


def _own_command(pod: Pod, opt_out: Node) -> Iterator[Finding]:
    text = " ".join(command_words(pod.main))
    command = command_node(pod.main)
    if _GENERATED not in text:
        if not re.search(r"\bray +start\b", text):
            report = RAY_START_COMMAND.warning if re.search(_SCRIPT, text) else RAY_START_COMMAND.error
            yield report(
                command or opt_out,
                f"`{_OVERWRITE}` turns off KubeRay's `ray start`, and no `command` here runs one",
                help=f'end the command with `eval "exec ${_GENERATED}"`, or use `wrapper` in place of both',
                also=[("the annotation is", opt_out)] if command else [],
            )
    elif "eval" not in text and f"$({_GENERATED})" not in text:
        for key, value in pod.holder["rayStartParams"].fields.items():
            if re.search("['\"$]", value.text):
                yield RAY_START_COMMAND.error(
                    pod.main["args"] or command,
                    f"without `eval`, the quotes and variables in `rayStartParams.{key}` reach Ray as they are",
                    help=f'write `eval "exec ${_GENERATED}"`, as `wrapper` does',
                    also=[("the parameter is", value)],
                )


def _joined_command(pod: Pod, command: Node) -> Iterator[Finding]:
    words = command_words(pod.main)
    text = " ".join(words)
    key = "`command`" if command is pod.main["command"] else "`args`"
    if not text.strip():
        return
    if any("ray start" in word for word in words):
        yield from _own_ray_start(pod, command, text)
        return
    report = RAY_START_COMMAND.error
    if _GENERATED in text:
        message = f"{key} runs `{_GENERATED}`, which needs KubeRay 1.1 and the annotation `{_OVERWRITE}`"
    elif re.search(r"\bray start\b", text):
        message = f"KubeRay does not recognise `ray start` as separate items of {key}, and runs its own as well"
    elif re.search(_BLOCKS, text):
        message = f"{key} never ends, so Ray never starts"
    elif words[-1] == "--":
        message = f"{key} would run with nothing to wrap, and Ray would start outside it"
    elif any(re.search(_SHELL, " ".join(words[:index])) and " " in words[index] for index in range(len(words[:20]))):
        message = f"the script in {key} loses its quotes, so the shell runs only its first word"
    elif re.match(_SET_UP, text.lstrip()):
        return
    else:
        message = f"{key} runs before Ray, not around it, and Ray starts only if it ends"
        # In a plain manifest a script may well be a set-up step. In a layer it was meant for another type.
        if command.origin.source.is_data and re.search(_SCRIPT, text):
            report = RAY_START_COMMAND.warning
    yield report(command, message, note=_JOINED, help=wrapper_help(words))


def _own_ray_start(pod: Pod, command: Node, text: str) -> Iterator[Finding]:
    help = "remove it and let KubeRay write `ray start`; `wrapper` adds a prefix"
    if params := pod.holder["rayStartParams"]:
        message = "`command` runs its own `ray start`, so KubeRay does not apply `rayStartParams`"
        yield RAY_START_COMMAND.warning(command, message, help=help, also=[("they are", params)])
    elif "--block" not in text and not re.search(r"[;&|\n]", text.rpartition("ray start")[2].rstrip()):
        message = "`ray start` in this `command` has no `--block`, so the container exits at once"
        yield RAY_START_COMMAND.error(command, message, help=help)
