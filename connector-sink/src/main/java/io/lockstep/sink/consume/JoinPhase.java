package io.lockstep.sink.consume;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.JoinTopics;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.regroup.FlowControl;
import java.util.HashSet;
import java.util.Set;

/**
 * Which topics a sink with a {@code join.name} takes its units from: first those of its own load,
 * and in later pipelines the stream's.
 *
 * @param start the pipeline's first progress
 */
public record JoinPhase(JoinTopics topics, boolean loading, ApplyProgress start) {
  /** Whether the partition has this phase's units. */
  boolean reads(KafkaPartition partition) {
    return topics.has(partition.topic()) == loading;
  }

  String controlTopic() {
    return (loading ? topics.prefix() : "") + topics.stream() + ControlMessage.TOPIC_SUFFIX;
  }

  boolean isOverAt(ApplyProgress progress) {
    return loading
        && progress.generation() == ApplyProgress.ANY_GENERATION
        && !progress.equals(start);
  }

  /**
   * During the load, also pauses the stream's partitions, which are read from their start later.
   */
  FlowControl adjust(FlowControl flow, Set<KafkaPartition> assigned) {
    if (!loading) {
      return flow;
    }
    Set<KafkaPartition> paused = new HashSet<>(flow.paused());
    assigned.stream().filter(partition -> !reads(partition)).forEach(paused::add);
    return new FlowControl(paused, flow.seeks());
  }
}
