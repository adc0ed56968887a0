"""What a chart is told of its cluster."""

from __future__ import annotations

from kubeply.core.memory import memoize
from kubeply.core.versions import show_version
from kubeply.kube.schema import NEWEST_KUBERNETES
from kubeply.kube.schema.catalog import every_api, nearest_release
from kubeply.kube.schema.tables import KUBERNETES
from kubeply.kube.target import NEWEST, Target

# Kueue has no table of schemas. Each entry is a version of its API, the release that brought it, and its kinds.
_KUEUE_KINDS = ("AdmissionCheck", "ClusterQueue", "LocalQueue", "ResourceFlavor", "Workload", "WorkloadPriorityClass")
_KUEUE = (("kueue.x-k8s.io/v1beta1", (0, 3)), ("kueue.x-k8s.io/v1beta2", (0, 15)))


def kubernetes_version(target: Target) -> str:
    return show_version(NEWEST_KUBERNETES if target.kubernetes == NEWEST else target.kubernetes)


@memoize
def api_versions(target: Target) -> frozenset[str]:
    """Each as `GROUP/VERSION` and as `GROUP/VERSION/Kind`."""
    releases = {KUBERNETES: nearest_release(KUBERNETES, target.kubernetes)}
    owners = {api.owner for api in every_api()}
    releases |= {name: nearest_release(name, target.version(name)) for name in owners if target.runs(name)}
    kinds = [
        (api.api_version, api.kind)
        for api in every_api()
        if api.owner in releases and api.is_in(releases[api.owner]) and not api.is_off
    ]
    for api_version, since in _KUEUE if target.runs("kueue") else ():
        kinds += ((api_version, kind) for kind in _KUEUE_KINDS if target.version("kueue") >= since)
    for spec in (crd["spec"] for crd in target.crds):
        served = (version["name"].text for version in spec["versions"] if version["served"])
        kinds += ((f"{spec['group'].text}/{version}", spec["names"]["kind"].text) for version in served)
    return frozenset(name for api_version, kind in kinds for name in (api_version, f"{api_version}/{kind}"))
