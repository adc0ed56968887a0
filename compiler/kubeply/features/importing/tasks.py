"""Finds for each bundle the shortest Task that gives its manifests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kubeply.core.diagnostics import Diagnostic, Finding
from kubeply.features.importing.bodies import config_maps_body, task_body
from kubeply.features.importing.bundles import Bundle, is_long
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.layout import folder_profile, task_files
from kubeply.features.importing.sharing import Sharing
from kubeply.features.importing.style import layer_text
from kubeply.features.importing.trial import Trial, Verdict
from kubeply.language.importing import Data
from kubeply.language.importing.losses import NOT_IMPORTED


class TaskWriter:
    def __init__(self, bundles: Sequence[Bundle], destination: Destination) -> None:
        self.bundles = bundles
        self.destination = destination
        self.kinds = destination.kinds
        self.trial = Trial(destination.documents.files)
        self.sharing = Sharing(destination, self._holds)
        versions = destination.versions(manifest for each in bundles for manifest in each.manifests)
        self.clusters = "---\n".join(
            layer_text("Cluster", f"bare-{number}", each) for number, each in enumerate(versions)
        )
        self.own_faults: dict[Bundle, set[str]] = {}  # the codes of errors that each task's input has of itself

    def files(self, findings: list[Finding]) -> dict[str, str]:
        self._try_from(findings)
        self._try_types()
        self.sharing.share(self.bundles)
        return self._files({each: each.body for each in self.bundles})

    def _files(self, bodies: Mapping[Bundle, Data | None]) -> dict[str, str]:
        files = folder_profile(self.destination) if bodies else {}
        for bundle, body in bodies.items():
            copied = [each.plain() for each in bundle.manifests] if body is None else []
            body = config_maps_body(bundle, {}) if body is None else body
            files |= self.sharing.files_used_by(body) | task_files(self.destination, bundle, body, copied)
        return files

    def _verdicts(self, bodies: Mapping[Bundle, Data | None]) -> dict[Bundle, Verdict]:
        return self.trial.run(self._files(bodies) | {"profiles/bare.clusters.yaml": self.clusters}, bodies)

    def _obstacle(self, bundle: Bundle, verdict: Verdict) -> str:
        return obstacle_in(verdict, [each for each in verdict.errors if each.code not in self.own_faults[bundle]])

    def _holds(self, bodies: Mapping[Bundle, Data]) -> bool:
        return not any(self._obstacle(each, verdict) for each, verdict in self._verdicts(bodies).items())

    def _try_from(self, findings: list[Finding]) -> None:
        """`from` is the last resort, and shows which faults are the input's own."""
        for bundle, verdict in self._verdicts(dict.fromkeys(self.bundles)).items():
            self.own_faults[bundle] = {each.code for each in verdict.errors}
            if verdict.mismatches:
                findings.append(lost_even_with_from(bundle, verdict))

    def _try_types(self) -> None:
        for each in self.bundles:
            each.obstacle = self.kinds.why_untyped(each.workload) or why_copied(each)
        pending = [each for each in self.bundles if not each.obstacle]
        for has_conveniences in (True, False):
            bodies = {each: task_body(each, self.kinds, has_conveniences) for each in pending}
            for each, verdict in self._verdicts(bodies).items():
                each.obstacle = self._obstacle(each, verdict)
                each.body = None if each.obstacle else bodies[each]
            pending = [each for each in pending if each.obstacle and each.workload.is_set]


def why_copied(bundle: Bundle) -> str:
    return (
        "they are too long for a Task's `objects`" if not bundle.workload.is_set and is_long(bundle.manifests) else ""
    )


def obstacle_in(verdict: Verdict, new_faults: Sequence[Diagnostic]) -> str:
    """Why a task cannot be written as it was tried, if it cannot."""
    if new_faults:
        outcome = "be refused" if new_faults[0].severity == "error" else "draw a warning"
        return f"as a layer it would {outcome}: {new_faults[0].message}"
    return f"a `type` would change `{verdict.first_field}`" if verdict.mismatches else ""


def lost_even_with_from(bundle: Bundle, verdict: Verdict) -> Finding:
    wanted = verdict.mismatches[0][1].old
    return NOT_IMPORTED.error(
        wanted if wanted.is_set else bundle.manifests[0],
        f"`{verdict.first_field}` would not come out as it went in, even with `from`",
        note=verdict.errors[0].message if verdict.errors else "",
        help="run `kubeply lint` on this file",
    )
