"""Evaluates CEL in a process of its own.

The library is native code that cannot be interrupted, and a short rule can ask it for any amount of time or memory.
"""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any, NamedTuple, cast

_START = "import sys; sys.path[:] = sys.argv[1:]; from kubeply.kube.cel.serving import serve; serve()"
TOO_COSTLY = "it takes too much time or memory"


class Evaluation(NamedTuple):
    value: Any = None
    fault: str = ""  # an error that the API server would meet too
    lacks: str = ""  # the key, where the fault is that one is absent
    obstacle: str = ""  # why kubeply cannot tell what the server would make of it
    seconds: float = 0.0  # of CPU time


class CelLiteral(NamedTuple):
    """A value that the library takes only as CEL source, such as a duration."""

    source: str


class _Evaluator:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, expression: str, subject: object) -> Evaluation:
        if self._process is None:
            pipe, command = subprocess.PIPE, [sys.executable, "-c", _START, *map(str, sys.path)]
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        questions, answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        questions.write(pickle.dumps((expression, subject)))
        questions.flush()
        return cast(Evaluation, pickle.load(answers))

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


# By process id, since a forked worker must not use its parent's pipes.
_EVALUATORS: dict[int, _Evaluator] = {}


def _evaluator() -> _Evaluator:
    return _EVALUATORS.get(os.getpid()) or _EVALUATORS.setdefault(os.getpid(), _Evaluator())


atexit.register(lambda: _evaluator().stop())


def evaluate(expression: str, subject: object) -> Evaluation:
    """`subject` is what `self` stands for: JSON data, with perhaps `CelLiteral` values in it."""
    evaluator = _evaluator()
    with evaluator.lock:
        try:
            return evaluator.ask(expression, subject)
        except BaseException as error:
            evaluator.stop()  # or the next question might get this one's answer
            if isinstance(error, EOFError | pickle.UnpicklingError):
                return Evaluation(obstacle=TOO_COSTLY)
            if isinstance(error, OSError):
                return Evaluation(obstacle=f"the process that evaluates rules failed: {error.strerror}")
            raise
