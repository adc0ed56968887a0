"""`kubeply schema` accepts what kubeply does, and rejects slips."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from wcmatch import glob

import kubeply
from support.workspace import expand, load_yaml

PROFILES = Path(__file__).parents[2] / "profiles"
JOB = "@Task t\ntype: Job\n"
RAY = "@Task t\ntype: RayJob\n"
JOB_SET = "@Task t\ntype: JobSet\n"
KIND = "apiVersion: kubeply/v1\nkind: WorkloadKind\nmetadata: {name: a}\nfor: {group: a.io, kind: A}\n"
LIBRARY = "apiVersion: kubeply/v1\nkind: Library\nmetadata: {name: a}\n"
POD_TEMPLATE = "apiVersion: v1\nkind: PodTemplate\nmetadata: {name: default}\n"


@pytest.fixture(scope="module")
def validator():
    return Draft7Validator(kubeply.editor_schema())


def errors_in(validator, text):
    return [error for document in load_yaml(expand(text)) for error in validator.iter_errors(document)]


def test_the_command_prints_a_valid_schema_without_a_project(workspace):
    schema = json.loads(workspace.run("schema").stdout)
    Draft7Validator.check_schema(schema)
    assert schema == kubeply.editor_schema()


def test_the_manuals_patterns_cover_the_files_that_are_read_as_layers(workspace):
    setting = re.search(r'{"yaml.schemas".*', (PROFILES.parent / "docs/editors.md").read_text())[0]
    (patterns,) = json.loads(setting)["yaml.schemas"].values()
    names = ["a.yaml", "t/b.yml", "t/c_d.yaml", "_e.yaml", "t/_f.yaml", "_m/g.yaml", "t/_m/deep/h.yaml", ".i/j.yaml"]
    files = {f"task-{number}": f"profiles/{name}" for number, name in enumerate(names)}
    workspace.write("profiles/cluster.yaml", "@Cluster dev\n")
    for task, file in files.items():
        workspace.write(file, f"@Task {task}\ntype: Job\ncontainer: {{image: 'a:1'}}\n")

    listed = workspace.run("list").stdout
    read = [file for task, file in files.items() if task in listed]
    covered = glob.globfilter(files.values(), patterns, flags=glob.GLOBSTAR | glob.BRACE | glob.NEGATE)
    assert covered == read == ["profiles/a.yaml", "profiles/t/b.yml", "profiles/t/c_d.yaml"]


def test_it_accepts_the_example_platform(validator):
    kinds = set()
    for path in PROFILES.rglob("*.yaml"):
        if not any(part.startswith("_") for part in path.relative_to(PROFILES).parts):
            for document in load_yaml(path.read_text()):
                if document.get("apiVersion") == "kubeply/v1" or document.get("kind") == "PodTemplate":
                    kinds.add(document["kind"])
                    assert [f"{error.json_path}: {error.message}" for error in validator.iter_errors(document)] == []
    assert kinds >= {"Cluster", "Profile", "Task", "PodTemplate"}


@pytest.mark.parametrize(
    "body",
    [
        "container: {image: a, imagePullPolicy: '${{ vars.policy }}', resources: '${{ vars.size }}'}",
        "container: {image: a, args: [1, true, 0.5], env: [{name: A, value: 1.10}], tty: yes}",
        "container: {image: a, resources: {limits: {cpu: 0.5, memory: '${{ vars.count }}Gi', a.io/b: 1}}}",
        "container: {image: a, ports: [{containerPort: '80', name: a}], readinessProbe: {tcpSocket: {port: a}}}",
        "container: {image: a, workingDir: null, env: [{$patch: replace}], args: [{$patch: replace}, a]}",
        "container: {image: a, env: [{name: A, $patch: delete}], securityContext: {$patch: replace}}",
        "container: {image: a}\npod: {metadata: {labels: {a: 1}}, nodeSelector: {$patch: replace, a: true}}",
        "container: {image: a}\nspec: {backoffLimit: '${{ vars.count }}'}\nx-anchors: [1]\nallow: unused-var",
        "container: {image: a}\noverrides: [{when: {if: true, cluster: test}, spec: {suspend: true}}]",
        "container: {image: a}\nrules: [{field: spec.backoffLimit, max: 3, oneOf: [1, 2]}]\nclusters: ['*']",
        "container: {image: a}\nconfigMaps: {c: {data: {a: 1}}}\nmanual: yes\nwrapper: null\npod:",
        "container: {image: a}\nobjects: [{apiVersion: a.io/v1, kind: Service, metadata: {name: a}, any: 1}]",
    ],
)
def test_it_accepts_what_compiles(validator, workspace, body):
    text = f"@Profile p\nvars: {{policy: Always, size: {{limits: {{cpu: 1}}}}, count: 2}}\n---\n{JOB}uses: p\n{body}"
    assert workspace.layers(text).run("render").manifests
    assert errors_in(validator, text) == []


@pytest.mark.parametrize(
    "text",
    [
        "@Cluster c\nkubernetes: 1.34\noperators: {kuberay: 1.4.2, kueue: null}\nargocd: {destination: {name: a}}",
        '@Task "t-${{ vars.a }}"\ntype: MyOwn\nmatrix: {a: [1, {b: 2}]}\nspec: {anything: 1}',
        RAY + "spec: {runtimeEnvYAML: {pip: [a], env_vars: {A: 1}}}",
        RAY + "spec: {runtimeEnvYAML: 'pip: [a]'}",
        RAY + "roles: {worker: {groups: {a: {maxReplicas: 2, rayStartParams: {num-cpus: 1, resources: {b: 1}}}}}}",
        "@Task t\ntype: MPIJob\nspec: {mpiImplementation: Intel, mainContainer: a}\nroles: {worker: {replicas: 2}}",
        "@Profile p\nroles: {ps: {restartPolicy: ExitCode}, worker: {minReplicas: 1}, head: null}",
        JOB_SET + "roles: {any-name: {job: {parallelism: 2}, dependsOn: [{name: a, status: Ready}], uses: [h100]}}",
        "@Task t\ntype: VolcanoJob\nspec: {minAvailable: 1}\nroles: {ps: {replicas: 1, minAvailable: 1}}",
        "@Task t\ntype: LeaderWorkerSet\nspec: {leaderWorkerTemplate: {size: 2}}\nroles: {leader: {pod: {}}}",
        "@Task t\ntype: SparkApplication\nspec: {mode: cluster}\nroles: {executor: {instances: 2, memory: 4g}}",
        "@Task t\ntype: InferenceService\nroles: {predictor: {minReplicas: 1, model: {storageUri: a}, pod: {}}}",
        "@Profile p\nroles: {workers: {job: {parallelism: 2}}, worker: {job: {backoffLimit: 0}}}",
        "@Task t\nfrom: [a.yaml, b/]\nroles: {worker: {groups: {large: {size: 5, uses: h100}}}}",
        KIND + "runsToCompletion: true\nroles: {a: {at: spec.a, key: name, podSpec: pod, count: [a, b]}}",
        LIBRARY + "git: https://example.com/a.git\nref: 1.2\npath: ml",
        "@Cluster c\ntags: [a]\noverlays: p\ninventory: [a/*.yaml]\nargocd: {namePrefix: a-, labels: {a: 1}}",
        JOB + "clusters: {tag: [a, '!b']}\noverrides: [{when: {tag: a}, params: {a: {type: integer}}}]",
        "@Profile p\nimages: {redis: {tag: 7.2}, docker.io/*: {name: a/*}, b: null}",
        "@Profile p\npatches: [{$patch: replace}, {kind: '*', metadata: {labels: {a: b}}}]",
        "@Profile p\nparams: {a: {oneOf: [1, 2], default: 1, doc: A}, b: {type: list, example: [1]}, c: null}",
        "@Profile p\nrules: [{assert: '${{ total.cpu < 2 }}'}, {field: container.image, notPattern: a}]",
        "@Profile p\nconfigMaps: {c: {data: {a.yaml: {b: [1]}, b.json: '{}'}}}",
        POD_TEMPLATE + "template: {spec: {containers: [{name: default, image: '${{ vars.a }}'}]}}",
    ],
)
def test_it_accepts_each_kind_s_own_forms(validator, text):
    assert errors_in(validator, text) == []


@pytest.mark.parametrize(
    ("text", "path", "culprit"),
    [
        (JOB + "contianer: {}", "$", "contianer"),
        (JOB + "container: {imagePullPolcy: Always}", "$.container", "imagePullPolcy"),
        (JOB + "container: {imagePullPolicy: always}", "$.container.imagePullPolicy", "always"),
        (JOB + "container: {resources: {limits: {memory: 8GB}}}", "$.container.resources.limits.memory", "8GB"),
        (JOB + "container: {command: python}", "$.container.command", "python"),
        (JOB + "container: {env: [{name: A, $patch: remove}]}", "$.container.env[0]", "remove"),
        (JOB + "pod: {volumes: [{name: a, emptydir: {}}]}", "$.pod.volumes[0]", "emptydir"),
        (JOB + "spec: {backoffLimit: many}", "$.spec.backoffLimit", "many"),
        (JOB + "spec: {entrypoint: a}", "$.spec", "entrypoint"),
        (JOB + "roles: {worker: {}}", "$.roles", "worker"),
        (JOB + "objects: [{apiVersion: v1, kind: Service, spec: {port: 1}}]", "$.objects[0].spec", "port"),
        (RAY + "roles: {worker: {groups: {a: {replica: 1}}}}", "$.roles.worker.groups.a", "replica"),
        (RAY + "roles: {worker: {restartPolicy: Never}}", "$.roles.worker", "restartPolicy"),
        ("@Task t\nextends: a\nroles: {head: {replica: 1}}", "$.roles.head", "replica"),
        (JOB_SET + "roles: {a: {job: {paralelism: 2}}}", "$.roles.a.job", "paralelism"),
        (JOB_SET + "roles: {a: {parallelism: 2}}", "$.roles.a", "parallelism"),
        ("@Task t\ntype: VolcanoJob\nspec: {backoffLimit: 1}", "$.spec", "backoffLimit"),
        ("@Task t\ntype: SparkApplication\nroles: {executor: {replicas: 1}}", "$.roles.executor", "replicas"),
        ("@Task t\ntype: InferenceService\nroles: {predictor: {replicas: 1}}", "$.roles.predictor", "replicas"),
        ("@Task t\ntype: LeaderWorkerSet\nroles: {head: {}}", "$.roles", "head"),
        ("@Task t\nfrom: a.yaml\nroles: {lead: {container: {imgae: a}}}", "$.roles.lead.container", "imgae"),
        (KIND + "roles: {a: {at: spec.a, podspec: pod}}", "$.roles.a", "podspec"),
        (KIND + "roles: {a: {template: pod}}", "$.roles.a", "at"),
        (LIBRARY + "ref: v1", "$", "git"),
        (JOB + "clusters: {tags: a}", "$.clusters", "tags"),
        ("@Profile p\nimages: {a: {newTag: 1}}", "$.images.a", "newTag"),
        ("@Profile p\npatches: [{spec: {}}]", "$.patches[0]", "kind"),
        ("@Profile p\nparams: {a: {type: int}}", "$.params.a.type", "int"),
        ("@Profile p\nrules: [{max: 1}]", "$.rules[0]", "field"),
        ("@Profile p\ntype: Job", "$", "type"),
        ("@Profile p\nroles: {wroker: {}}", "$.roles", "wroker"),
        ("@Profile p\nrules: [{field: a, lock: true}]", "$.rules[0]", "lock"),
        ("@Profile p\noverrides: [{when: {clusters: a}}]", "$.overrides[0].when", "clusters"),
        ("@Profile p\noverrides: [{when: {type: Job}, spec: {ttl: 1}}]", "$.overrides[0].spec", "ttl"),
        ("@Profile Big", "$.metadata.name", "Big"),
        ("@Cluster c\noperators: {kubray: 1.4.2}", "$.operators", "kubray"),
        ("@Cluster c\nargocd: {destination: {url: a}}", "$.argocd.destination", "url"),
        (POD_TEMPLATE + "template: {spec: {container: []}}", "$.template.spec", "container"),
        ("apiVersion: kubeply/v1\nkind: task\nmetadata: {name: t}", "$.kind", "task"),
    ],
)
def test_it_rejects_a_slip_where_it_is(validator, text, path, culprit):
    (error,) = errors_in(validator, text)
    assert error.json_path.startswith(path)
    assert f"'{culprit}'" in error.message
