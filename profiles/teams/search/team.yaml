apiVersion: kubeply/v1
kind: Profile
metadata:
  name: search
  namespace: search
  labels: {example.com/team: search}
folder: search
vars:
  team: search
  tag: "5.10"
container:
  image: ${{ vars.registry }}/search/ranker:${{ vars.tag }}
  resources: {limits: {cpu: 4, memory: 16Gi}}
