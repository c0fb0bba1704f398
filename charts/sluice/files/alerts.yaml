# Alert rules for a Prometheus that scrapes every Sluice process under the job name "sluice".
# Every edge reports the same cluster-wide gauges, so those are combined with max, never sum.
groups:
  - name: sluice
    rules:
      - alert: SluiceEdgeAbsent
        expr: absent(sluice_workers{job="sluice"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Sluice edge reports.
          description: No call can be admitted, or no edge is scraped. Look at the edges' /readyz and at NATS.

      - alert: SluiceNoWorkers
        expr: max by (namespace) (sluice_workers{job="sluice"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Sluice has no worker.
          description: Jobs are accepted, but none runs. Look at the workers' logs.

      - alert: SluiceProviderDown
        expr: max by (namespace, provider) (sluice_provider_up{job="sluice"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The provider {{ $labels.provider }} is down.
          description: Its jobs move to their next target, or wait. `sluice status` says whether the cause is errors, credentials or credit.

      - alert: SluiceEndpointDown
        expr: max by (namespace, provider, model, tier) (sluice_endpoint_health{job="sluice", state="down"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The model {{ $labels.model }} is down at {{ $labels.provider }}, on its {{ $labels.tier }} tier.
          description: Only its own jobs move on or wait. `sluice status` gives the cause, and names the models that a pattern matched.

      - alert: SluicePoolDown
        expr: >-
          max by (namespace, pool) (sluice_pool_member_state{job="sluice", state="down"}) > 0
          unless max by (namespace, pool) (sluice_pool_member_state{job="sluice", state=~"up|cooling"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The pool {{ $labels.pool }} has no member up.
          description: Each member is down or paused, so its jobs move to their next target, or wait. `sluice status` gives each one's cause.

      - alert: SluicePanics
        expr: sum by (namespace) (increase(sluice_panics_total{job="sluice"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A Sluice worker has recovered from a panic.
          description: The job that caused it has failed. The worker's log has the stack; please report it.

      - alert: SluiceQueueFull
        expr: sum by (namespace) (rate(sluice_refusals_total{job="sluice", code="queue_full"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Sluice refuses new jobs because its queue is full.
          description: Cancel the backlog with `sluice jobs cancel`, raise the quota, or raise jobs.max_queued.

      - alert: SluiceStorageFull
        expr: max by (namespace) (sluice_storage_full{job="sluice"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Sluice refuses new work because its storage is full.
          description: "`sluice status` names the limit and the cure. Give NATS more room, delete files, or lower jobs.retention."

      - alert: SluiceStorageFilling
        expr: >-
          min by (namespace) (sluice_storage_free_bytes{job="sluice"})
          / max by (namespace) (sluice_storage_size_bytes{job="sluice"}) < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of Sluice's storage is free.
          description: Give NATS more room, delete files, or lower jobs.retention.

      - alert: SluiceTenantStorageFull
        expr: sum by (namespace) (rate(sluice_refusals_total{job="sluice", code=~"tenant_storage_full|storage_full"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A tenant is refused because it has stored as much as it may.
          description: "`sluice status` lists the largest tenants. Delete their files or jobs, or raise their plan's max_stored."

      - alert: SluiceStorageUnguarded
        expr: max by (namespace) (sluice_storage_unguarded{job="sluice"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Sluice knows no limit on its storage, so it keeps no room for accepted jobs to finish in.
          description: Set nats.monitor_url, or the NATS account's max_file.

      - alert: SluiceServerErrors
        expr: >-
          sum by (namespace) (rate(sluice_http_requests_total{job="sluice", status=~"5.."}[5m]))
          / sum by (namespace) (rate(sluice_http_requests_total{job="sluice"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of Sluice's replies are 5xx."
          description: If no provider is failing, look at NATS and the room on its disks.

      - alert: SluiceUrgentJobsWait
        expr: max by (namespace, quota, priority) (sluice_queue_oldest_eligible_seconds{job="sluice", priority=~"urgent|high"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job of priority {{ $labels.priority }} has waited {{ $value | humanizeDuration }} for {{ $labels.quota }}.
          description: This priority alone needs more than its share of the quota, or the quota is paused or cooling down.

      - alert: SluiceQueueStalled
        expr: >-
          max by (namespace) (sluice_queue_depth{job="sluice"}) > 0
          unless sum by (namespace) (rate(sluice_provider_calls_total{job="sluice"}[5m])) > 0
          unless sum by (namespace) (max by (namespace, quota, priority) (sluice_queue_depth{job="sluice"}))
          <= max by (namespace) (sluice_own_limit_waiting{job="sluice"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs are queued, and no call has ended for 15 minutes.
          description: "`sluice status` shows a forgotten pause, a cool-down or a daily limit that is used up."

      - alert: SluiceLongCooldown
        expr: max by (namespace, quota) (sluice_quota_cooldown_seconds{job="sluice"}) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.quota }} may not be called for {{ $value | humanizeDuration }}."
          description: The provider asked for this wait. Jobs with no next target stay queued.

      - alert: SluiceThrottled
        expr: >-
          sum by (namespace, provider) (rate(sluice_throttled_total{job="sluice"}[5m]))
          / sum by (namespace, provider) (rate(sluice_provider_calls_total{job="sluice"}[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.provider }} answers {{ $value | humanizePercentage }} of calls with 429."
          description: The limit is set too high, or another program shares the key. Lower it with `sluice limits`.

      - alert: SluiceJobsFailing
        expr: >-
          sum by (namespace) (rate(sluice_outcomes_total{job="sluice", status=~"failed|expired"}[5m]))
          / sum by (namespace) (rate(sluice_outcomes_total{job="sluice"}[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of jobs fail or expire."
          description: "`sluice usage --group-by status,tenant,provider` shows whose they are."

      - alert: SluiceWorkersFull
        expr: >-
          sum by (namespace) (sluice_worker_calls{job="sluice"})
          / sum by (namespace) (sluice_worker_max_calls{job="sluice"}) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The workers have {{ $value | humanizePercentage }} of their slots in use.
          description: Slots, not quota, hold jobs back. Add workers, or raise worker.max_calls.

      - alert: SluiceMemoryFull
        expr: sum by (namespace) (sluice_memory_waiting{job="sluice"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Bodies keep waiting for room in memory.
          description: Memory, not quota, holds large calls back. Add processes, or raise memory.max_bodies and their memory limit.

      - alert: SluiceDatabaseDown
        expr: max by (namespace) (sluice_recorder_database_up{job="sluice"}) == 0 or absent(sluice_recorder_database_up{job="sluice"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No recorder can reach the database.
          description: Calls go on and usage waits in NATS, up to usage.max_buffer. Budgets stand still meanwhile.

      - alert: SluiceRecorderLagging
        expr: max by (namespace) (sluice_recorder_lag_seconds{job="sluice"}) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The ledger is {{ $value | humanizeDuration }} behind.
          description: Reports are late, and tenants can overshoot their budgets. Look at the database's load.

      - alert: SluiceUsageDropped
        expr: sum by (namespace) (increase(sluice_usage_dropped_total{job="sluice"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Usage events are being lost.
          description: The usage stream is full. Bring back the database or the recorder, or raise usage.max_buffer.

      - alert: SluiceBudgetNearlySpent
        expr: max by (namespace, budget) (sluice_budget_warning_tenants{job="sluice"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Tenants that have spent 80% of their {{ $labels.budget }} budget: {{ $value }}."
          description: Their calls get 402 once it is gone. `sluice status` names them, and `sluice tenants set` raises a budget.

      - alert: SluiceWebhookBehind
        expr: max by (namespace, webhook) (sluice_webhook_oldest_seconds{job="sluice"}) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An event has waited {{ $value | humanizeDuration }} for the webhook {{ $labels.webhook }}.
          description: "`sluice status` says why its receiver fails. Events are given up after a day."

      - alert: SluiceWebhookEventsLost
        expr: sum by (namespace, webhook) (increase(sluice_webhook_given_up_total{job="sluice"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Events for the webhook {{ $labels.webhook }} are being given up.
          description: The workers' logs say why. GET /v1/events still has the ended jobs, for jobs.retention.

      - alert: SluiceReloadFailed
        expr: sum by (namespace) (sluice_config_reload_failed{job="sluice"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of Sluice's processes refused the configuration file."
          description: They run the last good one, but cannot start again with this one. `sluice status` names the mistake and its line.

      - alert: SluicePriceListUnreadable
        expr: sum by (namespace) (sluice_price_list_failed{job="sluice"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of Sluice's processes cannot read the price list."
          description: They price calls by the last one that they read, and a new pod has none. `sluice status` says why.

      - alert: SluiceRestartPending
        expr: max by (namespace) (sluice_config_restart_pending{job="sluice"}) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: A changed setting waits for a restart.
          description: "`sluice status` names the settings and the processes."
