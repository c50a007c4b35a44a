groups:
  - name: grove
    rules:
      - alert: GroveDown
        expr: up{job="grove"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The server does not answer. Robots that cannot reach it have stopped.
      - alert: GroveHaltOverdue
        expr: increase(grove_events_total{kind="halt_overdue"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: A halt was not confirmed in time. A robot may still be moving.
      - alert: GroveStoreFailing
        expr: grove_store_healthy == 0
        labels: {severity: critical}
        annotations:
          summary: Writes to the disk fail. No new action can start.
      - alert: GroveRobotLost
        expr: grove_executors{state="lost"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An executor has lost its lease, and was running something.
      - alert: GroveDecisionNeeded
        expr: grove_holds{reason="decision"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An action was cut short, and its tree waits for Resolve.
      - alert: GroveHistoryDropped
        expr: increase(grove_history_dropped_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The disk has fallen behind, and events were left out of the history.
