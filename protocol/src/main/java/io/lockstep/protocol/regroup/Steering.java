package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Partition;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** What the consumer must do before it reads on. Partitions that are not paused are resumed. */
public record Steering(Set<Partition> paused, Map<Partition, Long> seeks) {
  /** This with one partition paused, or not. */
  public Steering with(Partition partition, boolean pause) {
    if (paused.contains(partition) == pause) {
      return this;
    }
    Set<Partition> changed = new HashSet<>(paused);
    if (!changed.remove(partition)) {
      changed.add(partition);
    }
    return new Steering(changed, seeks);
  }
}
