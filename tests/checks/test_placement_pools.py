"""Pools that make nodes to fit, groups that take a whole domain, and what an operator makes under a quota."""

import pytest

from support.inventories import GPU, HOST, ZONE, expect, job, node, pod, pytorch, said, template, thing

AWS, AZURE = "karpenter.k8s.aws/instance-", "karpenter.azure.com/sku-"
TYPE = "node.kubernetes.io/instance-type"
NEVER, GANG = "warning unschedulable at", "warning gang-does-not-fit at"


def node_pool(*requirements, labels=None, **spec):
    own = [{"key": key, "operator": operator, "values": values} for key, operator, *values in requirements]
    spec["template"] = {"metadata": {"labels": labels or {}}, "spec": {"requirements": own}}
    return thing("karpenter.sh/v1", "NodePool", "burst", spec=spec)


def job_set(key, **sizes):
    jobs = [
        {
            "name": name,
            "replicas": copies,
            "template": {"spec": {"parallelism": n, "completions": n, "template": template(4)}},
        }
        for name, (copies, n) in sizes.items()
    ]
    annotations = {"alpha.jobset.sigs.k8s.io/exclusive-topology": key}
    return thing("jobset.x-k8s.io/v1alpha2", "JobSet", "work", "ml", None, annotations, spec={"replicatedJobs": jobs})


