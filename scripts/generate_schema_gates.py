"""What OpenAPI does not say about Kubernetes' own fields. tests/kube/test_schema_server.py holds it to a server."""

# Each feature gate without which fields are dropped: the first minor version that has it on, if any, and the fields.
_GATES = {
    "AdmissionWebhookMatchConditions": (28, "MutatingWebhook.matchConditions ValidatingWebhook.matchConditions"),
    "AtomicWriteVolumeUserFields": (
        None,
        """ClusterTrustBundleProjection.user ConfigMapVolumeSource.defaultUser DownwardAPIVolumeFile.user
        DownwardAPIVolumeSource.defaultUser KeyToPath.user PodCertificateProjection.user
        ProjectedVolumeSource.defaultUser SecretVolumeSource.defaultUser ServiceAccountTokenProjection.user""",
    ),
    "CSINodeExpandSecret": (27, "CSIPersistentVolumeSource.nodeExpandSecretRef"),
    "ClusterTrustBundleProjection": (37, "VolumeProjection.clusterTrustBundle"),
    "ContainerRestartRules": (35, "Container.restartPolicyRules"),
    "ContainerStopSignals": (None, "Lifecycle.stopSignal"),
    "CrossNamespaceVolumeDataSource": (None, "TypedObjectReference.namespace"),
    "CustomResourceFieldSelectors": (31, "CustomResourceDefinitionVersion.selectableFields"),
    "DynamicResourceAllocation": (34, "PodSpec.resourceClaims ResourceRequirements.claims"),
    "EmptyDirVolumeMode": (None, "EmptyDirVolumeSource.mode"),
    "EnvFiles": (35, "EnvVarSource.fileKeyRef"),
    "GenericWorkload": (None, "PodSpec.schedulingGroup PodSpec.workloadRef"),
    "HPAConfigurableTolerance": (35, "HPAScalingRules.tolerance"),
    "HPAContainerMetrics": (27, "MetricSpec.containerResource"),
    "HostnameOverride": (35, "PodSpec.hostnameOverride"),
    "ImageVolume": (35, "Volume.image"),
    "InPlacePodVerticalScaling": (33, "Container.resizePolicy"),
    "JobBackoffLimitPerIndex": (29, "JobSpec.backoffLimitPerIndex JobSpec.maxFailedIndexes"),
    "JobManagedBy": (32, "JobSpec.managedBy"),
    "JobPodFailurePolicy": (26, "JobSpec.podFailurePolicy"),
    "JobPodReplacementPolicy": (29, "JobSpec.podReplacementPolicy"),
    "JobSuccessPolicy": (31, "JobSpec.successPolicy"),
    "MatchLabelKeysInPodAffinity": (31, "PodAffinityTerm.matchLabelKeys PodAffinityTerm.mismatchLabelKeys"),
    "MatchLabelKeysInPodTopologySpread": (27, "TopologySpreadConstraint.matchLabelKeys"),
    "MaxUnavailableStatefulSet": (35, "RollingUpdateStatefulSetStrategy.maxUnavailable"),
    "MinDomainsInPodTopologySpread": (27, "TopologySpreadConstraint.minDomains"),
    "NodeInclusionPolicyInPodTopologySpread": (
        26,
        "TopologySpreadConstraint.nodeAffinityPolicy TopologySpreadConstraint.nodeTaintsPolicy",
    ),
    "PDBUnhealthyPodEvictionPolicy": (27, "PodDisruptionBudgetSpec.unhealthyPodEvictionPolicy"),
    "PodCertificateRequest": (37, "VolumeProjection.podCertificate"),
    "PodLevelResources": (34, "PodSpec.resources"),
    "PodLifecycleSleepAction": (30, "LifecycleHandler.sleep"),
    "PodSchedulingReadiness": (27, "PodSpec.schedulingGates"),
    "RecursiveReadOnlyMounts": (31, "VolumeMount.recursiveReadOnly"),
    "SELinuxChangePolicy": (33, "PodSecurityContext.seLinuxChangePolicy"),
    "ServiceTrafficDistribution": (31, "ServiceSpec.trafficDistribution"),
    "SidecarContainers": (29, "Container.restartPolicy"),
    "StatefulSetAutoDeletePVC": (27, "StatefulSetSpec.persistentVolumeClaimRetentionPolicy"),
    "StatefulSetStartOrdinal": (27, "StatefulSetSpec.ordinals"),
    "SupplementalGroupsPolicy": (33, "PodSecurityContext.supplementalGroupsPolicy"),
    "UserNamespacesSupport": (33, "PodSpec.hostUsers"),
    "VolumeAttributesClass": (
        34,
        "PersistentVolumeClaimSpec.volumeAttributesClassName PersistentVolumeSpec.volumeAttributesClassName",
    ),
    "VolumeBindMountOptions": (None, "VolumeMount.bindMountOptions"),
    "WorkloadWithJob": (None, "JobSpec.scheduling"),
}
GATES = {field: (gate, on_from) for gate, (on_from, fields) in _GATES.items() for field in fields.split()}

# OpenAPI calls these required, but the server fills them in, or takes the empty value.
UNENFORCED = {
    "CSIDriver.spec",
    "CustomResourceDefinitionVersion.served",
    "CustomResourceDefinitionVersion.storage",
    "DeviceClass.spec",
    "EndpointSlice.endpoints",
    "HTTPHeader.value",
    "ISCSIPersistentVolumeSource.lun",
    "ISCSIVolumeSource.lun",
    "LimitRangeSpec.limits",
    "NetworkPolicySpec.podSelector",
    "PodFailurePolicy.rules",
    "PodFailurePolicyOnPodConditionsPattern.status",
    "PodFailurePolicyRule.onPodConditions",
    "PreferredSchedulingTerm.preference",
    "PriorityClass.value",
    "ResourceClaim.spec",
    "ResourceClaimTemplate.spec",
    "ResourceClaimTemplateSpec.spec",
    "RoleRef.apiGroup",
    "SleepAction.seconds",
    "StatefulSetSpec.serviceName",
    "Sysctl.value",
    "TokenRequest.audience",
}

# Values that an enum gained after the newest real server, each with its minor version.
LATER_VALUES = {"Toleration.operator": {"Gt": 35, "Lt": 35}}

# Kinds outside any namespace that none of the real servers serves by default.
CLUSTER_SCOPED = {
    "ClusterCIDR",
    "ClusterTrustBundle",
    "DeviceTaintRule",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "PodSecurityPolicy",
    "ResourceClass",
    "ResourcePoolStatusRequest",
    "StorageVersion",
    "StorageVersionMigration",
}
