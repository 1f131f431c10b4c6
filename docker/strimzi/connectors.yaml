# What this prints, for the cluster in connect.yaml:
#   lockstep deploy --print strimzi --source postgresql://lockstep_source@source/app --target postgresql://lockstep_sink@target/app
apiVersion: kafka.strimzi.io/v1
kind: KafkaConnector
metadata:
  name: app-source
  labels:
    strimzi.io/cluster: "lockstep"
spec:
  class: io.lockstep.source.LockstepSourceConnector
  tasksMax: 1
  autoRestart:
    enabled: true
  config:
    database.hostname: "source"
    database.port: "5432"
    database.user: "lockstep_source"
    database.dbname: "app"
    topic.prefix: "app"
    slot.name: "lockstep_app"
    publication.name: "lockstep_app"
    key.converter: "org.apache.kafka.connect.converters.ByteArrayConverter"
    value.converter: "org.apache.kafka.connect.converters.ByteArrayConverter"
    header.converter: "org.apache.kafka.connect.storage.StringConverter"
    topic.creation.default.partitions: "4"
    topic.creation.default.replication.factor: "-1"
    topic.creation.default.cleanup.policy: "delete"
    topic.creation.default.max.message.bytes: "33554432"
    topic.creation.groups: "speculation"
    topic.creation.speculation.include: ".*\\.lockstep-speculation"
    topic.creation.speculation.partitions: "1"
    topic.creation.speculation.retention.ms: "3600000"
    topic.creation.speculation.segment.ms: "600000"
    producer.override.compression.type: "lz4"
    producer.override.batch.size: "262144"
    producer.override.linger.ms: "2"
    producer.override.max.request.size: "33554432"
    producer.override.buffer.memory: "67108864"
    database.password: "${secrets:kafka/lockstep:source-password}"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaConnector
metadata:
  name: app-sink
  labels:
    strimzi.io/cluster: "lockstep"
spec:
  class: io.lockstep.sink.LockstepSinkConnector
  tasksMax: 1
  autoRestart:
    enabled: true
  config:
    topics.regex: "app\\..*"
    connection.url: "jdbc:postgresql://target:5432/app"
    connection.username: "lockstep_sink"
    apply.workers: "4"
    key.converter: "org.apache.kafka.connect.converters.ByteArrayConverter"
    value.converter: "org.apache.kafka.connect.converters.ByteArrayConverter"
    header.converter: "org.apache.kafka.connect.storage.StringConverter"
    consumer.override.max.poll.records: "5000"
    consumer.override.fetch.max.bytes: "4194304"
    consumer.override.max.partition.fetch.bytes: "262144"
    consumer.override.fetch.max.wait.ms: "50"
    consumer.override.session.timeout.ms: "10000"
    consumer.override.metadata.max.age.ms: "5000"
    connection.password: "${secrets:kafka/lockstep:target-password}"
