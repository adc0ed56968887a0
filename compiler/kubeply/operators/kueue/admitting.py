"""Whether Kueue would ever admit a workload, if nothing else used any quota."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress, islice, product

from kubeply.checks.cluster import World
from kubeply.checks.common import whole_number
from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.codes import QUEUE_NEVER_ADMITS
from kubeply.checks.placement.judging.wording import show_pair, the_pod
from kubeply.checks.placement.queueing import Allowance, Queued, Steering
from kubeply.core.diagnostics import Finding, listing
from kubeply.core.nodes import Node
from kubeply.kube.counting import count_of
from kubeply.kube.labels import labels_of, selects
from kubeply.kube.manifest import Manifest
from kubeply.kube.resources import is_part_of_a_gpu
from kubeply.operators.kueue.cohorts import cohort_of, hierarchy_of, quotas_of
from kubeply.operators.kueue.flavors import MOST_CHOICES, Claim, best_choice, holds, objection_to
from kubeply.operators.kueue.integrations import integration_of, is_queued_by_default
from kubeply.operators.kueue.queueing import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    FLAVOR,
    GROUP,
    LOCAL_QUEUE,
    admission_checks,
    queued_metadata,
)

_MULTI_KUEUE = f"{GROUP}/multikueue"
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
    counts = [_at_once(manifest, incoming) for incoming in requests_to_admit]
    request = _Request(manifest, requests_to_admit, counts, world, label or manifest.name, local, queue)
    queued = Queued(
        title,
        list(request.closures()),
        together=counts,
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
    note = "this holds if Kueue is set up to queue this kind or its pods" if label.text else note
    return queued._replace(findings=[each._replace(severity="warning", note=note) for each in queued.findings])


def _at_once(manifest: Manifest, incoming: AdmissionRequest) -> int:
    """How many of these pods one Workload holds, at the least."""
    kind, pods = manifest.kind, incoming.pods
    if kind.group == "batch":
        fewest = whole_number(queued_metadata(manifest)["annotations"][f"{GROUP}/job-min-parallelism"].text)
        return int(min(fewest or pods.most, pods.most))
    if kind.group == "kubeflow.org":  # an elastic job's too
        return count_of(incoming.pod.holder["replicas"], pods.least)
    if kind.group == "leaderworkerset.x-k8s.io":
        return pods.gang
    is_whole = kind.is_batch or kind.group == "ray.io" or kind.name == "StatefulSet"
    return pods.least if is_whole and not pods.unknown else 1


class _Request:
    def __init__(
        self,
        manifest: Manifest,
        requests_to_admit: Sequence[AdmissionRequest],
        counts: Sequence[int],
        world: World,
        at: Node,
        local: Node,
        queue: Node,
    ) -> None:
        self.manifest = manifest
        self.requests_to_admit = requests_to_admit
        self.counts = counts
        self.world = world
        self.at = at  # what names the queue
        self.local = local
        self.queue = queue
        self.title = f"the ClusterQueue `{queue['metadata']['name'].text}`"

    def closures(self) -> Iterator[Finding]:
        """What keeps the queue from admitting anything at all from here."""
        for each in (self.local, self.queue):
            if (policy := each["spec"]["stopPolicy"]).text in ("Hold", "HoldAndDrain"):
                message = f"the {each['kind'].text} `{each['metadata']['name'].text}` is stopped, and admits nothing"
                also = [("it is stopped", policy)]
                yield QUEUE_NEVER_ADMITS.warning(self.at, message, help="use another queue, or resume it", also=also)
        yield from self._absent(self.local, CLUSTER_QUEUE, [self.local["spec"]["clusterQueue"]])
        if self.queue:
            groups = self.queue["spec"]["resourceGroups"]
            yield from self._absent(self.queue, FLAVOR, [each["name"] for group in groups for each in group["flavors"]])
            yield from self._absent(self.queue, ADMISSION_CHECK, admission_checks(self.queue))
            yield from self._unwelcome()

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
        hierarchy = hierarchy_of(self.world.all(CLUSTER_QUEUE), self.world.all(f"{GROUP}/Cohort"), is_whole)
        return hierarchy.ceiling(self.queue, (flavor, resource))

    def with_flavors(self, queued: Queued) -> Queued:
        findings, allowances = [*queued.findings, *self._uncovered()], []
        steerable: list[Claim] = []
        for group in self.queue["spec"]["resourceGroups"]:
            claims = list(self._claims(group, findings))
            chosen, fits = best_choice([claim for claim in claims if self.counts[claim.role]], self.ceiling)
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
        return queued._replace(findings=findings, allowances=allowances, steerings=steerings, is_known=is_known)

    def _uncovered(self) -> Iterator[Finding]:
        groups = self.queue["spec"]["resourceGroups"]
        covered = {name.text for group in groups for name in group["coveredResources"]}
        for incoming in compress(self.requests_to_admit, self.counts):
            # Shares of a GPU are all but always renamed or left out by Kueue's settings.
            if others := sorted(
                name for name in incoming.sizes.requests.keys() - covered if not is_part_of_a_gpu(name)
            ):
                yield QUEUE_NEVER_ADMITS.warning(
                    incoming.place_of("requests", others[0]),
                    f"{the_pod(incoming.pod)} requests {listing(others)}, for which {self.title} has no quota",
                    note="Kueue then never admits the workload, unless its own settings leave that resource out",
                    help="add it to the queue's `coveredResources`, or use another queue",
                    also=[("the queue's resources are listed", groups or self.queue)],
                    role=incoming.pod.role,
                )

    def _claims(self, group: Node, findings: list[Finding]) -> Iterator[Claim]:
        covered = [name.text for name in group["coveredResources"]]
        names = [flavor["name"].text for flavor in group["flavors"]]
        for role, (incoming, count) in enumerate(zip(self.requests_to_admit, self.counts, strict=True)):
            requests = {**incoming.sizes.requests, "pods": 1000}
            if not names or not (amounts := {name: requests[name] * count for name in covered if name in requests}):
                continue
            objections = [objection_to(self.world.get(FLAVOR, name), incoming) for name in names]
            if suited := [name for name, objection in zip(names, objections, strict=True) if not objection]:
                yield Claim(role, amounts, suited)
                continue
            if not count:  # the workload is admitted without these pods, which may get any flavor later
                yield Claim(role, amounts, names)
                continue
            first, *others = sorted(filter(None, objections), key=lambda each: each.at.is_set)
            findings.append(
                QUEUE_NEVER_ADMITS.error(
                    first.at if first.at.is_set else incoming.spec["tolerations"] or self.at,
                    f"no flavor of {self.title} suits {the_pod(incoming.pod)}: {first.words}",
                    help="change what the pod selects" if first.at.is_set else "add the toleration to the pod itself",
                    also=[
                        ("that flavor is", first.flavor),
                        *((f"{each.words}, as described", each.flavor) for each in others[:3]),
                    ],
                    role=incoming.pod.role,
                )
            )

    def _too_large(self, allowances: Sequence[Allowance], claims: Sequence[Claim]) -> Finding:
        short = min((each for each in allowances if each.needed), key=lambda each: each.most / each.needed)
        role = max(reversed(claims), key=lambda claim: claim.amounts.get(short.resource, 0)).role
        incoming = self.requests_to_admit[role]
        needed, most = show_pair(short.resource, short.needed, short.most)
        counted_at = incoming.sized_at(self.counts[role])
        is_many = self.counts[role] > 1 and counted_at.is_set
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
