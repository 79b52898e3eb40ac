# Custom resources keep every zero and spelling, and gain their schema's defaults.
crds:
  - {group: $NS.example.com, version: v1, kind: Note}
  - group: $NS.example.com
    version: v1
    kind: Queue
    spec:
      type: object
      properties:
        durable: {type: boolean}
        offset: {type: integer, format: int64}
        retries: {type: integer, default: 3}
        size: {x-kubernetes-int-or-string: true}
        comment: {type: string}
        tags: {type: array, items: {type: string}}
        consumers:
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [group]
          items:
            type: object
            required: [group]
            properties: {group: {type: string}, prefetch: {type: integer, default: 10}}
        routes:
          type: array
          items:
            type: object
            properties: {to: {type: string}, weight: {type: integer, default: 1}}
cases:
  Queue/defaulted:
    manifest: |
      apiVersion: $NS.example.com/v1
      kind: Queue
      metadata: {name: defaulted, labels: {}}
      spec:
        durable: false
        tags: []
        consumers: [{group: billing}]
        routes: [{to: east}, {to: west, weight: 0}]

  Queue/zeros-removed:
    manifest: |
      apiVersion: $NS.example.com/v1
      kind: Queue
      metadata: {name: zeros-removed}
      spec: {durable: false, retries: 0, comment: "", tags: []}
    edit: |
      kubectl patch $OBJECT --type merge \
        -p 'spec: {durable: null, retries: null, comment: null, tags: null}'
    drift:
      spec.comment: {desired: ""}
      spec.durable: {desired: false}
      spec.retries: {desired: 0, live: 3}
      spec.tags: {desired: []}

  Queue/close-numbers:
    why: As floats the two offsets would be equal.
    manifest: |
      apiVersion: $NS.example.com/v1
      kind: Queue
      metadata: {name: close-numbers}
      spec: {offset: 9007199254740992, size: {{ .Release.Revision }}}
    edit: |
      kubectl patch $OBJECT --type merge -p '{"spec": {"offset": 9007199254740993, "size": "1"}}'
    drift:
      spec.offset: {desired: 9007199254740992, live: 9007199254740993}
      spec.size: {desired: 1, live: "1"}

  Queue/keyed-by-its-schema:
    manifest: |
      apiVersion: $NS.example.com/v1
      kind: Queue
      metadata: {name: keyed-by-its-schema}
      spec: {consumers: [{group: billing, prefetch: 1}, {group: mail}]}
    edit: |
      kubectl patch $OBJECT --type merge \
        -p 'spec: {consumers: [{group: mail}, {group: billing, prefetch: 500}]}'
    drift:
      spec.consumers[group=billing].prefetch: {desired: 1, live: 500}

  Queue/route-edited:
    why: The editor now owns the whole list, with the weights that the schema filled in.
    manifest: |
      apiVersion: $NS.example.com/v1
      kind: Queue
      metadata: {name: route-edited}
      spec: {routes: [{to: east}, {to: west}]}
    edit: |
      kubectl patch $OBJECT --type json -p '[{op: replace, path: /spec/routes/1/to, value: north}]'
    drift:
      spec.routes[1].to: {desired: west, live: north}

  Note/schemaless:
    manifest: |
      apiVersion: $NS.example.com/v1
      kind: Note
      metadata: {name: schemaless}
      spec:
        shape: {sides: 4}
        ratio: 2.0
        status: draft
        "odd [key]/~*": first
        "": first
        matrix: [[1, 2], [3, 4]]
    edit: |
      kubectl patch $OBJECT --type merge -p '{"spec": {"shape": ["round"], "status": "final",
        "odd [key]/~*": "next", "": "next", "matrix": [[1, 2], [3, 5]]}}'
      kubectl patch $OBJECT --type merge --field-manager note-operator -p 'spec: {id: 17}'
    drift:
      spec.shape: {desired: {sides: 4}, live: [round]}
      spec.status: {desired: draft, live: final}
      spec["odd [key]/~*"]: {desired: first, live: next}
      spec[""]: {desired: first, live: next}
      spec.matrix[1][1]: {desired: 4, live: 5}
    excused:
      spec.id: controller
