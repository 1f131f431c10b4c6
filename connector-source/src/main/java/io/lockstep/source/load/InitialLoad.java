package io.lockstep.source.load;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.metrics.SourceMetrics;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.TableGroups;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends a generation's first rows, from the start or from where an earlier epoch was interrupted.
 * It returns once Kafka has them all, and the watermark for them.
 *
 * <p>Each range of the {@link LoadPlan} is one unit. The units after those may differ between
 * epochs, and an epoch that resumes makes up for them in its catch-up.
 */
public final class InitialLoad {
  private static final Logger LOG = LoggerFactory.getLogger(InitialLoad.class);

  private final SourceConfig config;
  private final ExportedSnapshot snapshot;
  private final CapturedTables captured;
  private final Publisher publisher;
  private final TableCopier copier;
  private final LoadNotes notes;
  private final SourceMetrics metrics;
  private final Map<Long, TableFormat> formats = new HashMap<>();

  /** The share of the load, from 0 to 1, at which the open unit or the last one ends. */
  private double loadedShare;

  public InitialLoad(
      SourceConfig config,
      ExportedSnapshot snapshot,
      CapturedTables captured,
      Publisher publisher,
      TableCopier copier,
      LoadNotes notes,
      SourceMetrics metrics) {
    this.metrics = metrics;
    this.config = config;
    this.snapshot = snapshot;
    this.captured = captured;
    this.publisher = publisher;
    this.copier = copier;
    this.notes = notes;
  }

  public void begin() throws SQLException, InterruptedException {
    LoadedTables tables = LoadedTables.read(config, snapshot);
    admit(tables);
    LOG.info("Loading {} tables as of {}", tables.loaded().size(), Lsn.format(snapshot.lsn()));
    notes.begin();
    copier.foreign.beginLoad(tables.loaded());
    PublishedTableReader catalog = copier.catalog(snapshot);
    for (List<PublishedTable> group : TableGroups.of(tables.loaded())) {
      publisher.begin(
          formats.isEmpty() ? CommitUnit.Kind.START : CommitUnit.Kind.SNAPSHOT_CHUNK, 0);
      if (formats.isEmpty()) {
        copier.hooks.beforeRows(false, List.of());
      }
      keep(copier.announce(group, catalog, false));
      publisher.end();
    }

    LoadPlan plan = LoadPlan.of(config, snapshot, tables);
    if (copier.hooks.mayResumeLoad()) {
      notes.allow(plan);
    }
    try (ParallelCopy copy = new ParallelCopy(config, snapshot, copier, plan.size())) {
      copy.start();
      copy.read(plan.ranges(tables.loaded()), new PlannedUnits(plan, tables, table -> true));
      sendWhole(copy, plan.undivided(tables.loaded()));
    }
    finish();
  }

  /** Keeps DDL off every table until the snapshot closes. */
  public void lockTables() throws SQLException {
    for (PublishedTable table : copier.catalog(snapshot).tables()) {
      copier.lock(snapshot, table);
    }
  }

  public void resume(InterruptedLoad load) throws SQLException, InterruptedException {
    List<PublishedTable> tables = load.tables.loaded();
    admit(load.tables);
    List<PublishedTable> recopied = tables.stream().filter(load::recopies).toList();
    LOG.info(
        "Going on with the load of slot {} from {}%, as of {}. Copied again: {}",
        config.slot(),
        (int) (100 * publisher.position().loadedShare()),
        Lsn.format(snapshot.lsn()),
        recopied.stream().map(PublishedTable::name).toList());
    keep(copier.announcedEarlier(tables, copier.catalog(snapshot)));
    publisher.mark(CommitUnit.Kind.HEARTBEAT);

    LoadPlan now = LoadPlan.of(config, snapshot, load.tables);
    Supplier<Stream<TableRange>> recent =
        () ->
            now.ranges(tables)
                .filter(range -> load.mends(range.table()))
                .map(range -> range.where(load.isRecent()));
    try (ParallelCopy copy = new ParallelCopy(config, snapshot, copier, now.size())) {
      copy.start();
      PlannedUnits planned =
          new PlannedUnits(load.plan, load.tables, table -> !load.recopies(table));
      copy.read(
          planned
              .unsent()
              .map(
                  range ->
                      load.mends(range.table()) ? range.where("NOT " + load.isRecent()) : range),
          planned);
      catchUp(copy, load, recopied, recent.get());
      copy.read(
          Stream.concat(
              recent.get(), now.ranges(tables).filter(range -> load.recopies(range.table()))),
          new Chunks());
      sendWhole(copy, now.undivided(tables));
    }
    finish();
  }

  private void admit(LoadedTables tables) throws SQLException {
    metrics.beginLoad(tables.loaded().size());
    tables.all().forEach(captured::admit);
    copier.hooks.onSnapshot(snapshot, tables.all());
  }

  private void keep(Map<PublishedTable, TableFormat> announced) {
    announced.forEach((table, format) -> formats.put(table.oid(), format));
  }

  private TableFormat format(long oid) {
    return requireNonNull(formats.get(oid));
  }

