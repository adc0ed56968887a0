"""Where a published chart lies in `vendor/_charts/`, and whether it is the one that was pulled."""

from __future__ import annotations

import json
import re
from hashlib import sha256
from typing import Any, NamedTuple

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Node
from kubeply.language.charts.codes import CHART
from kubeply.language.documents.files import VENDOR, Files
from kubeply.language.documents.vendored import RECORD

FOLDER = f"{VENDOR}/_charts"


class Published(NamedTuple):
    repo: str  # without credentials
    name: str
    version: str

    @classmethod
    def of(cls, settings: Node) -> Published:
        return cls(
            without_credentials(settings["repo"].text).rstrip("/"), settings["name"].text, settings["version"].text
        )

    @property
    def archive(self) -> str:
        """Its file's name. Two repositories may each have a chart of one name and version."""
        return f"{self.name}-{self.version}-{sha256(self.repo.encode()).hexdigest()[:8]}.tgz"


def without_credentials(text: str) -> str:
    """Each address in the text, less its user, its password and its query, which may be a token."""
    return re.sub(r"""://(?:\S*@)?([^\s"'?]*)(?:\?[^\s"']*)?""", r"://\1", text)


def recorded_charts(files: Files) -> dict[str, dict[str, Any]]:
    """By the archive's name. Empty where there is no record that can be read."""
    try:
        charts = json.loads(files.content(f"{FOLDER}/{RECORD}"))["charts"].items()
        return {name: each for name, each in charts if isinstance(each, dict) and re.fullmatch(r"[\w.+-]+\.tgz", name)}
    except (CompileError, ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return {}


def archive_digest(files: Files, archive: str) -> str:
    """Empty if it is not there."""
    name = f"{FOLDER}/{archive}"
    is_there = files.source.is_file(files.path(name)) and files.inside(files.path(name))
    return sha256(files.content(name)).hexdigest() if is_there else ""


def vendored_archive(settings: Node, files: Files) -> str:
    """Its path in the project. Raises `CompileError`."""
    chart = Published.of(settings)
    digest, record = archive_digest(files, chart.archive), recorded_charts(files).get(chart.archive)
    if not digest or not record:
        message = f"the chart `{chart.name}` {chart.version} is not vendored"
        raise CompileError(CHART.error(settings["version"], message, help="run `kubeply vendor`"))
    if digest != record.get("digest"):
        message = f"`{FOLDER}/{chart.archive}` is not as it was vendored"
        help = "run `kubeply vendor` to put it back; to change a chart, copy it into the project and give its `path`"
        raise CompileError(CHART.error(settings["name"], message, help=help))
    return f"{FOLDER}/{chart.archive}"
