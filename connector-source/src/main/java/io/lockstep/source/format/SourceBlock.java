package io.lockstep.source.format;

import io.lockstep.source.wal.WalMessage;
import org.jspecify.annotations.Nullable;

/**
 * What an envelope's {@code source} says of the unit that it is in.
 *
 * @param xid the transaction, or 0 in a snapshot
 * @param previousCommit where the transaction before it ended, or 0
 */
record SourceBlock(
    long xid, long micros, long previousCommit, WalMessage.@Nullable ReplicatedFrom origin) {
  String snapshot() {
    return xid == 0 ? "true" : "false";
  }

  /** Debezium's {@code sequence}, up to the event's own LSN. */
  String sequencePrefix() {
    return previousCommit == 0 ? "[null,\"" : "[\"" + previousCommit + "\",\"";
  }
}
