# Belay's own readiness rules. The first that matches a resource's group and kind is used.
# docs/reference/readiness.md says what the expressions can use, and testdata/samples.yaml has statuses for each rule.
# failed pauses a run at once, so it is only for what the operator's source shows to be final. A failure that the
# operator retries goes in failing, which is looked at next and gets the grace period.

- operator: Argo Rollouts
  groups: [argoproj.io]
  kinds: [Rollout]
  ready: Its phase is Healthy, for the present generation of the workload that it refers to, or its spec pauses it
  # Controllers before 1.0 write no phase.
  failed: reasons.Progressing == 'RolloutAborted' || status.abort == true
  failing: status.phase == 'Degraded' || conditions.InvalidSpec == 'True' || reasons.Progressing == 'ProgressDeadlineExceeded'
  inProgress: >
    metadata.annotations['rollout.argoproj.io/workload-generation'] != status.workloadObservedGeneration
  current: >
    has(status.phase) ? status.phase == 'Healthy' || status.phase == 'Paused' && spec.paused == true :
    conditions.Available == 'True' && reasons.?Progressing.orValue('NewReplicaSetAvailable') == 'NewReplicaSetAvailable' &&
    status.updatedReplicas == spec.?replicas.orValue(1) && status.availableReplicas == status.updatedReplicas
  message: "'its phase is ' + status.phase + (has(status.message) ? ': ' + status.message : '')"
- operator: Argo Rollouts
  groups: [argoproj.io]
  kinds: [AnalysisRun, Experiment]
  ready: Its phase is Successful
  failed: status.phase in ['Failed', 'Error', 'Inconclusive']
  current: status.phase == 'Successful'
- operator: Argo Workflows
  groups: [argoproj.io]
  kinds: [Workflow]
  ready: Its phase is Succeeded
  failed: status.phase in ['Failed', 'Error']
  current: status.phase == 'Succeeded'
- operator: Argo Workflows
  groups: [argoproj.io]
  kinds: [CronWorkflow]
  ready: At once, since its status is about its last scheduled run
  current: "true"
- operator: Argo Rollouts and Workflows
  groups: [argoproj.io]
  kinds: ["*Template"]
  ready: At once
  current: "true"

- operator: cert-manager
  groups: [cert-manager.io]
  kinds: [Certificate]
  ready: It is Ready, and not being issued
  inProgress: conditions.Issuing == 'True'
  failed: conditions.Ready != 'True' && conditions.Issuing == 'False' && (reasons.Issuing == 'Failed' || has(status.lastFailureTime))
  current: conditions.Ready == 'True'
- operator: cert-manager
  groups: [cert-manager.io]
  kinds: [Issuer, ClusterIssuer, CertificateRequest]
  ready: It is Ready
  failed: conditions.Denied == 'True' || conditions.InvalidRequest == 'True' || reasons.Ready == 'Failed'
  current: conditions.Ready == 'True'

- operator: External Secrets
  groups: [external-secrets.io]
  kinds: [ExternalSecret]
  ready: It is Ready, and has synced its present generation unless it is set never to sync again
  inProgress: >
    int(status.syncedResourceVersion.split('-')[0]) < metadata.generation && conditions.Ready == 'True' &&
    spec.?refreshPolicy.orValue('') != 'CreatedOnce' &&
    (spec.?refreshPolicy.orValue('') == 'OnChange' || !string(spec.?refreshInterval.orValue('1h')).matches('^(0+[a-z]*)+$'))
  failing: conditions.Ready == 'False'
  current: conditions.Ready == 'True'
- operator: External Secrets
  groups: [external-secrets.io]
  kinds: [PushSecret]
  ready: It is Ready, and has pushed its present generation
  inProgress: int(status.syncedResourceVersion.split('-')[0]) < metadata.generation && conditions.Ready == 'True'
  failing: conditions.Ready == 'False'
  current: conditions.Ready == 'True'
- operator: External Secrets
  groups: [external-secrets.io]
  kinds: [ClusterExternalSecret, SecretStore, ClusterSecretStore]
  ready: It is Ready
  current: conditions.Ready == 'True'
- operator: Sealed Secrets
  groups: [bitnami.com]
  kinds: [SealedSecret]
  ready: It is Synced
  mayStayUnwritten: true
  failing: conditions.Synced == 'False'
  current: conditions.Synced == 'True'

