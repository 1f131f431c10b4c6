package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;

import io.debezium.connector.postgresql.PostgresConnectorConfig.SnapshotMode;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Origin;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Unit;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Catalog;
import io.lockstep.source.postgres.Publication;
import io.lockstep.source.postgres.Sessions;
import io.lockstep.source.postgres.Slots;
import io.lockstep.source.postgres.Snapshot;
import io.lockstep.source.postgres.SynchronousStandby;
import io.lockstep.source.postgres.UndecodableException;
import io.lockstep.source.postgres.Versioning;
import io.lockstep.source.postgres.WalStream;
import io.lockstep.source.publish.Events;
import io.lockstep.source.publish.Formats;
import io.lockstep.source.publish.Outbox;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SourceOffset;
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
final class Run {
  private static final Logger LOG = LoggerFactory.getLogger(Run.class);
  private static final String LOAD_AGAIN =
      " To load everything again, reset this connector's offsets (or set snapshot.mode=when_needed), and set"
          + " load.existing.rows=replace on the sink.";

  private final SourceConfig config;
  private final Sessions sessions;
  private final Outbox outbox;
  private final Offsets offsets;
  private final Formats formats;
  private final Slots slots;
  private final Catalog catalog;
  private final Publication publication;
  private final PublicationKeeper keeper;
  private final Versioning versioning;
  private final Origin origin;
  private final Connection connection;
  private final SlotNotes notes;

  /** Up to this LSN the stream leaves logical messages out. */
  private long mutedUntil;

  Run(SourceConfig config, Sessions sessions, Connection connection, Outbox outbox, Offsets offsets)
      throws SQLException {
    this.config = config;
    this.sessions = sessions;
    this.outbox = outbox;
    this.offsets = offsets;
    this.formats = new Formats(config);
    this.slots = new Slots(config, connection);
    this.catalog = new Catalog(config, connection);
    this.publication = new Publication(config, connection);
    this.origin = Slots.identify(sessions, offsets.nextRun(slots.clock())).named(config.node());
    this.keeper = new PublicationKeeper(config, sessions, publication);
    this.versioning = new Versioning(config, connection);
    this.connection = connection;
    this.notes = new SlotNotes(config, connection);
  }

