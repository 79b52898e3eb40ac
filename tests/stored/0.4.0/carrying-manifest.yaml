---
# Source: app/templates/manifest.yaml
# helm-drift/declared: {"version":1,"patch":[{"op":"replace","path":"/data/size","value":"small"}],"authors":[{"object":{"apiVersion":"v1","kind":"ConfigMap","namespace":"stored","name":"settings"},"managedFields":[{"manager":"tuner","operation":"Update","apiVersion":"v1","time":"2026-12-31T04:22:33Z","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:size":{}}}}]}]}
apiVersion: v1
data:
  mode: strict
  notes: none
  size: tuned
kind: ConfigMap
metadata:
  finalizers:
  - example.com/declared
  name: settings
