{{- /* RBAC cannot limit `create` to some names, and this can. With `fix`, the account writes Secrets anyway. */}}
{{- if and .Values.rbac.create (include "helm-drift.witnessWritesJournals" .) (not .Values.fix.enabled) }}
{{- $name := include "helm-drift.scopedName" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "helm-drift.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [{{ .Values.driver }}s]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: helm-drift
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "helm-drift.account" . }}'
    # A check confirms drift by a dry run.
    - name: for-real
      expression: "!has(request.dryRun) || !request.dryRun"
  validations:
    - expression: >-
        object.metadata.name.startsWith('helm-drift.journal.')
        {{- if eq .Values.driver "secret" }}
        && object.type == 'helm-drift/journal'
        {{- end }}
        && object.metadata.labels['owner'] == 'helm-drift'
      message: helm-drift may write only its journals
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "helm-drift.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
