# For `promtool test rules`.
rule_files: [alerts.yml]
tests:
  - name: a server that can no longer be scraped is named, and another program is not
    interval: 1m
    input_series:
      - { series: 'up{job="keel", instance="a"}', values: 1x30 }
      - { series: 'evenkeel_fresh{job="keel", instance="a"}', values: 1x30 }
      - { series: 'up{job="keel", instance="b"}', values: 1x9 0x20 }
      - { series: 'evenkeel_fresh{job="keel", instance="b"}', values: 1x9 stale }
      - { series: 'up{job="other", instance="c"}', values: 0x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: EvenkeelScrapeFailing }
      - { eval_time: 30m, alertname: EvenkeelMetricsAbsent }
      - eval_time: 30m
        alertname: EvenkeelScrapeFailing
        exp_alerts:
          - exp_labels: { severity: warning, job: keel, instance: b }
            exp_annotations:
              summary: "b cannot be scraped: it is down, or it refuses Prometheus's token."
  - name: metrics that never arrived raise an alert
    interval: 1m
    input_series:
      - { series: 'up{job="keel", instance="a"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 10m
        alertname: EvenkeelMetricsAbsent
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "No server's metrics are arriving, so no other alert can fire."
