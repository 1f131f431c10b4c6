package io.lockstep.sink.apply;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.metrics.Stage;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Applies batches on one connection. One thread at a time calls {@link #apply}.
 *
 * <p>A transaction applies its independent rows, takes its turn, applies its dependent rows, and
 * commits. Each has a commit lock, for which its successor waits. The worker takes the lock of its
 * next transaction in advance, since a successor could otherwise arrive first and find it free.
 */
public final class ApplyWorker {
  /** The commit locks of a transaction, of its worker's next one, and of its predecessor. */
  public record Turn(long lock, long nextLock, long predecessorLock) {}

  private static final long LOCK_SPACE = 0x4C53L << 48;
  private static final int TURN_BITS = 20;

  /** A commit lock that nobody ever holds. */
  public static final long NO_LOCK = LOCK_SPACE;

  private final TargetTransaction transaction;
  private final StatementPipeline statements;
  private final SerialApplier serial;
  private final TableMappings mappings;
  private final SinkMetrics metrics;
  private int backend;
  private long beganNanos;

  /** The dispatcher's thread owns this. */
  private long turnsGiven;

  public ApplyWorker(
      TargetTransaction transaction,
      SerialApplier serial,
      TableMappings mappings,
      SinkMetrics metrics) {
    this.transaction = transaction;
    this.statements = transaction.statements();
    this.serial = serial;
    this.mappings = mappings;
    this.metrics = metrics;
  }

  /** Takes the first commit lock. Call it once, before the worker is shared. */
  public ApplyWorker open() throws SQLException {
    backend = Sql.backendPid(statements.connection());
    Sql.run(statements.connection(), "SELECT pg_advisory_lock(?)", lock(0));
    return this;
  }

  public int backend() {
    return backend;
  }

  private long lock(long turn) {
    return LOCK_SPACE | (backend & 0xFFFFFFFL) << TURN_BITS | (turn & ((1 << TURN_BITS) - 1));
  }

  public Turn nextTurn(long predecessorLock) {
    return new Turn(lock(turnsGiven), lock(++turnsGiven), predecessorLock);
  }

  /**
   * Applies a batch, and says whether it read a whole table.
   *
   * @param turn its turn, if it begins a transaction
   * @throws CannotApplyException if a change failed in source order
   */
  public boolean apply(Batch batch, @Nullable Turn turn) throws SQLException {
    boolean inOrder = serial.isNeededFor(batch);
    if (turn != null) {
      beganNanos = System.nanoTime();
      transaction.begin(!batch.changes().isEmpty() || !batch.commits());
      statements.add("SELECT lockstep.begin_turn(?, ?)", turn.lock(), turn.nextLock());
      add(inOrder ? List.of() : batch.independent());
      transaction.takeTurn(batch, turn.predecessorLock());
    } else if (batch.beginsUnit()) {
      transaction.beginUnit(batch);
    }
    if (inOrder) {
      statements.send();
      serial.apply(batch.changes());
    } else {
      add(batch.dependent());
    }
    finish(batch, inOrder);
    if (batch.commits()) {
      double all = (double) (System.nanoTime() - beganNanos) / 1e9;
      metrics.spent(Stage.TURN_WAIT, transaction.turnSeconds() * batch.transactions());
      metrics.spent(Stage.COMMIT, transaction.commitSeconds() * batch.transactions());
      metrics.spent(
          Stage.APPLY,
          (all - transaction.turnSeconds() - transaction.commitSeconds()) * batch.transactions());
    }
    return statements.takeScanned();
  }

  private void add(List<StatementGroup> groups) throws SQLException {
    for (StatementGroup group : groups) {
      statements.add(group, mappings.of(group.table()));
    }
  }

  private void finish(Batch batch, boolean inOrder) throws SQLException {
    try {
      transaction.finish(batch);
    } catch (SQLException e) {
      if (inOrder && !SqlErrors.isTransient(e)) {
        throw new CannotApplyException(
            batch.last(),
            ": the target refused to commit it: %s. Mend this on the target, and restart the task.%s"
                .formatted(SqlErrors.describe(e), CannotApplyException.skipHint(batch.last())));
      }
      throw e;
    }
  }
}
