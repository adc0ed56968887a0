"""Plain manifests as a layer, and the ConfigMaps that layers make."""

import base64
import re

import pytest

from support.layering import cases, cluster, manifest, profile, refused, render, task, write
from support.workspace import load_yaml


def template(*names, rest=""):
    return f"{{spec: {{{rest}containers: [{', '.join(f'{{name: {name}, image: {name}}}' for name in names)}]}}}}"


def start_from(text, *lines, type=None):
    return {"profiles/_m.yaml": text}, task("from: _m.yaml", *lines, type=type)


RAY_JOB = manifest(
    "ray.io/v1",
    "RayJob",
    "plain",
    "spec:",
    "  entrypoint: a",
    "  rayClusterSpec:",
    f"    headGroupSpec: {{template: {template('h')}}}",
    "    workerGroupSpecs:",
    f"    - {{groupName: z, replicas: 1, template: {template('w', 'side')}}}",
    f"    - {{groupName: a, replicas: 0, template: {template('w')}}}",
)
TORCH = manifest(
    "kubeflow.org/v1",
    "PyTorchJob",
    "plain",
    f"spec: {{pytorchReplicaSpecs: {{Worker: {{template: {template('side', 'pytorch')}}}}}}}",
)
DEPLOYMENT = manifest(
    "apps/v1",
    "Deployment",
    "web",
    "spec:",
    "  selector: {matchLabels: {app: web}}",
    "  template: {metadata: {labels: {app: web}}, " + template("web")[1:],
)
SERVICE = manifest("v1", "Service", "web", "spec: {ports: [{name: a, port: 80}]}")
FLOW = manifest(
    "example.com/v1",
    "Flow",
    "flow",
    "spec:",
    f"  steps: [{{name: one, podTemplate: {template('a', 'b')}}}, {{name: two, template: {template('c')}}}]",
    f"  other: {template('d')}",
)


@pytest.mark.parametrize("text", [RAY_JOB, TORCH, DEPLOYMENT + "---\n" + SERVICE, FLOW], ids=lambda text: text[12:20])
def test_nothing_is_added_or_omitted(workspace, text):
    assert render(workspace, *start_from(text)).manifests == load_yaml(text)


def test_plain_manifests_are_data(workspace):
    text = manifest(
        "v1",
        "Pod",
        "p, annotations: {a: '$${{ b }}'}",
        "spec:",
        "  hostname: null",
        "  initContainers: [{name: default-init, image: i}]",
        "  containers: [{name: default, image: a, tty: true}, {name: primary, image: b}]",
    )
    widget = manifest("example.com/v1", "Widget", "w", "spec: {$patch: replace, a: [{$patch: delete, b: c}]}")
    out = render(workspace, cluster("pod: {hostname: h}"), *start_from(f"{text}---\n{widget}"))
    assert out["Pod.metadata.annotations"] == {"a": "$${{ b }}"}
    assert out["pod"] == load_yaml(text)[0]["spec"] | {"hostname": "h"}
    assert out["Widget.spec"] == {"$patch": "replace", "a": [{"$patch": "delete", "b": "c"}]}


def test_roles_and_groups_apply(workspace):
    roles = "roles: {head: {pod: {hostname: h}}, worker: {pod: {hostname: w}, groups: {a: {replicas: 2}}}}"
    out = render(workspace, *start_from(RAY_JOB, "container: {image: new}", roles))
    out.has(
        {
            "RayJob.spec.rayClusterSpec.workerGroupSpecs.*.groupName": ["z", "a"],
            "RayJob.spec.rayClusterSpec.workerGroupSpecs.*.replicas": [1, 2],
            "z.containers.*.image": ["new", "side"],
            "head.containers": [{"name": "h", "image": "new"}],
        }
    )
    assert [out[f"{role}.hostname"] for role in out.roles] == ["w", "h", "w"]


def test_a_count_adds_a_group_or_a_role(workspace):
    out = render(workspace, *start_from(RAY_JOB, "roles: {worker: {groups: {b: {replicas: 1}}}}"))
    assert (out.roles, out["b.main"]) == (["a", "b", "head", "z"], {"name": "ray-worker", "image": "app:1"})
    out = render(workspace, *start_from(TORCH, "roles: {master: {replicas: 1}}"))
    assert (out.roles, out["master.main.name"]) == (["master", "worker"], "pytorch")


