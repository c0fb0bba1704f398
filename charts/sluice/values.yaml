# The chart takes an existing NATS and Postgres, and makes no Secrets: see docs/kubernetes.md.

image:
  # Build the repository's Dockerfile, and push it where the cluster can pull it.
  repository: sluice
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets that open the registry.
  pullSecrets: []

# Replaces the release's name in the names of resources.
fullnameOverride: ""

# Sluice's configuration, which every role can read, so write each secret as ${NAME}.
# The chart sets listen, data_dir, nats, database and admin_key.
# Pods reload a change. They are replaced only for a setting that needs a restart, or a new ${NAME}.
# With no providers, every model goes to OpenAI with ${OPENAI_API_KEY}.
config:
  timeouts:
    # How long calls under way may take to finish. The pods' grace period follows from it, so a change replaces them.
    shutdown: 25s
  log:
    format: json

nats:
  # One address, or several with commas between. It needs JetStream, and NATS 2.12 or later.
  url: nats://nats:4222
  # A server's monitoring port, where Sluice reads the storage limit that it must stay below. With the url above,
  # empty means the official chart's http://nats-headless:8222. Use "none" to go by the account's max_file alone.
  monitorUrl: ""
  # Copies of each stream. At most the number of NATS servers.
  replicas: 3
  # none, or what the Secret holds: password (keys user and password), token (key token)
  # or creds (key nats.creds).
  auth: none
  secretName: sluice-nats
  tls:
    # A Secret whose ca.crt signed the servers' certificates. Empty trusts the public authorities.
    caSecretName: ""
    # A Secret with a client certificate, as tls.crt and tls.key.
    clientSecretName: ""

# The Secret, and its key, that hold a postgres:// URL. Only edges and recorders get it.
database:
  secretName: sluice-database
  secretKey: url

# Edges admit calls, relay answers and serve the console.
edge:
  # A Secret with SLUICE_ADMIN_KEY, and each variable that config.keys names. Only edges get it.
  secretName: sluice-keys
  # How long a stopping edge goes on admitting, while load balancers take it off their lists.
  preStopSeconds: 5
  replicas: 2
  # Replaces nats.secretName, to give this role NATS permissions of its own.
  natsSecretName: ""
  # Bodies take up to half of the memory limit, and at most config.memory.max_bodies (512Mi by default).
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Further variables, in Kubernetes' form: OTEL_EXPORTER_OTLP_ENDPOINT, for one.
  env: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # How many pods a node drain may stop at once.
  maxUnavailable: 1

# Workers call the providers. The settings without a comment are as for the edge.
worker:
  # A Secret with each variable that config.providers and config.webhooks name. Only workers get it; empty for none.
  # Its keys are also files in /run/sluice/providers, for an api_key_file that rotates without a restart.
  secretName: sluice-providers
  # The workers' identity in a cloud, for providers with auth: entra, google or aws. See docs/clouds.md.
  # Edges and recorders keep the namespace's default account.
  serviceAccount:
    # Makes the account. Without this, name is one that exists.
    create: false
    # Empty means the workers' own name with create, and else the default account.
    name: ""
    # Such as eks.amazonaws.com/role-arn. A change replaces the workers.
    annotations: {}
  # Ignored with autoscaling.
  replicas: 2
  natsSecretName: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  env: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  maxUnavailable: 1

# Recorders write usage to the database. While none runs, events wait in NATS, so one is enough.
recorder:
  replicas: 1
  natsSecretName: ""
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  env: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  maxUnavailable: 1

# For every pod. Set the three ids to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# The edges' Service.
service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # Prefixes to expose. "/" adds the console, and also /metrics, which takes no key.
  paths: [/v1]
  # A Secret with the host's certificate. Empty serves plain HTTP.
  tlsSecretName: ""
  # Set the controller's read timeout and body limit here: a held call may be silent for minutes.
  annotations: {}

# Has the Prometheus Operator scrape every pod. The labels are those that it selects by.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# The alerts in files/alerts.yaml, for the Prometheus Operator. They need the ServiceMonitor.
prometheusRule:
  enabled: false
  labels: {}

# files/dashboard.json as a ConfigMap, with the labels that Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Has KEDA scale the workers by their open calls. It needs the ServiceMonitor.
# Queue depth is not the signal: more workers do not help a queue that waits for quota.
autoscaling:
  enabled: false
  # Like http://prometheus-operated.monitoring:9090.
  prometheusURL: ""
  minReplicas: 2
  maxReplicas: 10
  # The share of config.worker.max_calls that a worker should have open.
  targetUse: 0.7
