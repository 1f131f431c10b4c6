package io.lockstep.sink.regroup;

import io.lockstep.protocol.Partition;
import io.lockstep.protocol.regroup.Steering;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.ToLongFunction;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTaskContext;

/** The task's partitions: where each is read from, and which are paused. */
public final class Partitions {
  private final SinkTaskContext context;
  private final Set<Partition> assigned = new HashSet<>();
  private final Set<Partition> everAssigned = new HashSet<>();
  private final Set<Partition> paused = new HashSet<>();
  private Partition last = new Partition("", 0);

  public Partitions(SinkTaskContext context) {
    this.context = context;
  }

  public static Partition of(TopicPartition partition) {
    return new Partition(partition.topic(), partition.partition());
  }

  /** The partition that a record was read from, whatever a transform says. */
  public Partition of(SinkRecord record) {
    if (record.originalKafkaPartition() != last.number()
        || !record.originalTopic().equals(last.topic())) {
      last = new Partition(record.originalTopic(), record.originalKafkaPartition());
    }
    return last;
  }

  static TopicPartition kafka(Partition partition) {
    return new TopicPartition(partition.topic(), partition.number());
  }

  public void open(Collection<TopicPartition> opened, ToLongFunction<Partition> offsets) {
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

  Set<Partition> everAssigned() {
    return everAssigned;
  }

  public boolean isAssigned(Partition partition) {
    return assigned.contains(partition);
  }

  public void seekAll(ToLongFunction<Partition> offsets) {
    assigned.forEach(partition -> context.offset(kafka(partition), offsets.applyAsLong(partition)));
    pauseOnly(Set.of());
  }

  public void pauseAll() {
    pauseOnly(assigned);
  }

  public void steer(Steering steering) {
    steering
        .seeks()
        .forEach(
            (partition, offset) -> {
              if (assigned.contains(partition)) {
                context.offset(kafka(partition), offset);
              }
            });
    pauseOnly(steering.paused());
  }

  private void pauseOnly(Set<Partition> wanted) {
    if (wanted.equals(paused)) {
      return;
    }
    List<Partition> resumed =
        paused.stream().filter(partition -> !wanted.contains(partition)).toList();
    List<Partition> stopped =
        wanted.stream()
            .filter(partition -> assigned.contains(partition) && !paused.contains(partition))
            .toList();
    resumed.forEach(paused::remove);
    paused.addAll(stopped);
    context.resume(resumed.stream().map(Partitions::kafka).toArray(TopicPartition[]::new));
    context.pause(stopped.stream().map(Partitions::kafka).toArray(TopicPartition[]::new));
  }
}
