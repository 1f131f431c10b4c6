package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Partition;
import java.util.Map;
import java.util.Set;

/** What the consumer must do before it reads on. Partitions that are not paused are resumed. */
public record Steering(Set<Partition> paused, Map<Partition, Long> seeks) {}
