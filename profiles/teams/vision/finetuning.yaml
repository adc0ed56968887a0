# kubeply render finetune-vlm --cluster prod --set vars.model=ORG/NAME | kubectl apply -f -
apiVersion: kubeply/v1
kind: Task
metadata: {name: finetune-vlm}
type: PyTorchJob
manual: true
uses: [vision, finetune]
vars: {nodes: 2, gpus: 4}
configMaps:
  config: {data: {finetune.yaml: {optimizer: {lr: 1.0e-5}}}}
