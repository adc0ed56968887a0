"""LimitRanges, quotas, RuntimeClasses, Pod Security and meshes."""

import pytest

from support.inventories import GPU, container, deployment, expect, job, node, pod, pytorch, said, template, thing

RANGE = "error limit-range at"
QUOTA = "error resource-quota at"
SECURITY = "error pod-security at"
HARDENED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "seccompProfile": {"type": "RuntimeDefault"},
    "capabilities": {"drop": ["ALL"]},
}


def asking(**resources):
    return pod(containers=[container(resources=resources)])


def limit_range(name="limits", sort="Container", **item):
    return thing("v1", "LimitRange", name, "ml", spec={"limits": [{"type": sort} | item]})


def quota(hard, namespace="ml", **spec):
    return thing("v1", "ResourceQuota", "cap", namespace, spec={"hard": hard} | spec)


def namespace(level=None, version=None, labels=None, annotations=None):
    labels = dict(labels or {})
    for key, value in (("enforce", level), ("enforce-version", version)):
        labels |= {f"pod-security.kubernetes.io/{key}": value} if value else {}
    return thing("v1", "Namespace", "ml", None, labels, annotations)


def of_class(operator, *values):
    return {
        "scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": values}]}
    }


def secured(**context):
    return pod(containers=[container(securityContext=HARDENED | context)])


@pytest.mark.parametrize(
    ("inventory", "work", "wanted"),
    [
        (limit_range(default={"cpu": "1"}), asking(requests={"cpu": "2"}), f"{RANGE} cpu ... default limit, 1"),
        (limit_range(default={"cpu": "1"}), asking(limits={"cpu": "2"}), None),
        (limit_range(max={"cpu": "1"}), asking(), None),
        (limit_range(max={"cpu": "1"}), pod(2), f"{RANGE} cpu ... at most 1"),
        (limit_range(min={"cpu": "2"}), pod(1), f"{RANGE} cpu ... at least 2"),
        (limit_range(maxLimitRequestRatio={"cpu": "2"}), asking(requests={"cpu": 1}, limits={"cpu": 2}), None),
        (
            limit_range(maxLimitRequestRatio={"cpu": "2"}),
            asking(requests={"cpu": 1}, limits={"cpu": 3}),
            f"{RANGE} cpu",
        ),
        (
            limit_range(maxLimitRequestRatio={"cpu": "2"}),
            asking(requests={"cpu": 1}),
            f"{RANGE} resources ... no `cpu` limit",
        ),
        (
            limit_range(sort="Pod", max={"cpu": "3"}),
            pod(containers=[container(2), container(2, name="b")]),
            f"{RANGE} cpu ... of 4",
        ),
        (
            limit_range(defaultRequest={"cpu": "2"}),
            pod(containers=[container(resources={})], resources={"requests": {"cpu": 1}}),
            RANGE,
        ),
        (
            [limit_range("a", default={"cpu": "1"}), limit_range("b", default={"cpu": "4"})],
            asking(requests={"cpu": 2}),
            None,
        ),
        ([limit_range(defaultRequest={"cpu": "9"}), node("a")], asking(), "error unschedulable ... needs 9"),
        (quota({"cpu": "1"}), pod(1), None),
        (quota({"cpu": "1"}), pod(2), f"{QUOTA} cpu ... `cap` allows 1"),
        (quota({"cpu": "1"}, "other"), pod(2), None),
        (quota({"limits.cpu": "9"}), asking(requests={"cpu": 1}), f"{QUOTA} resources ... must state `limits.cpu`"),
        ([quota({"limits.cpu": "9"}), limit_range(default={"cpu": "2"})], asking(requests={"cpu": 1}), None),
        (quota({"cpu": "9"}), pod(initContainers=[{"name": "fetch", "image": "a:1"}]), f"{QUOTA} initContainers"),
        (quota({f"requests.{GPU}": "4"}), pod(gpus=5), f"{QUOTA} {GPU}"),
        (quota({f"limits.{GPU}": "4"}), pod(gpus=5), None),
        (quota({"pods": "0"}, scopes=["BestEffort"]), pod(), None),
        (quota({"pods": "0"}, scopes=["BestEffort"]), asking(), QUOTA),
        (quota({"cpu": "1"}, scopes=["Terminating"]), pod(2), None),
        (quota({"cpu": "1"}, scopes=["Terminating"]), pod(2, activeDeadlineSeconds=9), QUOTA),
        (quota({"pods": "0"}, **of_class("In", "high")), pod(priorityClassName="high"), f"{QUOTA} priorityClassName"),
        (quota({"pods": "0"}, **of_class("In", "high")), pod(), None),
        (
            [
                quota({"pods": "0"}, **of_class("NotIn", "low")),
                thing("scheduling.k8s.io/v1", "PriorityClass", "low", globalDefault=True),
            ],
            pod(),
            None,
        ),
        (quota({"cpu": "3"}), job(9), None),
        (
            quota({"cpu": "3"}),
            pytorch(template(), 3, template()),
            "warning gang-does-not-fit at replicas ... take 4 of `cpu`",
        ),
        (quota({"pods": "2"}), deployment(2, template()), "warning rollout-has-no-room at replicas: an update"),
        (namespace("baseline"), pod(), None),
        (namespace("baseline"), pod(hostIPC=True), f"{SECURITY} hostIPC"),
        (namespace("baseline"), secured(capabilities={"add": ["IPC_LOCK"]}), f"{SECURITY} add ... IPC_LOCK"),
        (namespace("baseline"), pod(volumes=[{"name": "a", "nfs": {"server": "a", "path": "/a"}}]), None),
        (namespace("baseline"), pod(securityContext={"sysctls": [{"name": "net.ipv4.tcp_rmem", "value": "1"}]}), None),
        (
            namespace("baseline", "v1.31"),
            pod(securityContext={"sysctls": [{"name": "net.ipv4.tcp_rmem", "value": "1"}]}),
            SECURITY,
        ),
        (namespace("restricted"), secured(), None),
        (namespace("restricted"), pod(), f"{SECURITY} containers ... `runAsNonRoot` ... `capabilities.drop`"),
        (namespace("restricted"), secured(runAsNonRoot=False), f"{SECURITY} runAsNonRoot"),
        (namespace("restricted", "v1.21"), secured(capabilities={}), None),
        (namespace(labels={"pod-security.kubernetes.io/warn": "restricted"}), pod(), None),
    ],
)
def test_a_pod(workspace, inventory, work, wanted):
    expect(said(workspace, work, inventory), *filter(None, [wanted]))


