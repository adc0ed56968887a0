"""Rules on totals, and assertions."""

import json
import random
from collections import Counter
from fractions import Fraction

import pytest

from kubeply import Project
from support.layering import cases, cluster, error_codes, manifest, refused, task, write

OPERATORS = {
    "kuberay": "1.4.2",
    "training-operator": "1.9.4",
    "trainer": "2.1.0",
    "jobset": "0.12.0",
    "lws": "0.10.0",
    "volcano": "1.15.1",
    "spark-operator": "2.5.2",
    "kserve": "0.20.0",
    "argo-workflows": "4.1.2",
}
GPU = "nvidia.com/gpu"
TOTALS = ("pods", "cpu", "accelerators", GPU)


class Workload:
    """Writes a random task, and counts what it asks for by the operators' documented rules."""

    def __init__(self, rng, type):
        self.rng = rng
        self.total = Counter()
        self.body = {"type": type} | getattr(self, MAKERS[type])(type)

    def count(self, pods, cpu=0, gpus=0):
        self.total.update({"pods": pods, "cpu": pods * cpu, "accelerators": pods * gpus, GPU: pods * gpus})

    def pods(self, count, is_simple=False, default_cpu=None):
        """The styling of this many pods. An operator's `default_cpu` is requested before a limit can stand in."""
        rng = self.rng
        cpu, gpus = rng.randint(1, 8), rng.choice([0, 1, 8])
        resources = {"limits": {"cpu": cpu, "memory": "8Gi"} | ({GPU: gpus} if gpus else {})}
        if rng.random() < 0.5:
            resources["requests"] = {"cpu": (cpu := rng.randint(1, cpu))}
        else:
            cpu = default_cpu or cpu
        styling = {"container": {"image": "app:1", "resources": resources}}
        if not is_simple and rng.random() < 0.5:
            side, init = Fraction(rng.randint(1, 4), 4), rng.randint(1, 12)
            styling["pod"] = {
                "containers": [{"name": "side", "image": "s:1", "resources": {"requests": {"cpu": float(side)}}}],
                "initContainers": [{"name": "init", "image": "i:1", "resources": {"limits": {"cpu": init}}}],
            }
            cpu = max(cpu + side, init)
        self.count(count, cpu, gpus)
        return styling

    def number(self):
        return self.rng.randint(1, 5)

    def pod(self, type):
        return self.pods(1)

    def job(self, type):
        parallelism, completions = self.number(), self.rng.choice([None, self.number()])
        spec = {"parallelism": parallelism, "suspend": self.rng.random() < 0.3}
        spec |= {"completions": completions} if completions else {}
        spec = spec if type == "Job" else {"schedule": "@daily", "jobTemplate": {"spec": spec}}
        return {"spec": spec} | self.pods(min(parallelism, completions or parallelism))

    def service(self, type):
        count = self.number()
        body = {"spec": {"replicas": count}}
        if self.rng.random() < 0.5:
            count += self.number()
            target = {"apiVersion": "apps/v1", "kind": type, "name": "${{ workload.name }}"}
            head = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
            spec = {"scaleTargetRef": target, "maxReplicas": count}
            body = {"objects": [head | {"metadata": {"name": "${{ workload.name }}"}, "spec": spec}]}
        return body | self.pods(count)

    def ray(self, type):
        scales, groups = self.rng.random() < 0.5, {}
        for name in "abc"[: self.rng.randint(1, 3)]:
            replicas, hosts = self.number(), self.rng.randint(1, 2)
            most = replicas + self.number()
            counts = {"replicas": replicas, "minReplicas": 0, "maxReplicas": most, "numOfHosts": hosts}
            groups[name] = counts | self.pods((most if scales else replicas) * hosts)
        roles = {"head": self.pods(1, is_simple=True), "worker": {"groups": groups}}
        self.total["cpu"] += Fraction(1, 2) * scales  # the autoscaler's container
        spec = {"enableInTreeAutoscaling": scales}
        if type == "RayJob":
            self.count(1, Fraction(1, 2))  # the submitter
            spec = {"rayClusterSpec": spec, "entrypoint": "python a.py", "suspend": self.rng.random() < 0.3}
        elif type == "RayService":
            spec = {"rayClusterConfig": spec, "serveConfigV2": {"applications": [{"name": "a", "import_path": "a:b"}]}}
        return {"spec": spec, "roles": roles}

    def replicated(self, type):
        single, others = ROLES[type]
        counts = dict.fromkeys(single, 1) | {name: self.number() for name in others}
        return {"roles": {name: {"replicas": count} | self.pods(count) for name, count in counts.items()}}

    def train_job(self, type):
        nodes = self.number()
        return {"spec": {"runtimeRef": {"name": "torch"}, "trainer": {"numNodes": nodes}}} | self.pods(nodes, True)

    def job_set(self, type):
        sizes = {name: (self.number(), self.number()) for name in "ab"}
        roles = {
            name: {"replicas": jobs, "job": {"parallelism": pods}} | self.pods(jobs * pods)
            for name, (jobs, pods) in sizes.items()
        }
        return {"roles": roles}

    def leader_worker_set(self, type):
        groups, size = self.number(), self.number() + 1
        body = {"spec": {"replicas": groups, "leaderWorkerTemplate": {"size": size}}}
        if self.rng.random() < 0.5:
            return body | self.pods(groups * size)
        return body | {"roles": {"leader": self.pods(groups), "worker": self.pods(groups * (size - 1))}}

    def spark(self, type):
        count = self.number()
        spec = {"type": "Python", "mode": "cluster", "sparkVersion": "4.0.0", "mainApplicationFile": "local:///a.py"}
        executor = {"instances": count}
        if self.rng.random() < 0.5:
            count += self.number()
            spec["dynamicAllocation"] = {"enabled": True, "maxExecutors": count}
        roles = {"driver": self.pods(1, True, 1), "executor": executor | self.pods(count, True, 1)}
        for role in roles.values():
            del role["container"]["resources"]["limits"]["memory"]
        spec = spec if type == "SparkApplication" else {"schedule": "@daily", "template": spec}
        return {"spec": spec, "roles": roles}

    def inference_service(self, type):
        least = self.number()
        most = least + self.number()
        return {"roles": {"predictor": {"minReplicas": least, "maxReplicas": most} | self.pods(most, True, 1)}}

    def llm_service(self, type):
        count = self.number()
        spec = {"model": {"uri": "hf://acme/small"}}
        return {"spec": spec, "roles": {"main": {"replicas": count} | self.pods(count, True)}}

    def workflow(self, type):
        """Steps that wait for one another have tests of their own."""
        times = self.number()
        roles = {"once": self.pods(1), "loop": {"withItems": list(range(times))} | self.pods(times)}
        return {"roles": roles} | ({"spec": {"schedules": ["@daily"]}} if type == "CronWorkflow" else {})


