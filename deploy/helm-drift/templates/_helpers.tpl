{{- define "helm-drift.name" -}}
{{- $name := contains "helm-drift" .Release.Name | ternary .Release.Name (printf "helm-drift-%s" .Release.Name) -}}
{{- if gt (len $name) 63 -}}
{{- $name = printf "%s-%s" (trunc 54 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name | replace "." "-" -}}
{{- end -}}

{{- define "helm-drift.selector" -}}
app.kubernetes.io/name: helm-drift
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "helm-drift.labels" -}}
{{ include "helm-drift.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes the root, and optionally a `suffix` of the name, more `labels` and `annotations`. */}}
{{- define "helm-drift.metadata" -}}
name: {{ print (include "helm-drift.name" .root) (.suffix | default "") | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "helm-drift.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "helm-drift.account" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "helm-drift.name" .) -}}
{{- else -}}
{{- required "serviceAccount.name is needed when serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end -}}

{{- define "helm-drift.watchedNamespace" -}}
{{- if and .Values.allNamespaces .Values.namespace -}}
{{- fail "set either allNamespaces or namespace" -}}
{{- end -}}
{{- .Values.namespace | default .Release.Namespace -}}
{{- end -}}

{{- define "helm-drift.job" -}}
{{- .Values.metrics.job | default (printf "%s/%s" .Release.Namespace (include "helm-drift.name" .)) -}}
{{- end -}}

{{/* For objects in a scope that installs in several namespaces may share. */}}
{{- define "helm-drift.scopedName" -}}
{{- printf "%s.%s" (include "helm-drift.name" .) .Release.Namespace -}}
{{- end -}}

{{/* Of the witness's Service and Secret. That of a Service has at most 63 characters. */}}
{{- define "helm-drift.witnessName" -}}
{{- $name := include "helm-drift.name" . -}}
{{- gt (len $name) 55 | ternary (printf "%s-%s" (trunc 46 $name) (sha256sum $name | trunc 8)) $name -}}-witness
{{- end -}}

{{/* Empty for no. Before Kubernetes 1.30, no policy could keep the account to the journals. */}}
{{- define "helm-drift.witnessWritesJournals" -}}
{{- $hasPolicies := semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version -}}
{{- if and (.Values.witness).enabled (.Values.witness).journals (or $hasPolicies .Values.fix.enabled) }}yes{{ end -}}
{{- end -}}
