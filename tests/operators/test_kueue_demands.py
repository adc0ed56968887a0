"""What Kueue reserves for a workload, where that is not what its pods take; and Kueue's own objects."""

import pytest
from test_queues import KUEUE, LOCAL, NEVER, PLAIN, QUEUED, SPOT, WAITS, cohort, flavor, queue, queued, volcano_queue

from support import workloads
from support.inventories import GPU, expect, job, node, pod, pytorch, said, template, thing

K = "kueue.x-k8s.io/"
BYPASSED, REFUSED = "warning kueue-bypassed at", "error kueue-refused at"
TEAM = [LOCAL, PLAIN, queue({"plain": 4})]


def ray(pods=None, labels=QUEUED, **counts):
    group = {"groupName": "gpu", "rayStartParams": {}, "template": pods or template(gpus=1), **counts}
    spec = {"headGroupSpec": {"rayStartParams": {}, "template": template()}, "workerGroupSpecs": [group]}
    return thing("ray.io/v1", "RayCluster", "work", "ml", labels, spec=spec)


def sized(work, resources):
    work["spec"].get("template", work)["spec"]["containers"][0]["resources"] = resources
    return work


def only(limits):
    return sized(template(), {"limits": limits})


def limit_range(**item):
    return thing("v1", "LimitRange", "sizes", "ml", spec={"limits": [{"type": "Container", **item}]})


def cpu_queue(cpus, flavor="plain", more=()):
    own = {"coveredResources": ["cpu"], "flavors": [{"name": flavor, "resources": [quota("cpu", cpus)]}]}
    return thing(KUEUE, "ClusterQueue", "team", spec={"namespaceSelector": {}, "resourceGroups": [own, *more]})


def quota(name, amount):
    return {"name": name, "nominalQuota": amount}


def annotated(work, **annotations):
    own = {K + key.replace("_", "-"): value for key, value in annotations.items()}
    work["spec"]["template"]["metadata"]["annotations"] = own
    return work


SPOT_GPUS = [{"coveredResources": [GPU], "flavors": [{"name": "spot", "resources": [quota(GPU, 8)]}]}]
BARE = {"spec": {"containers": [{"name": "main", "image": "app:1"}]}}
IN_POOL = flavor("plain", nodeLabels={"pool": "a"})
RACKED = flavor("racked", nodeLabels={"pool": "a"}, topologyName="racks")
RACKS = thing(KUEUE, "Topology", "racks", spec={"levels": [{"nodeLabel": "example.com/rack"}]})
DEFAULT = LOCAL | {"metadata": {"name": "default", "namespace": "ml"}}


