# Launched by hand, and never synced:
#   kubeply render gpu-shell --cluster dev --set vars.user=$USER | kubectl apply -f -
apiVersion: kubeply/v1
kind: Task
metadata: {name: gpu-shell}
type: Pod
manual: true
clusters: [dev, onprem]
uses: [vision]
workloadName: gpu-shell-${{ vars.user }}
vars: {user: guest, hours: 4}
pod:
  activeDeadlineSeconds: ${{ vars.hours * 3600 }}
container:
  command: [sleep, infinity]
  resources: {limits: {nvidia.com/gpu: 1}}
