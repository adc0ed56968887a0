"""How a higher layer's value meets a lower one's."""

import pytest

from support.layering import cases, cluster, manifest, profile, refused, render, task
from support.workspace import load_yaml

WORKERS = "roles: {worker: {replicas: 1}}"
VOLUMES = "volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def value(text):
    return load_yaml(f"- {text}")[0][0]


def terms(*each):
    """Node selector terms, from text such as "zone In a, disk Exists"."""
    tests = ([test.split() for test in term.split(", ")] for term in each)
    written = (
        [{"key": key, "operator": operator} | ({"values": rest} if rest else {}) for key, operator, *rest in term]
        for term in tests
    )
    return str({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": term} for term in written]}}})


def preferred(*keys):
    listed = [{"weight": 1, "preference": {"matchExpressions": [{"key": key, "operator": "Exists"}]}} for key in keys]
    return str({"nodeAffinity": {PREFERRED: listed}})


def apart(*keys):
    return str({"podAntiAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": {}} for key in keys]}})


def spread(key, skew, when="DoNotSchedule"):
    return f"{{topologyKey: {key}, maxSkew: {skew}, whenUnsatisfiable: {when}}}"


# field, lower, higher, result
MERGES = {
    "mapping": ("pod.nodeSelector", "{a: p, b: p}", "{b: q, c: q}", "{a: p, b: q, c: q}"),
    "an empty mapping adds nothing": ("pod.nodeSelector", "{a: p}", "{}", "{a: p}"),
    "false beats true": ("pod.enableServiceLinks", "true", "false", "false"),
    "zero beats a count": ("pod.terminationGracePeriodSeconds", "9", "0", "0"),
    "plain list": ("container.args", "[a, b]", "[c]", "[c]"),
    "an empty plain list replaces": ("container.args", "[a, b]", "[]", "[]"),
    "nested plain list": (
        "container.securityContext",
        "{capabilities: {drop: [ALL], add: [CHOWN]}}",
        "{capabilities: {add: [KILL]}}",
        "{capabilities: {drop: [ALL], add: [KILL]}}",
    ),
    "an empty keyed list adds nothing": ("container.env", "[{name: A}]", "[]", "[{name: A}]"),
    "items keep their places": (
        "pod.imagePullSecrets", "[{name: b}, {name: a}]", "[{name: c}, {name: a}, {name: b}]",
        "[{name: b}, {name: a}, {name: c}]",
    ),
    "keys are text": ("pod.imagePullSecrets", "[{name: 1}]", "[{name: '1'}]", "[{name: '1'}]"),
    "hostAliases": (
        "pod.hostAliases", "[{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.2, hostnames: [b]}]",
        "[{ip: 10.0.0.1, hostnames: [c]}]", "[{ip: 10.0.0.1, hostnames: [c]}, {ip: 10.0.0.2, hostnames: [b]}]",
    ),
    "spread": (
        "pod.topologySpreadConstraints", f"[{spread('a', 1)}, {spread('b', 1)}]", f"[{spread('a', 2)}]",
        f"[{spread('a', 2)}, {spread('b', 1)}]",
    ),
    "a port's number may be quoted": (
        "container.ports", "[{containerPort: 80, protocol: TCP}]", "[{containerPort: '80', name: web}]",
        "[{containerPort: 80, protocol: TCP, name: web}]",
    ),
    "ports differ by protocol": (
        "container.ports", "[{containerPort: 53}]", "[{containerPort: 53, protocol: UDP}]",
        "[{containerPort: 53}, {containerPort: 53, protocol: UDP}]",
    ),
    "env follows a chain of references": (
        "container.env", "[{name: A, value: a}]",
        "[{name: C, value: c}, {name: B, value: $(C)}, {name: A, value: $(B)}]",
        "[{name: C, value: c}, {name: B, value: $(C)}, {name: A, value: $(B)}]",
    ),
    "a lower reference to a higher item": (
        "container.env", "[{name: A, value: $(B)}]", "[{name: B, value: b}]",
        "[{name: B, value: b}, {name: A, value: $(B)}]",
    ),
    "an escaped reference moves nothing": (
        "container.env", "[{name: A, value: $$(B)}]", "[{name: B, value: b}]",
        "[{name: A, value: $$(B)}, {name: B, value: b}]",
    ),
    "empty text beats valueFrom": (
        "container.env", "[{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]", "[{name: A, value: ''}]",
        "[{name: A, value: ''}]",
    ),
    "a removed choice is no choice": (
        "container.env", "[{name: A, value: a}]", "[{name: A, valueFrom: null}]", "[{name: A, value: a}]",
    ),
    "the same source merges": (
        "pod.volumes", "[{name: v, emptyDir: {medium: Memory}}]", "[{name: v, emptyDir: {sizeLimit: 1Gi}}]",
        "[{name: v, emptyDir: {medium: Memory, sizeLimit: 1Gi}}]",
    ),
    "an empty source is a choice": (
        "pod.volumes", "[{name: v, secret: {secretName: s}}]", "[{name: v, emptyDir: {}}]", "[{name: v, emptyDir: {}}]",
    ),
    "hook": (
        "container.lifecycle", "{preStop: {exec: {command: [a]}}}", "{preStop: {httpGet: {port: 80}}}",
        "{preStop: {httpGet: {port: 80}}}",
    ),
    "probe": (
        "container.startupProbe", "{tcpSocket: {port: 80}, periodSeconds: 2}", "{grpc: {port: 81}}",
        "{grpc: {port: 81}, periodSeconds: 2}",
    ),
    "a new profile type": (
        "pod.securityContext", "{seccompProfile: {type: Localhost, localhostProfile: p}}",
        "{seccompProfile: {type: RuntimeDefault}}", "{seccompProfile: {type: RuntimeDefault}}",
    ),
    "the same profile type": (
        "pod.securityContext", "{seccompProfile: {type: Localhost, localhostProfile: p}}",
        "{seccompProfile: {type: Localhost}}", "{seccompProfile: {type: Localhost, localhostProfile: p}}",
    ),
    "tolerations differ by effect": (
        "pod.tolerations", "[{key: a, effect: NoSchedule}]", "[{key: a}, {key: a, operator: Exists}]",
        "[{key: a, effect: NoSchedule}, {key: a}, {key: a, operator: Exists}]",
    ),
    "a toleration's value is text": (
        "pod.tolerations", "[{key: a, value: true}]", "[{key: a, value: 'true'}]", "[{key: a, value: 'true'}]",
    ),
    "envFrom differs by prefix": (
        "container.envFrom", "[{secretRef: {name: s}}]", "[{prefix: P, secretRef: {name: s}}]",
        "[{secretRef: {name: s}}, {prefix: P, secretRef: {name: s}}]",
    ),
    "preferred terms": ("pod.affinity", preferred("a", "b"), preferred("c", "a"), preferred("a", "b", "c")),
    "anti-affinity": ("pod.affinity", apart("a", "b"), apart("c", "b"), apart("a", "b", "c")),
    "terms cross": (
        "pod.affinity", terms("a Exists", "b Exists"), terms("c Exists"),
        terms("a Exists, c Exists", "b Exists, c Exists"),
    ),
    "equal terms count once": ("pod.affinity", terms("z In a", "z In b"), terms("z In c"), terms("z In c")),
    "equal expressions count once": ("pod.affinity", terms("a Exists"), terms("a Exists"), terms("a Exists")),
    "In leaves NotIn": ("pod.affinity", terms("z NotIn a"), terms("z In b"), terms("z NotIn a, z In b")),
    "null in a new item": ("container.env", "[{name: A}]", "[{name: B, value: null}]", "[{name: A}, {name: B}]"),
    "a bare key says nothing": ("pod.nodeSelector", "{a: p}", "{a: , b: q}", "{a: p, b: q}"),
    "quoted null is text": ("pod.nodeSelector", "{a: p}", "{a: 'null'}", "{a: 'null'}"),
    "delete takes every match": (
        "pod.tolerations", "[{key: a, value: p}, {key: b}, {key: a, value: q}]", "[{key: a, $patch: delete}]",
        "[{key: b}]",
    ),
    "delete by another field": (
        "container.ports", "[{containerPort: 80, name: a}, {containerPort: 81}]", "[{name: a, $patch: delete}]",
        "[{containerPort: 81}]",
    ),
    "delete needs all its fields": (
        "container.env", "[{name: A, value: a}]", "[{name: A, value: b, $patch: delete}]", "[{name: A, value: a}]",
    ),
    "delete by a nested field": (
        "container.envFrom", "[{secretRef: {name: s}}, {secretRef: {name: t}}]",
        "[{secretRef: {name: s}, $patch: delete}]", "[{secretRef: {name: t}}]",
    ),
    "delete of nothing": ("container.env", "[{name: A}]", "[{name: B, $patch: delete}]", "[{name: A}]"),
    "replace anywhere in a list": ("container.env", "[{name: A}]", "[{name: B}, {$patch: replace}]", "[{name: B}]"),
    "replace in a plain list": ("container.args", "[a]", "[{$patch: replace}, b]", "[b]"),
    "replace one item": (
        "pod.volumes", "[{name: v, emptyDir: {medium: Memory}}, {name: w, emptyDir: {}}]",
        "[{name: v, $patch: replace, emptyDir: {}}]", "[{name: v, emptyDir: {}}, {name: w, emptyDir: {}}]",
    ),
    "replace affinity": ("pod.affinity", terms("a Exists"), "{$patch: replace, " + apart("b")[1:], apart("b")),
}  # fmt: skip


