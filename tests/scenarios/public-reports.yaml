# Model-written cases, each after the public report that it links.
helm: [4]
conflicts_after_fix: true
crds:
  - {group: argoproj.io, version: v1alpha1, kind: Rollout}
  - {group: gateway.networking.k8s.io, version: v1, kind: HTTPRoute}
  - {group: $NS.example.com, version: v1, kind: Installation}
cases:
  Secret/argocd-secret:
    why: |
      Argo CD generates its own keys, under the name that edits in its console have too.
      https://github.com/argoproj/argo-helm/issues/200
    manifest: |
      {apiVersion: v1, kind: Secret, metadata: {name: argocd-secret}, type: Opaque}
    edit: |
      kubectl patch $OBJECT --field-manager argocd-server \
        -p 'stringData: {server.secretkey: made-up, admin.password: made-up, tls.key: made-up}'
    excused:
      data["admin.password"]: delegated
      data["server.secretkey"]: delegated
      data["tls.key"]: delegated

  Ingress/header-route:
    why: |
      Argo Rollouts puts a header route ahead of the declared path.
      https://github.com/argoproj/argo-rollouts/issues/2829
    manifest: |
      apiVersion: argoproj.io/v1alpha1
      kind: Rollout
      metadata: {name: header-route}
      spec: {strategy: {canary: {trafficRouting: {alb: {ingress: header-route}}}}}
      ---
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: header-route}
      spec:
        rules:
          - host: shop.example.com
            http:
              paths:
                - path: /
                  pathType: Prefix
                  backend: {service: {name: root, port: {name: use-annotation}}}
    edit: |
      kubectl annotate $OBJECT --field-manager rollouts-controller \
        alb.ingress.kubernetes.io/actions.testers=forward \
        alb.ingress.kubernetes.io/conditions.testers=header
      kubectl patch $OBJECT --field-manager rollouts-controller --type json -p '[{op: add,
        path: /spec/rules/0/http/paths/0, value: {path: /, pathType: Prefix,
        backend: {service: {name: testers, port: {name: use-annotation}}}}}]'
    excused:
      metadata.annotations["alb.ingress.kubernetes.io/actions.testers"]: controller
      metadata.annotations["alb.ingress.kubernetes.io/conditions.testers"]: controller
      spec.rules[0].http.paths[0]: controller

  Secret/wiped:
    why: |
      An ExternalSecret replaces all the data with its one key, and would undo a repair.
      https://github.com/external-secrets/external-secrets/issues/2416
    manifest: |
      {apiVersion: v1, kind: Secret, metadata: {name: wiped}, stringData: {session: ours}}
    edit: |
      kubectl patch $OBJECT --field-manager externalsecrets.external-secrets.io/sso \
        -p '{"data": {"session": null}, "stringData": {"client": "theirs"}}'
    excused:
      data.session: delegated
      data.client: delegated

  Secret/merged:
    why: |
      An ExternalSecret writes the real value over the chart's stand-in.
      https://github.com/external-secrets/external-secrets/issues/918
    manifest: |
      {apiVersion: v1, kind: Secret, metadata: {name: merged}, data: {token: Y2hhbmdlbWU=}}
    edit: |
      kubectl patch $OBJECT --field-manager externalsecrets.external-secrets.io/token \
        -p 'stringData: {token: from-the-store}'
    excused:
      data.token: delegated

  HTTPRoute/rule-deleted:
    why: |
      The plugin shifts the weights, as it may, and through a bug deletes a declared rule.
      https://github.com/argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi/issues/208
      https://github.com/argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi/issues/217
    manifest: |
      apiVersion: argoproj.io/v1alpha1
      kind: Rollout
      metadata: {name: rule-deleted}
      spec:
        strategy:
          canary: {trafficRouting: {plugins: {argoproj-labs/gatewayAPI: {httpRoute: rule-deleted}}}}
      ---
      apiVersion: gateway.networking.k8s.io/v1
      kind: HTTPRoute
      metadata: {name: rule-deleted}
      spec:
        rules:
          - {name: split, backendRefs: [{name: stable, weight: 100}, {name: canary, weight: 0}]}
          - {name: opt-in, backendRefs: [{name: canary}]}
    edit: |
      kubectl patch $OBJECT --field-manager gatewayAPI --type merge -p 'spec: {rules: [
        {name: split, backendRefs: [{name: stable, weight: 75}, {name: canary, weight: 25}]}]}'
    drift:
      spec.rules[1]: {desired: {name: opt-in, backendRefs: [{name: canary}]}}
    excused:
      spec.rules[0].backendRefs[0].weight: delegated
      spec.rules[0].backendRefs[1].weight: delegated

  Installation/defaults-in-the-spec:
    why: |
      Calico's operator stores what it computed, over the chart's blanks and in the declared pool.
      https://github.com/tigera/operator/issues/5102
    manifest: |
      apiVersion: $NS.example.com/v1
      kind: Installation
      metadata: {name: defaults-in-the-spec}
      spec: {kubernetesProvider: "", imagePullSecrets: [], ipPools: [{cidr: 10.42.0.0/16}]}
    edit: |
      kubectl patch $OBJECT --field-manager operator --type merge -p 'spec: {imagePullSecrets: null,
        kubernetesProvider: RKE2, ipPools: [{cidr: 10.42.0.0/16, blockSize: 26}]}'
    excused:
      spec.imagePullSecrets: reencoded
      spec.ipPools[0].blockSize: controller
      spec.kubernetesProvider: placeholder

  ServiceAccount/scanner:
    why: |
      OpenShift appends its registry's pull secret to the declared list, and so owns all of it.
      https://github.com/stackrox/stackrox/issues/12124
    manifest: |
      {apiVersion: v1, kind: ServiceAccount, metadata: {name: scanner}, imagePullSecrets: [name: own]}
    edit: |
      kubectl apply --server-side --force-conflicts -f - \
        --field-manager openshift.io/image-registry-pull-secrets_service-account-controller <<'YAML'
      apiVersion: v1
      kind: ServiceAccount
      metadata: {name: scanner}
      imagePullSecrets: [name: own, name: scanner-dockercfg-7tq2w]
      YAML
    excused:
      imagePullSecrets[1]: delegated

  Deployment/asleep:
    why: |
      kube-green stops it outside working hours.
      https://github.com/kube-green/kube-green/issues/259
    spec: {paused: true, replicas: 2}
    edit: |
      kubectl apply --server-side --force-conflicts --field-manager kube-green -f - <<'YAML'
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: asleep}
      spec: {replicas: 0}
      YAML
    excused:
      spec.replicas: delegated

  Deployment/host-alias:
    why: |
      A person pins a host name, where the chart declares no aliases.
      https://github.com/fluxcd/helm-controller/issues/896
    spec: {replicas: 0}
    edit: |
      kubectl patch $OBJECT \
        -p 'spec: {template: {spec: {hostAliases: [{ip: 192.0.2.17, hostnames: [payments]}]}}}'
    drift:
      spec.template.spec.hostAliases[ip=192.0.2.17]: {live: {ip: 192.0.2.17, hostnames: [payments]}}

  CronJob/entrypoint:
    why: |
      A person gives it a command in place of the image's own.
      https://github.com/argoproj/argo-cd/issues/23368
    manifest: |
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: entrypoint}
      spec:
        schedule: 0 2 29 2 *
        jobTemplate:
          spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: main:1}]}}}
    edit: |
      kubectl patch $OBJECT -p 'spec: {jobTemplate: {spec: {template: {spec:
        {containers: [{name: main, command: [sleep]}]}}}}}'
    drift:
      spec.jobTemplate.spec.template.spec.containers[name=main].command[0]: {live: sleep}
