package io.lockstep.sink.apply;

import io.lockstep.scheduler.Batch;
import io.lockstep.scheduler.Step;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Ledger;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.database.SqlErrors;
import io.lockstep.sink.mesh.Peer;
import io.lockstep.sink.metrics.Meters;
import io.lockstep.sink.metrics.Stage;
import io.lockstep.sink.statement.Command;
import io.lockstep.sink.stock.StockLedger;
import io.lockstep.sink.table.Bindings;
import io.lockstep.sink.table.Refusal;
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
public final class Worker {
  /** A transaction's ticket, the next one of its worker, and its predecessor's. */
  public record Turn(long ticket, long next, long predecessor) {}

  private static final long TICKET_SPACE = 0x4C53L << 48;
  private static final int TICKET_BITS = 20;

  /** A ticket that nobody ever holds. */
  public static final long NO_TICKET = TICKET_SPACE;

  private final SinkConfig config;
  private final Ledger ledger;
  private final StockLedger stockLedger;
  private final Bindings bindings;
  private final Meters meters;
  private final Peer peer;
  private final Flight flight;
  private final Replay replay;
  private final int backend;

  /** Belongs to the thread that hands out turns. */
  private long turnsGiven;

  private boolean inTransaction;
  private long beganNanos;
  private double turnWait;

  public Worker(
      Connection connection,
      SinkConfig config,
      Ledger ledger,
      StockLedger stockLedger,
      Bindings bindings,
      Peer peer,
      Meters meters)
      throws SQLException {
    this.peer = peer;
    this.config = config;
    this.ledger = ledger;
    this.stockLedger = stockLedger;
    this.bindings = bindings;
    this.meters = meters;
    this.flight = new Flight(connection);
    this.replay =
        new Replay(
            flight,
            config,
            bindings,
            peer,
            new ConflictLog(connection, config, ledger.stream(), meters));
    this.backend = Sql.query(connection, "SELECT pg_backend_pid()", row -> row.getInt(1)).get(0);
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
    boolean inOrder = batch.inOrder() || skipsAny(batch) || bindings.fireTriggers(batch.changes());
    if (turn != null) {
      beganNanos = System.nanoTime();
      flight.add(inTransaction ? "ROLLBACK; BEGIN" : "BEGIN");
      flight.add("SELECT lockstep.begin_turn(?, ?)", turn.ticket(), turn.next());
      if (!peer.node().isEmpty() && (!batch.changes().isEmpty() || !batch.commits())) {
        flight.markAsApplied();
      }
      add(inOrder ? List.of() : batch.early());
      flight.addClock();
      flight.takeTurn(ledger, batch, turn.predecessor());
      flight.addClock();
    }
    if (inOrder) {
      flight.send();
      replay.apply(batch.changes());
    } else {
      add(batch.late());
    }
    if (turn == null) {
      flight.add(
          "UPDATE lockstep.progress SET transactions = transactions + ?, changes = changes + ? WHERE name = ?",
          batch.transactions(),
          batch.rows(),
          ledger.stream());
    }
    if (batch.commits()) {
      Optional<Command> readings = stockLedger.saving(batch);
      if (readings.isPresent()) {
        flight.add(readings.get());
      }
      flight.addClock();
      flight.add("COMMIT");
      flight.addClock();
    }
    finish(batch, inOrder);
    inTransaction = !batch.commits();
    time(batch, flight.takeClock());
    return flight.takeScanned();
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
      meters.spent(Stage.TURN_WAIT, turnWait * batch.transactions());
      meters.spent(Stage.COMMIT, commit * batch.transactions());
      meters.spent(
          Stage.APPLY,
          ((double) (System.nanoTime() - beganNanos) / 1e9 - turnWait - commit)
              * batch.transactions());
    }
  }

  private boolean skipsAny(Batch batch) {
    return !config.skipped().isEmpty()
        && batch.changes().stream().anyMatch(change -> config.skips(change.unit()));
  }

  private void add(List<Step> steps) throws SQLException {
    for (Step step : steps) {
      flight.add(step, bindings.of(step.table()));
    }
  }

  private void finish(Batch batch, boolean inOrder) throws SQLException {
    try {
      flight.send();
    } catch (SQLException e) {
      if (inOrder && !SqlErrors.mayPass(e)) {
        throw new Refusal(
            batch.last(),
            ": the target refused to commit it: "
                + SqlErrors.describe(e)
                + ". Mend this on the target, and restart the task."
                + Refusal.skipHint(batch.last()));
      }
      throw e;
    }
  }
}
