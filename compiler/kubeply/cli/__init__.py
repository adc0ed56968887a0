"""The `kubeply` command as a process: its start, its streams and its exit status."""

from __future__ import annotations

import gc
import io
import os
import sys
from contextlib import suppress

from kubeply.core.memory import keep_until_exit


def main() -> None:
    gc.disable()  # a command is short-lived, and makes next to no cycles
    keep_until_exit()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them reads every installed package
    _stand_in_for_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        status = _run()
        sys.stdout.flush()
    except OSError as error:
        status = 1
        if not isinstance(error, BrokenPipeError):
            _complain(f"kubeply: error: {error.filename or 'the output'}: {error.strerror}")
    except Exception as error:
        if os.environ.get("KUBEPLY_TRACEBACK"):
            raise
        status = 70
        _complain(f"kubeply: internal error ({type(error).__name__}: {error})")
        _complain("  help: this is a bug; KUBEPLY_TRACEBACK=1 prints the details for a report")
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)  # freeing a large project's values one by one would only keep the user waiting


def _stand_in_for_closed_streams() -> None:
    """Messages to a closed stderr are dropped. A result that has nowhere to go fails, as it would on a full disk."""
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")


def _run() -> int:
    try:
        from kubeply.cli.app import make_app

        make_app("".join(sys.argv[1:2]))(prog_name="kubeply")
    except SystemExit as exit:
        return int(exit.code or 0)
    except KeyboardInterrupt:
        _complain("kubeply:1:1: error[interrupted]: stopped")
        return 130
    return 0


def _complain(text: str) -> None:
    with suppress(OSError):
        print(text, file=sys.stderr)
