"""What a chart is told of its cluster."""

from __future__ import annotations

from kubeply.core.memory import memoize
from kubeply.core.versions import show_version
from kubeply.kube.inventory import ApiOutline
from kubeply.kube.schema import NEWEST_KUBERNETES
from kubeply.kube.schema.catalog import every_api, nearest_release
from kubeply.kube.schema.tables import KUBERNETES
from kubeply.kube.target import NEWEST, Target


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
    for entry in target.catalogue.entries:
        for name in (name for name in entry.names if name not in owners and target.runs(name)):
            outline = target.catalogue.operator(entry).trait(ApiOutline)
            for api_version, since, names in outline.served if outline else ():
                kinds += ((api_version, kind) for kind in names if target.version(name) >= since)
    for spec in (crd["spec"] for crd in target.crds):
        served = (version["name"].text for version in spec["versions"] if version["served"])
        kinds += ((f"{spec['group'].text}/{version}", spec["names"]["kind"].text) for version in served)
    return frozenset(name for api_version, kind in kinds for name in (api_version, f"{api_version}/{kind}"))
