import re
import subprocess

import pytest

import kubeply
from support import needs
from support.argocd import compared as left_by

REPOSITORY = "https://git.example.com/ml.git"
JOB = 'type: Job\ncontainer: {image: "app:1"}\n'
RAY = """\
type: RayCluster
container: {image: "ray:2", resources: {limits: {cpu: 1, memory: 4Gi}}}
roles: {worker: {minReplicas: 1, maxReplicas: 4}}
"""
SCALED = f"""\
@Task ray
{RAY}spec: {{enableInTreeAutoscaling: true}}
---
@Task api
type: Deployment
container: {{image: "app:1"}}
objects:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {{name: api}}
    spec: {{maxReplicas: 3, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: api}}}}
---
@Task elastic
type: PyTorchJob
container: {{image: "app:1"}}
roles: {{worker: {{replicas: 2}}}}
spec:
  elasticPolicy:
    minReplicas: 1
    maxReplicas: 4
    rdzvBackend: c10d
    metrics: [{{type: Resource, resource: {{name: cpu, target: {{type: Utilization, averageUtilization: 80}}}}}}]
"""


def project(workspace, argocd="{}", tasks=f"@Task job\n{JOB}"):
    cluster = "apiVersion: kubeply/v1\nkind: Cluster\nmetadata: {name: prod, namespace: ml}\n@versions\n"
    return workspace.layers(f"{cluster}argocd: {argocd} # ARGOCD\n---\n{tasks}")


def apps(workspace, *arguments):
    return workspace.run("argocd", "apps", "--repo", REPOSITORY, *arguments)


def test_the_defaults_neither_kill_nor_rerun_a_job(workspace):
    assert apps(project(workspace)).manifests == [
        {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": "prod", "namespace": "argocd"},
            "spec": {
                "project": "default",
                "destination": {"name": "prod", "namespace": "ml"},
                "source": {
                    "repoURL": REPOSITORY,
                    "targetRevision": "HEAD",
                    "path": "golden/prod",
                    "directory": {"include": "*.yaml"},
                },
                "syncPolicy": {
                    "automated": {"prune": False, "selfHeal": False},
                    "syncOptions": ["ApplyOutOfSyncOnly=true"],
                },
            },
        }
    ]


def test_each_synced_file_is_in_exactly_one_application(workspace):
    tasks = f"@Task a\n{JOB}---\n@Task b\nfolder: vision\n{JOB}---\n@Task c\nmanual: true\nfolder: lab\n{JOB}"
    project(workspace, tasks=tasks + "---\n@Cluster laptop\n").run("build")
    sources = {each["metadata"]["name"]: each["spec"]["source"] for each in apps(workspace).manifests}
    synced = {
        name: [path.name for path in (workspace.root / source["path"]).glob(source["directory"]["include"])]
        for name, source in sources.items()
    }
    assert synced == {"prod": ["a.yaml"], "prod-vision": ["b.yaml"]}


def test_the_path_starts_at_the_top_of_the_repository(workspace):
    workspace.write("teams/ml/profiles/p.yaml", f"@Cluster prod\nargocd: {{}}\n---\n@Task job\n{JOB}")
    subprocess.run([needs.program("git"), "init", "--quiet", workspace.root], check=True)
    (application,) = kubeply.Project(workspace.root / "teams/ml").applications(REPOSITORY).manifests
    assert application["spec"]["source"]["path"] == "teams/ml/golden/prod"


def test_the_key_is_merged_through_extends_and_keeps_its_spelling(workspace):
    child = "@Cluster eu\nextends: prod\nargocd: {destination: {name: null, server: 'https://eu.example.com'}}\n---\n"
    project(workspace, "{project: 007, targetRevision: 1.10, destination: {name: us}}", f"{child}@Task job\n{JOB}")
    (spec,) = (each["spec"] for each in apps(workspace, "--cluster", "eu").manifests)
    assert (spec["project"], spec["source"]["targetRevision"]) == ("007", "1.10")
    assert spec["destination"] == {"server": "https://eu.example.com", "namespace": "ml"}


@pytest.mark.parametrize(
    ("stated", "automated", "options"),
    [
        ("{automated: {prune: true}}", {"prune": True, "selfHeal": False}, ["ApplyOutOfSyncOnly=true"]),
        ("{automated: null, syncOptions: [A=true]}", None, ["ApplyOutOfSyncOnly=true", "A=true"]),
        ("{automated: null, syncOptions: [ApplyOutOfSyncOnly=false]}", None, ["ApplyOutOfSyncOnly=false"]),
    ],
)
def test_a_sync_policy_merges_over_the_default(workspace, stated, automated, options):
    (application,) = apps(project(workspace, f"{{syncPolicy: {stated}}}")).manifests
    policy = application["spec"]["syncPolicy"]
    assert (policy.get("automated"), policy["syncOptions"]) == (automated, options)


