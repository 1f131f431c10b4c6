package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Stamp;

/**
 * A stamped record and where Kafka has it.
 *
 * @param millis when Kafka's producer took it
 * @param bytes about how much memory it takes
 */
public record Entry<T>(
    Partition partition, long offset, long millis, Stamp stamp, T payload, int bytes) {}
