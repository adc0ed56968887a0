"""What a cluster must hold for an object to work: its CRD, its Secret's keys, and an inventory that says so."""

import json

import pytest

import kubeply
from support.crd_cases import INT, crd, mapping, pool
from support.objects import obj, said, service, stream, workload

POOLS = crd(mapping(spec=mapping({"x-kubernetes-validations": [{"rule": "self.size < 9"}]}, size=INT)))
NODE = obj("Node", "a", status={"allocatable": {"cpu": "8", "memory": "30Gi"}})


@pytest.fixture
def held(tmp_path):
    def write(*objects):
        (tmp_path / "held.yaml").write_text(stream(objects))
        return {"inventory": [tmp_path / "held.yaml"]}

    return write


@pytest.mark.parametrize(
    ("spec", "code"), [({"size": 1}, None), ({"sizee": 1}, "unknown-field"), ({"size": 9}, "crd-rule")]
)
@pytest.mark.parametrize("beside", [[], [workload()]])
def test_a_crd_that_a_task_deploys_checks_the_others(workspace, spec, code, beside):
    workspace.write("profiles/_operator.yaml", stream([POOLS, *beside]))
    workspace.layers(f"@Task operator\nfrom: _operator.yaml\n---\n@Task pool\nobjects: [{json.dumps(pool(spec))}] # it")
    assert workspace.run("build").faults == ([(code, workspace.place("it"))] if code else [])
    if not beside:
        assert workspace.run("build", "pool").faults == ([(code, workspace.place("it"))] if code else [])


def test_a_manual_tasks_crd_checks_no_other_task(workspace):
    workspace.write("profiles/_operator.yaml", stream([POOLS]))
    other = f"@Task pool\nobjects: [{json.dumps(pool({'sizee': 1}))}]"
    assert (
        workspace.layers(f"@Task operator\nmanual: true\nfrom: _operator.yaml\n---\n{other}").run("build").faults == []
    )


def test_an_inventory_that_lists_crds_lists_them_all(held):
    widget = obj("Widget", "w")
    assert said(widget) == said(widget, **held(NODE)) == said(pool({"size": 1}), **held(POOLS)) == []
    assert said(widget, **held(POOLS)) == ['error operator-missing: "kind": "Widget"']
    assert said(pool({"size": "a"}), **held(POOLS)) == ['error wrong-type: "size": "a"']
    stub = {key: POOLS[key] for key in ("apiVersion", "kind")} | {"metadata": {"name": "widgets.acme.example.com"}}
    assert said(widget, workload(), **held(stub)) == []


def test_what_a_pod_of_an_unknown_kind_lacks_is_only_a_warning():
    main = {"name": "a", "livenessProbe": {"periodSeconds": 9}, "volumeMounts": [{"name": "v", "mountPath": "/v"}]}
    found = kubeply.lint(json.dumps(obj("Widget", "w", spec={"template": {"spec": {"containers": [main]}}})))
    assert [each.severity for each in found] == ["warning"] * 3
    assert {each.severity for each in kubeply.lint(json.dumps(workload(container=main)))} == {"error"}


def kueue(kind, api_version="kueue.x-k8s.io/v1beta2", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "q"}, "spec": spec}


def annotated(where, key):
    return NODE | {"metadata": {"name": "a", where: {key: "3"}}}


