# For promtool. Each case lists every alert that fires after half an hour of its series.
rule_files: [../sluice/files/alerts.yaml]
tests:
  - name: a deep queue of low jobs that moves is healthy
    interval: 1m
    input_series:
      - {series: 'sluice_workers{job="sluice"}', values: 2x30}
      - {series: 'sluice_recorder_database_up{job="sluice"}', values: 1x30}
      - {series: 'sluice_provider_up{job="sluice", provider="main"}', values: 1x30}
      - {series: 'sluice_endpoint_health{job="sluice", provider="main", model="retired", state="unknown"}', values: 1x30}
      - {series: 'sluice_queue_depth{job="sluice", quota="main", priority="low"}', values: 50000x30}
      - {series: 'sluice_queue_oldest_seconds{job="sluice", quota="main", priority="low"}', values: 0+60x30}
      - {series: 'sluice_provider_calls_total{job="sluice", provider="main"}', values: 0+500x30}
      - {series: 'sluice_throttled_total{job="sluice", provider="main"}', values: 0+5x30}
      # A mistake that was mended, and a restart that was made, within minutes.
      - {series: 'sluice_config_reload_failed{job="sluice"}', values: 0x20 1x2 0x7}
      - {series: 'sluice_config_restart_pending{job="sluice"}', values: 0x20 1x2 0x7}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: urgent jobs that wait only for their tenant's own limit are healthy
    interval: 1m
    input_series:
      - {series: 'sluice_workers{job="sluice"}', values: 2x30}
      - {series: 'sluice_recorder_database_up{job="sluice"}', values: 1x30}
      - {series: 'sluice_queue_depth{job="sluice", pod="a", quota="main", priority="urgent"}', values: 9x30}
      - {series: 'sluice_queue_depth{job="sluice", pod="b", quota="main", priority="urgent"}', values: 9x30}
      - {series: 'sluice_own_limit_waiting{job="sluice"}', values: 9x30}
      - {series: 'sluice_queue_oldest_seconds{job="sluice", quota="main", priority="urgent"}', values: 0+60x30}
      - {series: 'sluice_queue_oldest_eligible_seconds{job="sluice", quota="main", priority="urgent"}', values: 0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: nothing is scraped
    interval: 1m
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SluiceEdgeAbsent"}', value: 1}
          - {labels: '{alertname="SluiceDatabaseDown"}', value: 1}

  - name: with no workers there is no count of calls, and two edges raise each alert once
    interval: 1m
    input_series:
      - {series: 'sluice_workers{job="sluice", pod="a"}', values: 0x30}
      - {series: 'sluice_workers{job="sluice", pod="b"}', values: 0x30}
      - {series: 'sluice_queue_depth{job="sluice", pod="a"}', values: 3x30}
      - {series: 'sluice_queue_depth{job="sluice", pod="b"}', values: 3x30}
      - {series: 'sluice_own_limit_waiting{job="sluice", pod="a"}', values: 2x30}
      - {series: 'sluice_own_limit_waiting{job="sluice", pod="b"}', values: 2x30}
      - {series: 'sluice_recorder_database_up{job="sluice"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SluiceNoWorkers"}', value: 1}
          - {labels: '{alertname="SluiceQueueStalled"}', value: 1}

  - name: a pool is down only if a member is, and no other is up or merely cooling down
    interval: 1m
    input_series:
      - {series: 'sluice_pool_member_state{job="sluice", pool="dead", member="a", state="down"}', values: 1x30}
      - {series: 'sluice_pool_member_state{job="sluice", pool="dead", member="a", state="up"}', values: 0x30}
      - {series: 'sluice_pool_member_state{job="sluice", pool="dead", member="b", state="paused"}', values: 1x30}
      - {series: 'sluice_pool_member_state{job="sluice", pool="serving", member="a", state="down"}', values: 1x30}
      - {series: 'sluice_pool_member_state{job="sluice", pool="serving", member="c", state="up"}', values: 1x30}
      - {series: 'sluice_pool_member_state{job="sluice", pool="throttled", member="a", state="down"}', values: 1x30}
      - {series: 'sluice_pool_member_state{job="sluice", pool="throttled", member="d", state="cooling"}', values: 1x30}
      - {series: 'sluice_pool_member_state{job="sluice", pool="drained", member="b", state="down"}', values: 0x30}
      - {series: 'sluice_pool_member_state{job="sluice", pool="drained", member="b", state="paused"}', values: 1x30}
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="SluicePoolDown", alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{pool="dead"}', value: 1}

  - name: everything else goes wrong
    interval: 1m
    input_series:
      - {series: 'sluice_workers{job="sluice"}', values: 2x30}
      - {series: 'sluice_provider_up{job="sluice", provider="spare"}', values: 0x30}
      - {series: 'sluice_endpoint_health{job="sluice", provider="main", model="broken", state="down"}', values: 1x30}
      - {series: 'sluice_panics_total{job="sluice"}', values: 0+1x30}
      - {series: 'sluice_refusals_total{job="sluice", code="queue_full"}', values: 0+1x30}
      - {series: 'sluice_http_requests_total{job="sluice", status="200"}', values: 0+90x30}
      - {series: 'sluice_http_requests_total{job="sluice", status="503"}', values: 0+10x30}
      - {series: 'sluice_queue_oldest_eligible_seconds{job="sluice", quota="main", priority="urgent"}', values: 90x30}
      - {series: 'sluice_quota_cooldown_seconds{job="sluice", quota="main"}', values: 3600-60x30}
      - {series: 'sluice_provider_calls_total{job="sluice", provider="main"}', values: 0+100x30}
      - {series: 'sluice_throttled_total{job="sluice", provider="main"}', values: 0+10x30}
      - {series: 'sluice_outcomes_total{job="sluice", status="succeeded"}', values: 0+90x30}
      - {series: 'sluice_outcomes_total{job="sluice", status="failed"}', values: 0+10x30}
      - {series: 'sluice_worker_calls{job="sluice"}', values: 4000x30}
      - {series: 'sluice_worker_max_calls{job="sluice"}', values: 4096x30}
      - {series: 'sluice_memory_waiting{job="sluice", part="sending"}', values: 2x30}
      - {series: 'sluice_recorder_database_up{job="sluice"}', values: 0x30}
      - {series: 'sluice_recorder_lag_seconds{job="sluice"}', values: 0+60x30}
      - {series: 'sluice_budget_warning_tenants{job="sluice", budget="monthly_usd"}', values: 1x30}
      - {series: 'sluice_budget_warning_tenants{job="sluice", budget="daily_usd"}', values: 0x30}
      - {series: 'sluice_usage_dropped_total{job="sluice"}', values: 0+1x30}
      - {series: 'sluice_refusals_total{job="sluice", code="tenant_storage_full"}', values: 0+5x30}
      - {series: 'sluice_storage_full{job="sluice"}', values: 1x30}
      - {series: 'sluice_storage_unguarded{job="sluice"}', values: 1x30}
      - {series: 'sluice_storage_free_bytes{job="sluice"}', values: 10x30}
      - {series: 'sluice_storage_size_bytes{job="sluice"}', values: 100x30}
      - {series: 'sluice_config_reload_failed{job="sluice", pod="a"}', values: 0x30}
      - {series: 'sluice_config_reload_failed{job="sluice", pod="b"}', values: 1x30}
      - {series: 'sluice_config_restart_pending{job="sluice"}', values: 2x30}
      - {series: 'sluice_webhook_oldest_seconds{job="sluice", webhook="app"}', values: 0+60x30}
      - {series: 'sluice_webhook_given_up_total{job="sluice", webhook="app"}', values: 0+1x30}
      - {series: 'sluice_price_list_failed{job="sluice"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SluiceProviderDown"}', value: 1}
          - {labels: '{alertname="SluiceEndpointDown"}', value: 1}
          - {labels: '{alertname="SluicePanics"}', value: 1}
          - {labels: '{alertname="SluiceQueueFull"}', value: 1}
          - {labels: '{alertname="SluiceStorageFull"}', value: 1}
          - {labels: '{alertname="SluiceTenantStorageFull"}', value: 1}
          - {labels: '{alertname="SluiceStorageFilling"}', value: 1}
          - {labels: '{alertname="SluiceStorageUnguarded"}', value: 1}
          - {labels: '{alertname="SluiceServerErrors"}', value: 1}
          - {labels: '{alertname="SluiceUrgentJobsWait"}', value: 1}
          - {labels: '{alertname="SluiceLongCooldown"}', value: 1}
          - {labels: '{alertname="SluiceThrottled"}', value: 1}
          - {labels: '{alertname="SluiceJobsFailing"}', value: 1}
          - {labels: '{alertname="SluiceWorkersFull"}', value: 1}
          - {labels: '{alertname="SluiceMemoryFull"}', value: 1}
          - {labels: '{alertname="SluiceDatabaseDown"}', value: 1}
          - {labels: '{alertname="SluiceRecorderLagging"}', value: 1}
          - {labels: '{alertname="SluiceUsageDropped"}', value: 1}
          - {labels: '{alertname="SluiceBudgetNearlySpent"}', value: 1}
          - {labels: '{alertname="SluiceReloadFailed"}', value: 1}
          - {labels: '{alertname="SluiceRestartPending"}', value: 1}
          - {labels: '{alertname="SluiceWebhookBehind"}', value: 1}
          - {labels: '{alertname="SluiceWebhookEventsLost"}', value: 1}
          - {labels: '{alertname="SluicePriceListUnreadable"}', value: 1}
