"""Image references, and the full form in which their repositories are compared."""

from __future__ import annotations

from typing import NamedTuple

from kubeply.core.memory import memoize

_HUB = "docker.io"


class Image(NamedTuple):
    repository: str
    tag: str = ""
    digest: str = ""

    def __str__(self) -> str:
        return self.repository + (self.tag and f":{self.tag}") + (self.digest and f"@{self.digest}")


@memoize
def parse_image(text: str) -> Image:
    name, _, digest = text.partition("@")
    repository, colon, tag = name.rpartition(":")
    return Image(repository, tag, digest) if colon and "/" not in tag else Image(name, "", digest)


@memoize
def full_form(repository: str) -> str:
    """`redis` is `docker.io/library/redis`. A glob's `*` stays at its end."""
    host, slash, path = repository.partition("/")
    is_host = "." in host or ":" in host or host == "localhost" or host != host.lower()
    if repository == "*" or (is_host and not slash and host.endswith("*")):
        return repository
    if not slash or not is_host:
        host, path = _HUB, repository
    host = _HUB if host == f"index.{_HUB}" else host
    return f"{host}/library/{path}" if host == _HUB and "/" not in path and path != "*" else f"{host}/{path}"
