package io.lockstep.source.format;

import io.lockstep.protocol.Row;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.wal.WalMessage;
import java.util.List;

/**
 * Hands row changes to the publisher for its packed records. A truncate goes to the control topic.
 */
public record PackedEmitter(Publisher publisher) implements ChangeEmitter {
  @Override
  public void begin(WalMessage.Begin begin) {
    publisher.beginTransaction(begin);
  }

  @Override
  public void change(TableFormat table, WalMessage.RowChange change, String version) {
    publisher.describeOnce(table.schemaId(), table.description());
    publisher.pack(RowEvents.of(table, change, "", version));
  }

  @Override
  public void truncate(List<TableFormat> tables, long lsn) {
    tables.forEach(table -> publisher.describeOnce(table.schemaId(), table.description()));
    tables.forEach(table -> publisher.truncate(table.schemaId()));
  }

  @Override
  public void commit(WalMessage.Commit commit) {
    publisher.end();
  }

  @Override
  public void read(TableFormat table, long lsn, Row row) {
    publisher.pack(RowEvents.read(table, row));
  }
}