def lws(groups):
    spec = {"replicas": groups, "leaderWorkerTemplate": {"size": 2, "workerTemplate": template(1)}}
    annotations = {"leaderworkerset.sigs.k8s.io/exclusive-topology": ZONE}
    return thing("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "work", "ml", None, annotations, spec=spec)


@pytest.mark.parametrize(
    ("pool", "work", "wanted"),
    [
        (node_pool((ZONE, "In", "a")), pod(nodeSelector={"topology.ebs.csi.aws.com/zone": "a"}), None),
        (node_pool((ZONE, "In", "a")), pod(nodeSelector={"topology.ebs.csi.aws.com/zone": "b"}), NEVER),
        (
            node_pool(("beta.kubernetes.io/arch", "In", "arm64")),
            pod(nodeSelector={"kubernetes.io/arch": "amd64"}),
            NEVER,
        ),
        (node_pool(), pod(nodeSelector={TYPE: "m5.large", "karpenter.sh/capacity-type": "spot"}), None),
        (node_pool(), pod(nodeSelector={"node.kubernetes.io/lifecycle": "spot"}), NEVER),
        (
            node_pool(labels={"node-role.kubernetes.io/ml": ""}),
            pod(nodeSelector={"node-role.kubernetes.io/ml": ""}),
            None,
        ),
        (node_pool((f"{AWS}cpu", "In", "4", "16")), pod(15), None),
        (node_pool((f"{AWS}cpu", "In", "4", "16")), pod(16), f"{NEVER} cpu ... makes nodes with at most 15940m"),
        (node_pool((f"{AWS}cpu", "Lt", "9"), (f"{AWS}cpu", "Gt", "1")), pod(7), None),
        (node_pool((f"{AWS}cpu", "Lt", "9"), (f"{AWS}cpu", "Gt", "1")), pod(8), f"{NEVER} cpu"),
        (node_pool((f"{AWS}cpu", "Gt", "1")), pod(90), None),
        (node_pool((f"{AZURE}memory", "Lt", "1025")), pod(), f"{NEVER} memory"),
        (node_pool((f"{AZURE}memory", "Lte", "2048")), pod(), None),
        (node_pool((f"{AWS}gpu-count", "In", "1", "4")), pod(gpus=4), None),
        (node_pool((f"{AWS}gpu-count", "In", "1", "4")), pod(gpus=8), f"{NEVER} {GPU} ... at most 4"),
        (node_pool((f"{AWS}gpu-name", "DoesNotExist")), pod(gpus=1), f"{NEVER} {GPU} ... makes no node with"),
        (node_pool((f"{AWS}gpu-name", "In", "l4")), pod(gpus=8), None),
        (node_pool((f"{AWS}gpu-manufacturer", "In", "amd")), pod(gpus=1), NEVER),
        (node_pool((f"{AWS}gpu-manufacturer", "In", "nvidia")), pod(gpus=1), None),
        (node_pool((f"{AWS}category", "In", "c", "m", "r")), pod(gpus=1), NEVER),
        (node_pool((f"{AWS}category", "In", "c", "g")), pod(gpus=1), None),
        (node_pool((f"{AWS}category", "NotIn", "t")), pod(gpus=1), None),
        (node_pool((f"{AZURE}family", "In", "D", "N")), pod(gpus=1), None),
        (node_pool((f"{AZURE}family", "In", "D")), pod(gpus=1), NEVER),
        (node_pool((TYPE, "In", "g5.xlarge", "g5.2xlarge")), pod(7, 1), None),
        (node_pool((TYPE, "In", "g5.xlarge", "g5.2xlarge")), pod(8, 1), f"{NEVER} cpu"),
        (node_pool((TYPE, "In", "m5.metal")), pod(90), None),
        (node_pool((TYPE, "In", "Standard_NC24ads_A100_v4")), pod(20, 1), None),
        (node_pool(), pod(3, nodeSelector={TYPE: "m5.large"}), f"{NEVER} cpu"),
    ],
)
def test_karpenter(workspace, pool, work, wanted):
    expect(said(workspace, work, pool), *filter(None, [wanted]))


@pytest.mark.parametrize(("workers", "wanted"), [(8, None), (9, GANG)])
def test_a_limit_on_nodes_bounds_a_pool_of_known_size(workspace, workers, wanted):
    pool = node_pool((f"{AWS}gpu-count", "In", "4"), limits={"nodes": "2"})
    expect(said(workspace, pytorch(template(), workers, template(gpus=1)), pool), *filter(None, [wanted]))


ZONES = [node("a", labels={ZONE: "a"}, most=1), node("b", labels={ZONE: "b"}, most=9)]


@pytest.mark.parametrize(
    ("inventory", "work", "wanted"),
    [
        (ZONES, job_set(ZONE, train=(2, 2)), None),
        (ZONES, job_set(ZONE, train=(3, 1)), f"{GANG} replicas ... can hold only 2"),
        (ZONES, job_set(ZONE, train=(2, 3)), f"{GANG} ... can hold only 3"),
        (ZONES, job_set(ZONE, train=(2, 1), rate=(1, 1)), f"{GANG} ... 3 groups each need a whole `{ZONE}`"),
        (ZONES, job_set(HOST, train=(10, 2)), None),
        (ZONES, job_set(HOST, train=(11, 1)), GANG),
        (ZONES, job_set(HOST, train=(1, 3)), GANG),
        (ZONES, job_set("example.com/rack", train=(1, 1)), "error unschedulable ... example.com/rack"),
        (node_pool((ZONE, "In", "a", "b")), job_set(ZONE, train=(2, 9)), None),
        (node_pool((ZONE, "In", "a", "b")), job_set(ZONE, train=(3, 1)), GANG),
        (node_pool(), job_set(ZONE, train=(9, 1)), None),
        (ZONES, lws(2), None),
        (ZONES, lws(3), "warning rollout-has-no-room at replicas"),
    ],
)
def test_groups_that_take_a_whole_domain(workspace, inventory, work, wanted):
    expect(said(workspace, work, inventory), *filter(None, [wanted]))


@pytest.mark.parametrize(
    ("hard", "work", "wanted"),
    [
        ({"services": 5}, pytorch(template(), 4, template()), None),
        ({"services": 5}, pytorch(template(), 5, template()), "error resource-quota at replicas ... 6 of `services`"),
        ({"count/jobs.batch": 3}, job_set(ZONE, train=(2, 1), rate=(1, 1)), None),
        ({"count/jobs.batch": 2}, job_set(ZONE, train=(2, 1), rate=(1, 1)), "error resource-quota at replicas"),
        ({"count/statefulsets.apps": 3}, lws(3), "warning rollout-has-no-room at replicas ... 4 of"),
    ],
)
def test_what_an_operator_makes_counts_against_a_quota(workspace, hard, work, wanted):
    quota = thing("v1", "ResourceQuota", "objects", "ml", spec={"hard": hard})
    expect(said(workspace, work, quota), *filter(None, [wanted]))


@pytest.mark.parametrize(
    ("revision", "kubernetes", "is_warned"),
    [("1-27-1", "1.33", False), ("1-27-1", "1.32", True), ("1-26-0", "1.34", True), ("stable", "1.34", True)],
)
def test_istio_makes_its_proxy_a_native_sidecar_from_1_27(workspace, revision, kubernetes, is_warned):
    namespace = thing("v1", "Namespace", "ml", None, {"istio.io/rev": revision})
    expect(said(workspace, job(), namespace, kubernetes), *["warning mesh-sidecar"] * is_warned)
