package io.lockstep.scheduler.debezium;

/**
 * How far a partition's snapshot rows are in the target. They have no place in the WAL, so this is
 * stored by the transaction that applies them.
 *
 * @param snapshot the latest snapshot, other than an incremental one, that rows came from
 */
public record SnapshotOffset(long nextOffset, long snapshot) {}
