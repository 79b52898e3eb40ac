{{- $namespace := include "helm-drift.watchedNamespace" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "helm-drift.metadata" (dict "root" .) | nindent 2 }}
spec:
  # There is no leader election: two would tell of everything twice, and both repair it.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "helm-drift.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "helm-drift.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "helm-drift.account" . | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: watch
          {{- with .Values.image }}
          {{- if .digest }}
          image: {{ printf "%s@%s" .repository .digest | quote }}
          {{- else }}
          image: {{ printf "%s:%s" .repository (.tag | default $.Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - watch
            {{- range .Values.releases }}
            - {{ quote . }}
            {{- end }}
            - {{ .Values.allNamespaces | ternary "--all-namespaces" (print "--namespace=" $namespace) }}
            {{- with .Values.selector }}
            - {{ print "--selector=" . | quote }}
            {{- end }}
            - --output={{ .Values.output }}
            - {{ printf "--listen=%s:%d" .Values.metrics.address (int .Values.metrics.port) | quote }}
            - --rules=/etc/helm-drift/rules.yaml
            {{- if .Values.events }}
            - --events
            {{- end }}
            {{- if (.Values.witness).enabled }}
            - {{ printf "--witness=%s:%d" .Values.metrics.address (int .Values.witness.port) | quote }}
            - --tls-cert-file=/etc/witness/tls.crt
            - --tls-key-file=/etc/witness/tls.key
            {{- if not .Values.allNamespaces }}
            {{- /* A Role cannot read these, so this very release would be unknown. */}}
            {{- range list "ValidatingWebhookConfiguration" "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" }}
            - --ignore={{ . }}/{{ include "helm-drift.scopedName" $ }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- with .Values.fix }}
            {{- if .enabled }}
            - --fix
            - --fix-after={{ .after }}
            {{- if .restart }}
            - --restart
            {{- end }}
            {{- if .recreate }}
            - --recreate
            {{- end }}
            {{- if .pruneSecrets }}
            - --prune-secrets
            {{- end }}
            {{- if .backups.everything }}
            - --backup-dir=/var/lib/helm-drift/backups
            {{- end }}
            {{- else if not (or $.Values.events (include "helm-drift.witnessWritesJournals" $)) }}
            - --read-only
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: HELM_DRIVER
              value: {{ .Values.driver }}
            - name: HOME
              value: /tmp
            - name: XDG_CACHE_HOME
              value: /var/cache
            - name: XDG_STATE_HOME
              value: /var/lib
            {{- with .Values.notify.existingSecret }}
            - name: HELM_DRIFT_NOTIFY_URL
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: {{ quote $.Values.notify.key }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ int .Values.metrics.port }}
            {{- if (.Values.witness).enabled }}
            - name: witness
              containerPort: {{ int .Values.witness.port }}
            {{- end }}
          # It answers while the API server is away, which a restart would not mend.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # The whole folder: the kubelet never updates a file that is mounted by subPath.
            - {name: rules, mountPath: /etc/helm-drift, readOnly: true}
            - {name: cache, mountPath: /var/cache/helm-drift}
            - {name: state, mountPath: /var/lib/helm-drift}
            - {name: tmp, mountPath: /tmp}
            {{- if (.Values.witness).enabled }}
            - {name: witness, mountPath: /etc/witness, readOnly: true}
            {{- end }}
      volumes:
        {{- if (.Values.witness).enabled }}
        - name: witness
          secret:
            secretName: {{ .Values.witness.existingSecret | default (include "helm-drift.witnessName" .) | quote }}
        {{- end }}
        - name: rules
          configMap:
            name: {{ include "helm-drift.name" . }}-rules
        - name: cache
          emptyDir: {}
        - name: state
          {{- with .Values.fix.backups.existingClaim }}
          persistentVolumeClaim:
            claimName: {{ quote . }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
