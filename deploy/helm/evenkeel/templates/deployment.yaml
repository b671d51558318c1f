{{- $secret := required "set `secret` to a Secret with the keys store and token" .Values.secret }}
{{- $scheme := empty .Values.tlsSecret | ternary "HTTP" "HTTPS" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "evenkeel.name" . }}
  labels: {{- include "evenkeel.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "evenkeel.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "evenkeel.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.stopDelaySeconds 30 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: evenkeel
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - serve
            - "--listen={{ .Values.ipv6 | ternary "[::]" "0.0.0.0" }}:7420"
            - --name=$(POD_NAME)
            - --namespace={{ .Values.namespace }}
            - --lease={{ .Values.lease }}
            - --retention={{ .Values.retention }}
            - --log-format=json
            - --token-file=/run/secrets/evenkeel/token
            {{- if .Values.readToken }}
            - --read-token-file=/run/secrets/evenkeel/read-token
            {{- end }}
            {{- if .Values.tlsSecret }}
            - --tls-cert=/run/secrets/tls/tls.crt
            - --tls-key=/run/secrets/tls/tls.key
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: EVENKEEL_STORE
              valueFrom: { secretKeyRef: { name: {{ quote $secret }}, key: store } }
          ports:
            - { name: api, containerPort: 7420 }
          # The server answers nothing until its first load has finished.
          startupProbe:
            httpGet: { path: /livez, port: api, scheme: {{ $scheme }} }
            periodSeconds: 2
            failureThreshold: 150
          # A restart cannot mend the store, so only readiness depends on it.
          livenessProbe:
            httpGet: { path: /livez, port: api, scheme: {{ $scheme }} }
            timeoutSeconds: 3
          readinessProbe:
            httpGet: { path: /readyz, port: api, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 3
          # A pod is told to stop while requests are still being sent to it, and the server stops listening at once.
          lifecycle:
            preStop: { exec: { command: [sleep, {{ quote .Values.stopDelaySeconds }}] } }
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets/evenkeel, readOnly: true }
            {{- if .Values.tlsSecret }}
            - { name: tls, mountPath: /run/secrets/tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: secrets, secret: { secretName: {{ quote $secret }} } }
        {{- if .Values.tlsSecret }}
        - { name: tls, secret: { secretName: {{ quote .Values.tlsSecret }} } }
        {{- end }}
