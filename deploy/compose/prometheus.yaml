global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - ../prometheus/alerts.yaml
scrape_configs:
  - job_name: prequent
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
