apiVersion: kubeply/v1
kind: Profile
metadata:
  name: vision
  namespace: vision
  labels: {example.com/team: vision}
folder: vision # its own subfolder of golden/CLUSTER, and so its own Argo CD Application
vars:
  team: vision
  tag: 2.14.0 # the one line that a release changes
container:
  image: ${{ vars.registry }}/vision/trainer:${{ vars.tag }}
  resources: {limits: {cpu: 2, memory: 8Gi}}
