groups:
  - name: keyhatch
    rules:
      - alert: KeyhatchDown
        expr: up{job="keyhatch"} == 0 or absent(up{job="keyhatch"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A gateway cannot be scraped.
          description: Its guests may have no way out. Read its log, and run `keyhatch doctor`.

      - alert: KeyhatchStoreDown
        expr: keyhatch_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write its store, and refuses calls."
          description: Check the disk or the database.

      - alert: KeyhatchRecordBacklog
        expr: keyhatch_record_backlog > 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} writes records more slowly than calls arrive."
          description: Calls wait once the queue is full. Check the disk or the database.

      - alert: KeyhatchReloadFailed
        expr: keyhatch_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs on an older configuration or certificate than its files."
          description: A grant that was removed may still work. Run `keyhatch check`.

      - alert: KeyhatchCertificateExpiring
        expr: keyhatch_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The certificate of the {{ $labels.port }} port of {{ $labels.instance }} has less than a week left.
          description: Renew its files. No restart is needed.

      - alert: KeyhatchUpstreamFailing
        expr: |
          sum by (connector) (rate(keyhatch_calls_total{outcome=~"upstream_failed|upstream_timeout"}[5m]))
            / sum by (connector) (rate(keyhatch_calls_total{connector!=""}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of the calls to {{ $labels.connector }} get no answer.
          description: Run `keyhatch doctor`, and check the provider.

      - alert: KeyhatchCredentialFailing
        expr: sum by (connector) (rate(keyhatch_calls_total{outcome="credential_failed"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A credential for {{ $labels.connector }} cannot be had.
          description: Run `keyhatch credential verify`.

      - alert: KeyhatchPrivateAddressRefused
        # A series begins at 1, which `increase` does not see.
        expr: |
          sum(
            increase(keyhatch_calls_total{outcome="private_address"}[10m]) > 0
            or (keyhatch_calls_total{outcome="private_address"} unless keyhatch_calls_total offset 10m)
          )
        labels: { severity: info }
        annotations:
          summary: A call was refused because its host is at a private address.
          description: Find it with `keyhatch audit list --since 15m`.
