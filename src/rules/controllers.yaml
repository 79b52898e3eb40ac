# The known controllers: programs that change what charts declare, as part of their job.
# docs/reference/controllers.md is generated from this file. CONTRIBUTING.md says how to add a row.
#
# controller  The product's name.
# managers    The field managers that it writes as.
# sources     Links that show those names, and whatever all its rows share.
# writes      One row for each thing that it does:
#   purpose   Completes the sentence "The controller ...". Reports show it.
#   kinds     KIND.GROUP, or KIND alone for the core group.
#   name      Optional: a glob for the object's name.
#   paths     The fields that it writes.
#   only      Optional: `added`, if it adds what is at these paths and changes nothing declared.
#   value     Optional: the one value that it writes.
#   removes   Optional: `true`, if it also removes what is declared at these paths.
#   when      Optional: what invites it. One of the list is enough.
#   sources   Links that show the fields.
#
# `name`, `paths`, `only`, `value` and `when` mean what they do in a rules file: see docs/reference/rules.md.

- controller: Argo Rollouts
  managers: [rollouts-controller]
  sources:
    - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/Dockerfile
  writes:
    # A Rollout in another namespace is not seen. The controller also drops a weighted destination
    # that is neither stable nor canary, which stays drift.
    - purpose: shifts traffic during a canary
      kinds: [VirtualService.networking.istio.io]
      paths:
        - spec.http[*].route[*].weight
        - spec.tls[*].route[*].weight
        - spec.tcp[*].route[*].weight
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.istio.virtualService.name
              - spec.strategy.canary.trafficRouting.istio.virtualServices[*].name
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/istio/istio.go
    - purpose: adds header, mirror and experiment routes during a canary
      kinds: [VirtualService.networking.istio.io]
      paths:
        - spec.http[*]
        - spec.http[*].route[*]
        - spec.tls[*].route[*]
        - spec.tcp[*].route[*]
      only: added
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.istio.virtualService.name
              - spec.strategy.canary.trafficRouting.istio.virtualServices[*].name
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/istio/istio.go
    - purpose: points subsets at a revision
      kinds: [DestinationRule.networking.istio.io]
      paths:
        - spec.subsets[*].labels["rollouts-pod-template-hash"]
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.istio.destinationRule.name
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/istio/istio.go
    # The map is atomic, so even an added key needs a row.
    - purpose: points a Service at a revision
      kinds: [Service]
      paths:
        - spec.selector["rollouts-pod-template-hash"]
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.stableService
              - spec.strategy.canary.canaryService
              - spec.strategy.canary.pingPong.pingService
              - spec.strategy.canary.pingPong.pongService
              - spec.strategy.blueGreen.activeService
              - spec.strategy.blueGreen.previewService
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/service.go
    - purpose: shifts traffic during a canary
      kinds: [Ingress.networking.k8s.io]
      paths:
        - metadata.annotations[alb.ingress.kubernetes.io/actions.*]
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.alb.ingress
              - spec.strategy.canary.trafficRouting.alb.ingresses[*]
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/alb/alb.go
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/utils/ingress/ingress.go
    - purpose: shifts traffic during a canary
      kinds: [TraefikService.traefik.io, TraefikService.traefik.containo.us]
      paths:
        - spec.weighted.services[*].weight
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.traefik.weightedTraefikServiceName
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/traefik/traefik.go
    - purpose: shifts traffic during a canary
      kinds: [ApisixRoute.apisix.apache.org]
      paths:
        - spec.http[*].backends[*].weight
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.apisix.route.name
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/apisix/apisix.go
    # No `when`: the Rollout names a VirtualService, and only that names the router.
    - purpose: shifts traffic during a canary
      kinds: [VirtualRouter.appmesh.k8s.aws]
      paths:
        - spec.routes[*].httpRoute.action.weightedTargets[*].weight
        - spec.routes[*].http2Route.action.weightedTargets[*].weight
        - spec.routes[*].grpcRoute.action.weightedTargets[*].weight
        - spec.routes[*].tcpRoute.action.weightedTargets[*].weight
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/appmesh/appmesh.go
    # No `value`: with `scaleDown: progressively` it also writes the counts on the way to 0.
    - purpose: scales down the Deployment that it replaces
      kinds: [Deployment.apps]
      paths:
        - spec.replicas
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.workloadRef.name
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/scale_utils.go
    # It also drops a declared subset that is neither stable nor canary, which stays drift.
    - purpose: adds subsets during an experiment
      kinds: [DestinationRule.networking.istio.io]
      paths:
        - spec.subsets[*]
      only: added
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.istio.destinationRule.name
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/istio/istio.go
    - purpose: adds header routes during a canary
      kinds: [Ingress.networking.k8s.io]
      paths:
        - spec.rules[*].http.paths[*]
      only: added
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.alb.ingress
              - spec.strategy.canary.trafficRouting.alb.ingresses[*]
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/alb/alb.go
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/utils/ingress/wrapper.go
    - purpose: points a virtual node at a revision
      kinds: [VirtualNode.appmesh.k8s.aws]
      paths:
        - spec.podSelector.matchLabels["rollouts-pod-template-hash"]
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.appMesh.virtualNodeGroup.canaryVirtualNodeRef.name
              - spec.strategy.canary.trafficRouting.appMesh.virtualNodeGroup.stableVirtualNodeRef.name
      sources:
        - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/rollout/trafficrouting/appmesh/appmesh.go

- controller: Argo Rollouts Gateway API plugin
  # The plugin is a process of its own, saved under the second half of argoproj-labs/gatewayAPI.
  managers: [gatewayAPI]
  sources:
    - https://github.com/argoproj/argo-rollouts/blob/9f8d111d8f8e3e88b6d7f8bbdf62fd3cd863ef9d/utils/config/config.go
    - https://github.com/argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi/blob/96c63fd7666a7cc9ab1fe19477cd0751550230ab/pkg/plugin/plugin.go
  # A route that the Rollout picks by a label selector is not matched: `when` cannot say that.
  writes:
    - purpose: shifts traffic during a canary
      kinds: [HTTPRoute.gateway.networking.k8s.io]
      paths:
        - spec.rules[*].backendRefs[*].weight
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].httpRoute
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].httpRoutes[*].name
      sources:
        - https://github.com/argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi/blob/96c63fd7666a7cc9ab1fe19477cd0751550230ab/pkg/plugin/httproute.go
    - purpose: adds header routes during a canary
      kinds: [HTTPRoute.gateway.networking.k8s.io]
      paths:
        - spec.rules[*]
      only: added
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].httpRoute
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].httpRoutes[*].name
      sources:
        - https://github.com/argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi/blob/96c63fd7666a7cc9ab1fe19477cd0751550230ab/pkg/plugin/httproute.go
    - purpose: shifts traffic during a canary
      kinds: [GRPCRoute.gateway.networking.k8s.io]
      paths:
        - spec.rules[*].backendRefs[*].weight
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].grpcRoute
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].grpcRoutes[*].name
      sources:
        - https://github.com/argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi/blob/96c63fd7666a7cc9ab1fe19477cd0751550230ab/pkg/plugin/grpcroute.go
    - purpose: adds header routes during a canary
      kinds: [GRPCRoute.gateway.networking.k8s.io]
      paths:
        - spec.rules[*]
      only: added
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].grpcRoute
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].grpcRoutes[*].name
      sources:
        - https://github.com/argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi/blob/96c63fd7666a7cc9ab1fe19477cd0751550230ab/pkg/plugin/grpcroute.go
    - purpose: shifts traffic during a canary
      kinds: [TCPRoute.gateway.networking.k8s.io]
      paths:
        - spec.rules[*].backendRefs[*].weight
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].tcpRoute
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].tcpRoutes[*].name
      sources:
        - https://github.com/argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi/blob/96c63fd7666a7cc9ab1fe19477cd0751550230ab/pkg/plugin/tcproute.go
    - purpose: shifts traffic during a canary
      kinds: [TLSRoute.gateway.networking.k8s.io]
      paths:
        - spec.rules[*].backendRefs[*].weight
      when:
        - namedBy:
            apiVersion: argoproj.io/v1alpha1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].tlsRoute
              - spec.strategy.canary.trafficRouting.plugins["argoproj-labs/gatewayAPI"].tlsRoutes[*].name
      sources:
        - https://github.com/argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi/blob/96c63fd7666a7cc9ab1fe19477cd0751550230ab/pkg/plugin/tlsroute.go

- controller: Flagger
  managers: [flagger]
  sources:
    - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/Dockerfile
  writes:
    - purpose: parks the target between releases
      kinds: [Deployment.apps]
      paths:
        - spec.replicas
      when:
        - namedBy:
            apiVersion: flagger.app/v1beta1
            kind: Canary
            paths:
              - spec.targetRef.name
      sources:
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/canary/deployment_controller.go
    # The map is atomic, so even an added key needs a row.
    - purpose: parks the target between releases
      kinds: [DaemonSet.apps]
      paths:
        - spec.template.spec.nodeSelector["flagger.app/scale-to-zero"]
      when:
        - namedBy:
            apiVersion: flagger.app/v1beta1
            kind: Canary
            paths:
              - spec.targetRef.name
      sources:
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/canary/daemonset_controller.go
    - purpose: points the Service at the primary
      kinds: [Service]
      removes: true
      paths:
        - spec.selector
        - spec.ports
      when:
        - namedBy:
            apiVersion: flagger.app/v1beta1
            kind: Canary
            paths:
              - spec.targetRef.name
              - spec.service.name
      sources:
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/router/kubernetes_default.go
    - purpose: takes over the route of the same name
      kinds: [VirtualService.networking.istio.io, HTTPRoute.gateway.networking.k8s.io]
      removes: true
      paths:
        - spec
      when:
        - namedBy:
            apiVersion: flagger.app/v1beta1
            kind: Canary
            paths:
              - spec.targetRef.name
              - spec.service.name
      sources:
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/router/istio.go
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/router/gateway_api.go
    - purpose: shifts traffic during a canary
      kinds: [Service.serving.knative.dev]
      paths:
        - spec.traffic
      when:
        - namedBy:
            apiVersion: flagger.app/v1beta1
            kind: Canary
            paths:
              - spec.targetRef.name
      sources:
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/router/knative.go
    - purpose: pauses the scaler between releases
      kinds: [ScaledObject.keda.sh]
      removes: true
      paths:
        - metadata.annotations["autoscaling.keda.sh/paused-replicas"]
      when:
        - namedBy:
            apiVersion: flagger.app/v1beta1
            kind: Canary
            paths:
              - spec.autoscalerRef.name
      sources:
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/canary/scaled_object_reconciler.go
    # On all but a TrafficSplit it also replaces the labels and annotations, which stays drift.
    - purpose: takes over the route of the same name
      kinds: [TraefikService.traefik.io, HTTPProxy.projectcontour.io, RouteTable.gateway.solo.io, TrafficSplit.split.smi-spec.io]
      removes: true
      paths:
        - spec
      when:
        - namedBy:
            apiVersion: flagger.app/v1beta1
            kind: Canary
            paths:
              - spec.targetRef.name
              - spec.service.name
      sources:
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/router/traefik.go
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/router/contour.go
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/router/gloo.go
        - https://github.com/fluxcd/flagger/blob/15bd6ad555e6c935da55f0ab95977be74c149bd6/pkg/router/smi.go

