# What Helm 3 installs and a server-side apply would refuse.
helm: [3]
cases:
  Deployment/misplaced-fields:
    pod: |
      imagePullPolicy: Always
      NodeSelector: {disk: ssd}
      containers:
        - name: main
          image: main:1
          securityContext: {fsGroup: 2000, runAsUser: 1000}
          resources: {request: {cpu: 1}}

  Deployment/repeated-variable:
    pod: |
      containers:
        - name: main
          image: main:1
          env: [{name: MODE, value: default}, {name: PORT, value: "80"}, {name: MODE, value: fast}]
    edit: |
      kubectl patch $OBJECT --type json \
        -p '[{op: replace, path: /spec/template/spec/containers/0/env/2/value, value: slow}]'
    drift:
      spec.template.spec.containers[name=main].env[name=MODE,#2].value: {desired: fast, live: slow}

  Deployment/repeated-port:
    pod: |
      containers:
        - name: main
          image: main:1
          ports: [{name: web, containerPort: 80}, {name: metrics, containerPort: 80}]

  ConfigMap/repeated-key:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: repeated-key, labels: {tier: first}, labels: {tier: last}}
      spec: {unheard-of: true}
      data: {level: first, level: last}
    edit: |
      kubectl patch $OBJECT -p '{"data": {"level": "first"}}'
    drift:
      data.level: {desired: last, live: first}
