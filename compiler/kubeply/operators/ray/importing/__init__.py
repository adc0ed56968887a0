"""What `import` knows of Ray."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from kubeply.core.diagnostics import CompileError
from kubeply.core.nodes import Node
from kubeply.kube.kinds import Pod
from kubeply.language.importing import Data, FlytePlugin, ForeignFormat, Importer, Typing, pruned
from kubeply.operators.ray.embedded import EMBEDDINGS
from kubeply.operators.ray.importing.flyte import ray_overrides
from kubeply.operators.ray.importing.launcher import is_launcher, ray_cluster


def _without_shutdown(job: Node) -> Node:
    spec = job["spec"]
    is_undecided = spec.fields.keys().isdisjoint(("clusterSelector", "deletionPolicy", "deletionStrategy"))
    is_usual = is_undecided and spec["shutdownAfterJobFinishes"].value is True
    return pruned(job, ("spec", "shutdownAfterJobFinishes")) if is_usual else job


def _group_fields(fields: Data, pod: Pod, has_conveniences: bool) -> Data:
    if has_conveniences and fields.get("rayStartParams") == {}:
        del fields["rayStartParams"]
    if (resources := pod.holder["rayStartParams"]["resources"]).text:
        embedding = EMBEDDINGS["RayStartParams"]["resources"]
        with suppress(CompileError):
            if (document := embedding.read(resources)).fields and embedding.write(document) == resources.text:
                fields["rayStartParams"]["resources"] = document.plain()
    return fields


def _has_devices(key: str, value: Any) -> bool:
    """A head that is meant to have an accelerator says so under its own role."""
    return key == "resources" and "/" in str(value)


_CLUSTER = Typing(role_fields=_group_fields, stays_with_roles=_has_devices)

IMPORTER = Importer(
    kinds={
        "RayCluster": _CLUSTER,
        "RayService": _CLUSTER,
        "RayJob": _CLUSTER._replace(without_conveniences=_without_shutdown),
    },
    server_defaults={
        "RayJobSpec": {"submissionMode": "K8sJobMode", "backoffLimit": 0, "ttlSecondsAfterFinished": 0},
        "WorkerGroupSpec": {"numOfHosts": 1, "scaleStrategy": {}, "maxReplicas": 2**31 - 1},
    },
    divisible=frozenset(["rayStartParams"]),
    personal=frozenset(["entrypoint", "minReplicas", "maxReplicas"]),
    formats=[ForeignFormat("Ray's launcher format", is_launcher, ray_cluster)],
    flyte_plugins=[FlytePlugin("ray", ray_overrides)],
)
