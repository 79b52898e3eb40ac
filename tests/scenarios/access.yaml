# Who may do what, and who may talk to whom. Here anybody's addition is drift.
helm: [3]
cases:
  Role/one-more-verb:
    manifest: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: one-more-verb}
      rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
    edit: |
      kubectl patch $OBJECT --field-manager access-operator --type json \
        -p '[{op: add, path: /rules/0/verbs/-, value: delete}]'
    drift:
      rules[0].verbs[1]: {live: delete, by: access-operator}

  Role/any-secret:
    manifest: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: any-secret}
      rules: [{apiGroups: [""], resources: [secrets], resourceNames: [own], verbs: [get]}]
    edit: |
      kubectl patch $OBJECT --type json -p '[{op: remove, path: /rules/0/resourceNames}]'
    drift:
      rules[0].resourceNames[0]: {desired: own}

  Role/declared-empty:
    manifest: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: declared-empty}
      rules: []
    edit: |
      kubectl patch $OBJECT \
        -p 'rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]'
    drift:
      rules[0]: {live: {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}}

  RoleBinding/guest:
    manifest: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: guest}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: one-more-verb}
      subjects: [{kind: Group, name: on-call}]
    edit: kubectl set subject $OBJECT --user visitor
    drift:
      subjects[1]: {live: {apiGroup: rbac.authorization.k8s.io, kind: User, name: visitor}}

  NetworkPolicy/deny-all:
    manifest: |
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: deny-all}
      spec: {podSelector: {}, policyTypes: [Ingress]}
    edit: |
      kubectl patch $OBJECT --field-manager policy-operator -p 'spec: {ingress: [{}]}'
    drift:
      spec.ingress[0]: {live: {}, by: policy-operator}

  NetworkPolicy/any-namespace:
    why: An empty selector that appears opens the rule to every namespace.
    manifest: |
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: any-namespace}
      spec:
        podSelector: {}
        ingress: [{from: [{podSelector: {matchLabels: {app: web}}}], ports: [{port: 5432}]}]
    edit: |
      kubectl patch $OBJECT --type json \
        -p '[{op: add, path: /spec/ingress/0/from/0/namespaceSelector, value: {}}]'
    drift:
      spec.ingress[0].from[0].namespaceSelector: {live: {}}

  NetworkPolicy/narrowed-to-nothing:
    manifest: |
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: narrowed-to-nothing}
      spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
    edit: |
      kubectl patch $OBJECT \
        -p 'spec: {podSelector: {matchLabels: {app: none}}, policyTypes: [Ingress]}'
    drift:
      spec.podSelector.matchLabels.app: {live: none}
      spec.policyTypes[1]: {desired: Egress}
