package io.lockstep.source.capture;

import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Unit;
import io.lockstep.source.postgres.Catalog;
import io.lockstep.source.postgres.CatalogTable;
import io.lockstep.source.postgres.Snapshot;
import io.lockstep.source.postgres.Tuple;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.publish.TableFormat;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens a stream: with every captured table's rows, in pieces, or with none. */
final class InitialLoad {
  private static final Logger LOG = LoggerFactory.getLogger(InitialLoad.class);

  /** Small enough for a sink to take a piece whole, and to give pieces to several connections. */
  private static final int PIECE_ROWS = 1_000;

  private static final int PIECE_BYTES = 512 << 10;

  private final Feed feed;
  private final Publisher publisher;
  private int rows;
  private long bytes;

  InitialLoad(Feed feed) {
    this.feed = feed;
    this.publisher = feed.publisher();
  }

  /** Sends the snapshot, and returns once Kafka has all of it and the receipt for it. */
  void send(Snapshot snapshot) throws SQLException {
    Catalog catalog = snapshot.catalog();
    List<CatalogTable> all = catalog.tables();
    all.forEach(feed.roster()::admit);
    List<CatalogTable> tables =
        all.stream().filter(table -> feed.config().loads(table.name())).toList();
    snapshot.hold(tables);
    LOG.info("Loading {} tables as of {}", tables.size(), Lsn.format(snapshot.lsn()));

    publisher.begin(Unit.Kind.START, 0);
    List<TableFormat> formats = announce(feed, tables, catalog);
    publisher.end();

    feed.events().beginSnapshot();
    publisher.begin(Unit.Kind.PIECE, 0);
    for (int i = 0; i < tables.size(); i++) {
      TableFormat format = formats.get(i);
      snapshot.copy(tables.get(i), row -> add(format, snapshot.lsn(), row));
    }
    publisher.end();

    publisher.drain();
    publisher.heartbeat(0, SourceOffset.Phase.LOADED, feed.roster().write());
    publisher.drain();
  }

  /** Describes tables, and says that their rows follow. */
  static List<TableFormat> announce(Feed feed, List<CatalogTable> tables, Catalog catalog)
      throws SQLException {
    List<TableFormat> formats = new ArrayList<>();
    for (CatalogTable table : tables) {
      formats.add(feed.roster().format(table, catalog));
    }
    formats.forEach(feed.publisher()::describe);
    formats.forEach(format -> feed.publisher().load(format.shapeId()));
    return formats;
  }

  private void add(TableFormat format, long lsn, Tuple row) {
    feed.events().read(format, lsn, row);
    bytes += row.bytes();
    if (++rows >= PIECE_ROWS || bytes >= PIECE_BYTES) {
      rows = 0;
      bytes = 0;
      publisher.end();
      if (publisher.isHeartbeatDue()) {
        publisher.heartbeat(0, SourceOffset.Phase.LOADING, "");
      }
      publisher.begin(Unit.Kind.PIECE, 0);
    }
  }
}
