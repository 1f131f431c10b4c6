package io.lockstep.source.load;

import static java.util.Objects.requireNonNull;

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
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Begins a generation by sending the captured tables' rows, in snapshot chunks. */
public final class InitialLoad {
  private static final Logger LOG = LoggerFactory.getLogger(InitialLoad.class);
  private static final int CHUNK_TABLES = 20;

  private final SourceConfig config;
  private final CapturedTables captured;
  private final TableCopier copier;
  private final Publisher publisher;
  private int rows;
  private int tablesInChunk;
  private long bytes;
  private double loadedShare;

  public InitialLoad(
      SourceConfig config, CapturedTables captured, Publisher publisher, TableCopier copier) {
    this.config = config;
    this.captured = captured;
    this.publisher = publisher;
    this.copier = copier;
  }

  /** Sends the snapshot, and returns once Kafka has all of it and the watermark for it. */
  public void send(ExportedSnapshot snapshot) throws SQLException, InterruptedException {
    PublishedTableReader catalog = copier.catalog(snapshot);
    List<PublishedTable> all = catalog.tables();
    all.forEach(captured::admit);
    copier.hooks.onSnapshot(snapshot, all);
    List<PublishedTable> tables =
        all.stream().filter(table -> config.loads(table.nameAndAncestors())).toList();
    LOG.info("Loading {} tables as of {}", tables.size(), Lsn.format(snapshot.lsn()));

    Map<Long, TableFormat> formats = new HashMap<>();
    for (List<PublishedTable> group : TableGroups.of(tables)) {
      publisher.begin(
          formats.isEmpty() ? CommitUnit.Kind.START : CommitUnit.Kind.SNAPSHOT_CHUNK, 0);
      if (formats.isEmpty()) {
        copier.hooks.beforeRows(false, List.of());
      }
      copier
          .announce(group, catalog, false)
          .forEach((table, format) -> formats.put(table.oid(), format));
      publisher.end();
    }

    List<TableRange> ranges =
        TableRange.of(
            snapshot, tables, table -> config.snapshotThreads() > 1 && copier.readsDirectly(table));
    try (ParallelCopy copy = new ParallelCopy(config, snapshot, copier, ranges)) {
      copy.start();
      sendRows(snapshot, ranges, copy, formats);
    }
    publisher.beginChunk(1);
    copier.hooks.afterRows(false);
    publisher.end();

    publisher.drain();
    publisher.heartbeat(0, SourceOffset.Phase.LOADED, captured.write());
    publisher.drain();
  }

  private void sendRows(
      ExportedSnapshot snapshot,
      List<TableRange> ranges,
      ParallelCopy copy,
      Map<Long, TableFormat> formats)
      throws SQLException, InterruptedException {
    double weight = ranges.stream().mapToDouble(TableRange::weight).sum();
    publisher.beginChunk(0);
    for (int left = ranges.size(); left > 0; ) {
      ParallelCopy.Result result = copy.poll();
      if (result instanceof ParallelCopy.Rows read) {
        TableFormat format = requireNonNull(formats.get(read.range().table().oid()));
        read.rows().forEach(row -> copier.send(format, snapshot, row));
        rows += read.rows().size();
        bytes += read.bytes();
        tablesInChunk++;
      } else if (result instanceof ParallelCopy.Ended ended) {
        left--;
        loadedShare += ended.range().weight() / weight;
        if (!ended.read()) {
          captured.suspend(
              ended.range().table().oid(),
              "it was altered, truncated or locked during the initial load");
        }
      }
      if (result == null
          || rows >= ParallelCopy.BATCH_ROWS
          || bytes >= ParallelCopy.BATCH_BYTES
          || tablesInChunk >= CHUNK_TABLES) {
        nextChunk();
      }
    }
    publisher.end();
  }

  private void nextChunk() {
    rows = 0;
    bytes = 0;
    tablesInChunk = 0;
    publisher.end();
    if (publisher.isHeartbeatDue()) {
      publisher.heartbeat(0, SourceOffset.Phase.LOADING, "");
    }
    publisher.beginChunk(loadedShare);
  }
}
