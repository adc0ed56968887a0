"""A real Argo CD syncs a project from git. No other controller runs, so no Job ever ends."""

import json
import os
import subprocess

import pytest

from support import needs
from support.apiserver import PROGRAMS, running_apiserver
from support.argocd import needs_isolation, running_argocd

HERE = "https://kubernetes.default.svc"
PROJECT = f"""\
apiVersion: kubeply/v1
kind: Cluster
metadata: {{name: prod, namespace: ml}}
argocd: {{repo: "REPOSITORY", destination: {{server: "{HERE}"}}}}
---
@Profile platform
folder: platform
argocd: {{wave: -1}}
---
@Task base
uses: [platform]
from: _pools.yaml
objects: [{{apiVersion: v1, kind: Namespace, metadata: {{name: ml}}}}]
---
@Task migrate
uses: [platform]
type: Job
container: {{image: "migrate:1"}}
---
@Task pool
folder: apps
objects: [{{apiVersion: acme.example.com/v1, kind: Pool, metadata: {{name: big}}, spec: {{size: 3}}}}]
---
@Task old
folder: apps
objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: old}}}}]
"""
SECOND = """\
@Task lanes
uses: [platform]
from: _lanes.yaml
---
@Task lane
folder: apps
objects: [{apiVersion: acme.example.com/v1, kind: Lane, metadata: {name: fast}, spec: {size: 1}}]
---
@Task late
folder: late
argocd: {wave: 1}
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: late}}]
"""
COMPILED = """\
apiVersion: kubeply/v1
kind: Cluster
metadata: {name: lab, namespace: ml}
---
@Task export
type: Job
vars: {retries: 1}
spec: {backoffLimit: "${{ vars.retries }}"}
container: {image: "export:1"}
"""


def crd(kind):
    fields = {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": fields}}
    spec = {
        "group": "acme.example.com",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return json.dumps(head | {"metadata": {"name": f"{kind.lower()}s.acme.example.com"}, "spec": spec})


def commit(workspace):
    """Builds and commits the project, and gives the revision."""
    built = workspace.run("build", "--strict")
    assert built.status == 0, built.stderr
    git = [needs.program("git"), "-C", workspace.root, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    for words in ("init --quiet", "add --all", "commit --quiet --message=change", "rev-parse HEAD"):
        said = subprocess.check_output([*git, *words.split()], env=env, text=True)
    return said.strip()


def is_done(status, revision):
    operation = status.get("operationState", {})
    return operation.get("phase") == "Succeeded" and operation["syncResult"]["revision"] == revision


def are_synced(revision, *names):
    def holds(found):
        return all(
            is_done(found.get(name, {}), revision) and found[name]["sync"]["status"] == "Synced" for name in names
        )

    return holds


@pytest.fixture
def server(tmp_path_factory):
    needs_isolation()
    for program in PROGRAMS:
        needs.program(program)
    with running_apiserver(tmp_path_factory.mktemp("apiserver")) as running:
        yield running


@pytest.mark.parametrize("lists_health", [False, True])
def test_a_project_is_synced_through_its_root(workspace, server, shared, tmp_path_factory, lists_health):
    repository = workspace.root.as_uri()
    workspace.layers(PROJECT.replace("REPOSITORY", repository)).write("profiles/_pools.yaml", crd("Pool"))
    workspace.write("lab/profiles/p.yaml", COMPILED)
    first = commit(workspace)

    def stored(path):
        status, found = server.request("GET", path)
        assert status == 200, found
        return found

    with running_argocd(
        server,
        tmp_path_factory.mktemp("argocd"),
        shared / "data/crds/argo-cd-3.5.1/application-crd.yaml",
        workspace.run("argocd", "health").manifests[0]["data"],
        workspace.run("argocd", "plugin").stdout,
        [f"--persist-resource-health={str(lists_health).lower()}"],
    ) as argocd:
        argocd.apply(workspace.run("argocd", "apps", "--root").stdout)
        found = argocd.wait(are_synced(first, "prod.root", "prod-platform", "prod-apps"))
        assert stored("/apis/acme.example.com/v1/namespaces/ml/pools/big")["spec"] == {"size": 3}
        # The second wave went ahead of a Job that has not ended, and found its CRD at the first try.
        assert "conditions" not in stored("/apis/batch/v1/namespaces/ml/jobs/migrate")["status"]
        argocd.wait(lambda found: found["prod-platform"]["health"]["status"] == "Progressing")
        assert "retryCount" not in found["prod-apps"]["operationState"]

        # Waves no longer order these two. The object's Application is made to try first, and to fail.
        workspace.write("profiles/_lanes.yaml", crd("Lane"))
        workspace.write("profiles/second.yaml", SECOND)
        second = commit(workspace)
        argocd.refresh("prod-apps")
        argocd.wait(lambda found: found["prod-apps"].get("operationState", {}).get("retryCount"))
        assert found["prod-apps"]["operationState"]["operation"]["retry"]["limit"] > 5
        argocd.refresh("prod-platform", "prod.root")
        # Argo CD does not notice a CRD that it has made until its next refresh, two minutes on.
        argocd.wait(lambda found: all(is_done(found[name], second) for name in ("prod-platform", "prod-apps")))
        argocd.refresh("prod-platform")
        argocd.wait(are_synced(second, "prod.root", "prod-platform", "prod-apps", "prod-late"))
        assert stored("/apis/acme.example.com/v1/namespaces/ml/lanes/fast")["spec"] == {"size": 1}

        parameters = [{"name": "tasks", "array": ["export"]}, {"name": "vars", "map": {"retries": "4"}}]
        spec = {
            "project": "default",
            "source": {"repoURL": repository, "path": "lab", "plugin": {"name": "kubeply", "parameters": parameters}},
            "destination": {"server": HERE, "namespace": "ml"},
            "syncPolicy": {"automated": {}},
        }
        head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
        argocd.apply(json.dumps(head | {"metadata": {"name": "lab", "namespace": "argocd"}, "spec": spec}))
        found = argocd.wait(are_synced(second, "lab", *found, "prod-late"))
        assert stored("/apis/batch/v1/namespaces/ml/jobs/export")["spec"]["backoffLimit"] == 4
        assert len(found) == 5

        # An object that left git stays, and its Application, though out of sync, holds back no later wave.
        layers = workspace.root / "profiles/p.yaml"
        layers.write_text(layers.read_text().rpartition("---\n")[0].replace("folder: apps", "uses: [apps]"))
        workspace.write("profiles/apps.yaml", "@Profile apps\nfolder: apps\nargocd: {labels: {team: a}}\n")
        later = SECOND.replace("folder: apps", "uses: [apps]").replace("folder: late", "folder: later")
        workspace.write("profiles/second.yaml", later.replace("{name: late}", "{name: later}"))
        third = commit(workspace)
        argocd.refresh("prod-apps")
        argocd.wait(lambda found: found["prod-apps"]["sync"]["status"] == "OutOfSync")
        argocd.refresh("prod.root")
        found = argocd.wait(lambda found: are_synced(third, "prod-later")(found) and is_done(found["prod.root"], third))
        assert "prod-late" in found
        assert stored("/api/v1/namespaces/ml/configmaps/old") and stored("/api/v1/namespaces/ml/configmaps/late")
