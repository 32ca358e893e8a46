# promtool test rules alerts.test.yaml
# Each case lists every alert that fires at a time, so none can fire unseen.
rule_files: [alerts.yaml]
tests:
  - name: a healthy gateway raises nothing
    interval: 1m
    input_series:
      - series: up{job="keyhatch", instance="a"}
        values: 1x60
      - series: keyhatch_store_up{instance="a"}
        values: 1x60
      - series: keyhatch_record_backlog{instance="a"}
        values: 20x60
      - series: keyhatch_last_reload_successful{instance="a"}
        values: 1x60
      - series: keyhatch_certificate_expiry_timestamp_seconds{instance="a", port="guest"}
        values: 864000x60
      - series: keyhatch_calls_total{connector="github", outcome="ok"}
        values: 0+100x60
      - series: keyhatch_calls_total{connector="github", outcome="upstream_failed"}
        values: 0+5x60
      - series: keyhatch_calls_total{connector="github", outcome="upstream_error"}
        values: 0+50x60
      - series: keyhatch_calls_total{connector="github", outcome="credential_failed"}
        values: 3x60
    promql_expr_test:
      - expr: &firing count by (alertname, instance, connector, port) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: a gateway that stays away, but not one that restarts
    interval: 1m
    input_series:
      - series: up{job="keyhatch", instance="a"}
        values: 1 0 1 1 0x10
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - { labels: '{alertname="KeyhatchDown", instance="a"}', value: 1 }

  - name: no gateway at all
    interval: 1m
    input_series:
      - series: up{job="other"}
        values: 1x10
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="KeyhatchDown"}', value: 1 }

  - name: the store falls behind, and then fails
    interval: 1m
    input_series:
      - series: up{job="keyhatch", instance="a"}
        values: 1x60
      - series: keyhatch_record_backlog{instance="a"}
        values: 5000x8 0x10
      - series: keyhatch_store_up{instance="a"}
        values: 1x8 0x10
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="KeyhatchRecordBacklog", instance="a"}', value: 1 }
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="KeyhatchStoreDown", instance="a"}', value: 1 }

  - name: a reload fails until the file is mended
    interval: 1m
    input_series:
      - series: up{job="keyhatch", instance="a"}
        values: 1x60
      - series: keyhatch_last_reload_successful{instance="a"}
        values: 1 0x9 1x10
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="KeyhatchReloadFailed", instance="a"}', value: 1 }
      - expr: *firing
        eval_time: 12m
        exp_samples: []

  - name: a certificate with six days left
    interval: 1m
    input_series:
      - series: up{job="keyhatch", instance="a"}
        values: 1x60
      - series: keyhatch_certificate_expiry_timestamp_seconds{instance="a", port="guest"}
        values: 518400x60
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="KeyhatchCertificateExpiring", instance="a", port="guest"}', value: 1 }

  - name: one upstream fails, and one credential
    interval: 1m
    input_series:
      - series: up{job="keyhatch", instance="a"}
        values: 1x60
      - series: keyhatch_calls_total{connector="github", outcome="ok"}
        values: 0+80x60
      - series: keyhatch_calls_total{connector="github", outcome="upstream_timeout"}
        values: 0+20x60
      - series: keyhatch_calls_total{connector="slack", outcome="ok"}
        values: 0+900x60
      - series: keyhatch_calls_total{connector="slack", outcome="credential_failed"}
        values: 0+1x60
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="KeyhatchUpstreamFailing", connector="github"}', value: 1 }
          - { labels: '{alertname="KeyhatchCredentialFailing", connector="slack"}', value: 1 }

  - name: the first refusal of a private address, and a later one
    interval: 1m
    input_series:
      - series: up{job="keyhatch", instance="a"}
        values: 1x60
      - series: keyhatch_calls_total{connector="http", outcome="private_address"}
        values: _ _ 1x20 2x20
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="KeyhatchPrivateAddressRefused"}', value: 1 }
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 24m
        exp_samples:
          - { labels: '{alertname="KeyhatchPrivateAddressRefused"}', value: 1 }
