# A Deployment and its company: 9 objects each.
services: 1
# A DaemonSet with cluster-wide rights and a custom resource: 6 objects each.
agents: 0
# A ConfigMap of 2 kB, which gives no controller any work.
notes: 0
