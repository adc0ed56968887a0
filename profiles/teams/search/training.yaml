# Workers alone, on interruptible nodes. A role whose count is 0 is left out of the manifest,
# where the operator would take it for finished.
apiVersion: kubeply/v1
kind: Task
metadata: {name: train-ranker}
type: TFJob
clusters: [dev, prod]
uses: [search, spot]
vars: {workers: 5, parameterServers: 0}
container:
  command: [python, -m, search.ranker]
spec:
  runPolicy: {backoffLimit: 6, cleanPodPolicy: Running}
roles:
  ps:
    replicas: ${{ vars.parameterServers }}
  worker:
    replicas: ${{ vars.workers }}
    restartPolicy: OnFailure
overrides:
  - when: {cluster: dev}
    vars: {workers: 2}
---
apiVersion: kubeply/v1
kind: Task
metadata: {name: train-click-model}
type: XGBoostJob
clusters: [onprem]
uses: [search]
container:
  command: [python, -m, search.clicks]
roles:
  worker: {replicas: 3}
---
# The racks have no Kueue. Volcano starts these four pods together, or none of them.
apiVersion: kubeply/v1
kind: Task
metadata: {name: distill-ranker}
type: VolcanoJob
clusters: [onprem]
uses: [search]
spec:
  plugins: {pytorch: []} # sets MASTER_ADDR, RANK and WORLD_SIZE
container:
  command: [python, -m, search.distill]
roles:
  master:
    replicas: 1
    policies: [{event: TaskCompleted, action: CompleteJob}]
  worker: {replicas: 3}
