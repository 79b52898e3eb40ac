apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  finalizers: [example.com/declared]
data:
  mode: {{ .Values.mode }}
  size: small
  notes: none
