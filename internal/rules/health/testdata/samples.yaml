# Resources for each shipped rule, by group and kind and then by what is to be made of them.
# Each is the fields of an object, in YAML's flow style. Conditions may be short: Ready=False/Reason Synced=True.

argoproj.io/Rollout:
  ready:
    - "status: {observedGeneration: '1', phase: Healthy}"
    - "spec: {replicas: 2}, status: {conditions: Available=True, updatedReplicas: 2, availableReplicas: 2}"
    - "spec: {paused: true}, status: {phase: Paused}"
  waits:
    - "status: {phase: Paused, message: CanaryPauseStep}"
    - "metadata: {generation: 2}, status: {observedGeneration: '1', phase: Paused, conditions: Paused=True}"
    - "metadata: {generation: 2}, status: {observedGeneration: '1', phase: Healthy}"
    - "metadata: {annotations: {rollout.argoproj.io/workload-generation: '2'}}, status: {phase: Healthy, workloadObservedGeneration: '1'}"
    - ""
  failing:
    - "status: {phase: Degraded}"
    - "status: {phase: Degraded, conditions: InvalidSpec=True}"
  failed:
    - "status: {phase: Degraded, conditions: Progressing=False/RolloutAborted}"

argoproj.io/AnalysisRun:
  ready:
    - "status: {phase: Successful}"
  waits:
    - "status: {phase: Running}"
  failed:
    - "status: {phase: Inconclusive}"

argoproj.io/Workflow:
  ready:
    - "status: {phase: Succeeded}"
  waits:
    - "status: {phase: Running}"
  failed:
    - "status: {phase: Error}"

argoproj.io/CronWorkflow:
  ready:
    - ""
    - "status: {conditions: SpecError=True}"

argoproj.io/WorkflowTemplate:
  ready:
    - ""

cert-manager.io/Certificate:
  ready:
    - "status: {conditions: Ready=True}"
  waits:
    - "status: {conditions: Ready=True Issuing=True}"
    - ""
  failed:
    - "status: {conditions: Ready=False Issuing=False/Failed}"
    - "status: {lastFailureTime: x, conditions: Ready=False Issuing=False/Denied}"

cert-manager.io/ClusterIssuer:
  ready:
    - "status: {conditions: Ready=True}"
  waits:
    - "status: {conditions: Ready=False/ErrInitIssuer}"

external-secrets.io/ExternalSecret:
  ready:
    - "status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
    - "metadata: {generation: 2}, spec: {refreshPolicy: CreatedOnce}, status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
    - "metadata: {generation: 2}, spec: {refreshInterval: '0'}, status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
    - "metadata: {generation: 2}, spec: {refreshInterval: 0s}, status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
  waits:
    - "metadata: {generation: 2}, status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
    - "metadata: {generation: 2}, spec: {refreshPolicy: OnChange, refreshInterval: '0'}, status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
    - "metadata: {generation: 2}, spec: {refreshInterval: 0h10m}, status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
  failing:
    - "status: {conditions: Ready=False/SecretSyncedError}"

external-secrets.io/SecretStore:
  ready:
    - "status: {conditions: Ready=True}"
  waits:
    - "status: {conditions: Ready=False}"

bitnami.com/SealedSecret:
  ready:
    - "status: {conditions: Synced=True}"
  unwritten:
    - ""
  failing:
    - "status: {conditions: Synced=False}"

gateway.networking.k8s.io/GatewayClass:
  ready:
    - "status: {conditions: Accepted=True}"
  waits:
    - "status: {conditions: Accepted=Unknown/Pending}"
  failing:
    - "status: {conditions: Accepted=False/InvalidParameters}"
  failed:
    - "status: {conditions: Accepted=False/UnsupportedVersion}"

gateway.networking.k8s.io/Gateway:
  ready:
    - "status: {conditions: Accepted=True Programmed=True, listeners: [{name: a, conditions: Programmed=True Conflicted=False}]}"
  waits:
    - "status: {conditions: Accepted=True Programmed=False/AddressNotAssigned}"
    - "status: {conditions: Accepted=True Programmed=True, listeners: [{name: a, conditions: ResolvedRefs=False}]}"
  failing:
    - "status: {conditions: Accepted=False/Invalid}"
  failed:
    - "status: {conditions: Accepted=False/UnsupportedAddress}"

