# Prometheus alert rules. They expect the nodes to be scraped as job "walcap".
# Each alert has a row in the runbook, docs/guide/operations.md.
groups:
  - name: walcap
    rules:
      - alert: WalcapDown
        expr: up{job="walcap"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, and its slot keeps WAL meanwhile"
      - alert: WalcapDisconnected
        expr: walcap_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not connected to its source"
      - alert: WalcapStuck
        expr: walcap_healthy == 0 and walcap_connected == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has work and does none"
      - alert: WalcapLagging
        expr: walcap_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind"
      - alert: WalcapLagging
        expr: walcap_lag_seconds > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind"
      - alert: WalcapRetainingWal
        expr: walcap_retained_wal_bytes > 2^30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps {{ $value | humanize1024 }}B of WAL on its source"
      - alert: WalcapRetainingWal
        expr: walcap_retained_wal_bytes > 10 * 2^30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps {{ $value | humanize1024 }}B of WAL on its source"
      - alert: WalcapRetrying
        expr: increase(walcap_retries_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing a connection"
      - alert: WalcapQueueing
        expr: walcap_dlq_changes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} changes that its target refused"
