package io.lockstep.source.format;

import io.lockstep.protocol.Row;
import io.lockstep.source.wal.WalMessage;
import java.util.List;

/**
 * What other consumers get of a staged reload, whose rows a sink takes from the control topic. The
 * defaults are for a format that has no table topics.
 */
public interface StagedEvents {
  /**
   * Takes a change to a table that is being copied. Returns false if the reload cannot go on.
   *
   * @param streamed whether the stream has the change too
   */
  default boolean change(TableFormat table, WalMessage.RowChange change, boolean streamed) {
    return true;
  }

  /** Takes rows of the snapshot, between transactions. */
  default void read(TableFormat table, long lsn, List<Row> rows) {}
}
