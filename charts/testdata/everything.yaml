# Values that turn on every part of the chart.
image: {repository: example.com/sluice, tag: "1.2", pullSecrets: [pull]}
config:
  providers:
    main:
      api_key: ${OPENAI_API_KEY}
      models:
        gpt-5:
          limits: {rpm: 500, tpm: 30000000}
          price: {input: 1.25, output: 10}
    claude: {api: anthropic, api_key_file: /run/sluice/providers/ANTHROPIC_API_KEY}
  pools:
    fleet:
      affinity_wait: 0s
      members: [{provider: main, model: gpt-5}, {provider: claude, model: claude-sonnet, overflow_after: 5s}]
  models:
    pooled: [{pool: fleet}]
    smart: [{provider: main, model: gpt-5}, {provider: claude, model: claude-sonnet}]
    "*": [{provider: main}]
  keys:
    - {key: "${ACME_KEY}", tenant: acme}
  jobs: {max_queued: 2000000}
  timeouts: {shutdown: 2m30.5s}
nats:
  url: tls://nats:4222
  auth: creds
  tls: {caSecretName: nats-server-tls, clientSecretName: nats-client-tls}
edge:
  preStopSeconds: 12
  maxUnavailable: 25%
  podLabels: {team: ai}
  podAnnotations: {example.com/owner: ai}
  env: [{name: OTEL_SERVICE_NAME, value: sluice}]
worker:
  natsSecretName: nats-worker
  serviceAccount: {create: true, annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/sluice"}}
  nodeSelector: {pool: egress}
  tolerations: [{key: pool, operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}]
service:
  annotations: {example.com/internal: "true"}
ingress:
  enabled: true
  className: nginx
  host: sluice.example.com
  tlsSecretName: sluice-tls
  annotations: {nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
autoscaling: {enabled: true, prometheusURL: "http://prometheus:9090"}
