"""Writes the driver's and the executors' merged pods to the fields that the operator reads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from kubeply.core import codes
from kubeply.core.diagnostics import Finding, describe
from kubeply.core.fields import Path, show_field
from kubeply.core.nodes import ABSENT, Map, Node, Seq, node_of, with_field, without
from kubeply.core.quantity import parse_quantity
from kubeply.kube.pod_fields import scattered
from kubeply.kube.schema import named_type
from kubeply.kube.target import Target
from kubeply.language.finish.config_maps import CONFIG_MAPS_IN_POD, renamed
from kubeply.language.merge.drafts import CONVENIENCE, Draft
from kubeply.language.merge.layouts import CANNOT_CARRY, uncarried
from kubeply.language.merge.orderings import spelling
from kubeply.language.merge.pods import DraftPod, fold
from kubeply.operators.spark.fields import IN_BOTH, IN_MAIN, IN_POD, is_device, is_heeded

_TCP = node_of("TCP", CONVENIENCE)
_POD_PATHS = [*IN_POD.values(), *IN_BOTH.of_pod.values(), ("spec", "containers")]
_MAIN_PATHS = [*IN_MAIN.values(), *IN_BOTH.of_main.values()]
_PORT_PATHS = [("containerPort",), ("name",), ("protocol",)]


def lower(draft: Draft, renames: Mapping[str, str], findings: list[Finding]) -> None:
    if not draft.pods:
        return
    path = draft.kind.roles[0].holder[:-1]
    application = draft.node.at(*path)
    for pod in draft.pods:
        if pod.holder.is_set and type(pod.holder) is not Map:
            message = f"`{pod.site.role.name}` takes a mapping, not {describe(pod.holder)}"
            findings.append(codes.WRONG_TYPE.error(pod.holder, message))
        pod.holder = renamed(_holder(pod, draft.kind.name, findings), ("configMaps", None, "name"), renames)
        for inner in CONFIG_MAPS_IN_POD if renames else ():
            pod.holder = renamed(pod.holder, ("template", *inner), renames)
    for key in ("sparkConfigMap", "hadoopConfigMap"):
        application = renamed(application, (key,), renames)
    common = {
        "image": _common_image(application["image"], draft.pods),
        "nodeSelector": _common_selector(application["nodeSelector"], draft.pods),
        "volumes": _volumes(draft.pods, findings),
        "imagePullPolicy": _agreed(
            "container.imagePullPolicy", [_main(p)["imagePullPolicy"] for p in draft.pods], findings
        ),
        "imagePullSecrets": _agreed("pod.imagePullSecrets", [_secrets(pod) for pod in draft.pods], findings),
    }
    for key, node in common.items():
        application = with_field(application, [key], node)
    draft.node = with_field(draft.node, path, application)


def _main(pod: DraftPod) -> Node:
    """A layer may have discarded it, which leaves the operator's own."""
    return pod.main if ("containers", pod.site.main) in pod.tracks else ABSENT


def _holder(pod: DraftPod, kind: str, findings: list[Finding]) -> Node:
    main, template = _main(pod), pod.template()
    spec = template["spec"]
    if "serviceAccount" in spec:
        template = with_field(
            template, ("spec", "serviceAccountName"), spec["serviceAccountName"] or spec["serviceAccount"]
        )
        template = with_field(template, ("spec", "serviceAccount"), ABSENT)
    if spec["restartPolicy"].text == "Never":  # as Spark's pods are
        template = with_field(template, ("spec", "restartPolicy"), ABSENT)
    refusal = partial(_refusal, kind)
    device, paths = _device(main["resources"], findings)
    findings += uncarried(template, _POD_PATHS, named_type("PodTemplateSpec"), partial(refusal, "pod"))
    styled = without(main, frozenset(["name"])) if main["name"].text == pod.site.main else main
    findings += uncarried(styled, _MAIN_PATHS + paths, named_type("Container"), partial(refusal, "container"))
    fields = dict(scattered(main, IN_MAIN, scattered(template, IN_POD, pod.holder)).fields)
    if main["ports"].items and not main["ports"].origin.source.is_data:
        fields["ports"] = Seq(
            [_port(port, partial(refusal, "container"), findings) for port in main["ports"]], main["ports"].origin
        )
    sidecars = [
        container for container in pod.containers if container is not main and (main or len(container.fields) > 1)
    ]
    if sidecars:
        fields["sidecars"] = Seq(sidecars, sidecars[0].origin)
    if device.is_set:
        written = pod.holder["gpu"]
        name = written["name"] if written["name"].text == device["name"].text else device["name"]
        fields["gpu"] = Map({**written.fields, **device.fields, "name": name}, device.origin)
    elif is_heeded(pod.holder["gpu"]):
        del fields["gpu"]
    return Map(fields, pod.holder.origin)


def _port(port: Node, refusal: partial[Finding], findings: list[Finding]) -> Node:
    if type(port) is not Map:
        return port
    findings += uncarried(port, _PORT_PATHS, named_type("ContainerPort"), refusal, ("ports", None))
    return Map({"protocol": _TCP, **{key: port[key] for (key,) in _PORT_PATHS if key in port}}, port.origin)


