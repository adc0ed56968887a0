# A pipeline: each role is a step. `train` launches the Task in finetuning.yaml, with all that Task's layers.
apiVersion: kubeply/v1
kind: Task
metadata: {name: nightly-vlm}
type: CronWorkflow
clusters: [prod]
uses: [vision]
spec:
  schedules: ["0 2 * * *"]
  concurrencyPolicy: Forbid
roles:
  prepare:
    container: {command: [python, -m, vision.stage_data]}
  train:
    depends: prepare
    task: finetune-vlm
    vars: {model: example/vlm-7b}
  evaluate:
    depends: train
    container: {command: [python, -m, vision.evaluate]}
    retryStrategy: {limit: 2}
objects:
  # What the steps' account needs: to report each step's result, and to launch and watch the job.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: pipelines}
    rules:
      - {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
      - {apiGroups: [kubeflow.org], resources: [pytorchjobs], verbs: [create, get]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: pipelines}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pipelines}
    subjects: [{kind: ServiceAccount, name: ml-runner, namespace: vision}]
---
# Steps that any workflow of the namespace may call.
apiVersion: kubeply/v1
kind: Task
metadata: {name: score}
type: WorkflowTemplate
clusters: [prod]
uses: [vision]
spec:
  arguments: {parameters: [{name: model}]}
roles:
  score:
    container: {command: [python, -m, vision.evaluate, "--model={{workflow.parameters.model}}"]}
---
# kubeply render score-once --run a --set vars.model=ORG/NAME | kubectl apply -f -
apiVersion: kubeply/v1
kind: Task
metadata: {name: score-once}
type: Workflow
clusters: [prod]
manual: true
uses: [vision]
params:
  model: {example: example/vlm-7b}
spec:
  workflowTemplateRef: {name: score}
  arguments: {parameters: [{name: model, value: "${{ vars.model }}"}]}
