"""The other end of `process`: answers its questions, and dies of one that asks too much."""

from __future__ import annotations

import faulthandler
import pickle
import sys
import time

from kubeply.kube.cel.process import Evaluation

_MOST_SECONDS = 5
_MOST_BYTES = 2**30


def serve() -> None:
    try:
        from kubeply.kube.cel.engine import outcome_of
    except ImportError:  # it has no wheel for some platforms

        def outcome_of(expression: str, subject: object) -> Evaluation:
            return Evaluation(obstacle="the package `cel-expr-python` is not installed")

    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        expression, subject = pickle.load(sys.stdin.buffer)
        # Its watchdog runs even while native code holds the interpreter.
        faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True)
        start = time.process_time()
        outcome = outcome_of(expression, subject)
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.buffer.write(pickle.dumps(outcome._replace(seconds=time.process_time() - start)))
        sys.stdout.buffer.flush()
