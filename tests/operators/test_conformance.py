"""Every kind gives the same answer about its pods, or says that it cannot carry the setting.

The kinds come from the catalogue, so a new one is tested without being named here.
"""

import json
from pathlib import Path

import pytest

from kubeply.checks import load_every_check
from kubeply.core.diagnostics import CODES
from kubeply.kube.kinds import group_of
from kubeply.kube.schema.catalog import every_api, newest_release
from kubeply.operators import shipped_catalogue

TEMPLATES = Path(__file__).parents[2] / "templates"
CATALOGUE = shipped_catalogue()
load_every_check(CATALOGUE)
SHIPPED = {kind.type_name: kind for kind in CATALOGUE.kinds() if kind.name != "PodTemplate"}
DESCRIBED = {
    "with-a-template": "{at: spec.crew, template: template, count: size}",
    "with-a-pod-spec": "{at: spec.crew, podSpec: pod, count: size}",
    "that-is-a-pod-spec": "{at: spec, podSpec: ., count: size}",
    "with-groups": "{at: spec.crews, key: name, podSpec: pod, count: size}",
    "partial": "{at: spec.crew, podSpec: pod, count: size, partial: true}",
    "with-a-lone-container": "{at: spec.crew, container: hook, count: size}",
}
TOLD = ("cannot-carry", "trainjob-cannot-carry", "unreached")
EVERY_CODE = sorted(name for name, code in CODES.items() if code.allowable and name not in TOLD)
OPERATORS = {name: "{}.{}.{}".format(*v) for name in CATALOGUE.operator_names if (v := newest_release(name))}

every_kind = pytest.mark.parametrize("name", [*SHIPPED, *DESCRIBED])


def write(workspace, name, task="", cluster="", allow=()):
    """The least task of a kind that has a pod of each role, with the image `acme/app:1`."""
    if kind := SHIPPED.get(name):
        own = (api for api in every_api() if (group_of(api.api_version), api.kind) == (kind.group, kind.name))
        head, described = {"apiVersion": next(own).api_version, "kind": kind.name}, ""
        roles = [kind.role(each) for each in kind.role_names or ["one"] * bool(kind.free_role)]
        roles = {role.name: dict.fromkeys(role.counts[:1], 1) for role in roles}
    else:
        head, roles = {"apiVersion": "acme.example.com/v1", "kind": "Acme"}, {"crew": {"size": 1}}
        described = "apiVersion: kubeply/v1\nkind: WorkloadKind\nmetadata: {name: acme}\n"
        described += f"for: {{group: acme.example.com, kind: Acme}}\nroles: {{crew: {DESCRIBED[name]}}}\n---\n"
    workspace.write("profiles/_m.yaml", json.dumps({**head, "metadata": {"name": "t"}, "spec": {}}))
    workspace.layers(
        f"@Cluster c\noperators: {json.dumps(OPERATORS)}\nallow: {json.dumps(list(allow))}\n{cluster}\n---\n{described}"
        "@Profile base\ncontainer: {image: 'acme/app:1'}\n---\n@Task t\nuses: [base]\n"
        + (f"type: {name}\n" if (TEMPLATES / f"{name}.yaml.j2").exists() else "from: _m.yaml\n")
        + (f"roles: {json.dumps(roles)}\n" if roles else "")
        + task
    )
    return workspace


def codes_here(workspace):
    return {code for code, place in workspace.run("build").faults if place == workspace.place("here")}


def is_partial(name):
    kind = SHIPPED.get(name)
    return any(role.is_partial for role in kind.roles) if kind else "partial" in name or "lone" in name


