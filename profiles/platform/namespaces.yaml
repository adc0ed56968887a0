# A task with no workload is just its objects. The matrix makes one for each team.
apiVersion: kubeply/v1
kind: Task
metadata:
  name: namespace-${{ vars.team }}
  namespace: ${{ vars.team }}
matrix:
  team: [search, vision]
folder: platform
objects:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: "${{ vars.team }}"}
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: ml-runner}
overrides:
  - when: {cluster: prod}
    objects:
      - apiVersion: v1
        kind: ResourceQuota
        metadata: {name: gpus}
        spec:
          hard: {requests.nvidia.com/gpu: 32}
