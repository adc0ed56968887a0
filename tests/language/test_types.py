"""The shipped types: their roles, main containers and conveniences."""

import pytest

from support.layering import ENTRYPOINT, cases, cluster, error_codes, profile, refused, render, task, write

WORKERS = "roles: {worker: {replicas: 2}}"
SERVE = "spec: {serveConfigV2: {applications: [{name: a, import_path: a.app}]}}"
RAY = {"head": "ray-head", "worker": "ray-worker"}
TF_ROLES = ("chief", "evaluator", "ps", "worker")
MAIN_CONTAINERS = {
    "RayCluster": ([WORKERS], RAY),
    "RayService": ([WORKERS, SERVE], RAY),
    "RayJob": ([WORKERS, ENTRYPOINT], RAY | {"submitter": "ray-job-submitter"}),
    "PyTorchJob": ([WORKERS], {"master": "pytorch", "worker": "pytorch"}),
    "TFJob": (["roles:", *(f"  {role}: {{replicas: 1}}" for role in TF_ROLES)], dict.fromkeys(TF_ROLES, "tensorflow")),
    "MPIJob": ([WORKERS, "container: {command: [mpirun]}"], {"launcher": "mpi", "worker": "mpi"}),
    "XGBoostJob": ([WORKERS], {"master": "xgboost", "worker": "xgboost"}),
    "JAXJob": ([WORKERS], {"worker": "jax"}),
}


@pytest.mark.parametrize("type", MAIN_CONTAINERS)
def test_roles_and_their_main_containers(workspace, type):
    lines, names = MAIN_CONTAINERS[type]
    out = render(workspace, task(*lines, type=type))
    assert {role: out[f"{role}.main.name"] for role in out.roles} == names


@pytest.mark.parametrize(("type", "spec"), [("Pod", ""), ("Job", ""), ("CronJob", "spec: {schedule: '@daily'}")])
def test_batch_pods_never_restart_unless_told(workspace, type, spec):
    assert render(workspace, task(spec, type=type))["pod.restartPolicy", "main.name"] == ["Never", "main"]
    out = render(workspace, cluster("pod: {restartPolicy: OnFailure}"), task(spec, type=type))
    assert out["pod.restartPolicy"] == "OnFailure"


def test_a_pods_labels_meet_its_objects(workspace):
    own = task("pod: {metadata: {labels: {a: pod}}}", type="Pod", name="job, labels: {a: object, b: object}")
    assert render(workspace, own)["Pod.metadata.labels"] == {"a": "pod", "b": "object"}


@pytest.mark.parametrize("type", ["Deployment", "StatefulSet"])
def test_the_selector_follows_the_workloads_name(workspace, type):
    out = render(workspace, task("workloadName: web", "pod: {metadata: {labels: {a: b}}}", type=type))
    name = {"app.kubernetes.io/name": "web"}
    out.has({"web.spec.selector": {"matchLabels": name}, "labels": name | {"a": "b"}, "pod.restartPolicy": None})


def test_a_stated_selector_is_kept(workspace):
    own = task("spec: {selector: {matchLabels: {a: b}}}", "pod: {metadata: {labels: {a: b}}}", type="Deployment")
    assert render(workspace, own)["job.spec.selector"] == {"matchLabels": {"a": "b"}}


