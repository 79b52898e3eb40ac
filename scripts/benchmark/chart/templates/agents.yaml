{{- range until (int .Values.agents) }}
{{- $name := printf "%s-agent-%d" $.Release.Name . }}
{{- include "account and config" $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "metadata" $name | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes, pods, namespaces], verbs: [get, list, watch]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "metadata" $name | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "metadata" $name | nindent 2 }}
spec:
  selector: {{- include "selector" $name | nindent 4 }}
  template: {{- include "pod" $name | nindent 4 }}
---
apiVersion: bench.example.com/v1
kind: Alarm
metadata: {{- include "metadata" $name | nindent 2 }}
spec:
  rules:
    {{- range until 20 }}
    - {name: rule-{{ . }}, expression: "rate(errors{code='{{ add 500 . }}'}[5m]) > 1", minutes: 5}
    {{- end }}
{{- end }}
