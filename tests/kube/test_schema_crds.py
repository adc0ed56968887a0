"""Holds the operator tables, and the reading of a cluster's own CRDs, to each release's real CRDs."""

import json

import pytest

from kubeply.checks.structure import check_structure
from kubeply.core.nodes import Source, node_of
from kubeply.core.versions import parse_version
from kubeply.kube.catalogue import Catalogue, Operator, OperatorEntry
from kubeply.kube.manifest import Manifest
from kubeply.kube.schema import is_namespaced, manifest_type, named_type
from kubeply.kube.schema.catalog import is_filled_in
from kubeply.kube.schema.model import LIMITS
from kubeply.kube.schema.shapes import object_shape
from kubeply.kube.target import Target
from kubeply.syntax import parse_documents

RELEASES = [
    "argo-cd-3.5.1",
    *(f"kuberay-{version}" for version in ("1.0.0", "1.1.1", "1.2.2", "1.3.2", "1.4.2", "1.5.2", "1.6.2", "1.7.0")),
    *(f"mpi-operator-{version}" for version in ("0.4.0", "0.6.0", "0.8.0")),
    *(f"trainer-{version}" for version in ("2.0.1", "2.1.0", "2.2.1")),
    *(f"training-operator-{version}" for version in ("1.5.0", "1.6.0", "1.7.0", "1.8.1", "1.9.3", "1.9.4")),
]
SINGLE_RELEASES = ["jobset-0.12.0", "kserve-0.20.0", "lws-0.10.0", "spark-operator-2.5.2", "volcano-1.15.1"]
FORMS = {"object": "mapping", "array": "list"}
# The API server owns these, whatever a CRD says of them.
ENVELOPE = {"apiVersion", "kind", "metadata", "status"}


def read_crd(path):
    return parse_documents(Source(path.name, path.read_text(), is_data=True), [])[0]


def form_in(schema):
    if schema.get("x-kubernetes-int-or-string"):
        return "quantity" if "KMGTPE" in schema.get("pattern", "") else "int-or-string"
    return FORMS.get(schema.get("type"), schema.get("type", "any"))


def differences(schema, shape, path=""):
    """Each way in which what kubeply believes departs from a CRD's schema, or the schema from that."""
    if path.endswith(".status") and shape.form == "any":
        return  # of an embedded Service or claim
    if path.endswith(".ephemeral.volumeClaimTemplate.metadata") and "properties" not in schema:
        return  # KServe's and Spark's CRDs keep nothing of it
    if shape.form != form_in(schema):
        yield f"{path} is {form_in(schema)}, not {shape.form}"
        return
    limits = {keyword: schema[keyword] for keyword in LIMITS if keyword in schema and shape.form != "quantity"}
    believed = dict(shape.rules[0][0].limits) if shape.rules else {}
    # Kubernetes' own enums bind the pods that an operator makes, though its CRD leaves them out.
    if limits != believed and not (shape.is_native and not limits):
        yield f"{path} is limited by {limits}, not {believed}"
    values = schema.get("items") or schema.get("additionalProperties")
    if isinstance(values, dict):
        yield from differences(values, shape.values, f"{path}[*]")
    elif bool(shape.values) != bool(schema.get("x-kubernetes-preserve-unknown-fields")) and shape.form == "mapping":
        yield f"{path} is wrongly believed {'open' if shape.values else 'closed'}"
    if shape.form == "mapping" and not shape.values:
        yield from field_differences(schema, shape, path)


def field_differences(schema, shape, path):
    skipped = set() if path else ENVELOPE
    properties = schema.get("properties", {})
    lacks = {key: shape.lack(key) for key in shape.type.fields}
    # What only the cluster's Kubernetes lacks has got past the CRD.
    kept = {key for key, lack in lacks.items() if not lack or (lack.release and lack.release.owner == "kubernetes")}
    for key in sorted((kept ^ properties.keys()) - skipped):
        yield f"{path}.{key} is {'missing from kubeply' if key in properties else 'not in the CRD'}"
    required = {key for key in schema.get("required", ()) if "default" not in properties[key]} - skipped
    if operator := shape.scope.operator:
        required -= {key for key in required if is_filled_in(operator.owner, shape.name, key)}
    # Kubernetes may require more of a pod than the CRD does.
    if required != set(shape.required) and not (shape.is_native and required < set(shape.required)):
        yield f"{path} requires {sorted(required)}, not {sorted(shape.required)}"
    for key in sorted((kept & properties.keys()) - skipped):
        yield from differences(properties[key], shape.field(key), f"{path}.{key}")


