# KEDA scales to zero by itself, when its own HorizontalPodAutoscaler may not even exist.
helm: [4]
private_cluster: true
conflicts_after_fix: true
crds: [{group: keda.sh, version: v1alpha1, kind: ScaledObject}]
cases:
  Deployment/idle:
    spec: {paused: true, replicas: 2}
    manifest: |
      apiVersion: keda.sh/v1alpha1
      kind: ScaledObject
      metadata: {name: queue-length}
      spec: {scaleTargetRef: {name: idle}}
    edit: kubectl scale $OBJECT --replicas 0
    excused:
      spec.replicas: autoscaled

  ScaledObject/queue-length:
    edit: |
      kubectl patch $OBJECT --type merge --field-manager keda -p 'metadata:
        {finalizers: [finalizer.keda.sh], labels: {scaledobject.keda.sh/name: queue-length}}'
      kubectl annotate $OBJECT autoscaling.keda.sh/paused=true
    drift:
      metadata.annotations["autoscaling.keda.sh/paused"]: {live: "true", by: kubectl-annotate}
    excused:
      metadata.finalizers[0]: controller
      metadata.labels["scaledobject.keda.sh/name"]: controller

  Deployment/not-a-target:
    spec: {paused: true, replicas: 2}
    edit: kubectl scale $OBJECT --replicas 0
    drift:
      spec.replicas: {desired: 2, live: 0}
