package io.lockstep.source.capture;

import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.load.TableCopier;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.schema.SchemaPoller;
import io.lockstep.source.wal.WalMessage;
import java.sql.Connection;
import java.sql.SQLException;

/**
 * Hooks by which a mode, such as multi-master, changes capture. The defaults are those of one-way
 * replication. The capture thread calls it.
 */
public interface CaptureExtension extends SchemaPoller.TablePreparer, TableCopier.Hooks {
  CaptureExtension NONE = new CaptureExtension() {};

  @Override
  default void prepareTables() throws SQLException {}

  @Override
  default String loadCondition(Connection snapshot, PublishedTable table, String alias)
      throws SQLException {
    return "true";
  }

  /** Whether the stream would be wrong without its logical messages. */
  default boolean needsLogicalMessages() {
    return false;
  }

  /** Called once an epoch is past any initial load, before it streams. */
  default void beforeStreaming() throws SQLException {}

  /** Takes a transaction's BEGIN, or a logical message. */
  default void onMessage(WalMessage message) {}

  /** Takes a row change that is meant for this mode and for no topic, and says whether it did. */
  default boolean takes(WalMessage.Relation relation, WalMessage.RowChange change)
      throws SQLException, InterruptedException {
    return false;
  }

  /** Whether the next row change or truncate is left out. */
  default boolean skipsNextChange() {
    return false;
  }

  /** The row version for the next change's stamp, or empty. Called once per change, sent or not. */
  default String takeVersion() {
    return "";
  }

  default void betweenUnits(Publisher publisher, long reached) throws SQLException {}
}
