"""Whatever a workload or an inventory holds, judging it ends in findings and never in an exception."""

import random

from kubeply.checks.cluster import World, check_in_world
from kubeply.core.nodes import node_of
from kubeply.kube.manifest import Manifest
from kubeply.kube.target import Target
from kubeply.operators import shipped_catalogue
from support.inventories import GPU, HOST, REQUIRED, ZONE, container, deployment, node, pytorch, template, thing

JUNK = [None, "", "x", 0, "0", -1, "-1", 1.5, 10**12, "1e99", True, [], [None], {}, {"x": "y"}]
KUEUE = "kueue.x-k8s.io/v1beta2"
TERM = {"labelSelector": {"matchLabels": {"app": "work"}}, "topologyKey": ZONE}


def scene():
    def pods():
        near = {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "NotIn", "values": ["b"]}]}]}
        return template(
            containers=[container(2, 1, ports=[{"containerPort": 80, "hostPort": 80}])],
            runtimeClassName="kata",
            tolerations=[{"key": GPU, "operator": "Exists"}],
            affinity={"nodeAffinity": {REQUIRED: near}, "podAffinity": {REQUIRED: [dict(TERM)]}},
            topologySpreadConstraints=[TERM | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
        )

    quotas = [{"name": name, "nominalQuota": "99Gi", "lendingLimit": 1} for name in ("cpu", "memory", GPU)]
    groups = [{"coveredResources": ["cpu", "memory", GPU], "flavors": [{"name": "f", "resources": quotas}]}]
    return [
        pytorch(pods(), 3, pods(), {"kueue.x-k8s.io/queue-name": "q"}, runPolicy={"schedulingPolicy": {"queue": "v"}}),
        deployment(2, pods(), strategy={"rollingUpdate": {"maxSurge": "25%"}}),
        node("a", 8, 2, labels={ZONE: "a"}, taints=[GPU], most=2),
        node("b", 8, 2, labels={ZONE: "b"}),
        thing("karpenter.sh/v1", "NodePool", "k", spec={"limits": {"cpu": 4}}),
        thing("node.k8s.io/v1", "RuntimeClass", "kata", overhead={"podFixed": {"cpu": 1, "hugepages-2Mi": 0}}),
        thing("v1", "LimitRange", "l", "ml", spec={"limits": [{"type": "Container", "max": {"cpu": 4}}]}),
        thing("v1", "ResourceQuota", "r", "ml", spec={"hard": {"cpu": 99, "pods": 9}}),
        thing(KUEUE, "LocalQueue", "q", "ml", spec={"clusterQueue": "c"}),
        thing(KUEUE, "ClusterQueue", "c", spec={"namespaceSelector": {}, "cohortName": "c", "resourceGroups": groups}),
        thing(KUEUE, "ResourceFlavor", "f", spec={"nodeLabels": {ZONE: "a"}}),
        thing("scheduling.volcano.sh/v1beta1", "Queue", "v", spec={"parent": "v", "capability": {"cpu": 99}}),
    ]


def places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


def test_no_value_in_any_place_breaks_a_check():
    rng, target, codes = random.Random(3), Target(catalogue=shipped_catalogue(), assumes_operators=True), set()
    for _ in range(150):
        objects = node_of(scene()).plain()
        for holder, key in rng.sample([each for one in objects for each in places(one)], 3):
            holder[key] = rng.choice(JUNK)
        nodes = [node_of(each) for each in objects]
        world = World.of(target, nodes[:2], nodes[2:])
        codes |= {finding.code for each in nodes[:2] for finding in check_in_world(Manifest(each, target), world)}
    assert {"unschedulable", "gang-does-not-fit", "queue-never-admits", "limit-range"} <= codes
