"""What an operator does to the pods that it makes, and what else it makes, for Kubernetes' own checks to judge."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from kubeply.core.diagnostics import Finding
from kubeply.core.nodes import Node
from kubeply.kube.dependents import Dependent
from kubeply.kube.kinds import Kind, Pod
from kubeply.kube.manifest import Manifest


class PodInjection(NamedTuple):
    """A kind's trait. The defaults describe a kind that runs its pods just as they are written."""

    added_volumes: tuple[str, ...] = ()
    added_ports: tuple[str, ...] = ()
    added_variables: tuple[str, ...] = ()  # put first in each container's `env`
    # The list of claim templates, each of which gives every pod a volume of its name.
    claim_templates: Callable[[Manifest], Node] = lambda manifest: manifest.spec["volumeClaimTemplates"]
    is_partial: bool = False  # its pods are only parts, which another object or the operator completes
    mounts_shared_memory: bool = False
    # Whether its pods work on one task together, as those of distributed training do.
    is_distributed: Callable[[Manifest], bool] = lambda manifest: False
    # Why a mount of a volume that the pod lacks does no harm here, if it does none.
    drops_mounts: Callable[[Manifest, Pod], str] = lambda manifest, pod: ""
    # Whether the operator joins this container's command into one line for a shell.
    joins_command: Callable[[Pod, Node], bool] = lambda pod, container: False
    # In a kind that runs to completion, whether the job ends only once this pod has.
    decides_success: Callable[[Manifest, Pod], bool] = lambda manifest, pod: True
    # In a job of several pods, whether this one looks up the others by name, under the `dnsPolicy` that it was given.
    resolves_peers: Callable[[Manifest, Pod], bool] = lambda manifest, pod: True
    # A fault in one of its pods, in the words of its own fields; or None where the operator makes it good.
    amend: Callable[[Manifest, Pod, Finding], Finding | None] = lambda manifest, pod, finding: finding
    # Its pods as the API server gets them, with the ports, mounts, volumes, containers and labels that are added. Each
    # is matched to the written pod by `path`, and only what differs is checked. One that is as written may be left out.
    made_pods: Callable[[Manifest], Iterable[Pod]] | None = None
    # The Services, Jobs and so on that it makes. They are checked as Kubernetes' own, and count against quotas.
    dependents: Callable[[Manifest], Iterable[Dependent]] | None = None


_PLAIN = PodInjection()


def injection_of(kind: Kind) -> PodInjection:
    return kind.trait(PodInjection) or _PLAIN
