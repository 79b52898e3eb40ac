# What the server does to a write. Nobody edits anything, so nothing may be reported.
cases:
  Deployment/respelled:
    pod: |
      containers:
        - name: main
          image: main:1
          resources:
            requests: {cpu: 0.25, memory: 0.75Gi, ephemeral-storage: 2e9}
            limits: {cpu: 3000m, memory: "2147483648", ephemeral-storage: "+4000M"}
          env:
            - name: CORES
              valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1000m}}
        - name: tiny
          image: tiny:1
          resources: {requests: {cpu: 1200u, memory: 4096Ki}}
      volumes:
        - {name: scratch, emptyDir: {sizeLimit: 2048Mi, medium: ""}}

  Deployment/blank-values:
    pod: |
      hostNetwork: false
      hostPID: false
      dnsPolicy: ""
      schedulerName: ""
      priorityClassName: ""
      serviceAccountName: ""
      nodeSelector: {}
      affinity: {}
      tolerations: []
      imagePullSecrets:
      initContainers: []
      securityContext:
      containers:
        - name: main
          image: main:1
          imagePullPolicy: ""
          workingDir: ""
          tty: false
          args: []
          resources:
          env: [{name: EMPTY, value: ""}, {name: NOTHING, value: null}]
          ports: [{containerPort: 8443, hostPort: 0, protocol: "", name: ""}]
          volumeMounts: [{name: scratch, mountPath: /scratch, readOnly: false, subPath: ""}]
          readinessProbe:
            httpGet: {port: 8443, path: "", scheme: "", httpHeaders: []}
            initialDelaySeconds: 0
            periodSeconds: 0
      volumes: [{name: scratch}]

  Deployment/defaults-inside-atomic-lists:
    pod: |
      containers: [{name: main, image: main}]
      serviceAccount: legacy
      volumes:
        - name: identity
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
        - {name: logs, hostPath: {path: /var/log}}
        - name: cache
          ephemeral:
            volumeClaimTemplate:
              spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 0.5Gi}}}

  StatefulSet/ledger:
    manifest: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: ledger, creationTimestamp: null, annotations: {}}
      spec:
        replicas: 0
        serviceName: ledger
        updateStrategy: {}
        selector: {matchLabels: {app: ledger}, matchExpressions: []}
        template:
          metadata: {creationTimestamp: null, labels: {app: ledger}, annotations: null}
          spec: {containers: [{name: main, image: main:1}]}
        volumeClaimTemplates:
          - metadata: {name: journal, labels: {}}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10240Mi}}}
      status: {replicas: 0}

  DaemonSet/agent:
    manifest: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        minReadySeconds: 0
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec:
            hostNetwork: true
            tolerations: [{operator: Exists, key: "", effect: ""}]
            containers: [{name: main, image: main:1, ports: [{containerPort: 9100}]}]

  Job/seed:
    manifest: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: seed}
      spec:
        suspend: true
        template:
          spec: {restartPolicy: Never, containers: [{name: main, image: main:1}]}

  Pod/bare:
    why: Admission adds a token volume, its mount, two tolerations and a priority.
    manifest: |
      apiVersion: v1
      kind: Pod
      metadata: {name: bare}
      spec:
        containers: [{name: main, image: main:1, resources: {limits: {cpu: 0.1}}}]

  Service/allocated:
    manifest: |
      apiVersion: v1
      kind: Service
      metadata: {name: allocated}
      spec:
        type: LoadBalancer
        clusterIP: ""
        externalTrafficPolicy: Local
        externalIPs: []
        publishNotReadyAddresses: false
        ports:
          - {name: dns, port: 53, protocol: UDP, targetPort: 0, nodePort: null}
          - {name: web, port: 443, targetPort: ""}

  ResourceQuota/ceiling:
    manifest: |
      apiVersion: v1
      kind: ResourceQuota
      metadata: {name: ceiling}
      spec:
        hard: {configmaps: 1000, requests.storage: 1024Gi, services.nodeports: 20}

  LimitRange/claims:
    manifest: |
      apiVersion: v1
      kind: LimitRange
      metadata: {name: claims}
      spec:
        limits: [{type: PersistentVolumeClaim, max: {storage: 0.5Ti}, min: {storage: 1000k}}]

  PersistentVolumeClaim/uploads:
    manifest: |
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: uploads}
      spec:
        storageClassName: ""
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 2.5Gi}}

  HorizontalPodAutoscaler/tuned:
    manifest: |
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: tuned}
      spec:
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: respelled}
        maxReplicas: 4
        behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
        metrics:
          - type: Resource
            resource: {name: memory, target: {type: AverageValue, averageValue: 0.25Gi}}

  HorizontalPodAutoscaler/first-version:
    manifest: |
      apiVersion: autoscaling/v1
      kind: HorizontalPodAutoscaler
      metadata: {name: first-version}
      spec:
        scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: ledger}
        maxReplicas: 2

  Secret/encodings:
    manifest: |
      apiVersion: v1
      kind: Secret
      metadata: {name: encodings}
      type: ""
      data:
        wrapped: |
          YSB2YWx1ZSB0aGF0IHdhcyB3cmFw
          cGVkIGF0IHRoZSBtYXJnaW4=
        overridden: b2xk
        empty: ""
      stringData: {overridden: new, accented: "crème brûlée", blank: ""}

  Role/powerless:
    manifest: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: powerless}
      rules: []
      ---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: powerless}
      roleRef: {apiGroup: "", kind: Role, name: powerless}
      subjects:
        - {kind: Group, name: auditors}
        - {kind: ServiceAccount, name: default, apiGroup: ""}

  NetworkPolicy/implied-types:
    manifest: |
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: implied-types}
      spec:
        podSelector: {matchLabels: {}}
        ingress: [{}]
        egress: [{to: [], ports: [{port: 5432}]}]

  Lease/timestamps:
    manifest: |
      apiVersion: coordination.k8s.io/v1
      kind: Lease
      metadata: {name: timestamps}
      spec: {acquireTime: "2024-05-01T14:00:00.000000+02:00", leaseTransitions: 0}
