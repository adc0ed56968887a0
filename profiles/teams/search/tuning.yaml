# A cluster for Ray Tune that grows from no workers. Without `enableInTreeAutoscaling` it would never get one.
apiVersion: kubeply/v1
kind: Task
metadata: {name: tune}
type: RayCluster
clusters: [dev]
uses: [search, ray, spot]
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions: {idleTimeoutSeconds: 300}
roles:
  worker:
    minReplicas: 0 # for both groups
    groups:
      cpu: {maxReplicas: 10}
      gpu:
        maxReplicas: 2
        rayStartParams:
          resources: {reranker: 1} # kubeply quotes it for KubeRay's shell
        container:
          resources: {limits: {nvidia.com/gpu: 1}}