def _device(resources: Node, findings: list[Finding]) -> tuple[Node, list[tuple[str, ...]]]:
    """The pod's one device as a `gpu`, and the paths of all that it names."""
    amounts = [
        (side, name, amount)
        for side in ("limits", "requests")
        for name, amount in resources[side].fields.items()
        if is_device(name)
    ]
    asked = [(name, amount) for _, name, amount in amounts if parse_quantity(amount.text) != 0]
    for name, amount in asked[1:]:
        if name != asked[0][0] or parse_quantity(amount.text) != parse_quantity(asked[0][1].text):
            message = "Spark's `gpu` holds one device and one amount, so this cannot be added"
            help = "ask for one device, under `limits`"
            findings.append(CANNOT_CARRY.error(amount, message, help=help, also=[("the other is", asked[0][1])]))
    device = node_of({"name": asked[0][0], "quantity": asked[0][1]}, asked[0][1].origin) if asked else ABSENT
    return device, [("resources", side, name) for side, name, _ in amounts]


def _refusal(kind: str, root: str, path: Path, node: Node) -> Finding:
    field = show_field((root, *path[path[:1] == ("spec",) :]))
    note, instead = "", "use a role's own `template`"
    if path[-1:] == ("memory",):
        note = "Spark works a pod's memory out from the size of the JVM's heap, and adds an overhead"
        instead = "set `roles.driver.memory` and `roles.executor.memory`, as in `4g`"
    elif path in (("command",), ("args",)):
        note, instead = "Spark writes the command itself", "use `spec.mainApplicationFile` and `spec.arguments`"
    help = f"{instead}; and set this to `null` in the Task, or exclude Spark with `when: {{type: '!{kind}'}}`"
    return CANNOT_CARRY.error(node, f"a {kind} has no field for `{field}`", note=note, help=help)


def _common_image(image: Node, pods: Sequence[DraftPod]) -> Node:
    """`spec.image`, which stays only if no role has its own. It is then taken from the roles that it gave one."""
    written = [fold(pod.main_edits, [])["image"] for pod in pods]
    own = [each for each in written if each.is_set and each is not image]
    # Plain manifests come out as they went in.
    is_plain = all(each.origin.source.is_data for each in (image, *own))
    heirs = [pod for pod, each in zip(pods, written, strict=True) if each not in own]
    if not image.is_set:
        return image
    final = next((pod.holder["image"] for pod in heirs if "image" in pod.holder), image)
    stays = not own or is_plain
    for pod in heirs:
        pod.holder = with_field(pod.holder, ["image"], ABSENT if stays else final)
    return final if stays else ABSENT


def _common_selector(selector: Node, pods: Sequence[DraftPod]) -> Node:
    """The operator refuses `spec.nodeSelector` beside a role's."""
    if not selector.is_set or any(spelling(pod.holder["nodeSelector"]) != spelling(selector) for pod in pods):
        return ABSENT
    for pod in pods:
        pod.holder = with_field(pod.holder, ["nodeSelector"], ABSENT)
    return selector


def _volumes(pods: Sequence[DraftPod], findings: list[Finding]) -> Node:
    """Each pod gets those that it mounts, so the roles need agree only on what each name means."""
    first, *others = [pod.rest["spec"]["volumes"] for pod in pods]
    for volumes in others:
        for volume in volumes.items if volumes is not first else ():
            if (known := first.named(volume["name"].text)).is_set:
                _agreed(f"pod.volumes[name={volume['name'].text}]", [known, volume], findings)
            else:
                first = Seq([*first.items, volume], first.origin if first.is_set else volumes.origin)
    return first


def _secrets(pod: DraftPod) -> Node:
    secrets = pod.rest["spec"]["imagePullSecrets"]
    return Seq([item["name"] or item for item in secrets], secrets.origin) if secrets.items else secrets


def _agreed(field: str, values: Sequence[Node], findings: list[Finding]) -> Node:
    first, last = values[0], values[-1]
    is_same_set = bool(first.items) and set(map(spelling, first.items)) == set(map(spelling, last.items))
    if spelling(first) != spelling(last) and not is_same_set:
        at, other = next(_differing(last, first))
        findings.append(
            CANNOT_CARRY.error(
                at,
                f"the driver and the executors differ in `{field}`, which Spark shares between them",
                help="give the volumes different names" if "volumes" in field else "give both roles the same value",
                also=[("the other role's is", other)] if other.is_set else [],
            )
        )
    return first if first.is_set else last


def _differing(one: Node, other: Node) -> Iterator[tuple[Node, Node]]:
    """The values that one role has and the other lacks, the innermost first."""
    for mine, theirs in ((one, other), (other, one)):
        for key, child in mine.fields.items():
            if spelling(child) != spelling(theirs[key]):
                yield from _differing(child, theirs[key])
        yield from ((item, theirs) for item in mine.items if spelling(item) not in map(spelling, theirs.items))
    yield (one, other) if one.is_set else (other, one)


def refuse_wrapper(pod: DraftPod, words: Sequence[Node], target: Target, findings: list[Finding]) -> bool:
    help = "remove it there with `wrapper: null`"
    message = "a Spark application cannot have a `wrapper`"
    findings.append(
        CANNOT_CARRY.error(pod.wrappers[-1].origin, message, note="Spark writes the command itself", help=help)
    )
    return True
