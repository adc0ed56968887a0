"""No value, however wrong its shape, ends in a traceback."""

import copy
import json
import random

import pytest

import kubeply
from support.workspace import load_yaml

COMPLETE = """
- apiVersion: kubeply/v1
  kind: Cluster
  metadata: {name: c, namespace: n, labels: {a: b}, annotations: {a: b}}
  kubernetes: "1.34"
  operators: {kuberay: 1.4.2}
  crds: []
  argocd: {destination: {name: c}, project: p}
  rules:
    - {field: container.image, why: w, required: true, pattern: .*, oneOf: [a, o]}
    - {field: spec.backoffLimit, min: 1, max: 2, locked: true}
    - {field: container.args, merge: append, forbidden: false}
    - {field: pod.tolerations, mergeKey: key}
- apiVersion: v1
  kind: PodTemplate
  metadata: {name: default, namespace: n}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: default}], initContainers: [{name: default-init}]}}
- {apiVersion: kubeply/v1, kind: Profile, metadata: {name: p}, container: {env: [{name: A, value: a}]}}
- apiVersion: kubeply/v1
  kind: Task
  metadata: {name: "t${{ vars.m }}", namespace: n, labels: {a: b}}
  type: RayJob
  clusters: [c]
  matrix: {m: [a]}
  manual: true
  uses: [p]
  vars: {v: a}
  workloadName: w
  folder: f
  allow: [ray-ttl]
  wrapper: [env]
  pod:
    metadata: {labels: {a: b}}
    tolerations: [{key: a}]
    volumes: [{name: c, configMap: {name: c}}]
    containers: [{name: s, image: s}]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a]}]}]
  container: {image: "${{ vars.v }}", env: [{name: A, value: b}], ports: [{containerPort: 1}], resources: {limits: {}}}
  roles:
    head: {rayStartParams: {port: 1, resources: {a: 1}}, wrapper: [env]}
    worker: {pod: {}, container: {}, groups: {g: {replicas: 1}}}
  spec: {entrypoint: a, runtimeEnvYAML: {env_vars: {A: a}}, rayClusterSpec: {workerGroupSpecs: [{groupName: g}]}}
  objects: [{apiVersion: v1, kind: Pod, metadata: {name: o}, spec: {containers: [{name: o, image: o}]}}]
  configMaps: {c: {files: [], data: {a: b}}}
  overrides:
    - when: {cluster: c, task: t*, type: RayJob, if: "${{ true }}", namespace: n, role: [head], resource: cpu}
      pod: {hostname: h}
"""
WRONG = ["text", 7, True, None, [], ["text"], [["a"]], [{"a": None}], {"a": ["b"]}, {"$patch": "replace"}]
WRONG += [{"$patch": "delete"}, "${{ [1] }}", "${{ {'a': 1} }}", "${{ none }}"]


def paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def complete_project():
    return load_yaml(COMPLETE)[0]


@pytest.mark.parametrize("start", [path for path in paths(complete_project()) if len(path) == 2], ids=str)
def test_a_value_of_any_shape_anywhere_is_compiled_or_refused_at_a_line(workspace, start):
    original = complete_project()
    for path in [path for path in paths(original) if path[:2] == start]:
        for wrong in random.Random(str(path)).sample(WRONG, 3):
            holder = documents = copy.deepcopy(original)
            for key in path[:-1]:
                holder = holder[key]
            holder[path[-1]] = wrong
            text = "\n---\n".join(json.dumps(each, indent=1) for each in documents)
            workspace.write("profiles/p.yaml", text)
            try:
                kubeply.Project(workspace.root).compile()
            except kubeply.KubeplyError as error:
                assert all(each.line > 0 for each in error.diagnostics), (path, wrong)
            except Exception as error:
                raise AssertionError((path, wrong, error)) from error


def test_the_project_that_is_varied_compiles(workspace):
    workspace.write("profiles/p.yaml", "\n---\n".join(map(json.dumps, complete_project())))
    assert [each["kind"] for each in workspace.run("render").manifests] == ["ConfigMap", "RayJob", "Pod"]
