package io.lockstep.cli.verify;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;

/**
 * Waits for open transactions that have written. Any of them, in any database of the source's
 * server, blocks the creation of the slot that exports a snapshot.
 */
public final class OpenTransactionWaiter {
  /** Lists open writers, oldest first, by the locks on their own xids, which any role may see. */
  private static final String OPEN =
      """
      SELECT transactionid, CASE WHEN pid IS NULL THEN 'a prepared transaction'
        ELSE concat('the transaction of backend ', pid, ' in database ' || quote_ident(datname)) END
      FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
      WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted ORDER BY age(transactionid) DESC""";

  private record Writer(String xid, String description) {}

  private final ConnectionInfo source;
  private final Duration timeout;
  private final Consumer<String> progress;
  private final long started = System.nanoTime();

  /** The waits end {@code timeout} from now. {@code progress} learns what is being waited for. */
  public OpenTransactionWaiter(ConnectionInfo source, Duration timeout, Consumer<String> progress) {
    this.source = source;
    this.timeout = timeout;
    this.progress = progress;
  }

  Duration timeout() {
    return timeout;
  }

  /** Waits until the writing transactions that are open now have ended. */
  void await() throws SQLException, InterruptedException {
    try (Connection connection = source.open()) {
      List<Writer> left = open(connection);
      requireTimeLeft(left.isEmpty() ? "long transactions" : left.get(0).description());
      while (!left.isEmpty()) {
        requireTimeLeft(left.get(0).description());
        progress.accept(left.get(0).description());
        Thread.sleep(200);
        left = open(connection).stream().filter(left::contains).toList();
      }
    }
  }

  private void requireTimeLeft(String awaited) {
    if (System.nanoTime() - started > timeout.toNanos()) {
      throw new CommandException(
          "Cannot take a snapshot of the source at a known position: that waits for "
              + awaited
              + " to end. End it, or pass a longer --wait than "
              + timeout.toSeconds()
              + " s.");
    }
  }

  private static List<Writer> open(Connection connection) throws SQLException {
    return Sql.query(connection, OPEN, row -> new Writer(row.getString(1), row.getString(2)));
  }
}
