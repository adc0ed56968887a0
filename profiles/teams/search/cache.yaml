# Plain manifests, kept as they are. The Cluster lies below them, and this Task above.
apiVersion: kubeply/v1
kind: Task
metadata: {name: feature-cache, namespace: search}
from: _files/feature-cache.yaml # nothing below a name that starts with _ is read as a layer
clusters: [prod]
folder: search
vars: {team: search}
container:
  resources: {limits: {memory: 12Gi}}
