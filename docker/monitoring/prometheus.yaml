global:
  scrape_interval: 10s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: connect
    static_configs:
      - targets: ["connect:9404"]