- operator: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [GatewayClass]
  ready: It is Accepted
  failed: conditions.Accepted == 'False' && reasons.Accepted.startsWith('Unsupported')
  failing: conditions.Accepted == 'False' && reasons.Accepted != 'Pending'
  current: conditions.Accepted == 'True'
- operator: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [Gateway]
  ready: It is Accepted and Programmed, and so is each listener, with its references resolved
  failed: conditions.Accepted == 'False' && reasons.Accepted.startsWith('Unsupported')
  failing: conditions.Accepted == 'False' && reasons.Accepted != 'Pending'
  current: >
    conditions.Programmed == 'True' && conditions.?ResolvedRefs.orValue('True') == 'True' &&
    status.?listeners.orValue([]).all(l, l.conditions.all(c,
      !(c.type in ['Accepted', 'Programmed', 'ResolvedRefs']) || c.status == 'True'))
  message: >
    status.listeners.map(l, l.conditions.filter(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status != 'True')
      .map(c, 'its listener ' + l.name + ' is not ' + c.type + ': ' + c.message)).filter(m, size(m) > 0)[0][0]
- operator: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: ["*Route"]
  ready: Each parent that has seen its present generation has accepted all of it, with its references resolved. One with no parents is ready at once
  # A parent that the route no longer names may leave its old conditions behind.
  failing: >
    status.parents.exists(p, p.conditions.exists(c, c.type == 'PartiallyInvalid' && c.status == 'True' &&
      c.?observedGeneration.orValue(metadata.generation) >= metadata.generation))
  current: >
    has(spec.rules) && size(spec.?parentRefs.orValue([])) == 0 ||
    status.parents.filter(p, p.conditions.exists(c, c.type == 'Accepted' &&
      c.?observedGeneration.orValue(metadata.?generation.orValue(0)) >= metadata.?generation.orValue(0))).size() > 0 &&
    status.parents.all(p, p.conditions.all(c, c.status == 'True' || !(c.type in ['Accepted', 'Programmed', 'ResolvedRefs']) ||
      has(c.observedGeneration) && c.observedGeneration < metadata.?generation.orValue(0)))
- operator: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [BackendTLSPolicy]
  ready: Each of its ancestors has accepted it, with its references resolved
  mayStayUnwritten: true
  current: >
    status.ancestors.all(a, size(a.conditions) > 0 && a.conditions.all(c, c.status == 'True' &&
      c.?observedGeneration.orValue(0) >= metadata.?generation.orValue(0)))
- operator: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [ReferenceGrant]
  ready: At once
  current: "true"

- operator: Contour
  groups: [projectcontour.io]
  kinds: [HTTPProxy]
  ready: It is Valid, or lacks only its root or proxies that it includes, which others may deploy later
  current: >
    conditions.Valid == 'True' || conditions.Valid == 'False' &&
    status.conditions.exists(c, c.type == 'Valid' && c.errors.all(e, e.reason in ['IncludeNotFound', 'Orphaned']))
  message: status.conditions[0].errors.map(e, e.message).join('; ')

- operator: Istio
  groups: [networking.istio.io, security.istio.io, telemetry.istio.io, extensions.istio.io]
  kinds: ["*"]
  ready: At once, since istiod writes no status for most. If it does, the status has no error
  ignoresGeneration: true
  current: >
    !status.?validationMessages.orValue([]).exists(m, m.?level.orValue('') in ['ERROR', 'Error']) &&
    conditions.?Reconciled.orValue('True') == 'True' && conditions.?WaypointAccepted.orValue('True') == 'True'
  message: "'istiod reports ' + status.validationMessages.map(m, m.type.code).join(', ')"
- operator: Istio
  groups: [install.istio.io]
  kinds: [IstioOperator]
  ready: Its status is HEALTHY
  mayStayUnwritten: true
  failing: status.status == 'ERROR'
  current: status.status == 'HEALTHY'

- operator: Knative
  groups: [serving.knative.dev]
  kinds: ["*"]
  ready: It is Ready
  failed: reasons.Ready == 'RevisionNameTaken'
  failing: conditions.Ready == 'False'
  current: conditions.Ready == 'True'
- operator: Knative
  groups: [eventing.knative.dev, messaging.knative.dev, sources.knative.dev, flows.knative.dev]
  kinds: [Broker, Trigger, Channel, Subscription, "*Source", SinkBinding, Sequence, Parallel]
  ready: It is Ready
  current: conditions.Ready == 'True'

