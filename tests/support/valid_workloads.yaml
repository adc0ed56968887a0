# Valid objects that use as many fields as they can. The differential test mutates them.
apiVersion: v1
kind: Pod
metadata:
  name: notebook
  namespace: default
  labels: {app: notebook, example.com/team: vision}
  annotations: {example.com/note: "free text, of any kind"}
  finalizers: [example.com/save-work]
spec:
  restartPolicy: OnFailure
  serviceAccountName: runner
  hostname: notebook
  subdomain: lab
  activeDeadlineSeconds: 3600
  terminationGracePeriodSeconds: 60
  priorityClassName: low
  runtimeClassName: nvidia
  schedulerName: default-scheduler
  shareProcessNamespace: true
  hostPID: false
  hostNetwork: false
  enableServiceLinks: false
  os: {name: linux}
  imagePullSecrets: [{name: registry}]
  nodeSelector: {kubernetes.io/arch: amd64}
  dnsPolicy: None
  dnsConfig: {nameservers: [10.0.0.10], searches: [svc.cluster.local], options: [{name: ndots, value: "2"}]}
  hostAliases: [{ip: 10.1.2.3, hostnames: [store.example.com]}]
  readinessGates: [{conditionType: example.com/ready}]
  schedulingGates: [{name: example.com/quota}]
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    runAsNonRoot: true
    fsGroup: 2000
    fsGroupChangePolicy: OnRootMismatch
    supplementalGroups: [44]
    seccompProfile: {type: RuntimeDefault}
    sysctls: [{name: net.core.somaxconn, value: "1024"}]
  initContainers:
    - name: fetch
      image: registry.example.com/fetch:1.2
      command: [sh, -c, "cp -r /seed/. /work"]
      volumeMounts: [{name: work, mountPath: /work}]
    - name: proxy
      image: registry.example.com:5000/tools/proxy:v2
      restartPolicy: Always
      ports: [{name: admin, containerPort: 9901}]
      startupProbe: {tcpSocket: {port: admin}, failureThreshold: 30}
  containers:
    - name: main
      image: registry.example.com/lab:3
      imagePullPolicy: IfNotPresent
      workingDir: /work
      terminationMessagePolicy: FallbackToLogsOnError
      ports:
        - {name: http, containerPort: 8888, protocol: TCP, hostPort: 8888}
        - {name: peers, containerPort: 7946, protocol: UDP}
      resources:
        requests: {cpu: 500m, memory: 2Gi, ephemeral-storage: 1Gi, nvidia.com/gpu: "1"}
        limits: {cpu: "2", memory: 4Gi, nvidia.com/gpu: "1", hugepages-2Mi: 128Mi}
      securityContext:
        allowPrivilegeEscalation: false
        privileged: false
        readOnlyRootFilesystem: true
        capabilities: {add: [IPC_LOCK], drop: [ALL]}
        seccompProfile: {type: Localhost, localhostProfile: profiles/lab.json}
        appArmorProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: work, mountPath: /work}
        - {name: settings, mountPath: /etc/lab/lab.ini, subPath: lab.ini, readOnly: true}
        - {name: keys, mountPath: /keys, readOnly: true, recursiveReadOnly: IfPossible}
        - {name: drivers, mountPath: /drivers, mountPropagation: HostToContainer}
        - {name: identity, mountPath: /identity}
  volumes:
    - {name: work, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
    - {name: settings, configMap: {name: settings, defaultMode: 420, items: [{key: lab.ini, path: lab.ini, mode: 256}]}}
    - {name: keys, secret: {secretName: keys, optional: true}}
    - {name: drivers, hostPath: {path: /opt/drivers, type: Directory}}
    - name: identity
      projected:
        sources:
          - serviceAccountToken: {path: token, audience: vault, expirationSeconds: 3600}
          - configMap: {name: roots, items: [{key: ca.crt, path: ca.crt}]}
          - secret: {name: client, items: [{key: tls.key, path: tls.key}]}
          - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels: {app.kubernetes.io/name: train}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 6
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  activeDeadlineSeconds: 86400
  ttlSecondsAfterFinished: 600
  podReplacementPolicy: Failed
  suspend: false
  successPolicy: {rules: [{succeededIndexes: "0,2-3", succeededCount: 2}]}
  podFailurePolicy:
    rules:
      - {action: FailJob, onExitCodes: {containerName: main, operator: In, values: [2, 42]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
  template:
    metadata:
      labels: {run: r-17}
      annotations: {example.com/owner: Vision Team}
    spec:
      restartPolicy: Never
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: pool, operator: Equal, value: spot, effect: NoExecute, tolerationSeconds: 30}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: topology.kubernetes.io/zone, operator: In, values: [a, b]}
                  - {key: example.com/memory, operator: Gt, values: ["40"]}
                matchFields: [{key: metadata.name, operator: NotIn, values: [node-7]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 10, preference: {matchExpressions: [{key: example.com/fast, operator: Exists}]}}
      containers:
        - name: main
          image: registry.example.com/team/train:1.4
          command: [python, train.py]
          args: [--rank=$(RANK), --epochs, "3"]
          ports: [{name: rendezvous, containerPort: 29500, hostPort: 29500}]
          envFrom:
            - {configMapRef: {name: shared}, prefix: SHARED_}
            - {secretRef: {name: tracker, optional: true}}
          env:
            - {name: HOST, value: db}
            - {name: URL, value: "pg://$(HOST)"}
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: vault, key: token}}}
            - {name: MODE, valueFrom: {configMapKeyRef: {name: shared, key: mode, optional: true}}}
            - {name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
            - name: RANK
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
            - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
          resources:
            requests: {cpu: "8", memory: 32Gi}
            limits: {memory: 32Gi, nvidia.com/gpu: "8", rdma/hca: "1"}
          volumeMounts:
            - {name: data, mountPath: /data, subPathExpr: $(NODE)}
            - {name: scratch, mountPath: /scratch}
            - {name: home, mountPath: /home}
            - {name: shm, mountPath: /dev/shm}
          volumeDevices: [{name: raw, devicePath: /dev/raw}]
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: datasets, readOnly: true}}
        - {name: shm, emptyDir: {medium: Memory}}
        - {name: raw, persistentVolumeClaim: {claimName: raw}}
        - {name: home, nfs: {server: files.example.com, path: /home}}
        - name: scratch
          ephemeral:
            volumeClaimTemplate:
              metadata: {labels: {use: scratch}}
              spec:
                accessModes: [ReadWriteOnce]
                storageClassName: local
                volumeMode: Filesystem
                resources: {requests: {storage: 100Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
  namespace: default
spec:
  replicas: 3
  minReadySeconds: 10
  progressDeadlineSeconds: 900
  revisionHistoryLimit: 5
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  selector:
    matchLabels: {app: serve}
    matchExpressions: [{key: tier, operator: In, values: [web, api]}]
  template:
    metadata:
      labels: {app: serve, tier: api}
    spec:
      restartPolicy: Always
      automountServiceAccountToken: false
      resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]
      topologySpreadConstraints:
        - maxSkew: 1
          minDomains: 2
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector: {matchLabels: {app: serve}}
          matchLabelKeys: [pod-template-hash]
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: serve}}}
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: topology.kubernetes.io/zone
              namespaces: [cache]
              labelSelector: {matchExpressions: [{key: app, operator: Exists}]}
      containers:
        - name: model
          image: registry.example.com/serve:0.9
          ports: [{name: http, containerPort: 8000}, {name: grpc, containerPort: 8001}]
          resources: {requests: {cpu: "4", memory: 16Gi}, limits: {cpu: "4", memory: 24Gi}, claims: [{name: gpu}]}
          resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]
          startupProbe: {grpc: {port: 8001}, failureThreshold: 60, periodSeconds: 10}
          readinessProbe:
            httpGet: {path: /ready, port: http, scheme: HTTP, httpHeaders: [{name: X-Probe, value: ready}]}
            successThreshold: 2
            timeoutSeconds: 3
          livenessProbe:
            exec: {command: [python, check.py]}
            initialDelaySeconds: 30
            successThreshold: 1
            terminationGracePeriodSeconds: 10
          lifecycle:
            postStart: {httpGet: {path: /warm, port: 8000}}
            preStop: {sleep: {seconds: 15}}
          volumeMounts: [{name: weights, mountPath: /weights}]
        - name: metrics
          image: exporter:2
          env: [{name: PORT, value: "9100"}]
          volumeMounts: [{name: about, mountPath: /about}]
      volumes:
        - {name: weights, csi: {driver: bucket.csi.example.com, readOnly: true, volumeAttributes: {bucket: weights}}}
        - name: about
          downwardAPI:
            items:
              - {path: name, fieldRef: {fieldPath: metadata.name}}
              - {path: cpu, resourceFieldRef: {containerName: model, resource: limits.cpu, divisor: 1m}}
