package io.lockstep.source.load;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Problem;
import io.lockstep.protocol.packed.StageMessage;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.StagedEvents;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.ReloadPlan;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.SourceServer;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Replaces tables' rows while the stream runs. It takes a snapshot at a position ahead of the
 * stream. Once the stream is there, the copy goes out as one unit, or as a {@link StagedReload}.
 */
public final class TableReloader implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(TableReloader.class);
  private static final Duration LOCK_TIMEOUT = Duration.ofSeconds(1);

  /**
   * The first timeout for a snapshot's wait on an open transaction. It bounds how long the
   * temporary slot outlives a killed worker.
   */
  private static final Duration LEAST_SNAPSHOT_TIMEOUT = Duration.ofSeconds(30);

  private static final Duration MOST_SNAPSHOT_TIMEOUT = Duration.ofHours(1);
  private static final Duration RETRY_PAUSE = Duration.ofSeconds(3);

  /**
   * The pause after DDL has overtaken a snapshot, while sinks hold the whole stream back for it.
   */
  private static final Duration HELD_RETRY_PAUSE = Duration.ofMillis(300);

  private final SourceConfig config;
  private final Publisher publisher;
  private final TableCopier copier;
  private final CapturedTables captured;
  private final SourceServer server;
  private final Clock clock;
  private final Clock.Timer retry;

  /** While the stream is busy, the copy takes turns with it, for equal times. */
  private final Clock.Timer copyTurn;

  private @Nullable PendingSnapshot pending;
  private @Nullable ExportedSnapshot snapshot;
  private @Nullable ReloadPlan plan;
  private @Nullable StagedReload staged;

  /** The tables whose reload goes to the foreign topics too. */
  private List<PublishedTable> resent = List.of();

  /** False after a staged reload was given up, so that the next one is sure to end. */
  private boolean mayStage = true;

  private boolean limitsLockWaits;

  private Duration snapshotTimeout = LEAST_SNAPSHOT_TIMEOUT;

  private String delay = "";

  /** How far the stream has come, and how far it can go without passing the pending snapshot. */
  private long passed;

  private long limit;
  private long sentAt;

  public TableReloader(
      SourceConfig config,
      CapturedTables captured,
      Publisher publisher,
      TableCopier copier,
      SourceServer server,
      Clock clock) {
    this.config = config;
    this.captured = captured;
    this.publisher = publisher;
    this.copier = copier;
    this.server = server;
    this.clock = clock;
    this.retry = clock.timer();
    this.copyTurn = clock.timer();
  }

  /** The tables that await a reload, and what that is waiting for. */
  public List<Problem> problems() {
    return captured.problems(delay.isEmpty() ? ". It needs nobody's help." : ", which " + delay);
  }

  /** Begins to take a snapshot, if one is needed. */
  public void prepare() {
    if (pending == null && captured.awaitsReload() && retry.isDue()) {
      pending = new PendingSnapshot(config, snapshotTimeout);
      pending.start();
    }
  }

  /**
   * Call before the stream goes up to an LSN. Begins the reload if every commit before its snapshot
   * has been read, or ends a staged one. Says whether it did either.
   */
  public boolean sendIfReached(long lsn) throws SQLException, InterruptedException {
    if (pending != null && snapshot == null) {
      awaitUnlessBlocked(pending, lsn);
    }
    passed = lsn;
    if (snapshot == null || lsn < snapshot.lsn()) {
      return false;
    }
    ReloadPlan chosen = requireNonNull(plan);
    if (staged != null) {
      // The unit must move the LSN, so that a sink cannot take another epoch's heartbeat for it.
      if (!staged.isCopied() || lsn <= publisher.position().lsn()) {
        return false;
      }
      endStaged(staged, snapshot, chosen, lsn);
    } else if (isStageable(snapshot, chosen)) {
      resent = captured.resent().beginReload(chosen.tables());
      staged =
          new StagedReload(
              config,
              snapshot,
              copier,
              publisher,
              config.hasForeignTopics()
                  ? copier.foreign.beginReload(resent)
                  : copier.events.beginStaging(),
              clock.micros());
      staged.start(chosen.tables(), copier.catalog(snapshot));
      limitLockWaits(true);
      LOG.info(
          "Copying {} beside the stream",
          chosen.tables().stream().map(PublishedTable::name).toList());
      delay = "is being copied. It needs nobody's help.";
      sentAt = snapshot.lsn();
      return true;
    } else {
      send(snapshot, chosen);
    }
    LOG.info(
        "Reloaded {} as of {}",
        chosen.tables().stream().map(PublishedTable::name).toList(),
        publisher.position());
    mayStage = true;
    close();
    return true;
  }

  private boolean isStageable(ExportedSnapshot taken, ReloadPlan chosen) throws SQLException {
    return mayStage
        && !captured.holdsUnits()
        && chosen.onlyCopies()
        && StagedReload.suits(taken, chosen.tables(), config.leastStagedBytes());
  }

  /** Between units: sends more of a staged reload, if it is its turn or the stream is idle. */
  public void copyMore(boolean idle) throws SQLException, InterruptedException {
    if (staged == null && limitsLockWaits) {
      limitLockWaits(false);
    } else if (staged != null && captured.holdsUnits()) {
      giveUpStaging("the stream is held for another reload");
    }
    if (staged != null && !staged.isCopied() && (idle || copyTurn.isDue())) {
      long began = clock.nanos().getAsLong();
      staged.copyMore();
      copyTurn.restartAfter(began, 1, Duration.ZERO, RETRY_PAUSE);
      if (staged.isCopied()) {
        server.advanceWal();
      }
    }
  }

  /**
   * A query of the catalog can wait behind DDL that waits for the snapshot's lock, which only this
   * thread can release. The server sees no deadlock in that, so a timeout ends the epoch instead.
   */
  private void limitLockWaits(boolean limits) throws SQLException {
    Sql.execute(server.connection(), "SET lock_timeout = " + (limits ? RETRY_PAUSE.toMillis() : 0));
    limitsLockWaits = limits;
  }

  /** Shows a staged reload each of a transaction's messages but its row changes. */
  public void onMessage(WalMessage message) {
    if (staged == null) {
      return;
    }
    if (message instanceof WalMessage.Commit) {
      staged.commit();
    } else if (message instanceof WalMessage.Relation relation) {
      staged.forgetFormat(relation.oid());
    } else if (message instanceof WalMessage.Truncate truncate
        && truncate.oids().stream().anyMatch(staged::has)) {
      giveUpStaging("a table was truncated");
    }
  }

  /** Shows it a row change, which the stream has too if {@code streamed}. */
  public void onChange(WalMessage.Relation relation, WalMessage.RowChange change, boolean streamed)
      throws SQLException {
    if (staged != null && staged.has(change.oid()) && !staged.change(relation, change, streamed)) {
      giveUpStaging("its changes to " + relation.name() + " cannot be staged");
    }
  }

  /** Gives a staged reload up, if there is one. The next attempt stops the stream. */
  public void giveUpStaging(String reason) {
    if (staged != null) {
      LOG.warn("A reload begins again, and the stream will wait for it, because {}", reason);
      mayStage = false;
      close();
    }
  }

  private void endStaged(StagedReload ended, ExportedSnapshot taken, ReloadPlan chosen, long lsn)
      throws SQLException {
    PublishedTableReader catalog = copier.catalog(taken);
    StageMessage.End end = ended.end(captured);
    publisher.begin(CommitUnit.Kind.RELOAD, lsn);
    copier.hooks.beforeRows(true, chosen.tables());
    carryOut(chosen, catalog);
    for (PublishedTable table : chosen.tables()) {
      TableFormat format = copier.formats.loaded(table, catalog, true);
      publisher.introduce(format.schemaId(), format.description());
    }
    publisher.stage(end);
    copier.hooks.afterRows(true);
    publisher.end();
    sentAt = 0;
  }

  /**
   * Waits for the pending snapshot, so that the stream cannot pass its LSN. Returns early if an
   * open transaction blocks the snapshot, whose LSN must then lie ahead.
   */
  private void awaitUnlessBlocked(PendingSnapshot taking, long lsn)
      throws SQLException, InterruptedException {
    while (!taking.isDone()) {
      if (lsn < limit) {
        return;
      }
      long end = server.walEnd();
      List<Integer> blockers = taking.blockers(server);
      if (blockers.isEmpty()) {
        publisher.flush();
        Thread.sleep(2);
      } else {
        limit = end + 1;
        delay =
            "waits for "
                + (blockers.contains(0)
                    ? "a prepared transaction"
                    : "the transaction of backend " + blockers.get(0))
                + " on the source. End that transaction.";
        return;
      }
    }
    try {
      snapshot = taking.get();
      choose(snapshot);
      snapshotTimeout = LEAST_SNAPSHOT_TIMEOUT;
      delay = "";
    } catch (SQLException e) {
      putOff(e);
    }
  }

  private void putOff(SQLException e) throws SQLException {
    String state = SqlErrors.state(e);
    if (!SqlErrors.isTransientOnSource(e)) {
      throw e;
    }
    if (snapshot == null && state.equals("55P03")) {
      snapshotTimeout =
          Collections.min(List.of(snapshotTimeout.multipliedBy(2), MOST_SNAPSHOT_TIMEOUT));
    } else {
      delay =
          "was put off: "
              + e.getMessage()
              + (state.startsWith("53")
                  ? ". It needs a free replication slot, WAL sender and connection: free one, or raise max_replication_slots, max_wal_senders or max_connections."
                  : ". It is tried again, and needs the tables unlocked for a moment.");
      retry.restart(
          e instanceof SQLTransientException && config.capturesSchema()
              ? HELD_RETRY_PAUSE
              : RETRY_PAUSE);
      LOG.warn("A reload {}", delay);
    }
    close();
  }

  /** Picks the tables and locks them. */
  private void choose(ExportedSnapshot taken) throws SQLException {
    if (taken.lsn() <= passed) {
      throw new SQLTransientException("the stream had passed its snapshot");
    }
    taken.setLockTimeout(LOCK_TIMEOUT);
    List<PublishedTable> tables = copier.catalog(taken).tables();
    copier.hooks.onSnapshot(taken, tables);
    plan = new ReloadPlan(captured, tables);
    for (PublishedTable table : plan.tables()) {
      copier.lock(taken, table);
    }
  }

  private List<Long> carryOut(ReloadPlan chosen, PublishedTableReader catalog) throws SQLException {
    captured.resent().endReload(resent);
    return chosen.carryOut(catalog);
  }

  private void send(ExportedSnapshot taken, ReloadPlan chosen)
      throws SQLException, InterruptedException {
    PublishedTableReader catalog = copier.catalog(taken);
    publisher.begin(CommitUnit.Kind.RELOAD, taken.lsn());
    copier.hooks.beforeRows(true, chosen.tables());
    resent = captured.resent().beginReload(chosen.tables());
    List<Long> emptied = carryOut(chosen, catalog);
    StagedEvents foreign = copier.foreign.beginReload(resent);
    Map<PublishedTable, TableFormat> formats = copier.announce(chosen.tables(), catalog, true);
    emptied.forEach(publisher::load);
    for (Map.Entry<PublishedTable, TableFormat> table : formats.entrySet()) {
      copier.copy(
          taken,
          TableRange.whole(table.getKey()),
          true,
          (row, length) -> {
            copier.send(table.getValue(), taken, row);
            foreign.read(table.getValue(), taken.lsn(), List.of(row));
          });
    }
    copier.hooks.afterRows(true);
    publisher.end();
    sentAt = taken.lsn();
  }

  /**
   * After a reload: where a new WAL sender must start, or 0 if this one may go on. In older minor
   * releases, a WAL sender keeps skipping a table that was published while a transaction was
   * writing it. Every such transaction has ended by the snapshot.
   */
  public long restartLsn() throws SQLException {
    return server.missesNewlyPublishedTables() ? sentAt : 0;
  }

  @Override
  public void close() {
    if (staged != null) {
      staged.close();
      staged = null;
      delay = "";
    }
    if (pending != null) {
      pending.close();
    }
    pending = null;
    snapshot = null;
    limit = 0;
  }
}
