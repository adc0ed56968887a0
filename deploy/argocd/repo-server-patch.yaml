# Adds the kubeply sidecar to Argo CD's repo server. Set the image, then:
#   kubectl patch deployment argocd-repo-server --namespace argocd --patch-file repo-server-patch.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: kubeply
          image: registry.example.com/kubeply-argocd:0.2.0
          command: [/var/run/argocd/argocd-cmp-server]
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            # Argo CD unpacks the repository here. It must not be the repo server's own /tmp.
            - {name: kubeply-tmp, mountPath: /tmp}
      volumes:
        - {name: kubeply-tmp, emptyDir: {}}
