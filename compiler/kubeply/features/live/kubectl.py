"""Runs the user's `kubectl`, and says in plain words why it could not reach a cluster."""

from __future__ import annotations

import json
import os
import re
import subprocess
from typing import Any

from kubeply.core.diagnostics import Code, CompileError
from kubeply.core.nodes import COMMAND_LINE
from kubeply.core.versions import Version, parse_version
from kubeply.features.review.secrecy import SecretValues

CLUSTER_ACCESS = Code(
    "cluster-access",
    trigger="A command that asks a cluster finds no `kubectl`, context, connection or permission, or runs out of time.",
    effect="The answer is not known, and nothing is changed.",
    fix="Make `kubectl` work for that cluster, or name another with `--context`. Raise `--timeout` for a slow one.",
    allowable=False,
)

_LONGEST_WAIT = 24 * 3600
_FORBIDDEN = r'is forbidden: User "|forbidden: User ".*" cannot get path'
# What kubectl says, what that means, and what to do.
_CAUSES = (
    (
        r"context .* does not exist|context was not found|no context exists",
        "kubectl has no context `{}`",
        "`kubectl config get-contexts` lists those that it has",
    ),
    (
        r"\(Unauthorized\)|must be logged in|getting credentials|enter Username",
        "the cluster of the context `{}` does not accept your credentials",
        "log in again",
    ),
    (
        _FORBIDDEN,
        "you have no permission for this on the cluster of the context `{}`",
        "`verify` needs `get`, `create` and `patch` on the objects, and the other commands need `list`",
    ),
    (
        r"Unable to connect to the server|connection to the server .* was refused|^(?!Error from server).*dial tcp",
        "there is no connection to the cluster of the context `{}`",
        "check the network, or name another context with `--context`",
    ),
)


class Forbidden(CompileError):
    """The user is known to the cluster, and lacks a right."""


class Kubectl:
    """Holds to one context, even if the current one is switched meanwhile. `timeout` is for each call."""

    def __init__(self, context: str | None, timeout: float) -> None:
        self.timeout = min(timeout, _LONGEST_WAIT) if timeout > 0 else 0
        self.context = context
        self.secrets = SecretValues()  # what it may not quote
        if not context:
            current = self.run("config", "current-context")
            self.context = current.stdout.strip()
            # With no context kubectl tries localhost, unless it runs in a pod and has a service account.
            if not self.context and "KUBERNETES_SERVICE_HOST" not in os.environ:
                help = "name one with `--context`, or set KUBECONFIG"
                raise _refusal("kubectl has no current context", help, current.stderr)

    @property
    def shown_context(self) -> str:
        return self.context or "in-cluster"

    @property
    def source(self) -> str:
        return f" from the context `{self.context}`" if self.context else ""

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = ["kubectl", *([f"--context={self.context}"] if self.context else []), *arguments]
        try:
            return subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self.timeout,
            )
        except FileNotFoundError:
            raise _refusal(
                "`kubectl` is not on PATH", "install it; only the commands that ask a cluster need it"
            ) from None
        except OSError as error:
            raise _refusal(f"`kubectl` cannot be run: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            help = "check the connection, or raise `--timeout`"
            raise _refusal(f"kubectl timed out: no answer came in {self.timeout:g} s{self.source}", help) from None

    def items(self, resource: str) -> list[Any]:
        """Every object of a resource, in all namespaces. There are none of one that the cluster does not serve."""
        done = self.run("get", resource, "--all-namespaces", "--output=json")
        if done.returncode and "doesn't have a resource type" in done.stderr:
            return []
        if not isinstance(items := self._answer(done).get("items"), list):
            raise _refusal(f"the answer is not a list of `{resource}`", "check the context")
        return items

    def listed(self, api_version: str, kind: str, namespace: str, with_managers: bool) -> list[Any] | None:
        """In one request. None if the kind is not served. With no namespace, it is the context's own."""
        group, _, version = api_version.rpartition("/")
        where = [f"--namespace={namespace}"] if namespace else []
        options = "--output=json", f"--show-managed-fields={str(with_managers).lower()}", "--chunk-size=0"
        done = self.run("get", *where, *options, "--", f"{kind}.{version}.{group}" if version else f"{kind}.{group}")
        # kubectl knows no resource of a group whose server is down either.
        is_down = f"couldn't get resource list for {group}/" in done.stderr
        if done.returncode and "doesn't have a resource type" in done.stderr and not is_down:
            return None
        if done.returncode and re.search(_FORBIDDEN, done.stderr):
            place = f" in the namespace `{namespace}`" if namespace else ""
            message = f"you have no permission to list `{kind}`{place}{self.source.replace(' from ', ' through ')}"
            raise Forbidden(*_refusal(message, "ask for the right to `list` it", done.stderr).findings)
        if not isinstance(items := self._answer(done).get("items"), list):
            raise _refusal(f"the answer is not a list of `{kind}`", "check the context")
        return items

    def read(self, *arguments: str) -> dict[str, Any]:
        """The JSON object that a command prints."""
        return self._answer(self.run(*arguments))

    def _answer(self, done: subprocess.CompletedProcess[str]) -> dict[str, Any]:
        if done.returncode:
            raise self.failure(done.stderr)
        try:
            answer = json.loads(done.stdout)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise _refusal(
                "the answer is not that of a Kubernetes API server",
                "check the context",
                "" if "Secret" in done.stdout else done.stdout,
            )
        return answer

    def server_version(self) -> Version:
        """Major and minor, which are what decide the API."""
        answer = self.read("get", "--raw", "/version")
        # A server may be told to behave as an earlier one.
        emulated = parse_version(f"{answer.get('emulationMajor')}.{answer.get('emulationMinor')}")
        if (version := emulated or parse_version(str(answer.get("gitVersion")))) is None:
            raise _refusal("the server does not say which Kubernetes it is", "check the context", json.dumps(answer))
        return version[:2]

    def lack_of_access(self, said: str) -> CompileError | None:
        for pattern, message, help in _CAUSES:
            if re.search(pattern, said):
                refusal = _refusal(message.format(self.shown_context), help, self.secrets.masked_quote(said))
                return Forbidden(*refusal.findings) if pattern is _FORBIDDEN else refusal
        return None

    def failure(self, said: str) -> CompileError:
        return self.lack_of_access(said) or _refusal(
            f"kubectl failed to get an answer{self.source}",
            "check that `kubectl version` works",
            self.secrets.masked_quote(said),
        )


def without_log(said: str) -> str:
    return re.sub(r"(?m)^[IWE]\d{4} \d\d:\d\d:.*\n?", "", said)


def _refusal(message: str, help: str = "", said: str = "") -> CompileError:
    last = without_log(said).strip().rpartition("\n")[2][:400]
    return CompileError(CLUSTER_ACCESS.error(COMMAND_LINE, message, help=help, note=last and f"kubectl says: {last}"))
