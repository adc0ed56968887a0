"""The quick answer that a workload has ample room must never hide what the full assessment would say."""

import json
import random

from kubeply.checks.placement import workloads
from kubeply.checks.placement.screening import has_ample_room
from support.inventories import HOST, REQUIRED, ZONE, container, deployment, job, node, pytorch, template, thing


def random_pods(rng):
    spec = {}
    apart = [{"topologyKey": rng.choice([HOST, ZONE]), "labelSelector": {"matchLabels": {"app": "work"}}}]
    extras = {
        "nodeSelector": {"pool": rng.choice("ab")},
        "tolerations": [{"operator": "Exists"}],
        "initContainers": [container(rng.choice([1, 9]), name="fetch")],
        "affinity": {"podAntiAffinity": {REQUIRED: apart}},
        "nodeName": "a",
        "runtimeClassName": "kata",
        "resources": {"requests": {"cpu": "9"}},
        "containers": [
            container(4),
            container(
                rng.choice([1, 5]), name="logs", ports=[{"containerPort": 1, "hostPort": 1}][: rng.randint(0, 1)]
            ),
        ],
    }
    for key, value in extras.items():
        if rng.random() < 0.1:
            spec[key] = value
    return template(rng.choice([1, 5, 5, 8, 9]), rng.choice([0, 0, 0, 1, 2]), **spec)


def random_workload(rng, index):
    count, pods = rng.randint(1, 4), random_pods(rng)
    jobs = [{"name": "a", "replicas": count, "template": {"spec": {"template": pods}}}]
    exclusive = {"alpha.jobset.sigs.k8s.io/exclusive-topology": ZONE}
    work = rng.choice(
        [
            lambda: deployment(count, pods),
            lambda: deployment(count, pods),
            lambda: deployment(count, pods, "StatefulSet", serviceName="work"),
            lambda: deployment(
                0, pods, "DaemonSet", updateStrategy={"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
            ),
            lambda: job(count, **pods["spec"]),
            lambda: pytorch(random_pods(rng), count, pods),
            lambda: thing("jobset.x-k8s.io/v1alpha2", "JobSet", "", "", None, exclusive, spec={"replicatedJobs": jobs}),
        ]
    )()
    work["metadata"] |= {"name": f"work-{index}", "namespace": rng.choice(["ml"] * 9 + ["ranged", "capped", "meshed"])}
    return work


def random_inventory(rng):
    return [
        *(
            node(name, 8, rng.randint(0, 1), labels={"pool": name, ZONE: name}, taints=taints, most=rng.randint(1, 3))
            for name, taints in [("a", []), ("b", ["busy"])][: rng.randint(1, 2)]
        ),
        thing("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata", overhead={"podFixed": {"cpu": "4"}}),
        thing("v1", "LimitRange", "a", "ranged", spec={"limits": [{"type": "Container", "max": {"cpu": 2}}]}),
        thing("v1", "ResourceQuota", "a", "capped", spec={"hard": {"cpu": 2}}),
        thing("v1", "Namespace", "meshed", None, {"istio-injection": "enabled"}),
    ]


def test_the_shortcut_agrees_with_the_full_assessment(workspace, monkeypatch):
    rng, answers = random.Random(7), []

    def spy(*arguments):
        answers.append(has_ample_room(*arguments))
        return answers[-1]

    def lint(shortcut):
        monkeypatch.setattr(workloads, "_screening", lambda: shortcut)
        arguments = "work.yaml", "--inventory", "cluster.yaml", "--kubernetes", "1.34", "--diagnostics", "json"
        return json.loads(workspace.run("lint", *arguments).stderr)

    for _ in range(8):
        work = [random_workload(rng, index) for index in range(50)]
        for name, objects in (("work.yaml", work), ("cluster.yaml", random_inventory(rng))):
            (workspace.root / name).write_text("\n---\n".join(map(json.dumps, objects)))
        assert lint(spy) == lint(lambda *_: False)
    assert min(answers.count(True), answers.count(False)) > 30
