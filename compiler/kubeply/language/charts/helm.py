"""Runs the user's own `helm template`. One rendering is a pure function of a `Release`."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import NamedTuple

from kubeply.core.limits import MAX_BYTES
from kubeply.core.nodes import node_of
from kubeply.core.processes import TooMuchOutput, run_limited
from kubeply.core.reads import note, note_chance
from kubeply.language.charts.package import Chart, actions_in
from kubeply.syntax.emit import emit
from kubeply.syntax.files import tidied

SECONDS = 30
MOST_BYTES = 4 * MAX_BYTES
INSTALL = "install Helm 3 or 4 from helm.sh, and put `helm` on PATH"
_SKIPS_SCHEMAS_SINCE = (3, 16)
_CLOCK = re.compile(r"(?<![\w.$\"])(now|ago)\b")
# At any moment these two have different dates.
_FAR_ZONES = "Etc/GMT+12", "Etc/GMT-14"


class HelmError(Exception):
    """`said` is Helm's own message, which may quote values."""

    def __init__(self, message: str, said: str = "", help: str = "") -> None:
        super().__init__(message)
        self.said = said
        self.help = help


class Helm(NamedTuple):
    program: str
    version: str

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall("[0-9]+", self.version)[:2]))


class Release(NamedTuple):
    """All that a rendering depends on."""

    chart: Chart
    values: str  # JSON, with sorted keys
    name: str
    namespace: str
    kubernetes: str
    api_versions: tuple[str, ...]
    helm: Helm

    @property
    def key(self) -> str:
        """The same as text, in which nothing depends on where files lie. It holds the values, so store only a hash."""
        return json.dumps([self.chart.digest, *self[1:-1], self.helm.version])


class Output(NamedTuple):
    text: str
    other: str  # a second rendering, if it differs


def find_helm() -> Helm:
    """Raises `HelmError`."""
    note("helm")
    if not (program := shutil.which("helm")):
        raise HelmError("a chart needs Helm, which is not installed", help=INSTALL)
    found = _helm_at(os.path.abspath(program), os.stat(program).st_mtime_ns)
    if isinstance(found, HelmError):
        raise found.with_traceback(None)
    return found


@lru_cache(maxsize=4)
def _helm_at(program: str, changed: int) -> Helm | HelmError:
    """A failure is kept too, so that a Helm that hangs is waited for once."""
    try:
        with TemporaryDirectory(prefix="kubeply-") as folder:
            version = _run([program, "version", "--short"], folder, "UTC").strip()
    except HelmError as error:
        return error
    if not re.fullmatch(r"v?([3-9]|[1-9][0-9])\.[0-9]+\S*", version):
        return HelmError(f"`helm version` says `{version[:60]}`, which is not Helm 3 or 4", help=INSTALL)
    return Helm(program, version)


# These two outlive a project, which an editor reads again at each key.
@lru_cache(maxsize=64)
def render(release: Release) -> Output:
    """It is done twice, to learn whether it is stable. Raises `HelmError`."""
    options = ["--include-crds"]
    if release.chart.has_outer_references:
        if release.helm.release < _SKIPS_SCHEMAS_SINCE:
            message = "this chart's schema refers to a URL or a file, which only Helm 3.16 or newer can leave unread"
            raise HelmError(message, help="install a newer Helm")
        options.append("--skip-schema-validation")
    with TemporaryDirectory(prefix="kubeply-") as folder:
        command = _prepared(release, folder, options)
        if _CLOCK.search(release.chart.actions) or _CLOCK.search(actions_in(release.values)):
            first = _run(command, folder, _FAR_ZONES[0])
            time.sleep(1)
            second = _run(command, folder, _FAR_ZONES[1])
        else:
            with ThreadPoolExecutor(1) as pool:
                again = pool.submit(_run, command, folder, "UTC", cancelled := Event())
                try:
                    first, second = _run(command, folder, "UTC"), again.result()
                finally:
                    cancelled.set()  # so that Ctrl-C does not wait for it
    return Output(first, "" if second == first else second)


@lru_cache(maxsize=16)
def probe(release: Release) -> str | None:
    """The templates' output for values that were altered in order to see what they do. None if Helm fails."""
    options = ["--skip-schema-validation"] if release.helm.release >= _SKIPS_SCHEMAS_SINCE else []
    try:
        with TemporaryDirectory(prefix="kubeply-") as folder:
            return _run(_prepared(release, folder, options), folder, "UTC")
    except (HelmError, OSError):
        return None


def _prepared(release: Release, folder: str, options: list[str]) -> list[str]:
    """Helm gets a copy, so that it sees just the files that were read, saved or not, and follows no link."""
    chart = "chart.tgz" if "" in release.chart.files else "chart"
    for name, content in release.chart.files.items():
        path = Path(folder, chart, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    Path(folder, "values.yaml").write_bytes(emit(node_of(json.loads(release.values))).encode())
    return [
        *(release.helm.program, "template", release.name, f"./{chart}", "--values=values.yaml", "--skip-tests"),
        *(f"--namespace={release.namespace}", f"--kube-version={release.kubernetes}", *options),
        *(f"--api-versions={each}" for each in release.api_versions),
    ]


def _run(command: list[str], folder: str, zone: str, cancelled: Event | None = None) -> str:
    with TemporaryDirectory(dir=folder) as home:
        environment = {"PATH": os.environ.get("PATH", os.defpath), "TZ": zone, "HOME": home}
        try:
            done = run_limited(command, folder, environment, SECONDS, most_bytes=MOST_BYTES, cancelled=cancelled)
        except subprocess.TimeoutExpired:
            note_chance()
            raise HelmError(f"Helm did not finish within {SECONDS} seconds, and was stopped") from None
        except TooMuchOutput:
            raise HelmError(f"Helm printed more than {MOST_BYTES >> 20} MiB, and was stopped") from None
        except OSError as error:
            note_chance()
            raise HelmError(f"Helm cannot run: {error.strerror}", help=INSTALL) from None
    if done.returncode:
        raise HelmError("Helm fails", complaint(done).replace(f"{folder}/", ""))
    try:
        return tidied(done.stdout.decode())
    except UnicodeDecodeError:
        raise HelmError("what Helm printed is not UTF-8", help="encode binary data with `b64enc`") from None


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    said = done.stderr.decode(errors="replace")
    said = re.split(r"(?m)^Error: ", said, maxsplit=1)[-1].partition("\nUse --debug")[0].strip()
    return said or f"it ended with the status {done.returncode}"
