"""What KServe's webhook refuses of an LLMInferenceService, and the presets that it names."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster.registry import Reference, references
from kubeply.checks.registry import check
from kubeply.checks.requirements import CONFLICTING_FIELDS
from kubeply.core.codes import INVALID_VALUE, MISSING_FIELD
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest
from kubeply.operators.kserve.fields import GROUP
from kubeply.operators.kserve.llm import PRESET, SERVICE

_KSERVES_OWN = "kserve"  # its namespace, where it looks for a preset that the service's own lacks


@references([SERVICE])
def presets(service: Manifest) -> Iterator[Reference]:
    for reference in service.spec["baseRefs"]:
        for namespace in (service.namespace, _KSERVES_OWN):
            yield Reference(f"{GROUP}/{PRESET}", reference["name"], namespace, is_optional=True)


@check([SERVICE])
def parallelism_is_sound(service: Manifest) -> Iterator[Finding]:
    for workload in (service.spec, service.spec["prefill"]):
        parallelism = workload["parallelism"]
        data, local, pipeline = (parallelism[key] for key in ("data", "dataLocal", "pipeline"))
        if "worker" in workload and not (data or local or pipeline):
            help = "set `parallelism.pipeline`, or `parallelism.data` and `parallelism.dataLocal`"
            yield MISSING_FIELD.error(workload["worker"], "a `worker` needs data or pipeline parallelism", help=help)
        if pipeline and (data or local):
            message = "KServe takes either pipeline or data parallelism"
            yield CONFLICTING_FIELDS.error(pipeline, message, help="remove one", also=[("the other is", data or local)])
        if data.is_set != local.is_set:
            yield MISSING_FIELD.error(parallelism, "`data` and `dataLocal` go together", help="set both")
        for count in (each for each in (data, local, pipeline) if each.integer == 0):
            yield INVALID_VALUE.error(count, "this must be above 0", help="raise it, or remove it")
