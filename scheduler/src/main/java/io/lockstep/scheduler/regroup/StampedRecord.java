package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.Stamp;

/**
 * A stamped record and where Kafka has it.
 *
 * @param millis when Kafka's producer took it
 * @param value what the converter made of it, if it has a row
 * @param bytes about how much memory it takes
 */
public record StampedRecord(
    KafkaPartition partition, long offset, long millis, Stamp stamp, Object value, int bytes)
    implements Payload {}
