"""Model servers."""

import pytest

from support.objects import said, service, workload

VLLM = ["vllm", "serve", "model"]


def server(gpus=1, pod=None, **container):
    return workload(container={"resources": {"limits": {"nvidia.com/gpu": gpus}}, **container}, pod=pod)


def codes(*objects):
    return [each.split(":")[0] for each in said(*objects, allow=["shared-memory"])]


def probe(port=8000, path="/health", **times):
    return {"httpGet": {"path": path, "port": port}, **times}


@pytest.mark.parametrize(
    "start",
    [
        {"command": VLLM},
        {"command": ["sh", "-c", "exec python3 -m sglang.launch_server --model-path m --host 0.0.0.0"]},
        {"image": "vllm/vllm-openai:v0.11.0"},
    ],
)
def test_probes_that_kill_a_load(start):
    assert codes(server(**start, livenessProbe=probe())) == ["warning probe-kills-load"]
    assert codes(server(**start, startupProbe=probe(failureThreshold=6))) == ["warning probe-kills-load"]
    assert codes(server(**start, livenessProbe=probe(initialDelaySeconds=600))) == []
    assert codes(server(**start, livenessProbe=probe(), startupProbe=probe(failureThreshold=90))) == []
    assert codes(server(**start, readinessProbe=probe())) == []


def test_another_program_may_well_start_quickly():
    assert codes(server(command=["python", "app.py"], livenessProbe=probe())) == []


@pytest.mark.parametrize(
    ("container", "is_wrong"),
    [
        ({"ports": [{"containerPort": 8080}], "readinessProbe": probe()}, True),
        ({"ports": [{"containerPort": 8080}], "readinessProbe": probe(path="/readyz")}, False),
        ({"ports": [{"containerPort": 8080}], "readinessProbe": probe(), "args": ["--health=:8000"]}, False),
        ({"readinessProbe": probe()}, False),
        ({"command": [*VLLM, "--port=9000"], "ports": [{"containerPort": 8000}], "readinessProbe": probe()}, True),
    ],
)
def test_probes_of_another_port(container, is_wrong):
    assert codes(server(**container)) == ["warning probe-port"] * is_wrong


def test_a_service_that_sets_the_servers_own_variable():
    named = service("vllm", {"app": "web"})
    assert codes(server(command=VLLM), named) == ["warning service-variable"]
    assert codes(server(command=VLLM, pod={"enableServiceLinks": False}), named) == []
    assert codes(server(command=VLLM, env=[{"name": "VLLM_PORT", "value": "9000"}]), named) == []
    assert codes(server(command=VLLM), service("vllm", {"app": "web"}, clusterIP="None")) == []
    assert codes(server(command=["python", "app.py"]), named) == []


@pytest.mark.parametrize(
    ("args", "is_wrong"),
    [
        (["--tensor-parallel-size", "4"], False),
        (["--tensor-parallel-size=8"], True),
        (["-tp", "4", "-pp", "2"], True),
        (["-tp", "8", "-tp", "4"], False),
        (["--tensor-parallel-size=$(SIZE)"], True),
        (["--tensor-parallel-size=$(OTHER)"], False),
        (["-tp", "8", "--nnodes", "2"], False),
        (["-tp", "8", "--distributed-executor-backend", "ray"], False),
        (["-tp", "2"], True),
        (["-tp", "2", "--data-parallel-size", "2"], False),
    ],
)
def test_parallelism_against_four_gpus(args, is_wrong):
    found = codes(server(4, command=VLLM, args=args, env=[{"name": "SIZE", "value": "8"}]))
    assert found == ["warning gpu-parallelism"] * is_wrong


@pytest.mark.parametrize(("size", "is_wrong"), [(2, True), (4, False)])
def test_a_group_of_pods_pools_its_gpus(size, is_wrong):
    template = server(4, command=VLLM, args=["-tp", "4", "-pp", "4"])["spec"]["template"]
    spec = {"leaderWorkerTemplate": {"size": size, "workerTemplate": template}}
    group = {"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet", "metadata": {"name": "g"}}
    assert codes(group | {"spec": spec}) == ["warning gpu-parallelism"] * is_wrong


@pytest.mark.parametrize(
    ("container", "is_wrong"),
    [
        ({"command": VLLM, "args": ["--host=$POD_IP:80"]}, True),
        ({"image": "vllm/vllm-openai:v0.11.0", "args": ["--model", "${MODEL}"]}, True),
        ({"command": VLLM, "args": ["--host=$(POD_IP)"]}, False),
        ({"command": VLLM, "args": ['--schema={"$REF": 1}']}, False),
        ({"command": ["sh", "-c", "vllm serve $MODEL"]}, False),
        ({"args": ["$MODEL"]}, False),
    ],
)
def test_variables_that_no_shell_reads(container, is_wrong):
    assert codes(server(**container)) == ["warning unexpanded-variable"] * is_wrong


@pytest.mark.parametrize(
    ("container", "gpus", "is_wrong"),
    [
        ({"command": ["torchrun", "--nproc_per_node=4", "a.py"]}, 1, True),
        ({"command": ["sh", "-c", "torchrun --nproc-per-node 4 a.py"]}, 2, True),
        ({"command": ["torchrun", "--nproc_per_node=4", "a.py"]}, 4, False),
        ({"command": ["torchrun", "--nproc_per_node=gpu", "a.py"]}, 1, False),
        ({"command": ["torchrun", "--nproc_per_node=4", "a.py", "--backend=gloo"]}, 1, False),
        ({"image": "a/text-generation-inference:3", "env": [{"name": "NUM_SHARD", "value": "4"}]}, 1, True),
        ({"image": "a/text-generation-inference:3", "env": [{"name": "NUM_SHARD", "value": "4"}]}, 4, False),
    ],
)
def test_more_processes_than_gpus(container, gpus, is_wrong):
    assert codes(server(gpus, **container)) == ["warning gpu-parallelism"] * is_wrong


def test_a_server_that_listens_only_to_itself():
    ports = [{"containerPort": 8000}]
    assert codes(server(command=[*VLLM, "--host", "127.0.0.1"], ports=ports)) == ["warning loopback-only"]
    assert codes(server(command=[*VLLM, "--host", "0.0.0.0"], ports=ports)) == []
    proxy = {"initContainers": [{"name": "proxy", "image": "p:1", "restartPolicy": "Always"}]}
    assert codes(server(command=[*VLLM, "--host", "127.0.0.1"], ports=ports, pod=proxy)) == []


@pytest.mark.parametrize("program", ["python3 -m sglang.launch_server", "trtllm-serve m", "mlflow server"])
def test_a_server_that_listens_on_loopback_by_default(program):
    def started(flags):
        return codes(server(command=["sh", "-c", f"{program} {flags}"], readinessProbe=probe()))

    assert started("") == ["warning loopback-only"]
    assert started("--host 0.0.0.0") == started("--config a.yaml") == started("$EXTRA_ARGS") == []


@pytest.mark.parametrize(
    ("flags", "is_wrong"),
    [
        ("-dp 4", True),
        ("--data-parallel-size=2", False),
        ("--data-parallel-size=4 --data-parallel-size-local=2", False),
    ],
)
def test_data_parallelism_multiplies_the_gpus(flags, is_wrong):
    assert codes(server(4, command=[*VLLM, "-tp", "2", *flags.split()])) == ["warning gpu-parallelism"] * is_wrong
