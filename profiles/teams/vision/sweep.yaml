# One Job for each combination. `1e-4` stays as it is spelt, in the name and in the arguments.
apiVersion: kubeply/v1
kind: Task
metadata:
  name: sweep-${{ vars.backbone }}-${{ vars.rate }}
type: Job
clusters: [dev]
uses: [vision, shared-memory]
matrix:
  backbone: [resnet, vit]
  rate: [1e-4, 3e-4]
container:
  command: [python, -m, vision.classifier]
  args: [--backbone, "${{ vars.backbone }}", --learning-rate, "${{ vars.rate }}"]
  resources: {limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}}
spec: {backoffLimit: 1}