- operator: KEDA
  groups: [keda.sh]
  kinds: [ScaledObject, ScaledJob]
  ready: It is Ready and not on its fallback, or is paused with a valid spec. It need not be Active
  failing: conditions.Ready == 'False' && reasons.Ready.endsWith('CheckFailed')
  current: conditions.Paused == 'True' || conditions.Ready == 'True' && conditions.?Fallback.orValue('') != 'True'
- operator: KEDA
  groups: [keda.sh]
  kinds: [TriggerAuthentication, ClusterTriggerAuthentication]
  ready: At once
  current: "true"

- operator: Prometheus operator
  groups: [monitoring.coreos.com]
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  ready: It is Reconciled and Available with all its replicas updated, or is paused
  mayStayUnwritten: true
  # Available counts the ready pods of any revision, and is never true for a DaemonSet.
  failing: conditions.Reconciled == 'False'
  current: >
    spec.paused == true || conditions.Reconciled == 'True' && (spec.?mode.orValue('') == 'DaemonSet' ||
      conditions.Available == 'True' && (spec.?updateStrategy.?type.orValue('') == 'OnDelete' ||
        status.?updatedReplicas.orValue(0) >= status.?replicas.orValue(0)))
  message: >
    conditions.Available == 'True' && conditions.Reconciled == 'True' ?
    string(status.updatedReplicas) + ' of ' + string(status.replicas) + ' replicas are updated' : ''
- operator: Prometheus operator
  groups: [monitoring.coreos.com]
  kinds: [ServiceMonitor, PodMonitor, Probe, PrometheusRule, ScrapeConfig, AlertmanagerConfig]
  ready: At once, unless a server that has picked it up has refused it
  current: >
    !status.?bindings.orValue([]).exists(b, b.?conditions.orValue([]).exists(c,
      c.type == 'Accepted' && c.status == 'False' && c.?observedGeneration.orValue(0) >= metadata.generation))

- operator: CloudNativePG
  groups: [postgresql.cnpg.io]
  kinds: [Cluster]
  ready: It is in a healthy state with all its instances ready, or is hibernated
  failed: status.phase.contains('unrecoverable') || status.phase == 'Invalid cluster definition'
  failing: status.phase.startsWith('Unable to create')
  current: >
    conditions['cnpg.io/hibernation'] == 'True' && metadata.annotations['cnpg.io/hibernation'] == 'on' ||
    status.phase == 'Cluster in healthy state' && status.readyInstances >= spec.?instances.orValue(status.instances)
- operator: CloudNativePG
  groups: [postgresql.cnpg.io]
  kinds: [Backup]
  ready: Its phase is completed
  failed: status.phase in ['failed', 'invalid backup definition']
  current: status.phase == 'completed'
- operator: CloudNativePG
  groups: [postgresql.cnpg.io]
  kinds: [Database, Publication, Subscription]
  ready: It is applied, or is in a replica cluster
  failing: status.applied == false
  current: status.applied == true || status.message == 'waiting for the cluster to become primary'
  message: "'it is not applied: ' + status.message"
- operator: Zalando's Postgres
  groups: [acid.zalan.do]
  kinds: [postgresql]
  ready: Its status is Running
  failed: status.PostgresClusterStatus == 'Invalid'
  failing: status.PostgresClusterStatus.endsWith('Failed')
  current: status.PostgresClusterStatus == 'Running'

- operator: Strimzi
  groups: [kafka.strimzi.io]
  kinds: [Kafka, KafkaConnect, KafkaConnector, KafkaBridge, KafkaMirrorMaker2, KafkaTopic, KafkaUser]
  ready: It is Ready or Unmanaged, or its reconciliation is paused
  failing: conditions.NotReady == 'True' && reasons.NotReady.startsWith('Invalid')
  current: conditions.Ready == 'True' || conditions.Unmanaged == 'True' || conditions.ReconciliationPaused == 'True'

- operator: RabbitMQ
  groups: [rabbitmq.com]
  kinds: [RabbitmqCluster]
  ready: It is reconciled and available, with all replicas ready
  failed: conditions.ReconcileSuccess == 'False' && reasons.ReconcileSuccess in ['UnsupportedOperation', 'InvalidConfiguration']
  failing: conditions.ReconcileSuccess == 'False'
  current: >
    conditions.ReconcileSuccess == 'True' &&
    (spec.replicas == 0 || conditions.ClusterAvailable == 'True' && conditions.AllReplicasReady == 'True')
