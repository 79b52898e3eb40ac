# The least that `helm-drift check` needs in one namespace. See docs/reference/permissions.md.
#
#   kubectl apply -n NAMESPACE -f check.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: helm-drift
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: helm-drift-check
rules:
  # Helm's record of each release.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
  # To tell an autoscaler's replicas from a person's.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list]
  # The kinds in your releases. These are those of examples/shop.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: helm-drift-check
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: helm-drift-check
subjects:
  - kind: ServiceAccount
    name: helm-drift
