package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.KafkaPartition;
import java.util.Map;

/** Once the target has reached the progress, nothing before these offsets is needed again. */
public record Checkpoint(ApplyProgress progress, Map<KafkaPartition, Long> offsets) {}
