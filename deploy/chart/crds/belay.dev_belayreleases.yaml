---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: belayreleases.belay.dev
spec:
  group: belay.dev
  names:
    kind: BelayRelease
    listKind: BelayReleaseList
    plural: belayreleases
    shortNames:
    - br
    singular: belayrelease
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.chart
      name: Chart
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          BelayRelease is a Helm release that Belay's controller keeps at a chart and its values. The release has the
          resource's name and namespace. When a run fails, it pauses until a person decides or the spec changes. It is never
          rolled back automatically.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says what to deploy, and how.
            properties:
              allowUnknownFields:
                description: allowUnknownFields accepts fields that an object's kind
                  does not have. The default is false.
                type: boolean
              approveDeletions:
                description: |-
                  approveDeletions lets a run destroy data, such as a PersistentVolumeClaim, without an approval. The default is
                  false.
                type: boolean
              cascade:
                description: 'cascade says how an uninstall deletes dependents: background,
                  which is the default, foreground or orphan.'
                enum:
                - background
                - foreground
                - orphan
                type: string
              changedHooks:
                default: Ask
                description: |-
                  changedHooks says what happens when a new chart or new values reach a paused run, and change a hook that the run
                  has already run. With Ask, the default, the run stays paused until a person chooses. Keep does not run the hook
                  again. Rerun runs its new version.
                enum:
                - Ask
                - Keep
                - Rerun
                type: string
              checks:
                description: checks are Prometheus queries whose values must stay
                  within limits during the soak.
                items:
                  description: Check is a query whose value must stay within limits.
                  properties:
                    every:
                      description: every is how often the query is sent. The default
                        is 15s.
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    failures:
                      description: failures is how many failures in a row pause the
                        run. The default is 3.
                      format: int32
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    max:
                      description: max is the highest value that passes.
                      type: number
                    min:
                      description: min is the lowest value that passes.
                      type: number
                    name:
                      description: name is what the check is called in messages. Required.
                      type: string
                    prometheus:
                      description: prometheus says how to reach the server. Required.
                      properties:
                        caBundle:
                          description: caBundle has the authorities to trust, as PEM.
                            With it, a Service is reached by HTTPS.
                          type: string
                        service:
                          description: service is the server's Service in this cluster.
                          properties:
                            name:
                              description: name is the Service's. Required.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            namespace:
                              description: namespace is the Service's. The default
                                is this resource's.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            port:
                              description: port is the number of one of its ports.
                                Required.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                          required:
                          - name
                          - port
                          type: object
                        tokenFrom:
                          description: tokenFrom names a bearer token in a Secret
                            of this namespace.
                          properties:
                            key:
                              description: key is the one that has the token. The
                                default is token.
                              type: string
                            secret:
                              description: secret is the Secret's name. Required.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - secret
                          type: object
                        url:
                          description: url is the server's address.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: give either url or service
                        rule: has(self.url) != has(self.service)
                    query:
                      description: query is PromQL, in which $namespace and $release
                        are filled in. Every series of its result must pass. Required.
                      type: string
                  required:
                  - name
                  - prometheus
                  - query
                  type: object
                  x-kubernetes-validations:
                  - message: a check needs min, max or both
                    rule: has(self.min) || has(self.max)
                maxItems: 50
                type: array
              continueOnTimeout:
                description: continueOnTimeout lets the run finish when objects are
                  not ready in time. The default is false.
                type: boolean
              createNamespace:
                description: createNamespace creates the release's namespace if it
                  is missing. Only belay apply has a use for it.
                type: boolean
              deletionPolicy:
                default: Orphan
                description: |-
                  deletionPolicy says what happens to the release when this resource is deleted. Orphan, the default, leaves it in
                  place. Uninstall removes it, and waits for an approval before it destroys data.
                enum:
                - Orphan
                - Uninstall
                type: string
              dependsOn:
                description: dependsOn lists the BelayReleases that must be ready,
                  at their present generation, before a run starts.
                items:
                  description: Dependency names another BelayRelease.
                  properties:
                    name:
                      description: name is the other resource's. Required.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: namespace is the other resource's. The default
                        is this one's.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
              description:
                description: description is recorded with each revision.
                maxLength: 2000
                type: string
              drift:
                default: Report
                description: |-
                  drift says what happens when the live objects differ from the deployed revision. Report, the default, sets the
                  condition Drifted. Correct also restores the objects, without running a hook. Ignore does not look.
                enum:
                - Report
                - Correct
                - Ignore
                type: string
              enableDNS:
                description: enableDNS lets templates look up host names. The default
                  is false.
                type: boolean
              forceConflicts:
                description: forceConflicts takes over fields that another field manager
                  owns. The default is false.
                type: boolean
              grace:
                description: grace is how long a problem that may pass must last before
                  the run pauses. The default is 30s.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              historyMax:
                description: historyMax is how many revisions are kept. The default
                  is 10, and 0 keeps all.
                format: int32
                maximum: 1000000
                minimum: 0
                type: integer
              interval:
                default: 5m
                description: |-
                  interval is how often the source is checked for a new chart, and the release for its health and for drift. The
                  default is 5m, and the least is 1s.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: it must be 1s or more, such as 90s, 5m or 24h
                  rule: self.matches('^([0-9.]+(ms|s|m|h))+$') && duration(self) >=
                    duration('1s')
              keepHistory:
                description: keepHistory keeps the release Secrets after an uninstall.
                  The default is false.
                type: boolean
              labels:
                additionalProperties:
                  type: string
                description: labels are put on Helm's release Secrets.
                type: object
              maxAttempts:
                description: maxAttempts is how many failures it takes for the run
                  to pause. The default is 5.
                format: int32
                maximum: 1000000
                minimum: 1
                type: integer
              noHooks:
                description: noHooks runs none of the chart's hooks. The default is
                  false.
                type: boolean
              noLogs:
                description: noLogs keeps the logs of hooks from being passed on while
                  they run. The default is false.
                type: boolean
              noPreflight:
                description: noPreflight leaves out the dry run that comes before
                  any change. The default is false.
                type: boolean
              pruneFirst:
                description: pruneFirst names old objects, as Kind/name, to delete
                  before the apply and not after the wait.
                items:
                  type: string
                type: array
              readiness:
                description: readiness has rules for judging custom resources. They
                  take precedence over the cluster's and Belay's own.
                items:
                  description: ReadinessRule says, in CEL, how the resources of one
                    kind stand. It has the shape of Flux's healthCheckExprs.
                  properties:
                    apiVersion:
                      description: apiVersion gives the group, and the rule is for
                        all its versions. The group may have a * in it. Required.
                      type: string
                    current:
                      description: current is true if the resource is ready. If none
                        of the four is true, it is in progress. Required.
                      type: string
                    failed:
                      description: failed is true if the resource has failed. It is
                        looked at second.
                      type: string
                    failing:
                      description: failing is true for a failure that may pass, which
                        gets the grace period. It is looked at third.
                      type: string
                    inProgress:
                      description: inProgress is true while the resource is still
                        changing. It is looked at first.
                      type: string
                    kind:
                      description: kind may have a * in it. Required.
                      type: string
                    message:
                      description: message gives the text that says why the resource
                        is not ready.
                      type: string
                  required:
                  - apiVersion
                  - current
                  - kind
                  type: object
                maxItems: 100
                type: array
              replaceObjects:
                description: |-
                  replaceObjects names objects, as Kind/name, that every run deletes and creates anew, as a change to an immutable
                  field requires. Remove an entry once it has served its purpose.
                items:
                  type: string
                type: array
              requireApproval:
                description: |-
                  requireApproval makes each run wait for a person to approve its diff, before it changes anything. The default is
                  false.
                type: boolean
              serverSide:
                description: |-
                  serverSide says whether objects are applied server-side. By default, they are applied as the last revision's
                  were, and those of a new release server-side.
                type: boolean
              serviceAccountName:
                description: |-
                  serviceAccountName names a service account in this namespace. The controller does everything as that account,
                  including reading valuesFrom and the source's login. It needs the rights that Helm would need. Required.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              settle:
                description: settle is how long a container with no readiness probe
                  must stay up to count as ready. The default is 2s.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              skipCRDs:
                description: skipCRDs leaves out the chart's crds folder. The default
                  is false.
                type: boolean
              skipSchemaValidation:
                description: skipSchemaValidation does not check the values against
                  the chart's schema. The default is false.
                type: boolean
              soak:
                description: |-
                  soak is how long the release must stay ready, and its checks must pass, before it counts as deployed. By default
                  there is no soak.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              source:
                description: source says where the chart is. Required.
                properties:
                  chart:
                    description: chart is the chart's name in repo. It can be left
                      out if an oci:// address names the chart itself.
                    maxLength: 250
                    pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.+]*(/[A-Za-z0-9_][-A-Za-z0-9_.+]*)*$
                    type: string
                  fluxRef:
                    description: fluxRef names one of Flux's source objects in this
                      namespace, whose artifact has the chart.
                    properties:
                      kind:
                        description: kind is GitRepository, OCIRepository, HelmChart
                          or Bucket. Required.
                        enum:
                        - GitRepository
                        - OCIRepository
                        - HelmChart
                        - Bucket
                        type: string
                      name:
                        description: name is the object's. Required.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      path:
                        description: path is the chart's folder or archive within
                          the artifact. The default is the artifact itself.
                        maxLength: 1000
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  path:
                    description: path is a chart on the disk, for belay apply only.
                      The API server refuses it.
                    type: string
                  plainHTTP:
                    description: plainHTTP reaches an OCI registry without TLS. The
                      default is false.
                    type: boolean
                  repo:
                    description: |-
                      repo is the URL of a Helm repository, or of an OCI registry's folder of charts, such as oci://ghcr.io/org/charts.
                      It has no login in it; that goes in secretRef.
                    maxLength: 2000
                    pattern: ^(https?|oci)://[^/@\s]+(/\S*)?$
                    type: string
                  secretRef:
                    description: |-
                      secretRef names a Secret in this namespace with the login for repo: the keys username and password, or
                      .dockerconfigjson. It may also have an authority in ca.crt, and a client certificate in tls.crt and tls.key.
                    properties:
                      name:
                        description: name is the Secret's. Required.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  version:
                    description: version is an exact version, or a range such as 1.4.x.
                      The default is the newest that is no prerelease.
                    maxLength: 250
                    type: string
                type: object
                x-kubernetes-validations:
                - message: path is a local chart, which only belay apply can read;
                    use repo or fluxRef
                  rule: '!has(self.path)'
                - message: give either repo or fluxRef
                  rule: has(self.path) || has(self.repo) != has(self.fluxRef)
                - message: a Helm repository needs the chart's name in chart
                  rule: '!has(self.repo) || has(self.chart) || self.repo.startsWith(''oci://'')'
                - message: chart, version, secretRef and plainHTTP go with repo
                  rule: has(self.repo) || !(has(self.chart) || has(self.version) ||
                    has(self.secretRef) || has(self.plainHTTP))
              subchartNotes:
                description: subchartNotes also renders the notes of subcharts. The
                  default is false.
                type: boolean
              suspend:
                description: |-
                  suspend stops the controller from starting runs, correcting drift and uninstalling. A run that is under way
                  finishes. While it is true, the release can be upgraded from the command line. The default is false.
                type: boolean
              takeOwnership:
                description: takeOwnership takes over existing objects that belong
                  to no release, or to another. The default is false.
                type: boolean
              test:
                description: test runs the chart's tests before the release counts
                  as deployed. The default is false.
                type: boolean
              timeout:
                description: timeout is how long each step may take before the run
                  pauses. The default is 5m.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: it must be more than zero, such as 90s, 5m or 24h
                  rule: self.matches('^([0-9.]+(ms|s|m|h))+$') && duration(self) >
                    duration('0s')
              values:
                description: values are the chart's values. They take precedence over
                  those of valuesFrom.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              valuesFrom:
                description: |-
                  valuesFrom lists values files in Secrets and ConfigMaps of this namespace. A later one takes precedence. A
                  change to one of them starts a run. Values from a Secret are masked wherever Belay shows them.
                items:
                  description: ValuesFrom names a values file in a Secret or a ConfigMap
                    of the resource's namespace.
                  properties:
                    key:
                      description: key is the one that has the file. The default is
                        values.yaml.
                      maxLength: 253
                      pattern: ^[-._a-zA-Z0-9]+$
                      type: string
                    kind:
                      description: kind is Secret or ConfigMap. Required.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: name is the object's. Required.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    optional:
                      description: optional lets the object or its key be missing.
                        The default is false.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 50
                type: array
              waitForHooksOnly:
                description: waitForHooksOnly does not wait for the release's objects,
                  and does not watch their health. The default is false.
                type: boolean
            required:
            - serviceAccountName
            - source
            type: object
          status:
            default:
              observedGeneration: -1
            description: status says how the release stands. It never has a secret
              in it.
            properties:
              cause:
                description: cause says why the release is not ready.
                properties:
                  hint:
                    description: hint is the way out, where the cause has a particular
                      one.
                    type: string
                  message:
                    description: message says what is wrong.
                    type: string
                  object:
                    description: object is the one that is at fault, as Kind/name.
                    type: string
                  reason:
                    description: reason is one word, such as ImagePullBackOff.
                    type: string
                required:
                - message
                - reason
                type: object
              chart:
                description: chart is the name and version of that revision's chart.
                type: string
              conditions:
                description: conditions are Ready, Reconciling and Stalled, as kstatus
                  reads them, and Healthy, Drifted and Overridden.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              events:
                description: events are the Kubernetes events that the run has collected
                  about its failure.
                items:
                  description: Event is a group of equal Kubernetes events.
                  properties:
                    count:
                      description: count is how many there have been.
                      format: int32
                      type: integer
                    message:
                      description: message is the events' own, with secrets masked.
                      type: string
                    object:
                      description: object is the one that they are about.
                      type: string
                    reason:
                      description: reason is the events' own.
                      type: string
                    type:
                      description: type is Normal or Warning.
                      type: string
                  required:
                  - count
                  - message
                  - object
                  - reason
                  - type
                  type: object
                type: array
              hold:
                description: hold is set while the run is paused or awaits approval.
                properties:
                  choices:
                    description: choices are the decisions that are possible, such
                      as retry.
                    items:
                      type: string
                    type: array
                  id:
                    description: id identifies this pause or request for approval,
                      for the flag --hold of a decision.
                    type: string
                  since:
                    description: since is when it began to wait.
                    format: date-time
                    type: string
                  step:
                    description: step is the one at which the run waits.
                    type: string
                required:
                - choices
                - id
                - since
                - step
                type: object
              lastInput:
                description: lastInput is the latest chart and values that the release
                  has been given.
                properties:
                  chartDigest:
                    description: chartDigest is the digest of the chart's files.
                    type: string
                  id:
                    description: id is a digest of the chart and the values. It leaves
                      out the values from Secrets.
                    type: string
                  revision:
                    description: revision is the number of the Helm revision that
                      was given this chart and these values.
                    format: int32
                    type: integer
                required:
                - chartDigest
                - id
                - revision
                type: object
              lastRedeploy:
                description: lastRedeploy is the latest value of the annotation belay.dev/redeploy
                  that the controller has acted on.
                type: string
              link:
                description: link is the release's page in the console or in Temporal's
                  UI, or else the command that shows it.
                type: string
              observedGeneration:
                default: -1
                description: |-
                  observedGeneration is the generation of the spec that this status is about. It is -1 until the controller has
                  seen the resource, so that a new one never looks ready.
                format: int64
                type: integer
              phase:
                description: |-
                  phase is Waiting, Running, Retrying, AwaitingApproval, Paused, Succeeded, Refused, Aborted, Superseded or
                  Suspended.
                type: string
              revision:
                description: revision is the number of the Helm revision that is deployed,
                  or that the open run makes.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is also the Helm release's, which can have at most 53
            characters
          rule: size(self.metadata.name) <= 53
    served: true
    storage: true
    subresources:
      status: {}
