global:
  scrape_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: grove
    scheme: https
    tls_config:
      ca_file: /run/secrets/ca.pem
    authorization:
      credentials_file: /run/secrets/prometheus.token
    static_configs:
      - targets: ["server-a:8080", "server-b:8080"]
