apiVersion: kubeply/v1
kind: Task
metadata: {name: vector-index}
type: StatefulSet
clusters: [prod]
uses: [search]
container:
  command: [python, -m, search.index, serve]
  ports: [{name: grpc, containerPort: 9090}]
  resources: {limits: {memory: 64Gi}}
  volumeMounts: [{name: index, mountPath: /var/lib/index}]
spec:
  replicas: 3
  serviceName: vector-index
  volumeClaimTemplates:
    - metadata: {name: index}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 200Gi}}
objects:
  - apiVersion: v1
    kind: Service
    metadata: {name: vector-index}
    spec:
      clusterIP: None
      selector: {app.kubernetes.io/name: vector-index}
      ports: [{name: grpc, port: 9090}]
---
apiVersion: kubeply/v1
kind: Task
metadata: {name: refresh-index}
type: CronJob
clusters: [prod]
uses: [search]
container:
  command: [python, -m, search.index, refresh]
spec:
  schedule: 30 2 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