@pytest.mark.parametrize("type", ["Deployment", "JAXJob"])
@pytest.mark.parametrize(("field", "lower", "higher", "result"), cases(MERGES))
def test_a_field_merges_alike_in_built_in_and_custom_kinds(workspace, type, field, lower, higher, result):
    part, key = field.split(".")
    own = task("uses: [low]", f"{part}: {{{key}: {higher}}}", WORKERS * (type == "JAXJob"), type=type)
    out = render(workspace, profile("low", f"{part}: {{{key}: {lower}}}"), own)
    assert out[field.replace("container", "main")] == value(result)


def test_a_mount_of_another_volume_forgets_the_lower_one(workspace):
    mounts = "[{name: a, mountPath: /p, subPath: s}, {name: a, mountPath: /q, subPath: s}]"
    low = profile("low", f"pod: {{{VOLUMES}}}", f"container: {{volumeMounts: {mounts}}}")
    high = "container: {volumeMounts: [{name: b, mountPath: /p}, {name: a, mountPath: /q, readOnly: true}]}"
    assert render(workspace, low, task("uses: [low]", high))["main.volumeMounts"] == [
        {"name": "b", "mountPath": "/p"},
        {"name": "a", "mountPath": "/q", "subPath": "s", "readOnly": True},
    ]


