package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;

import io.debezium.connector.postgresql.PostgresConnectorConfig.SnapshotMode;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.PublishedTableReader;
import io.lockstep.source.postgres.ReplicationSlot;
import io.lockstep.source.postgres.SourcePublication;
import io.lockstep.source.postgres.SynchronousStandby;
import io.lockstep.source.postgres.UndecodableException;
import io.lockstep.source.postgres.VersionTriggerInstaller;
import io.lockstep.source.postgres.WalStream;
import io.lockstep.source.publish.ChangeEventEmitter;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.RecordQueue;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.publish.TableFormatFactory;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import java.util.function.LongSupplier;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One spell of being connected to the source: it finds where to start, and goes on from there. */
final class CaptureSession {
  private static final Logger LOG = LoggerFactory.getLogger(CaptureSession.class);
  private static final String LOAD_AGAIN =
      " To load everything again, reset this connector's offsets (or set snapshot.mode=when_needed), and set"
          + " load.existing.rows=replace on the sink.";

  private final SourceConfig config;
  private final Sessions connections;
  private final RecordQueue queue;
  private final OffsetTracker offsets;
  private final TableFormatFactory formats;
  private final ReplicationSlot replicationSlot;
  private final PublishedTableReader catalog;
  private final SourcePublication publication;
  private final PublicationUpdater updater;
  private final VersionTriggerInstaller versioning;
  private final ServerIdentity server;
  private final Connection connection;
  private final SlotNotes notes;

  /** Up to this LSN the stream leaves logical messages out. */
  private long mutedUntil;

  CaptureSession(
      SourceConfig config,
      Sessions connections,
      Connection connection,
      RecordQueue queue,
      OffsetTracker offsets)
      throws SQLException {
    this.config = config;
    this.connections = connections;
    this.queue = queue;
    this.offsets = offsets;
    this.formats = new TableFormatFactory(config);
    this.replicationSlot = new ReplicationSlot(config, connection);
    this.catalog = new PublishedTableReader(config, connection);
    this.publication = new SourcePublication(config, connection);
    this.server =
        ReplicationSlot.identify(connections, offsets.nextRun(replicationSlot.clock()))
            .named(config.node());
    this.updater = new PublicationUpdater(config, connections, publication);
    this.versioning = new VersionTriggerInstaller(config, connection);
    this.connection = connection;
    this.notes = new SlotNotes(config, connection);
  }

  /** Returns only when there is nothing more to capture. */
  void capture() throws SQLException, InterruptedException {
    ReplicationSlot.Slot slot = replicationSlot.find().orElse(null);
    SourceOffset last = offsets.latest();
    SlotNotes.Findings noted = slot == null ? null : requireOwn(slot, last);
    offsets.markSlotOwned();
    versioning.install();
    boolean mayLoadAgain =
        config.snapshotMode() == SnapshotMode.WHEN_NEEDED
            || config.snapshotMode() == SnapshotMode.ALWAYS;
    if (last != null
        && last.phase() != SourceOffset.Phase.LOADING
        && !(mayLoadAgain && offsets.isFirstRun())
        && new CapturedTables(config, formats, last.tables()).hasSameFilters()) {
      publication.resume();
    } else {
      publication.prepare();
    }
    try (updater) {
      updater.start();
      capture(slot, resumePoint(slot, noted == null ? null : noted.loaded()));
    }
  }

  private void capture(ReplicationSlot.@Nullable Slot found, @Nullable SourceOffset resumed)
      throws SQLException, InterruptedException {
    ReplicationSlot.Slot slot = found;
    if (slot != null
        && slot.lost()
        && resumed == null
        && config.snapshotMode() != SnapshotMode.NO_DATA) {
      replicationSlot.drop();
      slot = null;
    }
    Feed feed;
    long stream;
    if (resumed != null) {
      feed = resume(resumed, requireNonNull(slot));
      stream = resumed.stream();
    } else if (config.snapshotMode() == SnapshotMode.NO_DATA) {
      feed = join(slot);
      stream = CommitUnit.ADOPTED;
    } else {
      feed = load(slot != null);
      stream = server.run();
    }
    if (config.snapshotMode() == SnapshotMode.INITIAL_ONLY) {
      feed.publisher().drain();
      feed.publisher().heartbeat(0, SourceOffset.Phase.STREAMING, feed.captured().write());
      LOG.info(
          "The load is complete, and snapshot.mode=initial_only asks for no more. Slot {} keeps WAL until it is dropped.",
          config.slot());
    } else {
      stream(feed, stream);
    }
  }

