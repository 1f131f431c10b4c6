package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Stamp;

/**
 * A stamped record and where Kafka has it.
 *
 * @param bytes about how much memory it takes
 */
public record Entry<T>(Partition partition, long offset, Stamp stamp, T payload, int bytes) {}
