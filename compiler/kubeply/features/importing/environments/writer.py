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
from kubeply.features.importing.sharing import Sharing
from kubeply.features.importing.style import documents_text, escaped, in_order, layer_text
from kubeply.features.importing.tasks import TASKS, lost_even_with_from, obstacle_in
from kubeply.features.importing.trial import Trial, Verdict
from kubeply.language.importing import Data


class EnvironmentWriter:
    def __init__(self, environments: Sequence[Environment], destination: Destination) -> None:
        self.environments = environments
        self.destination = destination
        self.kinds = destination.kinds
        self.trial = Trial(destination.documents.files)
        self.sharing = Sharing(destination, self._holds)
        self.overlays = {each: destination.claim_profile_name(f"{each.name}-settings") for each in environments}
        self.paths = {each: destination.free_path("profiles/clusters", each.name) for each in environments}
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
            each.obstacle = self.kinds.why_untyped(each.workload)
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
        return self.trial.run(self._files(tried), tried)

    def files(self, families: Sequence[Family]) -> dict[str, str]:
        forms = {each: each.form._replace(body=each.body or each.form.body) for each in families if each.form}
        return self._files(forms)

    def _files(self, forms: Mapping[Family, Form]) -> dict[str, str]:
        files: dict[str, str] = {}
        for family, form in forms.items():
            body = form.body | ({"manual": True} if family.is_manual else {})
            if len(family.members) < len(self.environments) or self.destination.project_index.clusters:
                body["clusters"] = [each.name for each in family.members]
            if form.copied:
                path = self.destination.free_path(f"{TASKS}/_manifests", family.name)
                files[path], body["from"] = documents_text(form.copied), path.removeprefix(f"{TASKS}/")
            files |= self.sharing.files_used_by(body)
            files[self.destination.free_path(TASKS, family.name)] = layer_text("Task", family.name, body)
        written = repr([*files.values(), *(form.rests for form in forms.values())])
        used = set(re.findall(r"\$\{\{ vars\.(\w+) \}\}", written))
        return {self.paths[each]: self._cluster_text(each, forms, used) for each in self.environments} | files

    def _cluster_text(self, environment: Environment, forms: Mapping[Family, Form], used_vars: set[str]) -> str:
        """The Cluster, and then its overlay."""
        name = self.overlays[environment]
        cluster = {
            "metadata": {"namespace": environment.namespace} if environment.is_namespace_the_default else {},
            "operators": self.kinds.operators_needed(environment.manifests),
            "overlays": [name],
        }
        rests = {
            each.name: form.rests[environment.name] for each, form in forms.items() if environment.name in form.rests
        }
        overlay = {
            "metadata": {"labels": escaped(environment.labels)} if environment.labels else {},
            "vars": {var: value for var, value in environment.vars.items() if var in used_vars},
            "images": environment.images,
            "overrides": [
                {"when": {"task": task}, **{key: rest[key] for key in rest.keys() & {"metadata"}}, **in_order(rest)}
                for task, rest in rests.items()
            ],
        }
        documents = (("Cluster", environment.name, cluster), ("Profile", name, overlay))
        return "---\n".join(
            layer_text(kind, its_name, {key: value for key, value in body.items() if value})
            for kind, its_name, body in documents
        )


def _singles(family: Family) -> list[Family]:
    return [Family.of({each: member}) for each, member in family.members.items()]
