apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  mode: {{ .Values.mode }}
  size: small
  salt: x{{ randAlphaNum 16 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: scratch
