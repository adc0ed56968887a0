"""The pods of a Kubeflow job: how many, and what the operator adds to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubeply.checks.injection import PodInjection
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Node, Origin, node_of
from kubeply.kube.containers import with_containers
from kubeply.kube.counting import PodSet, count_of
from kubeply.kube.dependents import HEADLESS_SERVICE, Dependent, added_as, appended, mounted, mounts_any, with_spec
from kubeply.kube.kinds import Pod, main_container
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import accelerators

_LEADERS = ("master", "chief", "launcher")
_BOUNDS = ("minReplicas", "maxReplicas")
_WAITS_FOR_MASTER = {
    "name": "init-pytorch",
    "resources": {"requests": {"cpu": "50m", "memory": "10Mi"}, "limits": {"cpu": "100m", "memory": "20Mi"}},
}
# By kind: the port that is added.
_PORTS: dict[str, tuple[str, int]] = {
    "PyTorchJob": ("pytorchjob-port", 23456),
    "TFJob": ("tfjob-port", 2222),
    "XGBoostJob": ("xgboostjob-port", 9999),
    "PaddleJob": ("master", 36543),
    "JAXJob": ("jaxjob-port", 6666),
}
_MPI_VOLUMES = ("ssh-auth", "mpi-job-config", "mpi-job-kubectl")
_OF_LAUNCHER = ("activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished")
_ANY_POD = node_of({"template": {"spec": {"restartPolicy": "Never"}}})
_KUBECTL_SIZE = {"cpu": "100m", "memory": "512Mi", "ephemeral-storage": "5Gi"}
_BRINGS_KUBECTL = {"name": "kubectl-delivery", "resources": {"requests": _KUBECTL_SIZE, "limits": _KUBECTL_SIZE}}


def pod_sets(job: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    pods, policy = pods_in_any_case(job), job.spec["elasticPolicy"]
    for pod in pods:
        counted_at = pod.holder["replicas"]
        least = most = count_of(counted_at, int(job.kind.name != "MPIJob" or pod.role != "worker"))
        # The operator copies a lone bound to the other.
        if pod.role == "worker" and (bounds := [policy[key] for key in _BOUNDS if key in policy]):
            counted_at, least, most = bounds[0], count_of(bounds[0], least), count_of(bounds[-1], most)
        helpers = _init_containers(job, pod, pods)
        yield PodSet(
            with_containers(pod, init_containers=helpers),
            least,
            most,
            bool(job.spec["runPolicy"]["suspend"]),
            gang=least,
            added={each["name"].text: "" for each in helpers},
            counted_at=counted_at,
        )


def pods_in_any_case(job: Manifest) -> list[Pod]:
    """training-operator takes `worker` for `Worker`."""
    first = job.kind.roles[0]
    pods = []
    for key, holder in job.node.at(*first.holder[:-1]).fields.items():
        if holder.fields:
            template, path = holder["template"], (*first.holder[:-1], key, "template")
            spec = template["spec"]
            pods.append(Pod(key.lower(), "", path, holder, template, spec, main_container(spec, first.main)))
    order = [role.name for role in job.kind.roles]
    return sorted(pods, key=lambda pod: order.index(pod.role) if pod.role in order else len(order))


def _init_containers(job: Manifest, pod: Pod, pods: Sequence[Pod]) -> list[Node]:
    if job.kind.name == "PyTorchJob" and pod.role == "worker" and any(other.role == "master" for other in pods):
        return [_master_waiter(pod.holder.origin)]
    if pod.role == "launcher" and job.api_version == "kubeflow.org/v1":
        return [node_of(_BRINGS_KUBECTL, pod.holder.origin)]
    return []


@memoize
def _master_waiter(origin: Origin) -> Node:
    return node_of(_WAITS_FOR_MASTER, origin)


def _with_port(job: Manifest, pod: Pod) -> Node:
    """The main container, which gets the framework's port unless it has one of that name."""
    name, number = _PORTS[job.kind.name]
    if pod.main["ports"].named(name):
        return pod.main
    port = node_of({"name": name, "containerPort": number}, added_as(f"the default port, `{name}`,"))
    return appended(pod.main, ports=[port])