@pytest.mark.parametrize(
    ("objects", "line"),
    [
        ([obj("ResourceQuota", "q", spec={"hard": {"pods": "9"}})], '"name": "q"'),
        ([kueue("LocalQueue")], '"name": "q"'),
        ([obj("ResourceQouta", "q", "ml")], '"kind": "ResourceQouta"'),
        ([obj("PriorityClass", "p") | {"apiVersion": "v1"}], '"apiVersion": "v1"'),
        ([kueue("Clusterqueue")], '"kind": "Clusterqueue"'),
        ([kueue("ClusterQueue", "kueue.k8s.io/v1beta2")], '"apiVersion": "kueue.k8s.io/v1beta2"'),
        ([kueue("ResourceFlavor", nodeLables={"a": "b"})], '"nodeLables": {'),
        (
            [obj("ResourceQuota", "q", "ml", spec={"hard": {"limits.nvidia.com/gpu": "0"}})],
            '"limits.nvidia.com/gpu": "0"',
        ),
        ([annotated("annotations", "kubeply.dev/max-node")], '"kubeply.dev/max-node": "3"'),
        ([annotated("labels", "kubeply.dev/max-nodes")], '"kubeply.dev/max-nodes": "3"'),
        ([NODE, annotated("labels", "pool")], '"name": "a"'),
        ([NODE, NODE, obj("Widget", "w"), kueue("ResourceFlavor", nodeLabels={"effects": "b"})], None),
        (
            [obj("ResourceQuota", "q", "ml", spec={"hard": {"requests.nvidia.com/gpu": "0", "count/jobs.batch": "9"}})],
            None,
        ),
    ],
)
def test_a_line_of_an_inventory_takes_effect_or_is_reported(held, objects, line):
    assert said(workload(namespace="ml"), **held(*objects)) == [f"warning idle-inventory: {line}"] * bool(line)


def test_objects_with_no_namespace_share_one(held):
    assert said(workload(), **held(obj("ResourceQuota", "q", spec={"hard": {"pods": "9"}}))) == []


FETCHED = [{"secretKey": "token", "remoteRef": {"key": "a"}}]


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "is_missing"),
    [
        ("external-secrets.io/v1", "ExternalSecret", {"data": FETCHED}, True),
        ("external-secrets.io/v1", "ExternalSecret", {"data": [{"secretKey": "user"}]}, False),
        ("external-secrets.io/v1", "ExternalSecret", {"data": FETCHED, "dataFrom": [{"extract": {}}]}, False),
        ("external-secrets.io/v1", "ExternalSecret", {"data": FETCHED, "target": {"creationPolicy": "Merge"}}, False),
        ("external-secrets.io/v1", "ExternalSecret", {"target": {"template": {"data": {"user": "a"}}}}, False),
        (
            "external-secrets.io/v1",
            "ExternalSecret",
            {"data": [{"secretKey": "user"}], "target": {"template": {"data": {"url": "a"}}}},
            True,
        ),
        ("bitnami.com/v1alpha1", "SealedSecret", {"encryptedData": {"token": "a"}}, True),
        ("bitnami.com/v1alpha1", "SealedSecret", {"encryptedData": {"user": "a"}}, False),
        ("cert-manager.io/v1", "Certificate", {"secretName": "hub"}, True),
        (
            "secrets-store.csi.x-k8s.io/v1",
            "SecretProviderClass",
            {"secretObjects": [{"secretName": "hub", "data": [{"key": "token"}]}]},
            True,
        ),
    ],
)
def test_a_key_that_a_secrets_maker_will_not_write(api_version, kind, spec, is_missing):
    maker = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "hub"}, "spec": spec}
    user = workload(container={"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "user"}}}]})
    assert said(user, maker) == ['warning missing-key: "key": "user"'] * is_missing


@pytest.mark.parametrize("metadata", ["sops: {mac: 'ENC[AES256_GCM,data:b]', version: 3.9.0}", ""])
def test_a_secret_that_sops_encrypted_is_called_that(workspace, metadata):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {a: 'ENC[AES256_GCM,data:a,type:str]'}\n"
    workspace.write("profiles/_s.yaml", secret + metadata)
    workspace.layers("@Task t\nfrom: _s.yaml")
    for run in (workspace.run("render"), workspace.run("build"), workspace.run("lint", "profiles/_s.yaml")):
        assert [code for code, _ in run.faults] == ["encrypted"]
        assert "sops -d" in run.stderr


@pytest.mark.parametrize(("port", "is_wrong"), [(80, True), ("http", True), (5000, False), ("app", False)])
def test_a_monitors_target_port_is_a_containers(port, is_wrong):
    spec = {"selector": {"matchLabels": {"app": "web"}}, "endpoints": [{"targetPort": port}]}
    front = service(ports=[{"name": "http", "port": 80, "targetPort": 5000}], labels={"app": "web"})
    pods = workload(container={"ports": [{"name": "app", "containerPort": 5000}]})
    found = kubeply.lint(stream([obj("ServiceMonitor", "m", spec=spec), front, pods]))
    assert [each.help for each in found] == ["to name the Service's port, write `port: http`"] * is_wrong
