"""What Volcano's queues promise, against what the nodes hold. A `capability` is only a cap, and promises nothing."""

from __future__ import annotations

from collections.abc import Iterator

from kubeply.checks.cluster import World, cluster_check
from kubeply.checks.placement.capacity import overcommitted
from kubeply.core.diagnostics import Finding
from kubeply.kube.manifest import Manifest

_QUEUE = "scheduling.volcano.sh/Queue"


@cluster_check([_QUEUE])
def nodes_hold_the_share(queue: Manifest, world: World) -> Iterator[Finding]:
    if queue.name.text == "root" or not world.is_complete("Node"):
        return
    parent = queue.spec["parent"].text or "root"
    siblings = [
        each["spec"]
        for each in world.all(_QUEUE)
        if each["metadata"]["name"].text not in ("root", queue.name.text)
        and (each["spec"]["parent"].text or "root") == parent
    ]
    for path in (("guarantee", "resource"), ("deserved",)):
        for resource, amount in queue.spec.at(*path).fields.items():
            yield from overcommitted(resource, amount, [each.at(*path, resource) for each in siblings], world)
