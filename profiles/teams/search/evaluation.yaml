# A kind that kubeply does not ship: see platform/kinds.yaml. It takes the same profiles as any other.
apiVersion: kubeply/v1
kind: Task
metadata: {name: eval-ranker}
from: _files/ranker-eval.yaml
clusters: [dev]
uses: [search, spot]
roles:
  worker:
    groups:
      relevance: {replicas: 4}
