# Runs the main process under a secrets injector, which resolves `op://` references in the environment.
# As a `command`, this prefix would stop a RayJob from being submitted. As a `wrapper` it goes round
# whatever each kind runs: the task's own command, or KubeRay's `ray start`.
apiVersion: kubeply/v1
kind: Profile
metadata: {name: secrets}
overrides:
  - when: {role: "!submitter"} # the submitter only talks to the Ray head, and needs no token
    wrapper: [/op/bin/op, run, --]
    pod:
      volumes: [{name: op, emptyDir: {}}]
      initContainers:
        - name: install-op
          image: ${{ vars.registry }}/tools/op:2.30.3
          command: [cp, /usr/local/bin/op, /op/bin/op]
          volumeMounts: [{name: op, mountPath: /op/bin}]
    container:
      volumeMounts: [{name: op, mountPath: /op/bin, readOnly: true}]
      env:
        - name: OP_SERVICE_ACCOUNT_TOKEN
          valueFrom: {secretKeyRef: {name: op-token, key: token}}
