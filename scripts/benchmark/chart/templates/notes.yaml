{{- range $number := until (int .Values.notes) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: note-{{ $number }}
data:
  text: {{ repeat 100 "a line of settings. " | quote }}
{{- end }}
