package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.Stamp;

/**
 * A stamped record and where Kafka has it.
 *
 * @param millis when Kafka's producer took it
 * @param bytes about how much memory it takes
 */
public record StampedRecord<T>(
    KafkaPartition partition, long offset, long millis, Stamp stamp, T payload, int bytes) {}
