"""Where an InferenceService keeps the fields of its pods. Each component inlines a PodSpec, and `model` a Container."""

from __future__ import annotations

from kubeply.core.nodes import ABSENT, Map, Node
from kubeply.kube.kinds import PROBES, Role, main_container
from kubeply.kube.pod_fields import PodFields, Table, same_names
from kubeply.kube.schema import named_type

GROUP = "serving.kserve.io"
MAIN = "kserve-container"
MODE = f"{GROUP}/deploymentMode"
NAME_LABEL = f"{GROUP}/inferenceservice"
AUTOSCALER = f"{GROUP}/autoscalerClass"
OLD_MODES = {"RawDeployment": "Standard", "Serverless": "Knative"}
# The keys from before `model`. The webhook rewrites each to a `model` whose format has that name.
OLD_MODELS = (
    "huggingface",
    "lightgbm",
    "onnx",
    "paddle",
    "pmml",
    "pytorch",
    "sklearn",
    "tensorflow",
    "triton",
    "xgboost",
)
_INLINED = {"predictor": ("model", *OLD_MODELS), "explainer": ("art",)}

IN_POD: Table = {
    **same_names((key for key in named_type("PodSpec").fields if key != "containers"), inside=("spec",)),
    **same_names(("labels", "annotations"), inside=("metadata",)),
}
IN_MAIN: Table = same_names(key for key in named_type("Container").fields if key != "name")


def _fields(name: str) -> PodFields:
    return PodFields(IN_POD, {(key, *own): own for key in _INLINED.get(name, ()) for own in IN_MAIN})


def _optional(name: str, *holder: str, main: str = MAIN, reserved: frozenset[str] = frozenset()) -> Role:
    def is_held(manifest: Node) -> bool:
        return manifest.at("spec", *holder).is_set

    return Role(name, ("spec", *holder), (), main, fields=_fields(holder[-1]), reserved=reserved, is_possible=is_held)


PREDICTOR = Role("predictor", ("spec", "predictor"), (), MAIN, fields=_fields("predictor"))
# A worker serves no requests, and its runtime writes its command.
_SERVING = PROBES | {"args", "command", "ports", "wrapper"}
WORKER = _optional("predictor", "predictor", "workerSpec", main="worker-container", reserved=_SERVING)
# Each item of `spec.canary` has a predictor, which takes what layers say of that role.
CANARY = Role("predictor", (), (), MAIN, fields=_fields("predictor"))
ROLES = (PREDICTOR, WORKER, _optional("transformer", "transformer"), _optional("explainer", "explainer"))


def inlined_keys(role: Role) -> tuple[str, ...]:
    """The keys that may hold the role's main container."""
    return () if role is WORKER else _INLINED.get(role.name, ())


def inlined_key(holder: Node, role: Role) -> str:
    return next((key for key in inlined_keys(role) if type(holder[key]) is Map), "")


def model_of(predictor: Node) -> Node:
    key = inlined_key(predictor, PREDICTOR)
    return predictor[key] if key else ABSENT


def storage_uri(component: Node) -> Node:
    """Where a component's model comes from. A custom container says so in a variable."""
    inlined = model_of(component) or component["art"]
    if inlined.is_set:
        return inlined["storageUri"]
    return main_container(component, MAIN)["env"].named("STORAGE_URI")["value"]


def mode_of(manifest: Node) -> str:
    """Empty where the cluster's own default decides."""
    mode = manifest.at("metadata", "annotations", MODE).text
    return OLD_MODES.get(mode, mode)


def components_of(manifest: Node) -> list[tuple[Role, Node]]:
    """Each component that the object has, canaries included, with its fields."""
    found = [(role, manifest.at(*role.holder)) for role in ROLES if role is not WORKER]
    found += ((CANARY, canary["predictor"]) for canary in manifest["spec"]["canary"])
    return [(role, holder) for role, holder in found if type(holder) is Map]


def service_suffix(role: Role, component: Node) -> str:
    """What follows the object's name in that of a component's Service."""
    return f"-{component['name'].text}-{role.name}" if component["name"].text else f"-{role.name}"
