package io.lockstep.rig;

import static org.awaitility.Awaitility.await;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A cluster's topics, as any other Kafka client sees them. */
public final class Topics implements AutoCloseable {
  private final Map<String, Object> client;
  private final Admin admin;

  public Topics(Cluster cluster) {
    client = Map.of("bootstrap.servers", cluster.kafka());
    admin = Admin.create(client);
  }

  public List<String> names(String prefix) throws Exception {
    return admin.listTopics().names().get().stream()
        .filter(name -> name.startsWith(prefix))
        .sorted()
        .toList();
  }

  public List<TopicPartition> partitions(String topic) throws Exception {
    return admin
        .describeTopics(List.of(topic))
        .allTopicNames()
        .get()
        .get(topic)
        .partitions()
        .stream()
        .map(info -> new TopicPartition(topic, info.partition()))
        .toList();
  }

  public Map<TopicPartition, Long> ends(String topic) throws Exception {
    return admin
        .listOffsets(
            partitions(topic).stream()
                .collect(
                    Collectors.toMap(partition -> partition, partition -> OffsetSpec.latest())))
        .all()
        .get()
        .entrySet()
        .stream()
        .collect(Collectors.toMap(Map.Entry::getKey, end -> end.getValue().offset()));
  }

  /** How many records a topic has ever taken. */
  public long count(String topic) throws Exception {
    return names(topic).contains(topic)
        ? ends(topic).values().stream().mapToLong(end -> end).sum()
        : 0;
  }

  /** How many records the topics with a prefix have ever taken. */
  public long countAll(String prefix) throws Exception {
    long count = 0;
    for (String topic : names(prefix)) {
      count += ends(topic).values().stream().mapToLong(end -> end).sum();
    }
    return count;
  }

  /** The size on the broker's disk of the topics with a prefix. */
  public long bytes(String prefix) throws Exception {
    return admin.describeLogDirs(List.of(1)).allDescriptions().get().get(1).values().stream()
        .flatMap(folder -> folder.replicaInfos().entrySet().stream())
        .filter(replica -> replica.getKey().topic().startsWith(prefix))
        .mapToLong(replica -> replica.getValue().size())
        .sum();
  }

  public List<ConsumerRecord<byte[], byte[]>> read(String topic) throws Exception {
    Map<TopicPartition, Long> ends = ends(topic);
    try (KafkaConsumer<byte[], byte[]> consumer =
        new KafkaConsumer<>(client, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      consumer.assign(ends.keySet());
      consumer.seekToBeginning(ends.keySet());
      List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
      while (ends.entrySet().stream()
          .anyMatch(end -> consumer.position(end.getKey()) < end.getValue())) {
        consumer.poll(Duration.ofMillis(200)).forEach(records::add);
      }
      return records;
    }
  }

  public void write(ProducerRecord<byte[], byte[]> record) throws Exception {
    try (KafkaProducer<byte[], byte[]> producer =
        new KafkaProducer<>(client, new ByteArraySerializer(), new ByteArraySerializer())) {
      producer.send(record).get();
    }
  }

  /** Removes every record of a topic, as retention would. */
  public void expire(String topic) throws Exception {
    admin
        .deleteRecords(
            ends(topic).entrySet().stream()
                .collect(
                    Collectors.toMap(
                        Map.Entry::getKey, end -> RecordsToDelete.beforeOffset(end.getValue()))))
        .all()
        .get();
  }

  /** Removes the records of a topic that it has now, as soon as a target no longer needs them. */
  public void expireApplied(String topic, ConnectionInfo target) throws Exception {
    for (TopicPartition partition : partitions(topic)) {
      long end = ends(topic).get(partition);
      String saved =
          "SELECT coalesce(max(next_offset), 0) >= ? FROM lockstep.offsets WHERE (topic, partition) = (?, ?)";
      await()
          .atMost(Duration.ofMinutes(1))
          .pollDelay(Duration.ZERO)
          .until(() -> target.query(saved, end, topic, partition.partition()).contains("t"));
      admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(end))).all().get();
    }
  }

  public void addPartition(String topic) throws Exception {
    admin
        .createPartitions(Map.of(topic, NewPartitions.increaseTo(partitions(topic).size() + 1)))
        .all()
        .get();
  }

  public void delete(String prefix) throws Exception {
    admin.deleteTopics(names(prefix)).all().get();
  }

  public Admin admin() {
    return admin;
  }

  @Override
  public void close() {
    admin.close();
  }
}