- controller: Kruise Rollouts
  managers: [kruise-rollout]
  sources:
    - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/main.go
  writes:
    # Its webhook also sets spec.paused, which is recorded under whoever wrote the object.
    - purpose: releases a workload in batches
      kinds: [Deployment.apps]
      removes: true
      paths:
        - spec.paused
        - spec.strategy
        - spec.minReadySeconds
        - spec.progressDeadlineSeconds
      when:
        - namedBy:
            apiVersion: rollouts.kruise.io/v1beta1
            kind: Rollout
            paths:
              - spec.workloadRef.name
      sources:
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/pkg/controller/batchrelease/control/partitionstyle/deployment/control.go
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/pkg/controller/batchrelease/control/bluegreenstyle/deployment/control.go
    - purpose: releases a workload in batches
      kinds: [StatefulSet.apps]
      removes: true
      paths:
        - spec.updateStrategy.rollingUpdate.partition
      when:
        - namedBy:
            apiVersion: rollouts.kruise.io/v1beta1
            kind: Rollout
            paths:
              - spec.workloadRef.name
      sources:
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/pkg/controller/batchrelease/control/partitionstyle/statefulset/control.go
    - purpose: releases a workload in batches
      kinds: [StatefulSet.apps.kruise.io, DaemonSet.apps.kruise.io]
      removes: true
      paths:
        - spec.updateStrategy.rollingUpdate.partition
        - spec.updateStrategy.rollingUpdate.paused
      when:
        - namedBy:
            apiVersion: rollouts.kruise.io/v1beta1
            kind: Rollout
            paths:
              - spec.workloadRef.name
      sources:
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/pkg/controller/batchrelease/control/partitionstyle/statefulset/control.go
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/pkg/controller/batchrelease/control/partitionstyle/daemonset/control.go
    - purpose: releases a workload in batches
      kinds: [CloneSet.apps.kruise.io]
      removes: true
      paths:
        - spec.updateStrategy.partition
        - spec.updateStrategy.paused
        - spec.updateStrategy.maxSurge
        - spec.updateStrategy.maxUnavailable
        - spec.minReadySeconds
      when:
        - namedBy:
            apiVersion: rollouts.kruise.io/v1beta1
            kind: Rollout
            paths:
              - spec.workloadRef.name
      sources:
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/pkg/controller/batchrelease/control/partitionstyle/cloneset/control.go
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/pkg/controller/batchrelease/control/bluegreenstyle/cloneset/control.go
    # No `when`: the Rollout names the workload, not the autoscaler.
    - purpose: detaches the autoscaler during a blue-green release
      kinds: [HorizontalPodAutoscaler.autoscaling]
      paths:
        - spec.scaleTargetRef.name
      sources:
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/pkg/controller/batchrelease/control/bluegreenstyle/hpa/hpa.go
    - purpose: shifts traffic during a canary
      kinds: [HTTPRoute.gateway.networking.k8s.io]
      paths:
        - spec.rules
      when:
        - namedBy:
            apiVersion: rollouts.kruise.io/v1beta1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRoutings[*].gateway.httpRouteName
              - spec.strategy.blueGreen.trafficRoutings[*].gateway.httpRouteName
      sources:
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/pkg/trafficrouting/network/gateway/gateway.go
    - purpose: shifts traffic during a canary
      kinds: [VirtualService.networking.istio.io]
      paths:
        - spec.http
      when:
        - namedBy:
            apiVersion: rollouts.kruise.io/v1beta1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRoutings[*].customNetworkRefs[*].name
              - spec.strategy.blueGreen.trafficRoutings[*].customNetworkRefs[*].name
      sources:
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/lua_configuration/networking.istio.io/VirtualService/trafficRouting.lua
    - purpose: adds a canary subset
      kinds: [DestinationRule.networking.istio.io]
      paths:
        - spec.subsets[name=canary]
      when:
        - namedBy:
            apiVersion: rollouts.kruise.io/v1beta1
            kind: Rollout
            paths:
              - spec.strategy.canary.trafficRoutings[*].customNetworkRefs[*].name
              - spec.strategy.blueGreen.trafficRoutings[*].customNetworkRefs[*].name
      sources:
        - https://github.com/openkruise/rollouts/blob/9dd6279dff3549d10a26c33e9f5a537320d29d2d/lua_configuration/networking.istio.io/DestinationRule/trafficRouting.lua

- controller: Kargo
  managers: [kargo]
  sources:
    - https://github.com/akuity/kargo/blob/012c4c78059cdf5195746320674eae84f6b9443a/Dockerfile
    - https://github.com/akuity/kargo/blob/0ef6d2d49b3164c7b8b7d13473512ac12c665879/pkg/promotion/runner/builtin/argocd_updater.go
  writes:
    - purpose: promotes a revision or an image
      kinds: [Application.argoproj.io]
      paths:
        - spec.source.targetRevision
        - spec.source.helm.parameters
        - spec.source.kustomize.images
        - spec.sources[*].targetRevision
        - spec.sources[*].helm.parameters
        - spec.sources[*].kustomize.images
      when:
        - annotation: kargo.akuity.io/authorized-stage

- controller: kube-downscaler
  # These are the names of its HTTP library, old and new, which other programs use too.
  managers: [pykube-ng, new-pykube]
  sources:
    - https://github.com/caas-team/py-kube-downscaler/blob/a1e034911bde9a9fee5a3ddca0513819efbe65ad/kube_downscaler/scaler.py
    - https://github.com/caas-team/new-pykube/blob/31f80505bb42d07b759f69c102883bd720cf2590/pykube/http.py
    - https://github.com/caas-team/new-pykube/blob/0acc18c456c09c1d55097c78285f5fa9e48422a4/pykube/http.py
  # No `when`: an annotation of the namespace, or a cluster-wide flag, is enough to invite it.
  writes:
    - purpose: scales down outside working hours
      kinds: [Deployment.apps, StatefulSet.apps, Rollout.argoproj.io, Stack.zalando.org]
      paths:
        - spec.replicas
    - purpose: suspends jobs outside working hours
      kinds: [CronJob.batch, Job.batch]
      paths:
        - spec.suspend
    - purpose: scales down outside working hours
      kinds: [HorizontalPodAutoscaler.autoscaling]
      paths:
        - spec.minReplicas
    - purpose: scales down outside working hours
      kinds: [PodDisruptionBudget.policy]
      paths:
        - spec.minAvailable
        - spec.maxUnavailable
    - purpose: scales down outside working hours
      kinds: [AutoscalingRunnerSet.actions.github.com]
      paths:
        - spec.minRunners
    - purpose: scales down outside working hours
      kinds: [ScaledObject.keda.sh]
      paths:
        - metadata.annotations["autoscaling.keda.sh/paused-replicas"]
    - purpose: scales down outside working hours
      kinds: [DaemonSet.apps]
      paths:
        - spec.template.spec.nodeSelector["kube-downscaler-non-existent"]

- controller: GoKubeDownscaler
  managers: [gokubedownscaler]
  sources:
    - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/build/kubedownscaler/Dockerfile
  # No `when`: an annotation of the namespace, or a cluster-wide flag, is enough to invite it.
  writes:
    - purpose: scales down outside working hours
      kinds: [Deployment.apps, StatefulSet.apps, Rollout.argoproj.io, Stack.zalando.org, Prometheus.monitoring.coreos.com, KafkaConnect.kafka.strimzi.io, KafkaBridge.kafka.strimzi.io, KafkaMirrorMaker2.kafka.strimzi.io]
      paths:
        - spec.replicas
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/deployments.go
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/statefulsets.go
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/rollouts.go
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/stacks.go
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/prometheuses.go
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/kafkaconnects.go
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/kafkabridges.go
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/kafkamirrormaker2s.go
    - purpose: suspends jobs outside working hours
      kinds: [CronJob.batch, Job.batch]
      paths:
        - spec.suspend
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/cronjobs.go
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/jobs.go
    - purpose: scales down outside working hours
      kinds: [HorizontalPodAutoscaler.autoscaling]
      paths:
        - spec.minReplicas
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/horizontalpodautoscalers.go
    - purpose: scales down outside working hours
      kinds: [PodDisruptionBudget.policy]
      paths:
        - spec.minAvailable
        - spec.maxUnavailable
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/poddisruptionbudgets.go
    - purpose: scales down outside working hours
      kinds: [AutoscalingRunnerSet.actions.github.com]
      paths:
        - spec.minRunners
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/autoscalingrunnersets.go
    - purpose: scales down outside working hours
      kinds: [ScaledObject.keda.sh]
      paths:
        - metadata.annotations["autoscaling.keda.sh/paused-replicas"]
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/scaledobjects.go
    - purpose: scales down outside working hours
      kinds: [DaemonSet.apps]
      paths:
        - spec.template.spec.nodeSelector["downscaler/match-none"]
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/daemonsets.go
    - purpose: scales down outside working hours
      kinds: [postgresql.acid.zalan.do]
      paths:
        - spec.numberOfInstances
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/postgresqls.go
    - purpose: releases load balancers outside working hours
      kinds: [Service]
      paths:
        - spec.type
      value: ClusterIP
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/services.go
    - purpose: releases load balancers outside working hours
      kinds: [Ingress.networking.k8s.io]
      paths:
        - spec.ingressClassName
      value: kube-downscaler-ingress-class
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/ingresses.go
    - purpose: releases load balancers outside working hours
      kinds: [Gateway.gateway.networking.k8s.io]
      paths:
        - spec.gatewayClassName
      value: kube-downscaler-gateway-class
      sources:
        - https://github.com/caas-team/GoKubeDownscaler/blob/5dc73ca5edcea9b9a6a823e8c97921f7de5ced0e/internal/pkg/scalable/gateways.go

