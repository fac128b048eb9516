apiVersion: 1
providers:
  - { name: screenline, type: file, options: { path: /etc/grafana/dashboards } }
