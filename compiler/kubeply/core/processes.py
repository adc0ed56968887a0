"""Runs another program, and stops it, with all that it started, at a limit on its time or its output."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Event

_LOOK_EVERY = 0.05  # seconds


class TooMuchOutput(subprocess.SubprocessError):
    pass


def run_limited(
    command: Sequence[str],
    folder: str,
    environment: Mapping[str, str],
    seconds: float,
    *,
    input: bytes = b"",
    most_bytes: int = sys.maxsize,
    cancelled: Event | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """It has no terminal to ask questions on. Raises `OSError`, `subprocess.TimeoutExpired` or `TooMuchOutput`."""
    deadline, pipe = time.monotonic() + seconds, subprocess.PIPE
    with TemporaryFile() as given, TemporaryFile() as said:
        given.write(input)
        given.seek(0)
        with subprocess.Popen(
            command, stdin=given, stdout=pipe, stderr=said, cwd=folder, env=environment, start_new_session=True
        ) as process:
            try:
                output = b""
                while process.returncode is None:
                    try:
                        output = process.communicate(timeout=_LOOK_EVERY)[0]
                    except subprocess.TimeoutExpired as waiting:
                        output = waiting.output or b""
                        if time.monotonic() > deadline or (cancelled and cancelled.is_set()):
                            raise
                    if len(output) + os.fstat(said.fileno()).st_size > most_bytes:
                        raise TooMuchOutput
            except BaseException:
                _stop(process)
                raise
        said.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, output, said.read())


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
