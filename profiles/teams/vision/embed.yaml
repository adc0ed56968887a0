# A RayJob with secrets. The head and workers run under the injector; the submitter stays small.
apiVersion: kubeply/v1
kind: Task
metadata: {name: embed-images}
type: RayJob
uses: [vision, ray, secrets]
vars: {workers: 2}
container:
  env: [{name: HF_TOKEN, value: "op://vision/huggingface/token"}]
spec:
  entrypoint: python -m vision.embed --batch-size 256
  runtimeEnvYAML: # a string to KubeRay, and a mapping here, so that layers can merge it
    env_vars: {TOKENIZERS_PARALLELISM: false}
roles:
  worker:
    replicas: ${{ vars.workers }}
    container:
      resources: {limits: {cpu: 12, memory: 64Gi, nvidia.com/gpu: 1}}
overrides:
  - when: {cluster: prod}
    vars: {workers: 8}
