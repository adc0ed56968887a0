"""`verify` and `pull`. Every kubectl here is given a kubeconfig that names nothing but a port of this process's own."""

import json
import os
import shutil
import socket
import time

import pytest

from support import needs
from support.apiserver import PROGRAMS, running_apiserver
from support.workspace import load_yaml

JOB = 'type: Job\ncontainer: {image: "app:1"}\n'
HEAD = "apiVersion: kubeply/v1\nkind: Cluster\nmetadata: {name: prod}\n"
GLOB = '"_crds/prod/*.yaml"'
PULLED = "profiles/_crds/prod/widgets.example.com.yaml"
PART = {"type": "object", "properties": {f"field{number}": {"type": "string"} for number in range(20)}}
WIDGET_SPEC = {
    "type": "object",
    "description": "PROSE",
    "properties": {
        "size": {"type": "integer", "maximum": 9, "description": "PROSE"},
        "description": {"type": "string", "enum": ["on", "1.10"]},
        "left": PART,
        "right": PART,
    },
}
WIDGET_SCHEMA = {"type": "object", "properties": {"spec": WIDGET_SPEC, "status": {"type": "object"}}}


def crd(kind):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": WIDGET_SCHEMA}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.example.com"},
        "spec": {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]},
    }


def widget(name, spec, kind="Widget"):
    head = f"  - apiVersion: example.com/v1\n    kind: {kind} # KIND {name}\n    metadata: {{name: {name}}}\n"
    return f"@Task {name}\nobjects:\n{head}    spec:\n" + "".join(f"      {line}\n" for line in spec)


class Live:
    def __init__(self, server, folder):
        self.server = server
        self.widgets = folder / "widgets.json"
        self.widgets.write_text(json.dumps(crd("Widget")))
        version = server.request("GET", "/version")[1]
        self.version = f"{version['major']}.{version['minor']}"

    def run(self, workspace, *arguments, **env):
        return workspace.run(*arguments, env=self.server.env | env)

    def verify(self, workspace, *tasks, cluster="", **env):
        workspace.layers("---\n".join([f'{HEAD}kubernetes: "{self.version}"\n{cluster}', *tasks]))
        return self.run(workspace, "verify", **env)

    def apply(self, workspace):
        self.server.kubectl("apply", "-f-", input=workspace.run("render").stdout).check_returncode()

    def as_user(self, folder, **user):
        config = json.loads(self.server.kubeconfig.read_text())
        config["users"][0]["user"] |= user
        (folder / "kubeconfig").write_text(json.dumps(config))
        return str(folder / "kubeconfig")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """Unlike `apiserver`, it refuses objects whose namespace or account is missing, as a whole cluster does."""
    for program in PROGRAMS:
        needs.program(program)
    folder = tmp_path_factory.mktemp("live")
    program = folder / "apiserver"
    program.write_text('#!/bin/bash\nexec kube-apiserver "${@/--disable-admission-plugins=*/--v=0}"\n')
    program.chmod(0o755)
    with running_apiserver(folder, str(program)) as server:
        yield Live(server, folder)


@pytest.fixture
def live(started):
    started.server.use_crds(started.widgets)
    return started


def files(workspace):
    return {path: path.is_file() and path.read_bytes() for path in workspace.root.rglob("*")}


def test_many_tasks_take_few_calls_and_store_nothing(live, workspace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "kubectl").write_text(f'#!/bin/sh\necho >> "{folder}/calls"\nexec "{shutil.which("kubectl")}" "$@"\n')
    (folder / "kubectl").chmod(0o755)
    sweep = f'@Task "many-${{{{ vars.n }}}}"\nmatrix: {{n: {list(range(40))}}}\n{JOB}'
    run = live.verify(workspace, sweep, PATH=f"{folder}{os.pathsep}{os.environ['PATH']}")
    assert run == (0, "the dry run of 40 objects from 40 tasks found no error\n", "")
    assert (folder / "calls").read_text().count("\n") == 3
    assert "many-" not in live.server.kubectl("get", "jobs").stdout