def test_every_release_with_crds_is_compared(shared):
    assert sorted(path.name for path in (shared / "data" / "crds").iterdir()) == sorted(RELEASES)


@pytest.mark.parametrize(
    "folder",
    [
        *(f"crds/{release}" for release in RELEASES),
        *(f"kinds/crds/{release}" for release in (*SINGLE_RELEASES, "trainer-2.1.0")),
    ],
)
def test_beliefs_agree_with_the_real_crds(shared, folder):
    operator, _, version = folder.rpartition("/")[2].rpartition("-")
    catalogue = Catalogue([OperatorEntry((operator,), (), Operator)])
    stated = Target(operators={operator: parse_version(version)}, catalogue=catalogue)
    paths = [path for path in sorted((shared / "data" / folder).iterdir()) if "applicationset" not in path.name]
    assert paths
    for path in paths:
        crd = read_crd(path)
        spec = crd["spec"].plain()
        exact = Target(crds=[crd], catalogue=catalogue)
        for served in spec["versions"]:
            api_version, kind = f"{spec['group']}/{served['name']}", spec["names"]["kind"]
            schema = served["schema"]["openAPIV3Schema"]
            for target in (stated, exact):
                assert list(differences(schema, object_shape(api_version, kind, target))) == [], (kind, api_version)
            assert is_namespaced(api_version, kind, stated) == (spec["scope"] == "Namespaced")


def test_the_comparison_notices_another_release(shared):
    crd = read_crd(shared / "data" / "crds" / "training-operator-1.7.0" / "kubeflow.org_pytorchjobs.yaml")
    shape = object_shape("kubeflow.org/v1", "PyTorchJob", Target(operators={"training-operator": (1, 8, 1)}))
    found = differences(crd["spec"]["versions"].first["schema"]["openAPIV3Schema"].plain(), shape)
    assert ".spec.pytorchReplicaSpecs[*].template.spec.initContainers[*].restartPolicy is not in the CRD" in found


def test_a_real_crd_under_another_name_has_the_built_in_pod(shared):
    crd = read_crd(shared / "data" / "crds" / "kuberay-1.0.0" / "ray.io_rayclusters.yaml").plain()
    crd["spec"]["group"] = "example.com"
    spec = manifest_type("example.com/v1", "RayCluster", Target(crds=[node_of(crd)])).child("spec")
    assert spec.child("headGroupSpec").child("template") is named_type("PodTemplateSpec")
    assert spec.child("autoscalerOptions").child("env").keys == ("name",)
    assert spec.child("autoscalerOptions").child("resources") is named_type("ResourceRequirements")


def mapping(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def cluster_with(spec, group="example.com", kind="Widget", scope="Namespaced", **versions):
    version = {"name": "v1", "served": True, "schema": {"openAPIV3Schema": mapping(spec=spec)}}
    crd = {"spec": {"group": group, "names": {"kind": kind}, "scope": scope, "versions": [version]}}
    return Target(crds=[node_of(crd)], **versions)


def faults(target, spec, api_version="example.com/v1", kind="Widget"):
    manifest = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "uid": "1"}, "spec": spec}
    (node,) = parse_documents(Source("a.json", json.dumps(manifest), is_data=True), [])
    return [finding.code for finding in check_structure(Manifest(node, target))]


