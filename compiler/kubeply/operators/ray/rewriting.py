"""KubeRay adds a finalizer by writing the whole object back, through Go types that leave out zero values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kubeply.checks.common import is_true
from kubeply.core.nodes import Node
from kubeply.kube.manifest import Manifest
from kubeply.kube.syncing import OMITTED_IN_PODS, Keys, zero_expressions, zero_values

# Fields that are `omitempty` and no pointer, in KubeRay's types and in a pod's.
_OMITTED = OMITTED_IN_PODS | frozenset(
    "shutdownAfterJobFinishes entrypoint entrypointNumCpus entrypointNumGpus entrypointResources jobId "  # noqa: SIM905
    "runtimeEnvYAML serveConfigV2 rayVersion serviceType redisAddress externalStorageNamespace clusterSelector "
    "headServiceAnnotations".split()
)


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
    unset = (((key,), ray.spec[key]) for key in own if key in ray.spec and not ray.spec[key])
    return [*unset, *zero_values(ray.spec, _OMITTED)]


def ignored_zeros(ray: Manifest) -> Iterator[dict[str, Any]]:
    if expressions := zero_expressions(dropped_values(ray)):
        yield {"group": "ray.io", "kind": ray.kind.name, "jqPathExpressions": expressions}