ELASTIC = "spec: {elasticPolicy: {minReplicas: 1, maxReplicas: 2, rdzvBackend: c10d}}"
AUTOSCALING = "spec: {enableInTreeAutoscaling: true}"
STYLE = "{pod: {hostname: h}}"
# type, a shared layer, the task, and the roles and groups that result
EXISTENCE = {
    "a master by default": ("PyTorchJob", "", "", ["master"]),
    "no master when elastic": ("PyTorchJob", WORKERS, ELASTIC, ["worker"]),
    "a counted master when elastic": (
        "PyTorchJob", f"{ELASTIC}\n{WORKERS}", "roles: {master: {replicas: 1}}", ["master", "worker"],
    ),
    "a master counted away": ("PyTorchJob", WORKERS, "roles: {master: {replicas: 0}}", ["worker"]),
    "shared styling": ("PyTorchJob", f"roles: {{worker: {STYLE}, head: {{replicas: 1}}}}", "", ["master"]),
    "styling a role counted to zero": (
        "PyTorchJob", "roles: {worker: {replicas: '0'}}", f"roles: {{worker: {STYLE}}}", ["master"],
    ),
    "a count in spec": (
        "PyTorchJob", "spec: {pytorchReplicaSpecs: {Worker: {replicas: 1}}}", f"roles: {{worker: {STYLE}}}",
        ["master", "worker"],
    ),
    "a head alone": ("RayCluster", f"roles: {{worker: {{groups: {{g: {STYLE}}}}}}}", "", ["head"]),
    "maxReplicas": ("RayCluster", AUTOSCALING, "roles: {worker: {maxReplicas: 2}}", ["head", "worker"]),
    "a group of none": ("RayCluster", "", "roles: {worker: {groups: {g: {replicas: 0}}}}", ["g", "head"]),
    "a group's own count": ("RayCluster", WORKERS, "roles: {worker: {groups: {g: {maxReplicas: 3}}}}", ["g", "head"]),
    "a styled group": ("RayCluster", f"roles: {{worker: {{groups: {{g: {STYLE}}}}}}}", WORKERS, ["head", "worker"]),
    "styling the implied group": (
        "RayCluster", WORKERS, f"roles: {{worker: {{groups: {{worker: {STYLE}}}}}}}", ["head", "worker"],
    ),
    "a group in spec": (
        "RayCluster", "", "spec: {workerGroupSpecs: [{groupName: g, replicas: 1}]}", ["g", "head"],
    ),
    "an existing cluster": (
        "RayJob", WORKERS, "spec: {entrypoint: a, clusterSelector: {ray.io/cluster: c}}", ["submitter"],
    ),
    "a selector removed": (
        "RayJob", "spec: {clusterSelector: {ray.io/cluster: c}}", "spec: {entrypoint: a, clusterSelector: null}",
        ["head", "submitter"],
    ),
    "the default mode": (
        "RayJob", "spec: {submissionMode: HTTPMode}", "spec: {entrypoint: a, submissionMode: K8sJobMode}",
        ["head", "submitter"],
    ),
    "another mode": ("RayJob", f"roles: {{submitter: {STYLE}}}", "spec: {submissionMode: InteractiveMode}", ["head"]),
    "no conveniences": ("RayJob", ENTRYPOINT, "conveniences: false", ["head"]),
    "no conveniences but a styled submitter": (
        "RayJob", ENTRYPOINT, "conveniences: false\nroles: {submitter: {pod: {restartPolicy: Never}}}",
        ["head", "submitter"],
    ),
    "no default master": ("PyTorchJob", WORKERS, "conveniences: false", ["worker"]),
    "styling what spec leaves out": (
        "RayJob", "spec: {entrypoint: a, submissionMode: HTTPMode}", f"roles: {{submitter: {STYLE}}} # ?unused-role",
        ["head"],
    ),
}  # fmt: skip


@pytest.mark.parametrize(("type", "shared", "own", "roles"), cases(EXISTENCE))
def test_counts_create_roles_and_styling_does_not(workspace, type, shared, own, roles):
    assert render(workspace, profile("p", shared), task("uses: [p]", own, type=type)).roles == roles


@pytest.mark.parametrize(
    ("type", "line"),
    [
        ("JAXJob", "roles: {worker: {replicas: 0}} # !replicas-zero"),
        ("PyTorchJob", "roles: {master: {replicas: 0}} # !replicas-zero"),
        ("PyTorchJob", "roles: {worker: {restartPolicy: Never}} # !unused-role"),
        ("PyTorchJob", "roles: {worker: {replicas: -1}} # !"),
        ("PyTorchJob", "roles: {worker: {replicas: two}} # !wrong-type"),
        ("PyTorchJob", "roles: {worker: {replicas: 1, replica: 1}} # !unknown-field"),
        ("PyTorchJob", "roles: {worker: {replicas: 1, groups: {g: {replicas: 1}}}} # !"),
        ("PyTorchJob", "roles: {head: {replicas: 1}} # !"),
        ("Job", "roles: {worker: {replicas: 1}} # !"),
        ("RayCluster", f"roles: {{worker: {STYLE}}} # !unused-role"),
        ("RayCluster", f"roles: {{worker: {{replicas: 1, groups: {{g: {STYLE}}}}}}} # !unused-role"),
        ("RayCluster", f"roles: {{submitter: {STYLE}}} # !"),
        ("RayCluster", "roles: {head: {groups: {g: {replicas: 1}}}} # !"),
    ],
)
def test_a_role_that_cannot_be_is_refused(workspace, type, line):
    refused(workspace, task(line, type=type))


def test_a_job_with_no_count_at_all_is_refused(workspace):
    assert error_codes(write(workspace, task(type="TFJob"))) == ["replicas-zero"]


def test_all_of_the_worker_role_applies_to_every_group(workspace):
    groups = "groups: {b: {replicas: 1}, a: {maxReplicas: 9, rayStartParams: {k: own}}}"
    own = task(
        f"roles: {{worker: {{replicas: 2, maxReplicas: 4, rayStartParams: {{k: all}}, {groups}}}}}", type="RayCluster"
    )
    found = render(workspace, own)["job.spec.workerGroupSpecs"]
    assert [(each["groupName"], each["replicas"], each["maxReplicas"], each["rayStartParams"]) for each in found] == [
        ("a", 2, 9, {"k": "own"}),
        ("b", 1, 4, {"k": "all"}),
    ]


BIG = "resources: {limits: {cpu: 8}}, ports: [{containerPort: 1}], livenessProbe: {exec: {command: [a]}}, tty: true"
SMALL = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


