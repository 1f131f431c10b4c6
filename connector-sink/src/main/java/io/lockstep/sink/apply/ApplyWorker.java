package io.lockstep.sink.apply;

import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.debezium.SnapshotOffsetStore;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.metrics.Stage;
import io.lockstep.sink.multimaster.PeerState;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One connection, and the commit chain as it takes part in it. One thread at a time calls {@link
 * #apply}.
 *
 * <p>A transaction is: begin the turn; the early steps; wait for the predecessor's ticket and move
 * the progress; the late steps; commit. A ticket is an advisory lock, so the turn passes inside the
 * server, and its deadlock detector sees the wait. If the predecessor did not commit, the progress
 * is not where this transaction begins, and it fails too.
 */
public final class ApplyWorker {
  /** A transaction's ticket, the next one of its worker, and its predecessor's. */
  public record Turn(long ticket, long next, long predecessor) {}

  private static final long TICKET_SPACE = 0x4C53L << 48;
  private static final int TICKET_BITS = 20;

  /** A ticket that nobody ever holds. */
  public static final long NO_TICKET = TICKET_SPACE;

  private final SinkConfig config;
  private final ProgressStore store;
  private final SnapshotOffsetStore snapshotOffsets;
  private final TableMappings mappings;
  private final SinkMetrics metrics;
  private final PeerState peer;
  private final StatementPipeline statements;
  private final SerialApplier replay;
  private final int backend;

  /** Belongs to the thread that hands out turns. */
  private long turnsGiven;

  private boolean inTransaction;
  private long beganNanos;
  private double turnWait;

  public ApplyWorker(
      Connection connection,
      SinkConfig config,
      ProgressStore store,
      SnapshotOffsetStore snapshotOffsets,
      TableMappings mappings,
      PeerState peer,
      SinkMetrics metrics)
      throws SQLException {
    this.peer = peer;
    this.config = config;
    this.store = store;
    this.snapshotOffsets = snapshotOffsets;
    this.mappings = mappings;
    this.metrics = metrics;
    this.statements = new StatementPipeline(connection);
    this.replay =
        new SerialApplier(
            statements,
            config,
            mappings,
            peer,
            new ConflictLog(connection, config, store.stream(), metrics));
    this.backend = Sql.backendPid(connection);
    Sql.run(connection, "SELECT pg_advisory_lock(?)", ticket(0));
  }

  public int backend() {
    return backend;
  }

  private long ticket(long turn) {
    return TICKET_SPACE | (backend & 0xFFFFFFFL) << TICKET_BITS | (turn & ((1 << TICKET_BITS) - 1));
  }

  public Turn nextTurn(long predecessor) {
    return new Turn(ticket(turnsGiven), ticket(++turnsGiven), predecessor);
  }

  /**
   * Applies a batch, and says whether it read a whole table.
   *
   * @param turn its turn, if it begins a transaction
   * @throws Refusal if a change failed in source order. An SQLException is never a verdict.
   */
  public boolean apply(Batch batch, @Nullable Turn turn) throws SQLException {
    boolean inOrder = batch.inOrder() || skipsAny(batch) || mappings.fireTriggers(batch.changes());
    if (turn != null) {
      beganNanos = System.nanoTime();
      statements.add(inTransaction ? "ROLLBACK; BEGIN" : "BEGIN");
      statements.add("SELECT lockstep.begin_turn(?, ?)", turn.ticket(), turn.next());
      if (!peer.node().isEmpty() && (!batch.changes().isEmpty() || !batch.commits())) {
        statements.markAsApplied();
      }
      add(inOrder ? List.of() : batch.early());
      statements.addClock();
      statements.takeTurn(store, batch, turn.predecessor());
      statements.addClock();
    }
    if (inOrder) {
      statements.send();
      replay.apply(batch.changes());
    } else {
      add(batch.late());
    }
    if (turn == null) {
      statements.add(store.count(batch.transactions(), batch.rows()));
    }
    if (batch.commits()) {
      Optional<BoundStatement> readings = snapshotOffsets.saving(batch);
      if (readings.isPresent()) {
        statements.add(readings.get());
      }
      statements.addClock();
      statements.add("COMMIT");
      statements.addClock();
    }
    finish(batch, inOrder);
    inTransaction = !batch.commits();
    time(batch, statements.takeClock());
    return statements.takeScanned();
  }

  /**
   * The turn and the commit are timed on the server, since they are in one flight with the rest.
   */
  private void time(Batch batch, List<Double> clock) {
    if (batch.begins()) {
      turnWait = clock.get(1) - clock.get(0);
    }
    if (batch.commits()) {
      double commit = clock.get(clock.size() - 1) - clock.get(clock.size() - 2);
      metrics.spent(Stage.TURN_WAIT, turnWait * batch.transactions());
      metrics.spent(Stage.COMMIT, commit * batch.transactions());
      metrics.spent(
          Stage.APPLY,
          ((double) (System.nanoTime() - beganNanos) / 1e9 - turnWait - commit)
              * batch.transactions());
    }
  }

  private boolean skipsAny(Batch batch) {
    return !config.skipped().isEmpty()
        && batch.changes().stream().anyMatch(change -> config.skips(change.unit()));
  }

  private void add(List<StatementGroup> groups) throws SQLException {
    for (StatementGroup group : groups) {
      statements.add(group, mappings.of(group.table()));
    }
  }

  private void finish(Batch batch, boolean inOrder) throws SQLException {
    try {
      statements.send();
    } catch (SQLException e) {
      if (inOrder && !SqlErrors.isTransient(e)) {
        throw new CannotApplyException(
            batch.last(),
            ": the target refused to commit it: "
                + SqlErrors.describe(e)
                + ". Mend this on the target, and restart the task."
                + CannotApplyException.skipHint(batch.last()));
      }
      throw e;
    }
  }
}
