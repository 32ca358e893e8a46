# The rules and the dashboard go by the job's name.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: keyhatch
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9464"]
    # In Kubernetes, in place of static_configs:
    # dns_sd_configs:
    #   - { names: [keyhatch-metrics.keyhatch.svc.cluster.local], type: A, port: 9464 }