def test_every_refusal_is_at_its_source_line(live, workspace):
    run = live.verify(
        workspace,
        widget("both", ["colour: red # PRUNED", "size: 10 # LARGE", "description: other # ENUM"]),
        widget("fine", ["size: 1"]),
        widget("typed", ["left: {field1: 3} # TYPE"]),
        widget("stranger", ["size: 1"], kind="Gadget"),
    )
    assert (run.status, run.stdout) == (1, "")
    assert run.faults == [
        ("pruned-field", workspace.place("PRUNED")),
        *(("server-refusal", workspace.place(label)) for label in ("LARGE", "ENUM", "TYPE")),
        ("api-version", workspace.place("KIND stranger")),
    ]


def test_a_lone_refusal_among_namesakes_finds_its_object(live, workspace):
    other = widget("other", ["size: 10 # LARGE"]).replace("{name: other}\n", "{name: same, namespace: kube-public}\n")
    run = live.verify(workspace, other, widget("same", ["size: 1"]))
    assert run.faults == [("server-refusal", workspace.place("LARGE"))]
    assert "affects: prod/other\n" in run.stderr


def test_an_edit_to_a_job_that_exists_is_traced_to_its_line(live, workspace):
    tasks = [f"@Task exists-{letter}\n{JOB}" for letter in "ab"]
    assert live.verify(workspace, *tasks).status == 0
    live.apply(workspace)
    assert live.verify(workspace, *tasks).status == 0
    edit = "container:\n  env:\n    - {name: A, value: a} # EDIT\n"
    for chosen in (tasks, tasks[:1]):
        run = live.verify(workspace, *chosen, cluster=edit)
        assert run.faults == [("server-refusal", workspace.place("EDIT"))]
        assert "`spec.template`: invalid value: field is immutable" in run.stderr
    replaced = 'metadata: {name: exists-a, annotations: {argocd.argoproj.io/sync-options: "Force=true,Replace=true"}}'
    assert live.verify(workspace, f"apiVersion: kubeply/v1\nkind: Task\n{replaced}\n{JOB}", cluster=edit).status == 0


def test_an_unknown_field_of_an_object_that_exists(live, workspace):
    live.verify(workspace, widget("old", ["size: 1"]))
    live.apply(workspace)
    run = live.verify(workspace, widget("old", ["size: 1", "colour: red # PRUNED"]))
    assert run.faults == [("pruned-field", workspace.place("PRUNED"))]


def test_a_server_side_apply_is_tried_as_one(live, workspace):
    cluster = "argocd: {syncPolicy: {syncOptions: [ServerSideApply=true]}}\n"
    large = widget("large", [f"left: {{field1: {'x' * 300_000}}}"])
    tasks = [widget("a", ["colour: red # PRUNED"]), widget("b", ["size: 10 # LARGE"]), large]
    run = live.verify(workspace, *tasks, cluster=cluster + "allow: [argocd-too-large]\n")
    assert run.faults == [("pruned-field", workspace.place("PRUNED")), ("server-refusal", workspace.place("LARGE"))]


def test_a_generated_name(live, workspace):
    task = widget("once", ["size: 10 # LARGE"]).replace("{name: once}\n", "{generateName: once-}\n") + "manual: true\n"
    assert live.verify(workspace, task, task.replace("once", "twice").replace("10 # LARGE", "1")).faults == [
        ("server-refusal", workspace.place("LARGE"))
    ]


def test_a_namespace_that_the_same_manifests_create(live, workspace):
    task = widget("lodger", ["size: 1"]).replace("{name: lodger}\n", "\n      name: a\n      namespace: new # NEW\n")
    assert live.verify(workspace, task).faults == [("server-refusal", workspace.place("NEW"))]
    namespace = "@Task base\nobjects: [{apiVersion: v1, kind: Namespace, metadata: {name: new}}]\n"
    assert live.verify(workspace, task, namespace)[::2] == (0, "")
    run = live.verify(workspace, task.replace("size: 1", "size: 10 # LARGE"), namespace)
    assert run.faults == [("server-refusal", workspace.place("LARGE"))]


