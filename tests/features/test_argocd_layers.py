"""`argocd` in any layer, the Applications in `golden/`, their waves, and the root."""

import json
import subprocess

import pytest

import kubeply
from support import needs
from support.workspace import load_yaml

REPOSITORY = "https://git.example.com/ml.git"
JOB = 'type: Job\ncontainer: {image: "app:1"}\n'


def project(workspace, *documents, argocd=""):
    cluster = f"@Cluster prod\nargocd: {{repo: '{REPOSITORY}', {argocd}}} # CLUSTER\n"
    return workspace.layers("---\n".join([cluster, *documents]))


def task(name, folder, *lines):
    return f"@Task {name}\n{JOB}folder: {folder} # FOLDER {name}\n" + "".join(f"{line}\n" for line in lines)


def built(workspace, *arguments):
    run = workspace.run("build", "--strict", *arguments)
    assert run.status == 0, run.stderr
    return {path.stem: load_yaml(path.read_text())[0] for path in workspace.root.glob("golden/_apps/*/*.yaml")}


def edit(workspace, old, new):
    path = workspace.root / "profiles/p.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_key_merges_through_every_layer(workspace):
    team = "@Profile team\nvars: {team: vision}\nargocd: {project: '${{ vars.team }}', labels: {a: 1, b: 2}}\n"
    own = "argocd: {wave: 2, labels: {b: null}, syncPolicy: {automated: {prune: true}, syncOptions: [PruneLast=true]}}"
    override = "overrides: [{when: {cluster: prod}, argocd: {syncPolicy: {syncOptions: [Validate=false]}}}]"
    cluster = "path: teams/ml/, syncPolicy: {syncOptions: [Validate=true, CreateNamespace=true]}"
    apps = built(
        project(workspace, team, task("a", "web", "uses: [team]", own, override), task("b", "jobs"), argocd=cluster)
    )
    web, jobs = apps["prod-web"], apps["prod-jobs"]
    assert (web["spec"]["project"], web["metadata"]["labels"]) == ("vision", {"a": "1"})
    assert web["metadata"]["annotations"] == {"argocd.argoproj.io/sync-wave": "2"}
    assert web["spec"]["syncPolicy"] == {
        "automated": {"prune": True, "selfHeal": False},
        "syncOptions": ["ApplyOutOfSyncOnly=true", "CreateNamespace=true", "PruneLast=true", "Validate=false"],
    }
    assert (jobs["spec"]["project"], jobs["spec"]["source"]["path"]) == ("default", "teams/ml/golden/prod/jobs")
    assert workspace.run("argocd", "apps").manifests == [jobs, web]
    assert "Profile team" in workspace.run("explain", "a", "argocd.project").stdout


def test_a_clusters_list_replaces_that_of_the_one_it_extends(workspace):
    child = "@Cluster eu\nextends: prod\nargocd: {syncPolicy: {syncOptions: [PruneLast=true]}}\n"
    apps = built(project(workspace, child, task("a", "web"), argocd="syncPolicy: {syncOptions: [Validate=false]}"))
    assert apps["eu-web"]["spec"]["syncPolicy"]["syncOptions"] == ["ApplyOutOfSyncOnly=true", "PruneLast=true"]


@pytest.mark.parametrize(
    ("argocd", "code"),
    [
        ("{projet: a}", "unknown-field"),
        ("{wave: soon}", "wrong-type"),
        ("{wave: 1.5}", "wrong-type"),
        ("{wave: 1, annotations: {argocd.argoproj.io/sync-wave: '2'}}", "invalid-value"),
        ("[a]", "wrong-type"),
        ("{syncPolicy: yes}", "wrong-type"),
        ("{syncPolicy: {syncOptions: PruneLast=true}}", "wrong-type"),
        ("{syncPolicy: {automated: {prun: true}}}", "unknown-field"),
        ("{project: Web Team}", "invalid-value"),
        ("{destination: {name: other}}", "misplaced"),
        ("{repo: 'https://other.example.com'}", "misplaced"),
        ("\"${{ {'namePrefix': 'a-'} }}\"", "misplaced"),
    ],
)
def test_a_fault_is_at_its_line(workspace, argocd, code):
    run = project(workspace, task("a", "web", f"argocd: {argocd} # HERE")).run("build")
    assert (run.status, run.faults) == (1, [(code, workspace.place("HERE"))])


