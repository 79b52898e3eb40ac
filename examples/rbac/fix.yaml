# What `helm-drift fix` needs on top of check.yaml. See docs/reference/permissions.md.
#
#   kubectl apply -n NAMESPACE -f check.yaml -f fix.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: helm-drift-fix
rules:
  # The kinds in your releases. Recreation needs more, which docs/reference/permissions.md lists.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [create, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create, patch]
  # The release's history and journal. Without this, give `fix` the flag --no-history.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: helm-drift-fix
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: helm-drift-fix
subjects:
  - kind: ServiceAccount
    name: helm-drift
