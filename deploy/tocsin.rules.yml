# Prometheus alert rules for a scrape job named tocsin. The thresholds are places to start.
groups:
  - name: tocsin
    rules:
      - alert: TocsinDown
        expr: up{job="tocsin"} == 0 or absent(up{job="tocsin"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Tocsin does not answer, so no job is being watched.

      - alert: TocsinRefusesWrites
        expr: tocsin_storage_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The disk is full or failing; beats and publishes get 503.

      - alert: TocsinAlertsFailing
        expr: tocsin_alert_targets{health="failing"} > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: An alert target takes no messages; GET /v1/alerts has the error.

      - alert: TocsinBrokerUnavailable
        expr: tocsin_pump_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The pump has lost JetStream or is far behind; publishes get 503.

      - alert: TocsinPumpBehind
        expr: tocsin_pump_lag_seconds > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The pump is falling behind; at a minute, publishes are refused.

      # A status URL answers 503 for a watch in trouble, which is no fault of the server's.
      - alert: TocsinRequestsFailing
        expr: |
          sum by (job, instance) (rate(tocsin_requests_total{status=~"5..", route!="/status/<id>"}[5m]))
          / sum by (job, instance) (rate(tocsin_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of requests fail.

      - alert: TocsinSlowDisk
        expr: histogram_quantile(0.99, rate(tocsin_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Syncs take over 100 ms, and every write waits for one.

      - alert: TocsinOverloaded
        expr: max without (shard) (tocsin_mailbox_messages) > 8000 or rate(process_cpu_seconds_total{job="tocsin"}[5m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The process is near what one core can do.

      - alert: TocsinRestartingParts
        expr: increase(tocsin_actor_restarts_total[15m]) > 0 or increase(tocsin_task_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: An actor or a task failed and was restarted; the log has the cause.

      - alert: TocsinSubscriptionsReset
        expr: increase(tocsin_resets_required_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Subscribers must rebuild their state; tocsin_losses_total has the cause.

      - alert: TocsinNearKeyLimit
        expr: tocsin_actors{kind="key"} / ignoring (kind) tocsin_max_keys > 0.9
        labels: {severity: warning}
        annotations:
          summary: At --max-keys, new keys get 503.

      - alert: TocsinIssuerUnreachable
        expr: tocsin_oidc_reachable == 0 or tocsin_oidc_keys == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The OIDC issuer gives no keys; JWTs signed with a new one are refused.

      # The label `organization` is empty for organizations other than the scraping token's own,
      # unless the server has --metrics-name-organizations.
      - alert: TocsinListenerFarBehind
        expr: tocsin_fullest_backlog_ratio > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A listener's backlog is near the limit that resets it; `tocsin listeners` names it.

      - alert: TocsinEventUnacknowledged
        expr: |
          tocsin_oldest_unacknowledged_seconds > 900 or tocsin_oldest_unacknowledged_seconds
          > ignoring (organization) group_left tocsin_event_retention_seconds / 2
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A listener has stopped, or keeps giving an event back; `tocsin listeners` names it.

      - alert: TocsinListenersGetNothing
        expr: tocsin_listeners{health=~"reset_required|forbidden"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Listeners have not reset, or have lost their grant, and get no events.

      - alert: TocsinListenersKeepResetting
        expr: increase(tocsin_listener_resets_total{cause!="operator"}[1h]) > 3
        labels: {severity: warning}
        annotations:
          summary: An organization's listeners lose events again and again, for this cause.

      # The rest are for a cluster. Scrape every member.
      - alert: TocsinClusterHasNoLeader
        expr: max by (job) (tocsin_cluster_leading) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No member leads, so no job is being watched; check the brokers.

      - alert: TocsinMemberCutOff
        expr: tocsin_cluster_reaches_leader == 0 and on (job) max by (job) (tocsin_cluster_leading) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: This member cannot reach the leader or the brokers, and its clients get 503.

      - alert: TocsinClusterHasNoStandby
        expr: tocsin_cluster_members < 2 and tocsin_cluster_leading == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No other member could take over; `tocsin cluster status` shows them.

      - alert: TocsinMemberBehind
        expr: tocsin_cluster_lag_commits > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: This member does not keep up with the log, so a takeover by it would be slow.

      - alert: TocsinLeaderKeepsChanging
        expr: sum by (job) (increase(tocsin_cluster_takeovers_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Leaders keep losing their lease; look for a slow broker, network or disk.
