# For promtool: each instance has one ailment, and "well" has none.
rule_files: [../../../tools/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="walcap",instance="well"}', values: 1x10}
      - {series: 'walcap_connected{instance="well"}', values: 1x8 0 1}
      - {series: 'walcap_healthy{instance="well"}', values: 1x8 0 1}
      - {series: 'walcap_lag_seconds{instance="well"}', values: 0x8 900 900}
      - {series: 'walcap_retained_wal_bytes{instance="well"}', values: 1000000x10}
      - {series: 'walcap_retries_total{instance="well"}', values: 50x9 51}
      - {series: 'up{job="walcap",instance="down"}', values: 0x10}
      - {series: 'walcap_connected{instance="cut off"}', values: 0x10}
      - {series: 'walcap_healthy{instance="cut off"}', values: 0x10}
      - {series: 'walcap_connected{instance="stuck"}', values: 1x10}
      - {series: 'walcap_healthy{instance="stuck"}', values: 0x10}
      - {series: 'walcap_lag_seconds{instance="slow"}', values: 90x10}
      - {series: 'walcap_lag_seconds{instance="far behind"}', values: 700x10}
      - {series: 'walcap_retained_wal_bytes{instance="pinned"}', values: 2000000000x10}
      - {series: 'walcap_retained_wal_bytes{instance="full"}', values: 20000000000x10}
      - {series: 'walcap_retries_total{instance="flapping"}', values: 0+1x10}
      - {series: 'walcap_dlq_changes{instance="well"}', values: 0x8 3 0}
      - {series: 'walcap_dlq_changes{instance="refused"}', values: 3x10}
    promql_expr_test:
      - expr: count by (alertname, instance, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - labels: '{alertname="WalcapDown",instance="down",severity="critical"}'
            value: 1
          - labels: '{alertname="WalcapDisconnected",instance="cut off",severity="critical"}'
            value: 1
          - labels: '{alertname="WalcapStuck",instance="stuck",severity="critical"}'
            value: 1
          - labels: '{alertname="WalcapLagging",instance="slow",severity="warning"}'
            value: 1
          - labels: '{alertname="WalcapLagging",instance="far behind",severity="warning"}'
            value: 1
          - labels: '{alertname="WalcapLagging",instance="far behind",severity="critical"}'
            value: 1
          - labels: '{alertname="WalcapRetainingWal",instance="pinned",severity="warning"}'
            value: 1
          - labels: '{alertname="WalcapRetainingWal",instance="full",severity="warning"}'
            value: 1
          - labels: '{alertname="WalcapRetainingWal",instance="full",severity="critical"}'
            value: 1
          - labels: '{alertname="WalcapRetrying",instance="flapping",severity="warning"}'
            value: 1
          - labels: '{alertname="WalcapQueueing",instance="refused",severity="warning"}'
            value: 1