- controller: kube-green
  managers: [kube-green]
  sources:
    - https://github.com/kube-green/kube-green/blob/1045c7062173af5b204863ccd533567aa0492584/cmd/main.go
    - https://github.com/kube-green/kube-green/blob/1045c7062173af5b204863ccd533567aa0492584/internal/controller/sleepinfo/resource/resource.go
    - https://github.com/kube-green/kube-green/blob/1045c7062173af5b204863ccd533567aa0492584/api/v1alpha1/defaultpatches.go
  # No `when`: any SleepInfo in the namespace invites it, without naming the object.
  writes:
    - purpose: puts a namespace to sleep
      kinds: [Deployment.apps, StatefulSet.apps]
      paths:
        - spec.replicas
    - purpose: puts a namespace to sleep
      kinds: [CronJob.batch]
      paths:
        - spec.suspend

- controller: SleepCycles
  managers: [runner]
  sources:
    - https://github.com/rekuberate-io/sleepcycles/blob/fb490bb67bb6d271212a1a906f963bc057d0020a/Dockerfile.runners
    - https://github.com/rekuberate-io/sleepcycles/blob/fb490bb67bb6d271212a1a906f963bc057d0020a/runners/runner.go
    - https://github.com/rekuberate-io/sleepcycles/blob/fb490bb67bb6d271212a1a906f963bc057d0020a/controllers/sleepcycle_controller.go
  writes:
    - purpose: shuts workloads down on a schedule
      kinds: [Deployment.apps, StatefulSet.apps]
      paths:
        - spec.replicas
      when:
        - label: rekuberate.io/sleepcycle
    - purpose: shuts workloads down on a schedule
      kinds: [CronJob.batch]
      paths:
        - spec.suspend
      when:
        - label: rekuberate.io/sleepcycle
    - purpose: shuts workloads down on a schedule
      kinds: [HorizontalPodAutoscaler.autoscaling]
      paths:
        - spec.maxReplicas
      when:
        - label: rekuberate.io/sleepcycle

- controller: Snorlax
  managers: [manager]
  sources:
    - https://github.com/moonbeam-nyc/snorlax/blob/0eb63dfb76d0bdb0473bf09e40b8c03884762c1c/operator/Dockerfile
    - https://github.com/moonbeam-nyc/snorlax/blob/0eb63dfb76d0bdb0473bf09e40b8c03884762c1c/operator/internal/controller/sleepschedule_controller.go
    - https://github.com/moonbeam-nyc/snorlax/blob/0eb63dfb76d0bdb0473bf09e40b8c03884762c1c/operator/api/v1beta1/sleepschedule_types.go
  writes:
    - purpose: puts a Deployment to sleep on a schedule
      kinds: [Deployment.apps]
      paths:
        - spec.replicas
      when:
        - namedBy:
            apiVersion: snorlax.moonbeam.nyc/v1beta1
            kind: SleepSchedule
            paths:
              - spec.deployments[*].name
    - purpose: points an Ingress at its wake-up page
      kinds: [Ingress.networking.k8s.io]
      paths:
        - spec.rules[*].http.paths
      when:
        - namedBy:
            apiVersion: snorlax.moonbeam.nyc/v1beta1
            kind: SleepSchedule
            paths:
              - spec.ingresses[*].name

- controller: Kueue
  managers: [kueue]
  sources:
    - https://github.com/kubernetes-sigs/kueue/blob/2e452b6c11d754d56018f048c9b91647846b40f6/pkg/util/useragent/useragent.go
    - https://github.com/kubernetes-sigs/kueue/blob/033c1c7197e9292e204b6c08754f921e8e7ab7aa/pkg/podset/podset.go
  # A job without a queue name is not matched, although a default queue or
  # manageJobsWithoutQueueName also invites it.
  writes:
    # The two counts change only under partial admission.
    - purpose: starts and stops queued jobs
      kinds: [Job.batch]
      paths:
        - spec.suspend
        - spec.parallelism
        - spec.completions
        - spec.template.spec.nodeSelector
        - spec.template.spec.tolerations
        - spec.template.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
        - annotation: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/00b345ff74d7e239a85819c5ee3213ae4a954d5b/pkg/controller/jobs/job/job_controller.go
    - purpose: starts and stops queued jobs
      kinds: [JobSet.jobset.x-k8s.io]
      paths:
        - spec.suspend
        - spec.replicatedJobs[*].template.spec.template.spec.nodeSelector
        - spec.replicatedJobs[*].template.spec.template.spec.tolerations
        - spec.replicatedJobs[*].template.spec.template.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
        - annotation: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/00caa3119fc1a03a94ead6465e16cafbb7b831db/pkg/controller/jobs/jobset/jobset_controller.go
    - purpose: starts and stops queued jobs
      kinds: [RayCluster.ray.io]
      paths:
        - spec.suspend
        - spec.headGroupSpec.template.spec.nodeSelector
        - spec.headGroupSpec.template.spec.tolerations
        - spec.headGroupSpec.template.spec.schedulingGates
        - spec.workerGroupSpecs[*].template.spec.nodeSelector
        - spec.workerGroupSpecs[*].template.spec.tolerations
        - spec.workerGroupSpecs[*].template.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
        - annotation: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/00b345ff74d7e239a85819c5ee3213ae4a954d5b/pkg/controller/jobs/raycluster/raycluster_controller.go
    - purpose: starts and stops queued jobs
      kinds: [RayJob.ray.io]
      paths:
        - spec.rayClusterSpec.headGroupSpec.template.spec.nodeSelector
        - spec.rayClusterSpec.headGroupSpec.template.spec.tolerations
        - spec.rayClusterSpec.headGroupSpec.template.spec.schedulingGates
        - spec.rayClusterSpec.workerGroupSpecs[*].template.spec.nodeSelector
        - spec.rayClusterSpec.workerGroupSpecs[*].template.spec.tolerations
        - spec.rayClusterSpec.workerGroupSpecs[*].template.spec.schedulingGates
        - spec.submitterPodTemplate.spec.nodeSelector
        - spec.submitterPodTemplate.spec.tolerations
        - spec.submitterPodTemplate.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/rayjob/rayjob_controller.go
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/raycluster/common.go
    - purpose: starts and stops queued jobs
      kinds: [PyTorchJob.kubeflow.org]
      paths:
        - spec.runPolicy.suspend
        - spec.pytorchReplicaSpecs.*.template.spec.nodeSelector
        - spec.pytorchReplicaSpecs.*.template.spec.tolerations
        - spec.pytorchReplicaSpecs.*.template.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/kubeflowjob/kubeflowjob_controller.go
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/jobs/pytorchjob/pytorchjob_controller.go
    - purpose: starts and stops queued jobs
      kinds: [TFJob.kubeflow.org]
      paths:
        - spec.runPolicy.suspend
        - spec.tfReplicaSpecs.*.template.spec.nodeSelector
        - spec.tfReplicaSpecs.*.template.spec.tolerations
        - spec.tfReplicaSpecs.*.template.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/kubeflowjob/kubeflowjob_controller.go
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/jobs/tfjob/tfjob_controller.go
    - purpose: starts and stops queued jobs
      kinds: [XGBoostJob.kubeflow.org]
      paths:
        - spec.runPolicy.suspend
        - spec.xgbReplicaSpecs.*.template.spec.nodeSelector
        - spec.xgbReplicaSpecs.*.template.spec.tolerations
        - spec.xgbReplicaSpecs.*.template.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/kubeflowjob/kubeflowjob_controller.go
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/jobs/xgboostjob/xgboostjob_controller.go
    - purpose: starts and stops queued jobs
      kinds: [PaddleJob.kubeflow.org]
      paths:
        - spec.runPolicy.suspend
        - spec.paddleReplicaSpecs.*.template.spec.nodeSelector
        - spec.paddleReplicaSpecs.*.template.spec.tolerations
        - spec.paddleReplicaSpecs.*.template.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/kubeflowjob/kubeflowjob_controller.go
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/jobs/paddlejob/paddlejob_controller.go
    - purpose: starts and stops queued jobs
      kinds: [JAXJob.kubeflow.org]
      paths:
        - spec.runPolicy.suspend
        - spec.jaxReplicaSpecs.*.template.spec.nodeSelector
        - spec.jaxReplicaSpecs.*.template.spec.tolerations
        - spec.jaxReplicaSpecs.*.template.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/kubeflowjob/kubeflowjob_controller.go
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/kubeflow/jobs/jaxjob/jaxjob_controller.go
    - purpose: starts and stops queued jobs
      kinds: [MPIJob.kubeflow.org]
      paths:
        - spec.runPolicy.suspend
        - spec.mpiReplicaSpecs.*.template.spec.nodeSelector
        - spec.mpiReplicaSpecs.*.template.spec.tolerations
        - spec.mpiReplicaSpecs.*.template.spec.schedulingGates
      when:
        - label: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/mpijob/mpijob_controller.go
    - purpose: starts and stops queued jobs
      kinds: [AppWrapper.workload.codeflare.dev]
      paths:
        - spec.components[*].podSetInfos
      when:
        - label: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/appwrapper/appwrapper_controller.go
    # These two kinds leave `suspend` out when it is false.
    - purpose: starts and stops queued jobs
      kinds: [RayJob.ray.io, AppWrapper.workload.codeflare.dev]
      removes: true
      paths:
        - spec.suspend
      when:
        - label: kueue.x-k8s.io/queue-name
      sources:
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/rayjob/rayjob_controller.go
        - https://github.com/kubernetes-sigs/kueue/blob/ff69552e79ad21652c36caa97038382e55625cf7/pkg/controller/jobs/appwrapper/appwrapper_controller.go

