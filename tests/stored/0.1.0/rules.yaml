$schema: https://example.com/rules.json
ignore:
  - {release: app, group: "", kind: configmap, namespace: "*", name: "scr{a,e}tch", missing: true}
  - {kind: ConfigMap, paths: [/data/size, 'metadata.labels["example.com/team"]']}
  - {managers: [tuner-*]}
recreate:
  - {kind: ConfigMap, name: settings}
people: [portal]
