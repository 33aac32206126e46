# For a Prometheus on the overlay network that was given to `stackop install --network`.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: stackop
    dns_sd_configs:
      - {names: [tasks.stackop], type: A, port: 8080}
