# Has the Prometheus Operator scrape the workers of connect.yaml. docs/deployment.md adds the alert rules.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: lockstep
  namespace: kafka
spec:
  selector:
    matchLabels:
      strimzi.io/kind: KafkaConnect
      strimzi.io/cluster: lockstep
  podMetricsEndpoints:
    - {port: tcp-prometheus, path: /metrics}
