"""The other objects that a Ray object's own fields name, and the rights that its pods need."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import Reference, World, cluster_check, references
from kubeply.checks.cluster.names import made
from kubeply.checks.cluster.rights import Right, rights_faults
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest
from kubeply.operators.ray.pods import cluster_of, scheduled_job

_REVIEWS = (
    Right("authentication.k8s.io", "tokenreviews", ("create",)),
    Right("authorization.k8s.io", "subjectaccessreviews", ("create",)),
)


@references(["RayCluster", "RayJob", "RayService", "ray.io/RayCronJob"])
def named_objects(manifest: Manifest) -> Iterator[Reference]:
    ray = scheduled_job(manifest) if manifest.kind.name == "RayCronJob" else manifest
    cluster, namespace = cluster_of(ray), manifest.namespace
    if name := ray.spec["clusterSelector"]["ray.io/cluster"]:
        # A RayService or another RayJob makes clusters too.
        yield Reference("ray.io/RayCluster", name, namespace, "the job is never submitted", is_fatal=False)
    if name := cluster["authOptions"]["secretName"]:
        yield Reference("Secret", name, namespace, "Ray's containers are never created")
    if name := ray.spec.at("upgradeStrategy", "clusterUpgradeOptions", "gatewayClassName"):
        yield Reference("gateway.networking.k8s.io/GatewayClass", name, None, "the service gets no traffic")
    if options := cluster["gcsFaultToleranceOptions"]:
        for credential in ("redisUsername", "redisPassword"):
            for kind, key in (("Secret", "secretKeyRef"), ("ConfigMap", "configMapKeyRef")):
                if source := options[credential]["valueFrom"][key]:
                    effect, is_optional = "the head's container is never created", bool(source["optional"])
                    yield Reference(kind, source["name"], namespace, effect, True, is_optional, (source["key"],))
        yield Reference("PersistentVolumeClaim", options["storage"]["claimName"], namespace, "the head stays Pending")
    for own in (cluster["headGroupSpec"]["headService"], ray.spec["serveService"]):
        if own:
            yield made("Service", own["metadata"]["name"], namespace)


@cluster_check(["RayCluster"])
def may_review_tokens(ray: Manifest, world: World) -> Iterator[Finding]:
    """The autoscaler needs no such check: KubeRay binds the head's account to a Role of its own making."""
    if switch := ray.spec["authOptions"]["enableK8sTokenAuth"]:
        account = ray.spec.at("headGroupSpec", "template", "spec", "serviceAccountName")
        name = account.text or (ray.name.text if ray.spec["enableInTreeAutoscaling"] else "")
        who = "the head, which asks Kubernetes about each token,"
        yield from rights_faults(world, account or switch, name, ray.namespace, _REVIEWS, who, "head")