- controller: kubernetes-cronhpa-controller
  managers: [kubernetes-cronhpa-controller]
  sources:
    - https://github.com/AliyunContainerService/kubernetes-cronhpa-controller/blob/31c63bed635f92f7d3fc0cdbcf0274c186e37382/Dockerfile
    - https://github.com/AliyunContainerService/kubernetes-cronhpa-controller/blob/31c63bed635f92f7d3fc0cdbcf0274c186e37382/pkg/controller/cronjob.go
  writes:
    - purpose: moves an autoscaler's bounds on a schedule
      kinds: [HorizontalPodAutoscaler.autoscaling]
      paths:
        - spec.minReplicas
        - spec.maxReplicas
      when:
        - namedBy:
            apiVersion: autoscaling.alibabacloud.com/v1beta1
            kind: CronHorizontalPodAutoscaler
            paths:
              - spec.scaleTargetRef.name

- controller: Tortoise
  managers: [manager]
  sources:
    - https://github.com/mercari/tortoise/blob/6aafa97ad7ba5ba80a80f492e7d7ee884c35e961/Dockerfile
    - https://github.com/mercari/tortoise/blob/6aafa97ad7ba5ba80a80f492e7d7ee884c35e961/pkg/hpa/service.go
    - https://github.com/mercari/tortoise/blob/6aafa97ad7ba5ba80a80f492e7d7ee884c35e961/api/v1beta3/tortoise_types.go
  writes:
    - purpose: tunes an autoscaler
      kinds: [HorizontalPodAutoscaler.autoscaling]
      paths:
        - spec.minReplicas
        - spec.maxReplicas
        - spec.metrics
        - spec.behavior
      when:
        - namedBy:
            apiVersion: autoscaling.mercari.com/v1beta3
            kind: Tortoise
            paths:
              - spec.targetRefs.horizontalPodAutoscalerName

- controller: Sablier
  managers: [sablier]
  sources:
    - https://github.com/sablierapp/sablier/blob/ace263514d71a7c2614a79fd51fccba2ca39e5e7/build/Dockerfile
  writes:
    # It changes only the first container, which a path cannot say.
    - purpose: lowers limits while a workload is idle
      kinds: [Deployment.apps, StatefulSet.apps]
      paths:
        - spec.template.spec.containers[*].resources.limits.cpu
        - spec.template.spec.containers[*].resources.limits.memory
      when:
        - label: sablier.idle.*
        - annotation: sablier.idle.*
        - label: sablier.active.*
        - annotation: sablier.active.*
      sources:
        - https://github.com/sablierapp/sablier/blob/ace263514d71a7c2614a79fd51fccba2ca39e5e7/pkg/provider/kubernetes/resource_scale.go
        - https://github.com/sablierapp/sablier/blob/ace263514d71a7c2614a79fd51fccba2ca39e5e7/pkg/sablier/labels.go
    # No `when`: the proxy's configuration can name the database.
    - purpose: hibernates an idle database
      kinds: [Cluster.postgresql.cnpg.io]
      paths:
        - metadata.annotations["cnpg.io/hibernation"]
      sources:
        - https://github.com/sablierapp/sablier/blob/ace263514d71a7c2614a79fd51fccba2ca39e5e7/pkg/provider/kubernetes/cnpgcluster_hibernate.go

- controller: KubeElasti
  managers: [manager]
  sources:
    - https://github.com/truefoundry/KubeElasti/blob/9bf20bebf461f0021f8475bdb1b5dd7ace46951f/operator/Dockerfile
    - https://github.com/truefoundry/KubeElasti/blob/9bf20bebf461f0021f8475bdb1b5dd7ace46951f/pkg/scaling/scale_handler.go
  writes:
    - purpose: pauses the scaler while a service is at zero
      kinds: [ScaledObject.keda.sh]
      removes: true
      paths:
        - metadata.annotations["autoscaling.keda.sh/paused"]
        - metadata.annotations["autoscaling.keda.sh/paused-replicas"]
      when:
        - namedBy:
            apiVersion: elasti.truefoundry.com/v1alpha1
            kind: ElastiService
            paths:
              - spec.autoscaler.name

- controller: Ray autoscaler
  managers: [python-requests]
  sources:
    - https://github.com/ray-project/ray/blob/008ab354322c9f2975a2a4591083abb9f4ed7eaf/python/ray/autoscaler/_private/kuberay/node_provider.py
    - https://github.com/ray-project/ray/blob/0015ee12ec1c97c4730ac0608d5edf5452d4dbf8/doc/source/cluster/kubernetes/user-guides/configuring-autoscaling.md
    - https://github.com/psf/requests/blob/05100d053ea4549254a0c555ab8f3b962c024243/src/requests/utils.py
  writes:
    # The manager is a plain HTTP client, so this row outranks the Person role. No `when`: the
    # invitation is the object's own spec.enableInTreeAutoscaling.
    - purpose: scales worker groups
      kinds: [RayCluster.ray.io]
      paths:
        - spec.workerGroupSpecs[*].replicas
        - spec.workerGroupSpecs[*].scaleStrategy

- controller: Elastic Cloud on Kubernetes
  managers: [elastic-operator]
  sources:
    - https://github.com/elastic/cloud-on-k8s/issues/8975
    - https://github.com/elastic/cloud-on-k8s/blob/0449f62a751edb5cf186996d3d52eff4a5645dd5/pkg/controller/autoscaling/elasticsearch/reconcile.go
    - https://github.com/elastic/cloud-on-k8s/blob/06e12d53ed4fae7ac831cf3befa7300b8481d172/pkg/apis/autoscaling/v1alpha1/elasticsearch_types.go
  writes:
    - purpose: autoscales node sets
      kinds: [Elasticsearch.elasticsearch.k8s.elastic.co]
      paths:
        - spec.nodeSets[*].count
        - spec.nodeSets[*].resources
        - spec.nodeSets[*].podTemplate.spec.containers[name=elasticsearch].resources
        - spec.nodeSets[*].volumeClaimTemplates[*].spec.resources.requests.storage
      when:
        - namedBy:
            apiVersion: autoscaling.k8s.elastic.co/v1alpha1
            kind: ElasticsearchAutoscaler
            paths:
              - spec.elasticsearchRef.name

- controller: Actions Runner Controller
  managers: [manager]
  sources:
    - https://github.com/actions/actions-runner-controller/blob/2ee6b3b8e8d2781c2f2bd4f0033fbb436465c5c1/Dockerfile
    - https://github.com/actions/actions-runner-controller/blob/2ee6b3b8e8d2781c2f2bd4f0033fbb436465c5c1/controllers/actions.summerwind.net/horizontalrunnerautoscaler_controller.go
  writes:
    - purpose: autoscales runners
      kinds: [RunnerDeployment.actions.summerwind.dev, RunnerSet.actions.summerwind.dev]
      paths:
        - spec.replicas
      when:
        - namedBy:
            apiVersion: actions.summerwind.dev/v1alpha1
            kind: HorizontalRunnerAutoscaler
            paths:
              - spec.scaleTargetRef.name

- controller: Agones
  managers: [controller]
  sources:
    - https://github.com/googleforgames/agones/blob/b19d5fe780b0d08f9e4cc0403c962acdcae199a8/cmd/controller/Dockerfile
    - https://github.com/googleforgames/agones/blob/b19d5fe780b0d08f9e4cc0403c962acdcae199a8/pkg/fleetautoscalers/controller.go
  writes:
    - purpose: autoscales a fleet of game servers
      kinds: [Fleet.agones.dev]
      paths:
        - spec.replicas
      when:
        - namedBy:
            apiVersion: autoscaling.agones.dev/v1
            kind: FleetAutoscaler
            paths:
              - spec.fleetName

- controller: Cluster API Provider AWS
  managers: [cluster-api-provider-aws-controller]
  sources:
    - https://github.com/kubernetes-sigs/cluster-api-provider-aws/blob/2cf09d78547d32975570a4b9ba5496bdfe26abeb/main.go
    - https://github.com/kubernetes-sigs/cluster-api-provider-aws/blob/2cf09d78547d32975570a4b9ba5496bdfe26abeb/exp/controllers/awsmachinepool_controller.go
    - https://github.com/kubernetes-sigs/cluster-api-provider-aws/blob/2cf09d78547d32975570a4b9ba5496bdfe26abeb/pkg/cloud/services/eks/nodegroup.go
  writes:
    - purpose: copies the size of an autoscaled node pool
      kinds: [MachinePool.cluster.x-k8s.io]
      paths:
        - spec.replicas
      when:
        - annotation: cluster.x-k8s.io/replicas-managed-by

- controller: Cluster API Provider Azure
  managers: [cluster-api-provider-azure-manager]
  sources:
    - https://github.com/kubernetes-sigs/cluster-api-provider-azure/blob/69ec3a40a818ccbc32b8ce88c84609404d8cb7a2/main.go
    - https://github.com/kubernetes-sigs/cluster-api-provider-azure/blob/69ec3a40a818ccbc32b8ce88c84609404d8cb7a2/azure/scope/machinepool.go
    - https://github.com/kubernetes-sigs/cluster-api-provider-azure/blob/69ec3a40a818ccbc32b8ce88c84609404d8cb7a2/azure/services/agentpools/agentpools.go
    - https://github.com/kubernetes-sigs/cluster-api-provider-azure/blob/69ec3a40a818ccbc32b8ce88c84609404d8cb7a2/controllers/azureasomanagedmachinepool_controller.go
  writes:
    # On an autoscaled AKS pool it sets the annotation by itself. That pool is matched only if the
    # chart declares the annotation too.
    - purpose: copies the size of an autoscaled node pool
      kinds: [MachinePool.cluster.x-k8s.io]
      paths:
        - spec.replicas
      when:
        - annotation: cluster.x-k8s.io/replicas-managed-by

- controller: Knative Eventing
  managers: [controller]
  sources:
    - https://github.com/knative/eventing/blob/0da620d74bfc7860b83c305af76caefc37f5ec55/config/core/deployments/controller.yaml
    - https://github.com/knative/eventing/blob/0da620d74bfc7860b83c305af76caefc37f5ec55/config/core/deployments/pingsource-mt-adapter.yaml
    - https://github.com/knative/eventing/blob/037b86d502657a7e1f485d2181aad074cb498f3f/pkg/reconciler/pingsource/pingsource.go
  writes:
    # The manager is generic, so the row needs its `name`.
    - purpose: starts and configures its ping adapter
      kinds: [Deployment.apps]
      name: pingsource-mt-adapter
      removes: true
      paths:
        - spec.replicas
        - spec.template.spec.containers[name=dispatcher].env

