{{- define "helm-drift.roleMetadata" -}}
name: {{ include "helm-drift.scopedName" . | quote }}
{{- if not .Values.allNamespaces }}
namespace: {{ include "helm-drift.watchedNamespace" . | quote }}
{{- end }}
labels:
  {{- include "helm-drift.labels" . | nindent 2 }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $kind := .Values.allNamespaces | ternary "ClusterRole" "Role" }}
{{- $verbs := list "get" "list" "watch" }}
{{- if .Values.fix.enabled }}
{{- $verbs = concat $verbs (list "create" "patch") (.Values.fix.recreate | ternary (list "delete") list) }}
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "helm-drift.roleMetadata" . | nindent 2 }}
rules:
  # Helm's record of each release.
  - apiGroups: [""]
    resources: [{{ .Values.driver }}s]
    verbs: [get, list, watch]
  # To tell an autoscaler's replicas from a person's.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list, watch]
  {{- range concat .Values.rbac.kinds .Values.rbac.extraKinds }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: {{ toJson $verbs }}
  {{- end }}
  {{- if or .Values.fix.enabled (include "helm-drift.witnessWritesJournals" .) }}
  # The history of repairs, and the names in the journals.
  - apiGroups: [""]
    resources: [{{ .Values.driver }}s]
    verbs: [create, patch]
  {{- end }}
  {{- if .Values.events }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "helm-drift.roleMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ (include "helm-drift.roleMetadata" . | fromYaml).name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "helm-drift.account" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
