# Build it from deploy/Dockerfile, and push it to a registry of yours.
image: belay:latest
imagePullSecrets: []
replicas: 2

temporal:
  address: temporal-frontend.temporal:7233
  namespace: default
  # A Secret whose keys become variables: TEMPORAL_API_KEY, TEMPORAL_TLS_CLIENT_CERT_DATA and the like, and BELAY_NOTIFY_URL.
  envSecret: ""
  # For the links in notifications.
  uiURL: ""

# Each cluster needs a task queue of its own.
taskQueue: belay

rbac:
  # What the workers may do in a release's namespace. Charts with CRDs or ClusterRoles need cluster-admin.
  clusterRole: admin
  # The namespaces that they may do it in. Empty means all, and lets them create namespaces.
  namespaces: []
  # If set, the workers get no such role. They act as the service account of this name in each release's namespace.
  impersonateServiceAccount: ""

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
