"""Corners of the schema tables and of what is read from objects, which the broader tests do not tell apart."""

import json

import pytest
from msgspec.structs import replace

import kubeply
from kubeply.core.nodes import node_of
from kubeply.kube.counting import pod_sets
from kubeply.kube.live_pods import by_label
from kubeply.kube.manifest import Manifest
from kubeply.kube.rollouts import restarts
from kubeply.kube.target import Target
from support.crd_cases import INT, crd, listing, mapping, pool
from support.objects import obj, template


def lint(subject, **options):
    return kubeply.lint(json.dumps(subject), **options)


@pytest.mark.parametrize(
    ("api_version", "kind", "namespace"),
    [("rbac.authorization.k8s.io/v9", "ClusterRole", None), ("rbac.authorization.k8s.io/v9", "Role", "ml")],
)
def test_a_kind_keeps_its_scope_at_a_version_that_is_not_known(workspace, api_version, kind, namespace):
    stated = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}
    workspace.layers(f'@Cluster new, namespace: ml\nkubernetes: "1.60"\n---\n@Task t\nobjects: [{json.dumps(stated)}]')
    (made,) = workspace.run("render").manifests
    assert made["metadata"].get("namespace") == namespace


def test_a_stable_version_is_suggested_before_a_beta():
    (found,) = lint(obj("FlowSchema", "a") | {"apiVersion": "v1"}, kubernetes="1.31")
    assert found.help == "write `apiVersion: flowcontrol.apiserver.k8s.io/v1`"


def test_a_default_takes_the_place_of_a_null_only_in_a_list(tmp_path):
    sized = INT | {"default": 1}
    path = tmp_path / "crd.json"
    path.write_text(json.dumps(crd(mapping(spec=mapping(sizes=listing(sized), others=listing(INT, default=[1]))))))
    assert lint(pool({"sizes": [None]}), crds=[path]) == ()
    assert [each.code for each in lint(pool({"others": None}), crds=[path])] == ["null-list"]


def read(subject):
    return Manifest(node_of(subject), Target())


def test_a_cron_job_has_no_pod_between_its_runs():
    job = {"spec": {"parallelism": 3, "template": template({})}}
    (pods,) = pod_sets(read(obj("CronJob", "a", spec={"jobTemplate": job}) | {"apiVersion": "batch/v1"}))
    assert (pods.least, pods.most) == (0, 3)


@pytest.mark.parametrize(("key", "is_restarted"), [("image", True), ("resources", False)])
def test_only_a_new_image_restarts_a_bare_pod(key, is_restarted):
    pod = read(obj("Pod", "a", spec=template({})["spec"]))
    assert restarts(pod.kind, pod.node, pod.node, [("spec", "containers", 0, key)]) == is_restarted


def test_a_live_pod_is_matched_to_the_role_that_its_label_names():
    (pod,) = read(obj("Pod", "a", spec=template({})["spec"])).pods
    pods = [replace(pod, role="head"), replace(pod, role="worker")]
    assert by_label("role")(node_of({"metadata": {"labels": {"role": "Worker"}}}), pods) == pods[1:]
    assert by_label("role")(node_of({}), pods) == pods


@pytest.mark.parametrize(("item", "is_container"), [({"name": "a", "args": ["b"]}, True), ({"name": "a"}, False)])
def test_a_name_alone_under_containers_only_refers_to_one(workspace, item, is_container):
    widget = json.dumps(obj("Widget", "w", spec={"containers": [item]}))
    workspace.layers(f"@Cluster c\npod: {{priorityClassName: high}}\n---\n@Task t\nobjects: [{widget}]")
    assert [code for code, _ in workspace.run("render").faults] == ["unreached"] * is_container


def test_a_clusters_crd_types_a_field_that_it_adds_to_a_known_lists_items(workspace):
    group = mapping({"x-kubernetes-preserve-unknown-fields": True}, zone={"type": "string"})
    spec = mapping({"x-kubernetes-preserve-unknown-fields": True}, workerGroupSpecs=listing(group))
    own = crd(mapping(spec=spec))
    own["spec"] |= {"group": "ray.io", "names": {"kind": "RayCluster", "plural": "rayclusters"}}
    workspace.write("profiles/_crd.json", json.dumps(own))
    task = '@Task t\ntype: RayCluster\ncontainer: {image: "a:1"}\nroles: {worker: {replicas: 1, zone: 1.10}}'
    (made,) = workspace.layers(f"@Cluster c\n@versions\ncrds: [_crd.json]\n---\n{task}").run("render").manifests
    assert made["spec"]["workerGroupSpecs"][0]["zone"] == "1.10"
