"""What all of a task's pods ask for together, at the most."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from kubeply.checks.cluster import World
from kubeply.checks.cluster.index import kind_name
from kubeply.core.nodes import ABSENT, Node, walk
from kubeply.core.quantity import format_quantity
from kubeply.kube.counting import Counting, PodSet, Size, at_once, count_of, scaled
from kubeply.kube.kinds import containers_of, group_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.objects import label
from kubeply.kube.resources import is_accelerator, pod_requests
from kubeply.kube.schema.catalog import api_for
from kubeply.kube.schema.tables import KUBERNETES
from kubeply.language.documents.rule_syntax import ACCELERATORS, PODS
from kubeply.language.rules import EVERY_TASK
from kubeply.language.rules.claims import Claim, claims_of
from kubeply.language.rules.subjects import Outcome

# The keys under which kinds say how many pods there are. They only choose the line that an error points at.
_COUNTS = re.compile(r"(?i)replica|parallelism|hosts|nodes$|instances|executors$|^size$")
_KEDA_MAXIMUM = 100
# Kinds whose names end so describe pods for others to make.
_PATTERNS = ("Template", "Runtime", "Class")


class Share(NamedTuple):
    """What one sort of pod, or one claim, adds to a total."""

    name: str
    pods: float  # 1 for a claim that they share
    each: int  # in thousandths
    causes: Sequence[Node]  # the values that decide it
    unknown: str = ""  # why it cannot be known, where it cannot
    default_of: Node = ABSENT  # the ScaledObject that states no maximum, where KEDA's default is the count


class Total(NamedTuple):
    name: str
    shares: Sequence[Share]
    left_open: Sequence[Node] = ()  # the placeholders that may make it larger

    @property
    def unknown(self) -> Share | None:
        return next((share for share in self.shares if share.unknown), None)

    @property
    def amount(self) -> Fraction:
        return Fraction(sum(int(share.pods) * share.each for share in self.shares if not share.unknown), 1000)

    def spelt(self, share: Share) -> str:
        return f"{int(share.pods)} x {self.shown(Fraction(share.each, 1000))}"

    def shown(self, amount: Fraction) -> str:
        is_bytes = self.name in ("memory", "ephemeral-storage") or self.name.startswith("hugepages-")
        if is_bytes:
            return min(format_quantity(amount, binary=True), format_quantity(amount), key=len)
        return str(amount.numerator if amount.denominator == 1 else float(amount))


class Totals:
    def __init__(self, outcome: Outcome, world_of: Callable[[Sequence[Manifest]], World] | None) -> None:
        target = outcome.plan.cluster.target
        self.manifests = [Manifest(finished.manifest, target) for finished in outcome.objects]
        self._outcome = outcome
        self._world_of = world_of or partial(World.of, target)

    def scaled_elsewhere(self) -> Iterator[Totals]:
        """Those of each workload of another task that an autoscaler of this one names."""
        for scaler in self.manifests:
            if named := scaler.spec["scaleTargetRef"]:
                group = group_of(named["apiVersion"].text or "apps/v1")
                kind = f"{group}/{named['kind'].text or 'Deployment'}".removeprefix("/")
                found = self._world.get(kind, named["name"].text, scaler.namespace)
                if not found.is_set:
                    self._world.asked.add(EVERY_TASK)
                elif self._world.is_deployed(found) and all(found is not own.node for own in self.manifests):
                    totals = Totals(self._outcome, self._world_of)
                    totals.manifests = [self._world.manifest(found)]
                    yield totals

    @cached_property
    def _world(self) -> World:
        return self._world_of(self.manifests)

    def _sets(self, size: Size) -> list[tuple[Manifest, PodSet, list[Node]]]:
        """Each with the values that count it."""
        found = []
        own = [manifest.node for manifest in self.manifests]
        for manifest in self.manifests:
            lender = self._lender(manifest)
            is_pattern = manifest.kind.name.endswith(_PATTERNS)
            if manifest.kind.trait(Counting) or lender.is_set or (manifest.pods and not is_pattern):
                near = self._world.neighbours(manifest)
                known = list(dict.fromkeys([*own, *near]))
                for pods in _borrowed(manifest, lender, known) if lender.is_set else at_once(manifest, known, size):
                    holders = (ABSENT if lender.is_set else pods.pod.holder, manifest.spec, *(n["spec"] for n in near))
                    unbounded = (node for node in near if _leaves_maximum(node) and pods.most == _KEDA_MAXIMUM)
                    found.append((manifest, pods, [*islice(unbounded, 1), pods.counted_at, *_counts_in(holders)]))
        return found

    def _lender(self, manifest: Manifest) -> Node:
        """The object whose pod template an Argo Rollout runs."""
        named = _workload_ref(manifest)
        return self._world.get(kind_name(named), named["name"].text, manifest.namespace) if named else ABSENT

    def of(self, name: str) -> Total:
        left_open: list[Node] = []
        shares = [*self._of_pods(name, left_open), *self._uncounted()]
        return Total(name, shares + self.claimed() if name == ACCELERATORS else shares, left_open)

    def _of_pods(self, name: str, left_open: list[Node]) -> Iterator[Share]:
        def asked(pods: PodSet) -> dict[str, int]:
            requests = {PODS: 1000} if name == PODS else pod_requests(pods.pod.spec)
            return {
                key: requests[key] for key in requests if key == name or (name == ACCELERATORS and is_accelerator(key))
            }

        for manifest, pods, counts in self._sets(lambda pods: sum(asked(pods).values())):
            spec, names = pods.pod.spec, asked(pods)
            each = sum(names.values())
            left_open += [pods.left_to_operator] * pods.left_to_operator.is_set
            if pods.unknown or (each and pods.most):
                holders = [holder["resources"] for holder in (spec, *containers_of(spec))]
                amounts = [own["requests"][key] or own["limits"][key] for own in holders for key in names]
                yield _share(manifest, pods, each, [*amounts, *counts])

    def claimed(self) -> list[Share]:
        """The accelerators that come through DRA. A claim that pods name is theirs to share, and so counts once."""
        shares: list[Share] = []
        common: dict[tuple[str, str], Claim] = {}
        for manifest, pods, counts in self._sets(lambda pods: len(pods.pod.spec["resourceClaims"].items)):
            namespace = manifest.namespace
            for claim in claims_of(pods.pod.spec, namespace, self._world) if pods.most else ():
                if claim.is_shared:
                    common[namespace, claim.name] = claim
                elif claim.devices or claim.unknown:
                    share = _share(manifest, pods, claim.devices * 1000, [*claim.causes, *counts])
                    shares.append(share._replace(unknown=claim.unknown or share.unknown))
        for claim in common.values():
            if claim.devices or claim.unknown:
                shares.append(
                    Share(f"ResourceClaim/{claim.name}", 1, claim.devices * 1000, claim.causes, claim.unknown)
                )
        return shares

    def _uncounted(self) -> Iterator[Share]:
        for manifest in self.manifests:
            kind = manifest.kind
            if (named := _workload_ref(manifest)) and not self._lender(manifest).is_set:
                why = f"{label(manifest.node)} runs the pods of `{named['name'].text}`, which kubeply cannot find"
                yield Share(label(manifest.node), 0, 0, [named], why)
            elif not (kind.is_described or manifest.pods or kind.name.endswith(_PATTERNS)) and _may_make_pods(manifest):
                why = f"kubeply does not know how many pods a {kind.name} makes"
                yield Share(label(manifest.node), 0, 0, [manifest.node["kind"]], why)


def _workload_ref(manifest: Manifest) -> Node:
    is_rollout = (manifest.kind.group, manifest.kind.name) == ("argoproj.io", "Rollout")
    return manifest.spec["workloadRef"] if is_rollout else ABSENT


def _borrowed(rollout: Manifest, lender: Node, neighbours: Sequence[Node]) -> list[PodSet]:
    replicas = rollout.spec["replicas"]
    least, most = scaled(rollout, count_of(replicas, 1), neighbours)
    return [PodSet(pod, least, most, counted_at=replicas) for pod in Manifest(lender, rollout.target).pods]


def _leaves_maximum(node: Node) -> bool:
    return node["kind"].text == "ScaledObject" and "maxReplicaCount" not in node["spec"]


def _share(manifest: Manifest, pods: PodSet, each: int, causes: list[Node]) -> Share:
    pod = pods.pod
    name = " ".join(dict.fromkeys(filter(None, (label(manifest.node), pod.role, pod.group))))
    unknown = pods.unknown or (f"{name} has no maximum" if pods.most == math.inf else "")
    scaler = next(filter(_leaves_maximum, causes), ABSENT)
    stated = [scaler["spec"]] if scaler.is_set else [cause for cause in causes if cause.is_set]
    return Share(name, pods.most, each, stated or [manifest.node["kind"]], unknown, scaler)


def _counts_in(holders: Sequence[Node]) -> Iterator[Node]:
    for holder in holders:
        for key, node in holder.fields.items():
            if node.integer is not None and _COUNTS.search(key) and not key.startswith("min"):
                yield node
            elif key in ("template", "jobTemplate"):
                yield node["spec"]["parallelism"]


def _may_make_pods(manifest: Manifest) -> bool:
    """Whether an object of a kind that is not described looks like a workload."""
    api = api_for(manifest.api_version, manifest.kind.name, manifest.target)
    if api and api.owner == KUBERNETES:
        return False
    return any(
        "image" in part or part["resources"]["requests"] or part["resources"]["limits"] for part in walk(manifest.spec)
    )
