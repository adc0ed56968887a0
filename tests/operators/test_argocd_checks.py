"""Each row changes a sound object, and gives all that `lint` then says where Argo CD syncs it."""

import pytest

from support.workloads import JOB, PYTORCH_JOB, RAY_CLUSTER, RAY_JOB, changed, compiled_codes, diagnostics, said

ARGO = "metadata annotations argocd.argoproj.io/"
TTL = {"spec ttlSecondsAfterFinished": 60}
HOOK = {f"{ARGO}hook": "Sync"}
GENERATED = {"metadata": {"generateName": "train-"}}
OPTIONS = "argocd.argoproj.io/sync-options"
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}}
AUTOSCALED = {"spec enableInTreeAutoscaling": True, "spec workerGroupSpecs 0 maxReplicas": 8}
HEAD_LIMITS = "spec rayClusterSpec headGroupSpec template spec containers 0 resources limits"
DELETE_SELF = {
    "spec deletionStrategy": {"onSuccess": {"policy": "DeleteSelf"}, "onFailure": {"policy": "DeleteCluster"}}
}

ROWS = [
    (JOB, {}, ""),
    (JOB, TTL, "warning argocd-ttl ttlSecondsAfterFinished"),
    (PYTORCH_JOB, {"spec runPolicy ttlSecondsAfterFinished": 0}, "warning argocd-ttl ttlSecondsAfterFinished"),
    (RAY_JOB, TTL, ""),
    (RAY_JOB, DELETE_SELF, "warning argocd-ttl policy"),
    (JOB, TTL | HOOK, ""),
    (JOB, TTL | {"metadata annotations helm.sh/hook": "pre-install"}, ""),
    (JOB, GENERATED, "error argocd-generate-name generateName"),
    (JOB, GENERATED | HOOK, ""),
    (JOB, {f"{ARGO}sync-options": "Replace=true"}, f"error argocd-replace {OPTIONS}"),
    (JOB, {f"{ARGO}sync-options": "Force=true, Replace=true"}, ""),
    (CONFIG_MAP, {f"{ARGO}sync-options": "Replace=true"}, ""),
    (JOB, {f"{ARGO}sync-options": "prune=False"}, f"error argocd-annotation {OPTIONS}"),
    (JOB, {f"{ARGO}sync-options": "Prune=true,AFutureOption=true"}, ""),
    (JOB, {f"{ARGO}hook": "presync"}, "error argocd-annotation argocd.argoproj.io/hook"),
    (JOB, {f"{ARGO}sync-wave": "1.5"}, "error argocd-annotation argocd.argoproj.io/sync-wave"),
    (JOB, {f"{ARGO}sync-wave": "-1"}, ""),
    (
        JOB,
        {f"{ARGO}hook-delete-policy": "HookFailed"},
        "warning argocd-annotation argocd.argoproj.io/hook-delete-policy",
    ),
    (CONFIG_MAP, {"data notes": "see +argocd:skip-file-rendering"}, "error argocd-skip-marker notes"),
    (JOB, {"spec template spec containers 0 args": ["+argocd:skip-file-rendering"]}, "error argocd-skip-marker -"),
    (CONFIG_MAP, {"data a": "x" * 200_000}, ""),
    (CONFIG_MAP, {"data a": "x" * 250_000}, "warning argocd-too-large a"),
    (CONFIG_MAP, {"data a": "x" * 270_000}, "error argocd-too-large a"),
    (CONFIG_MAP, {"data a": "<" * 50_000}, "error argocd-too-large a"),
    (CONFIG_MAP, {"data a": "x" * 270_000, f"{ARGO}sync-options": "ServerSideApply=true"}, ""),
    (RAY_CLUSTER, AUTOSCALED, "warning argocd-drift replicas"),
    (RAY_CLUSTER, {"spec enableInTreeAutoscaling": True}, ""),
    (RAY_JOB, {f"{HEAD_LIMITS} cpu": "1000m"}, "warning argocd-drift cpu"),
    (JOB, {"metadata labels kueue.x-k8s.io/queue-name": "q", "spec suspend": True}, "warning argocd-drift suspend"),
]


@pytest.mark.parametrize(("base", "changes", "expected"), ROWS, ids=range(len(ROWS)))
def test_synced_object(base, changes, expected):
    assert said(base, changes, {"argo-cd": "3.1"}) == expected


def test_nothing_is_said_without_a_sign_of_argo_cd():
    assert said(JOB, GENERATED | TTL, {}) == ""


def test_an_annotation_is_a_sign_of_argo_cd():
    (found,) = diagnostics(changed(JOB, TTL | {f"{ARGO}sync-wave": "1"}), {})
    assert found.code == "argocd-ttl"
    assert "Argo CD" in found.message


@pytest.mark.parametrize(("version", "expected"), [("2.14", "warning argocd-ttl ttlSecondsAfterFinished"), ("3.0", "")])
def test_a_hook_that_is_deleted_at_once(version, expected):
    assert said(JOB, HOOK | {"spec ttlSecondsAfterFinished": 0}, {"argo-cd": version}) == expected


@pytest.mark.parametrize(("is_manual", "expected"), [(False, ["argocd-ttl"]), (True, [])])
def test_a_manual_task_is_never_synced(tmp_path, is_manual, expected):
    task = {"type": "Job", "manual": is_manual, "container": {"image": "app:1"}, "spec": {"ttlSecondsAfterFinished": 9}}
    assert compiled_codes(tmp_path, {"argocd": {"destination": {"name": "prod"}}}, task) == expected
