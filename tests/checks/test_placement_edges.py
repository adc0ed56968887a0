"""Each side of the edges in admission and placement: an exact fit, a first version, one field of two."""

import pytest
from test_admission import QUOTA, asking, namespace, of_class, quota
from test_placement_pools import AZURE, TYPE, node_pool

from support.inventories import HOST, REQUIRED, container, deployment, expect, node, pod, said, template, thing

SIBLINGS = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "work"}}}
ACROSS = quota({"pods": 0}, scopes=["CrossNamespacePodAffinity"])
WINDOWS = pod(os={"name": "windows"}, securityContext={"runAsNonRoot": True})
DRAINING = "warning rollout-has-no-room"


def near(**term):
    return pod(affinity={"podAntiAffinity": {REQUIRED: [SIBLINGS | term]}})


def apart(term):
    return deployment(2, template(affinity={"podAntiAffinity": {REQUIRED: [term]}}), "StatefulSet", serviceName="a")


def with_own(**resources):
    return pod(containers=[container(resources={})], resources=resources)


@pytest.mark.parametrize(
    ("inventory", "work", "wanted"),
    [
        (quota({"pods": 0}, **of_class("NotIn", "high")), pod(), QUOTA),
        (quota({"pods": 0}, **of_class("NotIn", "high")), pod(priorityClassName="high"), None),
        (quota({"pods": 0}, **of_class("DoesNotExist")), pod(), QUOTA),
        (ACROSS, near(), None),
        (ACROSS, near(namespaces=["other"]), QUOTA),
        (ACROSS, near(namespaceSelector={}), QUOTA),
        (quota({"limits.memory": "9Gi"}), with_own(requests={"cpu": 1}), None),
        (quota({"limits.memory": "9Gi"}), asking(requests={"cpu": 1}), f"{QUOTA} ... must state"),
        (namespace("restricted", "v1.25"), WINDOWS, None),
        (namespace("restricted", "v1.24"), WINDOWS, "error pod-security"),
        (quota({"memory": "1Mi"}), asking(requests={"memory": "900Mi"}), f"{QUOTA} ... takes 900Mi ... allows 1Mi"),
        (node("a"), apart(SIBLINGS), DRAINING),
        (node("a"), apart(SIBLINGS | {"mismatchLabelKeys": ["tenant"]}), None),
        (node("a"), apart({"topologyKey": HOST}), None),
        (node_pool((f"{AZURE}memory", "In", "1024")), asking(requests={"memory": "924Mi"}), None),
        (node_pool((f"{AZURE}memory", "In", "1024")), asking(requests={"memory": "925Mi"}), "warning unschedulable"),
        (node_pool((TYPE, "In", "m5.large", "Standard_NC24")), pod(gpus=1), None),
    ],
)
def test_edges(workspace, inventory, work, wanted):
    expect(said(workspace, work, inventory), *filter(None, [wanted]))


@pytest.mark.parametrize(("team", "is_admitted"), [("web", False), ("ml", True), (None, True)])
def test_not_in_selects_all_but_the_values_listed(workspace, team, is_admitted):
    api = "kueue.x-k8s.io/v1beta2"
    selector = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["web"]}]}
    inventory = [
        thing("v1", "Namespace", "ml", None, team and {"team": team}),
        thing(api, "LocalQueue", "batch", "ml", spec={"clusterQueue": "all"}),
        thing(api, "ClusterQueue", "all", spec={"namespaceSelector": selector}),
    ]
    work = pod()
    work["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "batch"}
    assert any("from the namespace `ml`" in each for each in said(workspace, work, inventory)) != is_admitted