TEXT = {"type": "string"}
CONTAINERS = {"type": "array", "items": mapping(name=TEXT, image=TEXT, restartPolicy=TEXT, flavour=TEXT)}
WIDGET = mapping(
    ["size", "colour"],
    size={"type": "integer", "minimum": 1, "maximum": 8},
    colour={"type": "string", "enum": ["Red", "Blue"], "default": "Red"},
    code={"type": "string", "pattern": "^[a-z]+$", "maxLength": 4},
    letters={"type": "string", "pattern": r"^\p{L}+$"},
    words={"type": "string", "pattern": r"^(\w+ ?)+$"},
    memory={"x-kubernetes-int-or-string": True, "pattern": "^[0-9]+([KMGTPE]i)?$"},
    free={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    parts={"type": "array", "items": mapping(id=TEXT), "x-kubernetes-list-map-keys": ["id"], "maxItems": 1},
    template=mapping(spec=mapping(containers=CONTAINERS, initContainers=CONTAINERS)),
)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"code": "abc", "letters": "é", "memory": "1Gi", "free": {"any": [1]}, "parts": [{"id": "a"}]}, []),
        ({"size": None}, ["missing-field"]),
        ({"size": 0}, ["invalid-value"]),
        ({"size": 9}, ["invalid-value"]),
        ({"size": "1"}, ["wrong-type"]),
        ({"colour": "red"}, ["invalid-value"]),
        ({"code": "A"}, ["invalid-value"]),
        ({"code": "abcde"}, ["invalid-value"]),
        ({"code": "abc\n"}, ["invalid-value"]),
        ({"words": "two words"}, []),
        ({"words": "é"}, ["invalid-value"]),
        ({"words": "a" * 99 + "!"}, ["invalid-value"]),
        ({"memory": "1GB"}, ["wrong-type"]),
        ({"parts": [{}, {}]}, ["invalid-value"]),
        ({"shade": 1}, ["unknown-field"]),
        ({"template": {"spec": {"containers": [{"name": "a", "image": "a", "flavour": "mint"}]}}}, []),
        ({"template": {"spec": {"containers": [{"name": "a", "image": "a", "tty": True}]}}}, ["pruned-field"]),
        ({"free": {"template": {"spec": {"containers": [{"name": "a", "image": "a", "ttty": 1}]}}}}, ["unknown-field"]),
    ],
)
def test_a_clusters_crd_is_exact_for_any_kind(spec, expected):
    assert faults(cluster_with(WIDGET), {"size": 1} | spec) == expected


def test_a_pod_in_a_crd_must_pass_the_clusters_api_too():
    container = {"name": "a", "image": "a"}
    pod = {"containers": [container], "initContainers": [{"name": "b", "image": "b", "restartPolicy": "Always"}]}
    spec = {"size": 1, "template": {"spec": pod}}
    assert faults(cluster_with(WIDGET, kubernetes=(1, 28)), spec) == ["pruned-field"]
    assert faults(cluster_with(WIDGET, kubernetes=(1, 29)), spec) == []


def test_a_crd_gives_scope_keys_and_served_versions():
    target = cluster_with(WIDGET, scope="Cluster")
    spec = manifest_type("example.com/v1", "Widget", target).child("spec")
    assert not is_namespaced("example.com/v1", "Widget", target)
    assert spec.child("parts").keys == ("id",)
    assert spec.child("template").child("spec").child("containers").keys == ("name",)
    assert faults(target, {}, "example.com/v2") == ["api-version"]


def test_a_crd_wins_over_the_stated_version():
    groups = {"type": "array", "items": mapping(groupName=TEXT), "x-kubernetes-list-map-keys": ["other"]}
    spec = mapping(novelty={"type": "integer"}, managedBy=TEXT, workerGroupSpecs=groups)
    target = cluster_with(spec, "ray.io", "RayCluster", operators={"kuberay": (1, 0, 0)})
    assert faults(target, {"novelty": 1, "managedBy": "me"}, "ray.io/v1", "RayCluster") == []
    assert faults(target, {"rayVersion": "2"}, "ray.io/v1", "RayCluster") == ["pruned-field"]
    merged = manifest_type("ray.io/v1", "RayCluster", target).child("spec")
    assert (merged.child("novelty").form, merged.child("workerGroupSpecs").keys) == ("integer", ("groupName",))


def test_a_crd_stands_in_for_a_listed_operator():
    assert faults(cluster_with(mapping(), "ray.io", "RayCluster"), {}, "ray.io/v1", "RayCluster") == []
    assert "operator-missing" in faults(Target(), {}, "ray.io/v1", "RayCluster")


@pytest.mark.parametrize(
    "schema",
    [
        5,
        {"type": "array"},
        {"type": "object", "properties": [1], "required": ["x", {}]},
        mapping(size={"type": "integer", "minimum": "low", "enum": 3}),
        mapping(size={"type": "string", "pattern": "(", "maxLength": []}),
    ],
)
def test_a_malformed_crd_raises_nothing(schema):
    assert set(faults(cluster_with(schema), {"size": 1}) + faults(cluster_with(schema), {"size": "a"})) <= {
        "unknown-field",
        "wrong-type",
    }
