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
---
# A model too large for one node. Each replica is a group of two hosts, and only its leader answers requests.
apiVersion: kubeply/v1
kind: Task
metadata: {name: serve-vlm}
type: LeaderWorkerSet
clusters: [prod]
uses: [vision, shared-memory]
spec:
  replicas: 1
  leaderWorkerTemplate: {size: 2} # the leader is one of the two
container:
  command: [python, -m, vision.serve_vlm, "--leader=$(LWS_LEADER_ADDRESS)", "--rank=$(LWS_WORKER_INDEX)"]
  resources: {limits: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4}}
roles:
  leader:
    pod:
      metadata: {labels: {example.com/serves: vlm}}
    container:
      ports: [{name: http, containerPort: 8000}]
      readinessProbe: {httpGet: {path: /health, port: http}}
objects:
  - apiVersion: v1
    kind: Service
    metadata: {name: vlm} # the operator takes the workload's own name for its headless Service
    spec:
      selector: {example.com/serves: vlm}
      ports: [{port: 80, targetPort: http}]
---
# KServe's presets bring the command and the probes.
apiVersion: kubeply/v1
kind: Task
metadata: {name: serve-captions}
type: LLMInferenceService
clusters: [dev]
uses: [vision]
spec:
  model: {uri: "hf://example/captioner-2b"}
  replicas: 2
container:
  image: ${{ vars.registry }}/vision/vllm:0.11.0
  resources: {limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}}
