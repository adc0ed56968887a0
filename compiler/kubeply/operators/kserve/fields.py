"""Where an InferenceService keeps the fields of its pods. Each component inlines a PodSpec, and `model` a Container."""

from __future__ import annotations

from kubeply.core.nodes import ABSENT, Map, Node
from kubeply.kube.kinds import PROBES, Role, main_container
from kubeply.kube.schema import named_type
from kubeply.language.merge.sites import IMPLIED_POD
from kubeply.language.merge.spread_fields import Table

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
    **{key: ("spec", key) for key in named_type("PodSpec").fields if key != "containers"},
    "labels": ("metadata", "labels"),
    "annotations": ("metadata", "annotations"),
}
IN_MAIN: Table = {key: (key,) for key in named_type("Container").fields if key != "name"}


def _optional(name: str, *holder: str, main: str = MAIN, reserved: frozenset[str] = frozenset()) -> Role:
    def is_held(manifest: Node) -> bool:
        return manifest.at("spec", *holder).is_set

    return Role(name, ("spec", *holder), (IMPLIED_POD,), main, reserved=reserved, is_possible=is_held)


PREDICTOR = Role("predictor", ("spec", "predictor"), (IMPLIED_POD,), MAIN)
# A worker serves no requests, and its runtime writes its command.
_SERVING = PROBES | {"args", "command", "ports", "wrapper"}
WORKER = _optional("predictor", "predictor", "workerSpec", main="worker-container", reserved=_SERVING)
# While they are merged, the canaries' predictors stand in a list of their own, where their names tell them apart.
CANARY = Role("predictor", ("spec", "(canaries)"), (IMPLIED_POD,), MAIN, ("name",), "name")
ROLES = (PREDICTOR, WORKER, CANARY, _optional("transformer", "transformer"), _optional("explainer", "explainer"))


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
    found = [(role, manifest.at(*role.holder)) for role in ROLES if role not in (WORKER, CANARY)]
    found += ((CANARY, canary["predictor"]) for canary in manifest["spec"]["canary"])
    return [(role, holder) for role, holder in found if type(holder) is Map]


def service_suffix(role: Role, component: Node) -> str:
    """What follows the object's name in that of a component's Service."""
    return f"-{component['name'].text}-{role.name}" if component["name"].text else f"-{role.name}"