def test_counts_under_worker_reach_the_groups_that_are_there(workspace):
    out = render(workspace, *start_from(RAY_JOB, "roles: {worker: {replicas: 3}}"))
    assert out["RayJob.spec.rayClusterSpec.workerGroupSpecs.*.replicas"] == [3, 3]


def test_the_kinds_main_container_need_not_be_first_and_keeps_its_place(workspace):
    site = cluster("pod: {containers: [{name: logs, image: l}, {name: pytorch, tty: true}]}")
    out = render(workspace, site, *start_from(TORCH, "container: {image: new}"))
    out.has({"pod.containers.*.name": ["side", "pytorch", "logs"], "pod.containers.*.image": ["side", "new", "l"]})


def test_a_role_is_found_in_any_case(workspace):
    text = manifest(
        "kubeflow.org/v1", "TFJob", "t", f"spec: {{tfReplicaSpecs: {{worker: {{template: {template('tensorflow')}}}}}}}"
    )
    out = render(workspace, *start_from(text, "container: {image: new}", "roles: {worker: {replicas: 3}}"))
    (role,) = out["t.spec.tfReplicaSpecs"].values()
    assert (role["replicas"], out["main.image"]) == (3, "new")


def test_helpers_stay_small(workspace):
    text = RAY_JOB + f"  submitterPodTemplate: {template('s', rest='restartPolicy: Never, ')}\n"
    out = render(workspace, *start_from(text, "container: {tty: true, resources: {limits: {cpu: 8}}}"))
    assert out["submitter.main"] == {"name": "s", "image": "s", "tty": True}


def test_pods_are_found_inside_an_unknown_kinds_lists(workspace):
    site = cluster("pod: {hostname: h}", "container: {env: [{name: A, value: 1}]}")
    out = render(workspace, site, *start_from(FLOW, "container: {image: new}"))
    out.has(
        {
            "Flow.spec.steps.0.podTemplate.spec.containers.*.image": ["new", "b"],
            "Flow.spec.steps.1.template.spec.hostname": "h",
            "Flow.spec.steps.1.template.spec.main.env": [{"name": "A", "value": "1"}],
            "Flow.spec.other.spec": {"containers": [{"name": "d", "image": "d"}]},
        }
    )


def test_replacing_a_list_replaces_the_pods_in_it(workspace):
    steps = f"spec: {{steps: [{{name: three, template: {template('e')}}}]}}"
    out = render(workspace, cluster("pod: {hostname: h}"), *start_from(FLOW, steps))
    pod = {"hostname": "h", "containers": [{"name": "e", "image": "e"}]}
    assert out["Flow.spec.steps"] == [{"name": "three", "template": {"spec": pod}}]


def test_layers_patch_any_object_of_the_file(workspace):
    patch = "objects: [{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: b, port: 81}]}}]"
    lines = ("workloadName: new", "spec: {replicas: 2}", patch)
    out = render(workspace, *start_from(f"{SERVICE}---\n{DEPLOYMENT}", *lines))
    out.has({"new.spec.replicas": 2, "web.spec.ports.*.port": [80, 81], "labels": {"app": "web"}})


def test_a_list_is_its_items(workspace):
    text = f"apiVersion: v1\nkind: List\nitems: {load_yaml(DEPLOYMENT) + load_yaml(SERVICE)}"
    assert render(workspace, *start_from(text, "container: {image: new}")).kinds == ["Deployment", "Service"]


def test_the_files_name_namespace_and_kind_are_the_workloads(workspace):
    text = DEPLOYMENT.replace("{name: web}", "{name: web, namespace: own}") + "---\n" + SERVICE
    override = "overrides: [{when: {type: Deployment, namespace: own}, pod: {hostname: '${{ workload.name }}'}}]"
    out = render(workspace, cluster(override), *start_from(text), settings=["metadata.namespace=ml"])
    out.has({"pod.hostname": "web", "Deployment.metadata.namespace": "own", "Service.metadata.namespace": "ml"})


def test_a_file_without_pods_gives_only_companions(workspace):
    assert render(workspace, cluster("pod: {hostname: h}"), *start_from(SERVICE)).manifests == load_yaml(SERVICE)


