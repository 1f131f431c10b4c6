package io.lockstep.cli.demo;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/** Writes to the bank from several connections at once, until it is closed. */
public final class Tellers implements AutoCloseable {
  private static final String TRANSFER =
      """
      BEGIN;
      UPDATE accounts SET balance = balance - ?, sent = sent + ? WHERE id = ?;
      INSERT INTO ledger VALUES (?, ?);
      UPDATE accounts SET balance = balance + ? WHERE id = ?;
      COMMIT
      """;

  /**
   * Folds a teller's ledger into one row, so that keyless rows are deleted and the table stays
   * small.
   */
  private static final String FOLD =
      "WITH gone AS (DELETE FROM ledger WHERE teller = ? RETURNING *) INSERT INTO ledger SELECT sum(amount), teller FROM gone GROUP BY teller";

  private static final int FOLD_EVERY = 500;

  private final List<WorkloadThread> loops = new ArrayList<>();

  private Tellers() {}

  /** Starts the tellers and one ticket clerk, each resting {@code pause} between transactions. */
  public static Tellers start(ConnectionInfo source, int accounts, int tellers, Duration pause) {
    Tellers started = new Tellers();
    List<WorkloadThread> loops = started.loops;
    for (int i = 0; i < tellers; i++) {
      int teller = i;
      SplittableRandom random = new SplittableRandom(teller);
      loops.add(
          WorkloadThread.start(
              "teller " + teller,
              source,
              pause,
              connection -> {
                // The lower account is always locked first, so that tellers never deadlock.
                int from = random.nextInt(1, accounts);
                int amount = random.nextInt(1, 4);
                if (random.nextInt(FOLD_EVERY) == 0) {
                  Sql.run(connection, FOLD, teller);
                } else {
                  Sql.run(
                      connection,
                      TRANSFER,
                      amount,
                      amount,
                      from,
                      amount,
                      teller,
                      amount,
                      random.nextInt(from + 1, accounts + 1));
                }
              }));
    }
    loops.add(
        WorkloadThread.start(
            "ticket clerk",
            source,
            pause,
            connection ->
                Sql.run(
                    connection,
                    "INSERT INTO tickets SELECT coalesce(max(number), 0) + 1 FROM tickets ON CONFLICT DO NOTHING")));
    return started;
  }

  @Override
  public void close() {
    loops.forEach(WorkloadThread::close);
  }
}
