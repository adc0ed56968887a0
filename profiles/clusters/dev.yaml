# Where new operator releases and new jobs are tried first.
apiVersion: kubeply/v1
kind: Cluster
metadata: {name: dev}
kubernetes: "1.34"
operators: {kuberay: 1.5.2, training-operator: 1.9.4, trainer: 2.1.0, spark-operator: 2.5.2, kserve: 0.20.0}
crds: ../platform/_crds/evalruns.yaml
argocd:
  project: ml-dev
  destination: {name: dev}
uses: [platform]
vars:
  bucket: s3://example-ml-dev
rules:
  - field: roles.worker.replicas
    max: 4
    why: Dev is for trying things out; large runs go to prod.
