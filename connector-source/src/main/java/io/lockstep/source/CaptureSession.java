package io.lockstep.source;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.source.capture.CaptureExtension;
import io.lockstep.source.capture.JoinNotes;
import io.lockstep.source.capture.ServerUpgrade;
import io.lockstep.source.capture.StartPlan;
import io.lockstep.source.capture.StreamingLoop;
import io.lockstep.source.capture.TransactionHandler;
import io.lockstep.source.capture.WalReader;
import io.lockstep.source.catalog.PublicationUpdater;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.catalog.SourcePublication;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.SourceConfig.SnapshotMode;
import io.lockstep.source.ddl.SchemaCapture;
import io.lockstep.source.debezium.DebeziumOffset;
import io.lockstep.source.load.InterruptedLoad;
import io.lockstep.source.load.LoadNotes;
import io.lockstep.source.load.ReloadRequests;
import io.lockstep.source.load.TableReloader;
import io.lockstep.source.multimaster.NodeCapture;
import io.lockstep.source.publish.OffsetTracker;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.SchemaPoller;
import io.lockstep.source.speculation.SpeculationPublisher;
import io.lockstep.source.speculation.SpeculativeWalReader;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.ReplicationSlot;
import io.lockstep.source.wal.SourceServer;
import io.lockstep.source.wal.SynchronousStandby;
import io.lockstep.source.wal.UndecodableException;
import io.lockstep.source.wal.WalStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import java.util.function.LongSupplier;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One source epoch: it connects the stages, starts as {@link StartPlan} says, and streams until
 * something fails. This is where the source's modes are chosen.
 */
