package io.lockstep.sink.consume;

import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.regroup.FlowControl;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.ToLongFunction;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTaskContext;

/** The task's partitions: where each is read from, and which are paused. */
public final class PartitionControl {
  private final SinkTaskContext context;
  private final Set<KafkaPartition> assigned = new HashSet<>();
  private final Set<KafkaPartition> everAssigned = new HashSet<>();
  private final Set<KafkaPartition> paused = new HashSet<>();
  private KafkaPartition last = new KafkaPartition("", 0);

  public PartitionControl(SinkTaskContext context) {
    this.context = context;
  }

  public static KafkaPartition of(TopicPartition partition) {
    return new KafkaPartition(partition.topic(), partition.partition());
  }

  /** The partition that a record was read from, whatever a transform says. */
  public KafkaPartition of(SinkRecord record) {
    if (record.originalKafkaPartition() != last.number()
        || !record.originalTopic().equals(last.topic())) {
      last = new KafkaPartition(record.originalTopic(), record.originalKafkaPartition());
    }
    return last;
  }

  static TopicPartition kafka(KafkaPartition partition) {
    return new TopicPartition(partition.topic(), partition.number());
  }

  public void open(Collection<TopicPartition> opened, ToLongFunction<KafkaPartition> offsets) {
    for (TopicPartition partition : opened) {
      assigned.add(of(partition));
      everAssigned.add(of(partition));
      context.offset(partition, offsets.applyAsLong(of(partition)));
    }
    // Connect remembers a pause across some rebalances and not across others.
    context.resume(opened.toArray(TopicPartition[]::new));
  }

  public void close(Collection<TopicPartition> closed) {
    for (TopicPartition partition : closed) {
      assigned.remove(of(partition));
      paused.remove(of(partition));
    }
  }

  Set<KafkaPartition> everAssigned() {
    return everAssigned;
  }

  public boolean hasControlTopic() {
    return assigned.stream()
        .anyMatch(partition -> partition.topic().endsWith(ControlMessage.TOPIC_SUFFIX));
  }

  public boolean isAssigned(KafkaPartition partition) {
    return assigned.contains(partition);
  }

  public void seekAll(ToLongFunction<KafkaPartition> offsets) {
    assigned.forEach(partition -> context.offset(kafka(partition), offsets.applyAsLong(partition)));
    pauseOnly(Set.of());
  }

  public void pauseAll() {
    pauseOnly(assigned);
  }

  /** Pauses every partition but one. */
  public void readOnly(KafkaPartition wanted) {
    pauseOnly(assigned.stream().filter(partition -> !partition.equals(wanted)).collect(toSet()));
  }

  public void controlFlow(FlowControl flow) {
    flow.seeks()
        .forEach(
            (partition, offset) -> {
              if (assigned.contains(partition)) {
                context.offset(kafka(partition), offset);
              }
            });
    pauseOnly(flow.paused());
  }

  private void pauseOnly(Set<KafkaPartition> wanted) {
    if (wanted.equals(paused)) {
      return;
    }
    List<KafkaPartition> resumed =
        paused.stream().filter(partition -> !wanted.contains(partition)).toList();
    List<KafkaPartition> stopped =
        wanted.stream()
            .filter(partition -> assigned.contains(partition) && !paused.contains(partition))
            .toList();
    resumed.forEach(paused::remove);
    paused.addAll(stopped);
    context.resume(resumed.stream().map(PartitionControl::kafka).toArray(TopicPartition[]::new));
    context.pause(stopped.stream().map(PartitionControl::kafka).toArray(TopicPartition[]::new));
  }
}
