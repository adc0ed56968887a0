"""What `import` needs to know of an operator and its kinds.

None of it is required. From its roles and its template alone, a kind is imported as a typed task wherever that
compiles to the input, and otherwise with `from`. What is stated here makes the task shorter.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import ABSENT, Node, with_field
from kubeply.kube.kinds import Pod

if TYPE_CHECKING:
    from kubeply.language.importing.settings import Settings

Data = dict[str, Any]


class Importing(Struct, frozen=True):
    """An operator's trait: the module whose `IMPORTER` is its `Importer`. Only `import` loads it."""

    module: str

    def load(self) -> Importer:
        importer: Importer = import_module(self.module).IMPORTER
        return importer


class Typing(NamedTuple):
    """How a workload of one kind becomes a typed task."""

    # The workload, less what the type's conveniences would put back.
    without_conveniences: Callable[[Node], Node] = lambda workload: workload
    # A role's native fields as a person would write them, given the pod and whether the task has conveniences.
    role_fields: Callable[[Data, Pod, bool], Data] = lambda fields, pod, has_conveniences: fields
    # Whether a field of the main container stays with each role, although they agree on it.
    stays_with_roles: Callable[[str, Any], bool] = lambda key, value: False
    # Whether `spec` must list freely named roles, even where `roles` would put them in the same order.
    lists_its_roles: Callable[[Node], bool] = lambda workload: False
    # For a kind that holds no pod template: its `container`, `pod`, `roles` and `spec`. By default, only `spec`.
    flat_body: Callable[[Node], Data] | None = None


class ForeignFormat(Struct, frozen=True):
    """A sort of file that is no manifest, but stands for one."""

    name: str
    matches: Callable[[Node], bool]
    manifest: Callable[[Node, list[Finding]], Node]  # raises `CompileError`


class FlytePlugin(Struct, frozen=True):
    name: str  # its key under Flyte's `plugins`
    overrides: Callable[[Settings], list[Data]]  # for the Profile


class Importer(Struct, frozen=True):
    kinds: Mapping[str, Typing] = MappingProxyType({})  # by the kind's name
    # What a live object has unasked, from its CRD or its operator: by the name of a schema type, each field's value.
    server_defaults: Mapping[str, Data] = MappingProxyType({})
    divisible: frozenset[str] = frozenset()  # mappings that still read well when split over two layers
    personal: frozenset[str] = frozenset()  # fields that stay in a task, even where other tasks say the same
    formats: Sequence[ForeignFormat] = ()
    flyte_plugins: Sequence[FlytePlugin] = ()


def pruned(node: Node, path: Sequence[str]) -> Node:
    """Less the value at `path`, and the mappings round it that held nothing else."""
    if path[0] not in node:
        return node
    inner = pruned(node[path[0]], path[1:]) if path[1:] else ABSENT
    return with_field(node, path[:1], inner if inner or inner is node[path[0]] else ABSENT)
