"""Faults in built-in kinds, each with the code that it draws and what a real API server makes of it."""

from typing import NamedTuple


class Fault(NamedTuple):
    code: str
    at: str  # the reported line has this text from the reported column on
    says: str
    manifest: str
    severity: str = "error"
    is_refused: bool = True  # by the API server


def accepted(code, at, says, manifest):
    return Fault(code, at, says, manifest, is_refused=False)


def warned(code, at, says, manifest):
    return Fault(code, at, says, manifest, "warning", is_refused=False)


def manifest(kind, rest, name="x", metadata=""):
    group = {"Job": "batch/", "CronJob": "batch/"}.get(kind, "apps/" if kind.endswith(("Set", "Deployment")) else "")
    return f"{{apiVersion: {group}v1, kind: {kind}, metadata: {{name: {name}, {metadata}}}, {rest}}}"


def pod_spec(container="", pod="", others="", image="app"):
    return f"spec: {{containers: [{{name: main, image: '{image}', {container}}}, {others}], {pod}}}"


def pod(container="", pod="", metadata="", **more):
    return manifest("Pod", pod_spec(container, pod, **more), metadata=metadata)


def job(spec="", name="x", policy="Never", metadata="", **more):
    template = f"metadata: {{{metadata}}}, {pod_spec(pod=f'restartPolicy: {policy}', **more)}"
    return manifest("Job", f"spec: {{template: {{{template}}}, {spec}}}", name)


def cron(schedule, spec="", name="x"):
    template = f"{{spec: {{template: {{{pod_spec(pod='restartPolicy: Never')}}}}}}}"
    return manifest("CronJob", f"spec: {{schedule: '{schedule}', jobTemplate: {template}, {spec}}}", name)


def workload(kind, spec="", name="x", label="a", **more):
    template = f"{{metadata: {{labels: {{app: {label}}}}}, {pod_spec(**more)}}}"
    return manifest(kind, f"spec: {{selector: {{matchLabels: {{app: a}}}}, template: {template}, {spec}}}", name)


def service(spec, name="x"):
    return manifest("Service", f"spec: {{{spec}}}", name)


def sized(requests="", limits=""):
    return pod(f"resources: {{requests: {{{requests}}}, limits: {{{limits}}}}}")


def env(variables, container=""):
    return pod(f"env: [{variables}], {container}")


def volume(source):
    return pod(pod=f"volumes: [{{name: v, {source}}}]")


def placed(selector, *terms):
    choices = ", ".join(f"{{matchExpressions: [{term}]}}" for term in terms)
    required = f"requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{choices}]}}"
    return pod(pod=f"nodeSelector: {{{selector}}}, affinity: {{nodeAffinity: {{{required}}}}}")


MOUNT = "volumeMounts: [{name: data, mountPath: /data}]"
CLAIM = "{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
SIDECAR = "{name: proxy, image: proxy}"
PROBE = "readinessProbe: {tcpSocket: {port: 80}}"
GPU = "nvidia.com/gpu"
PULL = "kubernetes.io/dockerconfigjson"
IN_A, IN_B, NOT_A = (
    f"{{key: pool, operator: {test}}}" for test in ("In, values: [a]", "In, values: [b]", "NotIn, values: [a]")
)

