"""Sends many objects through one `kubectl`, and tells which of them each complaint is about."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from kubeply.core import codes
from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import COMMAND_LINE, Node
from kubeply.features.live.kubectl import Kubectl, without_log
from kubeply.kube.objects import ObjectId
from kubeply.syntax.emit import emit

# Few enough that one call ends well within the default timeout, at the rate to which kubectl holds itself.
_BATCH = 100
_COMPLAINT = r"(?m)^(?=Error from server|error[: ]|The .* is invalid|resource mapping not|unable to recog|Warning: )"
_FILE = r'"[^"\n]*kubeply-object-(\d+)\.yaml": '


class Verb(Enum):
    """The ways in which an object reaches a cluster."""

    APPLY = ("apply",)
    APPLY_ON_SERVER = ("apply", "--server-side", "--force-conflicts")
    CREATE = ("create",)


class Attempt(NamedTuple):
    number: int
    manifest: Node
    verb: Verb
    is_strict: bool = True  # whether unknown fields are refused


class DryRun:
    def __init__(self, kubectl: Kubectl) -> None:
        self.kubectl = kubectl
        self.warnings: list[str] = []

    def refusals(self, trials: Sequence[Attempt]) -> dict[int, str]:
        """The server's words, by the number of each trial that it refuses."""
        refused: dict[int, str] = {}
        for way in dict.fromkeys((trial.verb, trial.is_strict) for trial in trials):
            alike = [trial for trial in trials if (trial.verb, trial.is_strict) == way]
            for start in range(0, len(alike), _BATCH):
                refused |= self._batch(alike[start : start + _BATCH])
        return refused

    def _batch(self, trials: Sequence[Attempt]) -> dict[int, str]:
        accepted, complaints = self._send(trials)
        refused, unclaimed = {}, []
        for complaint in complaints:
            *head, reason = re.split(_FILE, complaint)
            # Before the file's name, kubectl may quote the user's own text.
            if denial := self.kubectl.lack_of_access(f"{complaint.partition(':')[0]}: {reason}"):
                raise denial
            if head:
                refused[int(head[-1])] = reason
            else:
                unclaimed.append(complaint)
        if not unclaimed:
            return refused
        # A lone complaint, and any from a server-side apply, names no file.
        others = [trial for trial in trials if trial.number not in refused]
        missing = Counter(map(_printed_name, others)) - Counter(accepted)
        suspects = [trial for trial in others if missing[_printed_name(trial)]]
        if not suspects or not any(re.match("Error from server|The ", complaint) for complaint in unclaimed):
            raise self.kubectl.failure(unclaimed[0])
        if len(suspects) == 1:
            return refused | {suspects[0].number: "\n".join(unclaimed)}
        middle = len(suspects) // 2
        return refused | self._batch(suspects[:middle]) | self._batch(suspects[middle:])

    def _send(self, trials: Sequence[Attempt]) -> tuple[list[str], list[str]]:
        """The names that kubectl prints for what was accepted, and its complaints."""
        validate = f"--validate={'strict' if trials[0].is_strict else 'false'}"
        done = self._run(trials, *trials[0].verb.value, "--dry-run=server", validate, "--output=name")
        said = [part.strip() for part in re.split(_COMPLAINT, without_log(done.stderr)) if part.strip()]
        warnings = [part.removeprefix("Warning: ") for part in said if part.startswith("Warning: ")]
        self.warnings += (warning for warning in warnings if "last-applied-configuration" not in warning)
        # What comes before kubectl's first complaint is the chatter of a credentials plugin.
        complaints = [part for part in said if re.match(_COMPLAINT, part) and not part.startswith("Warning: ")]
        if done.returncode and not complaints:
            raise self.kubectl.failure(done.stderr)
        return done.stdout.split(), complaints if done.returncode else []

    def stored(self, trials: Sequence[Attempt]) -> dict[int, Any]:
        """What the cluster now holds for each of these, as far as it can be read."""
        found: dict[int, Any] = {}
        for start in range(0, len(trials), _BATCH):
            batch = trials[start : start + _BATCH]
            with suppress(ValueError):
                answer = json.loads(self._run(batch, "get", "--output=json").stdout)
                # They come in the order of their files, unless one has gone meanwhile.
                found |= dict(list(zip((trial.number for trial in batch), answer.get("items", [answer]), strict=True)))
        return found

    def _run(self, trials: Sequence[Attempt], *arguments: str) -> CompletedProcess[str]:
        try:
            with TemporaryDirectory(prefix="kubeply-") as folder:
                for trial in trials:
                    with open(os.path.join(folder, f"kubeply-object-{trial.number:06}.yaml"), "wb") as file:
                        file.write(emit(trial.manifest).encode(errors="replace"))
                return self.kubectl.run(*arguments, f"--filename={folder}")
        except OSError as error:
            message = f"the manifests cannot be written to a temporary folder: {error.strerror}"
            raise CompileError(codes.FILE_ACCESS.error(COMMAND_LINE, message, help="set TMPDIR")) from None


def _printed_name(trial: Attempt) -> str:
    identity = ObjectId.of(trial.manifest)
    return f"{identity.kind.lower()}.{identity.group}".rstrip(".") + f"/{identity.name}"