@pytest.mark.parametrize(
    ("inventory", "work", "wanted"),
    [
        (TEAM, ray(replicas=4, minReplicas=4), None),
        (TEAM, ray(replicas=3, numOfHosts=2), f"{WAITS} replicas ... needs 6"),
        (TEAM, ray(minReplicas=9), f"{BYPASSED} minReplicas ... these 9 ... the 0"),
        (TEAM, ray(replicas=1, minReplicas=2), f"{BYPASSED} minReplicas ... these 2 ... the 1"),
        ([DEFAULT, *TEAM], ray(labels=None, minReplicas=2), f"{BYPASSED} minReplicas"),
        (TEAM, ray(labels=None, minReplicas=2), None),
        # A role with no pods, or a request of nothing, still needs a flavor.
        ([LOCAL, IN_POOL, TEAM[2]], ray(template(nodeSelector={"pool": "b"}), replicas=0), f"{NEVER} pool"),
        ([LOCAL, IN_POOL, TEAM[2]], ray(template(nodeSelector={"pool": "a"}), replicas=0), None),
        (
            [*TEAM, limit_range(max={"cpu": 2}, defaultRequest={"cpu": 1})],
            ray(template(cpu=3), replicas=0),
            "error limit-range at cpu",
        ),
        ([LOCAL, PLAIN, SPOT, cpu_queue(9, more=SPOT_GPUS)], sized(queued(), {"limits": {"cpu": 1, GPU: 0}}), NEVER),
        ([LOCAL, PLAIN, SPOT, cpu_queue(9, more=SPOT_GPUS)], sized(queued(), {"limits": {"cpu": 1}}), None),
        ([LOCAL, PLAIN, cpu_queue(9)], sized(queued(), {"limits": {"cpu": 1, GPU: 0}}), None),
        ([LOCAL, PLAIN, cpu_queue(9)], pytorch(only({GPU: 0}), 1, only({"cpu": 1}), QUEUED), f"{WAITS} ... no quota"),
        ([LOCAL, PLAIN, cpu_queue(9)], pytorch(only({"cpu": 1}), 1, only({GPU: 0}), QUEUED), None),
        # A LimitRange's default request comes before the container's limit, but not in a pod that is already made.
        ([*TEAM, limit_range(default={"cpu": 2})], queued(), f"{NEVER} cpu ... default `cpu` request, 2"),
        ([*TEAM, limit_range(default={"cpu": 1})], queued(), None),
        ([*TEAM, limit_range(default={"cpu": 2})], pod() | {"metadata": queued()["metadata"]}, None),
        (
            [LOCAL, PLAIN, cpu_queue(2), limit_range(defaultRequest={"cpu": 1})],
            sized(queued(2), {"limits": {"cpu": 8}}),
            None,
        ),
        ([LOCAL, PLAIN, cpu_queue(2)], sized(queued(2), {"limits": {"cpu": 8}}), f"{WAITS} ... needs 16"),
        # No request, no flavor.
        (TEAM, sized(queued(), {}), f"{BYPASSED} ... requests nothing"),
        ([*TEAM, limit_range(defaultRequest={"cpu": 1})], sized(queued(), {}), None),
        (TEAM, pytorch(template(), 2, BARE, QUEUED), None),
        ([LOCAL, IN_POOL, TEAM[2]], pytorch(BARE, 2, template(), QUEUED), None),
        ([LOCAL, IN_POOL, TEAM[2]], pytorch(template(), 2, BARE, QUEUED), f"{BYPASSED} ... the `worker` pod"),
        ([LOCAL, IN_POOL, TEAM[2]], ray(BARE, replicas=1), f"{BYPASSED} ... `worker/gpu`"),
        # Topologies
        (TEAM, annotated(queued(), podset_required_topology="example.com/rack"), f"{NEVER} ... no `topologyName`"),
        (
            [LOCAL, RACKED, RACKS, queue({"racked": 4})],
            annotated(queued(), podset_required_topology="example.com/rack"),
            None,
        ),
        (
            [LOCAL, RACKED, RACKS, queue({"racked": 4})],
            annotated(queued(), podset_preferred_topology="rack"),
            f"{NEVER} ... no level",
        ),
        ([LOCAL, RACKED, RACKS, queue({"racked": 4})], queued(4), None),
        ([LOCAL, PLAIN, RACKED, RACKS, queue({"racked": 4, "plain": 1})], queued(4), f"{WAITS} ... has 1"),
    ],
)
def test_what_kueue_counts(workspace, inventory, work, wanted):
    found = [each for each in said(workspace, work, inventory) if "by default" not in each]
    expect(found, *filter(None, [wanted]))


def indexed(completions, **annotations):
    work = job(2, labels=QUEUED, annotations={K + key.replace("_", "-"): text for key, text in annotations.items()})
    work["spec"] |= {"completions": completions, "completionMode": "Indexed"}
    return work


def in_group(labels, annotations):
    return pod() | {"metadata": thing("", "", "work", "ml", QUEUED | labels, annotations)["metadata"]}


def job_set(replicas):
    jobs = [{"name": "a", "replicas": replicas, "template": {"spec": {"template": template()}}}]
    return thing("jobset.x-k8s.io/v1alpha2", "JobSet", "work", "ml", QUEUED, spec={"replicatedJobs": jobs})


