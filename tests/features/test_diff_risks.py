"""What a change will do to running work."""

import pytest

from support.reviews import built, edit, edits, places, reviewed, risks

TASKS = """
    @Task "job-${{ vars.n }}"
    type: Job
    matrix: {n: [1, 2]} # MATRIX
    container: {image: "app:1"}
    ---
    @Task ray
    type: RayJob
    container: {image: "ray:1"}
    spec: {entrypoint: python a.py}
    ---
    @Task web
    type: Deployment
    container: {image: "web:1"}
    objects: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}]
    ---
    @Task other
    objects: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: other}}]
"""
GPU = "{limits: {cpu: 2, memory: 1Gi, nvidia.com/gpu: 1}}"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[1, 2]", "[1]", {"pruned": ["Job/job-2"]}),
        ("[1, 2]", "[1, 2, 3]", {}),
        ("app:1", "app:2", {"immutable": ["Job/job-1", "Job/job-2"], "no-rerun": ["Job/job-1", "Job/job-2"]}),
        ("a.py", "b.py", {"no-rerun": ["RayJob/ray"]}),
        ("a.py}", "b.py}\nworkloadName: ray-2", {"pruned": ["RayJob/ray"]}),
        ("a.py}", "a.py, ttlSecondsAfterFinished: 60}", {}),
        ("{name: ray}", "{name: ray, labels: {team: a}}", {}),
        ("{name: ray}", "{name: ray, namespace: ml}", {"pruned": ["RayJob/ray"]}),
        ("{name: ray}", "{name: beam}\nworkloadName: ray", {}),
        ("type: RayJob", "type: RayJob\nfolder: team", {"moved": ["RayJob/ray"]}),
        ("type: RayJob", "type: RayJob\nmanual: true", {"pruned": ["RayJob/ray"]}),
        ("web:1", "web:2", {"restart": ["Deployment/web"]}),
        (
            "ServiceAccount, metadata: {name: web}",
            "ServiceAccount, metadata: {name: w}",
            {"pruned": ["ServiceAccount/web"]},
        ),
    ],
)
def test_risks(workspace, old, new, expected):
    built(workspace, TASKS)
    edit(workspace, old, new)
    review = reviewed(workspace)
    assert review["changes"]
    assert risks(review) == expected


def test_a_lost_task_names_its_line(workspace):
    built(workspace, TASKS, in_git=True)
    edit(workspace, "[1, 2]", "[1]")
    (change,) = reviewed(workspace)["changes"]
    assert (change["action"], places(change["causes"])) == ("deleted", [workspace.place("MATRIX")])
    assert (risks(reviewed(workspace, "job-*")), risks(reviewed(workspace, "web"))) == ({"pruned": ["Job/job-2"]}, {})


def test_a_wider_matrix_names_its_line(workspace):
    built(workspace, TASKS, in_git=True)
    edit(workspace, "[1, 2]", "[1, 2, 3]")
    (change,) = reviewed(workspace)["changes"]
    assert (change["action"], places(change["causes"])) == ("created", [workspace.place("MATRIX")])


def test_a_lost_cluster_names_its_line(workspace):
    workspace.write("profiles/old.yaml", "@Cluster old\n@versions\n")
    built(workspace, TASKS, in_git=True)
    (workspace.root / "profiles/old.yaml").unlink()
    (change,) = reviewed(workspace)["changes"]
    assert (change["clusters"], places(change["causes"])) == (["old"], ["profiles/old.yaml:3"])
    assert reviewed(workspace, "--cluster", "test")["changes"] == []


def test_a_new_run_still_shows_what_is_edited(workspace):
    built(workspace, TASKS)
    edit(workspace, "a.py}", "b.py}\nworkloadName: ray-2")
    assert edits(reviewed(workspace)) == [
        ("changed", "spec.entrypoint", "python a.py", "python b.py"),
        ("changed", "workloadName", "ray", "ray-2"),
    ]


