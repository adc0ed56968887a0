"""Names that refer to nothing."""

import random

import pytest

from kubeply.checks.cluster.misses import Misses, just_misses
from support.objects import obj, said, stream, template, workload


def mounted(**source):
    return {
        "container": {"volumeMounts": [{"name": "v", "mountPath": "/v"}]},
        "pod": {"volumes": [{"name": "v", **source}]},
    }


def from_key(source, name, key="token", **more):
    return {"container": {"env": [{"name": "A", "valueFrom": {source: {"name": name, "key": key, **more}}}]}}


TOKEN = {"data": {"token": "eA=="}}
CLAIM = {"spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}}
# How a pod names an object, and the body of one.
USES = {
    "variable": (lambda name: from_key("secretKeyRef", name), "Secret", TOKEN),
    "variables": (lambda name: {"container": {"envFrom": [{"configMapRef": {"name": name}}]}}, "ConfigMap", {}),
    "volume": (lambda name: mounted(secret={"secretName": name}), "Secret", {}),
    "projection": (lambda name: mounted(projected={"sources": [{"configMap": {"name": name}}]}), "ConfigMap", {}),
    "claim": (lambda name: mounted(persistentVolumeClaim={"claimName": name}), "PersistentVolumeClaim", CLAIM),
    "account": (lambda name: {"pod": {"serviceAccountName": name}}, "ServiceAccount", {}),
    "priority": (lambda name: {"pod": {"priorityClassName": name}}, "PriorityClass", {"value": 1}),
    "runtime": (lambda name: {"pod": {"runtimeClassName": name}}, "RuntimeClass", {"handler": "runc"}),
}


@pytest.fixture
def inventory(tmp_path):
    def write(*objects):
        (tmp_path / "held.yaml").write_text(stream(objects))
        return [tmp_path / "held.yaml"]

    return write


@pytest.mark.parametrize("use", USES)
def test_a_name_is_absent_only_where_the_inventory_has_the_kind(use, inventory):
    naming, kind, body = USES[use]
    held = obj(kind, "shared", **body)
    assert said(workload(**naming("shared")), inventory=inventory(held)) == []
    assert said(workload(**naming("other")), held) == []
    (error,) = said(workload(**naming("other")), inventory=inventory(held))
    assert error.startswith("error missing-object") and error.endswith('"other"')


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("written", ["shaerd", "shared-v2", "share"])
def test_a_near_miss_is_a_warning_unless_something_else_uses_the_object(use, written):
    naming, kind, body = USES[use]
    objects = workload(**naming(written)), obj(kind, "shared", **body)
    (warning,) = said(*objects)
    assert warning.startswith("warning missing-object") and warning.endswith(f'"{written}"')
    assert said(*objects, workload("user", **naming("shared"))) == []


@pytest.mark.parametrize(
    ("name", "other", "is_near"),
    [
        ("runer", "runner", True),
        ("hf_token", "hf-token", True),
        ("settings", "settings-7c9f2b6d4h", True),
        ("model-a", "model-b", False),
        ("llama2", "llama3", False),
        ("cpu-pool", "gpu-pool", False),
        ("llama-3-1", "llama-31", False),
        ("east", "west", False),
    ],
)
def test_what_just_misses(name, other, is_near):
    assert just_misses(name, other) == just_misses(other, name) == is_near


def test_the_index_of_misses_finds_what_comparing_every_pair_finds():
    chance = random.Random(1)
    names = sorted({"".join(chance.choices("aab-1", k=chance.randint(3, 6))) for _ in range(250)})
    index = Misses(names)
    wanted = {name: [other for other in names if just_misses(name, other)] for name in names}
    assert {name: index.of(name) for name in names} == wanted
    assert sum(map(len, wanted.values())) > 100


def test_another_namespace_is_a_near_miss_but_none_is_not():
    user = workload(namespace="ml", **from_key("secretKeyRef", "hub"))
    assert said(user, obj("Secret", "hub", "web", **TOKEN)) == ['warning missing-object: "name": "hub"']
    assert said(user, obj("Secret", "hub", data={"other": "eA=="})) == []


@pytest.mark.parametrize(
    ("use", "wanted"),
    [
        (from_key("secretKeyRef", "hub", "login"), ['error missing-key: "key": "login"']),
        (from_key("secretKeyRef", "hub", "login", optional=True), []),
        (
            mounted(secret={"secretName": "hub", "items": [{"key": "login", "path": "a"}]}),
            ['error missing-key: "key": "login"'],
        ),
        # The kubelet never looks at a volume that nothing mounts.
        ({"pod": mounted(secret={"secretName": "hub", "items": [{"key": "login", "path": "a"}]})["pod"]}, []),
    ],
)
def test_keys(use, wanted):
    assert said(workload(**use), obj("Secret", "hub", **TOKEN)) == wanted
    assert said(workload(**use), obj("Secret", "hub")) == []


def test_a_custom_resource_is_read_in_a_pods_terms_and_only_warned_of():
    env = from_key("secretKeyRef", "hub", "login")["container"]
    for spec in ({"engine": env}, {"podTemplate": template({"a": "b"}, env)}):
        assert said(obj("Widget", "w", spec=spec), obj("Secret", "hub", **TOKEN)) == [
            'warning missing-key: "key": "login"'
        ]


@pytest.mark.parametrize(
    "maker", [obj("ExternalSecret", "e", spec={"target": {"name": "db-app"}}), obj("Widget", "db", spec={})]
)
def test_what_a_controller_will_make_is_not_absent(maker, inventory):
    user, held = workload(**from_key("secretKeyRef", "db-app")), inventory(obj("Secret", "other"))
    assert len(said(user, inventory=held)) == 1
    assert said(user, maker, inventory=held) == []


def test_what_kubernetes_makes_is_never_absent(inventory):
    pod = {"serviceAccountName": "default", "priorityClassName": "system-node-critical"}
    held = obj("ServiceAccount", "a", "default"), obj("PriorityClass", "b", value=1), obj("Namespace", "c")
    assert said(workload(namespace="default", pod=pod), inventory=inventory(*held)) == []
    assert said(workload(namespace="ml"), inventory=inventory(*held)) == ['error missing-object: "namespace": "ml"']


def test_a_binding_just_misses_an_account_that_only_pods_use():
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
    others = obj("ServiceAccount", "runner", "ml"), workload(namespace="ml", pod={"serviceAccountName": "runner"})

    def binding(namespace):
        subject = {"kind": "ServiceAccount", "name": "runner", "namespace": namespace}
        return obj("ClusterRoleBinding", f"in-{namespace}", roleRef=role, subjects=[subject])

    assert said(*others, binding("web")) == ['warning missing-object: "name": "runner"']
    assert said(*others, binding("web"), binding("ml")) == []


def test_an_object_that_files_define_differently_counts_only_within_each(workspace, inventory):
    user = workload(**from_key("secretKeyRef", "hub"))
    workspace.write("in/a.yaml", stream([obj("Secret", "hub", data={"other": "eA=="})]))
    workspace.write("in/b.yaml", stream([user]))
    assert [code for code, _ in workspace.run("lint", "in").faults] == ["missing-key"]
    workspace.write("in/c.yaml", stream([obj("Secret", "hub", data={"third": "eA=="})]))
    assert workspace.run("lint", "in", "--inventory", *inventory(obj("Secret", "unrelated"))).faults == []
    workspace.write(
        "in/c.yaml", stream([obj("Secret", "hub", data={"third": "eA=="}), {**user, "metadata": {"name": "c"}}])
    )
    assert [(code, place[:9]) for code, place in workspace.run("lint", "in").faults] == [("missing-key", "in/c.yaml")]


def test_a_binding_that_takes_a_cluster_role_for_a_role():
    def binding(kind):
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": "reader"}
        return obj("RoleBinding", "b", "ml", roleRef=role)

    assert said(obj("ClusterRole", "reader"), binding("ClusterRole")) == []
    assert said(obj("ClusterRole", "reader"), binding("Role")) == ['warning missing-object: "kind": "Role"']