@pytest.mark.parametrize(
    ("work", "wanted"),
    [
        (indexed(2, job_min_parallelism="1"), None),
        (indexed(2, job_min_parallelism="2"), f"{REFUSED} {K}job-min-parallelism"),
        (indexed(1, job_min_parallelism="1"), REFUSED),
        (indexed(2, job_min_parallelism="0"), REFUSED),
        (indexed(2, job_min_parallelism="half"), REFUSED),
        (indexed(2, job_min_parallelism="1", elastic_job="true"), f"{REFUSED} ... elastic"),
        (indexed(2, job_completions_equal_parallelism="true"), None),
        (indexed(3, job_completions_equal_parallelism="true"), f"{REFUSED} ... equal"),
        (
            job(labels=QUEUED, annotations={K + "job-completions-equal-parallelism": "true"}),
            f"{REFUSED} ... not indexed",
        ),
        (in_group({K + "pod-group-name": "a"}, {K + "pod-group-total-count": "2"}), None),
        (in_group({K + "pod-group-name": "a"}, {}), f"{REFUSED} ... no size"),
        (in_group({}, {K + "pod-group-total-count": "2"}), f"{REFUSED} ... no group"),
        (annotated(queued(), podset_required_topology="a", podset_preferred_topology="b"), f"{REFUSED} ... together"),
        (annotated(queued(), podset_slice_required_topology="a"), f"{REFUSED} ... no size"),
        (annotated(queued(), podset_slice_size="1"), f"{REFUSED} ... without"),
        (annotated(queued(), podset_slice_required_topology="a", podset_slice_size="1"), None),
        (annotated(queued(), podset_group_name="a"), f"{REFUSED} {K}podset-group-name"),
        (job_set(1), None),
        (job_set(0), f"{WAITS} replicas ... stays suspended"),
    ],
)
def test_what_kueue_will_not_take(workspace, work, wanted):
    expect(said(workspace, work, LOCAL), *filter(None, [wanted]))


def reordered():
    own = queue({"plain": 4})
    own["spec"]["resourceGroups"][0]["coveredResources"].reverse()
    return own


GPU_NODES = [node("a", cpu=16, gpus=4, labels={"pool": "a"}, most=2), node("b", cpu=16, gpus=8)]
OVER = "warning quota-exceeds-nodes at"
CHECKED = {"admissionChecksStrategy": {"admissionChecks": [{"name": "provision"}]}}


