{{- range until (int .Values.services) }}
{{- $name := printf "%s-service-%d" $.Release.Name . }}
{{- include "account and config" $name }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "metadata" $name | nindent 2 }}
stringData: {password: {{ sha256sum $name | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "metadata" $name | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps, endpoints], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "metadata" $name | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "metadata" $name | nindent 2 }}
spec:
  replicas: 1
  selector: {{- include "selector" $name | nindent 4 }}
  template: {{- include "pod" $name | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "metadata" $name | nindent 2 }}
spec:
  selector: {app.kubernetes.io/name: {{ $name }}}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "metadata" $name | nindent 2 }}
spec:
  rules:
    - host: {{ $name }}.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $name }}, port: {name: http}}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "metadata" $name | nindent 2 }}
spec:
  maxUnavailable: 1
  selector: {{- include "selector" $name | nindent 4 }}
{{- end }}
