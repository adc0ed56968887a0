"""The driver's and the executors' pods, as `spark-submit` and the operator's webhook would build them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from kubeply.core.diagnostics import Finding
from kubeply.core.memory import memoize
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field
from kubeply.core.versions import parse_version
from kubeply.kube.counting import PodSet
from kubeply.kube.kinds import Pod, Role, main_container
from kubeply.kube.manifest import Manifest
from kubeply.kube.pod_fields import gathered
from kubeply.kube.schema import named_type
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of
from kubeply.operators.spark import sizes
from kubeply.operators.spark.fields import GROUP, IN_MAIN, IN_POD, application_of, roles_of
from kubeply.operators.spark.lifting import general_pod

_KUBERNETES = "spark.kubernetes."
_SPARKS_VOLUMES = ("spark-local-dir-1", "spark-conf-volume-driver", "spark-conf-volume-exec")
NAME_LABELS = {"SparkApplication": f"{GROUP}/app-name", "ScheduledSparkApplication": f"{GROUP}/scheduled-app-name"}


def pods_in(manifest: Node) -> list[Pod]:
    pods = []
    for role in roles_of(manifest):
        if type(holder := manifest.at(*role.holder)) is Map:
            template = build(manifest, role)
            spec = template["spec"]
            pods.append(Pod(role.name, "", role.holder, holder, template, spec, main_container(spec, role.main)))
    return pods


@memoize
def build(manifest: Node, role: Role) -> Node:
    """Each source of settings lies above the one before it."""
    application, holder = application_of(manifest), manifest.at(*role.holder)
    template = _own_template(holder["template"], role)
    for part in (
        _inherited(manifest, role),
        general_pod(with_field(application, ["volumes"], mounted_volumes(application, holder)), role),
        _from_conf(application, role),
        _from_fields(application, role),
    ):
        template = merge(template, part, place_of(named_type("PodTemplateSpec")))[0] if part.is_set else template
    return template.moved(holder.origin)


def mounted_volumes(application: Node, holder: Node) -> Node:
    """Of `spec.volumes` a pod gets those that its role mounts."""
    volumes = application["volumes"]
    mounted = [volume for volume in volumes if holder["volumeMounts"].named(volume["name"].text)]
    return Seq(mounted, volumes.origin) or ABSENT


def _filled_in(labels: Node, application: Node) -> Node:
    """From 4.0 Spark puts its own ids in place of these, in the labels that it is given as settings."""
    if (parse_version(application["sparkVersion"].text) or (4,)) >= (4,):
        for key, label in labels.fields.items():
            if (text := re.sub(r"\{\{(APP_ID|EXECUTOR_ID)\}\}", r"\1", label.text)) != label.text:
                labels = with_field(labels, [key], node_of(text, label.origin))
    return labels


def _with_main(template: Node, role: Role, fields: Mapping[str, object], at: Node, sidecars: Node = ABSENT) -> Node:
    main = node_of({"name": role.main, **{key: value for key, value in fields.items() if value}}, at.origin)
    return with_field(template, ("spec", "containers"), Seq([main, *sidecars.items], at.origin))


def _own_template(template: Node, role: Role) -> Node:
    """Spark takes the container of its own name, or else the first."""
    containers = template["spec"]["containers"]
    main = main_container(template["spec"], role.main)
    if not main.is_set:
        return template
    others = Seq([each for each in containers.items if each is not main], containers.origin)
    return _with_main(template, role, {key: node for key, node in main.fields.items() if key != "name"}, main, others)


def _inherited(manifest: Node, role: Role) -> Node:
    metadata, holder = manifest["metadata"], manifest.at(*role.holder)
    labels = {key: node for key, node in metadata["labels"].fields.items() if not key.startswith("kueue.x-k8s.io/")}
    labels["spark-role"] = node_of(role.name, holder.origin)
    if 0 < len(metadata["name"].text) <= 63:
        labels[NAME_LABELS[manifest["kind"].text]] = metadata["name"]
    spec: dict[str, object] = {"restartPolicy": "Never"}
    # Executors with no account of their own run as the driver's.
    if account := account_of(application_of(manifest), "driver"):
        spec["serviceAccountName"] = account
    return _with_main(node_of({"metadata": {"labels": labels}, "spec": spec}, holder.origin), role, {}, holder)


def account_of(application: Node, role: str) -> Node:
    return sizes.setting(application, role, "serviceAccount", _KUBERNETES + "authenticate.{}.serviceAccountName")


def _under(conf: Node, *prefixes: str) -> dict[str, Node]:
    return {
        key.removeprefix(prefix): node
        for prefix in prefixes
        for key, node in conf.fields.items()
        if key.startswith(prefix)
    }


def _from_conf(application: Node, role: Role) -> Node:
    conf, own = application["sparkConf"], f"{_KUBERNETES}{role.name}."
    if not conf:
        return ABSENT
    volumes, mounts = _conf_volumes(_under(conf, f"{own}volumes."))
    for name, path in _under(conf, f"{own}secrets.").items():
        volumes.append(node_of({"name": _volume_name(name, "volume"), "secret": {"secretName": name}}, path.origin))
        mounts.append(node_of({"name": _volume_name(name, "volume"), "mountPath": path}, path.origin))
    native = {
        "labels": _filled_in(Map(_under(conf, f"{own}label."), conf.origin), application),
        "annotations": _under(conf, f"{own}annotation."),
        "nodeSelector": _under(conf, f"{_KUBERNETES}node.selector.", f"{own}node.selector."),
        "schedulerName": conf[f"{own}scheduler.name"] or conf[f"{_KUBERNETES}scheduler.name"],
        "serviceAccount": account_of(application, role.name),
    }
    template = gathered(node_of({key: value for key, value in native.items() if value}, conf.origin), IN_POD)
    template = with_field(template, ("spec", "volumes"), Seq(volumes, conf.origin) or ABSENT)
    variables = _under(conf, f"{_KUBERNETES}driverEnv." if role.name == "driver" else "spark.executorEnv.")
    main = {
        "image": not application["image"] and (conf[f"{own}container.image"] or conf[f"{_KUBERNETES}container.image"]),
        "imagePullPolicy": conf[f"{_KUBERNETES}container.image.pullPolicy"],
        "env": [node_of({"name": name, "value": value}, value.origin) for name, value in variables.items()],
        "volumeMounts": mounts,
    }
    return _with_main(template, role, main, conf)


def _conf_volumes(settings: dict[str, Node]) -> tuple[list[Node], list[Node]]:
    """From keys such as `hostPath.NAME.mount.path`."""
    volumes, mounts = [], []
    for key, path in settings.items():
        source, _, name = key.removesuffix(".mount.path").partition(".")
        options = {
            each: settings[full]
            for each in ("path", "server", "claimName", "medium", "sizeLimit", "storageClass")
            if (full := f"{source}.{name}.options.{each}") in settings
        }
        if key.endswith(".mount.path"):
            stated = _claim(options) if source == "persistentVolumeClaim" else {source: options}
            volumes.append(node_of({"name": name, **stated}, path.origin))
            mounts.append(node_of({"name": name, "mountPath": path}, path.origin))
    return volumes, mounts


def _claim(options: dict[str, Node]) -> dict[str, object]:
    """A claim that Spark makes for each pod is what Kubernetes calls an ephemeral volume."""
    name = options.get("claimName", ABSENT)
    if name.text != "OnDemand" and "SPARK_EXECUTOR_ID" not in name.text:
        return {"persistentVolumeClaim": {"claimName": name} if name.is_set else {}}
    if not {"sizeLimit", "storageClass"} <= options.keys():
        return {}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": options["storageClass"],
        "resources": {"requests": {"storage": options["sizeLimit"]}},
    }
    return {"ephemeral": {"volumeClaimTemplate": {"spec": spec}}}


def _volume_name(name: str, suffix: str) -> str:
    """Always valid, as a fault in it depends on the operator's version, and is found in `dependents.py`."""
    return f"{name.replace('.', '-')}-{suffix}"[:63].rstrip("-")


