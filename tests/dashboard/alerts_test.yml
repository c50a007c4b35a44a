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

  # Of two servers, one loses its database. The other has always been alone in a store of its own.
  - interval: 1m
    input_series:
      - {series: 'grove_servers{instance="a"}', values: 2x4 1x4}
      - {series: 'grove_servers{instance="alone"}', values: 1x9}
      - {series: grove_serving, values: 1x4 0x4}
      - {series: 'grove_fleets{state="unowned"}', values: 0x4 1x4}
      - {series: 'grove_fleets{state="here"}', values: 3x9}
      - {series: grove_lapses_total, values: 2x4 3x4}
      - {series: grove_store_went_back_total, values: 0x4 1x4}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 4m50s
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GroveOwnerLapsed"}', value: 1}
          - {labels: '{alertname="GroveStoreWentBack"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="GroveOwnerLapsed"}', value: 1}
          - {labels: '{alertname="GroveStoreWentBack"}', value: 1}
          - {labels: '{alertname="GroveFleetUnowned"}', value: 1}
          - {labels: '{alertname="GroveNotServing"}', value: 1}
          - {labels: '{alertname="GroveNoStandby"}', value: 1}

  # A takeover, and a burst of load, wake nobody. Load that lasts does.
  - interval: 10s
    input_series:
      - {series: 'grove_fleets{state="unowned"}', values: 0 1 0x70}
      - {series: grove_serving, values: 1 0 1x70}
      - {series: grove_loop_load, values: 0.9x10 0.6x18 0.7x42}
      - {series: 'grove_overload_refusals_total{kind="robot"}', values: 0x60 5x10}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[10m])
        eval_time: 9m50s
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="GroveNearItsLimit"}', value: 1}
          - {labels: '{alertname="GroveOverloaded"}', value: 1}
