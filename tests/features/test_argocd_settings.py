"""A Cluster's own settings for its Applications, and what controllers write into the objects that those sync."""

import json

import pytest

from support.argocd import compared as left_by
from support.workloads import JOB, RAY_CLUSTER, RAY_JOB, RAY_SERVICE, manifest, said

TASK = 'type: Job\ncontainer: {image: "app:1"}'
QUEUE = "kueue.x-k8s.io/queue-name"


def project(workspace, argocd="{}", operators="{}", task=TASK):
    return workspace.layers(f"@Cluster prod\noperators: {operators}\nargocd: {argocd} # HERE\n---\n@Task a\n{task}\n")


def apps(workspace):
    return workspace.run("argocd", "apps", "--repo", "https://git.example.com/ml.git")


def test_prefix_labels_annotations_and_ignored_differences(workspace):
    own = {"kind": "Job", "group": "batch", "jsonPointers": ["/spec/parallelism"]}
    settings = "namePrefix: vision-, labels: {tier: 1, gone: null}, annotations: {owner: ml}"
    (app,) = apps(project(workspace, f"{{{settings}, ignoreDifferences: [{json.dumps(own)}]}}")).manifests
    assert app["metadata"] == {
        "name": "vision-prod",
        "namespace": "argocd",
        "labels": {"tier": "1"},
        "annotations": {"owner": "ml"},
    }
    assert app["spec"]["ignoreDifferences"] == [own]


def test_prefixes_never_give_two_clusters_one_name(workspace):
    workspace.layers(f"@Cluster b\nargocd: {{namePrefix: a-}}\n---\n@Cluster a-b\nargocd: {{}}\n---\n@Task a\n{TASK}")
    assert len({app["metadata"]["name"] for app in apps(workspace).manifests}) == 2


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ("{namePrefix: Vision_}", "invalid-value"),
        ("{labels: {team: a b}}", "invalid-label"),
        ("{ignoreDifferences: [{kind: Job, jsonPointer: [/a]}]}", "unknown-field"),
        ("{syncPolicy: {syncOptions: [createNamespace=true]}}", "argocd-annotation"),
        ("{syncPolicy: {syncOptions: [ServerSideAply=true]}}", "argocd-annotation"),
        ("{syncPolicy: {syncOptions: [Force=true]}}", "argocd-annotation"),
        ("{syncPolicy: {syncOptions: [Replace=true]}}", "argocd-replace"),
    ],
)
def test_a_faulty_setting_is_reported_at_its_line(workspace, settings, code):
    assert apps(project(workspace, settings)).faults == [(code, workspace.place("HERE"))]


@pytest.mark.parametrize(("own", "status"), [("Prune=false", 0), ("ServerSideApply=false", 1)])
def test_the_server_side_apply_of_a_cluster_lifts_the_size_limit(workspace, own, status):
    metadata = {"name": "big", "annotations": {"argocd.argoproj.io/sync-options": own}}
    big = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "x" * 270_000}}
    project(workspace, "{syncPolicy: {syncOptions: [ServerSideApply=true]}}", task=f"objects: [{json.dumps(big)}]")
    assert workspace.run("render").status == status


@pytest.mark.parametrize(("version", "automated"), [("3.3.14", {}), ("3.4.0", {"prune": False, "selfHeal": False})])
def test_false_switches_are_written_only_where_argo_cd_keeps_them(workspace, version, automated):
    (app,) = apps(project(workspace, operators=f"{{argo-cd: {version}}}")).manifests
    assert app["spec"]["syncPolicy"]["automated"] == automated


MARKED = {"metadata annotations note": "+argocd:skip-file-rendering"}
SPEC = {"project": "a", "destination": {}, "syncPolicy": {"automated": {"prune": False}}}
APPLICATION = manifest("argoproj.io/v1alpha1", "Application", SPEC)
NO_ENV = "headGroupSpec template spec containers 0 env"


@pytest.mark.parametrize(
    ("base", "changes", "operators", "expected"),
    [
        (JOB, MARKED, {"argo-cd": "3.0"}, ""),
        (JOB, MARKED, {"argo-cd": "3.1"}, "error argocd-skip-marker note"),
        (APPLICATION, {}, {"argo-cd": "3.3"}, "warning argocd-drift prune"),
        (APPLICATION, {}, {}, ""),
        (RAY_JOB, {"spec suspend": False}, {}, "warning argocd-drift suspend"),
        (RAY_JOB, {"spec ttlSecondsAfterFinished": 0}, {}, ""),
        (RAY_JOB, {f"spec rayClusterSpec {NO_ENV}": []}, {}, "warning argocd-drift env"),
        (RAY_SERVICE, {f"spec rayClusterConfig {NO_ENV}": []}, {"kuberay": "1.5"}, ""),
        (RAY_SERVICE, {f"spec rayClusterConfig {NO_ENV}": []}, {"kuberay": "1.6"}, "warning argocd-drift env"),
        (RAY_CLUSTER, {f"spec {NO_ENV}": []}, {}, ""),
        (JOB, {f"metadata labels {QUEUE}": "a", "spec suspend": False}, {}, "warning argocd-drift suspend"),
    ],
)
def test_by_version(base, changes, operators, expected):
    assert said(base, changes, {"argo-cd": "3.5"} | operators) == expected


