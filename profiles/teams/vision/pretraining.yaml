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
---
# A JobSet's roles take any name. The data is staged first, and then two nodes train together.
apiVersion: kubeply/v1
kind: Task
metadata: {name: pretrain-vlm}
type: JobSet
clusters: [prod]
uses: [vision, shared-memory]
spec:
  failurePolicy: {maxRestarts: 3} # if one rank fails, all start again
roles:
  stage:
    replicas: 1
    container:
      command: [python, -m, vision.stage_data]
  worker:
    dependsOn: [{name: stage, status: Complete}]
    job: {parallelism: 2, backoffLimit: 0}
    container:
      command: [torchrun, --nnodes=2, --nproc-per-node=8, -m, vision.vlm]
      env:
        - {name: PET_MASTER_ADDR, value: "${{ workload.name }}-worker-0-0.${{ workload.name }}"}
        - name: PET_NODE_RANK
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
      resources: {limits: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}}
