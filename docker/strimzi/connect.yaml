# A Connect cluster with the plugins. Change the namespace, the image and the brokers' address.
# docs/deployment.md has the Secret and the ConfigMap that it refers to.
apiVersion: kafka.strimzi.io/v1
kind: KafkaConnect
metadata:
  name: lockstep
  namespace: kafka
  annotations:
    strimzi.io/use-connector-resources: "true"
spec:
  replicas: 2
  image: lockstep-connect:0.1.0
  bootstrapServers: my-cluster-kafka-bootstrap:9092
  groupId: lockstep
  configStorageTopic: lockstep-config
  offsetStorageTopic: lockstep-offset
  statusStorageTopic: lockstep-status
  config:
    config.storage.replication.factor: -1
    offset.storage.replication.factor: -1
    status.storage.replication.factor: -1
    offset.flush.interval.ms: 5000
    scheduled.rebalance.max.delay.ms: 10000
    config.providers: secrets
    config.providers.secrets.class: io.strimzi.kafka.KubernetesSecretConfigProvider
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}
  jvmOptions:
    -Xms: 1g
    -Xmx: 1g
  metricsConfig:
    type: jmxPrometheusExporter
    valueFrom:
      configMapKeyRef: {name: lockstep-metrics, key: exporter.yaml}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lockstep-passwords
  namespace: kafka
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [lockstep]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lockstep-passwords
  namespace: kafka
subjects:
  - {kind: ServiceAccount, name: lockstep-connect, namespace: kafka}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lockstep-passwords}
