"""The review of a new version of other people's manifests."""

import json

import pytest

from support import needs
from support.reviews import built, edit, places, reviewed, risks

SYNCED = "@Cluster prod\nargocd: {destination: {name: prod}}\n---\n@Task up\nfrom: [_up.yaml]\n"
RBAC = "rbac.authorization.k8s.io/v1"


def thing(api_version, kind, name, version="1", annotations=None, **fields):
    metadata = {"name": name, "labels": {"chart": f"up-{version}"}, "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def crd(plural, fields=("size",), versions=(("v1", True, True),), scope="Namespaced", prose="old"):
    properties = {name: {"type": "string", "description": prose} for name in fields}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}}
    listed = [
        {"name": name, "served": served, "storage": stored, "schema": {"openAPIV3Schema": schema}}
        for name, served, stored in versions
    ]
    spec = {"group": "a.example.com", "scope": scope, "names": {"kind": plural.title(), "plural": plural}}
    return thing(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"{plural}.a.example.com",
        spec=spec | {"versions": listed},
    )


def role(*rules, version="1"):
    listed = [
        {"apiGroups": [group], "resources": kinds.split(), "verbs": verbs.split()} for group, kinds, verbs in rules
    ]
    return thing(RBAC, "ClusterRole", "manager", version, rules=listed)


def deployment(name, image, version="1", **container):
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "m", "image": image, **container}]}}
    return thing(
        "apps/v1", "Deployment", name, version, spec={"selector": {"matchLabels": {"app": name}}, "template": pod}
    )


def hook(name, image, when="pre-upgrade"):
    pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "m", "image": image}]}}
    return thing("batch/v1", "Job", name, annotations={"helm.sh/hook": when}, spec={"template": pod})


def upgraded(workspace, old, new, layers=SYNCED):
    def write(objects):
        workspace.write("profiles/_up.yaml", "\n---\n".join(json.dumps(each, indent=1) for each in objects))

    write(old)
    built(workspace, layers)
    write(new)
    return reviewed(workspace)


def release(version):
    is_new = version == "2"
    rules = [
        ("", "pods", "get list"),
        *[("", "secrets", "get")] * is_new,
        *[("batch", "jobs", "delete")] * (not is_new),
    ]
    return [
        *(crd(f"kind{n}s", [f"f{version}x{m}" for m in range(40)]) for n in range(12)),
        *(thing("v1", "ConfigMap", f"board-{n}", version, data={f"k{n}": f"{version}-{n}"}) for n in range(60)),
        role(*rules, version=version),
        deployment("manager", f"acme/manager:{version}", version),
        *[deployment("webhook", "acme/webhook:2")] * is_new,
    ]


def test_an_upgrade_fits_on_a_screen_and_leads_with_risks_images_and_rights(workspace):
    data = upgraded(workspace, release("1"), release("2"))
    lines = workspace.run("diff").stdout.splitlines()
    assert len(lines) <= 40
    assert [line for line in lines[1:] if line[:1].isalpha()] == ["Risks", "Images", "Rights", "CRDs", "Changes"]
    for text in ("\n".join(lines), workspace.run("diff", "--format", "markdown").stdout.partition("<details>")[0]):
        lead = text.partition("CRDs")[0]
        assert all(
            part in lead
            for part in ("acme/manager:2", "+ acme/webhook:2", "+ get on secrets", "- delete on jobs.batch")
        )
        assert "6 more CRDs" in text
        assert "board-59" not in text
    # Nothing is lost: the other formats have every change.
    assert len(data["changes"]) == 12 + 60 + 4
    for arguments in (["--full"], ["--format", "markdown"]):
        assert "1-59" in workspace.run("diff", *arguments).stdout


def test_images_and_rights_keep_their_place_in_a_comment_that_overflows(workspace):
    def many(version, verbs):
        return [
            *(deployment(f"d{n}", f"acme/{'x' * 80}{n}:{version}") for n in range(300)),
            role(("", "secrets", verbs)),
        ]

    upgraded(workspace, many("1", "get"), many("2", "get delete"))
    comment = workspace.run("diff", "--format", "markdown").stdout
    assert len(comment.encode()) <= 65_000
    assert "more images did not fit" in comment
    assert "+ delete on secrets" in comment