@pytest.mark.parametrize(
    ("objects", "inventory", "wanted"),
    [
        ([reordered()], [PLAIN], f"{REFUSED} name ... in that order"),
        (
            [cpu_queue(1, more=cpu_queue(1, "spot")["spec"]["resourceGroups"])],
            [PLAIN, SPOT],
            f"{REFUSED} ... `cpu` twice",
        ),
        ([cpu_queue(1, "spot", more=SPOT_GPUS)], [SPOT], f"{REFUSED} name ... flavor `spot` twice"),
        ([queue({"plain": {"nominalQuota": 1, "borrowingLimit": 1}})], [PLAIN], f"{REFUSED} borrowingLimit"),
        (
            [queue({"plain": {"nominalQuota": 1, "lendingLimit": 2}}, cohortName="a")],
            [PLAIN],
            f"{REFUSED} lendingLimit",
        ),
        ([queue({"plain": {"nominalQuota": 2, "lendingLimit": 2}}, cohortName="a")], [PLAIN], None),
        ([cohort("a", parentName="b")], [PLAIN, cohort("b", parentName="a")], f"{NEVER} parentName"),
        ([cohort("a", parentName="b")], [PLAIN, cohort("b")], None),
        ([cpu_queue(32)], [IN_POOL, *GPU_NODES], None),
        ([cpu_queue(33)], [IN_POOL, *GPU_NODES], f"{OVER} nominalQuota ... 33 of `cpu` ... `pool=a` hold 32"),
        ([cpu_queue(33)], [PLAIN, *GPU_NODES], None),
        ([cpu_queue(10000)], [IN_POOL, *GPU_NODES], None),
        ([cpu_queue(33)], [IN_POOL], None),
        ([cpu_queue(33) | {"spec": cpu_queue(33)["spec"] | CHECKED}], [IN_POOL, *GPU_NODES], None),
        ([cpu_queue(1, more=SPOT_GPUS)], [PLAIN, SPOT, *GPU_NODES], f"{OVER} ... `capacity=spot` hold 0"),
        (
            [cpu_queue(20)],
            [IN_POOL, *GPU_NODES, cpu_queue(20) | {"metadata": {"name": "b"}}],
            f"{OVER} ... together promise 40",
        ),
        ([volcano_queue("a", guarantee={"resource": {GPU: 17}})], GPU_NODES, f"{OVER} {GPU} ... hold 16"),
        (
            [volcano_queue("a", deserved={GPU: 9})],
            [*GPU_NODES, volcano_queue("b", deserved={GPU: 8})],
            f"{OVER} ... 17",
        ),
        ([volcano_queue("a", deserved={GPU: 16}, capability={GPU: 99})], GPU_NODES, None),
    ],
)
def test_queues_themselves(workspace, objects, inventory, wanted):
    expect(said(workspace, objects, inventory), *filter(None, [wanted]))


@pytest.mark.parametrize(
    ("labels", "counts", "replicas"),
    [
        (f"{K}queue-name: batch", "minReplicas: 3", 3),
        (f"{K}queue-name: batch", "minReplicas: 3, replicas: 5", 5),
        ("team: a", "minReplicas: 3", None),
    ],
)
def test_a_typed_ray_task_in_a_queue_states_its_replicas(workspace, labels, counts, replicas):
    workspace.write(
        "profiles/all.yaml",
        "apiVersion: kubeply/v1\nkind: Cluster\nmetadata: {name: prod}\noperators: {kuberay: 1.7.0, kueue: 0.19.2}\n"
        f"---\napiVersion: kubeply/v1\nkind: Task\nmetadata: {{name: work, labels: {{{labels}}}}}\ntype: RayCluster\n"
        f"roles: {{worker: {{{counts}}}}}\n"
        f"container: {{image: 'ray:2', resources: {{limits: {{cpu: 1, memory: 2Gi}}}}}}\n",
    )
    (cluster,) = workspace.run("render", "--strict").manifests
    assert cluster["spec"]["workerGroupSpecs"][0].get("replicas") == replicas


def test_a_queue_of_another_namespace(workspace):
    elsewhere = LOCAL | {"metadata": {"name": "batch", "namespace": "shared"}}
    expect(said(workspace, [queued(), elsewhere], PLAIN), "warning missing-object ... LocalQueue `batch` in `ml`")


@pytest.mark.parametrize(("namespace", "is_warned"), [("kube-system", True), ("kueue-system", True), ("ml", False)])
def test_kueue_passes_over_system_namespaces(namespace, is_warned):
    found = workloads.said(
        workloads.JOB, {"metadata namespace": namespace, "metadata labels": QUEUED}, {"kueue": "0.19"}
    )
    assert found == "warning webhook-namespace namespace" * is_warned


@pytest.mark.parametrize(
    ("version", "wanted"),
    [("0.3", "warning unknown-version"), ("0.17", ""), ("0.18", "error kueue-refused"), ("0.25", "")],
)
def test_a_kueue_that_is_not_known_refuses_nothing_by_a_list(version, wanted):
    changes = {"metadata labels": QUEUED, "metadata annotations": {K + "elastic-job": "true"}}
    found = workloads.said(workloads.MPI_JOB, changes, {"kueue": version})
    assert " ".join(found.split()[:2]) == wanted