gateway.networking.k8s.io/HTTPRoute:
  ready:
    - "status: {parents: [{conditions: Accepted=True ResolvedRefs=True}]}"
    - "spec: {rules: [{}]}"
  waits:
    - "status: {parents: [{conditions: Accepted=True ResolvedRefs=False/BackendNotFound}]}"
    - "status: {parents: []}"
    - "spec: {rules: [{}], parentRefs: [{name: a}]}"
  failing:
    - "status: {parents: [{conditions: Accepted=True PartiallyInvalid=True}]}"

gateway.networking.k8s.io/BackendTLSPolicy:
  ready:
    - "status: {ancestors: [{conditions: [{type: Accepted, status: 'True', observedGeneration: 1}]}]}"
    - "status: {ancestors: []}"
  waits:
    - "status: {ancestors: [{conditions: [{type: Accepted, status: 'False', observedGeneration: 1}]}]}"

gateway.networking.k8s.io/ReferenceGrant:
  ready:
    - ""

projectcontour.io/HTTPProxy:
  ready:
    - "status: {conditions: Valid=True}"
    - "status: {conditions: [{type: Valid, status: 'False', errors: [{reason: Orphaned}]}]}"
  waits:
    - "status: {conditions: [{type: Valid, status: 'False', errors: [{reason: SecretNotValid, message: no secret}]}]}"

networking.istio.io/VirtualService:
  ready:
    - ""
    - "status: {validationMessages: [{level: WARNING}]}"
    - "metadata: {generation: 2}, status: {observedGeneration: '1'}"
  waits:
    - "status: {validationMessages: [{level: ERROR, type: {code: IST0101}}]}"

install.istio.io/IstioOperator:
  ready:
    - "status: {status: HEALTHY}"
  waits:
    - "status: {status: RECONCILING}"
  failing:
    - "status: {status: ERROR}"

serving.knative.dev/Service:
  ready:
    - "status: {conditions: Ready=True}"
  waits:
    - "status: {conditions: Ready=Unknown}"
    - ""
  failing:
    - "status: {conditions: Ready=False/RevisionMissing}"
  failed:
    - "status: {conditions: Ready=False/RevisionNameTaken}"

sources.knative.dev/PingSource:
  ready:
    - "status: {conditions: Ready=True}"
  waits:
    - "status: {conditions: Ready=False/SinkNotFound}"

keda.sh/ScaledObject:
  ready:
    - "status: {conditions: Ready=True Active=False Fallback=False}"
    - "status: {conditions: Ready=Unknown Paused=True}"
  waits:
    - "status: {conditions: Ready=True Fallback=True}"
  failing:
    - "status: {conditions: Ready=False/ScaledObjectCheckFailed Paused=True}"

keda.sh/TriggerAuthentication:
  ready:
    - ""

monitoring.coreos.com/Prometheus:
  ready:
    - "status: {conditions: Available=True Reconciled=True}"
  waits:
    - "status: {conditions: Available=Degraded Reconciled=True}"
    - "status: {conditions: Available=True Reconciled=True, replicas: 2, updatedReplicas: 0}"
  unwritten:
    - ""
  failing:
    - "status: {conditions: Available=True Reconciled=False}"

monitoring.coreos.com/ServiceMonitor:
  ready:
    - ""
  waits:
    - "status: {bindings: [{conditions: [{type: Accepted, status: 'False', observedGeneration: 1}]}]}"

postgresql.cnpg.io/Cluster:
  ready:
    - "spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 3}"
    - "metadata: {annotations: {cnpg.io/hibernation: 'on'}}, status: {conditions: [{type: cnpg.io/hibernation, status: 'True'}]}"
  waits:
    - "spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 2}"
    - "status: {phase: Switchover in progress}"
    - "status: {conditions: [{type: cnpg.io/hibernation, status: 'True'}]}"
  failing:
    - "status: {phase: Unable to create required cluster objects}"
  failed:
    - "status: {phase: Cluster is unrecoverable and needs manual intervention}"

postgresql.cnpg.io/Backup:
  ready:
    - "status: {phase: completed}"
  waits:
    - "status: {phase: running}"
  failed:
    - "status: {phase: failed}"

postgresql.cnpg.io/Database:
  ready:
    - "status: {applied: true}"
    - "status: {message: waiting for the cluster to become primary}"
  failing:
    - "status: {applied: false, message: no such role}"

acid.zalan.do/postgresql:
  ready:
    - "status: {PostgresClusterStatus: Running}"
  waits:
    - "status: {PostgresClusterStatus: Updating}"
  failing:
    - "status: {PostgresClusterStatus: CreateFailed}"
  failed:
    - "status: {PostgresClusterStatus: Invalid}"

