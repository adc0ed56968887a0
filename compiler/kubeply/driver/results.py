"""What compiling gives back: plain data, which can cross between processes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct, structs

from kubeply.core.diagnostics import Diagnostic
from kubeply.core.nodes import Source
from kubeply.core.reads import digest_of
from kubeply.core.workers import paused_collector
from kubeply.kube.objects import ObjectId

_OF_A_SECRET = (r"""\bkind\\?["']?:\s*\\?["']?Secret\b""", r"""\b(data|stringData)\\?["']?:""")


class Delivery(NamedTuple):
    """What one synced task gives towards its folder's Application, as plain data."""

    cluster: str
    task: str
    folder: str  # from the project's root
    objects: tuple[ObjectId, ...]
    settings: str  # its `argocd`, less the keys that are the Cluster's alone, as JSON
    ignored: tuple[str, ...]  # entries of `ignoreDifferences` for what controllers write, each as JSON
    defines: tuple[tuple[str, str], ...]  # the group and kind of each of its CRDs


class Rendering(Struct, array_like=True, frozen=True):
    """One task on one cluster."""

    cluster: str
    task: str  # for one launch of a run or a sweep, with its id or number: `tune[3]`
    path: str  # of its golden file, from the project's root
    header: str  # that file's first line
    yaml: str  # the manifests; empty if it comes from the cache and they were not asked for
    objects: tuple[ObjectId, ...]
    is_manual: bool
    digest: str = ""  # of its golden file
    size: int = 0  # of that file, in bytes
    delivery: Delivery | None = None  # what it gives towards its folder's Application
    golden_faults: tuple[Diagnostic, ...] = ()  # those that count only if it is written to `golden/`

    @classmethod
    def of(
        cls, cluster: str, task: str, path: str, header: str, yaml: str, objects: tuple[ObjectId, ...], is_manual: bool
    ) -> Rendering:
        content = (header + yaml).encode(errors="replace")
        return cls(cluster, task, path, header, yaml, objects, is_manual, digest_of(content), len(content))

    def with_yaml(self, yaml: str) -> Rendering:
        return structs.replace(self, yaml=yaml)

    def read_from(self, content: bytes) -> Rendering | None:
        """With its YAML, if that is its golden file."""
        return self.with_yaml(content.decode()[len(self.header) :]) if digest_of(content) == self.digest else None

    @property
    def text(self) -> str:
        """The whole golden file."""
        return self.header + self._loaded

    @property
    def _loaded(self) -> str:
        if not self.yaml:
            raise ValueError(f"{self.path} came from the cache without its YAML; leave out `with_yaml=False`")
        return self.yaml

    @property
    def may_hold_secret(self) -> bool:
        """The data of a Secret, which may also lie inside another object or in its text."""
        has_word = self.yaml.count("Secret") > self.yaml.count("Secrets")  # most only have `imagePullSecrets`
        return has_word and all(re.search(each, self.yaml) for each in _OF_A_SECRET)

    @property
    def documents(self) -> list[str]:
        """The YAML of each of `objects`."""
        return re.split("(?m)^---\n", self._loaded) if self.objects[1:] else [self._loaded]

    @property
    def manifests(self) -> list[dict[str, Any]]:
        return _plain(self._loaded)


@dataclass(frozen=True)
class Compilation:
    renderings: tuple[Rendering, ...]  # by cluster, then task
    diagnostics: tuple[Diagnostic, ...]  # warnings; errors are raised
    applications: tuple[Rendering, ...] = field(default=(), kw_only=True)  # the files of `golden/_apps/`
    unchecked: tuple[str, ...] = field(default=(), kw_only=True)  # the kinds that have no schema, as `Kind.GROUP`

    @property
    def files(self) -> tuple[Rendering, ...]:
        """All that a build writes."""
        return *self.renderings, *self.applications

    @property
    def yaml(self) -> str:
        """Every manifest, as one stream. An object that several tasks give a cluster alike is there once."""
        return "---\n".join(self._documents())

    @property
    def manifests(self) -> list[dict[str, Any]]:
        return [manifest for text in self._documents() for manifest in _plain(text)]

    def _documents(self) -> Iterator[str]:
        seen = set()
        for rendering in self.renderings:
            for identity, text in zip(rendering.objects, rendering.documents, strict=True):
                if not identity.name or (rendering.cluster, text) not in seen:
                    seen.add((rendering.cluster, text))
                    yield text


@dataclass(frozen=True)
class Build(Compilation):
    written: tuple[str, ...]  # the paths of new and changed files
    removed: tuple[str, ...]
    departed: tuple[tuple[str, ObjectId], ...]  # each synced object that left `golden/`, with its cluster


def _plain(text: str) -> list[dict[str, Any]]:
    from kubeply.syntax.emitted import read_emitted

    with paused_collector():
        return [document.plain() for document in read_emitted(Source("kubeply", text))]
