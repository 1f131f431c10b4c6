package io.lockstep.protocol.packed;

import io.lockstep.protocol.StreamPosition;

/** The start of a transaction in a packed record. Its commit record starts at {@code commitLsn}. */
public record PackedTransaction(long commitLsn, long xid, long micros) {
  /** What the first transaction of a record is a difference from. */
  static final PackedTransaction ZERO = new PackedTransaction(0, 0, 0);

  /** Where its unit ends. */
  public StreamPosition end() {
    return StreamPosition.at(commitLsn + 1);
  }
}