def test_each_crd_is_one_entry(workspace):
    old, new = [crd("pools", ["a", "b"]), crd("lakes")], [crd("pools", ["b", "c", "d"]), crd("lakes", prose="new")]
    data = upgraded(workspace, old, new)
    assert data["risks"] == []
    assert {each["objects"][0]["name"]: (each["topic"], each["gained"], each["lost"]) for each in data["changes"]} == {
        "pools.a.example.com": ("crd", ["spec.c", "spec.d"], ["spec.a"]),
        "lakes.a.example.com": ("crd", [], []),
    }
    assert "pools.a.example.com: spec.a removed, 2 fields added" in workspace.run("diff").stdout


@pytest.mark.parametrize(
    ("versions", "words"),
    [
        ([("v1", True, True)], "`v1beta1` is no longer served"),
        ([("v1beta1", False, False), ("v1", True, True)], "`v1beta1` is no longer served"),
        ([("v1beta1", True, True)], "stored version `v1` is removed"),
        ([("v1beta1", True, False), ("v1", True, False), ("v2", True, True)], None),
    ],
)
def test_a_version_that_goes_is_a_risk(workspace, versions, words):
    old = crd("pools", versions=[("v1alpha1", False, False), ("v1beta1", True, False), ("v1", True, True)])
    data = upgraded(workspace, [old], [crd("pools", versions=versions)])
    assert [(each["code"], words in each["message"]) for each in data["risks"]] == [("crd-version", True)] * bool(words)


def test_a_crd_that_goes_or_changes_its_scope(workspace):
    data = upgraded(workspace, [crd("pools"), crd("lakes")], [crd("pools", scope="Cluster")])
    assert [each["code"] for each in data["risks"]] == ["pruned", "immutable"]
    assert "every object of their kinds" in data["risks"][0]["message"]


@pytest.mark.parametrize(
    ("old", "new", "gained", "lost"),
    [
        ([("", "pods services", "get")], [("", "services", "get"), ("", "pods", "get")], [], []),
        ([("", "*", "*")], [("", "pods", "get")], [], ["* on *"]),
        ([("apps", "deployments", "get")], [("*", "*", "get")], ["get on *.*"], []),
        (
            [("", "pods", "get")],
            [("", "pods pods/exec", "get create")],
            ["create on pods", "create, get on pods/exec"],
            [],
        ),
    ],
)
def test_rights_are_told_by_what_they_grant(workspace, old, new, gained, lost):
    (change,) = upgraded(workspace, [role(*old)], [role(*new)])["changes"]
    assert (change["topic"], change["gained"], change["lost"]) == ("rights", gained, lost)


def test_a_new_binding_and_a_pods_privilege_are_rights(workspace):
    target = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    subject = {"kind": "ServiceAccount", "name": "op", "namespace": "ops"}
    binding = thing(RBAC, "ClusterRoleBinding", "all", roleRef=target, subjects=[subject])
    upgraded(
        workspace, [deployment("d", "a:1")], [deployment("d", "a:1", securityContext={"privileged": True}), binding]
    )
    rights = workspace.run("diff").stdout.partition("\nRights\n")[2]
    assert "+ ClusterRole/cluster-admin for ServiceAccount/op in ops" in rights
    assert "container.securityContext.privileged: true" in rights


def test_a_helm_hook_is_made_afresh_and_never_pruned(workspace):
    old, new = [hook("migrate", "a:1"), hook("check-1", "a:1", "post-install")], [hook("migrate", "a:2")]
    assert upgraded(workspace, old, new)["risks"] == []
    edit(workspace, "argocd: {destination: {name: prod}}\n", "")
    assert risks(reviewed(workspace))["immutable"] == ["Job/migrate"]  # kubectl knows no hooks


def test_a_change_in_a_charts_output_is_traced_to_the_edited_value(workspace):
    needs.program("helm")
    workspace.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
    workspace.write("chart/values.yaml", "{tag: a, level: info}")
    web = deployment("web", "acme/web:{{ .Values.tag }}", args=["--level={{ .Values.level }}"])
    workspace.write("chart/templates/web.yaml", json.dumps(web, indent=1))
    built(
        workspace,
        "@Task web\nchart:\n  path: ../chart\n  values:\n    tag: b # TAG\n    level: warn # LEVEL\n",
        in_git=True,
    )
    edit(workspace, "tag: b", "tag: c")
    edit(workspace, "level: warn", "level: debug")
    causes = {each["field"]: places(each["causes"]) for each in reviewed(workspace)["changes"]}
    assert causes == {"container.image": [workspace.place("TAG")], "container.args": [workspace.place("LEVEL")]}
