"""Which pools can take a pod, and how many pods they hold at once."""

import itertools
import random

import pytest

from kubeply.checks.placement.nodes import matching
from support.inventories import (
    GPU,
    HOST,
    REQUIRED,
    ZONE,
    container,
    deployment,
    expect,
    job,
    node,
    pod,
    pytorch,
    said,
    template,
    thing,
)

NEVER = "error unschedulable at"
GANG = "warning gang-does-not-fit at replicas"
STUCK = "warning rollout-has-no-room at"
GENERAL = node("general", labels={"pool": "general", "tier": "2"})
H100 = node("h100", 64, 8, labels={"pool": "h100"}, taints=[GPU], most=2)
ANY_GPU = [{"key": GPU, "operator": "Exists"}]
SIBLINGS = {"labelSelector": {"matchLabels": {"app": "work"}}}


def affinity(*terms, field="matchExpressions"):
    terms = [{field: [{"key": key, "operator": how, "values": values} for key, how, *values in term]} for term in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def apart(key, sort="podAntiAffinity", **more):
    return {sort: {REQUIRED: [SIBLINGS | {"topologyKey": key} | more]}}


def spread(key, **more):
    return [SIBLINGS | {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"} | more]


def node_pool(requirements=(), taints=(), **spec):
    requirements = [{"key": key, "operator": how, "values": values} for key, how, *values in requirements]
    inner = {
        "requirements": requirements,
        "taints": list(taints),
        "startupTaints": [{"key": "x", "effect": "NoSchedule"}],
    }
    spec["template"] = {"metadata": {"labels": {"team": "ml"}}, "spec": inner}
    return thing("karpenter.sh/v1", "NodePool", "burst", spec=spec)


@pytest.mark.parametrize(
    ("work", "wanted"),
    [
        (pod(8), None),
        (pod("8001m"), f"{NEVER} cpu ... `general`, has 8 of cpu, and the pod needs 8001m"),
        (pod(8, containers=[container(8), container("100m", name="logs")]), f"{NEVER} cpu ... 8100m"),
        (pod(8, initContainers=[container(8, name="fetch")]), None),
        (pod(8, initContainers=[container(1, name="proxy", restartPolicy="Always")]), f"{NEVER} cpu ... needs 9"),
        (pod(1, resources={"limits": {"cpu": "9"}}), None),
        (pod(1, resources={"requests": {"cpu": "9"}}), f"{NEVER} cpu ... needs 9"),
        (pod(gpus=1), f"{NEVER} {GPU} ... a toleration for the taint {GPU}:NoSchedule"),
        (pod(gpus=8, tolerations=ANY_GPU), None),
        (pod(gpus=9, tolerations=ANY_GPU), f"{NEVER} {GPU} ... has 8 of {GPU}"),
        (pod(gpus=1, tolerations=[ANY_GPU[0] | {"effect": "NoExecute"}]), f"{NEVER} {GPU} ... taint"),
        (pod(gpus=1, tolerations=ANY_GPU, nodeSelector={"pool": "general"}), f"{NEVER} {GPU} ... has no {GPU}"),
        (pod(nodeSelector={"pool": "a100"}), f"{NEVER} pool ... none has `pool=a100`"),
        (pod(nodeSelector={"pool": "h100"}), f"{NEVER} pool ... taint"),
        (pod(nodeSelector={"kubernetes.io/os": "linux"}), None),
        (pod(affinity=affinity([("pool", "In", "a100")], [("tier", "Gt", "1")])), None),
        (pod(affinity=affinity([("tier", "Gt", "2")])), f"{NEVER} matchExpressions ... tier > 2"),
        (pod(affinity=affinity([("spot", "NotIn", "true"), ("spot", "DoesNotExist")])), None),
        (pod(nodeName="general"), None),
        (pod(gpus=1, nodeName="h100-77"), None),
        (pod(gpus=1, tolerations=ANY_GPU, nodeSelector={HOST: "h100-77"}), None),
        (pod(topologySpreadConstraints=spread(ZONE)), f"{NEVER} topologyKey ... {ZONE}"),
        (pod(topologySpreadConstraints=spread(ZONE, whenUnsatisfiable="ScheduleAnyway")), None),
        (pod(affinity=apart(ZONE)), None),
        (pod(affinity=apart(ZONE, "podAffinity")), f"{NEVER} topologyKey"),
        (pod(gpus=1, runtimeClassName="not-in-sight"), None),
    ],
)
def test_one_pod(workspace, work, wanted):
    expect(said(workspace, work, [GENERAL, H100]), *filter(None, [wanted]))


def test_with_no_node_in_the_inventory_nothing_is_judged(workspace):
    expect(said(workspace, [pod(999), GENERAL], thing("v1", "Namespace", "ml")))


def test_a_workload_at_zero_makes_no_pod(workspace):
    work = deployment(1, template(99))
    expect(said(workspace, work, GENERAL), NEVER)
    work["spec"]["replicas"] = 0
    expect(said(workspace, work, GENERAL))


def test_a_node_that_is_down_for_now_still_counts(workspace):
    taints = ["node.kubernetes.io/unschedulable", "ToBeDeletedByClusterAutoscaler"]
    expect(said(workspace, pod(), node("a", taints=taints, unschedulable=True)))


def test_a_pool_of_no_nodes_takes_nothing(workspace):
    expect(said(workspace, pod(), node("a", most=0)), f"{NEVER} ... max-nodes")


@pytest.mark.parametrize(
    "mark",
    [
        {"labels": {"eks.amazonaws.com/nodegroup": "a"}},
        {"labels": {"kubernetes.azure.com/agentpool": "a"}},
        {"annotations": {"kubeply.dev/extended-resource-toleration": "true"}},
    ],
)
def test_one_managed_node_brings_the_devices_toleration_to_every_pool(workspace, mark):
    inventory = [node("system", **mark), H100]
    expect(said(workspace, pod(gpus=1), inventory))
    expect(said(workspace, pod(nodeSelector={"pool": "h100"}), inventory), f"{NEVER} pool ... taint")


def test_nodes_of_one_pool_are_still_told_apart_by_name(workspace):
    nodes = [node(name, labels={"pool": "p"}) for name in "abc"]
    expect(said(workspace, pod(nodeSelector={HOST: "c"}), nodes))
    expect(said(workspace, pod(nodeSelector={HOST: "d"}), nodes), f"{NEVER} {HOST}")
    for others, wanted in (("ab", []), ("abc", [NEVER])):
        rule = affinity([("metadata.name", "NotIn", name) for name in others], field="matchFields")
        expect(said(workspace, pod(affinity=rule), nodes), *wanted)
    pinned = deployment(2, template(8, nodeSelector={HOST: "a"}), strategy={"type": "Recreate"})
    expect(said(workspace, pinned, nodes), f"{STUCK} replicas ... only 1")


def test_a_bound_volume_holds_a_pod_to_its_nodes(workspace):
    volume = thing("v1", "PersistentVolume", "disk")
    volume["spec"] = {"nodeAffinity": {"required": affinity([("pool", "In", "general")])["nodeAffinity"][REQUIRED]}}
    claim = thing("v1", "PersistentVolumeClaim", "data", "ml", spec={"volumeName": "disk"})
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    inventory = [GENERAL, H100, volume, claim]
    expect(said(workspace, pod(volumes=volumes), inventory))
    expect(said(workspace, pod(gpus=1, tolerations=ANY_GPU, volumes=volumes), inventory), NEVER)


def test_resources_that_no_node_lists_but_something_else_serves(workspace):
    served = thing("resource.k8s.io/v1", "DeviceClass", "gpu", spec={"extendedResourceName": GPU})
    expect(said(workspace, pod(gpus=1), [GENERAL, served]))
    work = pod(gpus=1, tolerations=ANY_GPU)
    work["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpumem"] = 3000
    expect(said(workspace, work, H100))


@pytest.mark.parametrize(
    ("pool", "work", "wanted"),
    [
        (node_pool(), pod(500, 16, nodeSelector={"team": "ml", ZONE: "a", "karpenter.sh/nodepool": "burst"}), None),
        (node_pool(), pod(500, nodeSelector={"team": "web"}), NEVER),
        (node_pool(), pod(500, nodeSelector={"example.com/disk": "ssd"}), NEVER),
        (node_pool(), pod(500, affinity=affinity([("example.com/disk", "NotIn", "ssd")])), None),
        (
            node_pool([("kubernetes.io/arch", "In", "amd64")]),
            pod(500, nodeSelector={"kubernetes.io/arch": "arm64"}),
            NEVER,
        ),
        (
            node_pool([("example.com/cores", "Gt", "7")]),
            pod(500, affinity=affinity([("example.com/cores", "Lt", "9")])),
            None,
        ),
        (
            node_pool([("example.com/cores", "Gt", "8")]),
            pod(500, affinity=affinity([("example.com/cores", "Lt", "9")])),
            NEVER,
        ),
        (node_pool(taints=[{"key": "team", "effect": "NoSchedule"}]), pod(gpus=1), f"{NEVER} ... taint"),
        (node_pool(limits={"cpu": "100"}), pod(101), f"{NEVER} cpu ... is limited to 100"),
        (node_pool(limits={GPU: "16"}), pytorch(template(1, 8), 1, template(1, 8)), None),
        (node_pool(limits={GPU: "16"}), pytorch(template(1, 8), 2, template(1, 8)), GANG),
    ],
)
def test_a_pool_that_makes_nodes_to_fit(workspace, pool, work, wanted):
    expect(said(workspace, work, [GENERAL, pool]), *filter(None, [wanted]))


def test_node_pools_alone_do_not_prove_that_there_are_no_other_nodes(workspace):
    expect(said(workspace, pod(nodeSelector={"team": "web"}), node_pool()), "warning unschedulable")


@pytest.mark.parametrize(
    ("master", "workers", "worker", "wanted"),
    [
        (template(8), 2, template(8), None),
        (template(8), 3, template(8), f"{GANG}: 4 pods must start together ... `pool`"),
        (template(5), 3, template(5), GANG),
        (template(1), 3, template(7), None),
        (template(1), 3, template("7500m"), GANG),
        (template(1), 3, template(1, affinity=apart(HOST)), None),
        (template(1), 4, template(1, affinity=apart(HOST)), f"{GANG} ... only 3 of the 4 `worker` pods"),
        (template(1, affinity=apart(HOST)), 3, template(1, affinity=apart(HOST)), GANG),
        (template(1), 9, template(1, affinity=apart(HOST, "podAffinity")), f"{GANG} ... only 8"),
    ],
)
def test_a_gang(workspace, master, workers, worker, wanted):
    expect(said(workspace, pytorch(master, workers, worker), node("pool", most=3)), *filter(None, [wanted]))


def test_a_jobs_pods_may_take_turns(workspace):
    expect(said(workspace, job(50, 8), GENERAL))


def test_a_gang_is_refused_exactly_when_no_packing_holds_it(workspace):
    rng = random.Random(7)
    outcomes = set()
    for _ in range(40):
        sizes = [rng.randint(4, 9) for _ in range(rng.randint(2, 3))]
        master, worker, workers = rng.randint(1, 4), rng.randint(2, 4), rng.randint(1, 6)
        pods = [master, *[worker] * workers]
        fits = any(
            all(
                sum(cpu for cpu, at in zip(pods, places, strict=True) if at == index) <= size
                for index, size in enumerate(sizes)
            )
            for places in itertools.product(range(len(sizes)), repeat=len(pods))
        )
        nodes = [node(f"n{index}", size) for index, size in enumerate(sizes)]
        assert (not said(workspace, pytorch(template(master), workers, template(worker)), nodes)) == fits, (sizes, pods)
        outcomes.add(fits)
    assert outcomes == {True, False}


ON_HOST = [container(ports=[{"containerPort": 80, "hostPort": 80}])]
ZONES = [node("a1", labels={ZONE: "a"}), node("a2", labels={ZONE: "a"}), node("b1", labels={ZONE: "b"})]
RECREATE = {"strategy": {"type": "Recreate"}}
AUTOSCALER = thing("autoscaling/v2", "HorizontalPodAutoscaler", "work", "ml")
AUTOSCALER["spec"] = {
    "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "work"},
    "maxReplicas": 50,
}
SURGING = {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}


@pytest.mark.parametrize(
    ("work", "wanted"),
    [
        (deployment(2, template(8)), None),
        (deployment(3, template(8)), f"{STUCK} replicas: an update ... needs 4 at once"),
        (deployment(3, template(8), **RECREATE), None),
        (deployment(3, template(8), strategy={"rollingUpdate": {"maxUnavailable": "34%"}}), None),
        (deployment(3, template(8), strategy={"rollingUpdate": {"maxUnavailable": "33%"}}), f"{STUCK} strategy"),
        (deployment(3, template(8), strategy={"rollingUpdate": {"maxSurge": 0}}), None),
        (deployment(6, template(4)), None),
        (deployment(4, template(8), **RECREATE), f"{STUCK} replicas: this needs 4 pods ... only 3"),
        (deployment(4, template(8), "StatefulSet"), f"{STUCK} replicas"),
        ([deployment(None, template(8)), AUTOSCALER], None),
        (deployment(3, template(containers=ON_HOST)), f"{STUCK} replicas: an update"),
        (deployment(3, template(affinity=apart(HOST))), f"{STUCK} replicas: an update"),
        (deployment(3, template(affinity=apart(HOST, matchLabelKeys=["pod-template-hash"]))), None),
        (deployment(3, template(affinity=apart(ZONE)), **RECREATE), f"{STUCK} replicas ... only 2"),
        (deployment(3, template(8, topologySpreadConstraints=spread(ZONE)), **RECREATE), None),
        (deployment(3, template(topologySpreadConstraints=spread(ZONE, minDomains=3))), f"{STUCK} replicas ... only 2"),
        (deployment(None, template(containers=ON_HOST), "DaemonSet", **SURGING), f"{STUCK} maxSurge"),
        (deployment(None, template(), "DaemonSet", **SURGING), None),
        (deployment(None, template(nodeSelector={"os": "windows"}), "DaemonSet"), None),
        (deployment(None, template(9), "DaemonSet"), "warning unschedulable at cpu"),
    ],
)
def test_a_rollout(workspace, work, wanted):
    expect(said(workspace, work, ZONES), *filter(None, [wanted]))


def test_a_tainted_node_holds_an_even_spread_back(workspace):
    nodes = [node("control", taints=["control-plane"]), node("a"), node("b")]
    work = deployment(3, template(topologySpreadConstraints=spread(HOST)))
    expect(said(workspace, work, nodes), f"{STUCK} replicas ... only 2")
    work = deployment(3, template(topologySpreadConstraints=spread(HOST, nodeTaintsPolicy="Honor")))
    expect(said(workspace, work, nodes))


def test_the_pods_of_a_kind_that_is_not_described_draw_only_a_warning(workspace):
    work = thing("example.com/v1", "Runner", "work", "ml", spec={"template": template(9)})
    expect(said(workspace, work, GENERAL), "warning unschedulable at cpu")


def test_work_grows_with_pools_and_is_shared_between_workloads(workspace, monkeypatch):
    calls = []
    real = matching._obstacles
    monkeypatch.setattr(matching, "_obstacles", lambda pool, *rest: calls.append(pool) or real(pool, *rest))
    nodes = [node(f"n{index}", 4 + index % 3, labels={"example.com/serial": f"s{index}"}) for index in range(90)]
    pods = [pod() | {"metadata": {"name": f"p{index}"}} for index in range(10)]
    expect(said(workspace, pods, nodes))
    assert len(calls) == 3


def test_every_taint_that_is_in_the_way_is_named(workspace):
    expect(said(workspace, pod(), node("a", taints=["first", "second"])), f"{NEVER} ... first:NoSchedule and second:")
