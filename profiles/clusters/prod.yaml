# Scheduled training and everything that serves traffic.
apiVersion: kubeply/v1
kind: Cluster
metadata: {name: prod}
kubernetes: "1.33"
operators:
  {kuberay: 1.4.2, training-operator: 1.9.3, kueue: 0.13.4, jobset: 0.12.0, lws: 0.10.0, argo-workflows: 4.1.2}
inventory: [_inventory/prod.yaml]
argocd:
  project: ml-prod
  destination: {name: prod}
uses: [platform]
overlays: [prod-settings]
vars:
  bucket: s3://example-ml-prod
overrides:
  # Batch work waits in its namespace's queue until there is quota for all its pods.
  - when: {type: [Job, RayJob, PyTorchJob, TFJob, XGBoostJob, JAXJob, JobSet]}
    metadata:
      labels: {kueue.x-k8s.io/queue-name: batch}
rules:
  - field: roles.worker.replicas
    max: 16
    why: One job may take half of the GPU pool.
  - field: container.resources.limits.memory
    required: true
    why: Nodes are shared.
  - field: total.accelerators
    max: 64
    why: One job may take eight nodes.
---
# An overlay lies above the Tasks, so what is particular to prod is said here and not in each of them.
apiVersion: kubeply/v1
kind: Profile
metadata: {name: prod-settings}
overrides:
  - when: {task: ranker-api}
    spec: {replicas: 3}
