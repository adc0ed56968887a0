"""KubeRay adds a finalizer by writing the whole object back, through Go types that leave out zero values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kubeply.checks.common import is_true
from kubeply.core.memory import memoize
from kubeply.core.nodes import Map, Node, Seq
from kubeply.kube.manifest import Manifest

# Fields that are `omitempty` and no pointer, in KubeRay's types and in a pod's. Every list is one too.
_OMITTED = frozenset(
    "shutdownAfterJobFinishes entrypoint entrypointNumCpus entrypointNumGpus entrypointResources jobId "  # noqa: SIM905
    "runtimeEnvYAML serveConfigV2 rayVersion serviceType redisAddress externalStorageNamespace hostNetwork hostPID "
    "hostIPC serviceAccountName priorityClassName schedulerName stdin stdinOnce tty workingDir value readOnly subPath "
    "medium effect hostPort initialDelaySeconds".split()
)
_OF_STRINGS = frozenset(
    "labels annotations nodeSelector limits requests clusterSelector headServiceAnnotations".split()  # noqa: SIM905
)
Keys = tuple[str, ...]  # `[]` stands for each item of a list


def is_written_back(ray: Manifest) -> bool:
    if ray.kind.name == "RayCluster":
        options = ray.spec["gcsFaultToleranceOptions"]
        has_redis = options.is_set or is_true(ray.metadata["annotations"]["ray.io/ft-enabled"])
        return has_redis and options["backend"].text != "rocksdb"
    return ray.kind.name == "RayJob" or ray.target.version("kuberay") >= (1, 6)


def dropped_values(ray: Manifest) -> list[tuple[Keys, Node]]:
    """Each with its keys from `spec`."""
    if not is_written_back(ray):
        return []
    own = ("suspend", "metadata") if ray.kind.name == "RayJob" else ()
    return [*(((key,), ray.spec[key]) for key in own if key in ray.spec and not ray.spec[key]), *_zeros(ray.spec)]


def ignored_zeros(ray: Manifest) -> Iterator[dict[str, Any]]:
    """Each expression hides only the zero, so that a real change to the field still shows."""
    paths = sorted({"".join("[]?" if key == "[]" else f".{key}" for key in keys) for keys, _ in dropped_values(ray)})
    if paths:
        expressions = [
            f'.spec{path} | select(. == false or . == 0 or . == "" or . == [] or . == {{}})' for path in paths
        ]
        yield {"group": "ray.io", "kind": ray.kind.name, "jqPathExpressions": expressions}


@memoize
def _zeros(node: Node) -> tuple[tuple[Keys, Node], ...]:
    found: list[tuple[Keys, Node]] = []
    for key, child in node.fields.items():
        if not child:
            is_omitted = type(child) is Seq or key in (_OF_STRINGS if type(child) is Map else _OMITTED)
            found += [((key,), child)] if is_omitted and child.is_set else []
        elif child.items:
            found += (((key, "[]", *keys), zero) for item in child.items if item.fields for keys, zero in _zeros(item))
        elif child.fields and key not in _OF_STRINGS and key != "rayStartParams":
            found += (((key, *keys), zero) for keys, zero in _zeros(child))
    return tuple(found)
