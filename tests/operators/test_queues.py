"""Whether Kueue or Volcano would ever let a workload out of its queue."""

import pytest

from support.inventories import GPU, deployment, expect, job, node, pytorch, said, template, thing

KUEUE = "kueue.x-k8s.io/v1beta2"
QUEUED = {"kueue.x-k8s.io/queue-name": "batch"}
NEVER = "error queue-never-admits at"
WAITS = "warning queue-never-admits at"
LOCAL = thing(KUEUE, "LocalQueue", "batch", "ml", spec={"clusterQueue": "team"})
PLAIN = thing(KUEUE, "ResourceFlavor", "plain")


def flavor(name, **spec):
    return thing(KUEUE, "ResourceFlavor", name, spec=spec)


def groups(quotas):
    """Each flavor's quota of GPUs. There is plenty of all else."""
    plenty = [{"name": "cpu", "nominalQuota": 999}, {"name": "memory", "nominalQuota": "999Gi"}]
    flavors = [
        {
            "name": name,
            "resources": [*plenty, {"name": GPU} | (its if isinstance(its, dict) else {"nominalQuota": its})],
        }
        for name, its in quotas.items()
    ]
    return [{"coveredResources": ["cpu", "memory", GPU], "flavors": flavors}]


def queue(quotas, name="team", **spec):
    return thing(KUEUE, "ClusterQueue", name, spec={"namespaceSelector": {}, "resourceGroups": groups(quotas)} | spec)


def queued(pods=1, **spec):
    return job(pods, gpus=1, labels=QUEUED, **spec)


def cohort(name, quota=0, **spec):
    return thing(KUEUE, "Cohort", name, spec={"resourceGroups": groups({"plain": quota})} | spec)


SPOT = flavor("spot", nodeLabels={"capacity": "spot"}, nodeTaints=[{"key": "spot", "effect": "NoSchedule"}])
ON_SPOT = [{"key": "spot", "operator": "Exists"}]
MEMBER = queue({"plain": 2}, cohortName="all")


@pytest.mark.parametrize(
    ("inventory", "work", "wanted"),
    [
        ([queue({"plain": 4})], queued(4), None),
        ([queue({"plain": 4})], queued(5), f"{WAITS} parallelism ... needs 5 of `{GPU}` ... has 4"),
        ([queue({"plain": 4})], job(5, gpus=1), None),
        ([queue({"plain": 4})], queued(5, annotations={"kueue.x-k8s.io/job-min-parallelism": "4"}), None),
        ([queue({"plain": 4})], deployment(9, template(gpus=1)) | {"metadata": queued()["metadata"]}, None),
        ([queue({"plain": 3, "other": 3}), flavor("other")], queued(4), WAITS),
        ([queue({"plain": 3, "other": 3}), flavor("other")], pytorch(template(1, 2), 3, template(1, 1), QUEUED), None),
        ([queue({"plain": 4})], pytorch(template(1, 2), 3, template(1, 1), QUEUED), f"{WAITS} replicas ... needs 5"),
        ([queue({"plain": 4}, stopPolicy="Hold")], queued(), f"{WAITS} ... stopped"),
        ([queue({"plain": 4}, namespaceSelector=None)], queued(), f"{NEVER} ... no `namespaceSelector`"),
        ([queue({"plain": 4}, namespaceSelector={"matchLabels": {"team": "a"}})], queued(), None),
        (
            [queue({"plain": 4}, namespaceSelector={"matchLabels": {"team": "a"}}), thing("v1", "Namespace", "ml")],
            queued(),
            NEVER,
        ),
        ([queue({"plain": 4, "gone": 4})], queued(), f"{NEVER} ... no ResourceFlavor `gone`"),
        ([queue({"plain": 4}, "another")], queued(), f"{NEVER} ... no ClusterQueue `team`"),
        ([], queued(99), None),
        ([], job(labels={"kueue.x-k8s.io/queue-name": "btach"}), "error missing-object ... LocalQueue `btach`"),
        (
            [thing(KUEUE, "WorkloadPriorityClass", "low", value=1)],
            job(labels=QUEUED | {"kueue.x-k8s.io/priority-class": "urgent"}),
            "error missing-object ... WorkloadPriorityClass `urgent`",
        ),
        ([queue({"spot": 4}), SPOT], queued(), f"{NEVER} ... has the taint spot"),
        ([queue({"spot": 4}), SPOT], queued(tolerations=ON_SPOT, nodeSelector={"zone": "a"}), None),
        (
            [queue({"spot": 4}), SPOT],
            queued(tolerations=ON_SPOT, nodeSelector={"capacity": "reserved"}),
            f"{NEVER} capacity",
        ),
        ([MEMBER, queue({"plain": 6}, "lender", cohortName="all")], queued(8), None),
        ([MEMBER, queue({"plain": 6}, "lender", cohortName="all")], queued(9), f"{WAITS} ... has 8 ... borrow"),
        (
            [MEMBER, queue({"plain": {"nominalQuota": 6, "lendingLimit": 1}}, "lender", cohortName="all")],
            queued(4),
            f"{WAITS} ... has 3",
        ),
        (
            [queue({"plain": {"nominalQuota": 2, "borrowingLimit": 1}}, cohortName="all"), cohort("all", 9)],
            queued(4),
            f"{WAITS} ... has 3",
        ),
        ([MEMBER, cohort("all", 1, parentName="top"), cohort("top", 4)], queued(8), f"{WAITS} ... has 7"),
        (
            [MEMBER, cohort("all", parentName="top"), cohort("top", parentName="all")],
            queued(2),
            f"{NEVER} ... ancestor",
        ),
    ],
)
def test_kueue(workspace, inventory, work, wanted):
    expect(said(workspace, work, [LOCAL, PLAIN, *inventory]), *filter(None, [wanted]))


