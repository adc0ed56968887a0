apiVersion: kubeply/v1
kind: Task
metadata: {name: serve-detector}
type: RayService
clusters: [prod]
uses: [vision, ray]
spec:
  serveConfigV2:
    applications:
      - name: detector
        import_path: vision.serve:app
        route_prefix: /detect
        deployments:
          - name: Detector
            num_replicas: 2
            ray_actor_options: {num_gpus: 1}
roles:
  worker:
    replicas: 2
    container:
      resources: {limits: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}}