@pytest.mark.parametrize(
    ("type", "key", "new"), [("Deployment", "strategy", "Recreate"), ("StatefulSet", "updateStrategy", "OnDelete")]
)
@pytest.mark.parametrize("stated", ["type: RollingUpdate, ", ""])
def test_a_new_strategy_forgets_the_lower_one(workspace, type, key, new, stated):
    low = profile("low", f"spec: {{{key}: {{{stated}rollingUpdate: {{maxUnavailable: 1}}}}}}")
    out = render(workspace, low, task("uses: [low]", f"spec: {{{key}: {{type: {new}}}}}", type=type))
    assert out[f"{type}.spec.{key}"] == {"type": new}


def test_objects_are_matched_by_group_kind_and_name(workspace):
    def service(ports):
        return f"{{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{ports: [{ports}]}}}}"

    other = "{apiVersion: serving.example.com/v1, kind: Service, metadata: {name: web}, spec: {a: b}}"
    low = profile("low", f"objects: [{service('{name: a, port: 80}')}, {other}]")
    high = f"objects: [{service('{port: 80, targetPort: 8080}, {name: b, port: 80, protocol: UDP}')}]"
    out = render(workspace, low, task("uses: [low]", high, type=None))
    assert {each["apiVersion"]: each["spec"] for each in out.manifests} == {
        "v1": {"ports": [{"name": "a", "port": 80, "targetPort": 8080}, {"name": "b", "port": 80, "protocol": "UDP"}]},
        "serving.example.com/v1": {"a": "b"},
    }


