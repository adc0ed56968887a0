"""Autoscalers, disruption budgets and volumes."""

import pytest

from support.objects import obj, said, stream, workload


def scaler(name="web", kind="Deployment", own="scaler", **spec):
    target = {"apiVersion": "apps/v1", "kind": kind, "name": name}
    return obj("HorizontalPodAutoscaler", own, spec={"scaleTargetRef": target, "maxReplicas": 5, **spec})


@pytest.mark.parametrize(
    ("objects", "wanted"),
    [
        ([workload(), scaler()], []),
        ([workload(), scaler("web-v2")], ['warning missing-object: "name": "web-v2"']),
        ([workload(), scaler(kind="StatefulSet")], ['warning autoscaler: "kind": "StatefulSet"']),
        ([scaler(kind="DaemonSet")], ['error autoscaler: "kind": "DaemonSet"']),
        ([workload(container={"resources": {}}), scaler()], ['warning autoscaler: "scaleTargetRef": {']),
        ([workload(container={"resources": {"limits": {"cpu": 1}}}), scaler()], []),
        (
            [
                workload(container={"resources": {}}),
                scaler(),
                obj("LimitRange", "l", spec={"limits": [{"type": "Container", "default": {"cpu": 1}}]}),
            ],
            [],
        ),
        (
            [workload(), scaler(), obj("ScaledObject", "keda", spec={"scaleTargetRef": {"name": "web"}})],
            ['warning autoscaler: "name": "web"'] * 2,
        ),
    ],
)
def test_autoscalers(objects, wanted):
    assert said(*objects) == wanted


def test_replicas_under_an_autoscaler_matter_only_to_argo_cd():
    objects = workload(replicas=2), scaler()
    assert said(*objects) == []
    assert said(*objects, operators={"argo-cd": "3.1"}) == ['warning pinned-replicas: "replicas": 2']


def budget(name="budget", **spec):
    return obj("PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": "web"}}, **spec})


@pytest.mark.parametrize(
    ("replicas", "key", "value", "blocks"),
    [
        (1, "minAvailable", 1, True),
        (2, "minAvailable", 1, False),
        (3, "minAvailable", "67%", True),
        (3, "minAvailable", "66%", False),
        (3, "maxUnavailable", 0, True),
        (3, "maxUnavailable", "1%", False),
        (0, "minAvailable", 1, False),
    ],
)
def test_budgets(replicas, key, value, blocks):
    found = said(workload(replicas=replicas), budget(**{key: value}))
    assert [each.partition('": ')[0] for each in found] == [f'warning blocks-drains: "{key}'] * blocks


def test_a_budget_counts_an_autoscalers_minimum_spares_jobs_and_stands_alone():
    assert said(workload(), scaler(minReplicas=2), budget(minAvailable=1)) == []
    assert said(workload(kind="Job"), budget(maxUnavailable=0)) == []
    twice = budget(maxUnavailable=1), budget("again", maxUnavailable=1)
    assert said(workload(replicas=3), *twice) == ['warning blocks-drains: "selector": {'] * 2


def claim(mode="ReadWriteOnce", size="10Gi", **spec):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": size}}, **spec}
    return obj("PersistentVolumeClaim", "data", spec=spec)


def user(name="web", node=None, **spec):
    pod = {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}
    return workload(name, pod=pod | ({"nodeSelector": {"kubernetes.io/hostname": node}} if node else {}), **spec)


RECREATE = {"strategy": {"type": "Recreate"}}


@pytest.mark.parametrize(
    ("users", "on_one_node", "in_one_pod"),
    [
        ([user(**RECREATE)], 0, 0),
        ([user()], 1, 1),
        ([user(node="a")], 0, 1),
        ([user(replicas=2, **RECREATE)], 1, 1),
        ([user(kind="Job", parallelism=2)], 1, 1),
        ([user("one", kind="Job"), user("two", kind="Job")], 0, 0),
        ([user("one", "a", **RECREATE), user("two", "a", **RECREATE)], 0, 2),
        ([user("one", "a", **RECREATE), user("two", "b", **RECREATE)], 2, 2),
    ],
)
def test_claims_that_cannot_be_shared(users, on_one_node, in_one_pod):
    warning = ['warning unshared-volume: "claimName": "data"']
    assert said(claim(), *users) == warning * on_one_node
    assert said(claim("ReadWriteOncePod"), *users) == warning * in_one_pod
    assert said(claim("ReadWriteMany"), *users) == []


VOLUME = obj(
    "PersistentVolume",
    "disk",
    spec={
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "manual",
        "nfs": {"server": "files", "path": "/"},
    },
)
DISKS = obj("StorageClass", "fast", provisioner="ebs.csi.aws.com")


@pytest.mark.parametrize(
    ("wanting", "wanted"),
    [
        (claim(volumeName="disk", storageClassName="manual"), None),
        (claim(size="11Gi", volumeName="disk", storageClassName="manual"), 'error unbound-claim: "storage": "11Gi"'),
        (claim("ReadWriteMany", volumeName="disk", storageClassName="manual"), 'error unbound-claim: "ReadWriteMany"'),
        (claim(volumeName="disk", storageClassName="fast"), 'error unbound-claim: "storageClassName": "fast"'),
        (claim(volumeName="disk"), 'warning unbound-claim: "volumeName": "disk"'),
        (claim(storageClassName="manual"), None),
        (claim(size="11Gi", storageClassName="manual"), 'warning unbound-claim: "storage": "11Gi"'),
        (claim("ReadWriteMany", storageClassName="fast"), 'warning unbound-claim: "ReadWriteMany"'),
        (claim(storageClassName="gold"), 'error missing-object: "storageClassName": "gold"'),
    ],
)
def test_claims_that_cannot_be_bound(wanting, wanted, workspace):
    held = workspace.write("held.yaml", stream([VOLUME, DISKS]))
    assert said(wanting, inventory=[held]) == ([wanted] if wanted else [])


def test_a_claim_with_no_class_needs_a_default_one(workspace):
    assert said(claim(), DISKS) == []
    assert said(claim(), inventory=[workspace.write("a.yaml", stream([DISKS]))]) == ['warning unbound-claim: "spec": {']
    marked = {"name": "fast", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    assert said(claim(), inventory=[workspace.write("b.yaml", stream([DISKS | {"metadata": marked}]))]) == []
