"""One live workload against the one that was written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from kubeply.core.fields import Match, Path, follow, show_field
from kubeply.core.nodes import ABSENT, Node, Seq
from kubeply.features.live.status.differing import Mismatch, WrittenPods
from kubeply.features.live.status.model import NO_PODS, NOT_RUNNING, POD_DIFFERS, Fault
from kubeply.features.live.status.owners import Owned
from kubeply.features.live.status.stalls import (
    creation_faults,
    has_succeeded,
    is_suspended,
    operator_faults,
    pod_faults,
    queue_faults,
)
from kubeply.kube.counting import PodSet, pod_sets
from kubeply.kube.kinds import Pod, containers_of
from kubeply.kube.manifest import Manifest
from kubeply.language.merge.sites import as_styling

_ENDED = ("Succeeded", "Failed")


class Inspection:
    def __init__(self, manifest: Manifest, sets: Sequence[PodSet], live: Manifest, owned: Owned) -> None:
        self.manifest = manifest
        self.live = live
        self.owned = owned
        self.written = WrittenPods(manifest, sets)
        self.live_sets = pod_sets(live)
        self._unapplied: dict[Pod, set[Path]] = {}
        self.is_scheduled = "schedule" in manifest.spec or "schedules" in manifest.spec
        self.runs = self._runs() if self.is_scheduled else [live.node]
        self.tree = list(dict.fromkeys([live.node, *owned.below(self.runs)]))
        self.pods = [each for each in self.tree if (each["apiVersion"].text, each["kind"].text) == ("v1", "Pod")]
        self.is_finished = bool(self.runs) and all(has_succeeded(run, manifest) for run in self.runs)
        # An autoscaler may have changed the counts, so they are the live object's.
        wanted = sum(each.least for each in self.live_sets if not each.is_suspended) or int(
            self.is_scheduled and bool(self.runs)
        )
        self.wanted = (
            live.node["status"]["desiredNumberScheduled"].integer or 0 if live.kind.name == "DaemonSet" else wanted
        )
        standing = [each for each in self.pods if _phase(each) != "Failed"]
        self.is_short = not self.is_finished and len(standing) < self.wanted
        if not self.is_short and not manifest.kind.is_batch and manifest.kind.name != "Pod":
            self.pods = standing  # a service's dead pods linger after they are replaced

    def _runs(self) -> list[Node]:
        """A schedule's latest, and any other that still has a pod."""
        runs = sorted(self.owned.children(self.live.node), key=lambda run: run["metadata"]["creationTimestamp"].text)
        pods = ((run, each) for run in runs[:-1] for each in self.owned.below([run]) if each["kind"].text == "Pod")
        return [*dict.fromkeys(run for run, pod in pods if _phase(pod) not in _ENDED), *runs[-1:]]

    @property
    def phases(self) -> dict[str, int]:
        return dict(sorted(Counter(map(_phase, self.pods)).items()))

    def faults(self) -> list[Fault]:
        pods = list(self.written.sets)
        found = [fault for live in self.pods for fault in self._of_pod(live)]
        if self.is_finished:
            return found
        held = list(queue_faults(self.manifest, self.tree, pods))
        found = [fault for fault in found if not (held and fault.what.startswith("are Pending") and not fault.at)]
        found += (*held, *creation_faults(self.tree, self.owned, pods, self.is_short))
        if not any(fault.code is NOT_RUNNING for fault in found):
            found += list(operator_faults(self.manifest, self.tree, self.owned, pods, self.is_short))[:1]
        if self.is_short and not self.pods and not found and not is_suspended(self.live.node):
            help = "wait, if it was only just applied; otherwise check that its controller runs"
            found.append(Fault(NO_PODS, "has no pods, and the cluster gives no reason", ABSENT, help=help))
        return found

    def state(self, faults: Sequence[Fault]) -> str:
        if faults:
            return "unknown" if all(fault.code is NO_PODS for fault in faults) else "faulty"
        return "finished" if self.is_finished else "running" if "Running" in self.phases else "idle"

    def _of_pod(self, live: Node) -> Iterator[Fault]:
        pod, mismatches = self.written.match(live)
        faults = (
            []
            if self.is_finished
            else pod_faults(live, pod, partial(self._container, pod, live), self.owned.events(live))
        )
        # An edit to a schedule waits for its next run, so an earlier run differs only where the schedule does.
        if pod:
            applied = self._applied(pod)
            found = [*mismatches, *(each for each in self._longer_lists(pod, live) if each.path not in applied)]
            faults += (
                self._differs(pod, each, applied)
                for each in found
                if not self.is_scheduled or each.path in applied or _phase(live) not in _ENDED
            )
        role = pod.group or pod.role if pod and len(self.written.sets) > 1 else ""
        return (fault._replace(pod=live["metadata"]["name"].text, role=role) for fault in faults)

    def _container(self, pod: Pod | None, live: Node, name: str) -> Node:
        if pod is None:
            return ABSENT
        named = Seq(containers_of(pod.spec), pod.spec.origin).named(name)
        is_main = self.written.main_of(pod, live["spec"]["containers"])["name"].text == name
        return named or (pod.main if is_main else ABSENT)

    def _template(self, pod: Pod) -> Node:
        """The one that the live workload has for this pod."""
        alike = (each.pod for each in self.live_sets if (each.pod.role, each.pod.group) == (pod.role, pod.group))
        found = sorted(alike, key=lambda each: each.path != pod.path)
        return found[0].template if found else ABSENT

    def _applied(self, pod: Pod) -> set[Path]:
        """Where the live workload itself is not as written."""
        if pod not in self._unapplied:
            self._unapplied[pod] = {each.path for each in self.written.mismatches(pod, self._template(pod))}
        return self._unapplied[pod]

    def _longer_lists(self, pod: Pod, live: Node) -> Iterator[Mismatch]:
        """More arguments are an operator's or a webhook's only if the live workload does not have them too."""
        if self.written.is_custom or self.manifest.kind.name == "Pod":
            return
        template = self._template(pod)
        for container, key in product(pod.spec["containers"], ("command", "args")):
            path = "spec", "containers", Match("name", container["name"].text), key
            its = follow(live, path)
            if 0 < len(container[key].items) < len(its.items) and its.plain() == follow(template, path).plain():
                yield Mismatch(path, container[key], its)

    def _differs(self, pod: Pod, mismatch: Mismatch, applied: set[Path]) -> Fault:
        path, written, live = mismatch
        field = show_field(as_styling(path, pod.main["name"].text))
        kind = self.manifest.kind.name
        if kind == "Pod" or path in applied or follow(self._template(pod), path).plain() == live.plain() is not None:
            causes = "is not synced or was edited" + ", or its CRD dropped the field" * self.written.is_custom
            help = f"the live {kind} differs too, so it {causes}; see `kubeply diff --live`"
        else:
            help = (
                f"the live {kind} has the value, so the pod is older than that, or an operator or a webhook changed it"
            )
        what = f"have another `{field}`" if live.is_set else f"lack `{field}`"
        return Fault(POD_DIFFERS, what, written, help=help, found=live)


def _phase(pod: Node) -> str:
    return pod["status"]["phase"].text or "Pending"
