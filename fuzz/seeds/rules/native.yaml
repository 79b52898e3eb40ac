ignore:
  - {release: web, group: apps, kind: "{Job,Deploy*}", namespace: "[a-z]?", name: "**", missing: true}
  - paths: ["spec.containers[name=web].*", /spec/replicas]
    managers: [kube*]
recreate: [{kind: Job}]
people: [portal]
