"""The field in which a TrainJob patches its runtime's pods. Each release up to 2.2 gave it another name and shape."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kubeply.core.nodes import Map, Node, Seq, node_of, with_field, without
from kubeply.core.versions import Version
from kubeply.kube.schema import named_type
from kubeply.language.merge.drafts import CONVENIENCE
from kubeply.language.merge.strategies import merge
from kubeply.language.merge.table import place_of
from kubeply.operators.trainer.runtimes import pod_of

OVERRIDE_FIELDS = ("podSpecOverrides", "podTemplateOverrides", "runtimePatches")
MANAGER = "kubeply.dev/compiler"


class Override(NamedTuple):
    job: Node  # its name
    template: Node


def override_field(version: Version) -> str:
    return OVERRIDE_FIELDS[0 if version < (2, 1) else 1 if version < (2, 2) else 2]


def read_entry(field: str, entry: Node) -> list[Override]:
    if field == "runtimePatches":
        jobs = entry.at("trainingRuntimeSpec", "template", "spec", "replicatedJobs")
        return [Override(job["name"], pod_of(job)) for job in jobs]
    rest = without(entry, frozenset(["targetJobs"]))
    template = rest if field == "podTemplateOverrides" else Map({"spec": rest}, rest.origin)
    return [Override(target["name"], template) for target in entry["targetJobs"]]


def overrides_in(spec: Node) -> Iterator[Override]:
    return (each for field in OVERRIDE_FIELDS for entry in spec[field] for each in read_entry(field, entry))


def write_entries(field: str, templates: Mapping[str, Node]) -> list[Node]:
    """The entries that give each job, by name, its template."""
    if field == "runtimePatches":
        jobs = [{"name": name, "template": {"spec": {"template": template}}} for name, template in templates.items()]
        entry = {"manager": MANAGER, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}}}
        return [node_of(entry, CONVENIENCE)] if jobs else []
    entries = []
    for template in dict.fromkeys(templates.values()):
        targets = [{"name": name} for name, its in templates.items() if its is template]
        body = template if field == "podTemplateOverrides" else template["spec"]
        entries.append(node_of({"targetJobs": targets, **body.fields}, CONVENIENCE))
    return entries


def joined_patches(lower: Node, higher: Node) -> Node:
    """Two entries of `runtimePatches` as one."""
    path = ("trainingRuntimeSpec", "template", "spec", "replicatedJobs")
    jobs = {job["name"].text: job for job in lower.at(*path)}
    for job in higher.at(*path):
        if below := jobs.get(job["name"].text):
            pod = merge(pod_of(below), pod_of(job), place_of(named_type("PodTemplateSpec")))[0]
            job = with_field(job, ("template", "spec", "template"), pod)
        jobs[job["name"].text] = job
    return with_field(higher, path, Seq([*jobs.values()], higher.origin))
