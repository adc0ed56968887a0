# Our own InfiniBand racks. They are upgraded last: this training-operator prunes native sidecars,
# and kubeply refuses any Kubeflow job here that has one.
apiVersion: kubeply/v1
kind: Cluster
metadata: {name: onprem}
kubernetes: "1.31"
operators: {kuberay: 1.2.2, training-operator: 1.7.0, mpi-operator: 0.6.0, volcano: 1.15.1}
argocd:
  project: ml-prod
  destination: {server: "https://onprem.example.com:6443"}
uses: [platform]
vars:
  bucket: s3://example-ml-onprem
images:
  registry.example.com/*: {name: mirror.example.com/*} # the racks cannot reach the main registry
overrides:
  - when: {resource: nvidia.com/gpu}
    container:
      env: [{name: NCCL_IB_HCA, value: mlx5}]
