package io.lockstep.source.capture;

import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.load.TableReloader;
import io.lockstep.source.publish.JoinPermit;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.wal.WalMessage;
import java.sql.Connection;
import java.sql.SQLException;

/** Readies the stream for a sink that joins it, when the connector that loads that sink says so. */
public record JoinNotes(
    SlotNotes notes,
    Publisher publisher,
    TableReloader reloader,
    CapturedTables captured,
    PublishedTableReader catalog,
    Connection connection) {
  /** A note that names a snapshot asks for a {@link JoinPermit}. */
  void accept(WalMessage.Emitted note) throws SQLException {
    String snapshot = notes.readForStream(note).orElse(null);
    if (snapshot == null) {
      return;
    }
    publisher.repeatDescriptions();
    reloader.giveUpStaging("a sink is joining, which would lack its first rows");
    if (!snapshot.isEmpty()
        && catalog.tables().stream()
            .allMatch(table -> captured.whyNotReloadable(table).isEmpty())) {
      new JoinPermit(connection, snapshot).give();
    }
  }
}
