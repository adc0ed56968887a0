# Distributed PyTorch, with a native sidecar that onprem's training-operator would prune.
apiVersion: kubeply/v1
kind: Task
metadata: {name: train-detector}
type: PyTorchJob
clusters: ["!onprem"]
uses: [vision, shared-memory, dataset-cache, secrets]
# A finished job is never run again under the same name, so each release is a new one.
workloadName: train-detector-${{ vars.tag | replace(".", "-") }}
vars: {gpus: 1}
container:
  command: [torchrun, "--nproc-per-node=${{ vars.gpus }}", -m, vision.detector]
  env: [{name: WANDB_API_KEY, value: "op://vision/wandb/key"}]
  resources:
    limits:
      cpu: ${{ vars.gpus * 8 }}
      memory: ${{ vars.gpus * 48 }}Gi
      nvidia.com/gpu: ${{ vars.gpus }}
spec:
  runPolicy: {backoffLimit: 3}
roles:
  worker: {replicas: 3}
overrides:
  - when: {cluster: prod}
    vars: {gpus: 4}
