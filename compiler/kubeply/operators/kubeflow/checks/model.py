"""The parts of a Kubeflow job that every check reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, wraps

from msgspec import Struct

from kubeply.checks.registry import check
from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node
from kubeply.kube.kinds import main_container
from kubeply.kube.manifest import Manifest
from kubeply.operators.kubeflow import OPERATOR

_KINDS = {kind.name: kind for kind in OPERATOR.kinds}


class Replica(Struct, frozen=True):
    """One role of a job."""

    role: str  # the operator's spelling of `key`, or empty where it has no such role
    key: str
    node: Node  # has `replicas`, `restartPolicy` and `template`
    pod: Node
    main: Node
    size: int

    @property
    def name(self) -> str:
        """The role as layers and findings name it."""
        return self.role.lower()


class Job:
    __slots__ = ("is_mpi_operator", "kind", "manifest", "replicas", "roles", "run_policy", "spec", "specs", "version")

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.kind = manifest.kind.name
        self.spec = manifest.spec
        self.run_policy = self.spec["runPolicy"]
        self.is_mpi_operator = self.kind == "MPIJob" and manifest.api_version.endswith("v2beta1")
        self.version = manifest.target.version("mpi-operator" if self.is_mpi_operator else "training-operator")
        first = manifest.kind.roles[0]
        self.specs = self.spec[first.holder[1]]
        spellings = role_keys(self.kind)
        self.replicas = []
        for key, node in self.specs.fields.items():
            if type(node) is Map:
                role, pod, size = spellings.get(key.lower(), ""), node["template"]["spec"], node["replicas"].integer
                if size is None:
                    size = 0 if self.kind == "MPIJob" and role == "Worker" and "replicas" not in node else 1
                self.replicas.append(Replica(role, key, node, pod, main_container(pod, first.main), size))
        self.roles = {replica.role: replica for replica in self.replicas}

    @property
    def total(self) -> int:
        return sum(replica.size for replica in self.replicas)


@lru_cache
def role_keys(kind: str) -> dict[str, str]:
    """A kind's roles as its operator spells them, by their lower-case form."""
    return {role.name: role.holder[-1] for role in _KINDS[kind].roles}


JobCheck = Callable[[Job], Iterable[Finding]]
_job_of = memoize(Job, 1)  # one manifest's checks run back to back


def job_check(kinds: Sequence[str] = tuple(_KINDS)) -> Callable[[JobCheck], JobCheck]:
    def register(function: JobCheck) -> JobCheck:
        check(kinds)(wraps(function)(lambda manifest: function(_job_of(manifest))))
        return function

    return register