- controller: addon-resizer
  managers: [pod_nanny]
  sources:
    - https://github.com/kubernetes/autoscaler/blob/01bfc5f05aa26cb22b86c38abb09fa314cd9aeb6/addon-resizer/Dockerfile
    - https://github.com/kubernetes/autoscaler/blob/0aa7321352369657cabfe6fffa9733cbd091f216/addon-resizer/nanny/main/pod_nanny.go
    - https://github.com/kubernetes/autoscaler/blob/002fe023dee32d852afb41adb368f981b22cbfd3/addon-resizer/nanny/kubernetes_client.go
  writes:
    # No `when`: its own flags name the workload.
    - purpose: sizes a container to the cluster
      kinds: [Deployment.apps]
      removes: true
      paths:
        - spec.template.spec.containers[*].resources

- controller: cluster-proportional-vertical-autoscaler
  managers: [cpvpa]
  sources:
    - https://github.com/kubernetes-sigs/cluster-proportional-vertical-autoscaler/blob/05dc06842fbaa02f89c4bf2d278c0064054d1b28/Makefile
    - https://github.com/kubernetes-sigs/cluster-proportional-vertical-autoscaler/blob/0a6d5f2a4c84df2d3e9714a7add7ba80382db9ff/pkg/autoscaler/k8sclient/k8sclient.go
  writes:
    # No `when`: its own flags name the workload.
    - purpose: sizes a container to the cluster
      kinds: [Deployment.apps, DaemonSet.apps, ReplicaSet.apps]
      paths:
        - spec.template.spec.containers[*].resources

- controller: Keel
  managers: [keel]
  sources:
    - https://github.com/keel-hq/keel/blob/6ac9dc5cfec1fa53c4d95972c00e5f670b988bf4/Dockerfile
    - https://github.com/keel-hq/keel/blob/6ac9dc5cfec1fa53c4d95972c00e5f670b988bf4/provider/kubernetes/updates.go
    - https://github.com/keel-hq/keel/blob/6ac9dc5cfec1fa53c4d95972c00e5f670b988bf4/provider/kubernetes/kubernetes.go
    - https://github.com/keel-hq/keel/blob/6ac9dc5cfec1fa53c4d95972c00e5f670b988bf4/internal/policy/policy.go
  writes:
    - purpose: follows new image tags
      kinds: [Deployment.apps, StatefulSet.apps, DaemonSet.apps]
      paths:
        - spec.template.spec.containers[*].image
        - spec.template.spec.initContainers[*].image
        - spec.template.spec.volumes[*].image.reference
        - metadata.annotations["kubernetes.io/change-cause"]
      when:
        - annotation: keel.sh/policy
        - label: keel.sh/policy
        - annotation: keel.observer/policy
        - label: keel.observer/policy
    - purpose: follows new image tags
      kinds: [CronJob.batch]
      paths:
        - spec.jobTemplate.spec.template.spec.containers[*].image
        - spec.jobTemplate.spec.template.spec.initContainers[*].image
        - metadata.annotations["kubernetes.io/change-cause"]
      when:
        - annotation: keel.sh/policy
        - label: keel.sh/policy
        - annotation: keel.observer/policy
        - label: keel.observer/policy

# Its name counts as a person's, since the console's edits have it too.
- controller: Argo CD
  managers: [argocd-server]
  sources:
    - https://github.com/argoproj/argo-cd/blob/dfa7920178dd4e4f5db8131ecb1f629ba895570b/util/settings/settings.go
  writes:
    - purpose: generates its own keys when it starts
      kinds: [Secret]
      name: argocd-secret
      paths:
        - data["server.secretkey"]
        - data["admin.password"]
        - data["admin.passwordMtime"]
        - data["tls.crt"]
        - data["tls.key"]
      only: added

- controller: Argo CD Image Updater
  managers: [argocd-image-updater]
  sources:
    - https://github.com/argoproj-labs/argocd-image-updater/blob/da7ee951ba952306d23f74f852b5de7bebc6f95c/Dockerfile
    - https://github.com/argoproj-labs/argocd-image-updater/blob/da7ee951ba952306d23f74f852b5de7bebc6f95c/pkg/argocd/argocd.go
  writes:
    # Versions 0.x. Later ones write as `manager`.
    - purpose: follows new image tags
      kinds: [Application.argoproj.io]
      paths:
        - spec.source.helm.parameters
        - spec.source.kustomize.images
        - spec.sources[*].helm.parameters
        - spec.sources[*].kustomize.images
      when:
        - annotation: argocd-image-updater.argoproj.io/image-list

- controller: Argo CD Image Updater
  managers: [manager]
  sources:
    - https://github.com/argoproj-labs/argocd-image-updater/blob/de2cfec67880a232bbdfce81c985796251be242a/Dockerfile
    - https://github.com/argoproj-labs/argocd-image-updater/blob/de2cfec67880a232bbdfce81c985796251be242a/pkg/argocd/argocd.go
    - https://github.com/argoproj-labs/argocd-image-updater/blob/de2cfec67880a232bbdfce81c985796251be242a/api/v1alpha1/imageupdater_types.go
  writes:
    # An ImageUpdater's namePattern may be a glob, but `namedBy` looks for the name itself.
    - purpose: follows new image tags
      kinds: [Application.argoproj.io]
      paths:
        - spec.source.helm.parameters
        - spec.source.kustomize.images
        - spec.sources[*].helm.parameters
        - spec.sources[*].kustomize.images
      when:
        - annotation: argocd-image-updater.argoproj.io/image-list
        - namedBy:
            apiVersion: argocd-image-updater.argoproj.io/v1alpha1
            kind: ImageUpdater
            paths:
              - spec.applicationRefs[*].namePattern

- controller: OpenShift image triggers
  managers: [openshift-controller-manager]
  sources:
    - https://github.com/openshift/openshift-controller-manager/blob/011ec45a226f07fd3a582bda4071140139c00dbe/Dockerfile.rhel
    - https://github.com/openshift/openshift-controller-manager/blob/014441244fe6db2ef7ed6a39d74ad371b64c5f8f/pkg/cmd/controller/image.go
  writes:
    - purpose: follows an image stream
      kinds: [Deployment.apps, StatefulSet.apps, DaemonSet.apps]
      paths:
        - spec.template.spec.containers[*].image
        - spec.template.spec.initContainers[*].image
      when:
        - annotation: image.openshift.io/triggers
      sources:
        - https://github.com/quarkusio/quarkus/issues/42747
    - purpose: follows an image stream
      kinds: [CronJob.batch]
      paths:
        - spec.jobTemplate.spec.template.spec.containers[*].image
        - spec.jobTemplate.spec.template.spec.initContainers[*].image
      when:
        - annotation: image.openshift.io/triggers
      sources:
        - https://github.com/quarkusio/quarkus/issues/42747
    # No `when`: the invitation is the object's own spec.triggers.
    - purpose: follows an image stream
      kinds: [DeploymentConfig.apps.openshift.io]
      paths:
        - spec.template.spec.containers[*].image
        - spec.template.spec.initContainers[*].image
        - spec.triggers[*].imageChangeParams.lastTriggeredImage
      sources:
        - https://github.com/openshift/openshift-controller-manager/blob/071b34b64ea82e87014bccb2ed14f6c2cf4ac9fe/pkg/image/trigger/deploymentconfigs/deploymentconfigs.go

- controller: Percona Operator for MySQL (XtraDB Cluster)
  managers: [percona-xtradb-cluster-operator]
  sources:
    - https://github.com/percona/percona-xtradb-cluster-operator/blob/b3b0b10a7c2af9e7f8c61a1810fb51a10a12c631/build/Dockerfile
    - https://github.com/percona/percona-xtradb-cluster-operator/blob/b3b0b10a7c2af9e7f8c61a1810fb51a10a12c631/pkg/controller/pxc/version.go
  writes:
    # No `when`: the invitation is the object's own spec.upgradeOptions.apply.
    - purpose: upgrades a database automatically
      kinds: [PerconaXtraDBCluster.pxc.percona.com]
      paths:
        - spec.pxc.image
        - spec.haproxy.image
        - spec.proxysql.image
        - spec.backup.image
        - spec.pmm.image
        - spec.logcollector.image

- controller: Percona Operator for MongoDB
  managers: [percona-server-mongodb-operator]
  sources:
    - https://github.com/percona/percona-server-mongodb-operator/blob/b15af50030bfc5558813b86b160e87fd304a409c/build/Dockerfile
    - https://github.com/percona/percona-server-mongodb-operator/blob/b15af50030bfc5558813b86b160e87fd304a409c/pkg/controller/perconaservermongodb/version.go
  writes:
    # No `when`: the invitation is the object's own spec.upgradeOptions.apply.
    - purpose: upgrades a database automatically
      kinds: [PerconaServerMongoDB.psmdb.percona.com]
      paths:
        - spec.image
        - spec.backup.image
        - spec.pmm.image

- controller: MariaDB operator
  managers: [mariadb-operator]
  sources:
    - https://github.com/mariadb-operator/mariadb-operator/blob/8970edf8368c74178e521f3dc2e9df4131888c77/Dockerfile
    - https://github.com/mariadb-operator/mariadb-operator/blob/8970edf8368c74178e521f3dc2e9df4131888c77/internal/controller/pod_replication_controller.go
    - https://github.com/mariadb-operator/mariadb-operator/blob/8970edf8368c74178e521f3dc2e9df4131888c77/internal/controller/pod_galera_controller.go
    - https://github.com/mariadb-operator/mariadb-operator/blob/8970edf8368c74178e521f3dc2e9df4131888c77/internal/controller/mariadb_controller_update.go
  writes:
    # No `when`: the object's own spec invites a failover, and a switchover during an update.
    - purpose: promotes another pod to primary
      kinds: [MariaDB.k8s.mariadb.com]
      paths:
        - spec.replication.primary.podIndex
        - spec.galera.primary.podIndex