kafka.strimzi.io/Kafka:
  ready:
    - "status: {conditions: Warning=True Ready=True}"
  unchecked:
    - "metadata: {annotations: {strimzi.io/pause-reconciliation: 'true'}}, status: {observedGeneration: 0, conditions: ReconciliationPaused=True}"
  waits:
    - "status: {conditions: NotReady=True/Creating}"
  failing:
    - "status: {conditions: NotReady=True/InvalidResourceException}"

rabbitmq.com/RabbitmqCluster:
  ready:
    - "status: {conditions: ReconcileSuccess=True ClusterAvailable=True AllReplicasReady=True NoWarnings=False}"
  waits:
    - "status: {conditions: ReconcileSuccess=True ClusterAvailable=True AllReplicasReady=False}"
  failing:
    - "status: {conditions: ReconcileSuccess=False/Error}"
  failed:
    - "status: {conditions: ReconcileSuccess=False/UnsupportedOperation}"

rabbitmq.com/Queue:
  ready:
    - "status: {conditions: Ready=True}"
  waits:
    - "status: {conditions: Ready=False}"

elasticsearch.k8s.elastic.co/Elasticsearch:
  ready:
    - "spec: {nodeSets: [{count: 1}, {count: 2}]}, status: {phase: Ready, health: green, availableNodes: 3}"
    - "spec: {nodeSets: [{count: 1}]}, status: {phase: Ready, health: yellow, availableNodes: 1}"
  waits:
    - "spec: {nodeSets: [{count: 3}]}, status: {phase: Ready, health: green, availableNodes: 2}"
    - "spec: {nodeSets: [{count: 3}]}, status: {phase: Ready, health: yellow, availableNodes: 3}"
  failing:
    - "status: {phase: Invalid}"

kibana.k8s.elastic.co/Kibana:
  ready:
    - "status: {health: green}"
  waits:
    - "status: {health: red}"
    - "spec: {version: 9.1.0}, status: {health: green, version: 9.0.0}"
    - "status: {health: green, count: 2, availableNodes: 1}"

source.toolkit.fluxcd.io/HelmRepository:
  ready:
    - "spec: {type: oci}"
  waits:
    - "status: {conditions: Ready=False}"
  failed:
    - "status: {conditions: Stalled=True}"

notification.toolkit.fluxcd.io/Alert:
  ready:
    - ""
  waits:
    - "status: {conditions: Ready=False}"

helm.toolkit.fluxcd.io/HelmRelease:
  ready:
    - "status: {conditions: Ready=True}"
    - "spec: {suspend: true}"
    - "spec: {suspend: true}, status: {conditions: Stalled=True}"
  waits:
    - "status: {conditions: Ready=True Reconciling=True}"
    - "status: {conditions: Ready=False/DependencyNotReady}"
  failing:
    - "status: {conditions: Ready=False/UpgradeFailed}"
  failed:
    - "status: {conditions: Ready=False Stalled=True}"

flagger.app/Canary:
  ready:
    - "status: {phase: Succeeded}"
    - "spec: {suspend: true}"
  waits:
    - "status: {phase: Promoting}"
  failing:
    - "status: {phase: Failed}"

flagger.app/MetricTemplate:
  ready:
    - ""

pkg.crossplane.io/Provider:
  ready:
    - "status: {conditions: Installed=True Healthy=True}"
  waits:
    - "status: {conditions: Installed=True Healthy=False}"

apiextensions.crossplane.io/CompositeResourceDefinition:
  ready:
    - "status: {conditions: Established=True}"
  waits:
    - ""

aws.upbound.io/ProviderConfig:
  ready:
    - "status: {users: 3}"

s3.aws.upbound.io/Bucket:
  ready:
    - "status: {conditions: Ready=True Synced=True}"
    - "metadata: {annotations: {crossplane.io/paused: 'true'}}, status: {conditions: Synced=False/ReconcilePaused}"
  waits:
    - "status: {conditions: Synced=False/ReconcilePaused}"
    - "status: {conditions: Ready=True Synced=False/ReconcileError}"
    - "status: {conditions: Ready=True Synced=True AsyncOperation=False}"

kyverno.io/ClusterPolicy:
  ready:
    - "status: {conditions: Ready=True}"
    - "status: {ready: true}"
  waits:
    - "status: {conditions: Ready=False}"

karpenter.sh/NodePool:
  ready:
    - "status: {conditions: Ready=True}"
  waits:
    - "status: {conditions: Ready=False NodeClassReady=False}"