def test_what_needs_a_crd_or_an_account_of_the_same_manifests_is_not_refused(live, workspace):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "runner"}}
    users = [widget("gadget", ["size: 1"], "Gadget"), f"@Task pod\n{JOB}pod: {{serviceAccountName: runner}}\n"]
    users[1] = users[1].replace("type: Job", "type: Pod")
    assert [code for code, _ in live.verify(workspace, *users).faults] == ["api-version", "server-refusal"]
    run = live.verify(workspace, *users, f"@Task base\nobjects: {json.dumps([crd('Gadget'), account])}\n")
    assert (run.status, [code for code, _ in run.faults]) == (0, ["unverified"] * 2)


def test_a_new_role_with_its_binding_for_a_user_whose_rights_end_at_the_namespace(live, workspace, tmp_path_factory):
    for command in (
        "create role keeper --verb=get,list,create,patch --resource=roles,rolebindings,pods",
        "create rolebinding keeper --role=keeper --user=keeper",
    ):
        live.server.kubectl(*command.split()).check_returncode()
    rbac = "apiVersion: rbac.authorization.k8s.io/v1"
    task = f"""@Task rights
objects:
  - {{{rbac}, kind: Role, metadata: {{name: reader}}, rules: [{{apiGroups: [""], resources: [pods], verbs: [get]}}]}}
  - {rbac}
    kind: RoleBinding
    metadata: {{name: readers}} # BINDING
    roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: NAMED}}
    subjects: [{{kind: User, name: someone}}]
"""
    config = live.as_user(tmp_path_factory.mktemp("user"), **{"as": "keeper"})
    for name, status, code in (("reader", 0, "unverified"), ("another", 1, "server-refusal")):
        run = live.verify(workspace, task.replace("NAMED", name), KUBECONFIG=config)
        assert (run.status, run.faults) == (status, [(code, workspace.place("BINDING"))])


def test_what_an_admission_rule_misses_among_the_same_manifests_is_not_refused(live, workspace):
    """The words are those in which Trainer's webhook refuses a TrainJob whose runtime is not there."""
    words = 'spec.RuntimeRef: Invalid value: "new": Widget.example.com "new" not found: it must be created before'
    rule = {"apiGroups": ["example.com"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["widgets"]}
    test = {"expression": "object.metadata.name != 'needy'", "message": words}
    for kind, spec in (
        ("ValidatingAdmissionPolicy", {"matchConstraints": {"resourceRules": [rule]}, "validations": [test]}),
        ("ValidatingAdmissionPolicyBinding", {"policyName": "needy", "validationActions": ["Deny"]}),
    ):
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "needy"}}
        live.server.kubectl("create", "-f-", input=json.dumps(head | {"spec": spec})).check_returncode()
    deadline = time.monotonic() + 60
    while not (run := live.verify(workspace, widget("needy", ["size: 1"]))).faults:  # a policy takes a moment to act
        assert time.monotonic() < deadline
    assert [code for code, _ in run.faults] == ["server-refusal"]
    run = live.verify(workspace, widget("needy", ["size: 1"]), widget("new", ["size: 1"]))
    assert (run.status, [code for code, _ in run.faults]) == (0, ["unverified"])


def test_an_object_with_no_namespace_goes_where_argo_cd_would_send_it(live, workspace):
    tasks = f"@Task sent\n{JOB}", "@Task wide\nobjects: [{apiVersion: v1, kind: Namespace, metadata: {name: wide}}]\n"
    cluster = "argocd:\n  destination:\n    name: prod\n    namespace: {} # DESTINATION\n"
    assert live.verify(workspace, *tasks, cluster=cluster.format("kube-public")).faults == []
    run = live.verify(workspace, *tasks, cluster=cluster.format("nowhere"))
    assert run.faults == [("server-refusal", workspace.place("DESTINATION"))]


