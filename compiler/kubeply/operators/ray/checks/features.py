"""The features that KubeRay keeps behind gates, and what each then reserves for itself."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.operators.ray.checks.model import Ray, gated, ray_check, refused

_ALPHA_GATES = {
    "networkPolicy": "RayClusterNetworkPolicy",
    "tlsOptions": "RayClusterMTLS",
    "historyServerOptions": "RayClusterHistoryServer",
}
_TLS_VARIABLES = ("RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT")
_COLLECTOR_VARIABLES = (
    *("POD_IP", "FQ_RAY_IP", "RAY_CLUSTER_NAME", "RAY_CLUSTER_NAMESPACE"),
    *("RAY_ROLE", "OWNER_KIND", "OWNER_NAME", "EVENTS_PORT"),
)
_AZURE_KEY, _AZURE_URL = "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_URL"
# What each backend of the history collector needs: one variable of each tuple.
_BACKENDS = {
    "GCS": [("GCS_BUCKET",)],
    "S3": [("S3_REGION",)],
    "ALIYUNOSS": [("OSS_BUCKET",), ("OSS_ENDPOINT",), ("OSS_REGION",)],
}
_AZURE_MODES = {"connection_string": (_AZURE_KEY,), "workload_identity": (_AZURE_URL,), "default": (_AZURE_URL,)}


@ray_check()
def alpha_features(ray: Ray) -> Iterator[Finding]:
    cluster = ray.cluster
    if ray.version < (1, 7) or cluster.fields.keys().isdisjoint(_ALPHA_GATES):
        return
    yield from (gated(cluster[key], f"`{key}`", gate) for key, gate in _ALPHA_GATES.items() if key in cluster)
    if "historyServerOptions" in cluster:
        yield from _history(cluster["historyServerOptions"])
    if (tls := cluster["tlsOptions"])["enabled"]:
        for role, container in (*((pod.role, pod.main) for pod in ray.pods), ("", cluster["autoscalerOptions"])):
            yield from _reserved(container, _TLS_VARIABLES, "ray-tls", "/etc/ray/tls", "`tlsOptions`", tls, role)
    if "networkPolicy" in cluster:
        yield from _network_policy(ray, cluster["networkPolicy"])


@ray_check(role="head")
def fault_tolerance_backend(ray: Ray) -> Iterator[Finding]:
    options = ray.cluster["gcsFaultToleranceOptions"]
    if not options or ray.version < (1, 7):
        return
    backend, storage = options["backend"], options["storage"]
    if backend.text != "rocksdb":
        if storage.is_set:
            yield refused(storage, "`storage` unless `backend` is `rocksdb`", "remove it")
        return
    rocksdb = "`backend: rocksdb`"
    yield gated(backend, rocksdb, "GCSFaultToleranceEmbeddedStorage")
    for key in ("redisAddress", "redisUsername", "redisPassword", "externalStorageNamespace"):
        if options[key]:
            yield refused(options[key], f"`{key}` with {rocksdb}", "remove it", backend)
    for key in ("size", "storageClassName", "accessModes"):
        if storage[key] and storage["claimName"]:
            yield refused(storage[key], f"`{key}` together with `claimName`", "remove it", storage["claimName"])
    variables = "RAY_gcs_storage", "RAY_gcs_storage_path"
    yield from _reserved(ray.head.main, variables, "gcs-storage", "/data/gcs", rocksdb, backend, "head")
    if volume := ray.head.spec["volumes"].named("gcs-storage"):
        yield refused(volume, f"a volume named `gcs-storage` together with {rocksdb}", "rename it", backend)


def _reserved(
    container: Node, variables: Sequence[str], volume: str, path: str, feature: str, switch: Node, role: str
) -> Iterator[Finding]:
    for name in variables:
        if variable := container["env"].named(name):
            yield refused(variable, f"`{name}` together with {feature}", "remove it", switch, role=role)
    for mount in container["volumeMounts"]:
        if mount["name"].text == volume or mount["mountPath"].text == path:
            what = f"a mount named `{volume}`, or at `{path}`, together with {feature}"
            yield refused(mount, what, "remove it; KubeRay adds its own", switch, role=role)


def _history(history: Node) -> Iterator[Finding]:
    options = history["collectorOptions"]
    if not options["image"]:
        what = "`historyServerOptions` without `collectorOptions.image`"
        yield refused(history, what, "set it", lacks=["collectorOptions"])
        return
    env = options["env"]
    for name in _COLLECTOR_VARIABLES:
        if variable := env.named(name):
            yield refused(variable, f"`{name}` in the collector's `env`", "remove it; KubeRay sets it")
    backend = env.named("STORAGE_BACKEND")
    if not backend["value"].text:
        what = "a collector with no `STORAGE_BACKEND` that is written out as a `value` in its `env`"
        yield refused(
            backend or env or options, what, "set it to `gcs`, `s3`, `azureblob` or `aliyunoss`", lacks=["env"]
        )
        return
    name = backend["value"].text.upper()
    mode = env.named("AZURE_STORAGE_AUTH_MODE")["value"].text.strip().lower()
    needs = [_AZURE_MODES.get(mode, (_AZURE_KEY, _AZURE_URL))] if name == "AZUREBLOB" else _BACKENDS.get(name, ())
    for choices in needs:
        if not any(env.named(each)["value"].text or "valueFrom" in env.named(each) for each in choices):
            wanted = " or ".join(f"`{each}`" for each in choices)
            yield refused(
                backend["value"], f"this `STORAGE_BACKEND` without {wanted}", "add it to the collector's `env`"
            )


def _network_policy(ray: Ray, policy: Node) -> Iterator[Finding]:
    for pod in ray.workers:
        if pod.group and not re.fullmatch(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?", pod.group):
            what = "a `groupName` that is not a DNS label together with `networkPolicy`"
            yield refused(pod.holder["groupName"], what, "use lower-case letters, digits and `-`", policy)
    unrestricted = {"DenyAllEgress": "ingressRules", "DenyAllIngress": "egressRules"}.get(policy["mode"].text)
    for part in (policy["head"], policy["worker"], *policy["workerGroups"]):
        if unrestricted and part[unrestricted]:
            yield refused(part[unrestricted], f"`{unrestricted}` in this `mode`", "remove them", policy["mode"])
        if (group := part["groupName"]) and all(pod.group != group.text for pod in ray.workers):
            yield refused(group, "a `groupName` in `networkPolicy` that no worker group has", "correct it")
