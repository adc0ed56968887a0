"""Which of a ClusterQueue's flavors suit a pod, and whether each role can have one that holds all its pods."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from kubeply.checks.placement.admission.requests import AdmissionRequest
from kubeply.checks.placement.admission.sizes import added_up
from kubeply.checks.placement.nodes.matching import REQUIRED, terms_of, tolerates
from kubeply.checks.placement.nodes.pools import taints_of
from kubeply.checks.placement.queueing import Allowance
from kubeply.core.diagnostics import did_you_mean
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.labels import equalities, labels_of
from kubeply.operators.kueue.integrations import SLICE_LEVEL, TOPOLOGY_MODES

MOST_CHOICES = 512


class Objection(NamedTuple):
    words: str
    at: Node  # the pod's value, where one is at fault
    flavor: Node
    help: str


def objection_to(flavor: Node, incoming: AdmissionRequest) -> Objection | None:
    """Kueue reads the pod's template, so what admission would add to it does not count."""
    spec, name = incoming.spec, flavor["metadata"]["name"].text
    labels = labels_of(flavor["spec"]["nodeLabels"])
    terms = terms_of(spec["affinity"]["nodeAffinity"][REQUIRED])
    for choices in ([equalities(spec["nodeSelector"])], terms):
        unmet = [
            [each for each in term if each.key in labels and not each.allows(labels[each.key])] for term in choices
        ]
        if unmet and all(unmet):
            wanted = unmet[0][0]
            words = f"`{name}` has {wanted.key}={labels[wanted.key]}, and the pod wants {wanted}"
            return Objection(words, wanted.at, flavor, "change what the pod selects")
    for taint in () if incoming.pods.is_partial else taints_of(flavor["spec"]["nodeTaints"]):
        if not tolerates((spec["tolerations"], flavor["spec"]["tolerations"]), taint):
            words = f"`{name}` has the taint {taint}, which the pod does not tolerate"
            return Objection(words, ABSENT, flavor, "add the toleration to the pod itself")
    return None


def objection_of_topology(
    flavor: Node, topology: Node, incoming: AdmissionRequest, is_implied: bool
) -> Objection | None:
    """A flavor with a topology is only for pods that ask for one of its levels, and they can have no other."""
    annotations, name = incoming.pod.template["metadata"]["annotations"], flavor["metadata"]["name"].text
    required, preferred, unconstrained = TOPOLOGY_MODES
    wanted = [annotations[key] for key in (required, preferred, SLICE_LEVEL) if key in annotations]
    asking = [
        *wanted,
        *(annotations[key] for key in (unconstrained, f"{SLICE_LEVEL}-constraints") if key in annotations),
    ]
    if not flavor["spec"]["topologyName"]:
        words = f"`{name}` has no `topologyName`, and the pod asks for a topology"
        return Objection(words, asking[0], flavor, "remove this annotation, or use another queue") if asking else None
    if not asking and not is_implied:
        words = f"`{name}` is only for pods that ask for a topology"
        return Objection(words, ABSENT, flavor, f'give the pod the annotation `{unconstrained}: "true"`')
    levels = [level["nodeLabel"].text for level in topology["spec"]["levels"]]
    for level in wanted:
        if levels and level.text not in levels:
            words = f"the topology of `{name}` has no level `{level.text}`"
            return Objection(words, level, flavor, did_you_mean(level.text, levels, or_list="its levels are"))
    return None


class Claim(NamedTuple):
    """What one role needs of one resource group, and the flavors that suit its pods."""

    role: int  # the applicant's place in the workload
    amounts: Mapping[str, int]  # for all its pods
    flavors: Sequence[str]


def best_choice(claims: Sequence[Claim], ceiling: Callable[[str, str], float]) -> tuple[list[Allowance], bool]:
    """The first choice of flavors that fits or else the one that comes nearest, and whether any may fit."""
    nearest: list[Allowance] = []
    alone = ([name for name in claim.flavors if holds(claim, name, ceiling)] or claim.flavors for claim in claims)
    choices = list(islice(product(*alone), MOST_CHOICES + 1))
    for choice in choices:
        allowances = [
            Allowance(resource, amount, ceiling(flavor, resource), flavor)
            for flavor in dict.fromkeys(choice)
            for resource, amount in added_up(
                (claim.amounts, 1) for claim, its in zip(claims, choice, strict=True) if its == flavor
            ).items()
        ]
        if _share(allowances) >= 1:
            return allowances, True
        if not nearest or _share(allowances) > _share(nearest):
            nearest = allowances
    return nearest, len(choices) > MOST_CHOICES


def holds(claim: Claim, flavor: str, ceiling: Callable[[str, str], float]) -> bool:
    return all(amount <= ceiling(flavor, resource) for resource, amount in claim.amounts.items())


def _share(allowances: Sequence[Allowance]) -> float:
    """How much of the scarcest resource there is, for each unit that is needed."""
    return min((each.most / each.needed for each in allowances if each.needed), default=1)
