"""The YAML of a task's renderings, kept apart from its result. It is most of the bytes, and most commands need none."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.msgpack import Decoder

from kubeply.driver.cache.store import Store, encoded
from kubeply.driver.results import Rendering


def keep_texts(store: Store, renderings: Sequence[Rendering]) -> None:
    if renderings and (data := encoded([each.yaml for each in renderings])):
        store.add(_key(renderings), data)


def restore_texts(store: Store, tasks: Iterable[list[Rendering]]) -> None:
    """Fills in the renderings of each task whose YAML is still there."""
    wanted = {_key(renderings): renderings for renderings in tasks if lacks_text(renderings)}
    for key, texts in store.get(wanted, Decoder(list[str])).items():
        wanted[key][:] = map(Rendering.with_yaml, wanted[key], texts)


def lacks_text(renderings: Sequence[Rendering]) -> bool:
    """Of one task, whose renderings all have it or all lack it."""
    return bool(renderings) and not renderings[0].yaml


def _key(renderings: Sequence[Rendering]) -> str:
    return " ".join(["yaml", *(each.digest for each in renderings)])
