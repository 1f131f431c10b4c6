package io.lockstep.cli.demo;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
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

  /**
   * Starts so many tellers and one ticket clerk, each resting {@code pause} between transactions.
   */
  public Tellers(ConnectionInfo source, int accounts, int tellers, Duration pause) {
    for (int i = 0; i < tellers; i++) {
      int teller = i;
      SplittableRandom random = new SplittableRandom(teller);
      loops.add(
          new WorkloadThread(
              "teller " + teller,
              source,
              pause,
              connection -> {
                // The lower account is always locked first, so that tellers never deadlock.
                int from = random.nextInt(1, accounts);
                int amount = random.nextInt(1, 4);
                if (random.nextInt(FOLD_EVERY) == 0) {
                  run(connection, FOLD, teller);
                } else {
                  run(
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
        new WorkloadThread(
            "ticket clerk",
            source,
            pause,
            connection ->
                run(
                    connection,
                    "INSERT INTO tickets SELECT coalesce(max(number), 0) + 1 FROM tickets ON CONFLICT DO NOTHING")));
  }

  private static void run(Connection connection, String sql, int... parameters)
      throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      for (int i = 0; i < parameters.length; i++) {
        statement.setInt(i + 1, parameters[i]);
      }
      statement.execute();
    }
  }

  @Override
  public void close() {
    loops.forEach(WorkloadThread::close);
  }
}
