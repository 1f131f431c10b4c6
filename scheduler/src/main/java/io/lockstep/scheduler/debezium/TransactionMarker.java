package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.KafkaPartition;

/**
 * A BEGIN or an END of the transaction topic.
 *
 * @param endLsn where the commit record ends, or 0 in a BEGIN
 * @param count an END's {@code event_count}, which a restart may have reset midway
 * @param micros when the transaction committed
 */
public record TransactionMarker(
    KafkaPartition partition,
    long offset,
    long millis,
    long xid,
    long endLsn,
    long count,
    long micros) {}
