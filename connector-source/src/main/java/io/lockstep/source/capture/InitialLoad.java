package io.lockstep.source.capture;

import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.source.postgres.PublishedTable;
import io.lockstep.source.postgres.PublishedTableReader;
import io.lockstep.source.postgres.TableReader;
import io.lockstep.source.postgres.Tuple;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.publish.TableFormat;
import java.sql.SQLException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens a stream: with every captured table's rows, in pieces, or with none. */
final class InitialLoad {
  private static final Logger LOG = LoggerFactory.getLogger(InitialLoad.class);

  /** Small enough for a sink to take a piece whole, and to give pieces to several connections. */
  private static final int PIECE_ROWS = 1_000;

  private static final int PIECE_BYTES = 512 << 10;
  private static final int PIECE_TABLES = 20;
  private static final Duration LOCK_PATIENCE = Duration.ofSeconds(30);

  private final Feed feed;
  private final Publisher publisher;
  private int rows;
  private int tablesInPiece;
  private long bytes;

  InitialLoad(Feed feed) {
    this.feed = feed;
    this.publisher = feed.publisher();
  }

  /** Sends the snapshot, and returns once Kafka has all of it and the receipt for it. */
  void send(ExportedSnapshot snapshot) throws SQLException {
    TableReader reader = new TableReader(feed.config(), snapshot);
    PublishedTableReader catalog = reader.catalog();
    List<PublishedTable> all = catalog.tables();
    all.forEach(feed.captured()::admit);
    List<PublishedTable> tables =
        all.stream().filter(table -> feed.config().loads(table.line())).toList();
    LOG.info("Loading {} tables as of {}", tables.size(), Lsn.format(snapshot.lsn()));

    Map<PublishedTable, TableFormat> formats = new LinkedHashMap<>();
    for (List<PublishedTable> group : TableGroups.of(tables)) {
      publisher.begin(formats.isEmpty() ? CommitUnit.Kind.START : CommitUnit.Kind.PIECE, 0);
      formats.putAll(announce(feed, group, catalog));
      publisher.end();
    }

    snapshot.setLockTimeout(LOCK_PATIENCE);
    feed.events().beginSnapshot();
    publisher.begin(CommitUnit.Kind.PIECE, 0);
    for (Map.Entry<PublishedTable, TableFormat> table : formats.entrySet()) {
      if (!reader.copyUnlessChanged(
          table.getKey(), row -> add(table.getValue(), snapshot.lsn(), row))) {
        feed.captured()
            .withhold(
                table.getKey().oid(),
                "it was altered, truncated or locked during the initial load");
      }
      if (rows > 0 && ++tablesInPiece >= PIECE_TABLES) {
        nextPiece();
      }
    }

    publisher.end();

    publisher.drain();
    publisher.heartbeat(0, SourceOffset.Phase.LOADED, feed.captured().write());
    publisher.drain();
  }

  /** Describes tables, and says that their rows follow. */
  static Map<PublishedTable, TableFormat> announce(
      Feed feed, List<PublishedTable> tables, PublishedTableReader catalog) throws SQLException {
    Map<PublishedTable, TableFormat> formats = new LinkedHashMap<>();
    for (PublishedTable table : tables) {
      formats.put(table, feed.captured().format(table, catalog));
    }
    formats.values().forEach(feed.publisher()::describe);
    formats.values().forEach(format -> feed.publisher().load(format.shapeId()));
    return formats;
  }

  private void add(TableFormat format, long lsn, Tuple row) {
    feed.events().read(format, lsn, row);
    bytes += row.bytes();
    if (++rows >= PIECE_ROWS || bytes >= PIECE_BYTES) {
      nextPiece();
    }
  }

  private void nextPiece() {
    rows = 0;
    bytes = 0;
    tablesInPiece = 0;
    publisher.end();
    if (publisher.isHeartbeatDue()) {
      publisher.heartbeat(0, SourceOffset.Phase.LOADING, "");
    }
    publisher.begin(CommitUnit.Kind.PIECE, 0);
  }
}