def _made_pods(job: Manifest) -> Iterator[Pod]:
    for pod in job.pods:
        made = pod
        if job.kind.name == "MPIJob":
            made = _with_mpi_files(job, pod)
        elif pod.spec["hostNetwork"] or pod.main["ports"]:
            made = with_spec(pod, pod.spec, {pod.main: _with_port(job, pod)})
        if "initContainers" in pod.spec.fields:
            made = with_containers(made, init_containers=_init_containers(job, pod, job.pods))
        if made is not pod or mounts_any(pod, _MPI_VOLUMES):
            yield made


def _with_mpi_files(job: Manifest, pod: Pod) -> Pod:
    """The first container gets the keys, the list of hosts or `kubectl`."""
    if "volumes" not in pod.spec.fields and not mounts_any(pod, _MPI_VOLUMES):
        return pod
    files: dict[str, Node | str] = {}
    if job.api_version != "kubeflow.org/v1":
        files["ssh-auth"] = job.spec["sshAuthMountPath"] or "/root/.ssh"
    elif pod.role == "launcher":
        files["mpi-job-kubectl"] = "/opt/kube"
    if pod.role == "launcher" or job.api_version == "kubeflow.org/v1":
        files["mpi-job-config"] = "/etc/mpi"
    for volume, path in files.items():
        pod = mounted(pod, volume, path, pod.spec["containers"].items[:1])
    return pod


def _dependents(job: Manifest) -> Iterator[Dependent]:
    if job.kind.name != "MPIJob":
        yield from _services(job)
        return
    yield Dependent("ConfigMap", ABSENT)
    if job.api_version != "kubeflow.org/v1":
        yield HEADLESS_SERVICE
        yield Dependent("Secret", ABSENT)
        yield Dependent("Job", ABSENT, _launcher_job(job.spec["runPolicy"]), _ANY_POD, role="launcher")


@memoize
def _launcher_job(policy: Node) -> Node:
    return node_of({**_ANY_POD.fields, **{key: policy[key] for key in _OF_LAUNCHER if key in policy}})


def _services(job: Manifest) -> Iterator[Dependent]:
    """training-operator gives each pod a headless Service, with its main container's ports."""
    for pod in job.pods:
        if count := count_of(pod.holder["replicas"], 1):
            spec = _service_spec(_with_port(job, pod)["ports"]) if pod.main["ports"] else HEADLESS_SERVICE.spec
            yield Dependent("Service", ABSENT, spec, count=count, counted_at=pod.holder["replicas"], role=pod.role)


def _service_spec(ports: Node) -> Node:
    twins = twin_ports(ports)  # a check of their own tells of these
    by_name = {port["name"].text: port for port in ports if port not in twins}  # the last of each name, or of none
    made = [node_of({"name": port["name"], "port": port["containerPort"]}, port.origin) for port in by_name.values()]
    return node_of({"clusterIP": "None", "ports": made})


def _is_distributed(job: Manifest) -> bool:
    return sum(pod.holder["replicas"].integer or 1 for pod in job.pods if accelerators(pod.main["resources"])) > 1


def _decides_success(job: Manifest, pod: Pod) -> bool:
    return pod.role in _LEADERS or (pod.role == "worker" and not any(other.role in _LEADERS for other in job.pods))


HABITS = PodInjection(
    added_volumes=_MPI_VOLUMES,
    added_ports=("pytorchjob-port", "tfjob-port", "xgboostjob-port", "jaxjob-port", "master"),
    is_distributed=_is_distributed,
    decides_success=_decides_success,
    resolves_peers=lambda job, pod: job.kind.name != "MPIJob",
    made_pods=_made_pods,
    dependents=_dependents,
)


def twin_ports(ports: Node) -> list[Node]:
    """Those in another protocol that have the number of a TCP port, and another name."""
    tcp = {port["containerPort"].text: port["name"].text for port in ports if port["protocol"].text in ("", "TCP")}
    others = (port for port in ports if port["protocol"].text not in ("", "TCP"))
    return [port for port in others if tcp.get(port["containerPort"].text, port["name"].text) != port["name"].text]
