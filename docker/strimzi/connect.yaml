# A Connect cluster with the plugins. Change the namespace, the image, the version and the name my-cluster.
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
  # The image is docker/Dockerfile's, built on your operator's Kafka image of this version.
  version: 4.3.0
  image: registry.example.com/lockstep-connect:0.1.0
  bootstrapServers: my-cluster-kafka-bootstrap:9093
  tls:
    trustedCertificates:
      - {secretName: my-cluster-cluster-ca-cert, pattern: "*.crt"}
  authentication:
    type: scram-sha-512
    username: lockstep-connect
    passwordSecret: {secretName: lockstep-connect, password: password}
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
    # /tmp is in memory, and has 5 MB. The spool of streaming=parallel goes to Java's temporary folder.
    javaSystemProperties:
      - {name: java.io.tmpdir, value: /mnt/spool}
  template:
    pod:
      volumes:
        - {name: spool, emptyDir: {sizeLimit: 12Gi}}
    connectContainer:
      volumeMounts:
        - {name: spool, mountPath: /mnt/spool}
  metricsConfig:
    type: jmxPrometheusExporter
    valueFrom:
      configMapKeyRef: {name: lockstep-metrics, key: exporter.yaml}
---
# The ACLs of docs/security.md, for the stream app.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: lockstep-connect
  namespace: kafka
  labels:
    strimzi.io/cluster: my-cluster
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: lockstep-, patternType: prefix}
        operations: [Create, Read, Write, DescribeConfigs]
      - resource: {type: group, name: lockstep}
        operations: [Read]
      - resource: {type: topic, name: app., patternType: prefix}
        operations: [Create, Read, Write]
      - resource: {type: group, name: connect-app-, patternType: prefix}
        operations: [Read]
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