def _from_fields(application: Node, role: Role) -> Node:
    holder = application[role.name]
    template, main = gathered(holder, IN_POD), gathered(holder, IN_MAIN)
    template = with_field(template, ("metadata", "labels"), _filled_in(template["metadata"]["labels"], application))
    if scheduler := application["batchScheduler"]:
        template = with_field(template, ("spec", "schedulerName"), scheduler)
    if holder["hostNetwork"]:
        template = with_field(
            template, ("spec", "dnsPolicy"), node_of("ClusterFirstWithHostNet", holder["hostNetwork"].origin)
        )
    env = [node_of({"name": name, "value": value}, value.origin) for name, value in holder["envVars"].fields.items()]
    for name, key in holder["envSecretKeyRefs"].fields.items():
        env.append(node_of({"name": name, "valueFrom": {"secretKeyRef": key}}, key.origin))
    # A mount of any other volume is dropped.
    volumes, mounts = [], [each for each in holder["volumeMounts"] if application["volumes"].named(each["name"].text)]
    for name, source, path, at in _mounted_objects(application, holder):
        volumes.append(node_of({"name": name, **source}, at.origin))
        mounts.append(node_of({"name": name, "mountPath": path}, at.origin))
    template = with_field(template, ("spec", "volumes"), Seq(volumes, holder.origin) or ABSENT)
    fields = {
        **main.fields,
        "env": Seq([*env, *holder["env"].items], (holder["env"] or holder).origin),
        "volumeMounts": Seq(mounts, (holder["volumeMounts"] or holder).origin),
        "resources": sizes.resources(application, role.name),
    }
    return _with_main(template, role, fields, holder, holder["sidecars"])