- controller: Velero
  managers: [velero-server]
  sources:
    - https://github.com/vmware-tanzu/velero/blob/d30d389b56068eebd675d9953492183cb7b58a78/pkg/cmd/server/server.go
    - https://github.com/vmware-tanzu/velero/blob/d30d389b56068eebd675d9953492183cb7b58a78/pkg/client/client.go
    - https://github.com/vmware-tanzu/velero/blob/d30d389b56068eebd675d9953492183cb7b58a78/pkg/controller/schedule_controller.go
  writes:
    # No `when`: the invitation is the declared `true` itself.
    - purpose: clears a request to skip one backup
      kinds: [Schedule.velero.io]
      paths:
        - spec.skipImmediately
      value: false

- controller: Tailscale operator
  managers: [operator]
  sources:
    - https://github.com/tailscale/tailscale/blob/de9ec7ee25627e0e518f53c710a3fc3d947c86c1/build_docker.sh
    - https://github.com/tailscale/tailscale/blob/de9ec7ee25627e0e518f53c710a3fc3d947c86c1/cmd/k8s-operator/sts.go
    - https://github.com/tailscale/tailscale/blob/de9ec7ee25627e0e518f53c710a3fc3d947c86c1/cmd/k8s-operator/svc.go
    - https://github.com/tailscale/tailscale/blob/de9ec7ee25627e0e518f53c710a3fc3d947c86c1/cmd/k8s-operator/egress-services.go
  writes:
    # It may also turn a Service of another type into an ExternalName and drop its selector. That
    # cuts the Service off from its pods, so it stays drift.
    - purpose: points a Service at its egress proxy
      kinds: [Service]
      paths:
        - spec.externalName
      when:
        - annotation: tailscale.com/tailnet-fqdn
        - annotation: tailscale.com/tailnet-ip
        - annotation: tailscale.com/ts-tailnet-target-ip

- controller: Reloader
  # Version 2 writes under the name in lower case.
  managers: [Reloader, reloader]
  sources:
    - https://github.com/stakater/Reloader/blob/655a2b3814baadb69d3d1e105242d6cc8875d7cb/internal/pkg/callbacks/rolling_upgrade.go
    - https://github.com/stakater/Reloader/blob/655a2b3814baadb69d3d1e105242d6cc8875d7cb/internal/pkg/constants/constants.go
    - https://github.com/stakater/Reloader/blob/7a94f29a7142646cf49f5d13c0a024ba5e429572/internal/pkg/workload/interface.go
  writes:
    # No `when`: flags can rename its annotations, or switch it on for the whole cluster.
    - purpose: restarts pods when their configuration changes
      kinds: [Deployment.apps, StatefulSet.apps, DaemonSet.apps, Rollout.argoproj.io]
      paths:
        - spec.template.spec.containers[*].env[name=STAKATER_*]
        - spec.template.metadata.annotations["reloader.stakater.com/last-reloaded-from"]
    # No `when`: flags can rename its annotations, or switch it on for the whole cluster.
    - purpose: restarts pods when their configuration changes
      kinds: [Rollout.argoproj.io]
      paths:
        - spec.restartAt
    - purpose: pauses a Deployment to gather changes
      kinds: [Deployment.apps]
      paths:
        - spec.paused
      when:
        - annotation: deployment.reloader.stakater.com/pause-period
      sources:
        - https://github.com/stakater/Reloader/blob/655a2b3814baadb69d3d1e105242d6cc8875d7cb/internal/pkg/handler/pause_deployment.go

- controller: Wave
  managers: [wave]
  sources:
    - https://github.com/wave-k8s/wave/blob/b4e8d70c3469d07fd7e693eef526e63314122e5e/Dockerfile
    - https://github.com/wave-k8s/wave/blob/b4e8d70c3469d07fd7e693eef526e63314122e5e/pkg/core/types.go
  writes:
    - purpose: restarts pods when their configuration changes
      kinds: [Deployment.apps, StatefulSet.apps, DaemonSet.apps]
      paths:
        - spec.template.metadata.annotations["wave.pusher.com/config-hash"]
      when:
        - annotation: wave.pusher.com/update-on-config-change
    # Its webhook sets the scheduler wave.pusher.com/invalid, which is recorded under whoever wrote
    # the object.
    - purpose: holds pods back until their configuration exists
      kinds: [Deployment.apps, StatefulSet.apps, DaemonSet.apps]
      paths:
        - spec.template.spec.schedulerName
      when:
        - annotation: wave.pusher.com/update-on-config-change
      sources:
        - https://github.com/wave-k8s/wave/blob/b4e8d70c3469d07fd7e693eef526e63314122e5e/pkg/core/scheduler.go

- controller: Reflector
  managers: [unknown, kubernetes-csharp]
  sources:
    - https://github.com/emberstack/kubernetes-reflector/blob/d1106013138c6ccb7a23ae2dba3b59fad5e6ed36/src/ES.Kubernetes.Reflector/Mirroring/SecretMirror.cs
    - https://github.com/emberstack/kubernetes-reflector/blob/d1106013138c6ccb7a23ae2dba3b59fad5e6ed36/src/ES.Kubernetes.Reflector/Mirroring/ConfigMapMirror.cs
    - https://github.com/kubernetes-client/csharp/blob/60fe2b964b1393937b39b6795e00fc82cbfcaf4d/src/KubernetesClient/KubernetesClientConfiguration.cs
    - https://github.com/kubernetes-client/csharp/blob/005cb11f29ee1353c01945815d7c25ca234e2138/src/KubernetesClient/Kubernetes.ConfigInit.cs
    - https://github.com/kubernetes/kubernetes/blob/a0d8ee7954d1fed4d0c70f18356e588e3147f4d6/staging/src/k8s.io/apimachinery/pkg/util/managedfields/internal/buildmanagerinfo.go
  writes:
    # It names no manager, so the C# client decides: older ones send no user agent, which the server
    # records as `unknown`. Both names follow from the source; no cluster has confirmed them.
    - purpose: copies data from another namespace
      kinds: [Secret]
      removes: true
      paths:
        - data
      when:
        - annotation: reflector.v1.k8s.emberstack.com/reflects
    - purpose: copies data from another namespace
      kinds: [ConfigMap]
      removes: true
      paths:
        - data
        - binaryData
      when:
        - annotation: reflector.v1.k8s.emberstack.com/reflects

- controller: kubernetes-replicator
  managers: [replicator, kubernetes-replicator]
  sources:
    - https://github.com/mittwald/kubernetes-replicator/blob/f535dd9d8b4946b2629bddafe6de956801478391/Dockerfile
    - https://github.com/mittwald/kubernetes-replicator/blob/f535dd9d8b4946b2629bddafe6de956801478391/Dockerfile.buildx
  writes:
    - purpose: copies data from another namespace
      kinds: [Secret]
      removes: true
      paths:
        - data
      when:
        - annotation: replicator.v1.mittwald.de/replicate-from
      sources:
        - https://github.com/mittwald/kubernetes-replicator/blob/f535dd9d8b4946b2629bddafe6de956801478391/replicate/secret/secrets.go
        - https://github.com/mittwald/kubernetes-replicator/blob/f535dd9d8b4946b2629bddafe6de956801478391/replicate/configmap/configmaps.go
    - purpose: copies data from another namespace
      kinds: [ConfigMap]
      removes: true
      paths:
        - data
        - binaryData
      when:
        - annotation: replicator.v1.mittwald.de/replicate-from
      sources:
        - https://github.com/mittwald/kubernetes-replicator/blob/f535dd9d8b4946b2629bddafe6de956801478391/replicate/secret/secrets.go
        - https://github.com/mittwald/kubernetes-replicator/blob/f535dd9d8b4946b2629bddafe6de956801478391/replicate/configmap/configmaps.go
    - purpose: copies data from another namespace
      kinds: [Role.rbac.authorization.k8s.io]
      removes: true
      paths:
        - rules
      when:
        - annotation: replicator.v1.mittwald.de/replicate-from
      sources:
        - https://github.com/mittwald/kubernetes-replicator/blob/f535dd9d8b4946b2629bddafe6de956801478391/replicate/role/roles.go
    - purpose: copies data from another namespace
      kinds: [RoleBinding.rbac.authorization.k8s.io]
      removes: true
      paths:
        - subjects
      when:
        - annotation: replicator.v1.mittwald.de/replicate-from
      sources:
        - https://github.com/mittwald/kubernetes-replicator/blob/f535dd9d8b4946b2629bddafe6de956801478391/replicate/rolebinding/rolebindings.go
    - purpose: copies data from another namespace
      kinds: [ServiceAccount]
      removes: true
      paths:
        - imagePullSecrets
      when:
        - annotation: replicator.v1.mittwald.de/replicate-from
      sources:
        - https://github.com/mittwald/kubernetes-replicator/blob/f535dd9d8b4946b2629bddafe6de956801478391/replicate/serviceaccount/serviceaccounts.go