def test_the_servers_warnings_are_passed_on(live, workspace):
    run = live.verify(workspace, f"@Task a\n{JOB}pod: {{nodeSelector: {{beta.kubernetes.io/os: linux}}}}\n")
    assert run.status == 0
    assert "warning[server-warning]: the API server warns: spec.template.spec.nodeSelector" in run.stderr


def test_another_version_is_a_warning_at_its_line(live, workspace):
    workspace.layers(f'{HEAD}kubernetes: "1.25" # OLD\n---\n@Task a\n{JOB}')
    run = live.run(workspace, "verify")
    assert (run.status, run.faults) == (0, [("version-mismatch", workspace.place("OLD"))])
    assert live.run(workspace, "verify", "--strict").status == 1


def test_pull_makes_the_build_exact(live, workspace):
    spec = ["description: on", "right: {field1: a}", "left: {field99: a} # PRUNED"]
    workspace.layers(f"{HEAD}---\n{widget('a', spec)}")
    assert live.run(workspace, "pull", "prod").stdout.splitlines() == [
        f"wrote {PULLED}",
        "wrote profiles/p.yaml",
        f"prod: Kubernetes {live.version} and 1 CRD, from the context local",
    ]
    assert [place for _, place in workspace.run("build").faults] == [workspace.place("PRUNED")]
    text = (workspace.root / PULLED).read_text()
    bare = json.loads(
        json.dumps(WIDGET_SPEC).replace('"description": "PROSE", ', "").replace(', "description": "PROSE"', "")
    )
    schema = load_yaml(text)[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert schema == {"type": "object", "properties": {"spec": bare, "status": {"type": "object"}}}
    assert text.count("field19") == 1
    before = files(workspace)
    assert "wrote" not in live.run(workspace, "pull", "prod").stdout
    assert files(workspace) == before


def test_pull_keeps_all_that_a_real_operators_crds_say(live, workspace, shared):
    folder = shared / "data/crds/kuberay-1.2.2"
    live.server.use_crds(folder)
    assert live.run(workspace.layers(HEAD), "pull", "prod").status == 0
    samples = shared / "data/samples/kuberay-1.4.2"
    pulled, real = (workspace.run("lint", samples, "--crds", crds) for crds in ("profiles/_crds", folder))
    assert pulled == real
    assert "pruned-field" in real.stderr


def test_pull_removes_only_its_own_files(live, workspace):
    live.run(workspace.layers(HEAD), "pull", "prod")
    copy = workspace.write("profiles/_crds/prod/copy.yaml", (workspace.root / PULLED).read_text())
    live.server.use_crds()
    assert f"removed {PULLED}\n" in live.run(workspace, "pull", "prod").stdout
    assert list(copy.parent.iterdir()) == [copy]
    head = f'{HEAD}kubernetes: "{live.version}"\n'
    assert (workspace.root / "profiles/p.yaml").read_text() == f"{head}crds: [{GLOB}]\n"
    copy.unlink()
    assert live.run(workspace, "pull", "prod").status == 0
    assert (workspace.root / "profiles/p.yaml").read_text() == f"{head}crds: []\n"


def test_pull_keeps_an_entry_for_a_folder_that_it_did_not_fill(live, workspace):
    workspace.write("profiles/_crds/ours/gadgets.yaml", json.dumps(crd("Gadget")))
    path = workspace.layers(f'{HEAD}crds: ["_crds/ours/*.yaml"]\n').root / "profiles/p.yaml"
    child = workspace.write("profiles/eu.yaml", "@Cluster eu\nextends: prod\n")
    assert [live.run(workspace, "pull", name).status for name in ("prod", "eu")] == [0, 0]
    assert f'crds: ["_crds/ours/*.yaml", {GLOB}]' in path.read_text()
    assert 'crds: ["_crds/ours/*.yaml", "_crds/eu/*.yaml"]' in child.read_text()


@pytest.mark.parametrize("is_subresource", [False, True])
def test_a_status_is_judged_after_a_pull_as_the_server_judges_it(live, workspace, is_subresource):
    definition = crd("Draft")
    status = {"type": "object", "properties": {"phase": {"type": "string"}}}
    rules = [{"rule": "!has(self.status) || self.status.phase == 'Open'"}]
    schema = {"type": "object", "properties": {"status": status}, "x-kubernetes-validations": rules}
    version = definition["spec"]["versions"][0]
    version |= {"schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}} if is_subresource else {}}
    live.server.use_crds(workspace.write("drafts.json", json.dumps(definition)))
    assert live.run(workspace.layers(HEAD), "pull", "prod").status == 0
    for phase in ("Open", "Shut"):
        draft = {"apiVersion": "example.com/v1", "kind": "Draft", "metadata": {"name": "a"}, "status": {"phase": phase}}
        workspace.write("profiles/t.yaml", f"@Task t\nobjects: [{json.dumps(draft)}]\n")
        served = live.server.kubectl("create", "--dry-run=server", "-f-", input=json.dumps(draft))
        assert workspace.run("render").status == served.returncode == int(phase == "Shut" and not is_subresource)


def test_pull_keeps_inherited_crds_but_not_another_clusters_pull(live, workspace):
    workspace.write("profiles/_own.yaml", json.dumps(crd("Gadget")))
    live.run(workspace.layers(f"{HEAD}crds: _own.yaml\n"), "pull", "prod")
    child = workspace.write("profiles/eu/eu.yaml", "@Cluster eu\nextends: prod\n")
    assert live.run(workspace, "pull", "eu").status == 0
    assert child.read_text().endswith('crds: ["../_own.yaml", "../_crds/eu/*.yaml"]\nextends: prod\n')
    assert workspace.run("build").status == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"# top\n{HEAD}\n# note\nvars: {{}}", f'# top\n{HEAD}kubernetes: "V"\ncrds: [{GLOB}]\n\n# note\nvars: {{}}'),
        (f"{HEAD}kubernetes: v1.25.3  # why\ncrds: # none", f'{HEAD}kubernetes: "V"  # why\ncrds: [{GLOB}] # none'),
        (f"{HEAD}kubernetes: V.1", f"{HEAD}kubernetes: V.1\ncrds: [{GLOB}]"),
        (f"{HEAD}kubernetes: V\ncrds: [_a.yaml]\n", f"{HEAD}kubernetes: V\ncrds: [_a.yaml, {GLOB}]\n"),
        (
            f"{HEAD}crds:\n- _a.yaml # ours é\n# end\nkubernetes: V\n---\n{HEAD.replace('prod', 'dev')}",
            f"{HEAD}crds:\n- _a.yaml # ours é\n- {GLOB}\n# end\nkubernetes: V\n---\n{HEAD.replace('prod', 'dev')}",
        ),
        (
            "{apiVersion: kubeply/v1, kind: Cluster, metadata: {name: prod}}\n",
            f'{{apiVersion: kubeply/v1, kind: Cluster, metadata: {{name: prod}}, kubernetes: "V", crds: [{GLOB}]}}\n',
        ),
        (f"{HEAD}crds: _crds/prod/w*.yaml\n", f'{HEAD}kubernetes: "V"\ncrds: _crds/prod/w*.yaml\n'),
    ],
    ids=["absent", "stale", "no-last-newline", "flow-list", "block-list", "flow-mapping", "narrowed"],
)
def test_pull_edits_the_cluster_minimally(live, workspace, before, after):
    path = workspace.write("profiles/p.yaml", "")
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")):
        old, new = (
            text.replace("V", live.version)
            .replace(f"api{live.version}", "apiV")
            .replace("\n", newline)
            .encode(encoding)
            for text in (before, after)
        )
        path.write_bytes(old)
        path.chmod(0o640)
        run = live.run(workspace, "pull", "prod")
        assert (run.stderr, path.read_bytes(), path.stat().st_mode & 0o777) == ("", new, 0o640)


