"""Live objects lose what the server added, and nothing else."""

import json

import pytest

from support.workspace import load_yaml

POD = """
      containers:
        - name: app
          image: app:1
          ports: [{containerPort: 80}]
          env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          readinessProbe: {httpGet: {path: /, port: 80}, periodSeconds: 3}
        - {name: side, image: side, imagePullPolicy: IfNotPresent}
      volumes: [{name: v, configMap: {name: settings}}]
"""
SELECTING = f"""
  selector: {{matchLabels: {{job-name: web}}}}
  template:
    metadata: {{labels: {{job-name: web}}}}
    spec:{POD}"""
WRITTEN = f"""
apiVersion: v1
kind: Pod
metadata: {{name: debug, namespace: live}}
spec:
      restartPolicy: Always{POD}
---
apiVersion: batch/v1
kind: Job
metadata: {{name: once, namespace: live}}
spec:
  template:
    spec:
      restartPolicy: Never{POD}
---
apiVersion: batch/v1
kind: Job
metadata: {{name: queue, namespace: live}}
spec:
  parallelism: 1
  backoffLimit: 0
  template: {{spec: {{restartPolicy: OnFailure, containers: [{{name: a, image: a}}]}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{name: nightly, namespace: live}}
spec:
  schedule: 0 3 * * *
  jobTemplate: {{spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web, namespace: live, annotations: {{owner: shop}}}}
spec:
  replicas: 2{SELECTING}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{name: agent, namespace: live}}
spec:{SELECTING}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{name: db, namespace: live}}
spec:
  replicas: 1
  serviceName: headless
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {{name: data}}
      spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}{SELECTING}
---
apiVersion: v1
kind: Service
metadata: {{name: web, namespace: live}}
spec: {{type: LoadBalancer, selector: {{job-name: web}}, ports: [{{port: 80}}]}}
---
apiVersion: v1
kind: Service
metadata: {{name: headless, namespace: live}}
spec: {{clusterIP: None, selector: {{job-name: web}}, ports: [{{port: 80, targetPort: 8080}}]}}
---
apiVersion: v1
kind: Namespace
metadata: {{name: live}}
"""


def by_name(manifests):
    return {(each["kind"], each["metadata"]["name"]): each for each in manifests}


def fetched(apiserver, verb, text, format):
    sent = apiserver.kubectl(verb, "-f", "-", input=text)
    assert sent.returncode == 0, sent.stderr
    return apiserver.kubectl("get", "-f", "-", "-o", format, "--show-managed-fields", input=text).stdout


def imported(workspace, text):
    workspace.write("profiles/cluster.yaml", "@Cluster test\n@versions\n")
    run = workspace.run("import", "-", input=text)
    assert run.status == 0, run.stderr
    return run, by_name(workspace.run("render").manifests)


@pytest.mark.parametrize(("verb", "format"), [("create", "yaml"), ("apply", "json")])
def test_what_a_server_returns_comes_back_to_what_was_sent(workspace, apiserver, verb, format):
    written = WRITTEN.replace("live", f"import-{verb}")
    live = fetched(apiserver, verb, written, format)
    assert all(
        word in live for word in ("managedFields", "controller-uid", "clusterIPs", "node.kubernetes.io/not-ready")
    )
    run, rendered = imported(workspace, live)
    assert rendered == by_name(load_yaml(written))
    assert [code for code, _ in run.faults] == ["not-imported"]  # the Service's node port


def test_a_default_that_was_applied_stays(workspace, apiserver):
    spec = {"type": "NodePort", "selector": {"a": "b"}, "ports": [{"port": 80, "protocol": "TCP", "nodePort": 30777}]}
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "kept", "namespace": "default"},
        "spec": spec,
    }
    run, rendered = imported(workspace, fetched(apiserver, "apply", json.dumps(service), "yaml"))
    assert (list(rendered.values()), run.faults) == ([service], [])


def test_a_live_custom_resource(workspace, apiserver, shared):
    apiserver.use_crds(shared / "data/crds/kuberay-1.4.2")
    main = {
        "image": "ray:1",
        "imagePullPolicy": "IfNotPresent",
        "ports": [{"name": "dashboard", "containerPort": 8265}],
    }
    group = {"rayStartParams": {}, "template": {"spec": {"containers": [{"name": "ray", **main}]}}}
    cluster = {
        "headGroupSpec": group,
        "workerGroupSpecs": [{"groupName": "a", "replicas": 1, "minReplicas": 1, **group}],
    }
    job = {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "train", "namespace": "default"}}
    job["spec"] = {"entrypoint": "python a.py", "rayClusterSpec": cluster}
    assert list(imported(workspace, fetched(apiserver, "create", json.dumps(job), "yaml"))[1].values()) == [job]


def test_what_controllers_and_admission_add(workspace):
    """No controller runs beside the test server, so these objects are written out."""
    text = """
        apiVersion: v1
        kind: List
        items:
          - apiVersion: batch/v1
            kind: Job
            metadata: {name: once, uid: "1"}
            spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
          - apiVersion: v1
            kind: Pod
            metadata: {name: once-x, uid: "2", ownerReferences: [{kind: Job, name: once}]}
            spec: {containers: [{name: a, image: a}]}
          - {apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, uid: "3"}}
          - apiVersion: v1
            kind: Pod
            metadata:
              name: web-x
              generateName: web-
              uid: "4"
              labels: {app: web, pod-template-hash: abc}
              ownerReferences: [{kind: ReplicaSet, name: web}]
            spec:
              nodeName: node-4
              priority: 0
              serviceAccount: default
              serviceAccountName: default
              containers: [{name: a, image: a, volumeMounts: [{name: kube-api-access-x1y2z, mountPath: /token}]}]
              volumes: [{name: kube-api-access-x1y2z, projected: {sources: [{serviceAccountToken: {path: token}}]}}]
    """
    run, rendered = imported(workspace, text)
    assert set(rendered) == {("Job", "once"), ("Pod", "web-x")}
    assert rendered["Pod", "web-x"]["metadata"] == {"name": "web-x", "labels": {"app": "web"}}
    assert rendered["Pod", "web-x"]["spec"] == {"containers": [{"name": "a", "image": "a"}]}
    assert [code for code, _ in run.faults] == ["not-imported"] * 3


def test_a_manifest_that_is_not_live_keeps_its_defaults(workspace):
    spec = {"nodeName": "node-4", "dnsPolicy": "ClusterFirst", "containers": [{"name": "a", "image": "a"}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
    text = json.dumps(pod | {"metadata": {"name": "p", "creationTimestamp": None}, "status": {}})
    assert list(imported(workspace, text)[1].values()) == [pod]
