# What all Ray tasks share.
apiVersion: kubeply/v1
kind: Profile
metadata: {name: ray}
roles:
  head:
    rayStartParams: {num-cpus: 0} # keeps tasks off the head
    container:
      resources: {limits: {cpu: 2, memory: 8Gi}}
overrides:
  # `spec` is the workload's own, so a shared layer says which type it means.
  - when: {type: RayJob}
    spec:
      # kubeply adds `shutdownAfterJobFinishes`, without which this TTL would never start.
      ttlSecondsAfterFinished: 3600 # an hour to read the logs, which go with the cluster
      activeDeadlineSeconds: 86400
      submitterConfig: {backoffLimit: 2}