@pytest.mark.parametrize("obstacle", ["file", "link", "anchor", "full disk"])
def test_a_pull_that_cannot_finish_changes_nothing(live, workspace, obstacle, monkeypatch):
    workspace.layers(HEAD + ('kubernetes: &v "1.25"\nvars: {v: *v}\n' if obstacle == "anchor" else ""))
    if obstacle == "file":
        workspace.write(PULLED, "mine\n")
    elif obstacle == "link":
        (workspace.root / "profiles/_crds").symlink_to(workspace.write("elsewhere/a", "").parent)
    elif obstacle == "full disk":
        replace = os.replace

        def fail_at_the_cluster(source, target):
            if target.endswith("p.yaml"):
                raise OSError(28, "No space left on device")
            replace(source, target)

        monkeypatch.setattr(os, "replace", fail_at_the_cluster)
    before = files(workspace)
    run = live.run(workspace, "pull", "prod")
    assert (run.status, run.stdout, [code for code, _ in run.faults]) == (1, "", ["file-access"])
    assert files(workspace) == before


def assert_no_access(workspace, words, *flags, **env):
    workspace.layers(f"{HEAD}---\n@Task a\n{JOB}---\n@Task b\n{JOB}")
    before = files(workspace)
    for command in (["verify"], ["pull", "prod"]):
        run = workspace.run(*command, *flags, env={"KUBERNETES_SERVICE_HOST": None, "HTTPS_PROXY": None} | env)
        assert (run.status, run.stdout, run.faults) == (1, "", [("cluster-access", "kubeply:1")])
        assert words in run.stderr
    assert files(workspace) == before


