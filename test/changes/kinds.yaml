# What the generator's charts are made of. Each family has the objects that a chart starts with and, for each object,
# the fields that a change may touch, with the values that they may get. NS stands for the namespace.
#
# No pod ever starts: Deployments are paused, and the other workloads have no replicas, no node or no schedule.

shared:
  - &labels {path: metadata/labels, values: [{tier: web}, {tier: db, team: shop}]}
  - &label {path: metadata/labels/tier, values: [web, db]}
  - &annotations {path: metadata/annotations/owner, values: [ada, grace]}
  - &template
    metadata: {labels: {app: app}}
    spec:
      containers: [{name: main, image: "app:1", env: [{name: A, value: a}, {name: B, value: b}], ports: [{name: http, containerPort: 8080}]}]

# The fields of a pod template, under the path that an object gives as its pod.
pod:
  - {path: metadata/annotations, values: [{checksum: one}, {checksum: two, scrape: "true"}]}
  - {path: spec/containers/0/image, values: ["app:1", "app:2", "app:latest"], required: true}
  - {path: spec/containers/0/args, values: [[--one], [--one, --two, --three]]}
  - {path: spec/containers/0/imagePullPolicy, values: [Always, Never]}
  - {path: spec/containers/0/resources, values: [{limits: {cpu: 1}}, {limits: {cpu: 500m, memory: 1Gi}, requests: {cpu: 100m}}]}
  - {path: spec/containers/0/resources/limits/cpu, values: [2, "2", 2000m]}
  - path: spec/containers/0/env
    key: name
    values:
      - [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]
      - [{name: A, value: z}, {name: D, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
  - path: spec/containers/0/env/0
    oneOf: true
    required: true
    values:
      - {name: A, value: plain}
      - {name: A, valueFrom: {secretKeyRef: {name: db, key: password}}}
      - {name: A, valueFrom: {configMapKeyRef: {name: db, key: password}}}
  - path: spec/containers/0/ports
    key: name
    values:
      - [{name: http, containerPort: 80}, {name: metrics, containerPort: 9090}]
      - [{name: dns, containerPort: 53, protocol: UDP}, {name: dns-tcp, containerPort: 53}]
      - [{name: http, containerPort: 8080}, {name: metrics, containerPort: 8080}]
  - path: spec/containers/0/livenessProbe
    oneOf: true
    values: [{httpGet: {path: /, port: 80}}, {tcpSocket: {port: http}}, {exec: {command: ["true"]}, periodSeconds: 3}]
  - path: spec/volumes
    key: name
    oneOf: true
    values:
      - [{name: data, emptyDir: {}}, {name: config, configMap: {name: config}}]
      - [{name: data, hostPath: {path: /data}}, {name: config, secret: {secretName: config}}]
  - {path: spec/initContainers, key: name, values: [[{name: init, image: "init:1"}], [{name: init, image: "init:2"}, {name: wait, image: "init:1"}]]}
  - {path: spec/imagePullSecrets, key: name, values: [[{name: one}], [{name: one}, {name: two}]]}
  - {path: spec/hostAliases, values: [[{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.2, hostnames: [b]}]]}
  - {path: spec/tolerations, key: key, values: [[{key: a, operator: Exists}], [{key: a, value: b}, {key: c, operator: Exists}]]}
  - {path: spec/serviceAccountName, values: [app, other]}
  - {path: spec/terminationGracePeriodSeconds, values: [0, 60]}
  # The second has a field that belongs to a container.
  - {path: spec/securityContext, values: [{runAsUser: 1000, fsGroup: 1000}, {runAsUser: 1000, readOnlyRootFilesystem: true}]}

families:
  - name: a Deployment
    autoscaled: true
    objects:
      - pod: spec/template
        object:
          {apiVersion: apps/v1, kind: Deployment, metadata: {name: app},
           spec: {replicas: 2, paused: true, selector: {matchLabels: {app: app}}, template: *template}}
        fields:
          - *labels
          - *annotations
          - {path: spec/replicas, values: [1, 2, 3]}
          - {path: spec/strategy, oneOf: true, values: [{type: Recreate}, {type: RollingUpdate}, {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}]}
          - {path: spec/strategy/rollingUpdate/maxSurge, values: [2, 50%]}

  - name: a StatefulSet
    objects:
      - pod: spec/template
        object:
          {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: app},
           spec: {replicas: 0, serviceName: app, selector: {matchLabels: {app: app}}, template: *template,
                  volumeClaimTemplates: [{metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
        fields:
          - *label
          - {path: spec/updateStrategy, oneOf: true, values: [{type: OnDelete}, {type: RollingUpdate, rollingUpdate: {partition: 1}}]}

  - name: a DaemonSet and a CronJob
    objects:
      - pod: spec/template
        object:
          {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: app},
           spec: {selector: {matchLabels: {app: app}},
                  template: {metadata: {labels: {app: app}}, spec: {nodeSelector: {no: node}, containers: [{name: main, image: "app:1", env: [{name: A, value: a}]}]}}}}
        fields:
          - {path: spec/updateStrategy, oneOf: true, values: [{type: OnDelete}, {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}]}
      - pod: spec/jobTemplate/spec/template
        object:
          {apiVersion: batch/v1, kind: CronJob, metadata: {name: app},
           spec: {schedule: "@daily", suspend: true,
                  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "app:1", env: [{name: A, value: a}]}]}}}}}}
        fields:
          - {path: spec/concurrencyPolicy, values: [Forbid, Replace]}

  - name: a Service and an Ingress
    objects:
      - mayBeHook: true
        object: {apiVersion: v1, kind: Service, metadata: {name: app}, spec: {selector: {app: app}, ports: [{name: http, port: 80}]}}
        fields:
          - *labels
          - *annotations
          - {path: spec/type, oneOf: true, values: [ClusterIP, NodePort, LoadBalancer]}
          - {path: spec/selector, values: [{app: app, tier: web}, {name: app}]}
          - {path: spec/sessionAffinity, values: [ClientIP, None]}
          - {path: spec/ports/0/port, values: [80, 8080, 443], required: true}
          - {path: spec/ports/0/targetPort, values: [8080, http]}
          - path: spec/ports
            key: name
            required: true
            values:
              - [{name: http, port: 80}, {name: https, port: 443, targetPort: 8443}]
              - [{name: dns, port: 53, protocol: UDP}]
              - [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53, protocol: TCP}]
      - object:
          {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: app}, spec: {defaultBackend: {service: {name: app, port: {number: 80}}}}}
        fields:
          - {path: spec/defaultBackend/service/port, oneOf: true, required: true, values: [{number: 8080}, {name: http}]}
          - {path: spec/rules, key: host, values: [[{host: a}], [{host: a}, {host: b}]]}

  - name: a Secret and a ConfigMap
    objects:
      - mayBeHook: true
        object: {apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {user: ada, password: first}}
        fields:
          - *label
          - {path: stringData, values: [{user: grace}, {user: ada, token: second}]}
          - {path: stringData/password, values: [first, second]}
          - {path: data/key, values: [b25l, dHdv]}
      - mayBeHook: true
        object: {apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {a: one, b: two}}
        fields:
          - *labels
          - *annotations
          - {path: data, values: [{a: two}, {b: one, c: three}]}
          - {path: data/a, values: [one, "1", "two\nlines\n"]}
          - {path: binaryData/blob, values: [/u3+7Q==, AAI=]}

  - name: RBAC
    objects:
      - mayBeHook: true
        object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}
        fields:
          - *annotations
          - {path: automountServiceAccountToken, values: [true, false]}
          - {path: secrets, key: name, values: [[{name: one}], [{name: one}, {name: two}]]}
          - {path: imagePullSecrets, key: name, values: [[{name: one}, {name: two}]]}
      - mayBeHook: true
        object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: app}}
        fields:
          - &rules
            path: rules
            values:
              - [{apiGroups: [""], resources: [pods], verbs: [get]}]
              - [{apiGroups: [""], resources: [pods], verbs: [get, list]}, {apiGroups: [apps], resources: [deployments], verbs: [get]}]
      - object: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}
        fields: [*rules, *label]
      - object:
          {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: app},
           roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: app}}
        fields:
          - {path: subjects, key: name, values: [[{kind: ServiceAccount, name: app}], [{kind: User, name: ada}, {kind: Group, name: ops}]]}

  - name: a custom resource
    objects:
      - versions: [parity.test/v1, parity.test/v2]
        mayBeHook: true
        object: {apiVersion: parity.test/v1, kind: Gadget, metadata: {name: app}, spec: {size: 1}}
        fields:
          - *labels
          - {path: spec/size, values: [2, 3]}
          - {path: spec/port, values: [80, http]}
          - {path: spec/note, values: [one, two]}
          - {path: spec/tags, values: [[a], [a, b, c]]}
          - {path: spec/routes, key: name, values: [[{name: a}], [{name: a, weight: 2}, {name: b}]]}
          - {path: spec/steps, key: name, values: [[{name: a}], [{name: a, weight: 2}, {name: b}]]}
          - {path: spec/source, oneOf: true, values: [{git: {url: a}}, {oci: {url: b}}]}
          - {path: spec/config, values: [{a: {b: 1}}, {a: [1, 2]}, {a: text, c: true}]}
          - {path: spec/unknown, values: [one]}