@every_kind
@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ("container: {image: 'Bad Image::1'}", "invalid-image"),
        ("container: {command: ['python train.py']}", "command-words"),
        ("container: {env: [{name: 'A=B', value: a}]}", "invalid-name"),
        ("container: {env: [{name: A, valeu: a}]}", "unknown-field"),
        ("container: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}", "request-over-limit"),
        ("container: {resources: {limits: {cpu: many}}}", "wrong-type"),
        ("container: {securityContext: {runAsUser: -1}}", "invalid-value"),
        ("container: {ports: [{name: a, containerPort: 70000}]}", "invalid-value"),
        ("container: {volumeMounts: [{name: nowhere, mountPath: /a}]}", "missing-volume"),
        ("pod: {tolerations: [{key: a, operator: Exists, value: b}]}", "conflicting-fields"),
        ("pod: {nodeSelector: {'not a key': a}}", "invalid-label"),
        ("pod: {serviceAccountName: Not_A_Name}", "invalid-name"),
        ("pod: {metadata: {labels: {a: 'not a value'}}}", "invalid-label"),
        ("pod: {volumes: [{name: Bad_Name, emptyDir: {}}]}", "invalid-name"),
    ],
)
def test_a_faulty_pod_is_refused_at_its_line(workspace, name, setting, code):
    found = codes_here(write(workspace, name, f"{setting} # here"))
    if code == "missing-volume" and (is_partial(name) or name == "ClusterWorkflowTemplate"):  # its caller may have one
        assert code not in found
    else:
        # KubeRay joins a command into one line, and has its own check of that.
        assert found.intersection((code, *TOLD, "ray-start-command")), found


@every_kind
@pytest.mark.parametrize(
    ("cluster", "task", "code"),
    [
        ("rules: [{field: 'pod.containers[*].image', pattern: 'acme/.*'}]", "container: {image: 'a:1'}", "constraint"),
        ("rules: [{field: container.env, forbidden: true}]", "container: {env: [{name: A, value: a}]}", "constraint"),
        ("rules: [{field: pod.nodeSelector.a, oneOf: [a]}]", "pod: {nodeSelector: {a: b}}", "constraint"),
        (
            "container: {env: [{name: A, value: a}]}\nrules: [{field: 'container.env[name=A]', locked: true}]",
            "container: {env: [{name: A, value: b}]}",
            "locked",
        ),
        (
            "pod: {serviceAccountName: a}\nrules: [{field: pod.serviceAccountName, locked: true}]",
            "pod: {serviceAccountName: b}",
            "locked",
        ),
    ],
)
def test_a_rule_holds(workspace, name, cluster, task, code):
    assert not codes_here(write(workspace, name, "folder: a # here", cluster, EVERY_CODE))
    assert not {"locked", "constraint"}.intersection(code for code, _ in workspace.run("build").faults)
    found = codes_here(write(workspace, name, f"{task} # here", cluster, EVERY_CODE))
    assert code in found or found.intersection(TOLD), found


@every_kind
def test_images_explain_and_diff_reach_every_container(workspace, name):
    mirror = "images: {'*': {name: 'mirror.example.com/*'}}"
    write(workspace, name, "container: {env: [{name: A, value: a}]}", mirror, EVERY_CODE)
    assert workspace.run("build").status == 0
    rendered = workspace.run("render").stdout
    assert rendered.count("acme/app") == rendered.count("mirror.example.com/docker.io/acme/app:1") > 0
    write(workspace, name, "container: {env: [{name: A, value: b}]} # here", mirror, EVERY_CODE)
    winners = [
        line
        for line in workspace.run("explain", "t", "container.env[name=A].value").stdout.split("\n")
        if "wins " in line
    ]
    assert winners
    assert all(workspace.place("here") in line for line in winners)
    review = workspace.run("diff").stdout
    assert "container.env[name=A].value" in review
    assert workspace.place("here") in review


@every_kind
def test_a_total_counts_each_pod(workspace, name):
    write(workspace, name, "container: {resources: {limits: {nvidia.com/gpu: 3}}}", allow=EVERY_CODE)

    def total(field):
        return workspace.run("explain", "t", f"total.{field}").stdout.split(f"total.{field} = ")[1].split()[0]

    pods, accelerators = total("pods"), total("accelerators")
    assert (pods, accelerators) == ("unknown", "unknown") or (int(accelerators) % 3, pods == "0") == (
        0,
        accelerators == "0",
    )
    assert pods == "unknown" or int(accelerators) <= 3 * int(pods)