- operator: RabbitMQ
  groups: [rabbitmq.com]
  kinds: ["*"]
  ready: It is Ready
  current: conditions.Ready == 'True'

- operator: Elastic
  groups: [elasticsearch.k8s.elastic.co]
  kinds: [Elasticsearch]
  ready: Its phase is Ready with all its nodes, and its health is green. A single node may be yellow, as it has nowhere to put replicas
  failing: status.phase == 'Invalid'
  inProgress: spec.nodeSets.map(s, lists.range(s.count)).flatten().size() != status.availableNodes && status.phase != 'Invalid'
  current: status.phase == 'Ready' && (status.health == 'green' || status.health == 'yellow' && status.availableNodes == 1)
- operator: Elastic
  groups: ["*.k8s.elastic.co"]
  kinds: [Kibana, ApmServer, Beat, Agent, EnterpriseSearch, Logstash, ElasticMapsServer]
  ready: Its health is green, with all its pods available at the version of its spec
  current: >
    status.health == 'green' && (!has(status.version) || !has(spec.version) || status.version == spec.version) &&
    status.?availableNodes.orValue(0) >= status.?count.orValue(0)

- operator: Flux
  groups: [source.toolkit.fluxcd.io]
  kinds: [HelmRepository]
  ready: It is Ready, or is suspended, or is of the type oci, which has no status
  failed: conditions.Stalled == 'True' && spec.?suspend.orValue(false) != true
  failing: conditions.Ready == 'False' && reasons.Ready.endsWith('Failed') && spec.?suspend.orValue(false) != true
  current: spec.type == 'oci' || spec.suspend == true || conditions.Ready == 'True'
- operator: Flux
  groups: [notification.toolkit.fluxcd.io]
  kinds: [Alert, Provider]
  ready: At once, unless it says that it is not Ready
  current: conditions.?Ready.orValue('True') == 'True'
- operator: Flux
  groups: ["*.toolkit.fluxcd.io"]
  kinds: ["*"]
  ready: It is Ready and not Reconciling, or is suspended
  failed: conditions.Stalled == 'True' && spec.?suspend.orValue(false) != true
  failing: conditions.Ready == 'False' && reasons.Ready.endsWith('Failed') && spec.?suspend.orValue(false) != true
  current: spec.suspend == true || conditions.Ready == 'True' && conditions.?Reconciling.orValue('') != 'True'

- operator: Flagger
  groups: [flagger.app]
  kinds: [Canary]
  ready: Its phase is Initialized or Succeeded, after Flagger has noticed any change that the run made to its workload, or it is suspended
  # Flagger writes Failed once more, with the new revision, before it starts the next analysis.
  failing: status.phase == 'Failed' && spec.?suspend.orValue(false) != true
  current: spec.suspend == true || status.phase in ['Initialized', 'Succeeded']
- operator: Flagger
  groups: [flagger.app]
  kinds: [MetricTemplate, AlertProvider]
  ready: At once
  current: "true"

- operator: Crossplane
  groups: [pkg.crossplane.io]
  kinds: [Provider, Configuration, Function]
  ready: It is Installed and Healthy
  current: conditions.Installed == 'True' && conditions.Healthy == 'True'
- operator: Crossplane
  groups: [apiextensions.crossplane.io]
  kinds: [CompositeResourceDefinition]
  ready: It is Established
  current: conditions.Established == 'True'
- operator: Crossplane
  groups: ["*.crossplane.io", "*.upbound.io"]
  kinds: [Composition, EnvironmentConfig, "*ProviderConfig", DeploymentRuntimeConfig, ControllerConfig, ImageConfig, StoreConfig]
  ready: At once
  current: "true"
- operator: Crossplane's providers
  groups: ["*.*.crossplane.io", "*.*.upbound.io", helm.crossplane.io, kubernetes.crossplane.io]
  kinds: ["*"]
  ready: It is Ready and Synced with no operation under way or failed, or is paused
  current: >
    metadata.annotations['crossplane.io/paused'] == 'true' || conditions.Ready == 'True' && conditions.Synced == 'True' &&
    conditions.?AsyncOperation.orValue('True') == 'True' && conditions.?LastAsyncOperation.orValue('True') == 'True'

