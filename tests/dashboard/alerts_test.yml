# Each alert stays quiet at first, and fires once its trouble has lasted.
rule_files: [../../docker/alerts.yml]
evaluation_interval: 10s
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="grove"}', values: 1x4 0x4}
      - {series: 'grove_events_total{kind="halt_overdue"}', values: 3x4 4x4}
      - {series: 'grove_events_total{kind="halt_sent"}', values: 0+10x9}
      - {series: grove_store_healthy, values: 1x4 0x4}
      - {series: 'grove_executors{state="lost"}', values: 0x4 1x4}
      - {series: 'grove_executors{state="connected"}', values: 20x9}
      - {series: 'grove_holds{reason="decision"}', values: 0x4 1x4}
      - {series: 'grove_holds{reason="pause"}', values: 20x9}
      - {series: grove_history_dropped_total, values: 0x4 50x4}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 4m50s
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m10s
        exp_samples:
          - {labels: '{alertname="GroveHaltOverdue"}', value: 1}
          - {labels: '{alertname="GroveStoreFailing"}', value: 1}
          - {labels: '{alertname="GroveHistoryDropped"}', value: 1}
      - expr: count by (severity) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{severity="critical"}', value: 3}
          - {labels: '{severity="warning"}', value: 3}
