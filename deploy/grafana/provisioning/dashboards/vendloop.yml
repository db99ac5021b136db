apiVersion: 1
providers:
  - name: vendloop
    type: file
    options: {path: /etc/grafana/dashboards}