def test_a_resource_that_the_queue_does_not_cover(workspace):
    work = queued()
    work["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["ephemeral-storage"] = "1Gi"
    expect(said(workspace, work, [LOCAL, PLAIN, queue({"plain": 4})]), f"{WAITS} ephemeral-storage ... no quota")


def test_a_queue_called_default_takes_jobs_that_name_none(workspace):
    default = LOCAL | {"metadata": {"name": "default", "namespace": "ml"}}
    expect(said(workspace, job(5, gpus=1), [default, PLAIN, queue({"plain": 4})]), f"{WAITS} parallelism")


def test_a_cohort_may_have_members_that_are_not_in_sight(workspace):
    expect(said(workspace, [queued(99), LOCAL, PLAIN, MEMBER], thing("v1", "Namespace", "ml")))


def test_nodes_are_judged_with_what_the_flavor_adds(workspace):
    nodes = [node("small", gpus=1), node("big", gpus=8, labels={"size": "big"}, taints=["big"])]
    steering = {"nodeLabels": {"size": "big"}, "tolerations": [{"key": "big", "operator": "Exists"}]}
    inventory = [LOCAL, queue({"big": 99}), *nodes]
    expect(said(workspace, queued(8), [*inventory, flavor("big", **steering)]))
    expect(
        said(workspace, queued(9), [*inventory, flavor("big", **steering)]), "warning gang-does-not-fit at parallelism"
    )
    expect(said(workspace, queued(), [*inventory, flavor("big", nodeLabels={"size": "big"})]), "error unschedulable")
    expect(said(workspace, job(gpus=8, labels=QUEUED), nodes))


def test_a_job_for_another_cluster_is_not_held_to_these_nodes(workspace):
    work = job(gpus=8, labels=QUEUED)
    work["spec"]["managedBy"] = "kueue.x-k8s.io/multikueue"
    expect(said(workspace, work, node("manager")))


def volcano_queue(name, state="Open", **spec):
    return thing("scheduling.volcano.sh/v1beta1", "Queue", name, spec=spec, status={"state": state})


def volcano_job(replicas=1, **spec):
    tasks = [{"name": "work", "replicas": replicas, "template": template(gpus=1, restartPolicy="Never")}]
    return thing("batch.volcano.sh/v1alpha1", "Job", "work", "ml", spec={"tasks": tasks} | spec)


TEAM = volcano_queue("team", capability={GPU: 4, "cpu": 0})


@pytest.mark.parametrize(
    ("inventory", "work", "wanted"),
    [
        ([TEAM], volcano_job(4, queue="team"), None),
        ([TEAM], volcano_job(5, queue="team"), f"{WAITS} replicas ... needs 5 ... allows 4"),
        ([TEAM], volcano_job(5, queue="team", minAvailable=4), None),
        ([TEAM], volcano_job(5), None),
        ([TEAM], volcano_job(queue="teem"), "error missing-object at queue"),
        ([TEAM], volcano_job(queue="root"), f"{NEVER} queue"),
        ([volcano_queue("team", "Closed")], volcano_job(queue="team"), f"{NEVER} queue ... closed"),
        ([TEAM, volcano_queue("child", parent="team")], volcano_job(queue="team"), f"{NEVER} queue ... child"),
        ([TEAM, volcano_queue("child", parent="team")], volcano_job(5, queue="child"), WAITS),
        ([TEAM], pytorch(template(), 5, template(gpus=1), runPolicy={"schedulingPolicy": {"queue": "team"}}), WAITS),
    ],
)
def test_volcano(workspace, inventory, work, wanted):
    expect(said(workspace, work, inventory), *filter(None, [wanted]))
