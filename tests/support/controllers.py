"""A throwaway API server on loopback with Kubernetes' own scheduler, admission and workload controllers.

No kubelet runs, so `start_pods` writes what one would.
"""

import json
import time
from contextlib import contextmanager

from support import apiserver
from support.apiserver import running, running_apiserver

PROGRAMS = (*apiserver.PROGRAMS, "kube-scheduler", "kube-controller-manager")
CONTROLLERS = "job,deployment,replicaset,statefulset,resourcequota,serviceaccount"


@contextmanager
def running_cluster(folder):
    # Nothing would lift the taint that this plugin puts on each new Node.
    with running_apiserver(folder, without="TaintNodesByCondition") as server:
        flags = {"kubeconfig": server.kubeconfig, "bind_address": "127.0.0.1", "secure_port": 0}
        flags |= {"leader_elect": "false", "kube_api_qps": 500, "kube_api_burst": 500}
        with (
            running(folder / "scheduler.log", "kube-scheduler", **flags),
            running(folder / "controllers.log", "kube-controller-manager", controllers=CONTROLLERS, **flags),
        ):
            until(lambda: items(server, "default", "serviceaccounts"))
            yield server


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the cluster never got there"
        time.sleep(0.2)
    return result


def items(server, namespace, resource):
    return server.request("GET", f"/api/v1/namespaces/{namespace}/{resource}")[1]["items"]


def apply(server, *objects, verb=("apply",)):
    done = server.kubectl(*verb, "-f-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    assert done.returncode == 0, done.stderr


def set_status(server, pod, phase="Running", **state):
    """`state` is that of its first container. By default, all run and are ready."""
    well = {"imageID": "", "ready": True, "restartCount": 0, "state": {"running": {}}}
    states = [{"name": each["name"], "image": each["image"], **well} for each in pod["spec"]["containers"]]
    states[0] |= {"ready": False, **state} if state else {}
    ready = {"type": "Ready", "status": str(not state and phase == "Running")}
    metadata = pod["metadata"]
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/status"
    code, answer = server.request(
        "PATCH", path, {"status": {"phase": phase, "containerStatuses": states, "conditions": [ready]}}
    )
    assert code == 200, answer


def start_pods(server, namespace):
    """Each that has a node. Gives them all."""
    pods = items(server, namespace, "pods")
    for pod in pods:
        if pod["spec"].get("nodeName") and "containerStatuses" not in pod["status"]:
            set_status(server, pod)
    return pods


def record_event(server, pod, reason, message, type="Warning"):
    metadata = pod["metadata"]
    about = {"kind": "Pod", **{key: metadata[key] for key in ("name", "namespace", "uid")}}
    event = {
        "metadata": {"generateName": "e-"},
        "involvedObject": about,
        "reason": reason,
        "message": message,
        "type": type,
    }
    code, answer = server.request("POST", f"/api/v1/namespaces/{metadata['namespace']}/events", event)
    assert code == 201, answer
