"""Small manifests as plain data, and what `lint` says of them."""

import json

import kubeply

APIS = {
    "apps/v1": ("Deployment", "StatefulSet", "DaemonSet"),
    "batch/v1": ("Job",),
    "autoscaling/v2": ("HorizontalPodAutoscaler",),
    "policy/v1": ("PodDisruptionBudget",),
    "networking.k8s.io/v1": ("Ingress", "IngressClass", "NetworkPolicy"),
    "gateway.networking.k8s.io/v1": ("Gateway", "HTTPRoute"),
    "monitoring.coreos.com/v1": ("ServiceMonitor", "PodMonitor"),
    "rbac.authorization.k8s.io/v1": ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
    "storage.k8s.io/v1": ("StorageClass",),
    "scheduling.k8s.io/v1": ("PriorityClass",),
    "node.k8s.io/v1": ("RuntimeClass",),
    "keda.sh/v1alpha1": ("ScaledObject",),
    "external-secrets.io/v1": ("ExternalSecret",),
    "acme.example.com/v1": ("Widget",),
}
SIZE = {"requests": {"cpu": "1", "memory": "1Gi"}}


def obj(kind, name, namespace=None, labels=None, **body):
    api_version = next((api for api, kinds in APIS.items() if kind in kinds), "v1")
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": api_version, "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}, **body}


def template(labels, container=None, pod=None):
    main = {"name": "main", "image": "app:1", "resources": SIZE, **(container or {})}
    return {"metadata": {"labels": labels}, "spec": {"containers": [main], **(pod or {})}}


def workload(name="web", *, kind="Deployment", namespace=None, labels=None, container=None, pod=None, **spec):
    labels = labels or {"app": name}
    if kind == "Job":
        pod = {"restartPolicy": "Never", **(pod or {})}
    else:
        spec["selector"] = {"matchLabels": labels}
    return obj(kind, name, namespace, spec={"template": template(labels, container, pod), **spec})


def service(name="web", selector=None, ports=({"port": 80},), *, labels=None, **spec):
    return obj("Service", name, None, labels, spec={"selector": selector or {"app": name}, "ports": ports, **spec})


def stream(objects):
    return "\n---\n".join(json.dumps(each, indent=1) for each in objects)


def said(*objects, **options):
    """Each diagnostic, as `SEVERITY CODE: SOURCE LINE`."""
    found = kubeply.lint(stream(objects), **options)
    return [f"{each.severity} {each.code}: {each.source_line.strip().rstrip(',')}" for each in found]