@pytest.mark.parametrize(
    ("argocd", "code"),
    [
        ("{syncPolicy: {automated: {prun: true}}}", "unknown-field"),
        ("{syncPolicy: {automated: {prune: maybe}}}", "wrong-type"),
        ("{destination: {name: a, server: b}}", "invalid-value"),
        ("{projet: ml}", "unknown-field"),
    ],
)
def test_a_fault_in_the_key_is_at_its_line(workspace, argocd, code):
    run = apps(project(workspace, argocd))
    assert (run.status, run.stdout, run.faults) == (1, "", [(code, workspace.place("ARGOCD"))])


def test_having_nothing_to_sync_is_an_error(workspace):
    assert "no Cluster has an `argocd` key" in apps(project(workspace, "null")).stderr
    assert "nothing for Argo CD to sync" in apps(project(workspace, tasks=f"@Task a\nmanual: true\n{JOB}")).stderr


@pytest.mark.parametrize("repository", ["", "ml", "https://me:hunter2@git.example.com/ml.git"])
def test_a_bad_repository_is_refused_and_no_password_is_shown(workspace, repository):
    run = project(workspace).run("argocd", "apps", "--repo", repository)
    assert (run.status, run.stdout, run.faults) == (1, "", [("invalid-value", "kubeply:1")])
    assert "hunter2" not in run.stderr


def awkward_names(workspace):
    folders = ["eu", "eu-a", "a", "a_b", "a-b", "a.b", "a.", "x" * 70 + "1", "x" * 70 + "2"]
    tasks = [f"@Task t{number}\nfolder: {folder}\n{JOB}" for number, folder in enumerate(folders)]
    return project(workspace, tasks="---\n".join([*tasks, "@Cluster prod-eu\nargocd: {}\n", f"@Task top\n{JOB}"]))


def test_names_are_valid_unique_and_the_same_when_narrowed(workspace):
    names = [each["metadata"]["name"] for each in apps(awkward_names(workspace)).manifests]
    assert len(set(names)) == 20
    assert all(re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name) for name in names)
    assert {"prod", "prod-a", "prod-a-b", "prod-eu", "prod-eu-a"} < set(names)
    assert {each["metadata"]["name"] for each in apps(workspace, "--cluster", "prod").manifests} < set(names)


def test_only_autoscaled_counts_are_ignored(workspace):
    (fixed,) = apps(project(workspace, tasks=f"@Task ray\n{RAY}")).manifests
    assert "ignoreDifferences" not in fixed["spec"]
    (scaled,) = apps(project(workspace, tasks=SCALED)).manifests
    entries = {entry["kind"]: entry for entry in scaled["spec"]["ignoreDifferences"]}
    deployment = {"group": "apps", "kind": "Deployment", "namespace": "ml", "name": "api"}
    assert entries["Deployment"] == deployment | {"jsonPointers": ["/spec/replicas"]}

    def compared(kind, spec):
        return left_by(entries[kind], {"spec": spec})["spec"]

    assert compared("Deployment", {"replicas": 2, "paused": True}) == {"paused": True}
    groups = {"workerGroupSpecs": [{"groupName": "a", "replicas": 3, "scaleStrategy": {}}]}
    on = {"enableInTreeAutoscaling": True}
    assert compared("RayCluster", on | groups) == on | {"workerGroupSpecs": [{"groupName": "a"}]}
    assert compared("RayCluster", groups) == groups
    assert compared("RayCluster", on) == on
    workers, elastic = {"pytorchReplicaSpecs": {"Worker": {"replicas": 2}}}, {"elasticPolicy": {"metrics": [{}]}}
    assert compared("PyTorchJob", workers | elastic) == {"pytorchReplicaSpecs": {"Worker": {}}} | elastic
    assert compared("PyTorchJob", workers) == workers


@pytest.mark.parametrize(
    ("argocd", "task", "is_kept"),
    [
        ("{}", "type: Job", True),
        ("{}", "type: Deployment", False),
        ("{}", "type: Job\nmanual: true", False),
        ("null", "type: Job", False),
    ],
)
def test_a_synced_jobs_config_maps_are_kept_from_pruning(workspace, argocd, task, is_kept):
    body = 'configMaps: {env: {data: {A: a}}}\ncontainer: {image: "app:1", envFrom: [{configMapRef: {name: env}}]}\n'
    config_map, _ = project(workspace, argocd, f"@Task job\n{task}\n{body}").run("render").manifests
    kept = {"argocd.argoproj.io/sync-options": "Prune=false", "argocd.argoproj.io/compare-options": "IgnoreExtraneous"}
    assert config_map["metadata"].get("annotations") == (kept if is_kept else None)


def test_the_real_crd_keeps_every_field(workspace, apiserver, shared):
    apiserver.use_crds(shared / "data/crds/argo-cd-3.5.1/application-crd.yaml")
    policy = (
        "{syncPolicy: {retry: {limit: 2}, syncOptions: [CreateNamespace=true]}, destination: {server: 'https://a'}}"
    )
    manifests = apps(awkward_names(workspace)).manifests + apps(project(workspace, policy, SCALED)).manifests
    path = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications?dryRun=All&fieldValidation=Strict"
    for manifest in manifests:
        status, stored = apiserver.request("POST", path, manifest)
        assert (status, stored.get("spec")) == (201, manifest["spec"]), stored
    del manifest["spec"]["project"]
    assert apiserver.request("POST", path, manifest)[0] == 422