@pytest.mark.parametrize("argocd", ["path: ../up", "path: /top", "namespace: Argo", "namePrefix: '${{ vars.a }}'"])
def test_a_fault_in_the_clusters_own_keys(workspace, argocd):
    run = project(workspace, task("a", "web"), argocd=argocd).run("build")
    assert (run.status, {place for _, place in run.faults}) == (1, {workspace.place("CLUSTER")})


def test_a_password_in_the_repository_is_refused_and_not_shown(workspace):
    project(workspace, task("a", "web"))
    edit(workspace, "https://", "https://me:hunter2@")
    run = workspace.run("build")
    assert run.faults == [("invalid-value", workspace.place("CLUSTER"))] and "hunter2" not in run.stderr


@pytest.mark.parametrize("arguments", [(), ("a",), ("b",)])
@pytest.mark.parametrize(
    ("first", "second", "other"),
    [
        ("{project: a}", "{project: b}", "SECOND"),
        ("{wave: 1}", "{}", "FOLDER b"),
        ("{syncPolicy: {automated: null}}", "{}", "FOLDER b"),
        ("{syncPolicy: {retry: null}}", "{}", "FOLDER b"),
        ("{syncPolicy: {syncOptions: [PruneLast=true]}}", "{}", "FOLDER b"),
    ],
)
def test_tasks_of_one_folder_must_agree(workspace, arguments, first, second, other):
    project(workspace, task("a", "web", f"argocd: {first} # FIRST"), task("b", "web", f"argocd: {second} # SECOND"))
    run = workspace.run("build", *arguments)
    assert [code for code, _ in run.faults] == ["argocd-folder"]
    assert workspace.place("FIRST") in run.stderr and workspace.place(other) in run.stderr


def test_defaults_order_and_manual_tasks_are_no_disagreement(workspace):
    first = "argocd: {project: default, wave: 0, syncPolicy: {syncOptions: [PruneLast=true, Validate=false]}}"
    second = "argocd: {syncPolicy: {automated: {prune: false}, syncOptions: [Validate=false, PruneLast=true]}}"
    manual = task("c", "web", "manual: true", "argocd: {project: other}")
    assert list(built(project(workspace, task("a", "web", first), task("b", "web", second), manual))) == ["prod-web"]


def test_only_a_clusters_key_makes_it_synced(workspace):
    workspace.layers(task("a", "web", "argocd: {project: a}", "spec: {ttlSecondsAfterFinished: 5}"))
    assert built(workspace) == {}


def test_a_rule_can_lock_the_project(workspace):
    team = "@Profile team\nargocd: {project: vision}\nrules: [{field: argocd.project, locked: true}]\n"
    project(workspace, team, task("a", "web", "uses: [team]", "argocd: {project: admin} # HERE"))
    assert workspace.run("build").faults == [("locked", workspace.place("HERE"))]
    edit(workspace, "project: admin", "project: null")
    assert workspace.run("build").faults == [("locked", workspace.place("HERE"))]
    edit(workspace, "project: null", "wave: 1")
    assert built(workspace)["prod-web"]["spec"]["project"] == "vision"


def test_a_folders_own_options_count_in_its_checks(workspace):
    big = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big"}, "data": {"a": "x" * 270_000}}
    project(workspace, f"@Task a\nobjects: [{json.dumps(big)}]\nargocd: {{}}\n")
    assert [code for code, _ in workspace.run("build").faults] == ["argocd-too-large"]
    edit(workspace, "argocd: {}", "argocd: {syncPolicy: {syncOptions: [ServerSideApply=true]}}")
    assert built(workspace)


def test_check_guards_the_applications_and_build_removes_only_its_own(workspace):
    built(project(workspace, task("a", "web", "argocd: {project: a}"), task("b", "jobs")))
    mine = workspace.write("golden/_apps/prod/mine.yaml", "kind: Application\n")
    edit(workspace, "project: a", "project: b")
    assert [place.partition(":")[0] for _, place in workspace.run("check").faults] == [
        "golden/_apps/prod/prod-web.yaml"
    ]
    edit(workspace, "folder: jobs", "folder: mine")
    assert built(workspace).keys() == {"mine", "prod-web", "prod-mine"}
    taken = workspace.write("golden/_apps/prod/prod-new.yaml", "kind: Application\n")
    edit(workspace, "folder: mine", "folder: new")
    assert workspace.run("build").faults == [("file-access", "golden/_apps/prod/prod-new.yaml:1")]
    assert mine.read_text() == taken.read_text() == "kind: Application\n"


