helm: {releaseName: web}
diff:
  comparePatches:
    - {apiVersion: apps/v1, kind: Deployment, name: "w.b", namespace: shop, jsonPointers: [/spec]}
    - operations: [{op: remove, path: /spec/replicas, value: x}, {op: ignore}]
targetCustomizations: [{name: edge}]