@pytest.fixture
def port(tmp_path_factory):
    """A port on loopback that is bound and does not listen, and the variables that point kubectl at it."""
    folder = tmp_path_factory.mktemp("kube")
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        config = {
            "current-context": "own",
            "clusters": [{"name": "own", "cluster": {"server": f"https://127.0.0.1:{held.getsockname()[1]}"}}],
            "users": [{"name": "own", "user": {"token": "none"}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        }
        (folder / "config").write_text(json.dumps(config))
        yield held, {"KUBECONFIG": str(folder / "config"), "KUBECACHEDIR": str(folder / "cache")}


def test_no_kubectl(workspace, port):
    assert_no_access(workspace, "`kubectl` is not on PATH", PATH=str(workspace.root), **port[1])


def test_with_no_context_kubectl_is_not_left_to_guess_an_address(workspace, port, tmp_path_factory):
    stub = tmp_path_factory.mktemp("bin") / "kubectl"
    stub.write_text('#!/bin/sh\necho "$@" >> "$0.calls"\necho "error: current-context is not set" >&2\nexit 1\n')
    stub.chmod(0o755)
    assert_no_access(workspace, "kubectl has no current context", PATH=str(stub.parent), **port[1])
    assert stub.with_suffix(".calls").read_text() == "config current-context\n" * 2


def test_no_connection(workspace, port):
    needs.program("kubectl")
    assert_no_access(workspace, "there is no connection to the cluster of the context `own`", **port[1])


def test_no_answer(workspace, port):
    needs.program("kubectl")
    port[0].listen()
    assert_no_access(workspace, "no answer came in 1 s", "--timeout", "1", **port[1])
    assert workspace.run("verify", "--timeout", "0", env=port[1]).status == 2


def test_no_such_context(workspace, port):
    needs.program("kubectl")
    assert_no_access(workspace, "kubectl has no context `other`", "--context", "other", **port[1])


@pytest.mark.parametrize(("user", "words"), [({"as": "nobody"}, "no permission"), ({"token": "x"}, "your credentials")])
def test_no_permission(live, workspace, tmp_path_factory, user, words):
    kubeconfig = live.as_user(tmp_path_factory.mktemp("user"), **user)
    assert_no_access(workspace, words, **live.server.env | {"KUBECONFIG": kubeconfig})


def test_an_unknown_cluster_is_refused_before_kubectl_runs(workspace, port):
    run = workspace.layers(HEAD).run("pull", "prd", env=port[1])
    assert run.faults == [("unknown-reference", "kubeply:1")]
