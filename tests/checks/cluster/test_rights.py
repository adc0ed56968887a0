"""What an account may do."""

import pytest

from kubeply.checks.cluster import World
from kubeply.checks.cluster.rights import Right, rights_faults
from kubeply.core.nodes import node_of
from kubeply.kube.target import Target
from support.objects import obj

NEEDS = [Right("", "pods", ("get", "create"))]
ACCOUNT = obj("ServiceAccount", "driver", "ml")
DRIVER = {"kind": "ServiceAccount", "name": "driver", "namespace": "ml"}


def role(*verbs):
    return obj("Role", "pods", "ml", rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}])


def binding(kind="Role", name="pods", namespace="ml", subject=DRIVER):
    return obj("RoleBinding", "b", namespace, roleRef={"kind": kind, "name": name}, subjects=[subject])


def faults(objects, account="driver", inventory=()):
    world = World.of(Target(), map(node_of, objects), map(node_of, inventory))
    return list(rights_faults(world, node_of(account), account, "ml", NEEDS, "the driver"))


@pytest.mark.parametrize(
    ("objects", "lacking"),
    [
        ([], None),
        ([ACCOUNT], "get, create"),
        ([role("get"), binding()], "create"),
        ([ACCOUNT, role("*"), binding()], None),
        ([ACCOUNT, binding()], None),
        ([ACCOUNT, binding("ClusterRole", "view")], "create"),
        ([ACCOUNT, binding("ClusterRole", "edit")], None),
        ([ACCOUNT, binding("ClusterRole", "edit", "web")], "get, create"),
        ([ACCOUNT, role("*"), binding(subject={"kind": "Group", "name": "system:serviceaccounts:ml"})], None),
    ],
)
def test_only_what_is_in_sight_counts(objects, lacking):
    assert [each.message.partition(" lets ")[2] for each in faults(objects)] == (
        [f"{lacking} `pods`"] if lacking else []
    )


def test_an_inventorys_account_is_judged_only_with_its_bindings():
    assert faults([], inventory=[ACCOUNT]) == []
    assert len(faults([], inventory=[ACCOUNT, binding(subject={"kind": "User", "name": "someone"})])) == 1


def test_the_default_account_is_pointed_to_one_that_may():
    assert faults([], "") == []
    (fault,) = faults([binding("ClusterRole", "edit")], "")
    assert "`driver`" in fault.help


def test_the_pods_that_run_as_an_account_are_not_asked_for():
    """A build compiles again every task that answers a question, and a whole fleet may run as one account."""
    pod = obj("Pod", "other", "ml", spec={"serviceAccountName": "driver", "containers": [{"name": "main"}]})
    world = World.of(Target(), map(node_of, [ACCOUNT, role("get", "create"), binding(), pod]))
    assert not list(rights_faults(world, node_of("driver"), "driver", "ml", NEEDS, "the driver"))
    answers = {node["kind"].text for question in list(world.asked) for node in world.ask(question)}
    assert answers == {"Role", "RoleBinding"}
