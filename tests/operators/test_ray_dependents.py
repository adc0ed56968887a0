"""The Services and pods that KubeRay makes of a sound-looking object, and that the API server would refuse."""

import pytest

from support.workloads import DELETE, RAY_CLUSTER, RAY_JOB, RAY_SERVICE, ports, said

HEAD, WORKER = "spec headGroupSpec", "spec workerGroupSpecs 0 template spec"
HEAD_MAIN = f"{HEAD} template spec containers 0"
AUTOSCALED = {"spec enableInTreeAutoscaling": True}
SERVED = "spec rayClusterConfig headGroupSpec"
NODE_PORT = {"type": "NodePort", "ports": [{"name": "ui", "port": 80, "targetPort": 8265, "nodePort": 30080}]}


def mount(name, path):
    return [{"name": name, "mountPath": path}]


def sidecar(name):
    return {"name": "logs", "image": "logs:1", "volumeMounts": mount(name, "/logs")}


@pytest.mark.parametrize(
    ("base", "changes", "version", "wanted"),
    [
        (RAY_CLUSTER, {f"{HEAD} headService spec": NODE_PORT}, "1.7", ""),
        (
            RAY_CLUSTER,
            {f"{HEAD} headService spec ports": [{"name": "client", "port": 1}]},
            "1.7",
            "error duplicate-item",
        ),
        (RAY_CLUSTER, {f"{HEAD} headService spec ports": [{"name": "a", "port": 6379}]}, "1.7", "error duplicate-item"),
        (RAY_CLUSTER, {f"{HEAD} headService spec ports": [{"port": 1}]}, "1.7", "error"),
        (RAY_CLUSTER, {f"{HEAD} headService spec ports": NODE_PORT["ports"]}, "1.7", "error"),
        (
            RAY_CLUSTER,
            {f"{HEAD} headService spec ports": NODE_PORT["ports"], f"{HEAD} serviceType": "NodePort"},
            "1.7",
            "",
        ),
        (RAY_CLUSTER, {f"{HEAD} headService metadata name": "my.head"}, "1.7", "error"),
        (RAY_CLUSTER, {f"{HEAD} headService metadata name": "first"}, "1.7", ""),
        (
            RAY_CLUSTER,
            {f"{HEAD} headService spec": {}, f"{HEAD_MAIN} ports": ports(dashboard=8265)},
            "1.7",
            "error ray-head-ports",
        ),
        (RAY_CLUSTER, {f"{HEAD_MAIN} ports": ports(dashboard=8265)}, "1.7", ""),
        (RAY_SERVICE, {f"{SERVED} headService spec": NODE_PORT}, "1.7", "warning ray-head-ports nodePort"),
        (RAY_SERVICE, {"spec serveService metadata name": "My_Model"}, "1.7", "error"),
        (RAY_SERVICE, {"spec serveService spec ports": [{"name": "serve", "port": 80, "targetPort": 8000}]}, "1.7", ""),
        (RAY_CLUSTER, {f"{HEAD_MAIN} volumeMounts": mount("shared-mem", "/dev/shm")}, "1.7", "error missing-volume"),
        (RAY_CLUSTER, {f"{HEAD_MAIN} volumeMounts": mount("shared-mem", "/shm")}, "1.7", ""),
        (RAY_CLUSTER, {f"{WORKER} containers 1": sidecar("shared-mem")}, "1.7", ""),
        (RAY_CLUSTER, {f"{WORKER} containers 1": sidecar("ray-logs")} | AUTOSCALED, "1.7", "error missing-volume"),
        (RAY_CLUSTER, {f"{HEAD} template spec containers 1": sidecar("ray-logs")} | AUTOSCALED, "1.7", ""),
        (RAY_CLUSTER, {f"{HEAD} template spec containers 1": sidecar("ray-logs")}, "1.7", "error missing-volume"),
        (
            RAY_CLUSTER,
            {"spec autoscalerOptions volumeMounts": mount("tls", "/tls")} | AUTOSCALED,
            "1.4",
            "error missing-volume",
        ),
        (RAY_CLUSTER, {"spec autoscalerOptions volumeMounts": mount("ray-logs", "/l")} | AUTOSCALED, "1.4", ""),
        (
            RAY_CLUSTER,
            {"spec autoscalerOptions resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}} | AUTOSCALED,
            "1.4",
            "error",
        ),
        (RAY_CLUSTER, {f"{WORKER} containers 0 ports": ports(http=8080)}, "1.4", ""),
        (
            RAY_CLUSTER,
            {
                f"{WORKER} containers 0 ports": ports(http=8080),
                f"{WORKER} hostNetwork": True,
                f"{WORKER} dnsPolicy": "ClusterFirstWithHostNet",
            },
            "1.4",
            "error",
        ),
        (RAY_JOB, {"spec submitterConfig backoffLimit": -1}, "1.4", "error"),
        (RAY_CLUSTER, {"spec": DELETE}, "1.7", "error ray-invalid-spec kind"),
        (RAY_JOB, {"spec entrypoint": "torchrun -nnodes 1 a.py"}, "1.4", "warning flag-dashes entrypoint"),
        (RAY_JOB, {"spec entrypoint": "torchrun --nnodes 1 a.py"}, "1.4", ""),
        (RAY_JOB, {"spec": DELETE}, "1.7", "error"),
        (RAY_SERVICE, {"spec rayClusterConfig": DELETE}, "1.4", "error missing-field"),
    ],
)
def test_what_kuberay_makes(base, changes, version, wanted):
    found = said(base, changes, {"kuberay": version})
    assert found.startswith(wanted) and "," not in found if wanted else not found, found
