package io.lockstep.sink.apply;

import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.scheduler.batch.Batch;
import java.sql.SQLException;
import java.util.List;

/**
 * The transactions of one connection, and the only code that moves the progress. One thread owns
 * it.
 *
 * <p>A transaction commits only after it has taken its turn: it waits for its predecessor's commit
 * lock, and then moves the progress row from its own start to its own end. The lock is advisory, so
 * the turn passes inside the server, and the deadlock detector sees the wait. If the predecessor
 * did not commit, the progress row is elsewhere, and this transaction fails too.
 *
 * <p>The turn and the commit share one round trip with the rows, so the server's clock times them.
 */
public final class TargetTransaction {
  private final StatementPipeline statements;
  private final ProgressStore store;
  private final TransactionHook hook;
  private boolean open;

  /** Whether there is a savepoint at the start of an unfinished unit, which follows held ones. */
  private boolean insideUnit;

  private double turnSeconds;
  private double commitSeconds;

  public TargetTransaction(
      StatementPipeline statements, ProgressStore store, TransactionHook hook) {
    this.statements = statements;
    this.store = store;
    this.hook = hook;
  }

  public StatementPipeline statements() {
    return statements;
  }

  /** Begins a transaction. One that is still open, of a unit that was abandoned, is rolled back. */
  public void begin(boolean mayHaveRows) throws SQLException {
    statements.add(open ? "ROLLBACK; BEGIN" : "BEGIN");
    open = true;
    insideUnit = false;
    if (mayHaveRows) {
      hook.afterBegin(statements);
    }
  }

  public void takeTurn(Batch batch, long predecessorLock) throws SQLException {
    statements.addClock();
    statements.add(
        store.takeTurn(
            predecessorLock,
            batch.from(),
            batch.to(),
            batch.last().micros(),
            batch.transactions(),
            batch.rows()));
    statements.addClock();
  }

  /**
   * Goes on after held units, with a batch that begins another. A unit that was abandoned is rolled
   * back.
   */
  public void beginUnit(Batch batch) throws SQLException {
    if (insideUnit) {
      statements.add("ROLLBACK TO unit; RELEASE unit");
    }
    insideUnit = !batch.endsUnit();
    if (insideUnit) {
      statements.add("SAVEPOINT unit");
    }
    statements.add(
        store.takeTurn(
            ApplyWorker.NO_LOCK,
            batch.from(),
            batch.to(),
            batch.last().micros(),
            batch.transactions(),
            batch.rows()));
  }

  /** Sends the rest of a batch, with COMMIT if it is the transaction's last. */
  public void finish(Batch batch) throws SQLException {
    if (!batch.beginsUnit()) {
      statements.add(store.count(batch.transactions(), batch.rows()));
    }
    if (insideUnit && batch.endsUnit()) {
      statements.add("RELEASE unit");
      insideUnit = false;
    }
    if (batch.commits()) {
      hook.beforeCommit(statements, batch);
      statements.addClock();
      statements.add("COMMIT");
      statements.addClock();
    }
    statements.send();
    open = !batch.commits();
    List<Double> clock = statements.takeClock();
    turnSeconds = batch.begins() ? clock.get(1) - clock.get(0) : turnSeconds;
    commitSeconds = batch.commits() ? clock.get(clock.size() - 1) - clock.get(clock.size() - 2) : 0;
  }

  double turnSeconds() {
    return turnSeconds;
  }

  double commitSeconds() {
    return commitSeconds;
  }
}
