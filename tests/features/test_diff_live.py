"""`diff --live`, against a real API server of this process's own on loopback."""

import json
from pathlib import Path

import pytest

from support import needs
from support.apiserver import PROGRAMS, running_apiserver
from support.controllers import apply
from support.inventories import thing
from support.reviews import built, edit, edits, places, risks
from support.workspace import Workspace, load_yaml

VERBS = {"apply": ("apply",), "server": ("apply", "--server-side"), "create": ("create",)}
WEB = """
    apiVersion: kubeply/v1
    kind: Cluster
    metadata: {name: prod, namespace: NAMESPACE}
    ---
    @Task web
    type: Deployment
    spec:
      replicas: 2 # REPLICAS
    pod:
      hostNetwork: false
      automountServiceAccountToken: false # TOKEN
      nodeSelector: {pool: a}
      tolerations: [{key: a, operator: Exists}, {key: b, operator: Exists}]
    container:
      image: "web:1" # IMAGE
      args: [--a, --b]
      env: [{name: EMPTY, value: ""}, {name: LEVEL, value: info}]
      resources: {limits: {cpu: 0.5, memory: 1024Mi}}
      readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}
    objects:
      - {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: open-sesame}}
      - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    for program in PROGRAMS:
        needs.program(program)
    with running_apiserver(tmp_path_factory.mktemp("drift")) as server:
        yield server


class Deployed:
    def __init__(self, server, workspace, text, verb="apply"):
        self.server, self.workspace = server, workspace
        self.namespace = workspace.root.name.lower().replace("_", "-")[-40:].strip("-")
        workspace.layers(text.replace("NAMESPACE", self.namespace))
        apply(server, thing("v1", "Namespace", self.namespace))
        apply(server, *workspace.run("render").manifests, verb=VERBS[verb])

    def kubectl(self, *arguments):
        done = self.server.kubectl("-n", self.namespace, *arguments)
        assert done.returncode == 0, done.stderr

    def run(self, *arguments):
        return self.workspace.run("diff", "--live", *arguments, env=self.server.env)

    def review(self, *arguments):
        run = self.run("--format", "json", *arguments)
        assert run.status == 0, run.stderr
        return json.loads(run.stdout)


@pytest.mark.parametrize("verb", VERBS)
def test_nothing_that_the_server_fills_in_is_a_change_in_any_kind(workspace, tmp_path_factory, verb):
    for program in PROGRAMS:
        needs.program(program)
    support = Path(__file__).parents[1] / "support"
    objects = [
        each for name in ("objects", "workloads") for each in load_yaml((support / f"valid_{name}.yaml").read_text())
    ]
    with running_apiserver(tmp_path_factory.mktemp("kinds")) as server:
        served = server.kubectl("api-versions").stdout.split()
        objects = {(each["kind"], each["metadata"]["name"]): each for each in objects if each["apiVersion"] in served}
        # These would act on the server that they are stored in.
        acting = ("WebhookConfiguration", "APIService", "PolicyBinding")
        objects = [each for each in objects.values() if not each["kind"].endswith(acting)]
        for each in objects:
            each.get("spec", {}).pop("conversion", None)  # as would a CRD's webhook
        assert len({each["kind"] for each in objects}) > 30
        workspace.write("profiles/_all.yaml", "\n---\n".join(map(json.dumps, objects)))
        workspace.layers("@Cluster prod\n---\n@Task all\nfrom: [_all.yaml]\nallow: [service-port, limit-range]\n")
        manifests = sorted(
            workspace.run("render").manifests, key=lambda each: each["kind"] in ("ResourceQuota", "LimitRange")
        )
        apply(server, *manifests, verb=(*VERBS[verb], "--validate=false"))
        run = workspace.run("diff", "--live", "--exit-code", "--full", env=server.env)
        assert run.status == 0, run.stdout + run.stderr


@pytest.mark.parametrize("verb", VERBS)
def test_an_edit_to_the_sources_is_reviewed_as_it_is_against_golden(server, workspace, verb):
    live = Deployed(server, workspace, WEB, verb)
    built(workspace)
    assert live.run("--exit-code") == (0, "No changes against the live cluster of the context local\n", "")
    for old, new in (
        (", {name: LEVEL, value: info}", ""),
        (", {key: b, operator: Exists}", ""),
        ("  nodeSelector: {pool: a}\n", ""),
        ("  automountServiceAccountToken: false # TOKEN\n", "  enableServiceLinks: false\n"),
        ("[--a, --b]", "[--a]"),
        ("cpu: 0.5, ", ""),
        ("replicas: 2", "replicas: 3"),
        ("open-sesame", "shut-sesame"),
    ):
        edit(workspace, old, new)
    review, offline = live.review(), json.loads(workspace.run("diff", "--format", "json").stdout)
    assert [each[:2] for each in sorted(edits(review), key=str)] == [
        each[:2] for each in sorted(edits(offline), key=str)
    ]
    assert (risks(review), review["totals"]) == (risks(offline), offline["totals"])


def test_the_defaults_of_operators_real_crds_are_no_change(server, shared):
    folders = "crds/kuberay-1.4.2", "crds/training-operator-1.9.4", "kinds/crds/jobset-0.12.0", "kinds/crds/lws-0.10.0"
    server.use_crds(*(shared / "data" / folder for folder in folders))
    tasks = "embed-images", "serve-detector", "train-detector", "train-ranker", "pretrain-vlm", "serve-vlm"
    example, choice = Workspace(Path(__file__).parents[2]), [*tasks, "--cluster", "prod"]
    apply(server, *example.run("render", *choice).manifests, verb=("create", "--validate=false"))
    run = example.run("diff", "--live", "--exit-code", *choice, env=server.env)
    assert run.status == 0, run.stdout + run.stderr
    server.kubectl(
        "-n", "vision", "patch", "rayjob", "embed-images", "--type=merge", "-p", '{"spec": {"entrypoint": "ls"}}'
    )
    (change,) = json.loads(example.run("diff", "--live", "--format", "json", *choice, env=server.env).stdout)["changes"]
    assert (change["field"], change["managers"]) == ("spec.entrypoint", ["kubectl-patch"])


def test_an_edit_by_hand_has_its_line_and_its_manager(server, workspace):
    live = Deployed(server, workspace, WEB)
    live.kubectl("set", "image", "deployment/web", "main=web:9")
    live.kubectl("set", "env", "deployment/web", "DEBUG=1", "COPY=shut-sesame")
    live.kubectl("label", "service/web", "owner=me")
    live.kubectl("rollout", "restart", "deployment/web")
    live.kubectl("annotate", "deployment/web", "a=b", "--field-manager=some-controller")
    live.kubectl("patch", "secret/s", "-p", '{"stringData": {"key": "shut-sesame"}}')
    live.kubectl(
        "patch", "deployment/web", "-p", '{"spec": {"template": {"spec": {"automountServiceAccountToken": null}}}}'
    )
    found = {each["field"]: (each["managers"], places(each["causes"])) for each in live.review()["changes"]}
    assert found.pop("objects[name=s].stringData.key")[0] == ["kubectl-patch"]
    assert found == {
        "container.image": (["kubectl-set"], [workspace.place("IMAGE")]),
        "container.env[name=DEBUG]": (["kubectl-set"], []),
        "container.env[name=COPY]": (["kubectl-set"], []),
        "metadata.labels.owner": (["kubectl-label"], []),
        "pod.automountServiceAccountToken": ([], [workspace.place("TOKEN")]),
    }
    for format in ("text", "markdown", "json"):
        run = live.run("--format", format, "--exit-code")
        assert (run.status, "sesame" in run.stdout, "c2VzYW1l" in run.stdout) == (1, False, False)
        assert "kubectl-set" in run.stdout


def test_a_count_under_an_autoscaler_is_no_change(server, workspace):
    scaled = "{scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 9}"
    head = "apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}"
    scaler = f"      - {{{head}, spec: {scaled}}}\n"
    live = Deployed(server, workspace, WEB + scaler)
    live.kubectl("scale", "deployment/web", "--replicas=7")
    assert live.review()["changes"] == []


def test_a_config_file_is_compared_with_the_one_under_its_old_hash(server, workspace):
    files = "    configMaps: {app: {data: {app.yaml: {rate: 1, size: 2}}}}\n"
    files += "    container: {image: 'a:1', envFrom: [{configMapRef: {name: app}}]}\n"
    live = Deployed(server, workspace, WEB.partition("    spec:")[0] + files)
    edit(workspace, "rate: 1", "rate: 5")
    review = live.review()
    assert edits(review) == [("changed", 'configMaps.app.data["app.yaml"].rate', 1, 5)]
    assert risks(review)["restart"] == ["Deployment/web"]


def test_what_left_the_sources_but_not_the_cluster_will_be_pruned(server, workspace):
    live = Deployed(server, workspace, WEB)
    built(workspace)
    edit(workspace, "  - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}\n", "")
    for name, application in (("s", "prod"), ("stale", "prod"), ("theirs", "other")):
        if name != "s":
            live.kubectl("create", "secret", "generic", name, "--from-literal=a=their-value")
        live.kubectl(
            "annotate",
            f"secret/{name}",
            f"argocd.argoproj.io/tracking-id={application}:/Secret:{live.namespace}/{name}",
        )
    assert {code: sorted(names) for code, names in risks(live.review()).items()} == {
        "pruned": ["Secret/stale", "Service/web"]
    }


def test_a_manual_task_is_compared_only_when_named(server, workspace):
    live = Deployed(server, workspace, WEB)
    workspace.write("profiles/run.yaml", '@Task run\nmanual: true\ntype: Job\ncontainer: {image: "a:1"}\n')
    assert live.run("--exit-code").status == 0
    assert [each["action"] for each in live.review("run")["changes"]] == ["created"]


@pytest.mark.parametrize("command", [["diff", "--live"], ["status"]])
def test_what_cannot_be_asked_is_never_taken_for_all_is_well(server, workspace, command):
    Deployed(server, workspace, WEB)
    config = json.loads(server.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "nobody"
    nobody = server.env | {"KUBECONFIG": str(workspace.write("kubeconfig", json.dumps(config)))}
    for arguments, env, words in (
        ([], nobody, "no permission to list `Deployment`"),
        ([], server.env | {"PATH": str(workspace.root)}, "`kubectl` is not on PATH"),
        (["--context", "lost"], server.env, "no context `lost`"),
        (["--context", "local", "--timeout", "0.001"], server.env, "timed out"),
    ):
        run = workspace.run(*command, *arguments, env=env)
        assert (run.status, run.stdout, {code for code, _ in run.faults}) == (1, "", {"cluster-access"})
        assert words in run.stderr
    workspace.write("profiles/dev.yaml", "@Cluster dev\n")
    assert "several clusters" in workspace.run(*command, env=server.env).stderr