@pytest.mark.parametrize(
    "line",
    [
        f"container: {{{BIG}}}",
        f"pod: {{containers: [{{name: default, {BIG}}}]}}",
        f"pod: {{containers: [{{name: primary, {BIG}}}]}}",
        f"overrides: [{{when: {{type: '*'}}, container: {{{BIG}}}}}]",
        f"overrides: [{{when: {{role: '!worker'}}, container: {{{BIG}}}}}]",
    ],
)
def test_helpers_stay_small(workspace, line):
    out = render(workspace, task(ENTRYPOINT, line, type="RayJob"))
    assert out["submitter.main"] == {"name": "ray-job-submitter", "image": "app:1", "tty": True, "resources": SMALL}
    out = render(workspace, cluster("container: {command: [run]}"), task(WORKERS, line, type="MPIJob"))
    assert out["launcher.main"] == {"name": "mpi", "image": "app:1", "tty": True, "command": ["run"]}


@pytest.mark.parametrize(
    ("line", "resources"),
    [
        ("roles: {submitter: {container: {resources: {limits: {cpu: 2}}}}}", {"limits": {"cpu": "2"}}),
        (
            "overrides: [{when: {role: submitter}, container: {resources: {limits: {cpu: 2}}}}]",
            {"limits": {"cpu": "2"}},
        ),
        (
            "roles: {submitter: {pod: {containers: [{name: primary, resources: {limits: {cpu: 2}}}]}}}",
            {"limits": {"cpu": "2"}},
        ),
        ("roles: {submitter: {container: {resources: null}}}", None),
        ("roles: {submitter: {container: {resources: {}}}}", {}),
        ("container: {resources: null}", SMALL),
    ],
)
def test_what_names_the_submitter_sizes_it(workspace, line, resources):
    assert render(workspace, task(ENTRYPOINT, line, type="RayJob"))["submitter.main.resources"] == resources


def test_a_helper_is_not_moved_to_gpu_nodes_by_what_it_does_not_take(workspace):
    site = cluster("overrides: [{when: {resource: nvidia.com/gpu}, pod: {hostname: gpu}}]")
    own = task(WORKERS, "container: {command: [a], args: [b], resources: {limits: {nvidia.com/gpu: 1}}}", type="MPIJob")
    render(workspace, site, own).has({"launcher.hostname": None, "worker.hostname": "gpu", "worker.main.args": None})


def test_the_submitter_has_the_heads_image_by_default(workspace):
    own = task(ENTRYPOINT, "container: {image: null}", "roles: {head: {container: {image: ray}}}", type="RayJob")
    assert render(workspace, own)["submitter.main.image", "submitter.restartPolicy"] == ["ray", "Never"]


@pytest.mark.parametrize(
    ("ports", "parameters", "result"),
    [
        ("", "{}", {}),
        (
            "[{name: m, containerPort: 1}]",
            "{}",
            {"m": 1, "gcs-server": 6379, "dashboard": 8265, "client": 10001, "serve": 8000},
        ),
        (
            "[{name: redis, containerPort: 6379}, {name: serve, containerPort: 9}]",
            "{}",
            {"redis": 6379, "serve": 9, "dashboard": 8265, "client": 10001},
        ),
        (
            "[{name: serve, containerPort: 9}]",
            "{port: 2, dashboard-port: '3', ray-client-server-port: 4}",
            {"serve": 9, "gcs-server": 2, "dashboard": 3, "client": 4},
        ),
    ],
)
def test_a_head_that_declares_ports_gets_rays_own(workspace, ports, parameters, result):
    roles = f"roles: {{head: {{rayStartParams: {parameters}}}, worker: {{replicas: 1}}}}"
    out = render(workspace, task(f"container: {{ports: {ports}}}", roles, type="RayCluster"))
    assert {port["name"]: port["containerPort"] for port in out["head.main.ports"] or ()} == result
    assert len(out["worker.main.ports"] or ()) == ports.count("name")


@pytest.mark.parametrize(
    ("shared", "own", "result"),
    [
        ("", "", True),
        ("shutdownAfterJobFinishes: false", "", False),
        ("shutdownAfterJobFinishes: false", "shutdownAfterJobFinishes: null", True),
        ("deletionStrategy: {onSuccess: {policy: DeleteSelf}, onFailure: {policy: DeleteNone}}", "", None),
        ("deletionStrategy: {onSuccess: {policy: DeleteSelf}}", "deletionStrategy: null", True),
    ],
)
def test_a_ray_job_shuts_down_unless_its_final_spec_says_how_it_ends(workspace, shared, own, result):
    site = cluster(f"spec: {{{shared}}}", versions="operators: {kuberay: 1.5.2}")
    out = render(workspace, site, task(f"spec: {{entrypoint: a, {own}}}", type="RayJob"))
    assert out["job.spec.shutdownAfterJobFinishes"] is result


@pytest.mark.parametrize(
    ("operators", "version"),
    [("{training-operator: 1.9.4}", "v1"), ("{training-operator: 1.9.4, mpi-operator: 0.6.0}", "v2beta1")],
)
def test_an_mpi_jobs_version_follows_the_cluster(workspace, operators, version):
    own = task(WORKERS, "container: {command: [mpirun]}", type="MPIJob")
    out = render(workspace, cluster(versions=f"operators: {operators}"), own)
    assert out["job.apiVersion", "job.spec.mpiReplicaSpecs.Launcher.replicas"] == [f"kubeflow.org/{version}", 1]