FAULTS = [
    Fault("invalid-name", "name: My_Job", "lower-case", job(name="My_Job")),
    Fault("invalid-name", "name: 7b", "digit", service("ports: [{port: 80}]", name="7b")),
    Fault("invalid-name", "name: a.b", "StatefulSet name", workload("StatefulSet", name="a.b")),
    Fault("invalid-name", "generateName", "`Run-`", pod(metadata="generateName: Run-")),
    Fault("derived-name", "name: x", "63", job(name="x" * 64)),
    Fault("derived-name", "name: x", "by 1", job("completionMode: Indexed, completions: 11", name="x" * 61)),
    Fault("derived-name", "name: x", "52", cron("@daily", name="x" * 53)),
    accepted("derived-name", "name: x", "52", workload("StatefulSet", name="x" * 53)),
    Fault("invalid-label", "owner", "`a b`", pod(metadata="labels: {owner: a b}")),
    Fault("invalid-label", "run", "64 characters", pod(metadata=f"labels: {{run: {'x' * 64}}}")),
    Fault("invalid-label", "a/b/c", "annotation key", pod(metadata="annotations: {a/b/c: x}")),
    Fault("too-large", "big", "262,144", pod(metadata=f"annotations: {{a: b, big: {'é' * 131072}}}")),
    Fault("selector-mismatch", "app: b", "asks for `a`", workload("Deployment", label="b")),
    Fault("restart-policy", "restartPolicy", "Always", workload("Deployment", pod="restartPolicy: Never")),
    Fault("restart-policy", "restartPolicy", "`OnFailure`", job(policy="Always")),
    Fault("restart-policy", "spec: {containers", "the default is `Always`", job(policy="null")),
    Fault("missing-field", "image", "`main` has no `image`", pod(image="")),
    accepted("invalid-image", "image", "add the tag", pod(image="app:")),
    accepted("invalid-image", "image", "lower case", pod(image="registry.example.com/Team/app")),
    accepted("invalid-image", "image", "remove `https://`", pod(image="https://registry.example.com/app")),
    Fault("invalid-image", "image", "remove the space", pod(image="app:1 ")),
    Fault("duplicate-item", "name: main, image: b", "containers", pod(others="{name: main, image: b}")),
    Fault("request-over-limit", "memory: 9Gi", "the limit is set at", sized("memory: 9Gi", "memory: 9G")),
    Fault("extended-resource", GPU, "no limit", sized(f"{GPU}: 1")),
    Fault("extended-resource", f"{GPU}: 0", "must equal", sized(f"{GPU}: 0", f"{GPU}: 1")),
    Fault("extended-resource", GPU, "cannot be split", sized("", f"{GPU}: 0.5")),
    Fault("extended-resource", "hugepages", "pages", sized("", "memory: 1Gi, hugepages-2Mi: 3Mi")),
    Fault("invalid-value", "gpu", GPU, sized("", "gpu: 1")),
    Fault("invalid-value", "cpu", "negative", sized("cpu: -1")),
    Fault(
        "request-over-limit", "cpu: 1", "pod's", pod("resources: {limits: {cpu: 2}}", "resources: {limits: {cpu: 1}}")
    ),
    warned("suspicious-amount", "memory", "`512Mi`", sized("memory: 512m")),
    warned("suspicious-amount", "memory", "8 bytes", sized("memory: 8")),
    warned("suspicious-amount", "cpu", "2,147,483,648 cores", sized("cpu: 2Gi")),
    warned("suspicious-amount", "defaultMode", "0400", volume("secret: {secretName: s, defaultMode: 400}")),
    Fault("invalid-value", "defaultMode", "`420`", volume("secret: {secretName: s, defaultMode: 644}")),
    accepted("invalid-value", "medium", "`Memory`", volume("emptyDir: {medium: memory}")),
    Fault("conflicting-fields", "nfs", "emptyDir", volume("emptyDir: {}, nfs: {server: s, path: /}")),
    Fault("missing-volume", "name: data,", "`date`", pod(MOUNT, "volumes: [{name: date}]")),
    Fault("duplicate-item", "name: v, emptyDir", "volumes", pod(pod="volumes: [{name: v}, {name: v, emptyDir: {}}]")),
    Fault("invalid-name", "name: metrics-", "15", pod("ports: [{name: metrics-exporter, containerPort: 1}]")),
    warned(
        "duplicate-item",
        "{containerPort: 1, p",
        "1/TCP",
        pod("ports: [{containerPort: 1}, {containerPort: 1, protocol: TCP}]"),
    ),
    Fault(
        "conflicting-fields", "hostPort", "equal", pod("ports: [{containerPort: 1, hostPort: 2}]", "hostNetwork: true")
    ),
    accepted("unknown-port", "port: http", "`http`", pod("readinessProbe: {httpGet: {port: http}}")),
    Fault("conflicting-fields", "grpc", "exec", pod("livenessProbe: {exec: {command: [a]}, grpc: {port: 1}}")),
    Fault("conflicting-fields", PROBE, "sidecar", pod(pod=f"initContainers: [{{name: i, image: i, {PROBE}}}]")),
    Fault(
        "conflicting-fields",
        "valueFrom",
        "`value`",
        env("{name: A, value: a, valueFrom: {secretKeyRef: {name: s, key: k}}}"),
    ),
    Fault(
        "invalid-value", "fieldPath", "status.podIP", env("{name: A, valueFrom: {fieldRef: {fieldPath: status.podIp}}}")
    ),
    warned("env-order", "value: $(B)", "`B` first", env("{name: A, value: $(B)}, {name: B, value: b}")),
    warned("duplicate-item", "{name: A, value: b", "twice", env("{name: A, value: a}, {name: A, value: b}")),
    warned("unexpanded-variable", "value", "`$PATH`", env("{name: PATH, value: '/opt/bin:$PATH'}")),
    warned("unexpanded-variable", "--lr", "`$(LR)`", env("{name: LR, value: a}", "command: [python, a.py, --lr=$LR]")),
    accepted("command-words", "python a.py", '["python", "a.py"]', pod("command: [python a.py]")),
    warned("command-words", "a.py", "lost", pod("command: [bash, -c], args: [python, a.py]")),
    warned("command-words", "--lr 1", "--lr=VALUE", pod("command: [python, a.py], args: [--lr 1]")),
    warned("command-words", "'&&'", "no shell", pod("command: [python, a.py, '&&', ls]")),
    Fault("conflicting-fields", "value: b", "Exists", pod(pod="tolerations: [{key: a, operator: Exists, value: b}]")),
    warned("no-node-matches", IN_B, "`pool`", placed("pool: a", IN_B)),
    warned("no-node-matches", NOT_A, "`pool`", placed("", f"{NOT_A}, {IN_A}")),
    warned("misspelt-device", "nvidia", GPU, sized("", "nvidia.com/gpus: 1")),
    warned("invalid-name", "claimName", "would not find", volume("persistentVolumeClaim: {claimName: my_data}")),
    accepted("restart-policy", "restartPolicy", "initContainers", pod("restartPolicy: Always")),
    accepted(
        "runs-as-root",
        "runAsUser",
        "root",
        pod("securityContext: {runAsUser: 0}", "securityContext: {runAsNonRoot: true}"),
    ),
    warned("endless-sidecar", SIDECAR, "`proxy`", job(others=SIDECAR)),
    warned(
        "endless-sidecar", "sidecar.istio", "nativeSidecar", job(metadata="labels: {sidecar.istio.io/inject: 'true'}")
    ),
    Fault("conflicting-fields", "podFailurePolicy", "Never", job("podFailurePolicy: {rules: []}", policy="OnFailure")),
    Fault("conflicting-fields", "selector", "manualSelector", job("selector: {matchLabels: {a: b}}")),
    Fault("invalid-schedule", "schedule", "has 6", cron("0 0 3 * * *")),
    Fault("invalid-schedule", "schedule", "0 to 6", cron("0 3 * * 7")),
    Fault("invalid-schedule", "schedule", "`@daily`", cron("@dayly")),
    Fault("invalid-schedule", "schedule", "timeZone", cron("CRON_TZ=UTC 0 3 * * *")),
    Fault("invalid-schedule", "timeZone", "time zone", cron("@daily", "timeZone: UTC+2")),
    warned("invalid-schedule", "schedule", "never", cron("0 0 30 feb *")),
    Fault(
        "conflicting-fields",
        "rollingUpdate",
        "Recreate",
        workload("Deployment", "strategy: {type: Recreate, rollingUpdate: {}}"),
    ),
    Fault(
        "conflicting-fields", "maxSurge", "0", workload("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1}}")
    ),
    Fault("missing-field", "spec", "headless", service("selector: {a: b}")),
    Fault("conflicting-fields", "{port: 2", "`name`", service("ports: [{name: a, port: 1}, {port: 2}]")),
    Fault("conflicting-fields", "nodePort", "NodePort", service("ports: [{port: 1, nodePort: 30001}]")),
    Fault("invalid-value", "targetPort", "quotes", service("ports: [{port: 1, targetPort: '80'}]")),
    Fault(
        "invalid-value",
        "10.0.0.1]",
        "range",
        service("type: LoadBalancer, ports: [{port: 1}], loadBalancerSourceRanges: [10.0.0.1]"),
    ),
    Fault("invalid-name", "src/a.py", "key", manifest("ConfigMap", "data: {src/a.py: x}")),
    Fault("too-large", "data", "1,048,577", manifest("ConfigMap", f"data: {{a: {'x' * 1048577}}}")),
    Fault(
        "invalid-value", ".docker", "JSON", manifest("Secret", f"type: {PULL}, stringData: {{.dockerconfigjson: a}}")
    ),
    Fault("missing-field", "type", "tls.key", manifest("Secret", "type: kubernetes.io/tls, stringData: {tls.crt: a}")),
    Fault("missing-field", "spec", "size", manifest("PersistentVolumeClaim", "spec: {accessModes: [ReadWriteOnce]}")),
]

