# Replace the target with your manager. docs/monitoring.md says how to make the two files that this names.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: kuntur
    scrape_interval: 30s
    scheme: https
    authorization:
      credentials_file: kuntur.token
    tls_config:
      ca_file: kuntur-authority.pem
      server_name: manager.kuntur.invalid
    static_configs:
      - targets: ["cm.example.org:9618"]
