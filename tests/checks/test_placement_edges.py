"""Each side of the edges in admission and placement: an exact fit, a first version, one field of two."""

import pytest
from test_admission import HARDENED, QUOTA, asking, limit_range, namespace, of_class, quota
from test_placement_pools import AZURE, TYPE, node_pool

from support.inventories import HOST, REQUIRED, container, deployment, expect, node, pod, said, template, thing

SIBLINGS = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "work"}}}
ACROSS = quota({"pods": 0}, scopes=["CrossNamespacePodAffinity"])
WINDOWS = pod(os={"name": "windows"}, securityContext={"runAsNonRoot": True})
LIKELY = "warning unschedulable at"
TAINTED = node("a", taints=[{"key": "team", "value": "ml", "effect": "NoSchedule"}])
DRAINING = "warning rollout-has-no-room"


def near(**term):
    return pod(affinity={"podAntiAffinity": {REQUIRED: [SIBLINGS | term]}})


def apart(term):
    return deployment(2, template(affinity={"podAntiAffinity": {REQUIRED: [term]}}), "StatefulSet", serviceName="a")


def claiming(first, second):
    sizes = {"a": first, "b": second}
    specs = {
        name: {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
        for name, size in sizes.items()
    }
    claims = [{"metadata": {"name": name}, "spec": spec} for name, spec in specs.items()]
    return deployment(1, template(), "StatefulSet", serviceName="a", volumeClaimTemplates=claims)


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
        (
            node_pool((f"{AZURE}memory", "Lte", "8")),
            pod(nodeSelector={f"{AZURE}memory": "9"}),
            f"{LIKELY} {AZURE}memory",
        ),
        (node_pool(("example.com/tier", "Lte", "8")), pod(nodeSelector={"example.com/tier": "8"}), None),
        (TAINTED, pod(tolerations=[{"key": "team", "value": "ml"}]), None),
        (TAINTED, pod(tolerations=[{"key": "team", "value": "web"}]), "error unschedulable ... team=ml"),
        (quota({"memory": "1Gi"}), asking(requests={"memory": "1025Mi"}), f"{QUOTA} ... takes 1025Mi ... allows 1Gi"),
        (quota({"requests.storage": "4Gi"}), claiming("2Gi", "2Gi"), None),
        (quota({"requests.storage": "4Gi"}), claiming("4Gi", "5Gi"), f"{QUOTA} storage ... this takes 5Gi"),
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


def test_a_node_that_the_pod_rules_out_says_so(workspace):
    fields = [{"key": "metadata.name", "operator": "NotIn", "values": ["a"]}]
    terms = [{"matchFields": fields, "matchExpressions": [{"key": "pool", "operator": "In", "values": ["x"]}]}]
    work = pod(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})
    nodes = [node("a", labels={"pool": "x"}), node("b", labels={"pool": "y"})]
    expect(said(workspace, work, nodes), "error unschedulable ... is ruled out by the pod's node name")


@pytest.mark.parametrize(("has_host_users", "wanted"), [(False, []), (True, ["error pod-security"])])
def test_a_user_namespace_may_run_as_root_from_1_35(workspace, has_host_users, wanted):
    context = {key: value for key, value in HARDENED.items() if key != "runAsNonRoot"}
    work = pod(hostUsers=has_host_users, containers=[container(securityContext=context)])
    expect(said(workspace, work, namespace("restricted"), "1.35"), *wanted)


@pytest.mark.parametrize(("memory", "wanted"), [(None, "warning limit-range"), ("3Gi", "error limit-range at memory")])
def test_a_size_that_is_only_assumed_draws_only_a_warning(workspace, memory, wanted):
    model = {"modelFormat": {"name": "sklearn"}, "storageUri": "pvc://models/a"}
    model |= {"resources": {"requests": {"memory": memory}, "limits": {"memory": memory}}} if memory else {}
    service = thing("serving.kserve.io/v1beta1", "InferenceService", "a", "ml", spec={"predictor": {"model": model}})
    expect(said(workspace, service, limit_range(max={"memory": "1Gi"})), wanted)


@pytest.mark.parametrize(("labels", "wanted"), [({"istio-injection": "disabled"}, []), ({"team": "ml"}, [LIKELY])])
def test_a_namespace_can_refuse_the_proxy_that_a_pod_asks_for(workspace, labels, wanted):
    work = pod(8)
    work["metadata"]["labels"] = {"sidecar.istio.io/inject": "true"}
    expect(said(workspace, work, [node("a"), namespace(labels=labels)]), *wanted)


def test_many_nodes_that_stay_apart_once_a_serial_label_is_left_out(workspace):
    nodes = [node(f"n{index}", cpu=index + 1, labels={"serial": str(index)}) for index in range(40)]
    expect(said(workspace, pod(41), nodes), "error unschedulable at cpu ... has 40 of cpu")


def test_the_claim_that_is_over_the_quota_by_itself_is_the_one_blamed(workspace):
    work = claiming("4Gi", "0.1Gi")
    own = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}}
    work["spec"]["replicas"] = 2
    work["spec"]["template"]["spec"]["volumes"] = [{"name": "c", "ephemeral": {"volumeClaimTemplate": {"spec": own}}}]
    expect(said(workspace, work, quota({"requests.storage": "4Gi"})), f"{QUOTA} storage ... this takes 5Gi")
