apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  CURRENCY: {{ .Values.currency | quote }}
  LOG_LEVEL: info
