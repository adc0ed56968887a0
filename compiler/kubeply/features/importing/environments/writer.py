"""Finds for each family the best form that renders every environment's input, and writes the Clusters round them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from kubeply.core.diagnostics import Finding
from kubeply.features.importing.bundles import Bundle
from kubeply.features.importing.destination import Destination
from kubeply.features.importing.environments.conventions import Environment
from kubeply.features.importing.environments.families import Family, Form
from kubeply.features.importing.environments.forms import WRITINGS, whole_copy
from kubeply.features.importing.layout import folder_profile, task_files
from kubeply.features.importing.sharing import Sharing
from kubeply.features.importing.style import documents_text, escaped, in_order, layer_text
from kubeply.features.importing.tasks import lost_even_with_from, obstacle_in
from kubeply.features.importing.trial import Trial, Verdict
from kubeply.language.importing import Data

# A longer difference stays with its Task, so that no overlay grows with every task's objects.
_MOST_LINES_IN_OVERLAY = 30


class EnvironmentWriter:
    """Unless it `has_overlays` to itself, all that it writes reaches only its own tasks."""

    def __init__(self, environments: Sequence[Environment], destination: Destination, has_overlays: bool) -> None:
        self.has_overlays = has_overlays
        self.environments = environments
        self.destination = destination
        self.kinds = destination.kinds
        self.trial = Trial(destination.documents.files)
        self.sharing = Sharing(destination, self._holds)
        new = [each for each in environments if each.name not in destination.documents.clusters]
        self.overlays = {each: destination.claim_profile_name(f"{each.name}-settings") for each in new}
        self.paths = {each: destination.free_path("profiles/clusters", each.name) for each in new}
        self.own_faults: dict[Bundle, set[str]] = {}  # the codes that each member's input draws of itself

    def losses(self, families: Sequence[Family]) -> list[Finding]:
        """Tries each member as a plain copy, which shows which faults are the input's own."""
        singles = [single for family in families for single in _singles(family)]
        for number, single in enumerate(singles):
            single.name = f"copy-{number}"
        verdicts = self._verdicts({single: whole_copy(single, self.kinds) for single in singles})
        for single, verdict in verdicts.items():
            self.own_faults |= {each: {one.code for one in verdict.diagnostics} for each in single.members.values()}
        return [lost_even_with_from(single, verdict) for single, verdict in verdicts.items() if verdict.mismatches]

    def settle(self, families: Sequence[Family]) -> list[Family]:
        """Gives each its form. One that has none becomes a task for each environment."""
        self._try_forms(families)
        settled = [each for each in families if each.form]
        for family in (each for each in families if not each.form):
            for single in (singles := _singles(family)):
                (environment,) = single.members
                single.name = self.destination.claim_task_name([f"{family.name}-{environment.name}"])
                single.parted = f"`{single.name}` is a task of its own, since {family.obstacle}"
            self._try_forms(singles)
            for single in singles:
                single.form = single.form or whole_copy(single, self.kinds)
            settled += singles
        self.sharing.share(settled)
        return settled

    def _try_forms(self, families: Sequence[Family]) -> None:
        for each in families:
            each.obstacle = (
                self.kinds.why_untyped(each.workload)
                or "the objects differ between environments, and are too long for `objects`"
            )
        for write in WRITINGS:
            forms = {each: write(each, self.kinds) for each in families if not each.form}
            for each, verdict in self._verdicts(forms).items():
                if obstacle := self._obstacle(each, verdict):
                    each.obstacle = obstacle
                elif form := forms[each]:
                    each.form, each.body = form, None if form.copied else form.body

    def _obstacle(self, family: Family, verdict: Verdict) -> str:
        own = {code for member in family.members.values() for code in self.own_faults[member]}
        return obstacle_in(verdict, [each for each in verdict.diagnostics if each.code not in own])

    def _holds(self, bodies: Mapping[Family, Data]) -> bool:
        verdicts = self._verdicts({each: each.form and each.form._replace(body=body) for each, body in bodies.items()})
        return not any(self._obstacle(each, verdict) for each, verdict in verdicts.items())

    def _verdicts(self, forms: Mapping[Family, Form | None]) -> dict[Family, Verdict]:
        tried = {each: form for each, form in forms.items() if form}
        bare = (
            layer_text("Cluster", each.name, self._versions(each))
            for each in self.environments
            if each not in self.paths
        )
        return self.trial.run(self._files(tried) | {"profiles/bare.clusters.yaml": "---\n".join(bare)}, tried)

    def _versions(self, environment: Environment) -> Data:
        """Those of a Cluster that exists, and any operator that it has yet to list."""
        stated = self.destination.versions_of(self.destination.project_index.clusters[environment.name])
        return stated | {"operators": self.kinds.operators_needed(environment.manifests) | stated["operators"]}

    def files(self, families: Sequence[Family]) -> dict[str, str]:
        forms = {each: each.form._replace(body=each.body or each.form.body) for each in families if each.form}
        return self._files(forms)

    def _files(self, forms: Mapping[Family, Form]) -> dict[str, str]:
        files: dict[str, str] = {}
        in_overlays: dict[str, list[Data]] = {each.name: [] for each in self.environments}
        for family, form in forms.items():
            body, own = dict(form.body), []
            is_narrowed = self.destination.project_index.clusters or not self.has_overlays
            if is_narrowed or len(family.members) < len(self.environments):
                body["clusters"] = [each.name for each in family.members]
            is_short = all(documents_text([rest]).count("\n") <= _MOST_LINES_IN_OVERLAY for rest in form.rests.values())
            for cluster, rest in form.rests.items():
                if self.has_overlays and is_short:
                    in_overlays[cluster].append(_override({"task": family.name}, rest))
                else:
                    own.append(_override({"cluster": cluster}, rest))
            body |= {"overrides": own} if own else {}
            files |= self.sharing.files_used_by(body)
            files |= task_files(self.destination, family, body, form.copied, list(family.members.values()))
        used = set(re.findall(r"\$\{\{ vars\.(\w+) \}\}", repr([*files.values(), in_overlays])))
        conventions = {each: self._conventions(each, used) for each in self.environments}
        clusters = {
            path: self._cluster_text(each, conventions[each] | {"overrides": in_overlays[each.name]})
            for each, path in self.paths.items()
        }
        # What the other objects have in common says nothing of a chart's.
        charts = [f"!{family.name}" for family in forms if not family.manifests]
        spared = {"task": charts} if charts else {}
        overrides = [_override({"cluster": each.name} | spared, own) for each, own in conventions.items() if own]
        return clusters | folder_profile(self.destination, overrides) | files

    def _conventions(self, environment: Environment, used_vars: set[str]) -> Data:
        """What it gives to all the new tasks."""
        metadata = {"labels": escaped(environment.labels)} if environment.labels else {}
        if environment.is_namespace_the_default and not self.has_overlays:
            metadata = {"namespace": environment.namespace} | metadata
        body = {
            "metadata": metadata,
            "vars": {var: value for var, value in environment.vars.items() if var in used_vars},
            "images": environment.images,
        }
        return {key: value for key, value in body.items() if value}

    def _cluster_text(self, environment: Environment, overlay: Data) -> str:
        """The Cluster, and then its overlay, which even when empty is where `pin` writes."""
        name, has_namespace = self.overlays[environment], environment.is_namespace_the_default and self.has_overlays
        cluster = {
            "metadata": {"namespace": environment.namespace} if has_namespace else {},
            "operators": self.kinds.operators_needed(environment.manifests),
            "overlays": [name],
        }
        documents = (("Cluster", environment.name, cluster), ("Profile", name, overlay if self.has_overlays else {}))
        return "---\n".join(
            layer_text(kind, its_name, {key: value for key, value in body.items() if value})
            for kind, its_name, body in documents
        )


def _override(when: Data, body: Data) -> Data:
    return {"when": when, **{key: body[key] for key in body.keys() & {"metadata"}}, **in_order(body)}


def _singles(family: Family) -> list[Family]:
    return [Family.of({each: member}) for each, member in family.members.items()]
