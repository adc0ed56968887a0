"""Holds each claim of immutability to an update on a real API server, in both directions."""

import json

import pytest

import kubeply
from kubeply.features.review.immutable import FROZEN
from kubeply.language.merge.updates import Immutable
from kubeply.operators import shipped_catalogue
from support.reviews import built
from support.updates import BUILT_IN, RELEASES, with_fields


class Updates:
    """A release's updates, each as a task of one project."""

    def __init__(self, workspace, release):
        self.expected, self.old, self.new, self.titles = set(), [], [], {}
        for (api_version, kind), (body, updates) in RELEASES[release].items():
            for is_refused, given, changed in updates:
                name = f"review-{len(self.old)}"
                head = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}
                self.old.append(with_fields(head | body, given))
                self.new.append(with_fields(self.old[-1], changed))
                self.titles[name] = f"{name} {kind} {changed}"
                self.expected |= {self.titles[name]} if is_refused else set()
        operator, _, version = release.rpartition("-")
        versions = f"kubernetes: '{version}'" if operator == "kubernetes" else f"operators: {{{operator}: {version}}}"
        cluster = f"@Cluster test\n{versions}\nallow: [secret-in-git]\n"
        self._write(workspace, self.old)
        built(workspace, "---\n".join([cluster, *(f"@Task {name}\nfrom: ../{name}.json\n" for name in self.titles)]))
        self._write(workspace, self.new)
        self.risks = [risk for risk in kubeply.Project(workspace.root).diff().risks if "API server" in risk.message]
        self.claimed = {self.titles[each.task] for risk in self.risks for each in risk.reached}

    def _write(self, workspace, manifests):
        for manifest in manifests:
            workspace.write(f"{manifest['metadata']['name']}.json", json.dumps(manifest))


@pytest.mark.parametrize("release", RELEASES)
def test_the_review_claims_just_the_updates_that_are_refused(workspace, release):
    updates = Updates(workspace, release)
    assert updates.claimed == updates.expected


def test_every_rule_has_an_update(workspace):
    releases = ("kubernetes-1.34", "kuberay-1.7.0", "training-operator-1.9.4", "trainer-2.2.1", "jobset-0.12.0")
    said = [risk.message for release in releases
            for risk in Updates(type(workspace)(workspace.root / release), release).risks]  # fmt: skip
    kinds = shipped_catalogue().kinds()
    of_operators = {(kind.group, kind.name): own.fields for kind in kinds if (own := kind.trait(Immutable))}
    untried = [
        (kind, rule.field)
        for (_, kind), rules in (FROZEN | of_operators).items()
        for rule in rules
        if not rule.is_by_webhook
        and not any(f" {kind}'s" in each and rule.field.split(".")[-1] in each for each in said)
    ]
    assert untried == []


@pytest.mark.parametrize("release", RELEASES)
def test_a_real_server_refuses_just_what_the_review_claims(workspace, apiserver, request, release):
    def send(manifests, *command):
        stream = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        return apiserver.kubectl(*command, "--filename=-", "--output=name", input=stream)

    is_built_in = RELEASES[release] is BUILT_IN
    if not is_built_in:
        apiserver.use_crds(*request.getfixturevalue("shared").glob(f"data/**/crds/{release}"))
    updates = Updates(workspace, release)
    growing = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "review-growing"}}
    everything = [growing | {"provisioner": "example.com/a", "allowVolumeExpansion": True}, *updates.old]
    try:
        created = send(everything, "apply")
        assert created.returncode == 0, created.stderr
        for manifest in updates.old:
            if manifest.get("spec", {}).get("storageClassName") == "review-growing":
                bind(apiserver, manifest["metadata"]["name"])
        applied = send(updates.new, "apply")
    finally:
        send(everything, "delete", "--wait=false", "--ignore-not-found")
    taken = {line.rpartition("/")[2] for line in applied.stdout.split()}
    assert {title for name, title in updates.titles.items() if name not in taken} == updates.claimed, applied.stderr


def bind(apiserver, claim):
    """Only a bound claim can be resized, and no controller runs here to bind one."""
    path = f"/api/v1/namespaces/default/persistentvolumeclaims/{claim}"
    bound = apiserver.request("GET", path)[1] | {"status": {"phase": "Bound", "capacity": {"storage": "2Gi"}}}
    assert apiserver.request("PUT", f"{path}/status", bound)[0] == 200
