package io.lockstep.source.load;

import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.TableGroups;
import java.sql.SQLException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Begins a generation by sending the captured tables' rows, in snapshot chunks. */
public final class InitialLoad {
  private static final Logger LOG = LoggerFactory.getLogger(InitialLoad.class);

  /** Keeps chunks small, so a sink can take each whole and spread them over its connections. */
  private static final int CHUNK_ROWS = 1_000;

  private static final int CHUNK_BYTES = 512 << 10;
  private static final int CHUNK_TABLES = 20;
  private static final Duration LOCK_TIMEOUT = Duration.ofSeconds(30);

  private final SourceConfig config;
  private final CapturedTables captured;
  private final TableCopier copier;
  private final Publisher publisher;
  private int rows;
  private int tablesInChunk;
  private long bytes;

  public InitialLoad(
      SourceConfig config, CapturedTables captured, Publisher publisher, TableCopier copier) {
    this.config = config;
    this.captured = captured;
    this.publisher = publisher;
    this.copier = copier;
  }

  /** Sends the snapshot, and returns once Kafka has all of it and the watermark for it. */
  public void send(ExportedSnapshot snapshot) throws SQLException {
    PublishedTableReader catalog = copier.catalog(snapshot);
    List<PublishedTable> all = catalog.tables();
    all.forEach(captured::admit);
    copier.hooks.onSnapshot(snapshot, all);
    List<PublishedTable> tables =
        all.stream().filter(table -> config.loads(table.nameAndAncestors())).toList();
    LOG.info("Loading {} tables as of {}", tables.size(), Lsn.format(snapshot.lsn()));

    Map<PublishedTable, TableFormat> formats = new LinkedHashMap<>();
    for (List<PublishedTable> group : TableGroups.of(tables)) {
      publisher.begin(
          formats.isEmpty() ? CommitUnit.Kind.START : CommitUnit.Kind.SNAPSHOT_CHUNK, 0);
      if (formats.isEmpty()) {
        copier.hooks.beforeRows(false, List.of());
      }
      formats.putAll(copier.announce(group, catalog, false));
      publisher.end();
    }

    snapshot.setLockTimeout(LOCK_TIMEOUT);

    publisher.begin(CommitUnit.Kind.SNAPSHOT_CHUNK, 0);
    for (Map.Entry<PublishedTable, TableFormat> table : formats.entrySet()) {
      if (!copier.copy(snapshot, table.getKey(), table.getValue(), false, this::count)) {
        captured.suspend(
            table.getKey().oid(), "it was altered, truncated or locked during the initial load");
      }
      if (rows > 0 && ++tablesInChunk >= CHUNK_TABLES) {
        nextChunk();
      }
    }

    publisher.end();
    publisher.begin(CommitUnit.Kind.SNAPSHOT_CHUNK, 0);
    copier.hooks.afterRows(false);
    publisher.end();

    publisher.drain();
    publisher.heartbeat(0, SourceOffset.Phase.LOADED, captured.write());
    publisher.drain();
  }

  private void count(int rowBytes) {
    bytes += rowBytes;
    if (++rows >= CHUNK_ROWS || bytes >= CHUNK_BYTES) {
      nextChunk();
    }
  }

  private void nextChunk() {
    rows = 0;
    bytes = 0;
    tablesInChunk = 0;
    publisher.end();
    if (publisher.isHeartbeatDue()) {
      publisher.heartbeat(0, SourceOffset.Phase.LOADING, "");
    }
    publisher.begin(CommitUnit.Kind.SNAPSHOT_CHUNK, 0);
  }
}