  /** Returns only when there is nothing more to capture. */
  void capture() throws SQLException, InterruptedException {
    Slots.Slot slot = slots.find().orElse(null);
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
        && new Roster(config, formats, last.tables()).hasSameFilters()) {
      publication.resume();
    } else {
      publication.prepare();
    }
    try (keeper) {
      keeper.start();
      capture(slot, resumePoint(slot, noted == null ? null : noted.loaded()));
    }
  }

  private void capture(Slots.@Nullable Slot found, @Nullable SourceOffset resumed)
      throws SQLException, InterruptedException {
    Slots.Slot slot = found;
    if (slot != null
        && slot.lost()
        && resumed == null
        && config.snapshotMode() != SnapshotMode.NO_DATA) {
      slots.drop();
      slot = null;
    }
    Feed feed;
    long stream;
    if (resumed != null) {
      feed = resume(resumed, requireNonNull(slot));
      stream = resumed.stream();
    } else if (config.snapshotMode() == SnapshotMode.NO_DATA) {
      feed = join(slot);
      stream = Unit.ADOPTED;
    } else {
      feed = load(slot != null);
      stream = origin.run();
    }
    if (config.snapshotMode() == SnapshotMode.INITIAL_ONLY) {
      feed.publisher().drain();
      feed.publisher().heartbeat(0, SourceOffset.Phase.STREAMING, feed.roster().write());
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
  private SlotNotes.@Nullable Findings requireOwn(Slots.Slot slot, @Nullable SourceOffset last)
      throws SQLException, InterruptedException {
    if (config.snapshotMode() == SnapshotMode.NO_DATA) {
      return null;
    }
    boolean owned =
        last != null
            && last.system().equals(origin.system())
            && (last.slot().isEmpty() || last.slot().equals(config.slot()));
    SlotNotes.Findings noted = null;
    if (!slot.lost()
        && (!owned
            || (requireNonNull(last).phase() == SourceOffset.Phase.LOADING
                && offsets.isFirstRun()))) {
      // A WAL sender of a worker that has frozen holds the slot for 20 s.
      noted =
          owned || slots.awaitRelease(Duration.ofSeconds(30))
              ? notes.read(sessions, slot.confirmed())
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
      Slots.@Nullable Slot slot, @Nullable SourceOffset loaded) throws SQLException {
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

  private @Nullable String obstacle(SourceOffset offset, Slots.@Nullable Slot slot)
      throws SQLException {
    Origin then = new Origin(offset.run(), offset.system(), offset.timeline(), Map.of());
    if (!origin.sharesHistory(then, offset.position().lsn())
        || slots.walEnd() < offset.position().lsn()) {
      return "the source's history does not include that point, so it failed over, was restored or is another server";
    }
    if (slot == null) {
      return "slot " + config.slot() + " is gone, and with it the changes since";
    }
    return slot.lost()
        ? "the server has invalidated slot " + config.slot() + " (see max_slot_wal_keep_size)"
        : null;
  }

  private Feed open(long stream, SourceOffset.Phase phase, Position position, Roster roster) {
    SourceOffset start =
        new SourceOffset(
            stream,
            origin.run(),
            phase,
            position,
            origin.system(),
            origin.timeline(),
            roster.write(),
            config.slot());
    offsets.advance(start);
    Publisher publisher = new Publisher(config, outbox, origin, start, offsets::advance);
    return new Feed(config, sessions, roster, publisher, new Events(config, formats, publisher));
  }

  private Feed resume(SourceOffset stored, Slots.Slot slot)
      throws SQLException, InterruptedException {
    SourceOffset offset = stored;
    Roster roster = new Roster(config, formats, offset.tables());
    if (slot.confirmed() > offset.position().lsn()) {
      LOG.warn(
          "Slot {} is at {}, past the stored offset {}. If something else advanced it, the sink will stop at the gap.",
          config.slot(),
          Lsn.format(slot.confirmed()),
          offset.position());
      offset =
          offset.at(SourceOffset.Phase.STREAMING, Position.at(slot.confirmed()), offset.tables());
    }
    Offsets.Detour detour = offsets.takeDetour();
    mutedUntil = detour == Offsets.Detour.WITHOUT_MESSAGES ? slots.walEnd() : 0;
    boolean undecodable = detour == Offsets.Detour.SKIP_AND_RELOAD;
    if (undecodable) {
      roster.withholdAll();
    }
    Feed feed = open(offset.stream(), offset.phase(), offset.position(), roster);
    if (offset.phase() == SourceOffset.Phase.LOADED) {
      endLoad(feed);
    } else {
      feed.publisher().mark(Unit.Kind.HEARTBEAT);
    }
    if (undecodable) {
      LOG.warn("Passing over WAL that the source cannot decode. Every table will be reloaded.");
      feed.publisher().heartbeat(slots.walEnd(), SourceOffset.Phase.STREAMING, roster.write());
    }
    return feed;
  }

  private Feed join(Slots.@Nullable Slot slot) throws SQLException {
    if (slot != null && slot.lost()) {
      throw new ConnectException(
          "The server has invalidated slot "
              + config.slot()
              + ", so it cannot be taken over. Use snapshot.mode=initial.");
    }
    long lsn;
    if (slot == null) {
      try (Snapshot unused = createSlot()) {
        lsn = unused.lsn();
      }
    } else {
      lsn = slot.confirmed();
    }
    Roster roster = new Roster(config, formats, "");
    catalog.tables().forEach(roster::admit);
    // Until a receipt covers the unit that opens the stream, a restart must send it again.
    Feed feed = open(Unit.ADOPTED, SourceOffset.Phase.LOADING, Position.at(lsn), roster);
    feed.publisher().mark(Unit.Kind.JOIN);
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
    try (Snapshot snapshot =
        slotExists
            ? Snapshot.ofTemporarySlot(sessions, config, Duration.ZERO, new Snapshot.Listener() {})
            : createSlot()) {
      feed =
          open(
              origin.run(),
              SourceOffset.Phase.LOADING,
              Position.at(snapshot.lsn()),
              new Roster(config, formats, ""));
      new InitialLoad(feed).send(snapshot);
    }
    endLoad(feed);
    return feed;
  }

  /**
   * Creates the slot, with the note that it is ours. Given room for two, it is a copy of a
   * temporary one that has the note already, so no crash can come between.
   */
  private Snapshot createSlot() throws SQLException {
    boolean copies = slots.free() > 1 && !config.createsFailoverSlot();
    Snapshot.Listener listener =
        new Snapshot.Listener() {
          @Override
          public void created(String slot) throws SQLException {
            notes.writeOwned();
            if (copies) {
              slots.copyFrom(slot);
            }
          }
        };
    return copies
        ? Snapshot.ofTemporarySlot(sessions, config, Duration.ZERO, listener)
        : Snapshot.ofNewSlot(sessions, config, listener);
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
    feed.publisher().mark(Unit.Kind.LOADED);
  }

  private void stream(Feed feed, long stream) throws SQLException, InterruptedException {
    long from = feed.publisher().position().lsn();
    LongSupplier confirmed =
        () ->
            config.debezium().isFlushLsnOnSource() && offsets.durable(stream) >= from
                ? offsets.durable(stream)
                : 0;
    feed.publisher().flush();
    try (WalStream wal = new WalStream(sessions, config, from, mutedUntil, confirmed);
        Reloads reloads = new Reloads(feed, slots);
        Running running = new Running(feed, catalog)) {
      LOG.info("Streaming from {} of slot {}", Lsn.format(from), config.slot());
      TableNotes tableNotes = new TableNotes(feed, notes, origin.run());
      feed.roster().noteIn(tableNotes);
      new Streamer(feed, connection, wal, running, reloads, keeper, tableNotes).stream();
    } catch (UndecodableException e) {
      // A node's versions are messages, so it cannot do without them.
      offsets.markUndecodable(
          e.mayBeMessage() && config.node().isEmpty()
              ? Offsets.Detour.WITHOUT_MESSAGES
              : Offsets.Detour.SKIP_AND_RELOAD);
      throw e;
    }
  }
}
