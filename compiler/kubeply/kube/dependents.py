"""The objects that an operator makes for one of its own, and the means to describe them in the user's own values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Origin, Seq, Source, node_of, with_field
from kubeply.kube.kinds import Pod, containers_of

_API_VERSIONS = {"Job": "batch/v1", "StatefulSet": "apps/v1", "Deployment": "apps/v1"}


class Dependent(Struct):
    """Objects that are alike, such as the Service of each worker.

    What comes from the manifest is its own node, or has its origin, so that a fault lands on the user's line. What the
    operator adds has no origin, or one from `added_as`.
    """

    kind: str  # one of Kubernetes' own
    name: Node  # the longest, where they differ; absent where it is not known, or the kind's own checks judge it
    spec: Node = ABSENT
    written: Node = ABSENT  # the parts of `spec` that have been checked where they stand, such as `{template: ...}`
    metadata: Node = ABSENT  # for its labels and annotations
    count: int = 1
    counted_at: Node = ABSENT  # the value to change for fewer
    role: str = ""

    @property
    def node(self) -> Node:
        metadata = with_field(self.metadata, ["name"], self.name)
        api_version = _API_VERSIONS.get(self.kind, "v1")
        node = node_of({"apiVersion": api_version, "kind": self.kind, "metadata": metadata})
        return with_field(node, ["spec"], self.spec)


HEADLESS_SERVICE = Dependent("Service", ABSENT, node_of({"clusterIP": "None"}))


@memoize
def added_as(what: str) -> Origin:
    """For a value that the operator adds, so that a message can say what the user's own clashes with."""
    return Origin(Source(what, is_shipped=True))


def suffixed(name: Node, suffix: str) -> Node:
    """A name that is made from the object's, and blamed on it."""
    return node_of(name.text + suffix, name.origin) if name.text else ABSENT


def appended(holder: Node, **added: Sequence[object]) -> Node:
    """A container or a pod's spec, with these items after those of its own lists."""
    for key, items in added.items():
        if items:
            own = holder[key]
            holder = with_field(holder, [key], Seq([*own.items, *map(node_of, items)], (own or holder).origin))
    return holder


def mounts_any(pod: Pod, volumes: tuple[str, ...]) -> bool:
    return any(_names_any(each["volumeMounts"], volumes) for each in containers_of(pod.spec))


@memoize
def _names_any(mounts: Node, volumes: tuple[str, ...]) -> bool:
    return any(mount["name"].text in volumes for mount in mounts.items)


def mounted(pod: Pod, volume: Node | str, path: Node | str, containers: Sequence[Node]) -> Pod:
    """The pod with one more volume, which these of its `containers` mount. Its source has no part in any clash."""
    origin = added_as(f"the volume that is mounted at `{path if isinstance(path, str) else path.text}`")
    mount = [node_of({"name": volume, "mountPath": path}, origin)]
    spec = appended(pod.spec, volumes=[node_of({"name": volume, "emptyDir": {}}, origin)])
    return with_spec(pod, spec, {each: appended(each, volumeMounts=mount) for each in containers})


def with_claims(pod: Pod, templates: Node) -> Pod:
    """The pod with a volume for each claim template."""
    names = (name for claim in templates if (name := claim["metadata"]["name"]).text)
    volumes = [{"name": name, "emptyDir": {}} for name in names if not pod.spec["volumes"].named(name.text)]
    return with_spec(pod, appended(pod.spec, volumes=volumes))


def in_one_domain(pod: Pod, topology_key: Node) -> Pod:
    """The pod with the affinity by which an operator keeps a group together, where an annotation asks for that."""
    if not topology_key.text:
        return pod
    affinity = appended(
        pod.spec["affinity"]["podAffinity"],
        requiredDuringSchedulingIgnoredDuringExecution=[{"topologyKey": topology_key, "labelSelector": {}}],
    )
    return with_spec(pod, with_field(pod.spec, ("affinity", "podAffinity"), affinity))


def with_spec(pod: Pod, spec: Node, replaced: Mapping[Node, Node] | None = None) -> Pod:
    """The pod with another spec, in which some `containers` are replaced too."""
    if replaced and any(old is not new for old, new in replaced.items()):
        containers = spec["containers"]
        spec = with_field(spec, ["containers"], Seq([replaced.get(c, c) for c in containers], containers.origin))
        pod = replace(pod, main=replaced.get(pod.main, pod.main))
    return pod if spec is pod.spec else replace(pod, spec=spec, template=with_field(pod.template, ["spec"], spec))
