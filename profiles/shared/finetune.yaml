# An interface for researchers: a task sets these params, and changes single keys of the training config.
apiVersion: kubeply/v1
kind: Profile
metadata: {name: finetune}
uses: [shared-memory]
params:
  model: {doc: The model's id on the hub., pattern: '[\w.-]+/[\w.-]+', example: example/vlm-7b}
  nodes: {type: integer, default: 1, min: 1, max: 4, doc: How many nodes train together.}
  gpus: {type: integer, default: 1, oneOf: [1, 2, 4, 8], doc: The GPUs of each node.}
  precision: {oneOf: [bf16, fp8], default: bf16, doc: The format of the weights while they train.}
configMaps:
  config:
    files: [_files/finetune.yaml]
    data:
      finetune.yaml:
        model:
          id: ${{ vars.model }}
          precision: ${{ vars.precision }}
pod:
  volumes: [{name: config, configMap: {name: config}}]
container:
  command: [torchrun, "--nproc-per-node=${{ vars.gpus }}", -m, finetune, --config, /config/finetune.yaml]
  volumeMounts: [{name: config, mountPath: /config}]
  resources:
    limits:
      cpu: ${{ vars.gpus * 8 }}
      memory: ${{ vars.gpus * 48 }}Gi
      nvidia.com/gpu: ${{ vars.gpus }}
overrides:
  - when: {type: PyTorchJob}
    spec:
      runPolicy: {backoffLimit: 2}
    roles:
      worker: {replicas: "${{ vars.nodes - 1 }}"} # the master trains too
