"""Small clusters and workloads, and what `lint --inventory` says of them."""

import json
import re

GPU = "nvidia.com/gpu"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
OF_PLACEMENT = {
    "unschedulable",
    "gang-does-not-fit",
    "rollout-has-no-room",
    "limit-range",
    "resource-quota",
    "pod-security",
    "runtime-class-conflict",
    "mesh-sidecar",
    "queue-never-admits",
    "missing-object",
    "quota-exceeds-nodes",
    "kueue-bypassed",
    "kueue-refused",
}


def thing(api_version, kind, name, namespace=None, labels=None, annotations=None, **body):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def node(name, cpu=8, gpus=0, *, labels=None, taints=(), most=None, annotations=None, **spec):
    allocatable = {"cpu": str(cpu), "memory": "64Gi", "pods": "110"} | ({GPU: str(gpus)} if gpus else {})
    annotations = (annotations or {}) | ({} if most is None else {"kubeply.dev/max-nodes": str(most)})
    spec["taints"] = [{"key": each, "effect": "NoSchedule"} if isinstance(each, str) else each for each in taints]
    labels = {HOST: name} | (labels or {})
    return thing("v1", "Node", name, None, labels, annotations, spec=spec, status={"allocatable": allocatable})


def container(cpu=1, gpus=0, name="main", **more):
    limits = {"cpu": str(cpu), "memory": "1Gi"} | ({GPU: gpus} if gpus else {})
    return {"name": name, "image": "app:1", "resources": {"limits": limits}} | more


def template(cpu=1, gpus=0, name="main", **spec):
    return {"metadata": {"labels": {"app": "work"}}, "spec": {"containers": [container(cpu, gpus, name)]} | spec}


def pod(cpu=1, gpus=0, **spec):
    return thing("v1", "Pod", "work", "ml", spec=template(cpu, gpus, **spec)["spec"])


def job(parallelism=1, cpu=1, gpus=0, labels=None, annotations=None, **spec):
    pods = template(cpu, gpus, restartPolicy="Never", **spec)
    return thing(
        "batch/v1", "Job", "work", "ml", labels, annotations, spec={"parallelism": parallelism, "template": pods}
    )


def deployment(replicas, pods, kind="Deployment", **spec):
    spec |= {"selector": {"matchLabels": {"app": "work"}}, "template": pods}
    return thing("apps/v1", kind, "work", "ml", spec=spec | ({"replicas": replicas} if replicas else {}))


def pytorch(master, workers, worker, labels=None, **spec):
    for pods in (master, worker):
        pods["spec"]["containers"][0]["name"] = "pytorch"
    roles = {"Master": {"replicas": 1, "template": master}, "Worker": {"replicas": workers, "template": worker}}
    return thing("kubeflow.org/v1", "PyTorchJob", "work", "ml", labels, spec={"pytorchReplicaSpecs": roles} | spec)


def said(workspace, objects, inventory, kubernetes="1.34"):
    """Each diagnostic on placement, as `SEVERITY CODE at LAST-KEY: MESSAGE`. No other check may refuse the input."""
    for name, content in (("work.yaml", objects), ("cluster.yaml", inventory)):
        documents = content if isinstance(content, list) else [content]
        (workspace.root / name).write_text("\n---\n".join(json.dumps(each, indent=1) for each in documents))
    arguments = "work.yaml", "--inventory", "cluster.yaml", "--kubernetes", kubernetes, "--diagnostics", "json"
    found = json.loads(workspace.run("lint", *arguments).stderr)
    assert not [each for each in found if each["severity"] == "error" and each["code"] not in OF_PLACEMENT]
    return [
        f"{each['severity']} {each['code']} at {_last_key(each['field'])}: {each['message']}"
        for each in found
        if each["code"] in OF_PLACEMENT
    ]


def _last_key(field):
    return "".join(re.findall(r'\["([^"]+)"\]$|(?:^|[. ])([\w-]+)(?:\[\d+\])?$', field)[0]) if field else ""


def expect(found, *starts):
    """One diagnostic for each, which begins with what is before any ` ... ` and holds what is after."""
    assert len(found) == len(starts), found
    for each, wanted in zip(found, starts, strict=True):
        start, *parts = wanted.split(" ... ")
        assert each.startswith(start), each
        assert all(part in each for part in parts), each
