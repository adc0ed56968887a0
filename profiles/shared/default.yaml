# An ordinary PodTemplate. Being called `default`, it lies under every task without being named.
# It sets no `command`: on Ray that would replace what KubeRay generates. See secrets.yaml.
apiVersion: v1
kind: PodTemplate
metadata: {name: default}
template:
  spec:
    containers:
      - name: default # defaults for every container, sidecars too
        env:
          - {name: LOG_LEVEL, value: info}
