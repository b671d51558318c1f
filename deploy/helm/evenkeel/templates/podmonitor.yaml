{{- if (.Values.podMonitor).enabled }}
{{- if not .Values.readToken }}
{{- fail "/metrics needs a token, and Prometheus should not have the one that writes; add read-token to the Secret, and set readToken=true" }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "evenkeel.name" . }}
  labels: {{- include "evenkeel.labels" . | nindent 4 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "evenkeel.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: api
      authorization:
        credentials: { name: {{ quote .Values.secret }}, key: read-token }
      {{- if .Values.tlsSecret }}
      scheme: https
      tlsConfig: {{ toJson .Values.podMonitor.tlsConfig }}
      {{- end }}
{{- end }}