  /**
   * Stops unless this connector made the slot, or was told to take it over. Returns its notes, if
   * they were needed.
   */
  private SlotNotes.@Nullable Findings requireOwn(
      ReplicationSlot.Slot slot, @Nullable SourceOffset last)
      throws SQLException, InterruptedException {
    if (config.snapshotMode() == SnapshotMode.NO_DATA) {
      return null;
    }
    boolean owned =
        last != null
            && last.system().equals(server.system())
            && (last.slot().isEmpty() || last.slot().equals(config.slot()));
    SlotNotes.Findings noted = null;
    if (!slot.lost()
        && (!owned
            || (requireNonNull(last).phase() == SourceOffset.Phase.LOADING
                && offsets.isFirstRun()))) {
      // A WAL sender of a worker that has frozen holds the slot for 20 s.
      noted =
          owned || replicationSlot.awaitRelease(Duration.ofSeconds(30))
              ? notes.read(connections, slot.confirmed())
              : null;
    }
    if (!owned && (noted == null || !noted.owned())) {
      throw new ConnectException(
          "Slot "
              + config.slot()
              + " exists, and this connector is not known to have made it, so it is left alone. Set another slot.name;"
              + " or set snapshot.mode=no_data to take it over at its position; or, if nothing uses it, run SELECT pg_drop_replication_slot('"
              + config.slot()
              + "') and restart the task.");
    }
    return noted;
  }

  /** The offset to go on from, or null to open a stream. */
  private @Nullable SourceOffset resumePoint(
      ReplicationSlot.@Nullable Slot slot, @Nullable SourceOffset loaded) throws SQLException {
    SourceOffset offset = offsets.latest();
    if (config.snapshotMode() == SnapshotMode.ALWAYS && offsets.isFirstRun()) {
      return null;
    }
    if (offset == null || offset.phase() == SourceOffset.Phase.LOADING) {
      return loaded;
    }

    String obstacle = obstacle(offset, slot);
    if (obstacle != null && config.snapshotMode() != SnapshotMode.WHEN_NEEDED) {
      throw new ConnectException(
          "The stream cannot go on from " + offset.position() + ": " + obstacle + "." + LOAD_AGAIN);
    }
    return obstacle == null ? offset : null;
  }

  private @Nullable String obstacle(SourceOffset offset, ReplicationSlot.@Nullable Slot slot)
      throws SQLException {
    ServerIdentity then =
        new ServerIdentity(offset.run(), offset.system(), offset.timeline(), Map.of());
    if (!server.sharesHistory(then, offset.position().lsn())
        || replicationSlot.walEnd() < offset.position().lsn()) {
      return "the source's history does not include that point, so it failed over, was restored or is another server";
    }
    if (slot == null) {
      return "slot " + config.slot() + " is gone, and with it the changes since";
    }
    return slot.lost()
        ? "the server has invalidated slot " + config.slot() + " (see max_slot_wal_keep_size)"
        : null;
  }

  private Feed open(
      long stream, SourceOffset.Phase phase, StreamPosition position, CapturedTables captured) {
    SourceOffset start =
        new SourceOffset(
            stream,
            server.run(),
            phase,
            position,
            server.system(),
            server.timeline(),
            captured.write(),
            config.slot());
    offsets.advance(start);
    Publisher publisher = new Publisher(config, queue, server, start, offsets::advance);
    return new Feed(
        config,
        connections,
        captured,
        publisher,
        new ChangeEventEmitter(config, formats, publisher));
  }

  private Feed resume(SourceOffset stored, ReplicationSlot.Slot slot)
      throws SQLException, InterruptedException {
    SourceOffset offset = stored;
    CapturedTables captured = new CapturedTables(config, formats, offset.tables());
    if (slot.confirmed() > offset.position().lsn()) {
      LOG.warn(
          "Slot {} is at {}, past the stored offset {}. If something else advanced it, the sink will stop at the gap.",
          config.slot(),
          Lsn.format(slot.confirmed()),
          offset.position());
      offset =
          offset.at(
              SourceOffset.Phase.STREAMING, StreamPosition.at(slot.confirmed()), offset.tables());
    }
    OffsetTracker.Detour detour = offsets.takeDetour();
    mutedUntil = detour == OffsetTracker.Detour.WITHOUT_MESSAGES ? replicationSlot.walEnd() : 0;
    boolean undecodable = detour == OffsetTracker.Detour.SKIP_AND_RELOAD;
    if (undecodable) {
      captured.withholdAll();
    }
    Feed feed = open(offset.stream(), offset.phase(), offset.position(), captured);
    if (offset.phase() == SourceOffset.Phase.LOADED) {
      endLoad(feed);
    } else {
      feed.publisher().mark(CommitUnit.Kind.HEARTBEAT);
    }
    if (undecodable) {
      LOG.warn("Passing over WAL that the source cannot decode. Every table will be reloaded.");
      feed.publisher()
          .heartbeat(replicationSlot.walEnd(), SourceOffset.Phase.STREAMING, captured.write());
    }
    return feed;
  }

