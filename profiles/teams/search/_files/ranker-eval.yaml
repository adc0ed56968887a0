apiVersion: ml.example.com/v1
kind: EvalRun
metadata: {name: eval-ranker}
spec:
  model: ranker-v5
  judge:
    template:
      spec:
        containers: [{name: judge, command: [python, -m, search.judge]}]
  suites:
    - name: relevance
      replicas: 2
      pod:
        containers: [{name: suite, command: [python, -m, search.evaluate, relevance]}]