# Each stands just on the right side of a rule above.
CLEAN = [
    job(name="x" * 63),
    job("completionMode: Indexed, completions: 10", name="x" * 61),
    job("completionMode: Indexed"),
    job(others=SIDECAR, container="command: [sh, -c, 'train; curl -X POST localhost:15020/quitquitquit']"),
    job(metadata="annotations: {sidecar.istio.io/inject: 'true', sidecar.istio.io/nativeSidecar: 'true'}"),
    cron("*/15 1-5,22 ? JAN-mar/2 mon-Fri", "timeZone: America/Argentina/Buenos_Aires", name="x" * 52),
    placed("pool: a", IN_B, IN_A),
    sized("", "nvidia.com/vgpu: 1"),
    cron("@every 1h30m"),
    cron("0 0 29 2 *"),
    workload("Deployment", others=SIDECAR),
    workload("StatefulSet", f"volumeClaimTemplates: [{CLAIM}]", container=MOUNT),
    workload("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"),
    manifest("ConfigMap", f"data: {{a: {'x' * 1048576}}}", name="''", metadata="generateName: run-"),
    manifest("Secret", "data: {token: aHVudGVyMg==}, stringData: {token: other}"),
    service("clusterIP: None"),
    service("type: ExternalName, externalName: db.example.com."),
    service("type: NodePort, ports: [{name: a, port: 53, nodePort: 30053}, {name: b, port: 53, protocol: UDP}]"),
    sized(f"memory: 1000M, cpu: 0, {GPU}: 1000m", f"memory: 1G, {GPU}: 1"),
    pod(image=f"Registry.example.com:5000/a__b/c-d:V1.0_x@sha256:{'0' * 64}"),
    pod("ports: [{containerPort: 1}, {containerPort: 1, protocol: UDP}]"),
    pod("command: ['/opt/my app/run']"),
    pod("command: [sh, -c, 'exec \"$@\"', sh], args: [python, a.py]"),
    pod("securityContext: {runAsUser: 0, runAsNonRoot: false}", "securityContext: {runAsNonRoot: true}"),
    pod(pod=f"initContainers: [{{name: i, image: i, restartPolicy: Always, {PROBE}}}]"),
    env("{name: A, value: $$(B)}, {name: B, value: $(A) $(KUBERNETES_SERVICE_HOST)}"),
    env("{name: PATH, value: /a}, {name: PATH, value: '$(PATH):/b'}"),
]
