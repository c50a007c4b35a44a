groups:
  - name: grove
    rules:
      - alert: GroveDown
        expr: up{job="grove"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: A server does not answer. Robots that can reach no other have stopped.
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
      - alert: GroveFleetUnowned
        expr: grove_fleets{state="unowned"} > 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: A fleet has no owner. Its robots have stopped.
      - alert: GroveStoreWentBack
        expr: increase(grove_store_went_back_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: The database has lost commits. The fleets concerned are paused until Resume.
      - alert: GroveNotServing
        expr: grove_serving == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: A server is up but cannot serve. It may have lost its database.
      - alert: GroveOwnerLapsed
        expr: increase(grove_lapses_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A server could not renew its lease in time, and gave up its fleets.
      - alert: GroveNoStandby
        expr: grove_servers == 1 and max_over_time(grove_servers[1d]) > 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Only one server is left. If it fails, every robot stops.
      - alert: GroveNearItsLimit
        expr: grove_loop_load > 0.64
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The server is close to refusing new robots. Add a server, or split the fleet.
      - alert: GroveOverloaded
        expr: increase(grove_overload_refusals_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The server refuses reads or new robots, to keep its promises to those it has.
