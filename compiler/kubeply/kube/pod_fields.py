"""Where the fields of a pod lie in an object that has no PodTemplateSpec for it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from msgspec import Struct

from kubeply.core.fields import Match, Path
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field

Keys = tuple[str, ...]
# Each native field, by its path from the holder, with its path in a pod template or in a container.
Table = Mapping[Keys, Keys]
_NONE: Table = MappingProxyType({})


class PodFields:
    """A role's table. Tables hash by identity."""

    def __init__(self, of_pod: Table = _NONE, of_main: Table = _NONE, *, is_lone_container: bool = False) -> None:
        self.of_pod = of_pod
        self.of_main = of_main
        self.is_lone_container = is_lone_container  # no pod is known round it

    @memoize
    def gathered(self, holder: Node, main: str) -> Node:
        """The PodTemplateSpec that these native fields stand for. `main` names the container that has no name."""
        template, container = gathered(holder, self.of_pod), gathered(holder, self.of_main)
        return with_main(template, main, container) if container.is_set else template

    def locate(self, native: Path, main: str) -> Path | None:
        """Where a path from the holder leads in that template."""
        for table, start in ((self.of_main, ("spec", "containers", Match("name", main))), (self.of_pod, ())):
            for length in range(len(native), 0, -1):
                if (inner := table.get(native[:length])) is not None:  # type: ignore[arg-type]
                    return (*start, *inner, *native[length:])
        return None


class LooseContainer(Struct, frozen=True):
    """A mapping with some of a container's fields, which the operator adds to a pod. Layers do not style it.

    Rules on `pod.containers[*]` judge the fields that it states, and `images` and renames reach it.
    """

    path: Keys  # from the object
    name: str  # what the operator calls the container
    roles: tuple[str, ...] = ()  # of the pods that get it; none where layers can name no such pod


def same_names(keys: Iterable[str], at: Keys = (), inside: Keys = ()) -> dict[Keys, Keys]:
    """A table of fields that keep their names: under `at` in the holder, and under `inside` in the pod."""
    return {(*at, key): (*inside, key) for key in keys}


def gathered(holder: Node, table: Table, onto: Node = ABSENT) -> Node:
    """The native fields, each in its place in a pod template or a container."""
    for native, path in table.items():
        if native[0] in holder.fields and (node := holder.at(*native)) is not ABSENT:
            onto = with_field(onto, path, node)
    return onto


def scattered(part: Node, table: Table, onto: Node) -> Node:
    """The reverse of `gathered`. What the part lacks is left as it is."""
    for native, path in table.items():
        if (node := part.at(*path)).is_set:
            onto = with_field(onto, native, node)
    return onto


def with_main(template: Node, name: str, container: Node) -> Node:
    """With a container of this name before those that it has."""
    main = Map({"name": node_of(name, container.origin), **container.fields}, container.origin)
    return with_field(template, ("spec", "containers"), Seq([main, *template["spec"]["containers"]], main.origin))