SCALED = """\
@Task api
type: Deployment
folder: web
container: {image: "app:1", resources: {requests: {cpu: 1}}}
objects:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: api}
    spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}
"""


def test_a_narrowed_build_writes_what_a_whole_one_would(workspace):
    whole = built(project(workspace, SCALED, task("a", "web"), task("b", "jobs", "argocd: {project: a}")))
    assert "ignoreDifferences" in whole["prod-web"]["spec"]
    edit(workspace, "project: a", "project: b")
    assert built(workspace, "a") == whole and workspace.run("check", "a").status == 0
    edit(workspace, "folder: jobs", "folder: batch")
    assert built(workspace, "b").keys() == {"prod-web", "prod-batch"}
    assert workspace.run("check").status == 0


def test_a_count_is_ignored_in_the_folder_of_the_workload_and_not_of_its_autoscaler(workspace):
    apps = built(project(workspace, SCALED.replace("objects:", "---\n@Task scaling\nfolder: ops\nobjects:")))
    assert [name for name, each in apps.items() if "ignoreDifferences" in each["spec"]] == ["prod-web"]


def test_pin_keeps_the_applications(workspace):
    apps = built(project(workspace, "@Profile own\n", task("a", "web")))
    edit(workspace, "# CLUSTER", "\noverlays: [own]")
    assert workspace.run("pin", "app:2", "--cluster", "prod").status == 0
    assert workspace.run("check").status == 0 and built(workspace) == apps


def test_a_narrowed_build_keeps_an_application_whose_other_task_is_broken(workspace):
    whole = built(project(workspace, SCALED, task("a", "web")))
    edit(workspace, "type: Deployment", "type: Deploymnt")
    assert built(workspace, "a") == whole


CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "pools.acme.example.com"},
    "spec": {
        "group": "acme.example.com",
        "scope": "Namespaced",
        "names": {"kind": "Pool", "plural": "pools"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}
SPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}}
POOL = "objects: [{apiVersion: acme.example.com/v1, kind: Pool, metadata: {name: p, namespace: ml}}] # HERE"


@pytest.mark.parametrize(
    ("given", "wave", "is_late"),
    [(CRD, -1, False), (CRD, 0, True), (CRD, 1, True), (SPACE, 0, False), (SPACE, 1, True)],
)
def test_an_object_comes_after_what_it_needs(workspace, given, wave, is_late):
    base = f"@Task base\nfolder: base\nargocd: {{wave: {wave}}}\nobjects: [{json.dumps(given)}]\n"
    project(workspace, base, f"@Task pool\nfolder: apps\nallow: []\n{POOL}\n")
    for arguments in ((), ("pool",)):
        assert workspace.run("build", *arguments).faults == [("sync-order", workspace.place("HERE"))] * is_late
    edit(workspace, "allow: []", "allow: [sync-order]")
    policies = {name: each["spec"]["syncPolicy"] for name, each in built(workspace).items()}
    assert policies["prod-apps"]["retry"]["limit"] > 5 and "retry" not in policies["prod-base"]
    edit(workspace, "folder: apps", "folder: apps\nargocd: {syncPolicy: {retry: {limit: 1}}}")
    assert built(workspace)["prod-apps"]["spec"]["syncPolicy"]["retry"] == {"limit": 1}


def test_the_root_never_prunes_and_lives_with_argo_cd(workspace):
    settings = "namespace: cd, project: ml, destination: {name: eu}, syncPolicy: {automated: {prune: true}}"
    apps = built(project(workspace, task("a", "root"), argocd=settings))
    (root,) = workspace.run("argocd", "apps", "--root", "--project", "admin").manifests
    assert root["metadata"] == {"name": "prod.root", "namespace": "cd"} and list(apps) == ["prod-root"]
    spec = root["spec"]
    assert (spec["project"], spec["source"]["path"]) == ("admin", "golden/_apps/prod")
    assert spec["destination"] == {"server": "https://kubernetes.default.svc", "namespace": "cd"}
    assert not spec["syncPolicy"]["automated"]["prune"]
    assert kubeply.Project(workspace.root).applications(root=True).manifests[0]["spec"]["project"] == "default"


