{{- define "evenkeel.name" -}}
{{- (contains "evenkeel" .Release.Name | ternary .Release.Name (printf "%s-evenkeel" .Release.Name)) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "evenkeel.labels" -}}
app.kubernetes.io/name: evenkeel
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}
