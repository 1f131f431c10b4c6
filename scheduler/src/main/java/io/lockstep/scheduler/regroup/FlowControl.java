package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.KafkaPartition;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** What the consumer must do before it reads on. Partitions that are not paused are resumed. */
public record FlowControl(Set<KafkaPartition> paused, Map<KafkaPartition, Long> seeks) {
  /** A copy in which one partition is paused or resumed. */
  public FlowControl with(KafkaPartition partition, boolean pause) {
    if (paused.contains(partition) == pause) {
      return this;
    }
    Set<KafkaPartition> changed = new HashSet<>(paused);
    if (!changed.remove(partition)) {
      changed.add(partition);
    }
    return new FlowControl(changed, seeks);
  }
}
