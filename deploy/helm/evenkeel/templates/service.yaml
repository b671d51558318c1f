apiVersion: v1
kind: Service
metadata:
  name: {{ include "evenkeel.name" . }}
  labels: {{- include "evenkeel.labels" . | nindent 4 }}
spec:
  {{- if .Values.ipv6 }}
  ipFamilyPolicy: PreferDualStack
  {{- end }}
  selector: {{- include "evenkeel.labels" . | nindent 4 }}
  ports:
    - { name: api, port: 7420, targetPort: api }
