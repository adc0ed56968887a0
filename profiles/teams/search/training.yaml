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