@pytest.mark.parametrize("chosen", [(), ("web",), ("other",)])
def test_an_object_that_moves_to_another_task_is_not_pruned(workspace, chosen):
    built(workspace, TASKS)
    account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}"
    edit(workspace, f"objects: [{account}]\n", "")
    edit(workspace, "objects: [", f"objects: [{account}, ")
    review = reviewed(workspace, *chosen)
    assert risks(review) == {}
    assert edits(review) == [("moved", "", "golden/test/web.yaml", "golden/test/other.yaml")] * (chosen != ("web",))


def test_moving_a_source_file_changes_nothing(workspace):
    built(workspace, TASKS)
    (workspace.root / "profiles/p.yaml").rename(workspace.root / "profiles/q.yaml")
    assert workspace.run("diff", "--exit-code").status == 0


def test_a_manual_task_is_never_running_work(workspace):
    built(workspace, f'@Task t\ntype: Job\nmanual: true\ncontainer: {{image: "app:1", resources: {GPU}}}\n')
    edit(workspace, "gpu: 1", "gpu: 4")
    review = reviewed(workspace)
    assert (len(review["changes"]), review["risks"], review["totals"]) == (1, [], [])
    edit(workspace, "manual: true\n", "")
    review = reviewed(workspace)
    assert (review["risks"], review["totals"][0]["old"]["most"], review["totals"][0]["new"]["most"]) == ([], 0, 4)


@pytest.mark.parametrize(
    ("annotation", "old", "new", "expected"),
    [
        ("sync-options: Prune=false", "[1, 2]", "[1]", {}),
        ("sync-options: 'Force=true,Replace=true'", "app:1", "app:2", {"recreated": ["Job/job-1", "Job/job-2"]}),
        ("hook: PreSync", "app:1", "app:2", {}),
    ],
)
def test_argo_cd_annotations_are_heeded(workspace, annotation, old, new, expected):
    workspace.layers(TASKS)
    edit(workspace, 'vars.n }}"}', f'vars.n }}}}", annotations: {{argocd.argoproj.io/{annotation}}}}}')
    built(workspace)
    edit(workspace, old, new)
    assert risks(reviewed(workspace)) == expected


def test_a_new_config_map_hash_edits_the_job_that_mounts_it(workspace):
    layers = """
        @Task t
        type: Job
        container: {image: "app:1", envFrom: [{configMapRef: {name: c}}]}
        configMaps: {c: {data: {A: one}}}
    """
    built(workspace, layers)
    edit(workspace, "one", "two")
    review = reviewed(workspace)
    assert edits(review) == [("changed", "configMaps.c.data.A", "one", "two")]
    assert list(risks(review)) == ["pruned", "immutable", "no-rerun"]


def test_what_only_a_webhook_refuses_is_worded_so(workspace):
    layers = """
        @Task t
        type: PyTorchJob
        container: {image: "app:1"}
        spec: {runPolicy: {managedBy: kubeflow.org/training-operator}}
    """
    built(workspace, layers)
    edit(workspace, "kubeflow.org/training-operator", "kueue.x-k8s.io/multikueue")
    message = reviewed(workspace)["risks"][0]["message"]
    assert "webhook" in message
    assert "API server" not in message


HPA = """objects:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: t}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: t}, minReplicas: 2, maxReplicas: 9}"""
SIDECAR = "pod: {initContainers: [{name: s, image: 'i:1', %s resources: {limits: {nvidia.com/gpu: 3}}}]}"


