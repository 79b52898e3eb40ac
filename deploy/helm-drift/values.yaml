image:
  # Where you have pushed the image of a release, or one built from the Dockerfile.
  repository: helm-drift
  # By default the chart's version.
  tag: ""
  # Such as sha256:0123…. It outranks the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# Watch every namespace, with a ClusterRole. Otherwise it watches one, with a Role. A Role reaches
# no cluster-scoped object and no other namespace, so a release that declares such is unknown.
allNamespaces: false
# That one namespace. By default the one in which this chart is installed.
namespace: ""
# Only the releases with these names.
releases: []
# Only the releases whose newest revision has these labels, such as team=shop.
selector: ""
# Where Helm stores the releases: secret or configmap.
driver: secret

# The content of a rules file. A change takes effect without a restart, as soon as the kubelet has
# brought it into the pod.
#
#   rules:
#     ignore:
#       - {kind: Deployment, name: web, paths: [spec.replicas], reason: sized for the sale}
rules: {}

fix:
  # Revert drift that lasts. It adds the verbs create and patch. Whoever may create workloads can
  # run them as any service account, so with allNamespaces that is as good as cluster-admin.
  enabled: false
  # For how long drift must have lasted.
  after: 5m
  # Roll the workloads that read a repaired ConfigMap or Secret.
  restart: false
  # Delete and create again what cannot be patched. It adds the verb delete.
  recreate: false
  # Remove keys that were added to a Secret.
  pruneSecrets: false
  # They go to /var/lib/helm-drift/backups, hold the values of Secrets, and are never removed.
  backups:
    # Save every object before it is written. Otherwise only what is deleted is saved, and a Secret
    # that loses a value which no revision holds.
    everything: false
    # A PersistentVolumeClaim for them. Without one they are lost with the pod.
    existingClaim: ""

witness:
  # An admission webhook that learns who makes each edit, and warns them. It never refuses a write.
  enabled: false
  # Save the names in each release's journal, so that `check` and `history` have them too. It adds
  # the verbs create and patch on Secrets, and a policy that keeps them to the journals.
  journals: true
  port: 9443
  # A Secret with tls.crt and tls.key for the Service NAME-witness. By default the chart makes one.
  existingSecret: ""
  # The authority of that certificate, in PEM.
  caBundle: ""
  # Of the ValidatingWebhookConfiguration, such as cert-manager.io/inject-ca-from.
  annotations: {}

# Record each event as a Kubernetes Event. It adds the right to create Events.
events: false

notify:
  # A Secret in this chart's namespace with the URL of a webhook. A new URL takes a restart.
  existingSecret: ""
  key: url

# The format of the events in the log: json or text.
output: json
# More flags of `helm-drift watch`, such as --changed=people.
extraArgs: []
# More variables, such as HTTPS_PROXY, as in a container's `env`.
extraEnv: []

serviceAccount:
  create: true
  # By default the name of the Deployment.
  name: ""
  annotations: {}

rbac:
  create: true
  # The account may always read Helm's records and the autoscalers. RBAC cannot select by label, so
  # with the driver `secret` it may read EVERY Secret in the namespaces that it watches.
  #
  # It may also get, list and watch the kinds below, and with `fix` write them. The default is the
  # built-in kinds that charts declare, and a few common custom ones. A release with any other kind
  # is unknown, and its event names the right that is missing.
  #
  # To narrow it, replace the list with the kinds of your releases. This chart is one of them, if
  # it watches its own namespace.
  #
  #   helm get manifest RELEASE | grep '^kind:' | sort -u
  kinds:
    - apiGroups: [""]
      resources:
        - configmaps
        - endpoints
        - limitranges
        - namespaces
        - persistentvolumeclaims
        - persistentvolumes
        - pods
        - replicationcontrollers
        - resourcequotas
        - secrets
        - serviceaccounts
        - services
    - apiGroups:
        - admissionregistration.k8s.io
        - apiextensions.k8s.io
        - apiregistration.k8s.io
        - apps
        - autoscaling
        - batch
        - cert-manager.io
        - discovery.k8s.io
        - flowcontrol.apiserver.k8s.io
        - gateway.networking.k8s.io
        - keda.sh
        - monitoring.coreos.com
        - networking.k8s.io
        - node.k8s.io
        - policy
        - rbac.authorization.k8s.io
        - scheduling.k8s.io
        - storage.k8s.io
      resources: ["*"]
  # More kinds, in the same form: {apiGroups: [argoproj.io], resources: [rollouts]}.
  #
  # {apiGroups: ["*"], resources: ["*"]} covers every kind that will ever come, but it is not
  # read-only: it includes `get` on pods/exec and nodes/proxy, which can run commands in containers.
  extraKinds: []

metrics:
  # Where /metrics, the probes and the witness are served. An IPv6 cluster needs "[::]".
  address: 0.0.0.0
  port: 9090
  # The `job` label, which the ServiceMonitor sets and by which the alerts select. By default it is
  # NAMESPACE/NAME of the Deployment. A scrape of your own needs this job, and `honor_labels: true`.
  job: ""

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# A PrometheusRule, for the Prometheus Operator.
alerts:
  enabled: false
  labels: {}
  severity: warning
  # For how long a release must be drifted or unknown, or the watch be down.
  for: 15m

# A ConfigMap for the sidecar that loads Grafana's dashboards. One serves all installs of the chart.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 256Mi}

# On OpenShift, set the user and both groups to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise each start would open the backups on a claim to the group.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
