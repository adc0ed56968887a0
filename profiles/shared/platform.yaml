# What every cluster has in common. Each Cluster `uses` it, so it lies below all other layers.
apiVersion: kubeply/v1
kind: Profile
metadata:
  name: platform
  labels: {app.kubernetes.io/managed-by: kubeply}
vars:
  registry: registry.example.com
pod:
  serviceAccountName: ml-runner
container:
  env:
    # A low layer's expression sees the final vars: `bucket` is the Cluster's, and `team` the team's.
    - name: OUTPUT_URI
      value: ${{ vars.bucket }}/${{ vars.team }}/${{ task.name }}
overrides:
  # Only the pods that ask for a GPU may land on GPU nodes: not a Ray head, a submitter or a launcher.
  - when: {resource: nvidia.com/gpu}
    pod:
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
rules:
  - field: pod.serviceAccountName
    locked: true
    why: Bucket access is granted to this account.
  - field: pod.containers[*].image
    pattern: (registry|mirror)\.example\.com/.+:v?[0-9].*
    why: Images come from our registries, with a version for a tag.
  - field: container.resources.limits["nvidia.com/gpu"]
    max: 8
    why: No node has more.
  - field: pod.hostNetwork
    forbidden: true
    why: Network policies do not reach the host's network.
