package io.lockstep.sink.consume;

import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.scheduler.regroup.FlowControl;
import io.lockstep.scheduler.regroup.Regrouper;
import io.lockstep.scheduler.regroup.StreamMetadata;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Keeps the sink off the topics that its source writes for other consumers. The subscription has
 * them, so they are paused. Each is still read as far as an earlier epoch, in another format, has
 * put the sink's records in it.
 */
final class ForeignPartitions {
  private final StreamMetadata metadata;
  private final Regrouper regrouper;
  private Set<KafkaPartition> foreign = Set.of();
  private int judged;

  ForeignPartitions(StreamMetadata metadata, Regrouper regrouper) {
    this.metadata = metadata;
    this.regrouper = regrouper;
  }

  /** {@code assigned} has every partition that the task was ever given, and so only grows. */
  FlowControl adjust(FlowControl flow, String stream, Set<KafkaPartition> assigned) {
    if (metadata.newestServer().filter(ServerIdentity::foreignTopics).isEmpty()) {
      return flow;
    }
    if (assigned.size() != judged) {
      // Lockstep's own topics are the control topic, and those that have a hyphen and more after
      // its name.
      Pattern own =
          Pattern.compile(".*" + Pattern.quote(stream + ControlMessage.TOPIC_SUFFIX) + "(-\\w+)?");
      foreign =
          assigned.stream()
              .filter(partition -> !own.matcher(partition.topic()).matches())
              .collect(toSet());
      judged = assigned.size();
    }
    Set<KafkaPartition> paused = new HashSet<>(foreign);
    paused.removeAll(regrouper.unread());
    paused.addAll(flow.paused());
    return new FlowControl(paused, flow.seeks());
  }
}
