"""A small chart in a workspace, and a task that uses it."""

import json
import textwrap

DEFAULTS = """\
replicas: 1
image: {repository: acme/api, tag: ""}
resources: {}
podLabels: {}
metrics: {enabled: false, port: 9090, labels: {}}
"""
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}-api}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: api}}
  template:
    metadata:
      labels:
        app: api
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      containers:
        - name: api
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default "2.0" }}"
          resources: {{- toYaml .Values.resources | nindent 12 }}
"""
METRICS = """\
{{ if .Values.metrics.enabled }}
apiVersion: v1
kind: Service
metadata: {name: metrics, labels: {{ toJson .Values.metrics.labels }}}
spec: {selector: {app: api}, ports: [{port: {{ .Values.metrics.port }}}]}
{{ end }}
"""
TASK = "@Task shop\nchart: # task\n  path: ../chart\n"


def write_chart(workspace, folder="chart", name="api", version="1.0.0", defaults=DEFAULTS, **templates):
    """With no templates named, it has a Deployment, and a Service that is off."""
    workspace.write(f"{folder}/Chart.yaml", f"apiVersion: v2\nname: {name}\nversion: {version}\n")
    workspace.write(f"{folder}/values.yaml", defaults)
    for key, text in (templates or {"api": DEPLOYMENT, "metrics": METRICS}).items():
        workspace.write(f"{folder}/templates/{key}.yaml", text)
    return workspace


def config_map(name="c", /, **data):
    """A template, each of whose keys holds what a pipeline gives."""
    lines = "".join(f"  {key}: {{{{ {pipeline} | quote }}}}\n" for key, pipeline in data.items())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n{lines}"


def with_values(values):
    return TASK + "  values:\n" + textwrap.indent(textwrap.dedent(values).strip("\n"), "    ") + "\n"


def seen_by_helm(run):
    """The values, from a chart whose one template is `ECHO`."""
    return json.loads(run.manifests[0]["data"]["values"])


ECHO = config_map(values="toJson .Values")


def fake_helm(workspace, monkeypatch, script):
    """A shell script that stands first on PATH. It answers `helm version` by itself."""
    head = '#!/bin/sh\nif [ "$1" = version ]; then echo v4.0.0; exit; fi\n'
    workspace.write("bin/helm", head + script).chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace.root / "bin"), prepend=":")
