{{/* Each takes the name of a component. */}}

{{- define "metadata" -}}
name: {{ . }}
labels:
  app.kubernetes.io/name: {{ . }}
  app.kubernetes.io/part-of: bench
  app.kubernetes.io/version: "1.0.0"
{{- end }}

{{- define "selector" -}}
matchLabels: {app.kubernetes.io/name: {{ . }}}
{{- end }}

{{/* With quantities that the server respells and zero values that it drops, as real charts have. */}}
{{- define "pod" -}}
metadata:
  labels: {app.kubernetes.io/name: {{ . }}}
  annotations: {checksum/config: {{ sha256sum . | quote }}}
spec:
  serviceAccountName: {{ . }}
  hostNetwork: false
  nodeSelector: {}
  securityContext: {runAsNonRoot: true, fsGroup: 2000}
  containers:
    - name: main
      image: example.com/{{ . }}:1.0.0
      args: [--config, /etc/app/routes.conf, --listen, ":8080"]
      ports:
        - {name: http, containerPort: 8080}
        - {name: metrics, containerPort: 9090}
      env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        {{- range until 8 }}
        - {name: OPTION_{{ . }}, value: "{{ . }}"}
        {{- end }}
      resources:
        requests: {cpu: 0.25, memory: 0.5Gi}
        limits: {cpu: 1000m, memory: 1024Mi}
      readinessProbe: {httpGet: {path: /ready, port: http}, initialDelaySeconds: 0}
      livenessProbe: {httpGet: {path: /live, port: http}, periodSeconds: 20}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: config, mountPath: /etc/app, readOnly: true}
        - {name: scratch, mountPath: /tmp, readOnly: false}
  volumes:
    - {name: config, configMap: {name: {{ . }}}}
    - {name: scratch, emptyDir: {}}
{{- end }}

{{/* A ServiceAccount, and a ConfigMap of about 10 kB. */}}
{{- define "account and config" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "metadata" . | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "metadata" . | nindent 2 }}
data:
  mode: fast
  routes.conf: |
    {{- range until 120 }}
    route /api/v1/items/{{ . }} upstream=pool-{{ mod . 7 }} retries=3 key={{ print $ . | sha256sum | trunc 24 }}
    {{- end }}
{{- end }}
