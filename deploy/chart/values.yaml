# Empty means the image of the release that this chart belongs to.
image: ""
imagePullSecrets: []
# How many workers there are.
replicas: 2

# The controller deploys BelayRelease resources. It needs no Temporal and no workers.
controller:
  enabled: false
  # Only the leader acts. A second replica shortens the wait after a node fails.
  replicas: 1
  # The namespaces whose resources it acts on. Empty means all.
  namespaces: []
  # The names of the service accounts that it may act as. Empty means any that a resource names.
  serviceAccounts: []
  # How many runs begin at once.
  concurrent: 20
  # Let it send the reminders that the cluster's policy asks for. That takes an account which can read the Secrets of its
  # namespaces, since journals are Secrets.
  reminders: true
  # Use the Temporal below, in place of an engine of its own.
  externalTemporal: false
  # A Secret whose keys become variables, such as BELAY_NOTIFY_URL and HTTPS_PROXY.
  envSecret: ""
  resources:
    requests: {cpu: 200m, memory: 384Mi}
    limits: {memory: 2Gi}

temporal:
  # Empty means no workers: the console then has its own engine.
  address: temporal-frontend.temporal:7233
  namespace: default
  # A Secret whose keys become variables: TEMPORAL_API_KEY, TEMPORAL_TLS_CLIENT_CERT_DATA and the like, and BELAY_NOTIFY_URL.
  envSecret: ""
  # For the links in notifications and in the console.
  uiURL: ""

# Each cluster needs a task queue of its own.
taskQueue: belay

rbac:
  # What the workers may do in a release's namespace. admin cannot create ResourceQuotas or LimitRanges, Roles with
  # rights that it lacks, custom resources whose operator adds no rules to it, or anything that has no namespace, such
  # as CRDs, ClusterRoles and webhook configurations. Charts with those need a role of yours, or cluster-admin.
  clusterRole: admin
  # The namespaces that they may do it in. Anyone who can reach Temporal can act with the workers' rights, so you must
  # set this or impersonateServiceAccount. ["*"] means all, and lets them create namespaces.
  namespaces: []
  # If set, the workers get no such role. They act as the service account of this name in each release's namespace.
  # The console needs it.
  impersonateServiceAccount: ""

console:
  enabled: false
  # Where people reach it. Route that to the Service RELEASE-console, port 80, with its Host header unchanged.
  url: ""
  sessionLifetime: 1h
  oidc:
    issuer: ""
    # Its redirect URL is the console's, with /callback.
    clientID: ""
    # A Secret with the key BELAY_OIDC_CLIENT_SECRET, and if you like BELAY_SESSION_KEY.
    secret: ""
    # Add groups for a provider that sends them only for that scope, as Dex and Okta do. Keycloak refuses it unless you
    # have defined it.
    scopes: [email, profile]
    # Set these as your API server has them, so that one binding names a person for both.
    usernameClaim: email
    # As there, "-" is no prefix, and an empty one means the issuer's URL and "#" for any claim but email.
    usernamePrefix: ""
    groupsClaim: groups
    groupsPrefix: ""

# For the workers and the console. Rendering one chart may take 1 GiB.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}
