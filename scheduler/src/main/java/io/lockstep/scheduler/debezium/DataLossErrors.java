package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.scheduler.regroup.BrokenStreamException;

/** The messages for what Debezium lost or garbled. */
final class DataLossErrors {
  private static final String MEND =
      "set conflict.policy=source-wins, and have Debezium take an incremental snapshot of the tables that it wrote."
          + " See 'After a stop' in the manual's page on stock Debezium.";

  private DataLossErrors() {}

  static BrokenStreamException inTransaction(CommitUnit unit, String how) {
    return new BrokenStreamException(
        "Cannot apply %s: %s. To go on without it, set skip.transactions=%s, %s"
            .formatted(unit.describe(), how, Lsn.format(unit.commitLsn()), MEND));
  }

  /** An event turned up after the target had passed its transaction. */
  static BrokenStreamException late(DebeziumEvent event) {
    return new BrokenStreamException(
        "The transaction with xid %s has an event that its END did not count, at offset %s of %s, and the target may lack it. To go on, restart the task, %s"
            .formatted(event.place().xid(), event.offset(), event.partition(), MEND));
  }

  static BrokenStreamException unmarked(DebeziumEvent event) {
    return new BrokenStreamException(
        "The transaction with xid %s has an event at offset %s of %s, but the transaction topic has no END for it, so it cannot be known whole. Load the target again, into new topics."
            .formatted(event.place().xid(), event.offset(), event.partition()));
  }
}
