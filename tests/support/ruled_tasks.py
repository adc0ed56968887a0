"""Tasks for rules to judge, and settings that add pods to them."""

from support.layering import task

TASKS = {
    "Job": task("container: {command: [run]}"),
    "Deployment": task(type="Deployment"),
    "RayJob": task("spec: {entrypoint: a}", "roles: {worker: {groups: {a: {replicas: 1}}}}", type="RayJob"),
    "PyTorchJob": task(type="PyTorchJob"),
    "TrainJob": task("spec: {runtimeRef: {name: torch}}", type="TrainJob"),
}
VERSIONS = 'kubernetes: "1.34"\noperators: {kuberay: 1.4.2, training-operator: 1.9.4, trainer: 2.1.0}'
SIDECAR = "pod.containers=[{name: side, image: side}]"
NEW_GROUP = "roles.worker.groups.b.replicas=1"
NATIVE_GROUP = (
    "spec.rayClusterSpec.workerGroupSpecs=[{groupName: n, replicas: 1, "
    "template: {spec: {containers: [{name: ray-worker, image: i}]}}}]"
)


def companion(pod="", container=""):
    spec = f"{{{pod}containers: [{{{container}name: c, image: c}}]}}"
    return f"objects=[{{apiVersion: v1, kind: Pod, metadata: {{name: other}}, spec: {spec}}}]"
