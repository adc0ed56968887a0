"""What KServe's controller does to a container once the webhook has accepted it: to its name, image, text and GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kubeply.checks.registry import check
from kubeply.core.diagnostics import Code, Finding, describe, did_you_mean
from kubeply.core.nodes import Node, walk
from kubeply.kube.kinds import Pod
from kubeply.kube.manifest import Manifest
from kubeply.operators.kserve.checks.components import KINDS, KSERVE_IGNORED
from kubeply.operators.kserve.counting import gpus_of, layout, parallelism, uses_ray
from kubeply.operators.kserve.fields import GROUP, MAIN, WORKER, components_of, inlined_key, mode_of, model_of
from kubeply.operators.kserve.pods import has_runtime, role_of
from kubeply.operators.kserve.runtimes import CLUSTER_WIDE, NAMESPACED, format_of, on_runtime

KSERVE_CONTAINER = Code(
    "kserve-container",
    trigger=f"Of several `containers` the first is not `{MAIN}`, or a ServingRuntime has none of that name.",
    effect="The service is accepted, and gets no pod.",
    fix=f"Name the model's container `{MAIN}`, and list it first.",
    versions="KServe, all",
)
KSERVE_TEMPLATE = Code(
    "kserve-template",
    trigger="A `model` has `{{` in its `args`, `env` or other text, and that is not a Go template of its metadata.",
    effect="The service is accepted, and fails with `InvalidSpec`.",
    fix="Mount the text as a file, and pass its path.",
    versions="KServe, all",
)

_ACTION = re.compile(r"\{\{-? *((?:`[^`]*`|[^`])*?)\}\}")
_METADATA = ("Name", "Namespace", "Labels", "Annotations", "GenerateName", "Generation", "UID", "ResourceVersion")
_MORE_METADATA = ("Creation", "Deletion", "Finalizers", "ManagedFields", "OwnerReferences", "SelfLink")
_BUILT_IN = frozenset(
    [
        "and",
        "block",
        "break",
        "call",
        "continue",
        "define",
        "else",
        "end",
        "eq",
        "false",
        "ge",
        "gt",
        "html",
        "if",
        "index",
        "js",
        "le",
        "len",
        "lt",
        "ne",
        "nil",
        "not",
        "or",
        "print",
        "printf",
        "println",
        "range",
        "slice",
        "template",
        "true",
        "urlquery",
        "with",
    ]
)
# By the type of server: its stock runtime, the format that chooses it, and the image that has such tags.
_WITH_GPU_TAGS = {
    "huggingfaceserver": ("kserve-huggingfaceserver", "huggingface", "kserve/huggingfaceserver"),
    "tensorflow-serving": ("kserve-tensorflow-serving", "tensorflow", "tensorflow/serving"),
    "torchserve": ("kserve-torchserve", "pytorch", "pytorch/torchserve"),
}
_SERVERS = {**_WITH_GPU_TAGS, "vllmserver": ("kserve-vllmserver", "vLLM", "vllm/vllm-openai")}


@check(KINDS)
def main_container_is_first(service: Manifest) -> Iterator[Finding]:
    for role, holder in components_of(service.node):
        containers = holder["containers"]
        first, named = containers.first["name"], containers.named(MAIN)
        if len(containers.items) < 2 or inlined_key(holder, role) or named is containers.first:
            continue
        if named:
            message = f"KServe takes the first container for `{MAIN}`, so the pod would have two of that name"
            yield KSERVE_CONTAINER.error(named["name"], message, help="list it first", also=[("the first is", first)])
        elif role.name == "predictor" and first.text:
            message = f"KServe finds the model in the container `{MAIN}`, and renames one only if it is alone"
            also = [("the next is", containers.items[1])]
            yield KSERVE_CONTAINER.error(first, message, help=f"name the model's container `{MAIN}`", also=also)


@check([NAMESPACED, CLUSTER_WIDE])
def runtime_has_its_containers(runtime: Manifest) -> Iterator[Finding]:
    return runtime_containers(runtime.node)


def runtime_containers(runtime: Node) -> Iterator[Finding]:
    spec = runtime["spec"]
    for containers, name in ((spec["containers"], MAIN), (spec["workerSpec"]["containers"], WORKER.main)):
        if containers.items and not containers.named(name) and not (spec["multiModel"] or spec["builtInAdapter"]):
            message = f"the runtime {describe(runtime['metadata']['name'])} has no container named `{name}`"
            at = containers.first["name"] or containers
            yield KSERVE_CONTAINER.error(at, message, help="give the server's container that name")


@check(KINDS)
def text_is_a_template(service: Manifest) -> Iterator[Finding]:
    """The controller fills in placeholders over the whole container, as JSON."""
    for pod in service.pods if mode_of(service.node) != "ModelMesh" else ():
        if not has_runtime(pod) or role_of(pod) is WORKER:
            continue
        for container in (pod.main, pod.spec["containers"].named("transformer-container")):
            for node in walk(container):
                if "{{" in node.text and (fault := _template_fault(node.text)):
                    message = f"KServe reads this as a Go template, in which {fault[0]}"
                    help = fault[1] or "mount the text as a file and pass its path, or write each `{{` as ``{{`{{`}}``"
                    yield KSERVE_TEMPLATE.error(node, message, help=help)


def _template_fault(text: str) -> tuple[str, str] | None:
    start, has_scopes = text.find("{{"), re.search(r"\{\{-? *(range|with)\b", text)
    while start >= 0:
        if not (action := _ACTION.match(text, start)):
            return "a `{{` is never closed", ""
        dot, word = re.findall(r"^(\.?)(\w*)", action[1])[0]
        if '"' in re.sub("`[^`]*`", "", action[1]):
            return "double quotes cannot stand between `{{` and `}}`", "use backquotes"
        if word[:1].isalpha() and not dot and word not in _BUILT_IN:
            return f"`{word}` is not a function", ""
        if dot and word[:1].isalpha() and not (has_scopes or word in _METADATA or word.startswith(_MORE_METADATA)):
            return f"`.{word}` is not a field of the service's metadata", did_you_mean(word, _METADATA)
        start = text.find("{{", action.end())
    return None


def final_image(pod: Pod, runtime: Node) -> Iterator[Finding]:
    """The controller changes an image's tag as if it were the runtime's own."""
    image, version = pod.main["image"], model_of(pod.holder)["runtimeVersion"]
    tagged = re.fullmatch(r"(.*):([-\w.]+)", image.text)
    if not tagged or "@sha256:" in image.text:
        return
    repository, tag = tagged.groups()
    if version.text:
        if version.text != tag:
            message = f"`runtimeVersion` replaces this tag, so the pod pulls `{repository}:{version.text}`"
            yield KSERVE_IGNORED.warning(image, message, help="remove one", also=[("that is", version)])
        return
    server, stock_image = _server_of(pod, runtime)
    limits = (on_runtime(pod, runtime) if runtime else pod).main["resources"]["limits"].fields
    has_gpu = any(name == "nvidia.com/gpu" or name.startswith("nvidia.com/mig") for name in limits)
    if server in _WITH_GPU_TAGS and has_gpu and not tag.endswith("-gpu"):
        why, pulled = "with a GPU", f"{image.text}-gpu"
    elif server == "vllmserver" and not has_gpu and not repository.endswith("-cpu"):
        why, pulled = "with no NVIDIA GPU", f"{repository}-cpu:{tag}"
    else:
        return
    if stock_image not in repository:
        message = f"{why}, KServe changes this image, and the pod pulls `{pulled}`"
        help = f'to keep it as it is, set the model\'s `runtimeVersion: "{tag}"`, or pin a digest'
        yield KSERVE_IGNORED.warning(image, message, help=help)


def _server_of(pod: Pod, runtime: Node) -> tuple[str, str]:
    name = runtime["metadata"]["name"].text or model_of(pod.holder)["runtime"].text
    stated = runtime.at("metadata", "annotations", f"{GROUP}/server-type").text
    for server, (stock, its_format, image) in _SERVERS.items():
        is_chosen = its_format == format_of(pod.holder) and "workerSpec" not in pod.holder
        if stated == server if stated else name == stock if name else is_chosen:
            return server, image
    return "", ""


def layout_faults(service: Manifest, worker: Pod, runtime: Node) -> Iterator[Finding]:
    """A GPU limit is a request too for Kubernetes, but not for the controller as it shares a model out over pods."""
    pods = service.pods[0], worker
    mains = [(on_runtime(pod, runtime) if runtime else pod).main for pod in pods]
    tensor, pipeline = parallelism(worker.holder, runtime)
    made = layout(tensor * pipeline, *(gpus_of(main, "requests")[1] for main in mains))
    if not uses_ray(runtime) or made == layout(tensor * pipeline, *(gpus_of(main)[1] for main in mains)):
        return
    for pod in pods:
        device, limits = gpus_of(pod.main, "limits")[0], pod.main["resources"]["limits"]
        if device and device not in pod.main["resources"]["requests"]:
            yield KSERVE_IGNORED.warning(
                limits[device],
                f"KServe reads only `requests` here, so it makes {made[0] + 1} pods, and gives the head {made[1]} of "
                f"`{device}` and each worker {made[2]}",
                help=f"set `requests.{device}` to the same",
            )
