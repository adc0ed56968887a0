"""Each row changes a sound RayJob, and gives all that `lint` then says under one version of KubeRay."""

import pytest

import kubeply
from support.workloads import (
    DELETE,
    GPU,
    RAY_JOB,
    changed,
    diagnostics,
    ports,
    said,
    template,
)

JOB_HEAD = "spec rayClusterSpec headGroupSpec"
SUBMITTER = {"spec submitterPodTemplate": template("submitter", restartPolicy="Never")}
SUBMITTER_MAIN = "spec submitterPodTemplate spec containers 0"
SHUTDOWN = "spec shutdownAfterJobFinishes"
SELECTED = {"spec rayClusterSpec": DELETE, "spec clusterSelector": {"ray.io/cluster": "big"}}
SUBMIT = 'ray job submit --submission-id "$RAY_JOB_SUBMISSION_ID" '
REFUSED = "error ray-invalid-spec"


def rule(policy, seconds):
    return {"policy": policy, "condition": {"jobStatus": "FAILED", "ttlSeconds": seconds}}


def rules(*items):
    return {SHUTDOWN: DELETE, "spec deletionStrategy deletionRules": list(items)}


JOB_ROWS = [
    # The submitter
    (SUBMITTER, "1.4", ""),
    (SUBMITTER | {f"{SUBMITTER_MAIN} command": ["op", "run", "--"]}, "1.4", "error ray-submitter-command command"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} command": ["sh", "-c", SUBMIT]}, "1.1", ""),
    (SUBMITTER | {f"{SUBMITTER_MAIN} command": ["sh", "-c", SUBMIT]}, "1.0", "error ray-submitter-command command"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} command": ["sh", "-c", SUBMIT + "--no-wait"]}, "1.4", ""),
    (
        SUBMITTER | {f"{SUBMITTER_MAIN} command": ["sh", "-c", SUBMIT + "--no-wait"]},
        "1.5",
        "error ray-submitter-command command",
    ),
    (SUBMITTER | {f"{SUBMITTER_MAIN} args": ["-v"]}, "1.2", "error ray-submitter-command args"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} args": ["-v"]}, "1.3", "warning ray-submitter-command args"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} resources limits": GPU}, "1.4", "error ray-submitter-accelerator nvidia.com/gpu"),
    (SUBMITTER | {f"{SUBMITTER_MAIN} resources limits nvidia.com/gpu": "0"}, "1.4", ""),
    ({"spec submitterPodTemplate": template("submitter")}, "1.4", "error ray-submitter-restart spec"),
    (
        {f"{JOB_HEAD} template spec imagePullSecrets": [{"name": "registry"}]},
        "1.4",
        "warning ray-default-submitter imagePullSecrets",
    ),
    ({f"{JOB_HEAD} template spec imagePullSecrets": [{"name": "a"}], "spec submissionMode": "HTTPMode"}, "1.4", ""),
    # The entrypoint
    *(
        ({"spec entrypoint": text}, "1.3", "error ray-entrypoint entrypoint")
        for text in ("cd /a && python a.py", "a; b", "a | b", "a > log", "a # why", "a\nb", "a 'b", "")
    ),
    *(
        ({"spec entrypoint": text}, "1.3", "")
        for text in ("bash -c 'cd /a && b $C'", 'python -c "a; b(1)"', "a \\\n b\n", "a b#c", r"a \; \$B")
    ),
    ({"spec entrypoint": "a && b"}, "1.2", ""),
    ({"spec entrypoint": "a && b", "spec submissionMode": "HTTPMode"}, "1.4", ""),
    ({"spec entrypoint": 'a "$HOME"'}, "1.4", "warning ray-submitter-expansion entrypoint"),
    ({"spec entrypoint": "a $(b $(c))"}, "1.4", "warning ray-submitter-expansion entrypoint"),
    ({"spec entrypoint": DELETE}, "1.4", "error ray-entrypoint spec"),
    ({"spec entrypoint": DELETE, "spec submissionMode": "InteractiveMode"}, "1.4", ""),
    ({"spec entrypointResources": "a=1"}, "1.4", "error ray-entrypoint entrypointResources"),
    ({"spec entrypointNumGpus": 1}, "1.4", "warning ray-unschedulable entrypointNumGpus"),
    ({"spec entrypointNumGpus": 1, f"{JOB_HEAD} rayStartParams num-gpus": "1"}, "1.4", ""),
    *(
        ({"spec runtimeEnvYAML": text}, "1.4", "error ray-runtime-env runtimeEnvYAML")
        for text in (
            "pip: [unclosed",
            "- pip",
            "env_vars: {SEED: 7}",
            "env_vars: [{name: A}]",
            "envVars: {A: b}",
            "{pip: [a], conda: b}",
            "working_dir: s3://bucket/folder",
        )
    ),
    ({"spec runtimeEnvYAML": "{env_vars: {SEED: '7'}, working_dir: /app, a_plugin: 1}"}, "1.4", ""),
    ({"spec runtimeEnvYAML": "env_vars: {PATH: '/a:${PATH}'}"}, "1.2", ""),
    (
        {"spec runtimeEnvYAML": "env_vars: {PATH: '/a:${PATH}'}"},
        "1.3",
        "warning ray-submitter-expansion runtimeEnvYAML",
    ),
    ({"spec metadata owner": "me"}, "1.6", f"{REFUSED} metadata"),
    ({"spec metadata owner": "me"}, "1.7", ""),
    ({"spec metadata owner": "me", "spec rayClusterSpec rayVersion": "2.46.0"}, "1.6", ""),
    # Modes and clusters
    ({"spec submissionMode": "HttpMode"}, "1.4", "error invalid-value submissionMode"),
    ({"spec submissionMode": "SidecarMode"}, "1.4", f"{REFUSED} submissionMode"),
    ({"spec submissionMode": "SidecarMode"}, "1.5", ""),
    ({"spec submissionMode": "SidecarMode"} | SUBMITTER, "1.5", f"{REFUSED} submitterPodTemplate"),
    ({"spec submissionMode": "HTTPMode"} | SUBMITTER, "1.4", "warning ray-ignored-field submitterPodTemplate"),
    (
        {"spec submissionMode": "InteractiveMode", "spec entrypoint": DELETE, "spec backoffLimit": 1},
        "1.4",
        f"{REFUSED} backoffLimit",
    ),
    ({"spec rayClusterSpec": DELETE}, "1.4", f"{REFUSED} spec"),
    (SELECTED, "1.4", ""),
    (SELECTED | {"spec clusterSelector": {"app": "big"}}, "1.4", f"{REFUSED} clusterSelector"),
    (SELECTED | {"spec suspend": True}, "1.4", f"{REFUSED} suspend"),
    (SELECTED | {"spec backoffLimit": 1}, "1.5", ""),
    (SELECTED | {"spec backoffLimit": 1}, "1.6", f"{REFUSED} backoffLimit"),
    ({"spec activeDeadlineSeconds": 0}, "1.4", f"{REFUSED} activeDeadlineSeconds"),
    ({"metadata name": "a" * 47}, "1.4", ""),
    ({"metadata name": "a" * 48}, "1.4", "error workload-name name"),
    ({"metadata name": "a" * 48}, "1.3", "warning workload-name name"),
    ({"metadata": {"generateName": "a" * 42 + "-"}}, "1.4", "error workload-name generateName"),
    ({f"{JOB_HEAD} template spec containers 0 ports": ports(http=9090)}, "1.4", "error ray-head-ports ports"),
    ({f"{JOB_HEAD} rayStartParams dashboard-port": "9000"}, "1.6", "error ray-head-ports dashboard-port"),
    ({f"{JOB_HEAD} rayStartParams dashboard-host": "127.0.0.1"}, "1.4", "error ray-dashboard dashboard-host"),
    ({f"{JOB_HEAD} rayStartParams include-dashboard": "false"}, "1.4", "error ray-dashboard include-dashboard"),
    # Clean-up
    ({SHUTDOWN: DELETE}, "1.4", "warning ray-no-shutdown spec"),
    ({SHUTDOWN: False, "spec ttlSecondsAfterFinished": 60}, "1.0", "error ray-ttl ttlSecondsAfterFinished"),
    ({"spec ttlSecondsAfterFinished": 60}, "1.4", ""),
    ({"spec ttlSecondsAfterFinished": -1}, "1.4", "error ray-ttl ttlSecondsAfterFinished"),
    (SELECTED | {"spec ttlSecondsAfterFinished": 60}, "1.4", "warning ray-ttl ttlSecondsAfterFinished"),
    ({SHUTDOWN: DELETE, "spec suspend": True}, "1.1", f"{REFUSED} suspend"),
    ({SHUTDOWN: DELETE, "spec deletionPolicy": "DeleteCluster"}, "1.4", "warning ray-feature-gate deletionPolicy"),
    (rules(rule("DeleteWorkers", 0), rule("DeleteCluster", 9)), "1.5", "warning ray-feature-gate deletionStrategy"),
    (rules(rule("DeleteWorkers", 0), rule("DeleteCluster", 9)), "1.6", ""),
    (rules(rule("DeleteWorkers", 9), rule("DeleteCluster", 0)), "1.6", f"{REFUSED} ttlSeconds"),
    (rules(rule("DeleteSelf", 0), rule("DeleteSelf", 9)), "1.6", f"{REFUSED} -"),
    (rules(rule("DeleteSelf", 0)) | {SHUTDOWN: True}, "1.6", f"{REFUSED} shutdownAfterJobFinishes"),
    (rules(rule("DeleteCluster", 0)) | SELECTED, "1.6", f"{REFUSED} policy"),
    (
        rules(rule("DeleteWorkers", 0)) | {"spec rayClusterSpec enableInTreeAutoscaling": True},
        "1.6",
        f"{REFUSED} policy",
    ),
    ({"spec deletionStrategy onSuccess policy": "DeleteSelf"}, "1.6", f"{REFUSED} deletionStrategy"),
]


@pytest.mark.parametrize(("changes", "version", "expected"), JOB_ROWS)
def test_ray_job(changes, version, expected):
    assert said(RAY_JOB, changes, {"kuberay": version}) == expected


def test_a_prefix_in_the_submitter_is_offered_as_a_wrapper():
    job = changed(RAY_JOB, SUBMITTER | {f"{SUBMITTER_MAIN} command": ["/op/bin/op", "run", "--"]})
    (found,) = diagnostics(job, {})
    assert found.help == "remove it, and put `wrapper: [/op/bin/op, run, --]` in a Profile"


def test_a_fault_inside_a_block_of_yaml_is_at_its_own_line():
    text = """\
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: a}
spec:
  entrypoint: python a.py
  clusterSelector: {ray.io/cluster: big}
  runtimeEnvYAML: |
    env_vars:
      NAME: a
      SEED: 7
"""
    (found,) = kubeply.lint(text)
    assert (found.code, found.line, found.column, found.help) == ("ray-runtime-env", 10, 7, 'write `"7"`')