@pytest.mark.parametrize(
    ("kind", "body", "least", "most"),
    [
        ("Deployment", "spec: {replicas: 3}", 3, 3),
        ("Deployment", HPA, 2, 9),
        ("Job", "spec: {parallelism: 5, completions: 4}", 4, 4),
        ("Job", SIDECAR % "", 3, 3),
        ("Job", SIDECAR % "restartPolicy: Always,", 4, 4),
        ("CronJob", "spec: {schedule: '@daily'}", 0, 1),
        ("PyTorchJob", "roles: {worker: {replicas: 3}}", 4, 4),
        ("PyTorchJob", "roles: {worker: {replicas: 3}}\nspec: {elasticPolicy: {minReplicas: 2, maxReplicas: 6}}", 2, 6),
        ("RayCluster", "roles: {worker: {replicas: 2, numOfHosts: 4}}", 9, 9),
        (
            "RayCluster",
            "roles: {worker: {minReplicas: 1, maxReplicas: 5}}\nspec: {enableInTreeAutoscaling: true}",
            2,
            6,
        ),
        ("RayCluster", "roles: {worker: {minReplicas: 1}}\nspec: {enableInTreeAutoscaling: true}", 2, None),
        ("TrainJob", "spec: {runtimeRef: {name: torch}, trainer: {numNodes: 7}}", 7, 7),
    ],
)
def test_gpus_are_counted_for_every_pod(workspace, kind, body, least, most):
    cluster = "@Cluster c\noperators: {kuberay: 1.4.2, training-operator: 1.9.4, trainer: 2.2.1}\n---\n"
    workspace.layers(f'{cluster}@Task t\ntype: {kind}\ncontainer: {{image: "app:1", resources: {GPU}}}\n{body}\n')
    total = reviewed(workspace)["totals"][0]
    assert (total["resource"], total["new"]) == ("nvidia.com/gpu", {"least": least, "most": most})


def test_a_range_that_scales_is_shown_whole(workspace):
    built(workspace, f'@Task t\ntype: Deployment\ncontainer: {{image: "app:1", resources: {GPU}}}\n{HPA}\n')
    edit(workspace, "maxReplicas: 9", "maxReplicas: 12")
    assert " GPUs 2 to 9 → 2 to 12\n" in workspace.run("diff").stdout


def test_totals_are_of_the_whole_cluster(workspace):
    task = f'type: Deployment\ncontainer: {{image: "app:1", resources: {GPU}}}\n'
    built(workspace, f"@Task a\n{task}---\n@Task b\n{task}spec: {{replicas: 2}}\n")
    edit(workspace, "replicas: 2", "replicas: 5")
    assert "test: GPUs 3 → 6 (+3), CPUs 6 → 12 (+6), memory 3Gi → 6Gi (+3Gi)\n" in workspace.run("diff").stdout


FOLDERS = """
    @Cluster prod
    argocd: {destination: {name: prod}, repo: "https://git.example.com/ml.git"}
    ---
    @Task web
    folder: shop
    type: Deployment
    container: {image: "web:1"}
    argocd:
      project: shop # PROJECT
      syncPolicy: {automated: {prune: PRUNES}}
    ---
    @Task db
    folder: data
    type: StatefulSet
    container: {image: "db:1"}
"""


def test_an_applications_change_is_named_as_it_is_written(workspace):
    built(workspace, FOLDERS.replace("PRUNES", "true"), in_git=True)
    assert reviewed(workspace)["changes"] == reviewed(workspace, "db")["changes"] == []
    edit(workspace, "project: shop", "project: retail")
    (change,) = reviewed(workspace)["changes"]
    assert (change["field"], change["tasks"], change["values"][0]["new"]) == ("argocd.project", ["web"], "retail")
    assert "{file}:{line}".format(**change["causes"][0]) == workspace.place("PROJECT")


@pytest.mark.parametrize("chosen", [[], ["web"]])
@pytest.mark.parametrize("prunes", ["true", "false"])
def test_an_application_that_departs_is_named_and_so_is_whether_it_prunes(workspace, prunes, chosen):
    built(workspace, FOLDERS.replace("PRUNES", prunes))
    edit(workspace, "folder: shop", "folder: store")
    review = reviewed(workspace, *chosen)
    assert risks(review) == {"moved": ["Deployment/web"], "orphaned": ["Application/prod-shop"]}
    assert ("prunes by itself" in review["risks"][0]["message"]) == (prunes == "true")
