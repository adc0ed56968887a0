"""The fleet with a Service for each task, on clusters whose inventory has thousands of nodes."""

import subprocess

import contest
import fleet
from files import read_manifests, write_text, write_yaml
from profiles import write_project

POOLS = 20
NODES = 5000
PORT = 8080
_NODE = """\
apiVersion: v1
kind: Node
metadata:
  name: {name}
  labels:
    example.org/pool: pool-{pool}
    example.org/site: {site}
{identity}
spec:
  taints: {taints}
status:
  allocatable:
    cpu: "{cpu}"
    memory: {memory}Gi
    nvidia.com/gpu: "{gpus}"
    pods: "110"
"""


def _node(number, stands_for):
    pool, name = number % POOLS, f"node-{number}"
    has_gpus = pool % 2
    size = f'  annotations:\n    kubeply.dev/max-nodes: "{stands_for}"'
    return _NODE.format(
        name=name,
        pool=pool,
        site=fleet.CLUSTERS[pool % len(fleet.CLUSTERS)],
        identity=size if stands_for > 1 else f"    kubernetes.io/hostname: {name}",
        taints="[{key: accelerator, value: gpu, effect: NoSchedule}]" if has_gpus else "[]",
        cpu=32 + 8 * pool,
        memory=128 + 32 * pool,
        gpus=8 * has_gpus,
    )


def pooled_nodes():
    """Each pool as one Node with `max-nodes`, as `pull --inventory` writes it."""
    return "---\n".join(_node(number, NODES // POOLS) for number in range(POOLS))


def _listed_nodes():
    return "---\n".join(_node(number, 1) for number in range(NODES))


def _service(name):
    spec = {"selector": {"study": name}, "ports": [{"port": PORT}]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def _amend(path, **keys):
    (old,) = read_manifests([path])
    write_yaml(path, old | keys)


def write_served_project(root, tasks, is_folded):
    write_project(root, tasks)
    write_text(root / "profiles/_nodes.yaml", pooled_nodes() if is_folded else _listed_nodes())
    for name in fleet.CLUSTERS:
        _amend(root / f"profiles/clusters/{name}.yaml", inventory=["../_nodes.yaml"])
    for task in tasks:
        labels = {"metadata": {"labels": {"study": task.name}}}
        _amend(root / f"profiles/tasks/{task.name}.yaml", pod=labels, objects=[_service(task.name)])


def build(label, folder, tasks, is_folded=True):
    """Writes the project. Its build counts only if the checks are shown to be at work on it."""
    write_served_project(folder, tasks, is_folded)

    def verify(_):
        contest.verify_count(folder, tasks)
        last = tasks[-1]
        kinds = [each["kind"] for each in read_manifests([folder / f"golden/{fleet.CLUSTERS[0]}/{last.name}.yaml"])]
        if kinds != [last.kind, "Service"]:
            raise fleet.WrongOutput(f"{last.name} has {kinds}, not a {last.kind} and a Service")
        for setting, sign in (("pod.nodeSelector.pool=none", "error["), ("pod.metadata.labels.study=@-v2", "selects")):
            command = ["render", last.name, "--cluster", fleet.CLUSTERS[0], "--set", setting.replace("@", last.name)]
            done = subprocess.run([*contest.KUBEPLY, *command], cwd=folder, capture_output=True, text=True)
            if sign not in done.stderr:
                raise fleet.WrongOutput(f"`--set {setting}` drew no diagnostic")

    return contest.Entrant(label, folder, [contest.BUILD], verify)


def measure(scratch, count, factor, runs):
    """The costs by label, and each ratio as its name, its value in each round, and the most that it may be."""
    tasks = fleet.make_tasks(count)
    write_project(scratch / "plain", tasks)
    plain = contest.build(f"kubeply, {count:,} tasks, no inventory", scratch / "plain", tasks, every=11)
    folded = build(f"{count:,} tasks with Services, {NODES:,} nodes as {POOLS} pools", scratch / "folded", tasks)
    listed = build(f"{count:,} tasks with Services, {NODES:,} nodes one by one", scratch / "listed", tasks, False)
    more = fleet.make_tasks(count * factor)
    large = build(f"{len(more):,} tasks with Services, {NODES:,} nodes as {POOLS} pools", scratch / "large", more)
    costs = contest.race([plain, folded, listed, large._replace(runs_once=True)], runs)

    def ratio(entrant, base, what, most):
        return f"{entrant.label}, against {what}", contest.ratios(costs[entrant.label], costs[base.label]), most

    return costs, [
        ratio(folded, plain, "neither", 1.5),
        ratio(listed, plain, "neither", 1.5),
        ratio(large, folded, f"{count:,}", 12),
    ]
