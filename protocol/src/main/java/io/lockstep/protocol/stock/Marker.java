package io.lockstep.protocol.stock;

import io.lockstep.protocol.Partition;

/**
 * A BEGIN or an END of the transaction topic.
 *
 * @param endLsn where the commit record ends, or 0 in a BEGIN
 * @param count how many events the connector counted since it last began to count
 * @param micros when the transaction committed
 */
public record Marker(
    Partition partition,
    long offset,
    long millis,
    long xid,
    long endLsn,
    long count,
    long micros) {}