FAULTS = {
    "a field of the file": start_from(DEPLOYMENT + "  replica: 2 # !unknown-field\n"),
    "a role that the kind lacks": start_from(DEPLOYMENT, "roles: {worker: {replicas: 1}} # !"),
    "a role that nothing counts": start_from(TORCH, "roles: {master: {pod: {hostname: h}}} # !unused-role"),
    "a group that nothing counts": start_from(RAY_JOB, "roles: {worker: {groups: {q: {pod: {hostname: h}}}}} # !"),
    "pod with no workload": start_from(SERVICE, "pod: {hostname: h} # !"),
    "no manifest": start_from("- a # !"),
    "a missing file for a config map": (task("configMaps: {c: {files: [absent]}} # !"),),
    "two files with one name": (
        task("configMaps: {c: {files: [_a/f, _b/f]}} # !"), {"profiles/_a/f": "a", "profiles/_b/f": "b"},
    ),
    "a config map's unknown key": (task("configMaps: {c: {file: [a]}} # !unknown-field"),),
    "a config map's bad key": (task("configMaps: {c: {data: {a/b: c}}} # !"),),
}  # fmt: skip


@pytest.mark.parametrize("documents", cases({name: list(row) for name, row in FAULTS.items()}))
def test_a_fault_is_refused_at_its_line(workspace, documents):
    refused(workspace, *documents)


def test_every_reference_to_a_config_map_follows_it(workspace):
    own = task(
        "workloadName: run",
        "configMaps: {c: {data: {a: b}}}",
        "container:",
        "  envFrom: [{configMapRef: {name: c}}, {secretRef: {name: c}}, {configMapRef: {name: other}}]",
        "  env: [{name: c, valueFrom: {configMapKeyRef: {name: c, key: a}}}]",
        "pod:",
        "  volumes: [{name: c, configMap: {name: c}}, {name: p, projected: {sources: [{configMap: {name: c}}]}}]",
        "  initContainers: [{name: i, image: i, envFrom: [{configMapRef: {name: c}}]}]",
        "objects:",
        "- {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}], "
        "volumes: [{name: v, configMap: {name: c}}]}}",
    )
    out = render(workspace, own)
    name = out["ConfigMap.metadata.name"]
    assert re.fullmatch("run-c-[a-z0-9]{5,}", name)
    out.has(
        {
            "main.envFrom.*.configMapRef.name": [name, None, "other"],
            "main.envFrom.1.secretRef.name": "c",
            "main.env.0.valueFrom.configMapKeyRef.name": name,
            "pod.volumes.0": {"name": "c", "configMap": {"name": name}},
            "pod.volumes.1.projected.sources.0.configMap.name": name,
            "pod.initContainers.0.envFrom.0.configMapRef.name": name,
            "Pod.spec.volumes.0.configMap.name": name,
        }
    )


def test_a_config_map_merges_across_layers_and_its_files_are_data(workspace):
    low = profile("low", "configMaps: {c: {files: [_f], data: {a: 1.10, b: p}}, gone: {data: {a: b}}}")
    high = task("uses: [low]", "configMaps: {c: {data: {b: null, c: '${{ task.name }}'}}, gone: null}")
    out = render(workspace, low, high, {"profiles/_f": "${{ a }}"})
    assert (out.kinds, out["ConfigMap.data"]) == (["ConfigMap", "Job"], {"_f": "${{ a }}", "a": "1.10", "c": "job"})


def test_a_config_maps_name_depends_on_its_content_alone(workspace):
    def name(data, *lines):
        return render(workspace, task(f"configMaps: {{c: {{data: {data}}}}}", *lines))["ConfigMap.metadata.name"]

    assert name("{a: 1, b: c}") == name("{b: c, a: '1'}", "pod: {hostname: h}")
    assert len({name("{a: bc}"), name("{ab: c}"), name("{a: b, c: ''}")}) == 3


def test_a_config_map_keeps_a_files_bytes(workspace):
    write(workspace, task("configMaps: {c: {files: [_text, _binary]}}"))
    (workspace.root / "profiles/_text").write_bytes(b"a\r\n\tb  \n\n")
    (workspace.root / "profiles/_binary").write_bytes(b"\xff\x00\xfe")
    config_map = workspace.run("render").manifests[0]
    assert config_map["data"] == {"_text": "a\r\n\tb  \n\n"}
    assert base64.b64decode(config_map["binaryData"]["_binary"]) == b"\xff\x00\xfe"
