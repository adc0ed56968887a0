# Small profiles that a task picks with `uses`.

# Interruptible nodes, for workers alone: losing a head, a chief or a master would end the job.
apiVersion: kubeply/v1
kind: Profile
metadata: {name: spot}
roles:
  worker:
    pod:
      nodeSelector: {example.com/capacity: spot}
      tolerations: [{key: example.com/spot, operator: Exists, effect: NoSchedule}]
---
# Data loaders and NCCL need more than the 64Mi of /dev/shm that a container gets.
apiVersion: kubeply/v1
kind: Profile
metadata: {name: shared-memory}
vars: {sharedMemory: 8Gi}
pod:
  volumes:
    - name: shm
      emptyDir: {medium: Memory, sizeLimit: "${{ vars.sharedMemory }}"}
container:
  volumeMounts: [{name: shm, mountPath: /dev/shm}]
---
# A native sidecar: it starts before the main container, and does not keep the job from ending.
# training-operator before 1.8 would prune `restartPolicy`, and the pod would wait on it for ever.
apiVersion: kubeply/v1
kind: Profile
metadata: {name: dataset-cache}
pod:
  initContainers:
    - name: dataset-cache
      image: ${{ vars.registry }}/tools/dataset-cache:0.9.1
      restartPolicy: Always
      resources: {limits: {cpu: 1, memory: 2Gi}}
container:
  env: [{name: DATASET_ENDPOINT, value: "http://localhost:9000"}]
