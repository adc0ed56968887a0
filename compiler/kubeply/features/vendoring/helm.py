"""Pulls one published chart through the user's own Helm, with its logins, proxies and certificates."""

from __future__ import annotations

import os
import re
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from kubeply.core.diagnostics import CompileError
from kubeply.core.limits import MAX_BYTES
from kubeply.core.nodes import Node
from kubeply.core.processes import TooMuchOutput, run_limited
from kubeply.features.vendoring.git import FETCH_FAILED
from kubeply.language.charts.helm import HelmError, complaint, find_helm
from kubeply.language.charts.package import Chart, UnreadableChart
from kubeply.language.charts.vendored import without_credentials

_ON_LOOPBACK = re.compile(r"oci://(localhost|127(\.[0-9]+){3}|\[::1\])(:[0-9]+)?(/.*)?")


def pull(settings: Node, timeout: float) -> bytes:
    """The archive. Raises `CompileError`."""
    repo, name, version = (settings[key].text for key in ("repo", "name", "version"))

    def failure(message: str, help: str, said: str = "", key: str = "repo") -> CompileError:
        note = said and f"Helm says: {' '.join(without_credentials(said).split())[:1000]}"
        return CompileError(FETCH_FAILED.error(settings[key], message, help=help, note=note))

    source = [f"{repo.rstrip('/')}/{name}"] if repo.startswith("oci://") else [name, f"--repo={repo}"]
    deadline = time.monotonic() + timeout
    with TemporaryDirectory(prefix="kubeply-") as folder:
        try:
            command = [find_helm().program, "pull", *source, f"--version={version}", f"--destination={folder}"]
            done = run_limited(command, folder, os.environ, timeout, most_bytes=MAX_BYTES)
            if done.returncode and b"HTTP response to HTTPS" in done.stderr and _ON_LOOPBACK.fullmatch(repo):
                # As Docker does, a registry on this machine is trusted without TLS.
                done = run_limited([*command, "--plain-http"], folder, os.environ, deadline - time.monotonic())
        except HelmError as error:
            raise failure(str(error), error.help, error.said) from None
        except subprocess.TimeoutExpired:
            help = "check your connection, or give it longer with `--timeout`"
            raise failure(f"Helm did not finish within {timeout:g} seconds", help) from None
        except (OSError, TooMuchOutput):
            raise failure("Helm cannot run, or prints too much", "check that `helm pull` works") from None
        found = [path for path in Path(folder).iterdir() if path.is_file()]
        if done.returncode or len(found) != 1:
            said = complaint(done)
            key = "version" if re.search("not found|no chart version", said) and "404" not in said else "repo"
            help = "check the address, the name, the version and your access; Helm cannot ask for a password here"
            raise failure(f"Helm cannot pull `{name}` {version}", help, said, key)
        if found[0].stat().st_size > MAX_BYTES:
            raise failure(f"`{name}` {version} is larger than {MAX_BYTES >> 20} MiB", "copy it into the project")
        archive = found[0].read_bytes()
    try:
        pulled = Chart({"": archive}).top.metadata["version"].text
    except UnreadableChart as error:
        raise failure(f"what was pulled for `{name}` {version} {error}", "tell the chart's owners") from None
    if _bare(pulled) != _bare(version):
        raise failure(f"the repository gave `{name}` {pulled} for {version}", "tell the chart's owners", key="version")
    return archive


def _bare(version: str) -> str:
    return version.removeprefix("v").partition("+")[0]
