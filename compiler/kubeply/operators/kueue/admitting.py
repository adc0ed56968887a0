"""Whether Kueue would ever admit a workload, if nothing else used any quota."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, product

from kubeply.checks.cluster import World
from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.codes import QUEUE_NEVER_ADMITS
from kubeply.checks.placement.judging.wording import show_pair, the_pod
from kubeply.checks.placement.queueing import Allowance, Queued, Steering
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.nodes import Node
from kubeply.kube.counting import pod_sets
from kubeply.kube.labels import labels_of, selects
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import is_part_of_a_gpu
from kubeply.operators.kueue.checks.labels import faults_once_queued
from kubeply.operators.kueue.codes import KUEUE_BYPASSED
from kubeply.operators.kueue.cohorts import cohort_of, cycle_above, hierarchy_of, quotas_of
from kubeply.operators.kueue.demands import Demand, demands_of
from kubeply.operators.kueue.flavors import (
    MOST_CHOICES,
    Claim,
    Objection,
    best_choice,
    holds,
    objection_of_topology,
    objection_to,
)
from kubeply.operators.kueue.integrations import (
    TOPOLOGY_SINCE,
    integration_of,
    is_newer_than_known,
    is_queued_by_default,
)
from kubeply.operators.kueue.queueing import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    COHORT,
    FLAVOR,
    GROUP,
    LOCAL_QUEUE,
    TOPOLOGY,
    admission_checks,
)

_MULTI_KUEUE = f"{GROUP}/multikueue"
_EVEN_FOR_NONE = "Kueue seeks a flavor even for a request of 0, and for a role that has no pods"
_NAME_LABEL = "kubernetes.io/metadata.name"


def admit(
    manifest: Manifest, requests_to_admit: Sequence[AdmissionRequest], world: World, label: Node
) -> Queued | None:
    name = label.text or "default"
    local = world.get(LOCAL_QUEUE, name, manifest.namespace)
    queue = world.get(CLUSTER_QUEUE, local["spec"]["clusterQueue"].text)
    is_elsewhere = _MULTI_KUEUE in (manifest.spec["managedBy"].text, manifest.spec["runPolicy"]["managedBy"].text)
    title = f"LocalQueue {name}" + (f", of ClusterQueue {local['spec']['clusterQueue'].text}" if local else "")
    if not label.text and not is_queued_by_default(manifest):
        return Queued(f"{title}, if Kueue is set up to queue this kind", is_known=False)
    demands = demands_of(manifest, requests_to_admit, world)
    request = _Request(manifest, demands, world, label or manifest.name, local, queue)
    queued = Queued(
        title,
        [*request.closures(), *(fault for demand in demands for fault in demand.faults)],
        together=[_together(manifest, each) for each in demands[: len(requests_to_admit)]],
        is_in_sight=bool(queue),
        is_known=False,
        is_elsewhere=is_elsewhere,
    )
    if queue:
        checks = (world.get(ADMISSION_CHECK, each.text) for each in admission_checks(queue))
        is_elsewhere |= any(check["spec"]["controllerName"].text == _MULTI_KUEUE for check in checks)
        queued = request.with_flavors(queued._replace(is_elsewhere=is_elsewhere))
    if label.text and integration_of(manifest):
        return queued
    note = "a workload with no queue of its own goes to its namespace's LocalQueue `default`"
    note = "this applies if Kueue is set up to queue this kind or its pods" if label.text else note
    remarks = [*queued.remarks, *(() if label.text else faults_once_queued(manifest, manifest.name))]
    return queued._replace(findings=_likely(queued.findings, note), remarks=_likely(remarks, note))


def _likely(findings: Sequence[Finding], note: str) -> list[Finding]:
    return [each._replace(severity="warning", note=note) for each in findings]


def _together(manifest: Manifest, demand: Demand) -> int:
    """KubeRay keeps a group within its bounds, whatever Kueue has counted."""
    return demand.incoming.pods.least if manifest.kind.group == "ray.io" else demand.replicas


class _Request:
    def __init__(
        self, manifest: Manifest, demands: Sequence[Demand], world: World, at: Node, local: Node, queue: Node
    ) -> None:
        self.manifest = manifest
        self.demands = demands
        self.world = world
        self.at = at  # what names the queue
        self.local = local
        self.queue = queue
        self.title = f"the ClusterQueue `{queue['metadata']['name'].text}`"
        self.groups = queue["spec"]["resourceGroups"]
        self.covered = {name.text for group in self.groups for name in group["coveredResources"]}
        self.flavors = [each["name"] for group in self.groups for each in group["flavors"]]
        self.version = manifest.target.version("kueue")

    def closures(self) -> Iterator[Finding]:
        """What keeps the queue from admitting anything at all from here."""
        for each in (self.local, self.queue):
            if (policy := each["spec"]["stopPolicy"]).text in ("Hold", "HoldAndDrain"):
                message = f"the {each['kind'].text} `{each['metadata']['name'].text}` is stopped, and admits nothing"
                also = [("it is stopped", policy)]
                yield QUEUE_NEVER_ADMITS.warning(self.at, message, help="use another queue, or resume it", also=also)
        yield from self._absent(self.local, CLUSTER_QUEUE, [self.local["spec"]["clusterQueue"]])
        if self.queue:
            yield from self._absent(self.queue, FLAVOR, self.flavors)
            yield from self._absent(self.queue, ADMISSION_CHECK, admission_checks(self.queue))
            yield from self._unwelcome()
            if ring := cycle_above(self.queue, self.world):
                yield QUEUE_NEVER_ADMITS.error(
                    self.at,
                    f"{self.title} admits nothing: the Cohort `{ring[0]['metadata']['name'].text}` is its own ancestor",
                    help="use another queue, or leave one Cohort of the cycle without a parent",
                    also=[("its parent is named", ring[0]["spec"])],
                )

    def _absent(self, holder: Node, kind: str, names: Sequence[Node]) -> Iterator[Finding]:
        """An object that the project deploys is told of this at its own line."""
        world = self.world
        for name in names:
            if (
                name.text
                and not world.get(kind, name.text)
                and not world.is_deployed(holder)
                and world.is_complete(kind)
            ):
                message = (
                    f"the {holder['kind'].text} `{holder['metadata']['name'].text}` admits nothing: "
                    f"the cluster has no {kind.rpartition('/')[2]} `{name.text}`"
                )
                help = "use another queue, or add what it names"
                yield QUEUE_NEVER_ADMITS.error(self.at, message, help=help, also=[("it is named", name)])

    def _unwelcome(self) -> Iterator[Finding]:
        selector, name = self.queue["spec"]["namespaceSelector"], self.manifest.namespace
        if not selector.is_set:
            message = f"{self.title} has no `namespaceSelector`, so it admits from no namespace"
            help = "give it `namespaceSelector: {}`, which selects them all"
            yield QUEUE_NEVER_ADMITS.error(self.at, message, help=help, also=[("the queue is", self.queue["spec"])])
            return
        namespace = self.world.get("Namespace", name)
        keys = {*selector["matchLabels"].fields, *(each["key"].text for each in selector["matchExpressions"])}
        is_judged = namespace or (name and keys == {_NAME_LABEL})
        if is_judged and not selects(selector, {**labels_of(namespace["metadata"]["labels"]), _NAME_LABEL: name}):
            message = f"{self.title} does not admit workloads from the namespace `{name}`"
            help = "use another queue, or give the Namespace the labels that it selects"
            yield QUEUE_NEVER_ADMITS.error(self.at, message, help=help, also=[("it selects namespaces", selector)])

    def ceiling(self, flavor: str, resource: str) -> float:
        is_whole = bool(cohort_of(self.queue)) and self.world.is_complete(CLUSTER_QUEUE)
        hierarchy = hierarchy_of(self.world.all(CLUSTER_QUEUE), self.world.all(COHORT), is_whole)
        return hierarchy.ceiling(self.queue, (flavor, resource))

    def with_flavors(self, queued: Queued) -> Queued:
        findings, allowances = [*queued.findings, *self._uncovered()], []
        steerable: list[Claim] = []
        for group in self.groups:
            claims = list(self._claims(group, findings))
            chosen, fits = best_choice([claim for claim in claims if self.demands[claim.role].replicas], self.ceiling)
            allowances += chosen
            if not fits:
                findings.append(self._too_large(chosen, claims))
            for claim in claims:
                roomy = [name for name in claim.flavors if holds(claim, name, self.ceiling)]
                steerable.append(claim._replace(flavors=roomy or claim.flavors))
        flavors = {name: self.world.get(FLAVOR, name) for claim in steerable for name in claim.flavors}
        steerings, is_known = {}, all(flavors.values()) and not findings
        for role in {claim.role for claim in steerable}:
            names = (claim.flavors for claim in steerable if claim.role == role)
            choices = list(islice(product(*names), MOST_CHOICES + 1))
            if len(choices) > MOST_CHOICES:
                is_known = False
            steerings[role] = [_steering([flavors[name] for name in choice]) for choice in choices]
        return queued._replace(
            findings=findings,
            remarks=list(self._without_flavor()),
            allowances=allowances,
            steerings=steerings,
            is_known=is_known,
        )

    def _without_flavor(self) -> Iterator[Finding]:
        """Beside pods that do have one, it matters only for workers that a flavor would have sent somewhere."""
        empty = (each for each in self.demands if not any(each.requests.values()))
        bare = [each for each in empty if self.covered.isdisjoint([*each.requests, "pods"])]
        specs = (self.world.get(FLAVOR, name.text)["spec"] for name in self.flavors if bare)
        steers = next(filter(None, (spec["nodeLabels"] or spec["tolerations"] for spec in specs)), None)
        for incoming, count, *_ in bare:
            if not count or incoming.pods.is_partial or incoming.spec["resourceClaims"]:
                continue
            is_worker = count > 1 or incoming.pod.role == "worker"
            is_placed = incoming.spec["nodeSelector"] or incoming.spec["affinity"]["nodeAffinity"]
            if len(bare) == len(self.demands) or (steers and is_worker and not is_placed):
                yield KUEUE_BYPASSED.warning(
                    incoming.pod.main["resources"] or incoming.pod.main,
                    f"{the_pod(incoming.pod)} requests nothing, so it gets no flavor of {self.title}",
                    note="it is admitted whatever the quota, and no flavor's node labels or tolerations are added",
                    help="set `resources.requests`",
                    also=[("a flavor steers its pods", steers)] if steers else [],
                    role=incoming.pod.role,
                )

    def _uncovered(self) -> Iterator[Finding]:
        for incoming, count, requests, _ in self.demands:
            asked = {name for name, amount in requests.items() if amount * count or self.version < (0, 16)}
            if not asked and self._ends_the_search(incoming, requests):
                asked = set(requests)
            # Shares of a GPU are all but always renamed or left out by Kueue's settings.
            if others := sorted(name for name in asked - self.covered if not is_part_of_a_gpu(name)):
                yield QUEUE_NEVER_ADMITS.warning(
                    incoming.place_of("requests", others[0]),
                    f"{the_pod(incoming.pod)} requests {listing(others)}, for which {self.title} has no quota",
                    note="Kueue then never admits the workload, unless its own settings leave that resource out",
                    help="add it to the queue's `coveredResources`, or use another queue",
                    also=[("the queue's resources are listed", self.groups or self.queue)],
                    role=incoming.pod.role,
                )

    def _ends_the_search(self, incoming: AdmissionRequest, requests: Mapping[str, int]) -> bool:
        """Kueue skips a request of 0 that it has no quota for. If a role has no other, it skips the later roles too."""
        if not requests or not self.covered.isdisjoint([*requests, "pods"]) or is_newer_than_known(self.manifest):
            return False
        return incoming.pod.path != pod_sets(self.manifest, self.world.neighbours(self.manifest))[-1].pod.path

    def _claims(self, group: Node, findings: list[Finding]) -> Iterator[Claim]:
        covered = [name.text for name in group["coveredResources"]]
        names = [flavor["name"].text for flavor in group["flavors"]]
        for role, (incoming, count, own, _) in enumerate(self.demands):
            requests = {**own, "pods": 1000}
            if not names or not (amounts := {name: requests[name] * count for name in covered if name in requests}):
                continue
            objections = [self._objection(name, incoming, amounts.keys() != {"pods"}) for name in names]
            if suited := [name for name, objection in zip(names, objections, strict=True) if not objection]:
                yield Claim(role, amounts, suited)
                continue
            first, *others = sorted(filter(None, objections), key=lambda each: each.at.is_set)
            findings.append(
                QUEUE_NEVER_ADMITS.error(
                    first.at if first.at.is_set else incoming.spec["tolerations"] or self.at,
                    f"no flavor of {self.title} suits {the_pod(incoming.pod)}: {first.words}",
                    note="" if any(amounts.values()) else _EVEN_FOR_NONE,
                    help=first.help,
                    also=[
                        ("that flavor is", first.flavor),
                        *((f"{each.words}, as described", each.flavor) for each in others[:3]),
                    ],
                    role=incoming.pod.role,
                )
            )

    def _objection(self, name: str, incoming: AdmissionRequest, takes_room: bool) -> Objection | None:
        flavor = self.world.get(FLAVOR, name)
        if flavor and takes_room and self.version >= TOPOLOGY_SINCE and not incoming.pods.is_partial:
            topology = self.world.get(TOPOLOGY, flavor["spec"]["topologyName"].text)
            if objection := objection_of_topology(flavor, topology, incoming, self.implies_topology):
                return objection
        return objection_to(flavor, incoming)

    @cached_property
    def implies_topology(self) -> bool:
        """Whether every flavor may have a topology, so that a pod need not ask for one."""
        flavors = (self.world.get(FLAVOR, name.text) for name in self.flavors)
        return all(not flavor or flavor["spec"]["topologyName"] for flavor in flavors)

    def _too_large(self, allowances: Sequence[Allowance], claims: Sequence[Claim]) -> Finding:
        short = min((each for each in allowances if each.needed), key=lambda each: each.most / each.needed)
        role = max(reversed(claims), key=lambda claim: claim.amounts.get(short.resource, 0)).role
        incoming, count, *_ = self.demands[role]
        needed, most = show_pair(short.resource, short.needed, short.most)
        counted_at = incoming.sized_at(count)
        is_many = count > 1 and counted_at.is_set
        borrowing = ", with all that it may borrow" * bool(cohort_of(self.queue))
        return QUEUE_NEVER_ADMITS.warning(
            counted_at if is_many else incoming.place_of("requests", short.resource),
            f"this workload needs {needed} of `{short.resource}` at once, and {self.title} has {most} "
            f"in its flavor `{short.part}`{borrowing}",
            help="use fewer or smaller pods, or another queue",
            also=[("the quota is set", quotas_of(self.queue).get((short.part, short.resource), self.queue))],
            role=incoming.pod.role,
        )


def _steering(flavors: Sequence[Node]) -> Steering:
    specs = [flavor["spec"] for flavor in flavors]
    return Steering(tuple(spec["nodeLabels"] for spec in specs), tuple(spec["tolerations"] for spec in specs))
