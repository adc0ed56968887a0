{{- /* What all pods of a cluster share is serialised once, as the inside of a mapping. */}}
{{- define "fields" }}{{ toJson . | trimPrefix "{" | trimSuffix "}" }}{{ end }}

{{- define "template" -}}
{"spec": { {{ .common.pod }},
  {{- if hasKey .resources.limits .common.gpu }} {{ .common.gpuPod }},{{ end }}
  {{- if .once }} "restartPolicy": "Never",{{ end }} "containers": [{"name": "{{ .name }}", {{ .common.container }},
  {{- .own }}, "resources": {{ toJson .resources }}}]}}
{{- end }}

{{- $shared := .Values }}
{{- $cluster := .Values.cluster }}
{{- $common := dict
  "pod" (include "fields" (merge (dict) $shared.pod $cluster.pod))
  "container" (include "fields" (omit $shared.container "env"))
  "gpuPod" (include "fields" $shared.gpuPod)
  "gpu" $shared.gpu }}

{{- range $file := .Files.Glob "tasks/*" }}
{{- $task := fromJson (toString $file) }}
{{- $runFolder := dict "name" "RUN_FOLDER" "value" (print $shared.runFolder $task.name) }}
{{- $byName := dict }}
{{- range $item := concat $cluster.env (list $runFolder) $shared.container.env $task.env }}
{{- $byName = set $byName $item.name $item }}
{{- end }}
{{- $own := printf `"image": %q, "env": %s` $task.image (toJson (values $byName)) }}
{{- if ne $task.kind "RayJob" }}{{ $own = printf `%s, "command": ["python", %q]` $own $task.script }}{{ end }}
---
apiVersion: {{ index $shared.apiVersions $task.kind }}
kind: {{ $task.kind }}
metadata:
  name: {{ $task.name }}
  namespace: {{ $cluster.namespace }}
spec:
{{- if eq $task.kind "Job" }}
  template: {{ template "template" dict "common" $common "own" $own "name" "main" "resources" $task.resources "once" true }}
{{- else if eq $task.kind "PyTorchJob" }}
  {{- $template := include "template" (dict "common" $common "own" $own "name" "pytorch" "resources" $task.resources) }}
  runPolicy:
    backoffLimit: 2
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template: {{ $template }}
    Worker:
      replicas: {{ $task.workers }}
      template: {{ $template }}
{{- else }}
  entrypoint: python {{ $task.script }}
  shutdownAfterJobFinishes: true
  submitterPodTemplate: {{ template "template" dict "common" $common "own" $own "name" "ray-job-submitter" "resources" $shared.helperResources "once" true }}
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template: {{ template "template" dict "common" $common "own" $own "name" "ray-head" "resources" $shared.helperResources }}
    workerGroupSpecs:
      - groupName: worker
        replicas: {{ $task.workers }}
        rayStartParams: {}
        template: {{ template "template" dict "common" $common "own" $own "name" "ray-worker" "resources" $task.resources }}
{{- end }}
{{- end }}
