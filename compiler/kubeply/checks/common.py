"""What the checks of several operators share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from kubeply.checks.requirements import one_of
from kubeply.core.diagnostics import Code, Finding, describe
from kubeply.core.nodes import ABSENT, Node
from kubeply.kube.manifest import Manifest

WORKLOAD_NAME = Code(
    "workload-name",
    trigger="A workload's name is too long, or is not a DNS-1035 label, "
    "for the objects that its operator names after it.",
    effect="The API server accepts the workload, and the operator then creates no pods or no Service.",
    fix="Use a shorter name of lower-case letters, digits and `-` that starts with a letter.",
    versions="KubeRay (enforced from 1.4), training-operator, mpi-operator, Trainer, JobSet, LeaderWorkerSet, "
    "Volcano, spark-operator, KServe and Argo Workflows",
)
CONTAINER_ORDER = Code(
    "container-order",
    trigger="In a Ray or MPI pod, a sidecar is listed before the main container.",
    effect="The operator takes the first container for the main one, and gives the sidecar its command and settings.",
    fix="Put the main container first in `containers`.",
    versions="KubeRay and both MPIJobs, all",
)

_RANDOM_SUFFIX = 5  # what the API server adds to `generateName`
_DNS_1035_PREFIX = re.compile(r"[a-z][-a-z0-9]*")


def name_faults(manifest: Manifest, longest: int, why: str, *, any_form: bool = False) -> Iterator[Finding]:
    """`why` explains the limit on the name's length."""
    name, key, extra = manifest.name, "name", 0
    if not name.text:
        name, key, extra = manifest.metadata["generateName"], "generateName", _RANDOM_SUFFIX
    if not name.text:
        return
    if len(name.text) + extra > longest:
        message = f"this `{key}` has {len(name.text)} characters, and the limit is {longest - extra}"
        yield WORKLOAD_NAME.error(name, message, note=why, help="shorten it; in a Task, `workloadName` sets it")
    elif not any_form and not _DNS_1035_PREFIX.fullmatch(name.text):
        message = f"this `{key}` must start with a letter, and hold only lower-case letters, digits and `-`"
        help = "rename it; in a Task, `workloadName` sets it"
        yield WORKLOAD_NAME.error(name, message, note="the operator names Services after it", help=help)


def of_role(role: str, findings: Iterable[Finding]) -> list[Finding]:
    """The findings on one pod. Where pods share the faulty value, each then names it in that pod."""
    return [finding if finding.role else finding._replace(role=role) for finding in findings]


def misplaced_main(first: Node, main: Node, gets: str, *, is_certain: bool = True) -> Finding:
    report = CONTAINER_ORDER.error if is_certain else CONTAINER_ORDER.warning
    return report(
        first,
        f"{describe(first['name'])} is first in `containers`, so it gets {gets}",
        help=f"list {describe(main['name'])} first",
        also=[("the main container is", main)],
    )


def not_one_of(holder: Node, key: str, choices: Sequence[str]) -> Iterator[Finding]:
    """For the fields whose CRD lists no values. An operator takes an empty one for unset."""
    yield from one_of(*choices)(holder[key], key) if holder[key] else ()


def command_words(container: Node) -> list[str]:
    return [item.text for key in ("command", "args") for item in container[key].items]


def command_node(container: Node) -> Node:
    """`command` or, failing that, `args`."""
    return container["command"] or container["args"] or ABSENT


def whole_number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None


def is_true(node: Node) -> bool:
    """How operators read a label or an annotation."""
    return node.text.lower() == "true"
