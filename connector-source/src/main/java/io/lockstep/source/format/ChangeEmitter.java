package io.lockstep.source.format;

import io.lockstep.protocol.Row;
import io.lockstep.source.wal.WalMessage;
import java.util.List;

/**
 * Turns row changes into the records of one {@code topic.format}, inside the publisher's open unit.
 */
public interface ChangeEmitter {
  void begin(WalMessage.Begin begin);

  default void replicatedFrom(WalMessage.ReplicatedFrom origin) {}

  void change(TableFormat table, WalMessage.RowChange change, String version);

  void truncate(List<TableFormat> tables, long lsn);

  void commit(WalMessage.Commit commit);

  /** The rows that follow are read from a snapshot. */
  default void beginSnapshot() {}

  void read(TableFormat table, long lsn, Row row);

  /** What the tables' topics get of a new staged reload. */
  default StagedEvents beginStaging() {
    return new StagedEvents() {};
  }
}