  private Feed join(ReplicationSlot.@Nullable Slot slot) throws SQLException {
    if (slot != null && slot.lost()) {
      throw new ConnectException(
          "The server has invalidated slot "
              + config.slot()
              + ", so it cannot be taken over. Use snapshot.mode=initial.");
    }
    long lsn;
    if (slot == null) {
      try (ExportedSnapshot unused = createSlot()) {
        lsn = unused.lsn();
      }
    } else {
      lsn = slot.confirmed();
    }
    CapturedTables captured = new CapturedTables(config, formats, "");
    catalog.tables().forEach(captured::admit);
    // Until a receipt covers the unit that opens the stream, a restart must send it again.
    Feed feed =
        open(CommitUnit.ADOPTED, SourceOffset.Phase.LOADING, StreamPosition.at(lsn), captured);
    feed.publisher().mark(CommitUnit.Kind.JOIN);
    return feed;
  }

  private Feed load(boolean slotExists) throws SQLException, InterruptedException {
    if (catalog.synchronousStandby() == SynchronousStandby.NAMED) {
      throw new ConnectException(
          "synchronous_standby_names names this connector, which confirms no commit before its load has ended, and the load waits for those commits."
              + " Take it out of that setting, restart the task, and put it back once the stream is streaming.");
    }
    LOG.info("Taking a snapshot, which waits for the transactions in progress on the source");
    Feed feed;
    try (ExportedSnapshot snapshot =
        slotExists
            ? ExportedSnapshot.ofTemporarySlot(
                connections, Duration.ZERO, ExportedSnapshot.Listener.NONE)
            : createSlot()) {
      feed =
          open(
              server.run(),
              SourceOffset.Phase.LOADING,
              StreamPosition.at(snapshot.lsn()),
              new CapturedTables(config, formats, ""));
      new InitialLoad(feed).send(snapshot);
    }
    endLoad(feed);
    return feed;
  }

  /**
   * Creates the slot, with the note that it is ours. Given room for two, it is a copy of a
   * temporary one that has the note already, so no crash can come between.
   */
  private ExportedSnapshot createSlot() throws SQLException {
    boolean copies = replicationSlot.free() > 1 && !config.createsFailoverSlot();
    ExportedSnapshot.Listener listener =
        new ExportedSnapshot.Listener() {
          @Override
          public void created(String slot) throws SQLException {
            notes.writeOwned();
            if (copies) {
              replicationSlot.copyFrom(slot);
            }
          }
        };
    return copies
        ? ExportedSnapshot.ofTemporarySlot(connections, Duration.ZERO, listener)
        : ExportedSnapshot.ofNewSlot(
            connections,
            config.slot(),
            config.createsFailoverSlot() && Sql.majorVersion(connection) >= 17,
            listener);
  }

  /** Tells the sink that the load has ended, once no restart can begin another. */
  private void endLoad(Feed feed) throws SQLException, InterruptedException {
    SourceOffset loaded = requireNonNull(offsets.latest());
    if (offsets.durable(loaded.stream()) == 0 && !notes.writeLoaded(loaded)) {
      LOG.info("Streaming starts after Connect's next offset flush");
      while (offsets.durable(loaded.stream()) == 0) {
        Thread.sleep(100);
      }
    }
    feed.publisher().mark(CommitUnit.Kind.LOADED);
  }

  private void stream(Feed feed, long stream) throws SQLException, InterruptedException {
    long from = feed.publisher().position().lsn();
    LongSupplier confirmed =
        () ->
            config.debezium().isFlushLsnOnSource() && offsets.durable(stream) >= from
                ? offsets.durable(stream)
                : 0;
    feed.publisher().flush();
    try (WalStream wal = new WalStream(connections, config, from, mutedUntil, confirmed);
        TableReloader reloader = new TableReloader(feed, replicationSlot);
        InProgressTransactions inProgress = new InProgressTransactions(feed, catalog)) {
      LOG.info("Streaming from {} of slot {}", Lsn.format(from), config.slot());
      TableNotes tableNotes = new TableNotes(feed, notes, server.run());
      feed.captured().noteIn(tableNotes);
      new StreamingLoop(feed, connection, wal, inProgress, reloader, updater, tableNotes).stream();
    } catch (UndecodableException e) {
      // A node's versions are messages, so it cannot do without them.
      offsets.markUndecodable(
          e.mayBeMessage() && config.node().isEmpty()
              ? OffsetTracker.Detour.WITHOUT_MESSAGES
              : OffsetTracker.Detour.SKIP_AND_RELOAD);
      throw e;
    }
  }
}
