apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: alarms.bench.example.com}
spec:
  group: bench.example.com
  scope: Namespaced
  names: {kind: Alarm, plural: alarms}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                rules:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      expression: {type: string}
                      minutes: {type: integer}
                      severity: {type: string, default: warning}
