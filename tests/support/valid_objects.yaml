# A valid object of each built-in kind that is no workload, with as many of its fields as go together.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [pods], resourceNames: [a], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "team:reader"}
rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
aggregationRule: {clusterRoleSelectors: [{matchLabels: {team: a}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: User, name: A B, apiGroup: rbac.authorization.k8s.io}, {kind: ServiceAccount, name: robot}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: Group, name: "system:staff"}, {kind: ServiceAccount, name: robot, namespace: ml}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, annotations: {kubernetes.io/ingress.class: nginx}}
spec:
  ingressClassName: nginx
  defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: pages}}
  tls: [{hosts: ["*.example.com"], secretName: certificate}]
  rules:
    - host: app.example.com
      http:
        paths:
          - {path: /v1, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}
          - {path: /a//b, pathType: ImplementationSpecific, backend: {service: {name: web, port: {name: http}}}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec:
  controller: k8s.io/ingress-nginx
  parameters: {apiGroup: example.com, kind: Settings, name: edge, scope: Namespace, namespace: edge}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: fence}
spec:
  podSelector: {matchLabels: {app: a}}
  policyTypes: [Ingress, Egress]
  ingress: [{from: [{podSelector: {}, namespaceSelector: {}}], ports: [{port: http, protocol: TCP}]}]
  egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}], ports: [{port: 8000, endPort: 8100}]}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 9
  behavior:
    scaleDown: {stabilizationWindowSeconds: 60, selectPolicy: Min, policies: [{type: Percent, value: 5, periodSeconds: 30}]}
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
    - type: ContainerResource
      containerResource: {name: memory, container: main, target: {type: AverageValue, averageValue: 1Gi}}
    - {type: Pods, pods: {metric: {name: waiting}, target: {type: AverageValue, averageValue: "4"}}}
    - type: Object
      object:
        describedObject: {apiVersion: v1, kind: Service, name: web}
        metric: {name: hits}
        target: {type: Value, value: 2k}
    - {type: External, external: {metric: {name: backlog}, target: {type: Value, value: "30"}}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: old}
spec:
  scaleTargetRef: {apiVersion: v1, kind: ReplicationController, name: old}
  maxReplicas: 3
  targetCPUUtilizationPercentage: 80
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 50%, selector: {matchLabels: {app: a}}, unhealthyPodEvictionPolicy: AlwaysAllow}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old}
spec:
  replicas: 2
  selector: {app: a}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: app}]}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: sizes}
spec:
  limits:
    - type: Container
      min: {cpu: 100m}
      defaultRequest: {cpu: 200m, nvidia.com/gpu: "2"}
      default: {cpu: 500m}
      max: {cpu: "4", nvidia.com/gpu: "2"}
      maxLimitRequestRatio: {cpu: "10"}
    - {type: Pod, max: {memory: 64Gi}}
    - {type: PersistentVolumeClaim, min: {storage: 1Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team}
spec:
  hard: {pods: "10", requests.cpu: "8", requests.nvidia.com/gpu: "4", count/jobs.batch: "5"}
  scopes: [Terminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteMany, ReadOnlyMany]
  storageClassName: fast
  volumeAttributesClassName: gold
  volumeMode: Filesystem
  csi:
    driver: disk.example.com
    volumeHandle: disk-1
    nodePublishSecretRef: {name: key, namespace: storage}
    nodeStageSecretRef: {name: stage, namespace: storage}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: scratch}
spec:
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/scratch}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: host, operator: In, values: [a]}]}]}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: san}
spec:
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce]
  iscsi:
    targetPortal: "10.0.0.1:3260"
    iqn: "iqn.2001-04.com.example:disk"
    lun: 3
    chapAuthSession: true
    secretRef: {name: chap}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: monday}
  dataSourceRef: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: monday}
---
apiVersion: v1
kind: Pod
metadata: {name: vendors}
spec:
  containers: [{name: main, image: app}]
  volumes:
    - {name: a, awsElasticBlockStore: {volumeID: vol-1, partition: 1}}
    - {name: b, azureDisk: {kind: Managed, diskName: b, diskURI: /subscriptions/1/b}}
    - {name: c, fc: {targetWWNs: [500a0982991b8dc5], lun: 2}}
    - {name: d, flexVolume: {driver: example.com/lvm, options: {size: 1g}}}
    - {name: e, cephfs: {monitors: ["10.0.0.2:6789"]}}
    - {name: f, quobyte: {registry: "registry:7861", volume: f}}
    - {name: g, storageos: {volumeName: g, secretRef: {name: g}}}
    - {name: h, csi: {driver: keys.example.com, nodePublishSecretRef: {name: h}}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: Example.com/disk
parameters: {type: ssd}
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a, b]}]}]
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: gold}
driverName: disk.example.com
parameters: {iops: "5000"}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.example.com}
spec:
  fsGroupPolicy: File
  volumeLifecycleModes: [Persistent]
  tokenRequests: [{audience: vault, expirationSeconds: 3600}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpus}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.example.com
            allocationMode: ExactCount
            count: 2
            selectors: [{cel: {expression: "device.attributes['gpu.example.com'].model == 'big'"}}]
        - name: link
          firstAvailable: [{name: fast, deviceClassName: rdma, allocationMode: All}, {name: slow, deviceClassName: nic}]
      constraints: [{requests: [gpu, link/fast], matchAttribute: example.com/numa}]
      config: [{requests: [link], opaque: {driver: nic.example.com, parameters: {mtu: 9000}}}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example.com}
