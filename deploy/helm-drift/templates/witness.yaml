{{- if (.Values.witness).enabled }}
{{- $name := include "helm-drift.witnessName" . }}
{{- $authority := .Values.witness.caBundle | b64enc }}
{{- if not .Values.witness.existingSecret }}
{{- /* A new certificate at each upgrade would be refused until the kubelet brings it in. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $ca := genCA "helm-drift witness" 3650 }}
{{- $leaf := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
{{- $authority = index $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "helm-drift.labels" . | nindent 4 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- else if not (or $authority .Values.witness.annotations) }}
{{- fail "witness.existingSecret needs witness.caBundle, or witness.annotations that have it injected" }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "helm-drift.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "helm-drift.selector" . | nindent 4 }}
  ports:
    - name: witness
      port: 443
      targetPort: witness
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "helm-drift.scopedName" . | quote }}
  labels:
    {{- include "helm-drift.labels" . | nindent 4 }}
  {{- with .Values.witness.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: witness.helm-drift.internal
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    # No write ever fails, or waits for long, because of the witness.
    failurePolicy: Ignore
    timeoutSeconds: 1
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, path: /witness}
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
    {{- if not .Values.allNamespaces }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ include "helm-drift.watchedNamespace" . | quote }}
    {{- end }}
    objectSelector:
      matchExpressions: [{key: owner, operator: NotIn, values: [helm-drift]}]
    # Only what the account may watch, and Helm's records, which tell when Helm is at work.
    rules:
      {{- $records := dict "apiGroups" (list "") "resources" (list (print .Values.driver "s")) }}
      {{- range concat (list $records) .Values.rbac.kinds .Values.rbac.extraKinds }}
      {{- $resources := .resources }}
      {{- range .resources }}
      {{- $resources = append $resources (print . "/scale") }}
      {{- end }}
      - apiGroups: {{ toJson .apiGroups }}
        apiVersions: ["*"]
        resources: {{ toJson $resources }}
        operations: [CREATE, UPDATE, DELETE]
        scope: {{ $.Values.allNamespaces | ternary "*" "Namespaced" | quote }}
      {{- end }}
    # Leaves out heartbeats, nodes, and the control plane. Its deletions and scalings are sent all the
    # same: they leave no trace of their author, and would get the name of somebody whose own was
    # refused just before. Each further condition would slow every write.
    matchConditions:
      - name: may-be-a-person
        expression: >-
          !(request.resource.resource in ['events', 'leases', 'nodes'])
          && !request.userInfo.username.startsWith('system:node:')
          && (request.operation == 'DELETE'
          || (has(request.subResource) && request.subResource == 'scale')
          || (!request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
          && !request.userInfo.username.startsWith('system:kube-')
          && request.userInfo.username != 'system:apiserver'))
{{- end }}
