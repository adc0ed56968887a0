# The launcher runs the command and takes no GPU. The workers keep their sshd.
apiVersion: kubeply/v1
kind: Task
metadata: {name: pretrain-backbone}
type: MPIJob
clusters: [onprem]
uses: [vision, shared-memory]
container:
  command: [mpirun, python, -m, vision.pretrain]
  resources: {limits: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}}
spec:
  slotsPerWorker: 8
  runPolicy: {cleanPodPolicy: Running}
roles:
  launcher:
    container:
      resources: {limits: {cpu: 1, memory: 2Gi}}
  worker: {replicas: 4}
---
apiVersion: kubeply/v1
kind: Task
metadata: {name: train-diffusion}
type: JAXJob
clusters: [dev]
uses: [vision, shared-memory]
container:
  command: [python, -m, vision.diffusion]
  resources: {limits: {cpu: 16, memory: 96Gi, nvidia.com/gpu: 2}}
roles:
  worker: {replicas: 2}
---
# Trainer v2. `container` goes to `spec.trainer`, and `pod` to the override field of dev's Trainer version.
apiVersion: kubeply/v1
kind: Task
metadata: {name: finetune-captioner}
type: TrainJob
clusters: [dev]
uses: [vision, shared-memory]
container:
  command: [torchrun, -m, vision.captioner]
  resources: {limits: {cpu: 16, memory: 96Gi, nvidia.com/gpu: 2}}
spec:
  runtimeRef: {name: torch-distributed}
  trainer: {numNodes: 2}