spec:
  selectors: [{cel: {expression: "cel.bind(d, device.driver, d in ['a', 'b'] || d.startsWith('gpu.'))"}}]
  config: [{opaque: {driver: gpu.example.com, parameters: {}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
  - name: pods.example.com
    admissionReviewVersions: [v1, v2]
    clientConfig: {service: {name: hook, namespace: hooks, path: /mutate/pods, port: 8443}}
    sideEffects: None
    failurePolicy: Ignore
    matchPolicy: Exact
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 5
    rules: [{operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods, pods/*], scope: "*"}]
    matchConditions: [{name: people, expression: "!request.userInfo.groups.exists(g, g == 'system:nodes')"}]
  - name: jobs.example.com
    admissionReviewVersions: [v1]
    clientConfig: {url: "https://hooks.example.com/jobs"}
    sideEffects: NoneOnDryRun
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: sizes}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: example.com/v1, kind: Sizes}
  matchConstraints:
    resourceRules: [{operations: ["*"], apiGroups: [apps], apiVersions: ["*"], resources: ["*"], resourceNames: [web]}]
  variables: [{name: count, expression: "object.spec.?replicas.orValue(1)"}]
  validations:
    - expression: variables.count <= params.most
      message: too many
      messageExpression: "'at most ' + string(params.most)"
      reason: Invalid
  auditAnnotations: [{key: count, valueExpression: string(variables.count)}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: sizes}
spec:
  policyName: sizes
  validationActions: [Deny, Audit]
  paramRef: {name: small, namespace: ml, parameterNotFoundAction: Deny}
  matchResources: {namespaceSelector: {matchLabels: {team: a}}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: runsc
overhead: {podFixed: {cpu: 250m, memory: 120Mi}}
scheduling: {nodeSelector: {sandbox: "true"}, tolerations: [{key: sandbox, operator: Exists}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: ml}
spec: {finalizers: [kubernetes]}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: leader}
spec: {leaseDurationSeconds: 15, leaseTransitions: 0}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: "10.0.0.0/8, 192.168.0.0/16"}
spec:
  type: LoadBalancer
  loadBalancerClass: example.com/edge
  externalTrafficPolicy: Local
  healthCheckNodePort: 31000
  externalIPs: [192.0.2.1]
  ipFamilies: [IPv4]
  ipFamilyPolicy: SingleStack
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: peers}
spec: {clusterIP: None, clusterIPs: [None], sessionAffinity: ClientIP}
---
apiVersion: v1
kind: Secret
metadata: {name: token, annotations: {kubernetes.io/service-account.name: robot}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: Secret
metadata: {name: key}
type: kubernetes.io/ssh-auth
stringData: {ssh-privatekey: text}
---
apiVersion: v1
kind: Endpoints
metadata: {name: db}
subsets: [{addresses: [{ip: 192.0.2.7, hostname: a}], ports: [{name: sql, port: 5432}, {name: stats, port: 9187}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: db}
addressType: IPv4
endpoints: [{addresses: [192.0.2.7], hostname: a, nodeName: b, hints: {forZones: [{name: c}]}}]
ports: [{name: sql, port: 5432, protocol: TCP, appProtocol: postgres}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: models.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: models, singular: model, kind: Model, shortNames: [mo]}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://hooks.example.com/convert"}}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
      subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
      schema: {openAPIV3Schema: {type: object, properties: {tags: {type: array, items: {type: string}}}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.example.com}
spec:
  group: metrics.example.com
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: metrics, namespace: monitoring, port: 443}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: robots}
spec:
  matchingPrecedence: 500
  distinguisherMethod: {type: ByUser}
  priorityLevelConfiguration: {name: robots}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {name: "*", namespace: ml}}]
      resourceRules: [{verbs: [list], apiGroups: ["*"], resources: [pods], namespaces: [ml]}]
      nonResourceRules: [{verbs: ["*"], nonResourceURLs: [/healthz/*]}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: robots}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 10
    lendablePercent: 50
    limitResponse: {type: Queue, queuing: {queues: 16, handSize: 4, queueLengthLimit: 50}}