def test_an_object_can_be_deleted_or_replaced(workspace):
    def config(name, rest):
        return f"- {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, {rest}}}"

    low = profile("low", "objects:", config("a", "data: {k: v}"), config("b", "data: {k: v}"))
    high = ("objects:", config("a", "$patch: delete"), config("b", "$patch: replace, data: {j: w}"))
    out = render(workspace, low, task("uses: [low]", *high))
    assert (out.kinds, out["b.data"]) == (["ConfigMap", "Job"], {"j": "w"})


LOW = profile("low", "pod: {hostname: low}", "container: {workingDir: /low}")
FRESH = "{restartPolicy: Never, containers: [{name: main, image: new}]}"
JOB = "apiVersion: batch/v1, kind: Job, metadata: {name: job}"
# What is left of the lower layer's hostname and working folder
DISCARDS = {
    "pod": (f"pod: {{$patch: replace, {FRESH[1:]}", None, None),
    "container": ("container: {$patch: replace, image: new}", "low", None),
    "containers": ("pod: {containers: [{$patch: replace}, {name: primary, image: new}]}", "low", None),
    "spec": (f"spec: {{$patch: replace, template: {{spec: {FRESH}}}}}", None, None),
    "template": (f"spec: {{template: {{$patch: replace, spec: {FRESH}}}}}", None, None),
    "null through spec": ("spec: {template: {spec: {hostname: null}}}", None, "/low"),
    "an item through spec": ("spec: {template: {spec: {containers: [{name: main, workingDir: ~}]}}}", "low", None),
    "objects": (f"objects: [{{{JOB}, spec: {{template: {{$patch: replace, spec: {FRESH}}}}}}}]", None, None),
    "the whole object": (f"objects: [{{{JOB}, $patch: replace, spec: {{template: {{spec: {FRESH}}}}}}}]", None, None),
}


@pytest.mark.parametrize(("line", "hostname", "folder"), cases(DISCARDS))
def test_discarding_reaches_the_pod_by_every_route(workspace, line, hostname, folder):
    out = render(workspace, LOW, task("uses: [low]", line))
    out.has({"pod.hostname": hostname, "main.workingDir": folder, "pod.containers.*.name": ["main"]})
    assert "$patch" not in str(out.manifests)


def test_a_higher_layer_builds_on_what_a_lower_one_discarded(workspace):
    middle = profile("middle", f"spec: {{template: {{$patch: replace, spec: {FRESH}}}}}")
    out = render(workspace, LOW, middle, task("uses: [low, middle]", "container: {args: [a]}"))
    assert out["main"] == {"name": "main", "image": "new", "args": ["a"]}