def _mounted_objects(application: Node, holder: Node) -> Iterator[tuple[str, dict[str, object], Node | str, Node]]:
    """The ConfigMaps and Secrets that the operator mounts: each volume's name and source, its path, and its cause."""
    for each in holder["configMaps"]:
        if each["name"].text and each["path"].text:
            yield _volume_name(each["name"].text, "vol"), {"configMap": {"name": each["name"]}}, each["path"], each
    for each in holder["secrets"]:
        if each["name"].text and each["path"].text:
            yield (
                _volume_name(each["name"].text, "volume"),
                {"secret": {"secretName": each["name"]}},
                each["path"],
                each,
            )
    for tool in ("spark", "hadoop"):
        if (name := application[f"{tool}ConfigMap"]).text:
            yield f"{tool}-configmap-volume", {"configMap": {"name": name}}, f"/etc/{tool}/conf", name


def pod_sets(manifest: Manifest, neighbours: Sequence[Node]) -> Iterator[PodSet]:
    """A schedule counts as one run, and has no pods between its runs."""
    application = application_of(manifest.node)
    is_suspended = bool(manifest.spec["suspend"])
    for pod in manifest.pods:
        least, most, counted_at = (1, 1, ABSENT) if pod.role == "driver" else sizes.executors(application)
        unknown = "" if "memory" in pod.main["resources"]["requests"] else f"Spark cannot read the {pod.role}'s memory"
        least = least if application is manifest.spec else 0
        yield PodSet(pod, least, most, is_suspended, 1 if most else 0, unknown, counted_at=counted_at)


def amended(manifest: Manifest, pod: Pod, finding: Finding) -> Finding | None:
    name = finding.at.text if isinstance(finding.at, Node) else ""
    if finding.at is pod.main and "image" in finding.lacks:
        help = "set `spec.image`; in a Task, `container.image` does too"
        return finding._replace(at=pod.holder, message=f"the {pod.role} has no `image`", help=help)
    if finding.code == "missing-volume" and application_of(manifest.node)["volumes"].named(name):
        note = f"the operator adds a volume only if the {pod.role}'s own `volumeMounts` name it"
        return finding._replace(note=note, help=f"mount it in the {pod.role} too")
    return None if finding.code == "missing-volume" and name in _SPARKS_VOLUMES else finding
