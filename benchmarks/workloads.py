"""Every shipped task type, as a task of the mixed fleet has it. Each takes its size from the param `workers`."""

from typing import NamedTuple

WORKERS = "${{ vars.workers }}"
OPERATORS = {
    "kuberay": "1.5.2",
    "training-operator": "1.9.4",
    "trainer": "2.1.0",
    "jobset": "0.12.0",
    "lws": "0.10.0",
    "volcano": "1.15.1",
    "spark-operator": "2.5.2",
    "kserve": "0.20.0",
    "argo-workflows": "4.1.2",
}


class Workload(NamedTuple):
    type: str
    size_at: str  # where `workers` must come out, below the manifest's `spec`
    body: dict
    has_command: bool = True
    may_have_gpu: bool = True
    has_service: bool = False
    has_helpers: bool = False  # a head or a launcher, which is small: the task's limits are for its workers

    @property
    def kind(self):
        return "Job" if self.type == "VolcanoJob" else self.type


def _kubeflow(name, specs, **policy):
    body = {"spec": {"runPolicy": {"cleanPodPolicy": "Running", **policy}}, "roles": {"worker": {"replicas": WORKERS}}}
    return Workload(name, f"{specs}ReplicaSpecs.Worker.replicas", body, has_helpers=name == "MPIJob")


def _ray(name, cluster_at, **spec):
    roles = {"head": {"rayStartParams": {"num-cpus": 0}}, "worker": {"replicas": WORKERS}}
    body = {"roles": roles, "spec": spec} if spec else {"roles": roles}
    return Workload(name, f"{cluster_at}workerGroupSpecs.0.replicas", body, has_command=False, has_helpers=True)


def _spark(name, application_at, spec):
    body = {
        "spec": spec,
        "container": {"resources": {"limits": {"memory": None}}},  # Spark works it out from each role's `memory`
        "roles": {
            "driver": {"cores": 1, "memory": "2g"},
            "executor": {"instances": WORKERS, "cores": 2, "memory": "8g"},
        },
    }
    return Workload(name, f"{application_at}executor.instances", body, has_command=False, may_have_gpu=False)


def _workflow(name, spec_at="", **spec):
    own = {"parallelism": WORKERS}
    body = {
        "spec": {**spec, "workflowSpec": own} if spec_at else own,
        "roles": {"prepare": {}, "fit": {"depends": "prepare"}},
    }
    return Workload(name, f"{spec_at}parallelism", body)


_APPLICATION = {"type": "Python", "sparkVersion": "4.0.0", "mainApplicationFile": "local:///app/features.py"}
_SERVE = {"applications": [{"name": "model", "import_path": "serve:app", "route_prefix": "/"}]}
_NIGHTLY = "30 2 * * *"

WORKLOADS = [
    _ray("RayJob", "rayClusterSpec.", entrypoint="python -m fit"),
    _ray("RayCluster", ""),
    _ray("RayService", "rayClusterConfig.", serveConfigV2=_SERVE),
    _kubeflow("PyTorchJob", "pytorch", backoffLimit=2),
    _kubeflow("TFJob", "tf"),
    _kubeflow("XGBoostJob", "xgb"),
    _kubeflow("JAXJob", "jax"),
    _kubeflow("MPIJob", "mpi"),
    Workload(
        "TrainJob",
        "trainer.numNodes",
        {"spec": {"runtimeRef": {"name": "torch-distributed"}, "trainer": {"numNodes": WORKERS}}},
    ),
    Workload("Job", "parallelism", {"spec": {"parallelism": WORKERS, "completions": WORKERS}}),
    Workload(
        "CronJob",
        "jobTemplate.spec.parallelism",
        {"spec": {"schedule": _NIGHTLY, "timeZone": "Etc/UTC", "jobTemplate": {"spec": {"parallelism": WORKERS}}}},
    ),
    Workload("Pod", "terminationGracePeriodSeconds", {"pod": {"terminationGracePeriodSeconds": WORKERS}}),
    Workload("Deployment", "replicas", {"spec": {"replicas": WORKERS}}, has_service=True),
    Workload(
        "StatefulSet",
        "replicas",
        {"spec": {"replicas": WORKERS, "serviceName": "${{ workload.name }}-api"}},
        has_service=True,
    ),
    Workload(
        "JobSet",
        "replicatedJobs.1.template.spec.parallelism",
        {
            "roles": {
                "stage": {"replicas": 1},
                "worker": {"dependsOn": [{"name": "stage", "status": "Complete"}], "job": {"parallelism": WORKERS}},
            }
        },
    ),
    Workload(
        "LeaderWorkerSet",
        "leaderWorkerTemplate.size",
        {"spec": {"replicas": 1, "leaderWorkerTemplate": {"size": WORKERS}}},
    ),
    Workload(
        "VolcanoJob",
        "tasks.1.replicas",
        {"spec": {"plugins": {"pytorch": []}}, "roles": {"master": {"replicas": 1}, "worker": {"replicas": WORKERS}}},
    ),
    _spark("SparkApplication", "", _APPLICATION),
    _spark("ScheduledSparkApplication", "template.", {"schedule": _NIGHTLY, "template": _APPLICATION}),
    Workload("InferenceService", "predictor.maxReplicas", {"roles": {"predictor": {"maxReplicas": WORKERS}}}),
    Workload("LLMInferenceService", "replicas", {"spec": {"model": {"uri": "hf://org/model"}, "replicas": WORKERS}}),
    _workflow("Workflow"),
    _workflow("WorkflowTemplate"),
    _workflow("CronWorkflow", "workflowSpec.", schedules=[_NIGHTLY]),
]
