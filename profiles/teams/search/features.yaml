# Spark has no pod template, yet the platform's account, variables and rules reach both its roles.
apiVersion: kubeply/v1
kind: Task
metadata: {name: build-features}
type: SparkApplication
clusters: [dev]
uses: [search]
container:
  resources: {limits: {memory: null}} # Spark works this out from each role's `memory`
spec:
  type: Python
  sparkVersion: 4.0.0
  mainApplicationFile: local:///app/search/features.py
roles:
  driver: {cores: 1, memory: 2g}
  executor: {instances: 4, cores: 4, memory: 10g} # 14Gi each, with Python's overhead
objects:
  # The driver makes the executors' pods itself.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: spark-driver}
    rules:
      - apiGroups: [""]
        resources: [pods, configmaps, persistentvolumeclaims, services]
        verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: spark-driver}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spark-driver}
    subjects: [{kind: ServiceAccount, name: ml-runner, namespace: search}]
---
# The same application, each night.
apiVersion: kubeply/v1
kind: Task
metadata: {name: refresh-features}
type: ScheduledSparkApplication
clusters: [dev]
uses: [search]
container:
  resources: {limits: {memory: null}}
spec:
  schedule: 0 2 * * *
  concurrencyPolicy: Forbid
  template:
    type: Python
    sparkVersion: 4.0.0
    mainApplicationFile: local:///app/search/features.py
    arguments: [--since=yesterday]
roles:
  driver: {cores: 1, memory: 2g}
  executor: {instances: 2, cores: 2, memory: 5g}
