apiVersion: apps/v1
kind: Deployment
metadata:
  name: feature-cache
spec:
  replicas: 1
  selector:
    matchLabels: {app: feature-cache}
  template:
    metadata:
      labels: {app: feature-cache}
    spec:
      containers:
        - name: redis
          image: registry.example.com/tools/redis:7.4.1
          args: [--maxmemory-policy, allkeys-lru]
          ports: [{name: redis, containerPort: 6379}]
          resources:
            limits: {cpu: "1", memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: feature-cache
spec:
  selector: {app: feature-cache}
  ports: [{name: redis, port: 6379}]
