package io.lockstep.source.schema;

import io.lockstep.protocol.Row;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.format.StagedEvents;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.util.List;

/**
 * The topics that only other consumers read. They follow the WAL even while a table is suspended
 * for the sink, and have no stamps. The defaults are for a format that has none. The capture thread
 * calls it.
 */
public interface ForeignTopics extends AutoCloseable {
  ForeignTopics NONE = new ForeignTopics() {};

  /** Takes each message of the stream but its row changes and truncates. */
  default void onMessage(WalMessage message) {}

  default void change(WalMessage.Relation relation, WalMessage.RowChange change)
      throws SQLException {}

  default void truncate(WalMessage.Relation relation, long lsn) {}

  /** Takes note that a table has been compared with the catalog anew. */
  default void forget(long oid) {}

  default void betweenUnits() throws SQLException {}

  /**
   * The columns that a snapshot reads after those which the stream carries. Any thread may call it.
   */
  default List<String> moreColumns(PublishedTable table) {
    return List.of();
  }

  /**
   * Says that an initial load begins, with these tables in this order. One that goes on has no such
   * call.
   */
  default void beginLoad(List<PublishedTable> tables) {}

  default void load(PublishedTable table, long lsn, List<Row> rows) {}

  /** Takes the old row of a delete or a key change that came between two snapshots of one load. */
  default void deleteLoaded(PublishedTable table, WalMessage.RowChange change) {}

  default void endLoad() {}

  /** What takes the rows of a reload, for those of its tables that are to be sent again. */
  default StagedEvents beginReload(List<PublishedTable> resent) {
    return new StagedEvents() {};
  }

  @Override
  default void close() {}
}