ROLES = {
    "PyTorchJob": (["master"], ["worker"]),
    "TFJob": (["chief"], ["ps", "worker"]),
    "MPIJob": (["launcher"], ["worker"]),
    "XGBoostJob": (["master"], ["worker"]),
    "JAXJob": ([], ["worker"]),
    "VolcanoJob": (["lead"], ["a", "b"]),
}
MAKERS = {
    "Pod": "pod",
    **dict.fromkeys(["Job", "CronJob"], "job"),
    **dict.fromkeys(["Deployment", "StatefulSet"], "service"),
    **dict.fromkeys(["RayCluster", "RayJob", "RayService"], "ray"),
    **dict.fromkeys(ROLES, "replicated"),
    "TrainJob": "train_job",
    "JobSet": "job_set",
    "LeaderWorkerSet": "leader_worker_set",
    **dict.fromkeys(["SparkApplication", "ScheduledSparkApplication"], "spark"),
    "InferenceService": "inference_service",
    "LLMInferenceService": "llm_service",
    **dict.fromkeys(["Workflow", "WorkflowTemplate", "CronWorkflow"], "workflow"),
}


def test_every_shipped_type_is_counted_here(request):
    assert {path.name.partition(".")[0] for path in (request.config.rootpath / "templates").glob("*.j2")} == set(MAKERS)


@pytest.mark.parametrize("type", MAKERS)
def test_totals_agree_with_an_independent_count(workspace, type):
    rng = random.Random(type)
    head = {"apiVersion": "kubeply/v1", "kind": "Task"}
    documents = [head | {"kind": "Cluster", "metadata": {"name": "c"}, "operators": OPERATORS}]
    wanted = {}
    for number in range(8):
        workload = Workload(rng, type)
        if rng.random() < 0.3:
            container = {"name": "c", "image": "c:1", "resources": {"limits": {"cpu": 2, GPU: 1}}}
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"c{number}"}}
            workload.body.setdefault("objects", []).append(pod | {"spec": {"containers": [container]}})
            workload.count(1, 2, 1)
        # Each total is held to its count, and once more to just below that.
        rules = []
        for name in TOTALS:
            field, amount = f'total["{name}"]', float(workload.total[name])
            rules += [
                {"field": field, "min": amount, "max": amount},
                {"field": field, "max": amount - 0.001, "why": name},
            ]
        documents.append(head | {"metadata": {"name": f"t{number}"}, "rules": rules} | workload.body)
        wanted[f"t{number}"] = workload
    workspace.write("profiles/p.yaml", "\n---\n".join(map(json.dumps, documents)))
    project = Project(workspace.root)
    for name, workload in wanted.items():
        (explanation,) = project.explain(name, "total.pods")
        assert explanation.answers[0].value == str(workload.total["pods"]), workload.body
        errors = [each for each in explanation.diagnostics if each.severity == "error"]
        told = [each.message for each in errors], workload.body
        assert sorted((each.code, each.notes[:1]) for each in errors) == sorted(("constraint", (n,)) for n in TOTALS), (
            told
        )


