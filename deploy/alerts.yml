# Prometheus alert rules. The runbook in the docs says what to do about each.
groups:
  - name: evenkeel
    rules:
      - alert: EvenkeelNodeStale
        expr: evenkeel_fresh == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is refusing default reads, because it cannot vouch for its copy."
      - alert: EvenkeelPullsFailing
        expr: rate(evenkeel_pulls_total{result="failed"}[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps failing to pull from the store."
      - alert: EvenkeelHintsBroken
        expr: evenkeel_hints_broken == 1
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} hears no hints, and is polling."
      - alert: EvenkeelStoreWentBack
        expr: increase(evenkeel_resyncs_total{cause="diverged"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} found that the store has lost commits, as after a restore or a failover."
      - alert: EvenkeelReloadingOften
        expr: increase(evenkeel_resyncs_total{cause="pruned"}[1h]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps falling behind the retention, and reloading everything."
      - alert: EvenkeelLeaseLostOften
        expr: increase(evenkeel_rejoins_total[1h]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps losing its lease, and with it its pins and claims."
      - alert: EvenkeelReconcilerFailing
        expr: evenkeel_reconciler_failing_keys > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reconcile {{ $value }} keys, which blocks settles."
      - alert: EvenkeelTrackingBroken
        expr: evenkeel_tracking_faults > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} tracked tables record no writes, so their caches are emptied three times a lease."
      - alert: EvenkeelInboxWaiting
        expr: evenkeel_inbox_age_seconds > 300
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has seen outside writes waiting for minutes, and keeps emptying its caches."
      - alert: EvenkeelOverloaded
        expr: rate(evenkeel_server_overloads_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is refusing requests at one of its bounds."
      # Every rule above is silent for a server whose metrics do not arrive.
      - alert: EvenkeelScrapeFailing
        expr: up == 0 and on (job, instance) last_over_time(evenkeel_fresh[1d])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: it is down, or it refuses Prometheus's token."
      - alert: EvenkeelMetricsAbsent
        expr: absent(evenkeel_fresh)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No server's metrics are arriving, so no other alert can fire."