- operator: Kyverno
  groups: [kyverno.io]
  kinds: [Policy, ClusterPolicy]
  ready: It is Ready
  current: conditions.Ready == 'True' || status.ready == true

- operator: Karpenter
  groups: [karpenter.sh, karpenter.k8s.aws]
  kinds: [NodePool, NodeClaim, EC2NodeClass]
  ready: It is Ready
  mayStayUnwritten: true
  current: conditions.Ready == 'True'

- operator: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [Cluster]
  ready: Its phase is Provisioned, and it is Ready or Available, with its topology reconciled and no rollout under way
  failed: status.phase == 'Failed'
  current: >
    status.phase == 'Provisioned' && (conditions.Ready == 'True' || conditions.Available == 'True') &&
    conditions.?RollingOut.orValue('') != 'True' &&
    (conditions.?TopologyReconciled.orValue('True') == 'True' || reasons.TopologyReconciled.endsWith('Deferred'))
- operator: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [Machine]
  ready: Its phase is Running, and it is Ready
  failed: status.phase == 'Failed'
  current: status.phase == 'Running' && conditions.?Ready.orValue('True') == 'True'
- operator: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [MachineDeployment]
  ready: Its phase is Running, and all its Machines are available and up to date
  # In v1beta2, Running only says that the Machines exist. In v1beta1, old ones count for it too.
  failed: status.phase == 'Failed'
  current: >
    status.phase == 'Running' && ['Ready', 'Available', 'MachinesUpToDate'].all(c, conditions[?c].orValue('True') == 'True') &&
    [status.?availableReplicas.orValue(0), status.?upToDateReplicas.orValue(status.?updatedReplicas.orValue(0))]
      .all(count, count >= spec.?replicas.orValue(0) && count >= status.?replicas.orValue(0))
- operator: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [MachinePool]
  ready: It is Ready or, if it has no such condition, Running
  failed: status.phase == 'Failed'
  current: conditions.Ready == 'True' || status.phase == 'Running' && !has(conditions.Ready)
- operator: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [MachineHealthCheck]
  ready: All the machines that it expects are healthy
  current: has(conditions.RemediationAllowed) && status.?currentHealthy.orValue(0) == status.?expectedMachines.orValue(0)
  message: string(status.?currentHealthy.orValue(0)) + ' of ' + string(status.expectedMachines) + ' machines are healthy'
- operator: Cluster API
  groups: ["*.cluster.x-k8s.io"]
  kinds: ["*Template"]
  ready: At once
  current: "true"

- operator: OpenShift
  groups: [route.openshift.io]
  kinds: [Route]
  ready: Every router that has seen it has admitted it
  failing: status.ingress.exists(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'False'))
  current: >
    size(status.ingress) > 0 && status.ingress.all(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'True'))
- operator: OpenShift
  groups: [apps.openshift.io]
  kinds: [DeploymentConfig]
  ready: Its latest rollout is complete, with all its replicas available, or it is paused
  failed: conditions.Progressing == 'False' && reasons.Progressing == 'ProgressDeadlineExceeded'
  failing: conditions.Progressing == 'False'
  current: >
    spec.paused == true || reasons.Progressing == 'NewReplicationControllerAvailable' && (spec.test == true ||
      [spec.?replicas.orValue(0), status.?replicas.orValue(0)].all(count, status.?availableReplicas.orValue(0) >= count))
- operator: OpenShift
  groups: [operator.openshift.io]
  kinds: [IngressController]
  ready: It is Available with all its replicas, and neither Degraded nor Progressing
  failed: conditions.Admitted == 'False'
  current: >
    conditions.Available == 'True' && conditions.?Degraded.orValue('') != 'True' &&
    conditions.?Progressing.orValue('') != 'True' && status.availableReplicas >= spec.?replicas.orValue(1)
- operator: OpenShift's Operator Lifecycle Manager
  groups: [operators.coreos.com]
  kinds: [Subscription]
  ready: A version is installed, and the next is not on its way. One that waits for a manual approval does not count
  failed: conditions.InstallPlanFailed == 'True'
  current: >
    has(status.installedCSV) &&
    ['ResolutionFailed', 'BundleUnpacking', 'BundleUnpackFailed'].all(c, conditions[?c].orValue('') != 'True') &&
    (status.state == 'AtLatestKnown' || reasons.InstallPlanPending == 'RequiresApproval')
