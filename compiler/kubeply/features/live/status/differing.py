"""Which written pod a live one is, and where it lacks what was written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubeply.core.fields import Match, Path, item_segments
from kubeply.core.nodes import ABSENT, Map, Node, Scalar, Seq, walk
from kubeply.features.live.defaults import is_same_scalar, says_nothing
from kubeply.features.live.projection import is_within
from kubeply.features.live.status.owners import is_custom, live_pods_of
from kubeply.kube.counting import PodSet
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema import ANY, Type, named_type

# Mappings whose loss is one fault, and not one for each of their fields.
_WHOLES = ("valueFrom", "Probe", "lifecycle", "ffinity", "dnsConfig")
_CONTAINERS = ("containers", "initContainers")


class Mismatch(NamedTuple):
    path: Path  # from the pod's template
    written: Node
    live: Node


class WrittenPods:
    """The pods of one workload, as its operator should make them."""

    def __init__(self, manifest: Manifest, sets: Sequence[PodSet]) -> None:
        self.manifest = manifest
        self.sets = {each.pod: each for each in sets}
        self.operator = live_pods_of(manifest.kind.group, manifest.target.catalogue)
        self.is_custom = is_custom(manifest)
        # A pod that an operator makes also has its guessed defaults, and what a runtime gives it. Only these count.
        self._own = {(part.origin, part.text) for part in walk(manifest.node) if type(part) is Scalar or not part}

    def match(self, live: Node) -> tuple[Pod | None, list[Mismatch]]:
        pods = self.operator.candidates(live, list(self.sets))
        if self.is_custom and not self.manifest.kind.operators:
            # A controller of which nothing is known may make pods of its own too.
            pods = [pod for pod in pods if self._hint(pod, live) or _shares_a_container(pod, live)]
        if len(pods) > 1:
            hints = {pod: self._hint(pod, live) for pod in pods}
            pods = [pod for pod in pods if hints[pod] == max(hints.values())]
        compared = [(pod, self.mismatches(pod, live)) for pod in pods]
        # Of two that fit, the one that says more is not a mere part of the other.
        return min(
            compared,
            key=lambda pair: (len(pair[1]), -sum(1 for _ in walk(pair[0].template)) if compared[1:] else 0),
            default=(None, []),
        )

    def _hint(self, pod: Pod, live: Node) -> tuple[int, ...]:
        """How plainly the live pod's labels, or else its name, say that it has this role and group."""
        metadata, name = live["metadata"], self.manifest.name.text
        written = {key for each in self.sets if each is not pod for key in _marks(each.template["metadata"])}
        values = {value for _, value in _marks(metadata) - written}
        rest = f"-{metadata['name'].text.replace(name, '', 1)}-"
        words = [word.lower() for word in (pod.group, pod.role) if word]
        scores = sum(word in values for word in words), sum(len(word) for word in words if f"-{word}-" in rest)
        return scores if any(scores) else ()

    def mismatches(self, pod: Pod, live: Node) -> list[Mismatch]:
        """`live` is a pod, or the template that the live workload has for one."""
        metadata, template = pod.template["metadata"], named_type("PodTemplateSpec")
        found = list(self._compare(pod, pod.spec, live["spec"], template.child("spec"), ("spec",)))
        for key in ("labels", "annotations"):
            found += self._compare(pod, metadata[key], live["metadata"][key], ANY, ("metadata", key))
        return [each for each in found if not self._is_rewritten(pod, each)]

    def _is_written(self, node: Node) -> bool:
        return any((part.origin, part.text) in self._own for part in walk(node) if not (part.fields or part.items))

    def _compare(self, pod: Pod, written: Node, live: Node, its_type: Type, path: Path) -> Iterator[Mismatch]:
        if says_nothing(path, written):
            return
        if written.fields:
            if str(path[-1]).endswith(_WHOLES) and not live.is_set:
                yield from [Mismatch(path, written, live)] if self._is_written(written) else ()
                return
            if live["httpGet"]["path"].text.startswith("/app-health/"):  # Istio answers probes from its sidecar
                return
            for key, value in written.fields.items():
                yield from self._compare(pod, value, live[key], its_type.child(key), (*path, key))
        elif type(written) is Seq:
            yield from self._compare_lists(pod, written, live, its_type, path)
        elif type(written) is Map:
            is_choice = len(path) > 1 and isinstance(path[-2], Match) and path[-3] == "volumes"
            yield from [Mismatch(path, written, live)] if is_choice and not live.is_set else ()
        elif not is_same_scalar(path, written, live, its_type.form == "quantity") and self._is_written(written):
            yield Mismatch(path, written, live)

    def _compare_lists(self, pod: Pod, written: Node, live: Node, its_type: Type, path: Path) -> Iterator[Mismatch]:
        inner = its_type.values or ANY
        if type(written.first) is not Map:
            # An operator or a webhook may put more before, between or after them.
            rest = iter(each.text for each in live)
            if not all(item.text in rest or self._is_pattern(item) for item in written) and self._is_written(written):
                yield Mismatch(path, written, live)
            return
        key = its_type.keys[0] if its_type.keys else ""
        steps = [Match(key, item[key].text) for item in written] if key else item_segments(written)
        for item, step in zip(written.items, steps, strict=True):
            if key:
                # An operator may add a variable of the same name, and two ports may differ only in protocol.
                alike = [each for each in live if each[key].text == item[key].text]
                partner = next(
                    (each for each in alike if not alike[1:] or is_within(item, each)), alike[0] if alike else ABSENT
                )
            else:
                fitting = (each for each in live if not any(self._compare(pod, item, each, inner, (*path, step))))
                partner = next(fitting, ABSENT)
            if path[-1] in _CONTAINERS and len(path) == 2:
                if (added := self.sets[pod].added.get(item["name"].text)) == "" or (added and not partner):
                    continue
                partner = partner or (self.main_of(pod, live) if item is pod.main else ABSENT)
                item = Map(
                    {key: each for key, each in item.fields.items() if key != "name" or not partner}, item.origin
                )
            if partner:
                yield from self._compare(pod, item, partner, inner, (*path, step))
            elif self._is_written(item):
                yield Mismatch((*path, step), item, ABSENT)

    def main_of(self, pod: Pod, containers: Node) -> Node:
        """An operator may give the main container a name of its own."""
        if (named := containers.named(pod.main["name"].text)) or not self.is_custom:
            return named
        others = [each for each in containers if not pod.spec["containers"].named(each["name"].text)]
        alike = (each for each in others if each["image"].text == pod.main["image"].text or each["name"].text == "main")
        return next(alike, others[0] if others else ABSENT)

    def _is_pattern(self, node: Node) -> bool:
        return self.is_custom and "{{" in node.text

    def _is_rewritten(self, pod: Pod, mismatch: Mismatch) -> bool:
        path, written, live = mismatch
        if self._is_pattern(written) or self.operator.rewrites(self.manifest, pod, path):
            return True
        if path[-1] == "image":  # a digest only says which image the tag named
            pinned, digest, _ = live.text.partition("@sha256:")
            return bool(digest) and "@" not in written.text and _is_pinned(written.text, pinned)
        if path[:2] == ("spec", "schedulingGates"):  # they are there to be lifted
            return True
        if self.manifest.kind.name == "StatefulSet":
            claims = self.manifest.spec["volumeClaimTemplates"]
            replaced = [("spec", "volumes", Match("name", each["metadata"]["name"].text)) for each in claims]
            return path[:2] in (("spec", "hostname"), ("spec", "subdomain")) or path[:3] in replaced
        # A DaemonSet's controller ties each pod to one node.
        required = "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"
        return self.manifest.kind.name == "DaemonSet" and path[:4] == required


def _is_pinned(written: str, pinned: str) -> bool:
    """Knative leaves out the tag, and spells out the registry."""
    repository = re.sub(r":[^:/]*$", "", written)
    return any(pinned == each or pinned.endswith(f"/{each}") for each in (written, repository))


def _marks(metadata: Node) -> set[tuple[str, str]]:
    return {
        (key, value.text.lower()) for part in ("labels", "annotations") for key, value in metadata[part].fields.items()
    }


def _shares_a_container(pod: Pod, live: Node) -> bool:
    return any(
        each[key].text == other[key].text != ""
        for each in pod.spec["containers"]
        for other in containers_of(live["spec"])
        for key in ("name", "image")
    )