CAP = "rules: [{field: total.accelerators, max: 8}]"
CLAIM = "apiVersion: resource.k8s.io/v1, metadata: {name: c}"


def template(request):
    return (
        f"{{{CLAIM}, kind: ResourceClaimTemplate, spec: {{spec: {{devices: {{requests: [{{name: r, {request}}}]}}}}}}}}"
    )


def exactly(count, name="gpu.nvidia.com"):
    return f"exactly: {{deviceClassName: {name}, count: {count}}}"


BY_TEMPLATE = "pod: {resourceClaims: [{name: g, resourceClaimTemplateName: c}]}"
SHARED = f"{{{CLAIM}, kind: ResourceClaim, spec: {{devices: {{requests: [{{name: r, {exactly(4)}}}]}}}}}}"
DEVICE_CLASS = (
    "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: big}, "
    "spec: {selectors: [{cel: {expression: \"device.driver == 'gpu.nvidia.com'\"}}]}}"
)
ALTERNATIVES = (
    "firstAvailable: [{name: a, deviceClassName: gpu.amd.com}, {name: b, deviceClassName: tpu.google.com, count: 2}]"
)
# What a Job of three pods says, the objects of a task with no workload, and the total
CLAIMS = {
    "each pod has its own": (BY_TEMPLATE, template(exactly(2)), "6"),
    "pods share a claim": ("pod: {resourceClaims: [{name: g, resourceClaimName: c}]}", SHARED, "4"),
    "the largest alternative": (BY_TEMPLATE, template(ALTERNATIVES), "6"),
    "no accelerator": (BY_TEMPLATE, template(exactly(2, "dra.net")), "0"),
    "a class by its driver": (BY_TEMPLATE, f"{template(exactly(1, 'big'))}, {DEVICE_CLASS}", "3"),
    "all devices": (
        BY_TEMPLATE,
        template("exactly: {deviceClassName: gpu.nvidia.com, allocationMode: All}"),
        "unknown",
    ),
    "out of sight": (BY_TEMPLATE, DEVICE_CLASS, "unknown"),
}


@pytest.mark.parametrize(("pod", "objects", "total"), cases(CLAIMS))
def test_claimed_devices_count(workspace, pod, objects, total):
    write(workspace, task(pod, "spec: {parallelism: 3}", CAP), task(f"objects: [{objects}]", type=None, name="base"))
    (explanation,) = Project(workspace.root).explain("job", "total.accelerators")
    assert explanation.answers[0].value == total
    errors = [each.code for each in explanation.diagnostics if each.severity == "error"]
    assert errors == (["constraint"] if total == "unknown" else [])


def test_a_cap_on_one_resource_tells_of_the_claims_that_it_leaves_out(workspace):
    write(
        workspace,
        task(BY_TEMPLATE, f"objects: [{template(exactly(8))}]", f"rules: [{{field: 'total[\"{GPU}\"]', max: 4}}]"),
    )
    assert "rule-sidestepped" in dict(workspace.run("render").faults)


UNCOUNTED = {
    "pods of an unknown kind": "spec: {size: 9, template: {spec: {containers: [{name: c, image: c}]}}}",
    "no pod at all": "spec: {instances: 9, resources: {limits: {nvidia.com/gpu: 8}}}",
}


@pytest.mark.parametrize("spec", cases(UNCOUNTED))
def test_a_kind_that_cannot_be_counted_fails_a_cap(workspace, spec):
    acme = manifest("acme.example.com/v1", "Farm", "f", spec)
    write(workspace, task("from: _a.yaml", CAP, type=None), {"profiles/_a.yaml": acme})
    assert error_codes(workspace) == ["constraint"]
    assert "does not know how many pods a Farm makes" in workspace.run("render").stderr


def test_an_unknown_kind_that_makes_no_pods_passes_a_cap(workspace):
    secret = "{apiVersion: acme.example.com/v1, kind: Vault, metadata: {name: v}, spec: {path: a}}"
    assert error_codes(write(workspace, task(CAP, f"objects: [{secret}]"))) == []