  /**
   * Takes out of a target whatever an earlier epoch may have sent that the new snapshot lacks, or
   * sends again.
   */
  private void catchUp(
      ParallelCopy copy,
      InterruptedLoad load,
      List<PublishedTable> recopied,
      Stream<TableRange> recent)
      throws SQLException, InterruptedException {
    for (List<PublishedTable> group : TableGroups.of(recopied)) {
      publisher.beginChunk(CommitUnit.Kind.CATCH_UP, snapshot.lsn(), loadedShare);
      copier.announce(group, copier.catalog(snapshot), false);
      publisher.mark();
      publisher.end();
    }
    publisher.beginChunk(CommitUnit.Kind.CATCH_UP, snapshot.lsn(), loadedShare);
    load.readOldRows(
        (table, change) -> {
          copier.delete(
              format(change.oid()), change.oid(), change.lsn(), requireNonNull(change.before()));
          copier.foreign.deleteLoaded(table, change);
        });
    copy.read(
        recent,
        (range, rows) -> {
          long oid = range.table().oid();
          rows.forEach(row -> copier.delete(format(oid), oid, snapshot.lsn(), row));
        });
    publisher.end();
  }

  /**
   * Reads one table at a time, since a reader that waited for its turn would keep its table locked.
   */
  private void sendWhole(ParallelCopy copy, List<PublishedTable> tables)
      throws SQLException, InterruptedException {
    double each = (1 - loadedShare) / tables.size();
    for (PublishedTable table : tables) {
      copy.read(Stream.of(TableRange.whole(table)), new Chunks());
      loadedShare += each;
    }
  }

  private void finish() {
    copier.foreign.endLoad();
    publisher.beginChunk(CommitUnit.Kind.SNAPSHOT_CHUNK, snapshot.lsn(), 1);
    copier.hooks.afterRows(false);
    publisher.end();

    publisher.drain();
    publisher.heartbeat(0, SourceOffset.Phase.LOADED, captured.write());
    publisher.drain();
    metrics.completeLoad();
  }

  /** Makes a snapshot chunk of each batch of rows. */
  private class Chunks implements ParallelCopy.Handler {
    @Override
    public void rows(TableRange range, List<Row> rows) throws SQLException {
      begin();
      send(range, rows);
      publisher.end();
      idle();
    }

    final void begin() {
      publisher.beginChunk(CommitUnit.Kind.SNAPSHOT_CHUNK, publisher.position().lsn(), loadedShare);
    }

    final void send(TableRange range, List<Row> rows) {
      TableFormat format = format(range.table().oid());
      rows.forEach(row -> copier.send(format, snapshot, row));
      copier.foreign.load(range.table(), snapshot.lsn(), rows);
      metrics.loaded(rows.size(), loadedShare);
    }

    @Override
    public void end(TableRange range, boolean read) throws SQLException {
      if (range.toPage() == 0) {
        metrics.loadedTable();
      }
      if (!read) {
        notes.giveUp();
        captured.resent().add(range.table().oid());
        captured.suspend(
            range.table().oid(), "it was altered, truncated or locked during the initial load");
      }
      idle();
    }

    @Override
    public void idle() throws SQLException {
      if (publisher.isHeartbeatDue()) {
        publisher.heartbeat(0, SourceOffset.Phase.LOADING, "");
        notes.onHeartbeat(publisher.position());
      }
    }
  }

  /** Makes a snapshot chunk of each range, which ends at the position that the plan gives it. */
  private final class PlannedUnits extends Chunks {
    private final LoadPlan plan;
    private final List<PublishedTable> tables;
    private final Predicate<PublishedTable> wanted;
    private final long size;

    /**
     * Goes over the plan in step with the ranges that are read, to count those that are left out
     * too.
     */
    private final Iterator<TableRange> all;

    private long number;
    private boolean open;

    PlannedUnits(LoadPlan plan, LoadedTables tables, Predicate<PublishedTable> wanted) {
      this.plan = plan;
      this.tables = tables.loaded();
      this.wanted = wanted;
      this.size = plan.size();
      this.all = plan.ranges(this.tables).iterator();
    }

    /** The wanted ranges that end after the stream's position. */
    Stream<TableRange> unsent() {
      StreamPosition at = publisher.position();
      while (all.hasNext()
          && !at.isBefore(StreamPosition.inLoad(at.lsn(), (number + 1.0) / size))) {
        step();
      }
      return plan.ranges(tables).skip(number).filter(range -> wanted.test(range.table()));
    }

    private TableRange step() {
      loadedShare = (double) ++number / size;
      return all.next();
    }

    private void beginRange() {
      while (!open) {
        open = wanted.test(step().table());
      }
      begin();
    }

    @Override
    public void rows(TableRange range, List<Row> rows) {
      if (!open) {
        beginRange();
      }
      send(range, rows);
    }

    @Override
    public void end(TableRange range, boolean read) throws SQLException {
      if (!open) {
        beginRange();
      }
      publisher.end();
      open = false;
      super.end(range, read);
    }

    @Override
    public void idle() throws SQLException {
      if (!open) {
        super.idle();
      }
    }
  }
}
