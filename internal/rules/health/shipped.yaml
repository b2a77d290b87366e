# Belay's own readiness rules. The first that matches a resource's group and kind is used.
# docs/readiness.md says what the expressions can use, and testdata/samples.yaml has statuses for each rule.

- operator: Argo Rollouts
  groups: [argoproj.io]
  kinds: [Rollout]
  ready: Its phase is Healthy, for the present generation of the workload that it refers to
  # Controllers before 1.0 write no phase.
  failed: >
    status.phase == 'Degraded' || conditions.InvalidSpec == 'True' ||
    reasons.Progressing in ['ProgressDeadlineExceeded', 'RolloutAborted']
  inProgress: >
    metadata.annotations['rollout.argoproj.io/workload-generation'] != status.workloadObservedGeneration
  current: >
    has(status.phase) ? status.phase == 'Healthy' :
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
  ready: It reports no error in its spec or in a submission
  current: conditions.?SpecError.orValue('') != 'True' && conditions.?SubmissionError.orValue('') != 'True'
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
  failed: conditions.Ready != 'True' && conditions.Issuing == 'False' && reasons.Issuing == 'Failed'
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
  ready: It is Ready, and has synced its present generation
  inProgress: int(status.syncedResourceVersion.split('-')[0]) < metadata.generation && conditions.Ready == 'True'
  current: conditions.Ready == 'True'
- operator: External Secrets
  groups: [external-secrets.io]
  kinds: [ClusterExternalSecret, PushSecret, SecretStore, ClusterSecretStore]
  ready: It is Ready
  current: conditions.Ready == 'True'
- operator: Sealed Secrets
  groups: [bitnami.com]
  kinds: [SealedSecret]
  ready: It is Synced
  mayStayUnwritten: true
  failed: conditions.Synced == 'False'
  current: conditions.Synced == 'True'

- operator: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [GatewayClass]
  ready: It is Accepted
  failed: conditions.Accepted == 'False'
  current: conditions.Accepted == 'True'
- operator: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [Gateway]
  ready: It is Accepted and Programmed, and so is each listener, with its references resolved
  failed: conditions.Accepted == 'False' && reasons.Accepted != 'Pending'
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
  ready: Each parent that has seen its present generation has accepted it, with its references resolved
  # A parent that the route no longer names may leave its old conditions behind.
  current: >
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
    size(status.ancestors) > 0 && status.ancestors.all(a, size(a.conditions) > 0 && a.conditions.all(c, c.status == 'True' &&
      c.?observedGeneration.orValue(0) >= metadata.?generation.orValue(0)))
- operator: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [ReferenceGrant]
  ready: At once
  current: "true"

- operator: Contour
  groups: [projectcontour.io]
  kinds: [HTTPProxy]
  ready: It is Valid, or lacks only proxies that it includes, which others may deploy later
  current: >
    conditions.Valid == 'True' || conditions.Valid == 'False' &&
    status.conditions.exists(c, c.type == 'Valid' && c.errors.all(e, e.reason == 'IncludeNotFound'))
  message: status.conditions[0].errors.map(e, e.message).join('; ')

- operator: Istio
  groups: [networking.istio.io, security.istio.io, telemetry.istio.io, extensions.istio.io]
  kinds: ["*"]
  ready: At once, since istiod writes no status unless it is told to. If it does, the status has no error
  current: >
    !status.?validationMessages.orValue([]).exists(m, m.?level.orValue('') in ['ERROR', 'Error']) &&
    conditions.?Reconciled.orValue('True') == 'True'
  message: "'istiod reports ' + status.validationMessages.map(m, m.type.code).join(', ')"
- operator: Istio
  groups: [install.istio.io]
  kinds: [IstioOperator]
  ready: Its status is HEALTHY
  mayStayUnwritten: true
  failed: status.status == 'ERROR'
  current: status.status == 'HEALTHY'

- operator: Knative
  groups: [serving.knative.dev]
  kinds: ["*"]
  ready: It is Ready
  failed: conditions.Ready == 'False'
  current: conditions.Ready == 'True'
- operator: Knative
  groups: [eventing.knative.dev, messaging.knative.dev, sources.knative.dev, flows.knative.dev]
  kinds: [Broker, Trigger, Channel, Subscription, "*Source", SinkBinding, Sequence, Parallel]
  ready: It is Ready
  current: conditions.Ready == 'True'

- operator: KEDA
  groups: [keda.sh]
  kinds: [ScaledObject, ScaledJob]
  ready: It is Ready and not on its fallback, or is paused. It need not be Active
  current: conditions.Paused == 'True' || conditions.Ready == 'True' && conditions.?Fallback.orValue('') != 'True'
- operator: KEDA
  groups: [keda.sh]
  kinds: [TriggerAuthentication, ClusterTriggerAuthentication]
  ready: At once
  current: "true"

- operator: Prometheus operator
  groups: [monitoring.coreos.com]
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  ready: It is Reconciled and Available, or is paused
  mayStayUnwritten: true
  current: spec.paused == true || conditions.Reconciled == 'True' && conditions.Available == 'True'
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
  failed: status.phase.contains('unrecoverable') || status.phase.startsWith('Unable to create')
  current: >
    conditions['cnpg.io/hibernation'] == 'True' ||
    status.phase == 'Cluster in healthy state' && status.readyInstances >= spec.?instances.orValue(status.instances)
