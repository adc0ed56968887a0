"""The YAML of a task's renderings, kept apart from its result. It is most of the bytes, and most commands need none."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec.msgpack import Decoder

from kubeply.core.diagnostics import CompileError, KubeplyError
from kubeply.driver.cache.store import Store, encoded
from kubeply.driver.results import Rendering
from kubeply.syntax.files import read_bytes


class Texts:
    """Each lies in the store, or in its own golden file."""

    def __init__(self, root: str, store: Store | None) -> None:
        self._root = root
        self._store = store
        self._held_back: list[Sequence[Rendering]] | None = None

    def keep(self, renderings: Sequence[Rendering]) -> None:
        if self._held_back is not None:
            self._held_back.append(renderings)
        elif self._store and renderings and (data := encoded([each.yaml for each in renderings])):
            self._store.add(_key(renderings), data)

    @contextmanager
    def left_to_golden(self) -> Iterator[None]:
        """For work after which `golden/` holds what was compiled. That is stored only if the work fails."""
        held_back: list[Sequence[Rendering]] = []
        self._held_back = held_back
        try:
            yield
        except KubeplyError:
            self._held_back = None
            for renderings in held_back:
                self.keep(renderings)
            if self._store:
                self._store.flush()
            raise
        finally:
            self._held_back = None

    def restore(self, tasks: Iterable[list[Rendering]], clusters: Collection[str]) -> None:
        """Fills in the renderings of these clusters whose YAML is still there."""
        wanted = {_key(renderings): renderings for renderings in tasks if lacks_text(renderings, clusters)}
        stored = self._store.get(wanted, Decoder(list[str])) if self._store else {}
        for key, renderings in wanted.items():
            if key in stored:
                renderings[:] = map(Rendering.with_yaml, renderings, stored[key])
            else:
                renderings[:] = (self._from_golden(each) if each.cluster in clusters else each for each in renderings)

    def _from_golden(self, rendering: Rendering) -> Rendering:
        with suppress(CompileError):
            content = read_bytes(f"{self._root}/{rendering.path}", rendering.path, rendering.size)
            return rendering.read_from(content) or rendering
        return rendering


def lacks_text(renderings: Sequence[Rendering], clusters: Collection[str]) -> bool:
    return not all(each.yaml for each in renderings if each.cluster in clusters)


def _key(renderings: Sequence[Rendering]) -> str:
    return " ".join(["yaml", *(each.digest for each in renderings)])
