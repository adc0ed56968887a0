apiVersion: kubeply/v1
kind: Task
metadata: {name: ranker-api}
type: Deployment
clusters: [dev, prod]
uses: [search]
configMaps:
  # Its name ends in a hash of its content, so an edit to the file restarts the pods.
  settings:
    files: [_files/ranker.toml]
pod:
  volumes: [{name: settings, configMap: {name: settings}}]
container:
  command: [python, -m, search.api, --settings, /etc/ranker/ranker.toml]
  ports: [{name: http, containerPort: 8080}]
  readinessProbe:
    httpGet: {path: /ready, port: http}
  volumeMounts: [{name: settings, mountPath: /etc/ranker}]
objects:
  - apiVersion: v1
    kind: Service
    metadata: {name: "${{ workload.name }}"}
    spec:
      selector: {app.kubernetes.io/name: "${{ workload.name }}"}
      ports: [{name: http, port: 80, targetPort: http}]
overrides:
  - when: {cluster: dev}
    container:
      env: [{name: LOG_LEVEL, value: debug}]