def compared(workspace, document):
    """What is left of an object once Argo CD has deleted the ignored paths."""
    (app,) = apps(workspace).manifests
    (entry,) = app["spec"]["ignoreDifferences"]
    return left_by(entry, document)


def test_only_the_zero_that_kuberay_drops_is_ignored(workspace):
    size = 'container: {image: "ray:2", resources: {limits: {cpu: 1, memory: 4Gi}}}'
    task = f"type: RayJob\n{size}\nspec: {{entrypoint: a, shutdownAfterJobFinishes: false}}\nallow: [ray-no-shutdown]"
    project(workspace, operators="{kuberay: 1.4.2}", task=task)
    assert apps(workspace).faults == []
    for value, left in ((False, {}), (True, {"shutdownAfterJobFinishes": True})):
        assert compared(workspace, {"spec": {"shutdownAfterJobFinishes": value}}) == {"spec": left}


def test_the_patch_that_kueue_adds_to_a_train_job_is_ignored(workspace):
    task = "type: TrainJob\nspec: {runtimeRef: {name: torch-distributed}}\npod: {serviceAccountName: a}"
    project(workspace, operators="{trainer: 2.2.1, kueue: 0.19.2}", task=task)
    ours, theirs = {"manager": "kubeply.dev/compiler"}, {"manager": "kueue.x-k8s.io/manager"}
    assert compared(workspace, {"spec": {"runtimePatches": [ours, theirs]}}) == {"spec": {"runtimePatches": [ours]}}


def test_tolerations_are_ignored_only_in_a_queued_job(workspace):
    task = f"{TASK}\npod: {{tolerations: [{{operator: Exists}}]}}"
    project(workspace, operators="{kueue: 0.19.2}", task=task)
    assert "ignoreDifferences" not in apps(workspace).manifests[0]["spec"]
    path = workspace.root / "profiles/p.yaml"
    path.write_text(path.read_text().replace("{name: a}", f"{{name: a, labels: {{{QUEUE}: a}}}}"))
    spec = {"template": {"spec": {"tolerations": [{"key": "flavor"}]}}}
    assert compared(workspace, {"metadata": {}, "spec": spec})["spec"] == spec
    assert compared(workspace, {"metadata": {"labels": {QUEUE: "a"}}, "spec": spec})["spec"] == {
        "template": {"spec": {}}
    }


@pytest.mark.parametrize("type", ["JobSet", "PyTorchJob"])
def test_only_the_zeros_that_kueue_drops_are_ignored(workspace, type):
    role = "a" if type == "JobSet" else "worker"
    env = '[{name: A, value: ""}, {name: B, value: b}]'
    task = f'type: {type}\nroles: {{{role}: {{replicas: 1}}}}\ncontainer: {{image: "app:1", env: {env}}}'
    project(workspace, operators="{kueue: 0.19.2, jobset: 0.12.0, training-operator: 1.9.4}", task=task)
    assert "ignoreDifferences" not in apps(workspace).manifests[0]["spec"]
    path = workspace.root / "profiles/p.yaml"
    path.write_text(path.read_text().replace("{name: a}", f"{{name: a, labels: {{{QUEUE}: a}}}}"))
    written = {"spec": workspace.run("render").manifests[0]["spec"]}
    admitted = json.loads(json.dumps(written).replace(', "value": ""', ""))
    assert admitted != written
    assert compared(workspace, written) == admitted == compared(workspace, admitted)


@pytest.mark.parametrize(
    ("version", "is_written"),
    [
        (None, False),
        ("3.3.9", True),
        ("3.4", False),
        ("3.4.0", False),
        ("3.4.3", False),
        ("3.4.4", True),
        ("3.5", True),
    ],
)
def test_generate_paths_is_written_only_where_it_is_known_to_let_commits_sync(workspace, version, is_written):
    (app,) = apps(project(workspace, operators=f"{{argo-cd: '{version}'}}" if version else "{}")).manifests
    assert ("argocd.argoproj.io/manifest-generate-paths" in app["metadata"].get("annotations", {})) == is_written


def test_a_users_own_generate_paths_is_warned_of_where_it_stops_syncs(workspace):
    settings = "{annotations: {argocd.argoproj.io/manifest-generate-paths: .}}"
    assert apps(project(workspace, settings, "{argo-cd: 3.4.4}")).faults == []
    assert apps(project(workspace, settings, "{argo-cd: 3.4.1}")).faults == [
        ("argocd-annotation", workspace.place("HERE"))
    ]
