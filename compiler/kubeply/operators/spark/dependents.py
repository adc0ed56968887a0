"""What Spark and the operator's webhook add to each pod without looking at what it has, and the driver's Services."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from kubeply.core.nodes import ABSENT, Node, Seq, node_of, with_field
from kubeply.kube.dependents import HEADLESS_SERVICE, Dependent, appended, mounted, suffixed, with_spec
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema.shapes import release_of
from kubeply.operators.spark.fields import application_of
from kubeply.operators.spark.pods import mounted_volumes

_PORTS = {
    "driver": {"driver-rpc-port": 7078, "blockmanager": 7079, "spark-ui": 4040},
    "executor": {"blockmanager": 7079},
}


def made_pods(manifest: Manifest) -> Iterator[Pod]:
    application = application_of(manifest.node)
    for pod in manifest.pods:
        made = pod
        if volumes := list(_volumes(manifest, pod)):
            made = with_spec(made, with_field(made.spec, ["volumes"], Seq(volumes, pod.holder.origin)))
        if pod.main["ports"] and not pod.spec["hostNetwork"]:  # where their numbers matter, and are set in many ways
            ports = [{"name": name, "containerPort": number} for name, number in _PORTS[pod.role].items()]
            made = with_spec(made, made.spec, {made.main: appended(made.main, ports=ports)})
        if _has_exporter(application["monitoring"], pod.role):
            made = _with_exporter(made, application["monitoring"]["prometheus"], _run_name(manifest))
        if made is not pod:
            yield made


def _volumes(manifest: Manifest, pod: Pod) -> Iterator[Node]:
    """Each under the name that it is really given, however many have that name."""
    application, holder = application_of(manifest.node), pod.holder
    if own := holder.at("template", "spec", "volumes"):
        yield from (*own, *(each for each in mounted_volumes(application, holder) if own.named(each["name"].text)))
    if not release_of("spark-operator", manifest.target).is_newer:
        yield from (_named(each["name"], f"{each['name'].text}-vol"[:63]) for each in holder["configMaps"])
    prefix = f"spark.kubernetes.{pod.role}.secrets."
    secrets = {key.removeprefix(prefix): at for key, at in application["sparkConf"].fields.items() if prefix in key}
    secrets |= {each["name"].text: each["name"] for each in holder["secrets"]}
    yield from (_named(at, f"{name}-volume") for name, at in secrets.items())


def _named(cause: Node, name: str) -> Node:
    return node_of({"name": node_of(name, cause.origin), "emptyDir": {}})


def _has_exporter(monitoring: Node, role: str) -> bool:
    has_own_files = monitoring["metricsPropertiesFile"] and monitoring["prometheus"]["configFile"]
    return bool("prometheus" in monitoring and monitoring[f"expose{role.title()}Metrics"] and not has_own_files)


def _with_exporter(pod: Pod, settings: Node, name: Node) -> Pod:
    pod = mounted(pod, suffixed(name, "-prom-conf-vol") or "prom-conf-vol", "/etc/metrics/conf", [pod.main])
    port = {"name": settings["portName"] or "jmx-exporter", "containerPort": settings["port"] or 8090}
    return with_spec(pod, pod.spec, {pod.main: appended(pod.main, ports=[port])})


def _run_name(manifest: Manifest) -> Node:
    """A scheduled run's has a timestamp of at least 8 digits."""
    return manifest.name if application_of(manifest.node) is manifest.spec else suffixed(manifest.name, "-00000000")


def dependents(manifest: Manifest) -> Iterator[Dependent]:
    application = application_of(manifest.node)
    yield replace(HEADLESS_SERVICE, metadata=_metadata(application["driver"]))
    if options := application["sparkUIOptions"]:
        yield _service(ABSENT, options, "spark-driver-ui-port")
    for options in application["driverIngressOptions"]:
        yield _service(
            suffixed(_run_name(manifest), f"-driver-{options['servicePort'].text or 1}"), options, "driver-ing"
        )


def _service(name: Node, options: Node, port_name: str) -> Dependent:
    port = {"name": options["servicePortName"] or port_name, "port": options["servicePort"] or 4040}
    spec = with_field(node_of({"ports": [port]}), ["type"], options["serviceType"])
    return Dependent("Service", name, spec, metadata=_metadata(options), role="driver")


def _metadata(options: Node) -> Node:
    labelled = with_field(ABSENT, ["labels"], options["serviceLabels"])
    return with_field(labelled, ["annotations"], options["serviceAnnotations"])