@pytest.mark.parametrize("arguments", [(), ("--root",), ("--root", "--repo", REPOSITORY)])
def test_a_cluster_with_no_repository(workspace, arguments):
    workspace.layers(f"@Cluster prod\nargocd: {{}} # HERE\n---\n{task('a', 'web')}")
    assert built(workspace) == {}
    assert workspace.run("argocd", "apps", *arguments).faults == [("missing-field", workspace.place("HERE"))]


def test_the_path_is_never_taken_from_git_but_is_held_to_it(workspace):
    cluster = f"@Cluster prod\nargocd: {{repo: '{REPOSITORY}'}} # HERE\n---\n{task('a', 'web')}"
    workspace.write("ml/profiles/p.yaml", cluster)
    subprocess.run([needs.program("git"), "init", "--quiet", workspace.root], check=True)
    assert workspace.run("build", "-C", "ml").faults == [("argocd-path", "profiles/p.yaml:4")]
    assert "path: golden/prod/web" in (workspace.root / "ml/golden/_apps/prod/prod-web.yaml").read_text()
    workspace.write("ml/profiles/p.yaml", cluster.replace("{repo", "{path: ml, repo"))
    assert workspace.run("build", "--strict", "-C", "ml").status == 0


@pytest.mark.parametrize("arguments", [(), ("--cluster", "eu"), ("a",)])
@pytest.mark.parametrize(
    ("destination", "own", "status"),
    [
        ("{name: us}", "", 1),
        ("{server: 'https://a.example.com'}", "argocd: {destination: {server: 'https://a.example.com/'}}", 1),
        ("{name: us}", "argocd: {destination: {name: eu}}", 0),
        ("{name: us}", "argocd: {destination: {namespace: eu}}", 0),
        ("{name: us}", "argocd: null", 0),
        ("{name: in-cluster}", "", 0),
    ],
)
def test_two_clusters_do_not_sync_one_object_to_one_place(workspace, arguments, destination, own, status):
    clusters = f"@Cluster prod\nargocd: {{destination: {destination}}}\n---\n@Cluster eu\nextends: prod\n{own}\n"
    run = workspace.layers(f"{clusters}---\n{task('a', 'web')}").run("build", *arguments)
    assert (run.status, [code for code, _ in run.faults]) == (status, ["duplicate-name"] * status)


@pytest.mark.parametrize(
    ("entry", "option", "is_kept"),
    [
        ("{group: ray.io, kind: RayCluster, jsonPointers: [/spec/workerGroupSpecs/0/replicas]}", "true", True),
        ("{group: '*', kind: '*', jqPathExpressions: ['.spec.workerGroupSpecs[]?.replicas']}", "true", True),
        ("{group: ray.io, kind: RayCluster, jsonPointers: [/spec/workerGroupSpecs/0/replicas]}", "false", False),
        ("{group: ray.io, kind: RayCluster, jsonPointers: [/spec/workerGroupSpecs/1/replicas]}", "true", False),
        ("{group: ray.io, kind: RayCluster, name: b, jsonPointers: [/spec/workerGroupSpecs]}", "true", False),
    ],
)
def test_a_count_that_its_application_keeps_is_no_drift(workspace, entry, option, is_kept):
    size = 'container: {image: "ray:2", resources: {limits: {cpu: 1, memory: 4Gi}}}'
    roles = "roles: {worker: {replicas: 1, minReplicas: 1, maxReplicas: 4}}"
    workspace.layers(f"@Task a\ntype: RayCluster\n{size}\n{roles}\nspec: {{enableInTreeAutoscaling: true}}\n")
    spec = f"project: a, destination: {{}}, ignoreDifferences: [{entry}]"
    spec += f", syncPolicy: {{syncOptions: [RespectIgnoreDifferences={option}]}}"
    app = f"{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: a}}, spec: {{{spec}}}}}"
    workspace.write("in.yaml", f"{workspace.run('render').stdout}---\n{app}\n")
    assert ("argocd-drift" not in workspace.run("lint", "--operator", "argo-cd=3.1", "in.yaml").stderr) == is_kept
