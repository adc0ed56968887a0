"""The network and the launcher of a job of several pods, in each kind that can be one."""

import pytest

import kubeply
from support.objects import obj, service, stream, template, workload

GPU = {"limits": {"nvidia.com/gpu": 8}}
EFA = "vpc.amazonaws.com/efa"
CODES = {"host-network-dns", "missing-fabric", "host-device", "node-count", "flag-dashes", "command-words"}


def custom(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "run"}, "spec": spec}


def pytorch(pod, count):
    roles = {"Master": {"replicas": 1, "template": pod}, "Worker": {"replicas": count - 1, "template": pod}}
    return custom("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs=roles)


def job_set(pod, count, copies=1):
    job = {"spec": {"parallelism": count, "completions": count, "template": pod}}
    jobs = [{"name": "w", "replicas": copies, "template": job}]
    return custom("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=jobs)


def lws(pod, count):
    group = {"size": count, "workerTemplate": pod}
    return custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", replicas=3, leaderWorkerTemplate=group)


def volcano(pod, count):
    tasks = [{"name": "w", "replicas": count, "template": pod}]
    return custom("batch.volcano.sh/v1alpha1", "Job", plugins={"svc": []}, tasks=tasks)


def indexed(pod, count):
    main = pod["spec"]["containers"][0]
    main = main | {"env": [*main.get("env", ()), {"name": "MASTER_ADDR", "value": "run-0.run"}]}
    pod = pod | {"spec": pod["spec"] | {"subdomain": "run", "containers": [main]}}
    return obj(
        "Job", "run", spec={"completionMode": "Indexed", "completions": count, "parallelism": count, "template": pod}
    )


def train_job(pod, count):
    main = pod["spec"]["containers"][0]
    trainer = {key: main[key] for key in ("command", "args", "env") if key in main}
    trainer |= {"numNodes": count, "resourcesPerNode": main["resources"]}
    return custom(
        "trainer.kubeflow.org/v1alpha1", "TrainJob", runtimeRef={"name": "torch-distributed"}, trainer=trainer
    )


def ray(pod, count):
    groups = [{"groupName": "g", "replicas": count, "maxReplicas": count, "template": pod}]
    return custom("ray.io/v1", "RayCluster", headGroupSpec={"template": template({})}, workerGroupSpecs=groups)


LAUNCHED = [pytorch, job_set, lws, volcano, indexed, train_job]


def gpu_pod(pod=None, env=None, **container):
    variables = [{"name": name, "value": value} for name, value in (env or {}).items()]
    return template({"app": "run"}, {"resources": GPU, "env": variables, **container}, pod)


def found(*objects, **options):
    return [each for each in kubeply.lint(stream(objects), **options) if each.code in CODES]


def codes(*objects, **options):
    return {each.code for each in found(*objects, **options)}


def shell(script):
    return {"command": ["bash", "-c"], "args": [script]}


@pytest.mark.parametrize("kind", [pytorch, job_set, lws, indexed, ray])
def test_pods_on_the_hosts_network_need_the_clusters_resolver(kind):
    assert codes(kind(gpu_pod({"hostNetwork": True}), 2)) == {"host-network-dns"}
    assert codes(kind(gpu_pod({"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}), 2)) == set()
    assert codes(kind(gpu_pod(), 2)) == set()


def test_the_nodes_resolver_will_do_where_no_name_is_looked_up_or_the_operator_mends_it():
    on_host = {"hostNetwork": True}
    assert codes(volcano(gpu_pod(on_host), 2), workload(pod=on_host, replicas=3)) == set()
    assert codes(job_set(gpu_pod(on_host), 1)) == set()
    assert codes(volcano(gpu_pod(on_host | {"dnsPolicy": "ClusterFirst"}), 2)) == {"host-network-dns"}


@pytest.mark.parametrize(
    ("address", "is_wrong"),
    [("db.ml.svc:5432", True), ("http://db/x", True), ("db:80", True), ("db", True), ("http://db.example.com", False)],
)
def test_any_pod_on_the_hosts_network_that_names_a_service(address, is_wrong):
    agent = workload(pod={"hostNetwork": True}, container={"env": [{"name": "DB_HOST", "value": address}]})
    assert bool(codes(agent, service("db"))) == is_wrong


@pytest.mark.parametrize("kind", [*LAUNCHED, ray])
def test_a_fabric_that_is_chosen_must_be_asked_for(kind):
    env = {"FI_PROVIDER": "efa"}
    assert codes(kind(gpu_pod(env=env), 2)) == {"missing-fabric"}
    assert codes(kind(gpu_pod(env=env, resources={"limits": GPU["limits"] | {EFA: 4}}), 2)) == set()
    assert codes(kind(gpu_pod(env=env, resources={"limits": GPU["limits"] | {EFA: 0}}), 2)) == {"missing-fabric"}


@pytest.mark.parametrize(
    ("pod", "is_wrong"),
    [
        (gpu_pod(env={"NCCL_IB_HCA": "mlx5"}), True),
        (gpu_pod(**shell("export NCCL_NET=IB\npython train.py")), True),
        (gpu_pod(**shell("# export NCCL_NET=IB\npython train.py")), False),
        (gpu_pod(env={"NCCL_IB_HCA": "mlx5", "NCCL_IB_DISABLE": "1"}), False),
        (gpu_pod(env={"NCCL_IB_HCA": "mlx5"}, securityContext={"privileged": True}), False),
        (gpu_pod(env={"NCCL_IB_HCA": "mlx5"}, resources={"limits": GPU["limits"] | {"rdma/ib": 1}}), False),
        (gpu_pod(env={"NCCL_FASTRAK_IFNAME": "eth1"}), True),
        (gpu_pod(env={"NCCL_NET": "gIB"}), True),
        (gpu_pod({"resourceClaims": [{"name": "n", "resourceClaimName": "n"}]}, env={"NCCL_NET": "gIB"}), False),
    ],
)
def test_each_fabric_has_its_own_needs(pod, is_wrong):
    assert codes(job_set(pod, 2)) == ({"missing-fabric"} if is_wrong else set())
    assert codes(job_set(pod, 1)) == set()


def test_a_job_with_no_gpus_or_few_at_first_may_choose_a_fabric_too():
    env = {"FI_PROVIDER": "efa"}
    elastic = ray(gpu_pod(env=env), 9)
    elastic["spec"]["enableInTreeAutoscaling"] = True
    assert codes(elastic) == codes(job_set(gpu_pod(env=env, resources={}), 2)) == {"missing-fabric"}
    assert codes(lws(gpu_pod(env=env), 1)) == codes(workload(container={"resources": GPU}, replicas=4)) == set()


def test_a_fabric_that_the_nodes_or_another_role_have_is_not_left_unused(tmp_path):
    def nodes(*extras):
        path = tmp_path / "nodes.yaml"
        size = {"cpu": "96", "memory": "900Gi", "nvidia.com/gpu": "8"}
        path.write_text(stream(obj("Node", f"n{n}", status={"allocatable": size | x}) for n, x in enumerate(extras)))
        return [path]

    job = pytorch(gpu_pod(), 2)
    assert codes(job, inventory=nodes({EFA: "4"}, {EFA: "4"})) == {"missing-fabric"}
    assert codes(job, inventory=nodes({EFA: "4"}, {})) == set()
    assert codes(pytorch(gpu_pod(env={"NCCL_NET": "Socket"}), 2), inventory=nodes({EFA: "4"})) == set()
    job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"] = gpu_pod(resources={"limits": GPU["limits"] | {EFA: 4}})
    assert ["another pod" in each.message for each in found(job)] == [True]


@pytest.mark.parametrize(
    ("path", "asked", "is_privileged", "is_wrong"),
    [
        ("/dev/infiniband", {EFA: 1}, False, True),
        ("/dev/infiniband", {"rdma/hca_shared_devices_a": 1}, False, True),
        ("/dev/infiniband", {}, False, True),
        ("/dev/infiniband", {}, True, False),
        ("/dev/nvidia0", {}, False, True),
        ("/dev/kfd", {}, False, False),
        ("/dev/shm", {EFA: 1}, False, False),
    ],
)
def test_devices_mounted_from_the_host(path, asked, is_privileged, is_wrong):
    container = {"resources": {"limits": GPU["limits"] | asked}, "volumeMounts": [{"name": "d", "mountPath": path}]}
    container["securityContext"] = {"privileged": is_privileged}
    server = workload(container=container, pod={"volumes": [{"name": "d", "hostPath": {"path": path}}]})
    assert codes(server) == ({"host-device"} if is_wrong else set())


@pytest.mark.parametrize("kind", LAUNCHED)
@pytest.mark.parametrize(
    ("flags", "is_wrong"),
    [
        ("--nnodes=4", False),
        ("--nnodes 2:6", False),
        ("--nnodes=$(UNKNOWN)", False),
        ("--nnodes 8", True),
        ("--nnodes=$(NODES)", True),
        ("--nnodes=1", True),
        ("--standalone", True),
        ("--nnodes=4 --node_rank=0", True),
    ],
)
def test_torchrun_is_told_the_number_of_pods(kind, flags, is_wrong):
    line = f"torchrun {flags} train.py --nnodes=9"
    for start in ({"command": line.split()}, shell(f"set -e\ncd /work && exec {line}")):
        assert codes(kind(gpu_pod(env={"NODES": "3"}, **start), 4)) == ({"node-count"} if is_wrong else set())


def test_pods_that_are_not_one_run_are_not_counted_as_one():
    sweep = gpu_pod(**shell("torchrun --standalone train.py --trial $JOB_COMPLETION_INDEX"))
    either = gpu_pod(**shell("if [ $N = 1 ]; then torchrun --standalone a.py; else torchrun --nnodes $N a.py; fi"))
    half = {"command": ["torchrun", "--nnodes=2", "a.py"]}
    assert codes(job_set(sweep, 4)) == codes(pytorch(either, 4)) == set()
    assert codes(job_set(gpu_pod(**half), 2, copies=3)) == codes(workload(kind="Job", container=half)) == set()


def test_a_model_server_counts_its_nodes_too():
    def server(nodes):
        return lws(
            gpu_pod(**shell(f"python3 -m sglang.launch_server --nnodes {nodes} --node-rank $(LWS_WORKER_INDEX)")), 2
        )

    assert codes(server(2)) == set()
    assert codes(server(3)) == {"node-count"}


@pytest.mark.parametrize("kind", LAUNCHED)
def test_flags_are_read_in_every_kind(kind):
    assert codes(kind(gpu_pod(command=["torchrun", "-nnodes=2", "a.py"]), 2)) == {"flag-dashes"}
    assert codes(kind(gpu_pod(command=["python", "a.py", "--lr=1 --epochs=2"]), 2)) == {"command-words"}


@pytest.mark.parametrize(
    ("container", "code"),
    [
        ({"command": ["vllm", "serve", "m", "-port", "80"]}, "flag-dashes"),
        ({"command": ["vllm", "serve", "m", "-tp", "2", "-O3", "--seed", "-1"]}, None),
        ({"image": "vllm/vllm-openai:v1", "args": ["-model=m"]}, "flag-dashes"),
        ({"args": ["-max_model_len=8"]}, "flag-dashes"),
        ({"args": ["-leader-elect", "--a", "--b"]}, None),
        ({"command": ["python", "a.py", "--a=1", "--b=2", "-batch-size=3"]}, "flag-dashes"),
        ({"command": ["python", "a.py", "-batch-size=3", "-learning-rate=1"]}, None),
        ({"command": ["mpirun", "-bind-to", "none", "python", "a.py", "--a", "--b"]}, None),
        ({"args": ["\u2014model", "m"]}, "flag-dashes"),
        (shell("vllm serve m \\\n  -dtype auto"), "flag-dashes"),
        ({"args": ["--rest --webapps"]}, "command-words"),
        ({"args": ["--port=80--host=a"]}, "command-words"),
        ({"args": ["--extra-args=--a --b", "--jvm-opts", "--c --d", '--title="a --b"']}, None),
        ({"args": ["--port 80"]}, None),
        ({"command": ["/app/server", "--port 80"]}, "command-words"),
        ({"command": ["vllm", "serve", "--dtype ", "auto"]}, "command-words"),
        (shell('python a.py "--a 1 --b 2"'), "command-words"),
        (shell("python a.py --a 1 \\\n  --b 2\n  --c 3"), "command-words"),
        (shell("python a.py \\ --b 2"), "command-words"),
        (shell("python a.py --a 1 \\\n  --b 2 # two\nX=(\n  --c\n)\ncat <<E\n--d\nE\necho '\n--e'"), None),
        (shell("case $1 in\n  --a) b;;\nesac"), None),
    ],
)
def test_flags_that_do_not_reach_the_program(container, code):
    assert [each.code for each in found(workload(container=container))] == [code] * bool(code)


def test_a_fault_in_a_script_is_shown_at_its_own_line():
    text = """
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
    - name: a
      image: a:1
      command:
        - sh
        - -c
        - |
          cd /work
          vllm serve m \\
            -dtype auto
"""
    (fault,) = kubeply.lint(text)
    assert (fault.source_line.strip(), fault.replacement) == ("-dtype auto", "--dtype")
