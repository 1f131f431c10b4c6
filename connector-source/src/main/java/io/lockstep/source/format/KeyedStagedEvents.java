package io.lockstep.source.format;

import io.lockstep.protocol.Row;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.wal.WalMessage;
import java.util.List;

/**
 * Writes a staged reload to the tables' topics. It leaves out the snapshot's rows whose keys have
 * changed since, so that the last record of a key is its latest state.
 */
final class KeyedStagedEvents implements StagedEvents {

  private final KeyedEmitter events;
  private final Publisher publisher;
  private final ChangedKeys changedKeys = new ChangedKeys();

  KeyedStagedEvents(KeyedEmitter events, Publisher publisher) {
    this.events = events;
    this.publisher = publisher;
  }

  @Override
  public boolean change(TableFormat table, WalMessage.RowChange change, boolean streamed) {
    if (!streamed && change.after() != null && !change.after().hasAll()) {
      return false; // Only the snapshot's row would have had the TOASTed value.
    } else if (!streamed) {
      publisher.addForOthers(() -> events.change(table, change, ""));
    }
    return changedKeys.add(table, change);
  }

  @Override
  public void read(TableFormat table, long lsn, List<Row> rows) {
    events.beginSnapshot();
    publisher.addForOthers(
        () ->
            rows.stream()
                .filter(row -> !changedKeys.has(table, row))
                .forEach(row -> events.read(table, lsn, row)));
  }
}
