# Source: web/templates/settings.yaml
---
apiVersion: v1
kind: Secret
metadata: &meta
  name: web
  labels: {app: "web\u00e9\'", 'on': yes, b:}
stringData:
  <<: [*meta, {mode: 0644}]
  ? script
  : |-
    echo one
  folded: >+2
     two

numbers: [0x1F, 1_000, 1e3, -.5, ~, !!str 1, !!binary aGk=, !!float 2, !<tag:a> b]
...
--- # a list
apiVersion: v1
kind: ConfigMapList
items:
- metadata: {name: one, namespace: shop}
- metadata: {generateName: two-}
