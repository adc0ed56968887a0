# Our own operator's kind. Once it is described, the platform's settings, rules and checks reach its pods too.
apiVersion: kubeply/v1
kind: WorkloadKind
metadata: {name: eval-run}
for: {group: ml.example.com, kind: EvalRun}
runsToCompletion: true
roles:
  judge: {at: spec.judge, template: template}
  worker: {at: spec.suites, key: name, podSpec: pod, count: replicas}