- controller: kubernetes-secret-generator
  managers: [kubernetes-secret-generator, manager]
  sources:
    - https://github.com/mittwald/kubernetes-secret-generator/blob/36f74dd32a3d6c02fd61363d346513ae34ec1b58/build/Dockerfile
    - https://github.com/mittwald/kubernetes-secret-generator/blob/36f74dd32a3d6c02fd61363d346513ae34ec1b58/pkg/controller/secret/secret_string.go
    - https://github.com/mittwald/kubernetes-secret-generator/blob/36f74dd32a3d6c02fd61363d346513ae34ec1b58/pkg/controller/secret/types.go
    - https://github.com/mittwald/kubernetes-secret-generator/blob/b6aa92920f4948640efff39e762ac5c066b5b282/build/Dockerfile
  writes:
    # It writes as `manager` from 3.4.1. It removes the regenerate annotation, and a removal has no
    # manager.
    - purpose: generates passwords and keys
      kinds: [Secret]
      removes: true
      paths:
        - data
        - metadata.annotations["secret-generator.v1.mittwald.de/regenerate"]
      when:
        - annotation: secret-generator.v1.mittwald.de/*

- controller: secretgen-controller
  managers: [secretgen-controller]
  sources:
    - https://github.com/carvel-dev/secretgen-controller/blob/e28a24356eb4a1da56fed2192048c6f6abc97b08/Dockerfile
    - https://github.com/carvel-dev/secretgen-controller/blob/e28a24356eb4a1da56fed2192048c6f6abc97b08/pkg/sharing/secret_reconciler.go
  writes:
    - purpose: fills a pull Secret
      kinds: [Secret]
      paths:
        - data[".dockerconfigjson"]
      when:
        - annotation: secretgen.carvel.dev/image-pull-secret

- controller: External Secrets Operator
  managers: ['externalsecrets.external-secrets.io/*']
  sources:
    - https://github.com/external-secrets/external-secrets/blob/0ce28419dc3a0b2266e1a9dec0047d24157dcf2f/pkg/controllers/templating/parser.go
    - https://github.com/external-secrets/external-secrets/blob/01267ea6aa898544547575d2466727ee9f6304a9/pkg/controllers/externalsecret/externalsecret_controller.go
  writes:
    # No `when`: the manager is named after the ExternalSecret that invites it. A long name becomes
    # sha3/HASH, so the glob must match slashes.
    - purpose: writes values from a secret store
      kinds: [Secret]
      removes: true
      paths:
        - data

- controller: Doppler operator
  managers: [manager]
  sources:
    - https://github.com/DopplerHQ/kubernetes-operator/blob/bdec485ff899deebf70cd256367b8121b26ee76b/Dockerfile
    - https://github.com/DopplerHQ/kubernetes-operator/blob/bdec485ff899deebf70cd256367b8121b26ee76b/controllers/dopplersecret_controller_secrets.go
  writes:
    # It also replaces all labels and annotations, Helm's among them, which stays drift.
    - purpose: writes values from a secret store
      kinds: [Secret]
      removes: true
      paths:
        - data
      when:
        - namedBy:
            apiVersion: secrets.doppler.com/v1alpha1
            kind: DopplerSecret
            paths:
              - spec.managedSecret.name

- controller: Vault Secrets Operator
  managers: [vault-secrets-operator]
  sources:
    - https://github.com/hashicorp/vault-secrets-operator/blob/9b840a5a0c3455278d580418d6336f2011cf8574/Dockerfile
    - https://github.com/hashicorp/vault-secrets-operator/blob/9b840a5a0c3455278d580418d6336f2011cf8574/helpers/secrets.go
  writes:
    - purpose: writes values from a secret store
      kinds: [Secret]
      removes: true
      paths:
        - data
      when:
        - namedBy:
            apiVersion: secrets.hashicorp.com/v1beta1
            kind: VaultStaticSecret
            paths:
              - spec.destination.name
        - namedBy:
            apiVersion: secrets.hashicorp.com/v1beta1
            kind: VaultDynamicSecret
            paths:
              - spec.destination.name
        - namedBy:
            apiVersion: secrets.hashicorp.com/v1beta1
            kind: VaultPKISecret
            paths:
              - spec.destination.name
        - namedBy:
            apiVersion: secrets.hashicorp.com/v1beta1
            kind: HCPVaultSecretsApp
            paths:
              - spec.destination.name

- controller: 1Password operator
  managers: [manager]
  sources:
    - https://github.com/1Password/onepassword-operator/blob/9c3b1b940d79a8fa50051524305b506988dc8ea1/Dockerfile
    - https://github.com/1Password/onepassword-operator/blob/9c3b1b940d79a8fa50051524305b506988dc8ea1/internal/controller/onepassworditem_controller.go
    - https://github.com/1Password/onepassword-operator/blob/9c3b1b940d79a8fa50051524305b506988dc8ea1/pkg/kubernetessecrets/kubernetes_secrets_builder.go
  writes:
    # It also replaces all labels and annotations, Helm's among them, which stays drift.
    - purpose: writes values from a secret store
      kinds: [Secret]
      removes: true
      paths:
        - data
      when:
        - namedBy:
            apiVersion: onepassword.com/v1
            kind: OnePasswordItem
            paths:
              - metadata.name

- controller: Sealed Secrets
  managers: [controller]
  sources:
    - https://github.com/bitnami-labs/sealed-secrets/blob/86671a8851be1e6c2dfef4e12e2d7c19ed24ac94/docker/controller.Dockerfile
    - https://github.com/bitnami-labs/sealed-secrets/blob/86671a8851be1e6c2dfef4e12e2d7c19ed24ac94/pkg/controller/controller.go
    - https://github.com/bitnami-labs/sealed-secrets/blob/86671a8851be1e6c2dfef4e12e2d7c19ed24ac94/pkg/apis/sealedsecrets/v1alpha1/types.go
  writes:
    # Without the patch annotation it also replaces all labels and annotations, Helm's among them,
    # which stays drift.
    - purpose: unseals values into an existing Secret
      kinds: [Secret]
      removes: true
      paths:
        - data
      when:
        - annotation: sealedsecrets.bitnami.com/managed=true
    - purpose: unseals values into an existing Secret
      kinds: [Secret]
      paths:
        - data
      when:
        - annotation: sealedsecrets.bitnami.com/patch=true

- controller: imagepullsecret-patcher
  managers: [imagepullsecret-patcher]
  sources:
    - https://github.com/titansoft-pte-ltd/imagepullsecret-patcher/blob/bdf0891920920d3e789a5b5bbf0ea041ad385746/Dockerfile
    - https://github.com/titansoft-pte-ltd/imagepullsecret-patcher/blob/bdf0891920920d3e789a5b5bbf0ea041ad385746/main.go
    - https://github.com/titansoft-pte-ltd/imagepullsecret-patcher/blob/bdf0891920920d3e789a5b5bbf0ea041ad385746/service_account.go
  writes:
    # No `when`: it acts on the whole cluster.
    - purpose: adds a pull Secret to service accounts
      kinds: [ServiceAccount]
      paths:
        - imagePullSecrets[*]
      only: added

- controller: registry-creds
  managers: [controller]
  sources:
    - https://github.com/alexellis/registry-creds/blob/b8bece0fa04247b22f7f8bfb14e509794416a88d/Dockerfile
    - https://github.com/alexellis/registry-creds/blob/b8bece0fa04247b22f7f8bfb14e509794416a88d/controllers/serviceaccount_watcher.go
  writes:
    # No `when`, although the manager is generic: a ClusterPullSecret names no service account.
    - purpose: adds a pull Secret to service accounts
      kinds: [ServiceAccount]
      paths:
        - imagePullSecrets[*]
      only: added

- controller: Istio
  managers: [pilot-discovery]
  sources:
    - https://github.com/istio/istio/blob/05a3a7e3348eba157e6d213c77fc45aa3dddc82d/pilot/docker/Dockerfile.pilot
    - https://github.com/istio/istio/blob/07e9da3e6e0585bf288a245c1f80b66e75044c0f/pkg/webhooks/validation/controller/controller.go
  writes:
    - purpose: closes its webhook once it is ready
      kinds: [ValidatingWebhookConfiguration.admissionregistration.k8s.io]
      paths:
        - webhooks[*].failurePolicy
        - webhooks[*].clientConfig.caBundle

- controller: Kyverno
  managers: [kyverno]
  sources:
    - https://github.com/kyverno/kyverno/blob/0ee045be4f4d68228464216cb8cadc37bb2d77cb/cmd/kyverno/Dockerfile
    - https://github.com/kyverno/kyverno/blob/00e5e99383ac67db407f40b3af58f5b55bcf61ef/pkg/policymutation/policymutation.go
  writes:
    # Only old versions do this, with autogenInternals off. They also add empty members to the
    # declared rules.
    - purpose: appends rules for pod controllers
      kinds: [ClusterPolicy.kyverno.io, Policy.kyverno.io]
      paths:
        - spec.rules[name=autogen-*]
        - metadata.annotations["pod-policies.kyverno.io/autogen-controllers"]

- controller: cert-manager
  managers: [cert-manager-challenges]
  sources:
    - https://github.com/cert-manager/cert-manager/blob/2d0d7f7f74241a9cbf79f0e2a7bb247238ee09fd/pkg/util/useragent.go
    - https://github.com/cert-manager/cert-manager/blob/2d0d7f7f74241a9cbf79f0e2a7bb247238ee09fd/pkg/controller/acmechallenges/controller.go
    - https://github.com/cert-manager/cert-manager/blob/2d0d7f7f74241a9cbf79f0e2a7bb247238ee09fd/pkg/issuer/acme/http/ingress.go
  # No `when`: besides acme.cert-manager.io/http01-edit-in-place, a ClusterIssuer can name the
  # Ingress, and `namedBy` looks only in the namespace.
  writes:
    - purpose: serves an ACME challenge
      kinds: [Ingress.networking.k8s.io]
      paths:
        - spec.rules[*].http.paths[path=/.well-known/acme-challenge/*]
    - purpose: serves an ACME challenge for a new host
      kinds: [Ingress.networking.k8s.io]
      paths:
        - spec.rules[*]
      only: added

- controller: cert-manager
  managers: [cert-manager-certificates-issuing]
  sources:
    - https://github.com/cert-manager/cert-manager/blob/2d0d7f7f74241a9cbf79f0e2a7bb247238ee09fd/pkg/util/useragent.go
    - https://github.com/cert-manager/cert-manager/blob/2d0d7f7f74241a9cbf79f0e2a7bb247238ee09fd/pkg/controller/certificates/issuing/issuing_controller.go
    - https://github.com/cert-manager/cert-manager/blob/2d0d7f7f74241a9cbf79f0e2a7bb247238ee09fd/pkg/controller/certificates/issuing/internal/secret.go
  writes:
    - purpose: issues a certificate into a Secret
      kinds: [Secret]
      paths:
        - data["tls.crt"]
        - data["tls.key"]
        - data["ca.crt"]
      when:
        - namedBy:
            apiVersion: cert-manager.io/v1
            kind: Certificate
            paths:
              - spec.secretName

- controller: kube-webhook-certgen
  managers: [kube-webhook-certgen]
  sources:
    - https://github.com/kubernetes/ingress-nginx/blob/15c6e9a50dc5fd1b104d3429234d8e3fc656a026/images/kube-webhook-certgen/rootfs/Dockerfile
    - https://github.com/kubernetes/ingress-nginx/blob/15600a661a4017b599908729cffbaeb726a462ca/images/kube-webhook-certgen/rootfs/pkg/k8s/k8s.go
  writes:
    - purpose: injects a CA and sets the failure policy
      kinds: [MutatingWebhookConfiguration.admissionregistration.k8s.io, ValidatingWebhookConfiguration.admissionregistration.k8s.io]
      paths:
        - webhooks[*].clientConfig.caBundle
        - webhooks[*].failurePolicy

- controller: cert-manager openshift-routes
  managers: [cmd]
  sources:
    - https://github.com/cert-manager/openshift-routes/blob/463d3d60caa0f94eaff4416f549afa25c26dafa6/make/00_mod.mk
    - https://github.com/cert-manager/openshift-routes/blob/463d3d60caa0f94eaff4416f549afa25c26dafa6/make/_shared/oci-build/01_mod.mk
    - https://github.com/cert-manager/openshift-routes/blob/463d3d60caa0f94eaff4416f549afa25c26dafa6/internal/controller/sync.go
  writes:
    # ko names the binary after the last part of ./internal/cmd. No cluster has confirmed the name.
    - purpose: puts a certificate into a Route
      kinds: [Route.route.openshift.io]
      paths:
        - spec.tls.key
        - spec.tls.certificate
      when:
        - annotation: cert-manager.io/issuer-name
        - annotation: cert-manager.io/issuer

- controller: openshift-acme
  managers: [openshift-acme-controller]
  sources:
    - https://github.com/tnozicka/openshift-acme/blob/bdd71b7a4b65ba6c4a15119bf1fc06d7a289efd4/images/openshift-acme-controller/Dockerfile
    - https://github.com/tnozicka/openshift-acme/blob/bdd71b7a4b65ba6c4a15119bf1fc06d7a289efd4/pkg/controller/route/route.go
  writes:
    - purpose: puts a certificate into a Route
      kinds: [Route.route.openshift.io]
      paths:
        - spec.tls.key
        - spec.tls.certificate
      when:
        - annotation: kubernetes.io/tls-acme

- controller: cert-utils-operator
  managers: [manager]
  sources:
    - https://github.com/redhat-cop/cert-utils-operator/blob/0b1fe9084379fa768b0cd593340e02f765ae9956/Dockerfile
    - https://github.com/redhat-cop/cert-utils-operator/blob/0b1fe9084379fa768b0cd593340e02f765ae9956/controllers/route/route_controller.go
  writes:
    - purpose: puts a certificate into a Route
      kinds: [Route.route.openshift.io]
      paths:
        - spec.tls.key
        - spec.tls.certificate
        - spec.tls.caCertificate
      when:
        - annotation: cert-utils-operator.redhat-cop.io/certs-from-secret
    - purpose: puts a CA into a Route
      kinds: [Route.route.openshift.io]
      paths:
        - spec.tls.destinationCACertificate
      when:
        - annotation: cert-utils-operator.redhat-cop.io/destinationCA-from-secret

- controller: GKE managed certificates
  managers: [managed-certificate-controller]
  sources:
    - https://github.com/GoogleCloudPlatform/gke-managed-certs/blob/3498c2a06d023eeedd1f8da125beb62a809ea4c8/Dockerfile
    - https://github.com/GoogleCloudPlatform/gke-managed-certs/blob/3498c2a06d023eeedd1f8da125beb62a809ea4c8/pkg/config/config.go
    - https://github.com/GoogleCloudPlatform/gke-managed-certs/blob/3498c2a06d023eeedd1f8da125beb62a809ea4c8/pkg/controller/sync/sync.go
  writes:
    - purpose: attaches its certificates to an Ingress
      kinds: [Ingress.networking.k8s.io]
      paths:
        - metadata.annotations["ingress.gcp.kubernetes.io/pre-shared-cert"]
      when:
        - annotation: networking.gke.io/managed-certificates

- controller: NeuVector
  managers: [upgrader]
  sources:
    - https://github.com/neuvector/neuvector/issues/2724
    - https://github.com/neuvector/neuvector/blob/1517d876255c82e9adcfbace38cd8310d7c39451/upgrader/presync.go
    - https://github.com/neuvector/neuvector-helm/blob/07215d5613121d2f8027d48b9c056b6b1f7e1848/charts/core/templates/upgrader-lease.yaml
  writes:
    # The chart declares 0, which counts as a placeholder only in a custom resource.
    - purpose: takes a lock to rotate its certificates
      kinds: [Lease.coordination.k8s.io]
      name: 'neuvector-*'
      paths:
        - spec.leaseTransitions

- controller: Knative
  managers: [webhook]
  sources:
    - https://github.com/knative/serving/blob/080aaa5c6241519f2649ad9361819ad0c6f6f17a/config/core/deployments/webhook.yaml
    - https://github.com/knative/pkg/blob/081712a002d26981e18ec0934d3e5289c8433998/webhook/resourcesemantics/defaulting/defaulting.go
  writes:
    - purpose: registers what its webhook serves
      kinds: [MutatingWebhookConfiguration.admissionregistration.k8s.io]
      paths:
        - webhooks[name=*.knative.dev].rules
        - webhooks[name=*.knative.dev].namespaceSelector
        - webhooks[name=*.knative.dev].clientConfig.caBundle
        - webhooks[name=*.knative.dev].clientConfig.service.path

- controller: OpenKruise
  managers: [kruise-manager]
  sources:
    - https://github.com/openkruise/kruise/blob/08e6a5e4c2cf9e75c9d5ba38bcceb902b88e3260/main.go
  writes:
    # It removes whole webhooks that it has no handler for, which the Injected excuse cannot see.
    - purpose: registers the webhooks that it serves
      kinds: [MutatingWebhookConfiguration.admissionregistration.k8s.io, ValidatingWebhookConfiguration.admissionregistration.k8s.io]
      removes: true
      name: 'kruise-*-webhook-configuration'
      paths:
        - webhooks
        - metadata.annotations.template
      sources:
        - https://github.com/openkruise/kruise/blob/0fde36b778e5e56a2f70d29c2c6ee9f5636f3b53/pkg/webhook/util/configuration/configuration.go
    - purpose: injects its CA and address
      kinds: [CustomResourceDefinition.apiextensions.k8s.io]
      paths:
        - spec.conversion.webhook
      sources:
        - https://github.com/openkruise/kruise/blob/13e2cee146b50c6d6fdf5a043aa452ed02a7ba6d/pkg/webhook/util/crd/crd.go

- controller: AKS admissions enforcer
  managers: [admissionsenforcer]
  sources:
    - https://github.com/aws-observability/helm-charts/pull/350
    - https://github.com/openkruise/charts/issues/155
    - https://github.com/DataDog/datadog-agent/pull/55778
    - https://github.com/Azure/AKS/issues/1771
  writes:
    # Closed source: the name and the keys are from public reports, and one hints that it also
    # excludes kube-system. No `when`: it acts on all that lack admissions.enforcer/disabled.
    - purpose: keeps webhooks out of the platform's namespaces
      kinds: [MutatingWebhookConfiguration.admissionregistration.k8s.io, ValidatingWebhookConfiguration.admissionregistration.k8s.io]
      paths:
        - webhooks[*].namespaceSelector.matchExpressions[key=control-plane]
        - webhooks[*].namespaceSelector.matchExpressions[key=kubernetes.azure.com/managedby]

- controller: Gardener
  managers: [gardenlet]
  sources:
    - https://github.com/gardener/gardener/blob/017fe7e30bb1909b4473e87a761e949512ee4320/Dockerfile
    - https://github.com/gardener/gardener/blob/0a555d1eb50fece9fef7585622d2e02b807aef4a/pkg/gardenlet/controller/shoot/care/webhook_remediation.go
  writes:
    # No `when`: it acts on the whole cluster. It may also narrow a webhook's selectors or set its
    # failurePolicy to Ignore. Both weaken what the chart enforces, so they have no row.
    - purpose: shortens the timeouts of webhooks
      kinds: [MutatingWebhookConfiguration.admissionregistration.k8s.io, ValidatingWebhookConfiguration.admissionregistration.k8s.io]
      paths:
        - webhooks[*].timeoutSeconds

- controller: OpenShift image registry
  managers: [openshift.io/image-registry-pull-secrets_service-account-controller]
  sources:
    - https://github.com/openshift/openshift-controller-manager/blob/117e684f7c90093c44f1c7fa2f792f0a8d2fe762/pkg/internalregistry/controllers/service_account_controller.go
  writes:
    # No `when`: it acts on the whole cluster.
    - purpose: adds a pull Secret to service accounts
      kinds: [ServiceAccount]
      paths:
        - imagePullSecrets[name=*-dockercfg-*]
        - secrets[name=*-dockercfg-*]

- controller: OpenShift image registry
  managers: [openshift-controller-manager]
  sources:
    - https://github.com/openshift/openshift-controller-manager/blob/011ec45a226f07fd3a582bda4071140139c00dbe/Dockerfile.rhel
    - https://github.com/openshift/openshift-controller-manager/blob/071b34b64ea82e87014bccb2ed14f6c2cf4ac9fe/pkg/serviceaccounts/controllers/create_dockercfg_secrets.go
  writes:
    # Older releases, which name no manager. No `when`: it acts on the whole cluster.
    - purpose: adds a pull Secret to service accounts
      kinds: [ServiceAccount]
      paths:
        - imagePullSecrets[name=*-dockercfg-*]
        - secrets[name=*-dockercfg-*]

- controller: OpenShift service CA
  managers: [service-ca-operator]
  sources:
    - https://github.com/openshift/service-ca-operator/blob/01b34694a962a085e0ad811e6344539d66b55ec3/Dockerfile.rhel7
    - https://github.com/openshift/service-ca-operator/blob/3779a9cf0ddc1fd894bb9463897adc8e3d9b8c94/pkg/controller/cabundleinjector/configmap.go
  writes:
    # It writes service-ca.crt and removes every other key, so the row covers all of `data`.
    - purpose: replaces the data with its CA
      kinds: [ConfigMap]
      removes: true
      paths:
        - data
      when:
        - annotation: service.beta.openshift.io/inject-cabundle
        - annotation: service.alpha.openshift.io/inject-cabundle

- controller: OpenShift network operator
  managers: [cluster-network-operator/configmap_ca]
  sources:
    - https://github.com/redhat-developer/gitops-operator/issues/634
    - https://github.com/openshift/cluster-network-operator/blob/05eb7c78d503eab763543557c54e6657a39483a6/pkg/controller/configmap_ca_injector/controller.go
  writes:
    - purpose: injects the trusted CA bundle
      kinds: [ConfigMap]
      paths:
        - data["ca-bundle.crt"]
      when:
        - label: config.openshift.io/inject-trusted-cabundle=true