def test_an_autoscaler_in_another_task_counts(workspace):
    target = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: job}"
    head = "apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}"
    scaler = f"{{{head}, spec: {{{target}, maxReplicas: 9}}}}"
    capped = task("rules: [{field: total.pods, max: 8}]", type="Deployment")
    write(workspace, capped, task(f"objects: [{scaler}]", type=None, name="base"))
    run = workspace.run("render", "job")
    assert run.status == 1
    assert "must be at most 8, but is 9" in run.stderr


def test_a_total_is_blamed_on_the_highest_layer_behind_it(workspace):
    gpus = f"container: {{resources: {{limits: {{{GPU}: 4}}}}}}"
    text = refused(
        workspace, cluster(gpus, CAP), task("vars: {n: 3} # !constraint", "spec: {parallelism: '${{ vars.n }}'}")
    )
    assert "`total.accelerators` must be at most 8, but is 12" in text
    assert "Job/job counts as 3 x 4" in text


def test_an_assertion_shows_its_values(workspace):
    rule = "rules: [{assert: \"${{ vars.a * vars.b == total.pods + total['amd.com/gpu'] or cluster.name == 'dev' }}\"}]"
    text = refused(workspace, cluster("vars: {a: 2, b: 1}", rule), task("vars: {b: 3} # !constraint"))
    for value in ("`vars.a` is `2`", "`vars.b` is `3`", "`total.pods` is `1`", "`cluster.name` is `test`"):
        assert value in text
    assert error_codes(workspace, "spec.parallelism=6") == []


def test_an_assertion_on_a_total_that_cannot_be_known_fails(workspace):
    scales = "spec: {enableInTreeAutoscaling: true}", "roles: {worker: {minReplicas: 0}}"
    write(workspace, task(*scales, "rules: [{assert: '${{ total.pods < 100 }}'}]", type="RayCluster"))
    assert "has no maximum" in workspace.run("render").stderr
    assert error_codes(workspace, "roles.worker.maxReplicas=9") == []


@pytest.mark.parametrize(
    ("rule", "code", "help"),
    [
        ("{field: total.gpu, max: 1}", "unknown-field", "total.accelerators"),
        ("{field: total.nvidia.com/gpu, max: 1}", "unknown-field", 'total["nvidia.com/gpu"]'),
        ("{field: total.cpu, locked: true}", "misplaced", "`max: 0`"),
        ("{assert: 'vars.a == 1'}", "expression", "${{ vars.a == 1 }}"),
        ("{assert: '${{ 1 }}'}", "expression", "must be true or false"),
        ("{assert: '${{ total.gpus == 1 }}'}", "expression", "`total.gpus` is not defined"),
        ("{assert: '${{ true }}', field: pod, locked: true}", "misplaced", "another for the field"),
        ("{field: container.image, notPattern: '('}", "invalid-value", "not a regular expression"),
        ("{max: 1}", "missing-field", "`field` is missing"),
    ],
)
def test_a_rule_that_means_nothing_is_refused(workspace, rule, code, help):
    assert help in refused(workspace, task(f"rules: [{rule}] # !{code}"))


@pytest.mark.parametrize("size", ["9", "'9'"])
def test_a_described_kind_is_counted(workspace, size):
    roles = "roles: {worker: {at: spec.workers, template: template, count: size}}"
    described = manifest("kubeply/v1", "WorkloadKind", "farm", "for: {group: acme.example.com, kind: Farm}", roles)
    workers = f"spec: {{workers: {{size: {size}, template: {{spec: {{containers: [{{name: c, image: c}}]}}}}}}}}"
    files = {"profiles/_a.yaml": manifest("acme.example.com/v1", "Farm", "f", workers)}
    write(workspace, described, task("from: _a.yaml", "rules: [{field: total.pods, max: 8}]", type=None), files)
    assert error_codes(workspace) == ["constraint"]


def test_a_train_job_whose_size_is_its_unseen_runtime_s_fails_a_cap(workspace):
    versions = "operators: {trainer: 2.2.1}"
    write(workspace, cluster(CAP, versions=versions), task("spec: {runtimeRef: {name: big}}", type="TrainJob"))
    assert "cannot be known" in workspace.run("render").stderr


def test_a_count_is_shown_at_the_autoscaler_that_gives_it(workspace):
    spec = "{maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: job}}"
    scaler = (
        f"objects: [{{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: s}}, spec: {spec}}}]"
    )
    size = "pod: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}"
    write(workspace, task(size, scaler, "rules: [{field: total.cpu, max: 4}]", type="Deployment"))
    line = (workspace.root / "profiles/p.yaml").read_text().split("\n").index(scaler) + 1
    assert f"counts as 5 x 1, at profiles/p.yaml:{line}\n" in workspace.run("render").stderr
