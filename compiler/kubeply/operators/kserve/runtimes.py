"""Which ServingRuntime serves a model, and what it adds to the pod."""

from __future__ import annotations

from collections.abc import Iterable

from kubeply.core.nodes import ABSENT, Map, Node, Seq, with_field
from kubeply.kube.kinds import Pod
from kubeply.kube.schema import named_type
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of
from kubeply.operators.kserve.fields import GROUP, OLD_MODELS, PREDICTOR, WORKER, inlined_key, model_of
from kubeply.operators.kserve.pods import role_of, with_containers

NAMESPACED, CLUSTER_WIDE = f"{GROUP}/ServingRuntime", f"{GROUP}/ClusterServingRuntime"
STOCK_FORMATS = (*OLD_MODELS, "autogluon", "mlflow", "openvino", "tensorrt", "vLLM")


def format_of(predictor: Node) -> str:
    key = inlined_key(predictor, PREDICTOR)
    return key if key in OLD_MODELS else predictor["model"]["modelFormat"]["name"].text


def formats_of(runtime: Node, predictor: Node) -> list[Node]:
    """Those of the runtime's formats that serve the model. Unless the model names it, they must offer themselves."""
    model = model_of(predictor)
    version = model["modelFormat"]["version"].text
    return [
        each
        for each in runtime["spec"]["supportedModelFormats"]
        if each["name"].text == format_of(predictor)
        and version in ("", each["version"].text)
        and ("runtime" in model or each["autoSelect"])
    ]


def speaks(runtime: Node, protocol: str) -> bool:
    protocols = runtime["spec"]["protocolVersions"]
    return not protocols or any(each.text == protocol for each in protocols)


def protocol_of(predictor: Node) -> str:
    """Empty where the webhook leaves it to the runtime."""
    is_v2 = format_of(predictor) in ("triton", "vLLM") or inlined_key(predictor, PREDICTOR) in ("huggingface", "onnx")
    return model_of(predictor)["protocolVersion"].text or ("v2" if is_v2 else "")


def runtime_for(predictor: Node, runtimes: Iterable[Node]) -> Node:
    """The one that the model names, or else the one that KServe would choose. A namespace's own come first."""
    known = sorted(runtimes, key=lambda each: each["kind"].text != "ServingRuntime")
    if name := model_of(predictor)["runtime"].text:
        return next((each for each in known if each["metadata"]["name"].text == name), ABSENT)
    suited = [
        (each["kind"].text != "ServingRuntime", -(formats[0]["priority"].integer or 0), index)
        for index, each in enumerate(known)
        if (formats := formats_of(each, predictor))
        and not (each["spec"]["disabled"] or each["spec"]["multiModel"])
        and ("workerSpec" in each["spec"]) == ("workerSpec" in predictor)
        and speaks(each, protocol_of(predictor) or "v1")
    ]
    return known[min(suited)[-1]] if suited else ABSENT


def part_for(pod: Pod, runtime: Node) -> Node:
    """The runtime's fields for this pod."""
    return runtime["spec"]["workerSpec"] if role_of(pod) is WORKER else runtime["spec"]


def on_runtime(pod: Pod, runtime: Node) -> Pod:
    """The pod over the runtime's. `args` follow the runtime's, and `tolerations` replace them."""
    part = part_for(pod, runtime)
    kept = ("affinity", "imagePullSecrets", "nodeSelector", "schedulerName", "tolerations", "volumes")
    lower = Map({key: part[key] for key in kept if key in part}, part.origin)
    spec = merge(lower, pod.spec, place_of(named_type("PodSpec")))[0]
    spec = with_field(spec, ["tolerations"], pod.spec["tolerations"] or part["tolerations"])
    own = {role_of(pod).main if each is pod.main else each["name"].text: each for each in pod.spec["containers"]}
    names = dict.fromkeys([role_of(pod).main, *(each["name"].text for each in part["containers"]), *own])
    return with_containers(
        pod, [_container(part["containers"].named(name), own.get(name, ABSENT)) for name in names], 0, spec
    )


def _container(lower: Node, own: Node) -> Node:
    if not (lower and own):
        return lower or own
    merged = merge(lower, own, place_of(named_type("Container")))[0]
    words = [*lower["args"].items, *own["args"].items]
    return with_field(merged, ["args"], Seq(words, (own["args"] or lower["args"]).origin) or ABSENT)
