# Resources for each shipped rule, by group and kind and then by what is to be made of them.
# Each is the fields of an object, in YAML's flow style. Conditions may be short: Ready=False/Reason Synced=True.

argoproj.io/Rollout:
  ready:
    - "status: {observedGeneration: '1', phase: Healthy}"
    - "spec: {replicas: 2}, status: {conditions: Available=True, updatedReplicas: 2, availableReplicas: 2}"
  waits:
    - "status: {phase: Paused, message: CanaryPauseStep}"
    - "metadata: {generation: 2}, status: {observedGeneration: '1', phase: Healthy}"
    - "metadata: {annotations: {rollout.argoproj.io/workload-generation: '2'}}, status: {phase: Healthy, workloadObservedGeneration: '1'}"
    - ""
  failed:
    - "status: {phase: Degraded}"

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
  waits:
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

cert-manager.io/ClusterIssuer:
  ready:
    - "status: {conditions: Ready=True}"
  waits:
    - "status: {conditions: Ready=False/ErrInitIssuer}"

external-secrets.io/ExternalSecret:
  ready:
    - "status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
  waits:
    - "metadata: {generation: 2}, status: {conditions: Ready=True, syncedResourceVersion: 1-abc}"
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
  failed:
    - "status: {conditions: Synced=False}"

gateway.networking.k8s.io/GatewayClass:
  ready:
    - "status: {conditions: Accepted=True}"
  waits:
    - "status: {conditions: Accepted=Unknown/Pending}"
  failed:
    - "status: {conditions: Accepted=False/InvalidParameters}"

gateway.networking.k8s.io/Gateway:
  ready:
    - "status: {conditions: Accepted=True Programmed=True, listeners: [{name: a, conditions: Programmed=True Conflicted=False}]}"
  waits:
    - "status: {conditions: Accepted=True Programmed=False/AddressNotAssigned}"
    - "status: {conditions: Accepted=True Programmed=True, listeners: [{name: a, conditions: ResolvedRefs=False}]}"
  failed:
    - "status: {conditions: Accepted=False/Invalid}"

gateway.networking.k8s.io/HTTPRoute:
  ready:
    - "status: {parents: [{conditions: Accepted=True ResolvedRefs=True}]}"
  waits:
    - "status: {parents: [{conditions: Accepted=True ResolvedRefs=False/BackendNotFound}]}"
    - "status: {parents: []}"

gateway.networking.k8s.io/BackendTLSPolicy:
  ready:
    - "status: {ancestors: [{conditions: [{type: Accepted, status: 'True', observedGeneration: 1}]}]}"
  waits:
    - "status: {ancestors: [{conditions: [{type: Accepted, status: 'False', observedGeneration: 1}]}]}"
    - "status: {ancestors: []}"

gateway.networking.k8s.io/ReferenceGrant:
  ready:
    - ""

projectcontour.io/HTTPProxy:
  ready:
    - "status: {conditions: Valid=True}"
  waits:
    - "status: {conditions: [{type: Valid, status: 'False', errors: [{reason: SecretNotValid, message: no secret}]}]}"

networking.istio.io/VirtualService:
  ready:
    - ""
    - "status: {validationMessages: [{level: WARNING}]}"
  waits:
    - "status: {validationMessages: [{level: ERROR, type: {code: IST0101}}]}"

install.istio.io/IstioOperator:
  ready:
    - "status: {status: HEALTHY}"
  waits:
    - "status: {status: RECONCILING}"
  failed:
    - "status: {status: ERROR}"

serving.knative.dev/Service:
  ready:
    - "status: {conditions: Ready=True}"
  waits:
    - "status: {conditions: Ready=Unknown}"
    - ""
  failed:
    - "status: {conditions: Ready=False/RevisionMissing}"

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

keda.sh/TriggerAuthentication:
  ready:
    - ""

monitoring.coreos.com/Prometheus:
  ready:
    - "status: {conditions: Available=True Reconciled=True}"
  waits:
    - "status: {conditions: Available=Degraded Reconciled=True}"
  unwritten:
    - ""

monitoring.coreos.com/ServiceMonitor:
  ready:
    - ""
  waits:
    - "status: {bindings: [{conditions: [{type: Accepted, status: 'False', observedGeneration: 1}]}]}"

postgresql.cnpg.io/Cluster:
  ready:
    - "spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 3}"
    - "status: {conditions: [{type: cnpg.io/hibernation, status: 'True'}]}"
  waits:
    - "spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 2}"
    - "status: {phase: Switchover in progress}"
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
  waits:
    - "status: {applied: false, message: no such role}"

acid.zalan.do/postgresql:
  ready:
    - "status: {PostgresClusterStatus: Running}"
  waits:
    - "status: {PostgresClusterStatus: Updating}"
  failed:
    - "status: {PostgresClusterStatus: CreateFailed}"

kafka.strimzi.io/Kafka:
  ready:
    - "status: {conditions: Warning=True Ready=True}"
  waits:
    - "status: {conditions: NotReady=True/Creating}"
  failed:
    - "status: {conditions: NotReady=True/InvalidResourceException}"

rabbitmq.com/RabbitmqCluster:
  ready:
    - "status: {conditions: ReconcileSuccess=True ClusterAvailable=True AllReplicasReady=True NoWarnings=False}"
  waits:
    - "status: {conditions: ReconcileSuccess=True ClusterAvailable=True AllReplicasReady=False}"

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
  failed:
    - "status: {phase: Invalid}"

kibana.k8s.elastic.co/Kibana:
  ready:
    - "status: {health: green}"
  waits:
    - "status: {health: red}"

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
  waits:
    - "status: {conditions: Ready=True Reconciling=True}"
  failed:
    - "status: {conditions: Ready=False Stalled=True}"

flagger.app/Canary:
  ready:
    - "status: {phase: Succeeded}"
  waits:
    - "status: {phase: Promoting}"
  failed:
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
  waits:
    - "status: {conditions: Ready=True Synced=False/ReconcileError}"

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
  failed:
    - "status: {phase: Failed}"

cluster.x-k8s.io/MachineDeployment:
  ready:
    - "status: {phase: Running}"
  waits:
    - "status: {phase: ScalingUp}"
    - "metadata: {generation: 2}, status: {phase: Running, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}"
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

infrastructure.cluster.x-k8s.io/AWSMachineTemplate:
  ready:
    - ""

route.openshift.io/Route:
  ready:
    - "status: {ingress: [{conditions: Admitted=True}]}"
  waits:
    - "status: {ingress: []}"
  failed:
    - "status: {ingress: [{conditions: Admitted=False/HostAlreadyClaimed}]}"

apps.openshift.io/DeploymentConfig:
  ready:
    - "status: {conditions: Progressing=True/NewReplicationControllerAvailable, replicas: 2, availableReplicas: 2}"
  waits:
    - "status: {conditions: Progressing=True/ReplicationControllerUpdated, replicas: 2, availableReplicas: 2}"
  failed:
    - "status: {conditions: Progressing=False/ProgressDeadlineExceeded}"

operator.openshift.io/IngressController:
  ready:
    - "status: {conditions: Available=True Degraded=False, availableReplicas: 1}"
  waits:
    - "status: {conditions: Available=True Degraded=True, availableReplicas: 1}"

operators.coreos.com/Subscription:
  ready:
    - "status: {installedCSV: a.v1, state: AtLatestKnown}"
  waits:
    - "status: {state: UpgradePending}"
  failed:
    - "status: {conditions: InstallPlanFailed=True}"
