"""The checks across objects may be handed anything."""

import copy
import random

import pytest

from support.objects import obj, said, service, workload

JUNK = [None, "", "x", "web-0.web", "100%", 0, -1, 1.5, True, [], [None], ["x"], [[]], {}, {"name": {}}, {"a": None}]
SELECTOR = {"matchLabels": {"app": "web"}, "matchExpressions": [{"key": "app", "operator": "Exists"}]}
CLAIM = {"accessModes": ["ReadWriteOnce"], "storageClassName": "a", "resources": {"requests": {"storage": "2Gi"}}}
CONTAINER = {
    "command": ["vllm", "serve", "-tp", "2", "--port=1"],
    "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}, {"name": "B", "value": "db-1.db"}],
    "ports": [{"name": "http", "containerPort": 2}],
    "livenessProbe": {"httpGet": {"port": 3}, "periodSeconds": 1},
    "resources": {"limits": {"nvidia.com/gpu": 1}},
}
POD = {"serviceAccountName": "runer", "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}
OBJECTS = [
    workload(container=CONTAINER, pod=POD, replicas=2),
    workload("db", kind="StatefulSet", serviceName="web", volumeClaimTemplates=[{"spec": CLAIM | {"volumeName": "v"}}]),
    service(ports=[{"port": 80, "targetPort": "web"}, {"port": 81}], labels={"app": "web"}),
    obj("Secret", "s", data={"other": "eA=="}),
    obj("ServiceAccount", "runner"),
    obj("PersistentVolumeClaim", "data", spec=CLAIM),
    obj("PersistentVolume", "v", spec={"capacity": {"storage": "1Gi"}, "storageClassName": "a"}),
    obj("PodDisruptionBudget", "b", spec={"selector": SELECTOR, "minAvailable": 2}),
    obj("HorizontalPodAutoscaler", "h", spec={"scaleTargetRef": {"kind": "Deployment", "name": "web"}}),
    obj("ServiceMonitor", "m", spec={"selector": SELECTOR, "endpoints": [{"port": "a"}]}),
    obj("Ingress", "i", spec={"defaultBackend": {"service": {"name": "web", "port": {"number": 1}}}}),
    obj("RoleBinding", "r", roleRef={"kind": "Role", "name": "r"}, subjects=[{"kind": "ServiceAccount", "name": "a"}]),
]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("seed", range(3))
def test_wrong_types_draw_diagnostics_and_no_exception(seed):
    chance, codes = random.Random(seed), set()
    for _ in range(15):
        objects = copy.deepcopy(OBJECTS)
        for holder, key in chance.sample([place for each in objects for place in places(each)], 8):
            holder[key] = chance.choice(JUNK)
        codes |= {each.split()[1] for each in said(*objects)}
    assert {"wrong-type:", "missing-key:", "service-port:", "unshared-volume:"} <= codes