def test_a_runtime_class_adds_its_overhead_selector_and_tolerations(workspace):
    scheduling = {"nodeSelector": {"sandbox": "kata"}, "tolerations": [{"key": "sandbox", "operator": "Exists"}]}
    kata = thing("node.k8s.io/v1", "RuntimeClass", "kata", overhead={"podFixed": {"cpu": "1"}}, scheduling=scheduling)
    inventory = [kata, node("big", 99), node("sandboxed", labels={"sandbox": "kata"}, taints=["sandbox"])]
    expect(said(workspace, pod(7, runtimeClassName="kata"), inventory))
    expect(said(workspace, pod(8, runtimeClassName="kata"), inventory), "error unschedulable at cpu ... needs 9")
    work = pod(runtimeClassName="kata", nodeSelector={"sandbox": "gvisor"})
    expect(said(workspace, work, inventory), "error runtime-class-conflict at sandbox")


CLAIM = {"accessModes": ["ReadWriteOnce"], "storageClassName": "fast", "resources": {"requests": {"storage": "10Gi"}}}
BALANCER = thing("v1", "Service", "web", "ml", spec={"type": "LoadBalancer", "ports": [{"port": 80}]})


@pytest.mark.parametrize(
    ("inventory", "wanted"),
    [
        (quota({"requests.storage": "10Gi", "services.loadbalancers": "1"}), None),
        (quota({"requests.storage": "9Gi"}), f"{QUOTA} storage"),
        (quota({"fast.storageclass.storage.k8s.io/persistentvolumeclaims": "0"}), f"{QUOTA} storageClassName"),
        (quota({"services.loadbalancers": "0"}), f"{QUOTA} type"),
        (quota({"count/services": "0"}), f"{QUOTA} kind"),
        (limit_range(sort="PersistentVolumeClaim", max={"storage": "5Gi"}), f"{RANGE} storage ... above the maximum"),
    ],
)
def test_claims_and_services(workspace, inventory, wanted):
    objects = [thing("v1", "PersistentVolumeClaim", "data", "ml", spec=CLAIM), BALANCER]
    expect(said(workspace, objects, inventory), *filter(None, [wanted]))


def test_a_stateful_sets_claims_add_up(workspace):
    work = deployment(
        3, template(), "StatefulSet", volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": CLAIM}]
    )
    expect(
        said(workspace, work, quota({"requests.storage": "25Gi"})), "warning rollout-has-no-room at storage ... 30Gi"
    )


ISTIO = namespace(labels={"istio-injection": "enabled"})


def marked(work, **metadata):
    for key, values in metadata.items():
        work["spec"]["template"]["metadata"].setdefault(key, {}).update(values)
    return work


@pytest.mark.parametrize(
    ("inventory", "work", "wanted"),
    [
        (ISTIO, job(), "warning mesh-sidecar ... Istio"),
        (ISTIO, deployment(1, template()), None),
        (ISTIO, marked(job(), labels={"sidecar.istio.io/inject": "false"}), None),
        (ISTIO, marked(job(), annotations={"sidecar.istio.io/nativeSidecar": "true"}), None),
        (ISTIO, job(hostNetwork=True), None),
        (namespace(annotations={"linkerd.io/inject": "enabled"}), job(), "warning mesh-sidecar ... Linkerd"),
        ([ISTIO, node("a", most=9)], deployment(1, template(8)), "warning unschedulable at cpu ... 8100m"),
        ([ISTIO, limit_range(max={"cpu": "1"})], pod(), "warning limit-range ... istio-"),
        (namespace("baseline", labels={"istio.io/rev": "stable"}), pod(), "warning pod-security ... NET_ADMIN"),
    ],
)
def test_a_mesh(workspace, inventory, work, wanted):
    expect(said(workspace, work, inventory)[:1], *filter(None, [wanted]))
