# A `false`, `0`, `""` or `{}` that the server stores means something, and so does its loss.
cases:
  Deployment/unhardened:
    pod: |
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 0
      hostIPC: false
      containers:
        - name: main
          image: main:1
          securityContext: {allowPrivilegeEscalation: false, runAsGroup: 0, runAsUser: 7}
    edit: |
      kubectl patch $OBJECT --type json -p '[
        {op: remove, path: /spec/template/spec/automountServiceAccountToken},
        {op: remove, path: /spec/template/spec/terminationGracePeriodSeconds},
        {op: replace, path: /spec/template/spec/containers/0/securityContext, value: {runAsUser: 0}}]'
    drift:
      spec.template.spec.automountServiceAccountToken: {desired: false}
      spec.template.spec.terminationGracePeriodSeconds: {desired: 0, live: 30}
      spec.template.spec.containers[name=main].securityContext.allowPrivilegeEscalation:
        {desired: false}
      spec.template.spec.containers[name=main].securityContext.runAsGroup: {desired: 0}
      spec.template.spec.containers[name=main].securityContext.runAsUser: {desired: 7, live: 0}

  Deployment/switched:
    why: The server drops `false` here, yet a change from or to it is a change.
    pod: |
      hostPID: false
      containers:
        - name: main
          image: main:1
          volumeMounts: [{name: conf, mountPath: /etc/conf, readOnly: true}]
      volumes: [{name: conf, emptyDir: {}}]
    edit: |
      kubectl patch $OBJECT --type json -p '[
        {op: add, path: /spec/template/spec/hostPID, value: true},
        {op: add, path: /spec/template/spec/containers/0/volumeMounts/0/readOnly, value: false}]'
    drift:
      spec.template.spec.hostPID: {desired: false, live: true}
      spec.template.spec.containers[name=main].volumeMounts[mountPath=/etc/conf].readOnly:
        {desired: true}

  Deployment/switched-by-a-controller:
    why: A declared value counts whoever changed it.
    pod: |
      hostNetwork: false
      containers: [{name: main, image: main:1}]
    edit: |
      kubectl patch $OBJECT --field-manager net-tuner \
        -p 'spec: {template: {spec: {hostNetwork: true}}}'
    drift:
      spec.template.spec.hostNetwork: {desired: false, live: true, by: net-tuner}

  Deployment/blank-variable-filled:
    pod: |
      containers: [{name: main, image: main:1, env: [{name: PROXY, value: ""}]}]
    edit: kubectl set env $OBJECT PROXY=squid
    drift:
      spec.template.spec.containers[name=main].env[name=PROXY].value: {desired: "", live: squid}

  ServiceAccount/tokenless:
    manifest: |
      apiVersion: v1
      kind: ServiceAccount
      metadata: {name: tokenless, labels: {audited: ""}}
      automountServiceAccountToken: false
    edit: |
      kubectl patch $OBJECT -p '{"automountServiceAccountToken": null,
        "metadata": {"labels": {"audited": null}}}'
    drift:
      automountServiceAccountToken: {desired: false}
      metadata.labels.audited: {desired: ""}

  PodDisruptionBudget/every-pod:
    why: An empty selector selects every pod, and an absent one none.
    manifest: |
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: every-pod}
      spec: {maxUnavailable: 0, selector: {}}
    edit: |
      kubectl patch $OBJECT --type merge -p 'spec: {selector: null, maxUnavailable: null}'
    drift:
      spec.maxUnavailable: {desired: 0}
      spec.selector: {desired: {}}

  ResourceQuota/no-balancers:
    manifest: |
      apiVersion: v1
      kind: ResourceQuota
      metadata: {name: no-balancers}
      spec: {hard: {services.loadbalancers: "0", services: "5"}}
    edit: |
      kubectl patch $OBJECT -p 'spec: {hard: {services.loadbalancers: null}}'
    drift:
      spec.hard["services.loadbalancers"]: {desired: "0"}
