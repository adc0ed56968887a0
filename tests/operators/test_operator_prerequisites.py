"""What a workload needs of its cluster beyond its operator: a webhook that sees it, and the group that it names."""

import json

import pytest
from test_dependents import JOB_SET, LWS, VOLCANO

from support.inventories import job, thing
from support.workloads import changed

NAME = "kubernetes.io/metadata.name"


def codes(workspace, objects, inventory=()):
    (workspace.root / "work.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
    (workspace.root / "cluster.yaml").write_text("\n---\n".join(map(json.dumps, inventory)))
    more = ("--inventory", "cluster.yaml") if inventory else ()
    found = json.loads(workspace.run("lint", "work.yaml", *more, "--diagnostics", "json").stderr or "[]")
    return ", ".join(f"{each['severity']} {each['code']}" for each in found)


def webhook(service, resource, key, operator, *values):
    expression = {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
    hook = {
        "name": "mutate.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"name": service, "namespace": "system"}},
        "namespaceSelector": {"matchExpressions": [expression]},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [resource]}],
    }
    return thing(
        "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", f"for-{len(values)}", webhooks=[hook]
    )


def namespace(**labels):
    return thing("v1", "Namespace", "ml", labels=labels)


SKIPPED = "warning webhook-namespace"
WEBHOOK_ROWS = [
    (LWS, [webhook("lws-webhook-service", "pods", NAME, "In", "serving")], SKIPPED),
    (LWS, [webhook("lws-webhook-service", "pods", NAME, "In", "ml")], ""),
    (LWS, [webhook("lws-a", "pods", NAME, "In", "serving"), webhook("lws-b", "pods", NAME, "In", "ml", "web")], ""),
    (LWS, [webhook("istiod", "pods", NAME, "In", "serving")], ""),
    (LWS, [webhook("lws-webhook-service", "pods", "team", "Exists")], ""),  # its labels are out of sight
    (LWS, [webhook("lws-webhook-service", "pods", "team", "Exists"), namespace(tier="a")], SKIPPED),
    (LWS, [webhook("lws-webhook-service", "pods", "team", "Exists"), namespace(team="a")], ""),
    (JOB_SET, [webhook("jobset-webhook-service", "jobsets", NAME, "NotIn", "ml")], SKIPPED),
    (JOB_SET, [webhook("kueue-webhook-service", "jobsets", NAME, "NotIn", "ml")], ""),
    (VOLCANO, [webhook("volcano-admission-service", "jobs", NAME, "NotIn", "ml")], SKIPPED),
    (VOLCANO, [webhook("volcano-admission-service", "pods", NAME, "NotIn", "ml")], ""),
]


@pytest.mark.parametrize(("workload", "inventory", "expected"), WEBHOOK_ROWS)
def test_a_namespace_that_the_webhook_passes_over(workspace, workload, inventory, expected):
    assert codes(workspace, [changed(workload, {"metadata namespace": "ml"})], inventory) == expected


BY_VOLCANO = {
    "spec template metadata annotations scheduling.k8s.io/group-name": "gang",
    "spec template spec schedulerName": "volcano",
}
BY_PLUGIN = {"spec template metadata labels scheduling.x-k8s.io/pod-group": "gang"}


@pytest.mark.parametrize(
    ("api_version", "member"),
    [("scheduling.volcano.sh/v1beta1", BY_VOLCANO), ("scheduling.x-k8s.io/v1alpha1", BY_PLUGIN)],
)
@pytest.mark.parametrize(
    ("place", "size", "expected"),
    [("ml", 4, ""), ("ml", 2, ""), ("ml", 5, "warning pod-group-size"), ("other", 4, "warning missing-object")],
)
def test_a_pod_group_beside_its_pods(workspace, api_version, member, place, size, expected):
    group = thing(api_version, "PodGroup", "gang", place, spec={"minMember": size})
    assert codes(workspace, [group, changed(job(4), member)]) == expected
