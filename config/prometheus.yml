# An example for Prometheus, on the host that runs `uroce-stat export`.

global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts know the exporter by this name.
  - job_name: uroce
    static_configs:
      - targets: ["127.0.0.1:9879"]
