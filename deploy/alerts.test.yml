# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'elver_registry_up{instance="a"}', values: 1x5 0x10}
      - {series: 'elver_processes_missing{instance="a"}', values: 0 1 0 1x10}
      - {series: 'elver_jobs{instance="a", state="failed"}', values: 3x10 4x100}
      - {series: 'elver_errors_total{rpc="Predict", code="DATA_LOSS"}', values: 0x5 1x20}
      - {series: 'elver_rows_scored_total{model="eel"}', values: 0+100x60}
      - {series: 'elver_rows_outside_total{model="eel"}', values: 0+40x60}
      - {series: 'elver_rows_scored_total{model="trout"}', values: 0+100x60}
      - {series: 'elver_rows_outside_total{model="trout"}', values: 0+5x60}
      - {series: 'elver_cache_evictions_total{instance="a"}', values: 0+60x60}
      - {series: 'elver_cache_evictions_total{instance="b"}', values: 0+1x60}
      - {series: 'elver_http_seconds_count{route="Tile", status="200"}', values: 0+100x60}
      - {series: 'elver_http_seconds_count{route="Tile", status="503"}', values: 0x20 0+5x39}
      - {series: 'elver_http_seconds_bucket{route="Tile", le="1.0"}', values: 0+50x60}
      - {series: 'elver_http_seconds_bucket{route="Tile", le="2.5"}', values: 0+100x60}
      - {series: 'elver_http_seconds_bucket{route="Tile", le="+Inf"}', values: 0+100x60}
    alert_rule_test:
      - eval_time: 20m
        alertname: ElverCacheThrashing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a keeps loading what it has just dropped. Raise --cache-mb.
      - {eval_time: 19m, alertname: ElverHttpErrors}
      - eval_time: 35m
        alertname: ElverHttpErrors
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Over one HTTP request in a hundred is failing. See the server's log.
      - eval_time: 20m
        alertname: ElverSlowTiles
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: One tile in ten takes over a second.
      - {eval_time: 6m, alertname: ElverProcessMissing}
      - eval_time: 9m
        alertname: ElverProcessMissing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: One of the processes of a is stuck, or cannot start.
      - {eval_time: 7m, alertname: ElverRegistryDown}
      - eval_time: 9m
        alertname: ElverRegistryDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a cannot reach its database, and serves only cached models.
      - eval_time: 7m
        alertname: ElverErrors
        exp_alerts:
          - exp_labels: {severity: critical, code: DATA_LOSS}
            exp_annotations:
              summary: Calls are failing with DATA_LOSS. See the server's log.
      - {eval_time: 9m, alertname: ElverJobFailed}
      - eval_time: 12m
        alertname: ElverJobFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A job failed in the last hour. See `elver jobs list --state failed`.
      - {eval_time: 90m, alertname: ElverJobFailed}
      - eval_time: 45m
        alertname: ElverExtrapolating
        exp_alerts:
          - exp_labels: {severity: warning, model: eel}
            exp_annotations:
              summary: Over a quarter of the rows that eel scores are outside its training range.