final class CaptureSession implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(CaptureSession.class);

  private final SourceConfig config;
  private final Sessions sessions;
  private final Connection connection;
  private final Stages.Context context;
  private final OffsetTracker offsets;
  private final Clock clock;
  private final SourceServer server;
  private final ReplicationSlot slot;
  private final SlotNotes notes;
  private final CaptureExtension node;

  /** Up to this LSN pgoutput is told to omit logical messages, as one could not be decoded. */
  private long omitMessagesUntil;

  private @Nullable Stages opened;

  CaptureSession(Stages.Context context, Sessions sessions) {
    this.context = context;
    this.config = context.config();
    this.sessions = sessions;
    this.connection = context.connection();
    this.offsets = context.offsets();
    this.clock = context.clock();
    this.server = new SourceServer(connection);
    this.slot = new ReplicationSlot(config, connection);
    this.notes = context.notes();
    this.node =
        config.node().isEmpty()
            ? CaptureExtension.NONE
            : new NodeCapture(config, connection, clock);
  }

  /** Returns only when there is nothing more to capture. */
  void capture() throws SQLException, InterruptedException {
    ServerIdentity identity =
        SourceServer.identify(sessions, offsets.nextEpoch(server.clock())).named(config.node());
    ReplicationSlot.Slot found = slot.find().orElse(null);
    SourceOffset last = offsets.latest();
    CapturedTables upgraded =
        last == null || found == null || found.lost()
            ? null
            : new ServerUpgrade(config, connection).follow(last, identity);
    if (last != null && found != null && upgraded != null) {
      LOG.info(
          "The source has been through pg_upgrade. The stream goes on from slot {}.",
          config.slot());
      last = last.afterUpgrade(identity, found.confirmed(), upgraded.write());
      offsets.advance(last);
    }
    identity = identity.upgradedFrom(last == null ? Map.of() : last.upgraded());
    StartPlan.Predecessor predecessor =
        config.hasForeignTopics()
            ? DebeziumOffset.read(offsets.stored(DebeziumOffset.partition(config)))
            : null;
    SlotNotes.LoadNote noted =
        found == null
                || config.snapshotMode() == SnapshotMode.NO_DATA
                || (predecessor != null
                    && (last == null || last.generation() == CommitUnit.ADOPTED))
            ? null
            : requireOwn(found, last, identity);
    offsets.markSlotOwned();
    node.prepareTables();
    SchemaCapture.installOrRemove(config, connection);
    SourcePublication publication = new SourcePublication(config, connection);
    boolean mayLoadAgain =
        config.snapshotMode() == SnapshotMode.WHEN_NEEDED
            || config.snapshotMode() == SnapshotMode.ALWAYS;
    if (last != null
        && last.phase() != SourceOffset.Phase.LOADING
        && !(mayLoadAgain && offsets.isFirstEpoch())
        && new CapturedTables(config, last.tables()).hasSameFilters()) {
      publication.resume();
    } else {
      publication.prepare();
    }
    // A publication that is new has yet to get the log.
    SchemaCapture.installOrRemove(config, connection);
    try (PublicationUpdater updater =
        new PublicationUpdater(config, sessions, publication, clock)) {
      updater.start();
      StartPlan plan =
          StartPlan.choose(
              new StartPlan.Situation(
                  config.snapshotMode(),
                  offsets.isFirstEpoch(),
                  offsets.latest(),
                  noted,
                  config.slot(),
                  found,
                  identity,
                  server.walEnd()),
              predecessor);
      Stages stages = start(plan, identity, found);
      if (config.snapshotMode() == SnapshotMode.INITIAL_ONLY) {
        stages.publisher.drain();
        stages.publisher.heartbeat(0, SourceOffset.Phase.STREAMING, stages.captured.write());
        LOG.info(
            "The load is complete, and snapshot.mode=initial_only asks for no more. Slot {} keeps WAL until it is dropped.",
            config.slot());
      } else {
        stream(stages, updater);
      }
    }
  }

  /**
   * Throws unless this connector created the slot. If it has to read {@link SlotNotes}, returns
   * what they say of the latest load.
   */
  private SlotNotes.@Nullable LoadNote requireOwn(
      ReplicationSlot.Slot found, @Nullable SourceOffset last, ServerIdentity identity)
      throws SQLException, InterruptedException {
    boolean owned = last != null && last.isOf(identity.system(), config.slot());
    SlotNotes.Findings noted = null;
    if (!found.lost() && (!owned || requireNonNull(last).phase() == SourceOffset.Phase.LOADING)) {
      // A WAL sender of a worker that has frozen holds the slot for 20 s.
      noted =
          owned || slot.awaitRelease(Duration.ofSeconds(30))
              ? notes.read(sessions, found.confirmed())
              : null;
    }
    if (!owned && (noted == null || !noted.owned())) {
      throw new ConnectException(
          "Slot "
              + config.slot()
              + " exists, and this connector is not known to have made it, so it is left alone. Set another slot.name;"
              + " or set snapshot.mode=no_data to take it over at its position; or, if nothing uses it, run SELECT pg_drop_replication_slot('"
              + config.slot()
              + "') and restart the task."
              + (last == null
                  ? ""
                  : " If the source is another server now, run lockstep restart --load."));
    }
    return noted == null ? null : noted.load();
  }

  private Stages start(
      StartPlan plan, ServerIdentity identity, ReplicationSlot.@Nullable Slot found)
      throws SQLException, InterruptedException {
    if (plan instanceof StartPlan.Refuse refuse) {
      throw new ConnectException(refuse.message());
    } else if (plan instanceof StartPlan.Resume resume) {
      return resume(identity, resume.offset(), requireNonNull(found));
    } else if (plan instanceof StartPlan.Load load) {
      if (load.dropsSlot()) {
        slot.drop();
      }
      return load(identity, found != null && !load.dropsSlot(), load.interrupted());
    }
    return adopt(identity, found, ((StartPlan.Adopt) plan).leastLsn());
  }

  private Stages open(
      ServerIdentity identity,
      long generation,
      SourceOffset.Phase phase,
      StreamPosition position,
      CapturedTables captured)
      throws SQLException, InterruptedException {
    SourceOffset start =
        new SourceOffset(
            generation,
            identity.epoch(),
            phase,
            position,
            identity.system(),
            identity.timeline(),
            captured.write(),
            config.slot(),
            slot.followFailoverSetting(sessions),
            identity.upgraded());
    offsets.advance(start);
    Stages stages = new Stages(context, start, captured, node);
    opened = stages;
    stages.publisher.announce(identity);
    if (config.streamsInProgress()) {
      new SpeculationPublisher(stages.publisher).abortEarlier();
    }
    return stages;
  }

  private Stages resume(ServerIdentity identity, SourceOffset stored, ReplicationSlot.Slot found)
      throws SQLException, InterruptedException {
    SourceOffset offset = stored;
    CapturedTables captured = new CapturedTables(config, offset.tables());
    boolean crossesUpgrade =
        found.confirmed() > offset.position().lsn() && offset.isEmptyUpTo(found.confirmed());
    if (found.confirmed() > offset.position().lsn() && !crossesUpgrade) {
      LOG.warn(
          "Slot {} is at {}, past the stored offset {}. If something else advanced it, the sink will stop at the gap.",
          config.slot(),
          Lsn.format(found.confirmed()),
          offset.position());
      offset =
          offset.at(
              SourceOffset.Phase.STREAMING, StreamPosition.at(found.confirmed()), offset.tables());
    }
    OffsetTracker.Workaround workaround = offsets.takeWorkaround();
    omitMessagesUntil =
        workaround == OffsetTracker.Workaround.WITHOUT_MESSAGES ? server.walEnd() : 0;
    boolean undecodable = workaround == OffsetTracker.Workaround.SKIP_AND_RELOAD;
    if (undecodable) {
      captured.suspendAll();
    }
    Stages stages =
        open(identity, offset.generation(), offset.phase(), offset.position(), captured);
    stages.extension.beforeStreaming();
    if (offset.phase() == SourceOffset.Phase.LOADED) {
      endLoad(stages.publisher);
    } else {
      stages.publisher.mark(CommitUnit.Kind.HEARTBEAT);
    }
    if (crossesUpgrade) {
      stages.publisher.heartbeat(found.confirmed(), SourceOffset.Phase.STREAMING, captured.write());
    }
    if (undecodable) {
      LOG.warn("Passing over WAL that the source cannot decode. Every table will be reloaded.");
      stages.publisher.heartbeat(server.walEnd(), SourceOffset.Phase.STREAMING, captured.write());
    }
    return stages;
  }

  private Stages adopt(ServerIdentity identity, ReplicationSlot.@Nullable Slot found, long leastLsn)
      throws SQLException, InterruptedException {
    long lsn;
    try (ExportedSnapshot created = found == null ? createSlot() : null) {
      lsn = found == null ? requireNonNull(created).lsn() : Math.max(leastLsn, found.confirmed());
    }
    CapturedTables captured = new CapturedTables(config, "");
    new PublishedTableReader(config, connection).tables().forEach(captured::admit);
    // Stay in LOADING until a delivery watermark covers the JOIN unit, so a restart resends it.
    Stages stages =
        open(
            identity,
            CommitUnit.ADOPTED,
            SourceOffset.Phase.LOADING,
            StreamPosition.at(lsn),
            captured);
    stages.publisher.mark(CommitUnit.Kind.JOIN);
    stages.extension.beforeStreaming();
    return stages;
  }

  private Stages load(
      ServerIdentity identity, boolean slotExists, SlotNotes.@Nullable LoadNote interrupted)
      throws SQLException, InterruptedException {
    if (server.synchronousStandby() == SynchronousStandby.NAMED) {
      throw new ConnectException(
          "synchronous_standby_names names this connector, which confirms no commit before its load has ended, and the load waits for those commits."
              + " Take it out of that setting, restart the task, and put it back once the stream is streaming.");
    }
    context.metrics().connected(true);
    LOG.info("Taking a snapshot, which waits for the transactions in progress on the source");
    Stages stages;
    try (ExportedSnapshot snapshot =
        slotExists
            ? ExportedSnapshot.ofTemporarySlot(
                sessions, Duration.ZERO, ExportedSnapshot.Listener.NONE)
            : createSlot()) {
      LoadNotes loadNotes = new LoadNotes(notes, offsets, clock);
      InterruptedLoad resumed =
          interrupted == null
              ? null
              : InterruptedLoad.examine(config, connection, snapshot, interrupted);
      if (interrupted != null
          && resumed != null
          && loadNotes.takeOver(interrupted, identity.epoch())) {
        SourceOffset from = interrupted.offset();
        stages =
            open(
                identity,
                from.generation(),
                from.phase(),
                from.position(),
                new CapturedTables(config, ""));
        stages.initialLoad(snapshot, loadNotes).resume(resumed);
      } else {
        stages =
            open(
                identity,
                identity.epoch(),
                SourceOffset.Phase.LOADING,
                StreamPosition.at(snapshot.lsn()),
                new CapturedTables(config, ""));
        stages.initialLoad(snapshot, loadNotes).begin();
      }
    }
    stages.extension.beforeStreaming();
    endLoad(stages.publisher);
    return stages;
  }

  /**
   * Creates the slot, and writes a logical message that marks it as ours. If two slots are free, it
   * copies a temporary slot that already has the message, so that no crash leaves the slot
   * unmarked.
   */
  private ExportedSnapshot createSlot() throws SQLException {
    boolean copies = slot.free() > 1;
    ExportedSnapshot.Listener listener =
        new ExportedSnapshot.Listener() {
          @Override
          public void created(String name) throws SQLException {
            notes.writeOwned();
            if (copies) {
              slot.copyFrom(name);
            }
          }
        };
    return copies
        ? ExportedSnapshot.ofTemporarySlot(sessions, Duration.ZERO, listener)
        : ExportedSnapshot.ofNewSlot(sessions, config.slot(), listener);
  }

  /** Tells the sink that the load has ended, once no restart can begin another. */
  private void endLoad(Publisher publisher) throws SQLException, InterruptedException {
    SourceOffset loaded = requireNonNull(offsets.latest());
    if (offsets.storedLsn(loaded.generation()) == 0
        && !notes.write(new SlotNotes.LoadNote(loaded, ""))) {
      LOG.info("Streaming starts after Connect's next offset flush");
      while (offsets.storedLsn(loaded.generation()) == 0) {
        Thread.sleep(100);
      }
    }
    publisher.mark(CommitUnit.Kind.LOADED);
  }

  private void stream(Stages stages, PublicationUpdater updater)
      throws SQLException, InterruptedException {
    CaptureExtension extension = stages.extension;
    Publisher publisher = stages.publisher;
    long from = publisher.position().lsn();
    LongSupplier confirmed =
        () ->
            config.confirmsLsn() && offsets.storedLsn(stages.generation) >= from
                ? offsets.storedLsn(stages.generation)
                : 0;
    publisher.flush();
    PublishedTableReader catalog = new PublishedTableReader(config, connection);
    ReloadRequests requests =
        new ReloadRequests(stages.captured, catalog, new MessageSenders(connection), clock);

    SchemaPoller poller =
        new SchemaPoller(stages.formats, publisher, catalog, updater, extension, server, clock);
    try (WalStream wal = WalStream.open(sessions, config, from, omitMessagesUntil, confirmed);
        TableReloader reloader =
            new TableReloader(config, stages.captured, publisher, stages.copier, server, clock);
        // An early copy has no row versions, so a node sends none.
        WalReader reader =
            config.streamsInProgress()
                ? new SpeculativeWalReader(
                    config, wal, publisher, stages.formats, config.node().isEmpty())
                : wal::read) {
      LOG.info("Streaming from {} of slot {}", Lsn.format(from), config.slot());
      TransactionHandler handler =
          new TransactionHandler(
              stages.events,
              stages.formats,
              requests,
              reloader,
              stages.tableNotes,
              new JoinNotes(notes, publisher, reloader, stages.captured, catalog, connection),
              extension,
              stages.foreign,
              context.metrics());
      context.metrics().connected(true);
      new StreamingLoop(
              wal, reader, handler, publisher, stages.captured, poller, reloader, extension, clock)
          .stream();
    } catch (UndecodableException e) {
      offsets.markUndecodable(
          e.mayBeMessage() && !extension.needsLogicalMessages()
              ? OffsetTracker.Workaround.WITHOUT_MESSAGES
              : OffsetTracker.Workaround.SKIP_AND_RELOAD);
      throw e;
    }
  }

  @Override
  public void close() {
    if (opened != null) {
      opened.close();
    }
  }
}