@pytest.mark.parametrize(
    ("setting", "roles"),
    [
        ("roles.worker=null", ["head"]),
        ("roles.worker.groups=null", ["head"]),
        ("roles.worker.groups.a=null", ["b", "head"]),
        ("roles.worker.groups={$patch: replace, c: {replicas: 1, container: {image: c}}}", ["c", "head"]),
        ("roles.worker={$patch: replace, replicas: 1, container: {image: c}}", ["head", "worker"]),
        ("spec.workerGroupSpecs=[{groupName: a, $patch: delete}]", ["b", "head"]),
        ("spec.workerGroupSpecs=[{$patch: replace}]", ["head"]),
    ],
)
def test_groups_can_be_removed(workspace, setting, roles):
    low = profile("low", "roles: {worker: {groups: {a: {replicas: 1}, b: {replicas: 1}}}}")
    assert render(workspace, low, task("uses: [low]", type="RayCluster"), settings=[setting]).roles == roles


@pytest.mark.parametrize(
    "line",
    [
        "roles: {worker: null}",
        "roles: {worker: {replicas: null}}",
        "roles: {worker: {replicas: 0}}",
        "spec: {pytorchReplicaSpecs: {Worker: null}}",
        "spec: {pytorchReplicaSpecs: {Worker: {replicas: 0}}}",
    ],
)
def test_a_kubeflow_role_can_be_removed(workspace, line):
    assert render(workspace, profile("low", WORKERS), task("uses: [low]", line, type="PyTorchJob")).roles == ["master"]


def test_null_warns_only_where_it_drops_a_merged_list(workspace):
    low = profile("low", "container: {args: [a], env: [{name: A}]}", "pod: {tolerations: [{key: a}], hostname: h}")
    lines = ("container:", "  args: null", "  env: null # ?null-list", "pod:", "  tolerations: ~ # ?null-list")
    out = render(workspace, low, task("uses: [low]", *lines, "  hostname: null"))
    assert out["pod"] == {"restartPolicy": "Never", "containers": [{"name": "main", "image": "app:1"}]}


@pytest.mark.parametrize(
    "lines",
    [
        ("container:", " env:", " - {name: A}", " - {name: A} # !duplicate-key"),
        ("container:", " ports:", " - {containerPort: 1}", " - {containerPort: 1, protocol: TCP} # !duplicate-key"),
        ("pod:", " containers:", " - {name: a, image: a}", " - {name: a} # !duplicate-key"),
        ("pod:", " containers:", " - {name: default}", " - {name: default} # !duplicate-key"),
        ("objects:", "- &a {apiVersion: v1, kind: Secret, metadata: {name: a}}", "- {<<: *a} # !duplicate-name"),
        ("container:", " env:", " - {value: a} # !missing-field"),
        ("container:", " env:", " - {name: A, $patch: remove} # !"),
        ("container:", " env:", " - {$patch: delete} # !"),
    ],
)
def test_a_list_that_cannot_be_merged_is_refused(workspace, lines):
    refused(workspace, task(*lines))


def test_null_warns_where_it_drops_the_objects(workspace):
    low = cluster("objects: [{apiVersion: v1, kind: Secret, metadata: {name: s}}]")
    assert render(workspace, low, task("objects: null # ?null-list")).kinds == ["Job"]


def test_one_key_twice_in_a_plain_manifest_is_a_warning(workspace):
    lines = ("spec:", " containers:", " - name: a", "   env:", "   - {name: A}", "   - {name: A} # ?duplicate-key")
    files = {"profiles/_pod.yaml": manifest("v1", "Pod", "p", *lines)}
    assert render(workspace, files, task("from: _pod.yaml", type=None))["main.image"] == "app:1"
    assert len(workspace.run("render").faults) == 1


def test_an_objects_final_version_types_its_fields(workspace):
    def scaler(version, spec):
        head = f"apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, metadata: {{name: s}}"
        return f"objects: [{{{head}, spec: {spec}}}]"

    low = cluster(scaler("v1", "{maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}"))
    own = task(scaler("v2", "{behavior: {scaleUp: {stabilizationWindowSeconds: '3'}}}"), type=None)
    assert render(workspace, low, own)["s.spec.behavior.scaleUp.stabilizationWindowSeconds"] == 3
