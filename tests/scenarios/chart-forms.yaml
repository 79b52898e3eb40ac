# The ways in which a chart can spell an object, and what Helm leaves out of a release.
cases:
  ConfigMap/anchors:
    manifest: |
      # A document of comments alone.
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: anchors
        annotations: &shared {tier: cache, zone: north}
        labels: {app.kubernetes.io/managed-by: Tiller}
      data:
        <<: *shared
        tier: overridden
        released: 2024-02-29
        opens: 08:30
        on: the key becomes true
        404: so does a number
        folded: >-
          one
          line
        kept: |+
          two line ends

        unset:
    edit: |
      kubectl patch $OBJECT -p '{"data": {"true": "edited"}}'
    drift:
      data.true: {desired: the key becomes true, live: edited, by: kubectl-patch}

  Deployment/yaml-one-one:
    pod: |
      enableServiceLinks: no
      shareProcessNamespace: On
      terminationGracePeriodSeconds: 1_200
      securityContext: {runAsUser: 0x3E8, fsGroup: 2.0e+3}
      containers: [{name: main, image: main:1}]
      volumes:
        - {name: keys, secret: {secretName: keys, defaultMode: 0440}}
    edit: |
      kubectl patch $OBJECT --type json \
        -p '[{op: replace, path: /spec/template/spec/volumes/0/secret/defaultMode, value: 440}]'
    drift:
      spec.template.spec.volumes[name=keys].secret.defaultMode: {desired: 288, live: 440}

  ConfigMap/second-item:
    manifest: |
      apiVersion: v1
      kind: List
      items:
        - {apiVersion: v1, kind: ServiceAccount, metadata: {name: first-item}}
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: second-item}, data: {mode: strict}}
    edit: |
      kubectl patch $OBJECT -p '{"data": {"mode": "lax"}}'
    drift:
      data.mode: {desired: strict, live: lax}

  ConfigMap/json:
    manifest: |
      {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json", "namespace": ""},
       "data": {"escaped": "tab\t\u00e9"}}

  ConfigMap/hook:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: hook, annotations: {helm.sh/hook: post-install}}
      data: {step: first}
    edit: kubectl delete $OBJECT

  ConfigMap/elsewhere:
    why: An explicit namespace wins, and a namesake in the release's own is nothing to us.
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: elsewhere, namespace: $NS-annex}
      data: {zone: north}
    setup: |
      kubectl create namespace $NS-annex
      kubectl create configmap elsewhere --from-literal zone=north
    edit: |
      kubectl patch $OBJECT -n $NS-annex -p '{"data": {"zone": "south"}}'
    drift:
      data.zone: {desired: north, live: south}

  ClusterRole/$NS:viewer:
    why: A cluster-scoped kind has no namespace, whatever the chart says.
    manifest: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: {name: "$NS:viewer", namespace: $NS}
    edit: kubectl label $OBJECT reviewed=no
    drift:
      metadata.labels.reviewed: {live: "no", by: kubectl-label}
