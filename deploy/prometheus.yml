# As compose runs it. Elsewhere, change the targets and the path of the key.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [prometheus-rules.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  # The rules and the dashboard rely on this name. List each replica, not a proxy in front of them.
  - job_name: vendloop
    # An API key with the role monitor.
    authorization: {credentials_file: /run/secrets/monitor_key}
    static_configs: [{targets: ["vendloop-1:8080", "vendloop-2:8080"]}]