cluster.x-k8s.io/Cluster:
  ready:
    - "status: {phase: Provisioned, conditions: Available=True}"
  waits:
    - "status: {phase: Provisioned, conditions: Ready=False}"
    - "status: {phase: Provisioned, conditions: Available=True RollingOut=True}"
  failed:
    - "status: {phase: Failed}"

cluster.x-k8s.io/MachineDeployment:
  ready:
    - "spec: {replicas: 3}, status: {phase: Running, replicas: 3, availableReplicas: 3, upToDateReplicas: 3, conditions: Available=True MachinesUpToDate=True}"
    - "spec: {replicas: 3}, status: {phase: Running, replicas: 3, availableReplicas: 3, updatedReplicas: 3}"
  waits:
    - "status: {phase: ScalingUp}"
    - "metadata: {generation: 2}, status: {phase: Running, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}"
    - "spec: {replicas: 3}, status: {phase: Running, replicas: 3, availableReplicas: 0, upToDateReplicas: 3, conditions: Available=False}"
    - "spec: {replicas: 3}, status: {phase: Running, replicas: 3, availableReplicas: 3, upToDateReplicas: 3, conditions: Available=True MachinesUpToDate=False}"
    - "spec: {replicas: 3}, status: {phase: Running, replicas: 3, availableReplicas: 3, updatedReplicas: 1, conditions: Ready=True}"
  failed:
    - "status: {phase: Failed}"

cluster.x-k8s.io/MachinePool:
  ready:
    - "status: {phase: Scaling, conditions: Ready=True}"
  waits:
    - "status: {phase: Provisioning}"

cluster.x-k8s.io/MachineHealthCheck:
  ready:
    - "status: {conditions: RemediationAllowed=True, currentHealthy: 3, expectedMachines: 3}"
  waits:
    - "status: {conditions: RemediationAllowed=True, currentHealthy: 2, expectedMachines: 3}"
    - "status: {conditions: Paused=False}"

infrastructure.cluster.x-k8s.io/AWSMachineTemplate:
  ready:
    - ""

route.openshift.io/Route:
  ready:
    - "status: {ingress: [{conditions: Admitted=True}]}"
  waits:
    - "status: {ingress: []}"
  failing:
    - "status: {ingress: [{conditions: Admitted=False/HostAlreadyClaimed}]}"

apps.openshift.io/DeploymentConfig:
  ready:
    - "status: {conditions: Progressing=True/NewReplicationControllerAvailable, replicas: 2, availableReplicas: 2}"
  waits:
    - "status: {conditions: Progressing=True/ReplicationControllerUpdated, replicas: 2, availableReplicas: 2}"
    - "spec: {replicas: 5}, status: {conditions: Progressing=True/NewReplicationControllerAvailable, replicas: 2, availableReplicas: 2}"
  failed:
    - "status: {conditions: Progressing=False/ProgressDeadlineExceeded}"

operator.openshift.io/IngressController:
  ready:
    - "status: {conditions: Available=True Degraded=False, availableReplicas: 1}"
  waits:
    - "status: {conditions: Available=True Degraded=True, availableReplicas: 1}"
  failed:
    - "status: {conditions: Admitted=False Available=True, availableReplicas: 1}"

operators.coreos.com/Subscription:
  ready:
    - "status: {installedCSV: a.v1, state: AtLatestKnown}"
  waits:
    - "status: {state: UpgradePending}"
    - "status: {installedCSV: a.v1, state: AtLatestKnown, conditions: BundleUnpacking=True}"
  failed:
    - "status: {conditions: InstallPlanFailed=True}"

external-secrets.io/PushSecret:
  ready:
    - "status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
  waits:
    - "metadata: {generation: 2}, status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"

security.istio.io/AuthorizationPolicy:
  ready:
    - "status: {conditions: WaypointAccepted=True}"
  waits:
    - "status: {conditions: WaypointAccepted=False}"

serving.knative.dev/DomainMapping:
  ready:
    - "status: {conditions: Ready=True}"
  failing:
    - "status: {conditions: Ready=False/ResolveFailed}"

monitoring.coreos.com/PrometheusAgent:
  ready:
    - "spec: {mode: DaemonSet}, status: {conditions: Available=False Reconciled=True}"

kafka.strimzi.io/KafkaTopic:
  ready:
    - "status: {conditions: Unmanaged=True}"

cluster.x-k8s.io/Machine:
  ready:
    - "status: {phase: Running, conditions: Ready=True}"
  waits:
    - "status: {phase: Running, conditions: Ready=False}"
