# What prod holds that this project does not deploy. `kubeply fit` shows where each task's pods can run on it.
# Each Node stands for a pool. `kubeply pull prod --inventory` would write these from the live cluster.
apiVersion: v1
kind: Node
metadata:
  name: general
  labels: {example.com/capacity: reserved}
  annotations: {kubeply.dev/max-nodes: "40"}
status:
  allocatable: {cpu: 31850m, memory: 120Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: h100
  labels: {example.com/capacity: reserved}
  annotations: {kubeply.dev/max-nodes: "16"}
spec:
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: "207", memory: 1800Gi, nvidia.com/gpu: "8", pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot
  labels: {example.com/capacity: spot}
  annotations: {kubeply.dev/max-nodes: "40"}
spec:
  taints: [{key: example.com/spot, effect: NoSchedule}]
status:
  allocatable: {cpu: 31850m, memory: 120Gi, pods: "110"}
---
# This pool is at zero until a job asks for it, so the cluster itself shows no such node.
apiVersion: v1
kind: Node
metadata:
  name: spot-l4
  labels: {example.com/capacity: spot}
  annotations: {kubeply.dev/max-nodes: "16"}
spec:
  taints: [{key: example.com/spot, effect: NoSchedule}, {key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: 95690m, memory: 370Gi, nvidia.com/gpu: "4", pods: "110"}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata: {name: batch}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: any
          resources:
            - {name: cpu, nominalQuota: 2000}
            - {name: memory, nominalQuota: 12000Gi}
            - {name: nvidia.com/gpu, nominalQuota: 64}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: LocalQueue
metadata: {name: batch, namespace: search}
spec: {clusterQueue: batch}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: LocalQueue
metadata: {name: batch, namespace: vision}
spec: {clusterQueue: batch}
