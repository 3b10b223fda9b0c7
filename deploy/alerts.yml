# Job metrics come from the registry and are the same on every replica, hence max() over them.
groups:
  - name: elver
    rules:
      - alert: ElverDown
        expr: up{job="elver"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: ElverProcessMissing
        expr: elver_processes_missing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "One of the processes of {{ $labels.instance }} is stuck, or cannot start."

      - alert: ElverRegistryDown
        expr: elver_registry_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database, and serves only cached models."

      - alert: ElverErrors
        expr: sum by (code) (rate(elver_errors_total{code=~"INTERNAL|DATA_LOSS"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Calls are failing with {{ $labels.code }}. See the server's log."

      - alert: ElverOverloaded
        expr: sum(rate(elver_errors_total{code="RESOURCE_EXHAUSTED"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls keep being refused at a limit. Add replicas or workers, or free the disk."

      - alert: ElverSlowPredictions
        expr: >
          histogram_quantile(0.99,
            sum by (le, model) (rate(elver_predict_latency_seconds_bucket{rpc="Predict"}[5m]))
          ) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One Predict in a hundred takes over 250 ms for {{ $labels.model }}."

      - alert: ElverCacheThrashing
        expr: rate(elver_cache_evictions_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps loading what it has just dropped. Raise --cache-mb."

      - alert: ElverHttpErrors
        expr: >
          sum(rate(elver_http_seconds_count{status=~"5.."}[5m]))
            / sum(rate(elver_http_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over one HTTP request in a hundred is failing. See the server's log."

      - alert: ElverSlowTiles
        expr: >
          histogram_quantile(0.9,
            sum by (le) (rate(elver_http_seconds_bucket{route="Tile"}[5m]))
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One tile in ten takes over a second."

      - alert: ElverQueueStalled
        expr: max(elver_queue_wait_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: "A job has waited half an hour. Check that workers are running."

      - alert: ElverJobFailed
        expr: max(delta(elver_jobs{state="failed"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A job failed in the last hour. See `elver jobs list --state failed`."

      - alert: ElverExtrapolating
        expr: >
          sum by (model) (rate(elver_rows_outside_total[1h]))
            / sum by (model) (rate(elver_rows_scored_total[1h])) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Over a quarter of the rows that {{ $labels.model }} scores are outside its training range."