- operator: CloudNativePG
  groups: [postgresql.cnpg.io]
  kinds: [Backup]
  ready: Its phase is completed
  failed: status.phase == 'failed'
  current: status.phase == 'completed'
- operator: CloudNativePG
  groups: [postgresql.cnpg.io]
  kinds: [Database, Publication, Subscription]
  ready: It is applied
  current: status.applied == true
  message: status.message
- operator: Zalando's Postgres
  groups: [acid.zalan.do]
  kinds: [postgresql]
  ready: Its status is Running
  failed: status.PostgresClusterStatus in ['CreateFailed', 'UpdateFailed', 'Invalid']
  current: status.PostgresClusterStatus == 'Running'

- operator: Strimzi
  groups: [kafka.strimzi.io]
  kinds: [Kafka, KafkaConnect, KafkaConnector, KafkaBridge, KafkaMirrorMaker2, KafkaTopic, KafkaUser]
  ready: It is Ready, or its reconciliation is paused
  failed: conditions.NotReady == 'True' && reasons.NotReady.startsWith('Invalid')
  current: conditions.Ready == 'True' || conditions.ReconciliationPaused == 'True'

- operator: RabbitMQ
  groups: [rabbitmq.com]
  kinds: [RabbitmqCluster]
  ready: It is reconciled and available, with all replicas ready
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
  failed: status.phase == 'Invalid'
  inProgress: spec.nodeSets.map(s, lists.range(s.count)).flatten().size() != status.availableNodes && status.phase != 'Invalid'
  current: status.phase == 'Ready' && (status.health == 'green' || status.health == 'yellow' && status.availableNodes == 1)
- operator: Elastic
  groups: ["*.k8s.elastic.co"]
  kinds: [Kibana, ApmServer, Beat, Agent, EnterpriseSearch, Logstash, ElasticMapsServer]
  ready: Its health is green
  current: status.health == 'green'

- operator: Flux
  groups: [source.toolkit.fluxcd.io]
  kinds: [HelmRepository]
  ready: It is Ready, or is suspended, or is of the type oci, which has no status
  failed: conditions.Stalled == 'True'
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
  failed: conditions.Stalled == 'True'
  current: spec.suspend == true || conditions.Ready == 'True' && conditions.?Reconciling.orValue('') != 'True'

- operator: Flagger
  groups: [flagger.app]
  kinds: [Canary]
  ready: Its phase is Initialized or Succeeded, after Flagger has noticed any change that the run made to its workload
  failed: status.phase == 'Failed'
  current: status.phase in ['Initialized', 'Succeeded']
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
  ready: It is Ready and Synced
  current: conditions.Ready == 'True' && conditions.Synced == 'True'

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
  ready: Its phase is Provisioned, and it is Ready or Available
  failed: status.phase == 'Failed'
  current: status.phase == 'Provisioned' && (conditions.Ready == 'True' || conditions.Available == 'True')
- operator: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [Machine, MachineDeployment]
  ready: Its phase is Running
  failed: status.phase == 'Failed'
  current: status.phase == 'Running' && conditions.?Ready.orValue('True') == 'True'
- operator: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [MachinePool]
  ready: It is Ready. Its size is often an autoscaler's business
  failed: status.phase == 'Failed'
  current: conditions.Ready == 'True' || status.phase == 'Running' && !has(conditions.Ready)
- operator: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [MachineHealthCheck]
  ready: All the machines that it expects are healthy
  current: has(status.conditions) && status.?currentHealthy.orValue(0) == status.?expectedMachines.orValue(0)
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
  failed: status.ingress.exists(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'False'))
  current: >
    size(status.ingress) > 0 && status.ingress.all(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'True'))
- operator: OpenShift
  groups: [apps.openshift.io]
  kinds: [DeploymentConfig]
  ready: Its latest rollout is complete, with all its replicas available
  failed: conditions.Progressing == 'False'
  current: >
    reasons.Progressing == 'NewReplicationControllerAvailable' &&
    status.?availableReplicas.orValue(0) >= status.?replicas.orValue(0)
- operator: OpenShift
  groups: [operator.openshift.io]
  kinds: [IngressController]
  ready: It is Available with all its replicas, and neither Degraded nor Progressing
  current: >
    conditions.Available == 'True' && conditions.?Degraded.orValue('') != 'True' &&
    conditions.?Progressing.orValue('') != 'True' && status.availableReplicas >= spec.?replicas.orValue(1)
- operator: OpenShift's Operator Lifecycle Manager
  groups: [operators.coreos.com]
  kinds: [Subscription]
  ready: A version is installed, and the next is not on its way. One that waits for a manual approval does not count
  failed: conditions.InstallPlanFailed == 'True'
  current: >
    has(status.installedCSV) && conditions.?ResolutionFailed.orValue('') != 'True' &&
    (status.state == 'AtLatestKnown' || reasons.InstallPlanPending == 'RequiresApproval')
